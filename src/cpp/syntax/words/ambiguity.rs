//! Settles what the grammar could read in two ways, by what the names mean.

use ustr::UstrMap;

use super::{Context, Writer};
use crate::cpp::syntax::ast::{Name, TokenRange};
use crate::cpp::syntax::keywords::{is_class_key, is_cv_qualifier, is_type_keyword};
use crate::cpp::syntax::tokens::Tokens;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Type,
    Template,
    Value,
    Undeclared,
}

/// Tells what a name means around the code that is being parsed.
pub trait Names {
    fn kind(&self, path: &[Name]) -> NameKind;
}

/// Outside functions, code is parsed once for every file that includes it, so only the types
/// that the language's own headers declare are known.
pub struct NoNames;

impl Names for NoNames {
    fn kind(&self, path: &[Name]) -> NameKind {
        match path.last().map(Name::as_str) {
            Some(
                "size_t" | "ssize_t" | "ptrdiff_t" | "intptr_t" | "uintptr_t" | "int8_t"
                | "int16_t" | "int32_t" | "int64_t" | "uint8_t" | "uint16_t" | "uint32_t"
                | "uint64_t",
            ) => NameKind::Type,
            _ => NameKind::Undeclared,
        }
    }
}

/// The names around the code, under those that the code itself declares.
pub struct Scope<'a> {
    outer: &'a dyn Names,
    own: UstrMap<NameKind>,
}

impl<'a> Scope<'a> {
    pub fn new(outer: &'a dyn Names) -> Self {
        Self { outer, own: UstrMap::default() }
    }

    pub fn note_declarations(&mut self, tokens: &Tokens, range: TokenRange) {
        let mut typedef_end = 0;
        for at in range.indices() {
            if tokens.text(at) == "typedef" {
                let mut rest = tokens.outermost(at, range.end as usize);
                typedef_end = rest.find(|end| tokens.text(*end) == ";").unwrap_or(0);
            }
            if !tokens.is_identifier(at) {
                continue;
            }
            let (before, after) = (tokens.before(at), tokens.text(at + 1));
            let follows_type = is_type_keyword(before) || tokens.is_identifier(at.wrapping_sub(1));
            let kind = if at + 1 == typedef_end
                || (matches!(before, "using" | "typename") || is_class_key(before))
                    && !matches!(after, "::" | "<")
            {
                NameKind::Type
            } else if follows_type && matches!(after, "=" | ";" | "," | ")" | "[" | ":")
                || after == "=" && !matches!(before, "." | "->" | "::")
            {
                NameKind::Value
            } else {
                continue;
            };
            self.own.insert(tokens.all()[at].text, kind);
        }
    }

    /// Of the name whose last segment is at `last`.
    fn kind(&self, tokens: &Tokens, last: usize) -> NameKind {
        let mut path = vec![tokens.all()[last].text];
        let mut first = last;
        while tokens.before(first) == "::" && tokens.is_identifier(first.wrapping_sub(2)) {
            first -= 2;
            path.insert(0, tokens.all()[first].text);
        }
        match self.own.get(&path[0]) {
            Some(kind) if path.len() == 1 => *kind,
            _ => self.outer.kind(&path),
        }
    }
}

