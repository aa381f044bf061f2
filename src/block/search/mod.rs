//! Which blocks a kernel is tried with, and which of their faults stand.
//!
//! With a block given or required, its faults stand. Otherwise a fault stands only if every block
//! that suits the kernel shows it. A block that overruns one of its arrays is too large, and one that
//! leaves part of an array unwritten is too small if any other block does not.
//!
//! For a divergent barrier one block is enough, and one more run looks for it with no input assumed.

mod shapes;
mod trial;

use std::cmp::Reverse;

pub use shapes::blocks;
pub use trial::{Choice, Detail, Driver, Inputs, Leads, Setup, Trial, first_left_out};

use super::Machine;
use crate::model::{Hazards, Mistake, ThreadCheck, ThreadChecks, ThreadFault, volume};
use trial::{add_new, is_same, overruns_array, region_of};

/// The search for one kernel makes no further run after this many steps.
const MAX_STEPS: u64 = 1 << 27;

/// Of the blocks that show a fault, the largest up to this size is its witness.
const WITNESS_THREADS: u64 = 256;

/// What a driver knows of a kernel and its launch before any run.
pub struct Outline {
    /// If it is given or required.
    pub block: Option<[u32; 3]>,
    /// Otherwise the usual blocks, and rarer ones that can clear the kernel of a fault.
    pub usual: Vec<[u32; 3]>,
    pub rare: Vec<[u32; 3]>,
    pub has_grid: bool,
    pub has_effects: bool,
    /// It has shared memory or a barrier.
    pub names_shared: bool,
    pub may_skip_barrier: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub faults: Vec<ThreadFault>,
    /// A block ran to its end, and every barrier and shared access was understood.
    pub is_checked: bool,
}

pub fn check(driver: &mut dyn Driver, outline: &Outline, checks: ThreadChecks) -> Verdict {
    let may_skip_barrier = checks.has(ThreadCheck::DivergentBarrier) && outline.may_skip_barrier;
    let has_other_checks = !checks.without(ThreadCheck::DivergentBarrier).is_empty();
    if !outline.has_effects || !(may_skip_barrier || has_other_checks) {
        return Verdict { faults: Vec::new(), is_checked: true };
    }
    let mut search = Search { subject: driver, outline, checks };
    let mut verdict = match outline.block {
        Some(block) => search.with_block(block, may_skip_barrier),
        None => search.with_usual_blocks(may_skip_barrier),
    };
    verdict.faults.retain(|fault| checks.has(fault.check));
    // With a barrier that is skipped, nothing says which accesses it was meant to order.
    if verdict.faults.iter().any(is_barrier) {
        verdict
            .faults
            .retain(|fault| !matches!(fault.mistake, Mistake::Race { .. } | Mistake::Unwritten));
    }
    verdict.faults.truncate(Hazards::MAX_EACH);
    verdict
}

/// Whether a block fills a kernel's arrays, and stays inside them.
pub fn suits(driver: &mut dyn Driver, block: [u32; 3]) -> bool {
    if driver.spent() > MAX_STEPS {
        return false;
    }
    let checks = [ThreadCheck::OutOfBounds, ThreadCheck::UninitializedShared].into_iter().collect();
    let trial = driver.confirmed(Setup {
        block,
        ruled_out: None,
        inputs: Inputs::Ample,
        checks,
        is_answered: &is_too_large,
    });
    !trial.is_refused() && !is_too_small(&trial) && trial.leads.has_worked
}

struct Search<'r> {
    subject: &'r mut dyn Driver,
    outline: &'r Outline,
    checks: ThreadChecks,
}

fn is_barrier(fault: &ThreadFault) -> bool {
    fault.check == ThreadCheck::DivergentBarrier
}

fn is_too_small(trial: &Trial) -> bool {
    trial
        .faults
        .iter()
        .any(|fault| fault.mistake == Mistake::Unwritten && fault.grounds.condition.is_none())
}

fn is_too_large(machine: &Machine) -> bool {
    machine.found().any(|(_, mistake, region)| overruns_array(mistake, region))
}

/// Whether one block has at least the extents of another.
fn covers(block: [u32; 3], other: [u32; 3]) -> bool {
    block.into_iter().zip(other).all(|(own, other)| own >= other)
}

