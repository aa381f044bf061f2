//! `ptxlint explain` and `ptxlint devices`.

use crate::common::{self, Ran, list, repo};

fn run(args: &[&str]) -> Ran {
    common::run(&repo(""), args)
}

#[test]
fn every_rule_is_listed_and_has_a_readable_page() {
    let listed = run(&["explain"]).stdout;
    for folder in std::fs::read_dir(repo("rules")).unwrap().flatten().filter(|f| f.path().is_dir())
    {
        let name = folder.file_name().into_string().unwrap();
        assert!(listed.lines().any(|line| line.starts_with(&format!("{name} "))), "{name}");
        let page = run(&["explain", &name]).stdout;
        assert!(
            page.starts_with(&name) && page.contains("\nFix\n") && !page.contains("```"),
            "{page}"
        );
    }
}

#[test]
fn an_error_leads_to_its_causes() {
    for (error, cause) in [
        ("cudaErrorInvalidValue", "local-memory-limit"),
        ("invalid argument", "block-dim-limit"),
        ("1", "shared-opt-in"),
        ("RuntimeError: CUDA error: out of memory", "local-memory-reservation"),
        ("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "registers-times-threads"),
        ("an illegal memory access was encountered", "recursion-stack"),
        ("uses too much shared data", "shared-memory-limit"),
        ("721", "tensor memory not completely freed"),
        ("cudaErrorMpsClientTerminated", "CUDA error 810"),
        ("CUDA error: operation not permitted when stream is capturing", "CUDA error 900"),
        ("CUDA_ERROR_KEY_ROTATION", "CUDA error 916"),
        ("cudaErrorInsufficientDriver", "driver-version"),
        ("LOCAL_ARRAY", "Symptom"),
    ] {
        let ran = run(&["explain", error]);
        assert!(ran.status == 0 && ran.stdout.contains(cause), "{error}: {}", ran.stdout);
    }
    assert!(!run(&["explain", "701"]).stdout.contains("block-dim-limit"));
}

#[test]
fn every_error_that_a_rule_names_is_known() {
    let mut names = std::collections::BTreeSet::new();
    let files = ["rules", "src/rules"].into_iter().flat_map(|it| walkdir::WalkDir::new(repo(it)));
    for file in files {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap_or_default();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_error = |word: &&str| {
            word.starts_with("CUDA_ERROR_")
                || word
                    .strip_prefix("cudaError")
                    .is_some_and(|it| it.starts_with(char::is_uppercase))
        };
        names.extend(words.filter(is_error).map(str::to_owned));
    }
    assert!(names.len() > 10);
    for name in names {
        assert!(run(&["explain", &name]).stdout.lines().nth(1).unwrap().contains(&name), "{name}");
    }
}

#[test]
fn a_misspelt_rule_gets_a_hint() {
    let ran = run(&["explain", "registr-spil"]);
    assert!(ran.status == 2 && ran.stderr.contains("did you mean `register-spill`"));
}

#[test]
fn devices_are_listed_with_the_stack_that_fits() {
    let table = run(&["devices"]).stdout;
    let row = table.lines().find(|line| line.starts_with("A30 ")).unwrap();
    assert_eq!(
        row.split_whitespace().collect::<Vec<_>>().join(" "),
        "A30 sm_80 56 24 GiB 2,048 163 KiB 219 KiB"
    );
    let report = common::json(&repo(""), &["devices", "NVIDIA H200"]);
    assert_eq!(list(&report, "devices")[0]["largest_stack_bytes"], 523_712);
}
