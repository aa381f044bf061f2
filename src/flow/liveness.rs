//! Where each register is live, in PTX or in machine code.
//!
//! Registers that cross blocks are solved 64 at a time, visiting only the blocks where one of them
//! is live. No set is stored for any block, only the changes from one block to the next.

use std::collections::BinaryHeap;

use super::Blocks;
use crate::ptx::{Body, RegisterId};

const NONE: u32 = u32::MAX;
/// Past this much work, which takes thousands of values live over thousands of blocks, ranges are
/// widened instead, so that time stays linear.
const STEPS_PER_INSTRUCTION: usize = 4;
const FREE_STEPS: usize = 1 << 18;

/// The registers that each instruction of a function touches.
pub trait Operands {
    fn instruction_count(&self) -> usize;
    fn register_count(&self) -> usize;
    fn read_by(&self, instruction: usize) -> impl Iterator<Item = RegisterId>;
    fn written_by(&self, instruction: usize) -> impl Iterator<Item = RegisterId>;
    /// Those whose old value it ends. A guarded write ends none.
    fn killed_by(&self, instruction: usize) -> impl Iterator<Item = RegisterId>;
}

impl Operands for Body<'_> {
    fn instruction_count(&self) -> usize {
        self.instructions.len()
    }

    fn register_count(&self) -> usize {
        self.registers.len()
    }

    fn read_by(&self, instruction: usize) -> impl Iterator<Item = RegisterId> {
        self.reads(&self.instructions[instruction])
    }

    fn written_by(&self, instruction: usize) -> impl Iterator<Item = RegisterId> {
        self.writes(&self.instructions[instruction])
    }

    fn killed_by(&self, instruction: usize) -> impl Iterator<Item = RegisterId> {
        self.kills(&self.instructions[instruction])
    }
}

/// The register is live after each instruction of `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveRange {
    pub register: RegisterId,
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Debug)]
pub struct Liveness {
    /// Those of one register do not overlap.
    pub ranges: Vec<LiveRange>,
    instructions: usize,
}

impl Liveness {
    pub fn of(body: &impl Operands, blocks: &Blocks) -> Self {
        Self::within(FREE_STEPS + STEPS_PER_INSTRUCTION * body.instruction_count(), body, blocks)
    }

    pub(super) fn within(steps: usize, body: &impl Operands, blocks: &Blocks) -> Self {
        let crossing = Crossing::of(body, blocks);
        let ranges = match crossing.changes(blocks, steps) {
            Some(changes) => exact_ranges(body, blocks, changes),
            None => widened_ranges(body, blocks, &crossing),
        };
        Self { ranges, instructions: body.instruction_count() }
    }

    /// For each instruction, the sum of the weights of the registers live after it.
    pub fn pressure(&self, weight: impl Fn(RegisterId) -> u32) -> Vec<u32> {
        let mut pressure = vec![0_u32; self.instructions + 1];
        for range in &self.ranges {
            let weight = weight(range.register);
            pressure[range.start as usize] = pressure[range.start as usize].wrapping_add(weight);
            pressure[range.end as usize] = pressure[range.end as usize].wrapping_sub(weight);
        }
        pressure.pop();
        pressure.iter_mut().fold(0, |before: u32, change| {
            *change = before.wrapping_add(*change);
            *change
        });
        pressure
    }

    pub fn live_after(&self, instruction: u32) -> impl Iterator<Item = RegisterId> {
        let covers = move |range: &&LiveRange| (range.start..range.end).contains(&instruction);
        self.ranges.iter().filter(covers).map(|range| range.register)
    }
}

/// The registers that some block reads before it writes them.
struct Crossing {
    registers: Vec<RegisterId>,
    /// For each 64 of them: a block, the register's bit, and whether it is read (or else killed).
    events: Vec<Vec<(u32, u8, bool)>>,
}

impl Crossing {
    fn of(body: &impl Operands, blocks: &Blocks) -> Self {
        let mut crossing = Self { registers: Vec::new(), events: Vec::new() };
        if blocks.cfg.block_count() == 1 && blocks.cfg.successors(0).next().is_none() {
            return crossing;
        }
        let mut numbers = vec![NONE; body.register_count()];
        let mut seen_in = numbers.clone();
        let mut kills = Vec::with_capacity(body.register_count());
        for (block, range) in blocks.all() {
            for instruction in range {
                for register in body.read_by(instruction) {
                    if std::mem::replace(&mut seen_in[register as usize], block) != block {
                        let number = &mut numbers[register as usize];
                        if *number == NONE {
                            *number = crossing.add(register);
                        }
                        crossing.record(*number, block, true);
                    }
                }
                for register in body.killed_by(instruction) {
                    seen_in[register as usize] = block;
                    kills.push((register, block));
                }
            }
        }
        for (register, block) in kills.into_iter().filter(|kill| numbers[kill.0 as usize] != NONE) {
            crossing.record(numbers[register as usize], block, false);
        }
        crossing
    }

    fn add(&mut self, register: RegisterId) -> u32 {
        self.registers.push(register);
        self.events.resize_with(self.registers.len().div_ceil(64), Vec::new);
        self.registers.len() as u32 - 1
    }

