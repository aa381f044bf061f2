//! String literals that hold other code, with the way from their text back to the file.

use std::sync::Arc;

use super::ast::TokenRange;
use super::literal::unescaped;
use super::part::Part;
use super::tokens::Tokens;
use crate::preprocess::{Kind, Token};
use crate::source::{Location, SourceFile, Span};

/// No program is shorter.
const MIN_BYTES: usize = 32;

/// Adjacent literals, joined and unescaped.
pub struct StringLiteral {
    pub text: String,
    file: Arc<SourceFile<'static>>,
    /// For each byte of the text, its offset in the file.
    offsets: Vec<u32>,
}

impl StringLiteral {
    pub fn locate(&self, span: Span) -> Location {
        let offset = |at: u32| self.offsets.get(at as usize).or(self.offsets.last()).copied();
        let start = offset(span.start).unwrap_or(0);
        let last = offset(span.end.saturating_sub(1)).unwrap_or(0);
        self.file.locate(Span { start, end: last.max(start) + 1 })
    }
}

pub(super) fn long_ones(tokens: &Tokens) -> Vec<TokenRange> {
    let is_literal = |token: &Token| token.kind == Kind::Literal;
    let (mut long, mut start) = (Vec::new(), 0);
    for run in tokens.all().chunk_by(|left, right| is_literal(left) && is_literal(right)) {
        let end = start + run.len() as u32;
        if is_literal(&run[0]) && run.iter().map(|it| it.text.len()).sum::<usize>() >= MIN_BYTES {
            long.push(TokenRange { start, end });
        }
        start = end;
    }
    long
}

impl Part {
    pub fn literals_with(&self, word: &str) -> impl Iterator<Item = StringLiteral> {
        let tokens = |range: &TokenRange| &self.tokens.all()[range.indices()];
        let has_word =
            move |range: &&TokenRange| tokens(range).iter().any(|it| it.text.contains(word));
        self.long_strings.iter().filter(has_word).map(move |range| {
            let file = self.file(range.start).clone();
            let mut literal = StringLiteral { text: String::new(), file, offsets: Vec::new() };
            for token in tokens(range) {
                for (offset, character) in unescaped(&token.text) {
                    let offset = if token.is_expanded { 0 } else { offset as u32 };
                    literal.text.push(character);
                    literal.offsets.resize(literal.text.len(), token.place.start + offset);
                }
            }
            literal
        })
    }
}
