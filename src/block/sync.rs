//! Named barriers, mbarriers and asynchronous copies: the events, and the state that they count in.

use rustc_hash::FxHashMap;

use super::event::Touch;
use super::order::Token;
use super::schedule::Event;
use super::{
    Access, Barrier, Basis, Completion, CopyQueue, Machine, Mask, Path, RegionId, Step, Value, WARP,
};
use crate::model::{Action, ThreadCheck};

/// The threads of one step may use this many different mbarriers, or counts.
const MAX_GROUPS: usize = 64;

/// Each costs one more run.
const MAX_BARRIER_CONDITIONS: usize = 2;

pub(super) type MbarrierKey = (RegionId, i64);

/// The phase of an mbarrier that a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// The one in which it last arrived.
    Own,
    /// The current or the previous one, whichever is odd if this is true and even if not.
    Parity(bool),
}

#[derive(Default)]
struct Named {
    count: Option<u32>,
    arrived: Mask,
    /// Of the phase that is open, and of the one before.
    token: Token,
    completed: Token,
    path: Option<Path>,
}

struct Mbarrier {
    expected: i64,
    /// The arrivals and bytes that the phase still waits for.
    pending: i64,
    bytes: i64,
    is_odd: bool,
    arrived: Mask,
    token: Token,
    /// The phases that are complete and that nobody has waited for, and the last one in any case.
    completed: Vec<Token>,
    path: Path,
}

#[derive(Default)]
pub(super) struct Counters {
    named: FxHashMap<u32, Named>,
    mbarriers: FxHashMap<MbarrierKey, Mbarrier>,
    /// The threads whose exit has had its turn.
    pub gone: Mask,
}

impl Counters {
    pub fn arrived(&self, number: u32) -> Mask {
        self.named.get(&number).map_or(Mask::EMPTY, |named| named.arrived)
    }

    pub fn can_pass(&self, key: MbarrierKey, phase: Phase, threads: Mask) -> Mask {
        match (self.mbarriers.get(&key), phase) {
            (Some(mbarrier), Phase::Own) => threads - mbarrier.arrived,
            (Some(mbarrier), Phase::Parity(is_odd)) if is_odd != mbarrier.is_odd => threads,
            _ => Mask::EMPTY,
        }
    }
}

/// The events.
impl Machine {
    pub fn barrier(&mut self, step: &Step, barrier: Barrier) {
        if barrier.count.is_none() && barrier.waits {
            if self.scene.checks.has(ThreadCheck::DivergentBarrier) {
                self.observers.barriers.barrier(&mut self.scene, step, barrier.is_aligned);
            }
            self.observers.warp_masks.synchronise(&mut self.scene, step, Action::Barrier);
            if self.barrier_conditions.len() < MAX_BARRIER_CONDITIONS
                && let Some(condition) = self.scene.paths.uniform_condition(step.path)
                && !self.barrier_conditions.contains(&condition)
            {
                self.barrier_conditions.push(condition);
            }
        }
        if self.scene.paths.split(step.path).is_some_and(|split| split.basis >= Basis::Guess) {
            self.not_understood();
        }
        self.submit(step.threads, Event::Arrive(barrier, step.path));
        if barrier.waits {
            self.wait_at_barrier(step, barrier.number);
        }
    }

    /// The second half of a barrier at which the threads have only arrived.
    pub fn wait_at_barrier(&mut self, step: &Step, number: u32) {
        self.submit(step.threads, Event::Pass(number));
    }

    /// Synchronisation that is not understood: an unseen call, a lock, a wait for a flag. It orders
    /// all before it, and these threads are not judged until the next barrier of the whole block.
    pub fn synchronise_somehow(&mut self, step: &Step) {
        self.blocks_synchronise();
        self.submit(step.threads, Event::SynchroniseSomehow);
    }

    /// Starts a copy into shared memory, or with `Action::CopyOut` out of it. The driver reports its
    /// other end as a plain access.
    pub fn copy(&mut self, step: &Step, access: Access, action: Action, completion: Completion) {
        let data = Value::unknown(self.contents.fresh(), Basis::Guess);
        let Some(touch) = self.admit(step, access, action, Some(data)) else { return };
        match completion {
            Completion::Group(queue) => {
                self.submit(touch.step.threads, Event::Copy(touch, Err(queue)))
            }
            Completion::Mbarrier(mbarrier) => {
                self.for_each_mbarrier(&touch.step, &mbarrier, |key| {
                    Event::Copy(touch.clone(), Ok(key))
                })
            }
        }
    }

    /// A copy whose extent is not known writes into a region, and completes an mbarrier's bytes.
    pub fn copy_somewhere(&mut self, step: &Step, region: Option<RegionId>, mbarrier: &Access) {
        self.write_anywhere(step, region);
        self.for_each_mbarrier(step, mbarrier, Event::CompleteBytes);
    }

