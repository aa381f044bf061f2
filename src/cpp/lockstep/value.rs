//! What an expression is, for every thread of the block.

use super::Run;
use super::objects::ObjectId;
use crate::block::{Basis, Int, Value};
use crate::cpp::sema::{Instance, Type};

#[derive(Clone, Default)]
pub enum Lanes<'p> {
    /// Never written.
    #[default]
    Unset,
    /// A number of any type, or an address in the machine's memory.
    Number(Number),
    /// An address in one of each thread's own variables.
    Own(ObjectId, Value),
    Function(&'p Instance<'p>),
}

#[derive(Clone)]
pub struct Number {
    pub value: Value,
    /// A bit for each axis along which the block's index went into it.
    pub grid_axes: u8,
}

impl From<Value> for Lanes<'_> {
    fn from(value: Value) -> Self {
        Self::Number(Number { value, grid_axes: 0 })
    }
}

impl From<ObjectId> for Lanes<'_> {
    fn from(object: ObjectId) -> Self {
        Self::Own(object, 0.into())
    }
}

impl Lanes<'_> {
    pub fn is_of_grid(&self) -> bool {
        self.grid_axes() != 0
    }

    pub fn grid_axes(&self) -> u8 {
        if let Self::Number(number) = self { number.grid_axes } else { 0 }
    }

    /// A value that was computed from these.
    pub fn derived(value: Value, from: &[&Self]) -> Self {
        Self::Number(Number {
            value,
            grid_axes: from.iter().fold(0, |all, it| all | it.grid_axes()),
        })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unset, Self::Unset) => true,
            (Self::Number(a), Self::Number(b)) => {
                a.value.origin() == b.value.origin() && a.value.is_same(&b.value)
            }
            (Self::Own(a, ours), Self::Own(b, theirs)) => a == b && ours.is_same(theirs),
            (Self::Function(a), Self::Function(b)) => a.identity == b.identity,
            _ => false,
        }
    }
}

/// A pointer, or a type that is out of view, counts as a `long`.
pub fn int_of(ty: Type) -> Int {
    ty.width().map_or(Int::I64, |width| Int { bits: width.bits, is_signed: width.is_signed })
}

impl<'p> Run<'_, 'p> {
    /// A value that was not followed.
    pub(super) fn guess(&mut self) -> Value {
        Value::unknown(self.machine.fresh(), Basis::Guess)
    }

    /// Data that may differ from thread to thread.
    pub(super) fn data(&mut self) -> Value {
        self.steps += self.machine.threads() as u64;
        Value::unknown_each(self.machine.threads(), self.machine.fresh(), Basis::Loaded)
    }

    pub(super) fn number(&mut self, lanes: &Lanes<'p>) -> Value {
        match lanes {
            Lanes::Number(number) => number.value.clone(),
            _ => self.guess(),
        }
    }

    /// Charges for a value that was computed for each thread.
    pub(super) fn charged(&mut self, value: Value) -> Value {
        if !value.is_uniform() {
            self.steps += self.machine.threads() as u64;
        }
        value
    }
}
