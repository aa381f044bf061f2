//! Code that is not understood erases what it could reach.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Interpreter;
use crate::cuda::ir::{Function, Name, Path, Type};
use crate::host::domain::*;

impl Interpreter<'_> {
    /// The blocks that can be reached from these values.
    pub(super) fn reachable<'v>(
        &self,
        roots: impl IntoIterator<Item = &'v Value>,
    ) -> FxHashSet<u64> {
        let mut pending: Vec<Value> = roots.into_iter().cloned().collect();
        let mut reached = FxHashSet::default();
        while let Some(value) = pending.pop() {
            match value {
                Value::Pointer(pointer) if reached.insert(pointer.block.id) => {
                    let contents = self.contents(pointer.block.id);
                    pending.extend(
                        contents
                            .iter()
                            .flat_map(|it| it.values())
                            .filter(|it| it.int().is_none())
                            .cloned(),
                    );
                }
                Value::Function(callee) => {
                    if let Callee::Closure(closure) = &*callee {
                        pending.extend(
                            closure
                                .captures
                                .iter()
                                .filter_map(|it| object(it))
                                .map(|it| it.value.clone()),
                        );
                        pending.extend(closure.this.clone());
                    }
                }
                _ => {}
            }
        }
        reached
    }

    /// The value goes where it can no longer be followed.
    pub(super) fn lose(&mut self, value: &Value) {
        if matches!(value, Value::Pointer(_) | Value::Function(_)) {
            let reached = self.reachable([value]);
            self.blocks.lost.extend(reached);
        }
    }

    pub(super) fn erase(&mut self, ids: impl IntoIterator<Item = u64>) {
        for id in ids {
            self.fuel -= 1;
            if let Some(contents) = self.contents(id).filter(|contents| !contents.is_blank()) {
                self.blocks.lost.extend(contents.pointers().map(|pointer| pointer.block.id));
                *self.state.memory.get_or_insert(id, Rc::default) = Rc::default();
            }
        }
    }

    /// Erases `bytes` at the address, or its whole block, and all that the pointers there lead to.
    pub(super) fn forget(&mut self, address: &Value, bytes: Option<u64>) {
        match (address.pointer(), bytes) {
            (Some(pointer), Some(bytes)) if !pointer.is_blurred => {
                let inside =
                    self.contents(pointer.block.id).map(|it| it.values_at(&pointer.offset, bytes));
                let mut reached = self.reachable(inside.iter().flatten());
                reached.remove(&pointer.block.id);
                self.erase(reached);
                self.clear(address, Some(bytes), Rest::Unknown);
            }
            _ => self.erase(self.reachable([address])),
        }
    }

    /// A write through a pointer that is not known may hit any block that was lost sight of.
    pub(super) fn write_anywhere(&mut self, address: &Value) {
        if let Some(pointer) = address.pointer().filter(|it| it.block.space != self.stack()) {
            return self.erase(self.state.memory.get(pointer.block.id).map(|_| pointer.block.id));
        }
        self.fuel -= self.state.memory.len() as i64 / 32;
        let held = self.state.memory.known_ids().filter(|id| self.blocks.lost.contains(id));
        self.erase(held.collect::<Vec<_>>());
    }

    pub(super) fn forget_globals(&mut self) {
        self.blocks.are_globals_stale = true;
        let held: Vec<_> = self.blocks.mutable.iter().filter_map(|id| self.contents(*id)).collect();
        let reached = self.reachable(held.iter().flat_map(|contents| contents.values()));
        self.erase(reached.into_iter().chain(self.blocks.mutable.clone()));
    }

    /// Text that could not be parsed may change any variable that it names.
    pub(super) fn opaque(&mut self, names: &[Name]) -> Typed {
        for name in names {
            if let Some(Meaning::Object(object)) = self.look_up(&Path::plain(name.clone())) {
                self.hand_over(&object, true);
            }
        }
        if names.iter().any(|name| name.contains("SetAttribute") || name.contains("SetLimit")) {
            self.forget_settings();
        }
        Typed::new(Ty::Unknown, Value::UNKNOWN)
    }

    fn forget_settings(&mut self) {
        self.state.machine.forget_limits();
        self.state.machine.set_attribute(None, crate::host::machine::Attribute::SharedOptIn, None);
    }

    /// Unseen code gets the argument, and may write to it if `by_reference`.
    pub(super) fn hand_over(&mut self, argument: &Typed, by_reference: bool) {
        if let Ty::List(List(items)) = &argument.ty {
            return items.iter().for_each(|item| self.hand_over(&item.1, false));
        }
        let is_object =
            argument.form != Form::Value && (argument.ty.is_aggregate() || by_reference);
        let is_writable = argument.form != Form::ConstPlace;
        let value = self.quietly(|this| this.load(argument));
        self.vet(&value);
        if let Value::Function(callee) = &value {
            return self.call_back(callee);
        }
        self.lose(&value);
        if is_object && is_writable {
            let bytes =
                self.size(&argument.ty).map(|size| size.0).filter(|_| argument.ty != Ty::Unknown);
            self.forget(&argument.value, bytes);
        } else if is_object {
            self.lose(&argument.value);
        } else {
            self.forget_pointee(argument, &value);
        }
    }

    /// `&x.member` reaches only that member, but any other pointer may reach its whole block.
    pub(super) fn forget_pointee(&mut self, argument: &Typed, value: &Value) {
        let text = self.frame().source.text.get(argument.span.range()).unwrap_or_default();
        let is_one_object = text.contains('&') && !text.trim_end_matches(')').ends_with(']');
        let is_cast = !text.starts_with('&');
        let bytes = match &argument.ty {
            Ty::Array(..) => self.size(&argument.ty),
            Ty::Pointer(to) if is_one_object && (!is_cast || to.element().is_some()) => {
                self.size(to).or(Some((8, false)))
            }
            _ => None,
        };
        self.forget(value, bytes.map(|size| size.0));
    }

    /// Unseen code may have refused some values, so they can no longer serve as a witness.
    pub(super) fn vet(&mut self, value: &Value) {
        let terms: Vec<Term> = value.int().and_then(|int| int.term).into_iter().collect();
        self.history.vetted.extend(self.terms.inputs(&terms).into_iter().map(|input| input.0));
    }

    /// Unseen code may call it, at any time.
    fn call_back(&mut self, callee: &Rc<Callee>) {
        let function = Value::Function(callee.clone());
        match &**callee {
            Callee::Closure(closure) if self.frames.len() < 32 => {
                let parameters = &closure.candidate.function.parameters;
                let is_device = closure
                    .candidate
                    .function
                    .head
                    .qualifiers
                    .has(crate::cuda::ir::Qualifier::Device);
                if !is_device {
                    let arguments = parameters.iter().map(|_| Typed::unknown()).collect();
                    let callee = Typed::new(Ty::Function, function.clone());
                    self.perhaps(|this| drop(this.call(&callee, None, arguments, this.frame().at)));
                }
                self.lose(&function);
            }
            Callee::Overloads { candidates, .. } => {
                if candidates
                    .iter()
                    .any(|it| it.function.head.qualifiers.has(crate::cuda::ir::Qualifier::Global))
                {
                    self.forget_settings();
                }
                self.forget_globals();
            }
            _ => {}
        }
    }

    /// A call whose body is out of view. `declared` is its prototype, if that is in view.
    pub(super) fn unknown_call(
        &mut self,
        declared: Option<&Function>,
        object: Option<&Typed>,
        arguments: &[Typed],
    ) -> Value {
        let mut varies = false;
        for (index, argument) in arguments.iter().enumerate() {
            let parameter =
                declared.and_then(|function| function.parameters.get(index)).map(|it| &it.ty);
            let value = self.quietly(|this| this.load(argument));
            varies |= value.varies();
            match parameter.map(Type::unqualified) {
                Some(Type::Pointer(to) | Type::Reference { to, .. })
                    if to.is_const() && value.int().is_none() =>
                {
                    self.lose(if argument.ty.class().is_some() { &argument.value } else { &value });
                }
                Some(ty) => self.hand_over(
                    argument,
                    matches!(ty, Type::Reference { to, .. } if !to.is_const()),
                ),
                // A pointer that is in use is hardly ever passed to be replaced.
                None => {
                    let is_in_use =
                        value.pointer().is_some_and(|it| !self.state.machine.has_ended(&it.block));
                    self.hand_over(argument, !is_in_use);
                }
            }
        }
        object.inspect(|object| self.hand_over(object, true));
        if self.device.is_none() {
            // It may never return, as after `if (n > 64) fail();`.
            let guard = self.state.guards.last().and_then(|guard| guard.term);
            self.history
                .vetted
                .extend(self.terms.inputs(guard.as_slice()).into_iter().map(|input| input.0));
            self.write_anywhere(&Value::UNKNOWN);
            if declared.is_some() {
                self.forget_globals();
                self.state.machine.forget_limits();
            }
        }
        Value::Unknown { varies }
    }

    /// Without findings.
    pub(super) fn quietly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.muted += 1;
        let result = work(self);
        self.muted -= 1;
        result
    }

    /// Without findings or effects, as under `sizeof`.
    pub(super) fn unevaluated<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.quietly(|this| this.aside(work))
    }
}

pub fn object(local: &Local) -> Option<&Typed> {
    if let Meaning::Object(object) = &local.meaning { Some(object) } else { None }
}
