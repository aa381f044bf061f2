//! Types with their names and template arguments resolved.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::{Local, Meaning, Typed};
use crate::cuda::ir::{Name, Record, Variable};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ty {
    #[default]
    Unknown,
    Void,
    Bool,
    Int {
        bytes: u8,
        is_signed: bool,
    },
    Float {
        bytes: u8,
    },
    /// A function, a pointer to one, or a lambda.
    Function,
    Pointer(Rc<Ty>),
    Array(Rc<Ty>, Option<u64>),
    Class(Rc<Class>),
    /// `{a, .b = c}`, until it is known what it initializes.
    List(List),
}

#[derive(Clone, Debug)]
pub struct List(pub Rc<[(Option<Name>, Typed)]>);

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

/// A class, or one instance of a class template.
#[derive(Debug)]
pub struct Class {
    pub id: usize,
    /// Qualified, with its template arguments.
    pub name: String,
    pub record: Arc<Record>,
    pub unit: usize,
    pub arguments: Vec<Meaning>,
    /// What the template parameters and local names around it mean.
    pub bindings: Vec<Local>,
    pub outer: Option<Rc<Class>>,
}

impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Debug, Default)]
pub struct Layout {
    pub bytes: u64,
    pub alignment: u64,
    /// False if a member's size is a guess. The offsets then only tell the members apart.
    pub is_exact: bool,
    pub bases: Vec<(Rc<Class>, u64)>,
    pub fields: Vec<Field>,
    /// Making, copying or destroying one runs code.
    pub has_behaviour: bool,
}

#[derive(Debug)]
pub struct Field {
    pub variable: Arc<Variable>,
    pub ty: Ty,
    pub offset: u64,
    pub is_reference: bool,
}

impl Ty {
    pub const INT: Self = Self::Int { bytes: 4, is_signed: true };
    pub const UNSIGNED: Self = Self::Int { bytes: 4, is_signed: false };
    pub const LONG: Self = Self::Int { bytes: 8, is_signed: true };
    pub const SIZE: Self = Self::Int { bytes: 8, is_signed: false };

    pub fn pointer(self) -> Self {
        match self {
            Self::Function => self,
            Self::Array(element, None) => Self::Pointer(element),
            other => Self::Pointer(Rc::new(other)),
        }
    }

    /// What it points to or is an array of.
    pub fn element(&self) -> Option<&Self> {
        if let Self::Pointer(element) | Self::Array(element, _) = self {
            Some(element)
        } else {
            None
        }
    }

    pub fn decayed(&self) -> Self {
        if let Self::Array(element, _) = self {
            Self::Pointer(element.clone())
        } else {
            self.clone()
        }
    }

    pub fn class(&self) -> Option<&Rc<Class>> {
        if let Self::Class(class) = self { Some(class) } else { None }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Class(_) | Self::Array(..))
    }

    /// The least and most that an integer type holds.
    pub fn range(&self) -> Option<(i128, i128)> {
        match *self {
            Self::Bool => Some((0, 1)),
            Self::Int { bytes, is_signed: true } => {
                Some((-1 << (bytes * 8 - 1), (1 << (bytes * 8 - 1)) - 1))
            }
            Self::Int { bytes, .. } => Some((0, (1 << (bytes * 8)) - 1)),
            _ => None,
        }
    }

    /// The type that C does arithmetic on the two in.
    pub fn common(&self, other: &Self) -> Self {
        let promoted = |ty: &Self| match *ty {
            Self::Int { bytes: bytes @ 4.., is_signed } => Some((bytes, !is_signed)),
            Self::Int { .. } | Self::Bool => Some((4, false)),
            _ => None,
        };
        match (self, other, promoted(self).zip(promoted(other))) {
            (_, _, Some((a, b))) => Self::Int { bytes: a.max(b).0, is_signed: !a.max(b).1 },
            (Self::Float { bytes: a }, Self::Float { bytes: b }, _) => {
                Self::Float { bytes: *a.max(b) }
            }
            (float @ Self::Float { .. }, Self::Int { .. } | Self::Bool, _)
            | (Self::Int { .. } | Self::Bool, float @ Self::Float { .. }, _) => float.clone(),
            _ => Self::Unknown,
        }
    }
}

/// As a demangler writes it.
impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown | Self::Function | Self::List(_) => f.write_str("?"),
            Self::Void => f.write_str("void"),
            Self::Bool => f.write_str("bool"),
            Self::Int { bytes, is_signed } => {
                let name = ["char", "short", "int", "long"][bytes.max(&1).ilog2().min(3) as usize];
                write!(f, "{}{name}", if *is_signed { "" } else { "unsigned " })
            }
            Self::Float { bytes } => f.write_str(if *bytes == 4 { "float" } else { "double" }),
            Self::Pointer(to) => write!(f, "{to}*"),
            Self::Array(element, Some(count)) => write!(f, "{element}[{count}]"),
            Self::Array(element, None) => write!(f, "{element}[]"),
            Self::Class(class) => f.write_str(&class.name),
        }
    }
}
