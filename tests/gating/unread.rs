//! What only looks like an input is read, or listed as not checked.

use crate::common::{self, folder_with, zipped};
use crate::*;

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 1234\n";
const PAGE: &str = "<!DOCTYPE html>\n<html><script>sign_in();</script></html>\n";
const BAD_LAUNCH: &str = "__global__ void k() {}\nint main() { k<<<0, 1>>>(); }\n";

#[test]
fn a_source_file_that_holds_none_is_not_clean() {
    for (text, cause) in [
        (POINTER, "Git LFS pointer"),
        (&POINTER.replace('\n', "\r\n"), "Git LFS pointer"),
        (PAGE, "HTML"),
        ("This kernel has moved; see the wiki.\n", "not source code"),
        ("\x01\x02\0\x03", "binary data"),
    ] {
        let folder = folder_with(&[("a.cu", text), ("k.ptx", &clean())]);
        assert_refused(run(&folder, "a.cu k.ptx"), cause);
        assert_unchecked(&folder, "", "a.cu", cause);
        assert_eq!(findings(&folder, "", "unchecked", &["file"]), ["a.cu"]);
    }
}

#[test]
fn an_empty_source_file_is_listed_and_is_no_input() {
    let folder = folder_with(&[("a.cu", " \n"), ("b.cu", "// A stub.\n"), ("__init__.h", "")]);
    for line in ["", "a.cu b.cu"] {
        assert_unchecked(&folder, line, "a.cu", "it is empty");
        assert_eq!(run(&folder, &format!("{line} --deny warnings")).status, 0);
    }
    assert_eq!(run(&folder, "a.cu").status, 2);
}

#[test]
fn a_header_that_holds_no_source_is_listed_once() {
    let source = "#include \"sizes.h\"\n;__global__ void k() {}\n";
    for (text, cause) in [(POINTER, "Git LFS pointer"), (PAGE, "HTML")] {
        let folder = folder_with(&[("a.cu", source), ("sizes.h", text)]);
        for line in ["", "a.cu"] {
            assert_unchecked(&folder, line, "sizes.h", cause);
        }
    }
}

#[test]
fn source_with_a_nul_byte_is_read() {
    for name in ["a.cu", "a.cpp"] {
        let folder = folder_with(&[(name, format!("// \0\nint\0 a;\n{BAD_LAUNCH}"))]);
        assert_eq!(findings(&folder, "", "zero-launch-dim", &["line"]), ["4"]);
        assert_unchecked(&folder, "", name, "line 1: it has NUL bytes");
    }
}

#[test]
fn a_named_folder_that_gives_nothing_is_listed() {
    let folder = folder_with(&[
        ("src/k.ptx", &*clean()),
        ("build/Makefile", "all:"),
        ("tools/a.c", "int a;"),
    ]);
    assert_unchecked(&folder, "src build", "build", "no PTX, CUDA source or binary");
    assert_eq!(run(&folder, "src build --deny unchecked").status, 1);
    assert_unchecked(&folder, "src tools", "tools", "no PTX, CUDA source or binary");
    assert_eq!(run(&folder, "src tools --deny warnings").status, 0);
    write(&folder, "build/ptxlint.toml", "");
    assert_unchecked(&folder, "report src build", "build", "no PTX, CUDA source or binary");
    for line in ["", "src/k.ptx src", ". src"] {
        assert_eq!(unchecked(&folder, line), [""; 0], "{line}");
    }
}

#[test]
fn a_missing_include_folder_is_listed() {
    let folder = folder_with(&[("a.cu", "#include <sizes.h>\n"), ("include/other.h", "")]);
    assert_unchecked(&folder, "a.cu -I include -I inclde", "inclde", "no such folder");
    write(&folder, "ptxlint.toml", "include-dirs = ['', 'generated']");
    assert_unchecked(&folder, "a.cu", "generated", "no such folder");
}

#[test]
fn what_stands_in_for_a_binary_in_a_folder_is_listed() {
    let thin = b"!<thin>\nk.o/            0           0     0     644     8         `\n";
    for (name, content, cause) in [
        ("libk.so.1.2", POINTER.as_bytes(), "Git LFS pointer"),
        ("pkg-1.0-py3-none-any.whl", POINTER.as_bytes(), "Git LFS pointer"),
        ("solver", POINTER.as_bytes(), "Git LFS pointer"),
        ("libk.a", thin, "thin archive"),
        ("k.o", b"", "it is empty"),
        ("a.zip", &zipped(&[("libk.so", POINTER)]), "Git LFS pointer"),
        ("a.zip", &zipped(&[("libk.a", thin)]), "thin archive"),
        ("a.zip", &zipped(&[("k.cubin", "")]), "no cubin"),
    ] {
        let folder = folder_with(&[("k.ptx", &*clean()), ("logo.png", POINTER)]);
        write(&folder, name, content);
        assert_unchecked(&folder, "", name, cause);
    }
}

#[test]
fn a_container_inside_another_is_read() {
    let zipped_times = |count| {
        (1..count).fold(zipped(&[("k.ptx", faulty())]), |inner, _| zipped(&[("in.zip", inner)]))
    };
    let folder = folder_with(&[("a.zip", zipped_times(4))]);
    let kernels = |line| common::list(&json(&folder, line), "kernels").len();
    assert_eq!(
        findings(&folder, "", "local-memory-limit", &["image"]),
        ["in.zip/in.zip/in.zip/k.ptx"]
    );
    write(&folder, "a.zip", zipped_times(5));
    assert_unchecked(&folder, "", "a.zip", "deeper than the limit of 4");

    let inner = corpus("binaries/scale.a");
    let header = format!(
        "!<arch>\n{:<48}{:<10}`\n",
        "inner.a/        0           0     0     644",
        inner.len()
    );
    write(&folder, "inner.a", &inner);
    write(&folder, "outer.a", [header.as_bytes(), &inner].concat());
    assert!(kernels("report inner.a") > 0);
    assert_eq!(kernels("report outer.a"), kernels("report inner.a"));
}
