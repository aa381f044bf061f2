//! What CUDA remembers of a process, and which calls it refuses.
//!
//! Source analysis and the tracer drive the same machine. Whatever they do not know is `None`,
//! and never leads to a fault.

mod addresses;
mod capture;
mod context;
mod memory;
mod order;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

pub use addresses::Addresses;
pub use context::Attribute;
pub use memory::{Operand, Side};
pub use order::{LEGACY, Touch};

use crate::model::host::{Block, Call, Space};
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
    /// Its free is queued on a stream, so work on other streams may still come first.
    Queued(Rc<Call>, Stream),
}

impl Fate {
    fn is_ended(&self) -> bool {
        matches!(self, Self::Freed(_) | Self::Queued(..) | Self::Reset(_))
    }
}

/// A stream, by a number of the driver's own.
pub type Stream = u64;

/// A GPU, or a context of the driver API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Number(u64),
    /// One of which only this is known: that it is the same wherever this name stands.
    Named(u64),
    /// A context that the program made itself, by its name.
    OwnContext(u64),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Allocation {
    block: Arc<Block>,
    device: Device,
    /// From a pool, which a reset leaves alone.
    is_stream_ordered: bool,
    fate: Fate,
}

/// Each operation returns the faults that it found. A clone is cheap, for following two paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    allocations: Rc<BTreeMap<u64, Allocation>>,
    device: Device,
    /// The stream of the call in hand, if it is asynchronous.
    stream: Option<Stream>,
    order: Rc<order::Order>,
    captures: Rc<capture::Captures>,
    context: Rc<Context>,
    other_contexts: BTreeMap<u64, Rc<Context>>,
}

impl Machine {
    /// As a process starts.
    pub fn new() -> Self {
        Self {
            allocations: Rc::default(),
            device: Device::Number(0),
            stream: None,
            order: Rc::default(),
            captures: Rc::default(),
            context: Rc::new(Context::fresh()),
            other_contexts: BTreeMap::new(),
        }
    }

    /// At any moment of a process.
    pub fn running() -> Self {
        let mut machine = Self { device: Device::Named(u64::MAX), ..Self::new() };
        machine.forget_limits();
        machine
    }

    /// Keeps what holds on both paths.
    pub fn join(&mut self, other: &Self) {
        if !Rc::ptr_eq(&self.allocations, &other.allocations) {
            let is_ours_alone = |it: &&Allocation| {
                it.block.space == Space::Unknown
                    && it.fate.is_ended()
                    && other.fate(it.block.id).is_none()
            };
            let alone: Vec<_> = self
                .allocations
                .values()
                .filter(is_ours_alone)
                .map(|it| it.block.clone())
                .collect();
            alone.iter().for_each(|block| self.set_fate(block, Fate::Doubtful));
            for (id, theirs) in other.allocations.iter() {
                let fate = match (self.fate(*id), &theirs.fate) {
                    // Memory from elsewhere has no record on a path that left it alone.
                    (None, fate) if theirs.block.space == Space::Unknown && fate.is_ended() => {
                        Fate::Doubtful
                    }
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
            self.select(Device::Unknown);
        }
        if !Rc::ptr_eq(&self.order, &other.order) {
            Rc::make_mut(&mut self.order).join(&other.order);
        }
        if !Rc::ptr_eq(&self.captures, &other.captures) {
            Rc::make_mut(&mut self.captures).join(&other.captures);
        }
        if self.context != other.context {
            Rc::make_mut(&mut self.context).join(&other.context);
        }
    }

    /// `cudaSetDevice`. Limits and attributes belong to one device, and a reset ends only its own.
    pub fn select_device(&mut self, device: Option<u64>) {
        self.select(device.map_or(Device::Unknown, Device::Number));
    }

    pub fn select(&mut self, device: Device) {
        match (self.device, device) {
            (old, new) if old == new && new != Device::Unknown => {}
            (Device::Number(old), Device::Number(new)) => {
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

    pub fn device(&self) -> Device {
        self.device
    }

    /// `cudaDeviceReset`, or the end of a context. The attributes of kernels outlive it.
    pub fn reset(&mut self, call: &Call) {
        self.end_context(self.device, call);
        self.forget_order();
        self.context = Rc::new(self.context.after_reset());
    }

    /// Ends the memory of one device or context.
    pub fn end_context(&mut self, ended: Device, call: &Call) {
        let call = Rc::new(call.clone());
        for allocation in Rc::make_mut(&mut self.allocations).values_mut() {
            if allocation.fate == Fate::Live && allocation.block.space.is_cuda_allocation() {
                allocation.fate = match (allocation.device, ended) {
                    (Device::Number(its), Device::Number(ended)) if its != ended => continue,
                    (its, _)
                        if its == ended
                            && its != Device::Unknown
                            && !allocation.is_stream_ordered =>
                    {
                        Fate::Reset(call.clone())
                    }
                    _ => Fate::Doubtful,
                };
            }
        }
    }

    /// Code that was not followed to its end may have done anything.
    pub fn doubt_everything(&mut self) {
        let live =
            Rc::make_mut(&mut self.allocations).values_mut().filter(|it| it.fate == Fate::Live);
        live.for_each(|allocation| allocation.fate = Fate::Doubtful);
        self.forget_limits();
        self.forget_attributes();
        self.forget_order();
        self.ask_about_capture();
    }

    /// Says which stream the next calls queue their work on; `None` for calls that wait.
    pub fn use_stream(&mut self, stream: Option<Stream>) {
        self.stream = stream;
    }

    pub fn stream(&self) -> Option<Stream> {
        self.stream
    }

    fn fate(&self, id: u64) -> Option<&Fate> {
        self.allocations.get(&id).map(|allocation| &allocation.fate)
    }

    fn set_fate(&mut self, block: &Arc<Block>, fate: Fate) {
        let allocation = Allocation {
            block: block.clone(),
            device: self.device,
            is_stream_ordered: self.stream.is_some(),
            fate,
        };
        Rc::make_mut(&mut self.allocations).insert(block.id, allocation);
    }
}
