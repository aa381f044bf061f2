//! Findings for a person: the costliest first, and those that say the same thing as one.

use std::collections::BTreeSet;
use std::io::{self, Write};

use rustc_hash::FxHashSet;

use super::diagnostic::{help_lines, write_diagnostic};
use super::names::Names;
use super::place::file_name;
use super::ranking::{self, Group};
use super::style::Tone;
use super::{View, concise, summary};
use crate::engine::Outcome;
use crate::model::{Diagnostic, Severity, name};
use crate::text::{counted, grouped, listed, listed_up_to};

const MAX_DRAWN: usize = 50;
const MAX_NOTES: usize = 20;
/// Findings in a binary have no lines to show, and a library has hundreds: these fill a screen or two.
const MAX_BINARY_FINDINGS: usize = 30;
const MAX_BINARY_NOTES: usize = 6;
const MAX_BINARY_DRAWN: usize = 8;
const MAX_NAMED_LIBRARIES: usize = 3;

pub fn write(out: &mut dyn Write, outcome: &Outcome, view: View) -> io::Result<()> {
    let groups = ranking::ranked(&outcome.diagnostics);
    let (faults, notes) =
        groups.split_at(groups.partition_point(|it| it.worst().severity != Severity::Note));
    let (faults, notes) = match outcome.diagnostics.iter().any(has_lines) {
        true => (ranking::chosen(faults, MAX_DRAWN), ranking::chosen(notes, MAX_NOTES)),
        false => {
            (ranking::chosen(faults, MAX_BINARY_FINDINGS), ranking::chosen(notes, MAX_BINARY_NOTES))
        }
    };
    let shown = || faults.iter().chain(&notes).flat_map(|group| &group.findings);
    let names = Names::new(shown().filter_map(|found| found.kernel.as_deref()));

    let mut screen = Screen { out, view, explained: FxHashSet::default(), is_in_list: false };
    for (index, group) in faults.iter().enumerate() {
        let found = standing_for(group, &names);
        match index < MAX_BINARY_DRAWN || has_lines(&found) {
            true => screen.draw(&found)?,
            false => screen.list(&found)?,
        }
    }
    notes.iter().try_for_each(|group| screen.list(&standing_for(group, &names)))?;
    screen.end_list()?;

    let left_out = outcome.diagnostics.len() - shown().count();
    if left_out > 0 {
        summary::write_counts(out, outcome, view)?;
        writeln!(out)?;
        write_vendored(out, &groups)?;
        let count = counted(left_out as u64, "more finding");
        writeln!(out, "{count} not shown; `--format concise` lists every one.\n")?;
    } else if shown().count() > faults.len() + notes.len() {
        writeln!(out, "Like findings are shown as one; `--format concise` lists every one.")?;
    }
    let was_drawn = |file| shown().any(|it| it.rule == "unchecked" && it.location.file == file);
    let unchecked = summary::skipped(outcome).filter(|entry| !was_drawn(entry.file.clone()));
    summary::write_some_unchecked(out, unchecked.collect(), view)?;
    summary::write_coverage(out, outcome, view)?;
    writeln!(out, "{}", summary::line(outcome, view))
}

fn has_lines(found: &Diagnostic) -> bool {
    found.location.shown().range.is_some()
}

/// The group's worst finding, with a word on the others.
fn standing_for(group: &Group, names: &Names) -> Diagnostic {
    let mut found = group.worst().clone();
    let members: BTreeSet<&str> = group.findings.iter().filter_map(|it| it.member()).collect();
    let Some(kernel) = &found.kernel else {
        let others = members.into_iter().filter(|&member| Some(member) != group.worst().member());
        let others = listed_up_to(others.map(file_name), MAX_NAMED_LIBRARIES);
        if !others.is_empty() {
            found.message += &format!(" (the same rule on {others})");
        }
        return found;
    };
    let (short, own) = (format!("`{}`", name::short(kernel)), format!("`{}`", names.of(kernel)));
    found.message = found.message.replacen(&short, &own, 1);
    let instances: FxHashSet<_> =
        group.findings.iter().flat_map(|it| it.kernel.iter().chain(&it.instances)).collect();
    let mut extent = Vec::new();
    if instances.len() > 1 {
        extent.push(format!("of {}", counted(instances.len() as u64, "instance")));
    } else if group.findings.len() > members.len().max(1) {
        extent.push(format!("of {}", counted(group.findings.len() as u64, "finding")));
    }
    if members.len() > 1 {
        extent.push(format!("in {} libraries", grouped(members.len() as u64)));
    }
    if !extent.is_empty() {
        found.message += &format!(" (the worst {})", extent.join(" "));
    }
    found
}

fn write_vendored(out: &mut dyn Write, groups: &[Group]) -> io::Result<()> {
    let vendors: BTreeSet<&str> = groups.iter().filter_map(|group| group.vendor).collect();
    if vendors.is_empty() {
        return Ok(());
    }
    let vendored = groups.iter().filter(|group| group.vendor.is_some());
    let count = grouped(vendored.map(|group| group.findings.len() as u64).sum());
    writeln!(out, "Vendored code has {count} of them, and comes last: {}.", listed(vendors))
}

struct Screen<'a> {
    out: &'a mut dyn Write,
    view: View<'a>,
    /// The rules whose help has been given.
    explained: FxHashSet<&'static str>,
    is_in_list: bool,
}

impl Screen<'_> {
    fn draw(&mut self, found: &Diagnostic) -> io::Result<()> {
        self.end_list()?;
        self.explained.insert(found.rule);
        write_diagnostic(self.out, found, self.view)
    }

    /// One line, with a rule's help the first time that it appears.
    fn list(&mut self, found: &Diagnostic) -> io::Result<()> {
        self.is_in_list = true;
        let line = match found.member() {
            Some(member) => concise::line_in(file_name(member), found, self.view),
            None => concise::line(found, self.view),
        };
        writeln!(self.out, "{line}")?;
        if let Some(help) = found.help.as_ref().filter(|_| self.explained.insert(found.rule)) {
            for line in help_lines(help, self.view.prose_width() - 2) {
                writeln!(self.out, "  {}", self.view.paint(Tone::Faint, &line))?;
            }
        }
        Ok(())
    }

    fn end_list(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_in_list) { writeln!(self.out) } else { Ok(()) }
    }
}
