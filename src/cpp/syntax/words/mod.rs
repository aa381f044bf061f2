//! Turns tokens into the text that the grammar is given.
//!
//! The grammar sees only the shape of the code: every identifier is `x`, every number `0`, and
//! attributes are set aside. What it has no rule for, or could read in two ways, is put in a form
//! that it reads in one. Each word remembers its token, from which lowering takes the real text.

mod ambiguity;
mod attributes;
mod unknown_macros;

use rustc_hash::FxHashMap;

pub use ambiguity::{NameKind, Names, NoNames};
pub use attributes::Attribute;

use super::ast::TokenRange;
use super::keywords::{self, is_class_key, is_type_keyword};
use super::tokens::Tokens;
use crate::preprocess::{Kind, alternative_token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// One declaration outside any function. All that stands in braces is left out.
    Declaration,
    /// Statements or expressions. Only the bodies of classes are left out.
    Code,
    /// The same with each inner block left out too, so that an error in it stays there.
    OuterCode,
}

#[derive(Clone, Copy, Debug)]
pub struct Word {
    /// Where it starts in the text.
    pub offset: u32,
    /// The token that it stands for; for a made word, the one that follows.
    pub token: u32,
    pub is_made: bool,
}

#[derive(Default)]
pub struct Words {
    pub text: String,
    pub words: Vec<Word>,
    /// Each with the position of its first token, in order.
    pub attributes: Vec<(u32, Attribute)>,
}

pub struct Writer<'a> {
    tokens: &'a Tokens,
    context: Context,
    names: ambiguity::Scope<'a>,
    /// Put a `;` where a line ends without one, and pass over lines of `...`.
    mends: bool,
    /// The tokens are the elements of a list in braces.
    is_list: bool,
    /// Words to put before a token that is still to come.
    insertions: FxHashMap<usize, Vec<&'static str>>,
    /// The last word that was written.
    last: &'static str,
    /// The brackets that are open, innermost last.
    open: Vec<usize>,
    /// The position of the `>>>` of the latest launch.
    launch_end: Option<usize>,
    written: Words,
}

impl<'a> Writer<'a> {
    pub fn new(tokens: &'a Tokens, context: Context, names: &'a dyn Names) -> Self {
        Self {
            tokens,
            context,
            names: ambiguity::Scope::new(names),
            mends: false,
            is_list: false,
            insertions: FxHashMap::default(),
            last: "",
            open: Vec::new(),
            launch_end: None,
            written: Words::default(),
        }
    }

    pub fn mending(self) -> Self {
        Self { mends: true, ..self }
    }

    /// The tokens of `ranges`, between the made words `before` and `after`.
    pub fn write(
        mut self,
        before: &'static str,
        ranges: &[TokenRange],
        after: &'static str,
    ) -> Words {
        ranges.iter().for_each(|range| self.names.note_declarations(self.tokens, *range));
        let first = ranges.first().map_or(0, |range| range.start as usize);
        self.is_list = before.ends_with("= {");
        before.split_whitespace().for_each(|word| self.make(word, first));
        let mut at = first;
        for range in ranges {
            at = range.start as usize;
            while at < range.end as usize {
                at = self.step(at);
            }
        }
        self.flush(at);
        after.split_whitespace().for_each(|word| self.make(word, at));
        self.written
    }

    fn push(&mut self, word: &'static str, token: usize, is_made: bool) {
        let Words { text, words, .. } = &mut self.written;
        let is_joined = !is_made
            && self.last == ">"
            && word.starts_with('>')
            && self.tokens.before(token) == ">"
            && !self.tokens.all()[token].follows_space;
        if !is_joined {
            text.push(' ');
        }
        words.push(Word { offset: text.len() as u32, token: token as u32, is_made });
        text.push_str(word);
        self.last = word;
    }

    fn put(&mut self, word: &'static str, token: usize) {
        self.push(word, token, false);
    }

    fn make(&mut self, word: &'static str, before: usize) {
        self.push(word, before, true);
    }

    fn insert(&mut self, before: usize, word: &'static str) {
        self.insertions.entry(before).or_default().insert(0, word);
    }

