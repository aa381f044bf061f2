//! How many blocks an SM can hold, and the largest block that launches.

use super::Limits;
use super::limits::{MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, REGISTERS_PER_SM, WARP_SIZE};

const REGISTER_UNIT: u64 = 256;
/// A kernel must fit four register partitions, even on the one GPU that has two.
const PARTITIONS: u64 = 4;

/// What one block asks of an SM.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockDemand {
    pub threads: u64,
    pub registers: u64,
    /// Static and dynamic, without the reserved part.
    pub shared_bytes: u64,
    pub barriers: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    Warps,
    Blocks,
    Registers,
    SharedMemory,
    Barriers,
}

impl Limiter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warps => "warps",
            Self::Blocks => "blocks",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Barriers => "barriers",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// The block size that this is for.
    pub threads: u64,
    /// Resident blocks per SM; 0 if the block cannot launch.
    pub blocks: u64,
    pub warps: u64,
    pub max_warps: u64,
    pub limiter: Limiter,
}

impl Occupancy {
    pub fn percent(&self) -> u64 {
        (self.warps * 100 + self.max_warps / 2) / self.max_warps
    }
}

impl Limits {
    pub fn occupancy(&self, block: BlockDemand) -> Occupancy {
        let warps = block.threads.div_ceil(WARP_SIZE).max(1);
        let max_warps = self.threads_per_sm / WARP_SIZE;
        let by_warps = if block.threads > MAX_THREADS_PER_BLOCK { 0 } else { max_warps / warps };
        let others = [
            (self.blocks_per_sm, Limiter::Blocks),
            (self.blocks_by_registers(block.registers, warps), Limiter::Registers),
            (self.blocks_by_shared(block.shared_bytes), Limiter::SharedMemory),
            (self.blocks_by_barriers(block.barriers), Limiter::Barriers),
        ];
        let (blocks, limiter) =
            others.into_iter().fold((by_warps, Limiter::Warps), |least, next| {
                if next.0 < least.0 { next } else { least }
            });
        Occupancy { threads: block.threads, blocks, warps: blocks * warps, max_warps, limiter }
    }

    /// The best occupancy of any block of up to `block.threads` threads; the largest such block.
    pub fn best_occupancy(&self, block: BlockDemand) -> Occupancy {
        let largest = block.threads.min(MAX_THREADS_PER_BLOCK);
        (1..largest.div_ceil(WARP_SIZE))
            .rev()
            .map(|warps| self.occupancy(BlockDemand { threads: warps * WARP_SIZE, ..block }))
            .fold(self.occupancy(BlockDemand { threads: largest, ..block }), |best, next| {
                if next.warps > best.warps { next } else { best }
            })
    }

    /// The most threads that a block can have with `registers` for each.
    pub fn largest_block(&self, registers: u64) -> u64 {
        if registers > MAX_REGISTERS_PER_THREAD {
            return 0;
        }
        let per_warp = registers_per_warp(registers.max(1));
        let warps = self.registers_per_block / PARTITIONS / per_warp * PARTITIONS;
        (warps * WARP_SIZE).min(MAX_THREADS_PER_BLOCK)
    }

    /// The most registers for each thread with which `blocks` blocks of `threads` fit an SM.
    pub fn register_budget(&self, threads: u64, blocks: u64) -> u64 {
        let warps = threads.div_ceil(WARP_SIZE).max(1);
        let share = |registers: u64, warps: u64| {
            registers / PARTITIONS / warps.div_ceil(PARTITIONS) / REGISTER_UNIT * REGISTER_UNIT
        };
        let per_warp = share(REGISTERS_PER_SM, warps.saturating_mul(blocks.max(1)))
            .min(share(self.registers_per_block, warps));
        (per_warp / WARP_SIZE).min(MAX_REGISTERS_PER_THREAD)
    }

    fn blocks_by_registers(&self, registers: u64, warps: u64) -> u64 {
        if registers == 0 {
            return u64::MAX;
        }
        if warps > self.largest_block(registers) / WARP_SIZE {
            return 0;
        }
        let partitions = if self.number == 60 { 2 } else { PARTITIONS };
        REGISTERS_PER_SM / partitions / registers_per_warp(registers) * partitions / warps
    }

    fn blocks_by_shared(&self, bytes: u64) -> u64 {
        if bytes > self.shared_per_block {
            return 0;
        }
        let unit = if self.number >= 80 { 128 } else { 256 };
        let allocated = (bytes + self.reserved_shared()).next_multiple_of(unit);
        self.shared_per_sm.checked_div(allocated).unwrap_or(u64::MAX)
    }

    fn blocks_by_barriers(&self, barriers: u64) -> u64 {
        let available = match self.number {
            ..90 => return u64::MAX,
            90 | 100 => 2 * self.blocks_per_sm,
            _ => self.blocks_per_sm,
        };
        available.checked_div(barriers).unwrap_or(u64::MAX)
    }
}

fn registers_per_warp(registers: u64) -> u64 {
    (registers * WARP_SIZE).next_multiple_of(REGISTER_UNIT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Arch;

    #[test]
    fn occupancy_matches_nvidias_calculator() {
        let recorded = include_str!("../../corpus/occupancy/results.tsv");
        for row in recorded.lines().skip(1) {
            let cells: Vec<u64> = row.split('\t').map(|cell| cell.parse().unwrap()).collect();
            let [arch, threads, registers, shared_bytes, barriers, blocks, limiters] = cells[..]
            else {
                panic!("{row}")
            };
            let demand = BlockDemand { threads, registers, shared_bytes, barriers };
            let found = Arch::sm(arch as u16).limits().occupancy(demand);
            let bit = match found.limiter {
                Limiter::Warps => 1,
                Limiter::Registers => 2,
                Limiter::SharedMemory => 4,
                Limiter::Blocks => 8,
                Limiter::Barriers => 16,
            };
            assert!(found.blocks == blocks && limiters & bit != 0, "{row}: {found:?}");
        }
        assert_eq!(recorded.lines().count(), 1 + 150 * Limits::all().len());
    }

    #[test]
    fn the_register_budget_is_the_most_with_which_a_block_launches() {
        for limits in Limits::all() {
            for threads in 1..=MAX_THREADS_PER_BLOCK {
                let budget = limits.register_budget(threads, 1);
                assert!(limits.largest_block(budget) >= threads);
                assert!(limits.largest_block(budget + 1) < threads);
            }
        }
    }

    #[test]
    fn largest_blocks_match_the_hardware() {
        let limits = Arch::sm(90).limits();
        assert_eq!(
            [32, 80, 128, 136, 255].map(|r| limits.largest_block(r)),
            [1024, 768, 512, 384, 256]
        );
        assert_eq!(limits.register_budget(1024, 1), 64);
        assert_eq!(limits.register_budget(256, 8), 32);
    }
}
