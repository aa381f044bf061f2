//! Splits text into preprocessing tokens.

use ustr::Ustr;

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Name,
    Number,
    /// A string or a character.
    Literal,
    /// An operator or other punctuation. Each `>` of `>>` is its own, as it may end a template.
    Mark,
    /// A `#pragma` that the parser needs; the text is its words.
    Pragma,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub text: Ustr,
    /// Where a person sees it: at itself, or at the call of the macro whose body holds it.
    pub place: Span,
    pub follows_space: bool,
    pub starts_line: bool,
    /// It comes from a macro's body, so the text at `place` is not its own.
    pub is_expanded: bool,
    /// It was met inside the expansion of the macro that it names, and never expands.
    pub is_painted: bool,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        self.text.as_str() == text
    }
}

/// A token whose text has not been interned.
#[derive(Clone, Copy, Debug)]
pub struct Lexeme {
    pub kind: Kind,
    pub span: Span,
    pub follows_space: bool,
    pub starts_line: bool,
}

impl Lexeme {
    pub fn intern(self, text: &str) -> Token {
        Token {
            kind: self.kind,
            text: Ustr::from(&text[self.span.range()]),
            place: self.span,
            follows_space: self.follows_space,
            starts_line: self.starts_line,
            is_expanded: false,
            is_painted: false,
        }
    }
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The token at or after `offset`.
pub fn lexeme_at(text: &str, offset: usize) -> Option<Lexeme> {
    let bytes = text.as_bytes();
    let (start, starts_line) = skip_blank(bytes, offset);
    let (kind, end) = match bytes[start..] {
        [] => return None,
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_end(bytes, start)),
        [b'"' | b'\'', ..] => match quoted_end(bytes, start) {
            Some(end) => (Kind::Literal, end),
            None => (Kind::Mark, start + 1),
        },
        [byte, ..] if is_word(byte) => word(text, start),
        _ => (Kind::Mark, start + mark_length(&bytes[start..])),
    };
    Some(Lexeme {
        kind,
        span: Span::new(start, end),
        follows_space: start > offset,
        starts_line: starts_line || offset == 0,
    })
}

/// The tokens of a text from `offset` on, with no directive run.
pub fn lexemes(text: &str, offset: usize) -> impl Iterator<Item = Lexeme> {
    let next = |last: &Lexeme| lexeme_at(text, last.span.end as usize);
    std::iter::successors(lexeme_at(text, offset), next)
}

fn mark_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'.', b'.', b'.', ..] | [b'<', b'<', b'<' | b'=', ..] | [b'<', b'=', b'>', ..] => 3,
        [b'-', b'>', ..] => 2,
        [first @ (b':' | b'+' | b'-' | b'&' | b'|' | b'<' | b'#'), second, ..]
            if first == second =>
        {
            2
        }
        [first, b'=', ..] if b"+-*/%&|^<>=!".contains(first) => 2,
        _ => 1,
    }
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
            // One that never ends is left to the caller, as the marks `/` and `*`.
            [b'/', b'*', rest @ ..] => match memchr::memmem::find(rest, b"*/") {
                Some(end) => at + end + 4,
                None => return (at, has_newline),
            },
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

/// The tokens as text, with one space wherever there was any.
pub fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.follows_space && !text.is_empty() {
            text.push(' ');
        }
        text += &token.text;
    }
    text
}
