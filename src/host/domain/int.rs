//! Integers as a range with a stride.

use super::Term;
use crate::cuda::ir::Op;

/// Wider than any C type, and small enough that sums never overflow.
const FAR: i128 = 1 << 100;
const MAX_STRIDE: i128 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    pub least: i128,
    pub most: i128,
    /// It is `phase` more than a multiple of `stride`.
    stride: u64,
    phase: u32,
    /// How it follows from the program's inputs, if that is known.
    pub term: Option<Term>,
    /// It differs between the threads of a block.
    pub varies: bool,
    /// If not 0, the threads of a block differ only in this many of its lowest bits.
    pub granule: u8,
    /// It is `threadIdx` on this axis, plus something that is the same across the block.
    pub thread_axis: Option<u8>,
    /// A test has narrowed it, so a difference between two paths is no difference of value.
    pub is_narrowed: bool,
    /// One more than the index of the overflow that it comes from, or 0.
    pub overflow: u16,
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn product(a: i128, b: i128) -> i128 {
    a.saturating_mul(b).clamp(-FAR, FAR)
}

impl Int {
    pub const ANY: Self = Self::between(-FAR, FAR);

    pub const fn between(least: i128, most: i128) -> Self {
        Self {
            least,
            most,
            stride: 1,
            phase: 0,
            term: None,
            varies: false,
            granule: 0,
            thread_axis: None,
            is_narrowed: false,
            overflow: 0,
        }
    }

    pub fn of(value: impl Into<i128>) -> Self {
        let value = value.into();
        Self::between(value, value)
    }

    pub fn exact(&self) -> Option<i128> {
        (self.least == self.most).then_some(self.least)
    }

    pub fn unsigned(&self) -> Option<u64> {
        self.exact()?.try_into().ok()
    }

    /// The stride and phase; the stride of an exact value is 0.
    fn congruence(&self) -> (i128, i128) {
        self.exact().map_or((self.stride.into(), self.phase.into()), |value| (0, value))
    }

    pub fn with_stride(self, stride: i128, phase: i128) -> Self {
        let stride =
            if stride == 0 || stride > MAX_STRIDE { gcd(stride, MAX_STRIDE) } else { stride };
        Self { stride: stride as u64, phase: phase.rem_euclid(stride) as u32, ..self }
    }

    /// Its remainder by `divisor`, if that is always the same.
    pub fn remainder(&self, divisor: u64) -> Option<u64> {
        let (stride, phase) = self.congruence();
        let divisor = i128::from(divisor.max(1));
        (stride % divisor == 0).then(|| phase.rem_euclid(divisor) as u64)
    }

    /// Whether `width` bytes from here may share one with `other_width` bytes from `other`.
    pub fn may_overlap(&self, width: u64, other: &Self, other_width: u64) -> bool {
        let (width, other_width) = (i128::from(width), i128::from(other_width));
        let ((ours, our_phase), (theirs, their_phase)) = (self.congruence(), other.congruence());
        let stride = gcd(ours, theirs);
        self.least < other.most + other_width
            && other.least < self.most + width
            && (stride == 0
                || (their_phase - our_phase).rem_euclid(stride) < width
                || (our_phase - their_phase).rem_euclid(stride) < other_width)
    }

    pub fn hull(&self, other: &Self) -> Self {
        let ((ours, our_phase), (theirs, their_phase)) = (self.congruence(), other.congruence());
        Self {
            varies: self.varies || other.varies,
            granule: match [self, other].iter().any(|side| side.varies && side.granule == 0) {
                true => 0,
                false => self.granule.max(other.granule),
            },
            thread_axis: self.thread_axis.filter(|_| self.thread_axis == other.thread_axis),
            is_narrowed: self.is_narrowed || other.is_narrowed,
            ..Self::between(self.least.min(other.least), self.most.max(other.most))
        }
        .with_stride(gcd(gcd(ours, theirs), our_phase - their_phase), our_phase)
    }

    /// As `hull`, but a bound that moved is given up, so that loops settle.
    pub fn widened(&self, next: &Self) -> Self {
        let least = if next.least < self.least { -FAR } else { self.least };
        Self { least, most: if next.most > self.most { FAR } else { self.most }, ..self.hull(next) }
    }

