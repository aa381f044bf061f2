//! One finding, drawn by miette with the lines that it points at.

use std::fmt;
use std::io::{self, Write};

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, SourceCode};

use super::View;
use super::excerpt::{Excerpt, Mark};
use super::place::{self, input_of};
use super::style::{Tone, printable, sentence, wrapped};
use crate::model::{Diagnostic, Severity};
use crate::source::Location;
use crate::text::{clipped, counted};

const MAX_RELATED: usize = 12;
const MAX_HELP_CHARACTERS: usize = 4000;
const PIPE_COLUMNS: usize = 130;
/// What miette puts before a source line and before the help.
const GUTTER_COLUMNS: usize = 14;
const HELP_INDENT: usize = "  help: ".len();

pub fn write_diagnostic(out: &mut dyn Write, found: &Diagnostic, view: View) -> io::Result<()> {
    let mut theme =
        if view.color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    theme.characters.advice = "•".into();
    let handler = GraphicalReportHandler::new_themed(theme)
        .with_wrap_lines(false)
        .without_syntax_highlighting();
    let mut text = String::new();
    handler.render_report(&mut text, &Drawing::new(found, view)).map_err(io::Error::other)?;
    let input = input_of(found).map(|input| format!(" in {input}")).unwrap_or_default();
    writeln!(out, "{}{}", title(found, view), view.paint(Tone::Faint, &input))?;
    writeln!(out, "{}\n", text.trim_matches('\n'))
}

/// `error[rule-name]`.
pub(super) fn title(found: &Diagnostic, view: View) -> String {
    view.paint(found.severity.into(), &format!("{}[{}]", found.severity.name(), found.rule))
}

/// The help as lines of at most `width` columns.
pub(super) fn help_lines(help: &str, width: usize) -> Vec<String> {
    let help = clipped(help, MAX_HELP_CHARACTERS);
    help.lines().flat_map(|line| wrapped(&printable(line), width)).collect()
}

struct Drawing {
    severity: Severity,
    message: String,
    help: Option<String>,
    excerpt: Excerpt,
}

impl Drawing {
    fn new(found: &Diagnostic, view: View) -> Self {
        let related = found.related.iter().take(MAX_RELATED);
        let places = std::iter::once((&found.location, found.label.as_ref()))
            .chain(related.map(|label| (&label.location, Some(&label.text))));
        let (mut marks, mut lines) = (Vec::new(), vec![sentence(&found.message)]);
        for (location, text) in places {
            let (shown, text) = (place::shown(location), text.map(|text| sentence(text)));
            match shown.range.and_then(|range| Some((view.sources.quote(&shown.file)?, range))) {
                Some((file, range)) => marks.push(Mark { file, range, text }),
                None => lines.extend(without_snippet(&shown, text, found)),
            }
        }
        if found.related.len() > MAX_RELATED {
            let more = (found.related.len() - MAX_RELATED) as u64;
            lines.push(format!("{} left out", counted(more, "more place")));
        }
        // In a pipe the message stays on one line, where `grep` finds it.
        if let Some(width) = view.width {
            let width = width.saturating_sub(4).max(view.prose_width() - 4);
            lines = lines.iter().flat_map(|line| wrapped(line, width)).collect();
        }
        let help_width = view.prose_width() - HELP_INDENT;
        let columns =
            view.width.unwrap_or(PIPE_COLUMNS).clamp(view.prose_width(), 2 * PIPE_COLUMNS);
        Self {
            severity: found.severity,
            message: lines.join("\n"),
            help: found.help.as_ref().map(|help| help_lines(help, help_width).join("\n")),
            excerpt: Excerpt::new(&marks, columns - GUTTER_COLUMNS),
        }
    }
}

/// A place that has no lines to show, as a line under the message.
fn without_snippet(place: &Location, text: Option<String>, found: &Diagnostic) -> Option<String> {
    if place.range.is_none() && place.file == found.location.file {
        return text;
    }
    let text = text.map(|text| format!(": {text}")).unwrap_or_default();
    Some(format!("at {}{text}", printable(&place.to_string())))
}

impl fmt::Display for Drawing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Drawing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Drawing {}

impl miette::Diagnostic for Drawing {
    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
            Severity::Note => miette::Severity::Advice,
        })
    }

    fn help<'a>(&'a self) -> Option<Box<dyn fmt::Display + 'a>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.excerpt)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.excerpt.labels.iter().cloned()))
    }
}
