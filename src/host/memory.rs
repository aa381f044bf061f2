//! Allocations, frees and copies.

use std::rc::Rc;
use std::sync::Arc;

use super::{Allocation, Fate, Machine};
use crate::model::host::{
    Block, Call, Deallocator, Fault, FaultKind, Pointer, Role, Space, SymbolMisuse,
};

/// What a copy's kind says of one of its pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
    /// `cudaMemcpyDefault`, or not known.
    Either,
}

/// One end of a copy.
#[derive(Clone, Debug)]
pub struct Operand {
    pub pointer: Option<Pointer>,
    pub side: Side,
    /// From the pointer to the end of the last byte copied.
    pub bytes: Option<u64>,
}

impl Machine {
    /// Records a block from one of CUDA's allocators. Its id must be new.
    pub fn allocate(&mut self, block: &Arc<Block>) {
        self.set_fate(block, Fate::Live);
    }

    /// `cudaHostRegister`.
    pub fn register(&mut self, block: &Arc<Block>) {
        if block.space.is_plain_host() && !self.is_open_to_all(block) {
            self.set_fate(block, Fate::Registered);
        }
    }

    pub fn is_open_to_all(&self, block: &Block) -> bool {
        matches!(self.fate(block.id), Some(Fate::Registered | Fate::Exempt))
    }

    /// The code asks what kind of pointer it has.
    pub fn exempt(&mut self, block: &Arc<Block>) {
        self.set_fate(block, Fate::Exempt);
    }

    /// The block may have been freed, or not.
    pub fn doubt(&mut self, block: &Arc<Block>) {
        if self.fate(block.id) == Some(&Fate::Live) {
            self.set_fate(block, Fate::Doubtful);
        }
    }

    /// A graph may allocate its memory anew at each launch, and frees only when it is launched.
    pub fn launch_graph(&mut self) {
        let is_graphs = |it: &&Allocation| it.block.space == Space::Unknown || it.is_stream_ordered;
        let blocks = self.allocations.values().filter(is_graphs).map(|it| it.block.clone());
        for block in blocks.collect::<Vec<_>>() {
            self.set_fate(&block, Fate::Doubtful);
        }
    }

    /// Drops the record of a block that no pointer will lead to again.
    pub fn forget(&mut self, block: &Block) {
        Rc::make_mut(&mut self.allocations).remove(&block.id);
    }

    /// Whether the block is certain not to have been freed.
    pub fn is_live(&self, block: u64) -> bool {
        self.fate(block) == Some(&Fate::Live)
    }

    /// Whether the block is certain to have been freed or lost in a reset.
    pub fn has_ended(&self, block: u64) -> bool {
        self.fate(block).is_some_and(Fate::is_ended)
    }

    pub fn free(&mut self, pointer: &Pointer, by: Deallocator, call: &Call) -> Option<Fault> {
        let (block, pointer_at_fault) = (&pointer.block, || pointer.clone());
        if self.fate(block.id) == Some(&Fate::Exempt) {
            return None;
        }
        let fits = match (by, block.space) {
            // Freeing ordinary memory in the ordinary way is no matter of CUDA's.
            (Deallocator::Host, space) if space.is_plain_host() || space == Space::Unknown => {
                return None;
            }
            (Deallocator::Kernel, Space::DeviceHeap | Space::Unknown) => return None,
            (_, Space::DeviceHeap) => {
                return Some(Fault::new(call, FaultKind::HeapAccess(pointer_at_fault())));
            }
            (Deallocator::Device, Space::Device | Space::Managed) => true,
            (Deallocator::Pinned, Space::Pinned) => true,
            (_, space) => space == Space::Unknown,
        };
        let kind = match self.fate(block.id).filter(|_| pointer.is_exact) {
            _ if !fits => FaultKind::WrongDeallocator(pointer_at_fault(), by),
            _ if block.space != Space::Unknown && pointer.offset.is_some_and(|at| at != 0) => {
                FaultKind::InteriorFree(pointer_at_fault())
            }
            Some(Fate::Freed(first) | Fate::Queued(first, _)) if pointer.offset == Some(0) => {
                FaultKind::DoubleFree { pointer: pointer_at_fault(), first: Call::clone(first) }
            }
            Some(Fate::Reset(reset)) => {
                FaultKind::UseAfterReset { pointer: pointer_at_fault(), reset: Call::clone(reset) }
            }
            _ if pointer.is_exact && pointer.offset == Some(0) => {
                let call = Rc::new(call.clone());
                self.set_fate(
                    block,
                    self.stream
                        .map_or(Fate::Freed(call.clone()), |stream| Fate::Queued(call, stream)),
                );
                return None;
            }
            _ => {
                self.doubt(block);
                return None;
            }
        };
        // The refusal is the finding; that the block then stays allocated is not a second one.
        self.doubt(block);
        Some(Fault::new(call, kind))
    }

