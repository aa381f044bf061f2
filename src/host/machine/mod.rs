//! What CUDA remembers of a process, and which calls it refuses.
//!
//! Source analysis and the tracer drive the same machine. Whatever they do not know is `None`,
//! and never leads to a fault.

mod addresses;
mod context;
mod memory;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

pub use addresses::Addresses;
pub use context::Attribute;
pub use memory::{Operand, Side};

use crate::model::host::{Block, Call};
use context::Context;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Fate {
    Live,
    Freed(Rc<Call>),
    Reset(Rc<Call>),
    /// Freed on some paths only.
    Doubtful,
    /// Host memory that was registered with CUDA, so both sides can reach it.
    Registered,
    /// Tested for its kind: its space no longer says what is allowed.
    Exempt,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Allocation {
    block: Arc<Block>,
    device: Option<u64>,
    fate: Fate,
}

/// Each operation returns the faults that it found. A clone is cheap, for following two paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    allocations: Rc<BTreeMap<u64, Allocation>>,
    /// The current device, if it is known.
    device: Option<u64>,
    context: Rc<Context>,
    other_contexts: BTreeMap<u64, Rc<Context>>,
}

impl Machine {
    /// As a process starts.
    pub fn new() -> Self {
        Self {
            allocations: Rc::default(),
            device: Some(0),
            context: Rc::new(Context::fresh()),
            other_contexts: BTreeMap::new(),
        }
    }

    /// Keeps what holds on both paths.
    pub fn join(&mut self, other: &Self) {
        if !Rc::ptr_eq(&self.allocations, &other.allocations) {
            for (id, theirs) in other.allocations.iter() {
                let fate = match (self.fate(*id), &theirs.fate) {
                    (None, fate) => fate.clone(),
                    (Some(Fate::Exempt), _) => continue,
                    (_, Fate::Exempt) => Fate::Exempt,
                    (Some(Fate::Registered), _) => continue,
                    (_, Fate::Registered) => Fate::Registered,
                    (Some(Fate::Freed(_)), Fate::Freed(_)) => continue,
                    (Some(ours), fate) if ours == fate => continue,
                    _ => Fate::Doubtful,
                };
                Rc::make_mut(&mut self.allocations)
                    .insert(*id, Allocation { fate, ..theirs.clone() });
            }
        }
        if self.device != other.device || self.other_contexts != other.other_contexts {
            self.select_device(None);
        }
        if self.context != other.context {
            Rc::make_mut(&mut self.context).join(&other.context);
        }
    }

    /// Whether anything that `earlier` knew has changed since.
    pub fn differs_from(&self, earlier: &Self) -> bool {
        let has_changed = |(id, old): (&u64, &Allocation)| self.fate(*id) != Some(&old.fate);
        self.context != earlier.context
            || (!Rc::ptr_eq(&self.allocations, &earlier.allocations)
                && earlier.allocations.iter().any(has_changed))
    }

    /// `cudaSetDevice`. Limits and attributes belong to one device, and a reset ends only its own.
    pub fn select_device(&mut self, device: Option<u64>) {
        match (self.device, device) {
            (Some(old), Some(new)) if old == new => {}
            (Some(old), Some(new)) => {
                let next = self.other_contexts.remove(&new);
                let next = next.unwrap_or_else(|| Rc::new(self.context.of_another_device()));
                self.other_contexts.insert(old, std::mem::replace(&mut self.context, next));
            }
            _ => {
                let mut context = self.context.of_any_device();
                std::mem::take(&mut self.other_contexts).values().for_each(|it| context.join(it));
                self.context = Rc::new(context);
            }
        }
        self.device = device;
    }

    /// `cudaDeviceReset`, or the end of a context.
    pub fn reset(&mut self, call: &Call) {
        let call = Rc::new(call.clone());
        for allocation in Rc::make_mut(&mut self.allocations).values_mut() {
            if allocation.fate == Fate::Live && allocation.block.space.is_cuda_allocation() {
                allocation.fate = match (allocation.device, self.device) {
                    (Some(its), Some(current)) if its != current => continue,
                    (its, current) if its == current => Fate::Reset(call.clone()),
                    _ => Fate::Doubtful,
                };
            }
        }
        self.context = Rc::new(Context::fresh());
    }

    fn fate(&self, id: u64) -> Option<&Fate> {
        self.allocations.get(&id).map(|allocation| &allocation.fate)
    }

    fn set_fate(&mut self, block: &Arc<Block>, fate: Fate) {
        let allocation = Allocation { block: block.clone(), device: self.device, fate };
        Rc::make_mut(&mut self.allocations).insert(block.id, allocation);
    }
}
