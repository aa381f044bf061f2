//! Operations on values.
//!
//! A sum, a product or a left shift keeps its exact result, whatever its type. It is wrapped only
//! when something looks at its high bits, which is how a conversion sees that an offset overflowed.

use std::rc::Rc;

use super::value::{Cause, Spread, Wrapped, is_small};
use super::{Basis, Interval, Mask, SiteId, Value, identity};

/// An integer type of up to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    pub bits: u8,
    pub is_signed: bool,
}

impl Int {
    pub const BOOL: Self = Self::unsigned(1);
    pub const I32: Self = Self::signed(32);
    pub const U32: Self = Self::unsigned(32);
    pub const I64: Self = Self::signed(64);

    pub const fn signed(bits: u8) -> Self {
        Self { bits, is_signed: true }
    }

    pub const fn unsigned(bits: u8) -> Self {
        Self { bits, is_signed: false }
    }

    #[inline]
    pub fn wrap(self, number: i64) -> i64 {
        let spare = 64 - u32::from(self.bits);
        let raised = number << spare;
        if self.is_signed { raised >> spare } else { (raised as u64 >> spare) as i64 }
    }

    pub fn range(self) -> Interval {
        match (self.bits, self.is_signed) {
            (64.., _) => Interval::ANY,
            (bits, true) => Interval::new(-1 << (bits - 1), (1 << (bits - 1)) - 1),
            (bits, false) => Interval::new(0, (1 << bits) - 1),
        }
    }

