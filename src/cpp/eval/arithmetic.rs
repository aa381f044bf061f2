//! Arithmetic and conversions on values.

use super::{Evaluator, Event, Int, Pointer, Real, Value};
use crate::cpp::sema::ir::Node;
use crate::cpp::sema::{Size, Type};
use crate::symbolic::{self, Op, Range, Source, Term, Width};

impl<'p> Evaluator<'_, 'p> {
    /// Any value of the type. In a kernel it is data; on the host, the work of code out of view.
    pub fn unknown(&mut self, ty: Type<'p>) -> Value<'p> {
        self.symbol(if self.thread.is_some() { Source::Data } else { Source::Unknown }, ty)
    }

    pub fn symbol(&mut self, source: Source, ty: Type<'p>) -> Value<'p> {
        if ty.is_float() {
            return Value::Real(Real::Unknown);
        }
        self.terms.symbol(source, ty.width().unwrap_or(Width::I64).range()).into()
    }

    pub fn constant(&mut self, value: impl Into<i128>) -> Value<'p> {
        self.terms.constant(value).into()
    }

    /// The value as a number: a pointer is its address.
    pub fn number(&mut self, value: &Value<'p>) -> Term {
        match self.settled(value) {
            Value::Int(int) => int.term,
            Value::Pointer(pointer) => self.address_of(pointer),
            Value::Function(instance) => {
                self.terms.constant(i128::from(instance.identity >> 16) + 1)
            }
            Value::Choice(choice) => {
                let (yes, no) = (self.number(&choice.yes), self.number(&choice.no));
                self.terms.select(choice.condition, yes, no)
            }
            _ => self.terms.symbol(Source::Unknown, Width::I64.range()),
        }
    }

    /// The value, if it is one number that is not negative.
    pub fn unsigned(&self, value: &Value<'p>) -> Option<u64> {
        self.range(value.term()?).unsigned()
    }

    pub fn truth(&mut self, value: &Value<'p>) -> Term {
        match self.settled(value) {
            Value::Pointer(pointer)
                if self.block(pointer.block).space != crate::model::host::Space::Unknown =>
            {
                Term::ONE
            }
            Value::Pointer(pointer) => {
                let base = self.address_of(Pointer::to(pointer.block));
                self.terms.truth(base)
            }
            Value::Real(Real::Constant(real)) => self.terms.constant(real != 0.0),
            Value::Choice(choice) => {
                let (yes, no) = (self.truth(&choice.yes), self.truth(&choice.no));
                self.terms.select(choice.condition, yes, no)
            }
            Value::Real(_) => self
                .unknown(self.sema.basic.bool)
                .term()
                .map_or(Term::ONE, |it| self.terms.truth(it)),
            other => {
                let number = self.number(&other);
                self.terms.truth(number)
            }
        }
    }

    /// `pointer + bytes`.
    pub fn advance(&mut self, pointer: &Value<'p>, bytes: Term, is_measured: bool) -> Value<'p> {
        if bytes == Term::ZERO && is_measured {
            return pointer.clone();
        }
        let address = self.as_address(pointer);
        self.map_choice(&address, &mut |it, leaf| match leaf {
            Value::Pointer(pointer) => {
                let offset = it.terms.apply(Op::Add, pointer.offset, bytes);
                Value::Pointer(Pointer {
                    offset,
                    is_measured: pointer.is_measured && (is_measured || bytes == Term::ZERO),
                    ..*pointer
                })
            }
            // A null pointer is not followed any further.
            null if *null == Value::ZERO && matches!(address, Value::Choice(_)) => Value::ZERO,
            _ => it.unknown(it.sema.basic.unknown),
        })
    }

    pub(super) fn distance(&mut self, from: &Value<'p>, to: &Value<'p>, stride: Size) -> Value<'p> {
        match (self.as_address(from), self.as_address(to)) {
            (Value::Pointer(from), Value::Pointer(to))
                if from.block == to.block && from.is_exact && to.is_exact =>
            {
                let (bytes, stride) = (
                    self.terms.apply(Op::Sub, to.offset, from.offset),
                    self.terms.constant(stride.bytes.max(1)),
                );
                self.terms.apply(Op::Div, bytes, stride).into()
            }
            _ => self.unknown(self.sema.basic.long),
        }
    }

    /// `node` is the operation, whose type is that of the result.
    pub(super) fn binary(
        &mut self,
        op: Op,
        left: &Value<'p>,
        right: &Value<'p>,
        node: Node<'p>,
    ) -> Value<'p> {
        let (a, b) = match (self.settled(left), self.settled(right)) {
            (Value::Int(a), Value::Int(b)) => {
                if op == Op::Mul && self.thread.is_none() {
                    self.emit(Event::Product { factors: [a, b], node });
                }
                (a.term, b.term)
            }
            (a @ Value::Real(_), b) | (a, b @ Value::Real(_)) => {
                return self.real_arithmetic(op, &a, &b, node.ty);
            }
            (pointer, Value::Int(count)) | (Value::Int(count), pointer) if op == Op::Add => {
                return self.advance(&pointer, count.term, !node.ty.is_unknown());
            }
            (pointer, Value::Int(count)) if op == Op::Sub => {
                let back = self.terms.apply(Op::Sub, Term::ZERO, count.term);
                return self.advance(&pointer, back, !node.ty.is_unknown());
            }
            (pointer, null) | (null, pointer)
                if null == Value::ZERO && matches!(op, Op::Equal | Op::NotEqual) =>
            {
                (self.truth(&pointer), Term::ZERO)
            }
            (Value::Pointer(a), Value::Pointer(b))
                if a.block == b.block
                    && a.is_exact
                    && b.is_exact
                    && (op.is_comparison() || op == Op::Sub) =>
            {
                (a.offset, b.offset)
            }
            (Value::Pointer(a), Value::Pointer(b))
                if matches!(op, Op::Equal | Op::NotEqual) && self.are_apart(a, b) =>
            {
                (Term::ZERO, Term::ONE)
            }
            (a, b) => {
                if !op.is_comparison()
                    && op != Op::Rem
                    && b.term()
                        .and_then(|it| self.terms.exact(it))
                        .is_none_or(|mask| !(0..4096).contains(&mask))
                {
                    [&a, &b].into_iter().for_each(|it| self.escape(it));
                }
                (self.number(&a), self.number(&b))
            }
        };
        let term = match node.ty.width() {
            _ if op.is_comparison() => self.terms.apply(op, a, b),
            Some(width) => {
                let term = self.terms.apply_in(width, op, a, b);
                self.note_wrap(term, node);
                term
            }
            // It may be a floating-point type, or a pointer.
            None if matches!(op, Op::Div | Op::Shl | Op::Shr) && self.terms.exact(a).is_some() => {
                return self.unknown(node.ty);
            }
            None => self.terms.apply(op, a, b),
        };
        Value::Int(Int { term, set_at: None, made_at: Some(node) })
    }

    fn are_apart(&self, a: Pointer, b: Pointer) -> bool {
        let is_own = |it: Pointer| {
            it.is_exact && self.block(it.block).space != crate::model::host::Space::Unknown
        };
        is_own(a) && is_own(b) && a.block != b.block
    }

    fn note_wrap(&mut self, term: Term, node: Node<'p>) {
        if let symbolic::Node::Wrap(width, whole) = self.terms.node(term)
            && width.bits == 32
        {
            self.emit(Event::MayWrap { whole, node });
        }
    }

    pub fn real(&mut self, value: &Value<'p>) -> Real {
        match value {
            Value::Real(real) => *real,
            Value::Int(int) => self
                .terms
                .exact(int.term)
                .map_or(Real::Ratio(int.term, Term::ONE), |it| Real::Constant(it as f64)),
            _ => Real::Unknown,
        }
    }

    pub fn ratio(&mut self, real: Real) -> Option<(Term, Term)> {
        match real {
            Real::Ratio(above, below) => Some((above, below)),
            Real::Constant(whole) if whole.fract() == 0.0 && whole.abs() < 1e15 => {
                Some((self.terms.constant(whole as i64), Term::ONE))
            }
            _ => None,
        }
    }

    fn real_arithmetic(
        &mut self,
        op: Op,
        left: &Value<'p>,
        right: &Value<'p>,
        ty: Type<'p>,
    ) -> Value<'p> {
        let (left, right) = (self.real(left), self.real(right));
        if let (Real::Constant(a), Real::Constant(b)) = (left, right) {
            let result = match op {
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a * b,
                Op::Div => a / b,
                Op::Min => a.min(b),
                Op::Max => a.max(b),
                _ => match a.partial_cmp(&b).and_then(|order| op.apply(order as i128, 0)) {
                    Some(holds) => return self.constant(holds),
                    None => return self.unknown(ty),
                },
            };
            return Value::Real(Real::Constant(self.rounded(result, ty)));
        }
        if let (Op::Div, Real::Log { of, per_bit }, Real::Constant(by)) = (op, left, right) {
            return Value::Real(Real::Log { of, per_bit: per_bit / by });
        }
        let Some(((a, p), (b, q))) = self.ratio(left).zip(self.ratio(right)) else {
            return self.unknown(ty);
        };
        let [aq, bp, pq, ab] =
            [(a, q), (b, p), (p, q), (a, b)].map(|(x, y)| self.terms.apply(Op::Mul, x, y));
        Value::Real(match op {
            Op::Add | Op::Sub => Real::Ratio(self.terms.apply(op, aq, bp), pq),
            Op::Min | Op::Max if pq == Term::ONE => Real::Ratio(self.terms.apply(op, a, b), pq),
            Op::Mul => Real::Ratio(ab, pq),
            Op::Div => Real::Ratio(aq, bp),
            _ => return self.unknown(ty),
        })
    }

    fn rounded(&self, real: f64, ty: Type<'p>) -> f64 {
        if ty.unqualified() == self.sema.basic.float { f64::from(real as f32) } else { real }
    }

    /// `node` is the conversion.
    pub(super) fn convert(&mut self, value: &Value<'p>, node: Node<'p>) -> Value<'p> {
        let to = node.ty;
        if to.is_bool() {
            return self.truth(value).into();
        }
        match (value, to.width()) {
            _ if to.is_float() => Value::Real(match self.real(value) {
                Real::Constant(real) => Real::Constant(self.rounded(real, to)),
                other => other,
            }),
            (Value::Int(int), Some(width)) => {
                let term = self.terms.wrap(width, int.term);
                if term != int.term {
                    self.note_wrap(term, node);
                }
                Value::Int(Int { term, ..*int })
            }
            (Value::Real(Real::Constant(real)), Some(width))
                if Range::of(*real as i128).is_within(&width.range()) && real.is_finite() =>
            {
                self.constant(*real as i128)
            }
            (Value::Real(Real::Ratio(above, below)), Some(width)) => {
                let whole = self.terms.apply(Op::Div, *above, *below);
                self.terms.wrap(width, whole).into()
            }
            (Value::Real(real), Some(_)) if let Some(of) = real.log2_of() => {
                self.terms.log2(of).into()
            }
            (Value::Real(_), _) => self.unknown(to),
            (Value::Pointer(_) | Value::Choice(_), Some(width)) if width.bits < 64 => {
                let address = self.number(value);
                self.terms.wrap(width, address).into()
            }
            _ => value.clone(),
        }
    }
}
