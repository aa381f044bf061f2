//! A function's body with every name resolved and every conversion spelt out.
//!
//! An expression that names an object gives that object's address, and `Load` reads it. An
//! expression that makes a class or an array makes it where its parent says. Such an argument is
//! made in a temporary, whose address is passed.

use std::sync::Arc;

use super::layout::Size;
use super::{Argument, Class, Global, Instance, Loc, OverloadSet, Type};
use crate::cpp::syntax::ast::Name;
use crate::symbolic::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(pub u32);

impl LocalId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Body<'p> {
    pub locals: Vec<Local<'p>>,
    pub parameters: Vec<LocalId>,
    pub statements: Vec<Stmt<'p>>,
    pub result: Type<'p>,
    /// The first code in it that could not be parsed.
    pub unparsed: Option<Loc<'p>>,
}

pub struct Local<'p> {
    /// `None` for a temporary.
    pub name: Option<Name>,
    /// Of what it holds: for a reference, a pointer.
    pub ty: Type<'p>,
    pub at: Loc<'p>,
    /// It is an aggregate or its address is taken, so it is no mere value.
    pub is_in_memory: bool,
    /// Code out of view gets its address when it ends.
    pub has_cleanup: bool,
    pub alignment: u64,
}

pub enum Stmt<'p> {
    Evaluate(Node<'p>),
    Declare(LocalId, Option<Node<'p>>),
    /// Makes a base or member at an address, in a constructor.
    Initialize {
        place: Node<'p>,
        value: Node<'p>,
    },
    /// Gives a static local its value, the first time only.
    InitializeOnce(&'p Global<'p>, Node<'p>),
    Block(Vec<Stmt<'p>>),
    If {
        arms: Vec<(Node<'p>, Stmt<'p>)>,
        otherwise: Option<Box<Stmt<'p>>>,
    },
    Switch {
        value: Node<'p>,
        body: Vec<Stmt<'p>>,
    },
    /// Only directly in the body of a `Switch`. `None` is `default`.
    Case(Option<Node<'p>>),
    Loop(Box<Loop<'p>>),
    Return(Option<Node<'p>>, Loc<'p>),
    /// The local itself becomes the result, and so is not destroyed.
    ReturnLocal(LocalId, Loc<'p>),
    Break,
    Continue,
    Goto(Name),
    Label(Name),
    Asm(Box<Asm<'p>>),
}

pub struct Loop<'p> {
    pub condition: Option<Node<'p>>,
    pub body: Stmt<'p>,
    pub step: Option<Node<'p>>,
    pub tests_last: bool,
    /// A round may end it by more than a test of a bound.
    pub may_leave_early: bool,
    pub at: Loc<'p>,
    /// The locals from outside that a round may change.
    pub assigned: Vec<LocalId>,
    /// The pointers from outside through which it may change something.
    pub written_through: Vec<LocalId>,
    /// It may change something through `this`.
    pub writes_this: bool,
    /// Locals that change by the same amount once in each round, with the update that does it.
    pub inductions: Vec<(LocalId, Node<'p>)>,
}

pub struct Asm<'p> {
    pub text: &'p str,
    /// Places.
    pub outputs: Vec<Node<'p>>,
    pub inputs: Vec<Node<'p>>,
    pub at: Loc<'p>,
}

pub type Node<'p> = &'p Expr<'p>;

pub struct Expr<'p> {
    pub kind: ExprKind<'p>,
    /// Never a reference.
    pub ty: Type<'p>,
    pub category: Category,
    pub at: Loc<'p>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Value,
    Place,
    /// A place that may be moved from.
    Expiring,
}

impl Expr<'_> {
    pub fn is_place(&self) -> bool {
        self.category != Category::Value
    }

    pub fn integer(&self) -> Option<i128> {
        if let ExprKind::Integer(value) = self.kind { Some(value) } else { None }
    }
}

pub enum ExprKind<'p> {
    Integer(i128),
    Real(f64),
    /// The place of a string literal.
    Text(&'p Arc<str>),
    Function(&'p Instance<'p>),
    /// A value of which nothing is known. An aggregate is left unwritten.
    Unknown,
    /// A value that is not known, but is the same wherever this number stands.
    Opaque(u64),
    /// The place of a name that is declared nowhere in view.
    Undeclared(Name),
    This,
    Local(LocalId),
    Global(&'p Global<'p>),
    /// A base or member.
    Field {
        object: Node<'p>,
        offset: i64,
        is_exact: bool,
        name: Option<Name>,
    },
    /// A member of something whose class is out of view, or is modelled only in part.
    UnknownMember {
        object: Node<'p>,
        name: Name,
    },
    /// The same address as a place or as a pointer, or the same bits as another type.
    Same(Node<'p>),
    /// `pointer + count`, or `-`, in elements of this size.
    Advance {
        pointer: Node<'p>,
        op: Op,
        count: Node<'p>,
        stride: Size,
    },
    Distance {
        from: Node<'p>,
        to: Node<'p>,
        stride: Size,
    },
    Load(Node<'p>),
    /// Gives the place, or the value if it is no place itself. An aggregate `value` is the place to copy from.
    Assign {
        place: Node<'p>,
        value: Node<'p>,
    },
    /// Stores `value`, in which `Current` is what the place held. Gives what `Assign` does, or
    /// that old value.
    Update {
        place: Node<'p>,
        value: Node<'p>,
        gives_old: bool,
    },
    Current,
    /// The operands have one type, except for shifts. Never `&&` or `||`.
    Binary(Op, Node<'p>, Node<'p>),
    /// From one scalar type to another.
    Convert(Node<'p>),
    Conditional([Node<'p>; 3]),
    Sequence(Node<'p>, Node<'p>),
    /// The statements, whose locals live on in the scope around, then the value.
    After(Vec<Stmt<'p>>, Node<'p>),
    Call(Call<'p>),
    /// Through a pointer to a function.
    IndirectCall {
        function: Node<'p>,
        arguments: Vec<Node<'p>>,
    },
    /// Of something that is out of view or could not be resolved. It may write to the places that
    /// it is given.
    UnknownCall {
        name: Option<Name>,
        arguments: Vec<Node<'p>>,
    },
    /// Of a function that the library knows by name. Classes are places, and all else values.
    LibraryCall {
        name: &'static str,
        arguments: Vec<Node<'p>>,
    },
    Launch(Box<Launch<'p>>),
    /// Makes the value in the local, and gives its place. It ends with the full expression unless a
    /// reference extends it.
    Temporary {
        local: LocalId,
        value: Node<'p>,
        is_extended: bool,
    },
    /// Each part at its offset; the rest is zero or is left as it was. The parts may find the
    /// object's address in the local `address`.
    Aggregate {
        parts: Vec<(u64, Node<'p>)>,
        is_zeroed: bool,
        address: Option<LocalId>,
    },
    /// Records in the object being made that it is of this class, for virtual calls.
    Become(&'p Class<'p>),
    /// An array whose every element is made so.
    Repeat {
        element: Node<'p>,
        count: u64,
    },
    New {
        ty: Type<'p>,
        count: Option<Node<'p>>,
        placement: Option<Node<'p>>,
        value: Option<Node<'p>>,
    },
    /// Unless it `frees`, it only destroys, and gives the pointer for an `operator delete`.
    Delete {
        pointer: Node<'p>,
        is_array: bool,
        frees: bool,
    },
    Throw,
    /// Braces, before they are given a type.
    List(Vec<(Option<Name>, Node<'p>)>),
    /// The name of several functions or of a template, before one is chosen.
    Overloads {
        set: &'p OverloadSet<'p>,
        explicit: Option<&'p [Argument<'p>]>,
    },
}

pub struct Call<'p> {
    pub callee: &'p Instance<'p>,
    /// The object's place. A constructor has none: it runs where its result is made.
    pub object: Option<Node<'p>>,
    /// References and aggregates as places. Any past the parameters are values.
    pub arguments: Vec<Node<'p>>,
    pub is_virtual: bool,
    /// False if it was chosen for arguments whose types are not all known.
    pub is_certain: bool,
}

pub struct Launch<'p> {
    /// A pointer to a function.
    pub kernel: Node<'p>,
    /// The places of two `dim3`.
    pub grid: Node<'p>,
    pub block: Node<'p>,
    pub shared: Option<Node<'p>>,
    pub stream: Option<Node<'p>>,
    pub arguments: Vec<Node<'p>>,
}

impl<'p> Body<'p> {
    /// What it returns, if it does nothing else.
    pub fn sole_result(&self) -> Option<Node<'p>> {
        if let [Stmt::Return(value, _)] = self.statements[..] { value } else { None }
    }
}

impl<'p> Expr<'p> {
    /// Calls `visit` on each operand, those in statements included.
    pub fn for_each_operand(&self, visit: &mut dyn FnMut(Node<'p>)) {
        use ExprKind::*;
        let mut all = |operands: &[Node<'p>]| operands.iter().for_each(|operand| visit(operand));
        match &self.kind {
            Integer(_)
            | Real(_)
            | Text(_)
            | Function(_)
            | Unknown
            | Opaque(_)
            | Undeclared(_)
            | This
            | Local(_)
            | Global(_)
            | Become(_)
            | Current
            | Throw
            | Overloads { .. } => {}
            Field { object: only, .. }
            | UnknownMember { object: only, .. }
            | Same(only)
            | Load(only)
            | Convert(only)
            | Temporary { value: only, .. }
            | Repeat { element: only, .. }
            | Delete { pointer: only, .. } => all(&[only]),
            Advance { pointer: a, count: b, .. }
            | Distance { from: a, to: b, .. }
            | Assign { place: a, value: b }
            | Update { place: a, value: b, .. }
            | Binary(_, a, b)
            | Sequence(a, b) => all(&[a, b]),
            Conditional(three) => all(three),
            After(statements, value) => {
                statements.iter().for_each(|statement| statement.for_each_expr(visit));
                visit(value);
            }
            Call(call) => call.object.iter().chain(&call.arguments).for_each(|it| visit(it)),
            IndirectCall { function, arguments } => {
                [function].into_iter().chain(arguments).for_each(|it| visit(it))
            }
            UnknownCall { arguments, .. } | LibraryCall { arguments, .. } => all(arguments),
            Launch(launch) => {
                let sizes = [launch.kernel, launch.grid, launch.block]
                    .into_iter()
                    .chain(launch.shared)
                    .chain(launch.stream);
                sizes.chain(launch.arguments.iter().copied()).for_each(visit);
            }
            Aggregate { parts, .. } => parts.iter().for_each(|part| visit(part.1)),
            New { count, placement, value, .. } => {
                [count, placement, value].into_iter().flatten().for_each(|it| visit(it))
            }
            List(elements) => elements.iter().for_each(|element| visit(element.1)),
        }
    }

    /// Calls `visit` on it and on everything inside it, outermost first.
    pub fn walk(&'p self, visit: &mut dyn FnMut(Node<'p>)) {
        visit(self);
        self.for_each_operand(&mut |operand| operand.walk(visit));
    }
}

impl<'p> Stmt<'p> {
    /// Calls `visit` on it and on each statement inside it, outermost first.
    pub fn walk(&self, visit: &mut dyn FnMut(&Self)) {
        visit(self);
        match self {
            Self::Block(inner) | Self::Switch { body: inner, .. } => {
                inner.iter().for_each(|it| it.walk(visit))
            }
            Self::If { arms, otherwise } => arms
                .iter()
                .map(|arm| &arm.1)
                .chain(otherwise.as_deref())
                .for_each(|it| it.walk(visit)),
            Self::Loop(repeated) => repeated.body.walk(visit),
            _ => {}
        }
    }

    /// Calls `visit` on its full expressions, but not on those of statements inside it.
    pub fn for_each_own_expr(&self, visit: &mut dyn FnMut(Node<'p>)) {
        match self {
            Self::Evaluate(only)
            | Self::InitializeOnce(_, only)
            | Self::Switch { value: only, .. } => visit(only),
            Self::Declare(_, value) | Self::Case(value) | Self::Return(value, _) => {
                value.iter().for_each(|it| visit(it))
            }
            Self::Initialize { place, value } => {
                [place, value].into_iter().for_each(|it| visit(it))
            }
            Self::If { arms, .. } => arms.iter().for_each(|arm| visit(arm.0)),
            Self::Loop(repeated) => {
                repeated.condition.iter().chain(&repeated.step).for_each(|it| visit(it))
            }
            Self::Asm(asm) => asm.outputs.iter().chain(&asm.inputs).for_each(|it| visit(it)),
            _ => {}
        }
    }

    /// Calls `visit` on each full expression in it.
    pub fn for_each_expr(&self, visit: &mut dyn FnMut(Node<'p>)) {
        self.walk(&mut |statement| statement.for_each_own_expr(visit));
    }

    /// Calls `visit` on every expression in it, at any depth.
    pub fn walk_exprs(&self, visit: &mut dyn FnMut(Node<'p>)) {
        self.for_each_expr(&mut |full| full.walk(visit));
    }
}

pub fn without_conversions<'p>(node: Node<'p>) -> Node<'p> {
    if let ExprKind::Convert(inner) = node.kind { without_conversions(inner) } else { node }
}
