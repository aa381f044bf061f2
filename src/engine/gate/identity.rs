//! What stays the same about a kernel or a finding from one build to the next.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::release::unversioned;
use crate::model::{Diagnostic, name};
use crate::settings::paths;

/// What linkers and compilers append to a symbol, with a number or hash after it.
const SUFFIXES: [&str; 7] = [".llvm.", ".intern.", "__intern__", ".static.", "_$_", "$", "."];
/// Names that go on with a hash, a library's version or the list of architectures.
const VARYING_NAMES: [&str; 5] = ["_INTERNAL_", "_GLOBAL__N_", "_V_", "CUB_", "THRUST_"];
/// Names that end in a serial number, which code added elsewhere moves.
const NUMBERED_NAMES: [&str; 2] = ["__local_depot", "julia_"];
const MIN_HASH_DIGITS: usize = 8;

/// A symbol without the prefixes and suffixes that belong to one build.
pub fn stable_symbol(symbol: &str) -> &str {
    let mut symbol = without_module_prefix(symbol).unwrap_or(symbol);
    for suffix in SUFFIXES {
        if let Some((stem, tail)) = symbol.rsplit_once(suffix)
            && !stem.is_empty()
            && tail.bytes().all(|byte| byte.is_ascii_hexdigit())
            && tail.bytes().any(|byte| byte.is_ascii_digit())
        {
            symbol = stem;
        }
    }
    symbol
}

/// With `-rdc`, nvcc names a static kernel `__nv_static_LENGTH_MODULE_SYMBOL`.
fn without_module_prefix(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse().ok()?..)?.strip_prefix('_')
}

/// The demangled signature, without whatever belongs to one build.
pub fn stable_name(symbol: &str) -> String {
    let signature = name::demangled(stable_symbol(symbol));
    let mut tagged = signature.split("[abi:");
    let first = tagged.next().into_iter();
    first
        .chain(tagged.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)))
        .map(stable_text)
        .collect()
}

/// A signature that a change of parameters leaves the same.
pub fn without_parameters(signature: &str) -> &str {
    let mut depth = 0_isize;
    for (index, character) in signature.char_indices().rev() {
        depth += isize::from(character == ')') - isize::from(character == '(');
        if depth <= 0 {
            return if character == '(' { &signature[..index] } else { signature };
        }
    }
    signature
}

/// A finding's subject, which may be a symbol or hold the compiler's serial numbers.
pub fn stable_subject(subject: &str) -> String {
    let parts = subject.split_inclusive(|c| !is_word(c)).map(|part| {
        let word = part.trim_end_matches(|c| !is_word(c));
        stable_name(word) + &part[word.len()..]
    });
    parts.collect()
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn stable_text(text: &str) -> String {
    let parts = text.split_inclusive(|c| !is_word(c)).map(|part| {
        let word = part.trim_end_matches(|c| !is_word(c));
        stable_word(word) + &part[word.len()..]
    });
    parts.collect()
}

fn stable_word(word: &str) -> String {
    let goes_on_with_hash = |prefix: &&str| {
        let rest = word.strip_prefix(*prefix).unwrap_or_default().trim_start_matches('_');
        rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 6
    };
    if let Some(prefix) = VARYING_NAMES.into_iter().find(goes_on_with_hash) {
        return prefix.to_owned();
    }
    if NUMBERED_NAMES.iter().any(|prefix| word.starts_with(prefix)) {
        return word.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
    }
    let is_hash =
        |part: &str| part.len() >= MIN_HASH_DIGITS && part.bytes().all(|b| b.is_ascii_hexdigit());
    let parts = word.split('_').enumerate();
    parts
        .map(|(index, part)| if index > 0 && is_hash(part) { "#" } else { part })
        .collect::<Vec<_>>()
        .join("_")
}

/// For each finding, 32 hexadecimal digits that are unique in the run and outlast moved lines.
pub fn fingerprints(diagnostics: &[Diagnostic]) -> Vec<String> {
    let mut seen = FxHashMap::<String, u64>::default();
    let fingerprint = |found: &Diagnostic| {
        let path = crate::source::normalized(Path::new(&*found.location.file));
        // An absolute path holds the checkout's folder.
        let path = path.file_name().filter(|_| path.is_absolute()).map_or(&*path, Path::new);
        let kernel = found.kernel.as_deref().map(stable_name).unwrap_or_default();
        let subject = found.subject.as_deref().map(stable_subject).unwrap_or_default();
        let mut file = paths::portable(path);
        file.extend(found.member().into_iter().flat_map(|member| ["/", member]));
        let identity =
            [found.rule, &unversioned(&file), &kernel, &unversioned(&subject)].join("\0");
        let occurrence = seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        format!(
            "{:032x}",
            xxhash_rust::xxh3::xxh3_128(format!("{identity}\0{occurrence}").as_bytes())
        )
    };
    diagnostics.iter().map(fingerprint).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Severity;
    use crate::source::Location;

    #[test]
    fn what_belongs_to_one_build_is_dropped() {
        for (symbol, stable) in [
            ("_ZN36_GLOBAL__N__1a2b3c4d_4_k_cu_5e6f7a8b1kEPf", "(anonymous namespace)::k(float*)"),
            ("__nv_static_25__1a2b3c4d_4_k_cu_5e6f7a8b__Z1kPf", "k(float*)"),
            ("_ZN34_INTERNAL_1a2b3c4d_4_k_cu_5e6f7a8b1kEv", "_INTERNAL_::k()"),
            ("_ZN3cub17CUB_200700_900_NS4scanEv", "cub::CUB_::scan()"),
            ("_Z1kPf.llvm.8231", "k(float*)"),
            ("_Z1kPf__intern__9f3a07", "k(float*)"),
            ("_ZN6cudapy3addB2v7Ei", "cudapy::add(int)"),
            ("_ZN4tide4step17h0123456789abcdefE", "tide::step"),
            ("julia_step_1234", "julia_step_"),
            ("step_0a1b2c3d_forward", "step_#_forward"),
            ("gemm_128x64_2", "gemm_128x64_2"),
            ("_Z4tileILi16777216EEvv", "void tile<16777216>()"),
        ] {
            assert_eq!(stable_name(symbol), stable);
        }
        assert_eq!(stable_subject("_Z1fv:__local_depot3+16"), "f():__local_depot+16");
        assert_eq!(
            without_parameters("(anonymous namespace)::k(void (*)(int))"),
            "(anonymous namespace)::k"
        );
    }

    #[test]
    fn fingerprints_are_unique_and_ignore_lines() {
        let at =
            |line| Diagnostic::new(Severity::Error, &Location::point("k.cu".into(), line, 1), "");
        let before = fingerprints(&[at(1), at(2)]);
        assert_ne!(before[0], before[1]);
        assert_eq!(before, fingerprints(&[at(7), at(9)]));
    }
}
