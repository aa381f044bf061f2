//! Rewrites a body as the steps that are left once ptxas has folded what it can.

mod demand;
mod fuse;
mod shape;
mod step;

use step::Demand;
pub use step::{Memory, Motion, NONE, Source, Step, Value};

use super::class::{Class, Cost};
use crate::ptx::{Base, Body, Flag, Function, Instruction, Op, Operand, RegisterId, Space, Type};

pub struct Lowered {
    pub steps: Vec<Step>,
    /// The registers that the steps write and read. An index here is called a slot.
    pub operands: Vec<RegisterId>,
    /// By register.
    pub values: Vec<Value>,
    /// How many of the body's variables are parameters in a constant bank.
    bank_params: usize,
    optimises: bool,
}

/// What an instruction's inputs have in common.
struct Inputs {
    source: Source,
    varies: bool,
    names_param: bool,
}

impl Lowered {
    pub fn of(function: &Function, body: &Body, optimises: bool) -> Self {
        let mut this = Self {
            steps: Vec::with_capacity(body.instructions.len()),
            operands: Vec::with_capacity(body.instructions.len() * 3),
            values: values(body, optimises),
            bank_params: if function.is_kernel { function.params.len() } else { 0 },
            optimises,
        };
        for (index, instruction) in (0..).zip(&body.instructions) {
            if !(optimises && this.folds(body, instruction)) {
                this.push(body, index, instruction);
            }
        }
        if optimises {
            this.drop_unused();
            this.fuse(body);
        }
        this
    }

    pub fn value(&self, register: RegisterId) -> &Value {
        &self.values[register as usize]
    }

    pub fn value_at(&self, slot: usize) -> &Value {
        self.value(self.operands[slot])
    }

    /// Takes a copy between registers that are each written once as another name for the first.
    /// The halves of a word are such copies too, because they are used where they are.
    fn folds(&mut self, body: &Body, instruction: &Instruction) -> bool {
        let mnemonic = instruction.mnemonic;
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
        let [Operand { base: Base::Register(input), .. }] = *body.inputs(instruction) else {
            return false;
        };
        let original = self.value(input).same_as;
        if body
            .writes(instruction)
            .chain([original])
            .any(|register| self.value(register).writes != 1)
        {
            return false;
        }
        body.writes(instruction).for_each(|copy| self.values[copy as usize].same_as = original);
        true
    }

    fn push(&mut self, body: &Body, index: u32, instruction: &Instruction) {
        let mnemonic = instruction.mnemonic;
        let first = self.operands.len();
        self.operands.extend(body.writes(instruction));
        let results = self.operands.len() - first;
        let operands = body.inputs(instruction);
        let mut inputs = self.push_inputs(operands);
        if instruction.guard.is_some() || mnemonic.op == Op::Wgmma {
            self.push_kept_inputs(instruction, first..first + results, &mut inputs);
        }
        let has_literal = operands.last().is_some_and(|last| match last.base {
            Base::Register(register) => {
                self.value(self.value(register).same_as).source == Source::Literal
            }
            base => matches!(base, Base::Integer | Base::Float),
        });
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
        let source = self.classify(instruction, operands, &inputs, &mut step);
        let varies =
            inputs.varies || matches!(step.motion, Motion::Store(_) | Motion::Load(Memory::Local));
        for slot in step.result_slots() {
            let value = &mut self.values[self.operands[slot] as usize];
            value.step = self.steps.len() as u32;
            value.varies |= varies;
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

    fn push_inputs(&mut self, operands: &[Operand]) -> Inputs {
        let mut inputs = Inputs { source: Source::Literal, varies: false, names_param: false };
        for operand in operands {
            match operand.base {
                Base::Register(named) => {
                    let same = self.value(named).same_as;
                    let register =
                        if operand.is_address { self.value(same).offset_from } else { same };
                    self.operands.push(register);
                    inputs.source = inputs.source.max(self.value(register).source);
                    inputs.varies |= self.value(register).varies;
                }
                Base::Special(special) => {
                    inputs.source = inputs.source.max(Source::of(special));
                    inputs.varies |= Source::of(special) == Source::Index;
                }
                Base::Variable(variable) => {
                    inputs.names_param |= (variable as usize) < self.bank_params
                }
                _ => {}
            }
        }
        inputs
    }

    /// A guarded write keeps the old value when it is skipped, and `wgmma` adds to it.
    fn push_kept_inputs(
        &mut self,
        instruction: &Instruction,
        results: std::ops::Range<usize>,
        inputs: &mut Inputs,
    ) {
        for slot in results {
            if self.value_at(slot).step != NONE {
                self.operands.push(self.operands[slot]);
            }
        }
        if let Some(guard) = instruction.guard {
            let predicate = self.value(guard.predicate).same_as;
            self.operands.push(predicate);
            inputs.varies |= self.value(predicate).varies;
        }
        inputs.source = Source::Data;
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

fn values(body: &Body, optimises: bool) -> Vec<Value> {
    let unwritten = (0..).zip(&body.registers).map(|(id, register)| Value {
        same_as: id,
        offset_from: id,
        step: NONE,
        writes: 0,
        uses: 0,
        source: Source::Data,
        varies: false,
        is_offset: false,
        offsets: 0,
        demand: if optimises { Demand::Nothing } else { Demand::Whole },
        bytes: u8::try_from(register.words() * 4).unwrap_or(u8::MAX),
    });
    let mut values: Vec<Value> = unwritten.collect();
    for register in body.instructions.iter().flat_map(|instruction| body.writes(instruction)) {
        let value = &mut values[register as usize];
        value.writes = value.writes.saturating_add(1);
    }
    // The caller writes or reads these.
    for &register in body.signature_registers.iter().flatten() {
        let value = &mut values[register as usize];
        (value.writes, value.demand) = (value.writes.max(2), Demand::Whole);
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
