//! `uninitialized-shared`: which bytes of shared memory no thread has written.
//!
//! A write that only may happen counts, and one at an unknown offset counts for all that it can
//! reach. An atomic that updates a cell does not count, as what it leaves is as undefined.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Scene, Undefined};
use crate::block::event::Touch;
use crate::block::findings::{Finding, Spot};
use crate::block::value::Cause;
use crate::block::{Basis, Interval, MAX_SHARED_BYTES, Mask, RegionId};
use crate::model::{Action, Mistake, ThreadCheck};

const TRACKED: Interval = Interval::new(0, MAX_SHARED_BYTES - 1);

/// A bit for each byte.
#[derive(Default)]
struct Bytes(Vec<u64>);

impl Bytes {
    /// The words that hold a range, each with the range's bits in it.
    #[inline]
    fn words(range: Interval) -> impl Iterator<Item = (usize, u64)> {
        let (low, high) = (range.low as usize, range.high as usize);
        (low / 64..high / 64 + 1).map(move |word| {
            let from = if word == low / 64 { low % 64 } else { 0 };
            let to = if word == high / 64 { high % 64 } else { 63 };
            (word, u64::MAX << from & u64::MAX >> (63 - to))
        })
    }

    #[inline]
    fn insert(&mut self, range: Interval) {
        let range = range.meet(TRACKED);
        if range.is_empty() {
            return;
        }
        if self.0.len() <= range.high as usize / 64 {
            self.0.resize(range.high as usize / 64 + 1, 0);
        }
        for (word, bits) in Self::words(range) {
            self.0[word] |= bits;
        }
    }

    fn word(&self, word: usize) -> u64 {
        self.0.get(word).copied().unwrap_or(0)
    }

    fn has_all(&self, range: Interval) -> bool {
        Self::words(range).all(|(word, bits)| self.word(word) & bits == bits)
    }

    #[inline]
    fn has_any(&self, range: Interval) -> bool {
        Self::words(range).any(|(word, bits)| self.word(word) & bits != 0)
    }
}

#[derive(Default)]
pub struct Unwritten {
    /// `None` for a region of which any byte may have been written.
    written: FxHashMap<RegionId, Option<Bytes>>,
    is_anything_written: bool,
    /// Those that some threads have written to while others did not.
    with_gaps: FxHashSet<RegionId>,
}

fn bytes_of(touch: &Touch, thread: usize) -> Interval {
    let start = touch.access.offset.identity_of(thread);
    Interval::new(start, start.saturating_add(i64::from(touch.access.bytes) - 1))
}

impl Unwritten {
    pub fn has_gaps(&self, region: RegionId) -> bool {
        self.with_gaps.contains(&region)
    }

    pub fn write(&mut self, scene: &mut Scene, touch: &Touch) {
        if touch.step.threads != Mask::first(scene.threads) {
            self.with_gaps.insert(touch.access.region);
        }
        let written = self.written.entry(touch.access.region).or_insert(Some(Bytes::default()));
        let Some(bytes) = written else { return };
        let range = touch.access.offset.range();
        if !touch.is_known() {
            if range.is_within(TRACKED) {
                bytes.insert(Interval::new(
                    range.low,
                    range.high + i64::from(touch.access.bytes) - 1,
                ));
            } else {
                *written = None;
            }
        } else if !(touch.extent().is_within(TRACKED) && bytes.has_all(touch.extent())) {
            touch.step.threads.iter().for_each(|thread| bytes.insert(bytes_of(touch, thread)));
            scene.work += scene.threads as u64;
        }
    }

    pub fn write_range(&mut self, region: RegionId, start: i64, bytes: u32) {
        if let Some(written) = self.written.entry(region).or_insert(Some(Bytes::default())) {
            written.insert(Interval::new(start, start.saturating_add(i64::from(bytes) - 1)));
        }
    }

    /// Any byte of a region, or of all, may have been written.
    pub fn write_anywhere(&mut self, region: Option<RegionId>) {
        match region {
            Some(region) => _ = self.written.insert(region, None),
            None => self.is_anything_written = true,
        }
    }

    /// The threads that read bytes of which none was written. Padding in a struct does not count.
    pub fn readers(&self, scene: &mut Scene, touch: &Touch) -> Mask {
        if self.is_anything_written || touch.basis >= Basis::Guess {
            return Mask::EMPTY;
        }
        let is_tracked = touch.is_known() && touch.extent().is_within(TRACKED);
        let is_sure = is_tracked && !scene.paths.limits_index(touch.step.path);
        match self.written.get(&touch.access.region) {
            // No bound on the index can help where nothing at all is written.
            None if is_tracked || touch.action == Action::Atomic => touch.step.threads,
            Some(Some(bytes)) if is_sure && !bytes.has_all(touch.extent()) => {
                scene.work += scene.threads as u64;
                touch.step.threads.filter(|thread| !bytes.has_any(bytes_of(touch, thread)))
            }
            _ => Mask::EMPTY,
        }
    }

    /// For each thread, the finding that is made if it uses what it read.
    pub fn causes(
        scene: &Scene,
        undefined: &mut Undefined,
        touch: &Touch,
        readers: &Mask,
    ) -> Vec<Option<Cause>> {
        let mut causes = vec![None; scene.threads];
        for thread in readers.iter() {
            let finding = Finding {
                check: ThreadCheck::UninitializedShared,
                mistake: Mistake::Unwritten,
                basis: touch.basis,
                actor: scene.moment(&touch.step, thread, touch.action),
                other: None,
                spot: Some(Spot::of(touch, thread)),
            };
            causes[thread] = undefined.cause(finding, touch.step.path);
        }
        causes
    }
}
