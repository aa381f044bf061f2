//! The library API. Whatever is public here is kept for ever, so every type is opaque.

mod config;
mod linter;
mod report;

pub use config::{Config, Level};
pub(crate) use linter::STACK_BYTES;
pub use linter::{Error, Linter};
pub use report::{Diagnostic, Figure, Kernel, Report, Severity, Unchecked};
