//! Splits text into preprocessing tokens.

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    Literal,
    /// One byte. Longer operators are runs of these with no space between.
    Mark(u8),
    /// `##`.
    Paste,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub buffer: u32,
    pub spelling: Span,
    /// Where a person sees it: at itself, or at the call of the macro whose body holds it.
    pub file: u32,
    pub place: Span,
    pub follows_space: bool,
    pub starts_line: bool,
    /// It was met inside the expansion of the macro that it names, and never expands.
    pub is_painted: bool,
}

impl Token {
    pub fn is(&self, mark: u8) -> bool {
        self.kind == Kind::Mark(mark)
    }
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The token at or after `offset`.
pub fn token_at(text: &str, file: u32, offset: usize) -> Option<Token> {
    let bytes = text.as_bytes();
    let (start, starts_line) = skip_blank(bytes, offset);
    let (kind, end) = match *bytes.get(start)? {
        b'0'..=b'9' => (Kind::Number, number_end(bytes, start)),
        b'"' | b'\'' => match quoted_end(bytes, start) {
            Some(end) => (Kind::Literal, end),
            None => (Kind::Mark(bytes[start]), start + 1),
        },
        b'#' if bytes.get(start + 1) == Some(&b'#') => (Kind::Paste, start + 2),
        byte if is_word(byte) => word(text, start),
        byte => (Kind::Mark(byte), start + 1),
    };
    let span = Span::new(start, end);
    Some(Token {
        kind,
        buffer: file,
        spelling: span,
        file,
        place: span,
        follows_space: start > offset,
        starts_line: starts_line || offset == 0,
        is_painted: false,
    })
}

/// Passes spaces, comments and spliced line ends, and says whether a line ended.
fn skip_blank(bytes: &[u8], mut at: usize) -> (usize, bool) {
    let mut has_newline = false;
    loop {
        at = match &bytes[at..] {
            [b'\n', ..] => {
                has_newline = true;
                at + 1
            }
            [b' ' | b'\t' | b'\r' | 0x0b | 0x0c | 0, ..] => at + 1,
            // A no-break space, as in code copied from a web page.
            [0xc2, 0xa0, ..] => at + 2,
            [b'\\', rest @ ..] => match rest.iter().position(|byte| !b" \t\r".contains(byte)) {
                Some(blanks) if rest[blanks] == b'\n' => at + blanks + 2,
                _ => return (at, has_newline),
            },
            [b'/', b'*', rest @ ..] => {
                memchr::memmem::find(rest, b"*/").map_or(bytes.len(), |end| at + end + 4)
            }
            [b'/', b'/', rest @ ..] => memchr::memchr_iter(b'\n', rest)
                .find(|&end| !rest[..end].ends_with(b"\\") && !rest[..end].ends_with(b"\\\r"))
                .map_or(bytes.len(), |end| at + end + 2),
            _ => return (at, has_newline),
        };
    }
}

fn word(text: &str, start: usize) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let mut end = start + 1;
    while end < bytes.len() && is_word(bytes[end]) && !bytes[end..].starts_with(&[0xc2, 0xa0]) {
        end += 1;
    }
    let literal_end = match (bytes.get(end), &text[start..end]) {
        (Some(b'"'), "R" | "LR" | "uR" | "UR" | "u8R") => raw_end(text, end),
        (Some(b'"' | b'\''), "L" | "u" | "U" | "u8") => quoted_end(bytes, end),
        _ => None,
    };
    literal_end.map_or((Kind::Name, end), |end| (Kind::Literal, end))
}

fn number_end(bytes: &[u8], start: usize) -> usize {
    let mut end = start + 1;
    loop {
        match &bytes[end - 1..] {
            [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => end += 1,
            [_, b'\'', next, ..] if next.is_ascii_alphanumeric() => end += 2,
            [_, next, ..] if next.is_ascii_alphanumeric() || b"._".contains(next) => end += 1,
            _ => return end,
        }
    }
}

fn quoted_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        match bytes.get(at..)? {
            [] | [b'\n', ..] => return None,
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', ..] => at += 2,
            [byte, ..] if *byte == bytes[start] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// One that never ends takes the rest of the text.
fn raw_end(text: &str, quote: usize) -> Option<usize> {
    let rest = &text[quote + 1..];
    let open = rest.bytes().take(17).position(|byte| byte == b'(')?;
    let close = format!("){}\"", &rest[..open]);
    Some(rest.find(&close).map_or(text.len(), |end| quote + 1 + end + close.len()))
}

/// The tokens of a text that is already expanded. Each byte of an operator is one.
pub fn words(text: &str) -> impl Iterator<Item = Span> {
    let next = |token: &Token| token_at(text, 0, token.spelling.end as usize);
    std::iter::successors(token_at(text, 0, 0), next).map(|token| token.spelling)
}
