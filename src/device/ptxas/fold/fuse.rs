//! Steps whose size depends on their neighbours.

use super::super::class::{Class, Cost, is_wide};
use super::super::coalesce::VariableId;
use super::{Folded, NONE, Step};
use crate::ptx::{Base, Body, Flag, Instruction, LabelKind, Op, Space};

/// A branch over this few instructions is a short one. Probe `guarded_size` gives 8 between the branch
/// and its target, and a sweep finds no difference between that and this.
const GUARDED_INSTRUCTIONS: u32 = 10;
/// Neighbouring accesses to shared memory merge up to this many bytes. Probe `merged_bytes`.
const VECTOR_BYTES: i64 = 16;
/// The instructions that sum a warp's operands and add them once. Probe `aggregated_atomic`.
const AGGREGATED_ATOMIC: u8 = 9;

#[derive(Default)]
struct Surroundings {
    /// The vectors of shared memory that were last accessed.
    vectors: [Option<(VariableId, i64)>; 4],
    /// Up to this instruction, some of a warp's threads may be elsewhere.
    diverged_until: u32,
    /// The operands of the last integer division.
    division: [Option<VariableId>; 2],
}

impl Folded {
    pub(super) fn fuse(&mut self, body: &Body) {
        let mut surroundings = Surroundings::default();
        for index in 0..self.steps.len() {
            for slot in self.steps[index].input_slots() {
                self.absorb(body, index, slot);
            }
            let step = &self.steps[index];
            let instruction = &body.instructions[step.instruction as usize];
            let class = self.class_among(&mut surroundings, body, instruction, step);
            let size = self.size_among(&mut surroundings, instruction, step);
            let cost = &mut self.steps[index].cost;
            (cost.class, cost.size) = (class, size);
        }
    }

    /// Makes an input's step a part of its user, as a multiplication is of an addition.
    fn absorb(&mut self, body: &Body, index: usize, slot: usize) {
        let (value, user) = (self.value_at(slot), &self.steps[index]);
        let Some(producer) = self.steps.get(value.step as usize) else { return };
        let is_float =
            matches!(producer.cost.class, Class::Float | Class::Double | Class::WideLiteral);
        let made = || body.instructions[producer.instruction as usize].mnemonic;
        let scales_index = producer.has_literal && user.op == Op::Add;
        // These are free for any number of users.
        let is_modifier = match producer.op {
            Op::Neg | Op::Not => true,
            Op::Abs => is_float,
            Op::Mul => scales_index && made().is(Flag::Wide),
            Op::Shl => scales_index && is_wide(made().ty),
            _ => false,
        };
        let joins = || match (producer.op, user.op) {
            (Op::Mul, Op::Add | Op::Sub) => !made().is(Flag::Rounded) && !made().is(Flag::High),
            (Op::Shl, Op::Add) => producer.has_literal,
            (Op::Add | Op::Sub, Op::Add | Op::Sub) => !is_float,
            (Op::And | Op::Or | Op::Xor | Op::Setp, Op::And | Op::Or | Op::Xor) => true,
            (Op::And, Op::Setp) => user.has_literal,
            (Op::Cvt, Op::Shl) => producer.cost.class == Class::Wide,
            _ => false,
        };
        let has_room = value.uses == 1 && !producer.has_absorbed && !user.has_absorbed;
        if value.writes != 1
            || producer.cost.class == Class::Literal
            || !(is_modifier || (has_room && joins()))
        {
            return;
        }
        let (producer_index, op, size) = (value.step as usize, producer.op, producer.cost.size);
        self.steps[producer_index].cost = Cost::new(Class::Fused, 1);
        let user = &mut self.steps[index];
        user.has_absorbed |= op == Op::Mul || !(is_modifier || op == Op::Cvt);
        if op == Op::Mul {
            user.cost.size = size;
        }
    }

    fn size_among(&self, around: &mut Surroundings, instruction: &Instruction, step: &Step) -> u8 {
        let (size, mut inputs) =
            (step.cost.size, step.input_slots().map(|slot| self.operands[slot]));
        match step.cost.class {
            // A quotient brings its remainder, and a divisor's reciprocal is computed once.
            Class::Division if instruction.mnemonic.ty.is_integer() => {
                let operands = [inputs.next(), inputs.next()];
                match std::mem::replace(&mut around.division, operands) {
                    last if last == operands => size.min(3),
                    [_, divisor] if divisor == operands[1] => size / 2,
                    _ => size,
                }
            }
            // A warp adds up what its threads would add at one address.
            Class::Atomic
                if size == 1 && instruction.mnemonic.ty.is_integer() && instruction.has("add") =>
            {
                if inputs.next().is_some_and(|address| self.value(address).varies) {
                    size
                } else {
                    AGGREGATED_ATOMIC
                }
            }
            _ => size,
        }
    }

    fn class_among(
        &self,
        around: &mut Surroundings,
        body: &Body,
        instruction: &Instruction,
        step: &Step,
    ) -> Class {
        let mnemonic = instruction.mnemonic;
        match step.cost.class {
            Class::Shared if mnemonic.lanes == 1 && mnemonic.space == Space::Shared => {
                let vector = body.address(instruction).map(|address| {
                    (address.register().unwrap_or(NONE), address.number.div_euclid(VECTOR_BYTES))
                });
                if around.vectors.contains(&vector) {
                    return Class::Adjacent;
                }
                around.vectors.rotate_right(1);
                around.vectors[0] = vector;
                Class::Shared
            }
            Class::Branch if step.op == Op::Branch => {
                let varies = step.input_slots().any(|slot| self.value_at(slot).varies);
                let target = target(body, instruction).unwrap_or(0);
                match target.checked_sub(step.instruction) {
                    Some(distance) if distance <= GUARDED_INSTRUCTIONS => Class::ShortBranch,
                    _ if !varies => Class::Branch,
                    _ if body
                        .instructions
                        .get(target as usize)
                        .is_none_or(|next| next.op() == Op::Ret) =>
                    {
                        Class::Branch
                    }
                    _ => {
                        around.diverged_until = around.diverged_until.max(target);
                        Class::DivergentBranch
                    }
                }
            }
            Class::Warp if !step.has_literal => Class::MaskedWarp,
            Class::Warp if step.instruction < around.diverged_until => Class::DivergentWarp,
            Class::Double
                if body
                    .inputs(instruction)
                    .iter()
                    .any(|input| input.base == Base::Float && input.number as u32 != 0) =>
            {
                Class::WideLiteral
            }
            class => class,
        }
    }
}

fn target(body: &Body, branch: &Instruction) -> Option<u32> {
    let Base::Label(label) = body.operands(branch).last()?.base else { return None };
    let LabelKind::Code(instruction) = body.labels[label as usize].kind else { return None };
    Some(instruction)
}
