//! Rules on the host's calls.

use super::Rule;

pub const RULES: &[&Rule] = &[];
