//! Gives the values that a phi or a guarded write joins one variable, as they will share a register.
//!
//! Any other write of a PTX register is a variable of its own, however often the name is reused.

use petgraph::unionfind::UnionFind;

use crate::device::code::{Code, Form};
use crate::device::values::Variation;
use crate::ptx::{Instruction, Op, Operand, RegisterId};
use crate::ssa::{Definition, ValueId};

pub type VariableId = u32;

/// Stands for an operand that is no register, or one that nothing has written.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub register: RegisterId,
    /// It differs between threads.
    pub varies: bool,
    /// The caller writes or reads it.
    pub is_passed: bool,
}

pub struct Variables {
    pub all: Vec<Variable>,
    /// Beside the body's operands, and beside its instructions.
    operands: Vec<VariableId>,
    guards: Vec<VariableId>,
}

impl Variables {
    pub fn of(code: &Code) -> Self {
        let mut is_passed = vec![false; code.body.registers.len()];
        code.body
            .signature_registers
            .iter()
            .flatten()
            .for_each(|&it| is_passed[it as usize] = true);
        match code.form() {
            Some(form) => Self::of_values(code, form, &is_passed),
            None => Self::of_registers(code, &is_passed),
        }
    }

    fn of_values(code: &Code, Form { ssa, values, .. }: &Form, is_passed: &[bool]) -> Self {
        let (body, webs) = (code.body, webs(code, ssa, is_passed));
        let each = ssa.values.iter().map(|value| Variable {
            register: value.register,
            varies: false,
            is_passed: is_passed.get(value.register as usize) == Some(&true),
        });
        let mut all: Vec<Variable> = each.collect();
        for id in ssa.ids() {
            all[webs[id.index()] as usize].varies |= values.variation(id).has(Variation::THREADS);
        }
        let variable = |id: ValueId| if id == ValueId::UNDEFINED { NONE } else { webs[id.index()] };
        let mut operands = vec![NONE; body.operand_count()];
        for instruction in &body.instructions {
            let slots = operands[instruction.operand_range()].iter_mut();
            slots.zip(ssa.operands(instruction)).for_each(|(slot, id)| *slot = variable(*id));
        }
        let guards = (0..body.instructions.len()).map(|index| variable(ssa.guard(index))).collect();
        Self { all, operands, guards }
    }

    /// For a function with too many branches to have values.
    fn of_registers(code: &Code, is_passed: &[bool]) -> Self {
        let body = code.body;
        let each = (0..).zip(is_passed);
        let all = each.map(|(register, &is_passed)| Variable { register, varies: true, is_passed });
        let mut operands = vec![NONE; body.operand_count()];
        for instruction in &body.instructions {
            let slots = operands[instruction.operand_range()].iter_mut();
            slots
                .zip(body.operands(instruction))
                .for_each(|(slot, it)| *slot = it.register().unwrap_or(NONE));
        }
        let guards = body.instructions.iter().map(|it| it.guard.map_or(NONE, |it| it.predicate));
        Self { all: all.collect(), operands, guards: guards.collect() }
    }

    pub fn written(
        &self,
        code: &Code,
        instruction: &Instruction,
    ) -> impl Iterator<Item = VariableId> + Clone + use<'_> {
        let results =
            &self.operands[instruction.operand_range()][..code.body.results(instruction).len()];
        results.iter().copied().filter(|&it| it != NONE)
    }

    /// Each input with its variable.
    pub fn inputs<'a>(
        &'a self,
        code: &Code<'a>,
        instruction: &Instruction,
    ) -> impl Iterator<Item = (&'a Operand, VariableId)> + use<'a> {
        let variables =
            &self.operands[instruction.operand_range()][code.body.results(instruction).len()..];
        code.body.inputs(instruction).iter().zip(variables.iter().copied())
    }

    pub fn guard(&self, instruction: u32) -> Option<VariableId> {
        Some(self.guards[instruction as usize]).filter(|&it| it != NONE)
    }
}

/// For each value, the one that stands for all that it is joined to.
fn webs(code: &Code, ssa: &crate::ssa::Ssa, is_passed: &[bool]) -> Vec<VariableId> {
    // `wgmma` adds to its registers where they are.
    let mut is_pinned = is_passed.to_vec();
    for (_, instruction) in code.instructions().filter(|(_, it)| it.op() == Op::Wgmma) {
        code.body.writes(instruction).for_each(|register| is_pinned[register as usize] = true);
    }
    let mut webs = UnionFind::<u32>::new(ssa.values.len());
    let mut join = |a: ValueId, b: ValueId| {
        if a != ValueId::UNDEFINED && b != ValueId::UNDEFINED {
            webs.union(a.index() as u32, b.index() as u32);
        }
    };
    let mut last_of_register = vec![ValueId::UNDEFINED; is_pinned.len()];
    for id in ssa.ids().skip(1) {
        let value = ssa.value(id);
        match value.definition {
            Definition::Select { new, old, .. } => {
                [new, old].into_iter().for_each(|it| join(id, it))
            }
            Definition::Phi(phi) => {
                ssa.phis[phi as usize].inputs.iter().for_each(|it| join(id, it.1))
            }
            _ => {}
        }
        if is_pinned[value.register as usize] {
            join(id, std::mem::replace(&mut last_of_register[value.register as usize], id));
        }
    }
    webs.into_labeling()
}
