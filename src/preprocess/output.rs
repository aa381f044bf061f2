//! The expanded text, and the way from it back to the files.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::Texts;
use super::lexer::{Token, is_word};
use crate::source::{Location, SourceFile, Span};

/// A part is cut at the first chance once it is this long.
const PART_BYTES: usize = 8 << 10;
/// After a `;` or `}`, these can only start a declaration.
const OPENERS: [&str; 5] = ["__global__", "__device__", "template", "static", "void"];

/// A stretch of the output, from `start` to the next piece.
#[derive(Clone, Copy, Debug)]
struct Piece {
    start: u32,
    file: u32,
    place: Span,
    /// It is the text at `place`, byte for byte. Otherwise `place` is the call of a macro.
    is_copy: bool,
}

#[derive(Debug, Default)]
pub struct Expanded {
    pub text: String,
    pieces: Vec<Piece>,
    /// The pieces before which the text can be cut, between two declarations.
    cuts: Vec<usize>,
    files: Vec<Arc<SourceFile<'static>>>,
}

impl Expanded {
    /// Where a stretch of `text` was written: for a macro's body, at the macro's call.
    pub fn locate(&self, span: Span) -> Location {
        let (file, place) = self.place(span);
        file.locate(place)
    }

    /// What was written there.
    pub fn written(&self, span: Span) -> &str {
        let (file, place) = self.place(span);
        file.text().get(place.range()).unwrap_or_default()
    }

    fn place(&self, span: Span) -> (&SourceFile<'static>, Span) {
        let Some((file, first)) = self.byte(span.start) else {
            return (&self.files[0], Span::default());
        };
        let last = self.byte(span.end.saturating_sub(1)).filter(|last| last.0 == file);
        let end = last.map_or(first.end, |last| last.1.end.max(first.end));
        (&self.files[file as usize], Span { start: first.start, end })
    }

    fn byte(&self, offset: u32) -> Option<(u32, Span)> {
        let index = self.pieces.partition_point(|piece| piece.start <= offset);
        let piece = self.pieces.get(index.saturating_sub(1))?;
        let Span { start, end } = piece.place;
        let at = start.saturating_add(offset.saturating_sub(piece.start)).min(end - 1);
        Some((
            piece.file,
            if piece.is_copy { Span { start: at, end: at + 1 } } else { piece.place },
        ))
    }

    /// The files that were read, the first one first.
    pub fn files(&self) -> impl Iterator<Item = &Arc<SourceFile<'static>>> {
        self.files.iter()
    }

    /// Cut at the includes, so that a header comes out the same wherever it is included, and now
    /// and then before a function, so that threads can share a long file.
    pub fn parts(&self) -> impl Iterator<Item = Expanded> {
        let ends = self.cuts.iter().copied().chain([self.pieces.len()]);
        let ranges = [0].into_iter().chain(self.cuts.iter().copied()).zip(ends);
        ranges.filter(|(first, end)| first < end).map(|(first, end)| {
            let start = self.pieces[first].start;
            let stop = self.pieces.get(end).map_or(self.text.len(), |next| next.start as usize);
            let mut used = Vec::new();
            let pieces = self.pieces[first..end].iter().map(|piece| {
                let file = used.iter().rposition(|&file| file == piece.file).unwrap_or_else(|| {
                    used.push(piece.file);
                    used.len() - 1
                });
                Piece { start: piece.start - start, file: file as u32, ..*piece }
            });
            Expanded {
                text: self.text[start as usize..stop].trim_end().to_owned(),
                pieces: pieces.collect(),
                cuts: Vec::new(),
                files: used.iter().map(|&file| self.files[file as usize].clone()).collect(),
            }
        })
    }

    /// Equal for two parts that have the same text from the same places.
    pub fn fingerprint(&self) -> u128 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        self.text.hash(&mut hasher);
        self.files.iter().for_each(|file| (file.name(), file.fingerprint()).hash(&mut hasher));
        self.pieces.iter().for_each(|piece| hasher.write_u32(piece.place.start));
        hasher.digest128()
    }
}

#[derive(Default)]
pub struct Writer {
    written: Expanded,
    last: Option<Token>,
    open_brackets: i64,
    wants_cut: bool,
    part_start: usize,
    wants_line: bool,
}

impl Writer {
    pub fn cut(&mut self) {
        let ends_declaration = self.last.is_some_and(|last| last.is(b';') || last.is(b'}'));
        self.wants_cut = self.open_brackets == 0 && ends_declaration;
    }

    pub fn break_line(&mut self) {
        self.wants_line = true;
    }

    pub fn push(&mut self, texts: &Texts, token: Token) {
        let spelling = texts.of(&token);
        let is_long = self.written.text.len() - self.part_start > PART_BYTES;
        if token.starts_line && is_long && !self.wants_cut && OPENERS.contains(&spelling) {
            self.cut();
        }
        let is_copy = token.buffer == token.file && token.spelling == token.place;
        self.open_brackets += i64::from(token.is(b'{')) - i64::from(token.is(b'}'));
        let last = self.last.replace(token);
        let Expanded { text, pieces, cuts, .. } = &mut self.written;
        if std::mem::take(&mut self.wants_cut) {
            cuts.push(pieces.len());
            self.part_start = text.len();
        } else if let Some(piece) = pieces.last_mut().filter(|piece| piece.is_copy && is_copy) {
            let file = texts.files[token.file as usize].text();
            let gap = file.get(piece.place.end as usize..token.place.start as usize);
            let is_blank = |gap: &&str| gap.bytes().all(|byte| b" \t\r\n".contains(&byte));
            if let Some(gap) = gap.filter(|_| piece.file == token.file).filter(is_blank) {
                text.extend([gap, spelling]);
                piece.place.end = token.place.end;
                return;
            }
        }
        let is_adjacent = last.is_some_and(|last| {
            last.buffer == token.buffer && last.spelling.end == token.spelling.start
        });
        if std::mem::take(&mut self.wants_line) || token.starts_line {
            text.push('\n');
        } else if token.follows_space || (!is_adjacent && would_fuse(text, spelling)) {
            text.push(' ');
        }
        let piece =
            Piece { start: text.len() as u32, file: token.file, place: token.place, is_copy };
        let is_same_call = pieces.last().is_some_and(|last| {
            !is_copy && !last.is_copy && (last.file, last.place) == (piece.file, piece.place)
        });
        if !is_same_call || cuts.last() == Some(&pieces.len()) {
            pieces.push(piece);
        }
        text.push_str(spelling);
    }

    pub fn finish(self, files: Vec<Arc<SourceFile<'static>>>) -> Expanded {
        Expanded { text: self.written.text + "\n", files, ..self.written }
    }
}

fn would_fuse(before: &str, after: &str) -> bool {
    let (Some(left), Some(right)) = (before.bytes().last(), after.bytes().next()) else {
        return false;
    };
    (is_word(left) && is_word(right))
        || (left == right && b"+-<>&|/".contains(&left))
        || (left, right) == (b'/', b'*')
}
