//! What the analyses find in a kernel and all that it calls.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{AccessCosts, Spills, Spot, ThreadFault};
use crate::source::Location;

/// A place in a kernel or in a function that it reaches.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// The symbol of the function that holds it.
    pub function: Arc<str>,
    pub location: Location,
}

#[derive(Clone, Debug, Default)]
pub struct Calls {
    /// A reachable call of each, if there is one.
    pub malloc: Option<Arc<Site>>,
    pub free: Option<Arc<Site>>,
    pub printf: Option<Arc<Site>>,
    pub recursion: Option<Arc<Recursion>>,
    /// Reachable functions whose bodies are out of view, sorted. The runtime's own are left out.
    pub unseen: Arc<[Arc<str>]>,
    /// It calls through a function pointer.
    pub indirect: bool,
}

/// The names of several sorted lists as one. Thousands of kernels may share a list, so it is not copied.
pub fn united<'l>(lists: impl IntoIterator<Item = &'l Arc<[Arc<str>]>>) -> Arc<[Arc<str>]> {
    let mut lists = Vec::from_iter(lists);
    lists.sort_by_key(|list| list.as_ptr());
    lists.dedup_by_key(|list| list.as_ptr());
    match lists[..] {
        [only] => only.clone(),
        _ => BTreeSet::from_iter(lists.into_iter().flat_map(|list| list.iter()))
            .into_iter()
            .cloned()
            .collect(),
    }
}

#[derive(Clone, Debug)]
pub struct Recursion {
    /// A call that closes the cycle.
    pub call: Site,
    /// The least stack that one level takes, if known.
    pub bytes_per_level: Option<u64>,
}

/// The call chain that needs the most stack.
#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// Outermost first. Of a longer chain, the [`Stack::MAX_FRAMES`] largest.
    pub frames: Vec<Arc<Frame>>,
    /// The number of functions on the chain.
    pub depth: u32,
    /// A reachable `alloca`, which takes stack that no figure shows.
    pub alloca: Option<Arc<Site>>,
}

impl Stack {
    pub const MAX_FRAMES: usize = 8;
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub function: Arc<str>,
    pub bytes: u64,
    /// Largest first.
    pub arrays: Vec<LocalArray>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalArray {
    pub name: Arc<str>,
    pub bytes: u64,
    pub declared: Location,
}

/// A local array that is indexed at run time, and so cannot live in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexedArray {
    pub array: LocalArray,
    /// Where the indexed part starts, when the compiler has merged several arrays into one.
    pub offset: u64,
    pub access: Site,
    /// The register that holds the index, and where it is computed.
    pub index: Option<(Arc<str>, Location)>,
}

/// A pointer from the device heap, stored where the host can read it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeapEscape {
    pub allocation: Site,
    pub store: Site,
    pub sink: Sink,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sink {
    /// Memory reached through this kernel parameter.
    Param(u32),
    /// A `__device__` variable, or memory reached through it.
    Variable(Arc<str>),
    /// Global memory by some other way.
    Global,
}

/// A pointer from the device heap that is used without a test for null.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UncheckedAllocation {
    pub allocation: Site,
    pub access: Site,
}

/// Single-precision values that are widened, computed with and narrowed again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Promotion {
    pub site: Site,
    /// The double-precision constant that causes it, as it would be written in source.
    pub literal: Option<String>,
}

/// What PTX can ask for, and ptxas leave out with no more than a line of information.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// A `wgmma` that starts while another is still running.
    WgmmaPipeline,
    Setmaxnreg,
}

/// A feature that the machine code lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dropped {
    pub feature: Feature,
    pub location: Location,
    /// As a build log names it.
    pub function: Option<Arc<str>>,
    /// In ptxas's words.
    pub cause: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMemoryFault {
    pub misuse: Misuse,
    pub location: Location,
    /// The instruction that it clashes with.
    pub other: Option<Location>,
    /// No guard can keep it from happening once the code is reached.
    pub is_certain: bool,
}

/// Of tensor memory, whose sizes are in columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misuse {
    BadSize(i64),
    Grows { from: i64, to: i64 },
    Exhausts { held: i64, asked: i64 },
    AfterRelinquish,
    NotReleased,
    PartlyReleased { taken: i64, released: i64 },
    MixedGroups,
}

