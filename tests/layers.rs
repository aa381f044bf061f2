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

/// The first name of each path that starts with `prefix`, those in braces too.
fn imported<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let first_name = |path: &'a str| {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    };
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        let mut depth = 0;
        for (at, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&rest[at + 1..])),
                _ => {}
            }
        }
        names.push(first_name(rest));
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn a_group_of_imports_is_seen_whole() {
    assert_eq!(
        imported("use crate::{a::{b, c}, d};\nuse crate::e::f;", "crate::"),
        ["a", "d", "e"]
    );
}

#[test]
fn the_parts_of_a_module_do_not_import_each_other_in_a_circle() {
    for layer in ["device", "flow", "lsp"] {
        let mut imports = petgraph::Graph::<String, ()>::new();
        let mut nodes = std::collections::BTreeMap::new();
        let folder = common::repo(&format!("src/{layer}"));
        for (path, code) in code_of(layer) {
            let mut inside = path.strip_prefix(&folder).unwrap().iter();
            let part = inside.next().unwrap().to_str().unwrap().trim_end_matches(".rs");
            let prefix = if inside.next().is_some() {
                format!("crate::{layer}::")
            } else {
                "super::".into()
            };
            for used in imported(&code, &prefix).into_iter().filter(|used| *used != part) {
                let [from, to] = [part, used].map(|name| {
                    *nodes.entry(name.to_owned()).or_insert_with(|| imports.add_node(name.into()))
                });
                imports.add_edge(from, to, ());
            }
        }
        for circle in petgraph::algo::kosaraju_scc(&imports) {
            let names: Vec<_> = circle.into_iter().map(|node| &imports[node]).collect();
            assert!(names.len() == 1, "in `{layer}`: {names:?}");
        }
    }
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let layers = layers();
    assert!(layers.len() > 10);
    for (index, layer) in layers.iter().enumerate() {
        for (path, code) in code_of(layer) {
            for used in imported(&code, "crate::") {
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
    let before = layers().into_iter().take_while(|layer| layer != "toolchain");
    for layer in &before.chain(["report".into()]).collect::<Vec<_>>() {
        for (path, code) in code_of(layer) {
            for forbidden in ["std::fs", "std::process", "std::env", "println!"] {
                assert!(!code.contains(forbidden), "{} uses `{forbidden}`", path.display());
            }
        }
    }
}
