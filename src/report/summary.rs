//! The end of a run: what was found, by rule and in all, and what was not checked.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use super::View;
use super::style::{Tone, sentence};
use super::table::{Cell, Column, Table};
use crate::engine::Outcome;
use crate::model::{Gravity, Severity, Unchecked, library};
use crate::rules::Rule;
use crate::text::{counted, grouped, listed};

const MAX_UNCHECKED_LINES: usize = 20;

/// `Checked 12 kernels in 3 files: 1 error and 2 warnings.`
pub fn line(outcome: &Outcome, view: View) -> String {
    let counts: Vec<String> = [Severity::Error, Severity::Warning, Severity::Note]
        .into_iter()
        .map(|severity| (severity, outcome.count(severity) as u64))
        .filter(|&(_, count)| count > 0)
        .map(|(severity, count)| view.paint(severity.into(), &counted(count, severity.name())))
        .collect();
    let found = match (counts.is_empty(), outcome.unchecked.is_empty()) {
        (false, _) => listed(counts),
        (true, true) if outcome.baselined > 0 => view.paint(Tone::Good, "no new findings"),
        (true, true) => view.paint(Tone::Good, "no findings"),
        (true, false) => "no findings in what could be read".to_owned(),
    };
    let hidden = [(outcome.suppressed, "suppressed"), (outcome.baselined, "in the baseline")];
    let hidden: Vec<String> = (hidden.into_iter().filter(|&(count, _)| count > 0))
        .map(|(count, how)| format!("{} {how}", grouped(count as u64)))
        .collect();
    let hidden = if hidden.is_empty() { String::new() } else { format!(" ({})", listed(hidden)) };
    let unchecked = unchecked_count(outcome, view);
    if outcome.files == 0 && outcome.diagnostics.is_empty() {
        return format!("Nothing was checked.{unchecked}");
    }
    let fixed = match outcome.baseline.fixed() {
        0 => String::new(),
        count => format!(
            " The baseline has {} that no longer fired; `--write-baseline` brings it up to date.",
            counted(count as u64, "finding"),
        ),
    };
    format!("Checked {}: {found}{hidden}.{unchecked}{fixed}", extent(outcome))
}

/// How far the rules on launches and threads could see, if that was not everything.
pub fn write_coverage(out: &mut dyn Write, outcome: &Outcome, view: View) -> io::Result<()> {
    let coverage = outcome.coverage();
    let share = |part: usize, whole: usize| {
        format!("{} of {}", grouped(part as u64), grouped(whole as u64))
    };
    let threads =
        coverage.kernels_checked.filter(|&checked| checked < coverage.kernels).map(|checked| {
            format!("kernels checked for races and overruns: {}", share(checked, coverage.kernels))
        });
    let launches = (coverage.launches_sized < coverage.launches).then(|| {
        format!("launches of known size: {}", share(coverage.launches_sized, coverage.launches))
    });
    let parts: Vec<String> = threads.into_iter().chain(launches).collect();
    let mut line = parts.join("; ");
    let Some(first) = line.get_mut(..1) else { return Ok(()) };
    first.make_ascii_uppercase();
    writeln!(out, "{}", view.paint(Tone::Faint, &format!("{line}.")))
}

/// `12 kernels in 3 files`.
pub fn extent(outcome: &Outcome) -> String {
    let kernels = counted(outcome.kernels().count() as u64, "kernel");
    format!("{kernels} in {}", counted(outcome.files as u64, "file"))
}

/// A sentence to append, or nothing if all was checked.
pub fn unchecked_count(outcome: &Outcome, view: View) -> String {
    if outcome.unchecked.is_empty() {
        return String::new();
    }
    let tone = if outcome.could_not_check() { Tone::Bad } else { Tone::Caution };
    let count = counted(outcome.unchecked.len() as u64, "item");
    format!(" {}", view.paint(tone, &format!("{count} not checked.")))
}

/// What was not checked, but for the paths that failed, which go to standard error as errors.
pub fn skipped(outcome: &Outcome) -> impl Iterator<Item = &Unchecked> {
    outcome.unchecked.iter().filter(|entry| entry.gravity != Gravity::Failed)
}

