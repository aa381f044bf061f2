//! Analyses of device code.

pub mod machine;
