//! What a file's name says of its kind. Letter case never matters.

use std::path::Path;

pub const CUDA: [&str; 2] = ["cu", "cuh"];
/// Of CUDA, C and C++: what a compiler is given, rather than what is included.
pub const TRANSLATION_UNITS: [&str; 6] = ["cu", "c", "cc", "cpp", "cxx", "c++"];
pub const C_AND_CPP: [&str; 17] = [
    "c", "cc", "cpp", "cxx", "c++", "cppm", "ixx", "h", "hh", "hpp", "hxx", "h++", "inl", "ipp",
    "tcc", "tpp", "txx",
];
pub const DEVICE_BINARIES: [&str; 2] = ["cubin", "fatbin"];
pub const OBJECTS: [&str; 2] = ["o", "obj"];
pub const ARCHIVES: [&str; 2] = ["a", "lib"];
pub const SHARED_LIBRARIES: [&str; 3] = ["so", "pyd", "dll"];
pub const ZIP_FILES: [&str; 2] = ["whl", "zip"];

/// In lower case; empty if there is none.
pub fn of(path: impl AsRef<Path>) -> String {
    path.as_ref().extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub fn is_among(path: impl AsRef<Path>, extensions: &[&str]) -> bool {
    let own = path.as_ref().extension().unwrap_or_default();
    extensions.iter().any(|known| own.eq_ignore_ascii_case(known))
}

/// `libfoo.so.1.2` as `libfoo.so`.
pub fn without_version(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((rest, last)) if last.parse::<u32>().is_ok() => without_version(rest),
        _ => name,
    }
}

/// An object, an archive, a library or a program.
pub fn is_host_binary(name: &str) -> bool {
    [&OBJECTS[..], &ARCHIVES, &SHARED_LIBRARIES, &["exe"]]
        .iter()
        .any(|kind| is_among(without_version(name), kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_and_letter_case_do_not_hide_a_library() {
        assert!(["lib/libfoo.so.1.2", "FOO.DLL", "a.b/k.o"].into_iter().all(is_host_binary));
        assert!(!["so", "notes.1", "a.so/readme"].into_iter().any(is_host_binary));
    }
}
