//! The runs that show what a kernel does with one block.

use super::plan::Detail;
use super::program::{Callees, Routine};
use super::run::{Choice, Inputs, Leads, Run};
use super::{Field, FieldValue, GivenLaunch};
use crate::block::{Machine, sampled_blocks};
use crate::model::{Memory, Mistake, Region, ThreadCheck, ThreadChecks, ThreadFault, volume};
use crate::text::grouped;

const MAX_TAIL_BLOCKS: usize = 3;

/// A kernel with what is given of its launch.
pub struct Subject<'r> {
    pub kernel: Routine<'r>,
    pub callees: Callees<'r>,
    pub launch: &'r GivenLaunch,
    /// Over all its runs.
    pub spent: u64,
}

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub block: [u32; 3],
    pub inputs: Inputs,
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
    one.check == other.check && region_of(one) == region_of(other) && is_same_branch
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

impl Subject<'_> {
    pub fn run(&mut self, setup: Setup, detail: Detail) -> Trial {
        let (grid, Setup { block, inputs, checks, .. }) = (self.launch.grid, setup);
        let Some(machine) = Machine::new(block, grid.map(volume), checks) else {
            return Trial::default();
        };
        let callees = |index| (self.callees)(index);
        let mut run = Run::new(machine, block, self.launch, &callees, detail, inputs);
        run.is_answered = Some(setup.is_answered);
        match grid {
            Some(grid) if !matches!(inputs, Inputs::Partial(_)) => {
                let mut blocks = sampled_blocks(grid);
                for tail in self.tail_blocks(grid, block) {
                    if !blocks.contains(&tail) {
                        blocks.push(tail);
                    }
                }
                blocks.into_iter().for_each(|index| run.run_block(self.kernel, index));
            }
            _ => run.run_block(self.kernel, [0; 3]),
        }
        // A kernel that reads its block's index is meant for more than one block.
        for axis in (0..3).filter(|_| grid.is_none()) {
            let may_race = run.leads.shared_stores[axis] && checks.has(ThreadCheck::GlobalRace);
            if run.leads.block_axes[axis] && (may_race || (inputs == Inputs::Open && axis == 0)) {
                run.run_block(self.kernel, std::array::from_fn(|own| (own == axis).into()));
            }
        }
        self.spent += run.spent();
        let mut outcome = run.machine.finish(|site| run.trace(site));
        for fault in &mut outcome.faults {
            fault.grounds.inputs |= grid.is_none() && fault.actor.block != [0; 3];
            // Without the arguments, nothing shows what a pointer leads to.
            fault.grounds.inputs |=
                fault.check == ThreadCheck::GlobalRace && self.launch.arguments.is_none();
            if let Inputs::Partial(choice) = inputs {
                (fault.grounds.inputs, fault.grounds.condition) =
                    (true, Some(self.condition(choice).into()));
            }
        }
        let has_suspicions = run.machine.has_suspicions();
        Trial {
            faults: outcome.faults,
            is_understood: outcome.is_understood,
            has_suspicions,
            leads: run.leads,
        }
    }

    /// The blocks in which a loop that strides by the grid would reach the end of an argument.
    fn tail_blocks(&self, grid: [u32; 3], block: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
        let fields = self.launch.arguments.iter().flatten().flatten();
        let tail = move |field: &Field| {
            let FieldValue::Bits(count) = field.value else { return None };
            let chunk = u64::try_from(count).ok()?.checked_sub(1)? / u64::from(block[0]);
            let blocks = u64::from(grid[0]);
            (chunk >= blocks).then(|| [(chunk % blocks) as u32, 0, 0])
        };
        fields.filter_map(tail).take(MAX_TAIL_BLOCKS)
    }

    /// The least detail in which every fault raises a suspicion.
    pub fn first_detail(&self, inputs: Inputs) -> Detail {
        let has_sizes = self.launch.grid.is_some() || self.launch.arguments.is_some();
        match inputs {
            Inputs::Open => Detail::Barriers,
            Inputs::Ample if has_sizes => Detail::Addresses,
            _ => Detail::Conflicts,
        }
    }

    /// A run without the data, and one with it if that raises a suspicion.
    pub fn confirmed(&mut self, setup: Setup) -> Trial {
        let first = self.run(
            Setup { is_answered: &Machine::has_suspicions, ..setup },
            self.first_detail(setup.inputs),
        );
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

    fn condition(&self, Choice { parameter, offset, value }: Choice) -> String {
        let is_struct =
            self.kernel.code.function.params[parameter as usize].bytes > 8 || offset > 0;
        let member =
            if is_struct { format!("the member at byte {offset} of ") } else { String::new() };
        let sign = if value < 0 { "-" } else { "" };
        format!(
            "when {member}parameter {} is {sign}{}",
            parameter + 1,
            grouped(value.unsigned_abs())
        )
    }
}
