//! Rewrites a function as the steps that are left once ptxas has folded what it can: copies, constant
//! offsets, dead code, and the values that it computes again or keeps outside the general registers.

mod demand;
mod fuse;
mod shape;
mod step;

use step::Demand;
pub use step::{Memory, Motion, Source, Step, Value};

use super::class::{Class, Cost};
use super::coalesce::{NONE, VariableId, Variables};
use super::predicate::Regions;
use crate::device::code::Code;
use crate::ptx::{Base, Flag, Instruction, Op, Operand, Space, Type};

pub struct Folded {
    pub steps: Vec<Step>,
    /// The variables that the steps write and read. An index here is called a slot.
    pub operands: Vec<VariableId>,
    /// By variable.
    pub values: Vec<Value>,
    /// How many of the body's variables are parameters in a constant bank.
    bank_params: usize,
    optimises: bool,
}

/// What an instruction's inputs have in common.
struct Inputs {
    source: Source,
    names_param: bool,
}

impl Folded {
    pub fn of(code: &Code, regions: &Regions) -> Self {
        let (function, body, optimises) = (code.function, code.body, !code.module.is_debug);
        let variables = Variables::of(code);
        let mut this = Self {
            steps: Vec::with_capacity(body.instructions.len()),
            operands: Vec::with_capacity(body.instructions.len() * 3),
            values: values(code, &variables, optimises),
            bank_params: if function.is_kernel { function.params.len() } else { 0 },
            optimises,
        };
        let reached = code.blocks.all().filter(|(block, _)| code.blocks.cfg.is_reachable(*block));
        for index in reached.flat_map(|(_, instructions)| instructions) {
            let instruction = &body.instructions[index];
            if !(optimises && this.folds(code, &variables, instruction)) {
                this.push(code, &variables, index as u32, regions.is_guarded[index]);
            }
        }
        if optimises {
            this.drop_unused();
            this.fuse(body);
        }
        this
    }

    pub fn value(&self, variable: VariableId) -> &Value {
        &self.values[variable as usize]
    }

    pub fn value_at(&self, slot: usize) -> &Value {
        self.value(self.operands[slot])
    }

    /// Takes a copy between variables that are each written once as another name for the first.
    /// The halves of a word are such copies too, because they are used where they are.
    fn folds(&mut self, code: &Code, variables: &Variables, instruction: &Instruction) -> bool {
        let (body, mnemonic) = (code.body, instruction.mnemonic);
        let (to, from) = (mnemonic.ty.bytes(), mnemonic.source_ty.bytes());
        let copies = match mnemonic.op {
            Op::Mov => to <= 4 || body.results(instruction).len() == 1,
            Op::Cvta => mnemonic.space == Space::Global,
            Op::Cvt => is_integer(instruction) && (to.max(2)..=to.max(4)).contains(&from),
            _ => false,
        };
        if !copies || instruction.guard.is_some() {
            return false;
        }
        let mut inputs = variables.inputs(code, instruction);
        let input = inputs.next().map(|it| it.1).filter(|it| *it != NONE);
        let (Some(input), None) = (input, inputs.next()) else { return false };
        let (original, copies) = (self.value(input).same_as, variables.written(code, instruction));
        if copies.clone().chain([original]).any(|variable| self.value(variable).writes != 1) {
            return false;
        }
        copies.for_each(|copy| self.values[copy as usize].same_as = original);
        true
    }

    fn push(&mut self, code: &Code, variables: &Variables, index: u32, is_guarded: bool) {
        let (body, instruction) = (code.body, &code.body.instructions[index as usize]);
        let mnemonic = instruction.mnemonic;
        let first = self.operands.len();
        self.operands.extend(variables.written(code, instruction));
        let results = self.operands.len() - first;
        let operands = body.inputs(instruction);
        let mut inputs = self.push_inputs(variables.inputs(code, instruction));
        if instruction.guard.is_some() || mnemonic.op == Op::Wgmma {
            self.push_kept_inputs(variables.guard(index), first..first + results);
            inputs.source = Source::Data;
        } else if is_guarded {
            self.push_kept_inputs(None, first..first + results);
        }
        let has_literal = match variables.inputs(code, instruction).last() {
            Some((last, NONE)) => matches!(last.base, Base::Integer | Base::Float),
            Some((_, last)) => self.value(self.value(last).same_as).source == Source::Literal,
            None => false,
        };
        let mut step = Step {
            instruction: index,
            first: first as u32,
            results: results as u16,
            inputs: u16::try_from(self.operands.len() - first - results).unwrap_or(u16::MAX),
            op: mnemonic.op,
            cost: Cost::of(instruction, has_literal),
            motion: Motion::of(instruction),
            has_literal,
            narrows: results == 1 && narrows(instruction),
            has_short_address: matches!(
                mnemonic.space,
                Space::Shared | Space::Local | Space::Const
            ) && operands
                .first()
                .is_some_and(|first| first.is_address && first.register().is_some()),
            has_absorbed: false,
        };
        if is_guarded && step.op == Op::Branch {
            step.cost = Cost::new(Class::Guard, instruction.guard.is_some().into());
        }
        let source = self.classify(instruction, operands, &inputs, &mut step);

        for slot in step.result_slots() {
            let value = &mut self.values[self.operands[slot] as usize];
            value.step = self.steps.len() as u32;

            if value.writes > 1 {
                value.demand = value.demand.max(Demand::LowHalf);
            } else if self.optimises {
                value.source = source;
            }
        }
        if self.optimises {
            self.note_shape(instruction, operands, &mut step);
        }
        self.steps.push(step);
    }

