//! Rules on whether code can run on a GPU and driver.

use super::Rule;

pub const RULES: &[&Rule] = &[];
