//! The machine: its blocks and branches, and the faults that its observers have found.

use super::checks::{
    Barriers, Copies, LoadedIndices, Races, Scene, Undefined, Unwritten, WarpMasks,
};
use super::contents::Contents;
use super::costs::Costs;
use super::findings::{Finding, Findings, Moment};
use super::order::Order;
use super::schedule::{Event, Schedule};
use super::sync::Counters;
use super::{Basis, MAX_THREADS, Mask, Path, Paths, RegionId, SiteId, Skipped, Step, Value};
use crate::model::{
    Actor, Grounds, Mistake, Place, Region, ThreadCheck, ThreadChecks, ThreadFault, Trace, volume,
};

#[derive(Default)]
pub(super) struct Observers {
    pub races: Races,
    pub loaded: LoadedIndices,
    pub unwritten: Unwritten,
    pub undefined: Undefined,
    pub copies: Copies,
    pub warp_masks: WarpMasks,
    pub barriers: Barriers,
}

pub struct Machine {
    pub(super) extents: [u32; 3],
    pub(super) costs: Costs,
    pub(super) scene: Scene,
    pub(super) observers: Observers,
    pub(super) contents: Contents,
    pub(super) schedule: Schedule,
    pub(super) barriers: Counters,
    /// Threads that have synchronised in a way that is not understood, since the last barrier.
    pub(super) doubtful: Mask,
    /// The digests of unknown conditions, the same for all threads, that barriers have stood under.
    pub(super) barrier_conditions: Vec<i64>,
    ruled_out: Option<i64>,
    do_blocks_synchronise: bool,
    pub(super) is_understood: bool,
}

pub struct Outcome {
    pub faults: Vec<ThreadFault>,
    /// Every barrier and every access to shared memory was understood.
    pub is_understood: bool,
}

/// The blocks that stand for a grid: the first, its neighbours, the last along each axis and the last.
pub fn sampled_blocks(grid: [u32; 3]) -> Vec<[u32; 3]> {
    let last = grid.map(|extent| extent.saturating_sub(1));
    let along =
        |axis: usize, index: u32| std::array::from_fn(|own| if own == axis { index } else { 0 });
    let neighbours = (0..3).map(|axis| along(axis, last[axis].min(1)));
    let ends = (0..3).map(|axis| along(axis, last[axis]));
    let mut blocks = vec![[0; 3]];
    for block in neighbours.chain(ends).chain([last]) {
        if !blocks.contains(&block) {
            blocks.push(block);
        }
    }
    blocks
}

impl Machine {
    /// For blocks of these extents, of which the grid has `blocks` if that is known. `None` if no
    /// block can have them.
    pub fn new(extents: [u32; 3], blocks: Option<u64>, checks: ThreadChecks) -> Option<Self> {
        let threads = usize::try_from(volume(extents)).ok()?;
        if !(1..=MAX_THREADS).contains(&threads) {
            return None;
        }
        let scene = Scene {
            checks,
            threads,
            blocks,
            block: [0; 3],
            exited: Mask::EMPTY,
            regions: Vec::new(),
            paths: Paths::default(),
            order: Order::default(),
            findings: Findings::default(),
            work: 0,
        };
        Some(Self {
            extents,
            costs: Costs::default(),
            scene,
            observers: Observers::default(),
            contents: Contents::default(),
            schedule: Schedule::default(),
            barriers: Counters::default(),
            doubtful: Mask::EMPTY,
            barrier_conditions: Vec::new(),
            ruled_out: None,
            do_blocks_synchronise: false,
            is_understood: true,
        })
    }

    /// In each block.
    pub fn threads(&self) -> usize {
        self.scene.threads
    }

    /// `threadIdx` along one axis.
    pub fn thread_index(&self, axis: usize) -> Value {
        Value::from_fn(self.threads(), |thread| self.coordinates(thread)[axis].into())
    }

    fn coordinates(&self, thread: usize) -> [u32; 3] {
        let (thread, [x, y, _]) = (thread as u32, self.extents);
        if y == 1 && thread < x {
            [thread, 0, 0]
        } else {
            [thread % x, thread / x % y, thread / x / y]
        }
    }

    pub fn paths(&self) -> &Paths {
        &self.scene.paths
    }

    pub fn paths_mut(&mut self) -> &mut Paths {
        &mut self.scene.paths
    }

    /// A seed for an unknown that is like no other, in any block.
    pub fn fresh(&mut self) -> i64 {
        self.contents.fresh()
    }

    /// The steps that it has taken, each about one thread's part in an access.
    pub fn work(&self) -> u64 {
        self.scene.work + self.scene.order.work.get()
    }

    /// Regions last for all blocks. Memory that may be the same must be one region.
    pub fn region(&mut self, region: Region) -> RegionId {
        self.scene.regions.push(region);
        RegionId(self.scene.regions.len() as u32 - 1)
    }

    pub fn describe(&self, region: RegionId) -> &Region {
        self.scene.region(region)
    }

    pub fn start_block(&mut self, index: [u32; 3]) {
        (self.scene.block, self.scene.exited) = (index, Mask::EMPTY);
        self.scene.order.order_all();
        self.contents.start_block();
        (self.schedule, self.barriers, self.doubtful) = Default::default();
        let observers = &mut self.observers;
        (observers.unwritten, observers.copies, observers.barriers) = Default::default();
    }

    /// `has_finished`: the driver ran it to its end.
    pub fn end_block(&mut self, has_finished: bool) {
        if has_finished {
            self.submit(Mask::first(self.threads()), Event::Exit);
        }
        self.is_understood &= has_finished && self.schedule.waiting.is_empty();
        self.observers.warp_masks.end_block(&mut self.scene);
    }

