//! The bytes of its buffers that a replayed launch is certain to use.

use std::collections::BTreeMap;
use std::ops::Range;

use super::addresses::Targets;
use super::frame::Frame;
use super::run::Run;
use crate::block::Basis;
use crate::model::Memory;
use crate::ptx::{Flag, Instruction, Op};

/// No more ranges of one buffer are told apart.
const MAX_RANGES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Used {
    pub buffer: u32,
    pub bytes: Range<i64>,
    pub is_write: bool,
}

#[derive(Default)]
pub struct Footprint {
    /// By buffer and whether it is written: the start and end of ranges that do not touch.
    ranges: BTreeMap<(u32, bool), BTreeMap<i64, i64>>,
    /// It may order its accesses with other work by flags in memory.
    pub may_signal: bool,
}

impl Footprint {
    fn add(&mut self, buffer: u32, is_write: bool, Range { mut start, mut end }: Range<i64>) {
        let ranges = self.ranges.entry((buffer, is_write)).or_default();
        while let Some((&other, &its_end)) =
            ranges.range(..=end).next_back().filter(|it| *it.1 >= start)
        {
            ranges.remove(&other);
            (start, end) = (start.min(other), end.max(its_end));
        }
        if ranges.len() < MAX_RANGES {
            ranges.insert(start, end);
        }
    }

    /// The first and last range of each buffer, which is where other work would meet it.
    pub fn ends(self) -> Vec<Used> {
        let each = self.ranges.into_iter().filter(|_| !self.may_signal).flat_map(
            |((buffer, is_write), mut ranges)| {
                let ends = [ranges.pop_first(), ranges.pop_last()].into_iter().flatten();
                ends.map(move |(start, end)| Used { buffer, bytes: start..end, is_write })
            },
        );
        each.collect()
    }
}

impl<'r> Run<'r> {
    pub fn add_to_footprint(
        &self,
        footprint: &mut Footprint,
        frame: &Frame<'r>,
        instruction: &Instruction,
        targets: &Targets,
    ) {
        let (op, paths) = (instruction.op(), self.machine.paths());
        let is_flag = match op {
            Op::Atom => {
                instruction.has("exch")
                    || frame.results(instruction).iter().any(|it| frame.plan.is_read(*it))
            }
            Op::Red => instruction.has("release"),
            _ => instruction.mnemonic.is(Flag::Ordered),
        };
        for (step, access) in targets {
            let region = self.machine.describe(access.region);
            footprint.may_signal |= is_flag && region.memory == Memory::Global;
            let is_certain =
                paths.basis(step.path).max(access.offset.basis()).max(paths.assumed) == Basis::Own;
            let Some(buffer) = region.parameter.filter(|_| is_certain) else { continue };
            // Atomics count as reads: they go together, and with a copy that watches them.
            for offset in step.threads.iter().filter_map(|thread| access.offset.get(thread)) {
                footprint.add(
                    buffer,
                    op == Op::Store,
                    offset..offset.saturating_add(access.bytes.into()),
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_merge_and_gaps_stay() {
        let mut footprint = Footprint::default();
        for start in [8, 0, 4, 100, 40, 104] {
            footprint.add(0, true, start..start + 4);
        }
        let ranges: Vec<_> = footprint.ends().into_iter().map(|it| it.bytes).collect();
        assert_eq!(ranges, [0..12, 100..108]);
    }
}
