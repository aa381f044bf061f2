//! Runs a Numba kernel's threads on the block machine.
//!
//! Numba computes indices in 64 bits, so nothing wraps. A float is an unknown that is the same for
//! the same operands. What the kernel takes from the script around it is frozen, as Numba freezes it.

mod flow;
mod intrinsics;
mod memory;
mod subject;

use rustc_hash::FxHashMap;

use self::memory::View;
pub use self::subject::check;
use super::eval::Evaluator;
use super::syntax::ast::{Expr, Kind, Name};
use super::value::{self, Closure, Place};
use crate::block::{
    Access, Assumptions, Basis, Binary, Comparison, Int, Machine, RegionId, SiteId, Step, Test,
    Value, identity,
};
use crate::source::Span;
use crate::symbolic::{Source, Term};

/// Of the machine's steps and the driver's together, for one launch.
const MAX_WORK: u64 = 3_000_000;

#[derive(Clone)]
enum Lanes {
    Number(Value),
    Tuple(Vec<Lanes>),
    Array(View),
    /// That of an array whose number of axes is not known.
    Shape(View),
    /// A function, a type or a module.
    Outer(value::Value),
}

/// The threads on one path, with their variables.
#[derive(Clone)]
struct Flow {
    step: Step,
    variables: FxHashMap<Name, Lanes>,
}

struct Frame {
    closure: Closure,
    /// The calls that lead here, innermost first.
    calls: Vec<Place>,
    returned: Option<Flow>,
    /// For each loop around, the threads that have left by `break`, and by `continue`.
    loops: Vec<[Option<Flow>; 2]>,
}

struct Driver<'r, 'a> {
    run: &'r mut Evaluator<'a>,
    machine: Machine,
    assumptions: Assumptions,
    block: [u32; 3],
    grid: [Option<u32>; 3],
    index: [u32; 3],
    /// Those along which it has asked for a thread's index.
    read_axes: [bool; 3],
    /// `None` where no thread is left.
    flow: Option<Flow>,
    frames: Vec<Frame>,
    sites: Vec<(Name, Place, Vec<Place>)>,
    site_numbers: FxHashMap<(Place, Vec<Place>), SiteId>,
    declared: FxHashMap<SiteId, RegionId>,
    dynamic: Option<RegionId>,
    dynamic_end: Option<(u64, Place)>,
    /// What the statement in hand has loaded last.
    last_load: Option<(Access, Value)>,
    /// Counts the jumps, to tell whether all threads came to the end of a branch.
    jumps: u64,
    work: u64,
}

impl Driver<'_, '_> {
    fn is_spent(&self) -> bool {
        self.work + self.machine.work() > MAX_WORK || !self.run.may_run_threads()
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the kernel has a frame")
    }

    fn place(&mut self, span: Span) -> Place {
        Place { file: self.frame().closure.file, span }
    }

    /// What the threads in hand do at `span`.
    fn step(&mut self, span: Span) -> Option<Step> {
        let (place, calls) = (self.place(span), self.frame().calls.clone());
        let function = self.frame().closure.function.name.clone();
        let site = *self.site_numbers.entry((place, calls.clone())).or_insert_with(|| {
            self.sites.push((function, place, calls));
            SiteId(self.sites.len() as u32 - 1)
        });
        Some(Step { site, ..self.flow.as_ref()?.step })
    }

    /// A value that is not followed, on which the threads may or may not agree.
    fn guess(&mut self) -> Lanes {
        Lanes::Number(Value::unknown_each(
            self.machine.threads(),
            self.machine.fresh(),
            Basis::Guess,
        ))
    }

    fn number(&mut self, lanes: Lanes) -> Value {
        match lanes {
            Lanes::Number(value) => value,
            Lanes::Array(View { scalar: Some(value), .. }) => value,
            _ => Value::unknown(self.machine.fresh(), Basis::Guess),
        }
    }

    fn eval_number(&mut self, expr: &Expr) -> Value {
        let lanes = self.eval(expr);
        self.number(lanes)
    }

