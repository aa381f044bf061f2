//! `min`, `max` and the functions of `math.h` that sizes are computed with.

use std::rc::Rc;

use super::Interpreter;
use super::operators::real;
use crate::cuda::ir::Op;
use crate::host::domain::*;
use crate::source::Span;

impl Interpreter<'_> {
    pub(super) fn math_builtin(
        &mut self,
        name: &str,
        arguments: &[Typed],
        span: Span,
    ) -> Option<Typed> {
        let mut result = match (name, arguments) {
            ("min" | "MIN" | "umin" | "fminf" | "fmin", [_, _]) => {
                self.extreme(Op::Less, arguments)
            }
            ("max" | "MAX" | "umax" | "fmaxf" | "fmax", [_, _]) => {
                self.extreme(Op::Greater, arguments)
            }
            ("min" | "max", [Typed { ty: Ty::List(List(items)), .. }]) => {
                let items: Vec<_> = items.iter().map(|item| item.1.clone()).collect();
                self.extreme(if name == "min" { Op::Less } else { Op::Greater }, &items)
            }
            (
                "ceil" | "ceilf" | "floor" | "floorf" | "round" | "sqrt" | "sqrtf" | "log2"
                | "log2f",
                [only],
            ) => {
                let apply = match name.trim_end_matches('f') {
                    "ceil" => f64::ceil,
                    "floor" => f64::floor,
                    "round" => f64::round,
                    "sqrt" => f64::sqrt,
                    _ => f64::log2,
                };
                self.real_function(name, only, |value| Some(apply(value)))
            }
            ("pow" | "powf", [base, power]) => {
                let power = real(&self.load(power)).constant;
                self.real_function(name, base, |base| Some(base.powf(power?)))
            }
            _ => return None,
        };
        // With a `float` and a `double`, the overload for `double` is chosen.
        if let ("pow" | "fmin" | "fmax", [a, b]) = (name, arguments)
            && let (Ty::Float { bytes: 8 }, Value::Real(value)) =
                (a.ty.common(&b.ty), &mut result.value)
        {
            let [a, b] = [a, b].map(|side| self.rvalue(side.clone()));
            let promoted = self.real_arithmetic(Op::Rem, &a, &b, span).promoted;
            value.promoted = promoted.filter(|_| value.constant.is_none()).map(|it| {
                Rc::new(Promoted {
                    is_harmless: it.is_harmless && name != "pow",
                    ..Promoted::clone(&it)
                })
            });
            result.ty = Ty::Float { bytes: 8 };
        }
        Some(result)
    }

    fn real_function(
        &mut self,
        name: &str,
        argument: &Typed,
        apply: impl Fn(f64) -> Option<f64>,
    ) -> Typed {
        let ty = Ty::Float {
            bytes: if name.ends_with('f') || argument.ty == (Ty::Float { bytes: 4 }) {
                4
            } else {
                8
            },
        };
        let value =
            if name.ends_with('f') { self.convert(argument, &ty) } else { self.load(argument) };
        let given = real(&value);
        Typed::new(ty, Value::Real(Real { constant: given.constant.and_then(apply), ..given }))
    }

    /// The least or the greatest.
    fn extreme(&mut self, op: Op, arguments: &[Typed]) -> Typed {
        let values: Vec<_> =
            arguments.iter().map(|argument| self.rvalue(argument.clone())).collect();
        let pick = |a: Typed, b: Typed| {
            let ty = match a.ty.common(&b.ty) {
                Ty::Unknown
                    if a.value.int().is_some() != b.value.int().is_some()
                        && a.ty.range().or(b.ty.range()).is_some() =>
                {
                    Ty::LONG
                }
                common => common,
            };
            let (Value::Int(x), Value::Int(y)) = (self.convert(&a, &ty), self.convert(&b, &ty))
            else {
                let varies = a.value.varies() || b.value.varies();
                let promoted = [&a, &b].iter().find_map(|side| real(&side.value).promoted);
                return Typed::new(
                    ty.clone(),
                    if matches!(ty, Ty::Float { .. }) {
                        Value::Real(Real { varies, promoted, ..Real::default() })
                    } else {
                        Value::Unknown { varies }
                    },
                );
            };
            let mut result = match x.compare(op, &y) {
                Some(holds) => return Typed::new(ty, Value::Int(if holds { x } else { y })),
                None => x.hull(&y),
            };
            if op == Op::Less {
                result.most = x.most.min(y.most)
            } else {
                result.least = x.least.max(y.least)
            }
            let (x, y) = (self.terms.of(&x), self.terms.of(&y));
            let condition = self.terms.apply(op, x, y);
            result.term = self.terms.select(condition, x, y);
            Typed::new(ty, Value::Int(result))
        };
        values.into_iter().reduce(pick).unwrap_or_else(Typed::unknown)
    }
}