    fn flush(&mut self, at: usize) {
        if !self.insertions.is_empty() {
            for word in self.insertions.remove(&at).unwrap_or_default() {
                self.make(word, at);
            }
        }
    }

    /// Writes the token at `at`, or more or less than that, and gives the position to go on from.
    fn step(&mut self, at: usize) -> usize {
        self.flush(at);
        let token = self.tokens.all()[at];
        if self.mends && token.starts_line {
            if token.is("...") {
                return at + 1;
            }
            self.mend_line(at);
        }
        if let Some(next) = self.attribute(at) {
            return next;
        }
        match token.kind {
            Kind::Pragma => {}
            Kind::Number => self.put("0", at),
            Kind::Literal => return self.literal(at),
            Kind::Mark => return self.mark(at),
            Kind::Name if self.tokens.is_identifier(at) => return self.identifier(at),
            Kind::Name => return self.keyword(at),
        }
        at + 1
    }

    fn mend_line(&mut self, at: usize) {
        let follows_operand = matches!(self.last, "x" | "0" | "\"\"" | "]" | ")" | "++" | "--");
        let is_head = self.last == ")"
            && self.tokens.partner(at - 1).is_some_and(|open| {
                matches!(self.tokens.before(open), "if" | "for" | "while" | "switch" | "constexpr")
            });
        let starts = self.tokens.kind(at) == Some(Kind::Name) || self.tokens.text(at) == "}";
        if follows_operand && starts && !is_head && !self.is_in_parentheses() {
            self.make(";", at);
        }
    }

    fn is_in_parentheses(&self) -> bool {
        self.open.last().is_some_and(|open| self.tokens.text(*open) != "{")
    }

    /// Adjacent strings are one word, with any undefined macro such as `PRId64` among them.
    fn literal(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        if !tokens.text(at).ends_with('"') {
            self.put("0", at);
            return at + 1;
        }
        self.put("\"\"", at);
        let goes_on = |next| tokens.kind(next) == Some(Kind::Literal) || tokens.is_identifier(next);
        let mut next = at + 1;
        while goes_on(next) && tokens.before(at) != "operator" {
            next = if tokens.is_identifier(next) {
                tokens.after_parentheses(next + 1)
            } else {
                next + 1
            };
        }
        next
    }

    fn mark(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        match tokens.text(at) {
            "{" if let Some(close) = tokens.partner(at)
                && self.is_left_out(at) =>
            {
                // It takes no bare braces as a default argument.
                if self.last == "=" && self.is_in_parentheses() {
                    self.make("x", at);
                }
                self.put("{", at);
                self.put("}", close);
                return close + 1;
            }
            // The grammar takes braces among a launch's sizes only after a type.
            "{" if self.launch_end > Some(at) && matches!(self.last, "<<<" | ",") => {
                self.make("x", at);
                return self.mark(at);
            }
            // Formatters put spaces inside the brackets of a launch.
            "<<<" | "<<"
                if self.last != "operator"
                    && let Some(next) = self.launch(at) =>
            {
                return next;
            }
            ">" if self.launch_end == Some(at) => {
                self.put(">>>", at);
                return at + 3;
            }
            // In the name of an operator, the grammar takes both brackets as one word.
            open @ ("(" | "[")
                if matches!(tokens.before(at), "operator" | "new" | "delete")
                    && tokens.partner(at) == Some(at + 1)
                    && (self.last == "operator" || tokens.before(at - 1) == "operator") =>
            {
                self.put(if open == "(" { "()" } else { "[]" }, at + 1);
                return at + 2;
            }
            "(" if let Some(next) = self.parenthesized_name(at) => return next,
            // The grammar takes `(a = 1, b)` for the start of a fold.
            "(" if let Some(comma) = self.comma_after_assignment(at) => {
                self.put("(", at);
                self.open.push(at);
                self.make("(", at + 1);
                self.insert(comma, ")");
            }
            // Only a macro takes a bare operator as an argument.
            "<" | ">" | "<=" | ">=" | "==" | "!="
                if matches!(self.last, "(" | ",") && matches!(tokens.text(at + 1), "," | ")") =>
            {
                self.put("0", at)
            }
            "<" if self.is_less_than(at) => self.put("<=", at),
            // Among template arguments, the grammar would take its `>` for their end.
            ">=" if !matches!(self.last, ">" | "operator") => self.put("<=", at),
            // The grammar wants a name before the default of a pointer or reference.
            "=" if self.context == Context::Declaration
                && matches!(self.last, "*" | "&" | "&&")
                && tokens.before(at - 1) != "operator" =>
            {
                self.make("x", at);
                self.put("=", at);
            }
            // Pointers to members are not followed, and any operator keeps the shape.
            "->" | "." if tokens.text(at + 1) == "*" && self.last != "operator" => {
                self.put("%", at);
                return at + 2;
            }
            word @ ("(" | "[" | "{") => {
                self.put(word, at);
                self.open.push(at);
            }
            word @ (")" | "]" | "}") => {
                self.put(word, at);
                self.open.pop();
            }
            word => self.put(word, at),
        }
        at + 1
    }