    /// The driver met a barrier or an access to shared memory that it could not report.
    pub fn not_understood(&mut self) {
        self.is_understood = false;
    }

    /// Blocks wait for each other, so nothing is a race between them.
    pub fn blocks_synchronise(&mut self) {
        self.do_blocks_synchronise = true;
    }

    /// A barrier that may be passed by orders all before it. A run in which one of these is false
    /// shows what happens without it.
    pub fn barrier_conditions(&self) -> Vec<i64> {
        self.barrier_conditions.clone()
    }

    pub fn rule_out(&mut self, condition: Option<i64>) {
        self.ruled_out = condition;
    }

    fn ruled_answer(&mut self, truth: &Value) -> Option<bool> {
        let (ruled_out, digest) = (self.ruled_out?, truth.digest());
        let answer =
            [ruled_out, 1_i64.wrapping_sub(ruled_out)].iter().position(|it| *it == digest)? == 1;
        self.scene.paths.assume(Path::CERTAIN, truth.basis(), false);
        Some(answer)
    }

    /// Whether an undefined value has been read, and may yet be used.
    pub fn has_undefined(&self) -> bool {
        self.observers.undefined.has_any()
    }

    /// Whether a run with all values could report anything.
    pub fn has_suspicions(&self) -> bool {
        self.observers.undefined.is_unfollowed || self.scene.findings.iter().next().is_some()
    }

    /// What has been found so far, for a driver that can stop once it has its answer.
    pub fn found(&self) -> impl Iterator<Item = (ThreadCheck, Mistake, Option<&Region>)> {
        let region = |finding: &Finding| finding.spot.map(|spot| self.scene.region(spot.region));
        self.scene
            .findings
            .iter()
            .map(move |finding| (finding.check, finding.mistake, region(finding)))
    }

    pub fn finish(&self, trace: impl Fn(SiteId) -> Trace) -> Outcome {
        let actor = |moment: Moment| Actor {
            thread: self.coordinates(moment.thread),
            block: moment.block,
            action: moment.action,
            trace: trace(moment.site),
            round: moment.round,
        };
        let fault = |finding: &Finding| ThreadFault {
            check: finding.check,
            mistake: finding.mistake,
            grounds: Grounds {
                inputs: finding.basis == Basis::Input,
                data: finding.basis == Basis::Loaded,
                ..Grounds::default()
            },
            block: self.extents,
            actor: actor(finding.actor),
            other: finding.other.map(actor),
            place: finding.spot.map(|spot| Place {
                region: self.scene.region(spot.region).clone(),
                offset: spot.offset,
                bytes: spot.bytes,
            }),
        };
        let may_be_ordered = |finding: &&Finding| {
            self.do_blocks_synchronise
                && finding.other.is_some_and(|other| other.block != finding.actor.block)
        };
        let faults = self.scene.findings.causes().filter(|finding| !may_be_ordered(finding));
        Outcome { faults: faults.map(fault).collect(), is_understood: self.is_understood }
    }
}

/// Control flow.
impl Machine {
    /// The steps of the threads for which a truth value may be 1, and of those for which it may be 0.
    ///
    /// `limits_index`: it compares an index with something, as [`Paths::assume`] explains.
    pub fn branch(&mut self, step: &Step, truth: &Value, limits_index: bool) -> [Option<Step>; 2] {
        let (mut yes, mut unknown) = truth.truth(&step.threads);
        if !unknown.is_empty()
            && let Some(answer) =
                self.scene.paths.answer(step.path, truth).or_else(|| self.ruled_answer(truth))
        {
            (yes, unknown) = (if answer { yes | unknown } else { yes }, Mask::EMPTY);
        }
        let sides = [yes | unknown, step.threads - yes];
        if sides[0] != sides[1]
            && !sides.contains(&Mask::EMPTY)
            && self.scene.checks.has(ThreadCheck::DivergentBarrier)
        {
            self.observers.barriers.branch(step.site, sides);
        }
        let paths = &mut self.scene.paths;
        let [then, otherwise] = if !unknown.is_empty() {
            let split = (!truth.is_uniform_over(&step.threads)).then_some(step.site);
            // A branch on an undefined value goes either way, whatever else went into it.
            let is_undefined = truth.causes().is_some();
            let truth = Value {
                basis: if is_undefined { Basis::Loaded } else { truth.basis },
                ..truth.clone()
            };
            let limits_index = limits_index && !is_undefined;
            [&truth, &truth.negated()].map(|side| paths.fork(step.path, side, split, limits_index))
        } else if truth.basis() == Basis::Input {
            [paths.assume(step.path, Basis::Input, false); 2]
        } else {
            [step.path; 2]
        };
        [(sides[0], then), (sides[1], otherwise)]
            .map(|(threads, path)| (!threads.is_empty()).then_some(Step { threads, path, ..*step }))
    }

    /// These threads run on together from here.
    pub fn resume(&mut self, step: &Step) {
        self.scene.exited -= step.threads;
        self.barriers.gone -= step.threads;
        self.observers.barriers.resume(&self.scene, step);
    }

    pub fn exit(&mut self, threads: &Mask) {
        self.scene.exited |= *threads;
        self.observers.barriers.close(&self.scene);
        self.submit(*threads, Event::Exit);
    }

    pub fn skip_rounds(&mut self, step: &Step, skipped: Skipped) {
        if skipped.writes_local {
            self.forget_local();
        }
        // Threads that wait for each other would no longer be in the same round.
        if skipped.arrives || (skipped.synchronises && !self.schedule.waiting.is_empty()) {
            self.lose_order();
        }
        self.submit(step.threads, Event::Skip(skipped));
    }
}
