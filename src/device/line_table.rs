//! Adds up instructions by the line that they were compiled from.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Line, Spot};

/// How many of the lines that hold values at the peak are kept.
const MAX_VALUES: usize = 6;

/// What tells one line from another: its file, its number, and in a binary its offset.
pub type LineKey = (Arc<str>, Option<u32>, Option<u32>);

pub fn key(spot: &Spot) -> LineKey {
    let shown = spot.location.shown();
    (shown.file.clone(), shown.start().map(|start| start.line), spot.offset)
}

#[derive(Default)]
pub struct LineTable {
    pub lines: Vec<Line>,
    positions: FxHashMap<LineKey, usize>,
}

impl LineTable {
    pub fn add(&mut self, line: Line) {
        let position = *self.positions.entry(key(&line.spot)).or_insert(self.lines.len());
        let Some(known) = self.lines.get_mut(position) else { return self.lines.push(line) };
        known.instructions += line.instructions;
        known.registers = known.registers.max(line.registers);
        known.loop_depth = known.loop_depth.max(line.loop_depth);
        if let Some(spills) = line.spills {
            known.spills.get_or_insert_default().add(spills);
        }
        for kind in line.accesses {
            if !known.accesses.contains(&kind) {
                known.accesses.push(kind);
            }
        }
    }
}

/// Registers by the line that wrote them, the most first.
pub fn by_writer(registers: impl Iterator<Item = (Spot, u32)>) -> Vec<(Spot, u32)> {
    let mut sums = FxHashMap::<LineKey, (Spot, u32)>::default();
    for (spot, count) in registers {
        sums.entry(key(&spot)).or_insert((spot, 0)).1 += count;
    }
    let mut sums: Vec<_> = sums.into_values().collect();
    sums.sort_by_key(|(spot, count)| (Reverse(*count), key(spot)));
    sums.truncate(MAX_VALUES);
    sums
}
