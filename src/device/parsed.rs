//! One parsed function, cut into blocks.

use crate::flow::Blocks;
use crate::ptx::{Base, Body, Function, Instruction, Module, Op, Space, Variable};

pub struct Parsed<'a> {
    pub module: &'a Module<'a>,
    pub function: &'a Function<'a>,
    pub body: &'a Body<'a>,
    pub blocks: Blocks,
}

impl<'a> Parsed<'a> {
    /// Whether a generic address in it may be of shared or local memory.
    pub fn has_generic_pointers(&self) -> bool {
        let exposes = |instruction: &Instruction| match instruction.op() {
            Op::Cvta => matches!(instruction.mnemonic.space, Space::Shared | Space::Local),
            op => op == Op::Call,
        };
        !self.function.is_kernel || self.body.instructions.iter().any(exposes)
    }

    /// The variable that an operand names, of the body or of the module.
    pub fn variable(&self, base: Base) -> Option<&'a Variable<'a>> {
        match base {
            Base::Variable(index) => Some(&self.body.variables[index as usize]),
            Base::Global(index) => Some(&self.module.globals[index as usize]),
            _ => None,
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = (usize, &'a Instruction<'a>)> + use<'a> {
        self.body.instructions.iter().enumerate()
    }
}