    fn of_host(&mut self, host: &value::Value) -> Lanes {
        match host {
            value::Value::Int(int) => Lanes::Number(self.of_term(int.term)),
            value::Value::Float(Some(number), _) => Lanes::Number(float(*number)),
            value::Value::Tuple(items) => {
                Lanes::Tuple(items.iter().map(|item| self.of_host(item)).collect())
            }
            _ => Lanes::Outer(host.clone()),
        }
    }

    /// Equal formulas give the same unknown. How they bear on each other is not followed.
    fn of_term(&mut self, term: Term) -> Value {
        match self.run.range(term).exact().and_then(|it| i64::try_from(it).ok()) {
            Some(number) => Value::known(number),
            None => {
                let is_input = matches!(self.run.terms.source(term), Some(Source::Input));
                Value::unknown(seed(term), if is_input { Basis::Input } else { Basis::Guess })
            }
        }
    }

    fn eval(&mut self, expr: &Expr) -> Lanes {
        self.work += 1 + self.machine.threads() as u64 / 32;
        if self.is_spent() {
            self.flow = None;
        }
        let Some(flow) = &self.flow else { return Lanes::Tuple(Vec::new()) };
        match &expr.kind {
            Kind::Int(number) => Lanes::Number(Value::known(*number as i64)),
            Kind::Bool(truth) => Lanes::Number(Value::known((*truth).into())),
            Kind::Float(number) => Lanes::Number(float(*number)),
            Kind::Name(name) => flow.variables.get(name).cloned().unwrap_or_else(|| {
                let scope = self.frame().closure.scope;
                self.of_host(&self.run.lookup(scope, name))
            }),
            Kind::Tuple(items) => Lanes::Tuple(items.iter().map(|item| self.eval(item)).collect()),
            Kind::Member(holder, name) => {
                let holder = self.eval(holder);
                self.member(holder, name)
            }
            Kind::Index(holder, indices) => {
                let holder = self.eval(holder);
                self.load(holder, indices, expr.span)
            }
            Kind::Call(callee, arguments) => self.call(callee, arguments, None, expr.span),
            Kind::Operator(symbol, left, right) => {
                let (left, right) = (self.eval_number(left), self.eval_number(right));
                Lanes::Number(
                    self.passed(symbol, &left, &right)
                        .unwrap_or_else(|| operate(symbol, &left, &right)),
                )
            }
            Kind::Not(operand) => Lanes::Number(truth(&self.eval_number(operand)).negated()),
            Kind::Assign(target, value) => {
                let value = match &value.kind {
                    Kind::Call(callee, arguments) => {
                        self.call(callee, arguments, target.name(), value.span)
                    }
                    _ => self.eval(value),
                };
                self.assign(target, value.clone());
                value
            }
            Kind::Update(symbol, target, value) => {
                let (old, value) = (self.eval_number(target), self.eval_number(value));
                self.assign(target, Lanes::Number(operate(symbol, &old, &value)));
                Lanes::Tuple(Vec::new())
            }
            _ => self.control(expr),
        }
    }

    /// The answer to a test of each thread's index against an input, which an ordinary input passes.
    fn passed(&mut self, symbol: &str, left: &Value, right: &Value) -> Option<Value> {
        let (comparison, step) = (comparison(symbol)?, self.flow.as_ref()?.step);
        let is_bound = |index: &Value, bound: &Value| {
            index.is_known()
                && !index.is_uniform()
                && !bound.is_known()
                && bound.is_uniform()
                && bound.basis() == Basis::Input
        };
        let is_less = match comparison {
            Comparison::Less | Comparison::LessOrEqual => true,
            Comparison::Greater | Comparison::GreaterOrEqual => false,
            _ => return None,
        };
        if !is_bound(left, right) && !is_bound(right, left) {
            return None;
        }
        let test = Test { comparison, ty: Int::I64, left, right };
        let holds = self.assumptions.decide(test, &step.threads).or_else(|| {
            let holds = is_less == is_bound(left, right);
            let comparison = if holds { comparison } else { comparison.negated() };
            self.assumptions.assume(Test { comparison, ..test }, &step.threads).then_some(holds)
        })?;
        self.flow.as_mut()?.step.path =
            self.machine.paths_mut().assume(step.path, Basis::Input, true);
        Some(Value::known(holds.into()))
    }

