//! The lives of objects: locals, globals, `new` and `delete`.

use std::rc::Rc;

use super::contents::{Cell, Contents, Fill, Held};
use super::{BlockId, Evaluator, Event, Value};
use crate::cpp::sema::ir::{LocalId, Node};
use crate::cpp::sema::{Extent, FieldKind, Global, Storage, Type, TypeKind, identity_of};
use crate::cpp::syntax::ast::Flags;
use crate::model::host::Space;
use crate::symbolic::{Op, Source};

/// Of a longer array, the elements are not destroyed one by one.
const MAX_DESTROYED: u64 = 64;

/// A local that is in scope.
#[derive(Clone, Copy)]
pub struct Live {
    local: LocalId,
    /// It ends with its full expression.
    is_temporary: bool,
}

impl<'p> Evaluator<'_, 'p> {
    fn allocate_local(&mut self, id: LocalId) -> Value<'p> {
        let local = &self.frame().locals[id.index()];
        let size = self.sema.size_of(local.ty).exact().map(|bytes| self.terms.constant(bytes));
        let block = self.new_block(self.own_space(), size, local.name.map(|name| (name, local.at)));
        self.block_mut(block).ty = Some(local.ty);
        self.set_slot(id, block.into());
        block.into()
    }

    pub(super) fn address_of_local(&mut self, id: LocalId) -> Value<'p> {
        match &self.state.slots[id.index()] {
            // A jump has passed over its declaration.
            Value::Unset => self.allocate_local(id),
            address => address.clone(),
        }
    }

    /// Brings a local into being, and gives its address if it has one.
    pub(super) fn make_local(
        &mut self,
        id: LocalId,
        value: Option<Node<'p>>,
        is_temporary: bool,
    ) -> Value<'p> {
        let local = &self.frame().locals[id.index()];
        let mut address = Value::Unset;
        match value {
            Some(node) if !local.ty.is_aggregate() => {
                let value = self.evaluate(node);
                let value = self.stored_from(value, node);
                self.name_input(&value, || local.name, node);
                address = self.hold(id, value);
            }
            _ if !local.is_in_memory => self.set_slot(id, Value::Unset),
            _ => {
                address = self.allocate_local(id);
                value.into_iter().for_each(|node| self.evaluate_into(node, &address));
            }
        }
        self.frame_mut().live.push(Live { local: id, is_temporary });
        address
    }

    /// Gives a scalar local its first value.
    pub(super) fn hold(&mut self, id: LocalId, value: Value<'p>) -> Value<'p> {
        let local = &self.frame().locals[id.index()];
        if !local.is_in_memory {
            self.set_slot(id, value);
            return Value::Unset;
        }
        let address = self.allocate_local(id);
        self.store(&address, self.sema.size_of(local.ty).bytes, value);
        address
    }

    pub(super) fn keep_alive(&mut self, id: LocalId) {
        self.frame_mut().live.push(Live { local: id, is_temporary: false });
    }

    /// Ends the temporaries among the locals from this position on.
    pub(super) fn end_temporaries(&mut self, first: usize) {
        if self.frame().live.len() > first {
            let ended: Vec<Live> =
                self.frame_mut().live.extract_if(first.., |it| it.is_temporary).collect();
            ended.iter().rev().for_each(|it| self.end_local(it.local));
        }
    }

    /// Ends the locals from this position on, for the path in hand.
    pub(super) fn unwind(&mut self, first: usize, spared: Option<LocalId>) {
        for position in (first..self.frame().live.len()).rev() {
            let local = self.frame().live[position].local;
            if Some(local) != spared {
                self.end_local(local);
            }
        }
    }

    fn end_local(&mut self, id: LocalId) {
        if self.state.is_dead || matches!(self.state.slots[id.index()], Value::Unset) {
            return;
        }
        let (local, held) =
            (&self.frame().locals[id.index()], self.state.slots[id.index()].clone());
        if local.has_cleanup {
            self.hand_over(&held);
        }
        if local.is_in_memory {
            let outer = std::mem::replace(&mut self.frame_mut().at, local.at);
            self.destroy(&held, local.ty);
            self.frame_mut().at = outer;
            if let Value::Pointer(pointer) = held {
                // What a class out of view holds, it may free.
                if local.ty.is_unknown() {
                    let contents = self.contents(pointer.block).clone();
                    contents.values().for_each(|value| self.escape(value));
                }
                self.state.memory.remove(&pointer.block);
                self.state.machine.end_host_memory(pointer.block.number());
            }
        } else if local.ty.is_unknown() {
            self.escape(&held);
        }
        self.set_slot(id, Value::Unset);
    }

    pub(super) fn destroy(&mut self, address: &Value<'p>, ty: Type<'p>) {
        let sema = self.sema;
        let Some(class) =
            ty.innermost().class().filter(|class| !sema.layout(class).is_trivially_destroyed)
        else {
            return;
        };
        let parts: Vec<(u64, Type)> = match ty.kind() {
            TypeKind::Array(element, Extent::Known(count @ ..=MAX_DESTROYED)) => {
                (0..count).map(|at| (at * sema.size_of(element).bytes, element)).collect()
            }
            TypeKind::Array(..) => return self.hand_over(address),
            _ => {
                if let Some(destructor) = sema
                    .destructor(class)
                    .filter(|it| sema.definition(it).is_none_or(|site| site.0.has_body()))
                {
                    self.call_method(destructor, address.clone());
                }
                let layout = sema.layout(class);
                layout
                    .fields
                    .iter()
                    .filter(|it| !layout.is_union && !matches!(it.kind, FieldKind::Anonymous))
                    .map(|it| (it.offset, it.ty))
                    .collect()
            }
        };
        for (offset, ty) in parts.into_iter().rev().filter(|part| part.1.is_aggregate()) {
            let place = self.at_offset(address, offset);
            self.destroy(&place, ty);
        }
    }

    pub(super) fn new_object(
        &mut self,
        node: Node<'p>,
        ty: Type<'p>,
        count: Option<Node<'p>>,
        placement: Option<Node<'p>>,
        value: Option<Node<'p>>,
    ) -> Value<'p> {
        let size = self.sema.size_of(ty);
        let count = count
            .map(|count| self.evaluate(count))
            .map_or(crate::symbolic::Term::ONE, |count| self.number(&count));
        let address = match placement {
            Some(place) => self.evaluate(place),
            None => {
                let each = self.terms.constant(size.bytes);
                let bytes = size.is_exact.then(|| self.terms.apply(Op::Mul, count, each));
                self.allocate("new", bytes, node)
            }
        };
        if node.at.is_library() && placement.is_none() {
            self.blocks.managed.extend(self.existing_block(&address));
        }
        if let Some(value) = value {
            self.evaluate_into(value, &address);
        }
        address
    }

    /// Memory from `malloc` or `new`. In a kernel it comes from the device heap, and may be null.
    pub fn allocate(
        &mut self,
        name: &str,
        bytes: Option<crate::symbolic::Term>,
        node: Node<'p>,
    ) -> Value<'p> {
        let origin = Some((name.into(), self.users_code(node.at)));
        if self.thread.is_none() {
            return self.new_block(Space::Pageable, bytes, origin).into();
        }
        let block = self.new_block(Space::DeviceHeap, None, origin);
        let succeeds = self.terms.symbol(Source::Data, crate::symbolic::Range::BOOLEAN);
        self.emit(Event::HeapAllocation { block, bytes, succeeds });
        self.choose(succeeds, &block.into(), &Value::ZERO)
    }

    pub(super) fn delete(
        &mut self,
        node: Node<'p>,
        pointer: Node<'p>,
        is_array: bool,
        frees: bool,
    ) -> Value<'p> {
        let address = self.evaluate(pointer);
        let (ty, is_set) =
            (pointer.ty.pointee().unwrap_or(self.sema.basic.unknown), self.truth(&address));
        // A virtual destructor frees by the `operator delete` of the class that the object has.
        let frees_itself =
            self.class_of(&address).is_some_and(|(class, _)| self.sema.has_operator_delete(class));
        let destroy = |it: &mut Self| {
            match (
                ty.class().filter(|class| it.sema.layout(class).is_polymorphic),
                it.class_of(&address),
            ) {
                _ if is_array || ty.is_unknown() => {
                    if ty.is_unknown()
                        || ty
                            .class()
                            .is_some_and(|class| !it.sema.layout(class).is_trivially_destroyed)
                    {
                        it.hand_over(&address);
                    }
                }
                (Some(_), Some((class, whole))) => it.destroy(&whole, class.ty()),
                (Some(_), None) => it.hand_over(&address),
                (None, _) => it.destroy(&address, ty),
            }
            Value::Unset
        };
        if ty.is_aggregate() || ty.is_unknown() {
            self.rejoining(|it| it.branch(is_set, destroy, |_| Value::Unset));
        }
        if !frees {
            return address;
        }
        if frees_itself {
            self.hand_over(&address);
            return Value::Unset;
        }
        self.call_model("delete", vec![(address, pointer)], node)
    }

    pub(super) fn global(&mut self, global: &'p Global<'p>) -> BlockId {
        if let Some(index) = self.thread.as_ref().and_then(|thread| thread.index_named(global)) {
            return index;
        }
        let id = match self.blocks.globals.get(&global.identity) {
            Some(known) => *known,
            None => self.make_global(global),
        };
        self.block(id).on_device.filter(|_| self.thread.is_some()).unwrap_or(id)
    }

    fn make_global(&mut self, global: &'p Global<'p>) -> BlockId {
        let ty = self.sema.type_of_global(global);
        let (origin, size) = (
            Some((global.name(), global.loc())),
            self.sema.size_of(ty).exact().map(|bytes| self.terms.constant(bytes)),
        );
        let space = match global.storage {
            // A constant is there on both sides.
            Storage::Host
                if self.thread.is_some()
                    || global.declaration.specifiers.flags.contains(Flags::CONSTEXPR)
                        && !ty.is_aggregate() =>
            {
                Space::Unknown
            }
            Storage::Host => Space::Static,
            Storage::Device if ty.is_const && !ty.is_aggregate() => Space::Unknown,
            Storage::Device => Space::Variable,
            Storage::Managed => Space::Managed,
            Storage::Shared => Space::Shared,
            Storage::DynamicShared => Space::DynamicShared,
        };
        let id = self.new_block(space, size.filter(|_| space != Space::DynamicShared), origin);
        self.block_mut(id).ty = Some(ty);
        let named =
            if space == Space::Variable { self.new_block(Space::Symbol, size, origin) } else { id };
        if named != id {
            let unknown = self.unknown_fill();
            (self.block_mut(named).on_device, self.block_mut(named).initial) =
                (Some(id), Rc::new(Contents::filled(unknown)));
        }
        self.blocks.globals.insert(global.identity, named);
        let is_shared = matches!(space, Space::Shared | Space::DynamicShared);
        let is_unknown = is_shared
            || global.is_external()
            || self.are_globals_stale && (!ty.is_const || global.is_local);
        let fill = if is_unknown { self.unknown_fill() } else { Fill::Zero };
        self.block_mut(id).initial = Rc::new(Contents::filled(fill));
        if !is_unknown && !global.is_local {
            self.give_first_value(global, id);
        }
        self.block_mut(id).is_constant =
            ty.is_const && !global.is_local && space != Space::Variable;
        if !ty.is_const && !is_shared {
            self.variables.push(id);
        }
        named
    }

    /// It has had that value from the start, on every path.
    fn give_first_value(&mut self, global: &'p Global<'p>, id: BlockId) {
        /// Each run starts afresh, so a constant that takes more steps is kept for the later ones.
        const WORTH_KEEPING: u64 = 1_000;
        if let Some(table) = global.table.get() {
            let mut contents = Contents::filled(self.unknown_fill());
            contents.cells.extend(table.iter().map(|(bytes, value)| Cell {
                start: bytes.start,
                end: bytes.end,
                held: Held::Value(self.terms.constant(*value).into()),
            }));
            self.block_mut(id).initial = Rc::new(contents);
            return;
        }
        let Some(body) = self.sema.initializer(global) else { return };
        let (thread, steps, was_dead) = (self.thread.take(), self.steps, self.state.is_dead);
        self.run_initializer(body, id.into(), global.loc());
        self.thread = thread;
        if let Some(contents) = self.state.memory.remove(&id) {
            self.block_mut(id).initial = contents;
        }
        let is_constexpr = global.declaration.specifiers.flags.contains(Flags::CONSTEXPR);
        let cells = &self.block(id).initial.cells;
        if is_constexpr
            && !was_dead
            && self.steps > steps + WORTH_KEEPING
            && self.block(id).initial.values().all(Value::is_number)
        {
            let known = cells.iter().filter(|_| !self.is_out_of_steps()).filter_map(|cell| {
                match &cell.held {
                    Held::Value(value) => {
                        Some((cell.start..cell.end, self.terms.exact(value.term()?)?))
                    }
                    Held::Fill(_) => None,
                }
            });
            global.table.get_or_init(|| known.collect());
        }
    }

    /// A static local gets its value the first time that its declaration is passed.
    pub(super) fn initialize_once(&mut self, global: &'p Global<'p>, value: Node<'p>) {
        let (object, is_const) =
            (self.global(global), value.ty.is_const || self.sema.type_of_global(global).is_const);
        if self.are_globals_stale && !is_const {
            return;
        }
        let flag = self.static_block(identity_of((global.identity, "is made")), |it| {
            let flag = it.new_block(it.own_space(), None, None);
            it.block_mut(flag).initial = Rc::new(Contents::filled(Fill::Zero));
            flag
        });
        let is_made = self.load(&flag.into(), self.sema.basic.bool);
        let is_made = self.truth(&is_made);
        let make = |it: &mut Self| {
            it.store(&flag.into(), 1, crate::symbolic::Term::ONE.into());
            it.evaluate_into(value, &object.into());
            Value::Unset
        };
        self.rejoining(|it| it.branch(is_made, |_| Value::Unset, make));
    }
}