    #[inline]
    pub(super) fn is_less(self, left: i64, right: i64) -> bool {
        if self.is_signed { left < right } else { (left as u64) < right as u64 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// The high half of the product.
    MulHigh,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Min,
    Max,
}

/// Keep apart the identities that different operations draw from the same operands.
pub(super) mod tag {
    pub const NARROW: i64 = 100;
    pub const EQUAL: i64 = 200;
    pub const LESS: i64 = 300;
    pub const SELECT: i64 = 400;
}

/// Applies a function to what each thread holds in two values.
#[inline]
pub(super) fn zip(
    left: &Value,
    right: &Value,
    is_known: bool,
    apply: impl Fn(i64, i64) -> i64,
) -> Value {
    let at = |value: &Value, number: i64| value.base.wrapping_add(value.scale.wrapping_mul(number));
    let (a, b) = (left.base, right.base);
    let each = match (&left.vector, &right.vector) {
        (None, None) => return Value::uniform(apply(a, b), is_known),
        (Some(xs), None) => xs.each.iter().map(|&x| apply(at(left, x), b)).collect(),
        (None, Some(ys)) => ys.each.iter().map(|&y| apply(a, at(right, y))).collect(),
        (Some(xs), Some(ys)) => {
            xs.each.iter().zip(&ys.each).map(|(&x, &y)| apply(at(left, x), at(right, y))).collect()
        }
    };
    Value::from_numbers(each, is_known)
}

#[inline]
fn map(value: &Value, is_known: bool, apply: impl Fn(i64) -> i64) -> Value {
    zip(value, &Value::known(0), is_known, |number, _| apply(number))
}

/// `left + factor * right`.
#[inline]
fn combine(left: &Value, factor: i64, right: &Value) -> Value {
    let is_known = left.is_known && right.is_known;
    let add = |x: i64, y: i64| x.wrapping_add(factor.wrapping_mul(y));
    match (&left.vector, &right.vector) {
        (Some(xs), Some(ys)) if !Rc::ptr_eq(xs, ys) => zip(left, right, is_known, add),
        (xs, ys) => {
            let vector = xs.as_ref().or(ys.as_ref()).cloned();
            Value::from_parts(
                add(left.base, right.base),
                add(left.scale, right.scale),
                vector,
                is_known,
            )
        }
    }
}

impl Value {
    /// The operands have the type `ty`, but for the amount of a shift.
    pub fn binary(&self, op: Binary, ty: Int, right: &Self) -> Self {
        match (op, right.constant()) {
            (Binary::Add, _) => self.plus(right),
            (Binary::Sub, _) => self.minus(right),
            (Binary::Mul, _) => self.times(right),
            (Binary::Shl, Some(amount @ 0..32)) => {
                self.times(&Self::known(1 << amount).resting_on(right.basis))
            }
            _ => {
                let is_shift = matches!(op, Binary::Shl | Binary::Shr);
                let right = right.wrapped(if is_shift { Int::U32 } else { ty });
                let left = self.wrapped(ty);
                let mut result = if left.is_known && right.is_known {
                    exact(op, ty, &left, &right)
                } else {
                    inexact(op, ty, &left, &right)
                };
                // Addresses are aligned and swizzled with these.
                if matches!(op, Binary::Or | Binary::Xor)
                    || (op == Binary::And && right.range.high < 0)
                {
                    result.origin = left.origin.xor(right.origin);
                }
                result.made_from(&[&left, &right])
            }
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let sum = combine(self, 1, other);
        let (a, b) = (self.range, other.range);
        let range = Interval::checked(a.low.checked_add(b.low), a.high.checked_add(b.high));
        Self { origin: self.origin.xor(other.origin), ..sum.bounded(range, self, other) }
    }

    pub fn minus(&self, other: &Self) -> Self {
        let difference = combine(self, -1, other);
        let (a, b) = (self.range, other.range);
        let range = Interval::checked(a.low.checked_sub(b.high), a.high.checked_sub(b.low));
        let origin = if other.origin.is_none() { self.origin } else { None };
        Self { origin, ..difference.bounded(range, self, other) }
    }

    pub fn times(&self, other: &Self) -> Self {
        let is_known = self.is_known && other.is_known;
        let scaled = |value: &Self, by: i64| {
            Self::from_parts(
                value.base.wrapping_mul(by),
                value.scale.wrapping_mul(by),
                value.vector.clone(),
                is_known,
            )
        };
        let product = match (self.is_uniform(), other.is_uniform()) {
            (_, true) => scaled(self, other.base),
            (true, _) => scaled(other, self.base),
            _ => zip(self, other, is_known, i64::wrapping_mul),
        };
        if is_known || self.range == Interval::ANY || other.range == Interval::ANY {
            return product.bounded(Interval::ANY, self, other);
        }
        let (a, b) = (self.range, other.range);
        let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
        let range = corners.into_iter().fold(Interval::EMPTY, |range, (x, y)| {
            range.hull(Interval::checked(x.checked_mul(y), x.checked_mul(y)))
        });
        product.bounded(range, self, other)
    }

    /// Completes a sum or a product, which alone carry an overflow on to an address.
    #[inline]
    fn bounded(mut self, range: Interval, left: &Self, right: &Self) -> Self {
        if left.range != Interval::ANY && right.range != Interval::ANY {
            self = self.within(range);
        }
        for marks in [&right.marks, &left.marks].into_iter().flatten() {
            if marks.outgrew.is_some() {
                self.marks_mut().outgrew = marks.outgrew;
            }
            if marks.wrapped.is_some() {
                self.marks_mut().wrapped.clone_from(&marks.wrapped);
            }
        }
        self.made_from(&[left, right])
    }

    /// Takes on what its operands rest on. Where it is unknown, it is as undefined as they are.
    #[inline]
    pub(super) fn made_from(mut self, operands: &[&Self]) -> Self {
        self.basis = operands.iter().fold(self.basis, |basis, operand| basis.max(operand.basis));
        self.has_index |= operands.iter().any(|operand| operand.depends_on_index());
        let Some(causes) = operands.iter().find_map(|operand| operand.causes()) else {
            return self;
        };
        let cause = |thread| match self.get(thread) {
            Some(_) => None,
            None => operands.iter().find_map(|operand| operand.cause(thread)),
        };
        let causes = (0..causes.len()).map(cause).collect();
        self.with_causes(causes)
    }

    /// Notes that a sum, product or shift of type `ty` gave it at `site`, in case it overflowed.
    pub fn computed_at(mut self, site: impl FnOnce() -> SiteId, ty: Int) -> Self {
        let is_new = self.marks.as_ref().is_none_or(|marks| marks.outgrew.is_none());
        if ty.bits == 32 && self.is_known && !self.range.is_within(Int::I32.range()) && is_new {
            self.marks_mut().outgrew = Some(site());
        }
        self
    }

    /// What a variable of type `ty` holds.
    pub fn wrapped(&self, ty: Int) -> Self {
        if self.range.is_within(ty.range()) {
            return self.clone();
        }
        // An unknown is taken to fit 32 bits, so that it stays the same unknown.
        let narrow = |number| identity(tag::NARROW + ty.range().high, number);
        let wrapped = match self.whole_spread() {
            Spread::Known(_) => map(self, true, |number| ty.wrap(number)),
            _ if ty.bits < 32 => {
                let each = |number| if is_small(number) { ty.wrap(number) } else { narrow(number) };
                map(self, false, each).within(ty.range())
            }
            Spread::Scattered if !ty.is_signed => {
                map(self, false, |number| if is_small(number) { ty.wrap(number) } else { number })
            }
            _ => Self::from_parts(self.base, self.scale, self.vector.clone(), false),
        };
        Self { origin: self.origin, ..wrapped.made_from(&[self]) }
    }

    pub fn convert(&self, from: Int, to: Int) -> Self {
        let mut narrow = self.wrapped(from);
        let outgrew = self.marks.as_ref().and_then(|marks| marks.outgrew);
        if let Some(site) = outgrew
            && to.bits > from.bits
        {
            let has_wrapped = from.bits == 32 && self.is_known && !narrow.is_same(self);
            let exact = Self { marks: None, ..self.clone() };
            let marks = narrow.marks_mut();
            marks.outgrew = None;
            marks.wrapped = has_wrapped.then_some(Wrapped { site, exact, ty: from });
        }
        narrow.wrapped(to)
    }

    /// 1 where a truth value is 0, and 0 where it is 1.
    pub fn negated(&self) -> Self {
        Self::known(1).minus(self)
    }

    /// `then` where this is not zero, and `otherwise` where it is.
    pub fn select(&self, then: &Self, otherwise: &Self) -> Self {
        if let Some(condition) = self.constant() {
            return if condition != 0 { then } else { otherwise }.clone().resting_on(self.basis);
        }
        if then.is_same(otherwise) && then.marks.is_none() && otherwise.marks.is_none() {
            return then.clone().resting_on(otherwise.basis);
        }
        // Where the condition is unknown, `b + c(a - b)` keeps whatever the two have in common.
        let pick = |thread| {
            let (a, b) = (then.identity_of(thread), otherwise.identity_of(thread));
            match self.get(thread) {
                Some(0) => b,
                Some(_) => a,
                None => {
                    let weight = identity(tag::SELECT, self.identity_of(thread));
                    b.wrapping_add(weight.wrapping_mul(a.wrapping_sub(b)))
                }
            }
        };
        let is_known = self.is_known && then.is_known && otherwise.is_known;
        let picked = match self.width().or(then.width()).or(otherwise.width()) {
            Some(threads) => Self::from_numbers((0..threads).map(pick).collect(), is_known),
            None => Self::uniform(pick(0), is_known),
        };
        let side = |thread| self.get(thread).map(|condition| condition != 0);
        let mut merged = picked.merged_from(then, otherwise, side);
        if self.causes().is_some() {
            let own = merged.clone();
            merged = merged.made_from(&[&own, self]);
        }
        merged.resting_on(self.basis)
    }

    /// `then` for `threads`, and `otherwise` for the rest of a block of `count`.
    pub fn blend(count: usize, threads: &Mask, then: &Self, otherwise: &Self) -> Self {
        if then.is_same(otherwise) && then.marks.is_none() && otherwise.marks.is_none() {
            return then.clone().resting_on(otherwise.basis);
        }
        let pick =
            |thread| if threads.contains(thread) { then } else { otherwise }.identity_of(thread);
        let is_known = then.is_known && otherwise.is_known;
        let picked = Self::from_numbers((0..count).map(pick).collect(), is_known);
        picked.merged_from(then, otherwise, |thread| Some(threads.contains(thread)))
    }

    /// `takes_first` says which of two values a thread has, if that is known.
    fn merged_from(
        self,
        first: &Self,
        second: &Self,
        takes_first: impl Fn(usize) -> Option<bool>,
    ) -> Self {
        let mut merged = self.within(first.range.hull(second.range));
        merged.basis = first.basis.max(second.basis);
        merged.has_index = first.depends_on_index() || second.depends_on_index();
        if first.origin == second.origin {
            merged.origin = first.origin;
        } else if !merged.is_known {
            // Nothing is left to show which region it points into.
            merged.basis = merged.basis.max(Basis::Guess);
        }
        for (value, side) in [(second, false), (first, true)] {
            let Some(marks) = &value.marks else { continue };
            if marks.outgrew.is_some() {
                merged.marks_mut().outgrew = marks.outgrew;
            }
            if let (Some(wrapped), Some(count)) = (&marks.wrapped, merged.width()) {
                let kept = |thread| match takes_first(thread) {
                    Some(taken) if taken == side => wrapped.exact.identity_of(thread),
                    _ => 0,
                };
                let exact = Self::from_fn(count, kept);
                merged.marks_mut().wrapped = Some(Wrapped { exact, ..*wrapped });
            }
        }
        let Some(causes) = first.causes().or(second.causes()) else { return merged };
        // An unknown condition may be just what keeps an undefined value out.
        let cause = |thread| -> Option<Cause> {
            match takes_first(thread) {
                Some(true) => first.cause(thread),
                Some(false) => second.cause(thread),
                None => second.cause(thread).and(first.cause(thread)),
            }
        };
        merged.with_causes((0..causes.len()).map(cause).collect())
    }

    /// The unknown result of a pure operation that is not followed, such as one on floats. `name`
    /// tells it from other operations.
    pub fn opaque(name: i64, operands: &[&Self]) -> Self {
        let start = Self::uniform(identity(name, 0), false);
        let mixed = operands.iter().fold(start, |mixed, next| zip(&mixed, next, false, identity));
        mixed.made_from(operands).guessed_if_known(operands)
    }

    /// The same for an operation whose two operands can be swapped.
    pub fn opaque_commutative(name: i64, left: &Self, right: &Self) -> Self {
        let mixed = zip(left, right, false, |x, y| identity(identity(name, x.min(y)), x.max(y)));
        mixed.made_from(&[left, right]).guessed_if_known(&[left, right])
    }

    /// A function of known numbers has one true result, so to leave it open is to guess.
    fn guessed_if_known(self, operands: &[&Self]) -> Self {
        if operands.iter().all(|operand| operand.is_known) {
            self.resting_on(Basis::Guess)
        } else {
            self
        }
    }

    /// Any pure function of up to four integers: `apply` for the threads that know them all.
    pub fn function(name: i64, operands: &[&Self], apply: impl Fn([i64; 4]) -> i64) -> Self {
        let each = |thread| {
            let mut numbers = [0; 4];
            for (number, operand) in numbers.iter_mut().zip(operands) {
                *number = operand.identity_of(thread);
            }
            if operands.iter().all(|operand| operand.get(thread).is_some()) {
                apply(numbers)
            } else {
                numbers.into_iter().fold(name, identity)
            }
        };
        let is_known = operands.iter().all(|operand| operand.is_known);
        let result = match operands.iter().find_map(|operand| operand.width()) {
            Some(threads) => Self::from_numbers((0..threads).map(each).collect(), is_known),
            None => Self::uniform(each(0), is_known),
        };
        result.made_from(operands)
    }
}

/// On numbers that fit `ty`. A division by zero gives all ones, as on a GPU.
#[inline]
fn compute(op: Binary, ty: Int, x: i64, y: i64) -> i64 {
    let (ux, uy) = (x as u64, y as u64);
    match op {
        Binary::Add => x.wrapping_add(y),
        Binary::Sub => x.wrapping_sub(y),
        Binary::Mul => x.wrapping_mul(y),
        Binary::MulHigh if ty.is_signed => ((i128::from(x) * i128::from(y)) >> ty.bits) as i64,
        Binary::MulHigh => ((u128::from(ux) * u128::from(uy)) >> ty.bits) as i64,
        Binary::Div | Binary::Rem if y == 0 => ty.wrap(-1),
        Binary::Div if ty.is_signed => x.wrapping_div(y),
        Binary::Div => (ux / uy) as i64,
        Binary::Rem if ty.is_signed => x.wrapping_rem(y),
        Binary::Rem => (ux % uy) as i64,
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl if uy >= u64::from(ty.bits) => 0,
        Binary::Shl => x << y,
        Binary::Shr if ty.is_signed => x >> uy.min(63),
        Binary::Shr if uy >= 64 => 0,
        Binary::Shr => (ux >> y) as i64,
        Binary::Min if ty.is_less(x, y) => x,
        Binary::Max if ty.is_less(y, x) => x,
        Binary::Min | Binary::Max => y,
    }
}

fn exact(op: Binary, ty: Int, left: &Value, right: &Value) -> Value {
    let range = left.range;
    match (op, right.constant()) {
        (Binary::And, Some(mask @ 0..))
            if range.low >= 0 && range.high >> mask.trailing_ones() == 0 =>
        {
            return Value::from_parts(left.base, left.scale, left.vector.clone(), true);
        }
        (Binary::Shr, Some(amount @ 0..64))
            if range.low >= 0 && range.low >> amount == range.high >> amount =>
        {
            return Value::known(range.low >> amount);
        }
        _ => {}
    }
    // The commonest get loops of their own.
    match op {
        Binary::And => zip(left, right, true, |x, y| x & y),
        Binary::Or => zip(left, right, true, |x, y| x | y),
        Binary::Xor => zip(left, right, true, |x, y| x ^ y),
        Binary::Shr => zip(left, right, true, |x, y| compute(Binary::Shr, ty, x, y)),
        _ => zip(left, right, true, |x, y| compute(op, ty, x, y)),
    }
}

fn inexact(op: Binary, ty: Int, left: &Value, right: &Value) -> Value {
    let (a, b) = (left.range, right.range);
    if matches!(op, Binary::Min | Binary::Max) && (ty.is_signed || a.low.min(b.low) >= 0) {
        for (low, high) in [(left, right), (right, left)] {
            if low.range.high <= high.range.low {
                return if op == Binary::Min { low } else { high }.clone();
            }
        }
    }
    let ones = ty.wrap(-1);
    let name = identity(op as i64, ty.range().high);
    let is_commutative =
        !matches!(op, Binary::Div | Binary::Rem | Binary::Shl | Binary::Shr | Binary::Sub);
    let each = |x: i64, y: i64| {
        let knows = (left.is_known || is_small(x), right.is_known || is_small(y));
        let (unknown, known) = match knows {
            (true, true) => return compute(op, ty, x, y),
            (true, false) if is_commutative => (y, Some(x)),
            (false, true) => (x, Some(y)),
            _ => (x, None),
        };
        match (op, known) {
            (Binary::And, Some(0)) | (Binary::Rem, Some(1)) => 0,
            (Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr, Some(0)) => unknown,
            (Binary::Div, Some(1)) => unknown,
            (Binary::And, Some(mask)) if mask == ones || mask == i64::from(u32::MAX) => unknown,
            (Binary::Or, Some(mask)) if mask == ones => ones,
            (Binary::Xor, Some(mask)) if mask == ones => ones.wrapping_sub(unknown),
            (Binary::And | Binary::Or | Binary::Min | Binary::Max, _) if x == y => x,
            _ if is_commutative => identity(name ^ x.min(y), x.max(y)),
            _ => identity(name ^ x, y),
        }
    };
    zip(left, right, false, each).within(range_of(op, ty, a, b))
}

/// What an operation can give on operands in two ranges.
fn range_of(op: Binary, ty: Int, a: Interval, b: Interval) -> Interval {
    let (a, b) = (a.meet(ty.range()), if op == Binary::Shr { b } else { b.meet(ty.range()) });
    let are_natural = a.low >= 0 && b.low >= 0;
    let range = match op {
        Binary::And if are_natural => Interval::new(0, a.high.min(b.high)),
        Binary::And if a.low >= 0 => Interval::new(0, a.high),
        Binary::And if b.low >= 0 => Interval::new(0, b.high),
        Binary::Or | Binary::Xor if are_natural => {
            let spare = (a.high | b.high | 1).leading_zeros();
            Interval::new(0, (u64::MAX >> spare) as i64)
        }
        Binary::Shr if b.low >= 0 && b.high < 64 && (a.low >= 0 || ty.is_signed) => Interval::new(
            (a.low >> b.low).min(a.low >> b.high),
            (a.high >> b.low).max(a.high >> b.high),
        ),
        Binary::Div if are_natural && b.low > 0 => Interval::new(a.low / b.high, a.high / b.low),
        Binary::Rem if b.low > 0 && (a.low >= 0 || !ty.is_signed) => Interval::new(0, b.high - 1),
        Binary::Rem if b.low > 0 => Interval::new(1 - b.high, b.high - 1),
        Binary::MulHigh if are_natural && ty.bits < 64 => {
            Interval::new(0, compute(op, ty, a.high, b.high))
        }
        Binary::Min if ty.is_signed || are_natural => {
            Interval::new(a.low.min(b.low), a.high.min(b.high))
        }
        Binary::Max if ty.is_signed || are_natural => {
            Interval::new(a.low.max(b.low), a.high.max(b.high))
        }
        _ => Interval::ANY,
    };
    if ty.bits < 32 { range.meet(ty.range()) } else { range }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::block::Comparison;

    fn index() -> Value {
        Value::from_fn(64, |thread| thread as i64)
    }

    #[test]
    fn unknowns_cancel() {
        let n = Value::unknown(1, Basis::Input);
        let sum = n.plus(&index());
        assert!(!sum.is_known() && sum.minus(&index()).is_same(&n));
        assert_eq!(sum.minus(&n).get(7), Some(7));
        let scaled = sum.times(&Value::known(4)).minus(&n.binary(Binary::Shl, Int::I32, &2.into()));
        assert_eq!(scaled.get(7), Some(28));
    }

    #[test]
    fn a_loaded_index_has_a_range() {
        let byte = Value::unknown_each(64, 1, Basis::Loaded).wrapped(Int::unsigned(8));
        let bin = byte.binary(Binary::Shr, Int::U32, &2.into());
        assert_eq!(bin.times(&4.into()).range(), Interval::new(0, 252));
        assert_eq!(bin.compare(Comparison::Less, Int::I32, &64.into()).constant(), Some(1));
        assert_eq!(bin.compare(Comparison::Less, Int::I32, &63.into()).get(0), None);
    }

    #[test]
    fn a_comparison_and_its_negation_share_an_identity() {
        let n = Value::unknown(1, Basis::Input);
        let below = index().compare(Comparison::Less, Int::I32, &n);
        let above = index().plus(&1.into()).compare(Comparison::Greater, Int::I32, &n);
        assert!(below.negated().is_same(&above));
    }

    #[test]
    fn an_unknown_choice_keeps_what_both_sides_share() {
        let flag = Value::unknown(1, Basis::Input);
        let chosen = flag.select(&index(), &index().plus(&64.into()));
        assert!(!chosen.is_known() && chosen.minus(&index()).is_uniform());
        assert_eq!(chosen.range(), Interval::new(0, 127));
    }

    #[test]
    fn known_numbers_wrap_as_their_type_does() {
        let below_zero = index().minus(&1.into());
        assert_eq!(below_zero.convert(Int::U32, Int::I64).get(0), Some(u32::MAX.into()));
        assert_eq!(below_zero.convert(Int::I32, Int::I64).get(0), Some(-1));
        assert_eq!(below_zero.compare(Comparison::Less, Int::U32, &5.into()).get(0), Some(0));
        assert_eq!(below_zero.binary(Binary::Shr, Int::U32, &28.into()).get(0), Some(15));
    }
}
