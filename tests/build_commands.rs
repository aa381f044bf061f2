//! `compile_commands.json`, read as the compiler reads its flags.

mod common;

use std::path::Path;

use common::{folder_with, json, list};
use serde_json::Value;

/// A launch of `BLOCK` threads, which fails unless the build says otherwise.
const SOURCE: &str = "#ifndef BLOCK\n#define BLOCK 4096\n#endif
__global__ void k() {}\nint main() { k<<<1, BLOCK>>>(); }\n";

fn database(directory: &str, file: &str, commands: &[&str]) -> String {
    let entry =
        |command| serde_json::json!({"directory": directory, "file": file, "command": command});
    Value::from_iter(commands.iter().map(entry)).to_string()
}

fn check(folder: &Path, args: &[&str]) -> Value {
    json(folder, &[&["check", "--isolated"], args].concat())
}

/// The messages of the errors, on one line.
fn errors(report: &Value) -> String {
    let errors = list(report, "diagnostics").iter().filter(|found| found["severity"] == "error");
    errors.map(|found| found["message"].to_string()).collect()
}

fn unchecked_files(report: &Value) -> Vec<&str> {
    list(report, "unchecked").iter().map(|entry| entry["file"].as_str().unwrap()).collect()
}

#[test]
fn every_way_to_define_a_macro_counts() {
    for options in [
        "-DA=1,BLOCK=2048",
        "-DBLOCK=32 -UA,BLOCK -DBLOCK=2048",
        "-Xcompiler -Wall,-DBLOCK=2048",
        "-Xcompiler=-DBLOCK=32 -UBLOCK --define-macro BLOCK=2048",
        "-include block.h",
        "--pre-include=empty.h,inner.h -Iinclude",
        "-Xcompiler -include,inner.h,-iquote,include",
        "-include inner.h -isystem include -include cstdint",
        "--options-file empty.h,block.rsp",
        "-Xcompiler @block.rsp",
    ] {
        let folder = folder_with(&[
            ("k.cu", SOURCE),
            ("block.h", "#define BLOCK 2048\n"),
            ("include/inner.h", "#define BLOCK 2048\n"),
            ("empty.h", ""),
            ("block.rsp", "-DBLOCK=2048\r\n"),
            ("compile_commands.json", &database(".", "k.cu", &[&format!("nvcc {options} k.cu")])),
        ]);
        let report = check(folder.path(), &["k.cu"]);
        assert!(errors(&report).contains("2,048"), "{options}: {report}");
        assert_eq!(unchecked_files(&report), [""; 0], "{options}");
    }
}

#[test]
fn folders_are_searched_in_the_compilers_order() {
    let source = "#include <block.h>\n__global__ void k() {}\nint main() { k<<<1, BLOCK>>>(); }\n";
    let command = "nvcc -isystem system -Xcompiler -iquote,quoted -Iown k.cu";
    let folder = folder_with(&[
        ("k.cu", source),
        ("system/block.h", "#define BLOCK 4096\n"),
        ("quoted/block.h", "#define BLOCK 8192\n"),
        ("own/block.h", "#define BLOCK 2048\n"),
        ("compile_commands.json", &database(".", "k.cu", &[command])),
    ]);
    assert!(errors(&check(folder.path(), &["k.cu"])).contains("2,048"));
}

#[test]
fn each_command_of_a_file_is_checked() {
    let commands = ["nvcc -DBLOCK=256 k.cu", "nvcc -DBLOCK=2048 k.cu", "nvcc -DBLOCK=64 k.cu"];
    let folder = folder_with(&[
        ("k.cu", SOURCE),
        ("compile_commands.json", &database(".", "k.cu", &commands)),
    ]);
    let report = check(folder.path(), &["k.cu"]);
    assert!(errors(&report).contains("2,048"), "{report}");
    assert_eq!(report["summary"]["files"], 1);
}

#[test]
fn commands_that_give_the_same_code_count_once() {
    let commands = ["nvcc -DBLOCK=256 k.cu -o static.o", "nvcc -DBLOCK=256 -Dk_EXPORTS k.cu"];
    let folder = folder_with(&[
        ("k.cu", SOURCE),
        ("compile_commands.json", &database(".", "k.cu", &commands)),
    ]);
    let report = json(folder.path(), &["report", "--isolated", "k.cu"]);
    assert_eq!(list(&report, "kernels").len(), 1, "{report}");
}

#[test]
fn what_a_command_names_and_is_missing_is_listed() {
    for (options, missing) in [
        ("-optf gone.rsp", "gone.rsp"),
        ("-Xcompiler @gone.rsp", "gone.rsp"),
        ("-Igone", "gone"),
        ("-include gone.h", "k.cu"),
    ] {
        let commands = database(".", "k.cu", &[&format!("nvcc -DBLOCK=32 {options} k.cu")]);
        let folder = folder_with(&[("k.cu", SOURCE), ("compile_commands.json", &commands)]);
        assert_eq!(unchecked_files(&check(folder.path(), &["k.cu"])), [missing], "{options}");
    }
}

#[test]
fn a_database_from_another_root_is_mapped_to_this_tree() {
    let command = "nvcc -I/docker/app/include -optf flags.rsp -c /docker/app/src/k.cu";
    let folder = folder_with(&[
        ("src/k.cu", SOURCE),
        ("k.cu", SOURCE),
        ("include/block.h", "#define BLOCK 2048\n"),
        ("build/flags.rsp", "-include block.h"),
        ("build/compile_commands.json", &database("/docker/app/build", "../src/k.cu", &[command])),
    ]);
    let report = check(folder.path(), &["src"]);
    assert!(errors(&report).contains("2,048"), "{report}");
    assert_eq!(unchecked_files(&report), [""; 0]);
    // A file that only has the same name is not the one that was meant.
    assert!(errors(&check(folder.path(), &["k.cu"])).contains("4,096"));
}

#[test]
fn a_database_that_is_not_used_is_listed() {
    let of = |file| database(".", file, &["nvcc -DBLOCK=32"]);
    let folder = folder_with(&[
        ("k.cu", SOURCE),
        ("other.cu", SOURCE),
        ("compile_commands.json", &of("/docker/gone.cu")),
        ("other.json", &of("other.cu")),
    ]);
    assert_eq!(unchecked_files(&check(folder.path(), &["k.cu"])), ["compile_commands.json"]);
    let named = check(folder.path(), &["k.cu", "--compile-commands=other.json"]);
    assert_eq!(unchecked_files(&named), ["k.cu"]);
}
