//! The traits of a function, besides its peaks, that move ptxas's choice of registers.

use super::class::Class;
use super::lifetimes::Lifetimes;
use super::loops::{CountedLoop, Unrolling};
use super::lower::{Lowered, Source, Step};
use crate::device::code::Code;

/// The copies in the main body of a partly unrolled loop.
const MAIN_COPIES: u32 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Outline {
    /// The most instructions that can be interleaved, with no real branch, call or barrier between.
    pub straight_run: u32,
    /// The words of parameters and constants that loops read, and that are worth a register there.
    pub loop_constants: u32,
    pub loop_depth: u32,
}

impl Outline {
    pub fn of(
        code: &Code,
        lowered: &Lowered,
        lifetimes: &Lifetimes,
        loops: &[CountedLoop],
    ) -> Self {
        let size = |steps: &[Step]| steps.iter().map(|step| u32::from(step.cost.size)).sum::<u32>();
        let ends_run = |step: &Step| {
            matches!(
                step.cost.class,
                Class::Branch
                    | Class::DivergentBranch
                    | Class::Barrier
                    | Class::SlowPath
                    | Class::Call
            )
        };
        let unrolled = loops.iter().map(|counted| match counted.unrolling {
            Unrolling::Partial => MAIN_COPIES * size(&lowered.steps[counted.steps.clone()]),
            Unrolling::Whole(trips) => trips * size(&lowered.steps[counted.steps.clone()]),
            Unrolling::None | Unrolling::Twice => 0,
        });
        let straight_run =
            lowered.steps.split(ends_run).map(size).chain(unrolled).max().unwrap_or(0);

        let mut outline = Self { straight_run, ..Self::default() };
        let mut is_counted = vec![false; lowered.values.len()];
        for (block, steps) in
            (0..).zip(&lifetimes.steps).filter(|(block, _)| code.blocks.cfg.loop_depth(*block) > 0)
        {
            outline.loop_depth = outline.loop_depth.max(code.blocks.cfg.loop_depth(block));
            for slot in lowered.steps[steps.clone()].iter().flat_map(Step::input_slots) {
                let register = lowered.operands[slot] as usize;
                if lowered.values[register].source == Source::Bank
                    && !std::mem::replace(&mut is_counted[register], true)
                {
                    outline.loop_constants += code.body.registers[register].words();
                }
            }
        }
        outline
    }

    pub fn merge(&mut self, other: Self) {
        self.straight_run = self.straight_run.max(other.straight_run);
        self.loop_constants = self.loop_constants.max(other.loop_constants);
        self.loop_depth = self.loop_depth.max(other.loop_depth);
    }
}
