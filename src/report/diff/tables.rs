//! A diff for people: in a terminal, and as a pull-request comment.

use std::collections::BTreeSet;
use std::io::{self, Write};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::change::{Direction, figure};
use super::{Diff, Row, Status, story};
use crate::figure::Figure;
use crate::model::name;
use crate::report::markdown::escaped;
use crate::report::names::Names;
use crate::report::place::file_name;
use crate::report::style::{Tone, sentence, wrapped};
use crate::report::table::{Cell, Column, Table};
use crate::report::{View, summary, wire};
use crate::rules::policy::Resource;
use crate::text::{clipped, counted, grouped, listed};

/// Up to this many kernels, each has a row of its own.
const MAX_UNGROUPED: usize = 20;
const MAX_FAILING_TEMPLATES: usize = 30;
const MAX_WORSE_TEMPLATES: usize = 12;
const MAX_OTHER_TEMPLATES: usize = 4;
const MAX_MARKDOWN_PASSAGES: usize = 20;
/// GitHub refuses a comment of more than 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 60_000;
const MAX_UNCHECKED_LINES: usize = 10;
const GROUP_NOTE: &str =
    "A row is the largest change in its template; `more` counts its other instances and builds.";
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

/// One row of a table: a kernel, and after it the others that it stands for.
pub type Line<'d, 'a> = Vec<&'d Row<'a>>;

/// The lines of a table, and how many kernels it leaves out.
pub struct Selection<'d, 'a> {
    lines: Vec<Line<'d, 'a>>,
    left_out: usize,
}

pub fn every_row<'d, 'a>(diff: &'d Diff<'a>) -> Selection<'d, 'a> {
    Selection { lines: diff.rows.iter().map(|row| vec![row]).collect(), left_out: 0 }
}

/// The templates that changed most in each way.
pub fn largest<'d, 'a>(diff: &'d Diff<'a>) -> Selection<'d, 'a> {
    let mut lines: Vec<Line> = by_template(diff);
    let all: usize = lines.iter().map(Vec::len).sum();
    let mut counts = FxHashMap::<(bool, Status), usize>::default();
    lines.retain(|line| {
        let (fails, status) = (!line[0].failures.is_empty(), line[0].status());
        let count = counts.entry((fails, status)).or_default();
        *count += 1;
        match status {
            _ if all <= MAX_UNGROUPED => true,
            _ if fails => *count <= MAX_FAILING_TEMPLATES,
            Status::Worse => *count <= MAX_WORSE_TEMPLATES,
            _ => *count <= MAX_OTHER_TEMPLATES,
        }
    });
    Selection { left_out: all - lines.iter().map(Vec::len).sum::<usize>(), lines }
}

/// The rows that the story does not tell, worst first.
fn by_template<'d, 'a>(diff: &'d Diff<'a>) -> Vec<Line<'d, 'a>> {
    let rows: Vec<&Row> =
        diff.rows.iter().filter(|row| !row.is_told() || !row.failures.is_empty()).collect();
    if rows.len() <= MAX_UNGROUPED {
        return rows.into_iter().map(|row| vec![row]).collect();
    }
    let symbols: FxHashSet<&str> = rows.iter().map(|row| &*row.kernel.name).collect();
    let templates: FxHashMap<&str, String> =
        symbols.into_par_iter().map(|symbol| (symbol, name::short_template(symbol))).collect();
    let mut lines: Vec<Line> = Vec::new();
    let mut places = FxHashMap::default();
    for row in rows {
        let key = (row.failures.is_empty(), row.status(), &templates[&*row.kernel.name]);
        let place = *places.entry(key).or_insert(lines.len());
        match lines.get_mut(place) {
            Some(line) => line.push(row),
            None => lines.push(vec![row]),
        }
    }
    lines
}

fn names<'a>(lines: &[Line<'_, 'a>]) -> Names<'a> {
    let kernels = lines.iter().flat_map(|line| line[0].old.into_iter().chain(line[0].new));
    Names::new(kernels.map(|kernel| &*kernel.name))
}

pub fn write_human(
    out: &mut dyn Write,
    diff: &Diff,
    shown: Selection,
    view: View,
) -> io::Result<()> {
    let story = story::tell(&diff.libraries.all);
    for passage in &story {
        let indent = if passage.subject.is_empty() { "" } else { "  " };
        if !passage.subject.is_empty() {
            for line in wrapped(&sentence(&passage.subject), view.prose_width()) {
                writeln!(out, "{}", view.paint(Tone::Strong, &line))?;
            }
        }
        for fact in &passage.facts {
            let lines = wrapped(&sentence(fact), view.prose_width() - 4);
            writeln!(out, "{indent}{}", lines.join(&format!("\n{indent}  ")))?;
        }
    }
    if !story.is_empty() {
        writeln!(out)?;
    }
    if !shown.lines.is_empty() {
        let named = [Column::left(""), Column::left("kernel").shrinks_to(16), Column::left("arch")];
        let figures = Resource::ALL.map(|resource| Column::right(title(resource)));
        let file = Column::left("file").shrinks_to(12).keeping_end().optional(1);
        let last = [Column::right("more"), file];
        let mut table = Table::new(named.into_iter().chain(figures).chain(last));
        let names = names(&shown.lines);
        for line in &shown.lines {
            table.row(cells(line, &names).into_iter().map(|(text, tone)| Cell::new(text, tone)));
        }
        table.write(out, view)?;
        writeln!(out)?;
    }
    if shown.lines.iter().any(|line| line.len() > 1) {
        writeln!(out, "{}", view.paint(Tone::Faint, GROUP_NOTE))?;
    }
    if shown.left_out > 0 {
        let count = counted(shown.left_out as u64, "smaller change");
        writeln!(out, "{count} not shown; `--format concise` lists every one.")?;
    }
    notes(diff).try_for_each(|note| writeln!(out, "{}", sentence(&note)))?;
    writeln!(out, "{}", conclusion(diff))
}

