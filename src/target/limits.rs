//! Hardware limits: those that every GPU shares, and a table of the rest.

use crate::text::{KIB, MIB};

pub const WARP_SIZE: u64 = 32;
pub const MAX_THREADS_PER_BLOCK: u64 = 1024;
pub const MAX_BLOCK: [u64; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u64; 3] = [(1 << 31) - 1, 65_535, 65_535];
pub const REGISTERS_PER_SM: u64 = 65_536;
pub const MAX_REGISTERS_PER_THREAD: u64 = 255;
/// Shared memory per block without the opt-in.
pub const DEFAULT_SHARED_BYTES: u64 = 48 * KIB;
pub const MAX_CONSTANT_BYTES: u64 = 64 * KIB;
/// Documented as 512 KiB, but this is the largest frame that launches.
pub const MAX_STACK_BYTES: u64 = 523_712;
/// What a new context has already reserved for each thread.
pub const DEFAULT_STACK_BYTES: u64 = KIB;
pub const DEFAULT_HEAP_BYTES: u64 = 8 * MIB;
/// Before PTX 8.1 or sm_70. Documented as 4,096, but this much is accepted.
pub const MAX_SMALL_PARAM_BYTES: u64 = 4352;
pub const MAX_PARAM_BYTES: u64 = 32_764;
pub const MAX_PORTABLE_CLUSTER: u64 = 8;
/// With the non-portable opt-in, on the GPUs that have one.
pub const MAX_CLUSTER: u64 = 16;

#[derive(Debug, PartialEq, Eq)]
pub struct Limits {
    pub number: u16,
    pub threads_per_sm: u64,
    pub blocks_per_sm: u64,
    pub registers_per_block: u64,
    pub shared_per_sm: u64,
    /// With the opt-in.
    pub shared_per_block: u64,
}

const fn row(number: u16, threads: u64, blocks: u64, per_sm: u64, per_block: u64) -> Limits {
    Limits {
        number,
        threads_per_sm: threads,
        blocks_per_sm: blocks,
        registers_per_block: if matches!(number, 53 | 62) { 32_768 } else { 65_536 },
        shared_per_sm: per_sm * KIB,
        shared_per_block: per_block * KIB,
    }
}

/// Capability; threads and blocks per SM; KiB of shared memory per SM and per block.
static TABLE: [Limits; 22] = [
    row(50, 2048, 32, 64, 48),
    row(52, 2048, 32, 96, 48),
    row(53, 2048, 32, 64, 48),
    row(60, 2048, 32, 64, 48),
    row(61, 2048, 32, 96, 48),
    row(62, 2048, 32, 64, 48),
    row(70, 2048, 32, 96, 96),
    row(72, 2048, 32, 96, 96),
    row(75, 1024, 16, 64, 64),
    row(80, 2048, 32, 164, 163),
    row(86, 1536, 16, 100, 99),
    row(87, 1536, 16, 164, 163),
    row(88, 1536, 16, 100, 99),
    row(89, 1536, 24, 100, 99),
    row(90, 2048, 32, 228, 227),
    row(100, 2048, 32, 228, 227),
    row(101, 1536, 24, 228, 227),
    row(103, 2048, 32, 228, 227),
    row(107, 1024, 16, 228, 227),
    row(110, 1536, 24, 228, 227),
    row(120, 1536, 24, 100, 99),
    row(121, 1536, 24, 100, 99),
];

impl Limits {
    pub fn all() -> &'static [Limits] {
        &TABLE
    }

    pub(super) fn nearest(number: u16) -> &'static Limits {
        TABLE.iter().rev().find(|limits| limits.number <= number).unwrap_or(&TABLE[0])
    }

    /// The most shared memory that any known GPU gives a block.
    pub fn largest_shared_per_block() -> u64 {
        TABLE.iter().map(|limits| limits.shared_per_block).max().unwrap_or(0)
    }

    /// Shared memory that the system takes from each block.
    pub fn reserved_shared(&self) -> u64 {
        if self.number >= 80 { KIB } else { 0 }
    }

    pub fn has_clusters(&self) -> bool {
        self.number >= 90
    }
}
