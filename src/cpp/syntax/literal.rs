//! The values of literals.

use super::ast::{Builtin, ExprKind, Rank};
use crate::preprocess::integer_literal;

pub fn number(text: &str) -> ExprKind {
    let lower = text.to_ascii_lowercase().replace('\'', "");
    let is_hex = lower.starts_with("0x");
    if lower.contains('.') || lower.contains(if is_hex { 'p' } else { 'e' }) {
        let ty = match lower.chars().last() {
            Some('f') => Builtin::Float,
            Some('l') => Builtin::LongDouble,
            _ => Builtin::Double,
        };
        return ExprKind::Real(lower.trim_end_matches(['f', 'l']).parse().unwrap_or(f64::NAN), ty);
    }
    let Some(value) = integer_literal(&lower) else { return ExprKind::Unknown };
    let suffix = &lower[lower.trim_end_matches(['u', 'l', 'z']).len()..];
    let least = match suffix.matches(['l', 'z']).count() {
        0 => Rank::Int,
        1 => Rank::Long,
        _ => Rank::LongLong,
    };
    // The first type that holds it. A decimal literal is unsigned only if it says so.
    let may_be_unsigned = suffix.contains('u') || lower.starts_with('0');
    let wide = least.max(Rank::Long);
    let (rank, is_signed) = match value {
        ..=0x7fff_ffff => (least, !suffix.contains('u')),
        0x8000_0000..=0xffff_ffff if least == Rank::Int && may_be_unsigned => (Rank::Int, false),
        0x8000_0000..=0x7fff_ffff_ffff_ffff => (wide, !suffix.contains('u')),
        _ => (wide, false),
    };
    ExprKind::Integer(value, Builtin::Integer { rank, is_signed })
}

pub fn character(text: &str) -> ExprKind {
    let mut characters = unescaped(text).map(|(_, character)| character);
    match (characters.next(), characters.next()) {
        (Some(only), None) if only.is_ascii() => ExprKind::Integer(only.into(), Builtin::Char),
        _ => ExprKind::Unknown,
    }
}

/// The characters of a string or character literal, each with its offset in `text`.
pub fn unescaped(text: &str) -> impl Iterator<Item = (usize, char)> {
    let quote = text.find(['"', '\'']).unwrap_or(0);
    let is_raw = text[..quote].ends_with('R');
    let (mut at, end) = match text.find('(') {
        Some(open) if is_raw => (open + 1, text.rfind(')').unwrap_or(text.len())),
        _ => (quote + 1, text.len().saturating_sub(1)),
    };
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (at, text.get(at..end)?);
            let first = rest.chars().next()?;
            at += first.len_utf8();
            if first != '\\' || is_raw {
                return Some((start, first));
            }
            let (length, meaning) = escape(&rest[1..]);
            at += length;
            if let Some(meaning) = meaning {
                return Some((start, meaning));
            }
        }
    })
}

/// How much of the text after a backslash belongs to it, and what it means.
fn escape(rest: &str) -> (usize, Option<char>) {
    let coded = |skip: usize, radix: u32, most: usize| {
        let length = rest[skip..].chars().take(most).take_while(|it| it.is_digit(radix)).count();
        let code = u32::from_str_radix(&rest[skip..skip + length], radix).ok();
        (skip + length, Some(code.and_then(char::from_u32).unwrap_or('?')))
    };
    match rest.chars().next() {
        None => (0, None),
        Some('\n') => (1, None),
        Some('\r') => (1 + usize::from(rest.starts_with("\r\n")), None),
        Some('n') => (1, Some('\n')),
        Some('t') => (1, Some('\t')),
        Some('r') => (1, Some('\r')),
        Some('u') => coded(1, 16, 4),
        Some('x' | 'U') => coded(1, 16, 8),
        Some('0'..='7') => coded(0, 8, 3),
        Some(other) => (other.len_utf8(), Some(other)),
    }
}
