//! Predicts the figures of `ptxas -v` from PTX.
//!
//! The functions' profiles are joined over the call tree, and `allocate` turns them into guesses with a
//! fitted model. No bound rests on that model.

mod allocate;
pub mod cap;
pub mod features;
mod model;
#[cfg(test)]
mod tests;
pub mod tree;

use allocate::Allocation;
use cap::Cap;
use model::{Guess, MODEL};
use tree::{FRAME_ALIGNMENT, Tree};

use super::calls::Calls;
use super::ptxas::memory;
use super::summary::Summary;
use crate::figure::{Figure, Origin};
use crate::model::Kernel;
use crate::ptx::Module;
use crate::target::Arch;
use crate::target::limits::MAX_REGISTERS_PER_THREAD;

/// For PTX that names no target.
const USUAL_ARCH: Arch = Arch::sm(90);

pub struct Estimator {
    trees: Vec<Tree>,
}

impl Estimator {
    /// `kernels` are indices of functions.
    pub fn new(module: &Module, summaries: &[Summary], calls: &Calls, kernels: &[u32]) -> Self {
        Self { trees: tree::trees(module, summaries, calls, kernels) }
    }

    /// Fills in the figures of the kernel at `position` among `kernels`, all else being known.
    pub fn estimate(&self, position: usize, kernel: &mut Kernel) {
        let tree = &self.trees[position];
        let cap = Cap::of(&kernel.bounds, kernel.arch.unwrap_or(USUAL_ARCH));
        let Allocation { registers, spill_stores, instructions } = Allocation::of(tree, cap);
        let in_words = |share: f32| spill_stores.map(|bytes| (bytes * share / 4.0).ceil() * 4.0);
        let stack = |spilled: f32| {
            tree.chain
                .stack_bytes()
                .saturating_add(memory::aligned(spilled as u64, FRAME_ALIGNMENT))
        };
        let spill_stack = in_words(MODEL.stack_per_store);
        // A linker can add callees that need more than the cap.
        let most = if kernel.arch.is_some() && kernel.calls.unseen.is_empty() {
            cap.registers
        } else {
            MAX_REGISTERS_PER_THREAD
        };

        let resources = &mut kernel.resources;
        resources.registers = figure(registers, Some(most));
        resources.spill_store_bytes = figure(spill_stores, None);
        resources.spill_load_bytes = figure(in_words(MODEL.loads_per_store), None);
        resources.stack_bytes = Figure::new(
            tree.chain.proven_stack_bytes,
            None,
            Some(stack(spill_stack.value)),
            Origin::Ptx,
        )
        .likely_within(spill_stack.likely.map(stack));
        resources.shared_bytes = tree.shared_bytes;
        resources.sass_instructions = figure(instructions, None);
    }
}

fn figure(guess: Guess, at_most: Option<u64>) -> Figure {
    Figure::new(0, at_most, Some(guess.value as u64), Origin::Ptx)
        .likely_within(guess.likely.map(|it| it as u64))
}
