//! What a function does to the memory that its caller can see.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Event, Facts, Object, ObjectId, Pointer};
use super::solve::Solver;
use crate::model::{Hazards, HeapEscape, Sink, Site, UncheckedAllocation};
use crate::ptx::{Module, Space};

/// Of each kind: stores, and objects that are only accessed. It bounds the cost of a call.
const MAX_EFFECTS: usize = 64;

/// An object that the caller can see, or a heap block that it is given.
pub struct Seen {
    pub object: Object,
    pub allocated: Option<Arc<Site>>,
    /// With whether the caller must have tested it for null.
    pub accessed: Option<(Arc<Site>, bool)>,
    pub is_tested: bool,
    pub is_freed: bool,
}

pub struct Store {
    pub address: Pointer,
    pub value: Pointer,
    pub site: Arc<Site>,
}

#[derive(Default)]
pub struct Effects {
    /// Each after the one that holds the pointer to it.
    pub objects: Vec<Seen>,
    pub stores: Vec<Store>,
    pub unchecked: Vec<UncheckedAllocation>,
    pub is_incomplete: bool,
}

impl Effects {
    pub fn of(solver: &Solver) -> Self {
        let mut summary = Summary { solver, effects: Self::default(), ids: FxHashMap::default() };
        summary.effects.is_incomplete = solver.memory.has_overflowed;
        summary.add_unchecked();
        summary.add_stores();
        let used =
            |facts: &Facts| facts.accessed.is_some() || facts.is_tested || !facts.freed.is_empty();
        let behind = (0..)
            .zip(&solver.memory.objects)
            .filter(|(_, facts)| facts.depth > Some(0) && used(facts));
        let limit = if solver.code.function.is_kernel { usize::MAX } else { MAX_EFFECTS };
        behind.take(limit).for_each(|(id, _)| _ = summary.keep(id));
        summary.effects
    }

    /// For a kernel: the heap pointers that it leaves in global memory.
    pub fn escapes(&self, module: &Module) -> Vec<HeapEscape> {
        let mut escapes: Vec<HeapEscape> = (self.stores.iter())
            .filter_map(|store| {
                let allocation =
                    Site::clone(self.objects[store.value.object as usize].allocated.as_ref()?);
                Some(HeapEscape {
                    allocation,
                    store: Site::clone(&store.site),
                    sink: self.sink(store.address.object, module)?,
                })
            })
            .collect();
        escapes.sort();
        escapes.dedup_by(|a, b| a.allocation == b.allocation && a.sink == b.sink);
        escapes.truncate(Hazards::MAX_EACH);
        escapes
    }

    fn sink(&self, object: ObjectId, module: &Module) -> Option<Sink> {
        let (mut root, mut is_behind) = (self.objects[object as usize].object, false);
        while let Object::Behind(holder) = root {
            (root, is_behind) = (self.objects[holder.object as usize].object, true);
        }
        match root {
            Object::Signature(param) => is_behind.then_some(Sink::Param(param)),
            Object::Global(global) => {
                let variable = &module.globals[global as usize];
                matches!(variable.space, Space::Global | Space::Const)
                    .then(|| Sink::Variable(variable.name.into()))
            }
            _ => None,
        }
    }

    /// For a kernel: each parameter and offset that holds an address.
    pub fn pointer_params(&self) -> impl Iterator<Item = (u32, u32)> {
        self.objects.iter().filter(|seen| seen.accessed.is_some() || seen.is_freed).filter_map(
            |seen| {
                let Object::Behind(holder) = seen.object else { return None };
                let Object::Signature(param) = self.objects[holder.object as usize].object else {
                    return None;
                };
                Some((param, u32::try_from(holder.offset.bytes).ok()?))
            },
        )
    }
}

struct Summary<'a> {
    solver: &'a Solver<'a>,
    effects: Effects,
    /// From the solver's objects to those kept.
    ids: FxHashMap<ObjectId, ObjectId>,
}

