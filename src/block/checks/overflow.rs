//! `index-overflow`: an offset into a buffer that wrapped in 32 bits before it was widened.

use super::Scene;
use crate::block::Int;
use crate::block::event::Touch;
use crate::block::findings::{Finding, Moment, Spot};
use crate::model::{Action, Memory, Mistake, Size, ThreadCheck};

pub fn overflows(scene: &mut Scene, touch: &Touch) {
    let marks = touch.access.offset.marks.as_ref();
    let Some(wrapped) = marks.and_then(|marks| marks.wrapped.as_ref()) else { return };
    let region = scene.region(touch.access.region);
    // No wider type would bring the offset inside a small buffer.
    let is_small = matches!(region.size, Size::Known(size) if size <= i32::MAX as u64);
    if region.memory != Memory::Global || is_small || scene.paths.limits_index(touch.step.path) {
        return;
    }
    let fits = Int::I32.range().hull(wrapped.ty.range());
    let exact = |thread| wrapped.exact.identity_of(thread);
    let has_wrapped = |&thread: &usize| !(fits.low..=fits.high).contains(&exact(thread));
    let Some(thread) = touch.step.threads.iter().find(has_wrapped) else { return };
    let access = scene.moment(&touch.step, thread, touch.action);
    scene.report(Finding {
        check: ThreadCheck::IndexOverflow,
        mistake: Mistake::Overflow {
            exact: exact(thread),
            wrapped: wrapped.ty.wrap(exact(thread)),
        },
        basis: scene.paths.basis(touch.step.path).max(wrapped.exact.basis()),
        actor: Moment { site: wrapped.site, action: Action::Compute, ..access },
        other: Some(access),
        spot: Some(Spot::of(touch, thread)),
    });
}
