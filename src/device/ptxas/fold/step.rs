//! The steps and values of folded code.

use std::ops::Range;

use super::super::class::Cost;
use super::super::coalesce::VariableId;
use crate::ptx::{Flag, Instruction, Op, Space, Special};

/// What a value is computed from, cheapest to keep first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// Known when compiling, so part of the instruction that uses it.
    Literal,
    /// A parameter or constant, read from its bank by the instruction that uses it.
    Bank,
    /// The same in all threads, and so fit for a uniform register.
    Uniform,
    /// A function of the thread's index.
    Index,
    Data,
}

impl Source {
    pub(super) fn of(special: Special) -> Self {
        match special {
            Special::BlockSize(_) | Special::GridSize(_) => Self::Bank,
            Special::BlockIndex(_) | Special::Uniform => Self::Uniform,
            Special::ThreadIndex(_) | Special::Lane | Special::Warp | Special::LaneMask(_) => {
                Self::Index
            }
            Special::Volatile => Self::Data,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Demand {
    Nothing,
    LowHalf,
    Whole,
}

/// What is known of one variable.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// The variable that it is a copy of, or itself.
    pub(super) same_as: VariableId,
    /// The variable that it is a constant offset from, or itself.
    pub(super) offset_from: VariableId,
    /// The last step that writes it.
    pub step: u32,
    pub writes: u8,
    pub(super) uses: u8,
    pub source: Source,
    /// It differs between threads.
    pub varies: bool,
    /// One of several that differ from one value by literals, and so are cheap to compute again.
    pub(super) is_offset: bool,
    /// How many values differ from it so.
    pub(super) offsets: u8,
    pub(super) demand: Demand,
    /// The bytes of general registers that it fills.
    pub bytes: u8,
    /// Of its type; none for a predicate.
    pub words: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Global,
    Shared,
    /// With constant memory, which is as quick.
    Local,
    /// Global memory that the kernel never writes.
    ReadOnly,
}

impl Memory {
    pub const COUNT: usize = 4;

    pub fn is_far(self) -> bool {
        matches!(self, Self::Global | Self::ReadOnly)
    }
}

/// How far a step can be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Free,
    /// Up to a store that could change what it reads.
    Load(Memory),
    Store(Memory),
    /// It keeps its place among stores and other such steps.
    Pinned,
    /// No load crosses it either.
    Fence,
}

impl Motion {
    pub(super) fn of(instruction: &Instruction) -> Self {
        let (mnemonic, text) = (instruction.mnemonic, instruction.text);
        let memory = match mnemonic.space {
            _ if mnemonic.is(Flag::ReadOnly) => Memory::ReadOnly,
            Space::Shared => Memory::Shared,
            Space::Local | Space::Const => Memory::Local,
            _ => Memory::Global,
        };
        let is_ordered = mnemonic.space == Space::Param || mnemonic.is(Flag::Ordered);
        match mnemonic.op {
            Op::Load | Op::Store if is_ordered => Self::Pinned,
            Op::Load => Self::Load(memory),
            Op::MatrixMove if text.starts_with("ld") || text.starts_with("wmma.l") => {
                Self::Load(memory)
            }
            Op::Texture if text.starts_with('t') => Self::Load(Memory::ReadOnly),
            Op::Store | Op::Atom | Op::Red | Op::Copy | Op::MatrixMove | Op::Texture => {
                Self::Store(memory)
            }
            Op::Barrier | Op::Fence | Op::Mbarrier | Op::Call | Op::Wgmma | Op::Tcgen05 => {
                Self::Fence
            }
            Op::Shfl | Op::Vote | Op::Branch | Op::BranchTable | Op::Ret | Op::Exit => Self::Pinned,
            Op::Trap | Op::Alloca | Op::SetMaxRegisters | Op::Effect | Op::Other => Self::Pinned,
            Op::Add | Op::Sub | Op::Mad | Op::Arithmetic if uses_carry(text) => Self::Pinned,
            _ => Self::Free,
        }
    }
}

/// `add.cc`, `addc`, `mad.lo.cc` and so on, which a flag that is no operand ties together.
fn uses_carry(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [b'a' | b's' | b'm', _, _, b'c', ..]
            | [_, _, _, b'.', b'c', b'c', ..]
            | [_, _, _, _, _, _, b'.', b'c', b'c', ..]
    )
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub instruction: u32,
    /// Its results, then its inputs, start at this slot of the operands.
    pub(super) first: u32,
    pub(super) results: u16,
    pub(super) inputs: u16,
    pub op: Op,
    pub cost: Cost,
    pub motion: Motion,
    /// Its last input is a literal.
    pub has_literal: bool,
    /// Only the low halves of its inputs matter if only the low half of its result does.
    pub(super) narrows: bool,
    /// Its first input is an address of 32 bits, however it is declared.
    pub(super) has_short_address: bool,
    /// Another step has become a part of it.
    pub(super) has_absorbed: bool,
}

impl Step {
    pub fn result_slots(&self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.results)
    }

    pub fn input_slots(&self) -> Range<usize> {
        let start = self.result_slots().end;
        start..start + usize::from(self.inputs)
    }

    pub(super) fn has_effect(&self) -> bool {
        !matches!(self.motion, Motion::Free | Motion::Load(_))
    }
}
