//! Expressions.

use std::rc::Rc;

use super::Run;
use super::guard::traps;
use super::value::{Lanes, int_of};
use crate::block::{Basis, Binary, Comparison, Int, Value};
use crate::cpp::sema::ir::{ExprKind, LocalId, Node};
use crate::cpp::sema::{Loc, Type};
use crate::symbolic::Op;

enum Operation {
    Compute(Binary),
    Compare(Comparison),
    /// The machine has none like it.
    Other,
}

fn operation(op: Op) -> Operation {
    use Operation::{Compare, Compute};
    match op {
        Op::Add => Compute(Binary::Add),
        Op::Sub => Compute(Binary::Sub),
        Op::Mul => Compute(Binary::Mul),
        Op::Div => Compute(Binary::Div),
        Op::Rem => Compute(Binary::Rem),
        Op::Shl => Compute(Binary::Shl),
        Op::Shr => Compute(Binary::Shr),
        Op::BitAnd | Op::And => Compute(Binary::And),
        Op::BitOr | Op::Or => Compute(Binary::Or),
        Op::BitXor => Compute(Binary::Xor),
        Op::Min => Compute(Binary::Min),
        Op::Max => Compute(Binary::Max),
        Op::Log => Operation::Other,
        Op::Less => Compare(Comparison::Less),
        Op::LessEqual => Compare(Comparison::LessOrEqual),
        Op::Greater => Compare(Comparison::Greater),
        Op::GreaterEqual => Compare(Comparison::GreaterOrEqual),
        Op::Equal => Compare(Comparison::Equal),
        Op::NotEqual => Compare(Comparison::NotEqual),
    }
}

/// `a op b` for whole numbers of 64 bits.
pub fn apply(op: Op, a: &Value, b: &Value) -> Value {
    match operation(op) {
        Operation::Compute(op) => a.binary(op, Int::I64, b),
        Operation::Compare(comparison) => a.compare(comparison, Int::I64, b),
        Operation::Other => opaque(op as i64, &[a, b]),
    }
}

/// The result of an operation that is not followed. Of constants alone it has one true value.
pub fn opaque(name: i64, operands: &[&Value]) -> Value {
    let result = Value::opaque(name, operands);
    if result.basis() == Basis::Own { result.resting_on(Basis::Guess) } else { result }
}

