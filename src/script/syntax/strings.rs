//! The text of a string literal, with the place of each part.

use super::ast::Segment;
use crate::source::Span;

/// Appends the literal text that starts at `start`. Python and JSON have the same common escapes.
pub fn unescape(mut text: &str, mut start: usize, marks: &[char], into: &mut Vec<Segment>) {
    while !text.is_empty() {
        let (decoded, length) = match text.find(marks) {
            Some(0) => escape(text),
            found => {
                let plain = &text[..found.unwrap_or(text.len())];
                (plain.to_owned(), plain.len())
            }
        };
        into.push(Segment::Literal(decoded, Span::new(start, start + length)));
        (text, start) = (&text[length..], start + length);
    }
}

/// What the escape at the start of `text` stands for, and its length.
fn escape(text: &str) -> (String, usize) {
    let coded = |digits: usize| {
        let code = u32::from_str_radix(text.get(2..2 + digits)?, 16).ok()?;
        Some((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).into(), 2 + digits))
    };
    let decoded = match text.as_bytes() {
        [b'{', b'{', ..] | [b'}', b'}', ..] => Some((text[..1].to_owned(), 2)),
        [b'\\', b'\r', b'\n', ..] => Some((String::new(), 3)),
        [b'\\', b'\n', ..] => Some((String::new(), 2)),
        [b'\\', b'n', ..] => Some(("\n".to_owned(), 2)),
        [b'\\', b't', ..] => Some(("\t".to_owned(), 2)),
        [b'\\', b'r', ..] => Some(("\r".to_owned(), 2)),
        [b'\\', b'\\' | b'"' | b'\'' | b'/', ..] => Some((text[1..2].to_owned(), 2)),
        [b'\\', b'x', ..] => coded(2),
        [b'\\', b'u', ..] => coded(4),
        _ => None,
    };
    decoded.unwrap_or_else(|| (text[..1].to_owned(), 1))
}
