//! Loops. Rounds are run one by one while that is exact and cheap; the rest are run as one, on
//! values that stand for every round.

use super::contents::Held;
use super::state::{State, changed_blocks};
use super::statement::Target;
use super::{BlockId, Evaluator, Pointer, Value};
use crate::cpp::sema::Loc;
use crate::cpp::sema::ir::{LocalId, Loop};
use crate::symbolic::{Op, Range, Source, Term};

/// Rounds that are run one by one: on the host, and in a kernel.
const MAX_ROUNDS: u64 = 64;
const MAX_DEVICE_ROUNDS: u64 = 4;
/// Steps after which no further round is run on its own: of a loop without CUDA, and of any.
const QUIET_STEPS: u64 = 1_500;
const BUSY_STEPS: u64 = 60_000;
/// A loop as small as `while (size < n) size *= 2` is followed through rounds that may not run.
const TINY_ROUND_STEPS: u64 = 40;
const MAX_UNDECIDED_ROUNDS: u64 = 12;
const MAX_TRIPS: i128 = 1 << 40;

/// How often the code in hand runs, as far as the loops around it tell.
#[derive(Clone, Copy, Default)]
pub struct Repetition<'p> {
    /// The innermost loop that may run more than once.
    pub innermost: Option<Loc<'p>>,
    /// How many rounds this run stands for besides itself; `None` if that is not known.
    pub further: Option<u64>,
    /// The program may never get here in this state, as the loop may have ended.
    pub is_speculative: bool,
}

