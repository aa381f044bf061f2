//! Loads, stores and atomics.

use smallvec::SmallVec;

use super::addresses::Targets;
use super::frame::Frame;
use super::outline::Effects;
use super::run::{Run, int_of};
use crate::block::{Access, Basis, Int, Step, Value};
use crate::device::values::Variation;
use crate::model::Memory;
use crate::ptx::{Base, Flag, Instruction, Op, Space, Type};
use crate::ssa::{Input, ValueId};

fn moved(access: &Access, element: usize, elements: usize, bytes: u32) -> Access {
    let offset = match element {
        0 => access.offset.clone(),
        _ => access.offset.plus(&(element as i64 * i64::from(bytes)).into()),
    };
    Access { offset, bytes: elements as u32 * bytes, ..*access }
}

impl<'r> Run<'r> {
    /// The value of an instruction's first address; `None` if it has more parts than a base and an offset.
    pub fn address(&mut self, frame: &Frame<'r>, instruction: &Instruction) -> Option<Value> {
        let mut parts = frame.inputs(instruction).filter(|(operand, _)| operand.is_address);
        let first = parts.next()?;
        let is_plain = parts.next().is_none_or(|(next, _)| next.position != first.0.position);
        is_plain.then(|| self.read(frame, first, Type::Bits(64)))
    }

    /// The accesses at an address. What is not understood of them is noted as a gap.
    pub fn resolve(
        &mut self,
        step: &Step,
        address: Option<Value>,
        space: Space,
        bytes: u32,
        writes: bool,
    ) -> Targets {
        let (targets, is_whole) = match address {
            Some(address) => self.targets(step, &address, space, bytes),
            None => (Targets::new(), false),
        };
        let may_be_shared = space == Space::Shared
            || (space == Space::Generic && self.addresses.has_generic_shared);
        if self.general_depth == 0 && !is_whole && may_be_shared {
            self.machine.not_understood();
        }
        if !is_whole && writes {
            self.machine.act(step);
            if may_be_shared {
                self.machine.write_anywhere(step, None);
            }
            if matches!(space, Space::Local | Space::Param | Space::Generic) {
                self.machine.forget_local();
            }
        }
        targets
    }

    fn resolve_own(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        instruction: &Instruction,
    ) -> Targets {
        let (mnemonic, address) = (instruction.mnemonic, self.address(frame, instruction));
        let bytes = mnemonic.ty.bytes() * u32::from(mnemonic.lanes);
        let is_known = address.as_ref().is_some_and(Value::is_known);
        let mut targets =
            self.resolve(step, address, mnemonic.space, bytes, mnemonic.op != Op::Load);
        targets.iter_mut().for_each(|(_, access)| access.is_volatile = mnemonic.is(Flag::Ordered));
        self.request_own(frame, &targets, instruction);
        self.note_for_replay(frame, step, instruction, &targets, is_known);
        targets
    }

    pub fn load(&mut self, frame: &mut Frame<'r>, step: &Step, instruction: &Instruction) {
        let (mnemonic, results) = (instruction.mnemonic, frame.results(instruction));
        let bytes = mnemonic.ty.bytes();
        if let Some((parameter, offset)) = frame.kernel_parameter(instruction) {
            return self.load_parameter(frame, instruction, parameter, &offset.into());
        }
        let targets = self.resolve_own(frame, step, instruction);
        let is_shared =
            |(_, access): &(Step, Access)| self.machine.describe(access.region).memory.is_shared();
        if mnemonic.is(Flag::Ordered) && targets.iter().all(is_shared) && frame.polls(instruction) {
            return self.give_unknown(frame, instruction, Basis::Signal);
        }
        if let [(_, access)] = targets.as_slice()
            && let Some(parameter) = self.addresses.parameter_of(access.region)
        {
            return self.load_parameter(frame, instruction, parameter, &access.offset);
        }
        if results.len() != usize::from(mnemonic.lanes) {
            targets.into_iter().for_each(|(step, access)| self.machine.read(&step, access));
            return self.give_unknown(frame, instruction, Basis::Guess);
        }
        // A compiler may widen a load beyond the elements that it uses.
        let plan = frame.plan;
        let is_read = |result: &ValueId| plan.is_read(*result) || mnemonic.is(Flag::Ordered);
        let (Some(first), Some(last)) =
            (results.iter().position(is_read), results.iter().rposition(is_read))
        else {
            return;
        };
        if !frame.needs_any(instruction) {
            for (step, access) in &targets {
                self.machine.read(step, moved(access, first, last + 1 - first, bytes));
            }
            return;
        }
        for (element, &result) in results.iter().enumerate().filter(|(_, result)| is_read(result)) {
            let covered = targets.iter().map(|(step, _)| step.threads.count()).sum::<usize>();
            let mut loaded =
                (covered != step.threads.count()).then(|| self.guess_like(frame, result));
            for (step, access) in &targets {
                let access = moved(access, element, 1, bytes);
                if !plan.needs(result) {
                    self.machine.read(step, access);
                    continue;
                }
                let part = self.machine.load(step, access);
                loaded = Some(match loaded {
                    Some(others) => {
                        Value::blend(self.machine.threads(), &step.threads, &part, &others)
                    }
                    None => part,
                });
            }
            if let Some(loaded) = loaded {
                frame.set(result, frame.extended(loaded, mnemonic.ty, result));
            }
        }
    }

