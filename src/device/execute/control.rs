//! Branches and joins: which threads go where, and what their values are when they meet again.

use smallvec::SmallVec;

use super::integers::comparison_of;
use super::outline::{Effects, is_integral};
use super::plan::Detail;
use super::run::{Frame, Run, Stopped, int_of};
use crate::block::search::{Choice, Inputs};
use crate::block::{Basis, Binary, Int, Mask, Path, Step, Test, Value, WARP};
use crate::device::values::Variation;
use crate::ptx::{Base, Instruction, LabelKind, Op};
use crate::ssa::{ENTRY, ValueId};

/// How far the `and`, `or` and `not` of a condition are taken apart.
const MAX_CONDITION_DEPTH: u32 = 6;
const MAX_PARTIAL_BLOCKS: usize = 2;
/// A partial block has this many threads too few, so that it ends inside a warp.
const MISSING_THREADS: usize = 11;

/// Threads that wait to run a block, with the values of its phis.
pub struct Arrival {
    pub threads: Mask,
    pub path: Path,
    pub phis: Vec<Option<Value>>,
}

/// One value of threads that have come by different ways.
#[derive(Clone)]
pub struct Merged {
    pub value: Value,
    threads: Mask,
    path: Path,
}

/// A branch's condition, after what can be assumed of it has been.
pub struct Guard {
    pub truth: Value,
    /// What it rested on, if it is unknown but for assumptions.
    pub assumed: Option<Basis>,
    pub limits_index: bool,
}

impl<'r> Run<'r> {
    /// Runs a function until no thread is left in it.
    pub fn run_function(&mut self, frame: &mut Frame<'r>, step: Step) -> Result<(), Stopped> {
        if frame.code.body.instructions.is_empty() {
            frame.returned = Some((step.threads, step.path));
            return Ok(());
        }
        self.stack.push(frame.code);
        self.send(frame, &step, ENTRY, Some(0))?;
        loop {
            let next = frame.pending.first_key_value().map(|(&position, _)| position);
            if frame.loops.last().is_some_and(|rounds| next.is_none_or(|next| next >= rounds.end)) {
                self.end_round(frame, &step)?;
                continue;
            }
            let Some((position, arrival)) = frame.pending.pop_first() else { break };
            self.run_basic_block(frame, position, arrival, &step)?;
        }
        self.stack.pop();
        Ok(())
    }

    fn run_basic_block(
        &mut self,
        frame: &mut Frame<'r>,
        position: u32,
        mut arrival: Arrival,
        caller: &Step,
    ) -> Result<(), Stopped> {
        let block = frame.form.structure.order.blocks[position as usize];
        frame.block = block;
        if !self.start_round(frame, block, &mut arrival, caller)? {
            return Ok(());
        }
        let Arrival { threads, mut path, phis } = arrival;
        while path.index() >= frame.first_path && self.end_of(path) == Some(block) {
            path = self.machine.paths().parent(path);
        }
        let tasks = frame.plan.tasks(block);
        self.charge(2 + phis.len() + tasks.len())?;
        for (phi, value) in frame.needed_phis(block).zip(phis) {
            let value = value.unwrap_or_else(|| self.guess());
            frame.set(phi.value, value);
        }
        let round = frame.loops.last().map_or(caller.round, |rounds| rounds.round());
        let mut step = Step { threads, path, round, ..*caller };
        self.machine.resume(&step);
        if self.detail == Detail::Barriers {
            // Its stores are not run, and threads with no work ahead have left.
            self.machine.act(&step);
        }
        for &task in tasks {
            self.execute(frame, &mut step, task)?;
            if step.threads.is_empty() {
                return Ok(());
            }
        }
        self.leave_block(frame, step, block)
    }

