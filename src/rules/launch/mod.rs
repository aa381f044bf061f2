//! Rules on the limits of launches, and on what a kernel declares about them.

use super::Rule;

pub const RULES: &[&Rule] = &[];
