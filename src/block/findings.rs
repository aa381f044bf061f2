//! Faults as observers find them, kept to one for each mistake.

use super::event::Touch;
use super::{Basis, RegionId, SiteId, Step};
use crate::model::{Action, Hazards, Mistake, ThreadCheck};

/// One thread at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub site: SiteId,
    pub thread: usize,
    pub block: [u32; 3],
    pub action: Action,
    pub round: Option<u64>,
}

impl Moment {
    pub fn of(step: &Step, thread: usize, block: [u32; 3], action: Action) -> Self {
        Self { site: step.site, thread, block, action, round: step.round_number() }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Spot {
    pub region: RegionId,
    pub offset: Option<i64>,
    pub bytes: u32,
}

impl Spot {
    pub fn of(touch: &Touch, thread: usize) -> Self {
        Self {
            region: touch.access.region,
            offset: touch.offset(thread),
            bytes: touch.access.bytes,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub check: ThreadCheck,
    pub mistake: Mistake,
    pub basis: Basis,
    pub actor: Moment,
    pub other: Option<Moment>,
    pub spot: Option<Spot>,
}

impl Finding {
    fn region(&self) -> Option<RegionId> {
        self.spot.map(|spot| spot.region)
    }

    /// Unrolling, loops and helpers repeat a mistake at many sites, and nothing here can tell those
    /// from separate mistakes. So a region gets one finding of each check.
    fn is_same_mistake(&self, other: &Self) -> bool {
        let is_same_thread =
            (self.actor.thread, self.actor.block) == (other.actor.thread, other.actor.block);
        self.check == other.check
            && match self.check {
                // A thread that a guard lets through overruns each of its buffers.
                ThreadCheck::OutOfBounds => self.region() == other.region() || is_same_thread,
                ThreadCheck::IndexOverflow => {
                    self.region() == other.region() || self.actor.site == other.actor.site
                }
                ThreadCheck::DivergentBarrier => {
                    self.other.map(|branch| branch.site) == other.other.map(|branch| branch.site)
                }
                _ => {
                    self.region() == other.region()
                        || (self.is_warp_synchronous() && other.is_warp_synchronous())
                }
            }
    }

    /// Lower is a better witness.
    fn rank(&self) -> (bool, Basis) {
        (self.is_warp_synchronous(), self.basis)
    }

    fn is_warp_synchronous(&self) -> bool {
        self.mistake == Mistake::Race { is_warp_synchronous: true }
    }

    /// Whether `other` only shows what this leads to.
    fn explains(&self, other: &Self) -> bool {
        use ThreadCheck::*;
        let is_same_region = self.region() == other.region();
        // A barrier of the block that is missing is also missing between the lanes of a warp.
        if other.is_warp_synchronous() && self.check == SharedRace && !self.is_warp_synchronous() {
            return true;
        }
        match (self.check, other.check) {
            (AsyncHazard, SharedRace | UninitializedShared) => is_same_region,
            (SharedRace | OutOfBounds, UninitializedShared) => is_same_region,
            (IndexOverflow, OutOfBounds | GlobalRace) => is_same_region,
            (DivergentBarrier, SharedRace | UninitializedShared | WarpMask) => true,
            _ => false,
        }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    found: Vec<Finding>,
}

impl Findings {
    /// Drops what rests on a guess.
    pub fn add(&mut self, finding: Finding) {
        if finding.basis >= Basis::Guess {
            return;
        }
        match self.found.iter().position(|known| known.is_same_mistake(&finding)) {
            Some(index) if finding.rank() < self.found[index].rank() => self.found[index] = finding,
            None if self.found.len() < Hazards::MAX_EACH => self.found.push(finding),
            _ => {}
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&Finding) -> bool) {
        self.found.retain(keep);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.found.iter()
    }

    /// Without those that another explains.
    pub fn causes(&self) -> impl Iterator<Item = &Finding> {
        self.iter().filter(|finding| !self.iter().any(|cause| cause.explains(finding)))
    }
}
