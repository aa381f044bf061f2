//! Finds allocations that are made again and again and never freed.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::unknown::object;
use super::{Interpreter, Start};
use crate::host::domain::Value;
use crate::model::host::{Block, Fault, FaultKind};
use crate::source::Location;

/// An allocation that is not yet known to be freed, handed on or lost.
pub struct Allocated {
    pub block: Arc<Block>,
    /// The loop around it.
    pub repeat: Option<Location>,
    /// How many frames were open.
    pub depth: usize,
}

impl Interpreter<'_> {
    /// The allocations from `first` on that are live, and that no unseen code could free.
    fn outstanding(&self, first: usize, is_wanted: impl Fn(&usize) -> bool) -> Vec<usize> {
        let candidates = first..self.history.allocations.len();
        if candidates.is_empty() || self.state.is_dead || self.device.is_some() {
            return Vec::new();
        }
        let is_live =
            |index: &usize| self.state.machine.is_live(&self.history.allocations[*index].block);
        let live: Vec<usize> = candidates.filter(is_wanted).filter(is_live).collect();
        let lost = self
            .state
            .memory
            .ids()
            .filter(|id| !live.is_empty() && self.blocks.lost.contains(id))
            .filter_map(|id| self.contents(id))
            .collect::<Vec<_>>();
        let handed_on = self.reachable(lost.iter().flat_map(|contents| contents.values()));
        let is_followed = |id: u64| !self.blocks.lost.contains(&id) && !handed_on.contains(&id);
        live.into_iter()
            .filter(|index| is_followed(self.history.allocations[*index].block.id))
            .collect()
    }

    /// What the program can still get at. Memory of unknown origin is someone else's to free.
    fn in_reach(&self, kept: &[&Value]) -> FxHashSet<u64> {
        let frames = &self.frames;
        let locals =
            frames.iter().flat_map(|frame| &frame.locals).filter_map(object).map(|it| &it.value);
        let globals =
            self.blocks.globals.values().chain(self.blocks.undeclared.values()).map(|it| &it.value);
        let temporaries = self.blocks.temporaries.iter().map(|temporary| temporary.id);
        let foreign = self.blocks.foreign.iter().copied().chain(temporaries);
        let foreign = foreign.chain(self.blocks.on_device.values().map(|it| it.block.id));
        let held: Vec<_> = foreign.filter_map(|id| self.contents(id)).collect();
        let slots =
            frames.iter().filter_map(|frame| frame.result_slot.as_ref()).map(|it| &it.value);
        let receivers = frames.iter().filter_map(|frame| frame.this.as_ref());
        self.reachable(
            locals
                .chain(globals)
                .chain(receivers)
                .chain(slots)
                .chain(kept.iter().copied())
                .chain(held.iter().flat_map(|it| it.values())),
        )
    }

    /// After a call: what it allocated and let go of.
    pub(super) fn check_lost_allocations(&mut self, first: usize, kept: &[&Value]) {
        let is_own = |index: &usize| {
            let allocated = &self.history.allocations[*index];
            allocated.depth == self.frames.len() + 1 || allocated.repeat.is_some()
        };
        let is_end_of_main = self.frames.len() == 1 && self.start != Start::Function;
        if is_end_of_main {
            self.check_leaks();
        } else if (first..self.history.allocations.len()).any(|index| is_own(&index)) {
            let suspects = self.outstanding(first, is_own);
            self.report_unreachable(suspects, kept, true);
        }
    }

    /// At a `return`, `break` or `continue` in a loop, where a path may skip the frees.
    pub(super) fn check_early_exit(&mut self, result: &Value) {
        let is_conditional = self.state.guards.len() > self.frame().guards;
        if is_conditional && self.repetition.innermost.is_some() && self.device.is_none() {
            let is_recent = |index: &usize| {
                let allocated = &self.history.allocations[*index];
                allocated.repeat.is_some() && allocated.depth == self.frames.len()
            };
            let suspects = self.outstanding(0, is_recent);
            // A path that returns a constant is taken for one that reports a failure.
            if result.int().is_none() {
                self.report_unreachable(suspects, &[result], false);
            }
        }
    }

    fn report_unreachable(&mut self, suspects: Vec<usize>, kept: &[&Value], is_settled: bool) {
        if suspects.is_empty() {
            return;
        }
        let in_reach = self.in_reach(kept);
        for index in suspects {
            let Allocated { block, repeat, .. } = &self.history.allocations[index];
            let Some(origin) = block.origin.as_ref().filter(|_| !in_reach.contains(&block.id))
            else {
                continue;
            };
            let was_lost_before =
                is_settled && !self.history.leaked.insert(origin.location.clone());
            let is_repeated = repeat.is_some() || was_lost_before;
            let kind =
                FaultKind::Leak { block: block.clone(), repeat: repeat.clone(), is_repeated };
            let (fault, id) =
                (Fault { is_certain: is_repeated, ..Fault::new(origin, kind) }, block.id);
            self.blocks.lost.insert(id);
            self.report(fault);
        }
    }

    pub(super) fn check_leaks_at_exit(&mut self) {
        if self.state.guards.is_empty() {
            self.check_leaks();
        }
    }

    /// As the program or its context ends. What is allocated once may be left to the system.
    pub(super) fn check_leaks(&mut self) {
        let all = &self.history.allocations;
        let place = |index: usize| all[index].block.origin.as_ref().map(|call| &call.location);
        let suspects: Vec<usize> = self.outstanding(0, |index| all[*index].repeat.is_some());
        let is_one_of_many = |index: &usize| {
            (0..all.len()).any(|other| other != *index && place(other) == place(*index))
        };
        let suspects = suspects.into_iter().filter(is_one_of_many).collect();
        self.report_unreachable(suspects, &[], true);
    }
}
