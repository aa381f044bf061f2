//! Markdown for pull-request comments and editors.

use std::io::{self, Write};

use super::names::Names;
use super::style::printable;
use super::{Entry, Listing, summary};
use crate::engine::Outcome;

/// The table of kernels, and under it what was not checked.
pub(super) fn write(out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
    if !listing.entries.is_empty() {
        writeln!(
            out,
            "| Kernel | File | Arch | Registers | Stack | Spills | Shared | Instructions \
             | Occupancy | Block | Limited by | Largest block |\n\
             |---|---|---|--:|--:|--:|--:|--:|--:|--:|---|--:|"
        )?;
        let names = listing.names();
        listing.entries.iter().try_for_each(|entry| writeln!(out, "| {} |", row(entry, &names)))?;
        writeln!(out, "\n{}\n", listing.legend().replace('~', "\\~"))?;
    }
    writeln!(out, "{}.", listing.extent())?;
    write_unchecked(out, listing.outcome)
}

pub(super) fn write_unchecked(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    if !outcome.unchecked.is_empty() {
        writeln!(out, "\nNot checked:\n")?;
    }
    summary::condensed(outcome.unchecked.iter()).iter().try_for_each(|entry| {
        let place = summary::place(&entry.file, entry.image.as_deref());
        writeln!(out, "- {}: {}", escaped(&place), escaped(&entry.reason))
    })
}

fn row(entry: &Entry, names: &Names) -> String {
    let mut cells = vec![names.of_kernel(entry.kernel), entry.place(), entry.arch()];
    cells.extend(entry.figures().map(|figure| figure.to_string()));
    cells.extend([
        entry.occupancy_text(),
        entry.occupancy.map(|found| found.threads.to_string()).unwrap_or_default(),
        entry.limiter().to_owned(),
        entry.largest_block_text(),
    ]);
    cells.iter().map(|cell| escaped(cell)).collect::<Vec<_>>().join(" | ")
}

/// A message, with what it has in backticks set as code. It suits a paragraph, not a table cell.
pub fn prose(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    // A name may hold a backtick of its own, and code must not end early or stay open.
    if parts.len().is_multiple_of(2) || text.contains("``") {
        return escaped(text);
    }
    let part = |(index, part): (usize, &&str)| match index % 2 {
        0 => escaped(part),
        _ => format!("`{}`", printable(part)),
    };
    parts.iter().enumerate().map(part).collect()
}

/// Text that stays text in a paragraph or a table cell: no markup, HTML, link or mention.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            // An escaped `@` would still notify someone.
            '@' => safe.push_str("@&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' => {
                safe.extend(['\\', character]);
            }
            _ => safe.push(character),
        }
    }
    safe
}
