//! The C preprocessor, for CUDA source and for PTX that uses it.
//!
//! It gives pieces of expanded tokens, each with its place in a file. Directives are run anew for
//! every file that is checked, but the text between them is expanded once for the same macros.

mod condition;
mod directive;
mod expand;
mod hidden;
mod lexer;
mod macros;
mod outline;
mod output;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use ustr::{Ustr, UstrMap, UstrSet};

pub use condition::{alternative_token, integer_literal};
pub use hidden::HiddenCode;
pub use lexer::{Kind, Token, lexemes, spell};
pub use outline::{Outline, Piece};
pub use output::Expanded;

use crate::model::{Compilation, MacroOption};
use crate::source::{Location, SourceFile, Sources, Span};

const MAX_INCLUDE_DEPTH: usize = 100;
/// Calls of macros inside the arguments of others, and parentheses in `#if`.
const MAX_NESTING: usize = 128;
/// Tokens that macros may handle for one file and all that it includes.
const MAX_EXPANDED_TOKENS: usize = 16_000_000;
/// Text that one file may include, counting each repeat.
const MAX_INCLUDED_BYTES: usize = 64 << 20;
/// Text that `#` and `##` may make.
const MAX_MADE_BYTES: usize = 16 << 20;
const MAX_FAULTS: usize = 100;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub sources: &'a dyn Sources,
    pub compilation: &'a Compilation,
    /// Files to read first, before the command's macros apply.
    pub preludes: &'a [Arc<Outline>],
    /// Headers that it accepts are passed over in silence.
    pub is_modelled: fn(&str) -> bool,
}

impl<'a> Options<'a> {
    pub fn new(sources: &'a dyn Sources, compilation: &'a Compilation) -> Self {
        Self { sources, compilation, preludes: &[], is_modelled: |_| false }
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
    /// A quoted include was not found. One in angle brackets may be a system header.
    MissingInclude,
    /// A malformed directive, comment or call of a macro, or an `#error`.
    Syntax,
    /// A limit was reached, and the text ends there.
    Limit,
}

/// Why the text was cut short, if it was.
pub fn limit_reached(faults: &[Fault]) -> Option<String> {
    let fault = faults.iter().find(|fault| fault.kind == FaultKind::Limit)?;
    Some(format!("at {}, {}", fault.location, fault.message))
}

#[derive(Clone, Debug, Default)]
pub struct Preprocessed {
    pub pieces: Vec<Arc<Piece>>,
    /// The files that were read. While they are held, their expansions serve other files too.
    pub outlines: Vec<Arc<Outline>>,
    pub faults: Vec<Fault>,
    /// In quotes or in angle brackets.
    pub missing_headers: BTreeSet<String>,
    pub hidden_code: Vec<HiddenCode>,
    /// Macros that were not defined, each with the flag under which it would have been.
    pub hidden_macros: UstrMap<Ustr>,
}

/// Runs the directives and expands the macros.
pub fn run(file: &SourceFile, options: Options) -> Preprocessed {
    let mut preprocessor = Preprocessor::new(options);
    for prelude in options.preludes {
        preprocessor.read(prelude.clone());
    }
    for option in &options.compilation.macros {
        match option {
            MacroOption::Define { name, value } => preprocessor.define(&format!("{name} {value}")),
            MacroOption::Undefine { name } => _ = preprocessor.macros.remove(&Ustr::from(name)),
        }
    }
    for header in &options.compilation.forced_includes {
        preprocessor.force_include(header, file);
    }
    let owned = Arc::new(file.rewritten(file.text().to_owned()));
    preprocessor.read(Outline::shared(&owned));
    preprocessor.output
}

/// The same as text. Comments are dropped; line breaks stay.
pub fn expand(file: &SourceFile, options: Options) -> (Expanded, Vec<Fault>) {
    let Preprocessed { pieces, faults, .. } = run(file, options);
    (Expanded::new(file.name(), &pieces), faults)
}

struct Preprocessor<'a> {
    options: Options<'a>,
    /// The files being read, innermost last.
    open: Vec<directive::Open>,
    macros: macros::Macros,
    /// Files that `#pragma once` protects.
    read_once: FxHashSet<Arc<str>>,
    /// The stack of `#pragma pack`: whether each level packs.
    packing: Vec<bool>,
    counter: u32,

    /// What is left of the run in hand.
    unread: Span,
    /// Tokens to read before the run's own, the next one last.
    pending: Vec<expand::Pending>,
    /// The macros that are being expanded.
    active: UstrSet,
    is_in_arguments: bool,
    /// The names that the run has looked up, with the fingerprints of their macros.
    consulted: UstrMap<Option<u64>>,
    /// The run's expansion depends on nothing but `consulted`.
    is_repeatable: bool,

    nesting: usize,
    expanded_tokens: usize,
    made_bytes: usize,
    included_bytes: usize,
    is_stopped: bool,
    output: Preprocessed,
}

impl<'a> Preprocessor<'a> {
    fn new(options: Options<'a>) -> Self {
        Self {
            options,
            open: Vec::new(),
            macros: UstrMap::default(),
            read_once: FxHashSet::default(),
            packing: Vec::new(),
            counter: 0,
            unread: Span::default(),
            pending: Vec::new(),
            active: UstrSet::default(),
            is_in_arguments: false,
            consulted: UstrMap::default(),
            is_repeatable: false,
            nesting: 0,
            expanded_tokens: 0,
            made_bytes: 0,
            included_bytes: 0,
            is_stopped: false,
            output: Preprocessed::default(),
        }
    }

    /// `at` is in the innermost file.
    fn fault(&mut self, kind: FaultKind, at: Span, message: impl Into<String>) {
        let is_limit = kind == FaultKind::Limit;
        if !self.is_stopped && (is_limit || self.output.faults.len() < MAX_FAULTS) {
            let location = self.innermost().outline.file.locate(at);
            self.output.faults.push(Fault { kind, location, message: message.into() });
        }
        self.is_stopped |= is_limit;
    }
}
