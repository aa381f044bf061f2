//! Which blocks a kernel is tried with, and which of their faults stand.
//!
//! With a block given or required, its faults stand. Otherwise a fault stands only if every block
//! that suits the kernel shows it. A block that overruns one of its arrays is too large, and one that
//! leaves part of an array unwritten is too small if any other block does not.
//!
//! For a divergent barrier one block is enough, and one more run looks for it with no input assumed.

use std::cmp::Reverse;

use super::outline::{Effects, Outline};
use super::plan::Detail;
use super::program::{Program, Routine};
use super::run::Inputs;
use super::trial::{Setup, Subject, Trial, add_new, is_same, overruns_array, region_of};
use super::{GivenLaunch, Verdict, shapes};
use crate::block::Machine;
use crate::device::code::Code;
use crate::model::{Hazards, Mistake, ThreadCheck, ThreadChecks, ThreadFault, volume};

/// The search for one kernel makes no further run after this many steps.
const MAX_STEPS: u64 = 1 << 27;
/// How many functions are looked through for the axes and barriers that they use.
const MAX_CALLEES: usize = 64;
/// Of the blocks that show a fault, the largest up to this size is its witness.
const WITNESS_THREADS: u64 = 256;

pub fn check(
    code: &Code,
    outline: &Outline,
    program: &Program,
    launch: &GivenLaunch,
    checks: ThreadChecks,
) -> Verdict {
    let (kernel, callees) = (Routine { code, outline }, |index| program.routine(index));
    let mut search =
        Search { subject: Subject { kernel, callees: &callees, launch, spent: 0 }, checks };
    let may_skip_barrier = checks.has(ThreadCheck::DivergentBarrier) && search.may_skip_barrier();
    let has_other_checks = !checks.without(ThreadCheck::DivergentBarrier).is_empty();
    if outline.all_effects == Effects::NONE || !(may_skip_barrier || has_other_checks) {
        return Verdict { faults: Vec::new(), is_checked: true };
    }
    let mut verdict = match launch.block.or(code.function.bounds.required_threads) {
        Some(block) => search.with_block(block, may_skip_barrier),
        None => search.with_usual_blocks(may_skip_barrier),
    };
    verdict.faults.retain(|fault| checks.has(fault.check));
    verdict.faults.truncate(Hazards::MAX_EACH);
    verdict
}

/// The usual block that a kernel is most likely launched with, of those that suit its arrays.
pub fn likeliest_block(subject: Subject) -> Option<[u32; 3]> {
    let mut search = Search { subject, checks: ThreadChecks::default() };
    let (mut usual, rare) = search.blocks();
    // The first is only the cheapest, and a row of a whole warp is the commonest.
    let cheapest = usual.len().min(1);
    usual.rotate_left(cheapest);
    if search.subject.kernel.code.function.bounds.thread_limit().is_none() {
        usual.sort_by_key(|&block| block != [32, 8, 1]);
    }
    let has_shared = search.subject.kernel.outline.all_effects.has(Effects::SHARED);
    let suits = |&block: &[u32; 3]| {
        if !has_shared || search.subject.spent > MAX_STEPS {
            return !has_shared;
        }
        let trial = search.subject.confirmed(search.setup(block, &is_too_large));
        !trial.is_refused() && !is_too_small(&trial) && trial.leads.effects != Effects::NONE
    };
    usual.iter().chain(&rare).copied().find(suits).or(usual.first().copied())
}

struct Search<'r> {
    subject: Subject<'r>,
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