    fn assign(&mut self, target: &Expr, value: Lanes) {
        match (&target.kind, value) {
            (Kind::Name(name), value) => {
                self.flow
                    .iter_mut()
                    .for_each(|flow| _ = flow.variables.insert(name.clone(), value.clone()));
            }
            (Kind::Tuple(targets), Lanes::Tuple(items)) if targets.len() == items.len() => {
                targets.iter().zip(items).for_each(|(target, item)| self.assign(target, item));
            }
            (Kind::Tuple(targets), Lanes::Shape(view)) => {
                targets.iter().enumerate().for_each(|(axis, target)| {
                    self.assign(target, Lanes::Number(view.extent(axis)))
                });
            }
            (Kind::Tuple(targets), _) => {
                for target in targets {
                    let item = self.guess();
                    self.assign(target, item);
                }
            }
            (Kind::Index(holder, indices), value) => {
                let holder = self.eval(holder);
                self.store(holder, indices, value, target.span);
            }
            _ => self.lose_track(target.span),
        }
    }

    /// Code that is not understood may have written anything, and synchronised in any way.
    fn lose_track(&mut self, span: Span) {
        if let Some(step) = self.step(span) {
            self.machine.write_anywhere(&step, None);
            self.machine.forget_local();
            self.machine.synchronise_somehow(&step);
            self.machine.not_understood();
        }
    }
}

fn seed(of: impl std::hash::Hash) -> i64 {
    use std::hash::BuildHasher;
    identity(1, rustc_hash::FxBuildHasher.hash_one(of) as i64)
}

/// A whole number adds and multiplies as an integer does.
fn float(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e6 {
        Value::known(number as i64)
    } else {
        Value::unknown(seed(number.to_bits()), Basis::Own)
    }
}

fn truth(value: &Value) -> Value {
    operate("!=", value, &Value::known(0))
}

fn comparison(symbol: &str) -> Option<Comparison> {
    Some(match symbol {
        "<" => Comparison::Less,
        "<=" => Comparison::LessOrEqual,
        ">" => Comparison::Greater,
        ">=" => Comparison::GreaterOrEqual,
        "==" => Comparison::Equal,
        "!=" => Comparison::NotEqual,
        _ => return None,
    })
}

fn operate(symbol: &str, left: &Value, right: &Value) -> Value {
    let is_signed = left.range().low < 0 && left.is_known() && right.is_known();
    let op = match symbol {
        "+" => Binary::Add,
        "-" => Binary::Sub,
        "*" => Binary::Mul,
        // Python rounds down, which differs only for a negative operand.
        "//" if is_signed => {
            return Value::function(seed(symbol), &[left, right], |[a, b, ..]| {
                a.checked_div_euclid(b).unwrap_or(0)
            });
        }
        "%" if is_signed => {
            return Value::function(seed(symbol), &[left, right], |[a, b, ..]| {
                a.checked_rem_euclid(b).unwrap_or(0)
            });
        }
        "**" if left.is_known() && right.is_known() && right.range().low >= 0 => {
            return Value::function(seed(symbol), &[left, right], |[a, b, ..]| {
                a.wrapping_pow(b as u32)
            });
        }
        "//" => Binary::Div,
        "%" => Binary::Rem,
        "&" => Binary::And,
        "|" => Binary::Or,
        "^" => Binary::Xor,
        "<<" => Binary::Shl,
        ">>" => Binary::Shr,
        "min" => Binary::Min,
        "max" => Binary::Max,
        _ => {
            let Some(comparison) = comparison(symbol) else {
                return Value::opaque(seed(symbol), &[left, right]);
            };
            let result = left.compare(comparison, Int::I64, right);
            // A float that is computed from indices is unknown here, but not free to be anything.
            return if result.is_known() || result.basis() > Basis::Own {
                result
            } else {
                result.resting_on(Basis::Guess)
            };
        }
    };
    left.binary(op, Int::I64, right)
}
