//! What `ptxlint run` found.

pub mod human;
pub mod json;
