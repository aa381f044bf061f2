//! What the pointers of one function point to.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::effects::Effects;
use super::memory::{Event, Memory, Object, Offset, Pointer, Value, include};
use crate::device::calls::Calls;
use crate::device::code::{Code, Form};
use crate::model::UncheckedAllocation;
use crate::ptx::{Base, Flag, Instruction, Op, Space};
use crate::ssa::{Definition, Input, ValueId};

/// A value that needs more rounds has gone through this many loops or loads against code order.
const MAX_ROUNDS: usize = 16;

pub struct Solver<'a> {
    pub code: &'a Code<'a>,
    pub form: &'a Form,
    pub calls: &'a Calls,
    pub callees: &'a FxHashMap<u32, Effects>,
    pub memory: Memory,
    /// Found in callees.
    pub unchecked: Vec<UncheckedAllocation>,
    /// For each value of the form.
    targets: Vec<Value>,
    words_loaded: FxHashSet<(Base, i64)>,
}

impl<'a> Solver<'a> {
    pub fn solve(
        code: &'a Code<'a>,
        form: &'a Form,
        calls: &'a Calls,
        callees: &'a FxHashMap<u32, Effects>,
    ) -> Self {
        let (ssa, targets) = (&form.ssa, vec![Value::new(); form.ssa.values.len()]);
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
        let mut solver =
            Self { code, form, calls, callees, memory, unchecked, targets, words_loaded };
        for &(index, parameter) in &ssa.parameters {
            let slot = Pointer::to(solver.memory.id(Object::Signature(index)));
            solver.memory.load(slot, &mut solver.targets[parameter.index()]);
        }
        let has_settled = (0..MAX_ROUNDS).any(|_| {
            for &block in &form.structure.order.blocks {
                for phi in ssa.phis_of(block) {
                    phi.inputs.iter().for_each(|&(_, input)| solver.copy(input, phi.value));
                }
                code.blocks.instructions(block).for_each(|index| solver.visit(index));
            }
            !std::mem::take(&mut solver.memory.has_changed)
        });
        let allocates = solver.memory.objects.iter().any(|facts| facts.allocated.is_some());
        solver.memory.has_overflowed |= allocates && !has_settled;
        let end = Event {
            instruction: code.body.instructions.len().saturating_sub(1) as u32,
            below: None,
        };
        for &(_, index, result) in &ssa.returned {
            let slot = Pointer::to(solver.memory.id(Object::Signature(index)));
            for &target in &solver.targets[result.index()] {
                solver.memory.store(slot, target, &end);
            }
        }
        solver
    }

