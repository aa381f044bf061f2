//! Recognises a macro that is not defined by where it stands, never by how it is spelt.
//!
//! Each rule applies only where the code would not be C++ if the name were an ordinary one.

use super::{Attribute, Context, Writer};
use crate::cpp::syntax::ast::Flags;
use crate::cpp::syntax::keywords::{
    self, is_class_key, is_cv_qualifier, is_type_keyword, starts_statement,
};
use crate::preprocess::Kind;

impl Writer<'_> {
    /// If the identifier at `at` is a macro that can be left out, gives the position after it.
    pub(super) fn unknown_macro(&mut self, at: usize) -> Option<usize> {
        let tokens = self.tokens;
        let end = tokens.after_parentheses(at + 1);
        let is_call = end > at + 1;
        if tokens.kind(end) == Some(Kind::Literal) && tokens.text(end).ends_with('"') {
            return Some(end);
        }
        if self.context != Context::Declaration && is_call && self.last != "]" {
            self.macro_call_in_code(at, end);
            return None;
        }
        if !self.is_annotation(at, end) {
            return None;
        }
        // `[=] ON_GPU (int i)`: the parentheses are the lambda's own.
        let is_parameters =
            self.last == "]" && tokens.text(end) != "(" && !tokens.is_identifier(end);
        self.note(at, Attribute::Flags(Flags::UNKNOWN_MACRO));
        Some(if is_parameters { at + 1 } else { end })
    }

    fn starts_statement_here(&self) -> bool {
        matches!(self.last, "" | ";" | "{" | "}" | "else" | ":" | ")" | "do")
            && !self.is_in_parentheses()
    }

    fn is_annotation(&self, at: usize, end: usize) -> bool {
        let tokens = self.tokens;
        let next = self.after_attributes(end);
        let word = tokens.text(next);
        let names_something = tokens.is_identifier(next) || word == "operator";
        match self.last {
            "::" | "." | "->" | "~" | "operator" | "goto" | "namespace" | "using" | "case" => false,
            // Between a lambda's captures and the rest of it.
            "]" => !self.mends && (end > at + 1 || word == "{" || tokens.is_identifier(next)),
            // Between a type and the name that is declared.
            "int" | "long" | "short" | "unsigned" | "signed" | "auto" | "*" | "&" | "x" => {
                names_something
                    && !matches!(word, "final" | "override")
                    && !tokens.all()[next].starts_line
                    || names_something
                        && self.context == Context::Declaration
                        && tokens.text(next + 1) == "("
            }
            key if is_class_key(key) => {
                tokens
                    .after_path(next)
                    .is_some_and(|after| matches!(tokens.text(after), "{" | ":" | "final"))
                    && word != "final"
            }
            // After a function's parameters.
            ")" if self.context == Context::Declaration => {
                self.open.is_empty() && !self.follows_decltype(at)
            }
            "const" | "noexcept"
                if self.context == Context::Declaration
                    && tokens.before(at - 1) == ")"
                    && matches!(word, "{" | ";" | "=" | "override" | "final") =>
            {
                self.open.is_empty() && !self.follows_decltype(at)
            }
            _ if self.context != Context::Declaration
                && !self.starts_statement_here()
                && self.last != "const" =>
            {
                false
            }
            _ if self.context == Context::Declaration && self.last == ":" => false,
            _ => self.precedes_declaration(next, end > at + 1),
        }
    }

    fn follows_decltype(&self, at: usize) -> bool {
        let close = (0..at).rev().find(|before| self.tokens.text(*before) == ")");
        let open = close.and_then(|close| self.tokens.partner(close));
        open.is_some_and(|open| keywords::is_decltype(self.tokens.before(open)))
    }

    /// Whether all that a declaration or statement needs starts at `next`.
    fn precedes_declaration(&self, mut next: usize, is_call: bool) -> bool {
        let tokens = self.tokens;
        while is_cv_qualifier(tokens.text(next)) {
            next = self.after_attributes(next + 1);
        }
        let word = tokens.text(next);
        if is_type_keyword(word)
            || is_class_key(word)
            || starts_statement(word)
            || keywords::is_decltype(word)
            || matches!(word, "template" | "typename" | "typedef" | "using" | "~")
        {
            return true;
        }
        if word == "operator" {
            let converts_to = tokens.text(next + 1);
            return tokens.kind(next + 1) == Some(Kind::Name)
                && !matches!(converts_to, "new" | "delete");
        }
        if word == "}" {
            return self.context != Context::Declaration && self.last == ";";
        }
        let Some(mut after) = tokens.after_path(next).filter(|_| word != "::") else {
            return false;
        };
        if is_call && self.open.is_empty() {
            return true;
        }
        // A constructor with initialisers, which has no result.
        if tokens.text(after) == "(" {
            let rest = self.after_attributes(tokens.after(after));
            let rest = if tokens.text(rest) == "noexcept" {
                tokens.after_parentheses(rest + 1)
            } else {
                rest
            };
            let is_macro_too = tokens.kind(rest) == Some(Kind::Name)
                && (is_type_keyword(tokens.text(rest))
                    || tokens.after_path(rest).is_some_and(|it| tokens.is_identifier(it)));
            return self.context == Context::Declaration
                && (tokens.text(rest) == ":" || is_macro_too);
        }
        while matches!(tokens.text(after), "*" | "&" | "&&") || is_cv_qualifier(tokens.text(after))
        {
            after += 1;
        }
        after = self.after_attributes(after);
        let word = tokens.text(after);
        tokens.is_identifier(after)
            || is_type_keyword(word)
            || matches!(word, "operator" | "typename" | "~")
            || starts_statement(word)
    }

    fn after_attributes(&self, mut at: usize) -> usize {
        loop {
            let word = self.tokens.text(at);
            if keywords::is_attribute(word) {
                at = self.tokens.after_parentheses(at + 1);
            } else if keywords::specifier(word).is_some()
                || self.tokens.kind(at) == Some(Kind::Pragma)
            {
                at += 1;
            } else {
                return at;
            }
        }
    }

    /// Makes `NAME(...)`, which ends before `end`, a call that the grammar can read.
    fn macro_call_in_code(&mut self, at: usize, end: usize) {
        let tokens = self.tokens;
        if self.starts_statement_here() {
            if tokens.text(end) == "{" {
                // It may run the block any number of times.
                self.make("while", at);
                self.make("(", at);
                self.insert(end, ")");
            } else if tokens.kind(end) == Some(Kind::Name)
                && crate::preprocess::alternative_token(tokens.text(end)).is_none()
                || matches!(tokens.text(end), "}" | "") && self.holds_statements()
                || tokens.kind(end) == Some(Kind::Pragma)
            {
                self.insert(end, ";");
            }
        }
        // Statements among the arguments become the body of a lambda.
        let (start, close) = (at + 2, end - 1);
        if let Some(semicolon) = tokens.outermost(start, close).find(|it| tokens.text(*it) == ";") {
            let plain = tokens
                .outermost(start, semicolon)
                .take_while(|it| !matches!(tokens.text(*it), "<" | "<<<"));
            let first =
                plain.filter(|it| tokens.text(*it) == ",").last().map_or(start, |comma| comma + 1);
            ["{", "]", "&", "["].into_iter().for_each(|word| self.insert(first, word));
            ["}", ";"].into_iter().for_each(|word| self.insert(close, word));
        }
        for argument in
            tokens.outermost(start, close).filter(|it| *it == start || tokens.before(*it) == ",")
        {
            let after = tokens.after(argument);
            let is_block = tokens.text(argument) == "{"
                && tokens
                    .outermost(argument + 1, after)
                    .any(|it| matches!(tokens.text(it), ";" | "if" | "for"));
            if is_block {
                ["]", "&", "["].into_iter().for_each(|word| self.insert(argument, word));
            }
            // A type as an argument becomes a cast to it.
            let of_type = |it: &usize| {
                is_type_keyword(tokens.text(*it)) || matches!(tokens.text(*it), "const" | "*")
            };
            let type_end = (argument..close).find(|it| !of_type(it)).unwrap_or(close);
            let is_type = type_end > argument
                && tokens.text(argument) != "*"
                && matches!(tokens.text(type_end), "," | ")");
            if is_type && !matches!(self.last, "x" | "int" | "*" | ">") {
                self.insert(argument, "(");
                ["0", ")"].into_iter().for_each(|word| self.insert(type_end, word));
            }
        }
    }

    /// Whether the innermost braces are a block, not a list.
    fn holds_statements(&self) -> bool {
        let mut before = self.open.iter().rev().map(|brace| self.tokens.before(*brace));
        before.find(|word| *word != "{").map_or(!self.is_list, |word| {
            matches!(word, ")" | "else" | "do" | ";" | "}" | ":" | "]" | "try" | "mutable")
        })
    }
}
