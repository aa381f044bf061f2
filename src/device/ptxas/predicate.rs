//! Turns short branches into guards, which joins their blocks into one that can be reordered.

use crate::device::code::Code;
use crate::flow::{Blocks, Cfg};
use crate::ptx::Op;

/// The most instructions on all sides of a branch that goes. Probe `guarded_size` gives 8 for one side
/// that does not fold. In a sweep 12 is 0.1 better than either 8 or 20.
const MAX_GUARDED: usize = 12;
/// It bounds the work here. So few instructions hardly fill more blocks.
const MAX_BLOCKS: u32 = 8;

pub struct Regions {
    /// The blocks that are left.
    pub blocks: Blocks,
    /// By instruction: it stood on one side of a branch that is gone.
    pub is_guarded: Vec<bool>,
}

impl Regions {
    pub fn of(code: &Code) -> Self {
        let (cfg, count) = (&code.blocks.cfg, code.blocks.cfg.block_count());
        let mut is_guarded = vec![false; code.body.instructions.len()];
        let (mut starts, mut region_of) = (Vec::new(), Vec::with_capacity(count as usize));
        let mut joined_until = None;
        for block in 0..count {
            if joined_until < Some(block) {
                starts.push(code.blocks.instructions(block).start as u32);
            }
            region_of.push(starts.len() as u32 - 1);
            if joined_until <= Some(block)
                && let Some(join) = short_branch(code, block)
            {
                joined_until = Some(join);
                is_guarded
                    [code.blocks.instructions(block).end - 1..code.blocks.instructions(join).start]
                    .fill(true);
            }
        }
        let edges = (0..count).flat_map(|from| cfg.successors(from).map(move |to| (from, to)));
        let region = |block: u32| region_of[block as usize];
        let left = edges.filter(|&(from, to)| to <= from || region(from) != region(to));
        let cfg = Cfg::new(starts.len(), left.map(|(from, to)| (region(from), region(to))));
        starts.push(is_guarded.len() as u32);
        Self { blocks: Blocks::new(starts, cfg), is_guarded }
    }
}

/// The block where the sides of this block's branch meet, if they are short and lie in between.
fn short_branch(code: &Code, block: u32) -> Option<u32> {
    let cfg = &code.blocks.cfg;
    cfg.successors(block).nth(1).filter(|_| !code.module.is_debug)?;
    let join = code.form()?.structure.post_dominators.parent(block)?;
    if join <= block || join - block > MAX_BLOCKS {
        return None;
    }
    let is_closed = (block + 1..=join)
        .all(|inner| cfg.predecessors(inner).all(|it| (block..inner).contains(&it)))
        && (block..join)
            .all(|inner| cfg.successors(inner).all(|it| (inner + 1..=join).contains(&it)));
    let between = code.blocks.instructions(block).end..code.blocks.instructions(join).start;
    let mut work = code.body.instructions[between]
        .iter()
        .filter(|it| !matches!(it.op(), Op::Branch | Op::Cvta));
    let cannot_be_guarded = |op| {
        matches!(
            op,
            Op::Barrier
                | Op::Call
                | Op::Shfl
                | Op::Vote
                | Op::Div
                | Op::Rem
                | Op::Sqrt
                | Op::Ret
                | Op::Exit
                | Op::Trap
        )
    };
    let is_short =
        work.clone().nth(MAX_GUARDED).is_none() && !work.any(|it| cannot_be_guarded(it.op()));
    (is_closed && is_short).then_some(join)
}
