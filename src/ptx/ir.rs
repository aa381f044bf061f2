//! A function's body, with every name resolved to an index.

use super::{Mnemonic, Op, Relation, Space, Type, Variable};
use crate::source::Span;

/// Registers are numbered densely, in order of first use.
pub type RegisterId = u32;

#[derive(Clone, Debug)]
pub struct Register<'a> {
    pub name: &'a str,
    pub ty: Type,
    /// 1, or the width of a vector register.
    pub lanes: u8,
}

impl Register<'_> {
    /// The 32-bit registers that it fills; none for a predicate.
    pub fn words(&self) -> u32 {
        if self.ty == Type::Pred { 0 } else { self.ty.bytes().div_ceil(4) * u32::from(self.lanes) }
    }
}

/// A register that the hardware fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    /// `%tid.x` is `ThreadIndex(0)`.
    ThreadIndex(u8),
    BlockIndex(u8),
    BlockSize(u8),
    GridSize(u8),
    Lane,
    Warp,
    /// `%lanemask_lt` and so on: the lanes that stand in this relation to the thread's own.
    LaneMask(Relation),
    /// Clocks and counters.
    Volatile,
    /// Any other, the same for a whole block.
    Uniform,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Register(RegisterId),
    /// The value is [`Operand::number`].
    Integer,
    /// [`Operand::number`] holds the bits of an `f64`.
    Float,
    Special(Special),
    /// An index into [`Body::variables`].
    Variable(u32),
    /// An index into [`super::Module::globals`].
    Global(u32),
    /// An index into [`super::Module::functions`], aliases resolved.
    Function(u32),
    /// An index into [`Body::labels`].
    Label(u32),
    /// An index into [`Body::undeclared`].
    Undeclared(u32),
    /// `_`.
    Sink,
}

/// One value of an instruction. `{a, b}` and `p|q` are two operands with the same position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub base: Base,
    /// A constant's value, or the offset added to the base.
    pub number: i64,
    /// Its place in the comma-separated list, from 0. For a call, see [`call`].
    pub position: u8,
    /// It stands in square brackets.
    pub is_address: bool,
    /// It names only a part of its register, as `v.x` does.
    pub is_partial: bool,
    pub is_negated: bool,
}

/// The positions of a call's operands, whichever of them are written out.
pub mod call {
    pub const RESULTS: u8 = 0;
    pub const CALLEE: u8 = 1;
    pub const ARGUMENTS: u8 = 2;
    /// The prototype, target list or table of an indirect call.
    pub const TARGETS: u8 = 3;
}

impl Operand {
    pub fn register(&self) -> Option<RegisterId> {
        if let Base::Register(register) = self.base { Some(register) } else { None }
    }

    pub fn integer(&self) -> Option<i64> {
        (self.base == Base::Integer).then_some(self.number)
    }

    pub fn float(&self) -> Option<f64> {
        (self.base == Base::Float).then(|| f64::from_bits(self.number as u64))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub predicate: RegisterId,
    pub is_negated: bool,
}

#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    /// The opcode with its modifiers, as written.
    pub text: &'a str,
    pub mnemonic: Mnemonic,
    pub guard: Option<Guard>,
    pub span: Span,
    pub(super) first_operand: u32,
    pub(super) operand_count: u16,
    /// How many of the operands, from the first, are written.
    pub(super) written: u16,
}

impl Instruction<'_> {
    pub fn op(&self) -> Op {
        self.mnemonic.op
    }

    /// Without its modifiers.
    pub fn opcode(&self) -> &str {
        self.text.split('.').next().unwrap_or_default().trim_end()
    }

    /// Where its operands lie among all those of the body, for a table beside them.
    pub fn operand_range(&self) -> std::ops::Range<usize> {
        self.first_operand as usize..self.first_operand as usize + usize::from(self.operand_count)
    }

    /// Whether it has this modifier, given without the dot.
    pub fn has(&self, modifier: &str) -> bool {
        self.text
            .as_bytes()
            .split(|byte| *byte == b'.')
            .skip(1)
            .any(|part| part.trim_ascii() == modifier.as_bytes())
    }
}

