//! The registers that ptxas may give a kernel.

use crate::model::Bounds;
use crate::target::Arch;
use crate::target::limits::{MAX_REGISTERS_PER_THREAD, REGISTERS_PER_SM, WARP_SIZE};

/// ptxas raises a lower cap to this, and a call by the standard convention takes as many.
pub const LEAST_CAP: u64 = 24;

/// The registers that a kernel's directives allow on one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Cap {
    pub registers: u64,
    /// The user chose it, so ptxas spends up to it rather than aim for occupancy.
    pub is_chosen: bool,
    /// The most that cost no occupancy.
    pub free: f32,
    pub threads: Option<u64>,
    pub arch: Arch,
}

impl Cap {
    pub fn of(bounds: &Bounds, arch: Arch) -> Self {
        let (limits, threads) = (arch.limits(), bounds.thread_limit());
        // A number of blocks that no SM could hold is ignored.
        let blocks = bounds.min_blocks.map(u64::from).filter(|&blocks| {
            let resident = threads
                .map(|threads| threads.div_ceil(WARP_SIZE).saturating_mul(WARP_SIZE * blocks));
            (1..=limits.blocks_per_sm).contains(&blocks)
                && resident.is_some_and(|resident| resident <= limits.threads_per_sm)
        });
        let named = bounds.max_registers.map(u64::from);
        let by_block = threads
            .filter(|_| blocks.is_some() || named.is_none())
            .map(|threads| limits.register_budget(threads, blocks.unwrap_or(1)));
        let registers = named.into_iter().chain(by_block).fold(MAX_REGISTERS_PER_THREAD, u64::min);
        Self {
            registers: registers.max(LEAST_CAP),
            is_chosen: named.is_some() || blocks.is_some(),
            free: (REGISTERS_PER_SM / limits.threads_per_sm / 8 * 8) as f32,
            threads,
            arch,
        }
    }
}
