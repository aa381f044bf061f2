//! The control-flow graph of one routine.

use super::routines::Routine;
use crate::flow::{self, Cfg};
use crate::model::{BlockDetail, Detail};
use crate::sass::decode::Encoding;
use crate::sass::{Event, Function, Op};

pub struct Blocks {
    /// The offset of each block, and of the routine's end.
    starts: Vec<u32>,
    cfg: Cfg,
    encoding: Encoding,
}

impl Blocks {
    pub fn new(function: &Function, routine: &Routine, encoding: Encoding) -> Self {
        let mut jumps: Vec<(u32, u32)> = (function.jumps.iter())
            .map(|&(branch, target)| (branch, encoding.entry(target)))
            .filter(|(branch, target)| {
                routine.code.contains(branch) && routine.code.contains(target)
            })
            .collect();
        jumps.sort_unstable();
        let targets = |event: &Event| {
            let table = &jumps[jumps.partition_point(|jump| jump.0 < event.offset)..];
            let offset = event.offset;
            let table = table.iter().take_while(move |jump| jump.0 == offset).map(|jump| jump.1);
            routine.branch_target(&event.op).into_iter().chain(table)
        };
        let ends_block = |event: &&Event| {
            matches!(event.op, Op::Branch(_) | Op::Jump | Op::Return | Op::Exit)
                || routine.branch_target(&event.op).is_some()
        };
        let next = |event: &Event| encoding.entry(event.offset + encoding.instruction_bytes());

        let ends: Vec<&Event> = routine.events.iter().filter(ends_block).collect();
        let mut starts = vec![routine.code.start];
        starts.extend(ends.iter().flat_map(|event| targets(event).chain([next(event)])));
        starts.retain(|&start| start == routine.code.start || routine.code.contains(&start));
        starts.sort_unstable();
        starts.dedup();

        let count = starts.len() as u32;
        let block_of = |offset| block_of(&starts, offset) as u32;
        let mut successors: Vec<Vec<u32>> =
            (1..=count).map(|next| (next < count).then_some(next).into_iter().collect()).collect();
        for event in ends {
            let list = &mut successors[block_of(event.offset) as usize];
            // Where the table of a jump is not shown, the code after it is the best guess.
            let is_blind = event.op == Op::Jump && targets(event).next().is_none();
            list.retain(|_| event.is_conditional || is_blind);
            list.extend(targets(event).map(block_of));
            list.sort_unstable();
            list.dedup();
        }
        let edges = successors
            .iter()
            .zip(0..)
            .flat_map(|(list, from)| list.iter().map(move |&to| (from, to)));
        let cfg = Cfg::new(starts.len(), edges);
        starts.push(routine.code.end);
        Self { starts, cfg, encoding }
    }

    pub fn loop_depth_at(&self, offset: u32) -> u32 {
        self.cfg.loop_depth(block_of(&self.starts, offset) as u32)
    }

    /// The same blocks, by the numbers of their instructions. `None` if one starts inside an instruction.
    pub fn by_instruction(self) -> Option<flow::Blocks> {
        let (first, bytes) = (self.starts[0], self.encoding.instruction_bytes());
        let number = |&start: &u32| start.is_multiple_of(bytes).then(|| (start - first) / bytes);
        Some(flow::Blocks::new(self.starts.iter().map(number).collect::<Option<_>>()?, self.cfg))
    }

    pub fn detail(&self) -> Detail {
        let before = |offset: u32| self.encoding.instructions(offset.into());
        let block = |block: u32| {
            let mut successors: Vec<u32> = self.cfg.successors(block).collect();
            successors.sort_unstable();
            let (start, end) = (self.starts[block as usize], self.starts[block as usize + 1]);
            BlockDetail {
                name: format!("{start:#06x}"),
                line: None,
                instructions: (before(end) - before(start)) as u32,
                loop_depth: self.cfg.loop_depth(block),
                peak_pressure: None,
                successors,
            }
        };
        let blocks = (0..self.cfg.block_count()).map(block).collect();
        Detail { blocks, ..Detail::default() }
    }
}

fn block_of(starts: &[u32], offset: u32) -> usize {
    starts.partition_point(|&start| start <= offset).saturating_sub(1)
}