impl Summary<'_> {
    fn site(&self, event: &Event) -> Arc<Site> {
        event
            .below
            .clone()
            .unwrap_or_else(|| Arc::new(self.solver.code.site(event.instruction as usize)))
    }

    fn add_unchecked(&mut self) {
        self.effects.unchecked.clone_from(&self.solver.unchecked);
        for facts in self.solver.memory.objects.iter().filter(|facts| !facts.is_tested) {
            if let (Some(allocation), Some((access, true))) = (&facts.allocated, &facts.accessed)
                && self.effects.unchecked.len() < Hazards::MAX_EACH
            {
                let found = UncheckedAllocation {
                    allocation: Site::clone(&self.site(allocation)),
                    access: Site::clone(&self.site(access)),
                };
                if self.effects.unchecked.iter().all(|known| known.allocation != found.allocation) {
                    self.effects.unchecked.push(found);
                }
            }
        }
    }

    fn add_stores(&mut self) {
        let memory = &self.solver.memory;
        let visible = (0..).zip(&memory.objects).filter(|(_, facts)| facts.depth.is_some());
        let mut stores: Vec<(Pointer, Pointer, &Event)> = Vec::new();
        for (object, facts) in visible {
            for (&offset, cell) in &facts.cells {
                stores.extend(
                    cell.iter().map(|(value, event)| (Pointer { object, offset }, *value, event)),
                );
            }
        }
        // A kernel has no caller to give meaning to the other pointers.
        let passes_on = |value: Pointer| {
            !self.solver.code.function.is_kernel
                && memory.objects[value.object as usize].depth.is_some()
        };
        stores.retain(|&(_, value, _)| memory.is_heap(value) || passes_on(value));
        stores.sort_by_key(|&(_, value, _)| !memory.is_heap(value));
        self.effects.is_incomplete |=
            stores.get(MAX_EFFECTS).is_some_and(|&(_, value, _)| memory.is_heap(value));
        for (address, value, event) in stores.into_iter().take(MAX_EFFECTS) {
            if !self.is_freed_after(&memory.objects[value.object as usize], event.instruction) {
                let address = Pointer { object: self.keep(address.object), ..address };
                let value = Pointer { object: self.keep(value.object), ..value };
                self.effects.stores.push(Store { address, value, site: self.site(event) });
            }
        }
    }

    /// Whether control can go from the store to a `free` of the block, without allocating it anew.
    fn is_freed_after(&self, block: &Facts, store: u32) -> bool {
        let (Some(allocated), false) = (&block.allocated, block.freed.is_empty()) else {
            return false;
        };
        let blocks = &self.solver.code.blocks;
        let mut pending = vec![(blocks.containing(store as usize), store + 1)];
        let mut visited = FxHashSet::default();
        while let Some((number, start)) = pending.pop() {
            let rest = start..blocks.instructions(number).end as u32;
            let end = if rest.contains(&allocated.instruction) {
                allocated.instruction
            } else {
                rest.end
            };
            if block.freed.iter().any(|free| (start..end).contains(free)) {
                return true;
            }
            let successors = blocks
                .cfg
                .successors(number)
                .filter(|&next| end == rest.end && visited.insert(next));
            pending.extend(successors.map(|next| (next, blocks.instructions(next).start as u32)));
        }
        false
    }

    /// The number that an object has in the effects.
    fn keep(&mut self, id: ObjectId) -> ObjectId {
        if let Some(&kept) = self.ids.get(&id) {
            return kept;
        }
        let facts = &self.solver.memory.objects[id as usize];
        let object = match facts.object {
            Object::Behind(holder) => {
                Object::Behind(Pointer { object: self.keep(holder.object), ..holder })
            }
            object => object,
        };
        let accessed = facts.accessed.as_ref().filter(|_| facts.depth > Some(0));
        let is_reported = facts.allocated.is_some() && matches!(facts.accessed, Some((_, true)));
        self.effects.objects.push(Seen {
            object,
            allocated: facts.allocated.as_ref().map(|event| self.site(event)),
            accessed: accessed
                .map(|(event, needs_test)| (self.site(event), *needs_test && !facts.is_tested)),
            is_tested: facts.is_tested || is_reported,
            is_freed: facts.allocated.is_none() && !facts.freed.is_empty(),
        });
        self.ids.insert(id, self.effects.objects.len() as u32 - 1);
        self.effects.objects.len() as u32 - 1
    }
}
