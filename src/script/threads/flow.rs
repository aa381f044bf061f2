//! Branches, loops and calls, with each thread on its own path.

use super::{Driver, Flow, Frame, Lanes, operate, truth};
use crate::block::{Basis, Round, Skipped, Step, Value};
use crate::script::syntax::ast::{Expr, Kind, Name, Role};
use crate::script::value::Closure;
use crate::source::Span;

const MAX_ROUNDS: u64 = 64;
/// Of a loop whose end is not known.
const MAX_OPEN_ROUNDS: u64 = 2;
const MAX_CALL_DEPTH: usize = 12;
/// The variable that carries a value out of a branch or call.
const RESULT: &str = "return";

impl Driver<'_, '_> {
    pub(super) fn control(&mut self, expr: &Expr) -> Lanes {
        match &expr.kind {
            Kind::Block(statements) => {
                for statement in statements {
                    self.last_load = None;
                    self.eval(statement);
                }
            }
            Kind::If(test, then, otherwise) => {
                let holds = truth(&self.eval_number(test));
                return self.branch(
                    &holds,
                    test.span,
                    |this| this.eval(then),
                    |this| this.eval(otherwise),
                );
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                let (holds, is_and) =
                    (truth(&self.eval_number(left)), matches!(expr.kind, Kind::And(..)));
                let goes_on = if is_and { holds } else { holds.negated() };
                let rest = |this: &mut Self| Lanes::Number(truth(&this.eval_number(right)));
                return self.branch(&goes_on, left.span, rest, |_| {
                    Lanes::Number(Value::known((!is_and).into()))
                });
            }
            Kind::While(test, body) => {
                self.repeat(test.span, body, |this, _| truth(&this.eval_number(test)))
            }
            Kind::For(target, values, body) => self.repeat_for(target, values, body),
            Kind::Return(value) if self.frames.len() > 1 => {
                let value = self.eval(value);
                let (flow, earlier) = (self.carrying(value), self.frame().returned.take());
                self.jumps += 1;
                self.frame().returned = self.merged(earlier, flow);
            }
            Kind::Return(_) | Kind::Throw => {
                self.jumps += 1;
                self.flow.take().iter().for_each(|flow| self.machine.exit(&flow.step.threads));
            }
            Kind::Break | Kind::Continue => {
                let (way, flow) =
                    (usize::from(matches!(expr.kind, Kind::Continue)), self.flow.take());
                self.jumps += 1;
                if let Some(mut exits) = self.frame().loops.pop() {
                    exits[way] = self.merged(exits[way].take(), flow);
                    self.frame().loops.push(exits);
                }
            }
            Kind::Nothing | Kind::Text(_) | Kind::Assert(_) | Kind::Global(_) => {}
            Kind::Other(parts) if parts.is_empty() => return self.guess(),
            _ => {
                self.lose_track(expr.span);
                return self.guess();
            }
        }
        Lanes::Tuple(Vec::new())
    }

    fn carrying(&mut self, value: Lanes) -> Option<Flow> {
        let mut flow = self.flow.take()?;
        flow.variables.insert(RESULT.into(), value);
        Some(flow)
    }

    /// Goes on with these threads, and gives the value that they carry.
    fn go_on(&mut self, mut flow: Option<Flow>) -> Lanes {
        let result = flow.as_mut().and_then(|flow| flow.variables.remove(RESULT));
        flow.iter().for_each(|flow| self.machine.resume(&flow.step));
        self.flow = flow;
        result.unwrap_or(Lanes::Tuple(Vec::new()))
    }

    /// The threads for which `holds` may be 1, and those for which it may be 0.
    fn split(&mut self, holds: &Value, span: Span) -> [Option<Flow>; 2] {
        let (Some(step), Some(flow)) = (self.step(span), self.flow.take()) else {
            return [None, None];
        };
        let sides = self.machine.branch(&step, holds, true);
        sides.map(|side| Some(Flow { step: side?, variables: flow.variables.clone() }))
    }

