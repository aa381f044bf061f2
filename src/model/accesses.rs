//! What a kernel's accesses to global and shared memory cost, and what would make them cheaper.

use super::{Region, Trace};

/// Of all the accesses that were measured with one launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccessCosts {
    /// The block that was run, if no launch gave one.
    pub assumed_block: Option<[u32; 3]>,
    pub accesses: Vec<AccessCost>,
}

/// An atomic is a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum AccessKind {
    GlobalLoad,
    GlobalStore,
    SharedLoad,
    SharedStore,
}

impl AccessKind {
    pub fn new(is_shared: bool, is_store: bool) -> Self {
        match (is_shared, is_store) {
            (false, false) => Self::GlobalLoad,
            (false, true) => Self::GlobalStore,
            (true, false) => Self::SharedLoad,
            (true, true) => Self::SharedStore,
        }
    }

    pub fn is_shared(self) -> bool {
        matches!(self, Self::SharedLoad | Self::SharedStore)
    }

    pub fn space(self) -> &'static str {
        if self.is_shared() { "shared" } else { "global" }
    }

    pub fn direction(self) -> &'static str {
        if matches!(self, Self::GlobalLoad | Self::SharedLoad) { "load" } else { "store" }
    }

    /// What its cost is counted in.
    pub fn unit(self) -> &'static str {
        if self.is_shared() { "wavefront" } else { "sector" }
    }
}

/// Sums over requests, each of which is one warp running one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub requests: u64,
    pub cost: u64,
    pub ideal: u64,
    /// Further requests, whose addresses are not known.
    pub unknown_requests: u64,
    /// An unknown base was taken to be aligned, or an unknown stride to be large.
    pub is_estimate: bool,
}

impl Traffic {
    pub fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.cost += other.cost;
        self.ideal += other.ideal;
        self.unknown_requests += other.unknown_requests;
        self.is_estimate |= other.is_estimate;
    }

    /// The cost and the ideal of a request, if all are known.
    pub fn average(&self) -> Option<[f64; 2]> {
        let is_known = self.requests > 0 && self.unknown_requests == 0;
        is_known.then(|| [self.cost, self.ideal].map(|sum| sum as f64 / self.requests as f64))
    }

    /// Whether it is known to cost at least `times` its ideal.
    pub fn exceeds_ideal(&self, times: u64) -> bool {
        self.average().is_some() && self.cost >= times * self.ideal
    }

    /// Whether it is dear enough for a warning.
    pub fn is_far_from_ideal(&self) -> bool {
        const TIMES: u64 = 4;
        const LEAST_COST: u64 = 8;
        self.exceeds_ideal(TIMES) && self.cost >= LEAST_COST * self.requests
    }

    /// The sectors or wavefronts beyond the ideal.
    pub fn waste(&self) -> u64 {
        self.cost - self.ideal
    }
}

/// One place's accesses of one kind to one region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessCost {
    pub trace: Trace,
    pub kind: AccessKind,
    pub region: Region,
    pub traffic: Traffic,
    /// It stands in a loop, which may have been unrolled.
    pub is_repeated: bool,
    pub remedy: Option<Remedy>,
}

/// A change that was tried on the model, with what the dearest request costs before and after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remedy {
    pub change: Change,
    pub before: u32,
    pub after: u32,
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Make each row longer.
    PadRows { row: u32, pad: u32, element: u32 },
    /// Leave a gap after each run of a flat array.
    Skew { run: u32, pad: u32, element: u32 },
    /// Exchange the roles of `threadIdx.x` and `threadIdx.y`.
    SwapAxes,
    /// That would only move the cost to another access, so pass the data through a shared tile.
    Tile,
    /// Each thread walks along memory of its own, which the lanes of its warp could share.
    ShareRows,
    /// Lanes use one field each of neighbouring structures, this far apart.
    SplitFields { stride: u32 },
}
