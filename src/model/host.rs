//! What host code does, as far as the rules need to know.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Frontend, Kernel, Label, Launch, Status};
use crate::source::Location;

/// A launch found in source or in a trace, with all that is known of its kernel.
#[derive(Clone, Debug)]
pub struct LaunchSite {
    pub launch: Launch,
    pub kernel: Kernel,
}

/// What the host machine saw, from source or from a trace.
#[derive(Clone, Debug, Default)]
pub struct HostFacts {
    pub launches: Vec<LaunchSite>,
    pub faults: Vec<Fault>,
    /// The name and place of every kernel in source, whether or not it is there compiled too.
    pub definitions: Vec<(Arc<str>, Location)>,
    /// Each launch in source, with whether its block and grid are constants or formulas of inputs.
    pub sized: BTreeMap<Location, bool>,
}

impl HostFacts {
    pub fn append(&mut self, other: Self) {
        self.launches.extend(other.launches);
        self.faults.extend(other.faults);
        self.definitions.extend(other.definitions);
        for (at, is_sized) in other.sized {
            *self.sized.entry(at).or_default() |= is_sized;
        }
    }
}

/// One step of the program: a call, a launch (named for its kernel) or an access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub name: Arc<str>,
    pub location: Location,
    /// Where the function that holds it was called.
    pub caller: Option<Location>,
}

impl Call {
    pub fn new(name: impl Into<Arc<str>>, location: Location) -> Self {
        Self { name: name.into(), location, caller: None }
    }
}

/// What kind of memory a pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// A local variable of host code.
    Stack,
    /// A global or static variable of host code.
    Static,
    /// Pageable host memory: `malloc`, `new`, a container.
    Pageable,
    /// `cudaMallocHost` and the like.
    Pinned,
    /// `cudaMalloc` and the like.
    Device,
    Managed,
    /// `malloc` or `new` in a kernel.
    DeviceHeap,
    /// A `__device__` or `__constant__` variable, at its address on the device.
    Variable,
    /// What the name of such a variable means in host code.
    Symbol,
    Shared,
    /// `extern __shared__`.
    DynamicShared,
    /// A local variable of device code.
    Local,
    Unknown,
}

impl Space {
    /// Host memory that CUDA knows nothing of.
    pub fn is_plain_host(self) -> bool {
        matches!(self, Self::Stack | Self::Static | Self::Pageable)
    }

    /// From one of the host's CUDA allocators.
    pub fn is_cuda_allocation(self) -> bool {
        matches!(self, Self::Pinned | Self::Device | Self::Managed)
    }
}

/// An allocation or a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub id: u64,
    pub space: Space,
    pub bytes: Option<u64>,
    /// The call that allocated it, or the variable's name and declaration.
    pub origin: Option<Call>,
}

/// A pointer that is not null and of which something is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub block: Arc<Block>,
    pub offset: Option<i64>,
    /// False when `block` only stands for one of several in the same space.
    pub is_exact: bool,
    /// As the call spells it, or its address.
    pub written: Option<Arc<str>>,
    /// How it came here from its allocation.
    pub route: Vec<Label>,
}

impl Pointer {
    pub fn to(block: Arc<Block>, offset: Option<i64>) -> Self {
        Self { block, offset, is_exact: true, written: None, route: Vec::new() }
    }

