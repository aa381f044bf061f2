//! Gives each read its value, in one walk down the dominator tree, and drops the phis that none needs.

use super::{Definition, ENTRY, Phi, Ssa, Value, ValueId, phis};
use crate::flow::{Blocks, Dominators};
use crate::ptx::{Body, Function, Op, RegisterId, Type};

/// Frontiers and phis can grow with the square of the code. No compiler's output comes near this.
const FREE_STEPS: usize = 1 << 20;
const STEPS_PER_INSTRUCTION: usize = 16;

struct Builder<'a> {
    body: &'a Body<'a>,
    ssa: Ssa,
    /// For each register, its value at the place that the walk has come to.
    current: Vec<ValueId>,
    /// What to put back when the walk leaves a block's subtree.
    replaced: Vec<(RegisterId, ValueId)>,
}

impl Ssa {
    /// `None` if the function would need more phis than linear time allows.
    pub fn of(function: &Function, body: &Body, blocks: &Blocks) -> Option<Self> {
        let dominators = Dominators::of(&blocks.cfg);
        let in_registers = (0..).zip(&body.signature_registers);
        let (results, parameters): (Vec<_>, Vec<_>) = in_registers
            .filter_map(|(index, register)| Some((index, (*register)?)))
            .partition(|&(index, _)| (index as usize) < function.results.len());
        let mut steps = FREE_STEPS + STEPS_PER_INSTRUCTION * body.instructions.len();
        let placed = phis::place(body, blocks, &dominators, &results, &mut steps)?;

        let order = dominators.preorder();
        let mut builder = Builder::new(body, blocks, dominators);
        for (index, register) in parameters {
            let value = builder.define(register, 0, Definition::Parameter(index));
            builder.current[register as usize] = value;
            builder.ssa.parameters.push((index, value));
        }
        builder.add_phis(&placed);
        if !order.is_empty() {
            builder.feed_phis(ENTRY, 0);
        }
        let mut open: Vec<(u32, usize)> = Vec::new();
        for block in order {
            let dominators = &builder.ssa.dominators;
            let mut kept = builder.replaced.len();
            while let Some((_, length)) = open.pop_if(|above| !dominators.dominates(above.0, block))
            {
                kept = length;
            }
            for (register, value) in builder.replaced.drain(kept..).rev() {
                builder.current[register as usize] = value;
            }
            open.push((block, kept));
            builder.rename(block, blocks, &results);
            for next in blocks.cfg.successors(block) {
                steps = steps.checked_sub(builder.feed_phis(block, next))?;
            }
        }
        builder.ssa.drop_unused_phis();
        Some(builder.ssa)
    }

    fn drop_unused_phis(&mut self) {
        if self.phis.is_empty() {
            return;
        }
        let mut is_used = vec![false; self.values.len()];
        let kept = self.values.iter().filter_map(|value| match value.definition {
            Definition::Select { old, .. } => Some(old),
            _ => None,
        });
        let read = self.operands.iter().chain(&self.guards).copied();
        let mut pending = Vec::new();
        for used in read.chain(kept).chain(self.returned.iter().map(|returned| returned.2)) {
            pending.push(used);
            while let Some(value) = pending.pop() {
                if let Definition::Phi(phi) = self.value(value).definition
                    && !std::mem::replace(&mut is_used[value.index()], true)
                {
                    pending.extend(self.phis[phi as usize].inputs.iter().map(|input| input.1));
                }
            }
        }
        self.phi_ranges.fill(0..0);
        for mut phi in std::mem::take(&mut self.phis) {
            let (value, index) = (&mut self.values[phi.value.index()], self.phis.len() as u32);
            if !is_used[phi.value.index()] {
                value.definition = Definition::Undefined;
                continue;
            }
            value.definition = Definition::Phi(index);
            extend(&mut self.phi_ranges[value.block as usize], index);
            phi.inputs.sort_unstable();
            phi.inputs.dedup();
            self.phis.push(phi);
        }
    }
}

