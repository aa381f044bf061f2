//! Finds barriers that only some of a block's threads reach.
//!
//! A value counts as divergent only when it plainly follows from the thread's index, so doubt leads
//! to silence. From a branch on such a value both sides are followed until they meet.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::code::Code;
use crate::model::{DivergentBarrier, Hazards};
use crate::ptx::{Base, Body, Instruction, Op, Operand, Space, Special};

const STEPS_PER_BLOCK: usize = 200;
const BOTH: u8 = 0b11;

#[derive(Default)]
pub struct Divergence {
    pub barriers: Vec<DivergentBarrier>,
    /// Calls that some threads skip, each with the branch that does it.
    pub calls: FxHashMap<usize, usize>,
    pub gave_up: bool,
}

/// `bar.sync`, `bar.red` or `bar.arrive`, as against the barriers of warps and clusters.
pub fn is_named_barrier(instruction: &Instruction) -> bool {
    instruction.op() == Op::Barrier && !instruction.has("warp") && !instruction.has("cluster")
}

/// A barrier with no thread count, which waits for the whole block.
pub fn is_block_barrier(body: &Body, instruction: &Instruction) -> bool {
    is_named_barrier(instruction)
        && body.inputs(instruction).len() == 1 + usize::from(instruction.has("red"))
}

pub fn analyse(code: &Code) -> Divergence {
    let waits = |i: &Instruction| i.op() == Op::Call || is_block_barrier(code.body, i);
    let waiting: Vec<usize> =
        code.instructions().filter(|(_, i)| waits(i)).map(|(index, _)| index).collect();
    let decisions = if waiting.is_empty() { Vec::new() } else { divergent_decisions(code) };
    if decisions.is_empty() {
        return Divergence::default();
    }
    let steps = STEPS_PER_BLOCK * code.blocks.cfg.block_count() as usize;
    let mut walker = Walker { code, waiting, work_ahead: work_ahead(code), steps };
    let mut skipped = BTreeMap::new();
    // Of nested branches, the innermost is named.
    for decision in decisions {
        skipped.extend(walker.skipped_by(decision).into_iter().map(|index| (index, decision)));
    }
    let (calls, barriers): (Vec<_>, Vec<_>) =
        skipped.into_iter().partition(|&(index, _)| code.body.instructions[index].op() == Op::Call);
    let found = |(barrier, branch)| DivergentBarrier {
        barrier: code.site(barrier),
        branch: code.site(branch),
    };
    Divergence {
        barriers: barriers.into_iter().take(Hazards::MAX_EACH).map(found).collect(),
        calls: calls.into_iter().collect(),
        gave_up: walker.steps == 0,
    }
}

/// The branches, barriers and calls whose guard differs between threads.
fn divergent_decisions(code: &Code) -> Vec<usize> {
    let required = code.function.bounds.required_threads;
    let mut divergent = vec![false; code.body.registers.len()];
    let mut decisions = Vec::new();
    for (index, instruction) in code.instructions() {
        let differs = |operand: &Operand| match operand.base {
            Base::Register(register) => divergent[register as usize],
            Base::Special(Special::ThreadIndex(axis)) => {
                required.is_none_or(|block| block[usize::from(axis)] > 1)
            }
            Base::Special(special) => special == Special::PerThread,
            _ => false,
        };
        let is_decided = instruction.guard.is_some_and(|guard| divergent[guard.predicate as usize]);
        let result = match instruction.op() {
            Op::Branch | Op::Call | Op::Barrier => {
                decisions.extend(is_decided.then_some(index));
                false
            }
            // Threads exchange values through these, often to agree on one.
            Op::Shfl | Op::Vote | Op::Mbarrier | Op::Other => false,
            Op::Load if matches!(instruction.mnemonic.space, Space::Shared | Space::Local) => false,
            _ => code.body.inputs(instruction).iter().any(differs),
        };
        code.body.writes(instruction).for_each(|register| divergent[register as usize] = result);
    }
    decisions
}

fn is_work(instruction: &Instruction) -> bool {
    matches!(
        instruction.op(),
        Op::Store | Op::Atom | Op::Red | Op::Copy | Op::Call | Op::Barrier | Op::Texture
    )
}