    fn launch(&mut self, at: usize) -> Option<usize> {
        let (sizes, end) = self.tokens.launch_at(at)?;
        self.launch_end = Some(end);
        self.put("<<<", at);
        Some(sizes)
    }

    fn is_left_out(&self, brace: usize) -> bool {
        let tokens = self.tokens;
        let holds_statements = || {
            tokens
                .outermost(brace + 1, tokens.after(brace))
                .any(|at| matches!(tokens.text(at), ";" | "if" | "for"))
        };
        match self.context {
            Context::Declaration => true,
            Context::OuterCode if holds_statements() => true,
            Context::Code | Context::OuterCode => self.is_class_body(brace),
        }
    }

    /// Whether a class key leads up to the brace, with no more than a name and bases between.
    fn is_class_body(&self, brace: usize) -> bool {
        let tokens = self.tokens;
        let ends = |at: &usize| matches!(tokens.text(*at), ";" | "{" | "}" | "(" | ")" | "=" | "]");
        let head = (0..brace).rev().take(64).take_while(|at| !ends(at));
        let Some(key) = head.into_iter().find(|at| is_class_key(tokens.text(*at))) else {
            return false;
        };
        let after_name = tokens.after_path(key + 1).unwrap_or(key + 1);
        matches!(tokens.text(after_name), "{" | ":" | "final")
    }

    fn identifier(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        let is_virtual_specifier = matches!(tokens.text(at), "final" | "override")
            && matches!(self.last, ")" | "const" | "x" | ">" | "&")
            && matches!(tokens.text(at + 1), "{" | ":" | ";" | "=" | "final" | "override")
            && (self.context == Context::Declaration && self.last != "x"
                || matches!(tokens.text(at + 1), "{" | ":"));
        if is_virtual_specifier {
            return at + 1;
        }
        if let Some(next) = self.unknown_macro(at) {
            return next;
        }
        // On another object, it counts as a method out of view.
        if matches!(self.last, "." | "->")
            && let Some(end) = self.end_of_qualified_member(at)
        {
            self.put("x", at);
            return end;
        }
        // A pointer to a member is read as a plain one.
        if tokens.text(at + 1) == "::" && tokens.text(at + 2) == "*" {
            return at + 2;
        }
        if self.context != Context::Declaration {
            return self.name_in_code(at);
        }
        self.put("x", at);
        at + 1
    }

