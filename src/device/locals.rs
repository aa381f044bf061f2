//! Finds the local arrays that are indexed at run time.

use std::collections::{BTreeMap, BTreeSet};

use super::code::Code;
use crate::model::{Hazards, IndexedArray, LocalArray};
use crate::ptx::{Base, Instruction, Op, Operand, RegisterId, Space};

/// An address inside a local variable.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Address {
    variable: u32,
    /// Where the array starts. LLVM merges a function's arrays into one variable.
    start: Option<i64>,
    offset: i64,
    /// The register that moves it at run time.
    index: Option<RegisterId>,
}

struct Addresses<'c> {
    code: &'c Code<'c>,
    of_register: Vec<Option<Address>>,
    /// The starts of arrays that were seen, by variable.
    starts: BTreeSet<(u32, i64)>,
}

pub fn indexed_arrays(code: &Code) -> Vec<IndexedArray> {
    if code.body.variables_in(Space::Local).next().is_none() {
        return Vec::new();
    }
    let mut addresses = Addresses {
        code,
        of_register: vec![None; code.body.registers.len()],
        starts: BTreeSet::new(),
    };
    let mut accesses = BTreeMap::new();
    // The second round sees pointers that a loop advances.
    for _ in 0..2 {
        for (index, instruction) in code.instructions() {
            addresses.follow(instruction);
            if let Some((address, by)) = addresses.indexed_access(instruction) {
                accesses
                    .entry((address.variable, address.start.unwrap_or(0)))
                    .or_insert((index, by));
            }
        }
    }
    let mut arrays: Vec<_> = accesses
        .into_iter()
        .map(|(array, access)| (addresses.bytes(array), array, access))
        .collect();
    arrays.sort_by_key(|&(bytes, ..)| std::cmp::Reverse(bytes));
    let described = arrays.into_iter().take(Hazards::MAX_EACH).map(
        |(bytes, (variable, start), (access, by))| {
            let variable = &code.body.variables[variable as usize];
            let by = unscaled(code, by);
            IndexedArray {
                array: LocalArray {
                    name: variable.name.into(),
                    bytes,
                    declared: code.declaration(variable.span),
                },
                offset: start.max(0) as u64,
                access: code.site(access),
                index: Some((
                    code.body.registers[by as usize].name.into(),
                    code.location(code.definition(by).unwrap_or(access)),
                )),
            }
        },
    );
    described.collect()
}

impl Addresses<'_> {
    fn of(&self, operand: &Operand) -> Option<Address> {
        match operand.base {
            Base::Register(register) => self.of_register[register as usize],
            Base::Variable(variable)
                if self.code.body.variables[variable as usize].space == Space::Local =>
            {
                Some(Address { variable, start: None, offset: operand.number, index: None })
            }
            _ => None,
        }
    }

    fn follow(&mut self, instruction: &Instruction) {
        let body = self.code.body;
        let (Some(result), inputs) = (body.writes(instruction).next(), body.inputs(instruction))
        else {
            return;
        };
        let address = match (instruction.op(), inputs) {
            (Op::Mov | Op::Cvta | Op::Cvt, [from]) => self.of(from),
            (Op::Add | Op::Or, [a, b]) => self.moved(a, b).or_else(|| self.moved(b, a)),
            (Op::Mad, [a, b, base]) => self.moved(base, if a.register().is_some() { a } else { b }),
            _ => None,
        };
        let Some(mut address) = address else { return };
        let known = &mut self.of_register[result as usize];
        if let Some(known) =
            known.filter(|known| known.variable == address.variable && known.start == address.start)
        {
            address.index = known
                .index
                .or(address.index)
                .or((known.offset != address.offset).then_some(result));
        }
        *known = Some(address);
    }

    fn moved(&mut self, base: &Operand, by: &Operand) -> Option<Address> {
        let address = self.of(base)?;
        let Some(amount) = self.code.constant(by) else {
            return Some(Address { index: address.index.or(by.register()), ..address });
        };
        let offset = address.offset.wrapping_add(amount);
        let is_merged =
            self.code.body.variables[address.variable as usize].name.starts_with("__local_depot");
        let start = address.start.or((address.index.is_none() && is_merged).then_some(offset));
        self.starts.extend(start.map(|start| (address.variable, start)));
        Some(Address { start: start.or(Some(0)), offset, ..address })
    }

    fn indexed_access(&self, instruction: &Instruction) -> Option<(Address, RegisterId)> {
        if !matches!(instruction.op(), Op::Load | Op::Store) {
            return None;
        }
        let mut parts =
            self.code.body.operands(instruction).iter().filter(|operand| operand.is_address);
        let address = self.of(parts.next()?)?;
        Some((address, address.index.or_else(|| parts.next()?.register())?))
    }

    /// From an array's start to the next one's.
    fn bytes(&self, (variable, start): (u32, i64)) -> u64 {
        let whole = self.code.body.variables[variable as usize].bytes;
        let mut later = self
            .starts
            .range((variable, start)..=(variable, i64::MAX))
            .filter(|next| next.1 > start);
        later
            .next()
            .map_or(whole, |next| whole.min(next.1 as u64))
            .saturating_sub(start.max(0) as u64)
    }
}

/// The index before it was widened and multiplied by the element size.
fn unscaled(code: &Code, mut register: RegisterId) -> RegisterId {
    for _ in 0..4 {
        let Some(definition) =
            code.definition(register).map(|index| &code.body.instructions[index])
        else {
            break;
        };
        register = match (definition.op(), code.body.inputs(definition)) {
            (Op::Cvt, [from]) if definition.mnemonic.source_ty.is_integer() => {
                from.register().unwrap_or(register)
            }
            (Op::Mul | Op::Shl, [from, by]) if by.integer().is_some() => {
                from.register().unwrap_or(register)
            }
            _ => break,
        };
    }
    register
}
