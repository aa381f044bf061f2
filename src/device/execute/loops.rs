//! Which rounds of a loop are run.
//!
//! - A loop whose conditions are known runs whole, up to 64 rounds.
//! - Of a longer one that counts, the first two rounds and the last run.
//! - Any other runs two rounds, and then a *general* one in which all that the loop changes is
//!   unknown. That one stands for the rest, and gives the values that the code after the loop sees.
//!   A loop that leaves shared memory alone needs only one round before it, and unless the data is
//!   followed its threads go straight to its exit.

use super::control::{Arrival, Merged};
use super::frame::Frame;
use super::guards::Guard;
use super::integers::comparison_of;
use super::measure::Measure;
use super::outline::{Effects, is_integral};
use super::plan::Detail;
use super::run::{Run, Stopped, int_of};
use crate::block::{Basis, Comparison, Mask, Round, Skipped, Step, Value};
use crate::ptx::{Flag, Instruction, Op};
use crate::ssa::{Definition, Phi, ValueId};

const MAX_WHOLE_ROUNDS: u64 = 64;
const FIRST_ROUNDS: u64 = 2;
/// How many instructions are followed to show that a value grows evenly.
const MAX_CHAIN: u32 = 48;

/// A loop that is running.
pub struct Rounds {
    pub header: u32,
    /// The position after its last block.
    pub end: u32,
    /// The threads that have come round.
    pub back: Option<Arrival>,
    /// Whether a thread leaves it has depended on something unknown.
    pub is_unsure: bool,
    number: u64,
    /// Without those that were skipped.
    rounds_run: u64,
    is_general: bool,
    /// Threads may leave it in different rounds.
    is_uneven: bool,
    waits_for_signal: bool,
    /// The phis at the start of this round.
    start: Vec<Option<Value>>,
    /// The known tests for leaving, of this round and of the one before.
    tests: Vec<ExitTest>,
    earlier_tests: Vec<ExitTest>,
    /// One for each of [`super::plan::Plan::live_out`].
    live_out: Vec<Option<Merged>>,
    spent_before_round: u64,
    arrivals_before: u64,
}

struct ExitTest {
    branch: usize,
    /// Threads stay while `gap` compares like this with zero. `None` if the test does not count.
    count: Option<(Comparison, Value)>,
}

impl Rounds {
    pub fn round(&self) -> Round {
        if self.is_general { Round::General } else { Round::Number(self.number) }
    }

    /// How many more rounds all the threads are certain to go round in.
    fn rounds_left(&self, threads: &Mask) -> Option<u64> {
        let mut least = None;
        for test in &self.tests {
            let earlier =
                self.earlier_tests.iter().find(|earlier| earlier.branch == test.branch)?;
            let ((comparison, gap), (_, before)) = (test.count.as_ref()?, earlier.count.as_ref()?);
            let thread_count = if gap.is_uniform() && before.is_uniform() { 1 } else { usize::MAX };
            for thread in threads.iter().take(thread_count) {
                let (gap, before) = (i128::from(gap.get(thread)?), i128::from(before.get(thread)?));
                let change = gap - before;
                let left = match (comparison, change.signum()) {
                    (Comparison::Less, 1) | (Comparison::Greater, -1) => {
                        (gap.abs() - 1) / change.abs()
                    }
                    (Comparison::LessOrEqual, 1) | (Comparison::GreaterOrEqual, -1) => {
                        gap.abs() / change.abs()
                    }
                    (Comparison::NotEqual, 1 | -1) if gap % change == 0 => -gap / change - 1,
                    (_, 0) => continue,
                    _ => return None,
                };
                least = Some(least.unwrap_or(u64::MAX).min(u64::try_from(left).ok()?));
            }
        }
        least
    }
}

impl<'r> Run<'r> {
    /// Notes that threads start a block, which may be how they enter a loop. Says whether they run it.
    pub fn start_round(
        &mut self,
        frame: &mut Frame<'r>,
        block: u32,
        arrival: &mut Arrival,
        caller: &Step,
    ) -> Result<bool, Stopped> {
        let (loops, innermost) =
            (&frame.code.blocks.cfg.loops, frame.loops.last().map(|rounds| rounds.header));
        if loops.around(block) == innermost {
            return Ok(true);
        }
        // A cycle that is entered in its middle has no rounds to count.
        if !loops.is_header(block) || loops.parent(block) != innermost {
            return Err(Stopped);
        }
        let mut rounds = Rounds {
            header: block,
            end: frame.form.structure.order.stretch(block).end,
            back: None,
            is_unsure: false,
            number: 0,
            rounds_run: 0,
            is_general: false,
            is_uneven: false,
            waits_for_signal: false,
            start: arrival.phis.clone(),
            tests: Vec::new(),
            earlier_tests: Vec::new(),
            live_out: vec![None; frame.plan.live_out(block).len()],
            spent_before_round: self.spent(),
            arrivals_before: self.arrivals,
        };
        if self.general_depth > 0 {
            rounds.is_uneven = true;
            if self.can_bypass(frame, block) {
                self.bypass(frame, &rounds, arrival, caller)?;
                return Ok(false);
            }
            self.generalise(frame, &mut rounds, arrival, caller);
        }
        frame.loops.push(rounds);
        Ok(true)
    }

