//! How much of a run's code the rules on launches and threads could see.

use rustc_hash::FxHashMap;

use super::Outcome;
use crate::model::{Extent, Launch};

#[derive(Clone, Copy, Debug)]
pub struct Coverage {
    /// The places in source that launch a kernel.
    pub launches: usize,
    /// Those whose block and grid are constants or formulas of inputs.
    pub launches_sized: usize,
    pub kernels: usize,
    /// Those of which a block ran to its end, with every barrier and shared access understood.
    /// `None` if no threads were run.
    pub kernels_checked: Option<usize>,
}

fn is_sized(launch: &Launch) -> bool {
    let is_known = |extent: &Extent| extent.value.is_some() || extent.formula.is_some();
    launch.grid.iter().chain(&launch.block).all(is_known)
}

impl Outcome {
    pub fn coverage(&self) -> Coverage {
        let mut places = FxHashMap::default();
        for launch in self.host.launches.iter().map(|site| &site.launch) {
            *places.entry(&launch.location).or_default() |= is_sized(launch);
        }
        let verdicts = self.kernels().filter_map(|kernel| kernel.are_threads_checked);
        Coverage {
            launches: places.len(),
            launches_sized: places.into_values().filter(|&is_sized: &bool| is_sized).count(),
            kernels: self.kernels().count(),
            kernels_checked: verdicts.map(usize::from).reduce(|sum, one| sum + one),
        }
    }
}