    fn leave_block(
        &mut self,
        frame: &mut Frame<'r>,
        mut step: Step,
        block: u32,
    ) -> Result<(), Stopped> {
        let index = frame.code.blocks.instructions(block).end - 1;
        let last = &frame.code.body.instructions[index];
        let next = Some(block + 1).filter(|&next| next < frame.code.blocks.cfg.block_count());
        step.site = frame.site(index);
        if !frame.plan.decides[block as usize] {
            return self.send(
                frame,
                &step,
                block,
                frame.form.structure.post_dominators.parent(block),
            );
        }
        if !matches!(last.op(), Op::Branch | Op::BranchTable | Op::Ret | Op::Exit | Op::Trap) {
            return self.send(frame, &step, block, next);
        }
        let target = match (last.op(), frame.code.body.operands(last).last().map(|it| it.base)) {
            (Op::Branch, Some(Base::Label(label))) => frame.block_at(label),
            _ => None,
        };
        let [taken, passed] = match last.guard {
            Some(_) => self.split(frame, &step, index, [target, next]),
            None => [Some(step), None],
        };
        if let Some(step) = taken {
            match last.op() {
                Op::Trap => self.abort(frame, &step)?,
                Op::Exit => self.lose_threads(frame, &step),
                Op::BranchTable => self.jump_by_table(frame, &step, last)?,
                _ => self.send(frame, &step, block, target)?,
            }
        }
        passed.map_or(Ok(()), |step| self.send(frame, &step, block, next))
    }

    /// The steps of a conditional branch's two sides, which lead to these blocks or out of the function.
    fn split(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        index: usize,
        sides: [Option<u32>; 2],
    ) -> [Option<Step>; 2] {
        let (structure, block) = (&frame.form.structure, frame.block);
        let op = frame.code.body.instructions[index].op();
        let mut is_doomed = sides.map(|side| side.is_some_and(|side| structure.is_doomed(side)));
        is_doomed[0] |= op == Op::Trap;
        if is_doomed[0] != is_doomed[1] {
            // What is not known to fail an assertion passes it.
            let guard = self.guard_of(frame, step, index, Some(is_doomed[1]));
            let fails = if is_doomed[0] { guard.truth } else { guard.truth.negated() };
            let side = usize::from(fails.truth(&step.threads).0.is_empty() == is_doomed[0]);
            return [0, 1].map(|own| (own == side).then_some(*step));
        }
        let leaves = |side: Option<u32>| {
            let header = frame.loops.last().map(|rounds| rounds.header);
            op != Op::BranchTable
                && header.is_some_and(|header| {
                    side.is_none_or(|side| !structure.order.holds(header, side))
                })
        };
        let leaving = sides.iter().position(|&side| leaves(side));
        let wanted =
            leaving.map_or_else(|| frame.busier_side(index, sides), |side| Some(side == 1));
        let mut guard = self.guard_of(frame, step, index, wanted);
        if let Some(side) = leaving {
            self.note_exit(frame, step, index, &guard, side == 0, sides[side]);
            guard.limits_index |= guard.assumed.is_none();
        }
        let first = self.machine.paths().count();
        let steps = self.fork(step, guard);
        let join = structure.post_dominators.parent(block);
        let is_whole = sides.iter().all(Option::is_some);
        self.set_ends(first, if is_whole { join } else { None });
        steps
    }

    fn fork(&mut self, step: &Step, guard: Guard) -> [Option<Step>; 2] {
        let mut step = *step;
        if let Some(basis) = guard.assumed.filter(|_| self.general_depth == 0) {
            step.path = self.machine.paths_mut().assume(step.path, basis, guard.limits_index);
        }
        // Nothing says which of a loop's rounds a condition holds in.
        let truth = match self.general_depth {
            0 => guard.truth,
            _ => guard.truth.resting_on(Basis::Guess),
        };
        self.machine.branch(&step, &truth, guard.limits_index)
    }

    /// The paths from `first` on end at a block, or with `None` never.
    fn set_ends(&mut self, first: usize, end: Option<u32>) {
        self.path_ends.resize(first, None);
        self.path_ends.resize(self.machine.paths().count(), end);
    }

