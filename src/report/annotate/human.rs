//! `annotate` in a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{Annotation, Shown};
use crate::report::style::{Tone, printable, sentence, wrapped};
use crate::report::{Listing, View, place, summary};
use crate::text::{clipped, counted};

const TITLES: [&str; 4] = ["line", "instrs", "regs", "spills"];
const TAB: &str = "    ";
/// However narrow the terminal, and however wide a pipe.
const TEXT_COLUMNS: std::ops::RangeInclusive<usize> = 30..=200;
const LEGEND: &str = "regs are the most that are live on a line, and ▲ is the peak. An access shows its cost and its \
                      ideal, in sectors or wavefronts for each request of a warp. ~ is an estimate, and ? unknown.";

pub fn write(
    out: &mut dyn Write,
    annotations: &[Annotation],
    listing: &Listing,
    view: View,
) -> io::Result<()> {
    for annotation in annotations {
        write_head(out, annotation, view)?;
        write_lines(out, annotation, view)?;
        writeln!(out)?;
    }
    if !annotations.is_empty() {
        write_prose(out, "", LEGEND, Tone::Faint, view)?;
    }
    let outcome = listing.outcome;
    summary::write_unchecked(out, outcome, view)?;
    let kernels = counted(annotations.len() as u64, "kernel");
    writeln!(out, "Annotated {kernels}.{}", summary::unchecked_count(outcome, view))
}

/// `lead` stands before the first line, and as many spaces before the others.
fn write_prose(
    out: &mut dyn Write,
    lead: &str,
    text: &str,
    tone: Tone,
    view: View,
) -> io::Result<()> {
    let (lead, indent) = (printable(lead), " ".repeat(lead.width()));
    let room = view.prose_width().saturating_sub(indent.len()).max(*TEXT_COLUMNS.start());
    for (index, line) in wrapped(&sentence(text), room).iter().enumerate() {
        let lead = if index == 0 { view.paint(Tone::Accent, &lead) } else { indent.clone() };
        writeln!(out, "{lead}{}", view.paint(tone, line))?;
    }
    Ok(())
}

fn write_head(out: &mut dyn Write, annotation: &Annotation, view: View) -> io::Result<()> {
    let entry = &annotation.entry;
    let arch = entry.kernel.arch.map(|arch| format!(" ({arch})")).unwrap_or_default();
    let name = view.paint(Tone::Strong, &sentence(&entry.kernel.short_name()));
    writeln!(out, "{name} in {}{arch}", entry.place())?;
    write_prose(out, "  ", &annotation.summary(), Tone::Plain, view)?;
    for highlight in annotation.highlights() {
        let lead = format!("  {}: ", annotation.name_of(highlight.position));
        write_prose(out, &lead, &highlight.text, Tone::Plain, view)?;
    }
    for step in annotation.what_if() {
        write_prose(out, "  what if: ", &step, Tone::Plain, view)?;
    }
    for caveat in annotation.caveats() {
        write_prose(out, "  ", &caveat, Tone::Faint, view)?;
    }
    Ok(())
}

fn gutter(annotation: &Annotation, shown: &Shown) -> [(String, Tone); 4] {
    let number = match (shown.position.line, shown.position.offset) {
        (Some(line), _) => line.to_string(),
        (None, Some(offset)) if !annotation.is_estimate => format!("{offset:#06x}"),
        (None, index) => index.unwrap_or(0).to_string(),
    };
    let count = |count: Option<u32>| count.map(|count| annotation.count(count)).unwrap_or_default();
    let registers = count(shown.row.and_then(|row| row.registers));
    let spills = shown
        .row
        .and_then(|row| row.spills)
        .map(|spills| spills.count())
        .filter(|&count| count > 0);
    [
        (number, Tone::Faint),
        (count(shown.row.and_then(|row| row.instructions)), Tone::Plain),
        if annotation.is_peak(&shown.position) {
            (format!("▲{registers}"), Tone::Caution)
        } else {
            (registers, Tone::Plain)
        },
        (count(spills), Tone::Caution),
    ]
}

fn write_lines(out: &mut dyn Write, annotation: &Annotation, view: View) -> io::Result<()> {
    let lines = annotation.shown(view.sources);
    let gutters: Vec<_> = lines.iter().map(|shown| gutter(annotation, shown)).collect();
    // A column with nothing in it is left out.
    let widths: [usize; 4] = std::array::from_fn(|column| {
        let widest = gutters.iter().map(|cells| cells[column].0.width()).max().unwrap_or(0);
        if widest == 0 { 0 } else { widest.max(TITLES[column].len()) }
    });
    let drawn = |cells: &[(String, Tone); 4]| {
        let shown = cells.iter().zip(widths).filter(|(_, width)| *width > 0);
        let cell = |((text, tone), width): (&(String, Tone), usize)| {
            format!(" {}{}", " ".repeat(width - text.width()), view.paint(*tone, text))
        };
        format!(" {} {}", shown.map(cell).collect::<String>(), view.paint(Tone::Faint, "│"))
    };
    let blank = drawn(&Default::default());
    let used = widths.iter().map(|width| width + 1).sum::<usize>() + 4;
    let room = view
        .width
        .map_or(usize::MAX, |width| width.saturating_sub(used))
        .clamp(*TEXT_COLUMNS.start(), *TEXT_COLUMNS.end());
    let mut file = None;
    for (shown, cells) in lines.iter().zip(&gutters) {
        if file.replace(&shown.position.file) != Some(&shown.position.file) {
            let titles = drawn(&TITLES.map(|title| (title.to_owned(), Tone::Faint)));
            writeln!(
                out,
                "\n{titles} {}",
                view.paint(Tone::Accent, &place::leading(&shown.position.file))
            )?;
        } else if shown.follows_gap {
            writeln!(out, "{blank} {}", view.paint(Tone::Faint, "…"))?;
        }
        let text = shown.text.trim_end().replace('\t', TAB);
        let text = printable(&clipped(&text, room)).into_owned();
        let accesses = shown.row.map(|row| row.access_words()).unwrap_or_default();
        let length: usize = accesses.iter().map(|(words, _)| words.width() + 2).sum();
        let painted = accesses.iter().map(|(words, is_costly)| {
            view.paint(if *is_costly { Tone::Caution } else { Tone::Faint }, words)
        });
        let note =
            format!("{} {}", view.paint(Tone::Faint, "◂"), painted.collect::<Vec<_>>().join(", "));
        let line = format!("{} {text}", drawn(cells));
        if accesses.is_empty() {
            writeln!(out, "{}", line.trim_end())?;
        } else if text.width() + length + 2 <= room.min(view.prose_width()) {
            writeln!(out, "{line}  {note}")?;
        } else {
            let indent = text.len() - text.trim_start_matches(' ').len();
            writeln!(out, "{line}\n{blank} {}{note}", &text[..indent])?;
        }
    }
    Ok(())
}
