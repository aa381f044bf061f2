//! `async-hazard`: shared memory that is touched while an asynchronous copy of it is in flight.
//!
//! A copy is in flight until its own thread has waited for its group, or any thread for its
//! mbarrier. From then on it is an ordinary access, and races are left to their own observer.

use std::cell::OnceCell;

use super::Scene;
use super::loaded::ends;
use crate::block::event::Touch;
use crate::block::findings::{Finding, Spot};
use crate::block::order::Token;
use crate::block::{CopyQueue, Mask};
use crate::model::{Action, Mistake, ThreadCheck};

/// Beyond this many, the oldest copy is forgotten.
const MAX_IN_FLIGHT: usize = 256;

/// What ends a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Landing {
    /// With how many groups its threads have committed since, its own included.
    Group(CopyQueue, u32),
    Phase(Token),
}

struct Copy {
    /// Without the threads that have waited.
    touch: Touch,
    landing: Landing,
    /// Each thread after its offset, sorted.
    starts: OnceCell<Vec<(i64, usize)>>,
}

#[derive(Default)]
pub struct Copies {
    in_flight: Vec<Copy>,
}

impl Copies {
    pub fn start(&mut self, touch: Touch, landing: Landing) {
        if self.in_flight.len() >= MAX_IN_FLIGHT {
            self.in_flight.remove(0);
        }
        self.in_flight.push(Copy { touch, landing, starts: OnceCell::new() });
    }

    pub fn forget(&mut self) {
        self.in_flight.clear();
    }

    /// Takes out the parts of copies that belong to `threads` and whose landing passes a test.
    fn take(
        &mut self,
        threads: &Mask,
        is_taken: impl Fn(Landing) -> bool,
    ) -> Vec<(Touch, Landing)> {
        let mut taken = Vec::new();
        self.in_flight.retain_mut(|copy| {
            let own = copy.touch.step.threads & *threads;
            if is_taken(copy.landing) && !own.is_empty() {
                let mut part = copy.touch.clone();
                part.step.threads = own;
                taken.push((part, copy.landing));
                copy.touch.step.threads -= own;
            }
            !copy.touch.step.threads.is_empty()
        });
        taken
    }

    pub fn commit(&mut self, threads: &Mask, queue: CopyQueue) {
        let is_queued = |landing| matches!(landing, Landing::Group(own, _) if own == queue);
        for (touch, landing) in self.take(threads, is_queued) {
            if let Landing::Group(_, age) = landing {
                self.start(touch, Landing::Group(queue, age + 1));
            }
        }
    }

    /// Ends the copies of all but the newest `pending` groups, or with `None` of all and of those
    /// that were not committed. Gives the copies that ended.
    pub fn wait(&mut self, threads: &Mask, queue: CopyQueue, pending: Option<u32>) -> Vec<Touch> {
        let is_done = |landing| matches!(landing, Landing::Group(own, age) if own == queue && Some(age) > pending);
        self.take(threads, is_done).into_iter().map(|(touch, _)| touch).collect()
    }

    /// Makes the threads' copies so far end with a phase of an mbarrier.
    pub fn attach(&mut self, threads: &Mask, phase: Token) {
        let is_plain = |landing| matches!(landing, Landing::Group(CopyQueue::Plain, _));
        for (touch, _) in self.take(threads, is_plain) {
            self.start(touch, Landing::Phase(phase));
        }
    }

    pub fn end_phases(&mut self, phases: &[Token]) {
        let has_ended = |landing| matches!(landing, Landing::Phase(own) if phases.contains(&own));
        self.in_flight.retain(|copy| !has_ended(copy.landing));
    }

    pub fn observe(&self, scene: &mut Scene, touch: &Touch) {
        if self.in_flight.is_empty() {
            return;
        }
        let found = match ends(scene, touch) {
            Some([low, high]) => self.hazard(scene, &low).and(self.hazard(scene, &high)),
            None => self.hazard(scene, touch),
        };
        if let Some(finding) = found {
            scene.report(finding);
        }
    }

    fn hazard(&self, scene: &mut Scene, touch: &Touch) -> Option<Finding> {
        let extent = touch.extent();
        self.in_flight.iter().find_map(|copy| {
            let conflicts = match copy.touch.action {
                Action::CopyOut => touch.writes(),
                _ => touch.action != Action::CopyIn,
            };
            let may_meet = conflicts
                && copy.touch.access.region == touch.access.region
                && copy.touch.extent().overlaps(extent)
                && scene.paths.can_coincide(copy.touch.step.path, touch.step.path);
            let (thread, copier) =
                if may_meet { copy.meeting(scene, touch)? } else { return None };
            Some(Finding {
                check: ThreadCheck::AsyncHazard,
                mistake: Mistake::InFlight,
                basis: touch.basis.max(copy.touch.basis),
                actor: scene.moment(&touch.step, thread, touch.action),
                other: Some(scene.moment(&copy.touch.step, copier, copy.touch.action)),
                spot: Some(Spot::of(touch, thread)),
            })
        })
    }
}

impl Copy {
    /// A thread of the access, and the thread whose part of this copy it touches.
    fn meeting(&self, scene: &mut Scene, touch: &Touch) -> Option<(usize, usize)> {
        let own = &self.touch;
        let starts = self.starts.get_or_init(|| {
            let start = |thread| (own.access.offset.identity_of(thread), thread);
            let mut starts: Vec<_> = own.step.threads.iter().map(start).collect();
            starts.sort_unstable();
            starts
        });
        scene.work += 4 * scene.threads as u64;
        touch.step.threads.iter().find_map(|thread| {
            let start = touch.access.offset.identity_of(thread);
            let end = start.saturating_add(touch.access.bytes.into());
            let before_end = &starts[..starts.partition_point(|&(at, _)| at < end)];
            let &(at, copier) = before_end.last()?;
            let overlaps = at.saturating_add(own.access.bytes.into()) > start;
            (overlaps && own.step.threads.contains(copier)).then_some((thread, copier))
        })
    }
}
