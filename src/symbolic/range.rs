//! Integers as a range with a stride.

use super::Op;

/// Wider than any C type, and small enough that sums never overflow.
pub const FAR: i128 = 1 << 100;
const MAX_STRIDE: i128 = 1 << 32;

/// A type of integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Width {
    pub bits: u8,
    pub is_signed: bool,
}

impl Width {
    pub const I32: Self = Self { bits: 32, is_signed: true };

    pub const I64: Self = Self { bits: 64, is_signed: true };
    pub const U64: Self = Self { bits: 64, is_signed: false };

    pub fn range(self) -> Range {
        let least = if self.is_signed { -(1 << (self.bits - 1)) } else { 0 };
        Range::between(least, least + (1 << self.bits) - 1)
    }

    /// The value as this type stores it.
    pub fn wrap(self, value: i128) -> i128 {
        let spare = 128 - u32::from(self.bits);
        if self.is_signed { value << spare >> spare } else { value & ((1 << self.bits) - 1) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub least: i128,
    pub most: i128,
    /// It is `phase` more than a multiple of `stride`.
    stride: u64,
    phase: u32,
}

fn gcd(a: i128, b: i128) -> i128 {
    match (a, b) {
        (1, _) | (_, 1) => 1,
        (_, 0) => a.abs(),
        // Dividing in 128 bits takes many times as long.
        _ if let (Ok(a), Ok(b)) = (u64::try_from(a), u64::try_from(b)) => {
            gcd(b.into(), (a % b).into())
        }
        _ => gcd(b, a % b),
    }
}

fn product(a: i128, b: i128) -> i128 {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => i128::from(a) * i128::from(b),
        _ => a.saturating_mul(b),
    }
    .clamp(-FAR, FAR)
}

impl Range {
    pub const ANY: Self = Self::between(-FAR, FAR);
    pub const BOOLEAN: Self = Self::between(0, 1);