    fn branch(
        &mut self,
        holds: &Value,
        span: Span,
        then: impl FnOnce(&mut Self) -> Lanes,
        otherwise: impl FnOnce(&mut Self) -> Lanes,
    ) -> Lanes {
        let (before, jumps) = (self.flow.as_ref().map(|flow| flow.step), self.jumps);
        let [first, second] = self.split(holds, span);
        self.go_on(first);
        let value = then(self);
        let first = self.carrying(value);
        self.go_on(second);
        let value = otherwise(self);
        let second = self.carrying(value);
        let mut both = self.merged(first, second);
        if let (Some(flow), Some(before), true) = (&mut both, before, jumps == self.jumps) {
            flow.step = before;
        }
        self.go_on(both)
    }

    fn merged(&mut self, a: Option<Flow>, b: Option<Flow>) -> Option<Flow> {
        let (mut ours, theirs) = match (a, b) {
            (Some(a), Some(b)) => (a, b),
            (a, b) => return a.or(b),
        };
        for (name, other) in theirs.variables {
            let value = match ours.variables.remove(&name) {
                Some(own) => self.either(own, other, &ours.step, &theirs.step),
                None => other,
            };
            ours.variables.insert(name, value);
        }
        ours.step.threads |= theirs.step.threads;
        ours.step.path = self.machine.paths_mut().merge(ours.step.path, theirs.step.path);
        Some(ours)
    }

    fn either(&mut self, own: Lanes, other: Lanes, ours: &Step, theirs: &Step) -> Lanes {
        match (own, other) {
            (Lanes::Number(a), Lanes::Number(b)) if a.is_same(&b) => Lanes::Number(a),
            (Lanes::Number(a), Lanes::Number(b)) => {
                let count = self.machine.threads();
                self.work += count as u64 / 8;
                let mut rest = b.clone();
                if ours.threads.intersects(&theirs.threads) {
                    let chosen =
                        self.machine.paths().selector(ours.path, theirs.path).select(&a, &b);
                    rest = Value::blend(count, &ours.threads, &chosen, &b);
                }
                Lanes::Number(Value::blend(count, &(ours.threads - theirs.threads), &a, &rest))
            }
            (Lanes::Tuple(a), Lanes::Tuple(b)) if a.len() == b.len() => Lanes::Tuple(
                a.into_iter().zip(b).map(|(a, b)| self.either(a, b, ours, theirs)).collect(),
            ),
            (Lanes::Array(a), Lanes::Array(b)) if a.is_same(&b) => Lanes::Array(a),
            (Lanes::Outer(a), Lanes::Outer(b)) if a == b => Lanes::Outer(a),
            _ => self.guess(),
        }
    }

    fn repeat_for(&mut self, target: &Expr, values: &Expr, body: &Expr) {
        let bounds = match &values.kind {
            Kind::Call(callee, bounds) if matches!(self.eval(callee), Lanes::Outer(it) if it.path() == Some("range")) =>
            {
                let bounds = bounds.iter().filter(|it| it.role == Role::Positional);
                bounds.map(|bound| self.eval_number(&bound.value)).collect()
            }
            _ => Vec::new(),
        };
        let (start, end, step) = match &bounds[..] {
            [end] => (Value::known(0), end, Value::known(1)),
            [start, end] => (start.clone(), end, Value::known(1)),
            [start, end, step] => (start.clone(), end, step.clone()),
            _ => {
                self.lose_track(values.span);
                return self.repeat(values.span, body, |this, _| {
                    let item = this.guess();
                    this.assign(target, item);
                    let more = this.guess();
                    truth(&this.number(more))
                });
            }
        };
        let symbol = if step.range().high < 0 { ">" } else { "<" };
        self.repeat(values.span, body, |this, round| {
            let counter = start.plus(&step.times(&Value::known(round as i64)));
            let goes_on = operate(symbol, &counter, end);
            // After the loop, the variable keeps the value of the last round that ran.
            let last =
                target.name().and_then(|name| this.flow.as_ref()?.variables.get(name).cloned());
            let kept = match last {
                Some(Lanes::Number(last)) if goes_on.is_known() => goes_on.select(&counter, &last),
                _ => counter,
            };
            this.assign(target, Lanes::Number(kept));
            goes_on
        });
    }

