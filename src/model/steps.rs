//! What a kernel must give up for an SM to hold more of its blocks.

use super::{Kernel, Launch, Setting, known_extents};
use crate::figure::Verdict;
use crate::target::limits::DEFAULT_SHARED_BYTES;
use crate::target::{BlockDemand, Occupancy};

/// ptxas goes no lower.
const LEAST_REGISTERS: u64 = 24;
/// No GPU hands out shared memory in larger units.
const SHARED_UNIT: u64 = 256;

#[derive(Clone, Copy, Debug)]
pub struct OccupancyStep {
    pub occupancy: Occupancy,
    /// The most that it may then have, of each that has to shrink.
    pub registers: Option<u64>,
    /// Static and dynamic together.
    pub shared_bytes: Option<u64>,
}

impl Kernel {
    /// Each occupancy above `now` that blocks of the same size can reach, lowest first.
    pub fn occupancy_steps(&self, now: Occupancy, dynamic_shared: u64) -> Vec<OccupancyStep> {
        let (Some(arch), Some(demand)) = (self.arch, self.demand(now.threads, dynamic_shared))
        else {
            return Vec::new();
        };
        let limits = arch.limits();
        let (mut steps, mut blocks) = (Vec::new(), now.blocks + 1);
        loop {
            let fits = |demand| limits.occupancy(demand).blocks >= blocks;
            let registers = limits.register_budget(demand.threads, blocks).min(demand.registers);
            let mut smaller = BlockDemand { registers, ..demand };
            if !fits(smaller) {
                let room = (limits.shared_per_sm / blocks).saturating_sub(limits.reserved_shared());
                smaller.shared_bytes = demand.shared_bytes.min(room / SHARED_UNIT * SHARED_UNIT);
            }
            if !fits(smaller) || registers < LEAST_REGISTERS.min(demand.registers) {
                return steps;
            }
            let occupancy = limits.occupancy(smaller);
            steps.push(OccupancyStep {
                occupancy,
                registers: (registers < demand.registers).then_some(registers),
                shared_bytes: (smaller.shared_bytes < demand.shared_bytes)
                    .then_some(smaller.shared_bytes),
            });
            blocks = occupancy.blocks + 1;
        }
    }

    /// Each occupancy below `now` at which it may have more registers, highest first.
    pub fn roomier_steps(&self, now: Occupancy, dynamic_shared: u64) -> Vec<OccupancyStep> {
        let (Some(arch), Some(demand)) = (self.arch, self.demand(now.threads, dynamic_shared))
        else {
            return Vec::new();
        };
        let limits = arch.limits();
        let budgets =
            (1..=now.blocks).rev().map(|blocks| limits.register_budget(demand.threads, blocks));
        let mut budgets: Vec<u64> = budgets.filter(|&budget| budget > demand.registers).collect();
        budgets.dedup();
        let step = |registers| OccupancyStep {
            occupancy: limits.occupancy(BlockDemand { registers, ..demand }),
            registers: Some(registers),
            shared_bytes: None,
        };
        budgets.into_iter().map(step).collect()
    }

    /// Whether the launch breaks the kernel's own bounds, or lacks the opt-in that it needs.
    pub fn refuses(&self, launch: &Launch) -> bool {
        let bounds = &self.bounds;
        let is_too_large = (launch.threads_per_block().zip(bounds.thread_limit()))
            .is_some_and(|(threads, limit)| threads > limit);
        let is_other_shape = (known_extents(&launch.block).zip(bounds.required_threads))
            .is_some_and(|(block, required)| block != required.map(u64::from));
        let dynamic = launch.dynamic_shared.value.unwrap_or(0);
        let lacks_opt_in = match launch.shared_opt_in {
            Setting::Unknown => false,
            Setting::Set(allowed) => dynamic > allowed,
            Setting::Unset => {
                let total = self.resources.shared_bytes.plus(dynamic);
                dynamic > 0 && total.exceeds(DEFAULT_SHARED_BYTES) == Verdict::Yes
            }
        };
        is_too_large || is_other_shape || lacks_opt_in
    }
}
