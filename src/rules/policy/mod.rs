//! Rules on the project's own budgets and suppressions, and on the inputs themselves.

pub mod budget_exceeded;
mod sections;
mod syntax_error;
pub mod unchecked;
pub mod unjudged;
pub mod unmatched_kernel;
pub mod unused_suppression;

pub use sections::*;

use super::Rule;

pub const RULES: &[&Rule] = &[
    &budget_exceeded::RULE,
    &syntax_error::RULE,
    &unchecked::RULE,
    &unmatched_kernel::RULE,
    &unused_suppression::RULE,
];
