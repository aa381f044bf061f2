//! What the pointers of one function point to.

use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::Effects;
use super::memory::{Event, Memory, Object, Offset, Pointer, Value, include};
use crate::device::calls::Calls;
use crate::device::code::Code;
use crate::model::UncheckedAllocation;
use crate::ptx::{Base, Flag, Instruction, Op, Operand, RegisterId, Space};

/// A value that needs more rounds has gone through this many loops or loads against code order.
const MAX_ROUNDS: usize = 16;

pub struct Solver<'a> {
    pub code: &'a Code<'a>,
    pub calls: &'a Calls,
    pub callees: &'a FxHashMap<u32, Effects>,
    pub memory: Memory,
    /// Found in callees.
    pub unchecked: Vec<UncheckedAllocation>,
    registers: Vec<Value>,
    words_loaded: FxHashSet<(Base, i64)>,
}

impl<'a> Solver<'a> {
    pub fn solve(
        code: &'a Code<'a>,
        calls: &'a Calls,
        callees: &'a FxHashMap<u32, Effects>,
    ) -> Self {
        let registers = vec![Value::new(); code.body.registers.len()];
        let words = code
            .body
            .instructions
            .iter()
            .filter(|i| i.op() == Op::Load && i.mnemonic.ty.bytes() == 4);
        let words_loaded = words
            .filter_map(|load| code.body.address(load))
            .map(|at| (at.base, at.number))
            .collect();
        let (memory, unchecked) = Default::default();
        let mut solver = Self { code, calls, callees, memory, unchecked, registers, words_loaded };
        let in_registers = (0..)
            .zip(&code.body.signature_registers)
            .filter_map(|(index, register)| Some((index, (*register)?)));
        let (results, params): (Vec<_>, Vec<_>) =
            in_registers.partition(|&(index, _)| (index as usize) < code.function.results.len());
        for (index, register) in params {
            let slot = Pointer::to(solver.memory.id(Object::Signature(index)));
            solver.memory.load(slot, &mut solver.registers[register as usize]);
        }
        let has_settled = (0..MAX_ROUNDS).any(|_| {
            code.instructions()
                .for_each(|(index, instruction)| solver.step(index as u32, instruction));
            !std::mem::take(&mut solver.memory.has_changed)
        });
        let allocates = solver.memory.objects.iter().any(|facts| facts.allocated.is_some());
        solver.memory.has_overflowed |= allocates && !has_settled;
        let end = Event {
            instruction: code.body.instructions.len().saturating_sub(1) as u32,
            below: None,
        };
        for (index, register) in results {
            let slot = Pointer::to(solver.memory.id(Object::Signature(index)));
            solver.registers[register as usize]
                .iter()
                .for_each(|&value| solver.memory.store(slot, value, &end));
        }
        solver
    }

    pub fn value(&mut self, operand: &Operand) -> Value {
        let object = match operand.base {
            Base::Register(register) => {
                return moved(&self.registers[register as usize], Offset::exact(operand.number));
            }
            Base::Variable(index)
                if (index as usize) < self.code.body.signature_registers.len() =>
            {
                Object::Signature(index)
            }
            Base::Variable(index) => Object::Private(index),
            Base::Global(index) => Object::Global(index),
            _ => return Value::new(),
        };
        [Pointer::to(self.memory.id(object)).moved(Offset::exact(operand.number))]
            .into_iter()
            .collect()
    }

    pub fn assign(&mut self, register: RegisterId, value: &Value) {
        for &pointer in value {
            self.memory.has_changed |= include(&mut self.registers[register as usize], pointer);
        }
    }

    fn step(&mut self, index: u32, instruction: &Instruction) {
        let (body, mnemonic) = (self.code.body, instruction.mnemonic);
        let inputs = body.inputs(instruction);
        let value = match (mnemonic.op, inputs) {
            (Op::Load | Op::Store | Op::Atom | Op::Red, _) => {
                return self.access(index, instruction);
            }
            (Op::Call, _) => return self.call(index, instruction),
            (Op::Setp, [a, b, ..]) => return self.compare(a, b),
            (Op::Mov | Op::Selp | Op::Shfl, _) => self.union(inputs),
            (Op::Cvta, [from]) => self.convert(index, instruction, from),
            _ if mnemonic.ty.bytes() < 8 && !mnemonic.is(Flag::Wide) => return,
            (Op::Cvt, _) if mnemonic.source_ty.bytes() == 8 && mnemonic.ty.is_integer() => {
                self.union(inputs)
            }
            (Op::Add | Op::Or | Op::And, [a, b]) if mnemonic.ty.is_integer() => {
                self.sum(mnemonic.op, a, b)
            }
            (Op::Sub, [a, b])
                if !self.value(b).iter().any(|&pointer| self.memory.is_certain(pointer)) =>
            {
                moved(
                    &self.value(a),
                    b.integer()
                        .map_or(Offset::INDEXED, |bytes| Offset::exact(bytes.wrapping_neg())),
                )
            }
            (Op::Mad, [_, _, base]) if mnemonic.ty.is_integer() => {
                moved(&self.value(base), Offset::INDEXED)
            }
            _ => return,
        };
        body.writes(instruction).for_each(|register| self.assign(register, &value));
    }

