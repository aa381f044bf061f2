//! Rules on a kernel as it was compiled, whatever its launch.

use super::Rule;

pub const RULES: &[&Rule] = &[];
