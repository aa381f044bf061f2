//! What each line costs in machine code.

use super::blocks::Blocks;
use super::registers::{Course, HIDDEN_REGISTERS, courses};
use super::routines::Routine;
use super::spills;
use crate::device::line_table::{LineTable, by_writer};
use crate::figure::{Figure, Origin};
use crate::model::{Line, LineScope, Lines, Peak, Resources};
use crate::sass::decode::{Encoding, Operands};
use crate::sass::{Function, Module, Op};

/// Of a kernel and its embedded callees.
pub fn of(
    module: &Module,
    function: &Function,
    routines: &[Routine],
    resources: &Resources,
    scope: LineScope,
) -> Option<Lines> {
    let are_of_source = function.places.iter().any(|(_, place)| place.origin.is_some());
    if scope == LineScope::None || (scope == LineScope::Source && !are_of_source) {
        return None;
    }
    let (arch, encoding) = (module.arch?, Encoding::of(module.arch));
    let courses = courses(function, routines, arch);
    let events = &function.body.as_ref()?.events;
    let trades_registers = events.iter().any(|event| event.op == Op::TradeRegisters);
    // An opcode that is not known may hide a write, and so keep a register live for too long.
    let most = resources
        .registers
        .at_most()
        .filter(|_| !trades_registers)
        .map_or(u32::MAX, |most| most as u32);
    let mut table = LineTable::default();
    for (routine, course) in routines.iter().zip(&courses) {
        let blocks = Blocks::new(function, routine, encoding);
        let offsets = routine.code.clone().step_by(encoding.instruction_bytes() as usize);
        for (index, offset) in
            offsets.filter(|&offset| encoding.entry(offset) == offset).enumerate()
        {
            let word = function.words.get(encoding.instructions(offset.into()) as usize);
            let operands = word.map(|&word| Operands::of(word, arch));
            let (spot, loop_depth) = (function.spot(offset), blocks.loop_depth_at(offset));
            let live = course.as_ref().and_then(|course| course.live.get(index));
            table.add(Line {
                text: spot
                    .offset
                    .and(operands.as_ref())
                    .map(|operands| operands.to_string().into()),
                spot,
                instructions: 1,
                registers: live.map(|live| live.count().min(most)),
                spills: spills::at(function, routine, offset, loop_depth),
                loop_depth,
                accesses: operands.map(|operands| operands.accesses().to_vec()).unwrap_or_default(),
            });
        }
    }
    let peak = peak(function, routines, &courses)
        .map(|peak| Peak { registers: peak.registers.min(most), ..peak });
    let spills_under =
        |cap| Some((cap, estimated_spills(resources, peak.as_ref()?.registers.into(), cap)));
    let spills_under_caps = Lines::caps_for(resources).filter_map(spills_under).collect();
    Some(Lines { lines: table.lines, are_of_source, are_estimates: false, peak, spills_under_caps })
}

/// Each register that the cap leaves out is stored as often as one that spills today, or else once.
fn estimated_spills(resources: &Resources, peak: u64, cap: u64) -> Figure {
    const REGISTER_BYTES: u64 = 4;
    let stored = resources.spill_store_bytes.guess_or_least();
    let spilled = resources.stack_bytes.guess_or_least().min(stored) / REGISTER_BYTES;
    let missing = (peak + HIDDEN_REGISTERS + spilled).saturating_sub(cap);
    let bytes_for_each = stored.checked_div(spilled).unwrap_or(REGISTER_BYTES);
    Figure::estimate(missing * bytes_for_each, Origin::Cubin)
}

fn peak(function: &Function, routines: &[Routine], courses: &[Option<Course>]) -> Option<Peak> {
    let known = routines
        .iter()
        .zip(courses)
        .filter_map(|(routine, course)| Some((routine, course.as_ref()?)));
    let each = known
        .flat_map(|(routine, course)| (0..course.live.len()).map(move |at| (routine, course, at)));
    let (routine, course, at) =
        each.rev().max_by_key(|(_, course, at)| course.live[*at].count())?;
    let spot = |index: usize| {
        function.spot(routine.code.start + index as u32 * Encoding::Volta.instruction_bytes())
    };
    // The last write before the peak, or for a value that comes round a loop, the last of all.
    let mut writers = [None; 256];
    for index in (at + 1..course.effects.len()).chain(0..=at) {
        for register in course.effects[index].writes.iter() {
            writers[register as usize] = Some(index);
        }
    }
    let values =
        course.live[at].iter().filter_map(|register| Some((spot(writers[register as usize]?), 1)));
    Some(Peak { spot: spot(at), registers: course.live[at].count(), values: by_writer(values) })
}
