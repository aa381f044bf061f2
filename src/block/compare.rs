//! Comparisons of values, which are known for a thread wherever the unknowns cancel or the ranges settle them.

use super::Int;
use super::arithmetic::{tag, zip};
use super::value::is_small;
use super::{Value, identity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }
}

impl Value {
    /// 1 where the comparison holds, and 0 where it does not.
    pub fn compare(&self, comparison: Comparison, ty: Int, right: &Self) -> Self {
        let (left, right) = (self.wrapped(ty), right.wrapped(ty));
        let result = match comparison {
            Comparison::Equal => equal(&left, &right, false),
            Comparison::NotEqual => equal(&left, &right, true),
            Comparison::Less => less(ty, &left, &right, false),
            Comparison::GreaterOrEqual => less(ty, &left, &right, true),
            Comparison::Greater => less(ty, &right, &left, false),
            Comparison::LessOrEqual => less(ty, &right, &left, true),
        };
        result.within(Int::BOOL.range()).made_from(&[&left, &right])
    }
}

#[inline]
fn flipped(truth: i64, is_negated: bool) -> i64 {
    if is_negated { 1_i64.wrapping_sub(truth) } else { truth }
}

fn equal(left: &Value, right: &Value, is_negated: bool) -> Value {
    if !left.range.overlaps(right.range) {
        return Value::known(is_negated.into());
    }
    if left.is_known && right.is_known {
        return zip(left, right, true, |x, y| i64::from((x == y) != is_negated));
    }
    zip(left, right, false, |x, y| {
        let gap = x.wrapping_sub(y);
        let truth = if is_small(gap) {
            i64::from(gap == 0)
        } else {
            identity(tag::EQUAL, gap.wrapping_abs())
        };
        flipped(truth, is_negated)
    })
}

fn less(ty: Int, left: &Value, right: &Value, is_negated: bool) -> Value {
    let (a, b) = (left.range, right.range);
    let are_ordered = ty.is_signed || a.low.min(b.low) >= 0;
    if are_ordered && (a.high < b.low || a.low >= b.high) {
        return Value::known(((a.high < b.low) != is_negated).into());
    }
    if left.is_known && right.is_known {
        return zip(left, right, true, |x, y| i64::from(ty.is_less(x, y) != is_negated));
    }
    let name = tag::LESS + i64::from(ty.is_signed);
    zip(left, right, false, |x, y| {
        let gap = x.wrapping_sub(y);
        let truth = if (left.is_known || is_small(x)) && (right.is_known || is_small(y)) {
            i64::from(ty.is_less(x, y))
        } else if are_ordered && left.is_known && !(b.low..b.high).contains(&x) {
            (x < b.low).into()
        } else if are_ordered && right.is_known && (y <= a.low || y > a.high) {
            (y > a.high).into()
        } else if y == 0 && !ty.is_signed {
            0
        } else if is_small(gap) {
            (gap < 0).into()
        } else if gap > 0 {
            identity(name, gap)
        } else {
            // `x < y` and `y < x + 1` are each other's negation.
            flipped(identity(name, !gap), true)
        };
        flipped(truth, is_negated)
    })
}
