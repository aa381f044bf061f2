//! Constant expressions. Plain arithmetic is folded as it is built; the rest is run.

use super::ir::{Category, Expr, ExprKind, Local, Node};
use super::{Argument, Loc, Sema, Type};
use crate::cpp::syntax::ast::Flags;

/// Runs an expression whose temporaries are among these locals, and gives its value if that is one
/// known integer.
pub type Evaluate = for<'p> fn(&Sema<'p>, Node<'p>, &[Local<'p>]) -> Option<i128>;

impl<'p> Sema<'p> {
    /// The value as a template argument.
    pub(super) fn as_argument(&self, value: Node<'p>, locals: &[Local<'p>]) -> Argument<'p> {
        let known = match value.kind {
            ExprKind::Integer(known) => Some(known),
            ExprKind::Function(instance)
            | ExprKind::Same(&Expr { kind: ExprKind::Function(instance), .. }) => {
                return Argument::Function(instance);
            }
            _ if value.ty.is_invalid() => return Argument::Type(value.ty),
            _ if may_be_constant(value) => {
                self.nested(|| (self.evaluate)(self, value, locals)).flatten()
            }
            _ => None,
        };
        known.map_or(Argument::Unknown, |known| Argument::Value(known, value.ty.unqualified()))
    }

    /// As many of the locals as the expression needs, each with a place in memory.
    pub fn in_memory(&self, value: Node<'p>, locals: &[Local<'p>]) -> &'p [Local<'p>] {
        let (mut count, mut registers) = (0, Vec::new());
        value.walk(&mut |inner| match inner.kind {
            ExprKind::Local(id) | ExprKind::Temporary { local: id, .. } => {
                count = count.max(id.index() + 1)
            }
            ExprKind::After(..) => count = locals.len(),
            ExprKind::Aggregate { address: Some(id), .. } => {
                count = count.max(id.index() + 1);
                registers.push(id.index());
            }
            _ => {}
        });
        let each = locals
            .iter()
            .take(count)
            .enumerate()
            .map(|(at, local)| Local { is_in_memory: !registers.contains(&at), ..*local });
        self.arenas.constant_locals.alloc_extend(each)
    }

    pub fn unknown_node(&self, ty: Type<'p>, at: Loc<'p>) -> Node<'p> {
        self.arenas.expressions.alloc(Expr {
            kind: ExprKind::Unknown,
            ty,
            category: Category::Value,
            at,
        })
    }
}

/// Whether it reads no variable and calls only functions that the compiler could run.
fn may_be_constant(value: Node) -> bool {
    let mut may_be = true;
    value.walk(&mut |inner| {
        may_be &= match &inner.kind {
            ExprKind::Load(place) => !matches!(place.kind, ExprKind::Local(_)),
            ExprKind::Global(_) => inner.ty.is_const,
            ExprKind::Call(call) => {
                call.callee.has(Flags::CONSTEXPR)
                    || call.callee.is_library()
                    || call.callee.kind() == crate::cpp::syntax::ast::FunctionKind::Lambda
            }
            ExprKind::LibraryCall { name, .. } => crate::cpp::library::api_name(name).is_none(),
            ExprKind::UnknownCall { .. }
            | ExprKind::Undeclared(_)
            | ExprKind::Launch(_)
            | ExprKind::This => false,
            _ => true,
        };
    });
    may_be
}
