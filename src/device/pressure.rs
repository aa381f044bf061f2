//! Register pressure as the PTX shows it: its peak, and its course through the code.

use rustc_hash::FxHashMap;

use super::code::Code;
use crate::flow::Liveness;
use crate::model::{BlockDetail, Detail, Hotspot, Pressure};
use crate::ptx::LabelKind;

/// `curve` holds the 32-bit registers live after each instruction.
pub fn peak(code: &Code, liveness: &Liveness, curve: &[u32]) -> Option<(Pressure, Hotspot)> {
    let highest = curve.iter().max()?;
    let index = curve.iter().position(|live| live == highest)?;
    let mut pressure = Pressure::default();
    for register in liveness.live_after(index as u32) {
        let register = &code.body.registers[register as usize];
        match (register.words(), register.ty.bytes()) {
            (0, _) => pressure.predicates += 1,
            (words, ..4) => pressure.narrow += words,
            (words, 4) => pressure.word += words,
            (words, _) => pressure.wide += words,
        }
    }
    let loop_depth = code.blocks.cfg.loop_depth(code.blocks.containing(index));
    Some((pressure, Hotspot { site: code.site(index), loop_depth }))
}

pub fn detail(code: &Code, curve: &[u32]) -> Detail {
    let lines: Vec<Option<u32>> = code
        .body
        .instructions
        .iter()
        .map(|i| code.locate(i.span).start().map(|start| start.line))
        .collect();
    let labels: FxHashMap<usize, &str> = (code.body.labels.iter().rev())
        .filter_map(|label| match label.kind {
            LabelKind::Code(instruction) => Some((instruction as usize, &*label.name)),
            _ => None,
        })
        .collect();
    let blocks = code.blocks.all().map(|(block, range)| {
        let mut successors: Vec<u32> = code.blocks.cfg.successors(block).collect();
        successors.sort_unstable();
        successors.dedup();
        let unlabelled = || if block == 0 { "entry".to_owned() } else { format!("block {block}") };
        BlockDetail {
            name: labels.get(&range.start).map_or_else(unlabelled, |&name| name.to_owned()),
            line: lines[range.start],
            instructions: range.len() as u32,
            loop_depth: code.blocks.cfg.loop_depth(block),
            peak_pressure: curve[range].iter().copied().max(),
            successors,
        }
    });
    let pressure = lines.iter().zip(curve).map(|(line, &live)| (line.unwrap_or(0), live));
    Detail { blocks: blocks.collect(), pressure: pressure.collect() }
}
