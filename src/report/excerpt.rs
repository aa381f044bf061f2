//! The few source lines that a finding points at, in the form that miette draws.
//!
//! miette takes one text for each diagnostic and draws whole lines. An excerpt joins lines from any
//! number of files, each cut to a window around its marks, and keeps their real line numbers.

use std::ops::Range;
use std::sync::Arc;

use miette::{LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

use super::style::stand_in;
use crate::source::{self, SourceFile};

/// Marks at most this many lines apart are drawn in one frame.
const MAX_GAP_LINES: u32 = 2;

/// A place to underline. The first one given is the finding's own.
pub struct Mark {
    pub file: Arc<SourceFile<'static>>,
    pub range: source::Range,
    pub text: Option<String>,
}

/// The bytes to underline: the part of `range` on its first line, or for a point from a line
/// table, the rest of the statement.
pub fn underlined(file: &SourceFile, range: source::Range) -> Range<usize> {
    let text = file.text();
    let line = file.line_span(range.start.line).range();
    let start = file.offset(range.start).clamp(line.start, line.end);
    let is_point = range.start == range.end;
    let mut end = if is_point { line.end } else { file.offset(range.end).clamp(start, line.end) };
    if is_point {
        let rest = &text.as_bytes()[start..end];
        let comment = memchr::memmem::find(rest, b"//").unwrap_or(rest.len());
        end = start + memchr::memchr(b';', &rest[..comment]).map_or(comment, |at| at + 1);
    }
    let marked = &text[start..end];
    if marked.trim().is_empty() {
        return start..start;
    }
    end - marked.trim_start().len()..start + marked.trim_end().len()
}

/// One line as it is drawn.
struct Row {
    file: Arc<SourceFile<'static>>,
    line: u32,
    /// The part of the file that it shows.
    window: Range<usize>,
    /// Its place in [`Excerpt::text`], without the line break.
    drawn: Range<usize>,
    /// Where the window starts in [`Excerpt::text`], after any ellipsis.
    content_start: usize,
    frame: usize,
}

#[derive(Default)]
pub struct Excerpt {
    text: String,
    rows: Vec<Row>,
    pub labels: Vec<LabeledSpan>,
    /// Each label's offset, and the column that it stands for.
    columns: Vec<(usize, u32)>,
}

impl Excerpt {
    /// Shows at most `room` characters of any line.
    pub fn new(marks: &[Mark], room: usize) -> Self {
        let mut excerpt = Self::default();
        for (frame, members) in frames(marks).into_iter().enumerate() {
            for index in members {
                excerpt.add(&marks[index], index == 0, frame, room);
            }
        }
        excerpt.part_underlines();
        excerpt
    }

    fn add(&mut self, mark: &Mark, is_primary: bool, frame: usize, room: usize) {
        let (bytes, line) = (underlined(&mark.file, mark.range), mark.range.start.line);
        let last = self.rows.last().filter(|row| row.frame == frame);
        let is_drawn = last.is_some_and(|row| {
            row.line == line && (row.window.start..=row.window.end).contains(&bytes.start)
        });
        if !is_drawn {
            for between in last.map_or(line, |row| row.line + 1)..line {
                self.add_row(&mark.file, between, None, frame, room);
            }
            self.add_row(&mark.file, line, Some(bytes.start), frame, room);
        }
        let row = &self.rows[self.rows.len() - 1];
        let place = |offset: usize| {
            let before = &mark.file.text()[row.window.start..offset.min(row.window.end)];
            row.content_start + drawn(before).map(char::len_utf8).sum::<usize>()
        };
        let span = place(bytes.start)..place(bytes.end);
        self.columns.push((span.start, mark.file.position(bytes.start).column));
        self.add_label(span, mark.text.clone(), is_primary);
    }

    /// miette garbles an underline that lies inside another, so each ends where the next starts.
    fn part_underlines(&mut self) {
        let starts: Vec<usize> = self.labels.iter().map(LabeledSpan::offset).collect();
        for label in &mut self.labels {
            let (start, end) = (label.offset(), label.offset() + label.len());
            let end = starts.iter().copied().filter(|&next| next > start).fold(end, usize::min);
            *label = labelled(start..end, label.label().map(str::to_owned), label.primary());
        }
    }

    /// Texts for one place share an underline.
    fn add_label(&mut self, span: Range<usize>, text: Option<String>, is_primary: bool) {
        if let Some(same) = self.labels.iter_mut().find(|label| label.offset() == span.start) {
            let mut texts: Vec<&str> = same.label().into_iter().chain(text.as_deref()).collect();
            texts.dedup();
            let joined = (!texts.is_empty()).then(|| texts.join("\n"));
            same.set_label(joined);
        } else {
            self.labels.push(labelled(span, text, is_primary));
        }
    }

    fn add_row(
        &mut self,
        file: &Arc<SourceFile<'static>>,
        line: u32,
        focus: Option<usize>,
        frame: usize,
        room: usize,
    ) {
        let whole = file.line_span(line).range();
        let window = window(file.text(), whole.clone(), focus.unwrap_or(whole.start), room);
        let start = self.text.len();
        self.text.extend((window.start > whole.start).then_some('…'));
        let content_start = self.text.len();
        self.text.extend(drawn(&file.text()[window.clone()]));
        self.text.extend((window.end < whole.end).then_some('…'));
        let drawn = start..self.text.len();
        self.text.push('\n');
        self.rows.push(Row { file: file.clone(), line, window, drawn, content_start, frame });
    }
}

fn labelled(span: Range<usize>, text: Option<String>, is_primary: bool) -> LabeledSpan {
    match is_primary {
        true => LabeledSpan::new_primary_with_span(text, span),
        false => LabeledSpan::new_with_span(text, span),
    }
}

/// miette expands tabs itself.
fn drawn(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| if c == '\t' { c } else { stand_in(c).unwrap_or(c) })
}

