//! One integer for each thread of a block, known or not.
//!
//! A value is a base that all threads share, plus a multiple of a vector only if they differ. Scaling
//! an index or adding it to a pointer therefore costs the same for 1,024 threads as for one.
//!
//! An unknown integer is stood in for by its *identity*: a pseudo-random number of 64 bits that is
//! drawn from where it came from, so that the same load gives the same unknown. Sums and products
//! are computed on identities as on numbers, and any other operation draws a new identity from its
//! operands. Two expressions thus have one identity if they are the same polynomial, and otherwise
//! almost never (Schwartz and Zippel's test). `n + tid` is an unknown base with known offsets, and
//! `(n + tid) - n` is small, which an identity is not, and so is known again. Arithmetic on unknowns
//! is taken not to overflow.

use std::cell::OnceCell;
use std::num::NonZeroU32;
use std::rc::Rc;

use super::{Int, Mask, RegionId, SiteId};

/// Among unknowns, a number nearer to zero than this stands for itself.
const SMALL: u64 = 1 << 24;
/// Identities nearer to each other than this are one unknown with known offsets.
const NEAR: u64 = 1 << 30;

/// What a value, or the choice of a path, rests on. Later ones are weaker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// The program's own constants, and its launch.
    #[default]
    Own,
    /// Arguments, whether unknown or chosen by the driver.
    Input,
    /// Data in memory, which may be anything.
    Loaded,
    /// What was not followed. Threads may agree on it although their identities differ.
    Guess,
    /// A guess that other threads decide: the result of an atomic or a volatile load.
    Signal,
}

/// From `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    pub const ANY: Self = Self::new(i64::MIN, i64::MAX);
    pub const EMPTY: Self = Self::new(i64::MAX, i64::MIN);

    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn overlaps(self, other: Self) -> bool {
        !self.meet(other).is_empty()
    }

    pub fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// Any, if a bound overflowed.
    pub(super) fn checked(low: Option<i64>, high: Option<i64>) -> Self {
        low.zip(high).map_or(Self::ANY, |(low, high)| Self::new(low, high))
    }
}

/// The identity of an unknown that is made from two others, or from any two numbers.
#[inline]
pub fn identity(first: i64, second: i64) -> i64 {
    const MULTIPLIERS: [u64; 2] = [0x9E37_79B9_7F4A_7C15, 0xD6E8_FEB8_6659_FD93];
    let fold = |number: u64, by: u64| {
        let product = u128::from(number) * u128::from(by);
        product as u64 ^ (product >> 64) as u64
    };
    let mixed = fold(first as u64 ^ MULTIPLIERS[1], MULTIPLIERS[0]).wrapping_add(second as u64);
    // It is far from zero, and odd so that a product with it loses no bits.
    (fold(mixed, MULTIPLIERS[1]) >> 2 | 1 << 62 | 1) as i64
}

#[inline]
pub(super) fn is_small(number: i64) -> bool {
    number.unsigned_abs() < SMALL
}

/// A number for each thread, not all the same.
#[derive(Debug)]
pub(super) struct Vector {
    pub each: Vec<i64>,
    /// Any, for identities that lie far apart.
    hull: Interval,
    /// The least that they rise by from one thread to the next.
    least_rise: OnceCell<i64>,
    digest: OnceCell<i64>,
}

/// A read of unwritten memory or of an absent lane, by one thread. The machine keeps the story.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cause(pub NonZeroU32);

/// What checks follow through arithmetic. Nearly all values have none.
#[derive(Clone, Debug, Default)]
pub(super) struct Marks {
    /// For each thread, why its value is undefined.
    pub undefined: Option<Rc<[Option<Cause>]>>,
    /// The operation of 32 bits whose exact result, which the value still holds, passed them.
    pub outgrew: Option<SiteId>,
    pub wrapped: Option<Wrapped>,
}

/// A number of 32 bits that was widened after it had wrapped, for some threads.
#[derive(Clone, Debug)]
pub(super) struct Wrapped {
    pub site: SiteId,
    pub exact: Value,
    pub ty: Int,
}

#[derive(Clone, Debug)]
pub struct Value {
    /// A thread holds `base + scale * vector[thread]`.
    pub(super) base: i64,
    pub(super) scale: i64,
    pub(super) vector: Option<Rc<Vector>>,
    /// For every thread. If not, the small numbers are known and the others are identities.
    pub(super) is_known: bool,
    pub(super) basis: Basis,
    /// It is an unknown that was computed from known numbers that differ between threads.
    pub(super) has_index: bool,
    /// Holds every thread's true value.
    pub(super) range: Interval,
    pub(super) origin: Option<RegionId>,
    pub(super) marks: Option<Rc<Marks>>,
}

/// How the values of some threads lie, as addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spread {
    Known(Interval),
    /// One unknown with known offsets; the interval holds their identities.
    Shifted(Interval),
    Scattered,
}

