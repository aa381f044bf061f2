//! Operations of a warp: its barrier, shuffles and votes.
//!
//! Each makes the lanes of its mask wait for each other. That only `__syncwarp()` also orders their
//! memory is left aside, since programs rely on the others too and they do on every GPU.

use super::checks::{WarpMasks, is_whole};
use super::schedule::Event;
use super::{Basis, Interval, Machine, Mask, Step, Value, WARP, identity};
use crate::model::{Action, ThreadCheck};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Shuffle {
    /// The lane that each thread reads: its own, if the one that it asks for is out of range.
    ///
    /// `clamp` is PTX's: `(32 - width) << 8`, plus 31 unless the shuffle goes up.
    pub fn sources(self, lanes: &Value, operand: &Value, clamp: &Value) -> Value {
        Value::function(self as i64, &[lanes, operand, clamp], |of| {
            self.source(of).unwrap_or(of[0])
        })
    }

    pub fn is_in_range(self, lanes: &Value, operand: &Value, clamp: &Value) -> Value {
        Value::function(!(self as i64), &[lanes, operand, clamp], |of| {
            self.source(of).is_some().into()
        })
    }

    fn source(self, [lane, operand, clamp, _]: [i64; 4]) -> Option<i64> {
        let (operand, segment) = (operand & 31, clamp >> 8 & 31);
        let (first, last) = (lane & segment, (lane & segment) | (clamp & 31 & !segment));
        let source = match self {
            Self::Up => lane - operand,
            Self::Down => lane + operand,
            Self::Butterfly => lane ^ operand,
            Self::Index => first | (operand & !segment),
        };
        let is_in_range = if self == Self::Up { source >= last } else { source <= last };
        is_in_range.then_some(source)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    /// All agree.
    Uniform,
    Ballot,
}

impl Machine {
    /// `__syncwarp(members)`.
    pub fn warp_barrier(&mut self, step: &Step, members: &Value) {
        self.meet(step, members, Action::WarpBarrier);
    }

    /// The lanes that run a step together, as `__activemask()` gives them.
    pub fn active_lanes(&mut self, step: &Step) -> Value {
        let lanes =
            Value::from_fn(self.scene.threads, |thread| step.threads.warp(thread / WARP).into());
        if self.scene.paths.is_per_thread(step.path) {
            return Value::opaque(self.contents.fresh(), &[&lanes]).resting_on(Basis::Guess);
        }
        lanes
    }

    /// Gives what each thread reads of `value`, from the lanes of [`Shuffle::sources`].
    pub fn shuffle(
        &mut self,
        step: &Step,
        members: &Value,
        sources: impl FnOnce() -> Value,
        value: Option<&Value>,
    ) -> Option<Value> {
        self.meet(step, members, Action::Shuffle);
        let is_checked = self.scene.checks.has(ThreadCheck::WarpMask)
            && (!is_whole(step, members) || self.scene.paths.is_per_thread(step.path));
        if !is_checked && value.is_none_or(|value| value.is_uniform() && value.causes().is_none()) {
            return value.cloned();
        }
        let (sources, mut causes) = (sources(), Vec::new());
        self.scene.work += 4 * self.scene.threads as u64;
        if is_checked {
            let undefined = &mut self.observers.undefined;
            causes = WarpMasks::sources(&mut self.scene, undefined, step, members, &sources);
        }
        let (value, fresh, count) = (value?, self.contents.fresh(), self.scene.threads);
        let (mut numbers, mut is_known, mut is_mixed) = (Vec::new(), true, false);
        for thread in step.threads.iter() {
            let warp = thread / WARP;
            let source = sources.get(thread).map(|lane| warp * WARP + lane as usize % WARP);
            let is_undefined = causes.get(thread).is_some_and(Option::is_some);
            let number = match source {
                Some(source) if step.threads.contains(source) && !is_undefined => {
                    if let Some(cause) = value.cause(source) {
                        causes.resize(count, None);
                        causes[thread] = Some(cause);
                    }
                    is_known &= value.get(source).is_some();
                    value.identity_of(source)
                }
                _ => {
                    (is_known, is_mixed) = (false, is_mixed || !is_undefined);
                    identity(fresh ^ warp as i64, sources.identity_of(thread))
                }
            };
            numbers.resize(count, number);
            numbers[thread] = number;
        }
        let mut result = Value::from_numbers(numbers, is_known).resting_on(value.basis());
        result.origin = value.origin();
        // Lanes exchange data in order to agree on it, and identities cannot always show that they do.
        let is_broadcast = |(warp, lanes): (usize, u32)| {
            let mut own = Mask::EMPTY;
            own.add_lanes(warp, lanes);
            result.is_uniform_over(&own)
        };
        if is_mixed || (!is_known && causes.is_empty() && !step.threads.warps().all(is_broadcast)) {
            result = result.resting_on(Basis::Guess);
        }
        Some(result.resting_on(sources.basis()).with_causes(causes))
    }

    /// Gives each thread the result of a vote on a truth value.
    pub fn vote(
        &mut self,
        step: &Step,
        members: &Value,
        vote: Vote,
        truth: Option<&Value>,
    ) -> Value {
        self.meet(step, members, Action::Vote);
        let fresh = self.contents.fresh();
        let Some(truth) = truth else { return Value::unknown(fresh, Basis::Guess) };
        let (yes, unknown) = truth.truth(&step.threads);
        let is_sure = !self.scene.paths.is_per_thread(step.path);
        let mut is_known = true;
        // Warps that vote on the same unknowns agree.
        let lanes = |warp: usize| (warp * WARP..(warp + 1) * WARP).map(|it| truth.identity_of(it));
        let is_common = is_sure
            && vote != Vote::Ballot
            && is_whole(step, members)
            && !unknown.is_empty()
            && step.threads.warps().count() > 1
            && step
                .threads
                .warps()
                .zip(step.threads.warps().skip(1))
                .all(|(one, next)| lanes(one.0).eq(lanes(next.0)));
        if is_common {
            return Value::unknown(fresh, truth.basis()).within(Interval::new(0, 1));
        }
        let result = |thread: usize| {
            // Threads that take no part follow the first that does.
            let first = step.threads.lowest().unwrap_or(0);
            let thread = if step.threads.contains(thread) { thread } else { first };
            let warp = thread / WARP;
            let voters = members.get(thread).map(|mask| mask as u32 & step.threads.warp(warp));
            let Some(voters) = voters.filter(|voters| is_sure && voters & unknown.warp(warp) == 0)
            else {
                is_known = false;
                return identity(fresh ^ warp as i64, members.identity_of(thread));
            };
            let ballot = voters & yes.warp(warp);
            match vote {
                Vote::All => (ballot == voters).into(),
                Vote::Any => (ballot != 0).into(),
                Vote::Uniform => (ballot == 0 || ballot == voters).into(),
                Vote::Ballot => ballot.into(),
            }
        };
        let numbers = (0..self.scene.threads).map(result).collect();
        let result =
            Value::from_numbers(numbers, is_known).resting_on(truth.basis().max(members.basis()));
        match (is_known, vote) {
            (true, _) => result,
            (false, Vote::Ballot) => result.resting_on(Basis::Guess),
            (false, _) => result.resting_on(Basis::Guess).within(Interval::new(0, 1)),
        }
    }

    /// Any other operation whose result the lanes of a mask share, such as a reduction.
    pub fn warp_collective(&mut self, step: &Step, members: &Value) -> Value {
        self.meet(step, members, Action::Vote);
        let warps = Value::from_fn(self.scene.threads, |thread| (thread / WARP) as i64);
        Value::opaque(self.contents.fresh(), &[&warps, members]).resting_on(Basis::Guess)
    }

    fn meet(&mut self, step: &Step, members: &Value, action: Action) {
        if self.scene.checks.has(ThreadCheck::WarpMask) {
            self.observers.warp_masks.observe(&mut self.scene, step, members, action);
        }
        let Some(groups) = members.groups(&step.threads, WARP) else {
            return self.submit(step.threads, Event::JoinWarps);
        };
        let live = self.scene.live();
        for (mask, threads) in groups {
            // Lanes that are named and elsewhere may meet these at another instruction.
            let is_awaited =
                |(warp, lanes): (usize, u32)| mask as u32 & live.warp(warp) & !lanes != 0;
            if action == Action::WarpBarrier && threads.warps().any(is_awaited) {
                let mut named = Mask::EMPTY;
                threads.warps().for_each(|(warp, _)| named.add_lanes(warp, mask as u32));
                self.submit(named & live, Event::SynchroniseSomehow);
            }
            self.submit(threads, Event::JoinWarps);
        }
    }
}
