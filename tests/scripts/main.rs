//! Python, notebooks and Julia.

#[path = "../common/mod.rs"]
mod common;

use std::fs;

use common::{folder_with, json, list, repo, run};
use rayon::prelude::*;
use serde_json::Value;

const NUMBA: &str = "from numba import cuda\n@cuda.jit\ndef k():\n    pass\n";

#[test]
fn each_faulty_script_gets_its_finding_and_its_twin_none() {
    let findings = |file: String| {
        let report = json(&repo("corpus/scripts"), &["--isolated", "--device", "H200", &file]);
        assert!(list(&report, "unchecked").is_empty(), "{file}: {}", report["unchecked"]);
        list(&report, "diagnostics").to_vec()
    };
    let table = fs::read_to_string(repo("corpus/scripts/cases.tsv")).unwrap();
    table.lines().skip(1).par_bridge().for_each(|row| {
        let [name, extension, _, rules, lines, needs, ..] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("a short row: {row}")
        };
        let is_it = |found: &Value| {
            rules.split(',').any(|rule| found["rule"] == rule)
                && (lines.is_empty()
                    || lines.split(',').any(|line| found["line"] == line.parse::<u64>().unwrap()))
                && (found["severity"] != "note" || needs == "threshold")
        };
        let bad = findings(format!("{name}.bad.{extension}"));
        assert!(bad.iter().any(is_it), "{name}: {bad:?}");
        let good = findings(format!("{name}.good.{extension}"));
        assert!(
            good.iter().all(|found| found["severity"] == "note" && !is_it(found)),
            "{name}: {good:?}"
        );
    });
}

#[test]
fn samples_get_the_findings_that_they_expect() {
    let samples = fs::read_dir(repo("tests/scripts/samples")).unwrap().map(|it| it.unwrap().path());
    let faults: Vec<String> =
        samples.par_bridge().filter_map(|it| common::sample::check(&it).err()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn rules(files: &[(&str, String)], flags: &[&str]) -> Vec<String> {
    let report = json(folder_with(files).path(), flags);
    let told = |found: &Value| {
        format!("{}:{} {}", found["file"], found["line"], found["rule"]).replace('"', "")
    };
    list(&report, "diagnostics").iter().map(told).collect()
}

#[test]
fn a_notebooks_finding_names_its_cell() {
    let shown = run(&repo("corpus/scripts"), &["--isolated", "station_wind.bad.ipynb"]).stdout;
    assert!(
        shown.contains("(in cell 6)") && shown.contains("Numba raises `ValueError`"),
        "{shown}"
    );
}

#[test]
fn a_hash_comment_suppresses_in_a_script_and_in_a_notebook() {
    let code = format!(
        "{NUMBA}# ptxlint: allow(block-dim-limit)\nk[1,\n  (1, 1, 65)]()\nk[0, 1]()  # ptxlint: allow(zero-launch-dim)\nk[0, 2]()\n"
    );
    assert_eq!(rules(&[("a.py", code.clone())], &[]), ["a.py:9 zero-launch-dim"]);
    let cell = serde_json::json!({"cell_type": "code", "source": code.split_inclusive('\n').collect::<Vec<_>>()});
    let notebook = serde_json::to_string_pretty(&serde_json::json!({"cells": [cell]})).unwrap();
    assert_eq!(rules(&[("a.ipynb", notebook)], &[]), ["a.ipynb:14 zero-launch-dim"]);
}

#[test]
fn a_file_as_users_save_it_gives_the_same_result() {
    let code = format!("\u{feff}{NUMBA}größe = 2048\nk[1, größe]()\n").replace('\n', "\r\n");
    assert_eq!(rules(&[("é a.PY", code)], &[]), ["é a.PY:6 block-thread-limit"]);
}

#[test]
fn modules_beside_the_script_are_followed() {
    let files = [
        ("sizes.py", "EDGE = 64\n".to_owned()),
        ("kernels.py", NUMBA.to_owned()),
        (
            "main.py",
            "import numba.cuda, sizes\nfrom kernels import k as go\ngo[1, (sizes.EDGE,) * 2]()\n"
                .to_owned(),
        ),
        ("sizes.jl", "const EDGE = 64\n".to_owned()),
        ("main.jl", "include(\"sizes.jl\")\n@cuda threads=(EDGE, EDGE) k()\n".to_owned()),
    ];
    assert_eq!(
        rules(&files, &[]),
        ["main.jl:2 block-thread-limit", "main.py:3 block-thread-limit"]
    );
}

#[test]
fn other_scripts_and_environments_are_passed_over() {
    let faulty = format!("{NUMBA}k[0, 1]()\n");
    let folder = folder_with(&[
        ("plain.py", "def broken(:\n"),
        ("env/pyvenv.cfg", ""),
        ("env/src/a.py", &faulty),
        ("k.py", NUMBA),
    ]);
    let report = json(folder.path(), &[]);
    assert_eq!((&report["summary"]["files"], &report["summary"]["errors"]), (&1.into(), &0.into()));
    assert_eq!(run(folder.path(), &["plain.py"]).status, 0);
}

#[test]
fn what_cannot_be_read_is_said() {
    let deep = format!("{NUMBA}x = {}1{}\n", "(".repeat(5000), ")".repeat(5000));
    let doubling = format!("{NUMBA}t = (1,)\n{}k[t, t]()\n", "t = (t, t)\n".repeat(60));
    let endless = format!(
        "{NUMBA}{}f40()\n",
        (1..=40).map(|n| format!("def f{n}():\n    f{0}(); f{0}()\n", n - 1)).collect::<String>()
    );
    for (name, text, reason) in [
        ("a.py", deep, "could not be parsed"),
        ("a.py", endless, "limit of steps"),
        (
            "a.py",
            "import cupy\ncupy.RawKernel(open('k.cu').read(), 'k')\n".to_owned(),
            "not known before",
        ),
        ("a.ipynb", "{\"cells\": [ triton".to_owned(), "damaged notebook"),
    ] {
        let report = json(folder_with(&[(name, text)]).path(), &[name]);
        assert!(
            report["unchecked"][0]["reason"].as_str().is_some_and(|it| it.contains(reason)),
            "{report}"
        );
    }
    assert_eq!(rules(&[("a.py", format!("{doubling}k[1, 1 if t == t else 2]()\n"))], &[]), [""; 0]);
}