    fn end_of(&self, path: Path) -> Option<u32> {
        self.path_ends.get(path.index()).copied().flatten()
    }

    /// The truth of an effect's guard, and the step of the threads that may pass it.
    pub fn pass_guard(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        index: usize,
    ) -> (Value, Option<Step>) {
        let guard = self.guard_of(frame, step, index, Some(true));
        let truth = guard.truth.clone();
        let [passing, _] = self.fork(step, guard);
        (truth, passing)
    }

    /// The guard of an instruction, assumed to be `wanted` as far as it can be.
    pub fn guard_of(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        index: usize,
        wanted: Option<bool>,
    ) -> Guard {
        let is_negated = frame.code.body.instructions[index].guard.is_some_and(|it| it.is_negated);
        let predicate = frame.form.ssa.guard(index);
        let outline = frame.routine.outline;
        self.guards_others = match outline.effects(index) {
            Effects::NONE => outline.guards_others[frame.block as usize],
            effects => effects.has(Effects::FOR_OTHERS),
        };
        let may_assume = self.inputs != Inputs::Open && self.general_depth == 0;
        let wanted = wanted.filter(|_| may_assume).map(|wanted| wanted != is_negated);
        let mut guard = self.settle(frame, step, predicate, wanted, MAX_CONDITION_DEPTH);
        if !guard.truth.is_known() {
            let variation = frame.form.values.variation(predicate);
            let is_of_index =
                variation.has(Variation::THREAD_INDEX) && !variation.has(Variation::BLOCK_INDEX);
            // Data that steers a whole block, such as an opcode, obeys rules that the code does not show.
            let is_command = guard.truth.is_uniform() && guard.truth.basis() == Basis::Loaded;
            guard.limits_index |= is_of_index || is_command;
        }
        if is_negated {
            guard.truth = guard.truth.negated();
        }
        guard
    }

    /// A predicate for the threads of a step, in the light of the assumptions.
    pub fn settle(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        predicate: ValueId,
        wanted: Option<bool>,
        depth: u32,
    ) -> Guard {
        let truth = frame.get(predicate);
        let unsettled = Guard { truth: truth.clone(), assumed: None, limits_index: false };
        if truth.is_known() || truth.basis() >= Basis::Guess {
            return unsettled;
        }
        self.leads.has_unknown_branch = true;
        let Some(definition) = frame.definition_in_view(predicate).filter(|_| depth > 0) else {
            return unsettled;
        };
        let inputs: SmallVec<[_; 3]> = frame.inputs(definition).collect();
        let is_plain =
            |&(operand, _): &crate::ssa::Input| operand.register().is_some() && !operand.is_negated;
        match (definition.op(), inputs.as_slice()) {
            (Op::Setp, [_, _])
                if is_integral(definition) && frame.results(definition)[0] == predicate =>
            {
                self.settle_test(frame, step, definition, wanted).unwrap_or(unsettled)
            }
            (Op::Not, [inner]) if is_plain(inner) => {
                let inner =
                    self.settle(frame, step, inner.1, wanted.map(|wanted| !wanted), depth - 1);
                Guard { truth: inner.truth.negated(), ..inner }
            }
            (op @ (Op::And | Op::Or), [left, right]) if is_plain(left) && is_plain(right) => {
                // Only a conjunction says what each of its parts must be.
                let wanted = wanted.filter(|&wanted| wanted == (op == Op::And));
                let [a, b] =
                    [left, right].map(|part| self.settle(frame, step, part.1, wanted, depth - 1));
                let op = if op == Op::And { Binary::And } else { Binary::Or };
                let Some(basis) = a.assumed.max(b.assumed) else { return unsettled };
                let truth = a.truth.binary(op, Int::BOOL, &b.truth);
                Guard {
                    truth,
                    assumed: Some(basis),
                    limits_index: a.limits_index || b.limits_index,
                }
            }
            _ => unsettled,
        }
    }

