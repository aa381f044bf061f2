//! A kernel's figures as every format words them.

use super::summary;
use crate::figure::Figure;
use crate::model::{Image, Kernel, Launch};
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
}

impl<'a> Entry<'a> {
    pub fn new(kernel: &'a Kernel, image: Option<&'a Image>, launch: Option<&Launch>) -> Self {
        let dynamic_shared = launch.and_then(|launch| launch.dynamic_shared.value).unwrap_or(0);
        let threads = launch.and_then(Launch::threads_per_block);
        let occupancy = kernel.occupancy(threads, dynamic_shared);
        Self { kernel, image, occupancy, threads, dynamic_shared }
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
