//! The machine: its blocks, branches and accesses, and what it hands to each observer.

use super::checks::{
    Barriers, Copies, LoadedIndices, Races, Scene, Undefined, Unwritten, WarpMasks, inside_bounds,
    overflows,
};
use super::contents::Contents;
use super::costs::Costs;
use super::event::Touch;
use super::findings::{Finding, Findings, Moment};
use super::order::Order;
use super::schedule::{Event, Schedule};
use super::sync::Counters;
use super::{
    Access, Barrier, Basis, MAX_THREADS, Mask, Path, Paths, RegionId, SiteId, Skipped, Step, Value,
    WARP, identity,
};
use crate::model::{
    Action, Actor, Grounds, Memory, Mistake, Place, Region, ThreadCheck, ThreadChecks, ThreadFault,
    Trace, volume,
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
    is_understood: bool,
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

/// Memory.
impl Machine {
    /// A read whose value the driver does not need.
    pub fn read(&mut self, step: &Step, access: Access) {
        if let Some(touch) = self.admit(step, access, Action::Read, None) {
            self.dispatch(touch);
        }
    }

    pub fn load(&mut self, step: &Step, access: Access) -> Value {
        let is_shared = self.scene.region(access.region).memory.is_shared();
        let is_signal = access.is_volatile && !is_shared;
        let is_broadcast = is_shared && !access.is_volatile && access.offset.is_uniform();
        let loaded = self.exchange(step, access, Action::Read, None);
        if is_signal {
            self.signal(&loaded)
        } else if is_broadcast && loaded.basis() == Basis::Signal {
            // A ticket that one thread drew for the whole block orders blocks, but not its threads.
            self.blocks_synchronise();
            loaded.with_basis(Basis::Loaded)
        } else {
            loaded
        }
    }

    /// A vector is stored and loaded one element at a time, unless it has no value.
    pub fn store(&mut self, step: &Step, access: Access, value: Option<Value>) {
        if let Some(touch) = self.admit(step, access, Action::Write, value) {
            self.dispatch(touch);
        }
    }

    /// Any atomic access, a load or a store among them. `initialises`: what it leaves does not
    /// depend on what was there.
    pub fn atomic(
        &mut self,
        step: &Step,
        access: Access,
        operand: Option<Value>,
        initialises: bool,
    ) -> Value {
        if initialises && self.scene.region(access.region).memory.is_shared() {
            self.write_anywhere(step, Some(access.region));
        }
        let old = self.exchange(step, access, Action::Atomic, operand);
        let each = Value::unknown_each(self.threads(), self.contents.fresh(), Basis::Signal);
        Value { marks: old.marks, ..each }
    }

    /// A region of shared memory, or with `None` any of it, may have been written.
    pub fn write_anywhere(&mut self, step: &Step, region: Option<RegionId>) {
        self.submit(step.threads, Event::WriteAnywhere(region));
    }

    /// Local memory may have been written, by unseen code or through an unknown pointer.
    pub fn forget_local(&mut self) {
        self.contents.forget_local();
    }

    /// The threads do something with an effect that no other event tells of.
    pub fn act(&mut self, step: &Step) {
        self.observers.barriers.work(&mut self.scene, step);
    }

    /// A library's collective needs a value from each of the block's first `threads`.
    pub fn needs_threads(&mut self, step: &Step, threads: usize) {
        if self.scene.checks.has(ThreadCheck::DivergentBarrier) {
            self.observers.barriers.needs_threads(&mut self.scene, step, threads);
        }
    }

    /// A library's collective of the whole block, or of each warp, which writes its storage, waits
    /// for the others and reads the storage. It needs a barrier before the storage is used again.
    pub fn collective(&mut self, step: &Step, storage: Access, is_of_block: bool) {
        let (mut firsts, mut lasts) = (Mask::EMPTY, Mask::EMPTY);
        for (warp, lanes) in step.threads.warps() {
            if !is_of_block || firsts.is_empty() {
                firsts.insert(warp * WARP + lanes.trailing_zeros() as usize);
            }
            if is_of_block {
                lasts = Mask::EMPTY;
            }
            lasts.insert(warp * WARP + lanes.ilog2() as usize);
        }
        let use_storage = |machine: &mut Self, threads, action| {
            if let Some(touch) =
                machine.admit(&Step { threads, ..*step }, storage.clone(), action, None)
            {
                machine.dispatch(touch);
            }
        };
        use_storage(self, lasts, Action::Collective);
        if is_of_block {
            self.barrier(step, Barrier::BLOCK);
        } else {
            self.submit(step.threads, Event::JoinWarps);
        }
        use_storage(self, firsts | lasts, Action::Read);
    }

    fn signal(&mut self, like: &Value) -> Value {
        Value::opaque(self.contents.fresh(), &[like]).resting_on(Basis::Signal)
    }

    /// Checks what does not depend on order, and gives the access of the threads that stay in bounds.
    pub(super) fn admit(
        &mut self,
        step: &Step,
        access: Access,
        action: Action,
        value: Option<Value>,
    ) -> Option<Touch> {
        let spread = access.offset.spread(&step.threads);
        let basis = self.scene.paths.basis(step.path).max(access.offset.basis());
        let mut touch = Touch { step: *step, access, action, spread, basis, value };
        self.scene.work += 8;
        if touch.writes() {
            self.act(step);
        }
        self.observers.undefined.observe(&mut self.scene, &touch);
        overflows(&mut self.scene, &touch);
        let inside = inside_bounds(&mut self.scene, &touch);
        if inside != step.threads {
            (touch.step.threads, touch.spread) = (inside, touch.access.offset.spread(&inside));
        }
        (!inside.is_empty() && touch.access.bytes > 0).then_some(touch)
    }

    fn dispatch(&mut self, touch: Touch) {
        let memory = self.scene.region(touch.access.region).memory;
        if !memory.is_shared() && touch.writes() {
            self.contents.store(&mut self.scene, &touch);
        }
        let is_watched = memory.is_shared()
            || (memory == Memory::Global && self.scene.checks.has(ThreadCheck::GlobalRace));
        if is_watched {
            self.submit(touch.step.threads, Event::Touch(touch));
        }
    }

    /// An access that gives a value.
    fn exchange(
        &mut self,
        step: &Step,
        access: Access,
        action: Action,
        operand: Option<Value>,
    ) -> Value {
        let Some(touch) = self.admit(step, access, action, operand) else {
            return Value::unknown(self.contents.fresh(), Basis::Guess);
        };
        let is_shared = self.scene.region(touch.access.region).memory.is_shared();
        let is_unordered = self.schedule.is_lost
            || touch.step.threads.intersects(&(self.schedule.waiting | self.doubtful));
        let mut value = if is_shared && is_unordered {
            Contents::unknown_at(&touch, self.contents.fresh(), Basis::Guess)
        } else {
            self.contents.load(&mut self.scene, &touch)
        };
        if is_shared && !is_unordered && self.scene.checks.has(ThreadCheck::UninitializedShared) {
            value = self.with_unwritten(&touch, value);
            if action == Action::Atomic {
                self.observers.undefined.updated(&mut self.scene, &touch, &value);
            }
        }
        if touch.step.threads != step.threads {
            let outside = Value::unknown(self.contents.fresh(), Basis::Guess);
            value = Value::blend(self.threads(), &touch.step.threads, &value, &outside);
        }
        self.dispatch(touch);
        value
    }

    fn with_unwritten(&mut self, touch: &Touch, loaded: Value) -> Value {
        let readers = self.observers.unwritten.readers(&mut self.scene, touch);
        if readers.is_empty() {
            return loaded;
        }
        let mut causes =
            Unwritten::causes(&self.scene, &mut self.observers.undefined, touch, &readers);
        let (fresh, offset) = (self.contents.fresh(), &touch.access.offset);
        let number = |thread| match readers.contains(thread) {
            true => identity(fresh, offset.identity_of(thread)),
            false => loaded.identity_of(thread),
        };
        for (thread, cause) in causes.iter_mut().enumerate() {
            *cause = cause.or(loaded.cause(thread));
        }
        let numbers = (0..self.threads()).map(number).collect();
        Value::from_numbers(numbers, false).resting_on(Basis::Loaded).with_causes(causes)
    }

    /// An access to shared or global memory, in its turn.
    pub(super) fn observe(&mut self, touch: &Touch) {
        let (scene, observers) = (&mut self.scene, &mut self.observers);
        let is_doubtful = touch.step.threads.intersects(&self.doubtful);
        let mut unchanged = Mask::EMPTY;
        if scene.region(touch.access.region).memory.is_shared() {
            match touch.action {
                Action::Read | Action::CopyOut => {}
                Action::Atomic => self.contents.store_unknown(scene, touch),
                Action::CopyIn => self.contents.forget(touch.access.region),
                _ => unchanged = self.contents.store(scene, touch),
            }
            if scene.checks.has(ThreadCheck::UninitializedShared) {
                if touch.writes() && touch.action != Action::Atomic {
                    observers.unwritten.write(scene, touch);
                } else if !observers.undefined.is_unfollowed && !is_doubtful {
                    observers.undefined.is_unfollowed =
                        !observers.unwritten.readers(scene, touch).is_empty();
                }
            }
            if !is_doubtful {
                observers.copies.observe(scene, touch);
            }
            self.is_understood &= observers.loaded.is_understood(scene, touch);
        }
        let wants_races = scene.checks.has(scene.race_check(touch.access.region))
            || scene.checks.has(ThreadCheck::AsyncHazard);
        if wants_races && !is_doubtful {
            observers.races.observe(scene, touch, unchanged);
            observers.loaded.observe(scene, touch);
        }
    }
}
