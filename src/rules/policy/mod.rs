//! Rules on the project's own budgets and suppressions, and on the inputs themselves.

use super::Rule;

pub const RULES: &[&Rule] = &[];
