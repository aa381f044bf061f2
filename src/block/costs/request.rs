//! What one request of a warp costs: sectors in global memory, and wavefronts in shared memory.
//!
//! The rules were measured with Nsight Compute on an H100.

use smallvec::SmallVec;

use crate::block::{Basis, Value, WARP};

const SECTOR: i64 = 32;
const BANKS: usize = 32;
const WORD: i64 = 4;
/// What all the banks give at once.
pub const LINE: i64 = BANKS as i64 * WORD;
/// Unknown addresses whose identities lie further apart than this have different bases.
const NEAR: u64 = 1 << 24;

/// How the lanes of a request are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    /// Lanes that update one word of shared memory take turns.
    Atomic,
    /// `ldmatrix`, whose lanes each name a row and never share a wavefront.
    MatrixLoad,
}

impl Operation {
    pub(super) fn is_store(self) -> bool {
        matches!(self, Self::Store | Self::Atomic)
    }
}

/// The bytes that the active lanes of one warp touch.
#[derive(Clone, Debug)]
pub struct Request {
    pub lanes: u32,
    pub offsets: [i64; WARP],
    pub bytes: u32,
}

type PerLane<T> = SmallVec<[T; 2 * WARP]>;

fn distinct<T: Ord>(mut items: PerLane<T>) -> PerLane<T> {
    items.sort_unstable();
    items.dedup();
    items
}

/// How often the commonest item occurs.
fn most_alike<T: Ord>(items: impl Iterator<Item = T>) -> usize {
    let mut items: PerLane<T> = items.collect();
    items.sort_unstable();
    items.chunk_by(T::eq).map(<[T]>::len).max().unwrap_or(0)
}

pub fn each_lane(lanes: u32) -> impl Iterator<Item = usize> + Clone {
    (0..WARP).filter(move |lane| lanes >> lane & 1 != 0)
}

impl Request {
    /// The request, and whether it is an estimate: each unknown base is taken to be aligned, and
    /// bases that differ by an unknown input to lie far apart. `None` if loaded data scatters it.
    pub fn of(
        offset: &Value,
        warp: usize,
        lanes: u32,
        bytes: u32,
        is_shared: bool,
    ) -> Option<(Self, bool)> {
        let mut request = Self { lanes, offsets: [0; WARP], bytes };
        for lane in each_lane(lanes) {
            request.offsets[lane] = offset.identity_of(warp * WARP + lane);
        }
        if each_lane(lanes).all(|lane| offset.get(warp * WARP + lane).is_some()) {
            return Some((request, false));
        }
        let mut order: PerLane<usize> = each_lane(lanes).collect();
        order.sort_unstable_by_key(|&lane| request.offsets[lane]);
        let (mut base, mut bases) = (request.offsets[*order.first()?], 0);
        for lane in order {
            let identity = request.offsets[lane];
            if identity.abs_diff(base) >= NEAR {
                (base, bases) = (identity, bases + 1);
            }
            request.offsets[lane] = identity - base + bases * 2 * NEAR as i64;
        }
        // Which banks an unknown stride leads to cannot be told.
        (bases == 0 || (!is_shared && offset.basis() <= Basis::Input)).then_some((request, true))
    }

    /// Lanes that each have an offset by their number.
    pub fn from_fn(lanes: u32, bytes: u32, offset: impl FnMut(usize) -> i64) -> Self {
        Self { lanes, offsets: std::array::from_fn(offset), bytes }
    }

    fn offsets_of(&self, lanes: u32) -> impl Iterator<Item = i64> {
        each_lane(self.lanes & lanes).map(|lane| self.offsets[lane])
    }

    /// The blocks of `SIZE` bytes that some lanes touch.
    fn blocks<const SIZE: i64>(&self, lanes: u32) -> PerLane<i64> {
        let (mut blocks, last) = (PerLane::new(), i64::from(self.bytes) - 1);
        for at in self.offsets_of(lanes) {
            for block in at.div_euclid(SIZE)..at.saturating_add(last).div_euclid(SIZE) + 1 {
                blocks.push(block);
            }
        }
        blocks
    }

    /// The fewest units of this size that hold what the lanes ask for.
    fn least(&self, unit: i64) -> u32 {
        (self.lanes.count_ones() * self.bytes).div_ceil(unit as u32)
    }

    pub fn ideal(&self, is_shared: bool) -> u32 {
        self.least(if is_shared { LINE } else { SECTOR })
    }

    pub fn sectors(&self) -> u32 {
        distinct(self.blocks::<SECTOR>(u32::MAX)).len() as u32
    }

    /// The groups of lanes that are served together: as many as fill the banks.
    fn groups(&self) -> impl Iterator<Item = u32> {
        let size = (LINE as usize / self.bytes.next_power_of_two() as usize).clamp(1, WARP);
        (0..WARP).step_by(size).map(move |first| u32::MAX >> (WARP - size) << first)
    }

    /// The most words that some lanes need from one bank.
    fn degree(&self, lanes: u32, takes_turns: bool) -> u32 {
        let words = self.blocks::<WORD>(lanes);
        let mut banks = [0; BANKS];
        for word in if takes_turns { words } else { distinct(words) } {
            banks[word.rem_euclid(BANKS as i64) as usize] += 1;
        }
        banks.into_iter().max().unwrap_or(0)
    }

