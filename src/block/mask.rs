//! A set of a block's threads.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

pub const MAX_THREADS: usize = 1024;
pub const WARP: usize = 32;
const WORDS: usize = MAX_THREADS / 64;

/// Threads are numbered as the hardware packs them into warps: x first, then y, then z.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mask([u64; WORDS]);

impl Mask {
    pub const EMPTY: Self = Self([0; WORDS]);

    /// The threads before `count`.
    pub fn first(count: usize) -> Self {
        let mut words = [0; WORDS];
        words[..count / 64].fill(u64::MAX);
        if let Some(partial) = words.get_mut(count / 64) {
            *partial = (1 << (count % 64)) - 1;
        }
        Self(words)
    }

    pub fn only(thread: usize) -> Self {
        let mut mask = Self::EMPTY;
        mask.insert(thread);
        mask
    }

    pub fn insert(&mut self, thread: usize) {
        self.0[thread / 64] |= 1 << (thread % 64);
    }

    pub fn contains(&self, thread: usize) -> bool {
        self.0[thread / 64] >> (thread % 64) & 1 != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    pub fn count(&self) -> usize {
        self.0.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !(*self & *other).is_empty()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        (*self - *other).is_empty()
    }

    pub fn lowest(&self) -> Option<usize> {
        self.iter().next()
    }

    pub fn iter(&self) -> Threads<'_> {
        Threads { words: self.words(), word: 0, rest: self.0[0] }
    }

    /// Most blocks that are run fill only the first word.
    #[inline]
    fn words(&self) -> &[u64] {
        if self.0[1..].iter().fold(0, |all, word| all | word) == 0 { &self.0[..1] } else { &self.0 }
    }

    /// The threads that pass a test.
    #[inline]
    pub fn filter(&self, mut test: impl FnMut(usize) -> bool) -> Self {
        let mut kept = Self::EMPTY;
        for (index, &word) in self.words().iter().enumerate() {
            let (mut rest, mut passed) = (word, 0);
            while rest != 0 {
                let bit = rest.trailing_zeros() as usize;
                passed |= u64::from(test(index * 64 + bit)) << bit;
                rest &= rest - 1;
            }
            kept.0[index] = passed;
        }
        kept
    }

    /// The lanes of one warp.
    pub fn warp(&self, warp: usize) -> u32 {
        (self.0[warp / 2] >> (warp % 2 * WARP)) as u32
    }

    pub fn add_lanes(&mut self, warp: usize, lanes: u32) {
        self.0[warp / 2] |= u64::from(lanes) << (warp % 2 * WARP);
    }

    /// Each warp that has a thread in the set, with its lanes.
    pub fn warps(&self) -> impl Iterator<Item = (usize, u32)> {
        (0..2 * self.words().len())
            .map(|warp| (warp, self.warp(warp)))
            .filter(|&(_, lanes)| lanes != 0)
    }
}

pub struct Threads<'a> {
    words: &'a [u64],
    word: usize,
    rest: u64,
}

impl Iterator for Threads<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.rest == 0 {
            self.word += 1;
            self.rest = *self.words.get(self.word)?;
        }
        let bit = self.rest.trailing_zeros() as usize;
        self.rest &= self.rest - 1;
        Some(self.word * 64 + bit)
    }
}

impl BitAnd for Mask {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Mask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Sub for Mask {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

impl BitOrAssign for Mask {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for Mask {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_and_warps_are_listed_in_order() {
        let mask = Mask::first(100).filter(|thread| thread % 33 == 0) | Mask::only(1023);
        assert_eq!(mask.iter().collect::<Vec<_>>(), [0, 33, 66, 99, 1023]);
        let warps: Vec<_> = mask.warps().collect();
        assert_eq!(warps, [(0, 1), (1, 2), (2, 4), (3, 8), (31, 1 << 31)]);
        assert_eq!((Mask::first(MAX_THREADS) - mask).count(), 1019);
    }
}
