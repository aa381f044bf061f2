//! What each line costs, as far as PTX shows it.

use super::code::Code;

use super::execute::space_of;
use super::line_table::{LineTable, by_writer};

use crate::flow::Liveness;
use crate::model::{AccessKind, Line, LineScope, Lines, Peak, Spot};
use crate::ptx::{Instruction, Op, Space};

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
