//! Tables that fit the terminal. In a file or pipe nothing is cut.

use std::cmp::Reverse;
use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::View;
use super::style::{Tone, sentence};

const GAP: &str = "  ";

#[derive(Clone, Debug, Default)]
pub struct Column {
    title: String,
    is_right: bool,
    /// The least width that its text may be cut to.
    least: Option<usize>,
    keeps_end: bool,
    drop_rank: u8,
}

impl Column {
    pub fn left(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn right(title: impl Into<String>) -> Self {
        Self { is_right: true, ..Self::left(title) }
    }

    /// Its text may be cut, down to `width` columns.
    pub fn shrinks_to(self, width: usize) -> Self {
        Self { least: Some(width), ..self }
    }

    /// It is cut at the start, as suits a path.
    pub fn keeping_end(self) -> Self {
        Self { keeps_end: true, ..self }
    }

    /// It is left out if cutting is not enough; the highest `rank` goes first.
    pub fn optional(self, rank: u8) -> Self {
        Self { drop_rank: rank, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    text: String,
    tone: Tone,
}

impl Cell {
    /// Control characters in `text` are made harmless.
    pub fn new(text: impl AsRef<str>, tone: Tone) -> Self {
        Self { text: sentence(text.as_ref()), tone }
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(text, Tone::Plain)
    }
}

enum Line {
    Row(Vec<Cell>),
    Heading(String),
}

/// A column whose cells are all empty is left out.
pub struct Table {
    columns: Vec<Column>,
    lines: Vec<Line>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), lines: Vec::new() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.lines.push(Line::Row(cells.into_iter().map(Into::into).collect()));
    }

    /// A line across all columns that names the rows below it.
    pub fn heading(&mut self, text: &str) {
        self.lines.push(Line::Heading(sentence(text)));
    }

    pub fn write(&self, out: &mut dyn Write, view: View) -> io::Result<()> {
        let widths = self.widths(view.width.unwrap_or(usize::MAX));
        let titles: Vec<Cell> =
            self.columns.iter().map(|column| Cell::new(&column.title, Tone::Strong)).collect();
        self.write_row(out, &titles, &widths, view)?;
        for line in &self.lines {
            match line {
                Line::Row(cells) => self.write_row(out, cells, &widths, view)?,
                Line::Heading(text) => {
                    let text = cut(text, view.width.unwrap_or(usize::MAX), true);
                    writeln!(out, "{}", view.paint(Tone::Accent, &text))?;
                }
            }
        }
        Ok(())
    }

    fn write_row(
        &self,
        out: &mut dyn Write,
        cells: &[Cell],
        widths: &[usize],
        view: View,
    ) -> io::Result<()> {
        let mut line = String::new();
        for ((cell, column), &width) in cells.iter().zip(&self.columns).zip(widths) {
            if width > 0 {
                let text = cut(&cell.text, width, column.keeps_end);
                let padding = " ".repeat(width.saturating_sub(text.width()));
                let text = view.paint(cell.tone, &text);
                line.extend(if column.is_right { [padding, text] } else { [text, padding] });
                line.push_str(GAP);
            }
        }
        writeln!(out, "{}", line.trim_end())
    }

    fn natural_widths(&self) -> Vec<usize> {
        let mut widths = vec![0; self.columns.len()];
        for line in &self.lines {
            let Line::Row(cells) = line else { continue };
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = cell.text.width().max(*width);
            }
        }
        for (width, column) in widths.iter_mut().zip(&self.columns).filter(|(w, _)| **w > 0) {
            *width = column.title.width().max(*width);
        }
        widths
    }

    /// 0 for a column that is left out.
    fn widths(&self, room: usize) -> Vec<usize> {
        let total = |widths: &[usize]| {
            let shown = widths.iter().filter(|&&width| width > 0);
            shown.map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
        };
        let mut widths = self.natural_widths();
        let mut least: Vec<usize> = (widths.iter().zip(&self.columns))
            .map(|(&width, column)| column.least.map_or(width, |least| least.min(width)))
            .collect();
        let mut optional: Vec<usize> =
            (0..widths.len()).filter(|&index| self.columns[index].drop_rank > 0).collect();
        optional.sort_by_key(|&index| Reverse(self.columns[index].drop_rank));
        for index in optional {
            if total(&least) > room {
                (widths[index], least[index]) = (0, 0);
            }
        }
        for _ in room..total(&widths) {
            let loosest = (0..widths.len()).max_by_key(|&index| widths[index] - least[index]);
            let Some(index) = loosest.filter(|&index| widths[index] > least[index]) else { break };
            widths[index] -= 1;
        }
        widths
    }
}

/// At most `width` columns of `text`, with an ellipsis where the rest was.
fn cut(text: &str, width: usize, keeps_end: bool) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    if keeps_end {
        let kept: Vec<char> = text.chars().rev().take_while(fits).collect();
        std::iter::once('…').chain(kept.into_iter().rev()).collect()
    } else {
        text.chars().take_while(fits).chain(['…']).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_before_columns_are_dropped() {
        let mut table = Table::new([
            Column::left("name").shrinks_to(5),
            Column::right("n"),
            Column::left("empty"),
            Column::left("more").optional(1),
        ]);
        table.row(["0123456789", "123", "", "x"]);
        assert_eq!(table.widths(80), [10, 3, 0, 4]);
        assert_eq!(table.widths(17), [6, 3, 0, 4]);
        assert_eq!(table.widths(15), [10, 3, 0, 0]);
        assert_eq!(table.widths(3), [5, 3, 0, 0]);
    }

    #[test]
    fn wide_characters_count_twice() {
        assert_eq!([cut("日本語です", 6, false), cut("a/b/c.ptx", 6, true)], ["日本…", "…c.ptx"]);
    }
}
