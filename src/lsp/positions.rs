//! Between the protocol's positions and byte offsets.

use gen_lsp_types as lsp;

use crate::source::{self, Position, SourceFile};

/// What the protocol's `character` counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
    Utf32,
}

impl Encoding {
    pub const ALL: [Self; 3] = [Self::Utf8, Self::Utf16, Self::Utf32];

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "utf-8",
            Self::Utf16 => "utf-16",
            Self::Utf32 => "utf-32",
        }
    }

    fn units(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
            Self::Utf32 => 1,
        }
    }

    /// A position past the end of its line, or of the file, means that end.
    pub fn offset(self, file: &SourceFile, position: lsp::Position) -> usize {
        let line = file.line_span(position.line.saturating_add(1)).range();
        let mut units = 0;
        let reaches = |&(_, character): &(usize, char)| {
            units += self.units(character);
            units > position.character as usize
        };
        let found = file.text()[line.clone()].char_indices().find(reaches);
        found.map_or(line.end, |(offset, _)| line.start + offset)
    }

    pub fn position(self, file: &SourceFile, offset: usize) -> lsp::Position {
        let Position { line, column } = file.position(offset);
        let before = &file.text()[file.offset(Position::new(line, 1))..offset];
        let character = match before.len() == column as usize - 1 {
            true => before.len(),
            false => before.chars().map(|character| self.units(character)).sum(),
        };
        lsp::Position { line: line - 1, character: character as u32 }
    }

    pub fn span(self, file: &SourceFile, bytes: std::ops::Range<usize>) -> lsp::Range {
        lsp::Range { start: self.position(file, bytes.start), end: self.position(file, bytes.end) }
    }

    /// The range that an analysis gave.
    pub fn range(self, file: &SourceFile, range: source::Range) -> lsp::Range {
        // The analysis does not see a byte order mark that the editor left in its buffer.
        let offset = |at: Position| {
            let hidden = u32::from(at.line == 1 && file.text().starts_with('\u{feff}'));
            file.offset(Position::new(at.line, at.column.saturating_add(hidden)))
        };
        self.span(file, offset(range.start)..offset(range.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_encoding_counts_its_own_units() {
        let file = SourceFile::new("f", "a\r\né😀x\r\n");
        let x = file.text().find('x').unwrap();
        for (encoding, character) in Encoding::ALL.into_iter().zip([6, 3, 2]) {
            let position = lsp::Position { line: 1, character };
            assert_eq!(
                (encoding.position(&file, x), encoding.offset(&file, position)),
                (position, x)
            );
            assert_eq!(encoding.offset(&file, lsp::Position { line: 1, character: 99 }), x + 1);
            assert_eq!(
                encoding.offset(&file, lsp::Position { line: u32::MAX, character: 1 }),
                x + 3
            );
        }
    }
}
