//! Runs every sample under `rules/`.

mod common;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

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
            name(path).starts_with(prefix) && path.extension().is_some_and(|e| e != "toml")
        });
        if samples.is_empty() {
            faults.push(format!("{rule} has no {prefix} sample"));
        }
        for sample in samples {
            match common::check_sample(&sample) {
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
