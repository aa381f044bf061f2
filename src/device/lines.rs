//! What each line costs, as far as PTX shows it.

use std::sync::Arc;

use super::calls::Callee;
use super::code::Code;
use super::estimate::Estimator;
use super::execute::space_of;
use super::line_table::{LineTable, by_writer};
use super::summary::Summary;
use crate::flow::Liveness;
use crate::model::{AccessKind, Kernel, Line, LineScope, Lines, Peak, Spot};
use crate::ptx::{Instruction, Op, Space};

/// How many of a kernel's callees have their lines shown with it.
const MAX_CALLEES: usize = 64;

/// Of one function. `curve` holds the registers live after each instruction.
pub fn of_function(
    code: &Code,
    scope: LineScope,
    liveness: &Liveness,
    curve: &[u32],
) -> Option<Lines> {
    if scope == LineScope::None || (scope == LineScope::Source && code.body.lines.is_empty()) {
        return None;
    }
    let spots: Vec<Spot> = (0..curve.len()).map(|index| spot(code, index)).collect();
    let mut table = LineTable::default();
    for ((index, instruction), spot) in code.instructions().zip(&spots) {
        table.add(Line {
            spot: spot.clone(),
            text: spot.offset.map(|_| instruction.text.into()),
            instructions: 1,
            registers: Some(curve[index]),
            spills: None,
            loop_depth: code.blocks.cfg.loop_depth(code.blocks.containing(index)),
            accesses: accesses(code, instruction),
        });
    }
    Some(Lines {
        lines: table.lines,
        are_of_source: spots.iter().any(|spot| spot.location.origin.is_some()),
        are_estimates: true,
        peak: peak(code, liveness, curve, &spots),
        spills_under_caps: Vec::new(),
    })
}

/// PTX inside a binary has no lines, so its instructions are numbered.
fn spot(code: &Code, index: usize) -> Spot {
    let mut location = code.location(index);
    if location.origin.is_none() {
        // The instructions before the first `.loc`.
        location = code.declaration(code.body.instructions[index].span);
    }
    let offset = location.shown().range.is_none().then_some(index as u32);
    Spot { location, offset }
}

fn accesses(code: &Code, instruction: &Instruction) -> Vec<AccessKind> {
    let is_store = match instruction.op() {
        _ if code.body.address(instruction).is_none() => return Vec::new(),
        Op::Copy if instruction.has("ca") || instruction.has("cg") => {
            return vec![AccessKind::GlobalLoad, AccessKind::SharedStore];
        }
        Op::Load => false,
        Op::Store | Op::Atom | Op::Red => true,
        Op::MatrixMove => code.body.results(instruction).is_empty(),
        _ => return Vec::new(),
    };
    match code.form().map_or(instruction.mnemonic.space, |form| space_of(code, form, instruction)) {
        Space::Global => vec![AccessKind::new(false, is_store)],
        Space::Shared => vec![AccessKind::new(true, is_store)],
        _ => Vec::new(),
    }
}

fn peak(code: &Code, liveness: &Liveness, curve: &[u32], spots: &[Spot]) -> Option<Peak> {
    let registers = *curve.iter().max()?;
    let at = curve.iter().position(|&live| live == registers)?;
    // The last write before the peak, or for a value that comes round a loop, the last of all.
    let mut writers = vec![None; code.body.registers.len()];
    for index in (at + 1..curve.len()).chain(0..=at) {
        for register in code.body.writes(&code.body.instructions[index]) {
            writers[register as usize] = Some(index);
        }
    }
    let values = liveness.live_after(at as u32).filter_map(|register| {
        let words = code.body.registers[register as usize].words();
        let writer = writers[register as usize].filter(|_| words > 0)?;
        Some((spots[writer].clone(), words))
    });
    Some(Peak { spot: spots[at].clone(), registers, values: by_writer(values) })
}

/// Those of a kernel and of the functions that it calls. `position` is its place in the estimator.
pub fn of_kernel(
    summaries: &[Summary],
    root: u32,
    kernel: &Kernel,
    estimator: &Estimator,
    position: usize,
) -> Option<Arc<Lines>> {
    let own = summaries[root as usize].lines.as_deref()?;
    let (mut functions, mut table) = (vec![root], LineTable::default());
    for next in 0..MAX_CALLEES {
        let Some(summary) = functions.get(next).map(|&function| &summaries[function as usize])
        else {
            break;
        };
        let lines = summary.lines.iter().filter(|lines| lines.are_of_source == own.are_of_source);
        // Instructions that are only numbered would be taken for the kernel's own.
        for line in lines
            .flat_map(|lines| &lines.lines)
            .filter(|line| next == 0 || line.spot.offset.is_none())
        {
            table.add(line.clone());
        }
        for call in &summary.calls {
            if let Callee::Function(callee) = call.callee
                && functions.len() < MAX_CALLEES
                && !functions.contains(&callee)
            {
                functions.push(callee);
            }
        }
    }
    let spills_under = |cap: u64| {
        let mut capped = kernel.clone();
        (capped.bounds.max_registers, capped.bounds.min_blocks) = (Some(cap as u32), None);
        estimator.estimate(position, &mut capped);
        (cap, capped.resources.spill_store_bytes)
    };
    let caps = Lines::caps_for(&kernel.resources);
    Some(Arc::new(Lines {
        lines: table.lines,
        spills_under_caps: caps.map(spills_under).collect(),
        peak: own.peak.clone(),
        ..*own
    }))
}
