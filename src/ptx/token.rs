//! The smallest parsers. Each skips the space and comments before its token.

use nom::combinator::cut;
use nom::error::{ErrorKind, ParseError};
use nom::multi::separated_list1;
use nom::{Err, IResult, Parser};

use super::Fault;
use crate::source::Span;
use crate::text::clipped;

/// Of scopes and initialisers. ptxas takes 1,000 and gives up before 10,000.
pub const MAX_NESTING: usize = 4096;

pub type Parsed<'a, T> = IResult<&'a str, T, Error<'a>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Expected(&'static str),
    Missing(u8),
    Other(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Error<'a> {
    pub at: &'a str,
    pub problem: Problem,
}

impl<'a> ParseError<&'a str> for Error<'a> {
    fn from_error_kind(at: &'a str, _: ErrorKind) -> Self {
        Self { at, problem: Problem::Expected("something else") }
    }

    fn append(_: &'a str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl<'a> Error<'a> {
    pub fn of(error: Err<Self>) -> Self {
        match error {
            Err::Error(error) | Err::Failure(error) => error,
            Err::Incomplete(_) => unreachable!("no parser here streams"),
        }
    }

    /// A `;` is missing and the next statement starts on a new line, so reading can go on there.
    pub fn is_unended_line(&self) -> bool {
        let gap = &self.at[..self.at.len() - skip(self.at).len()];
        self.problem == Problem::Missing(b';') && gap.contains('\n')
    }

    pub fn fault(&self, text: &str) -> Fault {
        let at = skip(self.at);
        let first = at.chars().next().map_or(0, char::len_utf8);
        let token = &at[..first + run(&at[first..], is_name_byte)];
        let found = match token {
            "" => "the end of the text".to_owned(),
            _ => format!("`{}`", clipped(token, 40).escape_debug()),
        };
        let message = match self.problem {
            _ if at.starts_with("/*") => "this comment is never closed".to_owned(),
            Problem::Expected(what) => format!("expected {what}, found {found}"),
            Problem::Missing(byte) => format!("expected `{}`, found {found}", char::from(byte)),
            Problem::Other(message) => message.to_owned(),
        };
        let token = if self.is_unended_line() { &self.at[..0] } else { token };
        Fault { span: span_of(text, token), message }
    }
}

/// `part` must be a slice of `text`.
pub fn span_of(text: &str, part: &str) -> Span {
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    Span::new(start, start + part.len())
}

/// What was consumed to get from `start` to `rest`.
pub fn between<'a>(start: &'a str, rest: &'a str) -> &'a str {
    &start[..start.len() - rest.len()]
}

pub fn expected<'a, T>(at: &'a str, what: &'static str) -> Parsed<'a, T> {
    Err(Err::Error(Error { at, problem: Problem::Expected(what) }))
}

pub fn fail<'a, T>(at: &'a str, message: &'static str) -> Parsed<'a, T> {
    Err(Err::Failure(Error { at, problem: Problem::Other(message) }))
}

static NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

#[inline]
pub fn starts_name(byte: u8) -> bool {
    byte == b'%' || (is_name_byte(byte) && !byte.is_ascii_digit())
}

/// The length of the run of bytes at the start of `input` that pass `test`.
#[inline]
pub fn run(input: &str, test: impl Fn(u8) -> bool) -> usize {
    input.bytes().position(|byte| !test(byte)).unwrap_or(input.len())
}

pub fn after_line(input: &str) -> &str {
    &input[memchr::memchr(b'\n', input.as_bytes()).unwrap_or(input.len())..]
}

/// What follows a block comment at the start of `input`; `None` if it is never closed.
pub fn after_block_comment(input: &str) -> Option<&str> {
    input[2..].find("*/").map(|end| &input[end + 4..])
}

/// Skips space, comments and `#` lines. It stops at a comment that is never closed.
#[inline]
pub fn skip(input: &str) -> &str {
    let input = &input[run(input, |byte| byte <= b' ')..];
    if matches!(input.as_bytes().first(), Some(b'/' | b'#')) { skip_comments(input) } else { input }
}

fn skip_comments(mut input: &str) -> &str {
    loop {
        input = match input.as_bytes() {
            [b'/', b'/', ..] | [b'#', ..] => after_line(input),
            [b'/', b'*', ..] => match after_block_comment(input) {
                Some(rest) => rest,
                None => return input,
            },
            _ => return input,
        };
        input = &input[run(input, |byte| byte <= b' ')..];
    }
}

/// The next token's first byte, or 0 at the end, and the input from there.
#[inline]
pub fn peek(input: &str) -> (&str, u8) {
    let input = skip(input);
    (input, input.as_bytes().first().copied().unwrap_or(0))
}

#[inline]
pub fn mark<'a>(byte: u8) -> impl Fn(&'a str) -> Parsed<'a, ()> + Copy {
    move |input| match peek(input) {
        (rest, next) if next == byte => Ok((&rest[1..], ())),
        _ => Err(Err::Error(Error { at: input, problem: Problem::Missing(byte) })),
    }
}

#[inline]
pub fn name(input: &str) -> Parsed<'_, &str> {
    match peek(input) {
        (input, first) if starts_name(first) => {
            let (name, rest) = input.split_at(1 + run(&input[1..], is_name_byte));
            Ok((rest, name))
        }
        _ => expected(input, "a name"),
    }
}

/// A directive or modifier, without its dot. `::` belongs to it, and it may start with a digit.
#[inline]
pub fn dotted(input: &str) -> Parsed<'_, &str> {
    let (start, b'.') = peek(input) else { return expected(input, "a directive") };
    let word = &start[1..];
    let mut end = run(word, is_name_byte);
    while word.as_bytes()[end..].starts_with(b"::") {
        end += 2 + run(&word[end + 2..], is_name_byte);
    }
    if end == 0 { expected(input, "a directive") } else { Ok((&word[end..], &word[..end])) }
}

/// A string's content. Strings have no escapes.
pub fn string(input: &str) -> Parsed<'_, &str> {
    let (content, ()) = mark(b'"')(input).or_else(|_| expected(input, "a string"))?;
    match memchr::memchr2(b'"', b'\n', content.as_bytes()) {
        Some(end) if content.as_bytes()[end] == b'"' => Ok((&content[end + 1..], &content[..end])),
        _ => fail(input, "this string is never closed"),
    }
}

/// One or more items between commas. A comma commits to another item.
pub fn comma_list<'a, T>(
    item: impl Parser<&'a str, Output = T, Error = Error<'a>>,
) -> impl Parser<&'a str, Output = Vec<T>, Error = Error<'a>> {
    separated_list1(mark(b','), cut(item))
}