/// For each block, whether it or one after it has an effect. A guard that returns at once has none.
fn work_ahead(code: &Code) -> Vec<bool> {
    let mut ahead = vec![false; code.blocks.cfg.block_count() as usize];
    let working = code
        .blocks
        .all()
        .filter(|(_, range)| code.body.instructions[range.clone()].iter().any(is_work));
    let mut pending: Vec<u32> = working.map(|(block, _)| block).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut ahead[block as usize], true) {
            pending.extend(code.blocks.cfg.predecessors(block));
        }
    }
    ahead
}

struct Walker<'c> {
    code: &'c Code<'c>,
    /// The barriers and calls, in order.
    waiting: Vec<usize>,
    work_ahead: Vec<bool>,
    steps: usize,
}

impl Walker<'_> {
    fn skipped_by(&mut self, decision: usize) -> Vec<usize> {
        let (blocks, instructions) = (&self.code.blocks, &self.code.body.instructions);
        let block = blocks.containing(decision);
        if !blocks.cfg.is_reachable(block) {
            return Vec::new();
        } else if instructions[decision].op() != Op::Branch {
            let goes_on =
                instructions[decision + 1..blocks.instructions(block).end].iter().any(is_work)
                    || blocks.cfg.successors(block).any(|next| self.work_ahead[next as usize]);
            return Vec::from_iter(
                (goes_on && self.waiting.binary_search(&decision).is_ok()).then_some(decision),
            );
        }
        let (sides, meet_for_work) = self.follow_sides(block);
        let barriers = sides
            .each_ref()
            .map(|side| side.iter().find(|&&index| instructions[index].op() == Op::Barrier));
        let is_fault = match barriers {
            // Unless it is `.aligned`, as `bar` always is, threads may meet at different instructions.
            [Some(&one), Some(_)] => {
                instructions[one].text.starts_with("bar.") || instructions[one].has("aligned")
            }
            _ => meet_for_work,
        };
        if is_fault { sides.concat() } else { Vec::new() }
    }

    /// The barriers and calls on each side alone, and whether the sides meet with work still to do.
    fn follow_sides(&mut self, start: u32) -> ([Vec<usize>; 2], bool) {
        let cfg = &self.code.blocks.cfg;
        let (mut alone, mut meet_for_work) = ([Vec::new(), Vec::new()], false);
        // By postorder, so that a block is taken after all that lead to it.
        let mut frontier = BTreeMap::new();
        let mut loops_closed = FxHashMap::default();
        let mut edges: Vec<(u32, u32, u8)> =
            cfg.successors(start).zip([1, 2]).map(|(to, side)| (start, to, side)).collect();
        loop {
            for (from, to, side) in edges.drain(..).filter(|edge| self.work_ahead[edge.1 as usize])
            {
                let sides = if cfg.postorder(to) < cfg.postorder(from) {
                    &mut frontier.entry(cfg.postorder(to)).or_insert((to, 0)).1
                } else {
                    loops_closed.entry(to).or_insert(0)
                };
                *sides |= side;
                meet_for_work |= *sides == BOTH;
            }
            let open = frontier
                .values()
                .fold(0, |all, &(_, sides)| all | if sides == BOTH { 0 } else { sides });
            let can_meet = meet_for_work
                || open == BOTH
                || !loops_closed.is_empty()
                || !alone.iter().all(Vec::is_empty);
            self.steps = self.steps.saturating_sub(frontier.len());
            if open == 0 || !can_meet || self.steps == 0 {
                return (alone, meet_for_work);
            }
            let Some((_, (block, sides))) = frontier.pop_last() else {
                return (alone, meet_for_work);
            };
            if sides != BOTH {
                let range = self.code.blocks.instructions(block);
                let [first, end] = [range.start, range.end]
                    .map(|at| self.waiting.partition_point(|&index| index < at));
                alone[usize::from(sides - 1)]
                    .extend(self.waiting[first..end].iter().take(Hazards::MAX_EACH));
            }
            edges.extend(cfg.successors(block).map(|to| (block, to, sides)));
        }
    }
}
