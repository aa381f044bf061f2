//! Decides conditions, or splits the path and narrows the values on each side.

use std::mem::{replace, swap};
use std::rc::Rc;

use super::Interpreter;
use super::state::{Guard, State};
use crate::cuda::ir::{Expr, ExprKind, Op};
use crate::host::domain::*;
use crate::model::host::Space;
use crate::source::Span;

pub enum Test {
    Known(bool),
    /// The path in hand is the one where it holds; this is the other.
    Split(Box<State>),
}

impl Interpreter<'_> {
    pub(super) fn test(&mut self, condition: &Expr) -> Test {
        match &condition.kind {
            ExprKind::Not(inner) => self.test_negated(inner),
            ExprKind::Binary(Op::And, left, right) => {
                let first = self.test(left);
                self.both(first, |this| this.test(right))
            }
            ExprKind::Binary(Op::Or, left, right) => {
                let first = self.test_negated(left);
                let neither = self.both(first, |this| this.test_negated(right));
                self.negate(neither)
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let (left, right) = (self.eval(left), self.eval(right));
                self.compare(*op, left, right, condition.span)
            }
            _ => {
                let value = self.eval(condition);
                self.test_value(value)
            }
        }
    }

    pub(super) fn test_value(&mut self, mut value: Typed) -> Test {
        let span = value.span;
        if value.ty.class().is_some() {
            value = Typed::new(Ty::Bool, self.convert(&value, &Ty::Bool));
        }
        self.compare(Op::NotEqual, value, Typed::int(Ty::INT, 0), span)
    }

    fn test_negated(&mut self, condition: &Expr) -> Test {
        let test = self.test(condition);
        self.negate(test)
    }

    fn negate(&mut self, test: Test) -> Test {
        match test {
            Test::Known(holds) => Test::Known(!holds),
            Test::Split(mut other) => {
                swap(&mut self.state, &mut other);
                Test::Split(other)
            }
        }
    }

    fn both(&mut self, first: Test, second: impl FnOnce(&mut Self) -> Test) -> Test {
        let failed = match first {
            Test::Known(false) => return first,
            Test::Known(true) => return second(self),
            Test::Split(failed) => failed,
        };
        match second(self) {
            Test::Known(true) => Test::Split(failed),
            Test::Known(false) => {
                self.merge(*failed);
                Test::Known(false)
            }
            Test::Split(also_failed) => {
                let holds = replace(&mut self.state, *failed);
                self.merge(*also_failed);
                Test::Split(Box::new(replace(&mut self.state, holds)))
            }
        }
    }

    pub(super) fn compare(&mut self, op: Op, left: Typed, right: Typed, span: Span) -> Test {
        if left.ty.class().is_some() || right.ty.class().is_some() {
            let result = self.binary(op, left, right, span);
            let value = self.load(&result);
            return self.test_value(Typed { span, ..Typed::new(Ty::Bool, value) });
        }
        let (a, b) = (self.load(&left), self.load(&right));
        match (&a, &b) {
            (Value::Int(a), Value::Int(b)) => {
                let common = left.ty.common(&right.ty).range();
                let [x, y] = [a, b].map(|side| match common {
                    // A size that a kernel is given is not taken to be negative.
                    Some((0, most)) if self.device.is_some() && side.term.is_some() => {
                        side.refined(Op::GreaterEqual, &Int::of(0)).unwrap_or(*side).fitted(0, most)
                    }
                    Some((least, most)) => side.fitted(least, most),
                    None => *side,
                });
                if let Some(holds) = x.compare(op, &y) {
                    return Test::Known(holds);
                }
                let (first, second) = (self.terms.of(&x), self.terms.of(&y));
                let term = self.terms.apply(op, first, second);
                let is_count =
                    |term: Option<Term>| term.is_some() && term == self.history.argument_count;
                self.findings.reads_arguments |= is_count(first) || is_count(second);
                // What a conversion changed cannot be written back.
                let keeps = [x == *a, y == *b];
                self.split(term, x.parts_threads(op, &y), span, |this, holds| {
                    let op = if holds { op } else { op.negated().unwrap_or(op) };
                    let sides =
                        [(&left, x.refined(op, &y)), (&right, y.refined(op.mirrored(), &x))];
                    for ((place, narrowed), keeps) in sides.into_iter().zip(keeps) {
                        if let Some(mut value) = narrowed.filter(|_| keeps) {
                            value.is_narrowed = this.device.is_some();
                            this.narrow(place, Value::Int(value));
                        }
                    }
                })
            }
            (Value::Pointer(pointer), null) if null.is_zero() => self.test_null(op, &left, pointer),
            (null, Value::Pointer(pointer)) if null.is_zero() => {
                self.test_null(op.mirrored(), &right, pointer)
            }
            (Value::Function(_), null) if null.is_zero() => Test::Known(op == Op::NotEqual),
            _ => match self.decide(op, &a, &b) {
                Some(holds) => Test::Known(holds),
                None => self.split(None, a.varies() || b.varies(), span, |_, _| {}),
            },
        }
    }

    fn decide(&mut self, op: Op, a: &Value, b: &Value) -> Option<bool> {
        if let (Value::Pointer(a), Value::Pointer(b)) = (a, b) {
            let is_plain = |it: &Ptr| !it.is_blurred && !it.may_be_null;
            return match a.block.id == b.block.id {
                _ if !is_plain(a) || !is_plain(b) => None,
                true => a.offset.compare(op, &b.offset),
                false if [a, b].iter().any(|it| it.block.space == Space::Unknown) => None,
                false => matches!(op, Op::Equal | Op::NotEqual).then_some(op == Op::NotEqual),
            };
        }
        let order = super::operators::real(a)
            .constant?
            .partial_cmp(&super::operators::real(b).constant?)?;
        Int::of(order as i8).compare(op, &Int::of(0))
    }

    fn test_null(&mut self, op: Op, place: &Typed, pointer: &Ptr) -> Test {
        self.note_null_test(pointer);
        let is_true_of_null = matches!(op, Op::Equal | Op::LessEqual);
        if !pointer.may_be_null {
            return Test::Known(!is_true_of_null);
        }
        let is_heap = pointer.block.space == Space::DeviceHeap;
        let mut test = self.split(None, false, place.span, |this, holds| {
            let known = Value::Pointer(Ptr { may_be_null: false, ..pointer.clone() });
            this.narrow(place, if holds == is_true_of_null { Value::ZERO } else { known });
        });
        // Some threads get their memory, and what those store is there for the host.
        if let (true, Test::Split(other)) = (is_heap, &mut test) {
            [&mut self.state, other]
                .into_iter()
                .filter_map(|side| side.guards.last_mut())
                .for_each(|it| it.varies = true);
        }
        test
    }

    pub(super) fn split(
        &mut self,
        term: Option<Term>,
        varies: bool,
        span: Span,
        narrow: impl Fn(&mut Self, bool),
    ) -> Test {
        // Copying and joining a state costs in proportion to its size.
        self.fuel -= 2 + self.state.memory.len() as i64 / 32;
        let (fork, work) = (self.history.next_fork(), self.state.work);
        let branch = (varies && self.has_barriers()).then(|| Rc::new(self.site(span)));
        let mut other = Box::new(self.state.clone());
        for side in [false, true] {
            swap(&mut self.state, &mut other);
            let term = if side { term } else { self.terms.not(term) };
            self.state.guards.push(Guard {
                fork,
                side,
                term,
                varies,
                branch: branch.clone(),
                barrier: None,
                work,
            });
            narrow(self, side);
        }
        Test::Split(other)
    }

    /// Runs `side` for each way that the test can go, and joins the results.
    pub(super) fn choose(
        &mut self,
        test: impl FnOnce(&mut Self) -> Test,
        mut side: impl FnMut(&mut Self, bool) -> Typed,
    ) -> Typed {
        self.rejoining(|this| match test(this) {
            Test::Known(holds) => side(this, holds),
            Test::Split(other) => {
                let mut first = side(this, true);
                let taken = replace(&mut this.state, *other);
                let second = side(this, false);
                let untaken = replace(&mut this.state, taken);
                let ty = match first.ty.common(&second.ty) {
                    _ if first.ty == second.ty => first.ty.clone(),
                    Ty::Unknown if first.value.is_zero() => second.ty.clone(),
                    Ty::Unknown if second.value.is_zero() || first.ty.element().is_some() => {
                        first.ty.clone()
                    }
                    common => common,
                };
                if first.form != second.form {
                    (first.form, first.value) = (Form::Value, Value::UNKNOWN);
                }
                this.merge_with(untaken, false, Some((&mut first, second)));
                Typed { ty, ..first }
            }
        })
    }

    /// The condition as a value.
    pub(super) fn truth(&mut self, test: impl FnOnce(&mut Self) -> Test) -> Typed {
        self.choose(test, |_, holds| Typed::int(Ty::Bool, holds))
    }

    /// Runs `work` on one of two paths.
    pub(super) fn perhaps(&mut self, work: impl FnOnce(&mut Self)) {
        let mut work = Some(work);
        self.choose(
            |this| this.split(None, false, Span::default(), |_, _| {}),
            |this, _| {
                work.take().into_iter().for_each(|work| work(this));
                Typed::unknown()
            },
        );
    }
}
