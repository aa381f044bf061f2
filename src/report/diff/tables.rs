//! A diff for people: in a terminal, and as a pull-request comment.

use std::io::{self, Write};

use super::change::{Direction, figure};
use super::{Diff, Row, Status};
use crate::figure::Figure;
use crate::model::name;
use crate::report::markdown::escaped;
use crate::report::style::{Tone, sentence};
use crate::report::table::{Cell, Column, Table};
use crate::report::{View, summary, wire};
use crate::rules::policy::Resource;
use crate::text::{clipped, counted, grouped, listed};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 60_000;
const MAX_UNCHECKED_LINES: usize = 10;
const ESTIMATE_NOTE: &str = "An estimate (~) and an exact figure are shown, but not compared.";

fn title(resource: Resource) -> &'static str {
    match resource {
        Resource::Registers => "regs",
        Resource::SpillBytes => "spills",
        Resource::StackBytes => "stack",
        Resource::SharedBytes => "shared",
        Resource::Instructions => "instrs",
        Resource::Occupancy => "occupancy",
    }
}

pub fn write_human(out: &mut dyn Write, diff: &Diff, view: View) -> io::Result<()> {
    if !diff.rows.is_empty() {
        let named = [Column::left(""), Column::left("kernel").shrinks_to(16), Column::left("arch")];
        let figures = Resource::ALL.map(|resource| Column::right(title(resource)));
        let file = Column::left("file").shrinks_to(12).keeping_end().optional(1);
        let mut table = Table::new(named.into_iter().chain(figures).chain([file]));
        for row in &diff.rows {
            table.row(cells(row).into_iter().map(|(text, tone)| Cell::new(text, tone)));
        }
        table.write(out, view)?;
        writeln!(out)?;
    }
    notes(diff).try_for_each(|note| writeln!(out, "{}", sentence(&note)))?;
    writeln!(out, "{}", conclusion(diff))
}

pub fn write_markdown(out: &mut dyn Write, diff: &Diff) -> io::Result<()> {
    let mut text = format!("### Kernel resources\n\n{}\n", escaped(&conclusion(diff)));
    if !diff.rows.is_empty() {
        let titles = Resource::ALL.map(title).join(" | ");
        let alignments = "--:|".repeat(Resource::ALL.len());
        text +=
            &format!("\n| | kernel | arch | {titles} | file |\n|---|---|---|{alignments}---|\n");
    }
    let notes: String =
        notes(diff).map(|note| format!("\n{}\n", escaped(&clipped(&note, 200)))).collect();
    for (index, row) in diff.rows.iter().enumerate() {
        let cells = cells(row).into_iter().map(|(text, tone)| match tone {
            Tone::Bad => format!("**{}**", escaped(&text)),
            _ => escaped(&clipped(&text, 200)),
        });
        let line = format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "));
        if text.len() + line.len() + notes.len() > MAX_MARKDOWN_BYTES {
            text += &format!("\n… and {} more.\n", grouped((diff.rows.len() - index) as u64));
            break;
        }
        text += &line;
    }
    write!(out, "{text}{notes}")
}

fn cells(row: &Row) -> Vec<(String, Tone)> {
    let status = match row.status() {
        _ if !row.failures.is_empty() => (format!("{}, fails", row.status().name()), Tone::Bad),
        Status::Worse => ("worse".to_owned(), Tone::Caution),
        Status::Better => ("better".to_owned(), Tone::Good),
        other => (other.name().to_owned(), Tone::Accent),
    };
    let arch_of = |kernel: &wire::Kernel| kernel.arch.clone().unwrap_or_default();
    let arch = match row.old.filter(|old| old.arch != row.kernel.arch) {
        Some(old) => format!("{} → {}", arch_of(old), arch_of(row.kernel)),
        None => arch_of(row.kernel),
    };
    let mut cells =
        vec![status, (name::short(&row.kernel.name), Tone::Strong), (arch, Tone::Plain)];
    cells.extend(Resource::ALL.map(|resource| figure_cell(row, resource)));
    cells.push((summary::place(&row.kernel.file, row.kernel.image.as_deref()), Tone::Faint));
    cells
}

fn figure_cell(row: &Row, resource: Resource) -> (String, Tone) {
    let unit = if resource == Resource::Occupancy { "%" } else { "" };
    let written = |figure: Figure| figure.written(|value| grouped(value) + unit);
    let Some(change) = row.changes.iter().find(|change| change.resource == resource) else {
        return (written(figure(resource, row.kernel)), Tone::Faint);
    };
    let tone = match change.direction() {
        Some(Direction::Worse) if change.is_proven() => Tone::Bad,
        Some(Direction::Worse) => Tone::Caution,
        Some(Direction::Better) => Tone::Good,
        None => Tone::Plain,
    };
    let before = row.old.map_or(String::new(), |_| format!("{} → ", written(change.old)));
    (before + &written(change.new), tone)
}

fn notes(diff: &Diff) -> impl Iterator<Item = String> {
    let mut changes = diff.rows.iter().flat_map(|row| &row.changes);
    let is_mixed = changes.any(|change| change.direction().is_none());
    let unchecked = diff.unchecked.iter().take(MAX_UNCHECKED_LINES).map(|entry| {
        let place = summary::place(&entry.file, entry.image.as_deref());
        format!("{place}: not checked: {}", entry.reason)
    });
    is_mixed.then(|| ESTIMATE_NOTE.to_owned()).into_iter().chain(unchecked)
}

/// `Compared 12 kernels: 1 worse, 2 added and 9 unchanged.`
fn conclusion(diff: &Diff) -> String {
    use Status::{Added, Better, Changed, Removed, Worse};
    let count = |status| diff.rows.iter().filter(|row| row.status() == status).count();
    let counts =
        [Worse, Better, Changed, Added, Removed].map(|status| (count(status), status.name()));
    let counts =
        counts.into_iter().chain([(diff.unchanged, "unchanged")]).filter(|(count, _)| *count > 0);
    let counts = listed(counts.map(|(count, name)| format!("{} {name}", grouped(count as u64))));
    let mut text = match diff.rows.len() + diff.unchanged {
        0 => "No kernel was compared.".to_owned(),
        total => format!("Compared {}: {counts}.", counted(total as u64, "kernel")),
    };
    if diff.failures() > 0 {
        let keys = diff.rows.iter().flat_map(|row| &row.failures);
        let keys = listed(keys.collect::<std::collections::BTreeSet<_>>());
        text += &format!(" {} failed on {keys}.", counted(diff.failures() as u64, "kernel"));
    }
    if !diff.unchecked.is_empty() {
        text += &format!(" {} not checked.", counted(diff.unchecked.len() as u64, "item"));
    }
    text
}
