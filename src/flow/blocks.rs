//! Cuts a PTX body into basic blocks.

use std::ops::Range;

use super::Cfg;
use crate::ptx::{Base, Body, Instruction, LabelKind, Op};

/// In code order. None is empty, and one from which control leaves the function has no edge for it.
#[derive(Clone, Debug)]
pub struct Blocks {
    /// The first instruction of each, then the number of instructions.
    starts: Vec<u32>,
    pub cfg: Cfg,
}

impl Blocks {
    pub fn of(body: &Body) -> Self {
        let end = body.instructions.len() as u32;
        let mut starts = vec![0, end];
        let mut jumps = Vec::new();
        for (index, instruction) in (0..).zip(&body.instructions).filter(|(_, i)| ends_block(i)) {
            starts.push(index + 1);
            for target in targets(body, instruction) {
                starts.push(target);
                jumps.push((index, target));
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let falls = (0..).zip(&starts[1..]).filter_map(|(block, &next)| {
            let last = &body.instructions[next as usize - 1];
            (last.guard.is_some() || !ends_block(last)).then_some((block, block + 1))
        });
        let jumps = jumps
            .into_iter()
            .map(|(from, to)| (containing(&starts, from), containing(&starts, to)));
        let cfg = Cfg::new(starts.len() - 1, falls.chain(jumps));
        Self { starts, cfg }
    }

    /// `starts` holds the first instruction of each block, and then the number of instructions.
    pub fn new(starts: Vec<u32>, cfg: Cfg) -> Self {
        Self { starts, cfg }
    }

    pub fn instructions(&self, block: u32) -> Range<usize> {
        self.starts[block as usize] as usize..self.starts[block as usize + 1] as usize
    }

    /// Each block with its instructions.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = (u32, Range<usize>)> {
        (0..self.cfg.block_count()).map(|block| (block, self.instructions(block)))
    }

    pub fn containing(&self, instruction: usize) -> u32 {
        containing(&self.starts, instruction as u32)
    }
}

fn containing(starts: &[u32], instruction: u32) -> u32 {
    starts.partition_point(|&start| start <= instruction) as u32 - 1
}

fn ends_block(instruction: &Instruction) -> bool {
    matches!(instruction.op(), Op::Branch | Op::BranchTable | Op::Ret | Op::Exit | Op::Trap)
}

fn targets(body: &Body, instruction: &Instruction) -> impl Iterator<Item = u32> {
    let labels = match body.operands(instruction).last().map(|operand| &operand.base) {
        Some(Base::Label(label)) => match &body.labels[*label as usize].kind {
            LabelKind::Branches(labels) => labels.as_slice(),
            _ => std::slice::from_ref(label),
        },
        _ => &[],
    };
    labels.iter().filter_map(move |&label| match body.labels[label as usize].kind {
        LabelKind::Code(instruction) => Some(instruction),
        _ => None,
    })
}
