//! Evaluates the condition of an `#if`.

use super::directive::header_name;
use super::lexer::{Kind, Token, is_word, spell};
use super::outline::Directive;
use super::{FaultKind, MAX_NESTING, Preprocessor};

impl Preprocessor<'_> {
    /// Whether the branch that the directive starts is taken, if no earlier one was.
    pub(super) fn holds(&mut self, directive: &Directive) -> bool {
        let value = self.value_of(directive);
        if value.is_none() {
            let message = "this condition cannot be evaluated";
            self.fault(FaultKind::Syntax, directive.head.place, message);
        }
        value == Some(true)
    }

    pub(super) fn value_of(&mut self, directive: &Directive) -> Option<bool> {
        let is_defined = || directive.rest.first().is_some_and(|name| self.is_defined(name));
        match directive.head.text.as_str() {
            "else" => return Some(true),
            "ifdef" | "elifdef" => return Some(is_defined()),
            "ifndef" | "elifndef" => return Some(!is_defined()),
            _ => {}
        }
        let line = self.answer_queries(&directive.rest);
        let line = self.expand_all(line);
        let text = spell(&self.answer_queries(&line));
        let mut parser = Parser { rest: &text, depth: 0 };
        let value = parser.expression(0)?;
        parser.rest.trim().is_empty().then_some(value != 0)
    }

    fn is_defined(&self, name: &Token) -> bool {
        self.macros.contains_key(&name.text) || name.is("__has_include")
    }

    /// Replaces each `defined` and `__has_include` with its answer, and `and`, `or` and the like
    /// with their marks.
    fn answer_queries(&self, mut line: &[Token]) -> Vec<Token> {
        let digit = |holds| if holds { "1" } else { "0" };
        let mut answered = Vec::new();
        while let Some((&token, rest)) = line.split_first() {
            let (answer, length) = match (token.text.as_str(), rest) {
                ("defined", [open, name, _, ..]) if open.is("(") => {
                    (digit(self.is_defined(name)), 3)
                }
                ("defined", [name, ..]) => (digit(self.is_defined(name)), 1),
                ("__has_include", [_, inner @ ..]) => {
                    let close = inner.iter().position(|it| it.is(")")).unwrap_or(inner.len());
                    let is_found = header_name(&inner[..close]).is_some_and(|(name, is_quoted)| {
                        (self.options.is_modelled)(&name) || self.find(&name, is_quoted).is_some()
                    });
                    (digit(is_found), rest.len().min(close + 2))
                }
                (word, _) if let Some(mark) = alternative_token(word) => (mark, 0),
                _ => {
                    answered.push(token);
                    line = rest;
                    continue;
                }
            };
            answered.push(Token { kind: Kind::Number, text: answer.into(), ..token });
            line = &rest[length..];
        }
        answered
    }
}

/// The operator that a word such as `and` stands for.
pub fn alternative_token(word: &str) -> Option<&'static str> {
    Some(match word {
        "and" => "&&",
        "or" => "||",
        "not" => "!",
        "not_eq" => "!=",
        "bitand" => "&",
        "bitor" => "|",
        "xor" => "^",
        "compl" => "~",
        _ => return None,
    })
}

/// Each with its precedence; an operator comes before those that it starts with.
const OPERATORS: [(&str, u8); 19] = [
    ("||", 2),
    ("&&", 3),
    ("==", 7),
    ("!=", 7),
    ("<=", 8),
    (">=", 8),
    ("<<", 9),
    (">>", 9),
    ("?", 1),
    ("|", 4),
    ("^", 5),
    ("&", 6),
    ("<", 8),
    (">", 8),
    ("+", 10),
    ("-", 10),
    ("*", 11),
    ("/", 11),
    ("%", 11),
];

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, mark: &str) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expression(&mut self, weakest: u8) -> Option<i128> {
        self.depth += 1;
        let mut left = (self.depth <= MAX_NESTING).then(|| self.operand())??;
        while let Some(&(operator, precedence)) = OPERATORS
            .iter()
            .find(|(operator, _)| self.rest.trim_start().starts_with(operator))
            .filter(|(_, precedence)| *precedence > weakest)
        {
            self.eat(operator);
            left = if operator == "?" {
                let chosen = self.expression(0)?;
                let other = self.eat(":").then(|| self.expression(0))??;
                if left != 0 { chosen } else { other }
            } else {
                apply(operator, left, self.expression(precedence)?)
            };
        }
        self.depth -= 1;
        Some(left)
    }

    fn operand(&mut self) -> Option<i128> {
        if self.eat("(") {
            return self.expression(0).filter(|_| self.eat(")"));
        }
        if let Some(sign) = ["!", "~", "-", "+"].into_iter().find(|sign| self.eat(sign)) {
            let value = self.expression(u8::MAX)?;
            return Some(match sign {
                "!" => (value == 0).into(),
                "~" => !value,
                "-" => value.wrapping_neg(),
                _ => value,
            });
        }
        let text = self.rest.trim_start();
        let word;
        let length = text.bytes().take_while(|&byte| is_word(byte) || byte == b'\'').count();
        (word, self.rest) = text.split_at(length);
        match word.as_bytes() {
            [] => None,
            [b'0'..=b'9', ..] => integer_literal(word).map(i128::from),
            [b'\'', character, b'\''] => Some((*character).into()),
            _ => {
                // A query of a compiler that is not here, such as `__has_feature(x)`.
                if self.eat("(") {
                    self.rest = self.rest.split_once(')')?.1;
                }
                Some((word == "true").into())
            }
        }
    }
}

fn apply(operator: &str, left: i128, right: i128) -> i128 {
    match operator {
        "||" => (left != 0 || right != 0).into(),
        "&&" => (left != 0 && right != 0).into(),
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "<=" => (left <= right).into(),
        ">=" => (left >= right).into(),
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        "<<" => left.wrapping_shl(right as u32),
        ">>" => left.wrapping_shr(right as u32),
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "+" => left.wrapping_add(right),
        "-" => left.wrapping_sub(right),
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right).unwrap_or(0),
        _ => left.checked_rem(right).unwrap_or(0),
    }
}

/// The value of a C integer literal, whatever its base and suffix.
pub fn integer_literal(literal: &str) -> Option<u64> {
    let text = literal.to_ascii_lowercase().replace('\'', "");
    let digits = text.trim_end_matches(['u', 'l', 'z']);
    match digits.split_at_checked(2) {
        Some(("0x", rest)) => u64::from_str_radix(rest, 16).ok(),
        Some(("0b", rest)) => u64::from_str_radix(rest, 2).ok(),
        _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}
