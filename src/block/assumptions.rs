//! What has been assumed of unknown values, so that the same test is answered the same way.
//!
//! A comparison bounds the difference of its operands. Differences whose identities lie close
//! together are one unknown plus a constant, so `i < n` and `i + 32 >= n` constrain the same entry.
//! Nothing is known of how two entries relate.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::value::{Spread, is_small};
use super::{Basis, Comparison, Int, Interval, Mask, Value};

/// Identities that agree above this bit are one unknown.
const BUCKET_BITS: u32 = 34;
const NEGATIVE: Interval = Interval::new(i64::MIN, -1);
const NATURAL: Interval = Interval::new(0, i64::MAX);

/// A comparison of integers.
#[derive(Clone, Copy)]
pub struct Test<'a> {
    pub comparison: Comparison,
    pub ty: Int,
    pub left: &'a Value,
    pub right: &'a Value,
}

/// The unknown with the identity `anchor` lies in `range`.
#[derive(Clone, Copy)]
struct Bound {
    anchor: i64,
    range: Interval,
}

#[derive(Default)]
pub struct Assumptions {
    bounds: FxHashMap<i64, Bound>,
}

fn shifted(range: Interval, by: i64) -> Interval {
    let shift =
        |end: i64| if matches!(end, i64::MIN | i64::MAX) { end } else { end.saturating_add(by) };
    Interval::new(shift(range.low), shift(range.high))
}

/// The range of `-1 - x`, which unlike a negation cannot overflow.
fn mirrored(range: Interval) -> Interval {
    Interval::new(!range.high, !range.low)
}

impl Bound {
    /// An unknown and its negation share an entry: the one with the positive identity.
    fn new(identity: i64, range: Interval) -> Self {
        if identity < 0 {
            Self { anchor: !identity, range: mirrored(range) }
        } else {
            Self { anchor: identity, range }
        }
    }

    fn bucket(self) -> i64 {
        self.anchor >> BUCKET_BITS
    }

    fn meet(self, other: Self) -> Self {
        Self { range: self.range.meet(shifted(other.range, self.anchor - other.anchor)), ..self }
    }
}

impl Assumptions {
    fn range_of(&self, identity: i64) -> Interval {
        if is_small(identity) {
            return Interval::new(identity, identity);
        }
        let open = Bound::new(identity, Interval::ANY);
        let range = self.bounds.get(&open.bucket()).map_or(open, |&known| open.meet(known)).range;
        if identity < 0 { mirrored(range) } else { range }
    }

    /// What these threads can hold, if it is one unknown with offsets.
    fn range_over(&self, value: &Value, threads: &Mask) -> Interval {
        match value.spread(threads) {
            Spread::Known(hull) => hull,
            Spread::Shifted(hull) => {
                self.range_of(hull.low).hull(self.range_of(hull.high)).meet(value.range)
            }
            Spread::Scattered => value.range,
        }
    }

    /// The answer for all of `threads`, if the assumptions give one.
    pub fn decide(&self, test: Test, threads: &Mask) -> Option<bool> {
        if self.bounds.is_empty() {
            return None;
        }
        let (left, right) = (test.left.wrapped(test.ty), test.right.wrapped(test.ty));
        let gap = self.range_over(&left.minus(&right), threads);
        let is_natural = |value| self.range_over(value, threads).low >= 0;
        let answer = match test.comparison {
            Comparison::Equal | Comparison::NotEqual if gap.low > 0 || gap.high < 0 => {
                return Some(test.comparison == Comparison::NotEqual);
            }
            Comparison::Equal | Comparison::NotEqual => return None,
            Comparison::Less | Comparison::GreaterOrEqual if gap.high < 0 || gap.low >= 0 => {
                (gap.high < 0) == (test.comparison == Comparison::Less)
            }
            Comparison::Greater | Comparison::LessOrEqual if gap.low > 0 || gap.high <= 0 => {
                (gap.low > 0) == (test.comparison == Comparison::Greater)
            }
            _ => return None,
        };
        (test.ty.is_signed || (is_natural(&left) && is_natural(&right))).then_some(answer)
    }

