//! Machine code: its model, its encodings, and the listings that NVIDIA's tools print of it.

pub mod attributes;
mod body;
pub mod decode;
pub mod listing;
mod module;

pub use body::{Body, Callee, Event, Op};
pub use module::{Function, Module, Spills, Stack};
