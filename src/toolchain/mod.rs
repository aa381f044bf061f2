//! Finds and runs ptxas and nvcc, and remembers what they gave.

mod cache;
mod commands;
mod failure;
mod find;
mod flags;
mod nvcc;
mod process;
mod ptxas;

pub use commands::Database;
pub use failure::Failure;
pub use find::Tool;
pub use flags::{BuildFlags, CodeTarget};
pub use nvcc::compile;
pub use ptxas::{Assembled, assemble};