    /// Assumes that an inequality holds for all of `threads`, unless that contradicts what is known
    /// or takes a guess at each thread's own data.
    pub fn assume(&mut self, test: Test, threads: &Mask) -> bool {
        let (left, right) = (test.left.wrapped(test.ty), test.right.wrapped(test.ty));
        let wanted = match test.comparison {
            Comparison::Less => NEGATIVE,
            Comparison::LessOrEqual => shifted(NEGATIVE, 1),
            Comparison::Greater => shifted(NATURAL, 1),
            Comparison::GreaterOrEqual => NATURAL,
            Comparison::Equal | Comparison::NotEqual => return false,
        };
        // A bound that is capped, as by `min`, leaves no room for the threads past its cap.
        let room = |low: &Value, high: &Value| {
            let least =
                if let Spread::Known(all) = low.spread(threads) { all.high } else { low.range.low };
            let most = if let Spread::Known(all) = high.spread(threads) {
                all.low
            } else {
                high.range.high
            };
            most.saturating_sub(least)
        };
        let has_room = match test.comparison {
            Comparison::Less => room(&left, &right) > 0,
            Comparison::LessOrEqual => room(&left, &right) >= 0,
            Comparison::Greater => room(&right, &left) > 0,
            _ => room(&right, &left) >= 0,
        };
        if !has_room {
            return false;
        }
        let mut changes = SmallVec::new();
        let mut require = |value: &Value, range| self.require(value, range, threads, &mut changes);
        let is_possible = require(&left.minus(&right), wanted)
            && (test.ty.is_signed || (require(&left, NATURAL) && require(&right, NATURAL)));
        if is_possible {
            self.bounds.extend(changes.into_iter().map(|bound| (bound.bucket(), bound)));
        }
        is_possible
    }

    /// Adds to `changes` the bounds that put a value in `wanted`, and says whether there are any.
    fn require(
        &self,
        value: &Value,
        wanted: Interval,
        threads: &Mask,
        changes: &mut SmallVec<[Bound; 4]>,
    ) -> bool {
        const MAX_UNKNOWNS: usize = 32;
        let mut add = |identity: i64, range: Interval| {
            if is_small(identity) {
                return range.overlaps(Interval::new(identity, identity));
            }
            let mut bound = Bound::new(identity, range);
            let changed = changes.iter().position(|other| other.bucket() == bound.bucket());
            let earlier = changed.map(|index| changes.swap_remove(index));
            if let Some(earlier) = earlier.or(self.bounds.get(&bound.bucket()).copied()) {
                bound = bound.meet(earlier);
            }
            changes.push(bound);
            // Near zero lie known numbers that only look like identities.
            !bound.range.is_empty() && bound.bucket() != 0 && changes.len() <= MAX_UNKNOWNS
        };
        let wanted = wanted.meet(value.range);
        match value.spread(threads) {
            Spread::Known(hull) => hull.is_within(wanted),
            _ if value.basis >= Basis::Guess => false,
            Spread::Shifted(hull) => add(hull.low, wanted) && add(hull.high, wanted),
            Spread::Scattered => {
                value.basis <= Basis::Input
                    && threads.iter().all(|thread| add(value.identity_of(thread), wanted))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn less<'a>(left: &'a Value, right: &'a Value) -> Test<'a> {
        Test { comparison: Comparison::Less, ty: Int::I32, left, right }
    }

    #[test]
    fn an_assumption_answers_later_tests() {
        let (index, n) = (Value::from_fn(32, |t| t as i64), Value::unknown(1, Basis::Input));
        let (all, mut assumed) = (Mask::first(32), Assumptions::default());
        assert!(assumed.assume(less(&index, &n), &all));
        assert_eq!(assumed.decide(less(&n, &31.into()), &all), Some(false));
        assert_eq!(assumed.decide(less(&index.plus(&32.into()), &n), &all), None);
        assert!(!assumed.assume(less(&n, &32.into()), &all));
        assert!(assumed.assume(less(&n, &33.into()), &all));
    }

    #[test]
    fn a_window_of_one_cannot_hold_a_warp() {
        let (index, n) = (Value::from_fn(32, |t| t as i64), Value::unknown(1, Basis::Input));
        let (offset, one) = (index.minus(&n), 1.into());
        let window = Test { ty: Int::U32, ..less(&offset, &one) };
        assert!(!Assumptions::default().assume(window, &Mask::first(32)));
    }

    #[test]
    fn nothing_is_assumed_of_each_threads_data() {
        let data = Value::unknown_each(32, 1, Basis::Loaded);
        assert!(!Assumptions::default().assume(less(&data, &5.into()), &Mask::first(32)));
    }
}
