//! Drives the host machine with a process's memory calls.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::event::{Direction, Memory, Operation, Probe, Region};
use crate::host::{Addresses, Machine, Operand, Side};
use crate::model::Status;
use crate::model::host::{
    Block, Call, Deallocator, Fault, FaultKind, Limit, Pointer, Space, SymbolMisuse,
};
use crate::source::Location;

/// The device heap lies in a range of its own; an address this near an allocation has strayed.
const NEIGHBOURHOOD_BYTES: u64 = 1 << 28;
const MAX_RECENT: usize = 4096;
const INVALID_SYMBOL: Status = Status(13);
/// By `CUlimit`.
const LIMITS: [Limit; 3] = [Limit::Stack, Limit::PrintfBuffer, Limit::Heap];

pub struct Host {
    pub machine: Machine,
    addresses: Addresses,
    neighbourhoods: FxHashSet<u64>,
    /// The call of `malloc` in a kernel that has been launched.
    pub heap_origin: Option<Call>,
    /// The blocks of the latest allocations and frees, and how many of those there have been.
    recent: VecDeque<Option<u64>>,
    events: u64,
    /// Where the program itself, and no library, has allocated.
    own_sites: FxHashSet<Location>,
}

/// What an address led to when a kernel was launched.
pub enum Target {
    Live(Pointer),
    Ended(Pointer, Box<FaultKind>),
    Unknown,
}

impl Host {
    pub fn new() -> Self {
        let (addresses, neighbourhoods) = Default::default();
        Self {
            machine: Machine::new(),
            addresses,
            neighbourhoods,
            heap_origin: None,
            recent: VecDeque::new(),
            events: 0,
            own_sites: FxHashSet::default(),
        }
    }

    pub fn succeeded(&mut self, operation: &Operation, call: &Call) {
        match *operation {
            Operation::Allocate { memory, bytes, address: Some(address), .. } => {
                self.addresses.allocate(&mut self.machine, address, bytes, space(memory), call);
                let ends = [address, address.saturating_add(bytes)];
                self.neighbourhoods.extend(ends.map(|end| end / NEIGHBOURHOOD_BYTES));
            }
            Operation::Free { memory, ref pointer } => {
                if let Some(pointer) = self.addresses.find(pointer.address) {
                    self.machine.free(&pointer, deallocator(memory), call);
                }
            }
            Operation::Reset => self.machine.reset(call),
            _ => {}
        }
        let address = match operation {
            Operation::Allocate { address, .. } => *address,
            Operation::Free { pointer, .. } => Some(pointer.address),
            _ => return,
        };
        if self.recent.len() == MAX_RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(address.and_then(|it| self.addresses.find(it)).map(|it| it.block.id));
        self.events += 1;
    }

    pub fn note_own_allocation(&mut self, location: &Location) {
        self.own_sites.insert(location.clone());
    }

    pub fn is_programs_own(&self, block: &Block) -> bool {
        block.origin.as_ref().is_some_and(|it| self.own_sites.contains(&it.location))
    }

    pub fn live(&self, address: u64) -> Option<Pointer> {
        self.addresses.find(address).filter(|it| !self.machine.has_ended(it.block.id))
    }

    /// As it was after so many allocations and frees.
    pub fn target(&self, address: u64, events: u64) -> Target {
        let since = usize::try_from(self.events.saturating_sub(events))
            .ok()
            .filter(|it| *it <= self.recent.len());
        let Some((pointer, since)) = self.addresses.find(address).zip(since) else {
            return Target::Unknown;
        };
        let changes = self
            .recent
            .iter()
            .rev()
            .take(since)
            .filter(|it| **it == Some(pointer.block.id))
            .count();
        match (self.machine.stale(&pointer), changes) {
            (None, 0) | (Some(FaultKind::UseAfterFree { .. }), 1) => Target::Live(pointer),
            (Some(fault), 0) => Target::Ended(pointer, fault.into()),
            _ => Target::Unknown,
        }
    }

