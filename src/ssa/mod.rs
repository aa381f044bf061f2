//! A PTX function in static single assignment form.
//!
//! PTX assigns its registers many times. Here each write is a typed value of its own, with one
//! definition that dominates all its uses. The form is a table beside the [`Body`]: instructions stay
//! as they are, and each register operand is given its value. A guarded or partial write is followed
//! by a select of the new and the old value. Blocks that cannot be reached have no values.

mod build;
mod phis;
#[cfg(test)]
mod print;
#[cfg(test)]
mod tests;
mod uses;

use std::ops::Range;

pub use uses::{User, Uses};

use crate::flow::Dominators;
use crate::ptx::{Body, Instruction, Operand, RegisterId, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);

impl ValueId {
    /// What a register holds before it is written, and what stands for an operand that is none.
    pub const UNDEFINED: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Undefined,
    /// One that is passed in a register, by its place among [`Body::variables`].
    Parameter(u32),
    Result {
        instruction: u32,
    },
    /// `new` where the instruction's guard holds or its write reaches, and `old` elsewhere.
    Select {
        instruction: u32,
        new: ValueId,
        old: ValueId,
    },
    /// An index into [`Ssa::phis`].
    Phi(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub definition: Definition,
    pub ty: Type,
    /// The one that it was written to.
    pub register: RegisterId,
    pub block: u32,
}

/// The value of a register at the start of a block, by the way that control came.
#[derive(Clone, Debug)]
pub struct Phi {
    pub value: ValueId,
    /// With the block that each comes from, sorted by it. The function's start is [`ENTRY`].
    pub inputs: Vec<(u32, ValueId)>,
}

/// An operand, with the value that it reads if it is a register.
pub type Input<'b> = (&'b Operand, ValueId);

/// Stands for the predecessor of the first block.
pub const ENTRY: u32 = u32::MAX;

impl Phi {
    pub fn input(&self, from: u32) -> ValueId {
        let found = self.inputs.binary_search_by_key(&from, |input| input.0);
        found.map_or(ValueId::UNDEFINED, |index| self.inputs[index].1)
    }
}

#[derive(Clone, Debug)]
pub struct Ssa {
    pub values: Vec<Value>,
    /// Those of one block lie together. Each is used.
    pub phis: Vec<Phi>,
    /// Each parameter that is passed in a register, by its place among [`Body::variables`].
    pub parameters: Vec<(u32, ValueId)>,
    /// For results that are passed in registers: a block that may return, the result and its value.
    pub returned: Vec<(u32, u32, ValueId)>,
    pub dominators: Dominators,
    phi_ranges: Vec<Range<u32>>,
    /// Beside the body's operands, and beside its instructions.
    operands: Vec<ValueId>,
    guards: Vec<ValueId>,
}

impl Ssa {
    pub fn value(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        (0..self.values.len() as u32).map(ValueId)
    }

    pub fn phis_of(&self, block: u32) -> &[Phi] {
        let range = &self.phi_ranges[block as usize];
        &self.phis[range.start as usize..range.end as usize]
    }

    /// One for each of [`Body::operands`]: what it reads, or the new value that it writes.
    pub fn operands(&self, instruction: &Instruction) -> &[ValueId] {
        &self.operands[instruction.operand_range()]
    }

    pub fn results(&self, body: &Body, instruction: &Instruction) -> &[ValueId] {
        &self.operands(instruction)[..body.results(instruction).len()]
    }

    /// Each of [`Body::inputs`] with its value.
    pub fn inputs<'b>(
        &'b self,
        body: &'b Body,
        instruction: &Instruction,
    ) -> impl Iterator<Item = Input<'b>> + Clone + use<'b> {
        let values = &self.operands(instruction)[body.results(instruction).len()..];
        body.inputs(instruction).iter().zip(values.iter().copied())
    }

    /// The first input in square brackets.
    pub fn address<'b>(&'b self, body: &'b Body, instruction: &Instruction) -> Option<Input<'b>> {
        self.inputs(body, instruction).find(|(operand, _)| operand.is_address)
    }

    pub fn guard(&self, instruction: usize) -> ValueId {
        self.guards[instruction]
    }

    /// The select that follows a result, if its write is guarded or partial.
    pub fn select_after(&self, result: ValueId) -> Option<ValueId> {
        match self.values.get(result.index() + 1)?.definition {
            Definition::Select { new, .. } if new == result => Some(ValueId(result.0 + 1)),
            _ => None,
        }
    }

    /// The instruction that gives a value, whatever its guard.
    pub fn instruction_of(&self, id: ValueId) -> Option<usize> {
        match self.value(id).definition {
            Definition::Result { instruction } => Some(instruction as usize),
            _ => None,
        }
    }
}