    fn union(&mut self, operands: &[Operand]) -> Value {
        let mut value = Value::new();
        for operand in operands {
            self.value(operand).into_iter().for_each(|pointer| _ = include(&mut value, pointer));
        }
        value
    }

    /// Converting an address to the global window shows that it is one, though it touches nothing.
    fn convert(&mut self, index: u32, instruction: &Instruction, from: &Operand) -> Value {
        let value = self.value(from);
        if instruction.mnemonic.space == Space::Global {
            let event = Event { instruction: index, below: None };
            value.iter().for_each(|&pointer| self.note_access(pointer, &event, false));
        }
        value
    }

    fn sum(&mut self, op: Op, a: &Operand, b: &Operand) -> Value {
        let mut value = self.union(&[*a, *b]);
        if value.iter().any(|&pointer| self.memory.is_certain(pointer)) && b.integer().is_none() {
            let sides = [self.value(a), self.value(b)];
            let is_address =
                |side: &&Value| side.iter().any(|&pointer| self.memory.is_certain(pointer));
            value.retain(|pointer| {
                sides.iter().filter(is_address).flatten().any(|kept| kept.object == pointer.object)
            });
        }
        match (op, b.integer().or(a.integer())) {
            // A mask of the low bits leaves a number, and one of the high bits aligns the address.
            (Op::And, Some(0..)) => Value::new(),
            (Op::And, Some(_)) => value,
            (_, bytes) => moved(&value, bytes.map_or(Offset::INDEXED, Offset::exact)),
        }
    }

    fn compare(&mut self, a: &Operand, b: &Operand) {
        for (tested, other) in [(a, b), (b, a)] {
            if self.code.constant(other) == Some(0) {
                self.value(tested)
                    .into_iter()
                    .for_each(|pointer| self.memory.facts(pointer).is_tested = true);
            }
        }
    }

    pub fn note_access(&mut self, pointer: Pointer, event: &Event, needs_test: bool) {
        let accessed = &mut self.memory.facts(pointer).accessed;
        if accessed.as_ref().is_none_or(|(_, known)| needs_test && !known) {
            *accessed = Some((event.clone(), needs_test));
        }
    }

    /// Structs are often copied word by word, and a pointer then travels as its low half. A word that
    /// is loaded without the next one is a number.
    fn can_move_pointer(&self, instruction: &Instruction, address: &Operand) -> bool {
        match instruction.mnemonic.ty.bytes() {
            4 if instruction.op() == Op::Store || instruction.mnemonic.lanes > 1 => true,
            4 => self.words_loaded.contains(&(address.base, address.number.wrapping_add(4))),
            bytes => bytes >= 8,
        }
    }

    fn access(&mut self, index: u32, instruction: &Instruction) {
        let (body, mnemonic) = (self.code.body, instruction.mnemonic);
        let Some(address) = body.address(instruction) else { return };
        let (targets, event) = (self.value(address), Event { instruction: index, below: None });
        targets.iter().for_each(|&target| self.note_access(target, &event, true));
        let width = i64::from(mnemonic.ty.bytes());
        if !self.can_move_pointer(instruction, address) {
            return;
        }
        let lane = |lane: i64| {
            moved(&targets, Offset::exact(if mnemonic.lanes > 1 { lane * width } else { 0 }))
        };
        for (position, result) in (0..).zip(body.results(instruction)) {
            let mut value = Value::new();
            lane(position).into_iter().for_each(|target| self.memory.load(target, &mut value));
            result.register().inspect(|&register| self.assign(register, &value));
        }
        let stored = body
            .inputs(instruction)
            .iter()
            .filter(|operand| !operand.is_address && mnemonic.op != Op::Load);
        // The first value of a compare-and-swap is only compared.
        for (position, operand) in
            (0..).zip(stored.skip(usize::from(mnemonic.op == Op::Atom && instruction.has("cas"))))
        {
            for value in self.value(operand) {
                lane(position)
                    .into_iter()
                    .for_each(|target| self.memory.store(target, value, &event));
            }
        }
    }
}

pub fn moved(value: &[Pointer], by: Offset) -> Value {
    value.iter().map(|pointer| pointer.moved(by)).collect()
}
