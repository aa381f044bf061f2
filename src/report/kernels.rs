//! The kernels of a run in the order asked for, and the table of their resources.

use std::cmp::Reverse;
use std::io::{self, Write};

use rayon::prelude::*;

use super::style::{Tone, wrapped};
use super::table::{Cell, Column, Table};
use super::{View, summary};
use crate::engine::Outcome;
use crate::figure::{Figure, Verdict};
use crate::model::{Image, Kernel, Launch, name};
use crate::settings::Settings;
use crate::target::Occupancy;
use crate::target::limits::MAX_STACK_BYTES;
use crate::text::counted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum SortKey {
    /// As they stand in the inputs
    #[default]
    File,
    #[value(alias = "kernel")]
    Name,
    #[value(alias = "regs")]
    Registers,
    Stack,
    #[value(alias = "spill")]
    Spills,
    Shared,
    /// Machine instructions
    #[value(alias = "size")]
    Instructions,
    /// Lowest first
    Occupancy,
}

/// A kernel, with its occupancy at the launch that it is checked against.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub kernel: &'a Kernel,
    pub image: Option<&'a Image>,
    pub occupancy: Option<Occupancy>,
    pub dynamic_shared: u64,
}

impl<'a> Entry<'a> {
    pub fn new(kernel: &'a Kernel, image: Option<&'a Image>, launch: Option<&Launch>) -> Self {
        let dynamic_shared = launch.and_then(|launch| launch.dynamic_shared.value).unwrap_or(0);
        let threads = launch.and_then(Launch::threads_per_block);
        Self { kernel, image, occupancy: kernel.occupancy(threads, dynamic_shared), dynamic_shared }
    }

    /// `50%`, `~50%` or `?`.
    pub fn occupancy_text(&self) -> String {
        let mark = if self.kernel.has_exact_occupancy() { "" } else { "~" };
        self.occupancy.map_or("?".to_owned(), |found| format!("{mark}{}%", found.percent()))
    }

    /// What keeps the occupancy down; nothing if it is full.
    pub fn limiter(&self) -> &'static str {
        let short = self.occupancy.filter(|found| found.warps < found.max_warps);
        short.map_or("", |found| found.limiter.name())
    }

    pub fn largest_block_text(&self) -> String {
        let largest = self.kernel.largest_block();
        match largest.guess() {
            Some(threads) if largest.is_exact() => threads.to_string(),
            Some(threads) => format!("~{threads}"),
            None => "?".to_owned(),
        }
    }

    /// The figures that are known, on one line.
    pub fn in_brief(&self) -> String {
        let resources = self.kernel.resources;
        let figures = [
            (resources.registers, "registers"),
            (resources.spill_store_bytes, "B spilled"),
            (resources.stack_bytes, "B stack"),
            (resources.shared_bytes, "B shared"),
        ];
        let mut parts: Vec<String> = (figures.iter().filter(|(figure, _)| !figure.is_unknown()))
            .map(|(figure, unit)| format!("{figure} {unit}"))
            .collect();
        parts.extend(self.occupancy.map(|_| format!("{} occupancy", self.occupancy_text())));
        let largest = self.kernel.largest_block().guess();
        parts.extend(largest.map(|_| format!("blocks up to {}", self.largest_block_text())));
        if parts.is_empty() { "no figures before compiling".to_owned() } else { parts.join(", ") }
    }

    /// The table's figures, in the order of [`FIGURE_TITLES`].
    pub(super) fn figures(&self) -> [Figure; 5] {
        let resources = self.kernel.resources;
        [
            resources.registers,
            resources.stack_bytes,
            resources.spill_store_bytes,
            resources.shared_bytes,
            resources.sass_instructions,
        ]
    }

    pub(super) fn arch(&self) -> String {
        self.kernel.arch.map(|arch| arch.to_string()).unwrap_or_default()
    }

    pub(super) fn place(&self) -> String {
        summary::place(&self.kernel.location.file, self.kernel.image.as_deref())
    }
}

pub const FIGURE_TITLES: [&str; 5] = ["regs", "stack", "spills", "shared", "instrs"];

/// What `ptxlint report` shows.
pub struct Listing<'a> {
    pub outcome: &'a Outcome,
    pub entries: Vec<Entry<'a>>,
    sort: SortKey,
}

