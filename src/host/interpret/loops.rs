//! Runs loops: round by round while that is cheap, then all further rounds as one.

use super::Interpreter;
use super::condition::Test;
use super::state::State;
use crate::cuda::ir::{Expr, ExprKind, Initializer, Item, Loop, Op, Stmt};
use crate::host::domain::{Int, Typed, Value};
use crate::source::Location;

/// Rounds that are run one by one, and the steps that they may take together.
const MAX_ROUNDS: i128 = 64;
const STEPS_WITH_CALLS: i64 = 12_000;
const STEPS_WITHOUT_CALLS: i64 = 600;
/// Passes over the body that may be spent on finding what holds in every round.
const MAX_PASSES: usize = 4;

/// How the code in hand is repeated.
#[derive(Clone)]
pub struct Repetition {
    /// How many rounds this run of it stands for; 0 if that is not known.
    pub times: u64,
    /// The innermost loop of host code around it.
    pub innermost: Option<(std::sync::Arc<crate::preprocess::Expanded>, crate::source::Span)>,
}

impl Repetition {
    pub fn once() -> Self {
        Self { times: 1, innermost: None }
    }

    pub fn location(&self) -> Option<Location> {
        self.innermost.as_ref().map(|(source, span)| source.locate(*span))
    }
}

/// A variable that moves by a fixed step towards a fixed bound.
struct Counter {
    place: Typed,
    value: Int,
    step: i128,
    /// The most and the fewest that any thread has left.
    rounds_left: [i128; 2],
}