    /// The result before it is fitted to a type. The term is the caller's to give.
    pub fn apply(&self, op: Op, other: &Self) -> Self {
        let result = match (self.exact(), other.exact()) {
            (Some(a), Some(b)) => exactly(op, a, b).map_or(Self::ANY, Self::of),
            _ => self.roughly(op, other),
        };
        // A hash or a random number overflows on purpose, and is then cut down.
        let keeps_overflow = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Shl);
        let is_cut = match op {
            Op::Sub => self.moves_with(other),
            Op::Div => self.is_within(other),
            Op::Shr => self.granule > 0 && !other.varies && other.least >= self.granule.into(),
            _ => false,
        };
        let varies = (self.varies || other.varies) && result.exact().is_none() && !is_cut;
        let granule = match op {
            Op::Add | Op::Sub if varies && self.is_within(other) => self.granule,
            Op::Add if varies && other.is_within(self) => other.granule,
            _ => 0,
        };
        let thread_axis = match op {
            Op::Add | Op::Sub if varies && !other.varies => self.thread_axis,
            Op::Add if varies && !self.varies => other.thread_axis,
            _ => None,
        };
        Self {
            varies,
            granule,
            thread_axis,
            overflow: if keeps_overflow { self.overflow.max(other.overflow) } else { 0 },
            ..result
        }
    }

    /// Whether `whole` is the same for the block, and has none of the bits in which this varies.
    fn is_within(&self, whole: &Self) -> bool {
        self.granule > 0 && !whole.varies && whole.remainder(1 << self.granule) == Some(0)
    }

    /// Whether the two are equally far apart in every thread of the block.
    fn moves_with(&self, other: &Self) -> bool {
        self.thread_axis.is_some() && self.thread_axis == other.thread_axis
    }

    /// Whether the comparison may come out differently for the threads of one block.
    pub fn parts_threads(&self, op: Op, other: &Self) -> bool {
        let is_aligned = match op {
            Op::Less | Op::GreaterEqual => self.is_within(other),
            Op::Greater | Op::LessEqual => other.is_within(self),
            _ => false,
        };
        (self.varies || other.varies) && !is_aligned && !self.moves_with(other)
    }

    fn roughly(&self, op: Op, other: &Self) -> Self {
        let ((ours, our_phase), (theirs, their_phase)) = (self.congruence(), other.congruence());
        let corners = |combine: fn(i128, i128) -> i128| {
            let all =
                [self.least, self.most].map(|a| [other.least, other.most].map(|b| combine(a, b)));
            let all = all.as_flattened().iter().map(|corner| (*corner).clamp(-FAR, FAR));
            Self::between(all.clone().fold(FAR, i128::min), all.fold(-FAR, i128::max))
        };
        let power = other
            .exact()
            .filter(|bits| (0..64).contains(bits))
            .map(|bits| Self::of(1_i128 << bits));
        match op {
            Op::Add => {
                corners(|a, b| a + b).with_stride(gcd(ours, theirs), our_phase + their_phase)
            }
            Op::Sub => {
                corners(|a, b| a - b).with_stride(gcd(ours, theirs), our_phase - their_phase)
            }
            Op::Mul if our_phase.abs().max(their_phase.abs()) > 1 << 60 => corners(product),
            Op::Mul => {
                let stride = gcd(gcd(ours * theirs, ours * their_phase), theirs * our_phase);
                corners(product).with_stride(stride, our_phase * their_phase)
            }
            Op::Div if other.least > 0 => corners(|a, b| a / b),
            Op::Div if other.least == 0 && self.least >= 0 => Self::between(0, self.most),
            Op::Rem if self.least >= 0 && self.most < other.least => Self { term: None, ..*self },
            Op::Rem if other.least >= 0 && other.most > 0 => {
                let least = if self.least >= 0 { 0 } else { 1 - other.most };
                Self::between(least, other.most - 1)
            }
            Op::Shl => power.map_or(Self::ANY, |power| self.roughly(Op::Mul, &power)),
            Op::Shr if power.is_some() => corners(|a, b| a >> b),
            Op::BitAnd => {
                let bounds = [self, other].into_iter().filter(|side| side.least >= 0);
                let range = bounds
                    .map(|side| side.most)
                    .min()
                    .map_or(Self::ANY, |most| Self::between(0, most));
                let zeros = other.exact().map_or(0, |mask| mask.trailing_zeros().min(32));
                range.with_stride(1 << zeros, 0)
            }
            Op::BitOr | Op::BitXor if self.least >= 0 && other.least >= 0 => Self::between(
                0,
                (self.most.max(other.most) as u128 + 1).next_power_of_two() as i128 - 1,
            ),
            _ if op.is_comparison() => {
                self.compare(op, other).map_or(Self::between(0, 1), Self::of)
            }
            _ => Self::ANY,
        }
    }

    pub fn compare(&self, op: Op, other: &Self) -> Option<bool> {
        if self.term.is_some() && self.term == other.term {
            return exactly(op, 0, 0).map(|holds| holds != 0);
        }
        let may_hold = |op| self.refined(op, other).is_some();
        match (may_hold(op), may_hold(op.negated()?)) {
            (true, true) => None,
            (holds, _) => Some(holds),
        }
    }

    /// What is left of it where `self op other` holds; `None` if that never does.
    pub fn refined(&self, op: Op, other: &Self) -> Option<Self> {
        let (least, most) = match op {
            Op::Less => (-FAR, other.most - 1),
            Op::LessEqual => (-FAR, other.most),
            Op::Greater => (other.least + 1, FAR),
            Op::GreaterEqual => (other.least, FAR),
            Op::Equal => (other.least, other.most),
            _ => {
                let is_excluded = |end| i128::from(other.exact() == Some(end));
                (self.least + is_excluded(self.least), self.most - is_excluded(self.most))
            }
        };
        let (least, most) = (least.max(self.least), most.min(self.most));
        (least <= most).then_some(Self { least, most, ..*self })
    }

    /// Its values that lie in `room`, with both bounds on the stride.
    pub fn snapped_into(&self, room: &Self) -> Option<Self> {
        let (stride, phase) = self.congruence();
        let Self { mut least, mut most, .. } = self.refined(Op::Equal, room)?;
        if stride > 0 {
            least += (phase - least).rem_euclid(stride);
            most -= (most - phase).rem_euclid(stride);
        }
        (least <= most).then_some(Self { least, most, ..*self })
    }

    /// As a type that holds `least..=most` would store it.
    pub fn fitted(&self, least: i128, most: i128) -> Self {
        let count = most - least + 1;
        if self.least >= least && self.most <= most {
            *self
        } else if let Some(value) = self.exact() {
            Self { overflow: self.overflow, ..Self::of((value - least).rem_euclid(count) + least) }
        } else if least < 0 && self.least <= most && self.most >= least && count > 1 << 16 {
            // Signed overflow is undefined, so a correct program has none.
            Self { least: self.least.max(least), most: self.most.min(most), ..*self }
        } else {
            Self { least, most, ..*self }
        }
    }
}

