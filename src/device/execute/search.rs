//! Tells the block machine's search what a kernel and its callees may do.

use super::GivenLaunch;
use super::outline::{Effects, Outline};
use super::program::{Program, Routine};
use super::trial::Subject;
use crate::block::search::{self, Verdict};
use crate::device::code::Code;
use crate::model::ThreadChecks;

/// How many functions are looked through for the axes and barriers that they use.
const MAX_CALLEES: usize = 64;

pub fn check(
    code: &Code,
    outline: &Outline,
    program: &Program,
    launch: &GivenLaunch,
    checks: ThreadChecks,
) -> Verdict {
    let (kernel, callees) = (Routine { code, outline }, |index| program.routine(index));
    let mut subject = Subject { kernel, callees: &callees, launch, spent: 0 };
    let outline = subject.outline();
    search::check(&mut subject, &outline, checks)
}

/// The usual block that a kernel is most likely launched with, of those that suit its arrays.
pub fn likeliest_block(mut subject: Subject) -> Option<[u32; 3]> {
    let search::Outline { mut usual, rare, .. } = subject.outline();
    // The first is only the cheapest, and a row of a whole warp is the commonest.
    let cheapest = usual.len().min(1);
    usual.rotate_left(cheapest);
    if subject.kernel.code.function.bounds.thread_limit().is_none() {
        usual.sort_by_key(|&block| block != [32, 8, 1]);
    }
    if !subject.kernel.outline.all_effects.has(Effects::SHARED) {
        return usual.iter().chain(&rare).next().copied();
    }
    let suited = usual.iter().chain(&rare).find(|&&block| search::suits(&mut subject, block));
    suited.or(usual.first()).copied()
}

impl<'r> Subject<'r> {
    fn outline(&self) -> search::Outline {
        let (bounds, effects) =
            (&self.kernel.code.function.bounds, self.kernel.outline.all_effects);
        let block = self.launch.block.or(bounds.required_threads);
        let (usual, rare) = if block.is_some() {
            Default::default()
        } else {
            let outlines = self.outlines();
            let axes = std::array::from_fn(|axis| outlines.iter().any(|it| it.thread_axes[axis]));
            search::blocks(axes, bounds)
        };
        search::Outline {
            block,
            usual,
            rare,
            has_grid: self.launch.grid.is_some(),
            has_effects: effects != Effects::NONE,
            names_shared: effects.has(Effects::SHARED | Effects::BARRIER),
            may_skip_barrier: self.may_skip_barrier(),
        }
    }

    /// The functions that `first` leads to, as far as they are looked through.
    fn reached(&self, first: &[u32]) -> Vec<&'r Outline> {
        let (mut indices, mut outlines) = (first.to_vec(), Vec::new());
        for position in 0..MAX_CALLEES {
            let Some(&index) = indices.get(position) else { break };
            let Some(routine) = (self.callees)(index) else { continue };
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
        let own = self.kernel.outline;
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
}