impl Interpreter<'_> {
    pub(super) fn run_loop(&mut self, repeated: &Loop) {
        // `do { ... } while (0)` is how macros spell a block.
        let is_block = matches!(
            &repeated.condition,
            Some(Expr { kind: ExprKind::Int { value: 0, .. }, .. })
        ) || matches!(&repeated.condition, Some(Expr { kind: ExprKind::Cast(_, inner), .. }) if matches!(inner.kind, ExprKind::Int { value: 0, .. }));
        let outer = self.repetition.clone();
        if !is_block && self.device.is_none() && !self.in_library() {
            self.repetition.innermost = Some((self.frame().source.clone(), repeated.span));
        }
        self.rejoining(|this| {
            this.push_target(true);
            if repeated.tests_last {
                this.round(repeated);
            }
            if !is_block {
                let exits = this.rounds(repeated);
                this.merge(exits);
            }
            this.pop_target();
        });
        self.repetition = outer;
    }

    fn round(&mut self, repeated: &Loop) {
        self.exec(&repeated.body);
        let continued =
            self.frame_mut().targets.last_mut().and_then(|target| target.continued.take());
        self.merge(continued);
        repeated.update.as_ref().inspect(|update| drop(self.eval(update)));
    }

    /// Tests the condition, and adds the path on which it fails to `exits`.
    fn enter(&mut self, repeated: &Loop, exits: &mut Option<State>, is_uniform: bool) {
        match repeated
            .condition
            .as_ref()
            .map_or(Test::Known(true), |condition| self.test(condition))
        {
            Test::Known(true) => {}
            Test::Known(false) => *exits = self.park(exits.take()),
            Test::Split(mut other) => {
                for guard in [&mut self.state, &mut other]
                    .into_iter()
                    .filter_map(|side| side.guards.last_mut())
                {
                    guard.branch.take_if(|_| is_uniform);
                }
                let inside = std::mem::replace(&mut self.state, *other);
                *exits = self.park(exits.take());
                self.state = inside;
            }
        }
    }

    /// Leaves no path in hand, and gives those that left by the condition.
    fn rounds(&mut self, repeated: &Loop) -> Option<State> {
        let (fuel, calls, open) = (self.fuel, self.history.calls, self.state.guards.len());
        let is_padded = self.has_barriers() && self.is_padded(repeated);
        let (mut exits, mut previous, mut counter) = (None, None, None);
        for round in 0..MAX_ROUNDS {
            if self.state.is_dead {
                return exits;
            }
            let makes_calls = self.history.calls > calls;
            let is_open = self.state.guards.len() > open;
            let observed = self.observe(repeated);
            counter = previous
                .as_ref()
                .zip(observed.as_ref())
                .and_then(|(before, now)| count(repeated, before, now));
            previous = observed;
            let is_long =
                counter.as_ref().is_some_and(|it: &Counter| it.rounds_left[0] + round > MAX_ROUNDS);
            let is_short = counter.as_ref().is_some_and(|it| it.rounds_left[0] == 0);
            let steps = if makes_calls { STEPS_WITH_CALLS } else { STEPS_WITHOUT_CALLS };
            // A second round shows what the first did to memory that the host manages.
            let is_due = round <= i128::from(makes_calls && self.device.is_none());
            if !is_due && !is_short && (is_open || is_long || fuel - self.fuel > steps) {
                break;
            }
            let is_guess = u32::from(is_open && counter.is_none());
            self.speculating += is_guess;
            self.enter(repeated, &mut exits, is_padded);
            self.round(repeated);
            self.speculating -= is_guess;
        }
        let is_certain = self.state.guards.len() == open;
        let follows_last = self.history.calls > calls || self.is_probing();
        self.remaining_rounds(repeated, counter, is_certain && follows_last, is_padded, &mut exits);
        exits
    }

    fn remaining_rounds(
        &mut self,
        repeated: &Loop,
        counter: Option<Counter>,
        runs_last: bool,
        is_padded: bool,
        exits: &mut Option<State>,
    ) {
        let is_uniform =
            is_padded || counter.as_ref().is_some_and(|it| it.rounds_left[0] == it.rounds_left[1]);
        let (times, departures) =
            (std::mem::take(&mut self.repetition.times), self.history.departures);
        let mut head = self.state.clone();
        for _ in 0..MAX_PASSES {
            self.speculating += u32::from(counter.is_none());
            self.enter(repeated, &mut None, is_uniform);
            self.round(repeated);
            self.speculating -= u32::from(counter.is_none());
            let next = std::mem::replace(&mut self.state, head.clone());
            self.merge_with(next, true, None);
            let is_settled = self.state.memory.agrees_with(&head.memory)
                && !self.state.machine.differs_from(&head.machine);
            head = self.state.clone();
            if is_settled || !self.step() {
                break;
            }
        }
        self.repetition.times = times;
        let exact = counter
            .filter(|it| it.value.exact().is_some() && departures == self.history.departures);
        if let Some(Counter { place, value, step, rounds_left: [left, _] }) = exact {
            let after = |rounds| Value::Int(Int::of(value.least + rounds * step));
            if runs_last && left > 0 {
                self.last_round(repeated, &place, after(left - 1), left);
            }
            self.narrow(&place, after(left));
        }
        self.enter(repeated, exits, is_uniform);
        self.state.leave();
    }

    /// The last round reaches furthest into arrays. It is run for its findings alone.
    fn last_round(&mut self, repeated: &Loop, counter: &Typed, value: Value, rounds: i128) {
        let times = self.repetition.times;
        self.repetition.times = times.saturating_mul(u64::try_from(rounds).unwrap_or(0));
        let held = self.aside(|this| {
            this.narrow(counter, value);
            this.push_target(true);
            this.exec(&repeated.body);
            this.pop_target();
            this.state.machine.heap_held()
        });
        self.state.machine.hold_heap(held);
        self.repetition.times = times;
    }

    /// Whether the bound is written as a multiple of the step, so that all threads go round alike.
    fn is_padded(&self, repeated: &Loop) -> bool {
        let kinds =
            [&repeated.condition, &repeated.update].map(|it| it.as_ref().map(|it| &it.kind));
        let [
            Some(ExprKind::Binary(Op::Less, _, bound)),
            Some(ExprKind::Assign(Some(Op::Add), _, step)),
        ] = kinds
        else {
            return false;
        };
        let body = self.frame().function.iter().flat_map(|function| function.body.iter().flatten());
        let declared = body.filter_map(|statement| match (statement, &bound.kind) {
            (Stmt::Declare(Item::Variable(it)), ExprKind::Name(path))
                if it.head.name == path.last.name =>
            {
                if let Initializer::Value(value) = &it.initializer { Some(value) } else { None }
            }
            _ => None,
        });
        let text = |expr: &Expr| self.frame().source.text.get(expr.span.range());
        declared.chain([&**bound]).any(|value| {
            matches!(&value.kind, ExprKind::Binary(Op::Mul, a, b) if [text(a), text(b)].contains(&text(step)))
        })
    }

    /// The variable, comparison and bound of a condition such as `i < n`.
    fn observe(&mut self, repeated: &Loop) -> Option<(Typed, Int, Op, i128)> {
        let ExprKind::Binary(op, variable, bound) = &repeated.condition.as_ref()?.kind else {
            return None;
        };
        if !op.is_comparison() || !matches!(variable.kind, ExprKind::Name(_)) {
            return None;
        }
        let place = self.eval(variable);
        let value = *self.load(&place).int()?;
        let bound = match bound.kind {
            ExprKind::Name(_) | ExprKind::Int { .. } => self.evaluate(bound).value,
            _ => self.unevaluated(|this| this.evaluate(bound).value),
        };
        Some((place, value, *op, bound.int()?.exact()?))
    }
}

fn count(
    repeated: &Loop,
    before: &(Typed, Int, Op, i128),
    now: &(Typed, Int, Op, i128),
) -> Option<Counter> {
    let &(ref place, value, op, bound) = now;
    let step = value.least - before.1.least;
    let is_additive = |update: &Expr| {
        matches!(update.kind, ExprKind::Step { .. } | ExprKind::Assign(Some(Op::Add | Op::Sub), ..))
    };
    let is_steady = match &repeated.update.as_ref()?.kind {
        ExprKind::Sequence(updates) => updates.iter().all(is_additive),
        _ => repeated.update.iter().all(is_additive),
    };
    let end = match op {
        _ if !is_steady || bound != before.3 || step != value.most - before.1.most => return None,
        Op::Less | Op::NotEqual if step > 0 => bound,
        Op::LessEqual if step > 0 => bound + 1,
        Op::Greater | Op::NotEqual if step < 0 => bound,
        Op::GreaterEqual if step < 0 => bound - 1,
        _ => return None,
    };
    let rounds = |from: i128| (((end - from) * step.signum()).max(0) + step.abs() - 1) / step.abs();
    let (a, b) = (rounds(value.least), rounds(value.most));
    Some(Counter { place: place.clone(), value, step, rounds_left: [a.max(b), a.min(b)] })
}
