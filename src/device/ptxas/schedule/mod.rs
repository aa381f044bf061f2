//! A function's peaks of live registers in each order that ptxas weighs.

mod latency;
mod min_pressure;

use std::cmp::Reverse;

use latency::LatencySchedule;
use min_pressure::MinPressureSchedule;

use super::fold::{Folded, Motion};
use super::lifetimes::Lifetimes;
use super::unroll::{CountedLoop, Doubt, Unrolling};

use crate::ptx::Op;

/// The copies of a partly unrolled loop that are in flight besides the first. Probe `unrolled_copies`.
const EXTRA_COPIES: u32 = 3;

/// Shared memory answers sooner, so fewer of those loads are. In a sweep, 0 does as well and 3 is 0.05 worse.
const NEAR_QUARTERS: u32 = 1;
/// Counters and pointers that unrolling adds. Probe `unrolled_copies`.
const UNROLLING_BYTES: u32 = 8;

/// In bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Peaks {
    /// In the order that needs the fewest.
    pub least: u32,
    pub written: u32,
    /// In the order that hides latency.
    pub latency_hiding: u32,
    /// The same, once loops are unrolled.
    pub unrolled: u32,
    /// From one block into the next, which no order changes.
    pub carried: u32,
    /// As written, in the innermost loops that count.
    pub in_loops: u32,
    /// What one block loads from memory.
    pub loaded: u32,
}

impl Peaks {
    pub fn zip(self, other: Self, join: impl Fn(u32, u32) -> u32) -> Self {
        Self {
            least: join(self.least, other.least),
            written: join(self.written, other.written),
            latency_hiding: join(self.latency_hiding, other.latency_hiding),
            unrolled: join(self.unrolled, other.unrolled),
            carried: join(self.carried, other.carried),
            in_loops: join(self.in_loops, other.in_loops),
            loaded: join(self.loaded, other.loaded),
        }
    }

    pub fn plus(self, bytes: u32) -> Self {
        self.zip(self, |peak, _| peak.saturating_add(bytes))
    }
}

/// One block as it is written.
#[derive(Clone, Copy, Default)]
struct Written {
    block: usize,
    peak: u32,
    /// What no order could exceed.
    ceiling: u32,
    loaded: u32,
    across_calls: u32,
}

/// The peaks, and the most bytes that are live across a call.
pub fn peaks(
    folded: &Folded,
    lifetimes: &Lifetimes,
    loops: &[CountedLoop],
    reorders: bool,
) -> (Peaks, u32) {
    let mut is_used = vec![false; folded.operands.len()];
    let mut blocks: Vec<Written> = (0..lifetimes.steps.len())
        .map(|block| written(folded, lifetimes, block, &mut is_used))
        .collect();
    let across_calls = blocks.iter().map(|block| block.across_calls).max().unwrap_or(0);
    let written = blocks.iter().map(|block| block.peak).max().unwrap_or(0);
    if !reorders {
        return (Peaks::default().plus(written), across_calls);
    }
    let mut added_by_unrolling = vec![0; blocks.len()];
    for counted in loops {
        let header = counted.blocks.start as usize;
        added_by_unrolling[header] = match counted.unrolling {
            Unrolling::None => 0,
            _ if counted.doubt == Some(Doubt::Aliased) => 0,
            _ => blocks[header].loaded * EXTRA_COPIES + UNROLLING_BYTES,
        };
    }
    let carried = lifetimes.bytes_at_entry.iter().copied().max().unwrap_or(0);
    let looped = loops.iter().flat_map(|counted| counted.blocks.clone());
    let in_loops = looped.map(|block| blocks[block as usize].peak).max().unwrap_or(0);
    let loaded = blocks.iter().map(|block| block.loaded).max().unwrap_or(0);
    let mut peaks = Peaks { written, in_loops, loaded, ..Peaks::default().plus(carried) };
    // With the fullest blocks first, most others cannot raise a peak and are never reordered.
    blocks.sort_by_key(|block| Reverse(block.peak));
    let (mut min_pressure, mut latency) =
        (MinPressureSchedule::new(folded, lifetimes), LatencySchedule::new(folded, lifetimes));
    for Written { block, peak, ceiling, .. } in blocks {
        if peak > peaks.least {
            peaks.least = peaks.least.max(peak.min(min_pressure.peak(block)));
        }
        if ceiling > peaks.latency_hiding || added_by_unrolling[block] > 0 {
            let latency_hiding = latency.peak(block);
            peaks.latency_hiding = peaks.latency_hiding.max(latency_hiding);
            peaks.unrolled = peaks.unrolled.max(latency_hiding + added_by_unrolling[block]);
        }
    }
    (peaks, across_calls)
}

fn written(folded: &Folded, lifetimes: &Lifetimes, block: usize, is_used: &mut [bool]) -> Written {
    // Counted from the end, where the level is not yet known.
    let (mut live, mut peak, mut across_calls) = (0_i32, 0, None);
    let (mut made, mut scratch, mut loaded) = (0, 0, 0);
    for step in folded.steps[lifetimes.steps[block].clone()].iter().rev() {
        let after = live;
        let results = step.result_slots().filter(|&slot| is_used[slot] || lifetimes.escapes[slot]);
        let bytes: u32 = results.map(|slot| u32::from(folded.value_at(slot).bytes)).sum();
        live -= bytes as i32;
        made += bytes;
        loaded += match step.motion {
            Motion::Load(memory) if memory.is_far() => bytes,
            Motion::Load(_) => bytes * NEAR_QUARTERS / 4,
            _ => 0,
        };
        if step.op == Op::Call {
            across_calls = across_calls.max(Some(live));
        }
        for slot in step.input_slots() {
            let value = lifetimes.value(slot);
            if !std::mem::replace(&mut is_used[value], true) && !lifetimes.escapes[value] {
                live += i32::from(folded.value_at(slot).bytes);
            }
        }
        scratch = scratch.max(step.cost.scratch_bytes());
        peak = peak.max(live.max(after) + step.cost.scratch_bytes() as i32);
    }
    let entry = lifetimes.bytes_at_entry[block];
    let level = |relative: i32| entry.saturating_add_signed(relative - live);
    Written {
        block,
        peak: level(peak),
        ceiling: entry + made + scratch,
        loaded,
        across_calls: across_calls.map_or(0, level),
    }
}
