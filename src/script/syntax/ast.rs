//! One tree for both languages. As in Julia, every statement is an expression.

use std::rc::Rc;

use crate::source::Span;

pub type Name = Rc<str>;

#[derive(Debug)]
pub struct Expr {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Debug)]
pub enum Kind {
    Int(i128),
    Float(f64),
    Bool(bool),
    Nothing,
    Text(Vec<Segment>),
    Name(Name),
    Member(Box<Expr>, Name),
    /// Julia's `a:b` is a call of `:`.
    Call(Box<Expr>, Vec<Argument>),
    Operator(&'static str, Box<Expr>, Box<Expr>),
    Broadcast(Box<Expr>, Vec<Argument>),
    Macro(Name, Vec<Argument>),
    Index(Box<Expr>, Vec<Expr>),
    /// `CuArray{Float32, 2}`.
    Parametric(Box<Expr>, Vec<Expr>),
    /// Its start and end. One with a step is `Other`.
    Slice(Option<Box<Expr>>, Option<Box<Expr>>),
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    /// A dictionary or named tuple. A key that is `None` spreads its value.
    Record(Vec<(Option<Expr>, Expr)>),
    Splat(Box<Expr>),
    Not(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    /// Loops and tests around a `Yield`.
    Comprehension(Box<Expr>),
    Yield(Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    Update(&'static str, Box<Expr>, Box<Expr>),
    Block(Vec<Expr>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// The target, what it runs over, and the body.
    For(Box<Expr>, Box<Expr>, Box<Expr>),
    While(Box<Expr>, Box<Expr>),
    /// The body and its handlers.
    Try(Box<Expr>, Vec<Expr>),
    /// The context managers and the body.
    With(Vec<Expr>, Box<Expr>),
    Return(Box<Expr>),
    Throw,
    Break,
    Continue,
    Assert(Box<Expr>),
    Function(Rc<Function>),
    /// Adds a method to Julia's function of that name.
    Method(Rc<Function>),
    /// Its bases and its body.
    Class(Vec<Expr>, Box<Expr>),
    /// A dotted path, with a dot before it for each relative level.
    Import(Name),
    ImportAll(Name),
    Global(Vec<Name>),
    /// What is not followed. Its parts are still run.
    Other(Vec<Expr>),
}

#[derive(Debug)]
pub enum Segment {
    Literal(String, Span),
    /// A field of an f-string, with its format.
    Field(Expr, String),
}

#[derive(Debug)]
pub struct Argument {
    pub role: Role,
    pub value: Expr,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Role {
    Positional,
    Keyword(Name),
    /// `**options`, or `; options...`.
    Keywords,
}

#[derive(Debug)]
pub struct Function {
    pub name: Name,
    pub name_span: Span,
    pub span: Span,
    pub parameters: Vec<Parameter>,
    pub body: Expr,
}

#[derive(Debug)]
pub struct Parameter {
    /// A name or a tuple of them; `Nothing` in Julia's `::Val{N}`.
    pub target: Expr,
    pub annotation: Option<Expr>,
    pub default: Option<Expr>,
    pub passing: Passing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Positional,
    Keyword,
    Rest,
    Keywords,
    /// A variable of Julia's `where`.
    Variable,
}

impl Expr {
    pub fn name(&self) -> Option<&Name> {
        if let Kind::Name(name) = &self.kind { Some(name) } else { None }
    }
}

impl Argument {
    pub fn positional(value: Expr) -> Self {
        Self { role: Role::Positional, value }
    }
}