    fn load_parameter(
        &mut self,
        frame: &mut Frame<'r>,
        load: &Instruction,
        parameter: u32,
        offset: &Value,
    ) {
        let (ty, results) = (load.mnemonic.ty, frame.results(load));
        if results.len() != usize::from(load.mnemonic.lanes) {
            return self.give_unknown(frame, load, Basis::Guess);
        }
        for (element, &result) in (0..).zip(results) {
            let value = match offset.constant() {
                Some(offset) => self.parameter(
                    parameter,
                    offset.wrapping_add(element * i64::from(ty.bytes())),
                    ty.bytes(),
                ),
                None => Value::opaque(element << 32 | i64::from(parameter), &[offset])
                    .resting_on(Basis::Loaded),
            };
            frame.set(result, frame.extended(value, ty, result));
        }
    }

    pub fn store(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        instruction: &Instruction,
        has_data: bool,
    ) {
        let mnemonic = instruction.mnemonic;
        if mnemonic.ty == Type::None
            || (mnemonic.space != Space::Global && instruction.has("async"))
        {
            return self.perform_unmodelled(frame, step, instruction);
        }
        let data: SmallVec<[Input; 4]> =
            frame.inputs(instruction).filter(|(operand, _)| operand.position == 1).collect();
        let is_computed =
            |&(operand, value): &Input| operand.register().is_none() || frame.plan.needs(value);
        let is_at_hand = data.len() == usize::from(mnemonic.lanes) && data.iter().all(is_computed);
        for (step, access) in self.resolve_own(frame, step, instruction) {
            let memory = self.machine.describe(access.region).memory;
            if mnemonic.is(Flag::Ordered) && !mnemonic.is(Flag::Volatile) {
                self.machine.atomic(&step, access, None, true);
                continue;
            }
            if memory == Memory::Global {
                self.note_global_store(frame, instruction);
            }
            // Threads that store to one address usually store one value, which is cheap to show.
            if !(is_at_hand && (has_data || access.offset.is_uniform())) {
                self.machine.store(&step, access, None);
                continue;
            }
            for (element, &input) in data.iter().enumerate() {
                let value = self.read(frame, input, mnemonic.ty);
                self.machine.store(
                    &step,
                    moved(&access, element, 1, mnemonic.ty.bytes()),
                    Some(value),
                );
            }
        }
    }

    fn note_global_store(&mut self, frame: &Frame<'r>, store: &Instruction) {
        let Some((_, address)) = frame.form.ssa.address(frame.code.body, store) else { return };
        let variation = frame.form.values.variation(address);
        for (axis, may_meet) in (0..).zip(&mut self.leads.shared_stores) {
            *may_meet |= !variation.has(Variation::along(axis));
        }
    }

    pub fn atomic(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        instruction: &Instruction,
        has_data: bool,
    ) {
        if instruction.has("async") {
            return self.perform_unmodelled(frame, step, instruction);
        }
        let operand = frame.inputs(instruction).find(|(operand, _)| !operand.is_address);
        let operand = operand
            .filter(|_| has_data)
            .map(|input| self.read(frame, input, instruction.mnemonic.ty));
        let initialises = ["exch", "cas"].iter().any(|name| instruction.has(name));
        self.give_unknown(frame, instruction, Basis::Signal);
        for (step, access) in self.resolve_own(frame, step, instruction) {
            let old = self.machine.atomic(&step, access, operand.clone(), initialises);
            frame.give(instruction, [old]);
        }
    }

    /// An instruction that touches memory in a way that the machine has no event for.
    pub fn perform_unmodelled(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        instruction: &Instruction,
    ) {
        self.give_unknown(frame, instruction, Basis::Guess);
        match instruction.op() {
            Op::Wgmma | Op::Tcgen05
                if instruction.has("mma_async")
                    || instruction.has("mma")
                    || instruction.has("cp") =>
            {
                self.machine.not_understood();
            }
            Op::Tcgen05 if instruction.has("commit") => self.arrive_once(frame, step, instruction),
            Op::Tcgen05 if instruction.has("alloc") => self.machine.write_anywhere(step, None),
            Op::Wgmma | Op::Tcgen05 => {}
            _ => {
                self.resolve(step, None, instruction.mnemonic.space, 0, true);
                if instruction.text.contains("mbarrier") {
                    self.machine.lose_count();
                }
            }
        }
    }
}

impl Frame<'_> {
    /// The kernel's parameter that a load names directly, and the offset in it.
    pub fn kernel_parameter(&self, load: &Instruction) -> Option<(u32, i64)> {
        let [address] = self.code.body.inputs(load) else { return None };
        let Base::Variable(index) = address.base else { return None };
        let is_parameter =
            self.code.function.is_kernel && (index as usize) < self.code.function.params.len();
        is_parameter.then_some((index, address.number))
    }

    /// Whether an ordered load is of a flag: it is atomic, or volatile and repeated by a loop that
    /// does nothing to make it change.
    fn polls(&self, load: &Instruction) -> bool {
        if !load.mnemonic.is(Flag::Volatile) {
            return true;
        }
        let (Some(rounds), Some((_, address))) =
            (self.loops.last(), self.form.ssa.address(self.code.body, load))
        else {
            return false;
        };
        let is_fixed = address == ValueId::UNDEFINED
            || !self.form.structure.order.holds(rounds.header, self.form.ssa.value(address).block);
        let effects = self.routine.outline.loop_effects[rounds.header as usize];
        is_fixed && !effects.has(Effects::WRITES_SHARED | Effects::BARRIER)
    }

    /// What a register holds after a load of type `ty`.
    fn extended(&self, loaded: Value, ty: Type, result: ValueId) -> Value {
        let register = self.form.ssa.value(result).ty;
        match ty {
            Type::Bits(bits) if register.bytes() > ty.bytes() => {
                loaded.convert(Int::unsigned(bits), int_of(register))
            }
            _ if ty.is_integer() && (ty.bytes() < 4 || register.bytes() > ty.bytes()) => {
                loaded.convert(int_of(ty), Int::I64)
            }
            _ => loaded,
        }
    }
}
