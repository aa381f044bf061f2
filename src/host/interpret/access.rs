//! Reads and writes memory, and checks who may.

use std::rc::Rc;
use std::sync::Arc;

use super::Interpreter;
use crate::cuda::ir::Op;
use crate::host::domain::*;
use crate::model::host::{Block, Call, Fault, Pointer, Space};
use crate::source::Span;

impl Interpreter<'_> {
    /// Where the code in hand keeps its local variables.
    pub(super) fn stack(&self) -> Space {
        if self.device.is_some() { Space::Local } else { Space::Stack }
    }

    pub(super) fn new_block(
        &mut self,
        space: Space,
        bytes: Option<u64>,
        origin: Option<Call>,
        rest: Rest,
    ) -> Ptr {
        self.blocks.count += 1;
        let id = self.blocks.count;
        if rest != Rest::Unknown {
            self.state.memory.get_or_insert(id, || Rc::new(Contents::filled(rest)));
        }
        Ptr::to(Arc::new(Block { id, space, bytes, origin }))
    }

    /// A value of which only the type is known. In host code a number is a new input.
    pub(super) fn any(&mut self, ty: &Ty, varies: bool) -> Value {
        let value = match (ty, ty.range()) {
            (_, Some((least, most))) if self.device.is_some() => {
                Value::Int(Int::between(least, most))
            }
            (_, Some((least, most))) => {
                Value::Int(self.terms.input(Int::between(least, most), InputKind::Free))
            }
            (Ty::Pointer(_), _) => {
                let pointer = self.new_block(Space::Unknown, None, None, Rest::Unknown);
                Value::Pointer(Ptr { may_be_null: true, is_blurred: varies, ..pointer })
            }
            (Ty::Float { .. }, _) => Value::Real(Real::default()),
            _ => Value::UNKNOWN,
        };
        value.varying_if(varies)
    }

    pub(super) fn contents(&self, id: u64) -> Option<Rc<Contents>> {
        self.state.memory.get(id).or_else(|| self.blocks.initial.get(&id)).cloned()
    }

    pub(super) fn edit(&mut self, id: u64, change: impl FnOnce(&mut Contents, &mut Joiner)) {
        let Self { state, blocks, terms, .. } = self;
        let contents =
            state.memory.get_or_insert(id, || blocks.initial.get(&id).cloned().unwrap_or_default());
        let mut joiner =
            Joiner { terms, lost: &mut blocks.lost, condition: None, varies: false, widens: false };
        change(Rc::make_mut(contents), &mut joiner);
    }

    /// The value of a scalar; for an array, its address.
    pub(super) fn load(&mut self, from: &Typed) -> Value {
        match &from.ty {
            Ty::List(List(items)) => {
                return items.first().map_or(Value::ZERO, |first| self.load(&first.1));
            }
            Ty::Class(_) => return Value::UNKNOWN,
            Ty::Array(..) => return from.value.clone(),
            _ if from.form == Form::Value => return from.value.clone(),
            _ => {}
        }
        self.check_access(from, false);
        let mut value = self.peek(from);
        let range = from.ty.range();
        match &mut value {
            Value::Int(int) => *int = range.map_or(*int, |(least, most)| int.fitted(least, most)),
            Value::Unset => value = self.any(&from.ty, false),
            Value::Unknown { varies } => {
                let varies = *varies || from.value.varies();
                value = self.any(&from.ty, varies);
                self.name_input(&value, from.span);
                if self.device.is_none() || value.pointer().is_some() {
                    self.narrow(from, value.clone());
                }
            }
            _ => {}
        }
        match (&from.ty, &value) {
            (Ty::Float { .. }, Value::Int(_)) | (Ty::Int { .. }, Value::Real(_)) => {
                Value::Unknown { varies: value.varies() }
            }
            _ => value,
        }
    }

    fn peek(&mut self, from: &Typed) -> Value {
        let Some(pointer) = from.value.pointer().filter(|pointer| !pointer.is_blurred) else {
            return Value::UNKNOWN;
        };
        let Some(contents) = self.contents(pointer.block.id) else { return Value::UNKNOWN };
        let width = self.width(&from.ty);
        let value = contents.read(&pointer.offset, width, &mut self.joiner());
        let is_constant = from.form == Form::ConstPlace && pointer.block.space == Space::Unknown;
        match value {
            Value::Pointer(_) | Value::Function(_) => value,
            _ if value.is_zero() && self.is_starved() => value,
            // Another thread may have written it.
            _ if self.is_contended(pointer) && !is_constant => Value::UNKNOWN,
            _ => value,
        }
    }

    fn note_foreign(&mut self, pointer: &Ptr) {
        if pointer.block.space == Space::Unknown && self.device.is_none() {
            self.blocks.foreign.insert(pointer.block.id);
        }
    }

    fn is_contended(&self, pointer: &Ptr) -> bool {
        self.device.is_some() && pointer.block.space != Space::Local
    }

    pub(super) fn store(&mut self, to: &Typed, value: Value) {
        if to.form == Form::Value {
            return;
        }
        self.check_access(to, true);
        let Some(pointer) = to.value.pointer().filter(|pointer| !pointer.is_blurred) else {
            self.lose(&value);
            return self.write_anywhere(&to.value);
        };
        let is_contended = self.is_contended(pointer);
        if is_contended {
            self.note_store(pointer, &value, to.span);
        }
        self.note_foreign(pointer);
        let is_number = !matches!(value, Value::Pointer(_) | Value::Function(_));
        let value = if is_contended && is_number && to.ty.element().is_none() {
            Value::UNKNOWN
        } else {
            value
        };
        let width = self.width(&to.ty);
        let varies = pointer.offset.varies;
        let is_idle = pointer.offset.exact().is_none()
            && is_number
            && self.contents(pointer.block.id).is_none_or(|contents| contents.is_blank());
        if !is_idle {
            self.edit(pointer.block.id, |contents, joiner| {
                contents.write(&pointer.offset, width, value.varying_if(varies), joiner)
            });
        }
    }

    /// Records more about what a place already holds.
    pub(super) fn narrow(&mut self, place: &Typed, value: Value) {
        let Some(pointer) = place.value.pointer() else { return };
        let is_one_cell = !pointer.is_blurred && pointer.offset.exact().is_some();
        let is_own = !self.is_contended(pointer) || value.pointer().is_some();
        if is_one_cell && is_own && place.form != Form::Value && !place.ty.is_aggregate() {
            let width = self.width(&place.ty);
            self.edit(pointer.block.id, |contents, joiner| {
                contents.write(&pointer.offset, width, value, joiner)
            });
        }
    }

    /// Copies bytes as `memcpy` does, without checks.
    pub(super) fn copy_contents(&mut self, to: &Value, from: &Value, bytes: Option<u64>) {
        let source = from.pointer().filter(|pointer| !pointer.is_blurred);
        let mut contents =
            source.and_then(|pointer| self.contents(pointer.block.id)).unwrap_or_default();
        let Some(target) = to.pointer().filter(|pointer| !pointer.is_blurred) else {
            contents.values().for_each(|value| self.lose(value));
            return self.write_anywhere(to);
        };
        if self.is_contended(target)
            || source.is_some_and(|it| self.is_contended(it) && it.block.space != Space::Unknown)
        {
            Rc::make_mut(&mut contents).forget_numbers();
        }
        self.note_foreign(target);
        let start = source.map_or(Int::of(0), |pointer| pointer.offset);
        let is_whole = covers(target, bytes);
        self.edit(target.block.id, |into, joiner| {
            into.paste(&target.offset, &contents, &start, bytes, is_whole, joiner)
        });
    }

    pub(super) fn clear(&mut self, to: &Value, bytes: Option<u64>, rest: Rest) {
        let Some(target) = to.pointer().filter(|pointer| !pointer.is_blurred) else {
            return self.write_anywhere(to);
        };
        let is_whole = covers(target, bytes);
        self.edit(target.block.id, |contents, joiner| {
            contents.clear(&target.offset, bytes.unwrap_or(1 << 62), rest, is_whole, joiner)
        });
    }

    pub(super) fn offset_by(&mut self, address: &Value, bytes: &Int, is_rough: bool) -> Value {
        let Value::Pointer(pointer) = address else {
            // An element or member of a failed allocation is as bad as its start.
            if self.is_starved() && address.is_zero() {
                return Value::ZERO;
            }
            return Value::Unknown { varies: address.varies() || bytes.varies };
        };
        let offset = self.calculate(Op::Add, &pointer.offset, bytes);
        Value::Pointer(Ptr { offset, is_rough: pointer.is_rough || is_rough, ..pointer.clone() })
    }

    /// The pointer as the machine takes it.
    pub(super) fn describe(&mut self, pointer: &Ptr, span: Span) -> Pointer {
        if pointer.is_doubtful {
            self.history.doubtful.insert(pointer.block.id);
        }
        Pointer {
            block: pointer.block.clone(),
            offset: pointer
                .offset
                .exact()
                .filter(|_| !pointer.is_rough)
                .and_then(|offset| offset.try_into().ok()),
            is_exact: !pointer.is_blurred,
            written: self.written(span),
            route: self.blocks.routes.get(&pointer.block.id).cloned().unwrap_or_default(),
        }
    }

    /// Reports a read or write of memory that this side cannot reach.
    pub(super) fn check_access(&mut self, place: &Typed, is_write: bool) {
        if self.device.is_some() {
            return self.check_kernel_access(place);
        }
        let Some(pointer) = place.value.pointer() else { return };
        if pointer.block.space.is_plain_host()
            || pointer.block.space == Space::Unknown
            || place.form == Form::Value
        {
            return;
        }
        let described = self.describe(pointer, place.span);
        if let Some(kind) = self.state.machine.host_access(&described) {
            let call = self.call_named(if is_write { "write" } else { "read" }, place.span);
            self.report(Fault::new(&call, kind));
        }
    }
}

fn covers(pointer: &Ptr, bytes: Option<u64>) -> bool {
    pointer.offset.exact() == Some(0)
        && bytes.zip(pointer.block.bytes).is_some_and(|(bytes, size)| bytes >= size)
}
