//! What `ptxlint verify` found.

pub mod human;
pub mod json;