impl Writer<'_> {
    /// `(name) - 1` is a cast or a subtraction. Writes whichever it is, if it stands at `open`.
    pub(super) fn parenthesized_name(&mut self, open: usize) -> Option<usize> {
        let tokens = self.tokens;
        let close = tokens.partner(open)?;
        let is_operand = !matches!(
            self.last,
            "x" | "int"
                | "]"
                | ">>>"
                | "if"
                | "while"
                | "switch"
                | "sizeof"
                | "..."
                | "decltype"
                | "new"
                | "operator"
        );
        if !is_operand || !matches!(tokens.text(close + 1), "+" | "-" | "*" | "&" | "(") {
            return None;
        }
        let is_marked = tokens.text(open + 1) == "typename";
        let start = open + 1 + usize::from(is_marked);
        if tokens.after_path(start) != Some(close)
            || self.last == ">" && self.is_after_template(open)
        {
            return None;
        }
        let is_type = is_marked
            || tokens.is_identifier(close - 1)
                && self.names.kind(tokens, close - 1) == NameKind::Type;
        self.put("(", open);
        self.open.push(open);
        if is_type {
            self.make("const", start);
        } else {
            self.make("(", start);
            self.insert(close, ")");
        }
        Some(start)
    }

    /// The grammar has neither `decltype(a)(b)` nor `decltype(a){b}`, so the type becomes a cast.
    pub(super) fn open_cast_to_decltype(&mut self, at: usize) {
        let tokens = self.tokens;
        let (open, end) = (tokens.after(at + 1), tokens.after(tokens.after(at + 1)));
        let is_operand =
            !matches!(self.last, "" | ";" | "{" | "}" | "<" | "const" | "static" | "->");
        let has_one_value = tokens.text(open) == "("
            && !matches!(tokens.text(open + 1), ")" | "*" | "&")
            && tokens.outermost(open + 1, end - 1).all(|it| tokens.text(it) != ",");
        if self.context != Context::Declaration
            && is_operand
            && (has_one_value || tokens.text(open) == "{")
        {
            ["(", "("].into_iter().for_each(|word| self.make(word, at));
            [open, end].into_iter().for_each(|before| self.insert(before, ")"));
        }
    }

    /// Whether the `>` before `at` ends template arguments.
    fn is_after_template(&self, at: usize) -> bool {
        let tokens = self.tokens;
        let nearby = (0..at).rev().take(256).take_while(|before| tokens.text(*before) != ";");
        let mut opening = nearby.filter(|open| tokens.text(*open) == "<");
        opening.any(|open| tokens.closing_angle(open) == Some(at - 1) && !self.is_less_than(open))
    }

    /// Whether the `<` is certain to open no template arguments.
    pub(super) fn is_less_than(&self, at: usize) -> bool {
        let tokens = self.tokens;
        let name = at.wrapping_sub(1);
        if self.context == Context::Declaration || !tokens.is_identifier(name) {
            return false;
        }
        let Some(close) = tokens.closing_angle(at) else { return false };
        let mut inside = tokens.outermost(at, close).map(|inner| tokens.text(inner));
        let may_compare = inside.any(|word| matches!(word, "&&" | "||" | "?" | "and" | "or"))
            || tokens.text(close + 1) == ">";
        match tokens.before(name) {
            "template" => false,
            "." | "->" => may_compare && tokens.text(close + 1) != ">",
            _ if !may_compare || tokens.text(close + 1) == "::" => false,
            _ => match self.names.kind(tokens, name) {
                NameKind::Value => true,
                NameKind::Template | NameKind::Type => false,
                // As in `x < w && y > (h)`, where the arguments of a template could name no member.
                NameKind::Undeclared => {
                    tokens.before(name) != "::"
                        && !matches!(tokens.text(close + 1), ">" | "<<<" | ";" | "{")
                }
            },
        }
    }

    /// The first comma of `(a = 1, b)`, if those parentheses are an operand.
    pub(super) fn comma_after_assignment(&self, open: usize) -> Option<usize> {
        let tokens = self.tokens;
        let is_operand = matches!(
            self.last,
            "=" | "(" | "," | "return" | "?" | ":" | "&&" | "||" | ";" | "{" | "}"
        );
        let close =
            tokens.partner(open).filter(|_| is_operand && self.context != Context::Declaration)?;
        let mut marks = tokens
            .outermost(open + 1, close)
            .filter(|at| matches!(tokens.text(*at), "=" | "+=" | "-=" | "," | "<" | "?"));
        marks.next().filter(|at| tokens.text(*at).ends_with('='))?;
        marks.next().filter(|at| tokens.text(*at) == ",")
    }

    /// Where `Base<T>::name` or `Base::operator=` ends, if one starts here and is then called.
    pub(super) fn end_of_qualified_member(&self, at: usize) -> Option<usize> {
        let tokens = self.tokens;
        if self.context == Context::Declaration || !matches!(tokens.text(at + 1), "<" | "::") {
            return None;
        }
        let end = tokens.after_path(at)?;
        if (tokens.text(end), tokens.text(end + 1)) == ("::", "operator") {
            return (end + 3..end + 6).find(|open| tokens.text(*open) == "(");
        }
        let is_of_template = tokens.text(at + 1) == "<" && tokens.closing_angle(at + 1)? + 1 < end;
        (is_of_template && tokens.text(end) == "(").then_some(end)
    }

    /// `T (*rows)[32] = ...` calls nothing, which a qualifier before it makes plain.
    pub(super) fn opens_declarator(&self, open: usize) -> bool {
        let tokens = self.tokens;
        matches!(self.last, ";" | "{" | "}")
            && tokens.text(open) == "("
            && matches!(tokens.text(open + 1), "*" | "&")
            && matches!(tokens.text(tokens.after(open)), "[" | "(")
    }

    pub(super) fn name_in_code(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        let follows_type = matches!(self.last, "x" | "int" | ">" | "long" | "short" | "unsigned");
        let is_group = tokens.text(at + 1) == "(";
        let after_group = tokens.text(tokens.after(at + 1));

        if self.opens_declarator(at + 1) && self.names.kind(tokens, at) == NameKind::Type {
            self.make("const", at);
        }
        self.put("x", at);
        // `T name(a)` declares no function, which an argument of our own makes plain.
        let first = tokens.text(at + 2);
        let lists_types = is_type_keyword(first) && !matches!(tokens.text(at + 3), "(" | "{")
            || is_cv_qualifier(first)
            || tokens.is_identifier(at + 2) && tokens.is_identifier(at + 3);
        if is_group
            && follows_type
            && matches!(after_group, ";" | ",")
            && first != ")"
            && !lists_types
        {
            self.insert(at + 2, ",");
            self.insert(at + 2, "0");
        }
        at + 1
    }
}
