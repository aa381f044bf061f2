//! Values. Whatever is not known is an integer that is a symbol, even where it serves as a pointer.

use std::rc::Rc;

use crate::cpp::sema::ir::Node;
use crate::cpp::sema::{Class, Instance};
use crate::symbolic::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub(super) u32);

impl BlockId {
    /// Its number for the host machine.
    pub fn number(self) -> u64 {
        self.0.into()
    }
}

#[derive(Clone, Default)]
pub enum Value<'p> {
    /// Never written.
    #[default]
    Unset,
    Int(Int<'p>),
    Real(Real),
    Pointer(Pointer),
    Function(&'p Instance<'p>),
    /// What an object was made as, and where in that object this part of it lies.
    Class(&'p Class<'p>, u64),
    /// One of two values that no formula can hold.
    Choice(Rc<Choice<'p>>),
}

#[derive(Clone, Copy)]
pub struct Int<'p> {
    pub term: Term,
    /// The expression of the user's that was last stored or passed to give it.
    pub set_at: Option<Node<'p>>,
    /// The one that computed it, which copies keep.
    pub made_at: Option<Node<'p>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Real {
    Constant(f64),
    /// One integer over another, as in `ceil(n / 256.0)`.
    Ratio(Term, Term),
    /// An integer's logarithm to base two, times a factor.
    Log {
        of: Term,
        per_bit: f64,
    },
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub block: BlockId,
    pub offset: Term,
    /// False if the offset rests on a guessed size, and only tells members apart.
    pub is_measured: bool,
    /// False if `block` only stands for one of several like it.
    pub is_exact: bool,
}

pub struct Choice<'p> {
    pub condition: Term,
    pub yes: Value<'p>,
    pub no: Value<'p>,
    /// How many values it holds in all.
    pub leaves: u32,
}

impl Real {
    /// The integer of which it is the logarithm to base two.
    pub fn log2_of(self) -> Option<Term> {
        match self {
            Self::Log { of, per_bit } if (per_bit - 1.0).abs() < 1e-6 => Some(of),
            _ => None,
        }
    }
}

impl Pointer {
    pub fn to(block: BlockId) -> Self {
        Self { block, offset: Term::ZERO, is_measured: true, is_exact: true }
    }
}

impl From<Term> for Value<'_> {
    fn from(term: Term) -> Self {
        Self::Int(Int { term, set_at: None, made_at: None })
    }
}

impl From<BlockId> for Value<'_> {
    fn from(block: BlockId) -> Self {
        Self::Pointer(Pointer::to(block))
    }
}

impl<'p> Value<'p> {
    pub const ZERO: Self = Self::Int(Int { term: Term::ZERO, set_at: None, made_at: None });

    pub fn term(&self) -> Option<Term> {
        if let Self::Int(int) = self { Some(int.term) } else { None }
    }

    pub fn leaves(&self) -> u32 {
        if let Self::Choice(choice) = self { choice.leaves } else { 1 }
    }

    /// Calls `visit` on each value that it may be.
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Self)) {
        match self {
            Self::Choice(choice) => {
                [&choice.yes, &choice.no].into_iter().for_each(|it| it.for_each_leaf(visit))
            }
            _ => visit(self),
        }
    }
}

/// Where an integer came from does not count.
impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unset, Self::Unset) => true,
            (Self::Int(a), Self::Int(b)) => a.term == b.term,
            (Self::Real(a), Self::Real(b)) => a == b,
            (Self::Pointer(a), Self::Pointer(b)) => a == b,
            (Self::Function(a), Self::Function(b)) => a.identity == b.identity,
            (Self::Class(a, ours), Self::Class(b, theirs)) => {
                (a.identity, ours) == (b.identity, theirs)
            }
            (Self::Choice(a), Self::Choice(b)) => {
                Rc::ptr_eq(a, b) || a.condition == b.condition && a.yes == b.yes && a.no == b.no
            }
            _ => false,
        }
    }
}