    fn repeat(&mut self, span: Span, body: &Expr, test: impl Fn(&mut Self, u64) -> Value) {
        let Some(before) = self.flow.clone() else { return };
        let (mut left, mut open_rounds, jumps) = (None, 0, self.jumps);
        self.frame().loops.push([None, None]);
        for round in 0.. {
            let holds = test(self, round);
            if holds.basis() == Basis::Signal
                && let Some(step) = self.step(span)
            {
                self.machine.synchronise_somehow(&step);
            }
            let Some(flow) = &mut self.flow else { break };
            flow.step.round = Round::Number(round);
            let (going_on, unknown) = holds.truth(&flow.step.threads);
            open_rounds += u64::from(!unknown.is_empty());
            if open_rounds > MAX_OPEN_ROUNDS || (round == MAX_ROUNDS && !going_on.is_empty()) {
                self.skip_rest(span, &before, body);
                break;
            }
            let [inside, outside] = self.split(&holds, span);
            left = self.merged(left, outside);
            self.go_on(inside);
            self.eval(body);
            let (ended, continued) =
                (self.flow.take(), self.frame().loops.last_mut().and_then(|it| it[1].take()));
            let both = self.merged(ended, continued);
            self.go_on(both);
        }
        let (skipped, broken) =
            (self.flow.take(), self.frame().loops.pop().and_then(|[broken, _]| broken));
        let all = self.merged(left, skipped);
        let mut all = self.merged(all, broken);
        if let Some(flow) = &mut all {
            flow.step.round = before.step.round;
            if jumps == self.jumps {
                flow.step = before.step;
            }
        }
        self.go_on(all);
    }

    /// The rounds that are not run may have written anything, and assigned any of the loop's variables.
    fn skip_rest(&mut self, span: Span, before: &Flow, body: &Expr) {
        let Some(step) = self.step(span) else { return };
        self.machine.skip_rounds(
            &step,
            Skipped { writes_shared: true, writes_local: true, synchronises: true, arrives: false },
        );
        let mut assigned = Vec::new();
        assigned_in(body, &mut assigned);
        let Some(mut flow) = self.flow.take() else { return };
        for (name, value) in &mut flow.variables {
            let is_kept = match (&*value, before.variables.get(name)) {
                (Lanes::Number(now), Some(Lanes::Number(then))) => now.is_same(then),
                (Lanes::Number(_), _) => false,
                _ => true,
            };
            if !is_kept || assigned.contains(name) {
                *value = self.guess();
            }
        }
        self.flow = Some(flow);
    }

    pub(super) fn call_function(
        &mut self,
        closure: &Closure,
        arguments: Vec<Lanes>,
        span: Span,
    ) -> Lanes {
        let parameters = &closure.function.parameters;
        if self.frames.len() > MAX_CALL_DEPTH || parameters.len() != arguments.len() {
            self.lose_track(span);
            return self.guess();
        }
        let Some(outer) = self.flow.take() else { return self.guess() };
        let calls =
            [self.place(span)].into_iter().chain(self.frame().calls.iter().copied()).collect();
        self.frames.push(Frame {
            closure: closure.clone(),
            calls,
            returned: None,
            loops: Vec::new(),
        });
        self.flow = Some(Flow { step: outer.step, variables: Default::default() });
        parameters
            .iter()
            .zip(arguments)
            .for_each(|(parameter, value)| self.assign(&parameter.target, value));
        let jumps = self.jumps;
        self.eval(&closure.function.body);
        self.jumps = jumps;
        let (ended, returned) =
            (self.flow.take(), self.frames.pop().and_then(|frame| frame.returned));
        let both = self.merged(returned, ended);
        let result = self.go_on(both);
        if let Some(flow) = &mut self.flow {
            let is_whole = flow.step.threads == outer.step.threads;
            *flow = Flow {
                step: if is_whole { outer.step } else { flow.step },
                variables: outer.variables,
            };
        }
        result
    }
}

fn assigned_in(expr: &Expr, names: &mut Vec<Name>) {
    match &expr.kind {
        Kind::Block(parts) | Kind::Tuple(parts) => {
            parts.iter().for_each(|part| assigned_in(part, names))
        }
        Kind::If(_, first, second) | Kind::For(first, _, second) => {
            [first, second].iter().for_each(|it| assigned_in(it, names))
        }
        Kind::While(_, inner) | Kind::Assign(inner, _) | Kind::Update(_, inner, _) => {
            assigned_in(inner, names)
        }
        Kind::Name(name) => names.push(name.clone()),
        _ => {}
    }
}
