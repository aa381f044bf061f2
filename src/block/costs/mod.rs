//! The observer of what accesses cost, for `annotate`, `bank-conflict` and `uncoalesced-access`.
//!
//! Costs belong to whole instructions, which other events take apart into elements. So a driver that
//! wants them reports each instruction once more, with [`Machine::request`], and ends with
//! [`Machine::access_costs`]. They need no check to be on, and no other event.

mod remedies;
mod request;

use rustc_hash::FxHashMap;

pub use request::Operation;

use self::request::{Request, copy_cost};
use super::{Access, Machine, RegionId, Round, SiteId, Step};
use crate::model::{AccessCost, AccessKind, Memory, Trace, Traffic};

/// No lane moves more at once.
const MAX_BYTES: u32 = 16;
/// How many requests of one place are kept for trying remedies on: its first, and ever dearer ones.
const FIRST_SAMPLES: usize = 4;
const MAX_SAMPLES: usize = 12;
/// A thread whose next access lies at most this far on is walking along memory.
const MAX_WALK: u64 = 32;
const MAX_UNROLLED_WALK: u64 = 128;

struct Tally {
    site: SiteId,
    region: RegionId,
    kind: AccessKind,
    operation: Operation,
    traffic: Traffic,
    is_in_loop: bool,
    /// With their costs.
    samples: Vec<(Request, u32)>,
    /// From one thread to the next along x and along y, in bytes or as an identity.
    strides: Option<[i64; 2]>,
    /// A thread's next access to the region lies close by.
    is_walked: bool,
    /// It does so from one round to the next, so the thread's stretch is a long one.
    is_walked_by_loop: bool,
    /// Its latest first thread, and that one's offset.
    latest: (usize, i64),
}

#[derive(Default)]
pub(super) struct Costs {
    tallies: Vec<Tally>,
    positions: FxHashMap<(SiteId, RegionId, AccessKind), usize>,
    /// The latest access of each kind to a region: its first thread, that one's offset, and its tally.
    latest: FxHashMap<(RegionId, AccessKind), (usize, i64, usize)>,
}

impl Tally {
    fn add(&mut self, request: Request, cost: u32, is_estimate: bool) {
        let ideal = request.ideal(self.kind.is_shared()).min(cost).into();
        self.traffic.add(Traffic {
            requests: 1,
            cost: cost.into(),
            ideal,
            unknown_requests: 0,
            is_estimate,
        });
        let is_dearest = || self.samples.iter().all(|(_, earlier)| cost > *earlier);
        if self.samples.len() < FIRST_SAMPLES || (self.samples.len() < MAX_SAMPLES && is_dearest())
        {
            self.samples.push((request, cost));
        }
    }
}

impl Machine {
    /// One instruction's access, with all the bytes that each thread moves at once.
    pub fn request(&mut self, step: &Step, access: &Access, operation: Operation) {
        let Some(position) = self.tally(step, access, operation) else { return };
        let tally = &mut self.costs.tallies[position];
        let is_shared = tally.kind.is_shared();
        for (warp, lanes) in step.threads.warps() {
            match Request::of(&access.offset, warp, lanes, access.bytes, is_shared) {
                Some((request, is_estimate)) => {
                    let cost =
                        if is_shared { request.wavefronts(operation) } else { request.sectors() };
                    tally.add(request, cost, is_estimate);
                }
                None => tally.traffic.unknown_requests += 1,
            }
        }
    }

    /// An asynchronous copy by each thread, from global to shared memory.
    pub fn request_copy(&mut self, step: &Step, from: &Access, to: &Access, bypasses_l1: bool) {
        let positions =
            [self.tally(step, from, Operation::Load), self.tally(step, to, Operation::Store)];
        let [Some(loads), Some(stores)] = positions else { return };
        for (warp, lanes) in step.threads.warps() {
            let request = |end: &Access, is_shared| {
                Request::of(&end.offset, warp, lanes, end.bytes, is_shared)
            };
            let tallies = &mut self.costs.tallies;
            let (Some((from, is_from_estimate)), Some((to, is_to_estimate))) =
                (request(from, false), request(to, true))
            else {
                tallies[loads].traffic.unknown_requests += 1;
                tallies[stores].traffic.unknown_requests += 1;
                continue;
            };
            let [sectors, wavefronts] = copy_cost(&from, &to, bypasses_l1);
            tallies[loads].add(from, sectors, is_from_estimate || is_to_estimate);
            tallies[stores].add(to, wavefronts, is_from_estimate || is_to_estimate);
        }
    }

    /// Notes what an access shows besides its cost, and gives its tally if it has a cost at all.
    fn tally(&mut self, step: &Step, access: &Access, operation: Operation) -> Option<usize> {
        let (region, memory) = (access.region, self.describe(access.region).memory);
        let has_cost = memory.is_shared() || memory == Memory::Global;
        if !has_cost || step.is_general() || !(1..=MAX_BYTES).contains(&access.bytes) {
            return None;
        }
        self.scene.work += 4 * step.threads.count() as u64;
        let kind = AccessKind::new(memory.is_shared(), operation.is_store());
        let first = step.threads.lowest()?;
        let offset = |thread| access.offset.identity_of(thread);
        let neighbours = [first + 1, first + self.extents[0] as usize];
        let has_neighbours =
            neighbours.iter().all(|&it| it < self.threads() && step.threads.contains(it));
        let Costs { tallies, positions, latest } = &mut self.costs;
        let position = *positions.entry((step.site, region, kind)).or_insert_with(|| {
            tallies.push(Tally {
                site: step.site,
                region,
                kind,
                operation,
                traffic: Traffic::default(),
                is_in_loop: step.round != Round::None,
                samples: Vec::new(),
                strides: has_neighbours
                    .then(|| neighbours.map(|it| offset(it).wrapping_sub(offset(first)))),
                is_walked: false,
                is_walked_by_loop: false,
                latest: (first, offset(first)),
            });
            tallies.len() - 1
        });
        if let Some((thread, before, earlier)) =
            latest.insert((region, kind), (first, offset(first), position))
            && thread == first
            && (1..=MAX_WALK).contains(&offset(first).abs_diff(before))
        {
            tallies[earlier].is_walked = true;
            tallies[position].is_walked = true;
        }
        let tally = &mut tallies[position];
        let (thread, before) = std::mem::replace(&mut tally.latest, (first, offset(first)));
        tally.is_walked_by_loop |=
            thread == first && (1..=MAX_UNROLLED_WALK).contains(&offset(first).abs_diff(before));
        Some(position)
    }

    /// The costs that are wanted, each with its remedy.
    pub fn access_costs(
        &self,
        is_wanted: impl Fn(&Traffic) -> bool,
        trace: impl Fn(SiteId) -> Trace,
    ) -> Vec<AccessCost> {
        let tallies = &self.costs.tallies;
        let remedies = remedies::of(tallies, &self.scene.regions, self.extents);
        let wanted = tallies.iter().zip(remedies).filter(|(tally, _)| is_wanted(&tally.traffic));
        let cost = |(tally, remedy): (&Tally, _)| AccessCost {
            trace: trace(tally.site),
            kind: tally.kind,
            region: self.describe(tally.region).clone(),
            traffic: tally.traffic,
            is_repeated: tally.is_in_loop,
            remedy,
        };
        wanted.map(cost).collect()
    }
}