    pub fn copy(&self, to: &Operand, from: &Operand, call: &Call) -> Option<Fault> {
        if to.bytes == Some(0) {
            return None;
        }
        let ends = [(to, Role::Destination, from), (from, Role::Source, to)];
        let ends = ends.into_iter().filter_map(|end| Some((end.0.pointer.as_ref()?, end)));
        let misplaced = ends.clone().find_map(|(pointer, (end, role, other))| {
            if pointer.block.space == Space::DeviceHeap {
                return Some(FaultKind::HeapAccess(pointer.clone()));
            }
            self.stale(pointer).or_else(|| self.misdirected(pointer, end.side, role, other))
        });
        let overrun =
            || ends.clone().find_map(|(at, (end, role, _))| overrun(at, role, end.bytes?));
        misplaced.or_else(overrun).map(|kind| Fault::new(call, kind))
    }

    /// `cudaMemset`, which unlike a copy accepts the device heap.
    pub fn fill(&self, pointer: &Pointer, bytes: Option<u64>, call: &Call) -> Option<Fault> {
        if pointer.block.space == Space::DeviceHeap || bytes == Some(0) {
            return None;
        }
        let to = Operand { pointer: Some(pointer.clone()), side: Side::Device, bytes };
        self.copy(&to, &Operand { pointer: None, side: Side::Either, bytes }, call)
    }

    /// Whether host code may read or write through the pointer.
    pub fn host_access(&self, pointer: &Pointer) -> Option<FaultKind> {
        match pointer.block.space {
            _ if self.is_open_to_all(&pointer.block) => None,
            Space::Device | Space::Variable => {
                Some(FaultKind::DevicePointerOnHost(pointer.clone()))
            }
            Space::DeviceHeap => Some(FaultKind::HeapAccess(pointer.clone())),
            Space::Symbol => Some(misused(pointer, SymbolMisuse::HostAccess)),
            _ => self.stale(pointer),
        }
    }

    /// Whether a kernel may read or write through the pointer.
    pub fn kernel_access(&self, pointer: &Pointer) -> Option<FaultKind> {
        match pointer.block.space {
            _ if self.is_open_to_all(&pointer.block) => None,
            space if space.is_plain_host() => Some(FaultKind::HostPointerInKernel(pointer.clone())),
            Space::Symbol => Some(misused(pointer, SymbolMisuse::SymbolAsPointer)),
            _ => self.stale(pointer),
        }
    }

    /// Whether the pointer's block has ended.
    pub fn stale(&self, pointer: &Pointer) -> Option<FaultKind> {
        let pointer_at_fault = || pointer.clone();
        match self.fate(pointer.block.id).filter(|_| pointer.is_exact)? {
            Fate::Queued(_, stream) if self.stream.is_some_and(|own| own != *stream) => None,
            Fate::Freed(call) | Fate::Queued(call, _) => Some(FaultKind::UseAfterFree {
                pointer: pointer_at_fault(),
                freed: Call::clone(call),
            }),
            Fate::Reset(call) => Some(FaultKind::UseAfterReset {
                pointer: pointer_at_fault(),
                reset: Call::clone(call),
            }),
            _ => None,
        }
    }

    /// CUDA goes by the address when a kind says "host" for device memory, so that is no fault.
    fn misdirected(
        &self,
        at: &Pointer,
        side: Side,
        role: Role,
        other: &Operand,
    ) -> Option<FaultKind> {
        match at.block.space {
            _ if self.is_open_to_all(&at.block) => None,
            Space::Symbol => Some(misused(at, SymbolMisuse::SymbolAsPointer)),
            space if space.is_plain_host() && side == Side::Device => {
                let other = other.pointer.as_ref().map(|other| other.block.space);
                Some(FaultKind::Direction { pointer: at.clone(), role, other })
            }
            _ => None,
        }
    }
}

fn overrun(pointer: &Pointer, role: Role, bytes: u64) -> Option<FaultKind> {
    let size = pointer.block.bytes.filter(|_| pointer.is_exact)?;
    let start = u64::try_from(pointer.offset.unwrap_or(0)).ok()?;
    (start.saturating_add(bytes) > size).then(|| FaultKind::Overrun {
        pointer: pointer.clone(),
        role,
        bytes,
    })
}

fn misused(pointer: &Pointer, misuse: SymbolMisuse) -> FaultKind {
    let name = pointer.block.origin.as_ref().map(|declared| declared.name.clone());
    FaultKind::Symbol { misuse, written: name.unwrap_or_else(|| "the variable".into()) }
}
