//! `divergent-barrier`: a barrier of the whole block that only some of its threads reach.
//!
//! Threads that skip a barrier and then exit do no harm. It is a fault when they meet the others
//! again with work still to do, or come to another barrier where all must come to the same one.

use rustc_hash::FxHashMap;

use super::Scene;
use crate::block::findings::{Finding, Moment};
use crate::block::path::Split;
use crate::block::{Basis, Mask, SiteId, Step};
use crate::model::{Action, Mistake, ThreadCheck};

/// Later barriers on the same side of a branch are not followed.
const MAX_OPEN: usize = 64;

/// A barrier that some threads have reached, and others are known not to have.
struct Open {
    step: Step,
    is_aligned: bool,
    /// Those that have been with the others since, without having reached it.
    passed: Mask,
}

/// A barrier under a condition that may differ between threads.
struct Unsure {
    step: Step,
    split: Split,
    has_rejoined: bool,
}

#[derive(Default)]
pub struct Barriers {
    /// In the order in which a thread reaches them.
    open: Vec<Open>,
    unsure: Vec<Unsure>,
    /// For each branch that has parted threads: when it first and last did, with its two sides.
    branches: FxHashMap<SiteId, [(u32, [Mask; 2]); 2]>,
    clock: u32,
}

impl Barriers {
    pub fn branch(&mut self, site: SiteId, sides: [Mask; 2]) {
        self.clock += 1;
        self.branches.entry(site).or_insert([(self.clock, sides); 2])[1] = (self.clock, sides);
    }

    pub fn barrier(&mut self, scene: &mut Scene, step: &Step, is_aligned: bool) {
        self.work(scene, step);
        if let Some(split) = scene.paths.plain_split(step.path) {
            self.unsure_barrier(scene, step, split, is_aligned);
        }
        // Those that skipped it have been with the others since, and are left behind once more.
        let left_behind = |open: &Open| {
            ((open.passed & scene.live()) - step.threads).lowest().filter(|_| {
                open.step.site == step.site && step.threads.is_subset(&open.step.threads)
            })
        };
        let again =
            self.open.iter().enumerate().find_map(|(at, open)| Some((at, left_behind(open)?)));
        if let Some((index, thread)) = again {
            return self.report_open(scene, index, thread, step);
        }
        let mut arriving = step.threads;
        for index in 0..self.open.len() {
            let open = &mut self.open[index];
            let late = arriving - open.step.threads;
            if let Some(thread) = late.lowest()
                && open.step.site != step.site
                && (open.is_aligned || is_aligned)
// A barrier counts warps, so whole ones may each come to their own.
&& late.warps().any(|(warp, _)| open.step.threads.warp(warp) != 0)
            {
                return self.report_open(scene, index, thread, step);
            }
            open.step.threads |= late;
            arriving -= late;
        }
        if !arriving.is_empty() && self.open.len() < MAX_OPEN {
            let step = Step { threads: arriving, ..*step };
            self.open.push(Open { step, is_aligned, passed: Mask::EMPTY });
        }
        self.close(scene);
    }

    fn unsure_barrier(&mut self, scene: &Scene, step: &Step, split: Split, is_aligned: bool) {
        let is_other_side = |other: &Unsure| {
            other.split.side != split.side
                && scene.paths.parent(other.split.side) == scene.paths.parent(split.side)
        };
        if let Some(index) = self.unsure.iter().position(is_other_side).filter(|_| !is_aligned) {
            self.unsure.remove(index);
        } else if self.unsure.len() < MAX_OPEN
            && self.unsure.iter().all(|known| known.split.side != split.side)
        {
            self.unsure.push(Unsure { step: *step, split, has_rejoined: false });
        }
    }

    /// Here a thread that has exited is missed too.
    pub fn needs_threads(&mut self, scene: &mut Scene, step: &Step, threads: usize) {
        let absent = Mask::first(threads.min(scene.threads)) - step.threads;
        if let Some(thread) = absent.lowest() {
            self.report_absent(scene, step, thread, step);
        } else if let Some(split) = scene.paths.plain_split(step.path).filter(|_| threads > 0) {
            report_split(scene, step, split);
        }
    }

    /// Forgets the barriers that every thread has reached or will never reach.
    pub fn close(&mut self, scene: &Scene) {
        if !self.open.is_empty() {
            let live = scene.live();
            self.open.retain(|open| !live.is_subset(&open.step.threads));
        }
    }

    /// The threads of a step are together.
    pub fn resume(&mut self, scene: &Scene, step: &Step) {
        for open in &mut self.open {
            if step.threads.intersects(&open.step.threads) {
                open.passed |= step.threads - open.step.threads;
            }
        }
        for unsure in &mut self.unsure {
            unsure.has_rejoined |= scene.paths.has_rejoined(step.path, unsure.split.side);
        }
    }

    /// The threads of a step do something that has an effect.
    pub fn work(&mut self, scene: &mut Scene, step: &Step) {
        let working = |open: &Open| (open.passed & step.threads).lowest();
        let first = self.open.iter().enumerate().find_map(|(at, open)| Some((at, working(open)?)));
        if let Some((index, thread)) = first {
            self.report_open(scene, index, thread, step);
        }
        for unsure in self.unsure.extract_if(.., |unsure| unsure.has_rejoined) {
            report_split(scene, &unsure.step, unsure.split);
        }
    }

    fn report_open(&mut self, scene: &mut Scene, index: usize, absent: usize, later: &Step) {
        let step = std::mem::take(&mut self.open)[index].step;
        self.report_absent(scene, &step, absent, later);
    }

    fn report_absent(&self, scene: &mut Scene, step: &Step, absent: usize, later: &Step) {
        let Some(present) = step.threads.lowest() else { return };
        let parts = |[one, other]: &[Mask; 2]| {
            (one.contains(present) && !one.contains(absent) && other.contains(absent))
                || (other.contains(present) && !other.contains(absent) && one.contains(absent))
        };
        let branches = self.branches.iter().flat_map(|(site, both)| both.map(|it| (site, it)));
        let branches = branches.filter(|(_, (_, sides))| parts(sides));
        let Some((&site, _)) = branches.max_by_key(|(_, (time, _))| *time) else { return };
        let actor = scene.moment(step, present, Action::Barrier);
        let branch = Moment { site, thread: absent, action: Action::Branch, ..actor };
        let basis =
            scene.paths.basis(step.path).max(scene.paths.basis(later.path).min(Basis::Loaded));
        scene.report(skipped(basis, actor, branch));
    }
}

fn report_split(scene: &mut Scene, step: &Step, split: Split) {
    let Some(thread) = step.threads.lowest() else { return };
    let actor = scene.moment(step, thread, Action::Barrier);
    let branch = Moment { site: split.site, action: Action::Branch, ..actor };
    scene.report(skipped(split.basis, actor, branch));
}

fn skipped(basis: Basis, actor: Moment, branch: Moment) -> Finding {
    Finding {
        check: ThreadCheck::DivergentBarrier,
        mistake: Mistake::SkippedBarrier,
        basis,
        actor,
        other: Some(branch),
        spot: None,
    }
}