    fn settle_test(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        setp: &Instruction,
        wanted: Option<bool>,
    ) -> Option<Guard> {
        let (ty, comparison) = (setp.mnemonic.ty, comparison_of(setp)?);
        let mut inputs = frame.inputs(setp);
        let (left, right) =
            (self.read(frame, inputs.next()?, ty), self.read(frame, inputs.next()?, ty));
        let test = Test { comparison, ty: int_of(ty), left: &left, right: &right };
        let variation = frame.form.values.variation(frame.results(setp)[0]);
        // The test of an index into the whole grid is passed by any input of ordinary size.
        let is_of_grid = variation.has(Variation::BLOCK_INDEX);
        let answer = match self.assumptions.decide(test, &step.threads) {
            Some(answer) => answer,
            None => {
                let comparison = if wanted? { comparison } else { comparison.negated() };
                if !self.assumptions.assume(Test { comparison, ..test }, &step.threads) {
                    return None;
                }
                if is_of_grid && self.guards_others {
                    self.note_partial_block(step, &left, &right);
                    self.note_partial_block(step, &right, &left);
                }
                wanted?
            }
        };
        let is_sign = |(value, other): (&Value, &Value)| {
            other.is_uniform() && value.constant().is_some_and(|it| it.unsigned_abs() <= 1)
        };
        let limits_index = !is_of_grid && !is_sign((&left, &right)) && !is_sign((&right, &left));
        Some(Guard {
            truth: Value::known(answer.into()),
            assumed: Some(left.basis().max(right.basis())),
            limits_index,
        })
    }

    /// Finds the value of a parameter for which a bounds test would cut a block short.
    fn note_partial_block(&mut self, step: &Step, index: &Value, bound: &Value) {
        let last = self.machine.threads().max(WARP) - MISSING_THREADS;
        let choices = &mut self.leads.partial_blocks;
        if choices.len() == MAX_PARTIAL_BLOCKS || !step.threads.contains(last) || !index.is_known()
        {
            return;
        }
        if let Some((parameter, offset, excess)) = self.addresses.parameter_near(bound)
            && index.identity_of(last) > index.identity_of(0)
            && choices.iter().all(|known| (known.parameter, known.offset) != (parameter, offset))
        {
            choices.push(Choice {
                parameter,
                offset,
                value: index.identity_of(last).wrapping_sub(excess),
            });
        }
    }

    fn jump_by_table(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        jump: &Instruction,
    ) -> Result<(), Stopped> {
        let mut inputs = frame.inputs(jump);
        let (Some(key), Some(Base::Label(table))) =
            (inputs.next(), inputs.next().map(|it| it.0.base))
        else {
            return Err(Stopped);
        };
        let LabelKind::Branches(labels) = &frame.code.body.labels[table as usize].kind else {
            return Err(Stopped);
        };
        let (key, block) = (self.read(frame, key, crate::ptx::Type::Unsigned(32)), frame.block);
        self.charge(labels.len())?;
        if !key.is_known() {
            frame.loops.iter_mut().for_each(|rounds| rounds.is_unsure = true);
        }
        let mut rest = Some(*step);
        for (case, &label) in (0..).zip(labels) {
            let Some(step) = rest else { break };
            let is_last = case + 1 == labels.len() as i64;
            let truth = if is_last {
                1.into()
            } else {
                key.compare(crate::block::Comparison::Equal, Int::U32, &case.into())
            };
            let first = self.machine.paths().count();
            let taken;
            [taken, rest] = self.fork(&step, Guard { truth, assumed: None, limits_index: true });
            self.set_ends(first, frame.form.structure.post_dominators.parent(block));
            if let Some(taken) = taken {
                self.send(frame, &taken, block, frame.block_at(label))?;
            }
        }
        Ok(())
    }

