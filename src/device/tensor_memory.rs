//! Holds a kernel's `tcgen05` allocations against the rules of the PTX manual.

use super::code::{Code, Form};
use crate::model::{Hazards, Misuse, TensorMemoryFault};
use crate::ptx::{Instruction, Op};
use crate::ssa::ValueId;

const COLUMNS: std::ops::RangeInclusive<i64> = 32..=512;
/// With more instructions of one kind than this, only their sizes are checked.
const MAX_EACH: usize = 64;

/// An `alloc`, a `dealloc` or a `relinquish_alloc_permit`.
#[derive(Clone, Copy)]
struct Event {
    index: usize,
    block: u32,
    columns: Option<i64>,
    guard: ValueId,
}

struct Check<'a> {
    code: &'a Code<'a>,
    form: &'a Form,
    faults: Vec<TensorMemoryFault>,
}

pub fn faults(code: &Code) -> Vec<TensorMemoryFault> {
    let used: Vec<_> = code.instructions().filter(|(_, it)| it.op() == Op::Tcgen05).collect();
    let Some(form) = used.first().and_then(|_| code.form()) else { return Vec::new() };
    let mut check = Check { code, form, faults: Vec::new() };
    let [allocs, deallocs, permits] =
        ["alloc", "dealloc", "relinquish_alloc_permit"].map(|name| check.events(&used, name));
    for event in allocs.iter().chain(&deallocs) {
        let is_bad = |&columns: &i64| !COLUMNS.contains(&columns) || columns.count_ones() != 1;
        if let Some(columns) = event.columns.filter(is_bad) {
            check.report(Misuse::BadSize(columns), event.index, None, true);
        }
    }
    let first_of = |group| used.iter().find(|(_, it)| it.has(group)).map(|&(index, _)| index);
    if let (Some(one), Some(two)) = (first_of("cta_group::1"), first_of("cta_group::2")) {
        check.report(Misuse::MixedGroups, one.max(two), Some(one.min(two)), true);
    }
    let is_small = [&allocs, &deallocs, &permits].iter().all(|events| events.len() <= MAX_EACH);
    if check.faults.is_empty() && is_small {
        check.order(&allocs, &deallocs, &permits);
    }
    check.faults
}

impl Check<'_> {
    fn events(&self, used: &[(usize, &Instruction)], name: &str) -> Vec<Event> {
        let (code, form) = (self.code, self.form);
        let event = |&(index, instruction): &(usize, &Instruction)| Event {
            index,
            block: code.blocks.containing(index),
            columns: form
                .ssa
                .inputs(code.body, instruction)
                .last()
                .and_then(|it| form.values.constant(it)),
            guard: form.ssa.guard(index),
        };
        let named = used.iter().filter(|(_, instruction)| instruction.has(name)).map(event);
        named.filter(|event| code.blocks.cfg.is_reachable(event.block)).collect()
    }

    fn report(&mut self, misuse: Misuse, index: usize, other: Option<usize>, is_certain: bool) {
        if self.faults.len() < Hazards::MAX_EACH {
            let other = other.map(|other| self.code.location(other));
            self.faults.push(TensorMemoryFault {
                misuse,
                location: self.code.location(index),
                other,
                is_certain,
            });
        }
    }

    fn order(&mut self, allocs: &[Event], deallocs: &[Event], permits: &[Event]) {
        // A callee, or the code that goes on after this function, may release the memory.
        let is_whole = self.code.function.is_kernel
            && self.code.instructions().all(|(_, it)| it.op() != Op::Call || self.aborts(it));
        for &alloc in allocs {
            let follows = self.successors_of(alloc);
            let releases: Vec<_> = deallocs.iter().filter(|it| follows(it)).collect();
            let released: Option<i64> = releases.iter().map(|it| it.columns).sum();
            if let Some(permit) = permits.iter().find(|permit| self.precedes(permit, &alloc)) {
                self.report(
                    Misuse::AfterRelinquish,
                    alloc.index,
                    Some(permit.index),
                    permit.guard == alloc.guard,
                );
            } else if let Some((earlier, misuse)) = self.clash(alloc, allocs, deallocs, is_whole) {
                self.report(misuse, alloc.index, Some(earlier.index), earlier.guard == alloc.guard);
            } else if is_whole && releases.is_empty() {
                self.report(Misuse::NotReleased, alloc.index, None, true);
            } else if let (Some(taken), Some(released), true) = (alloc.columns, released, is_whole)
                && released < taken
                && releases.iter().all(|it| self.code.blocks.cfg.loop_depth(it.block) == 0)
            {
                let release = releases.first().map(|it| it.index);
                self.report(Misuse::PartlyReleased { taken, released }, alloc.index, release, true);
            }
        }
    }

    fn aborts(&self, call: &Instruction) -> bool {
        super::structure::aborts(self.code, call)
    }

    /// An earlier allocation that rules this one out.
    fn clash(
        &self,
        alloc: Event,
        allocs: &[Event],
        deallocs: &[Event],
        is_whole: bool,
    ) -> Option<(Event, Misuse)> {
        let asked = alloc.columns?;
        let earlier = || allocs.iter().filter(|other| self.precedes(other, &alloc));
        if let Some((&smaller, from)) =
            earlier().find_map(|it| Some((it, it.columns.filter(|&from| from < asked)?)))
        {
            return Some((smaller, Misuse::Grows { from, to: asked }));
        }
        let held: i64 = earlier().filter_map(|other| other.columns).sum();
        let last = *earlier().next_back()?;
        let may_be_free =
            !is_whole || deallocs.iter().any(|dealloc| self.successors_of(*dealloc)(&alloc));
        (held + asked > *COLUMNS.end() && !may_be_free)
            .then_some((last, Misuse::Exhausts { held, asked }))
    }

    /// Whether every way to `later` passes `earlier`.
    fn precedes(&self, earlier: &Event, later: &Event) -> bool {
        if earlier.block == later.block {
            return earlier.index < later.index;
        }
        self.form.ssa.dominators.dominates(earlier.block, later.block)
    }

    /// Tells whether another event can come after this one.
    fn successors_of(&self, event: Event) -> impl Fn(&Event) -> bool + use<> {
        let cfg = &self.code.blocks.cfg;
        let mut is_reached = vec![false; cfg.block_count() as usize];
        let mut pending: Vec<u32> = cfg.successors(event.block).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block as usize], true) {
                pending.extend(cfg.successors(block));
            }
        }
        move |other| {
            is_reached[other.block as usize]
                || (other.block == event.block && other.index > event.index)
        }
    }
}