/// Up to `room` characters of `line`, from its start if that leaves enough of them after `focus`.
fn window(text: &str, line: Range<usize>, focus: usize, room: usize) -> Range<usize> {
    let forward = |from: usize| {
        text[from..line.end].char_indices().nth(room).map_or(line.end, |(at, _)| from + at)
    };
    let back = |count: usize| {
        text[line.start..focus].char_indices().nth_back(count).map(|(at, _)| line.start + at)
    };
    let is_far = forward(line.start) < line.end && back(room * 2 / 3).is_some();
    let start = back(room / 4).filter(|_| is_far).unwrap_or(line.start);
    start..forward(start)
}

/// Groups the marks that are close together, with the groups in the order of the story.
fn frames(marks: &[Mark]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..marks.len()).collect();
    order.sort_by_key(|&index| (marks[index].file.name(), marks[index].range.start));
    let is_close = |&a: &usize, &b: &usize| {
        marks[a].file.name() == marks[b].file.name()
            && marks[b].range.start.line - marks[a].range.start.line <= MAX_GAP_LINES
    };
    let mut frames: Vec<Vec<usize>> = order.chunk_by(is_close).map(<[usize]>::to_vec).collect();
    frames.sort_by_key(|members| members.iter().min().copied());
    frames
}

impl SourceCode for Excerpt {
    /// miette joins neighbouring labels into one frame unless their joint span is refused.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let row_at = |offset: usize| {
            self.rows.iter().position(|row| offset <= row.drawn.end).ok_or(MietteError::OutOfBounds)
        };
        let rows = &self.rows[row_at(span.offset())?..=row_at(span.offset() + span.len())?];
        if rows.windows(2).any(|two| two[0].frame != two[1].frame || two[0].line == two[1].line) {
            return Err(MietteError::OutOfBounds);
        }
        let (first, last) = (&rows[0], &rows[rows.len() - 1]);
        let bytes = first.drawn.start..last.drawn.end + 1;
        let column = self.columns.iter().find(|(offset, _)| *offset == span.offset());
        Ok(Box::new(MietteSpanContents::new_named(
            super::style::printable(first.file.name()).into_owned(),
            &self.text.as_bytes()[bytes.clone()],
            bytes.into(),
            first.line.saturating_sub(1) as usize,
            column.map_or(0, |(_, column)| *column as usize - 1),
            rows.len() + MAX_GAP_LINES as usize,
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Position;

    #[test]
    fn a_point_is_widened_to_its_statement() {
        let file = SourceFile::new("f", "  a = b; c();\r\n  if (x) { // why; not\n");
        let marked = |line, column| {
            let start = Position::new(line, column);
            &file.text()[underlined(&file, source::Range { start, end: start })]
        };
        assert_eq!([marked(1, 1), marked(1, 10), marked(2, 1)], ["a = b;", "c();", "if (x) {"]);
        assert_eq!([marked(1, 99), marked(9, 1)], ["", ""]);
    }
}
