//! A function up to its body: name, parameters and tuning directives.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::multi::separated_list0;
use nom::sequence::terminated;

use super::declaration::{attribute, parameters};
use super::expression::small_count;
use super::token::{Parsed, between, comma_list, dotted, mark, name, skip, span_of, string};
use super::{Function, Space};
use crate::model::Bounds;
use crate::source::Span;

/// Directives that start the next declaration after a prototype with no semicolon.
const OPENERS: [&str; 11] = [
    "visible",
    "extern",
    "weak",
    "common",
    "entry",
    "func",
    "file",
    "section",
    "alias",
    "version",
    "nv_intermediate_source_section",
];

/// What follows `.entry` or `.func`.
pub fn header<'a>(text: &'a str, input: &'a str, is_kernel: bool) -> Parsed<'a, Function<'a>> {
    let input = match dotted(input) {
        Ok((rest, "attribute")) => attribute(rest)?.0,
        _ => input,
    };
    let list = || opt(|input| parameters(text, input)).map(Option::unwrap_or_default);
    let (rest, (results, name, params)) = (list(), name, list()).parse(input)?;
    let mut function = Function {
        name,
        span: span_of(text, name),
        is_kernel,
        never_returns: false,
        results,
        params,
        bounds: Bounds::default(),
        bounds_span: None,
        pragmas: Vec::new(),
        body: None,
    };
    let (rest, ()) = tuning(text, rest, &mut function)?;
    Ok((rest, function))
}

/// The strings of a `.pragma`, and its semicolon.
pub fn pragma(input: &str) -> Parsed<'_, Vec<&str>> {
    cut(terminated(comma_list(string), mark(b';'))).parse(input)
}

fn tuning<'a>(text: &'a str, mut input: &'a str, function: &mut Function<'a>) -> Parsed<'a, ()> {
    while let Ok((rest, word)) = dotted(input) {
        if OPENERS.contains(&word) || Space::named(word.as_bytes()).is_some() {
            break;
        } else if word == "pragma" {
            let (rest, strings) = pragma(rest)?;
            function.pragmas.extend(strings);
            input = rest;
            continue;
        } else if word == "language" {
            (input, _) = comma_list(string.map(drop).or(small_count.map(drop))).parse(rest)?;
            continue;
        }
        let (rest, numbers) = separated_list0(mark(b','), small_count).parse(rest)?;
        function.never_returns |= word == "noreturn";
        if bound(word, &numbers, &mut function.bounds) {
            let span = span_of(text, between(skip(input), rest));
            let start = function.bounds_span.map_or(span.start, |earlier| earlier.start);
            function.bounds_span = Some(Span { start, ..span });
        }
        input = rest;
    }
    Ok((input, ()))
}

/// Records the directive if it is a launch bound.
fn bound(word: &str, numbers: &[u32], bounds: &mut Bounds) -> bool {
    let first = numbers.first().copied();
    let extents = first.map(|_| [0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)));
    match word {
        "maxntid" => bounds.max_threads = extents,
        "reqntid" => bounds.required_threads = extents,
        "minnctapersm" | "maxnctapersm" => bounds.min_blocks = first,
        "maxnreg" => bounds.max_registers = first,
        "reqnctapercluster" => bounds.cluster = extents,
        "maxclusterrank" => bounds.max_cluster_blocks = first,
        "explicitcluster" => bounds.explicit_cluster = true,
        "blocksareclusters" => bounds.grid_counts_clusters = true,
        _ => return false,
    }
    true
}
