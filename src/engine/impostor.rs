//! Tells a file that only has the name of source code from one that holds some.
//!
//! The C++ parser recovers from anything, so a saved error page would pass as a file without faults.

use crate::binary::{LFS_POINTER, is_lfs_pointer};
use crate::preprocess::lexemes;

const DIRECTIVES: [&str; 8] =
    ["include", "import", "define", "undef", "if", "ifdef", "ifndef", "pragma"];

/// Why a text can be no part of a program, not even a piece that is included somewhere.
pub fn non_code(text: &str) -> Option<&'static str> {
    if is_lfs_pointer(text.as_bytes()) {
        return Some(LFS_POINTER);
    }
    if is_binary_data(text) {
        return Some("it is binary data, or UTF-16 without a byte order mark");
    }
    if is_markup(text) {
        return Some("it is an HTML or XML page, not source code");
    }
    None
}

/// Compilers pass over a stray NUL, so it takes more than that.
fn is_binary_data(text: &str) -> bool {
    let nuls = memchr::memchr_iter(0, text.as_bytes()).count();
    let is_foreign = |byte: u8| byte.is_ascii_control() && !b"\0\t\n\x0b\x0c\r\x1a".contains(&byte);
    nuls > 0 && (nuls > text.len() / 4 || text.bytes().any(is_foreign))
}

fn is_markup(text: &str) -> bool {
    let tag = text.trim_start().strip_prefix('<');
    tag.is_some_and(|tag| tag.starts_with(|c: char| c.is_ascii_alphabetic() || "!?".contains(c)))
}

/// A whole source file has a directive, a call or a function, or ends as a declaration does, or is
/// all macros or all comments.
pub fn is_prose(text: &str) -> bool {
    let mut tokens =
        lexemes(text, 0).map(|word| (&text[word.span.range()], word.span.end as usize)).peekable();
    let Some((first, _)) = tokens.next() else { return false };
    let starts_with_call = matches!(tokens.peek(), Some(("(", _)));
    let mut last = first;
    for (token, end) in tokens {
        let ends_line =
            || text[end..].trim_start_matches([' ', '\t']).starts_with(['\r', '\n', '/']);
        let is_code = match (last, token) {
            ("#", name) => DIRECTIVES.contains(&name),
            (")", "{") => true,
            (")", ";") => ends_line(),
            _ => false,
        };
        if is_code {
            return false;
        }
        last = token;
    }
    let is_json = first == "{";
    is_json || !(matches!(last, ";" | "}") || (starts_with_call && last == ")"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unusual_source_is_still_source() {
        for text in [
            "// Licensed under the MIT licence.",
            "#include \"body.cuh\"",
            "INSTANTIATE(float)\nINSTANTIATE(double)",
            "__constant__ int table[] = {1, 2};",
            "namespace empty {}",
            "float *p; cudaFree(p);\n...",
            "__global__ void cut_off(float *p) { p[0] =",
            "<<<<<<< HEAD\nvoid f();",
            "int a;\0 int b;",
        ] {
            assert!(non_code(text).is_none() && !is_prose(text), "{text}");
        }
    }

    #[test]
    fn other_text_is_not() {
        for text in [
            "404: Not Found",
            "Moved (see the wiki); don't use it.",
            "# Kernels\n\nThey launch with <<<1, 32>>> (one warp)",
            "../shared/kernel.cu",
            "{\"message\": \"Bad credentials\"}",
        ] {
            assert!(is_prose(text), "{text}");
        }
        assert!(non_code("\n<!DOCTYPE html><script>go();</script>").unwrap().contains("HTML"));
        assert!(non_code("\x1f\u{8b}\x08\0 data").unwrap().contains("binary"));
    }
}
