//! Runs a kernel's PTX on the block machine.
//!
//! The threads of a block run in lockstep on the function's values (`run`), always at the earliest
//! block that any of them waits at (`control`). A first run computes only the integers that reach an
//! address, a mask or a branch (`plan`); only if that raises a suspicion does a second follow the data
//! too. `search` decides which blocks and inputs are tried, and `loops` which rounds.

mod addresses;
mod calls;
mod control;
mod copies;
mod floats;
mod footprint;
mod frame;
mod guards;
mod integers;
mod loops;
mod measure;
mod memory;
mod merging;
mod outline;
mod plan;
mod program;
mod replay;
mod run;
mod search;

mod sync;
mod trial;

pub use footprint::Used;
pub use measure::{Measure, measure};
pub use outline::{Outline, space_of};
pub use program::{Bodies, Program};
pub use replay::{Replay, replay};
pub use search::check;

use crate::ptx::Function;

/// The parts of a kernel's launch that are known.
#[derive(Clone, Debug, Default)]
pub struct GivenLaunch {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub dynamic_shared: Option<u64>,
    /// For each parameter. What no field covers is zero.
    pub arguments: Option<Vec<Vec<Field>>>,
}

/// Gives `None` for a kernel that is not to be run.
pub type LaunchOf<'a> = &'a (dyn Fn(&Function) -> Option<GivenLaunch> + Sync);

/// A part of an argument.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: u32,
    pub bytes: u32,
    pub value: FieldValue,
}

#[derive(Clone, Copy, Debug)]
pub enum FieldValue {
    Bits(i64),
    /// The address of a buffer of this many bytes, whose contents are unknown.
    Buffer(u64),
    /// An address inside a buffer that other fields may lead to as well. Faults give the number of
    /// the `buffer` in place of a parameter's.
    Inside {
        buffer: u32,
        bytes: u64,
        offset: i64,
    },
    Unknown,
}