    pub fn commit_copies(&mut self, step: &Step, queue: CopyQueue) {
        self.submit(step.threads, Event::Commit(queue));
    }

    /// Waits until at most `pending` groups are left, or with `None` for every copy.
    pub fn wait_for_copies(&mut self, step: &Step, queue: CopyQueue, pending: Option<u32>) {
        self.submit(step.threads, Event::WaitForCopies(queue, pending));
    }

    pub fn init_mbarrier(&mut self, step: &Step, mbarrier: &Access, count: &Value) {
        self.for_each_number(step, count, |machine, step, count| {
            machine.for_each_mbarrier(step, mbarrier, |key| Event::InitMbarrier(key, count as u32));
        });
    }

    /// Each thread tells the phase to expect `bytes` more, and then arrives `count` times.
    pub fn arrive_at_mbarrier(
        &mut self,
        step: &Step,
        mbarrier: &Access,
        bytes: &Value,
        count: &Value,
    ) {
        self.for_each_number(step, bytes, |machine, step, bytes| {
            machine.for_each_number(step, count, |machine, step, count| {
                let (count, path) = (count as u32, step.path);
                let arrival = |key| Event::ArriveAtMbarrier { key, bytes, count, path };
                machine.for_each_mbarrier(step, mbarrier, arrival);
            });
        });
    }

    /// The current phase also waits for the copies that these threads have started.
    pub fn await_copies_at_mbarrier(&mut self, step: &Step, mbarrier: &Access) {
        self.for_each_mbarrier(step, mbarrier, Event::AttachCopies);
    }

    /// Waits for the phase of this parity, or with `None` for the one in which each thread arrived.
    pub fn wait_at_mbarrier(&mut self, step: &Step, mbarrier: &Access, parity: Option<&Value>) {
        let Some(parity) = parity else {
            return self
                .for_each_mbarrier(step, mbarrier, |key| Event::PassMbarrier(key, Phase::Own));
        };
        self.for_each_number(step, parity, |machine, step, parity| {
            let phase = Phase::Parity(parity & 1 != 0);
            machine.for_each_mbarrier(step, mbarrier, |key| Event::PassMbarrier(key, phase));
        });
    }

    /// Counting barriers were used in a way that cannot be followed. No more races are judged in
    /// this block.
    pub fn lose_count(&mut self) {
        self.lose_order();
    }

    fn for_each_number(&mut self, step: &Step, value: &Value, act: impl Fn(&mut Self, &Step, i64)) {
        let Some(groups) = value.groups(&step.threads, MAX_GROUPS) else {
            return self.lose_order();
        };
        for (number, threads) in groups {
            act(self, &Step { threads, ..*step }, number);
        }
    }

    fn for_each_mbarrier(
        &mut self,
        step: &Step,
        at: &Access,
        event: impl Fn(MbarrierKey) -> Event,
    ) {
        self.for_each_number(step, &at.offset, |machine, step, offset| {
            machine.submit(step.threads, event((at.region, offset)));
        });
    }
}

/// What the events do, once it is their turn.
impl Machine {
    pub(super) fn arrive(&mut self, threads: Mask, barrier: Barrier, path: Path) {
        let named = self.barriers.named.entry(barrier.number).or_default();
        if named.arrived.is_empty() {
            (named.count, named.token, named.path) =
                (barrier.count, self.scene.order.token(), None);
        }
        // Arrivals from both sides of an unknown branch must not add up.
        let is_consistent = barrier.count.is_none()
            || named.path.is_none_or(|earlier| self.scene.paths.are_nested(earlier, path));
        if named.arrived.intersects(&threads) || named.count != barrier.count || !is_consistent {
            return self.lose_order();
        }
        named.arrived |= threads;
        named.path = Some(path);
        self.scene.order.arrive(threads, named.token);
        self.complete_if_full(barrier.number);
    }

    fn complete_if_full(&mut self, number: u32) {
        let live = Mask::first(self.scene.threads) - self.barriers.gone;
        let Some(named) = self.barriers.named.get_mut(&number) else { return };
        let is_whole_block = live.is_subset(&named.arrived);
        // A barrier counts whole warps, once all their lanes that are left have come.
        let is_in = |&(warp, lanes): &(usize, u32)| live.warp(warp) & !lanes == 0;
        let counted = || (named.arrived.warps().filter(is_in).count() * WARP) as u32;
        match named.count.map(|count| counted().cmp(&count.next_multiple_of(WARP as u32))) {
            _ if named.arrived.is_empty() => return,
            None if is_whole_block => {}
            Some(std::cmp::Ordering::Equal) => {}
            Some(std::cmp::Ordering::Greater) => return self.lose_order(),
            _ => return,
        }
        (named.arrived, named.completed) = (Mask::EMPTY, named.token);
        self.schedule.has_moved = true;
        if is_whole_block {
            self.scene.order.order_all();
            self.doubtful = Mask::EMPTY;
            named.completed = Token::default();
        }
    }

