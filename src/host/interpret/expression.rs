//! Evaluates expressions.

use std::rc::Rc;

use super::Interpreter;
use super::layout::UNKNOWN_BYTES;
use crate::cuda::ir::*;
use crate::host::domain::*;
use crate::model::host::Space;
use crate::source::Span;

pub fn real_literal(value: f64, bytes: u8) -> Typed {
    let real = Real { constant: Some(value), is_literal: bytes == 8, ..Real::default() };
    Typed::new(Ty::Float { bytes }, Value::Real(real))
}

impl Interpreter<'_> {
    pub(super) fn eval(&mut self, expr: &Expr) -> Typed {
        if !self.step() {
            return Typed::unknown();
        }
        self.depth += 1;
        let mut result = self.eval_kind(expr);
        self.depth -= 1;
        result.span = expr.span;
        result
    }

    /// With a scalar loaded.
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Typed {
        let result = self.eval(expr);
        self.rvalue(result)
    }

    pub(super) fn rvalue(&mut self, typed: Typed) -> Typed {
        if typed.form == Form::Value || typed.ty.class().is_some() {
            return typed;
        }
        Typed { span: typed.span, ..Typed::new(typed.ty.decayed(), self.load(&typed)) }
    }

    pub(super) fn eval_all(&mut self, exprs: &[Expr]) -> Vec<Typed> {
        let mut results = Vec::with_capacity(exprs.len());
        for expr in exprs {
            match &expr.kind {
                ExprKind::Expand(pattern) => self.expand(pattern, &mut results),
                _ => results.push(self.eval(expr)),
            }
        }
        results
    }

    /// Evaluates the pattern once for each element of the function's parameter pack.
    fn expand(&mut self, pattern: &Expr, results: &mut Vec<Typed>) {
        let pack = self.frame().locals.iter().rev().find_map(|local| match &local.meaning {
            Meaning::Pack(elements) => Some((local.name.clone(), elements.clone())),
            _ => None,
        });
        let Some((name, elements)) = pack else { return results.push(Typed::unknown()) };
        for element in elements.iter() {
            self.frame_mut().locals.push(Local::alias(&name, Meaning::Object(element.clone())));
            results.push(self.eval(pattern));
            self.frame_mut().locals.pop();
        }
    }

    fn eval_kind(&mut self, expr: &Expr) -> Typed {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Opaque(names) => self.opaque(names),
            ExprKind::Int { value, bytes, is_signed } => {
                Typed::int(Ty::Int { bytes: *bytes, is_signed: *is_signed }, *value)
            }
            ExprKind::Float { value, bytes } => real_literal(*value, *bytes),
            ExprKind::Text(text) => self.text(text),
            ExprKind::Null => Typed::new(Ty::Void.pointer(), Value::ZERO),
            ExprKind::This => self
                .this()
                .map_or_else(Typed::unknown, |this| Typed::new(this.ty.pointer(), this.value)),
            ExprKind::Name(path) => match self.look_up(path) {
                Some(Meaning::Object(object)) => object,
                Some(_) => Typed::unknown(),
                None => self.undeclared(path),
            },
            ExprKind::Member { of, member, is_arrow } => {
                let object = self.object_of(of, *is_arrow);
                self.select(&object, member)
            }
            ExprKind::Index(base, index) => {
                let (base, index) = (self.eval(base), self.evaluate(index));
                self.index(base, index, span)
            }
            ExprKind::Call(callee, arguments) => self.eval_call(callee, arguments, span),
            ExprKind::Launch { kernel, configuration, arguments } => {
                self.eval_launch(kernel, configuration, arguments, span)
            }
            ExprKind::Not(_) | ExprKind::Binary(Op::And | Op::Or, ..) => {
                self.truth(|this| this.test(expr))
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.eval(left), self.eval(right));
                self.binary(*op, left, right, span)
            }
            ExprKind::Negate(operand) | ExprKind::Complement(operand) => {
                let from = -i32::from(matches!(expr.kind, ExprKind::Complement(_)));
                let operand = self.evaluate(operand);
                self.negate_from(from, operand, span)
            }
            ExprKind::Dereference(pointer) => {
                let pointer = self.eval(pointer);
                self.dereference(pointer, span)
            }
            ExprKind::AddressOf(operand) => {
                let operand = self.eval(operand);
                self.address_of(operand)
            }
            ExprKind::Assign(op, left, right) => {
                let (right, left) = (self.eval(right), self.eval_target(left));
                self.assign(*op, left, right, span)
            }
            ExprKind::Step { op, operand, is_prefix } => {
                self.increment(*op, operand, *is_prefix, span)
            }
            ExprKind::Conditional(parts) => self.conditional(parts),
            ExprKind::Sequence(all) => self.eval_all(all).pop().unwrap_or_else(Typed::unknown),
            ExprKind::Cast(ty, operand) => self.eval_cast(ty, operand),
            ExprKind::DynamicCast(ty, operand) => self.dynamic_cast(ty, operand),
            ExprKind::SizeOf(ty) => self.size_of(ty),
            ExprKind::AlignOf(ty) => match self.resolve(ty) {
                ty if self.exact_size(&ty).is_some() => Typed::int(Ty::SIZE, self.alignment(&ty)),
                _ => Typed::unknown(),
            },
            ExprKind::New(new) => self.eval_new(new, span),
            ExprKind::Delete { pointer, is_array } => self.eval_delete(pointer, *is_array, span),
            ExprKind::List(items) => self.list(items),
            ExprKind::Designated(_, inner) | ExprKind::Expand(inner) => self.eval(inner),
            ExprKind::Construct(ty, list) => {
                let (ty, list) = (self.resolve(ty), self.eval(list));
                self.make(ty, vec![list])
            }
            ExprKind::Lambda(lambda) => self.closure(lambda),
            ExprKind::Block(statements) => self.statement_expression(statements),
        }
    }

    fn text(&mut self, text: &std::sync::Arc<Text>) -> Typed {
        let pointer = self.new_block(
            if self.device.is_some() { Space::Unknown } else { Space::Static },
            None,
            None,
            Rest::Unknown,
        );
        if self.device.is_none() {
            self.blocks.texts.insert(pointer.block.id, text.clone());
        }
        Typed::new(Ty::Int { bytes: 1, is_signed: true }.pointer(), Value::Pointer(pointer))
    }

    fn size_of(&mut self, ty: &Type) -> Typed {
        // A string literal is an array, which its value here does not show.
        let is_text = matches!(ty, Type::Of(expr) if matches!(expr.kind, ExprKind::Text(_)));
        let ty = self.operand_type(ty);
        match self.exact_size(&ty).filter(|_| !is_text) {
            Some(bytes) => Typed::int(Ty::SIZE, bytes),
            None => Typed::new(Ty::SIZE, Value::Int(Int::between(1, 1 << 40))),
        }
    }

    fn list(&mut self, items: &[Expr]) -> Typed {
        // A long table is only data.
        let mut values = self.eval_all(&items[..items.len().min(128)]);
        values.resize(values.len() + items.len().saturating_sub(128), Typed::unknown());
        let names = items.iter().map(|item| {
            if let ExprKind::Designated(name, _) = &item.kind { Some(name.clone()) } else { None }
        });
        Typed::new(
            Ty::List(List(names.chain(std::iter::repeat(None)).zip(values).collect())),
            Value::UNKNOWN,
        )
    }

    fn conditional(&mut self, [condition, yes, no]: &[Expr; 3]) -> Typed {
        let open = self.state.guards.len();
        self.choose(
            |this| this.test(condition),
            |this, holds| {
                let is_decided = this.state.guards.len() == open;
                let side = this.eval(if holds { yes } else { no });
                let side = if is_decided { return side } else { this.rvalue(side) };
                if side.form == Form::Value { side } else { Typed { form: Form::Place, ..side } }
            },
        )
    }

    /// What is about to be written. An undecided `c ? a : b` gives no place, so both are forgotten.
    pub(super) fn eval_target(&mut self, expr: &Expr) -> Typed {
        let target = self.eval(expr);
        if let (ExprKind::Conditional(parts), Form::Value) = (&expr.kind, target.form) {
            let sides = [&parts[1], &parts[2]].map(|side| self.unevaluated(|this| this.eval(side)));
            sides.iter().for_each(|side| self.hand_over(side, true));
        }
        target
    }

    fn statement_expression(&mut self, statements: &[Stmt]) -> Typed {
        let Some((Stmt::Expr(last), first)) = statements.split_last() else {
            self.block(statements);
            return Typed::unknown();
        };
        let outer = self.frame().locals.len();
        self.sequence(first);
        let result = self.evaluate(last);
        self.frame_mut().locals.truncate(outer);
        result
    }

    fn increment(&mut self, op: Op, operand: &Expr, is_prefix: bool, span: Span) -> Typed {
        let place = self.eval(operand);
        if place.ty.class().is_some() {
            return Typed::new(Ty::Unknown, self.unknown_call(None, Some(&place), &[]));
        }
        let before = self.rvalue(place.clone());
        let after = self.binary(op, before.clone(), Typed::int(Ty::INT, 1), span);
        let place = self.assign(None, place, after, span);
        if is_prefix { place } else { before }
    }

    pub(super) fn object_of(&mut self, of: &Expr, is_arrow: bool) -> Typed {
        let mut object = self.eval(of);
        self.note_lent(&object);
        if is_arrow && object.ty.class().is_some() {
            object = self
                .call_method(&object, "operator->", Vec::new(), of.span)
                .unwrap_or_else(Typed::unknown);
        }
        if is_arrow { self.dereference(object, of.span) } else { object }
    }

    pub(super) fn select(&mut self, object: &Typed, member: &Segment) -> Typed {
        if let Some(class) = object.ty.class()
            && let Some(Meaning::Object(found)) = self.member(class, Some(object), member)
        {
            return found;
        }
        // A member of a type that is not declared in view: only its name tells it from the others.
        let start = match &object.ty {
            _ if object.form == Form::Value => {
                return Typed::new(Ty::Unknown, Value::Unknown { varies: object.value.varies() });
            }
            Ty::Unknown => 0,
            _ => {
                return Typed::place(
                    Ty::Unknown,
                    self.any(&Ty::Unknown.pointer(), object.value.varies()),
                );
            }
        };
        let count = self.types.unknown_members.len() as u64;
        let slot = *self.types.unknown_members.entry(member.name.clone()).or_insert(count + 1);
        let address =
            self.offset_by(&object.value, &Int::of(start + slot * 8 % UNKNOWN_BYTES), true);
        Typed::place(Ty::Unknown, address)
    }

    pub(super) fn dereference(&mut self, pointer: Typed, span: Span) -> Typed {
        if pointer.ty.class().is_some() {
            return self
                .call_method(&pointer, "operator*", Vec::new(), span)
                .unwrap_or_else(Typed::unknown);
        }
        match self.address(&pointer) {
            function @ Value::Function(_) => Typed::new(Ty::Function, function),
            address => Typed::place(pointer.ty.element().cloned().unwrap_or_default(), address),
        }
    }

    /// Loads a pointer. A variable of unknown type that is used as one becomes one.
    pub(super) fn address(&mut self, pointer: &Typed) -> Value {
        let value = self.load(pointer);
        let is_open = matches!(value, Value::Unknown { .. })
            && pointer.ty == Ty::Unknown
            && pointer.form != Form::Value;
        if !is_open {
            return value;
        }
        let value = self.any(&Ty::Unknown.pointer(), value.varies());
        self.narrow(pointer, value.clone());
        value
    }

    pub(super) fn index(&mut self, base: Typed, index: Typed, span: Span) -> Typed {
        if base.ty.class().is_some() {
            let element = self.call_method(&base, "operator[]", vec![index], span);
            return element.unwrap_or_else(|| Typed::place(Ty::Unknown, Value::UNKNOWN));
        }
        let address = self.address(&base);
        self.note_index(&address, &index.value);
        let ty = base.ty.element().cloned().unwrap_or_default();
        let is_const = base.form == Form::ConstPlace && base.ty.is_aggregate();
        let address = self.advance(&address, &ty, &index.value, Op::Add);
        Typed {
            form: if is_const { Form::ConstPlace } else { Form::Place },
            ..Typed::place(ty, address)
        }
    }

    pub(super) fn address_of(&mut self, operand: Typed) -> Typed {
        if operand.form == Form::Value && operand.ty == Ty::Function {
            return operand;
        } else if operand.form == Form::Value && matches!(operand.value, Value::Unknown { .. }) {
            return Typed::unknown();
        }
        let place = self.materialize(operand);
        Typed::new(Ty::Pointer(Rc::new(place.ty)), place.value)
    }

    /// The class that an object was made as, if it starts its block and has bases.
    pub(super) fn made_as(&self, address: &Value) -> Option<Rc<Class>> {
        let start =
            address.pointer().filter(|it| !it.is_blurred && it.offset.exact() == Some(0))?;
        self.blocks.classes.get(&start.block.id).cloned()
    }

    fn dynamic_cast(&mut self, written: &Type, operand: &Expr) -> Typed {
        let (ty, address) = (self.resolve(written), self.evaluate(operand).value);
        let value = match (self.made_as(&address), ty.element().and_then(Ty::class)) {
            (Some(actual), Some(wanted)) => self
                .upcast(&Typed::place(Ty::Class(actual), address), wanted)
                .map_or(Value::ZERO, |part| part.value),
            _ => {
                self.lose(&address);
                self.any(&ty, address.varies())
            }
        };
        Typed::new(ty, value)
    }

    fn eval_cast(&mut self, written: &Type, operand: &Expr) -> Typed {
        let (ty, operand) = (self.resolve(written), self.eval(operand));
        match written {
            Type::Reference { is_rvalue, .. } if operand.form != Form::Value => {
                Typed { ty, form: if *is_rvalue { Form::Moved } else { Form::Place }, ..operand }
            }
            Type::Void => Typed::unknown(),
            // `(a<b>::c) - d` was taken for a cast.
            Type::Named(path)
                if matches!(
                    self.find(&path.qualifiers, &path.last, true),
                    Some(Meaning::Object(_))
                ) =>
            {
                Typed::unknown()
            }
            _ => self.make(ty, vec![operand]),
        }
    }
}