    /// The threads trap. That ends the launch, so a run in which it is certain shows nothing more.
    pub fn abort(&mut self, frame: &mut Frame<'r>, step: &Step) -> Result<(), Stopped> {
        if step.path == Path::CERTAIN && self.general_depth == 0 {
            self.leads.has_aborted = true;
            return Err(Stopped);
        }
        self.lose_threads(frame, step);
        Ok(())
    }

    fn lose_threads(&mut self, frame: &mut Frame<'r>, step: &Step) {
        frame.has_lost_threads = true;
        self.machine.exit(&step.threads);
    }

    /// Sends threads along an edge, or with `None` out of the function.
    pub fn send(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        from: u32,
        to: Option<u32>,
    ) -> Result<(), Stopped> {
        let structure = &frame.form.structure;
        if to.is_some_and(|to| structure.is_doomed(to)) {
            return self.abort(frame, step);
        }
        // Barriers must know at once of threads that will do nothing more.
        if self.stack.len() == 1
            && to.is_none_or(|to| !structure.has_work_ahead(to))
            && from != ENTRY
        {
            self.machine.exit(&step.threads);
            return Ok(());
        }
        let left = frame
            .loops
            .iter()
            .rposition(|rounds| to.is_some_and(|to| structure.order.holds(rounds.header, to)));
        let kept = left.map_or(0, |innermost| innermost + 1);
        let Some(to) = to else {
            self.return_from(frame, step, from);
            return Ok(());
        };
        self.leave_loops(frame, step, from, kept);
        let input = |phi: &crate::ssa::Phi| {
            Some(phi.input(from))
                .filter(|&input| input != ValueId::UNDEFINED)
                .map(|input| frame.get(input).clone())
        };
        let arrival = Arrival {
            threads: step.threads,
            path: step.path,
            phis: frame.needed_phis(to).map(input).collect(),
        };
        self.charge(arrival.phis.len())?;
        let position = structure.order.position(to);
        if kept > 0 && frame.loops[kept - 1].header == to {
            let earlier = frame.loops[kept - 1].back.take();
            frame.loops[kept - 1].back = Some(self.merge(frame, earlier, arrival));
        } else if from == ENTRY || position > structure.order.position(from) {
            let earlier = frame.pending.remove(&position);
            frame.pending.insert(position, self.merge(frame, earlier, arrival));
        } else {
            return Err(Stopped);
        }
        Ok(())
    }

    fn return_from(&mut self, frame: &mut Frame<'r>, step: &Step, block: u32) {
        for &(_, result, value) in
            frame.form.ssa.returned.iter().filter(|returned| returned.0 == block)
        {
            let earlier = frame.results[result as usize].take();
            frame.results[result as usize] =
                Some(self.merge_value(earlier, step, frame.get(value).clone()));
        }
        frame.returned = Some(match frame.returned {
            Some((threads, path)) => {
                (threads | step.threads, self.machine.paths_mut().merge(path, step.path))
            }
            None => (step.threads, step.path),
        });
    }

    fn merge(&mut self, frame: &Frame<'r>, earlier: Option<Arrival>, later: Arrival) -> Arrival {
        let Some(earlier) = earlier else { return later };
        let mut chooser = None;
        let mut choose = |old: Option<Value>, new: Option<Value>| match (old, new) {
            (Some(old), Some(new)) => {
                let sides = ((&earlier.threads, earlier.path), (&later.threads, later.path));
                Some(
                    chooser
                        .get_or_insert_with(|| self.chooser(sides.0, sides.1))
                        .select(&new, &old),
                )
            }
            (old, new) => old.or(new),
        };
        let phis =
            earlier.phis.into_iter().zip(later.phis).map(|(old, new)| choose(old, new)).collect();
        let path = self.merge_paths(frame, earlier.path, later.path);
        Arrival { threads: earlier.threads | later.threads, path, phis }
    }

