//! The runs that show what a kernel does with one block.

use super::plan::Detail;
use super::program::{Callees, Routine};
use super::run::Run;
use super::{Field, FieldValue, GivenLaunch};
use crate::block::search::{self, Choice, Driver, Inputs, Setup, Trial};
use crate::block::{Machine, sampled_blocks};
use crate::model::{ThreadCheck, volume};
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

impl Driver for Subject<'_> {
    fn run(&mut self, setup: Setup, detail: search::Detail) -> Trial {
        match detail {
            search::Detail::Suspicions => self.run_in(setup, self.first_detail(setup.inputs)),
            search::Detail::Data => self.run_in(setup, Detail::Data),
        }
    }

    fn has_one_detail(&self) -> bool {
        false
    }

    fn spent(&self) -> u64 {
        self.spent
    }
}

impl Subject<'_> {
    fn run_in(&mut self, setup: Setup, detail: Detail) -> Trial {
        let (grid, Setup { block, inputs, checks, .. }) = (self.launch.grid, setup);
        let Some(machine) = Machine::new(block, grid.map(volume), checks) else {
            return Trial::default();
        };
        let callees = |index| (self.callees)(index);
        let mut run = Run::new(machine, block, self.launch, &callees, detail, inputs);
        run.is_answered = Some(setup.is_answered);
        run.machine.rule_out(setup.ruled_out);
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
        run.leads.barrier_conditions = run.machine.barrier_conditions();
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
    pub fn tail_blocks(&self, grid: [u32; 3], block: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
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
    fn first_detail(&self, inputs: Inputs) -> Detail {
        let has_sizes = self.launch.grid.is_some() || self.launch.arguments.is_some();
        match inputs {
            Inputs::Open => Detail::Barriers,
            Inputs::Ample if has_sizes => Detail::Addresses,
            _ => Detail::Conflicts,
        }
    }

    fn condition(&self, Choice { parameter, offset, value, .. }: Choice) -> String {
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
