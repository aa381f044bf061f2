//! Literals and constant expressions, with C's operators.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::combinator::cut;
use nom::number::complete::recognize_float;
use nom::sequence::{preceded, terminated};

use super::token::{Error, Parsed, dotted, expected, fail, is_name_byte, mark, peek, run};

/// Expressions are parsed by recursion, so this is lower than the limit on scopes.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

use Constant::{Float, Signed, Unsigned};

impl Constant {
    pub fn integer(self) -> i64 {
        match self {
            Signed(value) => value,
            Unsigned(value) => value as i64,
            Float(value) => value as i64,
        }
    }

    fn float(self) -> f64 {
        if let Float(value) = self { value } else { self.integer() as f64 }
    }

    fn with_bits(self, bits: i64) -> Self {
        if let Unsigned(_) = self { Unsigned(bits as u64) } else { Signed(bits) }
    }
}

pub fn expression(input: &str) -> Parsed<'_, Constant> {
    conditional(input, 0)
}

/// An integer literal alone, for places where `>` or `,` follows.
pub fn count(input: &str) -> Parsed<'_, u64> {
    match literal(input)? {
        (_, Float(_)) => expected(input, "a whole number"),
        (rest, value) => Ok((rest, value.integer() as u64)),
    }
}

pub fn small_count(input: &str) -> Parsed<'_, u32> {
    count.map(|value| u32::try_from(value).unwrap_or(u32::MAX)).parse(input)
}

fn conditional(input: &str, depth: usize) -> Parsed<'_, Constant> {
    let (rest, condition) = binary(input, 1, depth)?;
    let (rest, b'?') = peek(rest) else { return Ok((rest, condition)) };
    let branch = |input| conditional(input, depth + 1);
    let (rest, (yes, no)) = cut((branch, preceded(mark(b':'), branch))).parse(&rest[1..])?;
    Ok((rest, if condition.integer() != 0 { yes } else { no }))
}

/// The operator at the start of `input`, and how tightly it binds.
fn operator(input: &str) -> Option<(&str, u8)> {
    let (length, strength) = match input.as_bytes() {
        [b'|', b'|', ..] => (2, 1),
        [b'&', b'&', ..] => (2, 2),
        [b'|', ..] => (1, 3),
        [b'^', ..] => (1, 4),
        [b'&', ..] => (1, 5),
        [b'=' | b'!', b'=', ..] => (2, 6),
        [b'<', b'<', ..] | [b'>', b'>', ..] => (2, 8),
        [b'<' | b'>', b'=', ..] => (2, 7),
        [b'<' | b'>', ..] => (1, 7),
        [b'+' | b'-', ..] => (1, 9),
        [b'%', next, ..] if is_name_byte(*next) => return None,
        [b'/', b'*', ..] => return None,
        [b'*' | b'/' | b'%', ..] => (1, 10),
        _ => return None,
    };
    Some((&input[..length], strength))
}

fn binary(input: &str, weakest: u8, depth: usize) -> Parsed<'_, Constant> {
    let (mut rest, mut left) = unary(input, depth)?;
    loop {
        let (at, _) = peek(rest);
        let Some((sign, strength)) = operator(at).filter(|found| found.1 >= weakest) else {
            return Ok((rest, left));
        };
        let (after, right) =
            cut(|input| binary(input, strength + 1, depth + 1)).parse(&at[sign.len()..])?;
        let Some(value) = apply(sign, left, right) else { return fail(at, "division by zero") };
        (rest, left) = (after, value);
    }
}

fn apply(sign: &str, left: Constant, right: Constant) -> Option<Constant> {
    let is_float = matches!(left, Float(_)) || matches!(right, Float(_));
    let kind = if let Unsigned(_) = right { right } else { left };
    let widen = |value: Constant| match kind {
        Unsigned(_) => i128::from(value.integer() as u64),
        _ => i128::from(value.integer()),
    };
    let (a, b) = (widen(left), widen(right));
    let order = if is_float { left.float().total_cmp(&right.float()) } else { a.cmp(&b) };
    let truth = |holds: bool| Some(Signed(holds.into()));
    let bits = match sign {
        "+" if is_float => return Some(Float(left.float() + right.float())),
        "-" if is_float => return Some(Float(left.float() - right.float())),
        "*" if is_float => return Some(Float(left.float() * right.float())),
        "/" if is_float => return Some(Float(left.float() / right.float())),
        "==" => return truth(order.is_eq()),
        "!=" => return truth(order.is_ne()),
        "<" => return truth(order.is_lt()),
        "<=" => return truth(order.is_le()),
        ">" => return truth(order.is_gt()),
        ">=" => return truth(order.is_ge()),
        "&&" => return truth(a != 0 && b != 0),
        "||" => return truth(a != 0 || b != 0),
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "<<" => a << (b & 63),
        ">>" => a >> (b & 63),
        "&" => a & b,
        "|" => a | b,
        _ => a ^ b,
    };
    Some(kind.with_bits(bits as i64))
}

