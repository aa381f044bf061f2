//! A file cut into directives and the runs of text between them.
//!
//! An outline is made once for each text, whichever files include it and on whichever thread. Each
//! run remembers what it expanded to, with the macros that this depended on.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use ustr::Ustr;
use xxhash_rust::xxh3::Xxh3;

use super::lexer::{Kind, Token, lexemes};
use super::macros::{Macro, Macros};
use crate::memo::Memo;
use crate::source::{SourceFile, Span};

/// Expansions that one run keeps. It has one for each way in which its macros are defined.
const MAX_EXPANSIONS: usize = 8;

/// Starts the name of each macro that tells which architecture is being compiled for.
pub const ARCH_PREFIX: &str = "__CUDA_ARCH";

#[derive(Debug)]
pub struct Outline {
    pub file: Arc<SourceFile<'static>>,
    pub segments: Vec<Segment>,
    /// The name in an `#ifndef` that encloses the whole file.
    pub guard: Option<Ustr>,
    /// The start of a comment that never ends.
    pub open_comment: Option<Span>,
    /// It names `__CUDA_ARCH__` or the like, so the passes of the compiler may see it differently.
    pub names_arch: bool,
}

#[derive(Debug)]
pub enum Segment {
    Directive(Directive),
    Text(Run),
}

#[derive(Debug)]
pub struct Directive {
    /// The word after `#`.
    pub head: Token,
    pub rest: Box<[Token]>,
    /// For `#define`: the macro, or what is wrong with it.
    pub definition: OnceLock<Result<Arc<Macro>, &'static str>>,
}

#[derive(Debug, Default)]
pub struct Run {
    /// From the end of the token before it.
    pub span: Span,
    /// How many kernels and launches it spells out.
    pub kernels: u32,
    pub launches: u32,
    expansions: Mutex<Vec<Expansion>>,
}

#[derive(Debug)]
struct Expansion {
    /// Each name that was looked up, with the fingerprint of its macro.
    consulted: Vec<(Ustr, Option<u64>)>,
    piece: Arc<Piece>,
    /// The tokens that it took, which count against the limit each time.
    cost: usize,
}

/// Expanded text whose tokens all have their places in one file.
#[derive(Debug)]
pub struct Piece {
    pub file: Arc<SourceFile<'static>>,
    pub tokens: Box<[Token]>,
    /// Equal for two pieces that have the same tokens from the same places.
    pub fingerprint: u128,
    /// The brackets that it closes or opens without their partners, as positions in `tokens`.
    pub unmatched: Box<[u32]>,
}

impl Piece {
    pub fn new(file: &Arc<SourceFile<'static>>, tokens: Vec<Token>) -> Self {
        let mut hasher = Xxh3::new();
        (file.name(), file.fingerprint()).hash(&mut hasher);
        let mut unmatched: Vec<u32> = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            hasher.write_u64(token.text.precomputed_hash());
            hasher.write_u32(token.place.start);
            let opener = match token.text.as_str() {
                "(" | "{" => "",
                ")" => "(",
                "}" => "{",
                _ => continue,
            };
            if unmatched.pop_if(|last| tokens[*last as usize].is(opener)).is_none() {
                unmatched.push(index as u32);
            }
        }
        let fingerprint = hasher.digest128();
        Self { file: file.clone(), tokens: tokens.into(), fingerprint, unmatched: unmatched.into() }
    }
}

impl Run {
    /// What it expands to under these macros and at what cost, if that has been worked out before.
    pub fn recall(&self, macros: &Macros) -> Option<(Arc<Piece>, usize)> {
        let expansions = self.expansions.lock().unwrap_or_else(PoisonError::into_inner);
        let is_current = |(name, then): &(Ustr, Option<u64>)| {
            macros.get(name).map(|now| now.fingerprint) == *then
        };
        let found = expansions.iter().find(|known| known.consulted.iter().all(is_current))?;
        Some((found.piece.clone(), found.cost))
    }

    pub fn remember(&self, consulted: Vec<(Ustr, Option<u64>)>, piece: Arc<Piece>, cost: usize) {
        let mut expansions = self.expansions.lock().unwrap_or_else(PoisonError::into_inner);
        expansions.truncate(MAX_EXPANSIONS - 1);
        expansions.insert(0, Expansion { consulted, piece, cost });
    }
}

impl Outline {
    /// The outline that is still in use for this text, or a new one.
    pub fn shared(file: &Arc<SourceFile<'static>>) -> Arc<Self> {
        static IN_USE: LazyLock<Memo<(Arc<str>, u128), Outline>> = LazyLock::new(Memo::default);
        IN_USE.get_or_make((file.name().clone(), file.fingerprint()), || Self::new(file))
    }

    fn new(file: &Arc<SourceFile<'static>>) -> Self {
        let text = file.text();
        let (mut segments, mut open_comment) = (Vec::new(), None);
        let (mut run, mut passed) = (None::<Run>, 0);
        let is_whole = |span: Span| !text[span.start as usize..].starts_with("/*");
        let mut rest = lexemes(text, 0)
            .take_while(|next| {
                open_comment = Some(next.span).filter(|span| !is_whole(*span));
                open_comment.is_none()
            })
            .peekable();
        while let Some(lexeme) = rest.next() {
            let word = &text[lexeme.span.range()];
            if lexeme.starts_line && word == "#" {
                segments.extend(run.take().map(Segment::Text));
                let line = std::iter::from_fn(|| rest.next_if(|next| !next.starts_line));
                let line: Vec<Token> = line.map(|lexeme| lexeme.intern(text)).collect();
                passed = line.last().map_or(lexeme.span.end, |last| last.place.end);
                if let Some((&head, rest)) = line.split_first() {
                    let directive =
                        Directive { head, rest: rest.into(), definition: OnceLock::new() };
                    segments.push(Segment::Directive(directive));
                }
            } else {
                let run = run.get_or_insert_default();
                run.span = Span { start: passed, end: lexeme.span.end };
                run.kernels += u32::from(word == "__global__");
                run.launches += u32::from(word == "<<<");
            }
        }
        segments.extend(run.map(Segment::Text));
        let names_arch = memchr::memmem::find(text.as_bytes(), ARCH_PREFIX.as_bytes()).is_some();
        Self { file: file.clone(), guard: guard_of(&segments), segments, open_comment, names_arch }
    }
}

fn guard_of(segments: &[Segment]) -> Option<Ustr> {
    let [Segment::Directive(first), inner @ .., Segment::Directive(last)] = segments else {
        return None;
    };
    let mut depth = 0_u32;
    for segment in inner {
        let Segment::Directive(directive) = segment else { continue };
        match directive.head.text.as_str() {
            "if" | "ifdef" | "ifndef" => depth += 1,
            "endif" => depth = depth.checked_sub(1)?,
            "else" | "elif" | "elifdef" | "elifndef" if depth == 0 => return None,
            _ => {}
        }
    }
    match &*first.rest {
        [name] if first.head.is("ifndef") && last.head.is("endif") && name.kind == Kind::Name => {
            Some(name.text)
        }
        _ => None,
    }
}