    /// Notes a branch by which threads can leave loops, for `target`.
    pub fn note_exit(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        branch: usize,
        guard: &Guard,
        leaves_if: bool,
        target: Option<u32>,
    ) {
        let (order, predicate) =
            (&frame.form.structure.order, frame.get(frame.form.ssa.guard(branch)).clone());
        let is_unsure = guard.assumed.is_some() || !predicate.truth(&step.threads).1.is_empty();
        let is_signal = is_unsure && predicate.basis() == Basis::Signal;
        if is_signal {
            self.machine.synchronise_somehow(step);
        }
        let count = if is_unsure { None } else { self.count_of(frame, branch, leaves_if) };
        let is_left =
            |rounds: &&mut Rounds| target.is_none_or(|target| !order.holds(rounds.header, target));
        for rounds in frame.loops.iter_mut().rev().take_while(is_left) {
            rounds.is_unsure |= is_unsure;
            rounds.is_uneven |= !predicate.is_uniform_over(&step.threads);
            rounds.waits_for_signal |= is_signal;
        }
        if let Some(rounds) = frame.loops.last_mut() {
            rounds.tests.push(ExitTest { branch, count });
        }
    }

    /// The test of a branch, if both its operands grow evenly from round to round.
    fn count_of(
        &mut self,
        frame: &Frame<'r>,
        branch: usize,
        leaves_if: bool,
    ) -> Option<(Comparison, Value)> {
        let rounds = frame.loops.last().filter(|rounds| !rounds.is_general)?;
        let setp = frame.definition_in_view(frame.form.ssa.guard(branch))?;
        let mut inputs = frame.inputs(setp);
        let (Op::Setp, Some(left), Some(right), None) =
            (setp.op(), inputs.next(), inputs.next(), inputs.next())
        else {
            return None;
        };
        let mut growth = Growth { frame, header: rounds.header, steps: MAX_CHAIN };
        if !is_integral(setp)
            || frame.results(setp).len() > 1
            || !growth.is_even(left.1)
            || !growth.is_even(right.1)
        {
            return None;
        }
        let (ty, comparison) = (setp.mnemonic.ty, comparison_of(setp)?);
        let [left, right] =
            [left, right].map(|input| self.read(frame, input, ty).wrapped(int_of(ty)));
        let stays_if = leaves_if == frame.code.body.instructions[branch].guard?.is_negated;
        Some((if stays_if { comparison } else { comparison.negated() }, left.minus(&right)))
    }

    /// Keeps the values with which threads leave all but the first `kept` loops.
    pub fn leave_loops(&mut self, frame: &mut Frame<'r>, step: &Step, from: u32, kept: usize) {
        let ssa = &frame.form.ssa;
        for level in kept..frame.loops.len() {
            for (index, &value) in frame.plan.live_out(frame.loops[level].header).iter().enumerate()
            {
                if ssa.dominators.dominates(ssa.value(value).block, from) {
                    let earlier = frame.loops[level].live_out[index].take();
                    let merged = self.merge_value(earlier, step, frame.get(value).clone());
                    frame.loops[level].live_out[index] = Some(merged);
                }
            }
        }
    }

