//! What changed between two builds.

mod change;
mod gaps;
mod json;
mod pairing;
mod saved;
mod tables;

use std::cmp::Reverse;
use std::io::{self, Write};

pub use change::{Gate, Trigger};
pub use saved::{is_saved_report, read_saved};

use self::change::{Change, Direction};
use super::{View, wire};
use crate::rules::policy::Resource;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A table that fits the terminal
    #[default]
    #[value(alias = "concise")]
    Human,
    /// A pull-request comment
    #[value(alias = "md")]
    Markdown,
    Json,
}

/// One side. A live build is reduced to what a saved report holds, so that both compare alike.
#[derive(Default)]
pub struct Build {
    pub kernels: Vec<wire::Kernel>,
    pub unchecked: Vec<wire::Unchecked>,
}

/// A kernel that was added, removed or changed.
struct Row<'a> {
    old: Option<&'a wire::Kernel>,
    new: Option<&'a wire::Kernel>,
    /// The new one if there is one.
    kernel: &'a wire::Kernel,
    changes: Vec<Change>,
    /// What it fails `--fail-on` for.
    failures: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Worse,
    Added,
    /// Its figures differ, but one side's are estimates, or it has another name or architecture.
    Changed,
    Better,
    Removed,
}

pub struct Diff<'a> {
    /// Worst first.
    rows: Vec<Row<'a>>,
    unchanged: usize,
    unchecked: Vec<&'a wire::Unchecked>,
    /// Changes that `--fail-on` names but could not judge, for want of exact figures.
    pub undecided: usize,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a Build, new: &'a Build, gate: &Gate) -> Self {
        let pairs = pairing::pair(&old.kernels, &new.kernels);
        let mut rows: Vec<Row> =
            pairs.iter().filter_map(|&(old, new)| Row::new(old, new, gate)).collect();
        rows.sort_by_key(|row| (row.failures.is_empty(), row.status(), Reverse(row.harm())));
        let changes = rows.iter().flat_map(|row| &row.changes);
        Self {
            undecided: changes.filter(|change| gate.is_undecided(change)).count(),
            unchanged: pairs.len() - rows.len(),
            unchecked: old.unchecked.iter().chain(&new.unchecked).collect(),
            rows,
        }
    }

    pub fn failures(&self) -> usize {
        self.rows.iter().filter(|row| !row.failures.is_empty()).count()
    }

    pub fn write(&self, out: &mut dyn Write, format: Format, view: View) -> io::Result<()> {
        match format {
            Format::Human => tables::write_human(out, self, view),
            Format::Markdown => tables::write_markdown(out, self),
            Format::Json => json::write(out, self),
        }
    }
}

impl<'a> Row<'a> {
    /// `None` if nothing changed.
    fn new(
        old: Option<&'a wire::Kernel>,
        new: Option<&'a wire::Kernel>,
        gate: &Gate,
    ) -> Option<Self> {
        let kernel = new.or(old)?;
        let mut row = Self { old, new, kernel, changes: Vec::new(), failures: Vec::new() };
        match (old, new) {
            (Some(old), Some(new)) => {
                row.changes
                    .extend(Resource::ALL.into_iter().filter_map(|r| Change::between(r, old, new)));
                if row.changes.is_empty() && old.arch == new.arch {
                    return None;
                }
            }
            (None, _) => {
                row.changes.extend(Change::spills_of_added(kernel));
                row.failures.extend(gate.triggers.contains(&Trigger::Added).then_some("added"));
            }
            (_, None) => {
                row.failures.extend(gate.triggers.contains(&Trigger::Removed).then_some("removed"))
            }
        }
        let failed = row.changes.iter().filter(|change| gate.fails(change));
        row.failures.extend(failed.map(|change| change.resource.key()));
        Some(row)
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

    /// Proven harm before estimated, then by what costs the most time.
    fn harm(&self) -> (bool, [u64; 6]) {
        use Resource::{Instructions, Occupancy, Registers, SharedBytes, SpillBytes, StackBytes};
        let worse =
            || self.changes.iter().filter(|change| change.direction() == Some(Direction::Worse));
        let amount =
            |resource| worse().find(|change| change.resource == resource).map_or(0, Change::amount);
        let order = [SpillBytes, Occupancy, StackBytes, Registers, SharedBytes, Instructions];
        (worse().any(Change::is_proven), order.map(amount))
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