/// A variable that changes by the same amount in each round.
struct Induction<'p> {
    local: LocalId,
    start: Value<'p>,
    step: Term,
}

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn run_loop(&mut self, repeated: &'p Loop<'p>) {
        let (outer, live) = (self.repetition, self.frame().live.len());
        self.frame_mut().targets.push(Target {
            is_loop: true,
            live,
            breaks: Vec::new(),
            continues: Vec::new(),
        });
        let mut exits = Vec::new();
        let mut products = Vec::new();
        if let Some(before) = self.first_rounds(repeated, &mut exits) {
            products = self.products_of_inputs(repeated);
            self.other_rounds(repeated, &before, &mut exits);
        }
        self.repetition = outer;
        self.frame_mut().targets.pop();
        self.join_all(exits);
        if !self.state.is_dead {
            products.into_iter().for_each(|id| self.make_input(id));
        }
    }

    /// If rounds are left, gives the state before the last one that was run.
    fn first_rounds(
        &mut self,
        repeated: &'p Loop<'p>,
        exits: &mut Vec<State<'p>>,
    ) -> Option<State<'p>> {
        let (steps, activity, mut undecided) = (self.steps, self.activity, 0);
        let is_once = repeated.condition.is_some_and(|it| it.integer() == Some(0));
        if !is_once {
            self.repetition.innermost = Some(repeated.at);
        }
        let is_counted = !repeated.inductions.is_empty();
        if self.thread.is_some()
            && is_counted
            && self.trips(repeated).is_none_or(|trips| trips > MAX_DEVICE_ROUNDS)
        {
            return Some(self.state.clone());
        }
        for round in 1.. {
            let (before, left) = (self.state.clone(), exits.len());
            if !repeated.tests_last || round > 1 {
                self.test_loop(repeated, exits);
            }
            // A second round that may not happen shows what the first left behind.
            self.repetition.is_speculative |= round > 1 && undecided > 0;
            self.run_round(repeated, exits);
            if self.state.is_dead {
                return None;
            }
            undecided += u64::from(exits.len() > left);
            let (spent, is_busy) = (self.steps - steps, self.activity != activity);
            let goes_on = match undecided {
                _ if is_once => true,
                0 => round < MAX_ROUNDS && spent < if is_busy { BUSY_STEPS } else { QUIET_STEPS },
                1 if is_busy && self.thread.is_none() => spent < BUSY_STEPS,
                _ => {
                    !is_counted
                        && undecided < MAX_UNDECIDED_ROUNDS
                        && spent < round * TINY_ROUND_STEPS
                        && repeated.written_through.is_empty()
                }
            };
            if !goes_on {
                self.repetition.is_speculative |= undecided > 0;
                return Some(before);
            }
        }
        None
    }

    fn test_loop(&mut self, repeated: &'p Loop<'p>, exits: &mut Vec<State<'p>>) {
        let condition = self.loop_condition(repeated);
        match self.decide(condition) {
            _ if self.state.is_dead => {}
            Some(true) => {}
            Some(false) => exits.push(self.leave()),
            None => exits.push(self.fork(condition)),
        }
    }

    fn loop_condition(&mut self, repeated: &'p Loop<'p>) -> Term {
        repeated
            .condition
            .map_or(Term::ONE, |condition| self.full_expression(|it| it.test(condition)))
    }

    fn run_round(&mut self, repeated: &'p Loop<'p>, exits: &mut Vec<State<'p>>) {
        if self.state.is_dead {
            return;
        }
        let (conditions, departures) = (self.state.conditions.clone(), self.departures);
        self.run(&repeated.body);
        let target = self.frame_mut().targets.last_mut().expect("the loop is open");
        let (breaks, continues) =
            (std::mem::take(&mut target.breaks), std::mem::take(&mut target.continues));
        self.arrive(continues);
        if departures == self.departures {
            self.state.conditions = conditions;
        }
        self.departures -= breaks.len() as u32;
        exits.extend(breaks);
        if let Some(step) = repeated.step {
            self.full_expression(|it| it.evaluate(step));
        }
    }

    /// Runs work whose effects are undone, and of which no observer hears.
    fn aside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (state, departures, observer) =
            (self.state.clone(), self.departures, self.observer.take());
        let result = work(self);
        (self.state, self.departures, self.observer) = (state, departures, observer);
        result
    }

    pub(super) fn value_of(&mut self, id: LocalId) -> Value<'p> {
        let (local, slot) =
            (&self.frame().locals[id.index()], self.state.slots[id.index()].clone());
        if local.is_in_memory { self.load(&slot, local.ty) } else { slot }
    }

    pub(super) fn set_value(&mut self, id: LocalId, value: Value<'p>) {
        let local = &self.frame().locals[id.index()];
        if !local.is_in_memory {
            return self.set_slot(id, value);
        }
        let address = self.address_of_local(id);
        self.store(&address, self.sema.size_of(local.ty).bytes, value);
    }

    fn inductions(&mut self, repeated: &'p Loop<'p>) -> Vec<Induction<'p>> {
        let each = repeated.inductions.iter().filter_map(|(local, update)| {
            let start = self.value_of(*local);
            let is_pointer = update.ty.pointee().is_some();
            // From zero, the update leaves just its step.
            let probe =
                if is_pointer { self.foreign_block(Source::Unknown).into() } else { Value::ZERO };
            let moved = self.aside(|it| {
                it.set_value(*local, probe);
                it.full_expression(|it| it.evaluate(update));
                it.value_of(*local)
            });
            let step = match (moved, &start) {
                (Value::Pointer(pointer), _) if pointer.is_measured => pointer.offset,
                (Value::Int(int), Value::Int(_)) => match self.terms.node(int.term) {
                    crate::symbolic::Node::Wrap(_, whole) => whole,
                    _ => int.term,
                },
                _ => return None,
            };
            Some(Induction { local: *local, start, step })
        });
        each.collect()
    }

    fn skip(&mut self, inductions: &[Induction<'p>], rounds: Term) {
        for Induction { local, start, step } in inductions {
            let distance = self.terms.apply(Op::Mul, *step, rounds);
            let value = match (start.term(), self.frame().locals[local.index()].ty.width()) {
                (Some(start), Some(width)) => {
                    self.terms.apply_in(width, Op::Add, start, distance).into()
                }
                _ => self.advance(start, distance, true),
            };
            self.set_value(*local, value);
        }
    }

    /// How many more rounds the condition allows, if that is one known number.
    fn trips(&mut self, repeated: &'p Loop<'p>) -> Option<u64> {
        let inductions = self.inductions(repeated);
        let round = self.terms.symbol(Source::Index, Range::between(0, MAX_TRIPS));
        let condition = self.aside(|it| {
            it.forget_assigned(repeated, &inductions);
            it.skip(&inductions, round);
            it.loop_condition(repeated)
        });
        let holds = |rounds: i128| {
            let value =
                |symbol| if symbol == round { Some(rounds) } else { self.range(symbol).exact() };
            self.terms.evaluate(condition, &value).map(|it| it != 0)
        };
        let (mut passed, mut failed) = (-1, 0);
        while holds(failed)? {
            (passed, failed) = (failed, (failed * 2).max(1));
            if failed > MAX_TRIPS
                || !matches!(
                    self.terms.node(condition),
                    crate::symbolic::Node::Apply(Op::Less | Op::LessEqual | Op::And, ..)
                )
            {
                return None;
            }
        }
        while failed - passed > 1 {
            let middle = passed.midpoint(failed);
            *(if holds(middle)? { &mut passed } else { &mut failed }) = middle;
        }
        Some(failed as u64)
    }

    fn other_rounds(
        &mut self,
        repeated: &'p Loop<'p>,
        before: &State<'p>,
        exits: &mut Vec<State<'p>>,
    ) {
        let (inductions, trips) = (self.inductions(repeated), self.trips(repeated));
        if trips == Some(0) {
            return exits.push(self.leave());
        }
        self.forget_changes(before);
        self.forget_assigned(repeated, &inductions);
        let (start, left, activity) = (self.state.clone(), exits.len(), self.activity);
        let outer = self.repetition;
        let times =
            trips.zip(outer.further).map(|(trips, further)| trips.saturating_mul(further + 1) - 1);
        self.repetition = Repetition {
            further: times,
            is_speculative: outer.is_speculative || trips.is_none() && self.thread.is_none(),
            ..outer
        };

        // A round that is chosen freely is one that a witness may choose too.
        let source = if repeated.condition.is_some()
            && inductions.len() == repeated.inductions.len()
            && !repeated.may_leave_early
        {
            Source::Index
        } else {
            Source::Unknown
        };
        let round = self.terms.symbol(
            source,
            Range::between(0, trips.map_or(MAX_TRIPS, |trips| i128::from(trips) - 1)),
        );
        self.skip(&inductions, round);
        if !repeated.tests_last || self.thread.is_none() {
            let condition = self.loop_condition(repeated);
            // `i != end` holds again in the rounds past the last.
            if trips.is_none()
                && matches!(
                    self.terms.node(condition),
                    crate::symbolic::Node::Apply(Op::NotEqual, ..)
                )
            {
                self.terms.withdraw(round);
            }
            self.assume(condition);
        }
        self.run_round(repeated, exits);
        let may_break = exits.len() > left;
        // What holds of one round says nothing of which round the loop was left in.
        let mut finished = exits.split_off(left);
        finished.push(self.leave());
        self.join_all(finished);
        if self.state.is_dead {
            self.state = start.clone();
        }
        self.state.conditions = start.conditions.clone();
        self.forget_changes(&start);
        self.forget_assigned(repeated, &[]);
        self.state.machine.join(&start.machine);
        self.repetition = outer;
        match trips {
            Some(trips) if !may_break => self.last_round(
                repeated,
                &inductions,
                trips,
                self.activity != activity || self.thread.is_none(),
                exits,
            ),
            _ if repeated.condition.is_none_or(|it| it.integer().is_some_and(|it| it != 0))
                && !may_break =>
            {
                self.state.is_dead = true
            }
            _ => exits.push(self.leave()),
        }
    }

    /// The last round of a counted loop is where a bound is passed.
    fn last_round(
        &mut self,
        repeated: &'p Loop<'p>,
        inductions: &[Induction<'p>],
        trips: u64,
        is_wanted: bool,
        exits: &mut Vec<State<'p>>,
    ) {
        let is_run = is_wanted && self.thread.is_none() && self.activity > 0;
        let rounds = self.terms.constant(trips - u64::from(is_run));
        self.skip(inductions, rounds);
        if is_run {
            self.run_round(repeated, exits);
        }
        exits.push(self.leave());
    }

    /// Gives up the locals that the loop may change, but for these.
    fn forget_assigned(&mut self, repeated: &'p Loop<'p>, kept: &[Induction<'p>]) {
        for &id in repeated.assigned.iter().filter(|id| !kept.iter().any(|it| it.local == **id)) {
            let local = &self.frame().locals[id.index()];
            match self.state.slots[id.index()].clone() {
                Value::Unset => {}
                Value::Pointer(pointer) if local.ty.is_aggregate() && self.thread.is_some() => {
                    self.forget_numbers(pointer.block)
                }
                // On the host, a first round has shown which of its members change.
                _ if local.ty.is_aggregate() => {}
                _ => match self.value_of(id) {
                    Value::Pointer(_) | Value::Choice(_)
                        if self.thread.is_none()
                            && !repeated.inductions.iter().any(|it| it.0 == id) => {}
                    value => {
                        let any = self.generalized(&value, &value, local.ty);
                        self.set_value(id, any);
                    }
                },
            }
        }
        if self.thread.is_some() {
            let mut roots: Vec<Value> = repeated
                .written_through
                .iter()
                .map(|id| self.state.slots[id.index()].clone())
                .collect();
            roots.extend(repeated.writes_this.then(|| self.frame().this.clone()));
            let is_own = |it: &Self, id: BlockId| {
                it.block(id).space == it.own_space()
                    && !it.block(id).ty.is_some_and(|ty| ty.is_const)
            };
            let mut reached: Vec<BlockId> =
                self.reachable(&roots).into_iter().filter(|id| is_own(self, *id)).collect();
            reached.sort_unstable();
            reached.into_iter().for_each(|id| self.forget_numbers(id));
        }
    }

    pub fn forget_numbers(&mut self, id: BlockId) {
        if !self.block(id).is_constant {
            let unknown = self.fresh_fill(Source::Data);
            self.edit(id).forget_numbers(unknown);
        }
    }

    /// A value that stands for both of these, and for whatever further rounds would make of it.
    fn generalized(
        &mut self,
        old: &Value<'p>,
        new: &Value<'p>,
        ty: crate::cpp::sema::Type<'p>,
    ) -> Value<'p> {
        let stand_in = match (old, new) {
            (Value::Pointer(a), Value::Pointer(b)) if a.block == b.block => {
                Value::Pointer(Pointer {
                    offset: self.terms.symbol(Source::Unknown, Range::ANY),
                    ..*b
                })
            }
            _ if old.is_number() && new.is_number() => Value::Unset,
            (Value::Int(_), _) if *old != Value::ZERO => {
                self.escape(new);
                Value::Unset
            }
            _ => self.one_of(&[old.clone(), new.clone()]),
        };
        if matches!(stand_in, Value::Unset) { self.symbol(Source::Unknown, ty) } else { stand_in }
    }

    /// Gives up whatever has changed since `before`.
    fn forget_changes(&mut self, before: &State<'p>) {
        for (position, old) in before.slots.iter().enumerate().take(self.frame().locals.len()) {
            let (new, local) = (self.state.slots[position].clone(), &self.frame().locals[position]);
            if *old != new && !local.is_in_memory && !matches!(new, Value::Unset) {
                let any = self.generalized(old, &new, local.ty);
                self.set_slot(LocalId(position as u32), any);
            }
        }
        for id in changed_blocks(&before.memory, &self.state.memory) {
            let (old, new) = (
                before.memory.get(&id).unwrap_or(&self.block(id).initial).clone(),
                self.contents(id).clone(),
            );
            let is_array = self.block(id).ty.is_none_or(|ty| ty.is_array());
            for cell in new
                .cells
                .iter()
                .filter(|cell| old.read(cell.start, cell.end).as_ref() != Some(&cell.held))
            {
                let Held::Value(value) = &cell.held else { continue };
                let earlier = if let Some(Held::Value(earlier)) = old.read(cell.start, cell.end) {
                    earlier
                } else {
                    Value::Unset
                };
                // A cell of an array that one round fills is not the one that the next fills.
                if is_array && matches!(earlier, Value::Unset) && !value.is_number() {
                    continue;
                }
                let any = self.generalized(&earlier, value, self.sema.basic.unknown);
                let place = self.at_offset(&id.into(), cell.start as u64);
                self.store(&place, (cell.end - cell.start) as u64, any);
            }
        }
    }
}
