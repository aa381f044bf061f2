//! Finds the local arrays that are indexed at run time.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{Code, Form};
use super::values::Address;
use crate::model::{Hazards, IndexedArray, LocalArray};
use crate::ptx::{Base, Instruction, Op, Space};
use crate::ssa::ValueId;

/// A variable of the body, and where in it an array starts.
type Array = (u32, i64);

pub fn indexed_arrays(code: &Code) -> Vec<IndexedArray> {
    if code.body.variables_in(Space::Local).next().is_none() {
        return Vec::new();
    }
    let Some(form) = code.form() else { return Vec::new() };
    let mut accesses = BTreeMap::new();
    for (access, instruction) in code.instructions() {
        if let Some((array, index)) = indexed_access(code, form, instruction) {
            accesses.entry(array).or_insert((access, index));
        }
    }
    if accesses.is_empty() {
        return Vec::new();
    }
    let starts: BTreeSet<Array> =
        form.values.addresses().filter_map(|at| array_of(code, at)).collect();
    let mut arrays: Vec<_> = accesses
        .into_iter()
        .map(|(array, access)| (bytes(code, &starts, array), array, access))
        .collect();
    arrays.sort_by_key(|&(bytes, ..)| std::cmp::Reverse(bytes));
    let describe = |(bytes, (variable, start), (access, index)): (u64, Array, (usize, ValueId))| {
        let variable = &code.body.variables[variable as usize];
        let index = unscaled(code, form, index);
        IndexedArray {
            array: LocalArray {
                name: variable.name.into(),
                bytes,
                declared: code.declaration(variable.span),
            },
            offset: start.max(0) as u64,
            access: code.site(access),
            index: Some((
                code.body.registers[form.ssa.value(index).register as usize].name.into(),
                code.location(form.ssa.instruction_of(index).unwrap_or(access)),
            )),
        }
    };
    arrays.into_iter().take(Hazards::MAX_EACH).map(describe).collect()
}

fn array_of(code: &Code, address: Address) -> Option<Array> {
    let Base::Variable(variable) = address.variable else { return None };
    let is_local = code.body.variables[variable as usize].space == Space::Local;
    is_local.then_some((variable, address.start.unwrap_or(0)))
}

fn indexed_access(code: &Code, form: &Form, instruction: &Instruction) -> Option<(Array, ValueId)> {
    if !matches!(instruction.op(), Op::Load | Op::Store) {
        return None;
    }
    let mut parts =
        form.ssa.inputs(code.body, instruction).filter(|(operand, _)| operand.is_address);
    let address = form.values.address(parts.next()?)?;
    let index = address.index.or_else(|| Some(parts.next()?.1))?;
    (index != ValueId::UNDEFINED).then_some((array_of(code, address)?, index))
}

/// From an array's start to the next one's.
fn bytes(code: &Code, starts: &BTreeSet<Array>, (variable, start): Array) -> u64 {
    let whole = code.body.variables[variable as usize].bytes;
    let mut later =
        starts.range((variable, start)..=(variable, i64::MAX)).filter(|next| next.1 > start);
    later.next().map_or(whole, |next| whole.min(next.1 as u64)).saturating_sub(start.max(0) as u64)
}

/// The index before it was widened and multiplied by the element size.
fn unscaled(code: &Code, form: &Form, mut index: ValueId) -> ValueId {
    const MAX_STEPS: usize = 4;
    for _ in 0..MAX_STEPS {
        let Some(definition) = form.ssa.instruction_of(index) else { break };
        let definition = &code.body.instructions[definition];
        let mut inputs = form.ssa.inputs(code.body, definition);
        let (Some((_, from)), by) = (inputs.next(), inputs.next()) else { break };
        let is_scaling = match definition.op() {
            Op::Cvt => definition.mnemonic.source_ty.is_integer(),
            Op::Mul | Op::Shl => by.is_some_and(|(by, _)| by.integer().is_some()),
            _ => false,
        };
        if !is_scaling || from == ValueId::UNDEFINED {
            break;
        }
        index = from;
    }
    index
}
