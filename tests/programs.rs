//! Runs the pairs of programs in `corpus/programs`.
//!
//! `=== NAME` starts a pair and `--- FILE` another file of it. A line that starts with `-` is only
//! in the faulty program, and one with `+` only in the corrected one. The faulty program must get
//! what its `// expect` comments say, and the corrected one no error or warning.

mod common;

use rayon::prelude::*;

/// The files of one program of a pair.
fn files(pair: &str, is_faulty: bool) -> Vec<(&str, String)> {
    let (own, other) = if is_faulty { ('-', '+') } else { ('+', '-') };
    let mut files = vec![("main.cu", String::new())];
    for line in
        pair.lines().skip(1).filter(|line| !line.starts_with(other) || line.starts_with("--- "))
    {
        if let Some(name) = line.strip_prefix("--- ") {
            files.push((name, String::new()));
            continue;
        }
        let line = line.strip_prefix(own).unwrap_or(line);
        let line = if is_faulty { line } else { line.split("// expect").next().unwrap() };
        files.last_mut().unwrap().1 += &format!("{line}\n");
    }
    files
}

fn failures(pair: &str) -> Vec<String> {
    let name = pair.lines().next().unwrap();
    let sides =
        [true, false].into_iter().filter(|is_faulty| !is_faulty || pair.contains("// expect"));
    let each = sides.filter_map(|is_faulty| {
        let folder = common::folder_with(&files(pair, is_faulty));
        let failure = common::sample::check(&folder.path().join("main.cu")).err()?;
        Some(format!(
            "{name} ({}):{}",
            if is_faulty { "faulty" } else { "correct" },
            failure.split_once("main.cu:").unwrap().1
        ))
    });
    each.collect()
}

#[test]
fn faulty_programs_get_their_findings_and_correct_ones_none() {
    let folder = std::fs::read_dir(common::repo("corpus/programs")).unwrap();
    let texts: Vec<_> =
        folder.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    let pairs: Vec<&str> = texts.iter().flat_map(|text| text.split("=== ").skip(1)).collect();
    let failures: Vec<String> = pairs.par_iter().flat_map_iter(|pair| failures(pair)).collect();
    assert!(pairs.len() > 50 && failures.is_empty(), "{}", failures.join("\n"));
}
