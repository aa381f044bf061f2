//! Holds the layout that `docs/architecture.md` describes.

mod common;

use std::path::PathBuf;

use walkdir::WalkDir;

/// The modules of `src/lib.rs`, in its order.
fn layers() -> Vec<String> {
    let root = std::fs::read_to_string(common::repo("src/lib.rs")).unwrap();
    root.lines()
        .filter_map(|line| Some(line.strip_prefix("mod ")?.strip_suffix(';')?.to_owned()))
        .collect()
}

/// The code of a module's files, without their tests.
fn code_of(layer: &str) -> Vec<(PathBuf, String)> {
    let roots = [format!("src/{layer}"), format!("src/{layer}.rs")].map(|path| common::repo(&path));
    let files = roots.into_iter().flat_map(WalkDir::new).flatten().map(|entry| entry.into_path());
    files
        .filter(|path| {
            path.to_string_lossy().strip_suffix(".rs").is_some_and(|stem| !stem.ends_with("tests"))
        })
        .map(|path| {
            let text = std::fs::read_to_string(&path).unwrap();
            (path, text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned())
        })
        .collect()
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let layers = layers();
    assert!(layers.len() > 10);
    for (index, layer) in layers.iter().enumerate() {
        for (path, code) in code_of(layer) {
            let used = code
                .split("crate::")
                .skip(1)
                .map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap());
            for used in used {
                assert!(
                    !layers[index + 1..].iter().any(|later| later == used),
                    "{} uses `{used}`",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn the_core_does_no_input_or_output() {
    for layer in layers().iter().take_while(|layer| *layer != "toolchain") {
        for (path, code) in code_of(layer) {
            for forbidden in ["std::fs", "std::process", "std::env", "println!"] {
                assert!(!code.contains(forbidden), "{} uses `{forbidden}`", path.display());
            }
        }
    }
}
