//! The registers that a block needs as it is written, and in an order that saves them.

use std::ops::Range;

use super::super::coalesce::NONE;
use super::super::fold::{Folded, Memory, Motion, Step};
use super::super::lifetimes::Lifetimes;

/// What is known of one value. The same index as a slot also names one use of a value.
#[derive(Clone, Copy)]
struct Slot {
    producer: u32,
    uses_left: u32,
    /// The value's uses, as a list through `next_use`.
    first_use: u32,
    next_use: u32,
    user: u32,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// Its inputs that have not been computed yet.
    waiting: u32,
    is_placed: bool,
}

/// Puts each step off until it is needed, unless it frees as much as it takes.
pub struct MinPressureSchedule<'a> {
    folded: &'a Folded,
    lifetimes: &'a Lifetimes,
    slots: Vec<Slot>,
    progress: Vec<Progress>,
    stack: Vec<u32>,
    ready: Vec<u32>,
    live: u32,
    peak: u32,
}

impl<'a> MinPressureSchedule<'a> {
    pub fn new(folded: &'a Folded, lifetimes: &'a Lifetimes) -> Self {
        let unused =
            Slot { producer: NONE, uses_left: 0, first_use: NONE, next_use: NONE, user: 0 };
        Self {
            folded,
            lifetimes,
            slots: vec![unused; folded.operands.len()],
            progress: vec![Progress::default(); folded.steps.len()],
            stack: Vec::new(),
            ready: Vec::new(),
            live: 0,
            peak: 0,
        }
    }

    /// In bytes. It can be asked once for each block.
    pub fn peak(&mut self, block: usize) -> u32 {
        let steps = self.lifetimes.steps[block].clone();
        self.live = self.lifetimes.bytes_at_entry[block];
        self.peak = self.live;
        self.link(steps.clone());
        let mut loads: [Vec<u32>; Memory::COUNT] = Default::default();
        for index in steps.clone().map(|index| index as u32) {
            let step = self.step(index);
            match step.motion {
                Motion::Free if self.progress[index as usize].waiting > 0 || !self.frees(step) => {
                    continue;
                }
                Motion::Load(memory) => {
                    loads[memory as usize].push(index);
                    continue;
                }
                Motion::Store(memory) => self.make_way(step, &mut loads[memory as usize]),
                Motion::Fence => {
                    let writable = &mut loads[..Memory::ReadOnly as usize];
                    writable
                        .iter_mut()
                        .flat_map(|loads| loads.drain(..))
                        .for_each(|load| self.demand(load));
                }
                Motion::Free | Motion::Pinned => {}
            }
            self.demand(index);
        }
        steps.for_each(|index| self.demand(index as u32));
        self.peak
    }

    fn step(&self, index: u32) -> &'a Step {
        &self.folded.steps[index as usize]
    }

    fn link(&mut self, steps: Range<usize>) {
        for index in steps {
            let step = self.step(index as u32);
            for slot in step.input_slots() {
                let value = &mut self.slots[self.lifetimes.value(slot)];
                value.uses_left += 1;
                self.progress[index].waiting += u32::from(value.producer != NONE);
                let next_use = std::mem::replace(&mut value.first_use, slot as u32);
                (self.slots[slot].next_use, self.slots[slot].user) = (next_use, index as u32);
            }
            step.result_slots().for_each(|slot| self.slots[slot].producer = index as u32);
        }
    }

    /// Places the loads that a store could change. At one base, offsets tell them apart.
    fn make_way(&mut self, store: &Step, loads: &mut Vec<u32>) {
        let shares_base =
            |load: &u32| self.lifetimes.base(self.step(*load)) == self.lifetimes.base(store);
        if [loads.first(), loads.last()].into_iter().flatten().all(shares_base) {
            return;
        }
        for slot in store.input_slots() {
            let producer = self.slots[self.lifetimes.value(slot)].producer;
            if producer != NONE {
                self.demand(producer);
            }
        }
        loads.drain(..).for_each(|load| self.demand(load));
    }

    /// Places a step after all that it needs.
    fn demand(&mut self, index: u32) {
        self.stack.push(index);
        while let Some(&top) = self.stack.last() {
            let progress = self.progress[top as usize];
            if progress.is_placed {
                self.stack.pop();
            } else if progress.waiting == 0 {
                self.place(top);
                self.place_those_that_free();
            } else {
                let from = self.stack.len();
                let producers = self
                    .step(top)
                    .input_slots()
                    .map(|slot| self.slots[self.lifetimes.value(slot)].producer);
                let is_due = |&producer: &u32| {
                    self.progress.get(producer as usize).is_some_and(|step| !step.is_placed)
                };
                self.stack.extend(producers.filter(is_due));
                // Loads and other leaves come last, so that they are held for the shortest time.
                let (progress, steps) = (&self.progress, &self.folded.steps);
                let is_inner =
                    |step: usize| progress[step].waiting > 0 && steps[step].motion == Motion::Free;
                self.stack[from..].sort_unstable_by_key(|&step| (is_inner(step as usize), !step));
            }
        }
    }

    fn place_those_that_free(&mut self) {
        while let Some(index) = self.ready.pop() {
            if !self.progress[index as usize].is_placed && self.frees(self.step(index)) {
                self.place(index);
            }
        }
    }

    fn place(&mut self, index: u32) {
        let (step, before) = (self.step(index), self.live);
        self.progress[index as usize].is_placed = true;
        for slot in step.input_slots() {
            let (value, bytes) = (self.lifetimes.value(slot), self.bytes(slot));
            self.slots[value].uses_left -= 1;
            match self.slots[value].uses_left {
                0 if !self.lifetimes.escapes[value] => self.live = self.live.saturating_sub(bytes),
                1 if bytes > 0 => self.wake_users(value, 0),
                _ => {}
            }
        }
        for slot in step.result_slots() {
            if self.slots[slot].uses_left > 0 || self.lifetimes.escapes[slot] {
                self.live += self.bytes(slot);
            }
            self.wake_users(slot, 1);
        }
        self.peak = self.peak.max(self.live.max(before) + step.cost.scratch_bytes());
    }

    fn wake_users(&mut self, value: usize, newly_computed: u32) {
        let mut link = self.slots[value].first_use;
        while let Some(&Slot { user, next_use, .. }) = self.slots.get(link as usize) {
            let progress = &mut self.progress[user as usize];
            progress.waiting -= newly_computed;
            if progress.waiting == 0
                && !progress.is_placed
                && self.step(user).motion == Motion::Free
            {
                self.ready.push(user);
            }
            link = next_use;
        }
    }

    fn frees(&self, step: &Step) -> bool {
        let dies = |&slot: &usize| {
            let value = self.lifetimes.value(slot);
            self.slots[value].uses_left == 1 && !self.lifetimes.escapes[value]
        };
        let freed: u32 = step.input_slots().filter(dies).map(|slot| self.bytes(slot)).sum();
        freed >= step.result_slots().map(|slot| self.bytes(slot)).sum()
    }

    fn bytes(&self, slot: usize) -> u32 {
        self.folded.value_at(slot).bytes.into()
    }
}
