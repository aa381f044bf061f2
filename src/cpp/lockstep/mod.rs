//! Runs a kernel's source on the block machine: all threads of a block at once, with their real
//! indices.
//!
//! The launch comes from the evaluator as formulas (`given`), whose symbols become the machine's
//! unknowns. Threads that part at a branch get a state each, and the states are joined where the
//! threads meet again (`control`). A thread's own variables are kept here (`objects`); all other
//! memory is the machine's (`memory`).
//!
//! It assumes that different pointer arguments lead to different buffers, and that no `goto` leads
//! back. Code that is out of view may wait for anything and write any shared memory.

mod assembly;
mod blocks;
mod builtins;
mod call;
mod control;
mod expression;
mod given;
mod guard;
mod loops;
mod memory;
mod objects;
mod sites;
mod sizes;
mod statement;
mod subject;
mod value;

use rustc_hash::FxHashMap;

pub use given::Given;
pub use subject::check;

use super::sema::ir::Local;
use super::sema::{Identity, Instance, Sema};
use super::summary::Summaries;
use super::syntax::ast::Name;
use crate::block::search::{Inputs, Leads};
use crate::block::{Assumptions, Machine, Round, SiteId};
use control::State;
use value::Lanes;

/// A function that is running.
struct Frame<'p> {
    function: Option<&'p Instance<'p>>,
    locals: &'p [Local<'p>],
    this: Lanes<'p>,
    /// Where its result is made, if that is a class.
    destination: Option<Lanes<'p>>,
    /// The call that led here.
    site: Option<SiteId>,
    targets: Vec<statement::Target<'p>>,
    gotos: Vec<(Name, State<'p>)>,
    returns: Vec<State<'p>>,
}

/// One launch of a kernel, with one block size and one way of choosing its inputs.
struct Run<'r, 'p> {
    sema: &'r Sema<'p>,
    summaries: &'r Summaries,
    machine: Machine,
    state: State<'p>,
    /// The kernel's is the second.
    frames: Vec<Frame<'p>>,
    objects: objects::Objects<'p>,
    regions: memory::Regions,
    globals: FxHashMap<Identity, Lanes<'p>>,
    sites: sites::Sites<'p>,
    inputs: Inputs,
    guards: guard::Guards<'p>,
    assumptions: Assumptions,
    leads: Leads,
    is_answered: &'r dyn Fn(&Machine) -> bool,
    /// Of the innermost loop, and how many of the loops around stand for any round.
    round: Round,
    general_depth: u32,
    /// What the place of the innermost `Update` held.
    current: Lanes<'p>,
    /// Threads that have left the statements around them and not arrived anywhere.
    departures: u32,
    /// Count the branches that parted threads, and those of them that were not known.
    forks: u32,
    unknown_forks: u32,
    /// Count what has been done to shared memory, and the waits.
    shared_writes: u32,
    shared_reads: u32,
    waits: u32,
    counted_arrivals: u32,
    steps: u64,
    /// It ran out of steps, or met something that it cannot go on from.
    is_stopped: bool,
}

/// Steps for one run. One is about the work of an operation for one thread.
const MAX_STEPS: u64 = 24_000_000;
/// What an expression costs before any thread's part in it.
const NODE_STEPS: u64 = 24;

impl<'p> Run<'_, 'p> {
    fn frame(&self) -> &Frame<'p> {
        &self.frames[self.frames.len() - 1]
    }

    fn frame_mut(&mut self) -> &mut Frame<'p> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    fn spent(&self) -> u64 {
        self.steps + self.machine.work()
    }

    /// Spends the steps of one expression, and says whether any thread goes on.
    fn step_on(&mut self) -> bool {
        self.steps += NODE_STEPS;
        self.is_stopped |= self.spent() > MAX_STEPS;
        self.is_alive()
    }

    fn is_alive(&self) -> bool {
        !self.is_stopped && !self.state.threads.is_empty()
    }
}
