//! How the branches of a function part threads and bring them together again.

use smallvec::SmallVec;

use super::parsed::Parsed;
use super::runtime::Runtime;
use crate::flow::{Dominators, NestedOrder};
use crate::ptx::{Base, Instruction, Op, call};

/// Control dependence can grow with the square of the code. No compiler's output comes near this.
const FREE_STEPS: usize = 1 << 20;
const STEPS_PER_BLOCK: usize = 64;

pub struct Structure {
    pub order: NestedOrder,
    /// Towards the function's returns. A failed assertion is no way out.
    pub post_dominators: Dominators,
    /// For each block, the blocks whose branch decides directly whether it runs; and the reverse.
    pub deciders: Vec<SmallVec<[u32; 2]>>,
    pub dependents: Vec<SmallVec<[u32; 2]>>,
    is_doomed: Vec<bool>,
    has_work_ahead: Vec<bool>,
}

impl Structure {
    /// `None` if it would take more than linear time.
    pub fn of(code: &Parsed) -> Option<Self> {
        let (cfg, instructions) = (&code.blocks.cfg, &code.body.instructions);
        let order = NestedOrder::of(cfg);
        let of_block = |block| &instructions[code.blocks.instructions(block)];
        let mut is_doomed = vec![false; cfg.block_count() as usize];
        let (mut exits, mut working) = (Vec::new(), Vec::new());
        for &block in order.blocks.iter().rev() {
            let last = code.blocks.instructions(block).end - 1;
            let may_fall_off = last + 1 == instructions.len()
                && (instructions[last].guard.is_some() || !is_jump(&instructions[last]));
            let may_leave = may_fall_off || cfg.successors(block).next().is_none();
            let goes_on = may_leave
                || matches!(instructions[last].op(), Op::Ret | Op::Exit)
                || cfg.successors(block).any(|next| !is_doomed[next as usize]);
            if !goes_on || of_block(block).iter().any(|it| it.guard.is_none() && aborts(code, it)) {
                is_doomed[block as usize] = true;
                continue;
            }
            exits.extend(may_leave.then_some(block));
            working.extend(of_block(block).iter().any(is_work).then_some(block));
        }
        let mut has_work_ahead = vec![false; is_doomed.len()];
        while let Some(block) = working.pop() {
            if !std::mem::replace(&mut has_work_ahead[block as usize], true) {
                working.extend(cfg.predecessors(block));
            }
        }
        let post_dominators = Dominators::towards(cfg, &exits, |block| !is_doomed[block as usize]);
        let (deciders, dependents) =
            (vec![SmallVec::new(); is_doomed.len()], vec![SmallVec::new(); is_doomed.len()]);
        let mut structure =
            Self { order, post_dominators, deciders, dependents, is_doomed, has_work_ahead };
        structure.add_dependences(code)?;
        Some(structure)
    }

    /// As in Ferrante, Ottenstein and Warren, "The Program Dependence Graph" (1987).
    fn add_dependences(&mut self, code: &Parsed) -> Option<()> {
        let (cfg, tree) = (&code.blocks.cfg, &self.post_dominators);
        let mut steps = FREE_STEPS + STEPS_PER_BLOCK * self.order.blocks.len();
        for &block in &self.order.blocks {
            for side in cfg.successors(block).filter(|&side| !self.is_doomed[side as usize]) {
                let mut runner = Some(side);
                while let Some(dependent) = runner
                    && runner != tree.parent(block)
                    && self.deciders[dependent as usize].last() != Some(&block)
                {
                    steps = steps.checked_sub(1)?;
                    self.deciders[dependent as usize].push(block);
                    self.dependents[block as usize].push(dependent);
                    runner = tree.parent(dependent);
                }
            }
        }
        Some(())
    }

    /// Whether a block can only end in a trap or a failed assertion.
    pub fn is_doomed(&self, block: u32) -> bool {
        self.is_doomed[block as usize]
    }

    /// Whether a block or one after it has an effect. A guard that returns at once has none.
    pub fn has_work_ahead(&self, block: u32) -> bool {
        self.has_work_ahead[block as usize]
    }
}

fn is_jump(instruction: &Instruction) -> bool {
    matches!(instruction.op(), Op::Branch | Op::BranchTable)
}

/// Whether it ends the whole launch.
pub fn aborts(code: &Parsed, instruction: &Instruction) -> bool {
    let fails = |base| match base {
        Base::Function(index) => {
            let callee = &code.module.functions[index as usize];
            callee.never_returns || Runtime::named(callee.name) == Some(Runtime::Assertion)
        }
        _ => false,
    };
    match instruction.op() {
        Op::Trap => true,
        Op::Call => code.body.at(instruction, call::CALLEE).any(|callee| fails(callee.base)),
        _ => false,
    }
}

fn is_work(instruction: &Instruction) -> bool {
    match instruction.op() {
        Op::Store | Op::Atom | Op::Red | Op::Copy | Op::Call | Op::Texture => true,
        Op::Barrier | Op::Mbarrier | Op::MatrixMove | Op::Tcgen05 | Op::Other => true,
        // Other lanes may need what these give.
        Op::Shfl | Op::Vote => true,
        _ => false,
    }
}
