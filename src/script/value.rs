//! What an expression of a script may stand for.

use std::rc::Rc;

use super::syntax::ast::{Function, Name};
use crate::model::Frontend;
use crate::source::{Assembly, Span};
use crate::symbolic::Term;

/// A stretch of one of the files that were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: usize,
    pub span: Span,
}

/// The variables of a call or module, or the members of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopeId(pub usize);

#[derive(Clone, Default, PartialEq)]
pub enum Value {
    /// The result of code that is out of view.
    #[default]
    Unknown,
    /// An argument of an entry point or a member of one, which the caller chooses.
    Input(Rc<Input>),
    Nothing,
    Int(Int),
    /// `a / b`, which rounding makes an integer again.
    Quotient(Term, Term),
    Float(Option<f64>, Option<Dtype>),
    Text(Rc<Assembly>),
    Tuple(Rc<[Value]>),
    /// Its first value, the end that it stays below, and its step.
    Range(Term, Term, Term),
    /// Its items are the tuple [`ITEMS`] of a scope, so that all who hold it see a change.
    List(ScopeId),
    /// A dictionary with strings for keys, or a named tuple. [`IS_OPEN`] says that it may have more.
    Record(ScopeId),
    /// An instance or a module of the script's own.
    Object(ScopeId),
    Class(ScopeId),
    /// One function, or Julia's methods of one name.
    Function(Rc<[Closure]>),
    /// A member of a value, which may be called on it.
    Method(Rc<(Value, Name)>),
    /// A function with its first arguments, as `self.f` and `partial` give it.
    Partial(Rc<(Value, Arguments)>),
    /// A name in a library, by its dotted path.
    Library(Name),
    Array(Rc<Array>),
    Kernel(Rc<Kernel>),
    /// A kernel with its grid and block, which a call launches.
    Configured(Rc<(Rc<Kernel>, Sizes)>),
    /// CUDA C++ that was given to a compiler, by its number.
    Compiled(usize),
}

const MAX_PARTS: usize = 1024;
pub const ITEMS: &str = "[]";
pub const IS_OPEN: &str = "**";

#[derive(PartialEq)]
pub struct Input {
    pub id: usize,
    /// As the script would write it: `x.shape[0]`.
    pub name: String,
    /// It came from code out of view, so a witness may choose its shape and nothing else.
    pub is_unseen: bool,
}

#[derive(Clone, Copy)]
pub struct Int {
    pub term: Term,
    pub ty: Type,
    pub made_at: Option<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// The language's own integer.
    Native,
    Of(Dtype),
    Unsure,
}

impl PartialEq for Int {
    fn eq(&self, other: &Self) -> bool {
        (self.term, self.ty) == (other.term, other.ty)
    }
}

#[derive(Clone)]
pub struct Closure {
    pub function: Rc<Function>,
    pub scope: ScopeId,
    pub file: usize,
}

impl PartialEq for Closure {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.function, &other.function) && self.scope == other.scope
    }
}

impl Closure {
    pub fn place(&self) -> Place {
        Place { file: self.file, span: self.function.name_span }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Name, Value)>,
    /// Something of unknown length was spread, so there may be more of each.
    pub has_more_positional: bool,
    pub has_more_keywords: bool,
}

impl Arguments {
    pub fn of(positional: Vec<Value>) -> Self {
        Self { positional, ..Self::default() }
    }

    pub fn keyword(&self, name: &str) -> Option<Value> {
        let given = self.keywords.iter().rev().find(|(key, _)| &**key == name);
        given.map(|(_, value)| value.clone()).or(self.has_more_keywords.then_some(Value::Unknown))
    }

    /// The argument at a position or of a name; `None` if it is certainly not given.
    pub fn get(&self, position: usize, name: &str) -> Option<Value> {
        let given = self.positional.get(position).cloned().or_else(|| self.keyword(name));
        given.or(self.has_more_positional.then_some(Value::Unknown))
    }

    pub fn at(&self, position: usize) -> Value {
        self.positional.get(position).cloned().unwrap_or_default()
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }
}

#[derive(Clone, PartialEq)]
pub struct Array {
    /// Equal for two names of one buffer.
    pub id: usize,
    pub shape: Option<Vec<Term>>,
    pub dtype: Option<Dtype>,
    pub home: Home,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Host,
    Device,
    /// A thread's own, declared at this place.
    Local(Place),
    Unknown,
}

#[derive(Clone, PartialEq)]
pub struct Kernel {
    pub frontend: Frontend,
    pub name: Name,
    pub body: Body,
    pub tuning: Option<Rc<Tuning>>,
    /// Triton's parameters that a function of the others gives.
    pub heuristics: Value,
    /// Numba's `launch_bounds`, or `maxthreads` in CUDA.jl.
    pub max_threads: Option<u32>,
}

