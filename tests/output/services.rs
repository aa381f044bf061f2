//! SARIF, GitHub, GitLab and JUnit. `.ci/formats` also holds them against their schemas.

use std::path::Path;

use quick_xml::events::Event;
use serde_json::{Value, json};

use crate::common::{self, folder_with, run};
use crate::{TOO_DEEP, built_project, module};

const ODD_NAME: &str = "a b,c:%<&>\"\n::error::é.ptx";

fn parsed(folder: &Path, args: &[&str], format: &str) -> Value {
    serde_json::from_str(&run(folder, &[args, &["--format", format]].concat()).stdout).unwrap()
}

fn odd_folder() -> tempfile::TempDir {
    folder_with(&[(ODD_NAME, module(&[("k", TOO_DEEP)]))])
}

#[test]
fn sarif_has_help_related_places_and_failures() {
    let log = parsed(built_project().path(), &["build", "missing.ptx"], "sarif");
    let run = &log["runs"][0];
    let mut results = run["results"].as_array().unwrap().iter();
    let result = results.find(|result| result["ruleId"] == "device-heap-escape").unwrap();
    let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert!(rule["help"]["markdown"].as_str().unwrap().starts_with("# device-heap-escape"));
    let place =
        json!({"artifactLocation": {"uri": "k.cu"}, "region": {"startLine": 2, "startColumn": 5}});
    assert_eq!(result["locations"][0]["physicalLocation"], place);
    let related = result["relatedLocations"].as_array().unwrap().iter();
    let files: Vec<_> =
        related.map(|r| &r["physicalLocation"]["artifactLocation"]["uri"]).collect();
    assert_eq!(files, ["pool.cuh", "build/k.ptx"]);
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn fingerprints_survive_moved_lines_and_another_checkout() {
    let text = module(&[("a", TOO_DEEP), ("b", TOO_DEEP)]);
    let prints = |text: &str| {
        let folder = folder_with(&[("k.ptx", text)]);
        let (log, issues) =
            (parsed(folder.path(), &[], "sarif"), parsed(folder.path(), &[], "gitlab"));
        let prints: Vec<_> =
            issues.as_array().unwrap().iter().map(|i| i["fingerprint"].clone()).collect();
        assert_eq!(log["runs"][0]["results"][0]["partialFingerprints"]["ptxlint/v1"], prints[0]);
        prints
    };
    let before = prints(&text);
    assert!(before.iter().all(|print| before.iter().filter(|other| *other == print).count() == 1));
    assert_eq!(before, prints(&format!("// moved\n\n{text}")));
}

#[test]
fn paths_are_relative_to_the_checkout_and_encoded() {
    let folder = odd_folder();
    let whole = folder.path().canonicalize().unwrap();
    let args = [whole.to_str().unwrap()];
    let log = parsed(folder.path(), &args, "sarif");
    let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    let encoded = "a%20b%2Cc%3A%25%3C%26%3E%22%0A%3A%3Aerror%3A%3A%C3%A9.ptx";
    assert_eq!(place["artifactLocation"]["uri"], encoded);
    let location = json!({"path": ODD_NAME, "lines": {"begin": 4}});
    assert_eq!(parsed(folder.path(), &args, "gitlab")[0]["location"], location);
}

#[test]
fn a_name_cannot_start_a_workflow_command() {
    let shown = run(odd_folder().path(), &["--format", "github"]).stdout;
    let start = "::error title=ptxlint (local-memory-limit),\
        file=a b%2Cc%3A%25<&>\"␊%3A%3Aerror%3A%3Aé.ptx,line=4,endLine=4,col=";
    assert!(shown.starts_with(start), "{shown}");
    assert!(
        shown.lines().all(|line| line.contains(" title=ptxlint (") || line.starts_with("Checked"))
    );
}

#[test]
fn junit_fails_as_the_exit_status_does() {
    let verdicts = |folder: &Path, args: &[&str]| {
        let xml = run(folder, &[args, &["--format", "junit"]].concat()).stdout;
        let mut reader = quick_xml::Reader::from_str(&xml);
        let events =
            std::iter::from_fn(|| Some(reader.read_event().unwrap()).filter(|e| *e != Event::Eof));
        let ends = events.filter(|event| matches!(event, Event::End(_))).count();
        assert!(ends >= 2 && xml.contains("<testcase "), "{xml}");
        ["<failure ", "<error "].map(|tag| xml.matches(tag).count())
    };
    assert_eq!(verdicts(odd_folder().path(), &[".", "missing.ptx"]), [1, 1]);
    assert_eq!(verdicts(built_project().path(), &["build"]), [0, 0]);
    assert_eq!(verdicts(folder_with(&[("k.ptx", module(&[("k", 4)]))]).path(), &[]), [0, 0]);
}

#[test]
fn paths_are_relative_to_the_root_from_any_folder() {
    let project = built_project();
    let root = project.path().canonicalize().unwrap();
    std::fs::write(root.join("build/odd.ptx"), "1 2 3").unwrap();
    for format in ["sarif", "github", "gitlab", "junit"] {
        let written = |folder: &Path, path: &str| {
            let mut command = common::command(folder);
            command.env("CI_PROJECT_DIR", &root).env_remove("GITHUB_WORKSPACE");
            common::finish(command.args([path, "--format", format])).stdout
        };
        let from_root = written(&root, "build");
        assert!(from_root.contains("build/k.ptx") && from_root.contains("build/odd.ptx"));
        assert!(written(&root.join("build"), ".").contains("build/odd.ptx"), "{format}");

        std::fs::create_dir(root.join(".git")).unwrap();
        let whole = root.join("build");
        let whole = whole.to_str().unwrap();
        for (folder, path) in
            [("build", "."), ("build", "../build"), ("build", whole), ("..", whole)]
        {
            let shown = run(&root.join(folder), &[path, "--format", format]).stdout;
            assert!(shown == from_root, "{format} of {path} in {folder}");
        }
        std::fs::remove_dir(root.join(".git")).unwrap();
    }
}

#[test]
fn junit_cases_have_names_of_their_own() {
    let source = "#include \"a.h\"\n#include \"b.h\"\n";
    let folder = folder_with(&[("k.ptx", &*module(&[("k", 400_000)])), ("a.cu", source)]);
    let xml = run(folder.path(), &["--device", "A100,H100,T4", "--format", "junit"]).stdout;
    let cases: Vec<&str> = xml.lines().filter(|line| line.contains("<testcase ")).collect();
    assert!(
        cases.iter().any(|case| case.contains("reservation") && case.contains("H100")),
        "{xml}"
    );
    assert_eq!(cases.iter().collect::<std::collections::BTreeSet<_>>().len(), cases.len(), "{xml}");
}
