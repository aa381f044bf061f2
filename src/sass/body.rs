//! What is kept of a function's instructions.

use std::sync::Arc;

use crate::model::{InstructionClass, InstructionMix};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    /// Code in the same section.
    At(u32),
    Named(Arc<str>),
    /// An address in a register: a function pointer, or a function of the runtime.
    Pointer,
    /// An address that the linker or the loader fills in.
    Unresolved,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    Branch(u32),
    /// To one of the places that the function's jump tables give for this instruction.
    Jump,
    Call(Callee),
    Return,
    Exit,
    LocalLoad(u8),
    LocalStore(u8),
    /// Lowers the stack pointer by this many bytes.
    Reserve(u32),
    /// Moves the stack pointer by an amount known only at run time.
    Alloca,
    Wgmma,
    /// Waits until no `wgmma` is running.
    AwaitWgmmas,
    /// `setmaxnreg`.
    TradeRegisters,
}

/// An instruction that bears on control flow or the stack, or on a warpgroup's pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// In bytes from the start of the section.
    pub offset: u32,
    pub op: Op,
    pub is_conditional: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub mix: InstructionMix,
    /// By offset.
    pub events: Vec<Event>,
    /// Where the padding starts.
    pub end: u32,
    /// The largest constant that is added to an address in shared memory.
    pub highest_shared_offset: u32,
}

impl Body {
    pub fn push(&mut self, class: InstructionClass, offset: u32, op: Option<(Op, bool)>) {
        self.mix.count(class);
        self.events.extend(op.map(|(op, is_conditional)| Event { offset, op, is_conditional }));
    }

    /// Names the callee of the call at `offset`, if there is one that lacks a name.
    pub fn resolve(&mut self, offset: u32, name: impl FnOnce() -> Option<Arc<str>>) {
        if let Ok(index) = self.events.binary_search_by_key(&offset, |event| event.offset)
            && let Op::Call(callee @ (Callee::Unresolved | Callee::Pointer)) =
                &mut self.events[index].op
            && let Some(name) = name()
        {
            *callee = Callee::Named(name);
        }
    }
}
