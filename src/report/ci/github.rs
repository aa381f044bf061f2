//! `--format github`: workflow commands, which GitHub Actions turns into annotations.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::{checkout_path, story, unchecked_message};
use crate::engine::Outcome;
use crate::model::{Gravity, Severity};
use crate::report::style::printable;
use crate::report::{View, place, summary};
use crate::source::Location;

pub fn write(out: &mut dyn Write, outcome: &Outcome, view: View) -> io::Result<()> {
    // GitHub keeps only the first annotations of a step.
    let mut findings: Vec<_> = outcome.diagnostics.iter().collect();
    findings.sort_by_key(|found| Reverse(found.severity));
    for found in findings {
        // The log shows the message alone, so it names the place too.
        let message = format!("{}: {}", place::written(&found.location), story(found));
        annotate(out, found.severity, found.rule, found.location.shown(), &message)?;
    }
    for entry in summary::without_finding(outcome) {
        let level = if entry.gravity == Gravity::Failed { Severity::Error } else { Severity::Note };
        let place = Location::whole(entry.file.clone());
        annotate(out, level, "unchecked", &place, &unchecked_message(entry))?;
    }
    writeln!(out, "{}", summary::line(outcome, View { color: false, ..view }))
}

fn annotate(
    out: &mut dyn Write,
    severity: Severity,
    rule: &str,
    place: &Location,
    message: &str,
) -> io::Result<()> {
    let command = if severity == Severity::Note { "notice" } else { severity.name() };
    let file = property(&printable(&checkout_path(&place.file)));
    write!(out, "::{command} title=ptxlint ({rule}),file={file}")?;
    if let Some(range) = place.range {
        write!(out, ",line={},endLine={}", range.start.line, range.end.line)?;
        // Columns are allowed on a single line only.
        if range.start.line == range.end.line {
            write!(out, ",col={},endColumn={}", range.start.column, range.end.column)?;
        }
    }
    writeln!(out, "::{}", data(message))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
