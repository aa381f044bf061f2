//! What is known on one path, and what is left where two paths meet.

use std::mem::{replace, take};
use std::rc::Rc;

use super::Interpreter;
use crate::cuda::ir::Op;
use crate::host::domain::{Joiner, Memory, Term, Typed};
use crate::host::machine::Machine;
use crate::model::{DivergentBarrier, Hazards, Site};

#[derive(Clone)]
pub struct State {
    pub is_dead: bool,
    pub memory: Memory,
    pub machine: Machine,
    /// The unknown conditions that lead here, outermost first.
    pub guards: Vec<Guard>,
    /// In a kernel: the stores and barriers so far.
    pub work: u32,
    /// Barriers that some threads have gone round.
    pub skipped: Vec<DivergentBarrier>,
}

#[derive(Clone)]
pub struct Guard {
    /// The two sides of one branch have the same `fork`.
    pub fork: u32,
    pub side: bool,
    pub term: Option<Term>,
    /// Threads of one block go both ways.
    pub varies: bool,
    /// The condition, if it depends on the thread.
    pub branch: Option<Rc<Site>>,
    /// A barrier that was passed on this side.
    pub barrier: Option<Rc<Site>>,
    pub work: u32,
}

impl State {
    pub fn new(machine: Machine) -> Self {
        Self {
            is_dead: false,
            memory: Memory::default(),
            machine,
            guards: Vec::new(),
            work: 0,
            skipped: Vec::new(),
        }
    }

    /// Ends the path here, and gives its state to be resumed elsewhere.
    pub fn leave(&mut self) -> Self {
        let (memory, guards) = (take(&mut self.memory), take(&mut self.guards));
        let left = Self {
            memory,
            guards,
            machine: self.machine.clone(),
            skipped: take(&mut self.skipped),
            ..*self
        };
        self.is_dead = true;
        left
    }
}

impl Interpreter<'_> {
    /// Joins `other` into the path in hand.
    pub(super) fn merge(&mut self, other: impl Into<Option<State>>) {
        if let Some(other) = other.into() {
            self.merge_with(other, false, None);
        }
    }

    /// Ends the path in hand by joining it into `waiting`.
    pub(super) fn park(&mut self, waiting: Option<State>) -> Option<State> {
        if let Some(first) = waiting {
            let second = replace(&mut self.state, first);
            self.merge(second);
        }
        Some(self.state.leave()).filter(|state| !state.is_dead)
    }

    /// `results` are this path's and the other's; the first becomes their join.
    pub(super) fn merge_with(
        &mut self,
        other: State,
        widens: bool,
        results: Option<(&mut Typed, Typed)>,
    ) {
        if other.is_dead {
            return;
        } else if self.state.is_dead {
            self.state = other;
            results.into_iter().for_each(|(ours, theirs)| *ours = theirs);
            return;
        }
        let State { memory, machine, guards: mut theirs, .. } = other;
        let pairs = self.state.guards.iter().zip(&theirs);
        let shared = pairs.take_while(|(a, b)| (a.fork, a.side) == (b.fork, b.side)).count();
        let (ours, only_theirs) = (self.state.guards.split_off(shared), theirs.split_off(shared));
        for (guard, theirs) in self.state.guards.iter_mut().zip(theirs) {
            guard.barrier = guard.barrier.take().or(theirs.barrier);
        }
        Hazards::extend(&mut self.state.skipped, &other.skipped);
        self.meet_at_barriers(&ours, other.work);
        self.meet_at_barriers(&only_theirs, self.state.work);
        self.state.work = self.state.work.max(other.work);

        let [condition, alternative] = [&ours, &only_theirs].map(|guards| self.conjunction(guards));
        let varies = ours.iter().chain(&only_theirs).any(|guard| guard.varies);
        let mut joiner = Joiner {
            terms: &mut self.terms,
            lost: &mut self.blocks.lost,
            condition: condition.filter(|_| !widens),
            varies: varies && !widens,
            widens,
        };
        self.state.memory.join(memory, &self.blocks.initial, &mut joiner);
        if let Some((ours, theirs)) = results {
            ours.value = joiner.values(&ours.value, &theirs.value);
        }
        self.state.machine.join(&machine);
        let are_opposite = matches!((&ours[..], &only_theirs[..]), ([a], [b]) if a.fork == b.fork);
        if let (false, Some(first), Some(_)) = (are_opposite, ours.first(), only_theirs.first()) {
            let term = self.terms.apply(Op::Or, condition, alternative);
            let fork = self.history.next_fork();
            let is_one_fork = first.fork == only_theirs[0].fork;
            let branch = ours
                .iter()
                .chain(&only_theirs)
                .skip(is_one_fork.into())
                .find_map(|it| it.branch.clone());
            self.state.guards.push(Guard {
                fork,
                side: true,
                term,
                varies,
                branch,
                barrier: None,
                work: first.work,
            });
        }
    }

    pub(super) fn conjunction(&mut self, guards: &[Guard]) -> Option<Term> {
        guards.iter().map(|guard| guard.term).reduce(|a, b| self.terms.apply(Op::And, a, b))?
    }

    /// Threads that passed a barrier under `guards` meet others, which have done `their_work`.
    fn meet_at_barriers(&mut self, guards: &[Guard], their_work: u32) {
        for guard in guards {
            if let (Some(branch), Some(barrier)) = (&guard.branch, &guard.barrier) {
                let found =
                    DivergentBarrier { barrier: Site::clone(barrier), branch: Site::clone(branch) };
                if their_work > guard.work {
                    self.found_divergence(found);
                } else {
                    Hazards::extend(&mut self.state.skipped, &[found]);
                }
            }
        }
    }

    /// Runs `work`. If every path through it comes out again, the conditions in it are dropped.
    pub(super) fn rejoining<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (open, departures) = (self.state.guards.len(), self.history.departures);
        let result = work(self);
        if departures == self.history.departures {
            self.state.guards.truncate(open);
        }
        result
    }

    /// `exit`, `throw` or a trap.
    pub(super) fn die(&mut self) {
        self.history.departures += 1;
        self.state.is_dead = true;
    }
}
