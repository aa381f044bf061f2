//! Arithmetic, conversions and assignment.

use std::rc::Rc;

use super::Interpreter;
use crate::cuda::ir::{Name, Op, Path};
use crate::host::domain::*;
use crate::model::Label;
use crate::source::Span;

/// A result that did not fit its type.
pub struct Overflow {
    pub expression: Label,
    pub exact: i128,
    pub wrapped: i128,
    pub bits: u32,
}

const MAX_OVERFLOWS: usize = 1000;

pub fn real(value: &Value) -> Real {
    match value {
        Value::Real(real) => real.clone(),
        _ => Real {
            constant: value.int().and_then(Int::exact).map(|int| int as f64),
            varies: value.varies(),
            ..Real::default()
        },
    }
}

impl Interpreter<'_> {
    /// Arithmetic without a type's bounds.
    pub(super) fn calculate(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let mut result = a.apply(op, b);
        if result.exact().is_none() && (a.term.is_some() || b.term.is_some()) {
            let (a, b) = (self.terms.of(a), self.terms.of(b));
            result.term = self.terms.apply(op, a, b);
        }
        result
    }

    /// Stores the value in the type, and remembers if a size would not survive that.
    fn fit(&mut self, value: Int, ty: &Ty, span: Span) -> Int {
        let Some((least, most)) = ty.range() else { return value };
        let mut fitted = value.fitted(least, most);
        let is_counted = self.device.is_none() && self.history.overflows.len() < MAX_OVERFLOWS;
        if let (Some(exact), Ty::Int { bytes: 4, .. }, true) =
            (value.exact().filter(|exact| *exact > most), ty, is_counted)
            && value.overflow == 0
        {
            let expression = Label {
                location: self.locate(span),
                text: self.written(span).as_deref().unwrap_or_default().into(),
            };
            self.history.overflows.push(Overflow {
                expression,
                exact,
                wrapped: fitted.least,
                bits: 32,
            });
            fitted.overflow = self.history.overflows.len() as u16;
        }
        fitted
    }

    pub(super) fn convert(&mut self, from: &Typed, to: &Ty) -> Value {
        if from.ty.class().is_some() {
            let converted = self
                .call_method(from, "operator", Vec::new(), from.span)
                .filter(|it| it.ty.class().is_none());
            return match converted {
                Some(converted) => self.convert(&converted, to),
                None => self.any(to, false),
            };
        }
        let value = self.load(from);
        match (to, value) {
            (Ty::Bool, value) if from.ty != Ty::Bool => {
                let loaded = Typed { span: from.span, ..Typed::new(from.ty.decayed(), value) };
                self.truth(|this| this.test_value(loaded)).value
            }
            (Ty::Int { .. }, Value::Int(int)) => Value::Int(self.fit(int, to, from.span)),
            (Ty::Int { .. }, Value::Real(Real { constant: Some(constant), .. }))
                if constant.abs() < 1e19 =>
            {
                Value::Int(self.fit(Int::of(constant as i128), to, from.span))
            }
            (Ty::Int { .. }, value @ (Value::Real(_) | Value::Unknown { .. })) => {
                match self.any(to, value.varies()) {
                    // What was computed out of sight is no input that a witness could choose.
                    Value::Int(mut int) if matches!(value, Value::Real(_)) => {
                        int.term = None;
                        Value::Int(int)
                    }
                    other => other,
                }
            }
            (Ty::Int { bytes: ..8, .. }, value @ Value::Pointer(_)) => {
                Value::Unknown { varies: value.varies() }
            }
            (Ty::Float { bytes }, value) => {
                let mut real = Real { is_literal: false, ..real(&value) };
                if *bytes == 4 {
                    real.constant = real.constant.map(|constant| f64::from(constant as f32));
                    real.promoted.take().inspect(|promoted| self.note_promotion(promoted));
                }
                Value::Real(Real { promoted: None, ..real })
            }
            (_, value) => value,
        }
    }

    pub(super) fn binary(&mut self, op: Op, left: Typed, right: Typed, span: Span) -> Typed {
        if left.ty.class().is_some() || right.ty.class().is_some() {
            return self.overloaded(op.spelling(), left, right, span);
        } else if op.is_comparison() {
            return self.truth(|this| this.compare(op, left, right, span));
        } else if op == Op::Shr
            && left.ty == Ty::Unknown
            && right.form == Form::Place
            && self.device.is_none()
        {
            // It may be a stream that reads into the variable.
            self.unknown_call(None, Some(&right), &[]);
            return Typed::unknown();
        }
        let (left, right) = (self.rvalue(left), self.rvalue(right));
        let is_shift = matches!(op, Op::Shl | Op::Shr);
        let ty = left.ty.common(if is_shift { &left.ty } else { &right.ty });
        let varies = left.value.varies() || right.value.varies();
        let value = match (&left.value, &right.value) {
            (Value::Pointer(a), Value::Pointer(b)) if op == Op::Sub => {
                return self.distance(a, b, &left.ty);
            }
            _ if matches!(op, Op::Add | Op::Sub)
                && (left.ty.element().is_some() || left.value.pointer().is_some()) =>
            {
                return self.moved(&left, &right, op);
            }
            _ if op == Op::Add && right.ty.element().is_some() => {
                return self.moved(&right, &left, op);
            }
            (Value::Pointer(pointer), Value::Int(divisor))
                if matches!(op, Op::Rem | Op::BitAnd) =>
            {
                self.low_bits(pointer, op, divisor)
            }
            (Value::Int(a), Value::Int(b)) if !matches!(ty, Ty::Float { .. }) => {
                let [a, b] = [a, b].map(|side| match ty.range() {
                    // Wrapping both sides and then the result gives the same, and keeps ranges small.
                    Some(_)
                        if matches!(op, Op::Add | Op::Sub | Op::Mul) && side.exact().is_none() =>
                    {
                        *side
                    }
                    Some((least, most)) => side.fitted(least, most),
                    None => *side,
                });
                let result = self.calculate(op, &a, &b);
                Value::Int(self.fit(result, &ty, span))
            }
            _ if matches!(ty, Ty::Float { .. }) => {
                Value::Real(self.real_arithmetic(op, &left, &right, span))
            }
            _ => {
                self.lose(&left.value);
                Value::Unknown { varies }
            }
        };
        Typed::new(ty, value)
    }

    /// `from - operand`, which is `-operand` or `~operand`.
    pub(super) fn negate_from(&mut self, from: i32, operand: Typed, span: Span) -> Typed {
        match operand.value {
            Value::Real(real) => Typed::new(
                operand.ty,
                Value::Real(Real { constant: real.constant.map(|it| -it), ..real }),
            ),
            Value::Int(int) => {
                let ty = operand.ty.common(&operand.ty);
                let result = self.calculate(Op::Sub, &Int::of(from), &int);
                Typed::new(ty.clone(), Value::Int(self.fit(result, &ty, span)))
            }
            other => Typed::new(
                operand.ty.common(&operand.ty),
                Value::Unknown { varies: other.varies() },
            ),
        }
    }

    /// Code that tests a pointer's alignment, as in `address % 16`.
    fn low_bits(&mut self, pointer: &Ptr, op: Op, operand: &Int) -> Value {
        let modulus =
            operand.unsigned().map(|operand| operand.saturating_add((op == Op::BitAnd).into()));
        let is_aligned =
            pointer.block.space.is_cuda_allocation() && !pointer.is_rough && !pointer.is_blurred;
        match modulus.filter(|modulus| is_aligned && modulus.is_power_of_two() && *modulus <= 256) {
            Some(modulus) if let Some(remainder) = pointer.offset.remainder(modulus) => {
                Value::Int(Int::of(remainder))
            }
            _ => {
                self.lose(&Value::Pointer(pointer.clone()));
                Value::Unknown { varies: pointer.offset.varies }
            }
        }
    }

    pub(super) fn real_arithmetic(
        &mut self,
        op: Op,
        left: &Typed,
        right: &Typed,
        span: Span,
    ) -> Real {
        let (a, b) = (real(&left.value), real(&right.value));
        let constant = a.constant.zip(b.constant).and_then(|(a, b)| match op {
            Op::Add => Some(a + b),
            Op::Sub => Some(a - b),
            Op::Mul => Some(a * b),
            Op::Div => Some(a / b),
            _ => None,
        });
        let is_double = |side: &Typed| side.ty == Ty::Float { bytes: 8 };
        let is_meant = |side: &Typed, real: &Real| {
            is_double(side) && !real.is_literal && real.promoted.is_none()
        };
        let mut result = Real { constant, varies: a.varies || b.varies, ..Real::default() };
        if is_meant(left, &a) || is_meant(right, &b) || !self.is_surveying() {
            return result;
        }
        let literal = [(left, &a), (right, &b)].into_iter().find(|side| side.1.is_literal);
        result.is_literal = literal.is_some()
            && (constant.is_some()
                || [left, right].iter().all(|side| side.ty != Ty::Float { bytes: 4 }));
        result.promoted = match (a.promoted.clone().or(b.promoted.clone()), literal) {
            (Some(earlier), _) => {
                Some(Rc::new(Promoted { is_harmless: false, ..Promoted::clone(&earlier) }))
            }
            (None, Some((side, real))) if !result.is_literal => Some(Rc::new(Promoted {
                site: self.site(span),
                literal: self.written(side.span).as_deref().unwrap_or_default().into(),
                is_harmless: real.constant.is_some_and(|it| f64::from(it as f32) == it),
            })),
            _ => None,
        };
        result
    }

    fn moved(&mut self, pointer: &Typed, count: &Typed, op: Op) -> Typed {
        let unit = match &pointer.ty {
            Ty::Int { .. } => Ty::Void,
            other => other.element().cloned().unwrap_or_default(),
        };
        match count.ty.element() {
            Some(_) => Typed::new(
                Ty::LONG,
                Value::Unknown { varies: pointer.value.varies() || count.value.varies() },
            ),
            None => Typed::new(
                pointer.ty.clone(),
                self.advance(&pointer.value, &unit, &count.value, op),
            ),
        }
    }

    pub(super) fn advance(
        &mut self,
        address: &Value,
        element: &Ty,
        count: &Value,
        op: Op,
    ) -> Value {
        let (each, is_exact) = self.size(element).unwrap_or((1 << 32, false));
        let mut any = Int::between(-1 << 62, 1 << 62);
        any.varies = count.varies();
        let each = if op == Op::Sub { -i128::from(each) } else { each.into() };
        let bytes = self.calculate(Op::Mul, count.int().unwrap_or(&any), &Int::of(each));
        self.offset_by(address, &bytes, !is_exact && !count.is_zero())
    }

    fn distance(&mut self, a: &Ptr, b: &Ptr, ty: &Ty) -> Typed {
        let each = ty.element().map_or(Some(1), |element| self.exact_size(element));
        let is_plain = |it: &Ptr| !it.is_blurred && !it.is_rough;
        let value = match each.filter(|_| a.block.id == b.block.id && is_plain(a) && is_plain(b)) {
            Some(each) => {
                Value::Int(a.offset.apply(Op::Sub, &b.offset).apply(Op::Div, &Int::of(each)))
            }
            None => Value::Unknown { varies: a.offset.varies || b.offset.varies },
        };
        Typed::new(Ty::LONG, value)
    }

    /// An operator on a class: a member, a free function, or else one on what it converts to.
    fn overloaded(&mut self, spelling: &str, left: Typed, right: Typed, span: Span) -> Typed {
        let name = format!("operator{spelling}");
        if let Some(result) = self.call_method(&left, &name, vec![right.clone()], span) {
            return result;
        } else if let Some(Meaning::Object(function)) = self.look_up(&Path::plain(Name::new(&name)))
        {
            return self.call(&function, None, vec![left, right], span);
        }
        let [a, b] = [&left, &right].map(|side| match side.ty {
            Ty::Class(_) => self
                .call_method(side, "operator", Vec::new(), span)
                .filter(|it| it.ty.class().is_none()),
            _ => Some(side.clone()),
        });
        match (a, b, Op::ALL.iter().find(|op| op.0 == spelling)) {
            (Some(a), Some(b), Some((_, op))) => self.binary(*op, a, b, span),
            (.., None) => Typed::new(Ty::Unknown, self.unknown_call(None, Some(&left), &[])),
            _ if spelling == ">>" => {
                Typed::new(Ty::Unknown, self.unknown_call(None, Some(&right), &[]))
            }
            _ => Typed::unknown(),
        }
    }

    pub(super) fn assign(
        &mut self,
        op: Option<Op>,
        left: Typed,
        mut right: Typed,
        span: Span,
    ) -> Typed {
        match (op, &left.ty) {
            (Some(op), Ty::Class(_)) => {
                return self.overloaded(&format!("{}=", op.spelling()), left, right, span);
            }
            (None, Ty::Class(_)) => self.assign_object(&left, right, span),
            (None, Ty::Unknown)
                if right.ty.is_aggregate()
                    || right.ty == Ty::Unknown
                    || matches!(right.ty, Ty::List(_)) =>
            {
                self.initialize(&left, right);
            }
            _ => {
                if let Some(op) = op {
                    right = Typed { span, ..self.binary(op, left.clone(), right, span) };
                }
                let value = self.convert(&right, &left.ty);
                self.name_input(&value, left.span);
                self.note_definition(&left, right.span);
                self.store(&left, value);
            }
        }
        left
    }

    pub(super) fn name_input(&mut self, value: &Value, span: Span) {
        let term =
            value.int().and_then(|int| int.term).filter(|term| self.terms.is_nameless(*term));
        if let Some(name) = term.and_then(|_| self.written(span)) {
            self.terms.name(term, || name);
        }
    }
}
