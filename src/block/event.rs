//! What a driver says of an event, and what observers are told.

use super::value::Spread;
use super::{Basis, Interval, Mask, Path, Value};
use crate::model::Action;

/// The driver's own number for a place in the code, with the calls that lead there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegionId(pub(super) u32);

impl RegionId {
    /// Regions are numbered densely, in the order of their declaration.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Who does something, and where.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub site: SiteId,
    /// All that may take part. It is never empty.
    pub threads: Mask,
    pub path: Path,
    pub round: Round,
}

/// Of the innermost loop around a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Round {
    None,
    /// From 0. It serves only the wording.
    Number(u64),
    /// One that stands for any of those that were not run. Its addresses need not be understood.
    General,
}

impl Step {
    pub(super) fn is_general(&self) -> bool {
        self.round == Round::General
    }

    pub(super) fn round_number(&self) -> Option<u64> {
        if let Round::Number(number) = self.round { Some(number) } else { None }
    }
}

/// The bytes that each thread touches.
#[derive(Clone, Debug)]
pub struct Access {
    pub region: RegionId,
    /// In bytes from the region's start.
    pub offset: Value,
    pub bytes: u32,
    /// Volatile accesses do not race with atomics, nor in global memory with each other.
    pub is_volatile: bool,
}

impl Access {
    pub fn new(region: RegionId, offset: Value, bytes: u32) -> Self {
        Self { region, offset, bytes, is_volatile: false }
    }
}

/// One of a block's named barriers.
#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    pub number: u32,
    /// How many threads it waits for; `None` for all that have not exited.
    pub count: Option<u32>,
    /// The threads wait, and do not only arrive.
    pub waits: bool,
    /// All threads must come to it by the same instruction.
    pub is_aligned: bool,
}

impl Barrier {
    /// `__syncthreads()`.
    pub const BLOCK: Self = Self { number: 0, count: None, waits: true, is_aligned: true };
}

/// Copies are committed and waited for in two separate queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyQueue {
    Plain,
    Bulk,
}

/// How a thread learns that its asynchronous copy is done.
#[derive(Clone, Debug)]
pub enum Completion {
    Group(CopyQueue),
    /// Its bytes count towards the current phase of an mbarrier.
    Mbarrier(Access),
}

/// What the rounds of a loop that were left out may have done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skipped {
    pub writes_shared: bool,
    pub writes_local: bool,
    /// Any barrier, warp operation or wait.
    pub synchronises: bool,
    /// An arrival at a barrier that counts, whose phase is then unknown.
    pub arrives: bool,
}

/// An access as observers see it, without the threads that left their region.
#[derive(Clone, Debug)]
pub(super) struct Touch {
    pub step: Step,
    pub access: Access,
    pub action: Action,
    pub spread: Spread,
    /// Of the path and the address together.
    pub basis: Basis,
    /// What a write stores, if the driver computed it.
    pub value: Option<Value>,
}

impl Touch {
    /// All the bytes that it touches, by their identities.
    pub fn extent(&self) -> Interval {
        match self.spread {
            Spread::Known(hull) | Spread::Shifted(hull) => {
                Interval::new(hull.low, hull.high.saturating_add(i64::from(self.access.bytes) - 1))
            }
            Spread::Scattered => Interval::ANY,
        }
    }

    pub fn is_known(&self) -> bool {
        matches!(self.spread, Spread::Known(_))
    }

    /// A thread's offset, if it is known.
    pub fn offset(&self, thread: usize) -> Option<i64> {
        self.access.offset.get(thread)
    }

    pub fn writes(&self) -> bool {
        !matches!(self.action, Action::Read | Action::CopyOut)
    }
}
