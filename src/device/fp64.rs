//! Finds single-precision arithmetic that a constant without its `f` has promoted to double.

use super::code::Code;
use crate::model::{Hazards, Promotion};
use crate::ptx::{Instruction, Op, Type};
use crate::ssa::{Input, ValueId};

/// A double that is made of nothing but widened floats and constants.
#[derive(Clone, Copy)]
enum Double {
    Constant(f64),
    /// With the first instruction that mixed a constant in, and that constant.
    Widened(Option<(usize, f64)>),
}

pub fn promotions(code: &Code) -> Vec<Promotion> {
    let instructions = &code.body.instructions;
    // Code that keeps doubles in memory, or takes them as arguments, means to use them.
    let moves_doubles = |i: &Instruction| {
        i.mnemonic.ty == Type::F64 && matches!(i.op(), Op::Load | Op::Store | Op::Atom | Op::Red)
    };
    if !instructions.iter().any(widens) || instructions.iter().any(moves_doubles) {
        return Vec::new();
    }
    let Some(form) = code.form() else { return Vec::new() };
    // A phi is never among them: it is an accumulator, which is double by choice.
    let mut doubles = vec![None; form.ssa.values.len()];
    let mut causes = Vec::new();
    let in_order =
        form.structure.order.blocks.iter().flat_map(|&block| code.blocks.instructions(block));
    for (index, instruction) in in_order.map(|index| (index, &instructions[index])) {
        let value = match instruction.mnemonic.source_ty {
            _ if widens(instruction) => Some(Double::Widened(None)),
            Type::F64 => {
                combined(index, instruction, form.ssa.inputs(code.body, instruction), &doubles)
            }
            _ => None,
        };
        let narrows = instruction.op() == Op::Cvt && instruction.mnemonic.ty == Type::F32;
        match (value, form.ssa.results(code.body, instruction).first()) {
            (Some(Double::Widened(cause)), _) if narrows || instruction.op() == Op::Setp => {
                causes.extend(cause)
            }
            (_, Some(&result)) if result != ValueId::UNDEFINED => doubles[result.index()] = value,
            _ => {}
        }
    }
    causes.sort_by_key(|cause| cause.0);
    causes.dedup_by_key(|cause| cause.0);
    let promotion = |(index, literal): (usize, f64)| Promotion {
        site: code.site(index),
        literal: Some(format!("{literal:?}")),
    };
    causes.into_iter().take(Hazards::MAX_EACH).map(promotion).collect()
}

fn widens(instruction: &Instruction) -> bool {
    let mnemonic = instruction.mnemonic;
    mnemonic.op == Op::Cvt && mnemonic.ty == Type::F64 && mnemonic.source_ty == Type::F32
}

fn combined<'a>(
    index: usize,
    instruction: &Instruction,
    inputs: impl Iterator<Item = Input<'a>>,
    doubles: &[Option<Double>],
) -> Option<Double> {
    let (mut constant, mut widened) = ((instruction.op() == Op::Rcp).then_some(1.0), None);
    let values = inputs.take(if matches!(instruction.op(), Op::Selp | Op::Setp) { 2 } else { 3 });
    for (input, value) in values {
        match input.float().map(Double::Constant).or(doubles[value.index()])? {
            Double::Constant(value) => constant = constant.or(Some(value)),
            Double::Widened(cause) => widened = Some(widened.flatten().or(cause)),
        }
    }
    match widened {
        Some(cause) => Some(Double::Widened(
            cause.or(constant.filter(|c| c.is_finite()).map(|constant| (index, constant))),
        )),
        None => constant.map(Double::Constant),
    }
}
