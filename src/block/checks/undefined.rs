//! Follows undefined values to their use. It serves `uninitialized-shared` and `warp-mask`.
//!
//! Correct kernels read such values and then drop them, as the upper lanes of a reduction do. A
//! value is used when it becomes an address, or when it is stored in global memory or decides
//! whether something is. A cell that a whole step updates in place, before anything has written it, is
//! a sum that was never cleared, and needs no further use.

use std::num::NonZeroU32;

use super::Scene;
use crate::block::event::Touch;
use crate::block::findings::Finding;
use crate::block::value::Cause;
use crate::block::{Basis, Path, Value};
use crate::model::Memory;

/// Later reads are not followed.
const MAX_CAUSES: usize = 1 << 15;

#[derive(Default)]
pub struct Undefined {
    /// Each with the path on which the value was read.
    causes: Vec<(Finding, Path)>,
    /// One was read by a driver that did not want its value.
    pub is_unfollowed: bool,
}

impl Undefined {
    /// Keeps a finding back until its value is used.
    pub fn cause(&mut self, finding: Finding, path: Path) -> Option<Cause> {
        self.is_unfollowed = true;
        if self.causes.len() == MAX_CAUSES {
            return None;
        }
        self.causes.push((finding, path));
        NonZeroU32::new(self.causes.len() as u32).map(Cause)
    }

    pub fn observe(&self, scene: &mut Scene, touch: &Touch) {
        if self.causes.is_empty() {
            return;
        }
        self.check(scene, touch, &touch.access.offset, false);

        if touch.writes() && scene.region(touch.access.region).memory == Memory::Global {
            if let Some(value) = &touch.value {
                self.check(scene, touch, value, false);
            }
            self.check(scene, touch, &scene.paths.selector(touch.step.path, Path::CERTAIN), true);
        }
    }

    pub fn has_any(&self) -> bool {
        !self.causes.is_empty()
    }

    /// The threads store a value that was computed from `value`.
    pub fn updated(&self, scene: &mut Scene, touch: &Touch, value: &Value) {
        let read_here = |thread| {
            let (finding, _) = self.causes[value.cause(thread)?.0.get() as usize - 1];
            let spot = finding.spot.filter(|_| finding.actor.thread == thread)?;
            ((spot.region, spot.offset) == (touch.access.region, touch.offset(thread)))
                .then_some(finding)
        };
        if let Some(finding) = touch.step.threads.lowest().and_then(read_here)
            && touch.step.threads.iter().all(|thread| read_here(thread).is_some())
        {
            scene.report(Finding { basis: finding.basis.max(touch.basis), ..finding });
        }
    }

    fn check(&self, scene: &mut Scene, touch: &Touch, value: &Value, is_guard: bool) {
        let (step, paths) = (&touch.step, &scene.paths);
        if value.causes().is_none() || paths.limits_index(step.path) {
            return;
        }
        let mut used =
            step.threads.iter().filter_map(|thread| Some((thread, value.cause(thread)?)));
        let Some((thread, cause)) = used.next() else { return };
        let (finding, read_on) = self.causes[cause.0.get() as usize - 1];
        // A further guard on the thread's own data may be just what leaves the value out.
        let side = |path| paths.split(path).map(|split| split.side);
        let is_guarded = !is_guard && side(step.path).is_some() && side(step.path) != side(read_on);
        if is_guarded || !paths.are_nested(step.path, read_on) {
            return;
        }
        let basis = match paths.basis(step.path) {
            Basis::Loaded if is_guard => finding.basis,
            basis => basis.max(finding.basis),
        };
        let other = Some(scene.moment(step, thread, touch.action));
        scene.report(Finding { basis, other, ..finding });
    }
}
