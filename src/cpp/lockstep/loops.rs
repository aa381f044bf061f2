//! Which rounds of a loop are run.
//!
//! - A loop whose conditions are known runs whole, up to 64 rounds and as far as the steps allow.
//! - Of a longer one that counts, the first two rounds and the last run.
//! - Any other runs two rounds, and then a general one in which all that the loop changes is
//!   unknown. That one stands for the rest.

use super::control::State;
use super::statement::Target;
use super::value::{Lanes, int_of};
use super::{MAX_STEPS, Run};
use crate::block::{Basis, Round, Skipped, Value};
use crate::cpp::sema::ir::{ExprKind, LocalId, Loop, Node};
use crate::cpp::summary::Effects;
use crate::symbolic::Op;

const MAX_WHOLE_ROUNDS: u64 = 64;
const FIRST_ROUNDS: u64 = 2;

/// A loop that is running.
struct Rounds<'p> {
    repeated: &'p Loop<'p>,
    exits: Vec<State<'p>>,
    /// Whether a thread leaves it has depended on something unknown.
    is_unsure: bool,
    /// Threads may leave it in different rounds.
    is_uneven: bool,
    is_general: bool,
    /// The run's counts as it began: writes to shared memory, reads, waits, and arrivals.
    counts: [u32; 4],
}

/// The operands of `a < b` or the like, if they can be computed again without any effect.
fn counted_test<'p>(repeated: &Loop<'p>) -> Option<(Op, [Node<'p>; 2])> {
    let test = repeated.condition.filter(|_| !repeated.tests_last)?;
    let ExprKind::Binary(op, left, right) = test.kind else { return None };
    let mut is_plain = true;
    test.walk(&mut |inner| {
        is_plain &= match inner.kind {
            ExprKind::Local(id) => {
                !repeated.assigned.contains(&id) || repeated.inductions.iter().any(|it| it.0 == id)
            }
            ExprKind::Binary(op, ..) => {
                std::ptr::eq(inner, test) || op.is_modular() || !is_varying(inner, repeated)
            }
            ExprKind::Global(_) => inner.ty.is_const,
            ExprKind::Integer(_)
            | ExprKind::Load(_)
            | ExprKind::Convert(_)
            | ExprKind::Field { .. } => true,
            ExprKind::Same(_) => !inner.is_place(),
            _ => false,
        };
    });
    is_plain.then_some((op, [left, right]))
}

fn is_varying<'p>(node: Node<'p>, repeated: &Loop<'p>) -> bool {
    let mut found = false;
    node.walk(&mut |inner| {
        found |= matches!(inner.kind, ExprKind::Local(id) if repeated.assigned.contains(&id))
    });
    found
}