#[derive(Clone, Debug)]
pub enum LabelKind {
    /// Before this instruction; one past the last at the end of the body.
    Code(u32),
    /// `.branchtargets`: indices of labels.
    Branches(Vec<u32>),
    /// `.calltargets`: indices of functions.
    Calls(Vec<u32>),
    /// `.callprototype`, with the sizes of its results and then its parameters.
    Prototype(super::Signature),
    /// Used but never defined, which was reported.
    Undefined,
}

#[derive(Clone, Debug)]
pub struct Label<'a> {
    pub name: std::borrow::Cow<'a, str>,
    pub kind: LabelKind,
    pub span: Span,
}

/// A place in the source that the code was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loc {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A `.loc`, which holds from `first_instruction` until the next.
#[derive(Clone, Copy, Debug)]
pub struct LineEntry {
    pub first_instruction: u32,
    pub at: Loc,
    pub inlined_at: Option<Loc>,
}

#[derive(Clone, Debug, Default)]
pub struct Body<'a> {
    pub instructions: Vec<Instruction<'a>>,
    pub(super) operands: Vec<Operand>,
    /// Only those that are used, however many were declared.
    pub registers: Vec<Register<'a>>,
    /// The function's results, then its parameters, then all else that is no register.
    pub variables: Vec<Variable<'a>>,
    /// The register of each result and parameter, if it is declared `.reg`.
    pub signature_registers: Vec<Option<RegisterId>>,
    pub labels: Vec<Label<'a>>,
    /// Names that nothing declares, such as OptiX's intrinsics.
    pub undeclared: Vec<&'a str>,
    pub lines: Vec<LineEntry>,
    /// The instruction after each `.pragma "nounroll"`.
    pub no_unroll: Vec<u32>,
}

impl<'a> Body<'a> {
    pub fn operands(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.first_operand as usize..]
            [..usize::from(instruction.operand_count)]
    }

    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    /// The operands that it writes.
    pub fn results(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands(instruction)[..usize::from(instruction.written)]
    }

    /// The other operands, the address of a store among them.
    pub fn inputs(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands(instruction)[usize::from(instruction.written)..]
    }

    pub fn at(&self, instruction: &Instruction, position: u8) -> impl Iterator<Item = &Operand> {
        self.operands(instruction).iter().filter(move |operand| operand.position == position)
    }

    /// The first operand in square brackets.
    pub fn address(&self, instruction: &Instruction) -> Option<&Operand> {
        self.operands(instruction).iter().find(|operand| operand.is_address)
    }

    pub fn writes(&self, instruction: &Instruction) -> impl Iterator<Item = RegisterId> {
        self.results(instruction).iter().filter_map(Operand::register)
    }

    /// The registers that it reads: inputs, the guard, and the accumulators of `wgmma`.
    pub fn reads(&self, instruction: &Instruction) -> impl Iterator<Item = RegisterId> {
        let accumulates = instruction.op() == Op::Wgmma;
        let operands =
            if accumulates { self.operands(instruction) } else { self.inputs(instruction) };
        let guard = instruction.guard.map(|guard| guard.predicate);
        operands.iter().filter_map(Operand::register).chain(guard)
    }

    /// The registers whose old value it ends. A guarded or partial write ends none.
    pub fn kills(&self, instruction: &Instruction) -> impl Iterator<Item = RegisterId> {
        let results = if instruction.guard.is_some() { &[] } else { self.results(instruction) };
        results.iter().filter(|result| !result.is_partial).filter_map(Operand::register)
    }

    pub fn variables_in(&self, space: Space) -> impl Iterator<Item = (u32, &Variable<'a>)> {
        (0..).zip(&self.variables).filter(move |(_, variable)| variable.space == space)
    }
}
