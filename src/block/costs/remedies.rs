//! Tries changes of layout on the requests that were kept, and keeps those that help.

use rustc_hash::FxHashMap;

use super::Tally;
use super::request::{LINE, Request, each_lane};
use crate::model::{Change, Region, Remedy};

/// An access gets a remedy if it costs this many times its ideal, and the remedy divides its cost by as much.
const GAIN: u32 = 2;
const MAX_PAD: u32 = 32;
/// Lanes that are closer than this are not in different rows.
const MIN_ROW: i64 = 32;
const MAX_ROW: i64 = 1 << 14;
const MAX_STRUCTURE: i64 = 64;
/// Stands for a stride that is large, or not known.
const FAR: i64 = 1 << 24;

/// One for each tally.
pub fn of(tallies: &[Tally], regions: &[Region], block: [u32; 3]) -> Vec<Option<Remedy>> {
    let does_swap_help = does_swap_help(tallies, block);
    let mut paddings = FxHashMap::default();
    let remedy = |tally: &Tally| {
        let (request, before) = tally.dearest().filter(|_| tally.is_costly())?;
        let (change, after) = if tally.kind.is_shared() {
            let padding = *paddings.entry(tally.region).or_insert_with(|| {
                let own: Vec<_> =
                    tallies.iter().filter(|other| other.region == tally.region).collect();
                Padding::best(&own, &regions[tally.region.index()], block)
            });
            (padding?.change(), padding?.applied(request).wavefronts(tally.operation))
        } else {
            coalescing(tally, request, block, does_swap_help)?
        };
        (GAIN * after <= *before).then_some(Remedy { change, before: *before, after })
    };
    tallies.iter().map(remedy).collect()
}

impl Tally {
    fn is_costly(&self) -> bool {
        self.traffic.exceeds_ideal(GAIN.into())
    }

    fn dearest(&self) -> Option<&(Request, u32)> {
        self.samples.iter().rev().max_by_key(|(_, cost)| cost)
    }

    /// What all its requests would cost, going by the samples.
    fn total(&self, cost: impl Fn(&Request) -> u32) -> u64 {
        let sampled: u64 = self.samples.iter().map(|(request, _)| u64::from(cost(request))).sum();
        sampled * self.traffic.requests / self.samples.len().max(1) as u64
    }

    /// Its request, if lanes ran along the other axis.
    fn swapped(&self, request: &Request, block: [u32; 3]) -> Option<Request> {
        let [along_x, along_y] = self.strides?.map(|stride| stride.clamp(-FAR, FAR));
        let width = block[0] as usize;
        let offset =
            |lane: usize| (lane % width) as i64 * along_y + (lane / width) as i64 * along_x;
        Some(Request::from_fn(request.lanes, request.bytes, offset))
    }
}

/// The least distance between neighbouring lanes that is at least `least`.
fn stride(request: &Request, least: i64) -> Option<i64> {
    let offsets = each_lane(request.lanes).map(|lane| request.offsets[lane]);
    let distances = offsets.clone().zip(offsets.skip(1)).map(|(own, next)| own.abs_diff(next));
    distances
        .filter_map(|distance| i64::try_from(distance).ok())
        .filter(|&distance| distance >= least)
        .min()
}

/// `pad` more bytes after each `row`.
#[derive(Clone, Copy)]
struct Padding {
    row: u32,
    pad: u32,
    element: u32,
    /// The array has rows of that length, as against being flat.
    has_rows: bool,
}