fn unary(input: &str, depth: usize) -> Parsed<'_, Constant> {
    let (at, first) = peek(input);
    if depth > MAX_DEPTH {
        return fail(at, "this expression is nested deeper than the limit of 200");
    }
    let inner = |input| unary(input, depth + 1);
    match first {
        b'+' => inner(&at[1..]),
        b'-' => inner.map(negated).parse(&at[1..]),
        b'!' => inner.map(|value| Signed((value.integer() == 0).into())).parse(&at[1..]),
        b'~' => inner.map(|value| Unsigned(!value.integer() as u64)).parse(&at[1..]),
        b'(' => {
            let ty = alt((tag("u64"), tag("s64")));
            let cast =
                (terminated(dotted.and_then(ty), mark(b')')), inner).map(|(ty, value)| match ty {
                    "u64" => Unsigned(value.integer() as u64),
                    _ => Signed(value.integer()),
                });
            let group = terminated(|input| conditional(input, depth + 1), mark(b')'));
            cut(alt((cast, group))).parse(&at[1..])
        }
        _ => literal(at),
    }
}

fn negated(value: Constant) -> Constant {
    if let Float(value) = value {
        Float(-value)
    } else {
        value.with_bits(value.integer().wrapping_neg())
    }
}

fn literal(input: &str) -> Parsed<'_, Constant> {
    let (at, _) = peek(input);
    let (word, rest) = at.split_at(run(at, is_name_byte));
    let bits = |digits, radix| u64::from_str_radix(digits, radix).ok();
    let digits = word.strip_suffix('U').unwrap_or(word);
    let whole = |value: u64| match i64::try_from(value) {
        Ok(value) if digits.len() == word.len() => Signed(value),
        _ => Unsigned(value),
    };
    let is_decimal = digits.bytes().all(|byte| byte.is_ascii_digit());
    let value = match digits.as_bytes() {
        b"WARP_SZ" => Some(Signed(32)),
        [b'0', b'f' | b'F', hex @ ..] if hex.len() == 8 => {
            bits(&word[2..], 16).map(|bits| Float(f32::from_bits(bits as u32).into()))
        }
        [b'0', b'd' | b'D', hex @ ..] if hex.len() == 16 => {
            bits(&word[2..], 16).map(|bits| Float(f64::from_bits(bits)))
        }
        [b'0', b'x' | b'X', ..] => bits(&digits[2..], 16).map(whole),
        [b'0', b'b' | b'B', ..] => bits(&digits[2..], 2).map(whole),
        [first, ..] if is_decimal && !rest.starts_with('.') => {
            match bits(digits, if *first == b'0' { 8 } else { 10 }) {
                None if *first != b'0' => return fail(at, "this number does not fit 64 bits"),
                value => value.map(whole),
            }
        }
        _ => return decimal_float(at),
    };
    value.map_or_else(|| expected(at, "a number"), |value| Ok((rest, value)))
}

fn decimal_float(input: &str) -> Parsed<'_, Constant> {
    match recognize_float::<_, Error>.map_opt(|text: &str| text.parse().ok()).parse(input) {
        Ok((rest, value)) if run(rest, is_name_byte) == 0 => Ok((rest, Float(value))),
        _ => expected(input, "a number"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_follow_c() {
        for (text, value) in [
            ("(1 << 4) - 7 % 3", Signed(15)),
            ("WARP_SZ > 16 ? 017 : 0", Signed(15)),
            ("(.u64)-1 >> 60", Unsigned(15)),
            ("-16 >> 2", Signed(-4)),
            ("+-4", Signed(-4)),
            ("0b1011U", Unsigned(11)),
            ("0xFFFFFFFFFFFFFFFF", Unsigned(u64::MAX)),
            ("0f3F800000", Float(1.0)),
            ("-0D3FF0000000000000", Float(-1.0)),
            (".5 + 1. + 5e-1", Float(2.0)),
        ] {
            assert_eq!(expression(text).unwrap(), ("", value), "{text}");
        }
    }

    #[test]
    fn bad_constants_are_refused() {
        let deep = "(".repeat(100_000);
        for text in ["1 / 0", "99999999999999999999", "09", "0x", "1x", "(1", deep.as_str()] {
            assert!(expression(text).is_err(), "{text:.20}");
        }
    }
}