impl Value {
    #[inline]
    pub fn known(number: i64) -> Self {
        Self::uniform(number, true)
    }

    /// The same unknown for all threads. Equal seeds give equal unknowns.
    pub fn unknown(seed: i64, basis: Basis) -> Self {
        Self { basis, ..Self::uniform(identity(seed, 0), false) }
    }

    /// An unknown of its own for each thread.
    pub fn unknown_each(threads: usize, seed: i64, basis: Basis) -> Self {
        let each = (0..threads as i64).map(|thread| identity(seed, thread));
        Self { basis, ..Self::from_numbers(each.collect(), false) }
    }

    pub fn from_fn(threads: usize, number: impl FnMut(usize) -> i64) -> Self {
        Self::from_numbers((0..threads).map(number).collect(), true)
    }

    #[inline]
    pub(super) fn uniform(base: i64, is_known: bool) -> Self {
        let is_known = is_known || is_small(base);
        let range = if is_known { Interval::new(base, base) } else { Interval::ANY };
        Self {
            base,
            scale: 0,
            vector: None,
            is_known,
            basis: Basis::Own,
            has_index: false,
            range,
            origin: None,
            marks: None,
        }
    }

    pub(super) fn from_numbers(each: Vec<i64>, is_known: bool) -> Self {
        let (first, last) = (each.first().copied().unwrap_or(0), each.last().copied().unwrap_or(0));
        let hull = if !is_known && first.abs_diff(last) >= NEAR {
            Interval::ANY
        } else {
            each.iter()
                .fold(Interval::EMPTY, |hull, &number| hull.hull(Interval::new(number, number)))
        };
        if hull.low >= hull.high {
            return Self::uniform(first, is_known);
        }
        let vector = Vector { each, hull, least_rise: OnceCell::new(), digest: OnceCell::new() };
        Self::from_parts(0, 1, Some(Rc::new(vector)), is_known)
    }

    #[inline]
    pub(super) fn from_parts(
        base: i64,
        scale: i64,
        vector: Option<Rc<Vector>>,
        is_known: bool,
    ) -> Self {
        if scale == 0 || vector.is_none() {
            return Self::uniform(base, is_known);
        }
        let mut value = Self { scale, vector, ..Self::uniform(base, true) };
        let hull = value.hull();
        value.is_known = is_known || (is_small(hull.low) && is_small(hull.high));
        value.range = if value.is_known { hull } else { Interval::ANY };
        value
    }

    /// Holds what all threads hold, identities included.
    #[inline]
    fn hull(&self) -> Interval {
        let Some(vector) = &self.vector else { return Interval::new(self.base, self.base) };
        let end = |end: i64| end.checked_mul(self.scale)?.checked_add(self.base);
        let [low, high] = [end(vector.hull.low), end(vector.hull.high)];
        if self.scale > 0 { Interval::checked(low, high) } else { Interval::checked(high, low) }
    }

    /// The same value, resting on at least this.
    pub fn resting_on(mut self, basis: Basis) -> Self {
        self.basis = self.basis.max(basis);
        self
    }

    pub fn with_basis(self, basis: Basis) -> Self {
        Self { basis, ..self }
    }

    /// The same value, known to lie in a range.
    pub fn within(mut self, range: Interval) -> Self {
        if !self.is_known && self.range.overlaps(range) {
            self.range = self.range.meet(range);
        }
        self
    }

    /// The same value as an address in a region. Sums keep that, even with an unknown.
    pub fn pointing_into(mut self, region: RegionId) -> Self {
        self.origin = Some(region);
        self
    }

    pub fn origin(&self) -> Option<RegionId> {
        self.origin
    }

    pub fn basis(&self) -> Basis {
        self.basis
    }

    pub fn range(&self) -> Interval {
        self.range
    }

    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// Whether the thread's own index went into it, other than through the address of a load.
    pub(super) fn depends_on_index(&self) -> bool {
        self.has_index || (self.is_known && !self.is_uniform())
    }

    pub fn is_uniform(&self) -> bool {
        self.vector.is_none()
    }

    /// The number that all threads hold.
    pub fn constant(&self) -> Option<i64> {
        (self.is_known && self.is_uniform()).then_some(self.base)
    }

    #[inline]
    pub fn get(&self, thread: usize) -> Option<i64> {
        let number = self.identity_of(thread);
        (self.is_known || is_small(number)).then_some(number)
    }

    /// A thread's number if it is known, and otherwise what stands for it.
    #[inline]
    pub fn identity_of(&self, thread: usize) -> i64 {
        match &self.vector {
            Some(vector) => self.base.wrapping_add(self.scale.wrapping_mul(vector.each[thread])),
            None => self.base,
        }
    }

