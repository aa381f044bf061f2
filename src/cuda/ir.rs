//! C++ as the interpreter needs it. Spans are in the expanded text that each item holds.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::preprocess::Expanded;
use crate::source::Span;

/// An identifier that compares in one step.
#[derive(Clone, Debug, Default)]
pub struct Name {
    hash: u64,
    pub text: Arc<str>,
}

impl Name {
    pub fn new(text: &str) -> Self {
        Self { hash: xxhash_rust::xxh3::xxh3_64(text.as_bytes()), text: text.into() }
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// `name` or `name<arguments>`.
#[derive(Clone, Debug)]
pub struct Segment {
    pub name: Name,
    pub arguments: Option<Vec<Argument>>,
}

/// `a::b<T>::c`. In `::c` the qualifier has no name.
#[derive(Clone, Debug)]
pub struct Path {
    pub qualifiers: Vec<Segment>,
    pub last: Segment,
}

impl Path {
    pub fn plain(name: Name) -> Self {
        Self { qualifiers: Vec::new(), last: Segment { name, arguments: None } }
    }
}

/// A template argument. A bare name is parsed as a type, though it may be a value.
#[derive(Clone, Debug)]
pub enum Argument {
    Type(Type),
    Value(Expr),
}

#[derive(Clone, Debug)]
pub enum Type {
    Unknown,
    Auto,
    Void,
    Bool,
    Int {
        bytes: u8,
        is_signed: bool,
    },
    Float {
        bytes: u8,
    },
    Function,
    Named(Box<Path>),
    Record(Arc<Record>),
    Const(Box<Type>),
    Pointer(Box<Type>),
    Reference {
        to: Box<Type>,
        is_rvalue: bool,
    },
    Array(Box<Type>, Option<Box<Expr>>),
    /// `decltype`.
    Of(Box<Expr>),
}

impl Type {
    pub const INT: Self = Self::Int { bytes: 4, is_signed: true };

    pub fn is_const(&self) -> bool {
        match self {
            Self::Array(inner, _) | Self::Reference { to: inner, .. } => inner.is_const(),
            other => matches!(other, Self::Const(_)),
        }
    }

    pub fn unqualified(&self) -> &Self {
        if let Self::Const(inner) = self { inner.unqualified() } else { self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    And,
    Or,
}

impl Op {
    pub const ALL: [(&'static str, Self); 18] = [
        ("+", Self::Add),
        ("-", Self::Sub),
        ("*", Self::Mul),
        ("/", Self::Div),
        ("%", Self::Rem),
        ("<<", Self::Shl),
        (">>", Self::Shr),
        ("&", Self::BitAnd),
        ("|", Self::BitOr),
        ("^", Self::BitXor),
        ("<", Self::Less),
        ("<=", Self::LessEqual),
        (">", Self::Greater),
        (">=", Self::GreaterEqual),
        ("==", Self::Equal),
        ("!=", Self::NotEqual),
        ("&&", Self::And),
        ("||", Self::Or),
    ];

    pub fn spelling(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    /// The comparison that holds when this one does not.
    pub fn negated(self) -> Option<Self> {
        Some(match self {
            Self::Less => Self::GreaterEqual,
            Self::LessEqual => Self::Greater,
            Self::Greater => Self::LessEqual,
            Self::GreaterEqual => Self::Less,
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            _ => return None,
        })
    }

    pub fn is_comparison(self) -> bool {
        self.negated().is_some()
    }

    /// The comparison with its sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessEqual => Self::GreaterEqual,
            Self::Greater => Self::Less,
            Self::GreaterEqual => Self::LessEqual,
            other => other,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// Not understood: it may change any variable that it names.
    Opaque(Vec<Name>),
    Int {
        value: u64,
        bytes: u8,
        is_signed: bool,
    },
    Float {
        value: f64,
        bytes: u8,
    },
    Text(Arc<Text>),
    Null,
    This,
    Name(Box<Path>),
    Member {
        of: Box<Expr>,
        member: Box<Segment>,
        is_arrow: bool,
    },
    Index(Box<Expr>, Box<Expr>),
    Call(Box<Expr>, Vec<Expr>),
    Launch {
        kernel: Box<Expr>,
        configuration: Vec<Expr>,
        arguments: Vec<Expr>,
    },
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Complement(Box<Expr>),
    Dereference(Box<Expr>),
    AddressOf(Box<Expr>),
    Binary(Op, Box<Expr>, Box<Expr>),
    Assign(Option<Op>, Box<Expr>, Box<Expr>),
    /// `++` or `--`.
    Step {
        op: Op,
        operand: Box<Expr>,
        is_prefix: bool,
    },
    Conditional(Box<[Expr; 3]>),
    Sequence(Vec<Expr>),
    Cast(Box<Type>, Box<Expr>),
    /// Of a pointer.
    DynamicCast(Box<Type>, Box<Expr>),
    SizeOf(Box<Type>),
    AlignOf(Box<Type>),
    New(Box<New>),
    Delete {
        pointer: Box<Expr>,
        is_array: bool,
    },
    /// `{a, b}`.
    List(Vec<Expr>),
    /// `.field = value` in a list.
    Designated(Name, Box<Expr>),
    /// `T{a, b}`.
    Construct(Box<Type>, Box<Expr>),
    Lambda(Box<Lambda>),
    /// `pattern...`.
    Expand(Box<Expr>),
    /// `({ ... })`.
    Block(Vec<Stmt>),
}

/// A string literal's value, with where each of its lines starts.
#[derive(Debug, Default)]
pub struct Text {
    pub value: String,
    pub lines: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct New {
    pub ty: Type,
    pub count: Option<Expr>,
    pub arguments: Option<Vec<Expr>>,
    pub placement: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Lambda {
    pub function: Arc<Function>,
    /// Names that are not listed are copied, as under `[=]`.
    pub copies_by_default: bool,
    /// `[*this]`.
    pub copies_this: bool,
    /// Each with whether it is by reference, and the value that it is given.
    pub captures: Vec<(Name, bool, Option<Expr>)>,
}

#[derive(Clone, Debug)]
pub enum Stmt {
    Expr(Expr),
    Declare(Item),
    /// `auto [a, b] = value;`
    Unpack {
        names: Vec<Name>,
        is_reference: bool,
        value: Expr,
    },
    Block(Vec<Stmt>),
    If {
        condition: Expr,
        then: Box<Stmt>,
        otherwise: Option<Box<Stmt>>,
        /// The text of `then` and of `otherwise`.
        sides: [Span; 2],
        is_constexpr: bool,
    },
    Loop(Box<Loop>),
    Switch {
        value: Expr,
        cases: Vec<(Option<Expr>, Vec<Stmt>)>,
    },
    Return(Option<Expr>),
    Break,
    Continue,
    Goto(Name),
    Label(Name),
    Throw,
}

#[derive(Clone, Debug)]
pub struct Loop {
    /// Its first line.
    pub span: Span,
    pub condition: Option<Expr>,
    pub update: Option<Expr>,
    pub body: Stmt,
    /// `do ... while`.
    pub tests_last: bool,
}

#[derive(Clone, Debug)]
pub enum Item {
    Function(Arc<Function>),
    Variable(Arc<Variable>),
    Alias(Arc<Alias>),
}

impl Item {
    pub fn head(&self) -> &Head {
        match self {
            Self::Function(function) => &function.head,
            Self::Variable(variable) => &variable.head,
            Self::Alias(alias) => &alias.head,
        }
    }
}

/// What every declaration has.
#[derive(Clone, Debug)]
pub struct Head {
    pub name: Name,
    /// Of the name.
    pub span: Span,
    pub source: Arc<Expanded>,
    /// The namespaces and classes around it, outermost first.
    pub scope: Vec<Name>,
    /// The last of `scope` were written before the name, and may lean on a `using`.
    pub is_qualified: bool,
    pub template: Vec<TemplateParameter>,
    /// The arguments that it is a specialization for.
    pub specializes: Option<Vec<Argument>>,
    pub qualifiers: Qualifiers,
}

#[derive(Clone, Debug)]
pub struct TemplateParameter {
    pub name: Name,
    /// `None` for a type.
    pub ty: Option<Type>,
    pub default: Option<Argument>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qualifier {
    Global,
    Device,
    Host,
    Shared,
    Constant,
    Managed,
    Packed,
    Static,
    Extern,
    Virtual,
    /// `= default`.
    Defaulted,
    /// `__attribute__((cleanup(f)))`.
    Cleanup,
}

#[derive(Clone, Debug, Default)]
pub struct Qualifiers {
    flags: u16,
    pub alignment: Option<Box<Expr>>,
    pub launch_bounds: Option<Box<(Span, Vec<Expr>)>>,
    pub cluster: Option<Box<(Span, Vec<Expr>)>>,
}

impl Qualifiers {
    pub fn has(&self, qualifier: Qualifier) -> bool {
        self.flags & (1 << qualifier as u16) != 0
    }

    pub fn add(&mut self, qualifier: Qualifier) {
        self.flags |= 1 << qualifier as u16;
    }
}

#[derive(Debug)]
pub struct Function {
    /// A constructor is named as its class, and a conversion `operator`.
    pub head: Head,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    /// It ends with C's `...`.
    pub takes_more: bool,
    /// A constructor's member and base initializers.
    pub initializers: Vec<(Name, Vec<Expr>)>,
    pub body: Option<Vec<Stmt>>,
    /// Every identifier in it, once.
    pub mentions: Vec<Name>,
    pub has_launch: bool,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: Name,
    pub ty: Type,
    pub default: Option<Expr>,
    pub is_pack: bool,
}

#[derive(Debug)]
pub struct Variable {
    pub head: Head,
    pub ty: Type,
    pub initializer: Initializer,
    pub is_bit_field: bool,
}

impl Variable {
    /// Its definition is elsewhere.
    pub fn is_declaration(&self) -> bool {
        self.head.qualifiers.has(Qualifier::Extern) && matches!(self.initializer, Initializer::None)
    }
}

#[derive(Debug)]
pub enum Initializer {
    None,
    Value(Expr),
    /// `T x(a, b)`.
    Arguments(Vec<Expr>),
}

/// A name for a type: a `typedef`, a `using`, an enumeration or a class.
#[derive(Debug)]
pub struct Alias {
    pub head: Head,
    pub ty: Type,
}

#[derive(Debug)]
pub struct Record {
    pub head: Head,
    pub is_union: bool,
    pub bases: Vec<Type>,
    pub members: Vec<Item>,
}

/// The declarations of one stretch of a file between includes.
#[derive(Debug, Default)]
pub struct Part {
    pub items: Vec<Item>,
    /// String literals that hold a PTX module, with the text that their offsets are in.
    pub modules: Vec<(Arc<Text>, Arc<Expanded>)>,
    /// Functions with code that could not be parsed, or that nests too deeply.
    pub unread: Vec<(Name, crate::source::Location)>,
    /// Those among them that nest past the limit.
    pub too_deep: Vec<crate::source::Location>,
}
