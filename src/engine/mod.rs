//! From bytes to facts to findings, with no input or output of its own.

pub mod binaries;
pub mod caches;
mod coverage;
mod facts;
pub mod gate;
mod impostor;
mod judge;
mod libraries;
pub mod logs;
mod mistakes;
pub mod origins;
mod outcome;
pub mod ptx;
mod read;
mod repairs;
mod scripts;
pub mod selection;
pub mod sources;
mod thresholds;
mod unjudged;
mod withhold;

pub use coverage::Coverage;
pub use facts::Facts;
pub use judge::{judge, judge_adjusted, judge_host, judge_kernel};
pub use outcome::Outcome;
pub use read::{Reader, Unread};