    pub const fn between(least: i128, most: i128) -> Self {
        Self { least, most, stride: 1, phase: 0 }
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

    pub fn is_within(&self, room: &Self) -> bool {
        self.least >= room.least && self.most <= room.most
    }

    pub fn contains(&self, value: i128) -> bool {
        (self.least..=self.most).contains(&value)
            && (self.stride <= 1 || self.may_overlap(1, &Self::of(value), 1))
    }

    /// Whether it is other than zero, if that is certain either way.
    pub fn truth(&self) -> Option<bool> {
        if self.contains(0) { self.exact().map(|_| false) } else { Some(true) }
    }

    /// The stride and phase; the stride of an exact value is 0.
    fn congruence(&self) -> (i128, i128) {
        self.exact().map_or((self.stride.into(), self.phase.into()), |value| (0, value))
    }

    pub fn with_stride(self, stride: i128, phase: i128) -> Self {
        if stride == 1 {
            return Self::between(self.least, self.most);
        }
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
        if self.least >= other.most + other_width || other.least >= self.most + width {
            return false;
        }
        let ((ours, our_phase), (theirs, their_phase)) = (self.congruence(), other.congruence());
        let stride = gcd(ours, theirs);
        stride <= 1
            || (their_phase - our_phase).rem_euclid(stride) < width
            || (our_phase - their_phase).rem_euclid(stride) < other_width
    }

    pub fn hull(&self, other: &Self) -> Self {
        let ((ours, our_phase), (theirs, their_phase)) = (self.congruence(), other.congruence());
        Self::between(self.least.min(other.least), self.most.max(other.most))
            .with_stride(gcd(gcd(ours, theirs), our_phase - their_phase), our_phase)
    }

    /// The values that lie in both; `None` if there are none.
    pub fn meet(&self, other: &Self) -> Option<Self> {
        let finer = if other.stride > self.stride { other } else { self };
        let (stride, phase) = (i128::from(finer.stride), i128::from(finer.phase));
        let (mut least, mut most) = (self.least.max(other.least), self.most.min(other.most));
        if stride > 1 {
            least += (phase - least).rem_euclid(stride);
            most -= (most - phase).rem_euclid(stride);
        }
        (least <= most).then_some(Self { least, most, ..*finer })
    }

    pub fn apply(&self, op: Op, other: &Self) -> Self {
        match (self.exact(), other.exact()) {
            (Some(a), Some(b)) => op.apply(a, b).map_or(Self::ANY, Self::of),
            _ if op.is_comparison() => self.compare(op, other).map_or(Self::BOOLEAN, Self::of),
            _ => self.bound(op, other),
        }
    }

    fn clamped(least: i128, most: i128) -> Self {
        Self::between(least.clamp(-FAR, FAR), most.clamp(-FAR, FAR))
    }

    fn corners(&self, other: &Self, combine: impl Fn(i128, i128) -> i128) -> Self {
        let all = [self.least, self.most].map(|a| [other.least, other.most].map(|b| combine(a, b)));
        let all = all.as_flattened().iter().map(|corner| (*corner).clamp(-FAR, FAR));
        Self::between(all.clone().fold(FAR, i128::min), all.fold(-FAR, i128::max))
    }

    fn bound(&self, op: Op, other: &Self) -> Self {
        let ((ours, our_phase), (theirs, their_phase)) = (self.congruence(), other.congruence());
        let is_shift = other.least >= 0 && other.most < 64;
        match op {
            Op::Add => Self::clamped(self.least + other.least, self.most + other.most)
                .with_stride(gcd(ours, theirs), our_phase + their_phase),
            Op::Sub => Self::clamped(self.least - other.most, self.most - other.least)
                .with_stride(gcd(ours, theirs), our_phase - their_phase),
            Op::Mul if our_phase.abs().max(their_phase.abs()) > 1 << 60 => {
                self.corners(other, product)
            }
            Op::Mul => {
                let stride = gcd(gcd(ours * theirs, ours * their_phase), theirs * our_phase);
                self.corners(other, product).with_stride(stride, our_phase * their_phase)
            }
            Op::Div if other.least >= 0 && other.most > 0 => {
                self.corners(&Self::between(other.least.max(1), other.most), |a, b| a / b)
            }
            Op::Div => {
                let largest = self.least.abs().max(self.most.abs());
                Self::between(-largest, largest)
            }
            Op::Rem if self.least >= 0 && self.most < other.least => *self,
            Op::Rem
                if self.least >= 0
                    && let Some(rest) = other.unsigned().and_then(|by| self.remainder(by)) =>
            {
                Self::of(rest)
            }
            Op::Rem => {
                let largest = (other.least.abs().max(other.most.abs()) - 1).max(0);
                Self::between(self.least.clamp(-largest, 0), self.most.clamp(0, largest))
            }
            Op::Shl if is_shift => {
                self.apply(Op::Mul, &Self::between(1 << other.least, 1 << other.most))
            }
            Op::Shr if is_shift => self.corners(other, |a, b| a >> b),
            Op::BitAnd => {
                let bounds = [self, other].into_iter().filter(|side| side.least >= 0);
                let most = bounds.map(|side| side.most).min();
                let zeros = other.exact().map_or(0, |mask| mask.trailing_zeros().min(32));
                most.map_or(Self::ANY, |most| Self::between(0, most)).with_stride(1 << zeros, 0)
            }
            Op::BitOr | Op::BitXor if self.least >= 0 && other.least >= 0 => Self::between(
                0,
                (self.most.max(other.most) as u128 + 1).next_power_of_two() as i128 - 1,
            ),
            Op::And | Op::Or => {
                let decisive = op == Op::Or;
                match [self.truth(), other.truth()] {
                    both if both.contains(&Some(decisive)) => Self::of(decisive),
                    [Some(_), Some(_)] => Self::of(!decisive),
                    _ => Self::BOOLEAN,
                }
            }
            Op::Log if other.least >= 2 => self.corners(other, |a, b| a.max(1).ilog(b).into()),
            Op::Min => Self { most: self.most.min(other.most), ..self.hull(other) },
            Op::Max => Self { least: self.least.max(other.least), ..self.hull(other) },
            _ => Self::ANY,
        }
    }

    pub fn compare(&self, op: Op, other: &Self) -> Option<bool> {
        let may_hold = |op| self.refined(op, other).is_some();
        match (may_hold(op), may_hold(op.negated()?)) {
            (true, true) => None,
            (holds, _) => Some(holds),
        }
    }

    /// What is left of it where `self op other` holds; `None` if that never does.
    pub fn refined(&self, op: Op, other: &Self) -> Option<Self> {
        let room = match op {
            Op::Less => Self::between(-FAR, other.most - 1),
            Op::LessEqual => Self::between(-FAR, other.most),
            Op::Greater => Self::between(other.least + 1, FAR),
            Op::GreaterEqual => Self::between(other.least, FAR),
            Op::Equal => *other,
            _ => {
                let is_excluded = |end| i128::from(other.exact() == Some(end));
                Self::between(
                    self.least + is_excluded(self.least),
                    self.most - is_excluded(self.most),
                )
            }
        };
        self.meet(&room)
    }

    /// As a type of this width stores it.
    pub fn wrapped(&self, width: Width) -> Self {
        let room = width.range();
        if self.is_within(&room) {
            return *self;
        }
        let (stride, phase) = self.congruence();
        match self.exact() {
            Some(value) => Self::of(width.wrap(value)),
            // Signed overflow is undefined, so a correct program has none.
            None if width.is_signed
                && width.bits > 16
                && let Some(inside) = self.meet(&room) =>
            {
                inside
            }
            None => room.with_stride(gcd(stride, 1 << width.bits), phase),
        }
    }
}
