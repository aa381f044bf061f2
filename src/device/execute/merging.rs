//! The scalar accesses to shared memory that ptxas merges into one wide access.
//!
//! It does so where they have one base whose alignment it can prove, lie side by side, and have no
//! barrier or conflicting access between them.

use smallvec::SmallVec;

use super::outline::Effects;
use super::program::Routine;
use crate::device::code::{Code, Form};
use crate::ptx::{Base, Flag, Instruction, Op, Space};
use crate::ssa::{Definition, Input, ValueId};

const WIDTHS: [u32; 2] = [16, 8];
/// In bits. ptxas places the arrays itself.
const FULL_ALIGNMENT: u32 = 4;
/// How many instructions are looked through on each side, and followed back from an address.
const WINDOW: usize = 96;
const MAX_CHAIN: u32 = 64;

/// The wide access that an instruction is a part of.
#[derive(Clone, Copy)]
pub struct Merged {
    /// From the start of the wide access to the instruction's own address.
    pub skew: i64,
    pub bytes: u32,
}

pub fn merged(Routine { code, outline }: Routine, index: usize) -> Option<Merged> {
    let (form, own) = (code.form()?, &code.body.instructions[index]);
    let bytes = own.mnemonic.ty.bytes();
    let address = scalar_address(code, form, own).filter(|_| matches!(bytes, 4 | 8))?;
    let is_like =
        |other: &Instruction| other.op() == own.op() && other.mnemonic.space == Space::Shared;
    let is_passed = |&other: &usize| {
        let stops = Effects::SYNCHRONISES
            | if own.op() == Op::Load { Effects::WRITES_SHARED } else { Effects::SHARED };
        is_like(&code.body.instructions[other]) || !outline.effects(other).has(stops)
    };
    let block = code.blocks.instructions(code.blocks.containing(index));
    let before = (block.start..index).rev().take(WINDOW).take_while(is_passed);
    let after = (index..block.end).take(WINDOW).take_while(is_passed);
    let offset_of = |other: usize| {
        let other = &code.body.instructions[other];
        let (operand, value) = scalar_address(code, form, other)?;
        let is_sibling =
            is_like(other) && other.mnemonic.ty.bytes() == bytes && other.guard == own.guard;
        (is_sibling && (operand.base, value) == (address.0.base, address.1))
            .then_some(operand.number)
    };
    let offsets: SmallVec<[i64; 16]> = before.chain(after).filter_map(offset_of).collect();
    let mut alignment = Alignment { code, form, steps: MAX_CHAIN, phis: SmallVec::new() };
    let aligned_to = 1 << alignment.of_base(address);
    WIDTHS.into_iter().filter(|&width| bytes < width && width <= aligned_to).find_map(|width| {
        let skew = address.0.number.rem_euclid(width.into());
        let mut parts = (0..width)
            .step_by(bytes as usize)
            .map(|part| (address.0.number - skew).wrapping_add(part.into()));
        parts.all(|part| offsets.contains(&part)).then_some(Merged { skew, bytes: width })
    })
}

fn scalar_address<'a>(code: &'a Code, form: &'a Form, access: &Instruction) -> Option<Input<'a>> {
    let mnemonic = access.mnemonic;
    let is_plain = matches!(mnemonic.op, Op::Load | Op::Store)
        && mnemonic.lanes == 1
        && !mnemonic.is(Flag::Ordered);
    form.ssa.address(code.body, access).filter(|_| is_plain && mnemonic.space == Space::Shared)
}

/// Finds how many of a value's low bits are certain to be zero.
struct Alignment<'a> {
    code: &'a Code<'a>,
    form: &'a Form,
    steps: u32,
    /// Those that are being worked out, which a loop brings round again.
    phis: SmallVec<[ValueId; 4]>,
}

impl Alignment<'_> {
    fn of_base(&mut self, (operand, value): Input) -> u32 {
        match operand.base {
            Base::Variable(_) | Base::Global(_) | Base::Integer => FULL_ALIGNMENT,
            Base::Register(_) => self.of_value(value).min(FULL_ALIGNMENT),
            _ => 0,
        }
    }

    fn of_input(&mut self, input: Option<Input>) -> u32 {
        input.map_or(0, |input| self.of_base(input).min(input.0.number.trailing_zeros()))
    }

    fn of_value(&mut self, value: ValueId) -> u32 {
        let (ssa, Some(steps)) = (&self.form.ssa, self.steps.checked_sub(1)) else { return 0 };
        self.steps = steps;
        let instruction = match ssa.value(value).definition {
            Definition::Phi(_) if self.phis.contains(&value) => return FULL_ALIGNMENT,
            Definition::Phi(phi) => {
                self.phis.push(value);
                let least = ssa.phis[phi as usize]
                    .inputs
                    .iter()
                    .map(|&(_, input)| self.of_value(input))
                    .min();
                self.phis.pop();
                return least.unwrap_or(0);
            }
            Definition::Result { instruction } => {
                &self.code.body.instructions[instruction as usize]
            }
            _ => return 0,
        };
        let mut inputs = ssa.inputs(self.code.body, instruction);
        let (a, b, c) = (inputs.next(), inputs.next(), inputs.next());
        let shift = b.and_then(|by| u32::try_from(self.form.values.constant(by)?).ok());
        match instruction.op() {
            _ if instruction.mnemonic.is(Flag::High) => 0,
            Op::Mov | Op::Cvt | Op::Cvta | Op::Neg => self.of_input(a),
            Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Selp => {
                self.of_input(a).min(self.of_input(b))
            }
            Op::And => self.of_input(b).max(self.of_input(a)),
            Op::Shl => shift.unwrap_or(0).min(FULL_ALIGNMENT) + self.of_input(a),
            Op::Mul => self.of_input(b) + self.of_input(a),
            Op::Mad => self.of_input(c).min(self.of_input(b) + self.of_input(a)),
            _ => 0,
        }
    }
}
