//! A rule's Markdown page, laid out for a terminal.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::report::View;
use crate::report::style::{Tone, wrapped};
use crate::report::table::{Column, Table};

const INDENT: &str = "  ";

pub fn rendered(markdown: &str, view: View) -> String {
    let mut page = Page::default();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        page.take(event, view);
    }
    format!("{}\n", page.done.trim_end())
}

#[derive(Default)]
struct Page {
    done: String,
    /// The text of the block in hand.
    pending: String,
    /// What starts the next line, if that opens a list item.
    bullet: Option<String>,
    /// For each open list, the number of its next item if it is numbered.
    lists: Vec<Option<u64>>,
    /// The rows of the table in hand.
    rows: Vec<Vec<String>>,
}

impl Page {
    fn take(&mut self, event: Event, view: View) {
        match event {
            Event::Code(code) if view.color && self.rows.is_empty() => {
                self.pending += &view.paint(Tone::Accent, &code);
            }
            Event::Code(code) => self.pending += &format!("`{code}`"),
            Event::Text(text) | Event::InlineHtml(text) => self.pending += &text,
            Event::SoftBreak | Event::HardBreak => self.pending.push(' '),
            Event::Start(tag) => self.open(&tag, view),
            Event::End(tag) => self.close(tag, view),
            _ => {}
        }
    }

    fn open(&mut self, tag: &Tag, view: View) {
        match tag {
            Tag::List(first) => {
                self.flush(view);
                self.lists.push(*first);
            }
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                self.bullet = Some(number.map_or("- ".to_owned(), |number| {
                    *number += 1;
                    format!("{}. ", *number - 1)
                }));
            }
            Tag::CodeBlock(_) => self.flush(view),
            Tag::TableHead | Tag::TableRow => self.rows.push(Vec::new()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd, view: View) {
        match tag {
            TagEnd::Heading(_) => {
                self.done += &view.paint(Tone::Strong, &std::mem::take(&mut self.pending));
                self.done.push('\n');
            }
            TagEnd::Paragraph => {
                self.flush(view);
                self.done.push('\n');
            }
            TagEnd::Item => self.flush(view),
            TagEnd::List(_) => {
                self.lists.pop();
                if self.lists.is_empty() && !self.done.ends_with("\n\n") {
                    self.done.push('\n');
                }
            }
            TagEnd::CodeBlock => {
                let code = std::mem::take(&mut self.pending);
                self.add_verbatim(&code, 3);
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.pending);
                self.rows.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => self.add_table(view),
            _ => {}
        }
    }

    fn flush(&mut self, view: View) {
        let text = std::mem::take(&mut self.pending);
        if text.is_empty() {
            return;
        }
        let indent = INDENT.repeat(self.lists.len().max(1));
        let in_list = if self.lists.is_empty() { "" } else { INDENT };
        let mut start = self.bullet.take().unwrap_or_else(|| in_list.to_owned());
        for line in wrapped(&text, view.prose_width().saturating_sub(indent.len() + start.len())) {
            self.done += &format!("{indent}{start}{line}\n");
            start = " ".repeat(start.len());
        }
    }

    fn add_verbatim(&mut self, text: &str, depth: usize) {
        for line in text.lines() {
            self.done += format!("{}{line}", INDENT.repeat(depth)).trim_end();
            self.done.push('\n');
        }
        self.done.push('\n');
    }

    fn add_table(&mut self, view: View) {
        let mut rows = std::mem::take(&mut self.rows).into_iter();
        let mut table = Table::new(rows.next().into_iter().flatten().map(Column::left));
        rows.for_each(|row| table.row(row));
        let mut text = Vec::new();
        if table.write(&mut text, view).is_ok() {
            self.add_verbatim(&String::from_utf8_lossy(&text), 1);
        }
    }
}