/// Where register pressure is worst.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hotspot {
    pub site: Site,
    pub loop_depth: u32,
}

/// Live values by register class, in 32-bit registers; predicates one each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    pub predicates: u32,
    /// Values of 8 or 16 bits.
    pub narrow: u32,
    pub word: u32,
    /// Values of 64 bits or more.
    pub wide: u32,
}

impl Pressure {
    pub fn registers(self) -> u32 {
        self.narrow + self.word + self.wide
    }
}

/// Each list holds at most [`Hazards::MAX_EACH`] entries.
#[derive(Clone, Debug, Default)]
pub struct Hazards {
    pub heap_escapes: Vec<HeapEscape>,
    pub unchecked_allocations: Vec<UncheckedAllocation>,
    pub indexed_arrays: Vec<IndexedArray>,
    pub thread_faults: Vec<ThreadFault>,
    /// From source.
    pub promotions: Vec<Promotion>,
    pub peak_pressure: Option<(Pressure, Hotspot)>,
    /// From machine code: bytes of spill stores and loads at each loop depth, from 0.
    pub spill_bytes_by_depth: Vec<u64>,
    /// From machine code: the places that spill, those with the most instructions first.
    pub spill_places: Vec<(Spot, Spills)>,
    /// Of all places, listed or not.
    pub spill_instructions: u32,
    pub access_costs: AccessCosts,
    /// The first use of each in the kernel's own code.
    pub features: Vec<(Feature, Location)>,
    pub dropped: Vec<Dropped>,
    pub tensor_memory_faults: Vec<TensorMemoryFault>,
}

impl Hazards {
    pub const MAX_EACH: usize = 16;

    pub fn use_of(&self, feature: Feature) -> Option<&Location> {
        self.features.iter().find(|(own, _)| *own == feature).map(|(_, location)| location)
    }

    /// Which of the features that this PTX asks for its cubin lacks.
    pub fn dropped_from(&self, cubin: &Self) -> Vec<Dropped> {
        let is_dropped = |feature| match feature {
            Feature::WgmmaPipeline => cubin.dropped.iter().any(|own| own.feature == feature),
            Feature::Setmaxnreg => cubin.use_of(feature).is_none(),
        };
        let dropped = self.features.iter().filter(|(feature, _)| is_dropped(*feature)).cloned();
        dropped
            .map(|(feature, location)| Dropped { feature, location, function: None, cause: None })
            .collect()
    }

    /// Adds the entries that `list` lacks, while there is room.
    pub fn extend<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
        for entry in more {
            if list.len() < Self::MAX_EACH && !list.contains(entry) {
                list.push(entry.clone());
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionClass {
    /// Integer and single-precision arithmetic, moves, and all that is not listed.
    Other,
    Fp64,
    Tensor,
    GlobalMemory,
    SharedMemory,
    LocalMemory,
    /// Constants, parameters, textures and generic addresses.
    OtherMemory,
    Atomic,
    Barrier,
    Branch,
    Call,
}

impl InstructionClass {
    pub const ALL: [(Self, &'static str); 11] = [
        (Self::Other, "other"),
        (Self::Fp64, "fp64"),
        (Self::Tensor, "tensor"),
        (Self::GlobalMemory, "global_memory"),
        (Self::SharedMemory, "shared_memory"),
        (Self::LocalMemory, "local_memory"),
        (Self::OtherMemory, "other_memory"),
        (Self::Atomic, "atomic"),
        (Self::Barrier, "barrier"),
        (Self::Branch, "branch"),
        (Self::Call, "call"),
    ];
}

/// Instructions by class in the kernel's own code, without padding. All zero: not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InstructionMix([u32; InstructionClass::ALL.len()]);

impl InstructionMix {
    pub fn count(&mut self, class: InstructionClass) {
        self.0[class as usize] += 1;
    }

    pub fn of(&self, class: InstructionClass) -> u32 {
        self.0[class as usize]
    }

    pub fn total(&self) -> u64 {
        self.0.iter().copied().map(u64::from).sum()
    }
}
