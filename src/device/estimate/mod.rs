//! Predicts the figures of `ptxas -v` from PTX, by doing roughly what ptxas does.
//!
//! Each function is folded (`lower`), its values traced (`lifetimes`) and its blocks ordered twice:
//! to save registers (`thrift`) and to hide latency (`haste`). The results are joined over the call
//! tree (`tree`), and a few fitted constants turn them into guesses (`figures`). No bound rests on
//! a fitted constant.

mod class;
mod constants;
mod figures;
#[cfg(test)]
#[path = "../../../benches/fit/fit.rs"]
mod fit;
mod frame;
mod haste;
mod lifetimes;
mod loops;
mod lower;
mod memory;
mod outline;
mod pressure;
mod profile;
mod thrift;
mod tree;

use constants::FITTED;
use figures::Cap;
pub use profile::Profile;
use tree::{FRAME_ALIGNMENT, Tree};

use super::calls::Calls;
use super::summary::Summary;
use crate::figure::{Figure, Origin};
use crate::model::Kernel;
use crate::ptx::Module;
use crate::target::Arch;
use crate::target::limits::MAX_REGISTERS_PER_THREAD;

/// For PTX that names no target.
const USUAL_ARCH: Arch = Arch::sm(90);
/// A code section is padded to a multiple of this.
const SECTION_INSTRUCTIONS: f32 = 8.0;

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
        let [stores, loads, spill_stack] =
            FITTED.spill_bytes(tree, cap).map(|bytes| (bytes / 4.0).ceil() as u64 * 4);
        let stack =
            tree.chain.stack_bytes().saturating_add(memory::aligned(spill_stack, FRAME_ALIGNMENT));
        // A linker can add callees that need more than the cap.
        let most = if kernel.arch.is_some() && kernel.calls.unseen.is_empty() {
            cap.registers
        } else {
            MAX_REGISTERS_PER_THREAD
        };
        let registers = FITTED.registers(tree, cap).round() as u64;
        let instructions = rounded_section(FITTED.instructions(tree, cap)) as u64;

        let resources = &mut kernel.resources;
        resources.registers = Figure::new(0, Some(most), Some(registers), Origin::Ptx);
        resources.spill_store_bytes = Figure::estimate(stores, Origin::Ptx);
        resources.spill_load_bytes = Figure::estimate(loads, Origin::Ptx);
        resources.stack_bytes =
            Figure::new(tree.chain.proven_stack_bytes, None, Some(stack), Origin::Ptx);
        resources.shared_bytes = tree.shared_bytes;
        resources.sass_instructions = Figure::estimate(instructions, Origin::Ptx);
    }
}

fn rounded_section(instructions: f32) -> f32 {
    (instructions / SECTION_INSTRUCTIONS).round().max(2.0) * SECTION_INSTRUCTIONS
}
