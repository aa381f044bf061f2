//! Rules on the limits of launches, and on what a kernel declares about them.

mod block_dim_limit;
mod block_thread_limit;
mod cluster_grid_mismatch;
mod cluster_size_limit;
mod constant_memory_limit;
mod cooperative_grid_limit;
mod grid_dim_limit;
mod input_limit;
mod invalid_launch_bounds;
mod launch_bounds_exceeded;
mod parameter_size_limit;
mod refusal;
mod registers_times_threads;
mod shared_memory_limit;
mod shared_opt_in;
mod zero_launch_dim;

use super::Rule;

pub const RULES: &[&Rule] = &[
    &block_dim_limit::RULE,
    &block_thread_limit::RULE,
    &grid_dim_limit::RULE,
    &zero_launch_dim::RULE,
    &input_limit::RULE,
    &cooperative_grid_limit::RULE,
    &launch_bounds_exceeded::RULE,
    &registers_times_threads::RULE,
    &shared_opt_in::RULE,
    &shared_memory_limit::RULE,
    &cluster_grid_mismatch::RULE,
    &cluster_size_limit::RULE,
    &invalid_launch_bounds::RULE,
    &parameter_size_limit::RULE,
    &constant_memory_limit::RULE,
];
