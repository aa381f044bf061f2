//! Predicts the figures of `ptxas -v` from PTX.

use super::calls::Calls;
use super::code::Code;
use super::summary::Summary;
use crate::figure::{Figure, Origin};
use crate::flow::Liveness;
use crate::model::{Kernel, volume};
use crate::ptx::{Module, Space};
use crate::target::Arch;

/// What the estimate needs of one function, on any architecture.
pub struct Profile {
    peak: u64,
    shared_bytes: u64,
}

impl Profile {
    pub fn of(code: &Code, liveness: &Liveness) -> Self {
        let pressure = liveness.pressure(|register| code.body.registers[register as usize].words());
        let shared = code.body.variables_in(Space::Shared).map(|(_, variable)| variable.bytes);
        Self {
            peak: pressure.into_iter().max().unwrap_or(0).into(),
            shared_bytes: shared.fold(0, u64::saturating_add),
        }
    }
}

#[derive(Default)]
struct Tree {
    peak: u64,
    shared_bytes: u64,
    globals: Vec<u32>,
}

pub struct Estimator<'a> {
    module: &'a Module<'a>,
    trees: Vec<Tree>,
}

impl<'a> Estimator<'a> {
    /// `kernels` are indices of functions.
    pub fn new(
        module: &'a Module<'a>,
        summaries: &[Summary],
        calls: &Calls,
        kernels: &[u32],
    ) -> Self {
        let own = |node: u32| {
            summaries.get(node as usize).map_or_else(Tree::default, |summary| Tree {
                peak: summary.profile.peak,
                shared_bytes: summary.profile.shared_bytes,
                globals: summary.globals.clone(),
            })
        };
        let mut trees = calls.graph.totals(kernels, own, |sum, part| {
            sum.peak = sum.peak.max(part.peak);
            sum.shared_bytes = sum.shared_bytes.saturating_add(part.shared_bytes);
            sum.globals.extend(&part.globals);
        });
        for tree in &mut trees {
            tree.globals.sort_unstable();
            tree.globals.dedup();
        }
        Self { module, trees }
    }

    /// Fills in the figures of the kernel at `position` among `kernels`, all else being known.
    pub fn estimate(&self, position: usize, kernel: &mut Kernel) {
        let tree = &self.trees[position];
        let bounds = &kernel.bounds;
        let limits = kernel.arch.unwrap_or(Arch::sm(90)).limits();
        let by_block = bounds.max_threads.or(bounds.required_threads).map(|block| {
            limits.register_budget(volume(block), bounds.min_blocks.unwrap_or(1).into())
        });
        let cap = bounds.max_registers.map(u64::from).or(by_block).unwrap_or(255).clamp(24, 255);
        let wanted = tree.peak * 9 / 10 + 8;
        let spilled = 4 * wanted.saturating_sub(cap + 8);
        let frames =
            kernel.stack.frames.iter().map(|frame| frame.bytes).fold(0, u64::saturating_add);
        let globals = tree.globals.iter().map(|&global| &self.module.globals[global as usize]);
        let shared = globals
            .filter(|variable| variable.space == Space::Shared)
            .map(|variable| variable.bytes)
            .fold(tree.shared_bytes, u64::saturating_add);
        let instructions = kernel.ptx.map_or(0, |counts| counts.reachable_instructions);
        let resources = &mut kernel.resources;
        resources.registers = Figure::new(0, Some(255), Some(wanted.min(cap)), Origin::Ptx);
        resources.spill_store_bytes = Figure::estimate(spilled, Origin::Ptx);
        resources.spill_load_bytes = resources.spill_store_bytes;
        let proven = if frames > 16 * 1024 { frames } else { 0 };
        resources.stack_bytes =
            Figure::new(proven, None, Some(frames.saturating_add(spilled)), Origin::Ptx);
        resources.shared_bytes = Figure::new(shared, None, Some(shared), Origin::Ptx);
        resources.sass_instructions =
            Figure::estimate((instructions * 6 / 5 + 8).next_multiple_of(8), Origin::Ptx);
    }
}
