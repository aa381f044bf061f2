//! PTX as many producers write it, as users save it, and when it is broken.

mod common;

use std::collections::BTreeMap;

use common::{folder_with, json, list, repo, run};
use serde_json::Value;

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

fn row(kernel: &Value) -> String {
    let uses_malloc = u8::from(kernel["uses_malloc"] == true);
    let name = kernel["name"].as_str().unwrap();
    format!(
        "{name}\t{}\t{}\t{uses_malloc}",
        kernel["ptx_instructions"], kernel["declared_local_bytes"]
    )
}

/// Each finding as its line, rule and message.
fn findings(text: impl AsRef<[u8]>) -> Vec<String> {
    let report = json(folder_with(&[("k.ptx", text)]).path(), &["check", "--isolated", "k.ptx"]);
    let described = |d: &Value| {
        format!("{} {}: {}", d["line"], d["rule"].as_str().unwrap(), d["message"].as_str().unwrap())
    };
    list(&report, "diagnostics").iter().map(described).collect()
}

#[test]
fn every_dialect_is_counted_right() {
    for folder in ["corpus/dialects", "corpus/dialects/wrapped"].map(repo) {
        let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
        let mut expected: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (file, row) in table.lines().skip(1).map(|line| line.split_once('\t').unwrap()) {
            expected.entry(file).or_default().push(row);
        }
        for (file, rows) in expected {
            let report = json(&folder, &["report", "--isolated", file]);
            assert_eq!(
                list(&report, "kernels").iter().map(row).collect::<Vec<_>>(),
                rows,
                "{file}"
            );
        }
    }
}

#[test]
fn no_dialect_gets_an_error() {
    let ran = run(&repo("corpus/dialects"), &["--isolated", "--format", "concise"]);
    assert_eq!(ran.status, 0, "{}", ran.stdout);
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let text = std::fs::read_to_string(repo("rules/device-heap-escape/bad.ptx")).unwrap();
    let expected = findings(&text);
    assert_eq!(expected.len(), 2);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let coloured = text.replace("call", "\x1b[1;34mcall\x1b[0m");
    let latin1 = [text.as_bytes(), b"// gr\xf6\xdfe\n\0"].concat();
    for variant in [windows.into_bytes(), utf16, coloured.into_bytes(), latin1] {
        assert_eq!(findings(variant), expected);
    }
}

#[test]
fn reading_goes_on_at_the_next_statement() {
    let text = format!(
        "{HEADER}.entry a() {{\n.reg .b32 %r<2>;\nadd.u32 %r0, , 1;\nmov.u32 %r0, 1\nmov.u32 %r7, 2;\nbra NOWHERE;\nret;\n}}\n\
         .entyr b() {{ ret; }}\n.entry c() {{ ret; }}\n"
    );
    let expected = [
        "6 syntax-error: expected an operand, found `,`",
        "7 syntax-error: expected `;`, found `mov`",
        "8 syntax-error: the register `%r7` is not declared",
        "9 syntax-error: the label `NOWHERE` is not defined",
        "12 syntax-error: expected a directive such as `.entry`, found `.entyr`",
    ];
    assert_eq!(findings(&text), expected);
    let report = json(folder_with(&[("k.ptx", text)]).path(), &["report", "--isolated"]);
    assert_eq!(
        list(&report, "kernels").iter().map(row).collect::<Vec<_>>(),
        ["a\t3\t0\t0", "c\t1\t0\t0"]
    );
}

#[test]
fn opcodes_and_targets_from_the_future_are_read() {
    let text = ".version 12.1\n.target sm_150a\n.entry k() .newbound 3 {\n.reg .b32 %r<3>;\n\
                frobnicate.sync.e9m9.shared::galaxy {%r0, %r1}, [%r2, {%newreg.x}], 7;\nret;\n}\n";
    assert_eq!(findings(text), [""; 0]);
    let report = json(folder_with(&[("k.ptx", text)]).path(), &["report", "--isolated"]);
    assert_eq!(row(&report["kernels"][0]), "k\t2\t0\t0");
    assert_eq!(report["kernels"][0]["arch"], "sm_150a");
}

#[test]
fn broken_files_get_their_cause() {
    let kernel = |body: &str| format!("{HEADER}.entry k() {{\n.reg .b32 %r;\n{body}\n}}\n");
    let deep = 100_000;
    for (text, cause) in [
        (kernel(&("{".repeat(deep) + &"}".repeat(deep))), "scopes are nested deeper"),
        (kernel(&format!("mov.u32 %r, {}1;", "(".repeat(deep))), "expression is nested deeper"),
        (
            format!("{HEADER}.global .u32 t[1] = {}1;", "{".repeat(deep)),
            "initialiser is nested deeper",
        ),
        (kernel(&"/* ".repeat(deep)), "comment is never closed"),
        (kernel(".local .b64 vast[2305843009213693953];"), "does not fit 64 bits"),
        (kernel("mov.u32 %r, 1 / 0;"), "division by zero"),
        (kernel("t: .branchtargets L<4000000000>;"), "more labels than"),
        (format!("{HEADER}.entry k() {{\nadd.u32 %"), "is the file cut short?"),
        (String::new(), "it is empty"),
        ("<?xml version=\"1.0\"?><pretext/>".into(), "XML"),
        ("4\n4\n0 0 0\n1.5 0.25 3\n".into(), "point cloud"),
        ("\x03\0\x01binary".into(), "binary data"),
    ] {
        let ran = run(
            folder_with(&[("k.ptx", text)]).path(),
            &["--isolated", "--format", "concise", "k.ptx"],
        );
        assert_ne!(ran.status, 0, "{cause}");
        assert!((ran.stdout + &ran.stderr).contains(cause), "{cause}");
    }
}

#[test]
fn a_folder_is_read_by_content() {
    let ptx = format!("{HEADER}.entry k() {{ ret; }}\n");
    let quoted = format!("# Notes\n\nAs in:\n\n{ptx}");
    let folder = folder_with(&[
        ("build dir/julia_1.asm", ptx.as_str()),
        ("UPPER.PTX", &ptx),
        (".hidden/k.ptx", &ptx),
        ("node_modules/k.ptx", &ptx),
        (".gitignore", "build dir\n"),
        ("notes.md", &quoted),
        ("x86.s", ".file \"a.c\"\n.text\n.globl main\nmain: ret\n"),
        ("book.ptx", "<book/>"),
    ]);
    let report = json(folder.path(), &["report", "--isolated"]);
    let files = |key| {
        list(&report, key)
            .iter()
            .map(|entry| entry["file"].as_str().unwrap().replace('\\', "/"))
            .collect::<Vec<_>>()
    };
    assert_eq!(files("kernels"), ["UPPER.PTX", "build dir/julia_1.asm"]);
    assert_eq!(files("unchecked"), ["book.ptx"]);
    assert_eq!(run(folder.path(), &["--isolated"]).status, 0);
}
