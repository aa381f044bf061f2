//! Innermost loops that count, and what ptxas does with them.

use std::ops::Range;

use super::class::Class;
use super::lifetimes::Lifetimes;
use super::lower::{Lowered, Motion, Step};
use crate::device::code::Code;
use crate::ptx::{Body, Op, RegisterId};

const MAX_BLOCKS: u32 = 12;
/// How far above a loop its counter's first value is looked for.
const MAX_LOOK_BACK: usize = 200;
/// A loop that waits for global memory is unrolled up to this size, with each such load counted
/// as several instructions. Any other must be much smaller.
const MAX_UNROLLED_SIZE: u32 = 69;
const HALF_INSTRUCTIONS_PER_LOAD: u32 = 5;
const MAX_UNROLLED_ARITHMETIC: u32 = 20;
/// A loop with a constant count is unrolled whole up to this size in all.
const MAX_FLATTENED_SIZE: u32 = 700;
const MAX_FLATTENED_WITHOUT_LOADS: u32 = 5000;
const MAX_PAIRED_TRIPS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Constant(u32),
    /// It depends on this register.
    Of(RegisterId),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unrolling {
    None,
    /// Four at a time, and then copies for the trips that are left.
    Partial,
    /// A short, even count of a body with branches.
    Twice,
    Whole(u32),
}

#[derive(Clone, Debug)]
pub struct CountedLoop {
    pub blocks: Range<u32>,
    pub instructions: Range<usize>,
    pub steps: Range<usize>,
    pub count: Count,
    pub unrolling: Unrolling,
}

/// In code order.
pub fn counted_loops(code: &Code, lowered: &Lowered, lifetimes: &Lifetimes) -> Vec<CountedLoop> {
    let cfg = &code.blocks.cfg;
    let found =
        (0..cfg.block_count()).filter(|&block| cfg.loop_depth(block) > 0).filter_map(|latch| {
            let header =
                cfg.successors(latch).find(|&to| to <= latch && latch - to < MAX_BLOCKS)?;
            let blocks = header..latch + 1;
            let mut exits = blocks
                .clone()
                .filter(|&block| cfg.successors(block).any(|to| !blocks.contains(&to)));
            let (Some(exit), None) = (exits.next(), exits.next()) else { return None };
            if blocks.clone().any(|block| cfg.loop_depth(block) != cfg.loop_depth(latch)) {
                return None;
            }
            let instructions =
                code.blocks.instructions(header).start..code.blocks.instructions(latch).end;
            let steps = lifetimes.steps[header as usize].start..lifetimes.steps[latch as usize].end;
            let counter = Counter {
                body: code.body,
                lowered,
                steps: steps.clone(),
                start: instructions.start,
            };
            let count =
                counter.count(lowered.steps[lifetimes.steps[exit as usize].clone()].last()?)?;

            let pragmas = &code.body.no_unroll;
            let pragma =
                pragmas.get(pragmas.partition_point(|&at| (at as usize) < instructions.start));
            let is_forbidden =
                code.module.is_debug || pragma.is_some_and(|&at| (at as usize) < instructions.end);
            let unrolling = match count {
                _ if is_forbidden || exit != latch => Unrolling::None,
                _ if header == latch => {
                    unrolling(&lowered.steps[steps.clone()], instructions.len() as u32, count)
                }
                Count::Constant(trips) if trips <= MAX_PAIRED_TRIPS && trips % 2 == 0 => {
                    Unrolling::Twice
                }
                _ => Unrolling::None,
            };
            Some(CountedLoop { blocks, instructions, steps, count, unrolling })
        });
    found.collect()
}

fn unrolling(steps: &[Step], size: u32, count: Count) -> Unrolling {
    let loads = steps
        .iter()
        .any(|step| step.cost.class == Class::Atomic || matches!(step.motion, Motion::Load(_)));
    if let Count::Constant(trips) = count
        && trips.saturating_mul(size)
            <= if loads { MAX_FLATTENED_SIZE } else { MAX_FLATTENED_WITHOUT_LOADS }
    {
        return Unrolling::Whole(trips.max(1));
    }
    let waits = |step: &&Step| {
        step.cost.class == Class::AsyncCopy
            || matches!(step.motion, Motion::Load(memory) if memory.is_far())
    };
    let fits = match steps.iter().filter(waits).count() as u32 {
        0 => size <= MAX_UNROLLED_ARITHMETIC,
        loads => size + loads * HALF_INSTRUCTIONS_PER_LOAD / 2 <= MAX_UNROLLED_SIZE,
    };
    let calls = steps.iter().any(|step| step.op == Op::Call || step.cost.routine.is_some());
    if fits && !calls { Unrolling::Partial } else { Unrolling::None }
}

struct Counter<'a> {
    body: &'a Body<'a>,
    lowered: &'a Lowered,
    steps: Range<usize>,
    /// The loop's first instruction.
    start: usize,
}

impl Counter<'_> {
    /// `None` unless the branch tests a counter with a constant stride against a fixed bound.
    fn count(&self, branch: &Step) -> Option<Count> {
        let test =
            self.writer(branch.input_slots().next_back()?).filter(|step| step.op == Op::Setp)?;
        let mut changing = test.input_slots().filter_map(|slot| self.writer(slot));
        let (Some(mut advance), None) = (changing.next(), changing.next()) else { return None };
        while matches!(advance.op, Op::Mov | Op::Cvt) {
            let earlier = self.writer(advance.input_slots().next()?)?;
            advance = Some(earlier).filter(|earlier| earlier.instruction < advance.instruction)?;
        }
        let counter = advance.input_slots().next()?;
        let is_carried =
            self.lowered.value_at(counter).writes > 1 || self.writer(counter)?.op == Op::Mov;
        if !(matches!(advance.op, Op::Add | Op::Sub) && advance.has_literal && is_carried) {
            return None;
        }
        if let Some(bound) = test.input_slots().find(|&slot| self.writer(slot).is_none()) {
            return Some(Count::Of(self.lowered.operands[bound]));
        }
        Some(match self.first_value(self.lowered.operands[counter]) {
            Ok(first) => self.trips(first, test, advance).map_or(Count::Unknown, Count::Constant),
            Err(register) => Count::Of(register),
        })
    }

    /// The step in the loop that writes an operand.
    fn writer(&self, slot: usize) -> Option<&Step> {
        let step = self.lowered.value_at(slot).step as usize;
        self.steps.contains(&step).then(|| &self.lowered.steps[step])
    }

    /// The literal that was last copied to `register` above the loop, or else what was.
    fn first_value(&self, mut register: RegisterId) -> Result<i64, RegisterId> {
        for instruction in self.body.instructions[..self.start].iter().rev().take(MAX_LOOK_BACK) {
            if self.body.writes(instruction).any(|written| written == register) {
                let (Op::Mov, [from]) = (instruction.op(), self.body.inputs(instruction)) else {
                    break;
                };
                let Some(earlier) = from.register() else { return from.integer().ok_or(register) };
                register = earlier;
            }
        }
        Err(register)
    }

    fn trips(&self, first: i64, test: &Step, advance: &Step) -> Option<u32> {
        let literal = |step: &Step| {
            self.body.inputs(&self.body.instructions[step.instruction as usize]).last()?.integer()
        };
        literal(test)?
            .abs_diff(first)
            .checked_div(literal(advance)?.unsigned_abs())?
            .try_into()
            .ok()
    }
}
