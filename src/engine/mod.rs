//! From bytes to facts to findings, with no input or output of its own.

pub mod binaries;
mod facts;
pub mod gate;
pub mod impostor;
mod judge;
pub mod logs;
pub mod origins;
pub mod ptx;
mod read;
mod repairs;
pub mod selection;
pub mod sources;
mod unjudged;

pub use facts::Facts;
pub use judge::{Outcome, judge, judge_adjusted, judge_host, judge_kernel};
pub use read::{Reader, Unread};