impl Kernel {
    pub fn new(frontend: Frontend, name: Name, body: Body) -> Self {
        Self { frontend, name, body, tuning: None, heuristics: Value::Nothing, max_threads: None }
    }

    pub fn closure(&self) -> Option<&Closure> {
        if let Body::Function(methods) = &self.body { methods.first() } else { None }
    }
}

#[derive(Clone, PartialEq)]
pub enum Body {
    Function(Rc<[Closure]>),
    Compiled(usize),
    Unseen,
}

/// `@triton.autotune`.
#[derive(PartialEq)]
pub struct Tuning {
    pub options: Arguments,
    pub at: Place,
}

/// The sizes of a launch, as the script gives them.
#[derive(Clone, Default, PartialEq)]
pub struct Sizes {
    pub grid: Value,
    pub block: Value,
    /// `Nothing` if it is not given, as for `cluster`.
    pub shared: Value,
    pub cluster: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dtype {
    pub class: Class,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

impl Dtype {
    pub const BOOL: Self = Self { class: Class::Bool, bytes: 1 };
    pub const INT64: Self = Self { class: Class::Signed, bytes: 8 };
    pub const FLOAT32: Self = Self { class: Class::Float, bytes: 4 };
    pub const FLOAT64: Self = Self { class: Class::Float, bytes: 8 };

    /// By its name in NumPy, Numba or Julia.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let name = match name.as_str() {
            "bool" | "bool_" | "boolean" | "?" => return Some(Self::BOOL),
            "half" | "f2" | "e" => "float16",
            "single" | "f4" | "f" | "cfloat" => "float32",
            "float" | "double" | "f8" | "d" | "cdouble" => "float64",
            "intc" | "i4" | "i" | "cint" => "int32",
            "int" | "intp" | "int_" | "longlong" | "i8" => "int64",
            "uintc" | "u4" | "cuint" => "uint32",
            "uint" | "uintp" | "ulonglong" | "u8" | "csize_t" => "uint64",
            "complexf32" => "complex64",
            "complex" | "complexf64" => "complex128",
            other => other,
        };
        let (class, bits) = name.split_at(name.find(|it: char| it.is_ascii_digit())?);
        let class = match class {
            "int" => Class::Signed,
            "uint" => Class::Unsigned,
            "float" | "bfloat" => Class::Float,
            "complex" => Class::Complex,
            _ => return None,
        };
        let bits: u8 =
            bits.parse().ok().filter(|bits: &u8| bits.is_power_of_two() && *bits >= 8)?;
        Some(Self { class, bytes: bits / 8 })
    }

    pub fn is_integer(self) -> bool {
        matches!(self.class, Class::Bool | Class::Signed | Class::Unsigned)
    }

    /// As NumPy names it.
    pub fn name(self) -> String {
        let class = match self.class {
            Class::Bool => return "bool".to_owned(),
            Class::Signed => "int",
            Class::Unsigned => "uint",
            Class::Float => "float",
            Class::Complex => "complex",
        };
        format!("{class}{}", u32::from(self.bytes) * 8)
    }
}

impl Value {
    pub fn int(term: Term) -> Self {
        Self::Int(Int { term, ty: Type::Native, made_at: None })
    }

    pub fn boolean(term: Term) -> Self {
        Self::Int(Int { term, ty: Type::Of(Dtype::BOOL), made_at: None })
    }

    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(items.into_iter().collect())
    }

    /// Whether it has few enough parts. Tuples that share theirs can double with each line.
    pub fn is_small(&self) -> bool {
        fn count(value: &Value, left: &mut usize) -> Option<()> {
            *left = left.checked_sub(1)?;
            match value {
                Value::Tuple(items) => items.iter().try_for_each(|item| count(item, left)),
                Value::Method(method) => count(&method.0, left),
                Value::Partial(partial) => {
                    partial.1.values().chain([&partial.0]).try_for_each(|it| count(it, left))
                }
                _ => Some(()),
            }
        }
        let mut left = MAX_PARTS;
        count(self, &mut left).is_some()
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text.text()) } else { None }
    }

    pub fn path(&self) -> Option<&str> {
        if let Self::Library(path) = self { Some(path) } else { None }
    }

    /// The last part of a library's name: `float32` for `numpy.float32`.
    pub fn leaf(&self) -> Option<&str> {
        self.path()?.rsplit('.').next()
    }

    /// The type that it names.
    pub fn as_dtype(&self) -> Option<Dtype> {
        match self.path() {
            Some("torch.float") => Some(Dtype::FLOAT32),
            Some("torch.int") => Dtype::named("int32"),
            Some("torch.long") => Some(Dtype::INT64),
            _ => Dtype::named(self.leaf().or(self.text())?),
        }
    }
}
