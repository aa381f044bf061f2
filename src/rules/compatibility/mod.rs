//! Rules on whether code can run on a GPU and driver.

mod arch_mismatch;
mod driver_version;
mod gpu;
mod image_choice;
mod program;
mod ptx_version;
mod relink;
mod stubs;
pub mod support;
pub mod support_lost;

use super::Rule;

pub const RULES: &[&Rule] = &[
    &arch_mismatch::RULE,
    &driver_version::RULE,
    &ptx_version::RULE,
    &image_choice::RULE,
    &support_lost::RULE,
];
