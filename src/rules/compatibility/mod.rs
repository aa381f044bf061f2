//! Rules on whether code can run on a GPU and driver.

mod arch_mismatch;
mod gpu;
mod image_choice;
mod program;
mod ptx_version;

use super::Rule;

pub const RULES: &[&Rule] = &[&arch_mismatch::RULE, &ptx_version::RULE, &image_choice::RULE];
