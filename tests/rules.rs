//! Runs every sample under `rules/`.

mod common;

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::json;

fn children(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn faults_of(folder: &Path) -> Vec<String> {
    let rule = name(folder).to_owned();
    let mut faults = Vec::new();
    for (prefix, fires) in [("bad", true), ("good", false)] {
        let mut samples = children(folder);
        samples.retain(|path| {
            name(path).starts_with(prefix)
                && path.extension().is_some_and(|e| e != "toml" && e != "jsonl")
        });
        if samples.is_empty() {
            faults.push(format!("{rule} has no {prefix} sample"));
        }
        for sample in samples {
            match common::sample::check(&sample) {
                Ok(expected) if expected.contains(&rule) == fires => {}
                Ok(_) => {
                    faults.push(format!("{} is not a {prefix} sample of {rule}", sample.display()))
                }
                Err(fault) => faults.push(fault),
            }
        }
    }
    faults
}

#[test]
fn samples_get_the_findings_that_they_expect() {
    let mut folders = children(&common::repo("rules"));
    folders.retain(|path| path.is_dir());
    let faults: Vec<String> =
        folders.par_iter().flat_map_iter(|folder| faults_of(folder)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// What the harness says of `text` as `a.cu`, given findings on its line 1 and unchecked reasons.
fn verdict(text: &str, findings: &[(&str, &str)], unchecked: &[&str]) -> Result<(), String> {
    let finding = |(file, severity): &(&str, &str)| json!({"file": file, "line": 1, "severity": severity, "rule": "r", "message": "m"});
    let entry = |reason: &&str| json!({"file": "a.cu", "reason": reason});
    let report = json!({
        "diagnostics": Vec::from_iter(findings.iter().map(finding)),
        "unchecked": Vec::from_iter(unchecked.iter().map(entry)),
    });
    common::sample::compare("a.cu", text, &report).map(drop).map_err(|faults| faults.join("\n"))
}

#[test]
fn an_expectation_answers_for_one_finding_in_its_own_file() {
    for severity in ["error", "note"] {
        let (once, found) = (format!("// expect: {severity} r "), ("a.cu", severity));
        assert_eq!(verdict(&once, &[found], &[]), Ok(()));
        assert_eq!(verdict(&once.repeat(2), &[found; 2], &[]), Ok(()));
        assert!(verdict(&once, &[found; 2], &[]).unwrap_err().contains("unexpected"));
        assert!(verdict(&once.repeat(2), &[found], &[]).unwrap_err().contains("missing"));
        assert!(verdict(&once, &[("b.h", severity)], &[]).unwrap_err().contains("missing"));
    }
    assert_eq!(verdict("\n// expect-in: b.h:1 error r", &[("b.h", "error")], &[]), Ok(()));
    assert_eq!(verdict("", &[("a.cu", "note")], &[]), Ok(()));
}

#[test]
fn what_is_not_checked_must_be_expected() {
    let expecting = "// expect-unchecked: \"parsed\"";
    assert!(verdict("", &[], &["not parsed"]).unwrap_err().contains("not checked"));
    assert_eq!(verdict(expecting, &[], &["not parsed"]), Ok(()));
    assert!(verdict(expecting, &[], &[]).unwrap_err().contains("missing"));
}

fn pages() -> Vec<(String, String)> {
    let mut folders = children(&common::repo("rules"));
    folders.retain(|path| path.is_dir());
    folders.sort();
    let page = |folder: &PathBuf| {
        std::fs::read_to_string(folder.join("README.md")).unwrap().replace('\r', "")
    };
    folders.iter().map(|folder| (name(folder).to_owned(), page(folder))).collect()
}

/// `UPDATE_INDEX=1` writes it.
#[test]
fn the_index_has_the_first_sentence_of_every_page() {
    let mut index = String::from(
        "# Rules\n\n`ptxlint explain RULE` prints a rule's page.\n\n| Rule | Finds |\n|---|---|\n",
    );
    for (rule, page) in pages() {
        let summary = page.split("\n\n").nth(1).unwrap().replace('\n', " ");
        let sentence =
            summary.split(". ").next().unwrap().trim_end_matches('.').replace('|', "\\|");
        index += &format!("| [`{rule}`]({rule}/README.md) | {sentence} |\n");
    }
    let path = common::repo("rules/README.md");
    if std::env::var_os("UPDATE_INDEX").is_some() {
        std::fs::write(&path, &index).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap().replace('\r', ""), index);
}

#[test]
fn the_keys_and_sections_that_pages_name_are_accepted() {
    let accepts = |config: &str| {
        let folder =
            common::folder_with(&[("ptxlint.toml", config), ("k.cu", "__global__ void k() {}")]);
        !common::run(folder.path(), &["check", "k.cu"]).stderr.contains("ptxlint.toml:")
    };
    assert!(!accepts("[rules.local-array]\nmin-array-bytes = 8"));
    for (rule, page) in pages() {
        for block in page.split("```toml\n").skip(1) {
            assert!(accepts(block.split("```").next().unwrap()), "{rule}: {block}");
        }
        let quoted = page.split('`').skip(1).step_by(2).filter(|it| !it.contains([' ', '\n']));
        for key in quoted.filter(|it| it.starts_with("min-") || it.starts_with("max-")) {
            assert!(accepts(&format!("[rules.{rule}]\n{key} = 8")), "{rule} names `{key}`");
        }
    }
}
