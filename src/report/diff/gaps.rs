//! Whether a build was read well enough for a gate to pass on it.

use std::path::Path;

use super::{Build, Diff};
use crate::engine::gate::release::unversioned;
use crate::engine::sources::has_source_extension;
use crate::report::place::file_name;
use crate::report::wire::{Gap, Kernel, Unchecked};

impl Build {
    /// The first cause for which a path that was named gave nothing.
    pub fn failure(&self) -> Option<&Unchecked> {
        // The first reports do not say how grave an entry is.
        let is_failure =
            |entry: &&Unchecked| entry.kind.map_or(self.kernels.is_empty(), |it| it == Gap::Failed);
        self.unchecked.iter().find(is_failure)
    }

    fn kernels_in(&self, gap: &Unchecked) -> usize {
        self.kernels.iter().filter(|kernel| is_in(kernel, gap)).count()
    }

    /// Whether kernels, or a part of their figures, may be lost in `gap`.
    fn is_damaged_by(&self, gap: &Unchecked) -> bool {
        match gap.kind {
            Some(kind) => matches!(kind, Gap::Syntax | Gap::Unreadable | Gap::Failed),
            None => {
                gap.image.is_none() && !has_source_extension(&gap.file) && self.kernels_in(gap) == 0
            }
        }
    }
}

impl Diff<'_> {
    /// What was not read on one side, and so hides what became of kernels that the other side has.
    pub fn blind_spot<'b>(&self, old: &'b Build, new: &'b Build) -> Option<&'b Unchecked> {
        let has_added = self.rows.iter().any(|row| row.old.is_none());
        let has_removed = self.rows.iter().any(|row| row.new.is_none());
        hiding(new, old, has_removed).or(hiding(old, new, has_added))
    }
}

/// `lacks_kernels` if `other` has some with no partner in `side`.
fn hiding<'a>(side: &'a Build, other: &Build, lacks_kernels: bool) -> Option<&'a Unchecked> {
    let hides = |gap: &&Unchecked| {
        let is_on_both = other.unchecked.iter().any(|it| {
            is_named_alike(&it.file, &gap.file)
                && (it.kind.and(gap.kind).is_none() || other.is_damaged_by(it))
        });
        let there = other.kernels_in(gap);
        if is_on_both { there > side.kernels_in(gap) } else { there > 0 || lacks_kernels }
    };
    side.unchecked.iter().filter(|gap| side.is_damaged_by(gap)).find(hides)
}

/// The gap may be a file, or a folder above it.
fn is_in(kernel: &Kernel, gap: &Unchecked) -> bool {
    is_named_alike(&kernel.file, &gap.file) || Path::new(&*kernel.file).starts_with(&*gap.file)
}

fn is_named_alike(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(file_name);
    a == b || unversioned(a) == unversioned(b)
}
