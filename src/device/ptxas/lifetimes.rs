//! Names each write within its block, and says which of those values outlive the block.

use std::ops::Range;

use super::class::Class;
use super::coalesce::{NONE, VariableId};
use super::fold::{Folded, Source, Step, Value};
use crate::flow::{Blocks, Liveness, Operands};

/// A value is named by the slot in [`Folded::operands`] where it first appears in its block.
pub struct Lifetimes {
    /// By slot.
    value: Vec<u32>,
    /// By value: it is still needed after its block.
    pub escapes: Vec<bool>,
    /// By block.
    pub steps: Vec<Range<usize>>,
    pub bytes_at_entry: Vec<u32>,
    pub kinds: KindPeaks,
}

/// The most words of each kind that are live at once, in the written order.
#[derive(Clone, Copy, Debug, Default)]
pub struct KindPeaks {
    pub predicates: u32,
    pub uniform: u32,
    /// What cannot be computed again from the thread's index.
    pub data: u32,
    pub wide: u32,
}

/// A variable's part in one block.
#[derive(Clone, Copy)]
struct Mention {
    block: u32,
    /// Its value at the end of the block.
    last: u32,
    is_read_first: bool,
    is_written: bool,
}

/// The steps at the places of their instructions, which is how the blocks count.
struct Placed<'a> {
    folded: &'a Folded,
    steps: Vec<Option<&'a Step>>,
}

impl Placed<'_> {
    fn variables(
        &self,
        instruction: usize,
        slots: fn(&Step) -> Range<usize>,
    ) -> impl Iterator<Item = VariableId> {
        self.folded.operands[self.steps[instruction].map_or(0..0, slots)].iter().copied()
    }
}

impl Operands for Placed<'_> {
    fn instruction_count(&self) -> usize {
        self.steps.len()
    }

    fn register_count(&self) -> usize {
        self.folded.values.len()
    }

    fn read_by(&self, instruction: usize) -> impl Iterator<Item = VariableId> {
        self.variables(instruction, Step::input_slots).filter(|&it| self.folded.value(it).bytes > 0)
    }

    fn written_by(&self, instruction: usize) -> impl Iterator<Item = VariableId> {
        self.variables(instruction, Step::result_slots)
    }

    /// A guarded step has the old value among its inputs.
    fn killed_by(&self, instruction: usize) -> impl Iterator<Item = VariableId> {
        self.written_by(instruction)
    }
}

impl Lifetimes {
    pub fn of(folded: &Folded, blocks: &Blocks) -> Self {
        let instructions = blocks.all().next_back().map_or(0, |(_, range)| range.end);
        let mut placed = Placed { folded, steps: vec![None; instructions] };
        folded.steps.iter().for_each(|step| placed.steps[step.instruction as usize] = Some(step));
        let liveness = Liveness::of(&placed, blocks);
        let bytes = liveness.pressure(|variable| folded.value(variable).bytes.into());
        let at_exits = AtExits::of(&liveness, blocks, folded.values.len());
        let mut this = Self {
            value: vec![0; folded.operands.len()],
            escapes: vec![false; folded.operands.len()],
            steps: Vec::new(),
            bytes_at_entry: Vec::new(),
            kinds: KindPeaks::of(folded, &liveness),
        };
        let unmentioned = Mention { block: NONE, last: 0, is_read_first: false, is_written: false };
        let (mut mentions, mut mentioned) = (vec![unmentioned; folded.values.len()], Vec::new());
        for (block, range) in blocks.all() {
            let start = this.steps.last().map_or(0, |before| before.end);
            let steps = start..start + placed.steps[range.clone()].iter().flatten().count();
            for step in &folded.steps[steps.clone()] {
                for slot in step.input_slots().chain(step.result_slots()) {
                    let (variable, writes) =
                        (folded.operands[slot], slot < step.input_slots().start);
                    let mention = &mut mentions[variable as usize];
                    if mention.block != block {
                        *mention = Mention {
                            block,
                            last: slot as u32,
                            is_read_first: !writes,
                            is_written: false,
                        };
                        mentioned.push(variable);
                    }
                    if writes {
                        (mention.last, mention.is_written) = (slot as u32, true);
                    }
                    this.value[slot] = mention.last;
                }
            }
            let (mut read, mut made) = (bytes[range.end - 1], 0);
            for variable in mentioned.drain(..) {
                let (mention, size) =
                    (mentions[variable as usize], u32::from(folded.value(variable).bytes));
                let escapes = at_exits.holds(variable, range.end as u32 - 1);
                this.escapes[mention.last as usize] = escapes;
                made += if escapes && mention.is_written { size } else { 0 };
                read += if mention.is_read_first && (mention.is_written || !escapes) {
                    size
                } else {
                    0
                };
            }
            this.steps.push(steps);
            this.bytes_at_entry.push(read.saturating_sub(made));
        }
        // A value that is copied for the next trip of a loop shares its register with the copy.
        for step in folded.steps.iter().filter(|step| step.cost.class == Class::Copy) {
            if let (Some(to), Some(from)) = (step.result_slots().next(), this.base(step))
                && this.escapes[to]
            {
                this.escapes[from] = false;
            }
        }
        this
    }

    pub fn value(&self, slot: usize) -> usize {
        self.value[slot] as usize
    }

    /// The value that a load or store takes its address from.
    pub fn base(&self, step: &Step) -> Option<usize> {
        step.input_slots().next().map(|slot| self.value(slot))
    }
}

/// The live ranges that pass the end of a block, by variable and start.
struct AtExits {
    ranges: Vec<(VariableId, u32, u32)>,
    has_any: Vec<bool>,
}

impl AtExits {
    fn of(liveness: &Liveness, blocks: &Blocks, variables: usize) -> Self {
        let mut block_ends = Vec::new();
        blocks.all().for_each(|(_, range)| block_ends.resize(range.end, range.end as u32));
        let crossing = liveness.ranges.iter().filter(|it| it.end >= block_ends[it.start as usize]);
        let mut ranges: Vec<_> = crossing.map(|it| (it.register, it.start, it.end)).collect();
        ranges.sort_unstable();
        let mut has_any = vec![false; variables];
        ranges.iter().for_each(|range| has_any[range.0 as usize] = true);
        Self { ranges, has_any }
    }

    fn holds(&self, variable: VariableId, last: u32) -> bool {
        self.has_any[variable as usize] && {
            let after = self.ranges.partition_point(|it| (it.0, it.1) <= (variable, last));
            self.ranges[..after].last().is_some_and(|it| it.0 == variable && last < it.2)
        }
    }
}

impl KindPeaks {
    fn of(folded: &Folded, liveness: &Liveness) -> Self {
        let peak = |words: fn(&Value) -> u8| {
            liveness.pressure(|it| words(folded.value(it)).into()).into_iter().max().unwrap_or(0)
        };
        Self {
            predicates: peak(|it| (it.words == 0).into()),
            uniform: peak(|it| if it.source == Source::Uniform { it.words } else { 0 }),
            data: peak(|it| if it.source == Source::Data { it.bytes / 4 } else { 0 }),
            wide: peak(|it| if it.bytes == 8 { 2 } else { 0 }),
        }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            predicates: self.predicates.max(other.predicates),
            uniform: self.uniform.max(other.uniform),
            data: self.data.max(other.data),
            wide: self.wide.max(other.wide),
        }
    }
}