    fn record(&mut self, number: u32, block: u32, is_read: bool) {
        self.events[number as usize / 64].push((block, (number % 64) as u8, is_read));
    }

    /// Each block with the registers that are live out of it or into the next, but not both.
    fn changes(&self, blocks: &Blocks, mut steps: usize) -> Option<Vec<(u32, RegisterId)>> {
        #[derive(Clone, Copy, Default)]
        struct Bits {
            live_in: u64,
            live_out: u64,
            killed: u64,
            is_queued: bool,
        }
        let mut bits = vec![Bits::default(); blocks.cfg.block_count() as usize + 1];
        let (mut changes, mut touched, mut queue) = (Vec::new(), Vec::new(), BinaryHeap::new());
        for (events, registers) in self.events.iter().zip(self.registers.chunks(64)) {
            for &(block, bit, is_read) in events {
                let at = &mut bits[block as usize];
                *(if is_read { &mut at.live_in } else { &mut at.killed }) |= 1 << bit;
                if is_read && !std::mem::replace(&mut at.is_queued, true) {
                    queue.push(block);
                }
            }
            while let Some(block) = queue.pop() {
                bits[block as usize].is_queued = false;
                let live = bits[block as usize].live_in;
                touched.extend(block.checked_sub(1));
                for before in blocks.cfg.predecessors(block) {
                    steps = steps.checked_sub(1)?;
                    let at = &mut bits[before as usize];
                    touched.extend((at.live_out == 0).then_some(before));
                    at.live_out |= live;
                    let added = live & !at.killed & !at.live_in;
                    at.live_in |= added;
                    if added != 0 && !std::mem::replace(&mut at.is_queued, true) {
                        queue.push(before);
                    }
                }
            }
            for block in touched.drain(..) {
                let live_out = std::mem::take(&mut bits[block as usize].live_out);
                let mut changed = live_out ^ std::mem::take(&mut bits[block as usize + 1].live_in);
                steps = steps.checked_sub(changed.count_ones() as usize / 4)?;
                while changed != 0 {
                    changes.push((block, registers[changed.trailing_zeros() as usize]));
                    changed &= changed - 1;
                }
            }
            events.iter().for_each(|event| bits[event.0 as usize].killed = 0);
            bits[0].live_in = 0;
        }
        Some(changes)
    }
}

/// One walk from the last instruction to the first.
fn exact_ranges(
    body: &impl Operands,
    blocks: &Blocks,
    mut changes: Vec<(u32, RegisterId)>,
) -> Vec<LiveRange> {
    changes.sort_unstable();
    let mut ranges = Vec::with_capacity(body.register_count());
    let mut ends = vec![NONE; body.register_count()];
    let mut close = |register: RegisterId, start: usize, ends: &mut [u32]| {
        let (start, end) = (start as u32, std::mem::replace(&mut ends[register as usize], NONE));
        if end != NONE && start < end {
            ranges.push(LiveRange { register, start, end });
        }
    };
    for (block, range) in blocks.all().rev() {
        while let Some((_, register)) = changes.pop_if(|change| change.0 == block) {
            match ends[register as usize] {
                NONE => ends[register as usize] = range.end as u32,
                _ => close(register, range.end, &mut ends),
            }
        }
        for index in range.rev() {
            body.killed_by(index).for_each(|register| close(register, index, &mut ends));
            for register in body.read_by(index) {
                if ends[register as usize] == NONE {
                    ends[register as usize] = index as u32;
                }
            }
        }
    }
    (0..ends.len() as u32).for_each(|register| close(register, 0, &mut ends));
    ranges
}

/// From each register's first mention to its last; for one that crosses blocks, out to the ends of
/// the backward jumps that span those.
fn widened_ranges(body: &impl Operands, blocks: &Blocks, crossing: &Crossing) -> Vec<LiveRange> {
    let mut ranges: Vec<LiveRange> = (0..body.register_count() as u32)
        .map(|register| LiveRange { register, start: NONE, end: 0 })
        .collect();
    for (index, instruction) in (0..).zip(0..body.instruction_count()) {
        for register in body.read_by(instruction).chain(body.written_by(instruction)) {
            let range = &mut ranges[register as usize];
            (range.start, range.end) = (range.start.min(index), index);
        }
    }
    let spans = backward_spans(blocks);
    let around =
        |at: u32| spans.get(spans.partition_point(|span| span.1 <= at)).filter(|span| span.0 <= at);
    for &register in &crossing.registers {
        let range = &mut ranges[register as usize];
        range.start = around(range.start).map_or(range.start, |span| span.0);
        range.end = around(range.end).map_or(range.end, |span| span.1);
    }
    ranges.retain(|range| range.start < range.end);
    ranges
}

/// The stretches of instructions that backward jumps cover, merged where they overlap.
fn backward_spans(blocks: &Blocks) -> Vec<(u32, u32)> {
    let mut spans: Vec<(u32, u32)> = Vec::new();
    for (block, range) in blocks.all() {
        if let Some(target) = blocks.cfg.successors(block).filter(|&target| target <= block).min() {
            let mut start = blocks.instructions(target).start as u32;
            while let Some(earlier) = spans.pop_if(|earlier| earlier.1 > start) {
                start = start.min(earlier.0);
            }
            spans.push((start, range.end as u32));
        }
    }
    spans
}
