//! Where phis may be needed: on the iterated dominance frontier of each register's writes, as in
//! Cytron and others, "Efficiently Computing Static Single Assignment Form" (1991).
//!
//! Most registers of a compiler's PTX are written once, before every read, and need none.

use smallvec::SmallVec;

use crate::flow::{Blocks, Dominators};
use crate::ptx::{Body, RegisterId};

const NONE: u32 = u32::MAX;

/// Each block with a register that gets a phi there, sorted. `None` if that takes more than `steps`.
pub fn place(
    body: &Body,
    blocks: &Blocks,
    dominators: &Dominators,
    results: &[(u32, RegisterId)],
    steps: &mut usize,
) -> Option<Vec<(u32, RegisterId)>> {
    let writes = merged_writes(body, blocks, dominators, results);
    if writes.is_empty() {
        return Some(Vec::new());
    }
    let frontiers = frontiers(blocks, dominators, steps)?;
    let (mut phis, mut pending) = (Vec::new(), Vec::new());
    let mut has_phi_of = vec![NONE; frontiers.len()];
    for group in writes.chunk_by(|a, b| a.0 == b.0) {
        let register = group[0].0;
        pending.extend(group.iter().map(|&(_, block)| block));
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block as usize] {
                *steps = steps.checked_sub(1)?;
                if std::mem::replace(&mut has_phi_of[join as usize], register) != register {
                    phis.push((join, register));
                    pending.push(join);
                }
            }
        }
    }
    phis.sort_unstable();
    Some(phis)
}

/// The blocks that write each register of which different writes can reach a read, sorted.
fn merged_writes(
    body: &Body,
    blocks: &Blocks,
    dominators: &Dominators,
    results: &[(u32, RegisterId)],
) -> Vec<(RegisterId, u32)> {
    let count = body.registers.len();
    let (mut writes, mut last_write) = (Vec::with_capacity(count), vec![NONE; count]);
    let (mut is_rewritten, mut is_exposed) = (vec![false; count], vec![false; count]);
    let mut is_undominated = vec![false; count];
    body.signature_registers.iter().flatten().for_each(|&own| is_rewritten[own as usize] = true);
    results.iter().for_each(|&(_, register)| is_exposed[register as usize] = true);
    for block in dominators.preorder() {
        for instruction in &body.instructions[blocks.instructions(block)] {
            let is_kept =
                |result: &&crate::ptx::Operand| instruction.guard.is_some() || result.is_partial;
            let kept = body.results(instruction).iter().filter(is_kept);
            for register in body.reads(instruction).chain(kept.filter_map(|kept| kept.register())) {
                let (register, written) = (register as usize, last_write[register as usize]);
                if written != block {
                    is_exposed[register] = true;
                    is_undominated[register] |=
                        written == NONE || !dominators.dominates(written, block);
                }
            }
            for register in body.writes(instruction) {
                let earlier = std::mem::replace(&mut last_write[register as usize], block);
                if earlier != block {
                    is_rewritten[register as usize] |= earlier != NONE;
                    writes.push((register, block));
                }
            }
        }
    }
    writes.retain(|&(register, _)| {
        let register = register as usize;
        is_exposed[register] && (is_rewritten[register] || is_undominated[register])
    });
    writes.sort_unstable();
    writes
}

fn frontiers(
    blocks: &Blocks,
    dominators: &Dominators,
    steps: &mut usize,
) -> Option<Vec<SmallVec<[u32; 4]>>> {
    let cfg = &blocks.cfg;
    let mut frontiers = vec![SmallVec::new(); cfg.block_count() as usize];
    for join in (0..cfg.block_count()).filter(|&block| cfg.is_reachable(block)) {
        for before in cfg.predecessors(join).filter(|&block| cfg.is_reachable(block)) {
            let mut runner = Some(before);
            while let Some(block) = runner
                && runner != dominators.parent(join)
                && frontiers[block as usize].last() != Some(&join)
            {
                *steps = steps.checked_sub(1)?;
                frontiers[block as usize].push(join);
                runner = dominators.parent(block);
            }
        }
    }
    Some(frontiers)
}
