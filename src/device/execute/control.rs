//! Branches and joins: which threads go where, and what their values are when they meet again.

use super::frame::Frame;
use super::guards::Guard;
use super::plan::Detail;
use super::run::{Run, Stopped};
use crate::block::{Basis, Int, Mask, Path, Step, Value};
use crate::device::values::Variation;
use crate::ptx::{Base, Instruction, LabelKind, Op};
use crate::ssa::{ENTRY, ValueId};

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
        // Thousands of early exits to one block each walk a longer path. The next charge stops the run.
        let walked = tail(first).count() + tail(second).count();
        _ = self.charge(walked / 4);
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