pub fn write_markdown(out: &mut dyn Write, diff: &Diff) -> io::Result<()> {
    let mut text = format!("### Kernel resources\n\n{}\n", escaped(&conclusion(diff)));
    for passage in story::tell(&diff.libraries.all).iter().take(MAX_MARKDOWN_PASSAGES) {
        if !passage.subject.is_empty() {
            text += &format!("\n**{}**\n", escaped(&clipped(&passage.subject, 400)));
        }
        text += "\n";
        text.extend(passage.facts.iter().map(|it| format!("- {}\n", escaped(&clipped(it, 400)))));
    }
    let lines = by_template(diff);
    if lines.iter().any(|line| line.len() > 1) {
        text += &format!("\n{GROUP_NOTE}\n");
    }
    if !lines.is_empty() {
        let titles = Resource::ALL.map(title).join(" | ");
        let alignments = "--:|".repeat(Resource::ALL.len() + 1);
        text += &format!("\n| | kernel | arch | {titles} | more | file |\n");
        text += &format!("|---|---|---|{alignments}---|\n");
    }
    let notes: String =
        notes(diff).map(|note| format!("\n{}\n", escaped(&clipped(&note, 200)))).collect();
    let names = names(&lines);
    for (index, line) in lines.iter().enumerate() {
        let cells = cells(line, &names).into_iter().map(|(text, tone)| match tone {
            Tone::Bad => format!("**{}**", escaped(&text)),
            _ => escaped(&clipped(&text, 200)),
        });
        let row = format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "));
        if text.len() + row.len() + notes.len() > MAX_MARKDOWN_BYTES {
            let rest: usize = lines[index..].iter().map(Vec::len).sum();
            text += &format!("\n… and {} more.\n", grouped(rest as u64));
            break;
        }
        text += &row;
    }
    write!(out, "{text}{notes}")
}

fn cells(line: &Line, names: &Names) -> Vec<(String, Tone)> {
    let row = line[0];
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
    let name = match (row.old.map(|old| names.of(&old.name)), names.of(&row.kernel.name)) {
        (Some(old), new) if old != new => {
            let arguments = |name: &str| name.find(['<', '(']).unwrap_or(0);
            format!("{old} → {}", clipped(&new[arguments(&new)..], 32))
        }
        (_, name) => name::with_options(name, row.kernel.options()),
    };
    let mut cells = vec![status, (name, Tone::Strong), (arch, Tone::Plain)];
    cells.extend(Resource::ALL.map(|resource| figure_cell(row, resource)));
    let more = if line.len() > 1 { grouped(line.len() as u64 - 1) } else { String::new() };
    let place = match row.kernel.member() {
        Some(member) => summary::place(file_name(member), None),
        None => summary::place(&row.kernel.file, row.kernel.image.as_deref()),
    };
    cells.extend([(more, Tone::Plain), (place, Tone::Faint)]);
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
    let untold = || diff.rows.iter().filter(|row| !row.is_told());
    let count = |status| untold().filter(|row| row.status() == status).count();
    let counts =
        [Worse, Better, Changed, Added, Removed].map(|status| (count(status), status.name()));
    let counts =
        counts.into_iter().chain([(diff.unchanged, "unchanged")]).filter(|(count, _)| *count > 0);
    let counts = listed(counts.map(|(count, name)| format!("{} {name}", grouped(count as u64))));
    let mut text = match untold().count() + diff.unchanged {
        0 => "No kernel was compared.".to_owned(),
        total => format!("Compared {}: {counts}.", counted(total as u64, "kernel")),
    };
    for (status, verb) in [(Added, "came"), (Removed, "went")] {
        let told = diff.rows.iter().filter(|row| row.is_told() && row.status() == status).count();
        if told > 0 {
            text += &format!(" {} {verb} with a library or architecture.", grouped(told as u64));
        }
    }
    for (is_new, noun) in [(false, "kernel"), (true, "new kernel")] {
        let failing = diff.rows.iter().filter(|row| !row.failures.is_empty());
        let failing: Vec<&Row> = failing.filter(|row| row.old.is_none() == is_new).collect();
        let keys: BTreeSet<_> = failing.iter().flat_map(|row| &row.failures).collect();
        if !failing.is_empty() {
            text +=
                &format!(" {} failed on {}.", counted(failing.len() as u64, noun), listed(keys));
        }
    }
    if !diff.unchecked.is_empty() {
        text += &format!(" {} not checked.", counted(diff.unchecked.len() as u64, "item"));
    }
    text
}
