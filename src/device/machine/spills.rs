//! Spill traffic, rebuilt from the instructions that the compiler marked.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::routines::Routine;
use crate::device::line_table::key;
use crate::figure::Figure;
use crate::model::{self, Hazards};
use crate::sass::decode::Encoding;
use crate::sass::{Event, Function, Module, Op, Spills};

/// Deeper loops count as this deep.
const MAX_DEPTH: u32 = 63;

/// Bytes stored and loaded.
fn traffic<'a>(events: impl Iterator<Item = &'a Event>) -> [u64; 2] {
    events.fold([0, 0], |[stored, loaded], event| match event.op {
        Op::LocalStore(bytes) => [stored + u64::from(bytes), loaded],
        Op::LocalLoad(bytes) => [stored, loaded + u64::from(bytes)],
        _ => [stored, loaded],
    })
}

fn marked<'a>(offsets: &'a [u32], routine: &Routine<'a>) -> impl Iterator<Item = &'a Event> {
    routine.events.iter().filter(|event| {
        matches!(event.op, Op::LocalStore(_) | Op::LocalLoad(_))
            && offsets.binary_search(&event.offset).is_ok()
    })
}

/// Spill stores and loads in the kernel's own code, as `ptxas -v` counts them.
pub fn bytes(function: &Function, own: &Routine, module: &Module) -> [Figure; 2] {
    let origin = module.input.origin();
    match &function.spills {
        _ if function.body.is_none() => [Figure::unknown(origin); 2],
        Spills::Marked(offsets) => traffic(marked(offsets, own)).map(|b| Figure::exact(b, origin)),
        Spills::Unmarked => {
            traffic(own.events.iter()).map(|most| Figure::new(0, Some(most), None, origin))
        }
    }
}

/// What the instruction at an offset spills; `None` if spills are not marked.
pub fn at(
    function: &Function,
    routine: &Routine,
    offset: u32,
    loop_depth: u32,
) -> Option<model::Spills> {
    let index = routine.events.binary_search_by_key(&offset, |event| event.offset);
    let (stores, loads) = match index.map(|index| &routine.events[index].op) {
        Ok(Op::LocalStore(_)) => (1, 0),
        Ok(Op::LocalLoad(_)) => (0, 1),
        _ => (0, 0),
    };
    let Spills::Marked(offsets) = &function.spills else { return None };
    let is_spill = stores + loads > 0 && offsets.binary_search(&offset).is_ok();
    Some(if is_spill {
        model::Spills { stores, loads, loop_depth }
    } else {
        model::Spills::default()
    })
}

/// Where the spills of a kernel and its embedded callees are; `None` if none is marked.
pub fn hazards(function: &Function, routines: &[Routine], encoding: Encoding) -> Option<Hazards> {
    let Spills::Marked(offsets) = &function.spills else { return None };
    offsets.first()?;
    let mut hazards = Hazards::default();
    let mut places = FxHashMap::default();
    for routine in routines.iter().filter(|routine| marked(offsets, routine).next().is_some()) {
        let blocks = Blocks::new(function, routine, encoding);
        for event in marked(offsets, routine) {
            let loop_depth = blocks.loop_depth_at(event.offset).min(MAX_DEPTH);
            let by_depth = &mut hazards.spill_bytes_by_depth;
            if by_depth.len() <= loop_depth as usize {
                by_depth.resize(loop_depth as usize + 1, 0);
            }
            by_depth[loop_depth as usize] += traffic([event].into_iter()).iter().sum::<u64>();
            let spot = function.spot(event.offset);
            let (_, spills) = places.entry(key(&spot)).or_insert((spot, model::Spills::default()));
            spills.add(at(function, routine, event.offset, loop_depth)?);
            hazards.spill_instructions += 1;
        }
    }
    let mut places: Vec<_> = places.into_iter().collect();
    places.sort_by_key(|(key, (_, spills))| {
        (Reverse((spills.count(), spills.loop_depth)), key.clone())
    });
    hazards.spill_places =
        places.into_iter().map(|(_, place)| place).take(Hazards::MAX_EACH).collect();
    Some(hazards)
}