impl<'r> Search<'r> {
    /// The functions that `first` leads to, as far as they are looked through.
    fn reached(&self, first: &[u32]) -> Vec<&'r Outline> {
        let (mut indices, mut outlines) = (first.to_vec(), Vec::new());
        for position in 0..MAX_CALLEES {
            let Some(&index) = indices.get(position) else { break };
            let Some(routine) = (self.subject.callees)(index) else { continue };
            for &callee in routine.outline.callees.iter().take(MAX_CALLEES) {
                if indices.len() < MAX_CALLEES && !indices.contains(&callee) {
                    indices.push(callee);
                }
            }
            outlines.push(routine.outline);
        }
        outlines
    }

    fn outlines(&self) -> Vec<&'r Outline> {
        let own = self.subject.kernel.outline;
        [vec![own], self.reached(&own.callees)].concat()
    }

    fn may_skip_barrier(&self) -> bool {
        let (outlines, has_barrier) =
            (self.outlines(), |outline: &&Outline| outline.all_effects.has(Effects::BARRIER));
        let skips = |outline: &&Outline| {
            outline.may_skip_barrier
                || self.reached(&outline.guarded_callees).iter().any(has_barrier)
        };
        outlines.iter().any(has_barrier) && outlines.iter().any(skips)
    }

    fn partial_checks(&self) -> ThreadChecks {
        [ThreadCheck::WarpMask, ThreadCheck::UninitializedShared]
            .into_iter()
            .filter(|&check| self.checks.has(check))
            .collect()
    }

    fn open_trial(&mut self, block: [u32; 3], is_answered: &dyn Fn(&Machine) -> bool) -> Trial {
        let checks =
            [ThreadCheck::DivergentBarrier, ThreadCheck::OutOfBounds].into_iter().collect();
        self.subject.confirmed(Setup { block, inputs: Inputs::Open, checks, is_answered })
    }

    fn with_block(&mut self, block: [u32; 3], may_skip_barrier: bool) -> Verdict {
        let setup =
            Setup { block, inputs: Inputs::Ample, checks: self.checks, is_answered: &|_| false };
        let mut trial = self.subject.trial(setup, self.partial_checks());
        if may_skip_barrier
            && (trial.leads.has_unknown_branch || self.subject.launch.grid.is_none())
        {
            add_new(
                &mut trial.faults,
                self.open_trial(block, &|_| false).faults.into_iter().filter(is_barrier),
            );
        }
        Verdict { faults: trial.faults, is_checked: trial.is_understood }
    }

    fn blocks(&self) -> (Vec<[u32; 3]>, Vec<[u32; 3]>) {
        let (outlines, bounds) = (self.outlines(), &self.subject.kernel.code.function.bounds);
        let axes =
            std::array::from_fn(|axis| outlines.iter().any(|outline| outline.thread_axes[axis]));
        shapes::blocks(axes, bounds)
    }

    fn with_usual_blocks(&mut self, may_skip_barrier: bool) -> Verdict {
        let (mut usual, rare) = self.blocks();
        let mut verdict = self.common_faults(&usual, &rare);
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
        Setup { block, inputs: Inputs::Ample, checks, is_answered }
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
            if self.subject.spent > MAX_STEPS {
                return Verdict::default();
            }
            if refused.iter().any(|&large| covers(block, large)) {
                continue;
            }
            let trial = self.subject.trial(self.setup(block, &is_misfit), self.partial_checks());
            // A kernel may return at once from a block that it was not written for.
            let is_idle = trial.leads.effects == Effects::NONE
                && self.subject.kernel.outline.all_effects.has(Effects::SHARED | Effects::BARRIER);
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
        match (small.iter().max_by_key(|&&block| volume(block)), idle, refused.first()) {
            (Some(&block), ..) => self.only(block, Mistake::Unwritten),
            (_, Some(is_checked), _) => Verdict { faults: Vec::new(), is_checked },
            // It may be meant for less than a warp, so an overrun stands only if one thread makes it.
            (.., Some(&block)) if !self.only([1; 3], Mistake::Overrun).faults.is_empty() => {
                self.only(block, Mistake::Overrun)
            }
            _ => Verdict::default(),
        }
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
            if self.subject.spent > MAX_STEPS {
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
            let trial = self.subject.run(setup, self.subject.first_detail(setup.inputs));
            let has_all =
                faults.iter().all(|fault| trial.faults.iter().any(|other| is_same(fault, other)));
            if has_all || trial.is_refused() || !trial.has_suspicions {
                return trial;
            }
        }
        self.subject.trial(setup, self.partial_checks())
    }
}