    fn push_inputs<'a>(
        &mut self,
        operands: impl Iterator<Item = (&'a Operand, VariableId)>,
    ) -> Inputs {
        let mut inputs = Inputs { source: Source::Literal, names_param: false };
        for (operand, named) in operands {
            match operand.base {
                Base::Register(_) if named != NONE => {
                    let same = self.value(named).same_as;
                    let variable =
                        if operand.is_address { self.value(same).offset_from } else { same };
                    self.operands.push(variable);
                    inputs.source = inputs.source.max(self.value(variable).source);
                }
                Base::Special(special) => inputs.source = inputs.source.max(Source::of(special)),
                Base::Variable(variable) => {
                    inputs.names_param |= (variable as usize) < self.bank_params
                }
                _ => {}
            }
        }
        inputs
    }

    /// A guarded write keeps the old value when it is skipped, and `wgmma` adds to it.
    fn push_kept_inputs(&mut self, guard: Option<VariableId>, results: std::ops::Range<usize>) {
        for slot in results {
            if self.value_at(slot).step != NONE {
                self.operands.push(self.operands[slot]);
            }
        }
        if let Some(predicate) = guard {
            self.operands.push(self.value(predicate).same_as);
        }
    }

    /// Where the step's results come from, which can change its class.
    fn classify(
        &self,
        instruction: &Instruction,
        operands: &[Operand],
        inputs: &Inputs,
        step: &mut Step,
    ) -> Source {
        let mnemonic = instruction.mnemonic;
        let reads_param = inputs.names_param || (self.bank_params > 0 && step.inputs > 0);
        let in_bank =
            mnemonic.space == Space::Const || (mnemonic.space == Space::Param && reads_param);
        if mnemonic.op == Op::Load && in_bank && inputs.source <= Source::Bank {
            (step.motion, step.cost.class) = (Motion::Free, Class::Bank);
            return Source::Bank;
        }
        if mnemonic.op == Op::Mov {
            if step.results > 1 || operands.len() > 1 {
                step.cost = Cost::new(Class::Pack, u8::from(mnemonic.ty.bytes() <= 4));
            } else if operands.iter().any(|operand| matches!(operand.base, Base::Special(_))) {
                step.cost.class =
                    if inputs.source == Source::Bank { Class::Bank } else { Class::Special };
            }
            return inputs.source;
        }
        // Uniform registers, and computing a value again, are for short integer arithmetic.
        let is_simple =
            (is_integer(instruction) || mnemonic.ty == Type::Pred) && step.cost.size <= 4;
        match inputs.source {
            _ if step.motion != Motion::Free => Source::Data,
            Source::Literal => Source::Literal,
            source if is_simple => source.max(Source::Uniform),
            _ => Source::Data,
        }
    }
}

fn values(code: &Code, variables: &Variables, optimises: bool) -> Vec<Value> {
    let unwritten = (0..).zip(&variables.all).map(|(id, variable)| {
        let words = code.body.registers.get(variable.register as usize).map_or(0, |it| it.words());
        let is_needed = variable.is_passed || !optimises;
        Value {
            same_as: id,
            offset_from: id,
            step: NONE,
            writes: if variable.is_passed { 2 } else { 0 },
            uses: 0,
            source: Source::Data,
            varies: variable.varies,
            is_offset: false,
            offsets: 0,
            demand: if is_needed { Demand::Whole } else { Demand::Nothing },
            bytes: u8::try_from(words * 4).unwrap_or(u8::MAX),
            words: u8::try_from(words).unwrap_or(u8::MAX),
        }
    });
    let mut values: Vec<Value> = unwritten.collect();
    for variable in code.body.instructions.iter().flat_map(|it| variables.written(code, it)) {
        let value = &mut values[variable as usize];
        value.writes = value.writes.saturating_add(1);
    }
    values
}

fn is_integer(instruction: &Instruction) -> bool {
    instruction.mnemonic.ty.is_integer() && instruction.mnemonic.source_ty.is_integer()
}

fn narrows(instruction: &Instruction) -> bool {
    use Op::*;
    matches!(instruction.op(), Mov | Add | Sub | Mul | Mad | Shl | And | Or | Xor | Selp | Cvt)
        && is_integer(instruction)
        && !instruction.mnemonic.is(Flag::High)
}
