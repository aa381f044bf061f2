//! Reads PTX. Parsing always gives a result, and a list of faults beside it.

mod ahead;
mod body;
mod debug;
mod declaration;
mod expression;
mod header;
mod instruction;
mod ir;
mod labels;
mod mnemonic;
mod module;
mod outline;
mod scan;
mod scope;
mod token;

pub use debug::needs_preprocessor;
pub use ir::*;
pub use mnemonic::{Flag, Mnemonic, Op, Relation, Space, Type};
pub use module::{Fault, Function, Module, Signature, Variable};
pub use outline::{has_version, is_ptx, parse};

/// Reading a file's top level, or a body, stops after this many faults.
pub const MAX_FAULTS: usize = 50;
