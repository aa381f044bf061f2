//! Branches, loops and exceptions.

use super::Evaluator;
use super::state::{State, joined};
use crate::script::syntax::ast::{Expr, Kind};
use crate::script::value::{Dtype, Type, Value};
use crate::symbolic::{Op, Range, Source, Term};

/// A longer loop is run once for any round.
const MAX_UNROLLED_RANGE: usize = 8;
const MAX_UNROLLED_ROUNDS: usize = 48;
/// Loops are no longer unrolled once an entry point has only this many steps left.
const RESERVED_STEPS: u64 = 250_000;
const MAX_WIDENINGS: usize = 4;
const FAILURE_CONTEXTS: [&str; 6] = [
    "raises",
    "assertRaises",
    "assertRaisesRegex",
    "assert_raises",
    "assert_raises_regex",
    "suppress",
];

impl Evaluator<'_> {
    pub(super) fn control(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            Kind::Block(statements) => {
                return statements.iter().fold(Value::Nothing, |_, it| self.eval(it));
            }
            Kind::If(test, then, otherwise) => {
                let test = self.test(test);
                return self.branch(test, |this| this.eval(then), |this| this.eval(otherwise));
            }
            Kind::Not(operand) => {
                let truth = self.test(operand);
                return Value::boolean(self.terms.not(truth));
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                return self.short_circuit(left, right, matches!(expr.kind, Kind::And(..)));
            }
            Kind::Assert(test) => self.require(test),
            Kind::For(target, values, body) => {
                let values = self.eval(values);
                self.repeat_for(target, &values, body);
            }
            Kind::While(test, body) => self.repeat_while(test, body),
            Kind::Comprehension(loops) => {
                let doubt = std::mem::take(&mut self.doubt);
                let outer = self.frame().scope;
                self.frame_mut().scope = self.new_scope(Some(outer));
                self.frame_mut().yielded.push(Some(Vec::new()));
                self.eval(loops);
                let items = self.frame_mut().yielded.pop().flatten();
                (self.frame_mut().scope, self.doubt) = (outer, doubt);
                return self.list(items);
            }
            Kind::Yield(item) => {
                let (item, is_certain) = (self.eval(item), self.doubt == 0);
                match self.frame_mut().yielded.last_mut() {
                    Some(Some(items)) if is_certain => items.push(item),
                    Some(items) => *items = None,
                    None => {}
                }
            }
            Kind::Try(body, handlers) => return self.attempt(body, handlers),
            Kind::With(managers, body) => {
                managers.iter().for_each(|manager| _ = self.eval(manager));
                let expects_failure = managers.iter().any(expects_failure);
                return if expects_failure {
                    self.expecting_failure(body)
                } else {
                    self.eval(body)
                };
            }
            Kind::Return(value) => {
                let value = self.eval(value);
                if let Some(state) = self.leave() {
                    let earlier = self.frame_mut().returned.take();
                    self.frame_mut().returned = self.either(earlier, Some((state, value)));
                }
            }
            Kind::Break | Kind::Continue => {
                let (way, state) = (usize::from(matches!(expr.kind, Kind::Continue)), self.leave());
                if let Some(mut exits) = self.frame_mut().loops.pop() {
                    exits[way] = self.either_state(exits[way].take(), state);
                    self.frame_mut().loops.push(exits);
                }
            }
            _ => self.is_dead = true,
        }
        Value::Nothing
    }

    /// Ends the path in hand.
    pub fn stop(&mut self) {
        self.is_dead = true;
    }

    /// The path in hand, which ends here.
    pub(super) fn leave(&mut self) -> Option<State> {
        self.spend(self.state.scopes.len() as u64 / 16);
        let was_dead = std::mem::replace(&mut self.is_dead, true);
        (!was_dead).then(|| self.state.clone())
    }

    pub(super) fn resume(&mut self, state: Option<State>) {
        self.is_dead = state.is_none();
        if let Some(state) = state {
            self.state = state;
        }
    }

    pub(super) fn either(
        &mut self,
        a: Option<(State, Value)>,
        b: Option<(State, Value)>,
    ) -> Option<(State, Value)> {
        match (a, b) {
            (Some((mut ours, first)), Some((theirs, second))) => {
                let choice = ours.join(&theirs, &mut self.terms);
                Some((ours, self.choose(&first, &second, choice)))
            }
            (a, b) => a.or(b),
        }
    }

    /// An input is an integer if the other value is one.
    fn choose(&mut self, first: &Value, second: &Value, choice: Option<Term>) -> Value {
        let is_number = [first, second].iter().any(|it| matches!(it, Value::Int(_)));
        let [first, second] = [first, second].map(|value| match value {
            Value::Input(_) if is_number => Value::int(self.term(value)),
            _ => value.clone(),
        });
        joined(&first, &second, choice, &mut self.terms)
    }

    fn either_state(&mut self, a: Option<State>, b: Option<State>) -> Option<State> {
        let [a, b] = [a, b].map(|state| Some((state?, Value::Nothing)));
        Some(self.either(a, b)?.0)
    }

    fn test(&mut self, test: &Expr) -> Term {
        let value = self.eval(test);
        self.truth(&value)
    }

    /// Goes on only where the test holds.
    pub fn require(&mut self, test: &Expr) {
        let test = self.test(test);
        self.assume(test);
    }

    pub fn truth(&mut self, value: &Value) -> Term {
        let known = match value {
            Value::Int(_) | Value::Input(_) => {
                let term = self.term(value);
                return self.terms.truth(term);
            }
            Value::Nothing => Some(false),
            Value::Text(text) => Some(!text.text().is_empty()),
            Value::Tuple(_) | Value::List(_) => self.items(value).map(|items| !items.is_empty()),
            Value::Function(_) | Value::Kernel(_) | Value::Compiled(_) => Some(true),
            _ => None,
        };
        match known {
            Some(holds) => self.terms.constant(holds),
            None => self.unknown_truth(),
        }
    }

    pub fn unknown_truth(&mut self) -> Term {
        let symbol = self.terms.symbol(Source::Unknown, Range::BOOLEAN);
        self.terms.truth(symbol)
    }

    fn assume(&mut self, condition: Term) {
        self.is_dead |= !self.state.conditions.assume(&mut self.terms, condition);
    }

    fn branch(
        &mut self,
        test: Term,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        match self.state.conditions.decide(&self.terms, test) {
            _ if self.is_dead => return Value::Unknown,
            Some(true) => return then(self),
            Some(false) => return otherwise(self),
            None => {}
        }
        let before = self.state.clone();
        self.doubt += 1;
        self.assume(test);
        let value = then(self);
        let first = self.leave().map(|state| (state, value));
        self.resume(Some(before));
        let opposite = self.terms.not(test);
        self.assume(opposite);
        let value = otherwise(self);
        let second = self.leave().map(|state| (state, value));
        self.doubt -= 1;
        let (state, value) = self.either(first, second).unzip();
        self.resume(state);
        value.unwrap_or_default()
    }

    fn short_circuit(&mut self, left: &Expr, right: &Expr, is_and: bool) -> Value {
        let first = self.eval(left);
        let truth = self.truth(&first);
        let goes_on = if is_and { truth } else { self.terms.not(truth) };
        let is_boolean =
            |value: &Value| matches!(value, Value::Int(int) if int.ty == Type::Of(Dtype::BOOL));
        let mut second = Value::Unknown;
        let value = self.branch(
            goes_on,
            |this| {
                second = this.eval(right);
                second.clone()
            },
            |_| first.clone(),
        );
        if value != Value::Unknown && !(is_boolean(&first) && is_boolean(&second)) {
            return value;
        }
        // A test of an input keeps its meaning beside one that is unknown.
        if !is_boolean(&first) && !is_boolean(&second) {
            return Value::Unknown;
        }
        let second = self.truth(&second);
        Value::boolean(self.terms.apply(if is_and { Op::And } else { Op::Or }, truth, second))
    }

    fn attempt(&mut self, body: &Expr, handlers: &[Expr]) -> Value {
        let mut before = self.state.clone();
        let was_in_try = self.is_in_try;
        self.is_in_try |= !handlers.is_empty();
        let value = self.eval(body);
        self.is_in_try = was_in_try;
        // The library is what matters, and not what stands in for it where it is missing.
        if handlers.is_empty() || has_import(body) {
            return value;
        }
        before.widen(&self.state, &mut self.terms);
        let mut all = self.leave();
        self.doubt += 1;
        for handler in handlers {
            self.resume(Some(before.clone()));
            let is_raised = self.unknown_truth();
            self.assume(is_raised);
            self.eval(handler);
            let handled = self.leave();
            all = self.either_state(all, handled);
        }
        self.doubt -= 1;
        self.resume(all);
        Value::Unknown
    }

    pub fn expecting_failure(&mut self, body: &Expr) -> Value {
        let (before, was_dead) = (self.state.clone(), self.is_dead);
        let was_expected = std::mem::replace(&mut self.is_expected_to_fail, true);
        self.eval(body);
        (self.is_expected_to_fail, self.is_dead) = (was_expected, was_dead);
        self.state.conditions = before.conditions;
        Value::Unknown
    }

    fn may_unroll(&self) -> bool {
        self.survey.is_none() && self.steps + RESERVED_STEPS < self.step_limit
    }

    fn repeat_for(&mut self, target: &Expr, values: &Value, body: &Expr) {
        let most = if matches!(values, Value::Range(..)) {
            MAX_UNROLLED_RANGE
        } else {
            MAX_UNROLLED_ROUNDS
        };
        let mut items = self.items(values).filter(|items| items.len() <= most).map(Vec::into_iter);
        self.frame_mut().loops.push([None, None]);
        while let Some(rest) = items.as_mut().filter(|rest| rest.len() == 0 || self.may_unroll()) {
            let Some(item) = rest.next() else { return self.end_loop() };
            self.assign(target, item);
            self.round(body);
        }
        let item = |this: &mut Self| match *values {
            Value::Range(start, end, step) if this.range(step).least > 0 => {
                let count =
                    this.terms.symbol(Source::Index, Range::between(0, super::LARGEST_INPUT));
                let stride = this.terms.apply(Op::Mul, count, step);
                let index = this.terms.apply(Op::Add, start, stride);
                let is_inside = this.terms.apply(Op::Less, index, end);
                this.assume(is_inside);
                Value::int(index)
            }
            _ => Value::Unknown,
        };
        self.any_round(|this| {
            let item = item(this);
            this.assign(target, item);
            this.round(body);
        });
    }

    fn repeat_while(&mut self, test: &Expr, body: &Expr) {
        self.frame_mut().loops.push([None, None]);
        for _ in 0..MAX_UNROLLED_ROUNDS {
            let holds = self.test(test);
            match self.state.conditions.decide(&self.terms, holds) {
                _ if self.is_dead => return self.end_loop(),
                Some(false) => return self.end_loop(),
                Some(true) if self.may_unroll() && !matches!(test.kind, Kind::Bool(_)) => {
                    self.round(body)
                }
                _ => break,
            }
        }
        self.any_round(|this| {
            this.require(test);
            this.round(body);
        });
    }

    fn round(&mut self, body: &Expr) {
        self.eval(body);
        if let Some(continued) = self.frame_mut().loops.last_mut().and_then(|exits| exits[1].take())
        {
            let ended = self.leave();
            let both = self.either_state(ended, Some(continued));
            self.resume(both);
        }
    }

    /// Runs the first round, and then rounds in which all that a round changes is unknown.
    fn any_round(&mut self, round: impl Fn(&mut Self)) {
        if let Some(mut before) = self.leave() {
            self.doubt += 1;
            for _ in 0..MAX_WIDENINGS {
                self.resume(Some(before.clone()));
                round(self);
                let broken = self.frame_mut().loops.last_mut().and_then(|exits| exits[0].take());
                let ends = [self.leave(), broken];
                let changes =
                    ends.iter().flatten().filter(|end| before.widen(end, &mut self.terms));
                if changes.count() == 0 {
                    break;
                }
            }
            self.doubt -= 1;
            self.resume(Some(before));
        }
        self.end_loop();
    }

    fn end_loop(&mut self) {
        if let Some([Some(broken), _]) = self.frame_mut().loops.pop() {
            let ended = self.leave();
            let both = self.either_state(ended, Some(broken));
            self.resume(both);
        }
    }
}

fn expects_failure(manager: &Expr) -> bool {
    match &manager.kind {
        Kind::Assign(_, inner) | Kind::Call(inner, _) => expects_failure(inner),
        Kind::Name(name) | Kind::Member(_, name) => FAILURE_CONTEXTS.contains(&&**name),
        _ => false,
    }
}

fn has_import(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Block(statements) => statements.iter().any(has_import),
        Kind::Assign(_, inner) | Kind::Member(inner, _) => has_import(inner),
        kind => matches!(kind, Kind::Import(_)),
    }
}
