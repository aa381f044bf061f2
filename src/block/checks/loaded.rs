//! Accesses at loaded indices.
//!
//! Those may all differ, so they race with each other only if there are more writers than cells.
//! They race with an access at known offsets if that covers all that they can reach, which the two
//! ends of their reach stand for.

use rustc_hash::FxHashMap;

use super::Scene;
use crate::block::event::Touch;
use crate::block::findings::{Finding, Spot};
use crate::block::order::Time;
use crate::block::value::Spread;
use crate::block::{
    Access, Basis, Int, Interval, MAX_SHARED_BYTES, Mask, RegionId, SiteId, Step, Value,
};
use crate::model::{Action, Mistake, Size};

#[derive(Default)]
pub struct LoadedIndices {
    /// For each region of shared memory, what has touched it since the last barrier of the block.
    epochs: FxHashMap<RegionId, Epoch>,
    /// The last loaded index at which each region was read.
    last_read: FxHashMap<RegionId, Value>,
    /// For each store to global memory, a block that made it and the offsets that it could reach.
    reached: FxHashMap<SiteId, ([u32; 3], Interval)>,
}

/// A bit for each kind of access: at any offsets, and at loaded ones.
#[derive(Default)]
struct Epoch {
    floor: Time,
    kinds: u8,
    loaded_kinds: u8,
}

fn is_loaded(touch: &Touch) -> bool {
    touch.spread == Spread::Scattered
        && touch.access.offset.basis() == Basis::Loaded
        && touch.basis == Basis::Loaded
}

/// The offsets that an access can have if it stays in its region.
fn reach(scene: &Scene, access: &Access) -> Interval {
    match scene.region(access.region).size {
        Size::Known(size) => {
            let last = i64::try_from(size).unwrap_or(i64::MAX) - i64::from(access.bytes);
            access.offset.range().meet(Interval::new(0, last))
        }
        _ => access.offset.range(),
    }
}

/// If any thread can reach any cell: the last thread at the first cell, and the first at the last.
pub fn ends(scene: &Scene, touch: &Touch) -> Option<[Touch; 2]> {
    let is_shared = scene.region(touch.access.region).memory.is_shared();
    if !is_shared || !is_loaded(touch) || touch.access.offset.depends_on_index() {
        return None;
    }
    let (reach, bytes) = (reach(scene, &touch.access), i64::from(touch.access.bytes));
    if reach.is_empty() || !reach.is_within(Int::I32.range()) {
        return None;
    }
    let end = |thread: usize, offset: i64| {
        let offset = offset - offset.rem_euclid(bytes);
        Touch {
            step: Step { threads: Mask::only(thread), ..touch.step },
            access: Access { offset: offset.into(), ..touch.access },
            spread: Spread::Known(Interval::new(offset, offset)),
            value: None,
            ..*touch
        }
    };
    Some([
        end(touch.step.threads.iter().last()?, reach.low),
        end(touch.step.threads.lowest()?, reach.high),
    ])
}

impl LoadedIndices {
    /// Whether an access to shared memory can be judged. At a loaded index that takes a known range,
    /// or a region that is only read between two barriers, or only updated by atomics.
    pub fn is_understood(&mut self, scene: &Scene, touch: &Touch) -> bool {
        const READ: u8 = 1;
        const ATOMIC: u8 = 2;
        const WRITE: u8 = 4;
        let (epoch, floor) =
            (self.epochs.entry(touch.access.region).or_default(), scene.order.floor());
        if epoch.floor != floor {
            *epoch = Epoch { floor, ..Epoch::default() };
        }
        let kind = match touch.action {
            Action::Atomic => ATOMIC,
            _ if touch.writes() => WRITE,
            _ => READ,
        };
        epoch.kinds |= kind;
        let offset = &touch.access.offset;
        let is_confined = || {
            offset
                .range()
                .is_within(reach(scene, &touch.access).meet(Interval::new(0, MAX_SHARED_BYTES)))
        };
        if touch.spread == Spread::Scattered
            && offset.basis() > Basis::Input
            && !touch.step.is_general()
            && !is_confined()
        {
            epoch.loaded_kinds |= kind;
        }
        epoch.loaded_kinds == 0 || matches!(epoch.kinds, READ | ATOMIC)
    }

    pub fn observe(&mut self, scene: &mut Scene, touch: &Touch) {
        let access = &touch.access;
        if !is_loaded(touch) {
            return;
        }
        if touch.action == Action::Read {
            self.last_read.insert(access.region, access.offset.clone());
            return;
        }
        if touch.action != Action::Write
            || scene.paths.is_per_thread(touch.step.path)
            || scene.paths.limits_index(touch.step.path)
            || !self.loses_something(touch)
        {
            return;
        }
        let (region, reach) = (scene.region(access.region), reach(scene, access));
        let cells = (reach.high.abs_diff(reach.low) / u64::from(access.bytes)).saturating_add(1);
        let mut writers = touch.step.threads.count() as u64;
        if !region.memory.is_shared() {
            // If two blocks reach the same cells, all are taken to.
            let (block, earlier) =
                *self.reached.entry(touch.step.site).or_insert((scene.block, reach));
            if block != scene.block && earlier == reach && reach == access.offset.range() {
                writers = writers.saturating_mul(scene.blocks.unwrap_or(2));
            }
        }
        if let Some(thread) = touch.step.threads.lowest()
            && writers > cells
            && !reach.is_empty()
        {
            scene.report(Finding {
                check: scene.race_check(access.region),
                mistake: Mistake::Crowding { writers, cells },
                basis: Basis::Loaded,
                actor: scene.moment(&touch.step, thread, Action::Write),
                other: None,
                spot: Some(Spot::of(touch, thread)),
            });
        }
    }

    /// Two threads with one index may also store one value, as in `seen[key] = key`. They do lose
    /// something if they update the cell, or store what is known to differ.
    fn loses_something(&self, touch: &Touch) -> bool {
        let last_read = self.last_read.get(&touch.access.region);
        let updates = last_read.is_some_and(|offset| offset.is_same(&touch.access.offset));
        match &touch.value {
            Some(value) if value.is_uniform_over(&touch.step.threads) => false,
            Some(value) => updates || value.is_known(),
            None => true,
        }
    }
}