    /// No thread is left in this round of the innermost loop: starts the next, or ends the loop.
    pub fn end_round(&mut self, frame: &mut Frame<'r>, caller: &Step) -> Result<(), Stopped> {
        let Some(mut rounds) = frame.loops.pop() else { return Ok(()) };
        let Some(mut back) = rounds.back.take().filter(|_| !rounds.is_general) else {
            self.general_depth -= u32::from(rounds.is_general);
            for (&id, merged) in frame.plan.live_out(rounds.header).iter().zip(rounds.live_out) {
                if let Some(merged) = merged {
                    frame.set(id, merged.value);
                }
            }
            return Ok(());
        };
        (rounds.number, rounds.rounds_run) = (rounds.number + 1, rounds.rounds_run + 1);
        let effects = frame.routine.outline.loop_effects[rounds.header as usize];
        // A second round shows what is carried from one round to the next.
        let carries = effects.has(Effects::SHARED | Effects::BARRIER | Effects::WAITS)
            && !rounds.waits_for_signal;
        let enough = if carries || self.measure.is_some() { FIRST_ROUNDS } else { 1 };
        let whole_rounds = self.measure.map_or(MAX_WHOLE_ROUNDS, Measure::whole_rounds);
        let cost = (self.spent() - rounds.spent_before_round).max(1);
        let affordable = self.steps_left() / 4 / cost;
        let left = rounds.rounds_left(&back.threads).filter(|&left| left > 1 && !rounds.is_unsure);
        match left {
            Some(left) if rounds.rounds_run + left >= whole_rounds || left > affordable => {
                self.skip(frame, &mut rounds, &mut back, left - 1, caller);
            }
            _ if (rounds.is_unsure && rounds.rounds_run >= enough)
                || rounds.rounds_run > whole_rounds
                || (rounds.rounds_run >= FIRST_ROUNDS && self.is_short_of_steps()) =>
            {
                if !carries && self.can_bypass(frame, rounds.header) {
                    return self.bypass(frame, &rounds, &back, caller);
                }
                self.generalise(frame, &mut rounds, &mut back, caller);
            }
            _ => {}
        }
        rounds.start.clone_from(&back.phis);
        rounds.earlier_tests = std::mem::take(&mut rounds.tests);
        rounds.spent_before_round = self.spent();
        frame.pending.insert(frame.form.structure.order.position(rounds.header), back);
        frame.loops.push(rounds);
        Ok(())
    }

    fn can_bypass(&self, frame: &Frame<'r>, header: u32) -> bool {
        self.detail < Detail::Data && frame.routine.outline.only_exit(header).is_some()
    }

    /// Sends threads out of a loop that has one exit, with nothing known of what it computes.
    fn bypass(
        &mut self,
        frame: &mut Frame<'r>,
        rounds: &Rounds,
        arrival: &Arrival,
        caller: &Step,
    ) -> Result<(), Stopped> {
        let (header, form) = (rounds.header, frame.form);
        let (from, to) = frame.routine.outline.only_exit(header).ok_or(Stopped)?;
        let step = Step { threads: arrival.threads, path: arrival.path, ..*caller };
        self.tell_skipped(frame, rounds, &step);
        let passed_on = frame.needed_phis(to).map(|phi| phi.input(from));
        for value in frame.plan.live_out(header).iter().copied().chain(passed_on) {
            if value != ValueId::UNDEFINED
                && form.structure.order.holds(header, form.ssa.value(value).block)
            {
                let unknown = if rounds.is_uneven {
                    self.guess_each()
                } else {
                    self.guess_like(frame, value)
                };
                frame.set(value, unknown);
            }
        }
        self.send(frame, &step, from, Some(to))
    }

    fn skip(
        &mut self,
        frame: &Frame<'r>,
        rounds: &mut Rounds,
        back: &mut Arrival,
        count: u64,
        caller: &Step,
    ) {
        self.advance(frame, rounds, back, &Value::known(count as i64), caller);
        rounds.number = rounds.number.saturating_add(count);
        rounds.tests.clear();
    }

    fn generalise(
        &mut self,
        frame: &Frame<'r>,
        rounds: &mut Rounds,
        arrival: &mut Arrival,
        caller: &Step,
    ) {
        let count = match rounds.is_uneven {
            true => self.guess_each(),
            false => Value::unknown(self.machine.fresh(), Basis::Input),
        };
        self.advance(frame, rounds, arrival, &count, caller);
        rounds.is_general = true;
        self.general_depth += 1;
    }

    /// Moves the phis on by a number of rounds that are not run.
    fn advance(
        &mut self,
        frame: &Frame<'r>,
        rounds: &Rounds,
        arrival: &mut Arrival,
        count: &Value,
        caller: &Step,
    ) {
        let phis = frame.needed_phis(rounds.header).zip(&mut arrival.phis).zip(&rounds.start);
        for ((phi, value), before) in phis {
            let mut growth = Growth { frame, header: rounds.header, steps: MAX_CHAIN };
            let counter = growth.counter(phi).filter(|_| rounds.rounds_run > 0);
            *value = Some(match (value.take(), before, counter) {
                (Some(now), Some(before), Some(sum)) => {
                    let ty = int_of(frame.form.ssa.value(phi.value).ty);
                    now.plus(&now.minus(before).times(count)).computed_at(|| frame.site(sum), ty)
                }
                (Some(now), ..) => {
                    // A sum of each thread's own data goes on being that.
                    let is_data =
                        now.basis() == Basis::Loaded && !now.is_uniform() && !now.is_known();
                    let rounds = if count.is_uniform() { &now } else { count };
                    let later = Value::opaque(self.machine.fresh(), &[&now, rounds]);
                    later.resting_on(if is_data { Basis::Loaded } else { Basis::Guess })
                }
                (None, ..) => self.guess_each(),
            });
        }
        self.tell_skipped(
            frame,
            rounds,
            &Step { threads: arrival.threads, path: arrival.path, ..*caller },
        );
    }

