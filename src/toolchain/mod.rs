//! Finds and runs ptxas and nvcc, and remembers what they gave.

mod cache;
mod cleanup;
mod commands;
mod failure;
mod family;
mod find;
mod flags;
mod headers;
pub mod installations;
mod nvcc;
mod process;
mod ptxas;
mod real_path;

pub use cache::users_folder as cache_folder;
pub use commands::{Database, with_environment};
pub use failure::Failure;
pub use find::Tool;
pub use flags::{BuildFlags, CodeTarget};
pub use nvcc::compile;
pub use ptxas::{Assembled, assemble};
pub use real_path::RealPath;
