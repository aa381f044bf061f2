//! Text that is put together from parts of files, such as a script's string or a notebook's cells.

use std::ops::Range;
use std::sync::Arc;

use super::{Location, SourceFile, Span};

#[derive(Clone, Debug, Default)]
pub struct Assembly {
    text: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
pub(super) struct Piece {
    /// In the assembled text.
    here: Span,
    file: Arc<SourceFile<'static>>,
    /// If it is as long as `here`, they match byte for byte. Otherwise it stands for all of it.
    there: Span,
}

impl PartialEq for Assembly {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Piece {
    /// What stands for a part of this piece.
    fn origin_of(&self, part: Range<usize>) -> Span {
        let (here, there) = (self.here.range(), self.there.range());
        if here.len() != there.len() {
            return self.there;
        }
        let moved = |offset: usize| offset.clamp(here.start, here.end) - here.start + there.start;
        Span::new(moved(part.start), moved(part.end))
    }
}

/// The pieces that a stretch touches, and at least one if there is any.
fn touched(pieces: &[Piece], part: Range<usize>) -> &[Piece] {
    let first = pieces
        .partition_point(|it| it.here.range().end <= part.start)
        .min(pieces.len().saturating_sub(1));
    let end = pieces.partition_point(|it| it.here.range().start < part.end);
    &pieces[first..end.max(first + 1).min(pieces.len())]
}

fn origin(pieces: &[Piece], part: Range<usize>) -> Option<(&Arc<SourceFile<'static>>, Span)> {
    let touched = touched(pieces, part.clone());
    let (first, last) = (touched.first()?, touched.last()?);
    let (start, end) = (first.origin_of(part.clone()), last.origin_of(part));
    let is_in_order = Arc::ptr_eq(&first.file, &last.file) && start.start <= end.end;
    Some((&first.file, if is_in_order { Span { start: start.start, end: end.end } } else { start }))
}

pub(super) fn locate(pieces: &[Piece], span: Span) -> Option<Location> {
    origin(pieces, span.range()).map(|(file, span)| file.locate(span))
}

impl Assembly {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Appends text that stands for a stretch of a file.
    pub fn push(&mut self, text: &str, file: &Arc<SourceFile<'static>>, there: Span) {
        if !text.is_empty() {
            let here = Span::new(self.text.len(), self.text.len() + text.len());
            self.pieces.push(Piece { here, file: file.clone(), there });
            self.text.push_str(text);
        }
    }

    /// Appends text that stands for a part of `other`.
    pub fn push_like(&mut self, text: &str, other: &Self, part: Range<usize>) {
        if let Some((file, there)) = origin(&other.pieces, part) {
            self.push(text, file, there);
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.append_part(other, 0..other.text.len());
    }

    pub fn append_part(&mut self, other: &Self, part: Range<usize>) {
        for piece in touched(&other.pieces, part.clone()) {
            let shared =
                piece.here.range().start.max(part.start)..piece.here.range().end.min(part.end);
            self.push(
                other.text.get(shared.clone()).unwrap_or_default(),
                &piece.file,
                piece.origin_of(shared),
            );
        }
    }

    /// A file whose places are those that its parts came from.
    pub fn into_file(self, name: Arc<str>) -> SourceFile<'static> {
        SourceFile::new(name, self.text).with_pieces(self.pieces)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_leads_back_through_copies_and_replacements() {
        let script = Arc::new(SourceFile::new("a.py", "s = '''\nx = %d;\ny;'''".to_owned()));
        let mut literal = Assembly::default();
        literal.push("\nx = %d;\ny;", &script, Span::new(7, 18));
        let mut filled = Assembly::default();
        filled.append_part(&literal, 0..5);
        filled.push_like("1024", &literal, 5..7);
        filled.append_part(&literal, 7..11);
        let file = filled.into_file("a.py".into());
        let place = |word: &str| {
            let start = file.text().find(word).unwrap();
            file.locate(Span::new(start, start + word.len())).to_string()
        };
        assert_eq!([place("x"), place("24"), place("y")], ["a.py:2:1", "a.py:2:5", "a.py:3:1"]);
    }
}