    pub(super) fn pass(&mut self, threads: Mask, number: u32) {
        let completed = self.barriers.named.get(&number).map(|named| named.completed);
        if let Some(token) = completed.filter(|&token| token != Token::default()) {
            self.scene.order.pass(threads, token);
        }
    }

    pub(super) fn leave(&mut self, threads: Mask) {
        self.barriers.gone |= threads;
        let open = self.barriers.named.iter().filter(|(_, named)| !named.arrived.is_empty());
        for number in open.map(|(&number, _)| number).collect::<Vec<_>>() {
            self.complete_if_full(number);
        }
    }

    pub(super) fn reset_mbarrier(&mut self, key: MbarrierKey, count: u32) {
        let mbarrier = Mbarrier {
            expected: count.into(),
            pending: count.into(),
            bytes: 0,
            is_odd: false,
            arrived: Mask::EMPTY,
            token: self.scene.order.token(),
            completed: Vec::new(),
            path: Path::CERTAIN,
        };
        self.barriers.mbarriers.insert(key, mbarrier);
        self.schedule.has_moved = true;
        self.observers.unwritten.write_range(key.0, key.1, size_of::<u64>() as u32);
    }

    /// Changes what a phase waits for, and ends it if that is nothing. Gives that phase.
    fn count(&mut self, key: MbarrierKey, change: impl FnOnce(&mut Mbarrier)) -> Option<Token> {
        let Some(mbarrier) = self.barriers.mbarriers.get_mut(&key) else {
            self.lose_order();
            return None;
        };
        let phase = mbarrier.token;
        change(mbarrier);
        if mbarrier.pending < 0 {
            self.lose_order();
        } else if mbarrier.pending == 0 && mbarrier.bytes == 0 {
            mbarrier.completed.push(phase);
            (mbarrier.pending, mbarrier.is_odd) = (mbarrier.expected, !mbarrier.is_odd);
            (mbarrier.arrived, mbarrier.token) = (Mask::EMPTY, self.scene.order.token());
            self.schedule.has_moved = true;
        }
        Some(phase)
    }

    pub(super) fn count_arrivals(
        &mut self,
        threads: Mask,
        key: MbarrierKey,
        bytes: i64,
        count: u32,
        path: Path,
    ) {
        let earlier = self.barriers.mbarriers.get(&key).map_or(path, |mbarrier| mbarrier.path);
        if !self.scene.paths.can_coincide(earlier, path) {
            return self.lose_order();
        }
        let each = threads.count() as i64;
        let phase = self.count(key, |mbarrier| {
            mbarrier.bytes = mbarrier.bytes.saturating_add(bytes.saturating_mul(each));
            mbarrier.pending -= i64::from(count) * each;
            mbarrier.path = path;
            if count > 0 {
                mbarrier.arrived |= threads;
            }
        });
        if let Some(phase) = phase {
            self.scene.order.arrive(threads, phase);
        }
    }

    pub(super) fn count_bytes(&mut self, key: MbarrierKey, copy: &Touch) -> Option<Token> {
        let bytes = i64::from(copy.access.bytes) * copy.step.threads.count() as i64;
        let phase =
            self.count(key, |mbarrier| mbarrier.bytes = mbarrier.bytes.saturating_sub(bytes))?;
        self.scene.order.arrive(copy.step.threads, phase);
        Some(phase)
    }

    /// Several such copies may share a phase, so none can be told to be the last.
    pub(super) fn complete_bytes(&mut self, key: MbarrierKey) {
        if self.barriers.mbarriers.get(&key).is_some_and(|mbarrier| mbarrier.bytes > 0) {
            self.count(key, |mbarrier| mbarrier.bytes = 0);
        }
    }

    pub(super) fn attach_copies(&mut self, threads: Mask, key: MbarrierKey) {
        if let Some(phase) = self.count(key, |_| {}) {
            self.observers.copies.attach(&threads, phase);
            self.scene.order.arrive(threads, phase);
        }
    }

    pub(super) fn pass_mbarrier(&mut self, threads: Mask, key: MbarrierKey) {
        let Some(mbarrier) = self.barriers.mbarriers.get_mut(&key) else { return };
        self.observers.copies.end_phases(&mbarrier.completed);
        for &phase in &mbarrier.completed {
            self.scene.order.pass(threads, phase);
        }
        mbarrier.completed.drain(..mbarrier.completed.len().saturating_sub(1));
    }
}