    pub fn value(&mut self, (operand, read): Input) -> Value {
        let object = match operand.base {
            Base::Register(_) => {
                return moved(&self.targets[read.index()], Offset::exact(operand.number));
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

    pub fn assign(&mut self, result: ValueId, value: &Value) {
        if result == ValueId::UNDEFINED {
            return;
        }
        for &pointer in value {
            self.memory.has_changed |= include(&mut self.targets[result.index()], pointer);
        }
    }

    fn copy(&mut self, from: ValueId, to: ValueId) {
        self.assign(to, &self.targets[from.index()].clone());
    }

    fn visit(&mut self, index: usize) {
        let (ssa, instruction) = (&self.form.ssa, &self.code.body.instructions[index]);
        self.step(index as u32, instruction);
        let results = ssa.results(self.code.body, instruction);
        for select in results.iter().filter_map(|&result| ssa.select_after(result)) {
            if let Definition::Select { new, old, .. } = ssa.value(select).definition {
                self.copy(new, select);
                self.copy(old, select);
            }
        }
    }

    fn step(&mut self, index: u32, instruction: &Instruction) {
        let (ssa, body, mnemonic) = (&self.form.ssa, self.code.body, instruction.mnemonic);
        let inputs: SmallVec<[Input; 4]> = ssa.inputs(body, instruction).collect();
        let inputs = inputs.as_slice();
        let value = match (mnemonic.op, inputs) {
            (Op::Load | Op::Store | Op::Atom | Op::Red, _) => {
                return self.access(index, instruction);
            }
            (Op::Call, _) => return self.call(index, instruction),
            (Op::Setp, &[a, b, ..]) => return self.compare(a, b),
            (Op::Mov | Op::Selp | Op::Shfl, _) => self.union(inputs),
            (Op::Cvta, &[from]) => self.convert(index, instruction, from),
            _ if mnemonic.ty.bytes() < 8 && !mnemonic.is(Flag::Wide) => return,
            (Op::Cvt, _) if mnemonic.source_ty.bytes() == 8 && mnemonic.ty.is_integer() => {
                self.union(inputs)
            }
            (Op::Add | Op::Or | Op::And, &[a, b]) if mnemonic.ty.is_integer() => {
                self.sum(mnemonic.op, a, b)
            }
            (Op::Sub, &[a, b])
                if !self.value(b).iter().any(|&pointer| self.memory.is_certain(pointer)) =>
            {
                moved(
                    &self.value(a),
                    b.0.integer()
                        .map_or(Offset::INDEXED, |bytes| Offset::exact(bytes.wrapping_neg())),
                )
            }
            (Op::Mad, &[_, _, base]) if mnemonic.ty.is_integer() => {
                moved(&self.value(base), Offset::INDEXED)
            }
            _ => return,
        };
        ssa.results(body, instruction).iter().for_each(|&result| self.assign(result, &value));
    }

    fn union(&mut self, operands: &[Input]) -> Value {
        let mut value = Value::new();
        for &operand in operands {
            self.value(operand).into_iter().for_each(|pointer| _ = include(&mut value, pointer));
        }
        value
    }

    /// Converting an address to the global window shows that it is one, though it touches nothing.
    fn convert(&mut self, index: u32, instruction: &Instruction, from: Input) -> Value {
        let value = self.value(from);
        if instruction.mnemonic.space == Space::Global {
            let event = Event { instruction: index, below: None };
            value.iter().for_each(|&pointer| self.note_access(pointer, &event, false));
        }
        value
    }

    fn sum(&mut self, op: Op, a: Input, b: Input) -> Value {
        let mut value = self.union(&[a, b]);
        if value.iter().any(|&pointer| self.memory.is_certain(pointer)) && b.0.integer().is_none() {
            let sides = [self.value(a), self.value(b)];
            let is_address =
                |side: &&Value| side.iter().any(|&pointer| self.memory.is_certain(pointer));
            value.retain(|pointer| {
                sides.iter().filter(is_address).flatten().any(|kept| kept.object == pointer.object)
            });
        }
        match (op, b.0.integer().or(a.0.integer())) {
            // A mask of the low bits leaves a number, and one of the high bits aligns the address.
            (Op::And, Some(0..)) => Value::new(),
            (Op::And, Some(_)) => value,
            (_, bytes) => moved(&value, bytes.map_or(Offset::INDEXED, Offset::exact)),
        }
    }

    fn compare(&mut self, a: Input, b: Input) {
        for (tested, other) in [(a, b), (b, a)] {
            if self.form.values.constant(other) == Some(0) {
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
    fn can_move_pointer(&self, instruction: &Instruction, (address, _): Input) -> bool {
        match instruction.mnemonic.ty.bytes() {
            4 if instruction.op() == Op::Store || instruction.mnemonic.lanes > 1 => true,
            4 => self.words_loaded.contains(&(address.base, address.number.wrapping_add(4))),
            bytes => bytes >= 8,
        }
    }

    fn access(&mut self, index: u32, instruction: &Instruction) {
        let (ssa, body, mnemonic) = (&self.form.ssa, self.code.body, instruction.mnemonic);
        let Some(address) = ssa.address(body, instruction) else { return };
        let (targets, event) = (self.value(address), Event { instruction: index, below: None });
        targets.iter().for_each(|&target| self.note_access(target, &event, true));
        let width = i64::from(mnemonic.ty.bytes());
        if !self.can_move_pointer(instruction, address) {
            return;
        }
        let lane = |lane: i64| {
            moved(&targets, Offset::exact(if mnemonic.lanes > 1 { lane * width } else { 0 }))
        };
        for (position, &result) in (0..).zip(ssa.results(body, instruction)) {
            let mut value = Value::new();
            lane(position).into_iter().for_each(|target| self.memory.load(target, &mut value));
            self.assign(result, &value);
        }
        let stored = ssa
            .inputs(body, instruction)
            .filter(|(operand, _)| !operand.is_address && mnemonic.op != Op::Load);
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
