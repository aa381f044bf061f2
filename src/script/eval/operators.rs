//! Arithmetic and comparisons. Integers have no width, as in Python; sizes are far from Julia's.

use super::Evaluator;
use super::members::MAX_ITEMS;
use crate::script::value::{Int, Type, Value};
use crate::script::{Language, library};
use crate::symbolic::{Op, Term};

impl Evaluator<'_> {
    pub fn operate(&mut self, symbol: &str, left: &Value, right: &Value) -> Value {
        let is_number =
            |value: &Value| matches!(value, Value::Int(_) | Value::Input(_) | Value::Unknown);
        let result = match (symbol, left, right) {
            ("is" | "is not" | "in" | "not in", ..) => self.relate(symbol, left, right),
            (_, array @ Value::Array(_), _) | (_, _, array @ Value::Array(_)) => {
                let operands = [left.clone(), right.clone()];
                let is_arithmetic = matches!(symbol, "+" | "-" | "*" | "/" | "**");
                Some(library::arrays::computed_from(
                    self,
                    array,
                    if is_arithmetic { &operands } else { &[] },
                ))
            }
            (_, Value::Unknown, Value::Unknown) => None,
            ("*", Value::Int(_), Value::Library(unit)) if &**unit == "i32" => Some(left.clone()),
            ("%", Value::Text(template), _) => self.interpolated(template, right),
            ("+", Value::Text(a), Value::Text(b)) => {
                let mut both = (**a).clone();
                both.append(b);
                self.text(both)
            }
            _ if is_number(left) && is_number(right) => self.on_integers(symbol, left, right),
            ("==" | "!=", ..) => self.relate(symbol, left, right),
            (_, Value::Tuple(_) | Value::List(_), _) => self.on_sequence(symbol, left, right),
            _ => self.on_floats(symbol, left, right),
        };
        result.unwrap_or_default()
    }

    fn on_integers(&mut self, symbol: &str, left: &Value, right: &Value) -> Option<Value> {
        let (a, b) = (self.term(left), self.term(right));
        let rounds_down = self.language == Language::Python;
        let term = match symbol {
            "/" => return Some(Value::Quotient(a, b)),
            "//" if rounds_down => self.floor_div(a, b),
            "//" => self.terms.apply(Op::Div, a, b),
            "%" if rounds_down && self.range(a).least < 0 => {
                let quotient = self.floor_div(a, b);
                let whole = self.terms.apply(Op::Mul, quotient, b);
                self.terms.apply(Op::Sub, a, whole)
            }
            "**" => match (self.range(a).exact(), self.range(b).exact()) {
                (_, Some(power @ 0..=64)) => {
                    (0..power).fold(Term::ONE, |all, _| self.terms.apply(Op::Mul, all, a))
                }
                (Some(2), None) => self.terms.apply(Op::Shl, Term::ONE, b),
                _ => return None,
            },
            _ => {
                let op = Op::from_symbol(symbol)?;
                let term = self.terms.apply(op, a, b);
                if op.is_comparison() {
                    return Some(Value::boolean(term));
                }
                term
            }
        };
        // An unknown operand may be a float or an array, and NumPy's promotions are not followed.
        let is_plain = |value: &Value| matches!(value, Value::Int(Int { ty: Type::Native, .. }));
        let ty = if is_plain(left) && is_plain(right) { Type::Native } else { Type::Unsure };
        Some(Value::Int(Int { term, ty, made_at: None }))
    }

    /// The divisor is taken to be positive, as a size's is.
    pub fn floor_div(&mut self, a: Term, b: Term) -> Term {
        let range = self.range(a);
        if self.range(b).most < 0 {
            let [a, b] = [a, b].map(|it| self.terms.apply(Op::Sub, Term::ZERO, it));
            return self.floor_div(a, b);
        }
        let down = self.terms.apply(Op::Div, a, b);
        if range.least >= 0 {
            return down;
        }
        let size = self.terms.apply(Op::Sub, Term::ZERO, a);
        let up = self.ceil_div(size, b);
        let up = self.terms.apply(Op::Sub, Term::ZERO, up);
        let is_negative = self.terms.apply(Op::Less, a, Term::ZERO);
        if range.most <= 0 { up } else { self.terms.select(is_negative, up, down) }
    }

    /// For a dividend that is not negative.
    pub fn ceil_div(&mut self, a: Term, b: Term) -> Term {
        let sum = self.terms.apply(Op::Add, a, b);
        let padded = self.terms.offset(sum, -1);
        self.terms.apply(Op::Div, padded, b)
    }

    pub fn float(&self, value: &Value) -> Option<f64> {
        match *value {
            Value::Float(number, _) => number,
            Value::Quotient(a, b) => {
                Some(self.range(a).exact()? as f64 / self.range(b).exact()? as f64)
            }
            _ => Some(self.exact(value)? as f64),
        }
    }

    /// A float that holds a whole number, as `float(n)` does, divides like that number.
    fn whole(&mut self, value: &Value) -> Option<Term> {
        match *value {
            Value::Int(_) | Value::Input(_) => Some(self.term(value)),
            Value::Quotient(a, Term::ONE) => Some(a),
            Value::Float(Some(number), _) if number.fract() == 0.0 && number.abs() < 1e15 => {
                Some(self.terms.constant(number as i64))
            }
            _ => None,
        }
    }

    fn on_floats(&mut self, symbol: &str, left: &Value, right: &Value) -> Option<Value> {
        if symbol == "/"
            && let (Some(a), Some(b)) = (self.whole(left), self.whole(right))
        {
            return Some(Value::Quotient(a, b));
        }
        if [left, right].iter().any(|it| matches!(it, Value::Float(_, Some(_)))) {
            return None;
        }
        let (a, b) = (self.float(left)?, self.float(right)?);
        let number = match symbol {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            "**" => a.powf(b),
            _ => return None,
        };
        Some(Value::Float(Some(number), None))
    }

    fn on_sequence(&mut self, symbol: &str, left: &Value, right: &Value) -> Option<Value> {
        let mut items = self.items(left).filter(|_| self.language == Language::Python)?;
        match symbol {
            "+" => items.extend(self.items(right)?),
            "*" => {
                let count = usize::try_from(self.exact(right)?).ok()?.checked_mul(items.len())?;
                items = items.into_iter().cycle().take(count.min(MAX_ITEMS + 1)).collect();
            }
            _ => return None,
        }
        let items = (items.len() <= MAX_ITEMS).then_some(items);
        if matches!(left, Value::List(_)) {
            Some(self.list(items))
        } else {
            items.map(Value::tuple)
        }
    }

    fn relate(&mut self, symbol: &str, left: &Value, right: &Value) -> Option<Value> {
        let holds = if symbol.ends_with("in") {
            let items = self.items(right)?;
            items.iter().fold(Term::ZERO, |any, item| {
                let is_equal = self.operate("==", left, item);
                let is_equal = self.truth(&is_equal);
                self.terms.apply(Op::Or, any, is_equal)
            })
        } else {
            let is_settled = |value: &Value| {
                !matches!(
                    value,
                    Value::Unknown | Value::Input(_) | Value::Library(_) | Value::Method(_)
                )
            };
            match (left, right) {
                (Value::Tuple(a), Value::Tuple(b)) if a.len() == b.len() => {
                    a.iter().zip(b.iter()).fold(Term::ONE, |all, (a, b)| {
                        let is_equal = self.operate("==", a, b);
                        let is_equal = self.truth(&is_equal);
                        self.terms.apply(Op::And, all, is_equal)
                    })
                }
                (Value::Text(a), Value::Text(b)) => self.terms.constant(a.text() == b.text()),
                (Value::Nothing, other) | (other, Value::Nothing) if is_settled(other) => {
                    self.terms.constant(*other == Value::Nothing)
                }
                _ => return None,
            }
        };
        let is_negated = matches!(symbol, "!=" | "is not" | "not in");
        Some(Value::boolean(if is_negated { self.terms.not(holds) } else { holds }))
    }
}
