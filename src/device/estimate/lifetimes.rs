//! Gives each write a value of its own, and finds the values that outlive their block.
//!
//! This is liveness on the folded code, where the PTX's own registers no longer are the values.

use std::ops::Range;

use super::class::Class;
use super::lower::{Lowered, NONE, Step};
use crate::flow::{Blocks, Cfg};

/// Tracing stops when the blocks hold more values than this on average: all of them would spill.
const MAX_MEAN_LIVE: usize = 512;

/// A value is named by the slot in [`Lowered::operands`] where it first appears in its block.
pub struct Lifetimes {
    /// By slot.
    value: Vec<u32>,
    /// By value: it is still needed after its block.
    pub escapes: Vec<bool>,
    /// By block.
    pub steps: Vec<Range<usize>>,
    pub bytes_at_entry: Vec<u32>,
}

/// A register's part in one block.
struct Mention {
    block: u32,
    /// Its value at the end of the block.
    last: u32,
    is_read_first: bool,
    is_written: bool,
    /// The register's mention in an earlier block.
    previous: u32,
}

impl Lifetimes {
    pub fn of(code: &Lowered, flow: &Blocks) -> Self {
        let blocks = flow.cfg.block_count() as usize;
        let mut this = Self {
            value: vec![0; code.operands.len()],
            escapes: vec![false; code.operands.len()],
            steps: Vec::with_capacity(blocks),
            bytes_at_entry: vec![0; blocks],
        };
        let mut latest = vec![NONE; code.values.len()];
        let mut mentions: Vec<Mention> = Vec::with_capacity(code.values.len() * 3 / 2);
        let mut shared = Vec::new();
        let mut next = 0;
        for (block, range) in flow.all() {
            let start = next;
            while let Some(step) =
                code.steps.get(next).filter(|step| (step.instruction as usize) < range.end)
            {
                for slot in step.input_slots().chain(step.result_slots()) {
                    let register = code.operands[slot] as usize;
                    let writes = slot < step.input_slots().start;
                    let previous = latest[register];
                    if mentions.get(previous as usize).is_none_or(|mention| mention.block != block)
                    {
                        latest[register] = mentions.len() as u32;
                        mentions.push(Mention {
                            block,
                            last: slot as u32,
                            is_read_first: !writes,
                            is_written: false,
                            previous,
                        });
                        if !writes && code.values[register].bytes > 0 {
                            shared.push(register);
                        }
                    }
                    let mention = &mut mentions[latest[register] as usize];
                    if writes {
                        (mention.last, mention.is_written) = (slot as u32, true);
                    }
                    this.value[slot] = mention.last;
                }
                next += 1;
            }
            this.steps.push(start..next);
        }
        this.trace(code, &flow.cfg, &shared, &mut latest, &mentions);
        // A value that is copied for the next trip of a loop shares its register with the copy.
        for step in code.steps.iter().filter(|step| step.cost.class == Class::Copy) {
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

    /// Walks back from the reads of each register to its writes.
    fn trace(
        &mut self,
        code: &Lowered,
        cfg: &Cfg,
        shared: &[usize],
        latest: &mut [u32],
        mentions: &[Mention],
    ) {
        let mut budget = MAX_MEAN_LIVE * self.steps.len().min(1 << 14);
        let mut live_in = vec![usize::MAX; self.steps.len()];
        let mut mentioned = vec![(usize::MAX, 0); self.steps.len()];
        let mut pending = Vec::new();
        for &register in shared {
            let mut link = std::mem::replace(&mut latest[register], NONE);
            while let Some(mention) = mentions.get(link as usize) {
                mentioned[mention.block as usize] = (register, link);
                if mention.is_read_first {
                    live_in[mention.block as usize] = register;
                    pending.push(mention.block);
                }
                link = mention.previous;
            }
            let bytes = u32::from(code.values[register].bytes);
            while let Some(block) = pending.pop() {
                self.bytes_at_entry[block as usize] += bytes;
                for before in cfg.predecessors(block) {
                    let Some(rest) = budget.checked_sub(1) else { return };
                    budget = rest;
                    let (owner, link) = mentioned[before as usize];
                    if owner == register {
                        let mention = &mentions[link as usize];
                        self.escapes[mention.last as usize] = true;
                        if mention.is_written {
                            continue;
                        }
                    }
                    if std::mem::replace(&mut live_in[before as usize], register) != register {
                        pending.push(before);
                    }
                }
            }
        }
    }
}
