//! What the page shows, already worded. `data.d.ts` describes the same shapes to the script.

use rayon::prelude::*;
use serde::Serialize;

use super::lines::Lines;
use super::rows;
use crate::model::{self, Detail, Diagnostic, InstructionClass, name};
use crate::report::steps::Step;
use crate::report::style::{printable, sentence};
use crate::report::{Entry, Listing, View, place, summary};
use crate::target::limits::{MAX_THREADS_PER_BLOCK, WARP_SIZE};
use crate::text::clipped;

/// A curve has no more points than its chart has room for.
const MAX_POINTS: usize = 240;
const MAX_BLOCKS: usize = 300;
const MAX_ARRAYS: usize = 6;

#[derive(Serialize)]
pub struct Page {
    summary: String,
    legend: String,
    /// How many kernels there are, of which `--top` may have kept a few.
    total: usize,
    unchecked: Vec<String>,
    /// Those that are on no kernel of the page.
    findings: Vec<Finding>,
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Finding {
    rule: &'static str,
    severity: &'static str,
    place: String,
    message: String,
    help: Option<String>,
    related: Vec<String>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    signature: String,
    symbol: String,
    place: String,
    arch: String,
    /// As written and for sorting: those of the table, then occupancy and the largest block.
    figures: Vec<(String, Option<u64>)>,
    findings: Vec<Finding>,
    occupancy: Option<Occupancy>,
    /// A line and the registers live there.
    pressure: Vec<(u32, u32)>,
    lines: Option<Lines>,
    frames: Vec<Frame>,
    depth: u32,
    mix: Vec<(&'static str, u32)>,
    block_count: usize,
    /// Empty if there are too many to draw.
    blocks: Vec<Block>,
}

/// Name, line, instructions, loop depth, peak pressure and successors.
type Block = (String, Option<u32>, u32, u32, Option<u32>, Vec<u32>);

#[derive(Serialize)]
struct Occupancy {
    threads: u64,
    percent: u64,
    limiter: &'static str,
    /// Percent at 32, 64 and so on up to 1,024 threads.
    curve: Vec<u64>,
    next: Option<Next>,
}

#[derive(Serialize)]
struct Next {
    text: String,
    threads: u64,
    percent: u64,
    curve: Vec<u64>,
}

#[derive(Serialize)]
struct Frame {
    function: String,
    bytes: u64,
    arrays: Vec<(String, u64)>,
}

impl Page {
    pub fn new(listing: &Listing, view: View) -> Self {
        let outcome = listing.outcome;
        let (on_rows, others) = rows::findings(listing);
        let names = listing.names();
        let kernels = (listing.entries.par_iter().zip(on_rows)).map(|(entry, findings)| {
            Kernel::new(entry, &names.of_kernel(entry.kernel), &findings, view)
        });
        let unchecked = outcome.unchecked.iter().map(|entry| {
            let place = summary::place(&entry.file, entry.image.as_deref());
            format!("{place}: {}", sentence(&entry.reason))
        });
        Self {
            summary: summary::line(outcome, View { color: false, ..view }),
            legend: listing.legend().replace('`', ""),
            unchecked: unchecked.collect(),
            total: listing.total,
            findings: others.into_iter().map(Finding::new).collect(),
            kernels: kernels.collect(),
        }
    }
}

impl Finding {
    fn new(found: &Diagnostic) -> Self {
        let related = found.related.iter();
        Self {
            rule: found.rule,
            severity: found.severity.name(),
            place: place::written(&found.location),
            message: sentence(&found.message),
            help: found.help.as_ref().map(|help| sentence(&help.replace('\n', " "))),
            related: related
                .map(|label| {
                    sentence(&format!("{}: {}", place::shown(&label.location), label.text))
                })
                .collect(),
        }
    }
}

impl Kernel {
    fn new(entry: &Entry, short_name: &str, findings: &[&Diagnostic], view: View) -> Self {
        let kernel = entry.kernel;
        let detail = kernel.detail.as_deref();
        let mut figures: Vec<_> = (entry.figures().into_iter())
            .map(|f| (f.to_string(), (!f.is_unknown()).then_some(f.guess_or_least())))
            .collect();
        figures.push((entry.occupancy_text(), entry.occupancy.map(|found| found.percent())));
        figures.push((entry.largest_block_text(), kernel.largest_block().guess()));
        let mix = InstructionClass::ALL.map(|(class, name)| (name, kernel.mix.of(class)));
        Self {
            name: sentence(short_name),
            signature: sentence(&name::demangled(&kernel.name)),
            symbol: sentence(&kernel.name),
            place: entry.place(),
            arch: entry.arch(),
            figures,
            findings: findings.iter().copied().map(Finding::new).collect(),
            occupancy: occupancy(entry),
            pressure: detail.map(pressure).unwrap_or_default(),
            frames: kernel.stack.frames.iter().map(|frame| Frame::new(frame)).collect(),
            lines: Lines::of(entry, view),
            depth: kernel.stack.depth,
            mix: mix.into_iter().filter(|&(_, count)| count > 0).collect(),
            block_count: detail.map_or(0, |detail| detail.blocks.len()),
            blocks: detail.map(blocks).unwrap_or_default(),
        }
    }
}

impl Frame {
    fn new(frame: &model::Frame) -> Self {
        let arrays = frame.arrays.iter().take(MAX_ARRAYS);
        Self {
            function: sentence(&name::short(&frame.function)),
            bytes: frame.bytes,
            arrays: arrays.map(|array| (sentence(&array.name), array.bytes)).collect(),
        }
    }
}

fn occupancy(entry: &Entry) -> Option<Occupancy> {
    let curve = |kernel: &model::Kernel| {
        let allowed = kernel.bounds.thread_limit().unwrap_or(MAX_THREADS_PER_BLOCK);
        (1..=allowed.min(MAX_THREADS_PER_BLOCK).div_ceil(WARP_SIZE))
            .filter_map(|warps| kernel.occupancy(Some(warps * WARP_SIZE), entry.dynamic_shared))
            .map(|found| found.percent())
            .collect()
    };
    entry.occupancy.map(|now| Occupancy {
        threads: now.threads,
        percent: now.percent(),
        limiter: entry.limiter(),
        curve: curve(entry.kernel),
        next: Step::next(entry).map(|step| Next {
            text: step.sentence(),
            threads: step.occupancy.threads,
            percent: step.occupancy.percent(),
            curve: curve(&step.kernel),
        }),
    })
}

/// The peak of each stretch, so that thinning never hides the highest point.
fn pressure(detail: &Detail) -> Vec<(u32, u32)> {
    let stretches = detail.pressure.chunks(detail.pressure.len().div_ceil(MAX_POINTS).max(1));
    stretches.filter_map(|points| points.iter().copied().max_by_key(|&(_, live)| live)).collect()
}

fn blocks(detail: &Detail) -> Vec<Block> {
    let drawn = if detail.blocks.len() > MAX_BLOCKS { &[] } else { detail.blocks.as_slice() };
    let block = |block: &model::BlockDetail| {
        let name = printable(&clipped(&block.name, 22)).into_owned();
        let successors = block.successors.clone();
        (name, block.line, block.instructions, block.loop_depth, block.peak_pressure, successors)
    };
    drawn.iter().map(block).collect()
}
