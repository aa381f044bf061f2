//! Analyses of device code. Each function is summarised once and its body dropped; the summaries
//! are then carried up the call graph to the kernels.

mod callee;
mod calls;
mod code;
mod estimate;
mod execute;
mod features;
mod fp64;
mod heap;
mod kernel_lines;
mod line_table;
mod lines;
mod locals;
pub mod machine;
mod mix;
mod module;
mod parsed;
mod pressure;
mod ptxas;
mod reach;
mod runtime;
mod structure;
mod summary;
mod tensor_memory;
mod training;
mod values;

pub use code::Locate;
pub use execute::{Field, FieldValue, GivenLaunch, Measure, Replay, Used, replay};
pub use module::{Depth, Request, analyse};
pub use training::FeatureTable;
