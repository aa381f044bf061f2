//! The syntax tree. No name in it is resolved.

use std::sync::Arc;

use super::body::Deferred;
use crate::symbolic::Op;

pub type Name = ustr::Ustr;

/// A stretch of a part's tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TokenRange {
    pub start: u32,
    pub end: u32,
}

impl TokenRange {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn indices(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A name with its qualifiers: `ns::Traits<T>::type`.
#[derive(Clone, Debug)]
pub struct Path {
    pub root: Root,
    pub qualifiers: Vec<Segment>,
    pub last: Segment,
    pub at: TokenRange,
}

#[derive(Clone, Debug)]
pub enum Root {
    Here,
    /// `::name`.
    Global,
    /// `decltype(x)::name`.
    Type(Box<Type>),
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub name: Name,
    pub arguments: Option<Vec<Argument>>,
}

impl Path {
    pub fn plain(name: Name, at: TokenRange) -> Self {
        Self {
            root: Root::Here,
            qualifiers: Vec::new(),
            last: Segment { name, arguments: None },
            at,
        }
    }

    pub fn is_qualified(&self) -> bool {
        !self.qualifiers.is_empty() || !matches!(self.root, Root::Here)
    }
}

/// A template argument. A lone name is always a `Type`, whatever it means.
#[derive(Clone, Debug)]
pub enum Argument {
    Type(Type),
    Value(Expr),
    /// `f(x)` or `a[i]`: a type if the first name is one.
    Either(Type, Expr),
    /// `pattern...`
    Expansion(Box<Argument>, TokenRange),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Void,
    Bool,
    /// Plain `char` is a type apart from `signed char`.
    Char,
    Integer {
        rank: Rank,
        is_signed: bool,
    },
    Float,
    Double,
    LongDouble,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rank {
    Char,
    Short,
    Int,
    Long,
    LongLong,
}

#[derive(Clone, Debug)]
pub enum Type {
    Builtin(Builtin),
    Named(Box<Path>),
    /// `struct name`, which passes over a function or variable of that name.
    Elaborated(Box<Path>),
    Auto,
    DecltypeAuto,
    Decltype(Box<Expr>),
    Const(Box<Type>),
    Volatile(Box<Type>),
    Pointer(Box<Type>),
    Reference {
        to: Box<Type>,
        is_rvalue: bool,
    },
    Array(Box<Type>, Option<Box<Expr>>),
    Function(Box<Type>, Vec<Parameter>),
    Unknown,
}

impl Type {
    /// Whether `auto` stands at its core.
    pub fn is_deduced(&self) -> bool {
        match self {
            Self::Auto | Self::DecltypeAuto => true,
            Self::Const(inner) | Self::Volatile(inner) | Self::Pointer(inner) => inner.is_deduced(),
            Self::Reference { to, .. } => to.is_deduced(),
            _ => false,
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        const GLOBAL = 1;
        const DEVICE = 1 << 1;
        const HOST = 1 << 2;
        const SHARED = 1 << 3;
        const CONSTANT = 1 << 4;
        const MANAGED = 1 << 5;
        const STATIC = 1 << 6;
        const EXTERN = 1 << 7;
        const INLINE = 1 << 8;
        const CONSTEXPR = 1 << 9;
        const VIRTUAL = 1 << 10;
        const EXPLICIT = 1 << 11;
        const FRIEND = 1 << 12;
        const MUTABLE = 1 << 13;
        /// Packed, or `no_unique_address`: its layout is not the usual one.
        const PACKED = 1 << 14;
        /// `__attribute__((cleanup(f)))`.
        const CLEANUP = 1 << 15;
        const NO_RETURN = 1 << 16;
        /// It carries a macro that is not defined, which may stand for any of these.
        const UNKNOWN_MACRO = 1 << 17;
        /// A `requires` clause decides whether it applies.
        const CONSTRAINED = 1 << 18;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Specifiers {
    pub flags: Flags,
    pub alignment: Option<Box<Argument>>,
    pub launch_bounds: Option<Box<Numbers>>,
    pub cluster_dims: Option<Box<Numbers>>,
}

/// The arguments of an attribute.
#[derive(Clone, Debug)]
pub struct Numbers {
    pub values: Vec<Expr>,
    pub at: TokenRange,
}

#[derive(Clone, Debug)]
pub struct TemplateParameter {
    pub name: Option<Name>,
    pub kind: ParameterKind,
    pub default: Option<Argument>,
    pub is_pack: bool,
}

#[derive(Clone, Debug)]
pub enum ParameterKind {
    Type,
    Value(Type),
    Template,
}

/// One `template <...>`; empty for an explicit specialisation.
pub type TemplateHead = Vec<TemplateParameter>;

#[derive(Debug)]
pub enum Item {
    /// Items up to the matching `Close` stand in these namespaces. An unnamed one, or
    /// `extern "C"`, has no names.
    Open {
        names: Vec<Name>,
        is_inline: bool,
        is_unnamed: bool,
    },
    Close,
    Function(Box<Function>),
    Variable(Box<Variable>),
    Record(Box<Record>),
    Enum(Box<Enum>),
    Alias(Box<Alias>),
    NamespaceAlias(Name, Path),
    Using(Path),
    UsingNamespace(Path),
    /// `template void f<int>(int);`
    FunctionInstantiation(Box<Function>),
    /// `template class C<int>;`
    ClassInstantiation(Path),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Plain,
    Constructor,
    Destructor,
    /// `operator T()`, whose result is `T`.
    Conversion,
    Lambda,
}

/// What special functions are called, in place of a name of their own.
pub mod special {
    pub const CONSTRUCTOR: &str = "(constructor)";
    pub const DESTRUCTOR: &str = "(destructor)";
    pub const CONVERSION: &str = "(conversion)";
    pub const CALL: &str = "operator()";
    /// Holds the statements that stand outside any function.
    pub const SNIPPET: &str = "(snippet)";
}

#[derive(Debug)]
pub struct Function {
    pub name: Path,
    pub kind: FunctionKind,
    /// Outermost first. A member defined outside its class template has the class's too.
    pub templates: Vec<TemplateHead>,
    pub specifiers: Specifiers,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    /// It ends in C's `...`.
    pub is_variadic: bool,
    pub is_const: bool,
    /// `&&` follows its parameters.
    pub wants_rvalue: bool,
    pub initializers: Vec<(Path, Initializer)>,
    pub body: Body,
    /// The whole declaration.
    pub at: TokenRange,
}

#[derive(Debug)]
pub enum Body {
    None,
    Defaulted,
    Deleted,
    /// Parsed when it is first needed.
    Deferred(Deferred),
    Parsed(Vec<Stmt>),
}

impl Function {
    pub fn has_body(&self) -> bool {
        matches!(self.body, Body::Deferred(_) | Body::Parsed(_))
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.specifiers.flags.intersects(flags)
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Option<Name>,
    pub ty: Type,
    pub default: Option<Expr>,
    pub is_pack: bool,
    /// Its name, or all of it if it has none.
    pub at: TokenRange,
    pub whole: TokenRange,
}

#[derive(Debug)]
pub struct Variable {
    pub name: Path,
    /// The names in `auto [a, b]`.
    pub bindings: Vec<Name>,
    pub templates: Vec<TemplateHead>,
    pub specifiers: Specifiers,
    pub ty: Type,
    pub initializer: Initializer,
    pub is_bit_field: bool,
    /// `T name(a, b);` outside a function, which declares a function if `a` is a type.
    pub may_be_function: bool,
    /// The whole declaration.
    pub at: TokenRange,
}

#[derive(Clone, Debug)]
pub enum Initializer {
    None,
    /// `= value`.
    Copy(Expr),
    /// `(a, b)`.
    Direct(Vec<Expr>),
    /// `{a, b}`, always an [`ExprKind::List`].
    List(Expr),
}

#[derive(Debug)]
pub struct Record {
    /// With arguments for a specialisation. An unnamed class is given a name of its own.
    pub name: Path,
    pub templates: Vec<TemplateHead>,
    pub specifiers: Specifiers,
    pub is_union: bool,
    /// `union { ... };`, whose members are those of what holds it.
    pub is_anonymous: bool,
    pub bases: Vec<Argument>,
    pub has_virtual_base: bool,
    /// `None` if it is only declared.
    pub members: Option<Members>,
}

#[derive(Debug, Default)]
pub struct Members {
    pub items: Vec<Item>,
    /// The positions in `items` of each name's declarations.
    pub by_name: ustr::UstrMap<Vec<u32>>,
    /// The positions of its anonymous unions and structs.
    pub anonymous: Vec<u32>,
    /// Some could not be parsed.
    pub is_damaged: bool,
}

#[derive(Debug)]
pub struct Enum {
    pub name: Path,
    pub is_scoped: bool,
    pub base: Option<Type>,
    pub enumerators: Vec<(Name, Option<Expr>)>,
}

#[derive(Debug)]
pub struct Alias {
    pub name: Name,
    pub template: Option<TemplateHead>,
    pub ty: Type,
}

impl Item {
    /// The names that it brings into its scope.
    pub fn names(&self) -> Vec<Name> {
        match self {
            Self::Function(function) => vec![function.name.last.name],
            Self::Variable(variable) => vec![variable.name.last.name],
            Self::Record(record) => vec![record.name.last.name],
            Self::Enum(declared) => {
                let open = if declared.is_scoped { &[] } else { &declared.enumerators[..] };
                open.iter().map(|it| it.0).chain([declared.name.last.name]).collect()
            }
            Self::Alias(alias) => vec![alias.name],
            Self::NamespaceAlias(name, _) => vec![*name],
            Self::Using(path) => vec![path.last.name],
            _ => Vec::new(),
        }
    }
}

#[derive(Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub at: TokenRange,
}

#[derive(Debug)]
pub enum StmtKind {
    Expr(Expr),
    Declare(Vec<Item>),
    Block(Vec<Stmt>),
    /// A whole chain of `else if`.
    If(Vec<Arm>, Option<Box<Stmt>>),
    Switch(Box<Condition>, Box<Stmt>),
    /// A label in a `switch`; `None` is `default`.
    Case(Option<Expr>),
    Loop(Box<Loop>),
    RangeFor {
        variable: Box<Variable>,
        range: Expr,
        body: Box<Stmt>,
    },
    Return(Option<Expr>),
    Break,
    Continue,
    Goto(Name),
    Label(Name),
    Asm(Box<Asm>),
    /// Under an OpenMP or OpenACC directive that runs it on the GPU.
    Offloaded,
    Unparsed,
}

#[derive(Debug)]
pub struct Arm {
    pub is_constexpr: bool,
    pub condition: Condition,
    pub body: Stmt,
}

#[derive(Debug)]
pub struct Condition {
    /// An initialising statement, or the declaration of the variable that `test` names.
    pub setup: Vec<Stmt>,
    pub test: Expr,
}

#[derive(Debug)]
pub struct Loop {
    pub start: Option<Stmt>,
    pub condition: Option<Condition>,
    pub step: Option<Expr>,
    pub body: Stmt,
    /// `do ... while`.
    pub tests_last: bool,
}

#[derive(Debug)]
pub struct Asm {
    pub text: String,
    pub outputs: Vec<Expr>,
    pub inputs: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub at: TokenRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Plus,
    Minus,
    Not,
    Complement,
    AddressOf,
    Dereference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastKind {
    /// `(T)x`, `static_cast` and `const_cast`.
    Plain,
    Reinterpret,
    Dynamic,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Integer(u64, Builtin),
    Real(f64, Builtin),
    Text(Arc<str>),
    Null,
    This,
    Name(Box<Path>),
    /// Only `decltype` cares.
    Parenthesized(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(Op, Box<Expr>, Box<Expr>),
    Assign(Option<Op>, Box<Expr>, Box<Expr>),
    Increment {
        operand: Box<Expr>,
        op: Op,
        is_prefix: bool,
    },
    Conditional(Box<[Expr; 3]>),
    Comma(Box<Expr>, Box<Expr>),
    Call(Box<Expr>, Vec<Expr>),
    Launch {
        kernel: Box<Expr>,
        configuration: Vec<Expr>,
        arguments: Vec<Expr>,
    },
    Member {
        object: Box<Expr>,
        name: Box<Path>,
        is_arrow: bool,
    },
    Index(Box<Expr>, Box<Expr>),
    Cast(CastKind, Box<Type>, Box<Expr>),
    /// `T{...}` and `int(x)`.
    Construct(Box<Type>, Box<Initializer>),
    /// `{a, .name = b}`.
    List(Vec<(Option<Name>, Expr)>),
    SizeOf(Box<Argument>),
    AlignOf(Box<Argument>),
    PackSize(Name),
    New(Box<New>),
    Delete(Box<Delete>),
    Lambda(Arc<Lambda>),
    /// `pattern...`
    Expansion(Box<Expr>),
    /// The operands that stand beside the `...`, in order. `None` is the comma.
    Fold {
        op: Option<Op>,
        operands: Vec<Expr>,
        is_left: bool,
    },
    /// GNU's `({ ... })`.
    Statements(Arc<[Stmt]>),
    Throw(Option<Box<Expr>>),
    /// Valid code with no effect, whose value is not followed.
    Unknown,
    Unparsed,
}

#[derive(Clone, Debug)]
pub struct New {
    /// It is written `::new`.
    pub is_global: bool,
    pub placement: Vec<Expr>,
    pub ty: Type,
    pub count: Option<Expr>,
    pub initializer: Initializer,
}

#[derive(Clone, Debug)]
pub struct Delete {
    pub is_global: bool,
    pub is_array: bool,
    pub operand: Expr,
}

#[derive(Debug)]
pub struct Lambda {
    pub default: Option<CaptureMode>,
    pub captures: Vec<Capture>,
    pub copies_this: bool,
    pub function: Function,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    ByValue,
    ByReference,
}

#[derive(Debug)]
pub struct Capture {
    pub name: Name,
    pub mode: CaptureMode,
    pub initializer: Option<Expr>,
}
