//! Findings for a person: the worst come last, next to the summary, where the eye lands.

use std::cmp::Reverse;
use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use super::diagnostic::{help_lines, write_diagnostic};
use super::style::Tone;
use super::{View, concise, summary};
use crate::engine::Outcome;
use crate::model::{Diagnostic, Severity};
use crate::text::counted;

const MAX_DRAWN: usize = 50;
const MAX_NOTES: usize = 20;

pub fn write(out: &mut dyn Write, outcome: &Outcome, view: View) -> io::Result<()> {
    let (notes, faults): (Vec<_>, Vec<_>) =
        outcome.diagnostics.iter().partition(|found| found.severity == Severity::Note);
    let (notes, faults) = (chosen(&notes, MAX_NOTES), chosen(&faults, MAX_DRAWN));
    write_notes(out, &notes, view)?;
    faults.iter().try_for_each(|found| write_diagnostic(out, found, view))?;

    let left_out = outcome.diagnostics.len() - notes.len() - faults.len();
    if left_out > 0 {
        summary::write_counts(out, outcome, view)?;
        let count = counted(left_out as u64, "more finding");
        writeln!(out, "\n{count} not shown; `--format concise` lists every one.\n")?;
    }
    let was_drawn = |file| faults.iter().any(|d| d.rule == "unchecked" && d.location.file == file);
    let unchecked = summary::skipped(outcome).filter(|entry| !was_drawn(entry.file.clone()));
    summary::write_some_unchecked(out, unchecked.collect(), view)?;
    summary::write_coverage(out, outcome, view)?;
    writeln!(out, "{}", summary::line(outcome, view))
}

/// At most `limit` findings, by severity and then by place. Errors are taken before any warning,
/// and rules take turns, so that a noisy one hides no other.
fn chosen<'a>(findings: &[&'a Diagnostic], limit: usize) -> Vec<&'a Diagnostic> {
    let mut turns = FxHashMap::<_, usize>::default();
    let mut ranked: Vec<_> = (0..findings.len())
        .map(|index| {
            let found = findings[index];
            let turn = turns.entry((found.rule, found.severity)).or_default();
            *turn += 1;
            (Reverse(found.severity), *turn, index)
        })
        .collect();
    ranked.sort_unstable();
    ranked.truncate(limit);
    ranked.sort_unstable_by_key(|&(Reverse(severity), _, index)| (severity, index));
    ranked.into_iter().map(|(_, _, index)| findings[index]).collect()
}

/// One line each, with a rule's help the first time that it appears.
fn write_notes(out: &mut dyn Write, notes: &[&Diagnostic], view: View) -> io::Result<()> {
    let mut explained = FxHashSet::default();
    for note in notes {
        writeln!(out, "{}", concise::line(note, view))?;
        if let Some(help) = note.help.as_ref().filter(|_| explained.insert(note.rule)) {
            for line in help_lines(help, view.prose_width() - 2) {
                writeln!(out, "  {}", view.paint(Tone::Faint, &line))?;
            }
        }
    }
    if notes.is_empty() { Ok(()) } else { writeln!(out) }
}
