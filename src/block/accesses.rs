//! Loads, stores and atomics: what the machine hands to each observer, and what it gives back.

use super::checks::{Unwritten, inside_bounds, overflows};
use super::contents::Contents;
use super::event::Touch;
use super::schedule::Event;
use super::{Access, Barrier, Basis, Machine, Mask, RegionId, Step, Value, WARP, identity};
use crate::model::{Action, Memory, ThreadCheck};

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
        if let (Action::Write, Some(value)) = (action, &touch.value) {
            self.updated(&touch, value);
        }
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
                self.updated(&touch, &value);
            }
        }
        if touch.step.threads != step.threads {
            let outside = Value::unknown(self.contents.fresh(), Basis::Guess);
            value = Value::blend(self.threads(), &touch.step.threads, &value, &outside);
        }
        self.dispatch(touch);
        value
    }

    /// Where a guard has left out some threads' cells, as at the edge of a tile, a later one may too.
    fn updated(&mut self, touch: &Touch, value: &Value) {
        if value.causes().is_some() && !self.observers.unwritten.has_gaps(touch.access.region) {
            self.observers.undefined.updated(&mut self.scene, touch, value);
        }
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
