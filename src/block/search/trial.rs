//! The runs that show what a kernel does with one block.

use crate::block::{Machine, Mask, Value, WARP};
use crate::model::{Memory, Mistake, Region, ThreadCheck, ThreadChecks, ThreadFault};

/// How a run treats the inputs that are not given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inputs {
    /// They pass every bounds test that they can.
    Ample,
    /// The same, but for one that leaves a block partly filled.
    Partial(Choice),
    /// Nothing is assumed: every test on them goes both ways.
    Open,
}

/// A value for a number among the parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub parameter: u32,
    pub offset: i64,
    pub value: i64,
    /// Nothing shows that the caller gives it such a value, so a fault is only a note.
    pub is_remote: bool,
}

/// The first thread that a bounds test on `index` should keep out, so that a warp is left partly filled.
pub fn first_left_out(index: &Value, threads: &Mask, block: usize) -> Option<usize> {
    const MISSING_THREADS: usize = 11;
    let is_rising = |thread: &usize| {
        threads.contains(*thread) && index.identity_of(*thread) > index.identity_of(0)
    };
    let ends = [WARP, block.max(WARP)].into_iter().filter(|_| index.is_known());
    ends.map(|end| end - MISSING_THREADS).find(is_rising)
}

/// What a run found out that decides which others are worth making.
#[derive(Clone, Debug, Default)]
pub struct Leads {
    pub block_axes: [bool; 3],
    /// The axes along which neighbouring blocks may store to one address.
    pub shared_stores: [bool; 3],
    /// The axes along which a whole block is told from the others by a test of its index.
    pub block_tests: [bool; 3],
    pub partial_blocks: Vec<Choice>,
    /// See [`Machine::barrier_conditions`].
    pub barrier_conditions: Vec<i64>,
    /// The first parameter by which threads divide their indices, so that their addresses are not known.
    pub divisor: Option<u32>,
    /// Threads work out which warp they are in.
    pub counts_warps: bool,
    pub has_unknown_branch: bool,
    /// It has done something that has an effect.
    pub has_worked: bool,
    /// The block cannot finish: it is certain to trap, to fail an assertion or to wait for ever.
    pub has_aborted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Enough for every fault to raise a suspicion.
    Suspicions,
    /// All that is stored, too.
    Data,
}

/// Runs one kernel's threads on the machine.
pub trait Driver {
    fn run(&mut self, setup: Setup, detail: Detail) -> Trial;

    /// Whether every run follows the data, so that none needs to be confirmed.
    fn has_one_detail(&self) -> bool;

    /// The steps of all its runs.
    fn spent(&self) -> u64;
}

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub block: [u32; 3],
    pub inputs: Inputs,
    /// One of [`Leads::barrier_conditions`].
    pub ruled_out: Option<i64>,
    pub checks: ThreadChecks,
    /// Whether what has been found makes the rest of the run needless.
    pub is_answered: &'a dyn Fn(&Machine) -> bool,
}

#[derive(Default)]
pub struct Trial {
    pub faults: Vec<ThreadFault>,
    pub is_understood: bool,
    pub has_suspicions: bool,
    pub leads: Leads,
}

/// Whether a fault is an overrun of one of the kernel's own arrays.
pub fn overruns_array(mistake: Mistake, region: Option<&Region>) -> bool {
    mistake == Mistake::Overrun
        && region.is_some_and(|region| matches!(region.memory, Memory::Shared | Memory::Local))
}

pub fn region_of(fault: &ThreadFault) -> Option<&Region> {
    fault.place.as_ref().map(|place| &place.region)
}

/// Whether the faults of two runs are one mistake.
pub fn is_same(one: &ThreadFault, other: &ThreadFault) -> bool {
    let branches = [one, other].map(|fault| fault.other.as_ref().map(|branch| &branch.trace.site));
    let is_same_branch = one.check != ThreadCheck::DivergentBarrier || branches[0] == branches[1];
    // One missing barrier is found in whichever array shows it first.
    let is_same_place = one.check == ThreadCheck::SharedRace || region_of(one) == region_of(other);
    one.check == other.check && is_same_place && is_same_branch
}

pub fn add_new(faults: &mut Vec<ThreadFault>, more: impl IntoIterator<Item = ThreadFault>) {
    for fault in more {
        if !faults.iter().any(|known| is_same(known, &fault)) {
            faults.push(fault);
        }
    }
}

impl Trial {
    /// Whether the block is one that the kernel cannot have been written for.
    pub fn is_refused(&self) -> bool {
        self.leads.has_aborted
            || self.faults.iter().any(|fault| overruns_array(fault.mistake, region_of(fault)))
    }
}

impl dyn Driver + '_ {
    /// A run without the data, and one with it if that raises a suspicion.
    pub fn confirmed(&mut self, setup: Setup) -> Trial {
        if self.has_one_detail() {
            return self.run(setup, Detail::Data);
        }
        let first =
            self.run(Setup { is_answered: &Machine::has_suspicions, ..setup }, Detail::Suspicions);
        if first.has_suspicions { self.run(setup, Detail::Data) } else { first }
    }

    /// With ample inputs, and then with those that fill a block only in part. Threads that return
    /// early matter when the others need their lane, or their cell of a tile.
    pub fn trial(&mut self, setup: Setup, partial_checks: ThreadChecks) -> Trial {
        let mut trial = self.confirmed(setup);
        if trial.faults.is_empty() && !partial_checks.is_empty() {
            for choice in trial.leads.partial_blocks.clone() {
                let partial =
                    Setup { inputs: Inputs::Partial(choice), checks: partial_checks, ..setup };
                add_new(&mut trial.faults, self.confirmed(partial).faults);
            }
        }
        trial
    }
}
