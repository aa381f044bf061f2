//! Rules on what only Python and Julia can get wrong, and the words of their libraries.

mod autotune_side_effect;
mod kernel_argument_type;
pub mod wording;

use super::Rule;

pub const RULES: &[&Rule] = &[&kernel_argument_type::RULE, &autotune_side_effect::RULE];
