//! What changed between two builds.

mod change;
mod gaps;
mod instances;
mod json;
mod libraries;
mod pairing;
mod places;
mod saved;
mod story;
mod tables;

use std::cmp::Reverse;
use std::io::{self, Write};

use rustc_hash::FxHashMap;

pub use change::{Gate, Trigger};
pub use saved::{is_saved_report, read_saved};

use self::change::{Change, Direction};
use self::libraries::{Cause, Libraries};
use self::pairing::Pair;
use super::{View, wire};
use crate::engine::gate::identity::stable_name;
use crate::rules::policy::Resource;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// What changed as a whole, and the largest changes
    #[default]
    Human,
    /// The same with one row for each kernel that changed
    Concise,
    /// A pull-request comment
    #[value(alias = "md")]
    Markdown,
    Json,
}

/// One side. A live build is reduced to what a saved report holds, so that both compare alike.
#[derive(Default)]
pub struct Build {
    pub kernels: Vec<wire::Kernel>,
    /// `None` for an early report.
    pub libraries: Option<Vec<wire::Library>>,
    pub unchecked: Vec<wire::Unchecked>,
}

/// A kernel that was added, removed or changed.
struct Row<'a> {
    old: Option<&'a wire::Kernel>,
    new: Option<&'a wire::Kernel>,
    /// The new one if there is one.
    kernel: &'a wire::Kernel,
    /// Why it is on one side only.
    cause: Option<Cause>,
    changes: Vec<Change>,
    /// What it fails `--fail-on` for.
    failures: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Status {
    Worse,
    Added,
    /// Its figures differ, but one side's are estimates, or it has other arguments or another architecture.
    Changed,
    Better,
    Removed,
}

pub struct Diff<'a> {
    /// Worst first.
    rows: Vec<Row<'a>>,
    libraries: Libraries<'a>,
    unchanged: usize,
    unchecked: Vec<&'a wire::Unchecked>,
    /// Changes that `--fail-on` names but could not judge, for want of exact figures.
    pub undecided: usize,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a Build, new: &'a Build, gate: &Gate, across_archs: bool) -> Self {
        let pairs = pairing::pair(&old.kernels, &new.kernels, across_archs);
        let libraries = Libraries::new(old, new, &pairs);
        let mut spilled = FxHashMap::<String, u64>::default();
        for kernel in &old.kernels {
            if let bytes @ 1.. = kernel.spill_store_bytes.figure().guess_or_least() {
                let most = spilled.entry(stable_name(&kernel.name)).or_default();
                *most = bytes.max(*most);
            }
        }
        let mut rows: Vec<Row> =
            pairs.iter().filter_map(|&pair| Row::new(pair, &libraries, &spilled, gate)).collect();
        rows.sort_by_cached_key(|row| {
            (row.failures.is_empty(), row.status(), Reverse(row.weight()))
        });
        let changes = rows.iter().flat_map(|row| &row.changes);
        Self {
            undecided: changes.filter(|change| gate.is_undecided(change)).count(),
            unchanged: pairs.len() - rows.len(),
            unchecked: old.unchecked.iter().chain(&new.unchecked).collect(),
            rows,
            libraries,
        }
    }

    pub fn failures(&self) -> usize {
        self.rows.iter().filter(|row| !row.failures.is_empty()).count()
    }

    /// Both builds have kernels, but for no architecture in common.
    pub fn shares_no_arch(&self) -> bool {
        let is_apart = |row: &Row| row.cause.is_some_and(|cause| cause != Cause::Kernel);
        let has_arch = self.rows.iter().any(|row| row.cause == Some(Cause::Arch));
        self.unchanged == 0 && has_arch && self.rows.iter().all(is_apart)
    }

    pub fn write(&self, out: &mut dyn Write, format: Format, view: View) -> io::Result<()> {
        match format {
            Format::Human => tables::write_human(out, self, tables::largest(self), view),
            Format::Concise => tables::write_human(out, self, tables::every_row(self), view),
            Format::Markdown => tables::write_markdown(out, self),
            Format::Json => json::write(out, self),
        }
    }
}

impl<'a> Row<'a> {
    /// `None` if nothing changed. `spilled` is the most that any old build of each kernel spills.
    fn new(
        Pair { old, new, is_other_instance }: Pair<'a>,
        libraries: &Libraries<'a>,
        spilled: &FxHashMap<String, u64>,
        gate: &Gate,
    ) -> Option<Self> {
        let kernel = new.or(old)?;
        let (mut cause, mut changes) = (None, Vec::new());
        if let (Some(old), Some(new)) = (old, new) {
            changes
                .extend(Resource::ALL.into_iter().filter_map(|it| Change::between(it, old, new)));
            if changes.is_empty() && old.arch == new.arch && !is_other_instance {
                return None;
            }
        } else {
            cause = Some(libraries.cause(kernel, new.is_some()));
        }
        if old.is_none() && kernel.spill_store_bytes.figure().guess_or_least() > 0 {
            let before = match cause {
                Some(Cause::Kernel) => None,
                _ => spilled.get(&stable_name(&kernel.name)).copied(),
            };
            changes.extend(Change::spills_of_added(kernel, before.unwrap_or(0)));
        }

        let mut failures = Vec::new();
        for (trigger, name, is_tripped) in
            [(Trigger::Added, "added", old.is_none()), (Trigger::Removed, "removed", new.is_none())]
        {
            if (is_tripped || is_other_instance) && gate.triggers.contains(&trigger) {
                failures.push(name);
            }
        }
        if old.is_some() || !gate.growth_only {
            let failed = changes.iter().filter(|change| gate.fails(change));
            failures.extend(failed.map(|change| change.resource.key()));
        }
        Some(Self { old, new, kernel, cause, changes, failures })
    }

    /// It came or went with its whole library or architecture, which the story tells.
    fn is_told(&self) -> bool {
        matches!(self.cause, Some(Cause::Arch | Cause::Library))
    }

    fn status(&self) -> Status {
        let has =
            |direction| self.changes.iter().any(|change| change.direction() == Some(direction));
        match (self.old, self.new) {
            (None, _) => Status::Added,
            (_, None) => Status::Removed,
            _ if has(Direction::Worse) => Status::Worse,
            _ if has(Direction::Better) => Status::Better,
            _ => Status::Changed,
        }
    }

    /// How much worse it got, or if it is better, how much better. Proven changes outweigh estimates,
    /// and of equals the larger kernel counts for more.
    fn weight(&self) -> (bool, u64, u64) {
        let way =
            if self.status() == Status::Better { Direction::Better } else { Direction::Worse };
        let moved = || self.changes.iter().filter(|change| change.direction() == Some(way));
        (
            moved().any(Change::is_proven),
            moved().map(Change::weight).fold(0, u64::saturating_add),
            self.kernel.sass_instructions.figure().guess_or_least(),
        )
    }
}

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::Worse => "worse",
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Better => "better",
            Self::Removed => "removed",
        }
    }
}
