//! Control-flow and call graphs, loops and liveness. No walk here recurses.

mod blocks;
mod calls;
mod cfg;
mod liveness;
#[cfg(test)]
mod liveness_tests;
mod loops;

pub use blocks::Blocks;
pub use calls::CallGraph;
pub use cfg::Cfg;
pub use liveness::Liveness;
