//! Control-flow and call graphs, dominators, loops and liveness. No walk here recurses.

mod blocks;
mod calls;
mod cfg;
mod dominators;
mod liveness;
#[cfg(test)]
mod liveness_tests;
mod loops;
mod nesting;

pub use blocks::Blocks;
pub use calls::CallGraph;
pub use cfg::Cfg;
pub use dominators::Dominators;
pub use liveness::{Liveness, Operands};
pub use nesting::NestedOrder;
