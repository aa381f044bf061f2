//! `out-of-bounds`: a known offset outside a region whose size is known or implied.

use super::Scene;
use crate::block::event::Touch;
use crate::block::findings::{Finding, Spot};
use crate::block::value::Spread;
use crate::block::{Basis, Interval, Mask};
use crate::model::{Memory, Mistake, Size, ThreadCheck};

/// Reports an overrun, and gives the threads that stay inside.
pub fn inside_bounds(scene: &mut Scene, touch: &Touch) -> Mask {
    let (threads, region) = (touch.step.threads, scene.region(touch.access.region));
    let (size, basis) = match region.size {
        Size::Known(size) => (size, Basis::Own),
        Size::Implied(size) if touch.writes() => (size, Basis::Input),
        // A pointer may point into the middle of its buffer, but shared memory has a start.
        _ if region.memory == Memory::DynamicShared => (u64::MAX, Basis::Own),
        _ => return threads,
    };
    let last = i64::try_from(size).unwrap_or(i64::MAX) - i64::from(touch.access.bytes);
    let allowed = Interval::new(0, last);
    match touch.spread {
        Spread::Known(hull) if hull.is_within(allowed) => return threads,
        Spread::Shifted(_) => return threads,
        _ => {}
    }
    let outside =
        threads.filter(|thread| touch.offset(thread).is_some_and(|at| !(0..=last).contains(&at)));
    scene.work += scene.threads as u64;
    if let Some(thread) = outside.lowest()
        && !scene.paths.limits_index(touch.step.path)
    {
        scene.report(Finding {
            check: ThreadCheck::OutOfBounds,
            mistake: Mistake::Overrun,
            basis: touch.basis.max(basis),
            actor: scene.moment(&touch.step, thread, touch.action),
            other: None,
            spot: Some(Spot::of(touch, thread)),
        });
    }
    if basis == Basis::Own { threads - outside } else { threads }
}
