//! The kernels of a run in the order asked for, and the table of their resources.

use std::cmp::Reverse;
use std::io::{self, Write};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::names::Names;
use super::style::{Tone, wrapped};
use super::table::{Cell, Column, Table};
use super::{Entry, View, summary, wire};
use crate::engine::{Outcome, selection};
use crate::figure::{Figure, Verdict};
use crate::model::{Image, Kernel, Launch, name};
use crate::settings::Settings;
use crate::target::limits::MAX_STACK_BYTES;
use crate::text::grouped;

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

/// What `ptxlint report` shows.
pub struct Listing<'a> {
    pub outcome: &'a Outcome,
    pub entries: Vec<Entry<'a>>,
    /// How many entries there were before any were cut off.
    pub(super) total: usize,
    /// Where each library runs, for a format that `diff` reads back.
    pub libraries: Vec<wire::Library>,
    sort: SortKey,
}

impl<'a> Listing<'a> {
    /// Figures are sorted worst first, and unknown ones last.
    pub fn new<'s>(
        outcome: &'a Outcome,
        settings_of: impl Fn(&str) -> &'s Settings + Sync,
        sort: SortKey,
    ) -> Self {
        let identity = |kernel: &'a Kernel| (&*kernel.name, &*kernel.location.file, kernel.arch);
        let mut launches = FxHashMap::<_, Vec<&Launch>>::default();
        for site in outcome.host.launches.iter().filter(|site| site.launch.is_sized()) {
            launches.entry(identity(&site.kernel)).or_default().push(&site.launch);
        }
        let launches = &launches;
        let files = outcome.images.par_chunk_by(|a, b| a.location.file == b.location.file);
        let entries_of = |images: &'a [Image]| {
            let settings = settings_of(&images[0].location.file);
            let listed = selection::listed(images, &settings.rules.targets).into_par_iter();
            listed.map(move |(image, kernel)| {
                let given = Entry::new(kernel, Some(image), settings.launch_of(kernel).as_ref());
                let made = launches.get(&identity(kernel)).filter(|_| given.threads.is_none());
                let made = made
                    .into_iter()
                    .flatten()
                    .map(|launch| Entry::launched(kernel, Some(image), launch));
                made.min_by_key(|entry| entry.occupancy.map(|found| found.warps)).unwrap_or(given)
            })
        };
        let mut entries: Vec<Entry> = files.flat_map(entries_of).collect();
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
                entries.sort_by_key(|entry| {
                    (!entry.cannot_launch, entry.occupancy.map_or(u64::MAX, |o| o.percent()))
                });
            }
        }
        Self { outcome, total: entries.len(), entries, libraries: Vec::new(), sort }
    }

    /// Short names that tell the entries apart.
    pub(super) fn names(&self) -> Names<'a> {
        Names::new(self.entries.iter().map(|entry| &*entry.kernel.name))
    }

    /// `12 kernels in 3 files`, and how many of them are shown if not all.
    pub(super) fn extent(&self) -> String {
        let (shown, all) = (self.entries.len(), summary::extent(self.outcome));
        if shown < self.outcome.kernels().count() {
            format!("Showing {} of {all}", grouped(shown as u64))
        } else {
            all
        }
    }

    /// What the marks and units in a table mean.
    pub(super) fn legend(&self) -> String {
        let figures = || self.entries.iter().flat_map(Entry::figures);
        let mut legend =
            "Stack and spills are bytes per thread, shared is static bytes per block. \
            Occupancy is for the block size shown: the best one, unless the kernel, its launch or \
            `--block` sets it."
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
    writeln!(out, "{}.{}", listing.extent(), summary::unchecked_count(outcome, view))
}

fn table(listing: &Listing) -> Table {
    let is_grouped = listing.sort == SortKey::File;
    let [registers, stack, spills, shared, instructions] =
        ["regs", "stack", "spills", "shared", "instrs"].map(Column::right);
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
    let names = listing.names();
    let rows: Vec<_> =
        listing.entries.par_iter().map(|entry| row(entry, &names, is_grouped)).collect();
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

fn row(entry: &Entry, names: &Names, is_grouped: bool) -> [Cell; 12] {
    let cell = |figure: Figure, tone_if_any: Tone| {
        let tone = if figure.guess_or_least() == 0 { Tone::Faint } else { tone_if_any };
        Cell::new(figure.to_string(), tone)
    };
    let [registers, stack, spills, shared, instructions] = entry.figures();
    let is_too_deep = stack.exceeds(MAX_STACK_BYTES) >= Verdict::Likely;
    let indent = if is_grouped { "  " } else { "" };
    [
        format!("{indent}{}", names.of_kernel(entry.kernel)).into(),
        entry.arch().into(),
        cell(registers, Tone::Plain),
        cell(stack, if is_too_deep { Tone::Bad } else { Tone::Plain }),
        cell(spills, Tone::Caution),
        cell(shared, Tone::Plain),
        cell(instructions, Tone::Plain),
        Cell::new(
            entry.occupancy_text(),
            if entry.cannot_launch { Tone::Bad } else { Tone::Plain },
        ),
        entry.occupancy.map(|found| found.threads.to_string()).unwrap_or_default().into(),
        entry.limiter().into(),
        entry.largest_block_text().into(),
        if is_grouped { Cell::default() } else { entry.place().into() },
    ]
}