impl<'p> Run<'_, 'p> {
    fn counts(&self) -> [u32; 4] {
        [self.shared_writes, self.shared_reads, self.waits, self.counted_arrivals]
    }

    /// Says whether it ended with a general round.
    pub(super) fn run_loop(&mut self, repeated: &'p Loop<'p>) -> bool {
        let outer = self.round;
        self.frame_mut().targets.push(Target { is_loop: true, ..Target::default() });
        let mut rounds = Rounds {
            repeated,
            exits: Vec::new(),
            is_unsure: false,
            is_uneven: false,
            is_general: false,
            counts: self.counts(),
        };
        self.run_rounds(&mut rounds);
        self.round = outer;
        self.frame_mut().targets.pop();
        self.forks += u32::from(rounds.exits.len() > 1);
        self.join_all(rounds.exits);
        rounds.is_general
    }

    fn run_rounds(&mut self, rounds: &mut Rounds<'p>) {
        let (test, mut number) = (counted_test(rounds.repeated), 0);
        let is_once = rounds.repeated.condition.is_some_and(|it| it.integer() == Some(0));
        for run in 1.. {
            let (before, spent) = (self.state.clone(), self.spent());
            let gap = test.map(|(_, operands)| self.gap(operands));
            if self.general_depth == 0 && !is_once {
                self.round = Round::Number(number);
            }
            self.run_round(rounds);
            if !self.is_alive() {
                return;
            }
            number += 1;
            // A second round shows what is carried from one round to the next.
            let carries = self.counts() != rounds.counts && self.general_depth == 0;
            let affordable =
                MAX_STEPS.saturating_sub(self.spent()) / 16 / (self.spent() - spent).max(1);
            let left = test
                .zip(gap)
                .filter(|_| !rounds.is_unsure)
                .and_then(|(test, gap)| self.rounds_left(test, &gap));
            match left {
                _ if run < FIRST_ROUNDS && (carries || !rounds.is_unsure) => {}
                Some(0 | 1) => {}
                Some(left) if run + left > MAX_WHOLE_ROUNDS || left > affordable => {
                    self.skip(rounds, &before, &Value::known(left.cast_signed() - 1));
                    number = number.saturating_add(left - 1);
                }
                None if rounds.is_unsure || run > MAX_WHOLE_ROUNDS || affordable == 0 => {
                    return self.run_general_round(rounds, &before);
                }
                _ => {}
            }
        }
    }

    fn run_round(&mut self, rounds: &mut Rounds<'p>) {
        let repeated = rounds.repeated;
        if !repeated.tests_last {
            self.test_loop(rounds);
        }
        let (unknown, threads, departures) =
            (self.unknown_forks, self.state.threads, self.departures);
        let breaks = self.rejoining(repeated.at, |it| {
            it.run(&repeated.body);
            let target = it.frame_mut().targets.last_mut().map(std::mem::take).unwrap_or_default();
            it.frame_mut().targets.last_mut().into_iter().for_each(|it| it.is_loop = true);
            it.arrive(target.continues);
            target.breaks
        });
        if self.departures != departures {
            rounds.is_unsure |= unknown != self.unknown_forks;
            rounds.is_uneven |= threads != self.state.threads
                || self.machine.paths().is_per_thread(self.state.path);
            if self.is_alive() && self.machine.paths().basis(self.state.path) == Basis::Signal {
                self.wait_somehow(repeated.at);
            }
        }
        self.departures -= breaks.len() as u32;
        rounds.exits.extend(breaks);
        repeated.step.iter().for_each(|step| _ = self.evaluate(step));
        if repeated.tests_last {
            self.test_loop(rounds);
        }
    }

    fn test_loop(&mut self, rounds: &mut Rounds<'p>) {
        let Some(test) = rounds.repeated.condition.filter(|_| self.is_alive()) else { return };
        let (assumed, unknown) = (self.guards.assumed, self.unknown_forks);
        let condition = self.condition(test, Some(true));
        let truth = self.number(&condition);
        if truth.basis() == Basis::Signal && !truth.is_known() {
            self.wait_somehow(test.at);
        }
        rounds.is_uneven |= !truth.is_uniform_over(&self.state.threads);
        let left = self.fork(&condition, test.at);
        rounds.exits.extend(left);
        rounds.is_unsure |= assumed != self.guards.assumed || unknown != self.unknown_forks;
    }

    fn gap(&mut self, operands: [Node<'p>; 2]) -> Value {
        let [left, right] = operands.map(|node| {
            let value = self.evaluate(node);
            self.number(&value).wrapped(int_of(node.ty))
        });
        left.minus(&right)
    }

    /// How many more rounds all the threads are certain to run.
    fn rounds_left(&mut self, (op, operands): (Op, [Node<'p>; 2]), before: &Value) -> Option<u64> {
        let (now, threads) = (self.gap(operands), self.state.threads);
        let count = if now.is_uniform() && before.is_uniform() { 1 } else { usize::MAX };
        let each = threads.iter().take(count).map(|thread| {
            let (gap, change) =
                (now.get(thread)?, now.get(thread)?.checked_sub(before.get(thread)?)?);
            let (distance, stride) = (gap.unsigned_abs(), change.unsigned_abs());
            match (op, change.signum()) {
                _ if op.apply(gap.into(), 0) == Some(0) => Some(0),
                (Op::Less, 1) | (Op::Greater, -1) => Some(distance.div_ceil(stride)),
                (Op::LessEqual, 1) | (Op::GreaterEqual, -1) => Some(distance / stride + 1),
                (Op::NotEqual, sign) if sign == -gap.signum() && distance % stride == 0 => {
                    Some(distance / stride)
                }
                _ => None,
            }
        });
        each.collect::<Option<Vec<_>>>()?.into_iter().min()
    }

    fn run_general_round(&mut self, rounds: &mut Rounds<'p>, before: &State<'p>) {
        let count = match rounds.is_uneven {
            true => self.data().resting_on(Basis::Guess),
            false => Value::unknown(self.machine.fresh(), Basis::Input),
        };
        self.skip(rounds, before, &count);
        rounds.is_general = true;
        (self.round, self.general_depth) = (Round::General, self.general_depth + 1);
        self.run_round(rounds);
        self.general_depth -= 1;
        // Those that would go round again leave it later, with values that are just as unknown.
        if rounds.repeated.condition.is_some() || !rounds.exits.is_empty() {
            rounds.exits.push(self.leave());
        } else {
            self.exit();
        }
    }

    /// Moves the variables on by a number of rounds that are not run. `before` is one round back.
    fn skip(&mut self, rounds: &Rounds<'p>, before: &State<'p>, count: &Value) {
        let repeated = rounds.repeated;
        let mut unknown =
            |it: &mut Self, _: &Lanes<'p>, now: &Lanes<'p>| it.after_rounds(now, count);
        self.revise_objects(&before.memory, &mut unknown);
        // What no round has written so far, a later one may.
        let written: Vec<Lanes> = (repeated.assigned.iter().chain(&repeated.written_through))
            .filter(|id| self.frame().locals[id.index()].ty.is_array())
            .map(|id| self.state.slots[id.index()].clone())
            .collect();
        self.forget_reachable(&written);
        for &id in &repeated.assigned {
            if !self.frame().locals[id.index()].is_in_memory {
                let later = self.moved_on(repeated, id, &before.slots[id.index()], count);
                self.set_slot(id, later);
            }
        }
        let effects = self.summaries.of_statement(self.sema, &repeated.body, None).effects;
        let [writes, _, waits, arrivals] =
            std::array::from_fn(|at| self.counts()[at] != rounds.counts[at]);
        let skipped = Skipped {
            writes_shared: writes || effects.contains(Effects::NAMES_SHARED | Effects::WRITES),
            writes_local: false,
            synchronises: waits || effects.contains(Effects::SYNCHRONIZES),
            arrives: arrivals,
        };
        let step = self.step(repeated.at);
        self.machine.skip_rounds(&step, skipped);
    }

    fn moved_on(
        &mut self,
        repeated: &Loop<'p>,
        id: LocalId,
        before: &Lanes<'p>,
        count: &Value,
    ) -> Lanes<'p> {
        let now = self.state.slots[id.index()].clone();
        let update = repeated.inductions.iter().find(|it| it.0 == id).map(|it| it.1);
        match (update, before, &now) {
            (Some(update), Lanes::Number(old), Lanes::Number(new)) => {
                let moved = new.value.plus(&new.value.minus(&old.value).times(count));
                Lanes::derived(
                    moved.computed_at(|| self.site(update.at), int_of(update.ty)),
                    &[&now],
                )
            }
            (Some(_), Lanes::Own(_, old), Lanes::Own(object, new)) => {
                Lanes::Own(*object, new.plus(&new.minus(old).times(count)))
            }
            _ => self.after_rounds(&now, count),
        }
    }

    /// What a variable that does not count holds some rounds later.
    fn after_rounds(&mut self, now: &Lanes<'p>, count: &Value) -> Lanes<'p> {
        let Lanes::Number(number) = now else {
            self.lose_sight(now);
            return if matches!(now, Lanes::Unset) { Lanes::Unset } else { self.guess().into() };
        };
        // A sum of each thread's own data goes on being that.
        let value = &number.value;
        let is_data = value.basis() == Basis::Loaded && !value.is_uniform() && !value.is_known();
        let later = Value::opaque(
            self.machine.fresh(),
            &[value, if count.is_uniform() { value } else { count }],
        );
        self.charged(later.resting_on(if is_data { Basis::Loaded } else { Basis::Guess })).into()
    }
}
