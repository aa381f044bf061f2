//! Numbers and names as people read them.

use std::borrow::Cow;
use std::fmt::Display;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// `523712` as `523,712`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::with_capacity(digits.len() * 4 / 3);
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A size rounded for reading: `96 bytes`, `48 KiB`, `43.1 GiB`.
pub fn size(bytes: u64) -> String {
    let units = [(GIB << 10, "TiB"), (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")];
    let Some((unit, name)) = units.into_iter().find(|&(unit, _)| bytes >= unit) else {
        return counted(bytes, "byte");
    };
    let amount = bytes as f64 / unit as f64;
    let decimals = usize::from(amount < 100.0);
    let amount = format!("{amount:.decimals$}");
    format!("{} {name}", amount.trim_end_matches(".0"))
}

/// `1 kernel`, `2,490 kernels`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", grouped(count))
}

/// `a`, `a and b`, `a, b and c`.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// `a, b and 7 more`, with at most `limit` of them named.
pub fn listed_up_to<T: Display>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let mut named: Vec<String> = items.by_ref().take(limit).map(|item| item.to_string()).collect();
    let more = items.count() as u64;
    if more > 0 {
        named.push(format!("{} more", grouped(more)));
    }
    listed(named)
}

/// The first `limit` characters, the last of them an ellipsis if any were cut.
pub fn clipped(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(start, _)| start).skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(cut), Some(_)) => format!("{}…", &text[..cut]).into(),
        _ => text.into(),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clipped(word, 80).to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(likeness, _)| likeness >= 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_rounded() {
        assert_eq!([0, 999, 1000, 523_712].map(grouped), ["0", "999", "1,000", "523,712"]);
        let sizes = [1, 48 * KIB, 215 * KIB + 7, 403_592 * 56 * 2048].map(size);
        assert_eq!(sizes, ["1 byte", "48 KiB", "215 KiB", "43.1 GiB"]);
    }

    #[test]
    fn text_is_listed_and_clipped() {
        assert_eq!(listed(["a", "b", "c"]), "a, b and c");
        assert_eq!(listed(["a"]), "a");
        assert_eq!(clipped("größer", 4), "grö…");
        assert_eq!(clipped("größ", 4), "größ");
    }
}
