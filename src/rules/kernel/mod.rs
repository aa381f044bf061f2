//! Rules on a kernel as it was compiled, whatever its launch.

mod accidental_fp64;
mod device_heap_escape;
mod device_heap_use;
mod device_malloc_unchecked;
mod dropped;
mod local_array;
mod local_memory_limit;
mod local_memory_reservation;
mod low_occupancy;
mod oversized_kernel;
mod recursion_stack;
mod register_spill;
mod setmaxnreg_ignored;
mod tensor_memory;
mod wgmma_serialized;
mod wording;

pub(super) use wording::inside;
pub use wording::{spill_words, step_words};

use super::Rule;

pub const LOW_OCCUPANCY: &str = low_occupancy::RULE.name;

pub const RULES: &[&Rule] = &[
    &local_memory_limit::RULE,
    &local_memory_reservation::RULE,
    &recursion_stack::RULE,
    &device_heap_escape::RULE,
    &device_malloc_unchecked::RULE,
    &device_heap_use::RULE,
    &accidental_fp64::RULE,
    &oversized_kernel::RULE,
    &register_spill::RULE,
    &local_array::RULE,
    &low_occupancy::RULE,
    &wgmma_serialized::RULE,
    &setmaxnreg_ignored::RULE,
    &tensor_memory::RULE,
];
