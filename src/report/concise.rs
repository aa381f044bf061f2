//! One line for each finding or kernel, in the form that compilers use and editors jump to.

use std::io::{self, Write};

use super::diagnostic::title;
use super::style::{Tone, sentence};
use super::{Listing, View, place, summary};
use crate::engine::Outcome;
use crate::model::{Diagnostic, Gravity};

pub fn write_findings(out: &mut dyn Write, outcome: &Outcome, view: View) -> io::Result<()> {
    for found in &outcome.diagnostics {
        writeln!(out, "{}", line(found, view))?;
    }
    for entry in summary::without_finding(outcome).filter(|entry| entry.gravity != Gravity::Failed)
    {
        writeln!(out, "{}", summary::unchecked_line(entry, view))?;
    }
    writeln!(out, "{}", summary::line(outcome, view))
}

pub fn line(found: &Diagnostic, view: View) -> String {
    let says_more = found.location.origin.is_some() || found.image.is_some();
    let input = place::input_of(found).filter(|_| says_more).map(|input| format!(" [in {input}]"));
    format!(
        "{}: {}: {}{}",
        view.paint(Tone::Strong, &place::written(&found.location)),
        title(found, view),
        sentence(&found.message),
        view.paint(Tone::Faint, &input.unwrap_or_default()),
    )
}

/// The same for a finding in a wheel, whose long name would fill the line.
pub fn line_in(library: &str, found: &Diagnostic, view: View) -> String {
    let place = view.paint(Tone::Strong, &place::leading(library));
    format!("{place}: {}: {}", title(found, view), sentence(&found.message))
}

pub fn write_kernels(out: &mut dyn Write, listing: &Listing, view: View) -> io::Result<()> {
    let names = listing.names();
    for entry in &listing.entries {
        let kernel = entry.kernel;
        let arch = kernel.arch.map(|arch| format!(" ({arch})")).unwrap_or_default();
        let line =
            format!("{}: {}{arch}: {}", kernel.location, names.of_kernel(kernel), entry.in_brief());
        writeln!(out, "{}", place::leading(&line))?;
    }
    summary::skipped(listing.outcome)
        .try_for_each(|entry| writeln!(out, "{}", summary::unchecked_line(entry, view)))
}