fn extend(range: &mut std::ops::Range<u32>, index: u32) {
    *range = if range.start == range.end { index } else { range.start }..index + 1;
}

impl<'a> Builder<'a> {
    fn new(body: &'a Body<'a>, blocks: &Blocks, dominators: Dominators) -> Self {
        let mut values = Vec::with_capacity(body.instructions.len() + 1);
        values.push(Value {
            definition: Definition::Undefined,
            ty: Type::None,
            register: 0,
            block: 0,
        });
        let ssa = Ssa {
            values,
            phis: Vec::new(),
            parameters: Vec::new(),
            returned: Vec::new(),
            dominators,
            phi_ranges: vec![0..0; blocks.cfg.block_count() as usize],
            operands: vec![ValueId::UNDEFINED; body.operand_count()],
            guards: vec![ValueId::UNDEFINED; body.instructions.len()],
        };
        let current = vec![ValueId::UNDEFINED; body.registers.len()];
        Self { body, ssa, current, replaced: Vec::new() }
    }

    fn define(&mut self, register: RegisterId, block: u32, definition: Definition) -> ValueId {
        let ty = self.body.registers[register as usize].ty;
        self.ssa.values.push(Value { definition, ty, register, block });
        ValueId(self.ssa.values.len() as u32 - 1)
    }

    fn assign(&mut self, register: RegisterId, value: ValueId) {
        let old = std::mem::replace(&mut self.current[register as usize], value);
        self.replaced.push((register, old));
    }

    fn add_phis(&mut self, placed: &[(u32, RegisterId)]) {
        for (index, &(block, register)) in (0..).zip(placed) {
            let value = self.define(register, block, Definition::Phi(index));
            self.ssa.phis.push(Phi { value, inputs: Vec::new() });
            extend(&mut self.ssa.phi_ranges[block as usize], index);
        }
    }

    /// Gives the number of phis.
    fn feed_phis(&mut self, from: u32, to: u32) -> usize {
        let range = self.ssa.phi_ranges[to as usize].clone();
        for phi in &mut self.ssa.phis[range.start as usize..range.end as usize] {
            let register = self.ssa.values[phi.value.index()].register;
            phi.inputs.push((from, self.current[register as usize]));
        }
        range.len()
    }

    fn rename(&mut self, block: u32, blocks: &Blocks, results: &[(u32, RegisterId)]) {
        for phi in self.ssa.phi_ranges[block as usize].clone() {
            let value = self.ssa.phis[phi as usize].value;
            self.assign(self.ssa.value(value).register, value);
        }
        let (body, range) = (self.body, blocks.instructions(block));
        for (index, instruction) in range.clone().zip(&body.instructions[range.clone()]) {
            let (first, written) = (instruction.operand_range().start, body.results(instruction));
            for (slot, input) in (first + written.len()..).zip(body.inputs(instruction)) {
                if let Some(register) = input.register() {
                    self.ssa.operands[slot] = self.current[register as usize];
                }
            }
            if let Some(guard) = instruction.guard {
                self.ssa.guards[index] = self.current[guard.predicate as usize];
            }
            for (slot, result) in (first..).zip(written) {
                let Some(register) = result.register() else { continue };
                let (instruction, is_guarded) = (index as u32, instruction.guard.is_some());
                let mut new = self.define(register, block, Definition::Result { instruction });
                self.ssa.operands[slot] = new;
                if is_guarded || result.is_partial {
                    let old = self.current[register as usize];
                    new =
                        self.define(register, block, Definition::Select { instruction, new, old });
                }
                self.assign(register, new);
            }
        }
        if body.instructions[range.end - 1].op() == Op::Ret || range.end == body.instructions.len()
        {
            let returned = |&(index, register): &(u32, RegisterId)| {
                (block, index, self.current[register as usize])
            };
            self.ssa.returned.extend(results.iter().map(returned));
        }
    }
}
