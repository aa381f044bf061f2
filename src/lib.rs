//! A static PTX/SASS resource analyzer and CUDA linter that needs no GPU or toolkit.

// Each module imports only from those above it; `tests/layers.rs` holds the order.
mod text;

mod memo;

mod source;

mod figure;

mod target;

mod symbolic;

mod model;

mod preprocess;

mod ptx;

mod sass;

mod binary;

mod flow;

mod ssa;

mod block;

mod device;

mod host;

mod cpp;

mod script;

mod rules;

mod settings;

mod engine;

mod toolchain;

mod workspace;

mod gpu;

mod trace;

mod report;

mod api;

mod lsp;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

pub use api::*;
#[doc(hidden)]
pub use cli::run as run_command_line;

#[doc(hidden)]
pub use device::FeatureTable;
