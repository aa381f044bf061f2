//! The end of a run for a person: the kernels, the warnings, what is unexplained, and the counts.

use std::io::{self, Write};

use crate::model::{Severity, name};
use crate::report::style::{Tone, printable, sentence};
use crate::report::table::{Column, Table};
use crate::report::verify::human::launch_shape;
use crate::report::{self, View};
use crate::text::{counted, grouped, listed};
use crate::trace::{Candidate, Launched, Refusal, Report};

const MAX_KERNELS: usize = 20;
const MAX_WARNINGS: usize = 10;
const MAX_REFUSALS: usize = 10;
const MAX_CANDIDATES: usize = 5;

/// The first `shown` findings have been written already.
pub fn write(out: &mut dyn Write, report: &Report, shown: usize, view: View) -> io::Result<()> {
    let (reasons, warnings) = report.diagnostics.split_at(report.announced);
    reasons[shown..].iter().try_for_each(|found| report::write_diagnostic(out, found, view))?;
    if !report.kernels.is_empty() {
        writeln!(out)?;
        table(&report.kernels).write(out, view)?;
        write_rest(out, report.kernels.len(), MAX_KERNELS, "more kernel")?;
        writeln!(out)?;
    }
    warnings
        .iter()
        .take(MAX_WARNINGS)
        .try_for_each(|found| report::write_diagnostic(out, found, view))?;
    write_rest(out, warnings.len(), MAX_WARNINGS, "more warning")?;
    let (fatal, others): (Vec<_>, Vec<_>) =
        report.refusals.iter().partition(|refusal| refusal.status.is_fatal());
    write_refusals(out, "Fatal errors, after which every CUDA call fails:", &fatal, view)?;
    let title = "Failed calls that no rule explains, and that the program may have handled:";
    write_refusals(out, title, &others, view)?;
    write_summary(out, report, view)
}

fn write_refusals(
    out: &mut dyn Write,
    title: &str,
    refusals: &[&Refusal],
    view: View,
) -> io::Result<()> {
    if refusals.is_empty() {
        return Ok(());
    }
    writeln!(out, "{}", view.paint(Tone::Strong, title))?;
    for refusal in refusals.iter().take(MAX_REFUSALS) {
        writeln!(out, "  {}", line(refusal))?;
        write_candidates(out, &refusal.candidates)?;
    }
    write_rest(out, refusals.len(), MAX_REFUSALS, "more call")?;
    writeln!(out)
}

fn write_candidates(out: &mut dyn Write, candidates: &[Candidate]) -> io::Result<()> {
    if candidates.is_empty() {
        return Ok(());
    }
    writeln!(out, "  Any of these may be at fault, and `--wait` tells which:")?;
    // Those with something odd about them come first.
    let mut ranked: Vec<&Candidate> = candidates.iter().collect();
    ranked.sort_by_key(|it| it.leads.is_empty());
    for candidate in ranked.into_iter().take(MAX_CANDIDATES) {
        let place = if candidate.is_location_own { "at" } else { "last seen at" };
        let times = if candidate.launches > 1 {
            format!(", {} times", grouped(candidate.launches))
        } else {
            String::new()
        };
        let leads = candidate.leads.iter().map(|it| {
            let place = it.location.shown();
            let line = place.start().map(|start| format!(":{}", start.line));
            format!("{}{}: {}", place.file, line.unwrap_or_default(), it.text)
        });
        writeln!(
            out,
            "    {}",
            sentence(&format!(
                "`{}` {place} {}{times}",
                name::short(&candidate.kernel),
                candidate.location
            ))
        )?;
        for line in
            candidate.remarks.iter().cloned().chain(leads).chain([candidate.command.clone()])
        {
            writeln!(out, "      {}", printable(&line))?;
        }
    }
    write_rest(out, candidates.len(), MAX_CANDIDATES, "more candidate")
}

pub fn write_summary(out: &mut dyn Write, report: &Report, view: View) -> io::Result<()> {
    for entry in report.unchecked() {
        let title = view.paint(Tone::Caution, "not traced");
        writeln!(
            out,
            "ptxlint: {title}: {}",
            sentence(&format!("{}: {}", entry.file, entry.reason))
        )?;
    }
    if report.attached == 0 {
        return Ok(());
    }
    let processes = if report.attached > 1 {
        format!(" in {} processes", report.attached)
    } else {
        String::new()
    };
    let launches = match report.launches() {
        1 => "1 launch".to_owned(),
        count => format!("{} launches", grouped(count)),
    };
    let kernels = counted(report.kernels.len() as u64, "kernel");
    let mut counts = vec![match report.failed_calls {
        0 if report.is_complete() => view.paint(Tone::Good, "no failed call"),
        0 => "no failure in the part that was traced".to_owned(),
        count => counted(count, "failed call"),
    }];
    let fatal = report.refusals.iter().filter(|refusal| refusal.status.is_fatal()).count() as u64;
    if fatal > 0 {
        counts.push(view.paint(Severity::Error.into(), &counted(fatal, "fatal error")));
    }
    for severity in [Severity::Error, Severity::Warning] {
        let count =
            report.diagnostics.iter().filter(|found| found.severity == severity).count() as u64;
        counts.extend(
            (count > 0).then(|| view.paint(severity.into(), &counted(count, severity.name()))),
        );
    }
    writeln!(out, "ptxlint: {launches} of {kernels}{processes}; {}.", listed(counts))
}

fn write_rest(out: &mut dyn Write, count: usize, limit: usize, noun: &str) -> io::Result<()> {
    match count.saturating_sub(limit) {
        0 => Ok(()),
        rest => writeln!(out, "{} in `--format json`", counted(rest as u64, noun)),
    }
}

fn table(kernels: &[Launched]) -> Table {
    let mut table = Table::new([
        Column::left("kernel").shrinks_to(20),
        Column::right("launches"),
        Column::left("first launch").optional(2),
        Column::right("registers"),
        Column::right("stack"),
        Column::right("shared").optional(1),
        Column::right("occupancy").optional(3),
    ]);
    for launched in kernels.iter().take(MAX_KERNELS) {
        let resources = launched.kernel.resources;
        table.row([
            launched.kernel.short_name(),
            grouped(launched.launches),
            launch_shape(launched.grid, launched.block),
            resources.registers.to_string(),
            resources.stack_bytes.to_string(),
            resources.shared_bytes.plus(launched.shared).to_string(),
            launched.occupancy_percent().map_or("?".into(), |percent| format!("{percent}%")),
        ]);
    }
    table
}

fn line(refusal: &Refusal) -> String {
    let Refusal { call, location, count, .. } = refusal;
    let mut text = format!("{location}: {call} returned {}", refusal.status.name_from(call));
    if let Some(library) = refusal.object.as_ref().filter(|object| object.contains(".so")) {
        text += &format!(" to {library}");
    }
    if *count > 1 {
        text += &format!(" {} times", grouped(*count));
    }
    if !refusal.detail.is_empty() {
        text += &format!(" ({})", refusal.detail);
    }
    sentence(&text)
}