impl Padding {
    /// The one with which all the accesses to an array together cost least.
    fn best(tallies: &[&Tally], region: &Region, block: [u32; 3]) -> Option<Self> {
        let sizes =
            || tallies.iter().flat_map(|tally| &tally.samples).map(|(request, _)| request.bytes);
        let (narrowest, widest) = (sizes().min()?, sizes().max()?);
        let shape = region.shape.as_ref();
        let element = shape
            .and_then(|shape| u32::try_from(shape.element_bytes).ok())
            .unwrap_or(narrowest)
            .max(1);
        let declared = shape
            .and_then(|shape| shape.extents.get(1..)?.last()?.checked_mul(shape.element_bytes));
        let row = declared.and_then(|row| i64::try_from(row).ok()).or_else(|| seen_row(tallies));
        // A short stride may as well be each thread's part of a longer row.
        let is_row = |row| {
            declared.is_some()
                || row >= LINE
                || block.iter().any(|&side| row == i64::from(side) * i64::from(element))
        };
        let rows = row.map(|row| (row, is_row(row))).into_iter().chain([(LINE, false)]);
        // Every access must stay aligned.
        let unit = widest.max(element);
        let pads = std::iter::successors(Some(unit), |pad| pad.checked_mul(2))
            .take_while(|&pad| pad <= MAX_PAD);
        let candidates = rows
            .filter(|&(row, _)| (1..=MAX_ROW).contains(&row) && row % i64::from(unit) == 0)
            .flat_map(|(row, has_rows)| {
                pads.clone().map(move |pad| Self { row: row as u32, pad, element, has_rows })
            });
        let total = |padding: &Self| -> u64 {
            let of = |tally: &&Tally| {
                tally.total(|request| padding.applied(request).wavefronts(tally.operation))
            };
            tallies.iter().map(of).sum()
        };
        let now = total(&Self { row: 1, pad: 0, element, has_rows: false });
        // Longer rows are the simpler change, and so win unless a skew is far better.
        let rank =
            |padding: &Self| total(padding) * if padding.has_rows { 1 } else { u64::from(GAIN) };
        candidates.filter(|padding| total(padding) < now).min_by_key(rank)
    }

    fn applied(self, request: &Request) -> Request {
        let moved =
            |at: i64| at.wrapping_add(at.div_euclid(self.row.into()).wrapping_mul(self.pad.into()));
        Request { offsets: request.offsets.map(moved), ..*request }
    }

    fn change(self) -> Change {
        let Self { row, pad, element, has_rows } = self;
        if has_rows {
            Change::PadRows { row, pad, element }
        } else {
            Change::Skew { run: row, pad, element }
        }
    }
}

/// The length of a row, if the lanes of every costly access are that far apart.
fn seen_row(tallies: &[&Tally]) -> Option<i64> {
    let costly = tallies.iter().filter(|tally| tally.is_costly()).flat_map(|tally| &tally.samples);
    let conflicts = costly.filter(|(request, cost)| *cost > request.ideal(true));
    let mut rows = conflicts.map(|(request, _)| stride(request, MIN_ROW));
    let first = rows.next()??;
    rows.all(|row| row == Some(first)).then_some(first)
}

/// Whether the kernel's global accesses together cost a third less with the axes exchanged.
fn does_swap_help(tallies: &[Tally], block: [u32; 3]) -> bool {
    let global = || tallies.iter().filter(|tally| !tally.kind.is_shared());
    let swapped = |tally: &Tally| {
        tally.total(|request| tally.swapped(request, block).as_ref().unwrap_or(request).sectors())
    };
    let now: u64 = global().map(|tally| tally.total(Request::sectors)).sum();
    block[1] > 1 && 3 * global().map(swapped).sum::<u64>() <= 2 * now
}

/// The change for a global access, and the sectors of its request afterwards.
fn coalescing(
    tally: &Tally,
    request: &Request,
    block: [u32; 3],
    does_swap_help: bool,
) -> Option<(Change, u32)> {
    let bytes = i64::from(request.bytes);
    let contiguous =
        Request::from_fn(request.lanes, request.bytes, |lane| lane as i64 * bytes).sectors();
    let swapped = tally.swapped(request, block).filter(|_| block[1] > 1).map(|it| it.sectors());
    if let Some(after) =
        swapped.filter(|&after| does_swap_help && GAIN * after <= request.sectors())
    {
        return Some((Change::SwapAxes, after));
    }
    let is_dense_along_y =
        block[1] > 1 && tally.strides.is_some_and(|[_, along_y]| along_y == bytes);
    let change = match stride(request, 1)? {
        _ if is_dense_along_y => Change::Tile,
        stride if (bytes + 1..=MAX_STRUCTURE).contains(&stride) => {
            Change::SplitFields { stride: stride as u32 }
        }
        // An unknown stride may be that of a small structure.
        stride if tally.is_walked && (stride < FAR || tally.is_walked_by_loop) => Change::ShareRows,
        _ => return None,
    };
    Some((change, contiguous))
}
