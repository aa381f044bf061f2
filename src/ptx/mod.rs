//! Reads PTX. Parsing always gives a result, and a list of faults beside it.

mod ir;
mod mnemonic;
mod module;

pub use ir::*;
pub use mnemonic::{Flag, Mnemonic, Op, Space, Type};
pub use module::{Fault, Function, Module, Signature, Variable};
