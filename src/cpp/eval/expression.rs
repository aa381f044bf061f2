//! Expressions.

use std::rc::Rc;

use super::contents::{Contents, Fill};
use super::{BlockId, Evaluator, Event, Int, Real, Value};
use crate::cpp::sema::ir::{ExprKind, LocalId, Node};
use crate::cpp::sema::{Class, Extent, FieldKind, Loc, POINTER_BYTES, TypeKind, identity_of};
use crate::cpp::syntax::ast::Name;
use crate::model::host::Space;
use crate::symbolic::{self, Op, Range, Source, Term};

impl<'p> Evaluator<'_, 'p> {
    /// A place gives its address.
    pub fn evaluate(&mut self, node: Node<'p>) -> Value<'p> {
        if !self.step() {
            return Value::Unset;
        }
        self.depth += 1;
        let value = self.evaluate_kind(node);
        self.depth -= 1;
        value
    }

    fn evaluate_kind(&mut self, node: Node<'p>) -> Value<'p> {
        match &node.kind {
            ExprKind::Integer(value) => Value::Int(Int {
                term: self.terms.constant(*value),
                set_at: None,
                made_at: Some(node),
            }),
            ExprKind::Real(value) => Value::Real(Real::Constant(*value)),
            ExprKind::Text(text) => self.literal(text, node).into(),
            ExprKind::Function(instance) => Value::Function(instance),
            ExprKind::Opaque(identity) => self.opaque(*identity, node),
            ExprKind::Undeclared(name) => self.undeclared(*name).into(),
            ExprKind::This => self.frame().this.clone(),
            ExprKind::Local(id) => self.address_of_local(*id),
            ExprKind::Global(global) => self.global(global).into(),
            ExprKind::Field { object, offset, is_exact, .. } => {
                let (object, offset) = (self.evaluate(object), self.terms.constant(*offset));
                self.advance(&object, offset, *is_exact)
            }
            ExprKind::UnknownMember { object, name } => {
                let object = self.evaluate(object);
                self.member_out_of_view(&object, *name)
            }
            ExprKind::Same(inner) => self.evaluate(inner),
            ExprKind::Advance { pointer, op, count, stride } => {
                let (base, steps) = (self.evaluate(pointer), self.evaluate(count));
                let steps = self.number(&steps);
                self.emit(Event::Offset { count: steps, stride: *stride, pointer: &base, node });
                let steps = if *op == Op::Add { self.inside_member(pointer, steps) } else { steps };
                let bytes = self
                    .terms
                    .scale(steps, if *op == Op::Sub { -1 } else { 1 } * i128::from(stride.bytes));
                self.advance(&base, bytes, stride.is_exact)
            }
            ExprKind::Distance { from, to, stride } => {
                let (to, from) = (self.evaluate(to), self.evaluate(from));
                self.distance(&from, &to, *stride)
            }
            ExprKind::Load(place) if !node.ty.is_aggregate() => self.read_place(place, node).0,
            ExprKind::Assign { place, value } => self.assign(node, place, value),
            ExprKind::Update { place, value, gives_old } => {
                let (old, address) = self.read_place(place, place);
                if let Some(address) = address.as_ref().filter(|_| self.thread.is_some()) {
                    self.emit(Event::Update { address, place });
                }
                let outer = std::mem::replace(&mut self.current, old.clone());
                let new = self.evaluate(value);
                self.current = outer;
                let new = self.stored_from(new, node);
                self.write_place(place, address.as_ref(), new.clone());
                match address {
                    Some(address) if node.is_place() => address,
                    _ if *gives_old => old,
                    _ => new,
                }
            }
            ExprKind::Current => self.current.clone(),
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.evaluate(left), self.evaluate(right));
                self.binary(*op, &left, &right, node)
            }
            ExprKind::Convert(inner) => {
                let value = self.evaluate(inner);
                self.convert(&value, node)
            }
            ExprKind::Conditional([test, yes, no]) => {
                let condition = self.test(test);
                let chosen = self.rejoining(|it| {
                    it.branch(condition, |it| it.evaluate(yes), |it| it.evaluate(no))
                });
                self.member_if_present(&chosen).unwrap_or(chosen)
            }
            ExprKind::Sequence(first, second) => {
                self.evaluate(first);
                self.evaluate(second)
            }
            ExprKind::After(statements, value) => {
                self.run_sequence(statements);
                self.evaluate(value)
            }
            ExprKind::Call(_)
            | ExprKind::IndirectCall { .. }
            | ExprKind::UnknownCall { .. }
            | ExprKind::LibraryCall { .. }
            | ExprKind::Launch(_) => self.call(node, None),
            ExprKind::Temporary { local, value, is_extended } => {
                self.make_local(*local, Some(value), !is_extended)
            }
            ExprKind::New { ty, count, placement, value } => {
                self.new_object(node, *ty, *count, *placement, *value)
            }
            ExprKind::Delete { pointer, is_array, frees } => {
                self.delete(node, pointer, *is_array, *frees)
            }
            ExprKind::Throw => {
                self.stop();
                Value::Unset
            }
            ExprKind::List(elements) => {
                for (_, element) in elements {
                    let value = self.evaluate(element);
                    self.escape(&value);
                }
                self.unknown(node.ty)
            }
            _ => self.unknown(if node.is_place() { self.sema.basic.unknown } else { node.ty }),
        }
    }

    /// An unknown index into a member array stays inside it, and does not meet the members after it.
    /// In a kernel it is left as it is, since its bounds are checked.
    fn inside_member(&mut self, decayed: Node<'p>, index: Term) -> Term {
        let ExprKind::Same(array) = decayed.kind else { return index };
        match (&array.kind, array.ty.kind()) {
            // An array of one may stand for a flexible one.
            (ExprKind::Field { .. }, TypeKind::Array(_, Extent::Known(count @ 2..)))
                if self.thread.is_none() && self.terms.exact(index).is_none() =>
            {
                let last = self.terms.constant(count - 1);
                let index = self.terms.apply(Op::Max, index, Term::ZERO);
                self.terms.apply(Op::Min, index, last)
            }
            _ => index,
        }
    }

    /// Whether the expression is other than zero.
    pub(super) fn test(&mut self, node: Node<'p>) -> Term {
        let value = self.evaluate(node);
        self.truth(&value)
    }

    /// The local, if the place is one that is kept in no memory.
    pub(super) fn register(&self, place: Node<'p>) -> Option<LocalId> {
        match place.kind {
            ExprKind::Local(id) if !self.frame().locals[id.index()].is_in_memory => Some(id),
            _ => None,
        }
    }

    /// What the place holds, and its address unless it is a register.
    pub(super) fn read_place(
        &mut self,
        place: Node<'p>,
        node: Node<'p>,
    ) -> (Value<'p>, Option<Value<'p>>) {
        if let Some(id) = self.register(place) {
            let value = match &self.state.slots[id.index()] {
                Value::Unset => self.unknown(place.ty),
                value => value.clone(),
            };
            return (value, None);
        }
        let address = self.evaluate(place);
        self.note_access(&address, place, None);
        let value =
            if place.ty.is_volatile { self.unknown(node.ty) } else { self.load(&address, node.ty) };
        self.name_input(&value, || None, node);
        (value, Some(address))
    }

    pub(super) fn write_place(
        &mut self,
        place: Node<'p>,
        address: Option<&Value<'p>>,
        value: Value<'p>,
    ) {
        match (self.register(place), address) {
            (Some(id), _) => self.set_slot(id, value),
            (None, Some(address)) => {
                self.note_access(address, place, Some(&value));
                self.store(address, self.sema.size_of(place.ty).bytes, value);
            }
            (None, None) => {}
        }
    }

    pub(super) fn set_slot(&mut self, id: LocalId, value: Value<'p>) {
        self.state.slots.set(id.index(), value);
    }

    fn assign(&mut self, node: Node<'p>, place: Node<'p>, value: Node<'p>) -> Value<'p> {
        let stored = self.evaluate(value);
        let address = self.register(place).is_none().then(|| self.evaluate(place));
        if let (true, Some(address)) = (place.ty.is_aggregate(), &address) {
            self.copy_object(address, &stored, value);
            self.note_access(address, place, Some(&stored));
            return address.clone();
        }
        let stored = self.stored_from(stored, value);
        if let ExprKind::Local(id) = place.kind {
            let name = self.frame().locals[id.index()].name;
            self.name_input(&stored, || name, value);
        }
        self.write_place(place, address.as_ref(), stored.clone());
        address.filter(|_| node.is_place()).unwrap_or(stored)
    }

    fn copy_object(&mut self, to: &Value<'p>, from: &Value<'p>, source: Node<'p>) {
        self.note_access(from, source, None);
        self.copy(to, from, Some(self.sema.size_of(source.ty).bytes));
    }

    /// The value, with a note of the user's expression that it is being stored or passed from.
    pub(super) fn stored_from(&self, value: Value<'p>, node: Node<'p>) -> Value<'p> {
        match value {
            Value::Int(int) if !node.at.is_library() => {
                Value::Int(Int { set_at: Some(node), ..int })
            }
            other => other,
        }
    }

    /// `p ? p->n : 0` of an input is as free as `p->n`. Without the test, the sizes that are read so do
    /// not all depend on each other.
    fn member_if_present(&self, chosen: &Value<'p>) -> Option<Value<'p>> {
        let symbolic::Node::Select(condition, yes, no) = self.terms.node(chosen.term()?) else {
            return None;
        };
        let member = [(yes, no), (no, yes)].into_iter().find(|it| it.1 == Term::ZERO)?.0;
        let is_input = |term| self.terms.source(term) == Some(Source::Input);
        let is_pointer =
            |symbol: &Term| is_input(*symbol) && self.blocks.pointees.contains_key(symbol);
        (is_input(member) && self.terms.symbols_of(condition).iter().all(is_pointer))
            .then(|| member.into())
    }

    /// An input is called after the first variable that holds it, and until then after the
    /// expression that read it.
    pub fn name_input(
        &mut self,
        value: &Value<'p>,
        variable: impl FnOnce() -> Option<Name>,
        node: Node<'p>,
    ) {
        let Some(mut term) = value.term() else { return };
        while let symbolic::Node::Wrap(_, inner) = self.terms.node(term) {
            term = inner;
        }
        if self.terms.source(term) != Some(Source::Input) || self.named_by_variable.contains(&term)
        {
            return;
        }
        match variable().filter(|_| !self.frame().is_library) {
            Some(name) if self.thread.is_none() || self.terms.name(term).is_none() => {
                self.named_by_variable.insert(term);
                self.terms.set_name(term, name.as_str().into());
            }
            _ if self.terms.name(term).is_none()
                && self.is_read_for_user(node)
                && let Some(text) =
                    self.call_of_getter(node).unwrap_or(self.users_code(node.at)).quote() =>
            {
                self.terms.set_name(term, text)
            }
            _ => {}
        }
    }

    /// The call of the running function, if that only returns this member: `size_` names no object.
    fn call_of_getter(&self, node: Node<'p>) -> Option<Loc<'p>> {
        let [.., caller, callee] = &self.frames[..] else { return None };
        let body = self.sema.body(
            callee.function.filter(|it| it.overload.is_method() && it.parameters.is_empty())?,
        )?;
        let is_getter = body.sole_result().is_some_and(|value| std::ptr::eq(value, node));
        (is_getter && self.frames.len() > 2 && !caller.at.is_library()).then_some(caller.at)
    }

    /// Whether the user's expression in hand gives what is read here, as a getter's call does.
    fn is_read_for_user(&self, node: Node<'p>) -> bool {
        let called = self.frames.iter().rev().take_while(|frame| frame.is_library).last();
        !node.at.is_library()
            || called.and_then(|it| it.function).is_none_or(|it| {
                !self.sema.result(it).is_aggregate() && !self.sema.result(it).is_void()
            })
    }

    /// Makes the value of an expression of any type at an address.
    pub fn evaluate_into(&mut self, node: Node<'p>, address: &Value<'p>) {
        let bytes = self.sema.size_of(node.ty).bytes;
        if !node.ty.is_aggregate() || node.is_place() {
            let value = self.evaluate(node);
            let value = self.stored_from(value, node);
            return self.store(address, if node.is_place() { POINTER_BYTES } else { bytes }, value);
        }
        if !self.step() {
            return;
        }
        self.depth += 1;
        match &node.kind {
            ExprKind::Load(source) => {
                let from = self.evaluate(source);
                self.copy_object(address, &from, source);
            }
            ExprKind::Aggregate { parts, is_zeroed, address: named } => {
                if *is_zeroed {
                    self.fill(address, Some(bytes), Fill::Zero);
                }
                named.iter().for_each(|id| self.set_slot(*id, address.clone()));
                for (offset, part) in parts {
                    let place = self.at_offset(address, *offset);
                    self.evaluate_into(part, &place);
                }
            }
            ExprKind::Repeat { element, count } => {
                for position in 0..*count {
                    let place =
                        self.at_offset(address, position * self.sema.size_of(element.ty).bytes);
                    self.evaluate_into(element, &place);
                }
            }
            ExprKind::Become(class) => self.record_class(address, class, class, 0),
            ExprKind::Conditional([test, yes, no]) => {
                let condition = self.test(test);
                let side = |arm| {
                    move |it: &mut Self| {
                        it.evaluate_into(arm, address);
                        Value::Unset
                    }
                };
                self.rejoining(|it| it.branch(condition, side(yes), side(no)));
            }
            ExprKind::Sequence(first, second) => {
                self.evaluate(first);
                self.evaluate_into(second, address);
            }
            ExprKind::After(statements, value) => {
                self.run_sequence(statements);
                self.evaluate_into(value, address);
            }
            ExprKind::Call(_)
            | ExprKind::IndirectCall { .. }
            | ExprKind::UnknownCall { .. }
            | ExprKind::LibraryCall { .. } => _ = self.call(node, Some(address.clone())),
            _ => self.fill_with_unknowns(address, Some(bytes)),
        }
        self.depth -= 1;
    }

    pub fn at_offset(&mut self, address: &Value<'p>, offset: u64) -> Value<'p> {
        let offset = self.terms.constant(offset);
        self.advance(address, offset, true)
    }

    /// Marks each polymorphic part of the object with the class of the whole.
    fn record_class(
        &mut self,
        object: &Value<'p>,
        whole: &'p Class<'p>,
        part: &'p Class<'p>,
        offset: u64,
    ) {
        let layout = self.sema.layout(part);
        if layout.is_polymorphic {
            let place = self.at_offset(object, offset);
            self.store(&place, POINTER_BYTES, Value::Class(whole, offset));
            for base in layout.fields.iter().filter(|it| matches!(it.kind, FieldKind::Base)) {
                base.ty.class().into_iter().for_each(|class| {
                    self.record_class(object, whole, class, offset + base.offset)
                });
            }
        }
    }

    fn literal(&mut self, text: &std::sync::Arc<str>, node: Node<'p>) -> BlockId {
        self.static_block(identity_of((node.at.key(), text.len())), |it| {
            let size = it.terms.constant(text.len() as u64 + 1);
            let (id, unknown) = (it.new_block(Space::Static, Some(size), None), it.unknown_fill());
            let block = it.block_mut(id);
            (block.text, block.is_constant, block.initial) =
                (Some(text.clone()), true, Rc::new(Contents::filled(unknown)));
            id
        })
    }

    fn opaque(&mut self, identity: u64, node: Node<'p>) -> Value<'p> {
        // The size of a type is at least one byte.
        let range = if node.ty == self.sema.basic.size {
            Range::between(1, 1 << 32)
        } else {
            symbolic::Width::I32.range()
        };
        (*self.opaques.entry(identity).or_insert_with(|| self.terms.symbol(Source::Unknown, range)))
            .into()
    }

    fn undeclared(&mut self, name: Name) -> BlockId {
        let block = self.static_block(identity_of(name), |it| it.foreign_block(Source::Unknown));
        self.emit(Event::Undeclared { name, block });
        block
    }

    pub(super) fn static_block(
        &mut self,
        identity: u64,
        make: impl FnOnce(&mut Self) -> BlockId,
    ) -> BlockId {
        if let Some(known) = self.blocks.globals.get(&identity) {
            return *known;
        }
        let made = make(self);
        *self.blocks.globals.entry(identity).or_insert(made)
    }

    /// Each such member is a block of its own, which holds an input if the object is one.
    pub(super) fn member_out_of_view(&mut self, object: &Value<'p>, name: Name) -> Value<'p> {
        let Value::Pointer(pointer) = self.as_address(object) else {
            return self.foreign_block(Source::Unknown).into();
        };
        let known = self
            .blocks
            .members
            .get(&pointer.block)
            .and_then(|all| all.iter().find(|it| (it.0, it.1) == (pointer.offset, name)));
        if let Some(known) = known {
            return known.2.into();
        }
        let source = match self.contents(pointer.block).rest {
            Fill::Symbols { source, .. } => source,
            _ => Source::Unknown,
        };
        let member = self.foreign_block(source);
        self.blocks.members.entry(pointer.block).or_default().push((pointer.offset, name, member));
        member.into()
    }
}