    /// Of which only the space is known.
    pub fn somewhere_in(space: Space) -> Self {
        let block = Arc::new(Block { id: u64::MAX, space, bytes: None, origin: None });
        Self { is_exact: false, ..Self::to(block, None) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deallocator {
    /// `cudaFree`, `cudaFreeAsync`, `cuMemFree`.
    Device,
    /// `cudaFreeHost`, `cuMemFreeHost`.
    Pinned,
    /// `free` or `delete` in host code.
    Host,
    /// `free` or `delete` in device code.
    Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Stack,
    PrintfBuffer,
    Heap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Destination,
    Source,
}

/// A step that CUDA refuses, or that goes wrong later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub call: Call,
    pub kind: FaultKind,
    /// For a fault inside a launch: the kernel, and the access in it if that is known.
    pub kernel: Option<Arc<str>>,
    pub access: Option<Location>,
    /// The kernel's own call that leads to that access.
    pub through: Option<Location>,
    /// The run-time inputs that it takes, as in "when `n` is 65".
    pub witness: Option<String>,
    /// False if it rests on something that may not hold.
    pub is_certain: bool,
    /// Only a large input fails, or the program may well rely on its callers: it is a note.
    pub is_remote: bool,
}

/// What a kernel leaves of a fresh buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwritten {
    /// The bytes at its end that no thread reaches.
    Tail(u64),
    /// That of a thread which returns early.
    Exit,
    /// The cells that it adds to.
    Sum,
}

impl Fault {
    pub fn new(call: &Call, kind: FaultKind) -> Self {
        Self {
            call: call.clone(),
            kind,
            kernel: None,
            access: None,
            through: None,
            witness: None,
            is_certain: true,
            is_remote: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The host copies, frees or reads memory of the device heap.
    HeapAccess(Pointer),
    /// `usage` is the kernel's call of `malloc`, `free` or `printf`; `None` if it is out of view.
    LateLimit {
        limit: Limit,
        launch: Call,
        usage: Option<Call>,
    },
    WrongDeallocator(Pointer, Deallocator),
    InteriorFree(Pointer),
    DoubleFree {
        pointer: Pointer,
        first: Call,
    },
    UseAfterFree {
        pointer: Pointer,
        freed: Call,
    },
    UseAfterReset {
        pointer: Pointer,
        reset: Call,
    },
    /// The copy's kind says "device" for this host pointer. `other` is the other side's space.
    Direction {
        pointer: Pointer,
        role: Role,
        other: Option<Space>,
    },
    /// `bytes` from the pointer on do not fit in its block.
    Overrun {
        pointer: Pointer,
        role: Role,
        bytes: u64,
    },
    HostPointerInKernel(Pointer),
    DevicePointerOnHost(Pointer),
    Symbol {
        misuse: SymbolMisuse,
        written: Arc<str>,
    },
    SharedTooSmall {
        needed: u64,
        given: u64,
    },
    /// The host has changed the source of a copy that may not have run yet.
    Refilled {
        pointer: Pointer,
        queued: Call,
    },
    /// `threads` each hold `each` bytes, beside `held` from earlier launches.
    HeapExhausted {
        threads: u64,
        each: u64,
        /// `each` is the mean of sizes that differ.
        is_mean: bool,
        held: u64,
        heap: u64,
        is_default: bool,
    },
    /// The call's allocation is never freed. `repeat` is the loop or call that makes it again.
    Leak {
        block: Arc<Block>,
        repeat: Option<Location>,
        is_repeated: bool,
    },
    /// The call allocates a member that a function leaves, though it frees another at `sibling`.
    MemberLeak {
        member: Arc<str>,
        /// `None` for the destructor.
        function: Option<Arc<str>>,
        sibling: Location,
    },
    /// The call allocates a member that its method allocates `again`.
    Overwritten {
        member: Arc<str>,
        again: Location,
    },
    /// A size was `exact` by arithmetic, but became `wrapped` in a type of `bits`.
    SizeOverflow {
        expression: Label,
        exact: i128,
        wrapped: i128,
        bits: u32,
    },
    /// An allocation was asked for a negative size, converted to `size_t`.
    NegativeSize {
        bytes: u64,
    },
    /// `remainder` is the address modulo `alignment`.
    Misaligned {
        pointer: Pointer,
        alignment: u64,
        remainder: u64,
        accessed: Option<String>,
    },
    /// A running program's kernel has ended with this error. `leads` are the places to look at.
    Faulted {
        status: Status,
        cause: Option<String>,
        leads: Vec<Label>,
    },
    /// Nothing looks at the result of the call or launch.
    ResultIgnored {
        is_launch: bool,
    },
    /// A script's argument does not suit the kernel. `parameter` is as the kernel declares it.
    Argument {
        parameter: Option<String>,
        mismatch: Mismatch,
        frontend: Frontend,
    },
    /// Each run of the autotuner changes this parameter's buffer.
    TuningUpdates {
        parameter: String,
    },
    /// A count of bytes is multiplied by the size of an element again.
    SizeScaledTwice {
        first: Location,
        second: Location,
    },
    /// A kernel leaves part of a fresh buffer unwritten, which `used` then reads or returns.
    UnwrittenOutput {
        pointer: Pointer,
        part: Unwritten,
        used: Label,
    },
    /// Work that `queued` put on a stream may still use the buffer. Each says whether it writes.
    Race {
        pointer: Pointer,
        is_write: bool,
        is_host: bool,
        queued: Call,
        is_queued_write: bool,
    },
    /// A graph copies from or to host memory that has ended since `copy` was captured.
    CapturedBufferEnded {
        pointer: Pointer,
        copy: Call,
    },
    /// CUDA refuses the call during the capture that began at `began`.
    InCapture {
        began: Call,
        reason: CaptureRefusal,
    },
    /// Work goes to the default stream although the code has another, from `given`.
    DefaultStream {
        given: Label,
    },
    /// A stream or event that `created` made on one device is used while another is current.
    WrongDevice {
        what: &'static str,
        created: Call,
        its: u64,
        current: u64,
    },
    /// Entry points of a PyTorch extension lack a precaution. `sibling` has it; `others` lack it too.
    Unguarded {
        precaution: Precaution,
        tensor: Option<Arc<str>>,
        sibling: Option<Location>,
        others: Vec<Location>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureRefusal {
    /// A wait or query for work that is only being recorded.
    Waits,
    CapturedEvent,
    /// A call that only the relaxed mode allows.
    Unsafe,
    /// The legacy stream would wait for the captured one.
    LegacyStream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precaution {
    CurrentStream,
    DeviceGuard,
    Contiguity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolMisuse {
    /// `&symbol` where the symbol itself is wanted.
    AddressAsSymbol,
    /// `"symbol"`.
    NameAsSymbol,
    /// Something that is no `__device__` or `__constant__` variable.
    NotASymbol,
    /// A symbol where a device pointer is wanted.
    SymbolAsPointer,
    /// Host code reads or writes the variable itself.
    HostAccess,
}

/// Types have NumPy's names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch {
    Count {
        given: usize,
        wanted: usize,
    },
    Elements {
        given: String,
        wanted: String,
    },
    /// `is_pythons`: it is a plain number, and not NumPy's.
    Scalar {
        given: String,
        wanted: String,
        is_pythons: bool,
    },
    HostArray,
    ArrayForScalar,
}
