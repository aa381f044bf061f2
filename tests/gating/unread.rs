//! What only looks like an input is read, or listed as not checked.

use crate::common::folder_with;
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
