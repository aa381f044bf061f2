//! `ptxlint support`: which GPUs and drivers each library runs on.

mod matrix;
mod notes;

use std::io::{self, Write};

use rayon::prelude::*;

use self::matrix::Matrix;
use super::style::{Tone, sentence, wrapped};
use super::{View, csv, json, markdown, summary, wire, write_diagnostic};
use crate::engine::Outcome;
use crate::model::{Diagnostic, Severity};
use crate::rules::compatibility::support::{Library, Stub, Support, known_archs};
use crate::settings::Settings;
use crate::target::Arch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A matrix that fits the terminal
    #[default]
    Human,
    /// One line for each library and architecture
    Concise,
    /// One object, for scripts
    Json,
    /// For spreadsheets
    Csv,
    /// A table for release notes
    #[value(alias = "md")]
    Markdown,
}

/// A library, and how it runs on each architecture.
pub struct Judged<'a> {
    pub library: Library<'a>,
    pub archs: Vec<Support>,
    pub stubs: Vec<Stub>,
}

impl<'a> Judged<'a> {
    pub fn new(library: Library<'a>, settings: &Settings) -> Self {
        let targets = &settings.rules.targets;
        let archs = known_archs(targets);
        Self { archs: library.support(&archs, targets), stubs: library.stubs(&archs), library }
    }

    fn on(&self, arch: Arch) -> Option<&Support> {
        self.archs.iter().find(|support| support.arch == arch)
    }

    fn stubs_on(&self, arch: Arch) -> usize {
        self.stubs.iter().filter(|stub| stub.archs.contains(&arch)).count()
    }

    fn place(&self) -> String {
        summary::place(self.library.file, self.library.member)
    }
}

/// The libraries and programs of a run, as a saved report holds them.
pub fn libraries<'s>(
    outcome: &Outcome,
    settings_of: impl Fn(&str) -> &'s Settings + Sync,
) -> Vec<wire::Library> {
    let packed = Library::all(&outcome.images).into_par_iter();
    let packed = packed.filter(|it| it.member.is_some() || !it.is_loose());
    let judged = |library: Library| {
        let settings = settings_of(library.file);
        wire::Library::from(&Judged::new(library, settings))
    };
    packed.map(judged).collect()
}

pub struct Overview<'a> {
    outcome: &'a Outcome,
    pub libraries: Vec<Judged<'a>>,
    /// The architectures that were asked about; with none, all are shown.
    asked: Vec<Arch>,
}

impl<'a> Overview<'a> {
    pub fn new<'s>(
        outcome: &'a Outcome,
        settings_of: impl Fn(&str) -> &'s Settings + Sync,
        asked: Vec<Arch>,
    ) -> Self {
        let judge = |library: Library<'a>| {
            let settings = settings_of(library.file);
            let is_selected = settings.kernels.is_empty() || library.kernel_count() > 0;
            is_selected.then(|| Judged::new(library, settings))
        };
        let libraries = Library::all(&outcome.images).into_par_iter().filter_map(judge).collect();
        Self { outcome, libraries, asked }
    }

    /// The findings that fail the run, which [`Format::Human`] alone has a place for.
    pub fn failures(&self) -> impl Iterator<Item = &Diagnostic> {
        self.outcome.diagnostics.iter().filter(|found| found.severity == Severity::Error)
    }

    pub fn write(&self, out: &mut dyn Write, format: Format, view: View) -> io::Result<()> {
        match format {
            Format::Human => self.write_human(out, view),
            Format::Concise => self.write_concise(out, view),
            Format::Json => self.write_json(out),
            Format::Csv => self.write_csv(out),
            Format::Markdown => self.write_markdown(out),
        }
    }

    fn write_human(&self, out: &mut dyn Write, view: View) -> io::Result<()> {
        if !self.libraries.is_empty() {
            let matrix = Matrix::new(&self.libraries, &self.asked);
            matrix.write(out, view)?;
            for note in notes::all(&matrix) {
                for line in wrapped(&sentence(&note.libraries), view.prose_width()) {
                    writeln!(out, "{}", view.paint(Tone::Strong, &line))?;
                }
                for fact in &note.facts {
                    let lines = wrapped(&sentence(fact), view.prose_width() - 4);
                    writeln!(out, "  {}", lines.join("\n    "))?;
                }
                writeln!(out)?;
            }
            for line in wrapped(&matrix.legend(), view.prose_width()) {
                writeln!(out, "{}", view.paint(Tone::Faint, &line))?;
            }
        }
        summary::write_unchecked(out, self.outcome, view)?;
        if self.failures().next().is_some() {
            writeln!(out)?;
        }
        self.failures().try_for_each(|found| write_diagnostic(out, found, view))
    }

    fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.libraries.is_empty() {
            let matrix = Matrix::new(&self.libraries, &self.asked);
            matrix.write_markdown(out)?;
            writeln!(out, "\n{}", markdown::escaped(&matrix.legend()))?;
            for note in notes::all(&matrix) {
                writeln!(out, "\n**{}**\n", markdown::escaped(&note.libraries))?;
                note.facts.iter().try_for_each(|it| writeln!(out, "- {}", markdown::prose(it)))?;
            }
        }
        markdown::write_unchecked(out, self.outcome)
    }

    /// Each library on each architecture that was asked about.
    fn cells(&self) -> impl Iterator<Item = (&Judged<'a>, &Support)> {
        let all = self.libraries.iter().flat_map(|it| it.archs.iter().map(move |on| (it, on)));
        all.filter(|(_, support)| self.asked.is_empty() || self.asked.contains(&support.arch))
    }

    fn write_concise(&self, out: &mut dyn Write, view: View) -> io::Result<()> {
        for (judged, support) in self.cells() {
            let mut line = format!("{}: {}: {}", judged.place(), support.arch, support.runs.name());
            line.extend(support.min_driver.map(|branch| format!(", driver {branch}")));
            line.extend(support.reason.as_ref().map(|reason| format!(": {}", sentence(reason))));
            writeln!(out, "{line}")?;
        }
        summary::skipped(self.outcome)
            .try_for_each(|entry| writeln!(out, "{}", summary::unchecked_line(entry, view)))
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let titles = ["file", "member", "arch", "runs", "min_driver", "reason", "stubs"];
        let rows = self.cells().map(|(judged, support)| {
            vec![
                csv::text(judged.library.file),
                csv::text(judged.library.member.unwrap_or_default()),
                support.arch.to_string(),
                support.runs.name().to_owned(),
                support.min_driver.map(|branch| branch.to_string()).unwrap_or_default(),
                csv::text(support.reason.as_deref().unwrap_or_default()),
                judged.stubs_on(support.arch).to_string(),
            ]
        });
        csv::write_rows(out, titles.map(String::from), rows)
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{{\"schema\":{},\n\"libraries\":", wire::SCHEMA)?;
        json::write_list(out, &self.libraries, wire::Library::from)?;
        write!(out, ",\n\"unchecked\":")?;
        json::write_list(out, &self.outcome.unchecked, wire::Unchecked::from)?;
        writeln!(out, "}}")
    }
}
