//! The block machine: it watches thread blocks run, and finds where their threads go wrong.
//!
//! It knows no language. A *driver* runs a kernel's threads in lockstep, computing with [`Value`]s,
//! and tells a [`Machine`] what they do. Each check is an observer with its own state, in `checks`.
//!
//! # What a driver does
//!
//! 1. It makes a machine for one launch, and declares each array or buffer with
//!    [`Machine::region`] when it first meets it.
//! 2. For each block that stands for the rest ([`sampled_blocks`]) it calls
//!    [`Machine::start_block`], reports the events, and calls [`Machine::end_block`].
//! 3. [`Machine::finish`] gives one fault for each mistake, and whether all was understood.
//!
//! Every event has a [`Step`]: a site, which is the driver's own number for a place and its call
//! stack; the threads that take part; and their [`Path`], which says how sure it is that they do.
//!
//! # Control flow
//!
//! [`Machine::branch`] splits a step by a condition. A thread for which the condition is unknown is
//! on *both* sides, each with a path of its own. The driver runs the sides one after the other,
//! merges their variables with [`Value::select`], and goes on with the path from before the branch,
//! or with [`Paths::merge`] of those that arrive if a thread may have left on the way. It calls
//! [`Machine::resume`] at the start of each side and after the join, and [`Machine::exit`] for
//! threads that return. A thread that exits on one side of a branch may still run on the other.
//!
//! A bounds test on an unknown input is better passed than taken both ways. [`Assumptions`] keeps
//! such choices consistent, and [`Paths::assume`] records that a path rests on one.
//!
//! A driver that leaves out rounds of a loop says so with [`Machine::skip_rounds`].
//!
//! # Order
//!
//! Lockstep is only how addresses are computed. Two accesses race unless a barrier, an operation of
//! their warp or an mbarrier orders them, whichever ran first here. A driver never waits: the machine
//! holds back the events of threads that stand at an incomplete barrier, and replays them once the
//! others have come. Until then, what those threads load from shared memory is a guess.
//!
//! A fence orders nothing by itself, so it is no event. What it pairs with is a flag, and the value
//! of an atomic or volatile load has the basis [`Basis::Signal`]: code under a branch on it is not
//! judged, and for a loop that waits on it the driver calls [`Machine::synchronise_somehow`].
//!
//! # Doubt
//!
//! Doubt leads to silence. Nothing is reported that rests on a [`Basis::Guess`], and what a fault
//! does rest on is in its [`Grounds`](crate::model::Grounds). The driver adds what only it knows:
//! the inputs that it chose, a threshold, or that the block is a usual one.
//!
//! # What accesses cost
//!
//! A driver that wants sectors and wavefronts also reports each access whole, with
//! [`Machine::request`], and ends with [`Machine::access_costs`].
//!
//! # Cost
//!
//! A driver may leave out the data: it calls [`Machine::read`] in place of [`Machine::load`], and
//! stores `None`. Races are then reported even if equal values are stored, and unwritten memory is
//! not followed to its use. If [`Machine::has_suspicions`] after such a run, it runs again with all
//! values. [`Machine::work`] counts the machine's own steps, for the driver's budget.

mod accesses;
mod arithmetic;
mod assumptions;
mod checks;
mod compare;
mod contents;
mod costs;
mod event;
mod findings;
mod machine;
mod mask;
mod order;
mod path;
mod schedule;
pub mod search;
mod sync;
#[cfg(test)]
mod tests;
mod value;
mod warp;

pub use arithmetic::{Binary, Int};
pub use assumptions::{Assumptions, Test};
pub use compare::Comparison;
pub use costs::Operation;
pub use event::{Access, Barrier, Completion, CopyQueue, RegionId, Round, SiteId, Skipped, Step};
pub use machine::{Machine, sampled_blocks};
pub use mask::{MAX_THREADS, Mask, WARP};
pub use path::{Path, Paths};
pub use value::{Basis, Interval, Value, identity};
pub use warp::{Shuffle, Vote};

/// No block has more shared memory.
pub const MAX_SHARED_BYTES: i64 = 256 << 10;
