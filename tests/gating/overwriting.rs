//! `--output` replaces an earlier result with a later one, and nothing else.

use crate::common::folder_with;
use crate::*;

#[track_caller]
fn assert_spared(folder: impl AsRef<Path>, command: &str, name: &str) {
    let before = read(&folder, name);
    assert_refused(run(&folder, &format!("{command} -o {name}")), "would overwrite");
    assert_eq!(read(&folder, name), before);
}

#[test]
fn no_file_that_the_run_read_is_replaced() {
    let database =
        r#"[{"directory": ".", "file": "a.cu", "command": "nvcc --options-file flags.txt a.cu"}]"#;
    let folder = folder_with(&[
        ("a.cu", "int sizes[] = {\n#include \"sizes.txt\"\n#include \"blank.txt\"\n};\n"),
        ("sizes.txt", "1, 2"),
        ("blank.txt", ""),
        ("db.json", database),
        ("flags.txt", "-DN=1"),
        ("k.ptx", &format!("#include \"head.txt\"\n{}", kernel("k", "shared", 4))),
        ("head.txt", "// The header.\n"),
        (
            "build.log",
            "ptxas info : Compiling entry function 'k' for 'sm_80'\nptxas info : Used 8 registers\n",
        ),
        ("settings.txt", "arch = 80"),
    ]);
    for command in ["check a.cu", "report a.cu", "diff a.cu a.cu", "report a.cu --sizes file"] {
        for name in ["sizes.txt", "blank.txt", "./db.json", "flags.txt"] {
            assert_spared(&folder, &format!("{command} --compile-commands db.json"), name);
        }
    }
    assert_spared(&folder, "k.ptx", "head.txt");
    assert_spared(&folder, "a.cu --config settings.txt", "settings.txt");
    assert_spared(&folder, ".", "build.log");

    #[cfg(target_os = "linux")]
    {
        let input = std::fs::File::open(folder.path().join("build.log")).unwrap();
        let mut command = common::command(folder.path());
        assert_refused(
            common::finish(command.args(["-", "-o", "build.log"]).stdin(input)),
            "would overwrite",
        );
    }
}

#[test]
fn no_source_file_is_replaced() {
    let folder = folder_with(&[("k.ptx", clean())]);
    for (name, text) in [
        ("x.inl", "int a;"),
        ("sizes.DEF", "X(1)"),
        ("empty.cuh", ""),
        ("setup.py", "pass"),
        ("CMakeLists.txt", "project(a)"),
        ("Dense", "// Matrices.\n#pragma once\n"),
        ("configure", "#!/bin/sh\n"),
        ("dump.txt", &clean()),
    ] {
        write(&folder, name, text);
        for command in ["k.ptx", "devices", "explain"] {
            assert_spared(&folder, command, name);
        }
    }
    assert_refused(run(&folder, "k.ptx --write-baseline empty.cuh"), "not a baseline");
}

#[test]
fn every_format_replaces_its_own_earlier_result_in_the_checked_folder() {
    let log = "ptxas info : Compiling entry function 'j' for 'sm_80'\n\
               ptxas info : Function properties for j\n\
               600000 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n\
               ptxas info : Used 8 registers\n";
    let source = "#define GO k<<<0, 1>>>()\n__global__ void k() {} int main() { GO; }\n";
    let folder = folder_with(&[("k.ptx", &*faulty()), ("a.cu", source), ("build.log", log)]);
    for (command, formats) in [
        ("check", "human concise json sarif github gitlab junit"),
        ("report", "human concise json csv markdown html dot"),
    ] {
        for format in formats.split(' ') {
            let line = format!("{command} --format {format}");
            let expected = run(&folder, &line).stdout;
            for _ in 0..2 {
                assert!(run(&folder, &format!("{line} -o result")).status < 2, "{line}");
                assert_eq!(read(&folder, "result"), expected);
            }
        }
    }
}

#[test]
fn a_run_that_checks_nothing_leaves_the_earlier_result() {
    let folder =
        folder_with(&[("k.ptx", &*clean()), ("empty/notes.txt", ""), ("bad/k.cubin", "?")]);
    run(&folder, "report k.ptx --format json -o saved.json");
    let saved = read(&folder, "saved.json");
    for line in [
        "report typo.ptx",
        "report empty",
        "report bad",
        "report k.ptx --kernel typo",
        "check bad",
        "diff k.ptx typo.ptx",
    ] {
        assert_refused(
            run(&folder, &format!("{line} --format json -o saved.json")),
            "left as it was",
        );
        assert_eq!(read(&folder, "saved.json"), saved, "{line}");
    }
    // With nothing to lose, the failure is recorded for the service that expects the file.
    assert_eq!(run(&folder, "typo.ptx --format junit -o new.xml").status, 2);
    assert!(read(&folder, "new.xml").contains("<error "));
}
