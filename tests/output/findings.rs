//! `human`, `concise` and `json`.

use serde_json::json;

use crate::common::{self, folder_with, list, run};
use crate::{HEADER, LARGE, TOO_DEEP, built_project, module};

#[test]
fn a_finding_is_drawn_at_the_users_lines_across_files() {
    let project = built_project();
    let shown = run(project.path(), &["build"]).stdout;
    for part in [
        "warning[device-heap-escape] in build/k.ptx:19:2 (sm_80)\n",
        "╭─[k.cu:2:5]\n 2 │     *out = take(); // ␛[2J\n   ·     ───────┬──────\n",
        "╭─[pool.cuh:1:34]\n",
        "  help: ",
    ] {
        assert!(shown.contains(part), "no {part:?} in\n{shown}");
    }
    assert!(!shown.contains('\x1b'));

    std::fs::remove_file(project.path().join("k.cu")).unwrap();
    assert!(run(project.path(), &["build"]).stdout.contains("╭─[build/k.ptx:19:2]"));
}

#[test]
fn json_gives_the_inputs_place_and_adds_the_source() {
    let report = common::json(built_project().path(), &["build"]);
    let findings = list(&report, "diagnostics");
    let found = findings.iter().find(|found| found["rule"] == "device-heap-escape").unwrap();
    let fields = ["severity", "file", "line", "column", "kernel", "image", "archs", "source"];
    let source = json!({"file": "k.cu", "line": 2, "column": 5});
    assert_eq!(
        json!(fields.map(|field| &found[field])),
        json!(["warning", "build/k.ptx", 19, 2, "_Z1kPPv", null, ["sm_80"], source])
    );
    assert_eq!(found["related"][0]["source"]["file"], "pool.cuh");
    assert_eq!((&report["schema"], &report["unchecked"]), (&json!(1), &json!([])));
}

#[test]
fn concise_is_one_line_for_each_finding() {
    let project = built_project();
    let count = list(&common::json(project.path(), &["build"]), "diagnostics").len();
    let shown = run(project.path(), &["build", "--format", "concise"]).stdout;
    assert_eq!(shown.lines().count(), count + 1);
    assert!(shown.contains("\nk.cu:2:5: warning[device-heap-escape]: `k` "), "{shown}");
}

#[test]
fn a_huge_line_is_clipped_around_the_fault() {
    let padding = "é".repeat(1_000_000);
    let line = format!("/*{padding}*/ .entry k() {{ bra nowhere; }} /*{padding}*/\n");
    let folder = folder_with(&[("k.ptx", format!("{HEADER}{line}"))]);
    let shown = run(folder.path(), &["k.ptx"]).stdout;
    assert!(shown.len() < 2000 && shown.contains("[k.ptx:4:1000023]"), "{shown}");
    let column = |mark: &str| {
        let line = shown.lines().find(|line| line.contains(mark)).unwrap();
        line[..line.find(mark).unwrap()].chars().count()
    };
    assert_eq!(column("nowhere; }"), column("───────"));
}

#[test]
fn an_error_is_not_hidden_by_many_warnings() {
    let names: Vec<String> = (0..300).map(|index| format!("k{index}")).collect();
    let mut kernels: Vec<(&str, u64)> = names.iter().map(|name| (name.as_str(), LARGE)).collect();
    kernels.insert(200, ("doomed", TOO_DEEP));
    let ran = run(folder_with(&[("k.ptx", module(&kernels))]).path(), &["k.ptx"]);
    assert_eq!(ran.status, 1);
    let titles = ["error[", "warning["];
    let drawn: Vec<_> =
        ran.stdout.lines().filter(|line| titles.iter().any(|t| line.starts_with(t))).collect();
    assert_eq!((drawn.len(), drawn[0]), (50, "error[local-memory-limit]"));
    assert!(ran.stdout.contains("  300  warning  local-memory-reservation"), "{}", ran.stdout);
    assert!(
        ran.stdout.lines().last().unwrap().starts_with("Checked 301 kernels in 1 file: 1 error")
    );
}

#[test]
fn what_was_not_checked_is_never_called_clean() {
    let folder = folder_with(&[("good.ptx", module(&[("k", 4)])), ("odd.ptx", "1 2 3".into())]);
    assert_eq!(
        run(folder.path(), &["good.ptx"]).stdout,
        "Checked 1 kernel in 1 file: no findings.\n"
    );
    for format in ["human", "concise"] {
        let shown = run(folder.path(), &["--allow", "unchecked", "--format", format]).stdout;
        assert!(shown.starts_with("odd.ptx: not checked: "), "{shown}");
        assert!(shown.ends_with("no findings in what could be read. 1 item not checked.\n"));
    }
}

#[test]
fn a_binary_has_a_place_but_no_snippet() {
    let shown = run(&common::repo("corpus/story"), &["adopted.cubin", "--isolated"]).stdout;
    assert!(shown.contains("[register-spill] in adopted.cubin (sm_80)\n"), "{shown}");
    assert!(!shown.contains('╭'));
}

#[test]
fn an_underline_ends_where_the_next_starts() {
    let source = "__global__ void k() {}\nint main() {\nk<<<1, dim3(1, 1, 100)>>>();\n}\n";
    let shown = run(folder_with(&[("k.cu", source)]).path(), &[]).stdout;
    assert!(shown.contains("· ───────────────────┬─\n"), "{shown}");
}

#[test]
#[cfg(unix)]
fn no_line_starts_as_a_workflow_command() {
    let folder = folder_with(&[("::error::k.ptx", module(&[("k", TOO_DEEP)]))]);
    for command in ["check", "report"] {
        let shown = run(folder.path(), &[command, "--format", "concise"]).stdout;
        assert!(shown.starts_with("./::error::k.ptx:4:"), "{shown}");
    }
}

#[test]
fn own_code_leads_and_instances_are_shown_as_one() {
    let names: Vec<String> = (1..=3).map(|n| format!("_ZN3cub4scanILi{n}EEEvPf")).collect();
    let mut kernels: Vec<(&str, u64)> =
        names.iter().zip([8192, 16384, 4096]).map(|(name, bytes)| (name.as_str(), bytes)).collect();
    kernels.extend([("small", 256), ("large", 1024)]);
    let folder = folder_with(&[("k.ptx", module(&kernels))]);
    let flags = ["--allow", "all", "--warn", "local-array"];
    let shown = run(folder.path(), &flags).stdout;
    let messages: Vec<&str> = shown.lines().filter(|line| line.contains('⚠')).collect();
    let kernels: Vec<&str> = messages.iter().filter_map(|line| line.split('`').nth(1)).collect();
    assert_eq!(kernels, ["large", "small", "cub::scan<2>"], "{shown}");
    assert!(messages[2].ends_with("(the worst of 3 instances)"), "{shown}");
    assert_eq!(list(&common::json(folder.path(), &flags), "diagnostics").len(), 5);
}