impl<'a> Listing<'a> {
    /// Figures are sorted worst first, and unknown ones last.
    pub fn new(outcome: &'a Outcome, settings: &Settings, sort: SortKey) -> Self {
        let mut entries: Vec<Entry> = (outcome.images.par_iter())
            .flat_map_iter(|image| {
                let entry = |k| Entry::new(k, Some(image), settings.launch_of(k).as_ref());
                image.kernels.iter().map(entry)
            })
            .collect();
        let mut by_figure = |figure: fn(&Kernel) -> Figure| {
            entries.sort_by_key(|entry| {
                let figure = figure(entry.kernel);
                (figure.is_unknown(), Reverse(figure.guess_or_least()))
            });
        };
        match sort {
            SortKey::File => {}
            SortKey::Registers => by_figure(|kernel| kernel.resources.registers),
            SortKey::Stack => by_figure(|kernel| kernel.resources.stack_bytes),
            SortKey::Spills => by_figure(|kernel| kernel.resources.spill_store_bytes),
            SortKey::Shared => by_figure(|kernel| kernel.resources.shared_bytes),
            SortKey::Instructions => by_figure(|kernel| kernel.resources.sass_instructions),
            SortKey::Name => entries
                .par_sort_by_cached_key(|entry| name::qualified(&entry.kernel.name).to_lowercase()),
            SortKey::Occupancy => {
                entries.sort_by_key(|entry| entry.occupancy.map_or(u64::MAX, |o| o.percent()));
            }
        }
        Self { outcome, entries, sort }
    }

    /// What the marks and units in a table mean.
    pub(super) fn legend(&self) -> String {
        let figures = || self.entries.iter().flat_map(Entry::figures);
        let mut legend =
            "Stack and spills are bytes per thread, shared is static bytes per block. \
            Occupancy is for the block size shown: the best one, unless the kernel or `--block` \
            sets it."
                .to_owned();
        if figures().any(|figure| !figure.is_exact()) {
            legend += " ~ is an estimate, ≥ a lower bound, ? unknown; `--exact` asks the compiler.";
        }
        legend
    }
}

pub fn write(out: &mut dyn Write, listing: &Listing, view: View) -> io::Result<()> {
    if !listing.entries.is_empty() {
        table(listing).write(out, view)?;
        writeln!(out)?;
        for line in wrapped(&listing.legend(), view.prose_width()) {
            writeln!(out, "{}", view.paint(Tone::Faint, &line))?;
        }
    }
    let outcome = listing.outcome;
    summary::write_unchecked(out, outcome, view)?;
    let shown = match listing.entries.len() {
        count if count < outcome.kernels().count() => {
            format!("The first {} of ", counted(count as u64, "row"))
        }
        _ => String::new(),
    };
    writeln!(out, "{shown}{}.{}", summary::extent(outcome), summary::unchecked_count(outcome, view))
}

fn table(listing: &Listing) -> Table {
    let is_grouped = listing.sort == SortKey::File;
    let [registers, stack, spills, shared, instructions] = FIGURE_TITLES.map(Column::right);
    let size_rank = if listing.sort == SortKey::Instructions { 0 } else { 3 };
    let mut table = Table::new([
        Column::left("kernel").shrinks_to(20),
        Column::left("arch"),
        registers,
        stack,
        spills,
        shared,
        instructions.optional(size_rank),
        Column::right("occ"),
        Column::right("block").optional(2),
        Column::left("limited by").optional(5),
        Column::right("max block").optional(4),
        Column::left("file").shrinks_to(12).keeping_end().optional(1),
    ]);
    let rows: Vec<_> = listing.entries.par_iter().map(|entry| row(entry, is_grouped)).collect();
    let mut heading = String::new();
    for (entry, row) in listing.entries.iter().zip(rows) {
        if is_grouped && entry.place() != heading {
            heading = entry.place();
            table.heading(&heading);
        }
        table.row(row);
    }
    table
}

fn row(entry: &Entry, is_grouped: bool) -> [Cell; 12] {
    let cell = |figure: Figure, tone_if_any: Tone| {
        let tone = if figure.guess_or_least() == 0 { Tone::Faint } else { tone_if_any };
        Cell::new(figure.to_string(), tone)
    };
    let [registers, stack, spills, shared, instructions] = entry.figures();
    let is_too_deep = stack.exceeds(MAX_STACK_BYTES) >= Verdict::Likely;
    let cannot_launch = entry.occupancy.is_some_and(|occupancy| occupancy.blocks == 0);
    let indent = if is_grouped { "  " } else { "" };
    [
        format!("{indent}{}", entry.kernel.short_name()).into(),
        entry.arch().into(),
        cell(registers, Tone::Plain),
        cell(stack, if is_too_deep { Tone::Bad } else { Tone::Plain }),
        cell(spills, Tone::Caution),
        cell(shared, Tone::Plain),
        cell(instructions, Tone::Plain),
        Cell::new(entry.occupancy_text(), if cannot_launch { Tone::Bad } else { Tone::Plain }),
        entry.occupancy.map(|found| found.threads.to_string()).unwrap_or_default().into(),
        entry.limiter().into(),
        entry.largest_block_text().into(),
        if is_grouped { Cell::default() } else { entry.place().into() },
    ]
}
