//! `.file` and `.loc`, which end without a semicolon.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::combinator::opt;
use nom::multi::many0_count;
use nom::sequence::preceded;

use super::Loc;
use super::expression::{count, small_count};
use super::token::{Parsed, dotted, mark, name, string};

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

fn place(input: &str) -> Parsed<'_, Loc> {
    (small_count, small_count, opt(small_count))
        .map(|(file, line, column)| Loc { file, line, column: column.unwrap_or(0) })
        .parse(input)
}
