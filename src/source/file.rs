//! A text file, and the way from byte offsets to lines and columns.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::assembly::{self, Piece};
use super::{Location, Position, Range};

/// A stretch of a text, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Self { start: narrow(start), end: narrow(end) }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Positions are kept at this interval, so finding one costs the same in a line of any length.
const MILESTONE_BYTES: usize = 256;

#[derive(Debug)]
pub struct SourceFile<'a> {
    name: Arc<str>,
    text: Cow<'a, str>,
    milestones: OnceLock<Vec<Position>>,
    fingerprint: OnceLock<u128>,
    has_lines: bool,
    /// Where its text came from, if it was put together from parts of other files.
    pieces: Option<Arc<[Piece]>>,
}

impl<'a> SourceFile<'a> {
    /// `name` is the path as reached from the argument given.
    pub fn new(name: impl Into<Arc<str>>, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            milestones: OnceLock::new(),
            fingerprint: OnceLock::new(),
            has_lines: true,
            pieces: None,
        }
    }

    /// Text from inside the binary `name`, whose lines mean nothing to the user.
    pub fn embedded(name: impl Into<Arc<str>>, text: impl Into<Cow<'a, str>>) -> Self {
        Self { has_lines: false, ..Self::new(name, text) }
    }

    /// Another text that stands for this one line by line.
    pub fn rewritten(&self, text: String) -> SourceFile<'static> {
        SourceFile {
            has_lines: self.has_lines,
            pieces: self.pieces.clone(),
            ..SourceFile::new(self.name.clone(), text)
        }
    }

    pub(super) fn with_pieces(self, pieces: Vec<Piece>) -> Self {
        Self { pieces: Some(pieces.into()), ..self }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Equal for two files with the same text.
    pub fn fingerprint(&self) -> u128 {
        *self.fingerprint.get_or_init(|| xxhash_rust::xxh3::xxh3_128(self.text.as_bytes()))
    }

    pub fn locate(&self, span: Span) -> Location {
        if let Some(origin) = self.pieces.as_ref().and_then(|pieces| assembly::locate(pieces, span))
        {
            return origin;
        }
        if !self.has_lines {
            return Location::whole(self.name.clone());
        }
        let range = Range {
            start: self.position(span.start as usize),
            end: self.position(span.end as usize),
        };
        Location::at(self.name.clone(), range)
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = offset.min(self.text.len());
        let index = offset / MILESTONE_BYTES;
        advance(self.milestones()[index], &self.text.as_bytes()[index * MILESTONE_BYTES..offset])
    }

    /// The byte offset of `position`; of the line's end if the line is shorter.
    pub fn offset(&self, position: Position) -> usize {
        let milestones = self.milestones();
        let index = milestones.partition_point(|&passed| passed < position).saturating_sub(1);
        let start = self.text.ceil_char_boundary(index * MILESTONE_BYTES);
        let mut at = milestones[index];
        for (offset, character) in self.text[start..].char_indices() {
            let ends_line = matches!(character, '\r' | '\n');
            if at >= position || (at.line == position.line && ends_line) {
                return start + offset;
            }
            at = match character {
                '\n' => Position::new(at.line + 1, 1),
                _ => Position::new(at.line, at.column + 1),
            };
        }
        self.text.len()
    }

    /// The bytes of a line, without its ending.
    pub fn line_span(&self, line: u32) -> Span {
        Span::new(self.offset(Position::new(line, 1)), self.offset(Position::new(line, u32::MAX)))
    }

    /// Does now what the first call of [`Self::locate`] would.
    pub fn index_lines(&self) {
        if self.has_lines {
            self.milestones();
        }
    }

    fn milestones(&self) -> &[Position] {
        self.milestones.get_or_init(|| {
            let start = Position::new(1, 1);
            let rest = self.text.as_bytes().chunks(MILESTONE_BYTES).scan(start, |at, chunk| {
                *at = advance(*at, chunk);
                Some(*at)
            });
            std::iter::once(start).chain(rest).collect()
        })
    }
}

fn advance(from: Position, bytes: &[u8]) -> Position {
    let characters =
        |bytes: &[u8]| bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count() as u32;
    match memchr::memrchr(b'\n', bytes) {
        Some(last) => Position::new(
            from.line + memchr::memchr_iter(b'\n', bytes).count() as u32,
            1 + characters(&bytes[last + 1..]),
        ),
        None => Position::new(from.line, from.column + characters(bytes)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_and_positions_agree_across_milestones() {
        let text = format!("a\n{}x\n\nlast", "é€".repeat(700));
        let file = SourceFile::new("f", text.as_str());
        for (offset, _) in text.char_indices() {
            assert_eq!(file.offset(file.position(offset)), offset);
        }
        assert_eq!(file.position(text.find('x').unwrap()), Position::new(2, 1401));
        assert_eq!(&text[file.line_span(4).range()], "last");
    }

    #[test]
    fn a_line_leaves_out_its_carriage_return() {
        let file = SourceFile::new("f", "one\r\ntwo\r\n");
        assert_eq!(&file.text()[file.line_span(2).range()], "two");
    }
}
