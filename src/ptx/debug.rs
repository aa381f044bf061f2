//! Directives for debuggers, which end without a semicolon.

use memchr::memmem;
use nom::Parser;
use nom::bytes::complete::tag;
use nom::combinator::opt;
use nom::multi::many0_count;
use nom::sequence::preceded;

use super::Loc;
use super::expression::{count, small_count};
use super::token::{Parsed, dotted, fail, mark, name, peek, string};

const SOURCE_BEGIN: &str = ".source_begin";
const SOURCE_END: &str = ".source_end";

/// `1 "a.cu", timestamp, size`, or LLVM's `1 "folder" "a.cu"`.
pub fn file(input: &str) -> Parsed<'_, (u32, &str)> {
    (small_count, string, opt(string), many0_count((mark(b','), count)))
        .map(|(index, first, second, _)| (index, second.unwrap_or(first)))
        .parse(input)
}

/// `2 8 3, function_name L+2, inlined_at 1 22 5`: the place, and the one it was inlined at.
pub fn loc(input: &str) -> Parsed<'_, (Loc, Option<Loc>)> {
    let attribute = |key| (mark(b','), name.and_then(tag(key)));
    let function = (attribute("function_name"), name.or(dotted), opt((mark(b'+'), count)));
    let inlined_at = preceded(attribute("inlined_at"), place);
    (place, preceded(opt(function), opt(inlined_at))).parse(input)
}

/// `2 8 3`.
pub fn place(input: &str) -> Parsed<'_, Loc> {
    (small_count, small_count, opt(small_count))
        .map(|(file, line, column)| Loc { file, line, column: column.unwrap_or(0) })
        .parse(input)
}

/// The braces after `.nv_intermediate_source_section`. They hold the text of a compiler's
/// intermediate language, which follows none of PTX's rules.
pub fn intermediate_sources(input: &str) -> Parsed<'_, ()> {
    let (mut rest, ()) = mark(b'{')(input)?;
    let mut depth = 1;
    while depth > 0 {
        let (at, byte) = peek(rest);
        rest = match byte {
            b'{' | b'}' => {
                depth += if byte == b'{' { 1 } else { -1 };
                &at[1..]
            }
            b':' => &at[1..],
            _ if at.starts_with(SOURCE_BEGIN) => match after_source(at) {
                Some(rest) => rest,
                None => return fail(at, "this `.source_begin` has no `.source_end`"),
            },
            _ => dotted.or(string).map(drop).or(count.map(drop)).parse(at)?.0,
        };
    }
    Ok((rest, ()))
}

/// Whether a line starts with a directive that ptxas leaves to the C preprocessor.
pub fn needs_preprocessor(text: &str) -> bool {
    let mut sources = memmem::find_iter(text.as_bytes(), SOURCE_BEGIN);
    // The next intermediate source that does not end before the `#` at hand.
    let mut source = 0..0;
    for at in memchr::memchr_iter(b'#', text.as_bytes()) {
        let before = text[..at].trim_end_matches([' ', '\t']);
        let after = text[at + 1..].trim_start_matches([' ', '\t']);
        let is_directive = (before.is_empty() || before.ends_with('\n'))
            && ["define", "include", "if"].iter().any(|word| after.starts_with(word));
        if !is_directive {
            continue;
        }
        while source.end <= at {
            let Some(start) = sources.find(|start| *start >= source.end) else { return true };
            source = start..text.len() - after_source(&text[start..]).map_or(0, str::len);
        }
        if at < source.start {
            return true;
        }
    }
    false
}

/// What follows the first line that holds only `.source_end`.
fn after_source(input: &str) -> Option<&str> {
    let mut length = 0;
    for line in input.split_inclusive('\n') {
        length += line.len();
        if line.trim() == SOURCE_END {
            return Some(&input[length..]);
        }
    }
    None
}