impl Search<'_> {
    fn partial_checks(&self) -> ThreadChecks {
        [ThreadCheck::WarpMask, ThreadCheck::UninitializedShared]
            .into_iter()
            .filter(|&check| self.checks.has(check))
            .collect()
    }

    fn open_trial(&mut self, block: [u32; 3], is_answered: &dyn Fn(&Machine) -> bool) -> Trial {
        let checks =
            [ThreadCheck::DivergentBarrier, ThreadCheck::OutOfBounds].into_iter().collect();
        self.subject.confirmed(Setup {
            block,
            inputs: Inputs::Open,
            checks,
            ruled_out: None,
            is_answered,
        })
    }

    fn with_block(&mut self, block: [u32; 3], may_skip_barrier: bool) -> Verdict {
        let setup = Setup {
            block,
            inputs: Inputs::Ample,
            ruled_out: None,
            checks: self.checks,
            is_answered: &|_| false,
        };
        let mut trial = self.subject.trial(setup, self.partial_checks());
        let checks: ThreadChecks = [ThreadCheck::SharedRace].into_iter().collect();
        for &condition in &trial.leads.barrier_conditions {
            if trial.faults.is_empty() && self.checks.has(ThreadCheck::SharedRace) {
                trial.faults = self
                    .subject
                    .confirmed(Setup { ruled_out: Some(condition), checks, ..setup })
                    .faults;
            }
        }
        if may_skip_barrier && (trial.leads.has_unknown_branch || !self.outline.has_grid) {
            add_new(
                &mut trial.faults,
                self.open_trial(block, &|_| false).faults.into_iter().filter(is_barrier),
            );
        }
        Verdict { faults: trial.faults, is_checked: trial.is_understood }
    }

    fn with_usual_blocks(&mut self, may_skip_barrier: bool) -> Verdict {
        let mut usual = self.outline.usual.clone();
        let mut verdict = self.common_faults(&usual, &self.outline.rare);
        // The more threads, the more can disagree.
        usual.sort_by_key(|&block| Reverse(volume(block)));
        for block in usual.into_iter().filter(|_| may_skip_barrier) {
            let trial = self.open_trial(block, &is_too_large);
            if !trial.is_refused() {
                add_new(&mut verdict.faults, trial.faults.into_iter().filter(is_barrier));
                break;
            }
        }
        verdict.faults.iter_mut().for_each(|fault| fault.grounds.usual_blocks = true);
        verdict
    }

    /// The checks that were asked for, and those that tell whether a block suits the kernel.
    fn setup<'a>(&self, block: [u32; 3], is_answered: &'a dyn Fn(&Machine) -> bool) -> Setup<'a> {
        let checks =
            self.checks.with(ThreadCheck::OutOfBounds).with(ThreadCheck::UninitializedShared);
        Setup { block, inputs: Inputs::Ample, ruled_out: None, checks, is_answered }
    }

    /// Finds the first block that suits the kernel, and has the others confirm its faults.
    fn common_faults(&mut self, usual: &[[u32; 3]], rare: &[[u32; 3]]) -> Verdict {
        let blocks = [usual, rare].concat();
        let is_misfit = |machine: &Machine| {
            is_too_large(machine)
                || machine.found().any(|(_, mistake, _)| mistake == Mistake::Unwritten)
        };
        let (mut refused, mut small) = (Vec::new(), Vec::new());
        let mut idle = None;
        for (position, &block) in blocks.iter().enumerate() {
            if self.subject.spent() > MAX_STEPS {
                return Verdict::default();
            }
            if refused.iter().any(|&large| covers(block, large)) {
                continue;
            }
            let trial = self.subject.trial(self.setup(block, &is_misfit), self.partial_checks());
            // A kernel may return at once from a block that it was not written for.
            let is_idle = !trial.leads.has_worked && self.outline.names_shared;
            if trial.is_refused() {
                refused.extend((!trial.leads.has_aborted).then_some(block));
            } else if is_too_small(&trial) {
                small.push(block);
            } else if is_idle && idle.is_none() {
                idle = Some(trial.is_understood);
            } else {
                let others = blocks[position + 1..]
                    .iter()
                    .filter(|&&other| !refused.iter().any(|&large| covers(other, large)));
                return self.confirm(trial, block, &others.copied().collect::<Vec<_>>(), usual);
            }
        }
        small.sort_by_key(|&block| volume(block));
        match (small.split_last(), idle, refused.first()) {
            (Some((&block, smaller)), ..) => self.unwritten_by_all(block, smaller),
            (_, Some(is_checked), _) => Verdict { faults: Vec::new(), is_checked },
            // It may be meant for less than a warp, so an overrun stands only if one thread makes it.
            (.., Some(&block)) if !self.only([1; 3], Mistake::Overrun).faults.is_empty() => {
                self.only(block, Mistake::Overrun)
            }
            _ => Verdict::default(),
        }
    }

    /// What the largest block leaves unwritten. A block with rows may have a shape that was not
    /// tried, so the next largest must leave the same cells.
    fn unwritten_by_all(&mut self, largest: [u32; 3], smaller: &[[u32; 3]]) -> Verdict {
        const ALSO_TRIED: usize = 3;
        let mut verdict = self.only(largest, Mistake::Unwritten);
        let has_rows =
            self.outline.usual.iter().any(|block| block.iter().filter(|it| **it > 1).count() > 1);
        let offset = |fault: &ThreadFault| fault.place.as_ref().map(|it| it.offset);
        for &block in smaller.iter().rev().take(if has_rows { ALSO_TRIED } else { 0 }) {
            let others = self.only(block, Mistake::Unwritten).faults;
            verdict.faults.retain(|fault| {
                others.iter().any(|other| is_same(other, fault) && offset(other) == offset(fault))
            });
        }
        verdict
    }

    /// The faults of one kind that a block shows.
    fn only(&mut self, block: [u32; 3], mistake: Mistake) -> Verdict {
        let mut trial = self.subject.run(self.setup(block, &|_| false), Detail::Data);
        trial.faults.retain(|fault| fault.mistake == mistake);
        Verdict { faults: trial.faults, is_checked: trial.is_understood }
    }

    /// Keeps the faults of a trial that each of the other blocks shows too, if it suits the kernel.
    fn confirm(
        &mut self,
        trial: Trial,
        mut witness: [u32; 3],
        others: &[[u32; 3]],
        usual: &[[u32; 3]],
    ) -> Verdict {
        let (barriers, mut faults): (Vec<_>, Vec<_>) =
            trial.faults.into_iter().partition(is_barrier);
        let (first, mut refused) = (witness, Vec::new());
        for &block in others {
            if self.subject.spent() > MAX_STEPS {
                return Verdict { faults: barriers, is_checked: false };
            }
            if faults.is_empty() || refused.iter().any(|&large| covers(block, large)) {
                continue;
            }
            let other = self.retry(block, &faults);
            if other.is_refused() {
                refused.extend((!other.leads.has_aborted).then_some(block));
            } else if !is_too_small(&other) {
                faults.retain(|fault| other.faults.iter().any(|other| is_same(fault, other)));
                let threads = if usual.contains(&block) { volume(block) } else { 0 };
                if (volume(witness) + 1..=WITNESS_THREADS).contains(&threads) {
                    witness = block;
                }
            }
        }
        if !faults.is_empty() && witness != first {
            // Only a block of several warps shows whether a race stays within one.
            let better = self.subject.trial(self.setup(witness, &|_| false), self.partial_checks());
            if !better.is_refused() && !is_too_small(&better) {
                faults = better
                    .faults
                    .into_iter()
                    .filter(|better| faults.iter().any(|fault| is_same(fault, better)))
                    .collect();
            }
        }
        Verdict { faults: [faults, barriers].concat(), is_checked: trial.is_understood }
    }

    /// Runs a block until it has shown all of `faults`.
    fn retry(&mut self, block: [u32; 3], faults: &[ThreadFault]) -> Trial {
        let is_answered = |machine: &Machine| {
            let is_shown = |fault: &ThreadFault| {
                machine
                    .found()
                    .any(|(check, _, region)| (check, region) == (fault.check, region_of(fault)))
            };
            is_too_large(machine) || faults.iter().all(is_shown)
        };
        let setup = self.setup(block, &is_answered);
        if faults
            .iter()
            .all(|fault| matches!(fault.mistake, Mistake::Race { .. } | Mistake::InFlight))
        {
            let trial = self.subject.run(setup, Detail::Suspicions);
            let has_all =
                faults.iter().all(|fault| trial.faults.iter().any(|other| is_same(fault, other)));
            if has_all || trial.is_refused() || !trial.has_suspicions {
                return trial;
            }
        }
        self.subject.trial(setup, self.partial_checks())
    }
}
