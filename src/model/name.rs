//! Symbol names as people wrote them.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, Symbol};

use crate::text::clipped;

/// Longer symbols are shown as they are: a demangled name can grow exponentially.
const MAX_MANGLED_BYTES: usize = 8192;
const MAX_DEMANGLED_BYTES: usize = 1 << 16;
const SHORT_CHARACTERS: usize = 60;
/// It leaves room for the arguments that tell instances apart.
const TEMPLATE_CHARACTERS: usize = 48;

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

/// A name for a message or table. A long one loses the namespaces of its template arguments, then
/// its inner namespaces, then the arguments.
pub fn short(name: &str) -> String {
    let full = plain(name);
    if full.len() <= SHORT_CHARACTERS {
        return full;
    }
    // The arguments of a member of a template, `a<int>::k`, are not all at the end.
    if let Some((head, arguments)) = full.split_once('<')
        && without_arguments(&full, "") == head
    {
        let arguments = unqualified(arguments);
        let room = SHORT_CHARACTERS.saturating_sub(arguments.len() + 1);
        let head = abridged(head, room);
        if head.len() <= room {
            return format!("{head}<{arguments}");
        }
    }
    short_template(name)
}

/// `matmul[num_warps=8]`, for one tuned configuration of a kernel.
pub fn with_options(mut name: String, options: Option<&str>) -> String {
    name.extend(options.into_iter().flat_map(|options| ["[", options, "]"]));
    name
}

/// The same for all instances of a template: `ns::k<…>`.
pub fn short_template(name: &str) -> String {
    let head = abridged(&without_arguments(&plain(name), "<…>"), TEMPLATE_CHARACTERS);
    clipped(&head, SHORT_CHARACTERS).into_owned()
}

/// The qualified name without what compilers add to it.
fn plain(name: &str) -> String {
    without_tags(&qualified(without_clone_suffix(name))).replace("(anonymous namespace)::", "")
}

/// The outermost namespace tells whose kernel it is, so the inner ones go first.
fn abridged(head: &str, room: usize) -> String {
    let parts: Vec<&str> = head.split("::").collect();
    let mut shorter = head.to_owned();
    for kept in 2..=parts.len() {
        if shorter.len() <= room {
            break;
        }
        shorter = match &parts[kept..] {
            [] if shorter.len() <= SHORT_CHARACTERS => break,
            [] => parts[kept - 1].to_owned(),
            inner => format!("{}::…::{}", parts[0], inner.join("::")),
        };
    }
    shorter
}

/// `Span<unsigned int, 8>` for `ns::Span<unsigned int, (unsigned long)8>`.
pub fn unqualified(text: &str) -> String {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let text = text.replace("(anonymous namespace)::", "").replace(" >", ">");
    let mut kept = String::with_capacity(text.len());
    let mut rest = text.as_str();
    while let Some(character) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("::").filter(|_| kept.ends_with(is_word)) {
            kept.truncate(kept.trim_end_matches(is_word).len());
            rest = after;
            continue;
        }
        rest = &rest[character.len_utf8()..];
        let is_cast =
            character == ')' && rest.starts_with(|it: char| it.is_ascii_digit() || it == '-');
        match kept.rfind('(') {
            Some(open) if is_cast => kept.truncate(open),
            _ => kept.push(character),
        }
    }
    kept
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

    #[test]
    fn a_long_name_keeps_its_library_and_its_arguments() {
        let scan = "cub::CUB_200800_SM_500_520_600_610_700_750_800::DeviceScanKernel";
        let instance = format!("{scan}<thrust::device_ptr<float>, (unsigned long)8>");
        assert_eq!(short(&instance), "cub::…::DeviceScanKernel<device_ptr<float>, 8>");
        assert_eq!(short_template(&instance), "cub::…::DeviceScanKernel<…>");
        assert_eq!(unqualified("a::b<c::d, (e::f)-1>::g"), "b<d, -1>::g");
    }
}