impl<'p> Run<'_, 'p> {
    /// A place gives its address.
    pub(super) fn evaluate(&mut self, node: Node<'p>) -> Lanes<'p> {
        let wanted = self.guards.wanted.take();
        if !self.step_on() {
            return Lanes::Unset;
        }
        match &node.kind {
            ExprKind::Integer(value) => Value::known(*value as i64).into(),
            ExprKind::Real(value) if value.to_bits() == 0 => Value::known(0).into(),
            ExprKind::Real(value) => {
                Value::unknown(value.to_bits().cast_signed(), Basis::Own).into()
            }
            ExprKind::Function(instance) => Lanes::Function(instance),
            ExprKind::Opaque(identity) => {
                Value::unknown(identity.cast_signed(), Basis::Guess).into()
            }
            ExprKind::Text(_) | ExprKind::Undeclared(_) => self.objects.add(None).into(),
            ExprKind::This => self.frame().this.clone(),
            ExprKind::Local(id) => self.address_of_local(*id),
            ExprKind::Global(global) => self.global(global),
            ExprKind::Field { object, offset, .. } => {
                let object = self.evaluate(object);
                self.advance(&object, &Value::known(*offset).into())
            }
            ExprKind::UnknownMember { object, .. } => self.member_out_of_view(object, node.at),
            ExprKind::Same(inner) => {
                let value = self.condition(inner, wanted);
                self.retyped(value, inner.ty, node.ty)
            }
            ExprKind::Advance { pointer, op, count, stride } => {
                let (base, steps) = (self.evaluate(pointer), self.evaluate(count));
                let stride = if *op == Op::Sub { -1 } else { 1 } * stride.bytes.cast_signed();
                let bytes =
                    self.number(&steps).convert(int_of(count.ty), Int::I64).times(&stride.into());
                self.advance(&base, &Lanes::derived(bytes, &[&steps]))
            }
            ExprKind::Distance { from, to, stride } => {
                let (to, from) = (self.evaluate(to), self.evaluate(from));
                let Some([from, to]) = offsets(&from, &to) else { return self.guess().into() };
                apply(Op::Div, &to.minus(&from), &stride.bytes.max(1).cast_signed().into()).into()
            }
            ExprKind::Load(place) if !node.ty.is_aggregate() => self.read_place(place).0,
            ExprKind::Assign { place, value } => self.assign(node, place, value),
            ExprKind::Update { place, value, gives_old } => {
                let (old, address) = self.read_place(place);
                let outer = std::mem::replace(&mut self.current, old.clone());
                let new = self.evaluate(value);
                self.current = outer;
                self.write_place(place, address.as_ref(), new.clone());
                match address {
                    Some(address) if node.is_place() => address,
                    _ if *gives_old => old,
                    _ => new,
                }
            }
            ExprKind::Current => self.current.clone(),
            // `!x`.
            ExprKind::Binary(Op::Equal, inner, zero)
                if inner.ty.is_bool() && zero.integer() == Some(0) =>
            {
                let inner = self.condition(inner, wanted.map(|it| !it));
                Lanes::derived(self.truth(&inner, Int::BOOL).negated(), &[&inner])
            }
            ExprKind::Binary(op, left, right) => {
                let operands = [self.evaluate(left), self.evaluate(right)];
                self.binary(*op, operands, [left, right, node], wanted)
            }
            ExprKind::Convert(inner) => {
                let value = self.condition(inner, wanted.filter(|_| inner.ty.is_bool()));
                self.convert(value, inner.ty, node.ty)
            }
            ExprKind::Conditional(parts) => self.conditional(*parts, wanted),
            ExprKind::Sequence(first, second) => {
                self.evaluate(first);
                self.condition(second, wanted)
            }
            ExprKind::After(statements, value) => {
                self.run_sequence(statements);
                self.condition(value, wanted)
            }
            ExprKind::Call(_)
            | ExprKind::IndirectCall { .. }
            | ExprKind::UnknownCall { .. }
            | ExprKind::LibraryCall { .. } => self.call(node, None),
            ExprKind::Temporary { local, value, .. } => self.make_local(*local, Some(value)),
            ExprKind::New { placement: Some(place), value, .. } => {
                let address = self.evaluate(place);
                value.iter().for_each(|value| self.evaluate_into(value, &address, node.at));
                address
            }
            ExprKind::New { .. } => self.data().into(),
            ExprKind::Throw => {
                self.trap();
                Lanes::Unset
            }
            _ => self.guess().into(),
        }
    }

    /// `a && b` and `a || b` are conditionals with a constant arm.
    fn conditional(&mut self, [test, yes, no]: [Node<'p>; 3], wanted: Option<bool>) -> Lanes<'p> {
        let of_test = match (wanted, yes.integer(), no.integer()) {
            _ if traps(yes) || traps(no) => Some(traps(no)),
            (Some(true), _, Some(0)) | (Some(false), Some(1), _) => wanted,
            _ => None,
        };
        let condition = self.condition(test, of_test);
        self.branch(
            &condition,
            test.at,
            |it| it.condition(yes, wanted),
            |it| it.condition(no, wanted),
        )
    }

    /// A member lies somewhere in its object, so an access to it is not understood.
    fn member_out_of_view(&mut self, object: Node<'p>, at: Loc<'p>) -> Lanes<'p> {
        let object = self.evaluate(object);
        if self.leads_to_shared(std::slice::from_ref(&object)) {
            self.machine.not_understood();
            self.write_somewhere(&object, at);
        }
        self.objects.add(None).into()
    }

    /// Offsets in elements of a guessed size say nothing about those of another type.
    fn retyped(&mut self, value: Lanes<'p>, from: Type<'p>, to: Type<'p>) -> Lanes<'p> {
        let (Some(from), Some(to), Lanes::Number(number)) = (from.pointee(), to.pointee(), &value)
        else {
            return value;
        };
        let is_guessed = |ty: Type<'p>| !ty.is_void() && !self.sema.size_of(ty).is_exact;
        if from.unqualified() != to.unqualified() && (is_guessed(from) || is_guessed(to)) {
            return Lanes::derived(number.value.clone().resting_on(Basis::Guess), &[&value]);
        }
        value
    }

    /// The nodes are the operands and the operation.
    fn binary(
        &mut self,
        op: Op,
        [left, right]: [Lanes<'p>; 2],
        nodes: [Node<'p>; 3],
        wanted: Option<bool>,
    ) -> Lanes<'p> {
        let [first, second, node] = nodes;
        let is_address = |it: &Lanes| {
            !matches!(it, Lanes::Unset)
                && !matches!(it, Lanes::Number(it) if it.value.origin().is_none())
        };
        if first.ty.is_float() || second.ty.is_float() {
            let (a, b) = (self.number(&left), self.number(&right));
            return self.charged(opaque(op as i64, &[&a, &b])).into();
        }
        match operation(op) {
            Operation::Compare(comparison) if is_address(&left) || is_address(&right) => {
                self.compare_addresses(comparison, [&left, &right], first, wanted)
            }
            // Of a type that is out of view, it may be a floating-point one.
            Operation::Compare(_) if first.ty.is_unknown() && second.ty.is_unknown() => {
                let (a, b) = (self.number(&left), self.number(&right));
                self.charged(opaque(op as i64, &[&a, &b])).into()
            }
            Operation::Compare(comparison) => {
                self.compare(comparison, [&left, &right], first, wanted)
            }
            Operation::Other => self.guess().into(),
            Operation::Compute(operation) => {
                [&left, &right].into_iter().for_each(|it| self.lose_sight(it));
                let (a, b, ty) = (self.number(&left), self.number(&right), int_of(node.ty));
                if matches!(op, Op::Div | Op::Rem | Op::Shr)
                    && a.is_known()
                    && !a.is_uniform()
                    && b.is_uniform()
                {
                    self.note_divisor(op, &b);
                }
                let mut result = a.binary(operation, ty, &b);
                if matches!(op, Op::Add | Op::Mul | Op::Shl) {
                    result = result.computed_at(|| self.site(node.at), ty);
                }
                Lanes::derived(self.charged(result), &[&left, &right])
            }
        }
    }

    fn compare_addresses(
        &mut self,
        comparison: Comparison,
        [left, right]: [&Lanes<'p>; 2],
        first: Node<'p>,
        wanted: Option<bool>,
    ) -> Lanes<'p> {
        if let Some(both) = offsets(left, right) {
            let [a, b] = both.map(|it| Lanes::derived(it, &[left, right]));
            return self.compare(comparison, [&a, &b], first, wanted);
        }
        let is_null = |it: &Lanes| matches!(it, Lanes::Number(it) if it.value.constant() == Some(0) && it.value.origin().is_none());
        let pointer = if is_null(left) { right } else { left };
        match comparison {
            _ if !is_null(left) && !is_null(right) => self.guess().into(),
            Comparison::NotEqual => self.truth(pointer, Int::I64).into(),
            Comparison::Equal => self.truth(pointer, Int::I64).negated().into(),
            _ => self.guess().into(),
        }
    }

    fn convert(&mut self, value: Lanes<'p>, from: Type<'p>, to: Type<'p>) -> Lanes<'p> {
        let result = match &value {
            Lanes::Number(number) if from.is_float() != to.is_float() => {
                match number.value.constant() {
                    Some(0) => return value,
                    Some(whole) if to.is_float() => {
                        Value::unknown((whole as f64).to_bits().cast_signed(), Basis::Own)
                    }
                    _ => opaque(int_of(to).bits.into(), &[&number.value]),
                }
            }
            _ if to.is_bool() => self.truth(&value, int_of(from)),
            Lanes::Number(number) if to.is_integral() => {
                number.value.convert(int_of(from), int_of(to))
            }
            _ => return value,
        };
        Lanes::derived(result, &[&value])
    }

    /// The local, if the place is one that is kept in no memory.
    fn register(&self, place: Node<'p>) -> Option<LocalId> {
        match place.kind {
            ExprKind::Local(id) if !self.frame().locals[id.index()].is_in_memory => Some(id),
            _ => None,
        }
    }

    /// What the place holds, and its address unless it is a register.
    pub(super) fn read_place(&mut self, place: Node<'p>) -> (Lanes<'p>, Option<Lanes<'p>>) {
        if let Some(id) = self.register(place) {
            return (self.state.slots[id.index()].clone(), None);
        }
        let address = self.evaluate(place);
        (self.load(&address, place.ty, place.at), Some(address))
    }

    fn write_place(&mut self, place: Node<'p>, address: Option<&Lanes<'p>>, value: Lanes<'p>) {
        match (self.register(place), address) {
            (Some(id), _) => self.set_slot(id, value),
            (None, Some(address)) => self.store(address, place.ty, value, place.at),
            (None, None) => {}
        }
    }

    pub(super) fn write_to(&mut self, place: Node<'p>, value: Lanes<'p>) {
        let address = self.register(place).is_none().then(|| self.evaluate(place));
        self.write_place(place, address.as_ref(), value);
    }

    pub(super) fn set_slot(&mut self, id: LocalId, value: Lanes<'p>) {
        if Rc::strong_count(&self.state.slots) > 1 {
            self.steps += 4 * self.state.slots.len() as u64;
        }
        Rc::make_mut(&mut self.state.slots)[id.index()] = value;
    }

    fn assign(&mut self, node: Node<'p>, place: Node<'p>, value: Node<'p>) -> Lanes<'p> {
        let stored = self.evaluate(value);
        let address = self.register(place).is_none().then(|| self.evaluate(place));
        if let (true, Some(address)) = (place.ty.is_aggregate(), &address) {
            self.copy(address, &stored, value, place.at);
            return address.clone();
        }
        self.write_place(place, address.as_ref(), stored.clone());
        address.filter(|_| node.is_place()).unwrap_or(stored)
    }

    /// Makes the value of an expression of any type at an address, which is written at `at`.
    pub(super) fn evaluate_into(&mut self, node: Node<'p>, address: &Lanes<'p>, at: Loc<'p>) {
        if !node.ty.is_aggregate() || node.is_place() {
            let (value, ty) =
                (self.evaluate(node), if node.is_place() { self.sema.basic.long } else { node.ty });
            return self.store(address, ty, value, at);
        }
        let bytes = self.sema.size_of(node.ty).bytes;
        match &node.kind {
            _ if !self.step_on() => {}
            ExprKind::Load(source) => {
                let from = self.evaluate(source);
                self.copy(address, &from, source, at);
            }
            ExprKind::Aggregate { parts, is_zeroed, address: named } => {
                if *is_zeroed {
                    self.fill(address, bytes, Value::known(0).into(), at);
                }
                named.iter().for_each(|id| self.set_slot(*id, address.clone()));
                for (offset, part) in parts {
                    let place = self.at_offset(address, *offset);
                    self.evaluate_into(part, &place, at);
                }
            }
            ExprKind::Repeat { element, count } => {
                for position in 0..*count {
                    let place =
                        self.at_offset(address, position * self.sema.size_of(element.ty).bytes);
                    self.evaluate_into(element, &place, at);
                }
            }
            ExprKind::Conditional([test, yes, no]) => {
                let condition = self.evaluate(test);
                let side = |arm| {
                    move |it: &mut Self| {
                        it.evaluate_into(arm, address, at);
                        Lanes::Unset
                    }
                };
                self.branch(&condition, test.at, side(yes), side(no));
            }
            ExprKind::Sequence(first, second) => {
                self.evaluate(first);
                self.evaluate_into(second, address, at);
            }
            ExprKind::After(statements, value) => {
                self.run_sequence(statements);
                self.evaluate_into(value, address, at);
            }
            ExprKind::Call(_)
            | ExprKind::IndirectCall { .. }
            | ExprKind::UnknownCall { .. }
            | ExprKind::LibraryCall { .. } => _ = self.call(node, Some(address.clone())),
            ExprKind::Become(_) => {}
            _ => self.fill(address, bytes, Lanes::Unset, at),
        }
    }
}

/// Those of two addresses in one object or region.
fn offsets(first: &Lanes, second: &Lanes) -> Option<[Value; 2]> {
    match (first, second) {
        (Lanes::Own(a, ours), Lanes::Own(b, theirs)) if a == b => {
            Some([ours.clone(), theirs.clone()])
        }
        (Lanes::Number(a), Lanes::Number(b)) if a.value.origin() == b.value.origin() => {
            Some([a.value.clone(), b.value.clone()])
        }
        _ => None,
    }
}