    fn keyword(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        let next = tokens.text(at + 1);
        match tokens.text(at) {
            word if let Some(mark) = alternative_token(word) => self.put(mark, at),
            word if keywords::is_cast(word) => self.put("x", at),
            "decltype"
                if self.last == "->"
                    && self.context != Context::Declaration
                    && tokens.text(at + 2) == "auto" =>
            {
                self.put("auto", at + 2);
                return tokens.after(at + 1);
            }
            word if keywords::is_decltype(word) => {
                self.open_cast_to_decltype(at);
                self.put("decltype", at)
            }
            word if keywords::is_asm(word) => {
                self.put("asm", at);
                return at + 1 + usize::from(next == "volatile");
            }
            // The grammar has casts such as `int(x)`, but not `unsigned(x)`.
            word if is_type_keyword(word) && word != "auto" => {
                if self.context != Context::Declaration && self.opens_declarator(at + 1) {
                    self.make("const", at);
                }
                let is_modifier = matches!(word, "short" | "long" | "signed" | "unsigned");
                let is_alone = next == "(" || next == "{";
                self.put(if is_modifier && !is_alone { word } else { "int" }, at);
            }
            "typename" if tokens.after_path(at + 1).is_some_and(|end| end > at + 2) => {}
            "typename" if keywords::is_decltype(next) => {}
            "template" if matches!(self.last, "::" | "." | "->") => {}
            "sizeof" | "alignof" | "__alignof" | "__alignof__" if next == "(" => {
                // Or `sizeof(T) - 1` would be the size of a cast of -1.
                self.make("(", at);
                self.insert(tokens.after(at + 1), ")");
                self.put("sizeof", at);
            }
            "sizeof" if next == "..." => {
                self.make("(", at);
                self.insert(tokens.after(at + 2), ")");
                self.put("sizeof", at);
            }
            "noexcept" | "throw"
                if matches!(self.last, ")" | "const" | "&" | "&&") && self.ends_signature(at) =>
            {
                return tokens.after_parentheses(at + 1);
            }
            "typeid" | "noexcept" => {
                self.put("0", at);
                return tokens.after_parentheses(at + 1);
            }
            "throw" if self.last == "?" || self.last == ":" && self.is_in_parentheses() => {
                self.put("!", at);
            }
            // A conversion function that is called by name is a method out of view.
            "operator"
                if matches!(self.last, "." | "->")
                    && let Some(end) =
                        tokens.after_path(at + 1).or(is_type_keyword(next).then_some(at + 2)) =>
            {
                self.put("x", at);
                return end;
            }
            // The grammar calls an operator by name only on an object.
            "operator"
                if self.context != Context::Declaration
                    && matches!(self.last, "" | ";" | "{" | "}" | "(" | "," | "=" | "return") =>
            {
                ["this", "->"].into_iter().for_each(|word| self.make(word, at));
                self.put("operator", at);
            }
            // The grammar misreads a qualified member, which means the same without `this->`.
            "this" if next == "->" && self.end_of_qualified_member(at + 2).is_some() => {
                return at + 2;
            }
            "new" if self.last != "operator" => return self.new_expression(at),
            // The grammar would read `[] (p)` as a lambda. Lowering finds the brackets among the tokens.
            "delete" if next == "[" && self.last != "operator" => {
                self.put("delete", at);
                return at + 3;
            }
            "switch" => self.switch(at),
            word => self.put(word, at),
        }
        at + 1
    }

    fn ends_signature(&self, at: usize) -> bool {
        self.tokens.text(at) == "noexcept" || self.context == Context::Declaration
    }

    /// The grammar's `new` takes neither `const` nor `*`. Lowering finds them among the tokens.
    fn new_expression(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        self.put("new", at);
        let start = at + 1 + usize::from(tokens.text(at + 1) == "const");
        let mut end = tokens.after_path(start).unwrap_or(start);
        while is_type_keyword(tokens.text(end)) {
            end += 1;
        }
        let mut next = start;
        while next < end {
            next = self.step(next);
        }
        while end > start && matches!(tokens.text(next), "*" | "const") {
            next += 1;
        }
        next
    }

    /// A body without braces gets them: `switch (0) case 0: default: if (ok) ; else fail();`.
    fn switch(&mut self, at: usize) {
        let tokens = self.tokens;
        self.put("switch", at);
        let body = tokens.after_parentheses(at + 1);
        if tokens.text(body) == "{" {
            return;
        }
        let is_end = |at: &usize| {
            let is_block =
                tokens.text(*at) == "{" && matches!(tokens.before(*at), ")" | "else" | ":");
            (tokens.text(*at) == ";" || is_block) && tokens.text(tokens.after(*at)) != "else"
        };
        if let Some(end) = tokens.outermost(body, tokens.all().len()).find(is_end) {
            self.insert(body, "{");
            self.insert(tokens.after(end), "}");
        }
    }
}
