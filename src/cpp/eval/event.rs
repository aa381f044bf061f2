//! What the evaluator and the models tell whoever is watching.

use super::{BlockId, Evaluator, Int, Pointer, Value};
use crate::cpp::sema::ir::{Body, Node};
use crate::cpp::sema::{Instance, Size};
use crate::cpp::syntax::ast::Name;
use crate::host::{Attribute, Stream};
use crate::model::host::{Call, Deallocator, Fault, Role};
use crate::model::{Kernel, Launch};
use crate::symbolic::Term;

pub trait Observer<'p> {
    /// It may ask the evaluator anything and build formulas, but must not change the path.
    fn observe(&mut self, event: &Event<'_, 'p>, evaluator: &mut Evaluator<'_, 'p>);
}

pub enum Event<'e, 'p> {
    /// A function's frame has been opened.
    Enter {
        function: &'p Instance<'p>,
        body: &'p Body<'p>,
    },
    /// A path is about to leave it, and its locals are still alive.
    Leave,
    /// Its frame has been closed. `kept` are its result, its object, and where its result was made.
    Return {
        function: &'p Instance<'p>,
        kept: [&'e Value<'p>; 3],
    },
    /// A `return`, `break` or `continue`, after the locals that it leaves have ended.
    Jump {
        result: &'e Value<'p>,
    },
    /// The path parts.
    Branch {
        condition: Term,
    },
    Recursion {
        depth: u64,
        is_certain: bool,
    },
    /// The steps ran out in it, or in a call around it. No path goes on from here.
    Unfinished {
        function: &'p Instance<'p>,
    },
    OutOfSteps {
        function: &'p Instance<'p>,
    },
    /// A call of host code took too many steps, and has been undone.
    CutShort {
        function: &'p Instance<'p>,
    },
    Undeclared {
        name: Name,
        block: BlockId,
    },
    /// A read or write of memory that is no variable of the running thread. For a class, `stored`
    /// is the address that it is copied from.
    Access {
        address: &'e Value<'p>,
        place: Node<'p>,
        stored: Option<&'e Value<'p>>,
    },
    /// A pointer is moved by so many elements.
    Offset {
        pointer: &'e Value<'p>,
        count: Term,
        stride: Size,
        node: Node<'p>,
    },
    /// Arithmetic or a conversion of 32 bits, whose exact result may not fit.
    MayWrap {
        whole: Term,
        node: Node<'p>,
    },
    /// Two integers are multiplied.
    Product {
        factors: [Int<'p>; 2],
        node: Node<'p>,
    },
    /// A kernel is about to store what it computes from the value that is there.
    Update {
        address: &'e Value<'p>,
        place: Node<'p>,
    },
    /// `atomicAdd` of a constant has given this result.
    Counted {
        result: Term,
        address: &'e Value<'p>,
        step: u64,
    },
    GridBarrier,
    /// A launch, or a call that is given a stream or could be, queues work.
    Queued {
        stream: Stream,
        call: &'e Call,
    },
    /// The host waits for a stream or the device.
    Waited,
    Torch(TorchEvent),
    /// Code that is out of view is called.
    Unseen {
        arguments: &'e [(Value<'p>, Node<'p>)],
        node: Node<'p>,
    },
    /// A function in view is called, and not run.
    Unfollowed,
    /// It has given a result for these arguments.
    Answer {
        result: Term,
        arguments: &'e [(Value<'p>, Node<'p>)],
    },
    /// `malloc` or `new` in a kernel, which gives null unless `succeeds`.
    HeapAllocation {
        block: BlockId,
        bytes: Option<Term>,
        succeeds: Term,
    },
    HeapFree {
        address: &'e Value<'p>,
    },
    Trap,

    /// A call of the runtime or driver API. `collects`: it takes the last error.
    ApiCall {
        name: &'e str,
        is_discarded: bool,
        collects: bool,
    },
    /// An attribute has been set on the kernel of this name, or on one that is not known.
    AttributeSet {
        kernel: Option<&'e std::sync::Arc<str>>,
        attribute: Attribute,
    },
    /// One of CUDA's allocators has given this block.
    Allocation {
        block: BlockId,
        /// The call's argument that takes the pointer, and where that led before.
        target: Node<'p>,
        replaced: Option<BlockId>,
    },
    /// A function is called to free this.
    Release {
        pointer: Node<'p>,
        address: &'e Value<'p>,
        by: Deallocator,
        call: &'e Call,
    },
    /// The call takes this number of bytes.
    Size {
        bytes: Int<'p>,
        call: &'e Call,
    },
    /// The call is given memory, and the host machine has found this fault in that or none.
    Use {
        pointers: &'e [Pointer],
        fault: Option<&'e Fault>,
    },
    /// One end of a copy or fill in which the host machine found no fault.
    Transfer {
        pointer: Pointer,
        bytes: Term,
        /// The expression that computed them.
        size: Option<Node<'p>>,
        role: Role,
        written: Node<'p>,
        call: &'e Call,
    },
    /// The program or its context is about to end.
    End,
    Launch(&'e Launched<'e, 'p>),
    /// The kernel of the last `Launch` has been run for any one thread.
    KernelEnd(&'e Launched<'e, 'p>),
}

/// What the model of PyTorch tells of.
#[derive(Clone, Copy)]
pub enum TorchEvent {
    /// Each with the block that describes a tensor.
    DataTaken(BlockId),
    LayoutLookedAt(BlockId),
    CurrentStream,
    DeviceSelected,
}

pub struct Launched<'e, 'p> {
    /// `None` if it is out of view.
    pub kernel: Option<&'p Instance<'p>>,
    pub record: &'e Kernel,
    /// With the sizes that are constants, and the settings that the host machine knew.
    pub launch: &'e Launch,
    pub sizes: &'e Sizes<'p>,
    pub arguments: &'e [(Value<'p>, Node<'p>)],
    pub call: &'e Call,
    /// Bytes of the device heap that were held before it.
    pub heap_held: u64,
    /// It is only being captured or added to a graph, or is made by another kernel.
    pub is_deferred: bool,
    /// False if its kernel has been run often enough from here.
    pub is_run: bool,
}

#[derive(Clone, Copy)]
pub struct Sizes<'p> {
    pub grid: [Int<'p>; 3],
    pub block: [Int<'p>; 3],
    pub shared: Int<'p>,
}

impl<'p> Sizes<'p> {
    pub fn all(&self) -> impl Iterator<Item = Int<'p>> + Clone {
        self.grid.into_iter().chain(self.block).chain([self.shared])
    }
}
