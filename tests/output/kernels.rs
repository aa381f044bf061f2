//! `ptxlint report`.

use serde_json::json;

use crate::common::{self, folder_with, list, run};
use crate::{HEADER, module};

fn three_kernels() -> tempfile::TempDir {
    folder_with(&[("k.ptx", module(&[("mid", 2048), ("_Z3bigPf", 4096), ("small", 1024)]))])
}

#[test]
fn json_has_the_promised_fields() {
    let report = common::json(three_kernels().path(), &["report", "--block", "256"]);
    let kernel = &list(&report, "kernels")[1];
    let expected = json!({
        "file": "k.ptx", "image": null, "name": "_Z3bigPf", "demangled": "big(float*)",
        "arch": "sm_80", "input": "ptx", "ptx_instructions": 8, "declared_local_bytes": 4096,
        "uses_malloc": false, "recursive": false, "unseen_callees": [],
        "stack_frames": [{"function": "_Z3bigPf", "bytes": 4096}],
        "occupancy": {
            "percent": 100, "exact": false, "limiter": "warps", "threads_per_block": 256,
            "blocks_per_sm": 8, "warps_per_sm": 64, "max_warps_per_sm": 64,
        },
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(kernel.get(key), Some(value), "{key}");
    }
    let figures = "registers stack_bytes spill_store_bytes spill_load_bytes shared_bytes \
        sass_instructions param_bytes constant_bytes largest_block";
    for name in figures.split(' ') {
        let keys: Vec<_> = kernel[name].as_object().unwrap().keys().collect();
        assert_eq!(keys[..4], ["value", "min", "max", "origin"], "{name}");
        let is_estimate = kernel[name]["min"] != kernel[name]["max"];
        assert_eq!(keys[4..] == ["likely"], is_estimate, "{name}");
    }
    assert_eq!(kernel["stack_bytes"]["value"], 4096);
    assert_eq!(kernel["instruction_mix"]["local_memory"], 2);
}

#[test]
fn the_table_can_be_sorted_and_cut() {
    let folder = three_kernels();
    let names = |args: &[&str]| {
        let shown = run(folder.path(), &[&["report"], args].concat()).stdout;
        let rows = shown.lines().filter(|line| line.contains("sm_80"));
        rows.map(|row| row.split_whitespace().next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(&[]), "mid big small");
    assert_eq!(names(&["--sort", "name"]), "big mid small");
    assert_eq!(names(&["--sort", "stack", "--top", "2"]), "big mid");
}

#[test]
fn names_stay_text_in_csv_markdown_and_html() {
    let name = "=<script>a|b,\"c\" @x.ptx";
    let folder = folder_with(&[(name, module(&[("k", 1024)]))]);
    let shown = |format| run(folder.path(), &["report", "--format", format]).stdout;

    let csv = shown("csv");
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let titles = reader.headers().unwrap().clone();
    let row = reader.records().next().unwrap().unwrap();
    let cell = |title| &row[titles.iter().position(|own| own == title).unwrap()];
    assert_eq!(cell("file"), format!("'{name}"));
    assert_eq!([cell("stack_bytes"), cell("registers_is")], ["1024", "estimate"]);

    assert!(
        shown("markdown").contains("| k | =&lt;script&gt;a\\|b,\"c\" @&#8203;x.ptx | sm\\_80 |")
    );
    assert!(!shown("html").contains("<script>a|b"));
}

#[test]
fn dot_draws_the_loop() {
    let body = ".reg .b32 %r; .reg .pred %p; mov.u32 %r, 0;\n\
        again: add.u32 %r, %r, 1; setp.lt.u32 %p, %r, 9; @%p bra again;\nret;";
    let folder = folder_with(&[("a\"b.ptx", format!("{HEADER}.entry k() {{ {body} }}"))]);
    let graph = run(folder.path(), &["report", "--format", "dot"]).stdout;
    for part in ["k0b0 -> k0b1;", "k0b1 -> k0b1 [style=dashed];", "k0b1 -> k0b2;", "a\\\"b.ptx"] {
        assert!(graph.contains(part), "no {part} in\n{graph}");
    }
    assert!(graph.contains("label=\"again\\lline 5\\l3 instructions"), "{graph}");
}

#[test]
fn every_format_tells_what_was_not_checked() {
    let folder = folder_with(&[("k.ptx", module(&[("k", 4)])), ("odd.ptx", "1 2 3".into())]);
    for format in ["human", "concise", "json", "csv", "markdown", "html", "dot"] {
        let ran = run(folder.path(), &["report", "--format", format]);
        assert!((ran.stdout + &ran.stderr).contains("odd.ptx"), "{format}");
    }
}
