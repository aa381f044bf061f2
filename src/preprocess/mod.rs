//! The C preprocessor, for CUDA source and for PTX that uses it.
//!
//! Tokens keep their spelling and spacing, so `%r1` and `ld.global.u32` come out as they went in.

mod condition;
mod directive;
mod expand;
mod lexer;
mod output;
#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use condition::integer_literal;
pub use lexer::words;
pub use output::Expanded;

use crate::model::{Compilation, MacroOption};
use crate::source::{Location, SourceFile, Sources, Span};
use directive::{Macro, Open};
use lexer::Token;

const MAX_INCLUDE_DEPTH: usize = 100;
/// Calls of macros inside the arguments of others, and parentheses in `#if`.
const MAX_NESTING: usize = 128;
/// Tokens that macros may produce for one file and all that it includes.
const MAX_EXPANDED_TOKENS: usize = 2_000_000;
/// Text that one file may include, counting each repeat, and that its macros may expand to.
const MAX_INCLUDED_BYTES: usize = 64 << 20;
/// Text that `#` and `##` may make.
const MAX_MADE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    sources: &'a dyn Sources,
    compilation: &'a Compilation,
    prelude: &'a str,
    follows: fn(&str) -> bool,
}

impl<'a> Options<'a> {
    pub fn new(sources: &'a dyn Sources, compilation: &'a Compilation) -> Self {
        Self { sources, compilation, prelude: "", follows: |_| true }
    }

    /// Directives to run first.
    pub fn with_prelude(self, prelude: &'a str) -> Self {
        Self { prelude, ..self }
    }

    /// Headers whose names `follows` refuses are passed over in silence.
    pub fn following(self, follows: fn(&str) -> bool) -> Self {
        Self { follows, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub location: Location,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// A quoted include was not found. One in angle brackets is taken for a system header.
    MissingInclude,
    /// A malformed directive or call of a macro, or an `#error`.
    Syntax,
    /// A kernel stands in a branch that only some architecture's pass would take.
    DeviceOnlyKernel,
    /// A limit was reached, and the text ends there.
    Limit,
}

/// Why the text was cut short, if it was.
pub fn limit_reached(faults: &[Fault]) -> Option<String> {
    let fault = faults.iter().find(|fault| fault.kind == FaultKind::Limit)?;
    Some(format!("at {}, {}", fault.location, fault.message))
}

/// Runs the directives and expands the macros. Comments are dropped; line breaks stay.
pub fn expand(file: &SourceFile, options: Options) -> (Expanded, Vec<Fault>) {
    let mut state = Preprocessor::new(options);
    state.enter(Arc::new(SourceFile::new(file.name().clone(), file.text().to_owned())));
    for header in options.compilation.forced_includes.iter().rev() {
        state.force_include(header, file);
    }
    let defines = options.compilation.macros.iter().map(MacroOption::directive);
    let prelude: String = [format!("{}\n", options.prelude)].into_iter().chain(defines).collect();
    state.enter(Arc::new(SourceFile::new(file.name().clone(), prelude)));
    while let Some(token) = state.next_expanded() {
        state.output.push(&state.texts, token);
    }
    (state.output.finish(state.texts.files), state.faults)
}

/// Where the spellings of tokens are kept.
#[derive(Default)]
struct Texts {
    files: Vec<Arc<SourceFile<'static>>>,
    /// Tokens made by `#` and `##`.
    made: String,
}

impl Texts {
    const MADE: u32 = u32::MAX;

    fn of(&self, token: &Token) -> &str {
        let text = self.files.get(token.buffer as usize).map_or(&*self.made, |file| file.text());
        &text[token.spelling.range()]
    }

    fn make(&mut self, text: &str, kind: lexer::Kind, like: Token) -> Token {
        let spelling = Span::new(self.made.len(), self.made.len() + text.len());
        self.made.push_str(text);
        Token { kind, buffer: Self::MADE, spelling, is_painted: false, ..like }
    }
}

struct Preprocessor<'a> {
    options: Options<'a>,
    texts: Texts,
    /// The files being read, innermost last.
    open: Vec<Open>,
    macros: FxHashMap<Box<str>, Rc<Macro>>,
    /// Files that `#pragma once` or an include guard protects, with the guard's name.
    guards: FxHashMap<Arc<str>, Option<Box<str>>>,
    missing: FxHashSet<String>,
    /// Macros whose definitions depend on the architecture.
    per_arch: FxHashSet<Box<str>>,
    /// Tokens to read before the file's own, the next one last.
    pending: Vec<expand::Pending>,
    nesting: usize,
    expanded_tokens: usize,
    expanded_bytes: usize,
    included_bytes: usize,
    counter: u32,
    /// The stack of `#pragma pack`: whether each level packs.
    packing: Vec<bool>,
    is_stopped: bool,
    output: output::Writer,
    faults: Vec<Fault>,
}

impl<'a> Preprocessor<'a> {
    const MAX_FAULTS: usize = 100;

    fn new(options: Options<'a>) -> Self {
        Self {
            options,
            texts: Texts::default(),
            open: Vec::new(),
            macros: FxHashMap::default(),
            guards: FxHashMap::default(),
            missing: FxHashSet::default(),
            per_arch: FxHashSet::default(),
            pending: Vec::new(),
            nesting: 0,
            expanded_tokens: 0,
            expanded_bytes: 0,
            included_bytes: 0,
            counter: 0,
            packing: Vec::new(),
            is_stopped: false,
            output: output::Writer::default(),
            faults: Vec::new(),
        }
    }

    fn fault(&mut self, kind: FaultKind, at: &Token, message: impl Into<String>) {
        let is_limit = kind == FaultKind::Limit;
        if !self.is_stopped && (is_limit || self.faults.len() < Self::MAX_FAULTS) {
            let location = self.texts.files[at.file as usize].locate(at.place);
            self.faults.push(Fault { kind, location, message: message.into() });
        }
        self.is_stopped |= is_limit;
    }
}
