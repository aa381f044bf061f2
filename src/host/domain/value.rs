//! Values, and what is left of two of them where paths meet.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Class, Int, Term, Terms, Ty};
use crate::cuda::ir::{Function, Name};
use crate::model::Site;
use crate::model::host::{Block, Space};
use crate::source::Span;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Never written.
    Unset,
    Unknown {
        varies: bool,
    },
    /// A null pointer too.
    Int(Int),
    Real(Real),
    Pointer(Ptr),
    Function(Rc<Callee>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Real {
    pub constant: Option<f64>,
    pub varies: bool,
    /// It is a `double` only because a literal has no suffix.
    pub is_literal: bool,
    pub promoted: Option<Rc<Promoted>>,
}

/// Arithmetic on a `float` that such a literal turned into double precision.
#[derive(Clone, Debug, PartialEq)]
pub struct Promoted {
    pub site: Site,
    pub literal: String,
    /// One operation with a literal that a `float` holds exactly, which compilers narrow again.
    pub is_harmless: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ptr {
    pub block: Arc<Block>,
    pub offset: Int,
    /// `block` stands for one of several in the same space.
    pub is_blurred: bool,
    /// The offset rests on a guessed size, and only tells members apart.
    pub is_rough: bool,
    pub may_be_null: bool,
    /// On some paths it is a pointer of which nothing is known.
    pub is_doubtful: bool,
}

impl Ptr {
    pub fn to(block: Arc<Block>) -> Self {
        Self {
            block,
            offset: Int::of(0),
            is_blurred: false,
            is_rough: false,
            may_be_null: false,
            is_doubtful: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub function: Arc<Function>,
    pub unit: usize,
}

#[derive(Debug)]
pub enum Callee {
    /// Functions of one name, with the template arguments written and the class that holds them.
    Overloads {
        candidates: Vec<Candidate>,
        arguments: Option<Vec<Meaning>>,
        class: Option<Rc<Class>>,
    },
    Closure(Closure),
    /// A function that is not declared in view, by its name and last qualifier.
    Named(Name, Option<Name>),
}

#[derive(Debug)]
pub struct Closure {
    pub candidate: Candidate,
    pub captures: Vec<Local>,
    pub class: Option<Rc<Class>>,
    pub this: Option<Value>,
}

impl PartialEq for Callee {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// The result of an expression.
#[derive(Clone, Debug)]
pub struct Typed {
    pub ty: Ty,
    /// Unless `form` is `Value`, the address of the object.
    pub value: Value,
    pub form: Form,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Value,
    Place,
    ConstPlace,
    /// After `std::move`.
    Moved,
    /// An object of its own that nothing else refers to.
    Temporary,
}

impl Typed {
    pub fn new(ty: Ty, value: Value) -> Self {
        Self { ty, value, form: Form::Value, span: Span::default() }
    }

    pub fn place(ty: Ty, address: Value) -> Self {
        Self { form: Form::Place, ..Self::new(ty, address) }
    }

    pub fn unknown() -> Self {
        Self::new(Ty::Unknown, Value::UNKNOWN)
    }

    pub fn int(ty: Ty, value: impl Into<i128>) -> Self {
        Self::new(ty, Value::Int(Int::of(value)))
    }
}

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum Meaning {
    Type(Ty),
    Object(Typed),
    Pack(Rc<[Typed]>),
}

/// As a template argument.
impl fmt::Display for Meaning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(ty) => ty.fmt(f),
            Self::Object(Typed { ty, value, .. }) => match (ty, value.int().and_then(Int::exact)) {
                (Ty::Bool, Some(value)) => (value != 0).fmt(f),
                (_, Some(value)) => value.fmt(f),
                _ => f.write_str("?"),
            },
            Self::Pack(_) => f.write_str("?"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: Name,
    pub meaning: Meaning,
    /// Its storage ends with its scope.
    pub is_owned: bool,
}

impl Local {
    pub fn alias(name: &Name, meaning: Meaning) -> Self {
        Self { name: name.clone(), meaning, is_owned: false }
    }
}

impl Value {
    pub const UNKNOWN: Self = Self::Unknown { varies: false };
    pub const ZERO: Self = Self::Int(Int::between(0, 0));

    pub fn int(&self) -> Option<&Int> {
        if let Self::Int(int) = self { Some(int) } else { None }
    }

    pub fn unsigned(&self) -> Option<u64> {
        self.int()?.unsigned()
    }

    pub fn pointer(&self) -> Option<&Ptr> {
        if let Self::Pointer(pointer) = self { Some(pointer) } else { None }
    }

    pub fn is_zero(&self) -> bool {
        self.unsigned() == Some(0)
    }

    pub fn varies(&self) -> bool {
        match self {
            Self::Unknown { varies } | Self::Real(Real { varies, .. }) => *varies,
            Self::Int(int) | Self::Pointer(Ptr { offset: int, .. }) => int.varies,
            Self::Unset | Self::Function(_) => false,
        }
    }

    pub fn varying_if(mut self, it_varies: bool) -> Self {
        match &mut self {
            Self::Unknown { varies } | Self::Real(Real { varies, .. }) => *varies |= it_varies,
            Self::Int(int) | Self::Pointer(Ptr { offset: int, .. }) => {
                int.varies |= it_varies && int.exact().is_none();
                int.thread_axis.take_if(|_| it_varies);
            }
            Self::Unset | Self::Function(_) => {}
        }
        self
    }
}

/// Joins the values of two paths.
pub struct Joiner<'a> {
    pub terms: &'a mut Terms,
    /// Takes the blocks that a pointer is no longer known to lead to.
    pub lost: &'a mut FxHashSet<u64>,
    /// What holds on the first path and not on the second.
    pub condition: Option<Term>,
    /// The threads of one block take both paths.
    pub varies: bool,
    /// The second path is the next round of a loop.
    pub widens: bool,
}

impl Joiner<'_> {
    pub fn values(&mut self, a: &Value, b: &Value) -> Value {
        let varies = a.varies() || b.varies() || self.varies;
        match (a, b) {
            _ if a == b => a.clone(),
            (Value::Unset, other) | (other, Value::Unset) => other.clone(),
            (Value::Int(a), Value::Int(b)) => Value::Int(self.ints(a, b)),
            (Value::Real(a), Value::Real(b)) => Value::Real(Real {
                varies,
                promoted: a.promoted.clone().or(b.promoted.clone()),
                ..Real::default()
            }),
            (Value::Pointer(a), Value::Pointer(b)) => self.pointers(a, b),
            (Value::Pointer(pointer), other) | (other, Value::Pointer(pointer)) => {
                if other.is_zero() {
                    Value::Pointer(Ptr { may_be_null: true, ..pointer.clone() })
                } else if pointer.block.space == Space::DeviceHeap {
                    Value::Pointer(Ptr {
                        is_doubtful: pointer.is_doubtful || !self.varies,
                        ..pointer.clone()
                    })
                } else {
                    self.lost.insert(pointer.block.id);
                    Value::Unknown { varies }
                }
            }
            _ => Value::Unknown { varies },
        }
    }

    fn ints(&mut self, a: &Int, b: &Int) -> Int {
        let mut joined = if self.widens { a.widened(b) } else { a.hull(b) };
        if joined.exact().is_some() {
            return joined;
        }
        let is_same = a.term.is_some() && a.term == b.term;
        if self.varies && !is_same && !joined.is_narrowed {
            (joined.varies, joined.granule, joined.thread_axis) = (true, 0, None);
        }
        joined.term = if is_same {
            a.term
        } else if self.condition.is_some() {
            let (yes, no) = (self.terms.of(a), self.terms.of(b));
            self.terms.select(self.condition, yes, no)
        } else {
            None
        };
        joined
    }

    fn pointers(&mut self, a: &Ptr, b: &Ptr) -> Value {
        let is_same = a.block.id == b.block.id;
        if !is_same {
            self.lost.extend([a.block.id, b.block.id]);
        }
        if a.block.space != b.block.space {
            // What one thread stores is there for the host, whatever the others did.
            let is_heap = |pointer: &&Ptr| pointer.block.space == Space::DeviceHeap;
            let is_open = [a, b].iter().any(|pointer| pointer.block.space == Space::Unknown);
            return match [a, b].into_iter().find(is_heap).filter(|_| self.varies || is_open) {
                Some(heap) => Value::Pointer(Ptr {
                    is_doubtful: heap.is_doubtful || !self.varies,
                    ..heap.clone()
                }),
                None => {
                    Value::Unknown { varies: self.varies || a.offset.varies || b.offset.varies }
                }
            };
        }
        let is_resized = is_same && a.block.bytes != b.block.bytes;
        Value::Pointer(Ptr {
            block: if is_resized {
                Arc::new(Block { bytes: None, ..Block::clone(&a.block) })
            } else {
                a.block.clone()
            },
            offset: if a.offset == b.offset { a.offset } else { self.ints(&a.offset, &b.offset) },
            is_blurred: a.is_blurred || b.is_blurred || !is_same,
            is_rough: a.is_rough || b.is_rough,
            may_be_null: a.may_be_null || b.may_be_null,
            is_doubtful: a.is_doubtful || b.is_doubtful,
        })
    }
}
