//! Symbol names as people wrote them.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, Symbol};

use crate::text::clipped;

/// Longer symbols are shown as they are: a demangled name can grow exponentially.
const MAX_MANGLED_BYTES: usize = 8192;
const MAX_DEMANGLED_BYTES: usize = 1 << 16;
const SHORT_CHARACTERS: usize = 60;

/// The whole signature, `k(float*)`; the name itself if it is not mangled.
pub fn demangled(name: &str) -> Cow<'_, str> {
    demangle(name, DemangleOptions::new())
}

/// The qualified name with its template arguments, `ns::k<float>`.
pub fn qualified(name: &str) -> Cow<'_, str> {
    demangle(name, DemangleOptions::new().no_params().no_return_type())
}

/// The qualified name without template arguments, which all instances of a template share.
pub fn template(name: &str) -> String {
    without_arguments(&qualified(name), "")
}

/// A name for a message or table: long template arguments and namespaces are dropped.
pub fn short(name: &str) -> String {
    let full =
        without_tags(&qualified(without_clone_suffix(name))).replace("(anonymous namespace)::", "");
    if full.len() <= SHORT_CHARACTERS {
        return full;
    }
    let elided = without_arguments(&full, "<…>");
    let mut tail = elided.as_str();
    while let Some((_, rest)) = tail.split_once("::").filter(|_| tail.len() > SHORT_CHARACTERS) {
        tail = rest;
    }
    clipped(tail, SHORT_CHARACTERS).into_owned()
}

/// nvcc names its specialised copies of a function `name$19`.
fn without_clone_suffix(name: &str) -> &str {
    let is_clone =
        |(stem, number): &(&str, &str)| stem.starts_with("_Z") && number.parse::<u32>().is_ok();
    name.rsplit_once('$').filter(is_clone).map_or(name, |(stem, _)| stem)
}

/// Numba puts long hashes into `[abi:...]` tags.
fn without_tags(name: &str) -> String {
    let mut parts = name.split("[abi:");
    let first = parts.next().unwrap_or_default();
    std::iter::once(first)
        .chain(parts.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)))
        .collect()
}

fn without_arguments(name: &str, mark: &str) -> String {
    let mut depth = 0_usize;
    let mut kept = String::new();
    for character in name.chars() {
        match character {
            '<' => {
                kept += if depth == 0 { mark } else { "" };
                depth += 1;
            }
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => kept.push(character),
            _ => {}
        }
    }
    kept
}

fn demangle(name: &str, options: DemangleOptions) -> Cow<'_, str> {
    if name.len() > MAX_MANGLED_BYTES || !(name.starts_with("_Z") || name.starts_with("_R")) {
        return name.into();
    }
    // Rust's older scheme is valid C++ too, but for the hash at its end.
    let has_rust_hash = name.len() > 20 && name.as_bytes()[name.len() - 20..].starts_with(b"17h");
    if (has_rust_hash || name.starts_with("_R"))
        && let Ok(symbol) = rustc_demangle::try_demangle(name)
    {
        return format!("{symbol:#}").into();
    }
    let mut text = Bounded(String::new());
    match Symbol::new(name).map(|symbol| symbol.structured_demangle(&mut text, &options)) {
        Ok(Ok(())) => text.0.into(),
        _ => name.into(),
    }
}

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(std::fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_demangled_and_shortened() {
        assert_eq!(demangled("_Z1kPf"), "k(float*)");
        assert_eq!(short("_ZN2ns4gemmIfLi4EEEvPT_"), "ns::gemm<float, 4>");
        assert_eq!(template("_ZN2ns4gemmIfLi4EEEvPT_"), "ns::gemm");
        assert_eq!(short("_ZN4tide8overflow17h0123456789abcdefE"), "tide::overflow");
        assert_eq!(short("_Zbroken"), "_Zbroken");
        assert_eq!(short("_Z9quicksortPdii$19"), "quicksort");
        assert_eq!(short("_Z7diffuseB3v13B4hashPf"), "diffuse");
        let long = format!("_Z4scanI70{}EvPT_", "T".repeat(70));
        assert_eq!(short(&long), "scan<…>");
    }
}