    /// Whether every thread is certain to hold the same in both.
    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.vector, &other.vector) {
            (None, None) => self.base == other.base,
            (Some(own), Some(others)) if Rc::ptr_eq(own, others) => {
                (self.base, self.scale) == (other.base, other.scale)
            }
            (Some(own), Some(_)) => (0..own.each.len())
                .all(|thread| self.identity_of(thread) == other.identity_of(thread)),
            _ => false,
        }
    }

    /// Whether each thread's number is at least `step` above that of the thread before it.
    pub(super) fn rises_by(&self, step: u32) -> bool {
        let Some(vector) = &self.vector else { return false };
        let rises = || vector.each.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        let least = *vector.least_rise.get_or_init(|| rises().min().unwrap_or(0));
        least > 0 && least.saturating_mul(self.scale) >= step.into()
    }

    /// Whether these threads are certain to agree.
    pub fn is_uniform_over(&self, threads: &Mask) -> bool {
        let Some(vector) = &self.vector else { return true };
        let mut each = threads.iter().map(|thread| vector.each[thread]);
        let first = each.next();
        each.all(|number| Some(number) == first)
    }

    /// The threads for which it is not zero, and those for which that is unknown.
    pub fn truth(&self, threads: &Mask) -> (Mask, Mask) {
        if !self.range.overlaps(Interval::new(0, 0)) {
            return (*threads, Mask::EMPTY);
        }
        if self.is_uniform() {
            return (Mask::EMPTY, if self.is_known { Mask::EMPTY } else { *threads });
        }
        let nonzero = threads.filter(|thread| self.identity_of(thread) != 0);
        if self.is_known {
            return (nonzero, Mask::EMPTY);
        }
        let unknown = nonzero.filter(|thread| !is_small(self.identity_of(thread)));
        (nonzero - unknown, unknown)
    }

    /// The threads by the number that they hold, or `None` if one is unknown or they hold too many.
    pub fn groups(&self, threads: &Mask, most: usize) -> Option<Vec<(i64, Mask)>> {
        let (mut groups, mut rest) = (Vec::new(), *threads);
        while let Some(first) = rest.lowest() {
            let number = self.get(first)?;
            if groups.len() == most {
                return None;
            }
            let same = |thread| self.identity_of(thread) == number;
            let group = if self.is_uniform() { rest } else { rest.filter(same) };
            groups.push((number, group));
            rest -= group;
        }
        Some(groups)
    }

    pub(super) fn spread(&self, threads: &Mask) -> Spread {
        if self.width().is_none_or(|count| *threads == Mask::first(count)) {
            return self.whole_spread();
        }
        let each = threads.iter().map(|thread| self.identity_of(thread));
        self.spread_of(
            each.fold(Interval::EMPTY, |hull, number| hull.hull(Interval::new(number, number))),
        )
    }

    /// Over every thread, which takes no time.
    pub(super) fn whole_spread(&self) -> Spread {
        self.spread_of(self.hull())
    }

    fn spread_of(&self, hull: Interval) -> Spread {
        let is_near_zero = hull.overlaps(Interval::new(-(SMALL as i64), SMALL as i64));
        if self.is_known || (is_small(hull.low) && is_small(hull.high)) {
            Spread::Known(hull)
        } else if hull.high.abs_diff(hull.low) < NEAR && !is_near_zero {
            Spread::Shifted(hull)
        } else {
            Spread::Scattered
        }
    }

    /// How many threads it has numbers for; `None` if they share one.
    pub(super) fn width(&self) -> Option<usize> {
        self.vector.as_ref().map(|vector| vector.each.len())
    }

    /// One number for the whole vector. That of `1 - x` is 1 minus that of `x`.
    pub(super) fn digest(&self) -> i64 {
        let Some(vector) = &self.vector else { return self.base };
        // The weights add up to 1, so that the digest is linear in the value.
        let weighted = || {
            let add = |sum: i64, &number: &i64| {
                sum.wrapping_add(number.wrapping_sub(vector.each[0]))
                    .wrapping_mul(0x2545_F491_4F6C_DD1D)
            };
            vector.each.iter().fold(0, add).wrapping_add(vector.each[0])
        };
        self.base.wrapping_add(self.scale.wrapping_mul(*vector.digest.get_or_init(weighted)))
    }

    pub(super) fn causes(&self) -> Option<&Rc<[Option<Cause>]>> {
        self.marks.as_ref()?.undefined.as_ref()
    }

    pub(super) fn cause(&self, thread: usize) -> Option<Cause> {
        self.causes()?[thread]
    }

    pub(super) fn with_causes(mut self, causes: Vec<Option<Cause>>) -> Self {
        if causes.iter().any(Option::is_some) {
            self.marks_mut().undefined = Some(causes.into());
        }
        self
    }

    pub(super) fn marks_mut(&mut self) -> &mut Marks {
        Rc::make_mut(self.marks.get_or_insert_default())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::known(number)
    }
}
