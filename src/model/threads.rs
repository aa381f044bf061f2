//! What went wrong when a kernel's threads were run, with the witness that shows it.

use std::sync::Arc;

use super::Site;
use crate::source::Location;

/// One kind of fault that the block machine looks for. Each has a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ThreadCheck {
    SharedRace,
    GlobalRace,
    OutOfBounds,
    UninitializedShared,
    WarpMask,
    AsyncHazard,
    IndexOverflow,
    DivergentBarrier,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThreadChecks(u8);

impl ThreadChecks {
    pub fn has(self, check: ThreadCheck) -> bool {
        self.0 & 1 << check as u8 != 0
    }

    pub fn with(self, check: ThreadCheck) -> Self {
        Self(self.0 | 1 << check as u8)
    }

    pub fn without(self, check: ThreadCheck) -> Self {
        Self(self.0 & !(1 << check as u8))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl FromIterator<ThreadCheck> for ThreadChecks {
    fn from_iter<I: IntoIterator<Item = ThreadCheck>>(checks: I) -> Self {
        checks.into_iter().fold(Self::default(), Self::with)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadFault {
    pub check: ThreadCheck,
    pub mistake: Mistake,
    pub grounds: Grounds,
    /// The extents of the block that showed it.
    pub block: [u32; 3],
    /// Where the finding stands.
    pub actor: Actor,
    /// The other half of the story; each [`Mistake`] says what that is.
    pub other: Option<Actor>,
    pub place: Option<Place>,
}

impl ThreadFault {
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let actors = std::iter::once(&mut self.actor).chain(&mut self.other);
        actors.flat_map(|actor| actor.trace.locations_mut())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    /// Nothing orders the access after the other, which comes first in the code or in its loop.
    Race {
        /// It would be right if the lanes of a warp ran in lockstep.
        is_warp_synchronous: bool,
    },
    /// More threads write at a loaded index than there are cells for it to reach.
    Crowding {
        writers: u64,
        cells: u64,
    },
    Overrun,
    /// The other uses what was read.
    Unwritten,
    CallerOutsideMask {
        mask: u32,
    },
    /// The other uses the result.
    SourceOutsideMask {
        mask: u32,
        source: u32,
    },
    /// The lane that a shuffle reads does not run it. The other, if any, uses the result.
    SourceAbsent {
        source: u32,
        absence: Absence,
    },
    /// The mask names a lane that skips the operation, and then waits for the caller at the other.
    MemberAbsent {
        mask: u32,
        member: u32,
    },
    /// The other is an asynchronous copy that has not been waited for.
    InFlight,
    /// The offset should be `exact` and is `wrapped`. The other is the access that takes it.
    Overflow {
        exact: i64,
        wrapped: i64,
    },
    /// The other is the branch at which a thread goes another way.
    SkippedBarrier,
}

/// Why a lane does not run an operation of its warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Exited,
    /// The block ends before its warp does.
    NoSuchThread,
    Elsewhere,
}

/// What a witness rests on besides the program's own values. With none, it is proof.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grounds {
    /// Inputs that the code admits.
    pub inputs: bool,
    /// Those that matter, as in "when `n` is 1,000".
    pub condition: Option<Arc<str>>,
    /// Nothing bounds the input of `condition`, and only a large one fails.
    pub is_threshold: bool,
    /// Loaded data, which can send a branch either way or differ between two threads.
    pub data: bool,
    /// No launch is in view, and the usual blocks were tried.
    pub usual_blocks: bool,
}

/// A place in the code, with the calls that lead there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub site: Site,
    /// Innermost first.
    pub calls: Vec<Location>,
}

impl Trace {
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        std::iter::once(&mut self.site.location).chain(&mut self.calls)
    }
}

/// One thread at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    pub thread: [u32; 3],
    /// The index of its block.
    pub block: [u32; 3],
    pub action: Action,
    pub trace: Trace,
    /// Of the innermost loop around it, from 0.
    pub round: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    Atomic,
    /// An asynchronous copy into the place, or out of it.
    CopyIn,
    CopyOut,
    /// A library's collective, on its temporary storage.
    Collective,
    Shuffle,
    Vote,
    WarpBarrier,
    Barrier,
    Branch,
    Compute,
}

/// The bytes that an access touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub region: Region,
    /// From the region's start; `None` if it depends on what is not known.
    pub offset: Option<i64>,
    pub bytes: u32,
}

/// An array, a variable or a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub memory: Memory,
    pub size: Size,
    /// As the user knows it, such as `tile`.
    pub name: Option<Arc<str>>,
    /// Of the kernel parameter that points to it, from 0.
    pub parameter: Option<u32>,
    pub shape: Option<Shape>,
}

impl Region {
    pub fn new(memory: Memory, size: Size) -> Self {
        Self { memory, size, name: None, parameter: None, shape: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Shared,
    DynamicShared,
    /// Each thread has its own.
    Local,
    Constant,
    Global,
}

impl Memory {
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Shared | Self::DynamicShared)
    }
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Known(u64),
    /// By the way that the grid is computed. Only a store is held against it.
    Implied(u64),
    /// From its start to the end of an allocation that may hold other buffers too.
    Rest(u64),
    Unknown,
}

/// How source declares a region, so that a place can be shown as `tile[3][7]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub element_bytes: u64,
    /// Outermost first, and none for a scalar. The first is not used, so it may be 0.
    pub extents: Vec<u64>,
}
