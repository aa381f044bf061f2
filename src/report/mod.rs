//! Output formats, one file each.

pub mod annotate;
mod ci;
mod concise;
mod csv;
pub mod defuse;
pub mod devices;
mod diagnostic;
pub mod diff;
mod dot;
mod entry;
pub mod excerpt;
pub mod explain;
mod html;
mod human;
mod json;
mod kernels;
pub mod markdown;
mod names;
mod place;
mod ranking;
pub mod run;
pub mod sizes;
pub mod steps;
pub mod style;
mod summary;
pub mod support;
pub mod table;
pub mod verify;
pub mod wire;

use std::io::{self, Write};

pub use diagnostic::write_diagnostic;
pub use entry::Entry;
pub use json::write_list;
pub use kernels::{Listing, SortKey};
pub use summary::{write_statistics, write_unchecked};

use crate::engine::Outcome;
use crate::source::Sources;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum CheckFormat {
    /// Each finding with its source lines and help
    #[default]
    Human,
    /// One line for each finding
    Concise,
    /// One object, for scripts
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// A GitLab Code Quality report
    Gitlab,
    /// JUnit XML
    Junit,
}

impl CheckFormat {
    /// Whether a CI service reads it, which knows files by their paths in the repository.
    pub fn is_for_a_service(self) -> bool {
        matches!(self, Self::Sarif | Self::Github | Self::Gitlab | Self::Junit)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    /// A table that fits the terminal
    #[default]
    Human,
    /// One line for each kernel
    Concise,
    /// One object, for scripts and `ptxlint diff`
    Json,
    /// For spreadsheets
    Csv,
    /// A table for a pull request
    #[value(alias = "md")]
    Markdown,
    /// One page with charts, which works offline
    Html,
    /// Control-flow graphs for Graphviz
    Dot,
}

impl ReportFormat {
    /// Whether it draws the kernels' code, for which `Settings::detail` must be set.
    pub fn needs_detail(self) -> bool {
        matches!(self, Self::Dot | Self::Html)
    }

    /// Whether it has a place for what was not checked.
    pub fn lists_unchecked(self) -> bool {
        !matches!(self, Self::Dot | Self::Csv)
    }
}

/// Where output is going.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub color: bool,
    /// The terminal's columns; `None` for a file or pipe.
    pub width: Option<usize>,
    pub sources: &'a dyn Sources,
}

pub fn write_check(
    out: &mut dyn Write,
    outcome: &Outcome,
    format: CheckFormat,
    view: View,
) -> io::Result<()> {
    match format {
        CheckFormat::Human => human::write(out, outcome, view),
        CheckFormat::Concise => concise::write_findings(out, outcome, view),
        CheckFormat::Json => json::write_findings(out, outcome),
        CheckFormat::Sarif => ci::sarif::write(out, outcome),
        CheckFormat::Github => ci::github::write(out, outcome, view),
        CheckFormat::Gitlab => ci::gitlab::write(out, outcome),
        CheckFormat::Junit => ci::junit::write(out, outcome),
    }
}

pub fn write_report(
    out: &mut dyn Write,
    listing: &Listing,
    format: ReportFormat,
    view: View,
) -> io::Result<()> {
    match format {
        ReportFormat::Human => kernels::write(out, listing, view),
        ReportFormat::Concise => concise::write_kernels(out, listing, view),
        ReportFormat::Json => json::write_kernels(out, listing),
        ReportFormat::Csv => csv::write(out, listing),
        ReportFormat::Markdown => markdown::write(out, listing),
        ReportFormat::Html => html::write(out, listing, view),
        ReportFormat::Dot => dot::write(out, listing),
    }
}
