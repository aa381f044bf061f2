//! Function bodies, which are parsed when they are first needed and the names around them are known.

use std::cell::RefCell;
use std::sync::OnceLock;

use super::ast::{Name, Stmt, TokenRange};
use super::lower;
use super::tokens::Tokens;
use super::words::{NameKind, Names};

#[derive(Debug)]
pub struct Deferred {
    ranges: Vec<TokenRange>,
    first: OnceLock<Box<Parse>>,
}

/// A parse serves every file in which the names that it asked about mean the same.
#[derive(Debug)]
struct Parse {
    answers: Vec<(Vec<Name>, NameKind)>,
    statements: Vec<Stmt>,
    other: OnceLock<Box<Parse>>,
}

struct Recorder<'a> {
    names: &'a dyn Names,
    answers: RefCell<Vec<(Vec<Name>, NameKind)>>,
}

impl Names for Recorder<'_> {
    fn kind(&self, path: &[Name]) -> NameKind {
        let kind = self.names.kind(path);
        self.answers.borrow_mut().push((path.to_vec(), kind));
        kind
    }
}

impl Deferred {
    pub fn new(ranges: Vec<TokenRange>) -> Self {
        Self { ranges, first: OnceLock::new() }
    }

    pub fn statements(&self, tokens: &Tokens, names: &dyn Names) -> &[Stmt] {
        let mut slot = &self.first;
        loop {
            let (parse, is_own) = match slot.get() {
                Some(parse) => (parse, false),
                // No lock is held meanwhile, since answering may need the bodies of other functions.
                None => {
                    let is_own = slot.set(Box::new(self.parse(tokens, names))).is_ok();
                    (slot.wait(), is_own)
                }
            };
            if is_own || parse.answers.iter().all(|(path, kind)| names.kind(path) == *kind) {
                return &parse.statements;
            }
            slot = &parse.other;
        }
    }

    fn parse(&self, tokens: &Tokens, names: &dyn Names) -> Parse {
        let recorder = Recorder { names, answers: RefCell::default() };
        let statements = lower::statements(tokens, &self.ranges, &recorder, 0);
        let mut answers = recorder.answers.into_inner();
        answers.sort_by(|a, b| a.0.cmp(&b.0));
        answers.dedup();
        Parse { answers, statements, other: OnceLock::new() }
    }
}