    fn tell_skipped(&mut self, frame: &Frame<'r>, rounds: &Rounds, step: &Step) {
        let effects = frame.routine.outline.loop_effects[rounds.header as usize];
        let skipped = Skipped {
            writes_shared: effects.has(Effects::WRITES_SHARED),
            writes_local: effects.has(Effects::WRITES_LOCAL),
            synchronises: effects.has(Effects::SYNCHRONISES),
            arrives: self.arrivals != rounds.arrivals_before,
        };
        self.machine.skip_rounds(step, skipped);
    }
}

/// Shows that values change by the same amount in each round of a loop.
struct Growth<'a, 'r> {
    frame: &'a Frame<'r>,
    header: u32,
    steps: u32,
}

impl<'r> Growth<'_, 'r> {
    fn is_inside(&self, value: ValueId) -> bool {
        let form = self.frame.form;
        value != ValueId::UNDEFINED
            && form.structure.order.holds(self.header, form.ssa.value(value).block)
    }

    fn definition(&mut self, value: ValueId) -> Option<(usize, &'r Instruction<'r>)> {
        self.steps = self.steps.checked_sub(1)?;
        let index = self.frame.form.ssa.instruction_of(value)?;
        let instruction = &self.frame.code.body.instructions[index];
        (is_integral(instruction) && self.frame.results(instruction).len() == 1)
            .then_some((index, instruction))
    }

    fn is_fixed(&mut self, value: ValueId) -> bool {
        if !self.is_inside(value) {
            return true;
        }
        let Some((index, instruction)) = self.definition(value) else { return false };
        self.frame.routine.outline.effects(index) == Effects::NONE
            && self.frame.inputs(instruction).all(|input| self.is_fixed(input.1))
    }

    /// If a phi of the header gains a fixed amount in each round, an instruction that adds it.
    fn counter(&mut self, phi: &Phi) -> Option<usize> {
        let order = &self.frame.form.structure.order;
        let is_back = |from: u32| from != crate::ssa::ENTRY && order.holds(self.header, from);
        let mut inputs = phi.inputs.iter().filter(|input| is_back(input.0)).map(|input| input.1);
        let mut value = inputs.next()?;
        if inputs.any(|other| other != value) {
            return None;
        }
        let mut sum = None;
        while value != phi.value {
            let (index, instruction) = self.definition(value)?;
            let mut inputs = self.frame.inputs(instruction).map(|input| input.1);
            value = match (instruction.op(), inputs.next()?, inputs.next(), inputs.next()) {
                (Op::Mov, from, None, _) => from,
                (Op::Add | Op::Sub, from, Some(by), _) if self.is_fixed(by) => from,
                (Op::Add, by, Some(from), _) if self.is_fixed(by) => from,
                (Op::Mad, a, Some(b), Some(from)) if self.is_fixed(a) && self.is_fixed(b) => from,
                _ => return None,
            };
            sum = sum.or((instruction.op() != Op::Mov).then_some(index));
        }
        sum
    }

    fn is_even(&mut self, value: ValueId) -> bool {
        if !self.is_inside(value) {
            return true;
        }
        let ssa = &self.frame.form.ssa;
        if let Definition::Phi(phi) = ssa.value(value).definition {
            return ssa.value(value).block == self.header
                && self.counter(&ssa.phis[phi as usize]).is_some();
        }
        let Some((_, instruction)) = self.definition(value) else { return false };
        let mut inputs = self.frame.inputs(instruction).map(|input| input.1);
        match (instruction.op(), inputs.next(), inputs.next()) {
            (Op::Mov | Op::Cvt | Op::Cvta | Op::Neg, Some(from), None) => self.is_even(from),
            (Op::Add | Op::Sub, Some(a), Some(b)) => self.is_even(a) && self.is_even(b),
            (Op::Shl, Some(a), Some(b)) => self.is_even(a) && self.is_fixed(b),
            (Op::Mul | Op::Mad, Some(a), Some(b)) if !instruction.mnemonic.is(Flag::High) => {
                let is_scaled =
                    (self.is_fixed(b) && self.is_even(a)) || (self.is_fixed(a) && self.is_even(b));
                is_scaled && inputs.all(|added| self.is_even(added))
            }
            _ => self.is_fixed(value),
        }
    }
}
