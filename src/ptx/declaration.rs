//! Declarations of variables, registers and parameters.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::multi::many0;
use nom::sequence::delimited;
use rustc_hash::FxHashSet;

use super::expression::{count, expression, small_count};
use super::token::{
    self, MAX_NESTING, Parsed, between, comma_list, dotted, expected, fail, is_name_byte, mark,
    peek, run, skip, span_of,
};
use super::{Space, Type, Variable};
use crate::source::Span;

#[derive(Clone, Copy, Default)]
pub struct Linkage {
    pub is_extern: bool,
}

/// `.visible`, `.extern`, `.weak` and `.common`, as many as there are.
pub fn linkage(mut input: &str) -> (&str, Linkage) {
    let mut linkage = Linkage::default();
    while let Ok((rest, word @ ("visible" | "extern" | "weak" | "common"))) = dotted(input) {
        linkage.is_extern |= word == "extern";
        input = rest;
    }
    (input, linkage)
}

/// `(.managed)` or `(.unified(1, 2))`, after `.attribute`.
pub fn attribute(input: &str) -> Parsed<'_, ()> {
    let arguments = delimited(mark(b'('), comma_list(count), mark(b')'));
    delimited(mark(b'('), comma_list((dotted, opt(arguments))), mark(b')')).map(drop).parse(input)
}

/// A declaration up to its first name, as a variable with no name and the size of one element.
pub fn element(input: &str, linkage: Linkage) -> Parsed<'_, Variable<'_>> {
    let mut variable = Variable {
        name: "",
        span: Span::default(),
        space: Space::Generic,
        ty: Type::None,
        lanes: 1,
        align: 0,
        bytes: 0,
        count: None,
        is_extern: linkage.is_extern,
        is_pointer: false,
        mentions: Vec::new(),
    };
    let mut rest = input;
    while let Ok((after, word)) = dotted(rest) {
        rest = after;
        match word {
            "align" => {
                let (after, align) = cut(small_count).parse(rest)?;
                // After `.ptr` it describes what is pointed to.
                variable.align = if variable.is_pointer { variable.align } else { align };
                rest = after;
            }
            "attribute" => rest = cut(attribute).parse(rest)?.0,
            "ptr" => variable.is_pointer = true,
            "v2" | "v4" | "v8" => variable.lanes = word.as_bytes()[1] - b'0',
            _ => match (Type::named(word.as_bytes()), Space::named(word.as_bytes())) {
                (Some(ty), _) => variable.ty = ty,
                (_, Some(space)) if variable.space == Space::Generic => {
                    variable.space = space;
                    // Old PTX numbers its constant banks.
                    rest = opt(delimited(mark(b'['), count, mark(b']'))).parse(rest)?.0;
                }
                _ => {}
            },
        }
    }
    if variable.space == Space::Generic {
        return expected(input, "a declaration");
    } else if variable.ty == Type::None {
        return fail(input, "this declaration has no known type, such as `.b32`");
    }
    variable.bytes = u64::from(variable.ty.bytes()) * u64::from(variable.lanes);
    variable.align = variable.align.max(variable.bytes as u32);
    Ok((rest, variable))
}

/// A name with its count, dimensions and initialiser.
pub fn declarator<'a>(
    text: &'a str,
    input: &'a str,
    element: &Variable<'a>,
) -> Parsed<'a, Variable<'a>> {
    let start = skip(input);
    let dimension = delimited(mark(b'['), opt(expression), cut(mark(b']')));
    let (mut rest, (name, count, dimensions)) =
        (token::name, opt(delimited(mark(b'<'), cut(count), cut(mark(b'>')))), many0(dimension))
            .parse(start)?;
    let span = span_of(text, between(start, rest));
    let mut values = Initialiser::default();
    if let Ok((after, ())) = mark(b'=')(rest) {
        (rest, values) = initialiser(after)?;
    }
    let mut lengths = dimensions
        .iter()
        .map(|length| length.map_or(values.length, |length| length.integer() as u64))
        .chain(count);
    let Some(bytes) = lengths.try_fold(element.bytes, u64::checked_mul) else {
        return fail(
            start,
            "the size of this variable does not fit 64 bits, and ptxas would silently wrap it",
        );
    };
    Ok((rest, Variable { name, span, bytes, count, mentions: values.mentions, ..element.clone() }))
}

/// A whole declaration, from its state space to its semicolon.
pub fn declaration<'a>(
    text: &'a str,
    input: &'a str,
    linkage: Linkage,
    mut declare: impl FnMut(Variable<'a>),
) -> Parsed<'a, ()> {
    let (rest, element) = element(input, linkage)?;
    let one = |input| declarator(text, input, &element);
    (comma_list(one.map(&mut declare)), mark(b';')).map(drop).parse(rest)
}

/// `(.param .b32 a, .reg .b64 b)`.
pub fn parameters<'a>(text: &'a str, input: &'a str) -> Parsed<'a, Vec<Variable<'a>>> {
    let (rest, ()) = mark(b'(')(input)?;
    if let Ok((rest, ())) = mark(b')')(rest) {
        return Ok((rest, Vec::new()));
    }
    let one = |input| {
        let (rest, element) = element(input, Linkage::default())?;
        declarator(text, rest, &element)
    };
    let (rest, (mut list, ())) = (comma_list(one), cut(mark(b')'))).parse(rest)?;
    list.shrink_to_fit();
    Ok((rest, list))
}

#[derive(Default)]
struct Initialiser<'a> {
    /// The number of outermost elements.
    length: u64,
    mentions: Vec<&'a str>,
}

/// Initialisers can be megabytes long and their values matter to no rule, so they are only scanned.
fn initialiser(input: &str) -> Parsed<'_, Initialiser<'_>> {
    let mut found = Initialiser { length: 1, mentions: Vec::new() };
    let mut seen = FxHashSet::default();
    let (mut rest, mut depth) = (input, 0_usize);
    loop {
        let (at, byte) = peek(rest);
        let length = match byte {
            b'0'..=b'9' => run(at, |byte| is_name_byte(byte) || byte == b'.'),
            b',' | b';' if depth == 0 => return Ok((rest, found)),
            b'.' if depth == 0 && !at[1..].starts_with(|c: char| c.is_ascii_digit()) => {
                return Ok((rest, found));
            }
            b',' => {
                found.length += u64::from(depth == 1);
                1
            }
            b'{' | b'(' if depth == MAX_NESTING => {
                return fail(at, "this initialiser is nested deeper than the limit of 4,096");
            }
            b'{' | b'(' => {
                depth += 1;
                1
            }
            b'}' | b')' if depth > 0 => {
                depth -= 1;
                1
            }
            _ if token::starts_name(byte) => {
                let (_, name) = token::name(at)?;
                found.mentions.extend(seen.insert(name).then_some(name));
                name.len()
            }
            _ if b"+-*/<>=!~&|^?:.".contains(&byte) && !at.starts_with("/*") => 1,
            _ => return cut(|at| expected(at, "the rest of the initialiser")).parse(at),
        };
        rest = &at[length..];
    }
}
