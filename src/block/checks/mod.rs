//! The observers. Each keeps its own state, is told the events that concern it, and adds to the
//! findings of the scene.

mod barrier;
mod bounds;
mod copies;
mod loaded;
mod overflow;
mod race;
mod undefined;
mod unwritten;
mod warp_mask;

pub(super) use barrier::Barriers;
pub(super) use bounds::inside_bounds;
pub(super) use copies::{Copies, Landing};
pub(super) use loaded::LoadedIndices;
pub(super) use overflow::overflows;
pub(super) use race::Races;
pub(super) use undefined::Undefined;
pub(super) use unwritten::Unwritten;
pub(super) use warp_mask::{WarpMasks, is_whole};

use super::findings::{Finding, Findings, Moment};
use super::order::Order;
use super::{Mask, Paths, RegionId, Step};
use crate::model::{Action, Region, ThreadCheck, ThreadChecks};

/// What every observer can see.
pub(super) struct Scene {
    pub checks: ThreadChecks,
    /// In each block.
    pub threads: usize,
    /// In the whole grid, if that is known.
    pub blocks: Option<u64>,
    /// The index of the block that is running.
    pub block: [u32; 3],
    pub exited: Mask,
    pub regions: Vec<Region>,
    pub paths: Paths,
    pub order: Order,
    pub findings: Findings,
    /// Counted in accesses of single threads.
    pub work: u64,
}

impl Scene {
    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[id.index()]
    }

    pub fn live(&self) -> Mask {
        Mask::first(self.threads) - self.exited
    }

    pub fn moment(&self, step: &Step, thread: usize, action: Action) -> Moment {
        Moment::of(step, thread, self.block, action)
    }

    pub fn race_check(&self, region: RegionId) -> ThreadCheck {
        if self.region(region).memory.is_shared() {
            ThreadCheck::SharedRace
        } else {
            ThreadCheck::GlobalRace
        }
    }

    pub fn report(&mut self, finding: Finding) {
        if self.checks.has(finding.check) {
            self.findings.add(Finding { basis: finding.basis.max(self.paths.assumed), ..finding });
        }
    }
}
