//! Paths as compilers record them in line tables.

use std::borrow::Cow;

/// nvcc writes each byte of `é` in octal, as `\303\251`. ptxas keeps that, but takes the last
/// backslash for the end of the folder, so that it comes back as a slash.
pub fn recorded_path(recorded: &str) -> Cow<'_, str> {
    if !recorded.contains('\\') {
        return recorded.into();
    }
    let (mut path, mut rest) = (String::new(), recorded);
    while let Some(first) = rest.chars().next() {
        let (character, length) = escaped_character(rest).unwrap_or((first, first.len_utf8()));
        path.push(character);
        rest = &rest[length..];
    }
    path.into()
}

/// Whether a recorded path is of the toolkit or the system, and so not the user's own source.
pub fn is_library_header(path: &str) -> bool {
    let path = path.replace('\\', "/").to_ascii_lowercase();
    [
        "/bin/../",
        "/usr/include/",
        "/usr/local/cuda",
        "/usr/lib/",
        "-packages/",
        "-linux/include/",
        "/include/cccl/",
        "/include/cub/",
        "/include/thrust/",
        "/nvidia gpu computing toolkit/",
    ]
    .iter()
    .any(|part| path.contains(part))
}

/// The character outside ASCII that `text` starts with in octal, and the length of that.
fn escaped_character(text: &str) -> Option<(char, usize)> {
    const ESCAPE_BYTES: usize = 4;
    let mut bytes = Vec::new();
    for escape in text.as_bytes().chunks_exact(ESCAPE_BYTES).take(char::MAX_LEN_UTF8) {
        let (mark, digits) = escape.split_first()?;
        if *mark != b'\\' && (*mark != b'/' || bytes.is_empty()) {
            return None;
        }
        bytes.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?);
        if let Ok(decoded) = str::from_utf8(&bytes) {
            let character = decoded.chars().next().filter(|character| !character.is_ascii())?;
            return Some((character, bytes.len() * ESCAPE_BYTES));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_characters_are_decoded() {
        for (recorded, meant) in [
            (r"/jos\303\251/251/\346\227\245.cu", "/josé/251/日.cu"),
            (r"/jos\303/251/k.cu", "/josé/k.cu"),
            (r"C:\101\303\k.cu", r"C:\101\303\k.cu"),
        ] {
            assert_eq!(recorded_path(recorded), meant);
        }
    }
}
