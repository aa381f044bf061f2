//! What a call does to the caller's pointers.

use super::effects::Effects;
use super::memory::{Event, Object, Pointer, Value};
use super::solve::{Solver, moved};
use crate::device::callee::Callee;
use crate::device::runtime::Runtime;
use crate::model::Hazards;
use crate::ptx::{Base, Instruction, call};
use crate::ssa::Input;

/// Of a call through a pointer, this many possible callees are followed.
const MAX_CALLEES: usize = 32;

impl Solver<'_> {
    pub(super) fn call(&mut self, index: u32, instruction: &Instruction) {
        let (module, body) = (self.code.module, self.code.body);
        let event = Event { instruction: index, below: None };
        let values = self.form.ssa.operands(instruction).iter().copied();
        let at = |position| {
            let all = body.operands(instruction).iter().zip(values.clone());
            all.filter(move |(operand, _)| operand.position == position)
        };
        let results: Vec<Input> = at(call::RESULTS).collect();
        let operands = results.iter().copied().chain(at(call::ARGUMENTS));
        let slots: Vec<Pointer> = (0..)
            .zip(operands)
            .map(|(position, operand)| self.slot(position, operand, &event))
            .collect();

        let callee = Callee::of(module, body, instruction);
        let (calls, solved) = (self.calls, self.callees);
        let nodes = calls.nodes(&callee);
        let functions: Vec<u32> = match (&callee, nodes) {
            (Callee::Pointer(_), &[node]) => calls.graph.callees(node).take(MAX_CALLEES).collect(),
            _ => nodes.iter().copied().take(MAX_CALLEES).collect(),
        };
        if functions.is_empty() {
            self.call_unseen(callee.unseen_name(module), slots.split_at(results.len()), &event);
        }
        for function in functions {
            match (solved.get(&function), &module.functions[function as usize]) {
                (Some(effects), _) => self.apply(effects, &slots, index),
                (None, unseen) if unseen.body.is_none() => {
                    self.call_unseen(Some(unseen.name), slots.split_at(results.len()), &event)
                }
                (None, _) => {}
            }
        }
        for (result, &slot) in results.iter().zip(&slots) {
            let value = self.content(slot);
            self.assign(result.1, &value);
        }
    }

    /// The memory in which an argument or result is passed.
    fn slot(&mut self, position: u32, input: Input, event: &Event) -> Pointer {
        let (operand, value) = (input.0, self.value(input));
        if let (Base::Variable(_), &[variable]) = (operand.base, value.as_slice()) {
            return variable;
        }
        let slot = Pointer::to(self.memory.id(Object::Argument(event.instruction, position)));
        if operand.position == call::ARGUMENTS {
            value.into_iter().for_each(|pointer| self.memory.store(slot, pointer, event));
        }
        slot
    }

    fn content(&mut self, slot: Pointer) -> Value {
        let mut value = Value::new();
        self.memory.load(slot, &mut value);
        value
    }

    fn call_unseen(
        &mut self,
        name: Option<&str>,
        (results, arguments): (&[Pointer], &[Pointer]),
        event: &Event,
    ) {
        let runtime = name.and_then(Runtime::named);
        if let (Some(runtime), &[result]) = (runtime.filter(|runtime| runtime.allocates()), results)
        {
            let block = Pointer::to(self.memory.id(Object::Heap(event.instruction, 0)));
            self.memory.facts(block).allocated = Some(event.clone());
            self.memory.facts(block).is_tested |= runtime == Runtime::CheckedMalloc;
            return self.memory.store(result, block, event);
        }
        for &argument in arguments {
            for pointer in self.content(argument) {
                match runtime {
                    Some(Runtime::Free) => self.note_free(pointer, event.instruction),
                    // Code that is out of view may well test it.
                    None => self.memory.facts(pointer).is_tested = true,
                    Some(_) => {}
                }
            }
        }
    }

    fn note_free(&mut self, pointer: Pointer, instruction: u32) {
        let freed = &mut self.memory.facts(pointer).freed;
        if freed.len() < Hazards::MAX_EACH && !freed.contains(&instruction) {
            freed.push(instruction);
        }
    }

    fn apply(&mut self, effects: &Effects, slots: &[Pointer], instruction: u32) {
        let event = |site: &_| Event { instruction, below: Some(std::sync::Arc::clone(site)) };
        Hazards::extend(&mut self.unchecked, &effects.unchecked);
        // What each of the callee's objects is here. One that is found by a load follows its holder.
        let mut here: Vec<Value> = Vec::with_capacity(effects.objects.len());
        for (id, seen) in (0..).zip(&effects.objects) {
            let mut value = Value::new();
            match seen.object {
                Object::Signature(position) => value.extend(slots.get(position as usize).copied()),
                Object::Global(_) => value.push(Pointer::to(self.memory.id(seen.object))),
                Object::Behind(holder) => {
                    let addresses = moved(&here[holder.object as usize], holder.offset);
                    addresses.into_iter().for_each(|address| self.memory.load(address, &mut value));
                }
                _ => value.push(Pointer::to(self.memory.id(Object::Heap(instruction, id)))),
            }
            for &pointer in &value {
                if let Some(allocation) = &seen.allocated {
                    self.memory.facts(pointer).allocated = Some(event(allocation));
                }
                if let Some((access, needs_test)) = &seen.accessed {
                    self.note_access(pointer, &event(access), *needs_test);
                }
                self.memory.facts(pointer).is_tested |= seen.is_tested;
                if seen.is_freed {
                    self.note_free(pointer, instruction);
                }
            }
            here.push(value);
        }
        for store in &effects.stores {
            for address in moved(&here[store.address.object as usize], store.address.offset) {
                for value in moved(&here[store.value.object as usize], store.value.offset) {
                    self.memory.store(address, value, &event(&store.site));
                }
            }
        }
    }
}
