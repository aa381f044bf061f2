//! A kernel's figures as every format words them.

use super::summary;
use crate::figure::Figure;
use crate::model::{AccessCosts, Image, Kernel, Launch};
use crate::target::Occupancy;

/// A kernel, with its occupancy at the launch that it is checked against.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub kernel: &'a Kernel,
    pub image: Option<&'a Image>,
    pub occupancy: Option<Occupancy>,
    /// The launch's block size, if it has one.
    pub threads: Option<u64>,
    pub dynamic_shared: u64,
    /// The launch fails, and so has no occupancy.
    pub cannot_launch: bool,
    /// What its accesses cost in the launch if that was run, and otherwise on their own.
    pub access_costs: &'a AccessCosts,
}

impl<'a> Entry<'a> {
    pub fn new(kernel: &'a Kernel, image: Option<&'a Image>, launch: Option<&Launch>) -> Self {
        let dynamic_shared = launch.and_then(|launch| launch.dynamic_shared.value).unwrap_or(0);
        let threads = launch.and_then(Launch::threads_per_block);
        let occupancy = kernel.occupancy(threads, dynamic_shared);
        let cannot_launch = occupancy.is_some_and(|found| found.blocks == 0)
            || launch.is_some_and(|launch| kernel.refuses(launch));
        let occupancy = if cannot_launch { None } else { occupancy };
        let access_costs = &kernel.hazards.access_costs;
        Self { kernel, image, occupancy, threads, dynamic_shared, cannot_launch, access_costs }
    }

    /// At a launch that the host code makes.
    pub fn launched(kernel: &'a Kernel, image: Option<&'a Image>, launch: &'a Launch) -> Self {
        let entry = Self::new(kernel, image, Some(launch));
        if launch.access_costs.accesses.is_empty() {
            entry
        } else {
            Self { access_costs: &launch.access_costs, ..entry }
        }
    }

    /// `50%`, `~50%`, `?`, or `none` for a launch that fails.
    pub fn occupancy_text(&self) -> String {
        if self.cannot_launch {
            return "none".to_owned();
        }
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
        parts.extend(self.cannot_launch.then(|| "cannot launch".to_owned()));
        let largest = self.kernel.largest_block().guess();
        parts.extend(largest.map(|_| format!("blocks up to {}", self.largest_block_text())));
        if parts.is_empty() { "no figures before compiling".to_owned() } else { parts.join(", ") }
    }

    /// The table's figures: registers, stack, spills, shared memory and instructions.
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
