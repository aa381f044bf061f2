//! `warp-mask`: a shuffle or vote whose caller or source lane takes no part.
//!
//! A mask may name lanes that have exited, and from Volta on lanes that run the same operation in
//! another branch. So a lane that is named and absent is a fault only if its value is used, or if
//! it goes on to wait for the callers that are waiting for it.

use super::{Scene, Undefined};
use crate::block::findings::Finding;
use crate::block::value::Cause;
use crate::block::{Basis, Path, SiteId, Step, Value, WARP};
use crate::model::{Absence, Action, Mistake, ThreadCheck};

/// Operations that wait for absent lanes; later ones are not followed.
const MAX_WAITING: usize = 8;

struct Waiting {
    finding: Finding,
    absent: usize,
}

#[derive(Default)]
pub struct WarpMasks {
    waiting: Vec<Waiting>,
    /// Operations whose absent lanes ran one of their own.
    paired: Vec<SiteId>,
}

fn finding(scene: &Scene, step: &Step, thread: usize, action: Action, mistake: Mistake) -> Finding {
    Finding {
        check: ThreadCheck::WarpMask,
        mistake,
        basis: scene.paths.basis(step.path),
        actor: scene.moment(step, thread, action),
        other: None,
        spot: None,
    }
}

/// Whether whole warps run it, and name all their lanes.
pub fn is_whole(step: &Step, members: &Value) -> bool {
    members.constant().is_some_and(|mask| mask as u32 == u32::MAX)
        && step.threads.warps().all(|(_, lanes)| lanes == u32::MAX)
}

impl WarpMasks {
    /// Any operation with a mask of members.
    pub fn observe(&mut self, scene: &mut Scene, step: &Step, members: &Value, action: Action) {
        self.pair(step);
        self.synchronise(scene, step, action);
        if is_whole(step, members) || scene.paths.limits_index(step.path) {
            return;
        }
        let (live, mut is_waiting) = (scene.live(), self.waiting.len() == MAX_WAITING);
        for thread in step.threads.iter() {
            let Some(mask) = members.get(thread).map(|mask| mask as u32) else { continue };
            let warp = thread / WARP;
            let found = |mistake| {
                let found = finding(scene, step, thread, action, mistake);
                Finding { basis: found.basis.max(members.basis()), ..found }
            };
            if mask >> (thread % WARP) & 1 == 0 {
                // A guard on the thread's own data may keep out just those that are not named.
                if !scene.paths.is_per_thread(step.path) {
                    let found = found(Mistake::CallerOutsideMask { mask });
                    return scene.report(found);
                }
                continue;
            }
            let absent = mask & live.warp(warp) & !step.threads.warp(warp);
            if absent != 0 && !std::mem::replace(&mut is_waiting, true) {
                let member = absent.trailing_zeros();
                let finding = found(Mistake::MemberAbsent { mask, member });
                self.waiting.push(Waiting { finding, absent: warp * WARP + member as usize });
            }
        }
    }

    /// Lanes that were waited for run an operation without their callers, so the two may be one.
    fn pair(&mut self, step: &Step) {
        let is_answered = |waiting: &mut Waiting| {
            step.threads.contains(waiting.absent)
                && !step.threads.contains(waiting.finding.actor.thread)
        };
        for waiting in self.waiting.extract_if(.., is_answered) {
            for site in [waiting.finding.actor.site, step.site] {
                if !self.paired.contains(&site) {
                    self.paired.push(site);
                }
            }
        }
    }

    /// The threads of a step wait for each other.
    pub fn synchronise(&mut self, scene: &mut Scene, step: &Step, action: Action) {
        let meets = |waiting: &mut Waiting| {
            step.threads.contains(waiting.absent)
                && step.threads.contains(waiting.finding.actor.thread)
        };
        for Waiting { finding, absent } in self.waiting.extract_if(.., meets) {
            // `__syncwarp()` under a branch is too common, and too harmless, to report.
            if finding.actor.action != Action::WarpBarrier && action == Action::Barrier {
                let basis = finding.basis.max(scene.paths.basis(step.path));
                let other = Some(scene.moment(step, absent, action));
                scene.report(Finding { basis, other, ..finding });
            }
        }
    }

    /// For each thread of a shuffle, the finding that is made if it uses what it got.
    pub fn sources(
        scene: &mut Scene,
        undefined: &mut Undefined,
        step: &Step,
        members: &Value,
        sources: &Value,
    ) -> Vec<Option<Cause>> {
        let mut causes = Vec::new();
        if scene.paths.limits_index(step.path) && !is_whole(step, members) {
            return causes;
        }
        let is_split = scene.paths.is_per_thread(step.path);
        let selector = is_split.then(|| scene.paths.selector(step.path, Path::CERTAIN));
        let may_part = |one, other| {
            selector
                .as_ref()
                .is_some_and(|value| value.identity_of(one) != value.identity_of(other))
        };
        for thread in step.threads.iter() {
            let (Some(mask), Some(source)) = (members.get(thread), sources.get(thread)) else {
                continue;
            };
            let (mask, source) = (mask as u32, source as u32);
            let other = thread / WARP * WARP + source as usize;
            let absent = |absence| Mistake::SourceAbsent { source, absence };
            let mistake = if other >= scene.threads {
                absent(Absence::NoSuchThread)
            } else if mask >> source & 1 == 0 {
                Mistake::SourceOutsideMask { mask, source }
            } else if scene.exited.contains(other) {
                absent(Absence::Exited)
            } else if !step.threads.contains(other) || may_part(thread, other) {
                absent(Absence::Elsewhere)
            } else {
                continue;
            };
            let found = finding(scene, step, thread, Action::Shuffle, mistake);
            let basis = found.basis.max(members.basis()).max(sources.basis());
            if basis < Basis::Guess {
                causes.resize(scene.threads, None);
                causes[thread] = undefined.cause(Finding { basis, ..found }, step.path);
            }
        }
        causes
    }

    pub fn end_block(&mut self, scene: &mut Scene) {
        self.waiting.clear();
        scene.findings.retain(|finding| {
            let may_be_paired = matches!(
                finding.mistake,
                Mistake::SourceAbsent { absence: Absence::Elsewhere, .. }
                    | Mistake::MemberAbsent { .. }
            );
            !(may_be_paired && self.paired.contains(&finding.actor.site))
        });
    }
}
