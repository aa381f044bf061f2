//! Rules on the host's calls.

mod device_heap_exhausted;
mod device_heap_host_access;
mod device_leak;
mod device_mismatch;
mod device_pointer_on_host;
mod heap_limit_too_late;
mod host_pointer_to_kernel;
mod illegal_in_capture;
mod invalid_free;
mod kernel_fault;
mod memcpy_direction;
mod memcpy_size;
mod misaligned_access;
mod non_contiguous_tensor;
mod shared_size_too_small;
mod size_overflow;
mod stream_mismatch;
mod stream_race;
mod symbol_misuse;
mod unchecked_cuda_call;
mod unwritten_output;
mod use_after_free;
mod use_after_reset;
pub(super) mod wording;

use super::Rule;

pub const RULES: &[&Rule] = &[
    &device_heap_host_access::RULE,
    &heap_limit_too_late::RULE,
    &invalid_free::RULE,
    &use_after_free::RULE,
    &use_after_reset::RULE,
    &device_leak::RULE,
    &kernel_fault::RULE,
    &memcpy_direction::RULE,
    &memcpy_size::RULE,
    &host_pointer_to_kernel::RULE,
    &device_pointer_on_host::RULE,
    &symbol_misuse::RULE,
    &shared_size_too_small::RULE,
    &device_heap_exhausted::RULE,
    &size_overflow::RULE,
    &misaligned_access::RULE,
    &unwritten_output::RULE,
    &stream_race::RULE,
    &illegal_in_capture::RULE,
    &stream_mismatch::RULE,
    &device_mismatch::RULE,
    &non_contiguous_tensor::RULE,
    &unchecked_cuda_call::RULE,
];
