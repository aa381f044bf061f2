//! The blocks that a kernel is tried with when no launch is in view.

use crate::model::{Bounds, volume};
use crate::target::limits::MAX_THREADS_PER_BLOCK;

type Block = [u32; 3];

/// The cheapest comes first, and then the likeliest.
const LINES: &[Block] =
    &[[32, 1, 1], [256, 1, 1], [128, 1, 1], [64, 1, 1], [512, 1, 1], [1024, 1, 1]];
const PLANES: &[Block] = &[
    [32, 1, 1],
    [16, 16, 1],
    [32, 8, 1],
    [32, 4, 1],
    [16, 8, 1],
    [8, 8, 1],
    [32, 32, 1],
    [32, 16, 1],
];
const SOLIDS: &[Block] =
    &[[32, 1, 1], [8, 8, 4], [16, 16, 1], [32, 4, 2], [8, 4, 4], [4, 4, 4], [8, 8, 8]];
const MAX_DEPTH: u32 = 64;
const WARP: u32 = 32;

/// The usual blocks that a kernel's bounds allow, and rarer ones that can clear it of a fault.
///
/// A block only extends along the axes that the kernel reads.
pub fn blocks(axes: [bool; 3], bounds: &Bounds) -> (Vec<Block>, Vec<Block>) {
    let read: Vec<usize> = (0..3).filter(|&axis| axes[axis]).collect();
    let limit = bounds.thread_limit().unwrap_or(u64::MAX).min(MAX_THREADS_PER_BLOCK) as u32;
    let powers = || (0..=limit.max(1).ilog2()).map(|power| 1 << power);
    let (mut usual, rare): (Vec<Block>, Vec<Block>) = match read.len() {
        0 => return (vec![[1; 3]], Vec::new()),
        1 => (LINES.to_vec(), (1..=WARP).map(|warps| [WARP * warps, 1, 1]).collect()),
        count => {
            let is_likely =
                |&shape: &Block| volume(shape) <= 256 || volume(shape) == u64::from(limit);
            let planes = powers().flat_map(|x| powers().map(move |y| [x, y, 1])).filter(is_likely);
            let odd = (3..WARP).flat_map(|side| [[WARP, side, 1], [side, side, 1]]);
            (if count == 2 { PLANES } else { SOLIDS }.to_vec(), planes.chain(odd).collect())
        }
    };
    // A kernel is most often launched with as many threads as its bounds name.
    if bounds.thread_limit().is_some() {
        let has_rows = read.len() > 1 && limit.is_multiple_of(WARP);
        usual.insert(1, if has_rows { [WARP, limit / WARP, 1] } else { [limit, 1, 1] });
        usual[1..].sort_by_key(|&shape| volume(shape) != u64::from(limit));
    }
    let mut seen = Vec::new();
    let mut allowed = |shapes: Vec<Block>| {
        let start = seen.len();
        for shape in shapes
            .into_iter()
            .filter(|&shape| (limit.min(WARP).into()..=limit.into()).contains(&volume(shape)))
        {
            let mut block = [1; 3];
            read.iter().zip(shape).for_each(|(&axis, extent)| block[axis] = extent);
            if block[2] <= MAX_DEPTH && !seen.contains(&block) {
                seen.push(block);
            }
        }
        seen[start..].to_vec()
    };
    (allowed(usual), allowed(rare))
}