    pub fn wavefronts(&self, operation: Operation) -> u32 {
        if operation == Operation::Load && matches!(self.bytes, 8 | 16) {
            return self.wide_load_wavefronts();
        }
        self.groups().map(|group| self.degree(group, operation == Operation::Atomic)).sum()
    }

    /// Two groups share a wavefront if their lanes load in pairs.
    fn wide_load_wavefronts(&self) -> u32 {
        const LOWER_HALF: u32 = 0xFFFF;
        if distinct(self.offsets_of(u32::MAX).collect()).len() == 1 {
            return self.least(2 * LINE);
        }
        let is_active = |lane: usize| self.lanes >> lane & 1 != 0;
        let is_paired = [1, 2].into_iter().any(|partner| {
            each_lane(self.lanes).all(|lane| {
                !is_active(lane ^ partner) || self.offsets[lane] == self.offsets[lane ^ partner]
            })
        });
        let groups: SmallVec<[u32; 4]> = self.groups().collect();
        let cost_of_two = |two: &[u32]| {
            let both = two[0] | two[1];
            let may_share = match both {
                LOWER_HALF if !is_active(WARP - 1) => true,
                LOWER_HALF => is_paired && self.lanes & both == both,
                _ => is_paired,
            };
            if may_share && self.degree(both, false) == 1 {
                return 1;
            }
            self.degree(two[0], false) + self.degree(two[1], false)
        };
        groups.chunks_exact(2).map(cost_of_two).sum()
    }
}

/// The sectors and wavefronts of `cp.async`, which depend on both its ends.
pub fn copy_cost(from: &Request, to: &Request, bypasses_l1: bool) -> [u32; 2] {
    let ends = |lanes: u32| {
        each_lane(from.lanes & lanes).map(|lane| (from.offsets[lane], to.offsets[lane]))
    };
    if !bypasses_l1 {
        let of_group = |group: u32| {
            let in_line =
                || ends(group).map(|(from, to)| (from.rem_euclid(LINE), to.rem_euclid(LINE)));
            let sources = most_alike(in_line().map(|(from, _)| from));
            let destinations = most_alike(in_line().map(|(_, to)| to));
            (sources + destinations - most_alike(in_line())).min(group.count_ones() as usize) as u32
        };
        return [from.sectors(), to.groups().map(of_group).sum()];
    }
    let key =
        |size: i64, (from, to): (i64, i64)| (from / size, to / size, (from ^ to) & (SECTOR / 2));
    let sectors = distinct(ends(u32::MAX).map(|ends| key(SECTOR, ends)).collect()).len();
    let of_lines = |lines| {
        let own = || ends(u32::MAX).filter(move |&ends| key(LINE, ends) == lines);
        let swizzles =
            distinct(own().map(|(from, to)| (from ^ to).rem_euclid(LINE)).collect()).len();
        let shifts =
            distinct(own().map(|(from, to)| (to / SECTOR - from / SECTOR).rem_euclid(4)).collect())
                .len();
        swizzles.min(shifts)
    };
    let wavefronts: usize = distinct(ends(u32::MAX).map(|ends| key(LINE, ends)).collect())
        .into_iter()
        .map(of_lines)
        .sum();
    [sectors as u32, wavefronts as u32]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(bytes: u32, stride: i64) -> Request {
        Request::from_fn(u32::MAX, bytes, |lane| lane as i64 * stride)
    }

    #[test]
    fn sectors_follow_stride_and_alignment() {
        assert_eq!([0, 4, 8, 400].map(|stride| strided(4, stride).sectors()), [1, 4, 8, 32]);
        assert_eq!(Request::from_fn(u32::MAX, 4, |lane| 4 * lane as i64 + 4).sectors(), 5);
    }

    #[test]
    fn wavefronts_follow_banks_and_broadcasts() {
        let loads = |bytes, stride| strided(bytes, stride).wavefronts(Operation::Load);
        assert_eq!([0, 4, 8, 128, 132].map(|stride| loads(4, stride)), [1, 1, 2, 32, 1]);
        assert_eq!([0, 16, 128].map(|stride| loads(16, stride)), [2, 4, 32]);
        assert_eq!(strided(4, 0).wavefronts(Operation::Atomic), 32);
        let pairs = Request::from_fn(u32::MAX, 8, |lane| lane as i64 / 2 * 8);
        assert_eq!([Operation::Load, Operation::Store].map(|it| pairs.wavefronts(it)), [1, 2]);
    }

    #[test]
    fn only_an_input_may_scatter_a_request() {
        let lane = Value::from_fn(WARP, |thread| thread as i64);
        let sectors = |basis| {
            let offset = lane.times(&Value::unknown(1, basis));
            Request::of(&offset, 0, u32::MAX, 4, false).map(|(request, _)| request.sectors())
        };
        assert_eq!([Basis::Input, Basis::Loaded].map(sectors), [Some(32), None]);
    }
}
