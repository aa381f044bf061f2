//! Whole declarations from one stretch of preprocessed text, parsed once for every file that
//! includes them.

use std::hash::Hasher;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use smallvec::SmallVec;

use super::ast::{Item, TokenRange};
use super::declarations;
use super::tokens::Tokens;
use crate::memo::Memo;
use crate::preprocess::{Kind, Piece, Token, spell};
use crate::source::{Location, SourceFile, Span};

/// Where those headers seem to be. No real file has such a name.
pub const LIBRARY_FOLDER: &str = "<library>/";
/// Longer text is not quoted in a message.
const MAX_QUOTED_BYTES: usize = 80;

#[derive(Debug)]
pub struct Part {
    pub tokens: Tokens,
    /// Each file that the tokens come from, with the position of its first.
    files: Vec<(u32, Arc<SourceFile<'static>>)>,
    pub items: Vec<Item>,
    /// Declarations that could not be parsed.
    pub unparsed: Vec<TokenRange>,
    /// It is from one of the headers that model CUDA and its libraries.
    pub is_library: bool,
    /// The string literals that are long enough to hold a program, each with those joined to it.
    pub(super) long_strings: Vec<TokenRange>,
}

/// Cuts a file's pieces into parts wherever one ends between two declarations. Namespaces may be
/// open there, so a header comes out the same wherever it is included.
pub fn parts(pieces: &[Arc<Piece>]) -> Vec<Arc<Part>> {
    let pieces: Vec<&Piece> =
        pieces.iter().map(|it| &**it).filter(|it| !it.tokens.is_empty()).collect();
    // For each open bracket, whether it is a namespace's.
    let mut open: Vec<bool> = Vec::new();
    let (mut parts, mut start) = (Vec::new(), 0);
    for (index, piece) in pieces.iter().enumerate() {
        for &bracket in &piece.unmatched {
            let (before, rest) = piece.tokens.split_at(bracket as usize);
            match rest[0].text.as_str() {
                "{" => open.push(opens_namespace(before)),
                "(" => open.push(false),
                _ => _ = open.pop(),
            }
        }
        let is_end = pieces.get(index + 1).is_none_or(|next| {
            open.iter().all(|is_namespace| *is_namespace) && ends_declaration(piece, next)
        });
        if is_end {
            parts.push(&pieces[start..=index]);
            start = index + 1;
        }
    }
    parts.into_par_iter().map(Part::shared).collect()
}

fn opens_namespace(before: &[Token]) -> bool {
    let is_in_name = |token: &&Token| token.is("::") || token.kind == Kind::Name;
    match before {
        [.., key, linkage] if key.is("extern") && linkage.kind == Kind::Literal => true,
        _ => before.iter().rev().take_while(is_in_name).any(|token| token.is("namespace")),
    }
}

fn ends_declaration(piece: &Piece, next: &Piece) -> bool {
    let last = piece.tokens.last().map_or("", |token| token.text.as_str());
    let starts = next.tokens[0].kind == Kind::Name || next.tokens[0].is("}");
    matches!(last, ";" | "{")
        || last == "}"
            && starts
            && !next.tokens[0].is("else")
            && !next.tokens[0].is("__attribute__")
}

impl Part {
    fn shared(pieces: &[&Piece]) -> Arc<Self> {
        static IN_USE: LazyLock<Memo<u128, Part>> = LazyLock::new(Memo::default);
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        pieces.iter().for_each(|piece| hasher.write_u128(piece.fingerprint));
        let part = IN_USE.get_or_make(hasher.digest128(), || Self::parse(pieces));
        // Every file has these, and they are always alike, so they are kept for good.
        if part.is_library && pieces.iter().all(|it| it.file.name().starts_with(LIBRARY_FOLDER)) {
            std::mem::forget(part.clone());
        }
        part
    }

    fn parse(pieces: &[&Piece]) -> Self {
        let (mut all, mut files) = (Vec::new(), Vec::<(u32, Arc<SourceFile>)>::new());
        for piece in pieces {
            if files.last().is_none_or(|last| !Arc::ptr_eq(&last.1, &piece.file)) {
                files.push((all.len() as u32, piece.file.clone()));
            }
            all.extend_from_slice(&piece.tokens);
        }
        let tokens = Tokens::new(all);
        let (items, unparsed) = declarations::of_namespace(&tokens);
        let is_library = files[0].1.name().starts_with(LIBRARY_FOLDER);
        let long_strings = super::strings::long_ones(&tokens);
        Self { tokens, files, items, unparsed, is_library, long_strings }
    }

    pub fn file(&self, token: u32) -> &Arc<SourceFile<'static>> {
        &self.files[self.files.partition_point(|file| file.0 <= token).saturating_sub(1)].1
    }

    /// Where the tokens were written: for a macro's body, at the macro's call.
    pub fn place(&self, range: TokenRange) -> (&Arc<SourceFile<'static>>, Span) {
        let all = self.tokens.all();
        let file = self.file(range.start);
        let first = all[(range.start as usize).min(all.len() - 1)].place;
        let last = range.end.saturating_sub(1);
        let end = match all.get(last as usize) {
            Some(token) if Arc::ptr_eq(self.file(last), file) => token.place.end.max(first.end),
            _ => first.end,
        };
        (file, Span { start: first.start, end })
    }

    pub fn locate(&self, range: TokenRange) -> Location {
        let (file, place) = self.place(range);
        file.locate(place)
    }

    /// The code on one line, if it is short enough to quote.
    pub fn quote(&self, range: TokenRange) -> Option<Arc<str>> {
        let tokens = self.tokens.all().get(range.indices()).filter(|it| !it.is_empty())?;
        let (file, place) = self.place(range);
        let written = file.text().get(place.range())?;
        // Inside a macro's body, what stands in the file is the whole call of the macro.
        let is_from = |token: Option<&Token>, inner: &Token| {
            token.is_some_and(|outer| {
                outer.is_expanded && inner.is_expanded && outer.place == inner.place
            })
        };
        let all = self.tokens.all();
        let is_inside_macro = is_from(all.get((range.start as usize).wrapping_sub(1)), &tokens[0])
            || is_from(all.get(range.end as usize), &tokens[tokens.len() - 1]);
        let text = if is_inside_macro && written.contains('(') {
            spell(&tokens[..tokens.len().min(MAX_QUOTED_BYTES + 1)])
        } else {
            written
                .split_whitespace()
                .take(MAX_QUOTED_BYTES)
                .collect::<SmallVec<[_; 16]>>()
                .join(" ")
        };
        (text.len() <= MAX_QUOTED_BYTES).then(|| text.into())
    }
}
