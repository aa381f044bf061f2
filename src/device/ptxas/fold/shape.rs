//! Results that take less room or work than their type says.

use super::super::class::{Class, Cost, is_wide};
use super::super::coalesce::VariableId;
use super::{Folded, Source, Step};
use crate::ptx::{Flag, Instruction, Op, Operand, Type};

impl Folded {
    pub(super) fn note_shape(
        &mut self,
        instruction: &Instruction,
        operands: &[Operand],
        step: &mut Step,
    ) {
        let mnemonic = instruction.mnemonic;
        if mnemonic.op == Op::Load {
            // Narrow values that arrive together stay packed, and one that is extended is a word.
            let bytes = mnemonic.ty.bytes().max(if mnemonic.lanes > 1 { 1 } else { 4 }) as u8;
            for slot in step.result_slots() {
                let value = &mut self.values[self.operands[slot] as usize];
                value.bytes = if value.writes == 1 && step.results >= mnemonic.lanes.into() {
                    bytes
                } else {
                    value.bytes
                };
            }
        }
        let [result] = self.operands[step.result_slots()] else { return };
        let is_single = self.value(result).writes == 1;
        if self.value(result).source == Source::Literal {
            step.cost = Cost::new(Class::Literal, 1);
        } else if step.cost.class == Class::Copy && step.has_literal {
            step.cost.class = Class::Initial;
        }
        let Some(&input) = self.operands[step.input_slots()].first() else { return };
        if matches!(mnemonic.op, Op::Add | Op::Or | Op::Xor)
            && mnemonic.ty.is_integer()
            && step.has_literal
            && is_single
        {
            let base = &mut self.values[input as usize];
            base.offsets = base.offsets.saturating_add(1);
            self.values[result as usize].is_offset = base.offsets > 1;
        }
        if mnemonic.op == Op::Add && mnemonic.ty.is_integer() && step.has_literal {
            if is_single && instruction.guard.is_none() {
                self.values[result as usize].offset_from = self.value(input).offset_from;
            }
        } else if (is_wide(mnemonic.ty) || mnemonic.is(Flag::Wide))
            && self.fits_word(instruction, operands, step)
            && is_single
        {
            self.values[result as usize].bytes = 4;
        }
    }

    /// Whether a 64-bit result can be kept as 32 bits until it is used. Lowers the step's size
    /// where a half is known.
    fn fits_word(&self, instruction: &Instruction, operands: &[Operand], step: &mut Step) -> bool {
        let mnemonic = instruction.mnemonic;
        let registers = &self.operands[step.input_slots()];
        let is_word = |register: &&VariableId| self.value(**register).bytes <= 4;
        let literal = operands.last().and_then(Operand::integer);
        let is_small = literal.is_some_and(|number| i32::try_from(number).is_ok());
        let words = registers.iter().take(2).filter(is_word).count() + usize::from(is_small);
        let (fits, size) = match mnemonic.op {
            _ if mnemonic.is(Flag::Wide) => (mnemonic.op == Op::Mul && step.has_literal, 1),
            Op::Cvt if mnemonic.source_ty.is_integer() && mnemonic.source_ty.bytes() <= 4 => {
                (true, matches!(mnemonic.source_ty, Type::Signed(_)).into())
            }
            Op::And if literal.is_some_and(|mask| u32::try_from(mask).is_ok()) => {
                (true, (literal != Some(u32::MAX.into())).into())
            }
            Op::Shl | Op::Shr if literal >= Some(32) => (true, (literal != Some(32)).into()),
            Op::Shl if words == 2 && is_small => (true, 2),
            Op::Or if words == 2 && !is_small => (false, 0),
            Op::Or | Op::Xor | Op::And if words > 0 => (false, 1),
            Op::Mul | Op::Mad if !mnemonic.is(Flag::High) => (false, [4, 3, 1][words.min(2)]),
            _ => return false,
        };
        step.cost.size = step.cost.size.min(size);
        fits
    }
}
