//! Operators, built in or overloaded.

use super::initialize::Init;
use super::*;
use crate::cpp::sema::TypeKind;
use crate::cpp::sema::conversion::{Conversion, Reach};
use crate::cpp::sema::overload::{Candidates, Object, Resolution};
use crate::cpp::syntax::ast::UnaryOp;
use crate::symbolic::Op;

/// Whether arithmetic on two constants gives more than its type holds.
pub fn overflows(node: Node) -> bool {
    let ExprKind::Binary(op, a, b) = node.kind else { return false };
    let exact = a.integer().zip(b.integer()).and_then(|(a, b)| op.apply(a, b));
    matches!(op, Op::Mul | Op::Shl | Op::Add)
        && exact
            .zip(node.ty.width())
            .is_some_and(|(exact, width)| width.bits == 32 && width.wrap(exact) != exact)
}

impl<'p> Builder<'_, 'p> {
    /// The call of a user's operator, if one is meant or may be.
    fn overloaded(
        &mut self,
        symbol: &str,
        operands: &[Node<'p>],
        at: TokenRange,
    ) -> Option<Node<'p>> {
        let is_own = |it: &Node| matches!(it.ty.kind(), TypeKind::Class(_) | TypeKind::Enum(_));
        if !operands.iter().any(is_own) {
            return None;
        }
        let (sema, name, loc) = (self.sema, Name::from(&format!("operator{symbol}")), self.loc(at));
        let mut sets = Vec::new();
        if let Some(Entity::Functions(set)) = operands[0]
            .ty
            .class()
            .and_then(|class| sema.look_up_in_class(class, name, Wanted::Anything))
        {
            sets.push(set);
        }
        // What an operand that is out of view would bring with it cannot be known.
        let is_open =
            operands.iter().any(|it| it.ty.is_unknown() && !matches!(it.kind, ExprKind::List(_)));
        if !matches!(symbol, "=" | "[]") && !is_open {
            let outside = self.scope.chain().last().unwrap_or(self.scope);
            if let Some(Entity::Functions(set)) = sema.look_up(name, outside, Wanted::Anything) {
                sets.push(set);
            }
            sets.extend(sema.associated_functions(
                name,
                &operands.iter().map(|it| it.ty).collect::<Vec<_>>(),
                self.scope.view,
            ));
        }
        let overloads = sets.into_iter().flat_map(|set| sema.overloads(set)).copied().collect();
        let candidates = Candidates {
            overloads,
            explicit: None,
            object: Some(Object::Operand(operands[0])),
            reach: Reach::User,
        };
        match self.narrowed(sema.resolve_call(&candidates, &operands[1..])) {
            Resolution::Chosen { instance, .. }
                if matches!(instance.declaration().body, ast::Body::Defaulted) =>
            {
                None
            }
            Resolution::Chosen { instance, is_certain }
                if self.beats_built_in(instance, operands) =>
            {
                Some(match instance.overload.is_method() {
                    true => self.call_instance(
                        instance,
                        Some(operands[0]),
                        &operands[1..],
                        is_certain,
                        loc,
                    ),
                    false => self.call_instance(instance, None, operands, is_certain, loc),
                })
            }
            Resolution::Undecided(_) if operands.iter().any(|it| it.ty.class().is_some()) => {
                Some(match symbol {
                    "=" | "+=" | "-=" | "*=" | "/=" | "|=" | "&=" | "++" | "--" | ">>" => {
                        self.unknown_call(None, operands.to_vec(), sema.basic.unknown, at)
                    }
                    _ => self.unknown_operation(operands, sema.basic.unknown, loc),
                })
            }
            _ => None,
        }
    }

    /// The built-in operator wins unless the function takes some operand as what it is.
    fn beats_built_in(&self, instance: &'p Instance<'p>, operands: &[Node<'p>]) -> bool {
        let takes =
            |(operand, parameter): (&Node<'p>, &crate::cpp::sema::function::Parameter<'p>)| {
                matches!(operand.ty.kind(), TypeKind::Class(_) | TypeKind::Enum(_))
                    && self.sema.relation(operand.ty, parameter.ty.without_reference())
                        != Conversion::Impossible
            };
        let has_no_built_in = |operand: &Node<'p>| {
            operand.ty.class().is_some_and(|class| self.sema.conversion_functions(class).is_empty())
        };
        instance.overload.is_method()
            || operands.iter().zip(&instance.parameters).any(takes)
            || operands.iter().any(has_no_built_in)
    }

    /// An operation that is out of view, and that only reads its operands.
    pub(super) fn unknown_operation(
        &mut self,
        operands: &[Node<'p>],
        ty: Type<'p>,
        at: Loc<'p>,
    ) -> Node<'p> {
        let result = self.node(ExprKind::Unknown, ty, Category::Value, at);
        operands.iter().rev().fold(result, |rest, operand| {
            let effects = match operand.ty.class() {
                Some(class)
                    if operand.is_place()
                        && self.sema.layout(class).is_trivially_copied
                        && self.sema.layout(class).is_trivially_destroyed =>
                {
                    let copy =
                        self.derived(ExprKind::Load(operand), operand.ty.unqualified(), operand);
                    self.materialized(copy)
                }
                Some(_) => self.materialized(operand),
                None => self.value(operand),
            };
            self.node(ExprKind::Sequence(effects, rest), ty, Category::Value, at)
        })
    }

    pub(super) fn unary(&mut self, op: UnaryOp, operand: Node<'p>, at: TokenRange) -> Node<'p> {
        let symbol = match op {
            UnaryOp::Dereference => return self.dereference(operand, at),
            UnaryOp::AddressOf => {
                if operand.ty.class().is_some()
                    && let Some(call) = self.overloaded("&", &[operand], at)
                {
                    return call;
                }
                let place = self.function_named(operand, None);
                if place.ty.is_unknown() && matches!(operand.kind, ExprKind::Overloads { .. }) {
                    return operand;
                }
                let place = self.materialized(place);
                return self.value_of(ExprKind::Same(place), self.sema.pointer_to(place.ty), at);
            }
            UnaryOp::Plus => "+",
            UnaryOp::Minus => "-",
            UnaryOp::Not => "!",
            UnaryOp::Complement => "~",
        };
        if let Some(call) = self.overloaded(symbol, &[operand], at) {
            return call;
        }
        let value =
            if op == UnaryOp::Not { self.truth(operand) } else { self.arithmetic_operand(operand) };
        let constant = |value| self.integer(value, self.sema.basic.int, at);
        match (op, &value.kind) {
            (UnaryOp::Not, _) => self.arithmetic(
                Op::Equal,
                value,
                self.integer(0, value.ty, at),
                self.sema.basic.bool,
                at,
            ),
            (UnaryOp::Minus, ExprKind::Real(real)) => {
                self.value_of(ExprKind::Real(-real), value.ty, at)
            }
            (UnaryOp::Minus, _) => self.built_in(Op::Sub, constant(0), value, at),
            (UnaryOp::Complement, _) => self.built_in(Op::Sub, constant(-1), value, at),
            _ if value.ty.is_arithmetic() => {
                self.scalar(value, self.sema.promoted(value.ty), false)
            }
            _ => value,
        }
    }

    pub(super) fn dereference(&mut self, pointer: Node<'p>, at: TokenRange) -> Node<'p> {
        if let Some(call) = self.overloaded("*", &[pointer], at) {
            return call;
        }
        let pointer = self.arithmetic_operand(pointer);
        self.place(
            ExprKind::Same(pointer),
            pointer.ty.pointee().unwrap_or(self.sema.basic.unknown),
            at,
        )
    }

    pub(super) fn subscript(
        &mut self,
        array: Node<'p>,
        index: Node<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        if array.ty.class().is_some()
            && let Some(call) = self.overloaded("[]", &[array, index], at)
        {
            return call;
        }
        let (pointer, index) = (self.arithmetic_operand(array), self.arithmetic_operand(index));
        let (pointer, index) = if index.ty.pointee().is_some() && pointer.ty.is_integral() {
            (index, pointer)
        } else {
            (pointer, index)
        };
        let address = self.advance(pointer, Op::Add, index, at);
        self.place(
            ExprKind::Same(address),
            address.ty.pointee().unwrap_or(self.sema.basic.unknown),
            at,
        )
    }

    fn advance(&mut self, pointer: Node<'p>, op: Op, count: Node<'p>, at: TokenRange) -> Node<'p> {
        let stride = self.sema.size_of(pointer.ty.pointee().unwrap_or(self.sema.basic.unknown));
        self.value_of(ExprKind::Advance { pointer, op, count, stride }, pointer.ty, at)
    }

    pub(super) fn binary(
        &mut self,
        op: Op,
        left: Node<'p>,
        right: Node<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        if let Some(call) = self.overloaded(op.symbol(), &[left, right], at) {
            return call;
        }
        let bool = self.sema.basic.bool;
        if op.is_logical() {
            let (test, rest) = (self.truth(left), self.truth(right));
            let settled = self.integer((op == Op::Or).into(), bool, at);
            return match test.integer() {
                Some(value) if (value != 0) == (op == Op::Or) => settled,
                Some(_) => rest,
                None => self.value_of(
                    ExprKind::Conditional(if op == Op::And {
                        [test, rest, settled]
                    } else {
                        [test, settled, rest]
                    }),
                    bool,
                    at,
                ),
            };
        }
        // A stream that is out of view reads into its operand.
        if op == Op::Shr
            && right.is_place()
            && !right.ty.is_const
            && (left.ty.class().is_some()
                || matches!(left.kind, ExprKind::UnknownCall { .. })
                || matches!(left.ty.kind(), TypeKind::Opaque(_)))
        {
            return self.unknown_call(None, vec![left, right], self.sema.basic.unknown, at);
        }
        let (left, right) = (self.arithmetic_operand(left), self.arithmetic_operand(right));
        self.built_in(op, left, right, at)
    }

    pub(super) fn built_in(
        &mut self,
        op: Op,
        left: Node<'p>,
        right: Node<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        let basic = &self.sema.basic;
        match (op, left.ty.pointee(), right.ty.pointee()) {
            (Op::Sub, Some(element), Some(_)) => {
                return self.value_of(
                    ExprKind::Distance {
                        from: right,
                        to: left,
                        stride: self.sema.size_of(element),
                    },
                    basic.long,
                    at,
                );
            }
            (Op::Add | Op::Sub, Some(_), None) => return self.advance(left, op, right, at),
            (Op::Add, None, Some(_)) => return self.advance(right, op, left, at),
            _ => {}
        }
        let is_shift = matches!(op, Op::Shl | Op::Shr);
        let common = match (left.ty.is_arithmetic(), right.ty.is_arithmetic()) {
            (true, _) if is_shift => self.sema.promoted(left.ty),
            (true, true) => self.sema.common_type(left.ty, right.ty),
            _ => basic.unknown,
        };
        let ty = if op.is_comparison() { basic.bool } else { common };
        if common.is_unknown() {
            return self.arithmetic(op, left, right, ty, at);
        }
        let left = self.scalar(left, common, false);
        let right = if is_shift { right } else { self.scalar(right, common, false) };
        self.arithmetic(op, left, right, ty, at)
    }

    fn arithmetic(
        &self,
        op: Op,
        left: Node<'p>,
        right: Node<'p>,
        ty: Type<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        let node = self.value_of(ExprKind::Binary(op, left, right), ty, at);
        let exact = left.integer().zip(right.integer()).and_then(|(a, b)| op.apply(a, b));
        match (exact, ty.width()) {
            (Some(exact), Some(width)) if !overflows(node) => {
                self.integer(width.wrap(exact), ty, at)
            }
            (Some(exact), None) if op != Op::Div => self.integer(exact, ty, at),
            _ => node,
        }
    }

    pub(super) fn assign(
        &mut self,
        op: Option<Op>,
        place: Node<'p>,
        value: Node<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        let symbol = format!("{}=", op.map_or("", Op::symbol));
        let is_own_class = op.is_none()
            && place.ty.class().is_some_and(|class| !self.has_own_assignment(class))
            && self.sema.relation(value.ty, place.ty) == Conversion::EXACT;
        if !is_own_class && let Some(call) = self.overloaded(&symbol, &[place, value], at) {
            return call;
        }
        if !place.is_place() || place.ty.is_aggregate() && op.is_some() {
            return self.unknown_call(None, vec![place, value], self.sema.basic.unknown, at);
        }
        let ty = place.ty.unqualified();
        let Some(op) = op else {
            if ty.is_aggregate() {
                return self.assign_aggregate(place, value, at);
            }
            let value =
                self.initialize(ty, Init::Copy(value), at).unwrap_or_else(|| self.unknown(ty, at));
            return self.place(ExprKind::Assign { place, value }, place.ty, at);
        };
        let (current, amount) =
            (self.derived(ExprKind::Current, ty, place), self.arithmetic_operand(value));
        let value = self.built_in(op, current, amount, at);
        let value = if ty.is_unknown() { value } else { self.scalar(value, ty, false) };
        self.place(ExprKind::Update { place, value, gives_old: false }, place.ty, at)
    }

    fn has_own_assignment(&self, class: &'p Class<'p>) -> bool {
        let Some(Entity::Functions(set)) =
            self.sema.own_member(class, self.sema.names.assign, Wanted::Anything)
        else {
            return false;
        };
        let mut all = self.sema.overloads(set).iter().map(|it| it.declarations[0]);
        all.any(|(function, scope)| {
            !matches!(function.body, ast::Body::Defaulted | ast::Body::Deleted)
                && self.sema.takes_own_class(function, class, scope)
        })
    }

    /// The assignment that the compiler writes: of each member in turn.
    fn assign_aggregate(&mut self, place: Node<'p>, value: Node<'p>, at: TokenRange) -> Node<'p> {
        let ty = place.ty.unqualified();
        let is_related = matches!(self.sema.relation(value.ty, ty), Conversion::Costs(_));
        let source = if is_related { value } else { self.converted(value, ty) };
        let source = self.materialized(source);
        let source = self.viewed_as(source, ty);
        if ty.innermost().class().is_none_or(|class| self.sema.layout(class).is_trivially_copied) {
            return self.place(ExprKind::Assign { place, value: source }, place.ty, at);
        }
        let mut statements = Vec::new();
        let (from, to) = (self.held(source, &mut statements), self.held(place, &mut statements));
        for (to, from) in self.parts_of(to).into_iter().zip(self.parts_of(from)) {
            let each = self.assign(None, to.1, from.1, at);
            statements.push(Stmt::Evaluate(self.discard(each)));
        }
        self.place(ExprKind::After(statements, to), place.ty, at)
    }

    pub(super) fn increment(
        &mut self,
        place: Node<'p>,
        op: Op,
        is_prefix: bool,
        at: TokenRange,
    ) -> Node<'p> {
        let one = self.integer(1, self.sema.basic.int, at);
        let operands = if is_prefix { &[place][..] } else { &[place, one] };
        if let Some(call) = self.overloaded(if op == Op::Add { "++" } else { "--" }, operands, at) {
            return call;
        }
        let updated = self.assign(Some(op), place, one, at);
        match updated.kind {
            ExprKind::Update { place, value, .. } if !is_prefix => {
                self.value_of(ExprKind::Update { place, value, gives_old: true }, value.ty, at)
            }
            _ => updated,
        }
    }

    pub(super) fn sequence(
        &mut self,
        first: Node<'p>,
        second: Node<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        let (first, second) = (self.discard(first), self.function_named(second, None));
        self.node(ExprKind::Sequence(first, second), second.ty, second.category, self.loc(at))
    }

    pub(super) fn conditional(
        &mut self,
        test: Node<'p>,
        yes: Node<'p>,
        no: Node<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        let (sema, test) = (self.sema, self.truth(test));
        let [yes, no] = [yes, no].map(|arm| self.function_named(arm, None));
        let (ours, theirs) = (sema.decayed(yes.ty), sema.decayed(no.ty));
        let is_one_place = yes.is_place()
            && yes.category == no.category
            && yes.ty.unqualified() == no.ty.unqualified();
        let ty = match () {
            () if is_one_place => yes.ty.qualified_like(no.ty),
            () if ours == theirs || theirs.is_void() => ours,
            () if ours.is_void() => theirs,
            () if ours.is_arithmetic() && theirs.is_arithmetic() => sema.common_type(ours, theirs),
            () if ours.is_unknown() || theirs.is_unknown() => sema.basic.unknown,
            () if matches!(sema.conversion(no, ours, Reach::User), Conversion::Costs(_)) => ours,
            () => theirs,
        };
        let [yes, no] = [yes, no].map(|arm| match () {
            () if is_one_place => arm,
            () if arm.ty.is_void() || ty.is_void() => self.discard(arm),
            () => self.converted(arm, ty),
        });
        match test.integer() {
            Some(0) => no,
            Some(_) => yes,
            None => self.node(
                ExprKind::Conditional([test, yes, no]),
                ty,
                if is_one_place { yes.category } else { Category::Value },
                self.loc(at),
            ),
        }
    }
}