/// What was not checked and has no `unchecked` finding to say so.
pub fn without_finding(outcome: &Outcome) -> impl Iterator<Item = &Unchecked> {
    let findings = outcome.diagnostics.iter().filter(|found| found.rule == "unchecked");
    let files: FxHashSet<_> = findings.map(|found| &found.location.file).collect();
    (outcome.unchecked.iter())
        .filter(move |entry| entry.gravity != Gravity::Unreadable || !files.contains(&entry.file))
}

/// A file, with the image inside it if there is one.
pub fn place(file: &str, image: Option<&str>) -> String {
    let place = image.map_or_else(|| file.to_owned(), |image| format!("{file} ({image})"));
    super::place::leading(&place)
}

pub fn unchecked_line(entry: &Unchecked, view: View) -> String {
    let title = view.paint(Tone::Caution, "not checked");
    let place = view.paint(Tone::Strong, &place(&entry.file, entry.image.as_deref()));
    format!("{place}: {title}: {}", sentence(&entry.reason))
}

/// One entry for all the images of a library that were not checked for the same reason.
pub fn condensed<'a>(entries: impl Iterator<Item = &'a Unchecked>) -> Vec<Unchecked> {
    let mut groups: Vec<(&Unchecked, Option<&str>, u64)> = Vec::new();
    let mut places = FxHashMap::default();
    for entry in entries {
        let member = entry.image.as_deref().and_then(|it| library::member(&entry.file, it));
        let key = (&entry.file, member, &entry.reason, entry.image.is_some());
        let place = *places.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some((_, _, count)) => *count += 1,
            None => groups.push((entry, member, 1)),
        }
    }
    let condense = |(first, member, count): (&Unchecked, Option<&str>, u64)| {
        if count == 1 || first.image.is_none() {
            return first.clone();
        }
        let of_member = member.map_or(String::new(), |member| format!(" of {member}"));
        let image = format!("{}{of_member}", counted(count, "image"));
        Unchecked { image: Some(image.into()), ..first.clone() }
    };
    groups.into_iter().map(condense).collect()
}

/// Lists what was not checked, up to a screenful.
pub fn write_unchecked(out: &mut dyn Write, outcome: &Outcome, view: View) -> io::Result<()> {
    write_some_unchecked(out, skipped(outcome).collect(), view)
}

pub fn write_some_unchecked(
    out: &mut dyn Write,
    entries: Vec<&Unchecked>,
    view: View,
) -> io::Result<()> {
    let mut entries = condensed(entries.into_iter());
    entries.sort_by_key(|entry| Reverse(entry.gravity));
    let (shown, rest) = entries.split_at(MAX_UNCHECKED_LINES.min(entries.len()));
    shown.iter().try_for_each(|entry| writeln!(out, "{}", unchecked_line(entry, view)))?;
    if !rest.is_empty() {
        let count = grouped(rest.len() as u64);
        writeln!(out, "… and {count} more; `--format concise` lists every one.")?;
    }
    Ok(())
}

/// How often each rule fired, and the summary.
pub fn write_statistics(out: &mut dyn Write, outcome: &Outcome, view: View) -> io::Result<()> {
    if !outcome.diagnostics.is_empty() {
        write_counts(out, outcome, view)?;
        writeln!(out)?;
    }
    let unchecked = without_finding(outcome).filter(|entry| entry.gravity != Gravity::Failed);
    write_some_unchecked(out, unchecked.collect(), view)?;
    writeln!(out, "{}", line(outcome, view))
}

pub fn write_counts(out: &mut dyn Write, outcome: &Outcome, view: View) -> io::Result<()> {
    let mut counts = BTreeMap::<_, u64>::new();
    for found in &outcome.diagnostics {
        *counts.entry((found.rule, found.severity)).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&((_, severity), count)| Reverse((severity, count)));
    let mut table = Table::new([
        Column::right("count"),
        Column::left("level"),
        Column::left("rule"),
        Column::left("").shrinks_to(20).optional(1),
    ]);
    for ((rule, severity), count) in counts {
        table.row([
            Cell::from(grouped(count)),
            Cell::new(severity.name(), severity.into()),
            Cell::from(rule),
            Cell::new(Rule::named(rule).map_or("", Rule::summary), Tone::Faint),
        ]);
    }
    table.write(out, view)
}