    /// Why the machine too refuses a call that failed.
    pub fn fault(&mut self, operation: &Operation, status: Status, call: &Call) -> Option<Fault> {
        match *operation {
            Operation::Allocate { bytes, .. } if bytes.cast_signed() < 0 => {
                Some(Fault::new(call, FaultKind::NegativeSize { bytes }))
            }
            Operation::Symbol { ref symbol, .. } if status == INVALID_SYMBOL => {
                let kind = FaultKind::Symbol {
                    misuse: SymbolMisuse::NotASymbol,
                    written: written(symbol),
                };
                Some(Fault::new(call, kind))
            }
            _ if status != Status::INVALID_VALUE => None,
            // On a copy, so that a refused free does not put the block's fate in doubt.
            Operation::Free { memory, ref pointer } => {
                self.machine.clone().free(&self.pointer(pointer)?, deallocator(memory), call)
            }
            Operation::Copy { ref to, ref from, bytes, direction } => {
                let (from_side, to_side) = sides(direction);
                let operand = |probe, side| Operand {
                    pointer: self.pointer(probe),
                    side,
                    bytes: Some(bytes),
                };
                self.machine.copy(&operand(to, to_side), &operand(from, from_side), call)
            }
            Operation::Fill { ref pointer, bytes } => {
                self.machine.fill(&self.pointer(pointer)?, Some(bytes), call)
            }
            Operation::Limit { limit, value } => {
                self.machine.set_limit(*LIMITS.get(limit as usize)?, Some(value), call)
            }
            _ => None,
        }
    }

    /// What the driver and the system say of an address now decides; the history adds to it.
    fn pointer(&self, probe: &Probe) -> Option<Pointer> {
        let known = self.addresses.find(probe.address);
        let has_ended = known.as_ref().is_some_and(|known| self.machine.has_ended(known.block.id));
        let was_device = known.as_ref().is_some_and(|known| known.block.space == Space::Device);
        let pointer = match probe.region {
            Region::Device | Region::Pinned | Region::Managed if known.is_some() && !has_ended => {
                known?
            }
            Region::Device => untraced(probe, Space::Device),
            Region::Pinned => untraced(probe, Space::Pinned),
            Region::Managed => untraced(probe, Space::Managed),
            Region::Stack => Pointer::somewhere_in(Space::Stack),
            Region::Host if was_device || !has_ended => Pointer::somewhere_in(Space::Pageable),
            Region::Reserved if known.is_none() => self.heap_pointer(probe.address)?,
            _ => known?,
        };
        Some(Pointer { written: Some(written(probe)), ..pointer })
    }

    fn heap_pointer(&self, address: u64) -> Option<Pointer> {
        let origin = self.heap_origin.clone();
        let has_strayed = self.neighbourhoods.contains(&(address / NEIGHBOURHOOD_BYTES));
        let block = Block { id: u64::MAX, space: Space::DeviceHeap, bytes: None, origin };
        (block.origin.is_some() && !has_strayed)
            .then(|| Pointer { is_exact: false, ..Pointer::to(block.into(), None) })
    }
}

/// CUDA memory from a call that is not traced, such as a variable or a mapped range.
fn untraced(probe: &Probe, space: Space) -> Pointer {
    let offset =
        probe.start.and_then(|start| probe.address.checked_sub(start)).map(u64::cast_signed);
    Pointer::to(Block { id: u64::MAX, space, bytes: probe.bytes, origin: None }.into(), offset)
}

fn written(probe: &Probe) -> Arc<str> {
    format!("{:#x}", probe.address).into()
}

fn space(memory: Memory) -> Space {
    match memory {
        Memory::Device => Space::Device,
        Memory::Pinned => Space::Pinned,
        Memory::Managed => Space::Managed,
    }
}

fn deallocator(memory: Memory) -> Deallocator {
    if memory == Memory::Pinned { Deallocator::Pinned } else { Deallocator::Device }
}

/// Source, then destination.
fn sides(direction: Option<Direction>) -> (Side, Side) {
    match direction {
        Some(Direction::HostToHost) => (Side::Host, Side::Host),
        Some(Direction::HostToDevice) => (Side::Host, Side::Device),
        Some(Direction::DeviceToHost) => (Side::Device, Side::Host),
        Some(Direction::DeviceToDevice) => (Side::Device, Side::Device),
        Some(Direction::Inferred) | None => (Side::Either, Side::Either),
    }
}
