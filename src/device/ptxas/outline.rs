//! The traits of a function, besides its peaks, that move ptxas's choice of registers.

use super::class::Class;
use super::fold::{Folded, Motion, Source, Step};
use super::lifetimes::{KindPeaks, Lifetimes};
use super::unroll::{CountedLoop, Unrolling};
use crate::flow::Cfg;

/// The copies in the main body of a partly unrolled loop. Probe `unrolled_copies`.
const MAIN_COPIES: u32 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Outline {
    /// The most instructions that can be interleaved, with no real branch, call or barrier between.
    pub straight_run: u32,
    /// The words of parameters and constants that loops read, and that are worth a register there.
    pub loop_constants: u32,
    pub loop_depth: u32,
    pub kinds: KindPeaks,
    pub blocks: u32,
    /// The loops that ptxas unrolls in part, and the steps in all loops.
    pub unrolled_loops: u32,
    pub looped_steps: u32,
    /// Loads and stores of global memory, and the widest of those loads in words.
    pub far_loads: u32,
    pub far_stores: u32,
    pub widest_load: u32,
}

impl Outline {
    pub fn of(cfg: &Cfg, folded: &Folded, lifetimes: &Lifetimes, loops: &[CountedLoop]) -> Self {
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
            Unrolling::Partial => MAIN_COPIES * size(&folded.steps[counted.steps.clone()]),
            Unrolling::Whole(trips) => trips * size(&folded.steps[counted.steps.clone()]),
            Unrolling::None => 0,
        });
        let straight_run =
            folded.steps.split(ends_run).map(size).chain(unrolled).max().unwrap_or(0);

        let mut outline = Self {
            straight_run,
            kinds: lifetimes.kinds,
            blocks: cfg.block_count(),
            unrolled_loops: loops.iter().filter(|it| it.unrolling == Unrolling::Partial).count()
                as u32,
            ..Self::default()
        };
        for step in &folded.steps {
            match step.motion {
                Motion::Load(memory) if memory.is_far() => {
                    let words =
                        step.result_slots().map(|slot| u32::from(folded.value_at(slot).words));
                    outline.far_loads += 1;
                    outline.widest_load = outline.widest_load.max(words.sum());
                }
                Motion::Store(memory) if memory.is_far() => outline.far_stores += 1,
                _ => {}
            }
        }
        let mut is_counted = vec![false; folded.values.len()];
        for (block, steps) in
            (0..).zip(&lifetimes.steps).filter(|(block, _)| cfg.loop_depth(*block) > 0)
        {
            outline.loop_depth = outline.loop_depth.max(cfg.loop_depth(block));
            outline.looped_steps += steps.len() as u32;
            for slot in folded.steps[steps.clone()].iter().flat_map(Step::input_slots) {
                let variable = folded.operands[slot] as usize;
                if folded.values[variable].source == Source::Bank
                    && !std::mem::replace(&mut is_counted[variable], true)
                {
                    outline.loop_constants += u32::from(folded.values[variable].words);
                }
            }
        }
        outline
    }

    pub fn merge(&mut self, other: Self) {
        self.straight_run = self.straight_run.max(other.straight_run);
        self.loop_constants = self.loop_constants.max(other.loop_constants);
        self.loop_depth = self.loop_depth.max(other.loop_depth);
        self.kinds = self.kinds.max(other.kinds);
        self.widest_load = self.widest_load.max(other.widest_load);
        self.blocks = self.blocks.saturating_add(other.blocks);
        self.unrolled_loops = self.unrolled_loops.saturating_add(other.unrolled_loops);
        self.looped_steps = self.looped_steps.saturating_add(other.looped_steps);
        self.far_loads = self.far_loads.saturating_add(other.far_loads);
        self.far_stores = self.far_stores.saturating_add(other.far_stores);
    }
}