pub fn exactly(op: Op, a: i128, b: i128) -> Option<i128> {
    let bits = || u32::try_from(b).ok().filter(|&bits| bits < 64);
    let value = match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.checked_mul(b)?,
        Op::Div => a.checked_div(b)?,
        Op::Rem => a.checked_rem(b)?,
        Op::Shl => a.checked_mul(1 << bits()?)?,
        Op::Shr => a >> bits()?,
        Op::BitAnd => a & b,
        Op::BitOr => a | b,
        Op::BitXor => a ^ b,
        Op::Less => (a < b).into(),
        Op::LessEqual => (a <= b).into(),
        Op::Greater => (a > b).into(),
        Op::GreaterEqual => (a >= b).into(),
        Op::Equal => (a == b).into(),
        Op::NotEqual => (a != b).into(),
        Op::And => (a != 0 && b != 0).into(),
        Op::Or => (a != 0 || b != 0).into(),
    };
    (-FAR..=FAR).contains(&value).then_some(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A strided range, and one of its values.
    fn member() -> impl Strategy<Value = (Int, i128)> {
        (-40_i128..40, 1_i128..9, 0_i128..6, 0_i128..6).prop_map(
            |(start, stride, before, after)| {
                let range = Int::between(start, start + stride * (before + after));
                (range.with_stride(stride, start), start + stride * before)
            },
        )
    }

    proptest! {
        #[test]
        fn every_result_lies_in_the_range_computed_for_it((left, a) in member(), (right, b) in member()) {
            let holds = |range: Int, value| range.may_overlap(1, &Int::of(value), 1);
            for (_, op) in Op::ALL {
                let value = exactly(op, a, b);
                prop_assert!(value.is_none_or(|value| holds(left.apply(op, &right), value)), "{op:?}");
            }
            prop_assert!(holds(left.hull(&right), a) && holds(left.widened(&right), b));
        }
    }
}
