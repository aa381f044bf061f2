//! The host machine, and the interpreter that drives it from source.

mod analysis;
mod domain;
mod interpret;
pub mod machine;
mod program;

pub use analysis::{Analysis, analyse};
pub use program::is_api;
