//! The expanded tokens as text, and the way from it back to the files.

use std::sync::Arc;

use super::lexer::{Kind, Token, is_word};
use super::outline::Piece;
use crate::source::{Location, SourceFile, Span};

/// A stretch of the text, from `start` to the next one.
#[derive(Clone, Debug)]
struct Stretch {
    start: u32,
    file: Arc<SourceFile<'static>>,
    place: Span,
    /// It is the text at `place`, byte for byte. Otherwise `place` is the call of a macro.
    is_copy: bool,
}

#[derive(Debug)]
pub struct Expanded {
    pub text: String,
    name: Arc<str>,
    stretches: Vec<Stretch>,
}

impl Expanded {
    /// Tokens keep their spelling and spacing, so `%r1` and `ld.global.u32` come out as they
    /// went in.
    pub fn new(name: &Arc<str>, pieces: &[Arc<Piece>]) -> Self {
        let mut expanded = Self { text: String::new(), name: name.clone(), stretches: Vec::new() };
        let mut last = None;
        for piece in pieces {
            for token in piece.tokens.iter().filter(|token| token.kind != Kind::Pragma) {
                expanded.push(&piece.file, token, last.replace(token));
            }
        }
        expanded.text.push('\n');
        expanded
    }

    fn push(&mut self, file: &Arc<SourceFile<'static>>, token: &Token, last: Option<&Token>) {
        let Self { text, stretches, .. } = self;
        let is_copy = !token.is_expanded;
        let before = stretches.last_mut().filter(|before| Arc::ptr_eq(&before.file, file));
        let is_same_call = match before {
            Some(before) if before.is_copy && is_copy => {
                let gap = file.text().get(before.place.end as usize..token.place.start as usize);
                if let Some(gap) = gap.filter(|gap| gap.trim_ascii().is_empty()) {
                    text.extend([gap, &token.text]);
                    before.place.end = token.place.end;
                    return;
                }
                false
            }
            Some(before) => !before.is_copy && !is_copy && before.place == token.place,
            None => false,
        };
        if token.starts_line {
            text.push('\n');
        } else if token.follows_space || last.is_some_and(|last| would_fuse(last, token)) {
            text.push(' ');
        }
        if !is_same_call {
            let start = text.len() as u32;
            stretches.push(Stretch { start, file: file.clone(), place: token.place, is_copy });
        }
        text.push_str(&token.text);
    }

    /// Where a stretch of `text` was written: for a macro's body, at the macro's call.
    pub fn locate(&self, span: Span) -> Location {
        let Some((file, first)) = self.byte(span.start) else {
            return Location::whole(self.name.clone());
        };
        let last = self.byte(span.end.saturating_sub(1)).filter(|last| Arc::ptr_eq(last.0, file));
        let end = last.map_or(first.end, |last| last.1.end.max(first.end));
        file.locate(Span { start: first.start, end })
    }

    fn byte(&self, offset: u32) -> Option<(&Arc<SourceFile<'static>>, Span)> {
        let index = self.stretches.partition_point(|stretch| stretch.start <= offset);
        let stretch = self.stretches.get(index.saturating_sub(1))?;
        let Span { start, end } = stretch.place;
        let at = start.saturating_add(offset.saturating_sub(stretch.start)).min(end - 1);
        let place = if stretch.is_copy { Span { start: at, end: at + 1 } } else { stretch.place };
        Some((&stretch.file, place))
    }
}

fn would_fuse(before: &Token, after: &Token) -> bool {
    let (Some(left), Some(right)) = (before.text.bytes().last(), after.text.bytes().next()) else {
        return false;
    };
    (is_word(left) && is_word(right))
        || (left == right && b"+-<&|/".contains(&left))
        || (left, right) == (b'/', b'*')
}