    pub fn merge_value(&mut self, earlier: Option<Merged>, step: &Step, value: Value) -> Merged {
        let Some(earlier) = earlier else {
            return Merged { value, threads: step.threads, path: step.path };
        };
        let chooser = self.chooser((&earlier.threads, earlier.path), (&step.threads, step.path));
        Merged {
            value: chooser.select(&value, &earlier.value),
            threads: earlier.threads | step.threads,
            ..earlier
        }
    }

    /// 1 for the threads that came only the later way, 0 for those that did not, and unknown for
    /// those that may have come either way.
    fn chooser(&mut self, earlier: (&Mask, Path), later: (&Mask, Path)) -> Value {
        let (count, both) = (self.machine.threads(), *earlier.0 & *later.0);
        let known = || Value::from_fn(count, |thread| later.0.contains(thread).into());
        if both.is_empty() {
            return known();
        }
        let unknown = self.machine.paths().selector(earlier.1, later.1);
        if earlier.0 == later.0 { unknown } else { Value::blend(count, &both, &unknown, &known()) }
    }

    /// A merged path lasts until the outermost of the branches that it is made from is over.
    fn merge_paths(&mut self, frame: &Frame<'r>, first: Path, second: Path) -> Path {
        if first == second {
            return first;
        }
        let (paths, tree) = (self.machine.paths(), &frame.form.structure.post_dominators);
        let common = paths.common(first, second);
        let tail = |path| {
            std::iter::successors(Some(path), |&path| Some(paths.parent(path)))
                .take_while(|&path| path != common)
        };
        let ends = tail(first)
            .chain(tail(second))
            .map(|path| self.end_of(path).filter(|_| path.index() >= frame.first_path));
        let outer = |a: Option<u32>, b: Option<u32>| if tree.dominates(a?, b?) { a } else { b };
        let (end, count) = (ends.reduce(outer).flatten(), paths.count());
        let merged = self.machine.paths_mut().merge(first, second);
        self.set_ends(count, end);
        merged
    }
}

impl<'r> Frame<'r> {
    pub fn needed_phis(&self, block: u32) -> impl Iterator<Item = &'r crate::ssa::Phi> + use<'r> {
        let plan = self.plan;
        self.form.ssa.phis_of(block).iter().filter(move |phi| plan.needs(phi.value))
    }

    /// The block that a label starts, unless it stands at the end of the function.
    fn block_at(&self, label: u32) -> Option<u32> {
        match self.code.body.labels[label as usize].kind {
            LabelKind::Code(index) if (index as usize) < self.code.body.instructions.len() => {
                Some(self.code.blocks.containing(index as usize))
            }
            _ => None,
        }
    }

    /// The instruction that defines a value, if its operands still hold what they held then.
    pub fn definition_in_view(&self, value: ValueId) -> Option<&'r Instruction<'r>> {
        let around = self.code.blocks.cfg.loops.around(self.form.ssa.value(value).block);
        let is_in_view =
            around.is_none_or(|header| self.form.structure.order.holds(header, self.block));
        let index = self.form.ssa.instruction_of(value)?;
        is_in_view.then(|| &self.code.body.instructions[index])
    }

    /// The outcome of a branch that leads to more of the kernel's work, if it is a guard.
    fn busier_side(&self, branch: usize, sides: [Option<u32>; 2]) -> Option<bool> {
        let goes_on =
            sides.map(|side| side.is_some_and(|side| self.form.structure.has_work_ahead(side)));
        if goes_on[0] != goes_on[1] {
            return Some(goes_on[0]);
        }
        let [taken, passed] =
            sides.map(|side| side.map_or(0, |side| self.routine.outline.weights[side as usize]));
        let is_bounds_test =
            self.form.values.variation(self.form.ssa.guard(branch)).has(Variation::THREAD_INDEX);
        (taken != passed && (taken.min(passed) == 0 || is_bounds_test)).then_some(taken > passed)
    }
}
