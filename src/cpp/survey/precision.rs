//! Finds single-precision arithmetic that a constant turns into double precision.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cpp::sema::ir::{Body, ExprKind, LocalId, Node, Stmt};
use crate::cpp::sema::{Instance, Sema, Type};
use crate::model::{Hazards, Promotion, Site};

#[derive(Clone, Default)]
pub struct Precision {
    promotions: Vec<Promotion>,
    /// A kernel that declares a `double` has chosen its precision.
    has_double: bool,
}

/// Why a value of type `double` is one.
#[derive(Clone, Copy)]
enum Cause<'p> {
    /// It is worked out by the compiler. `is_float`: a `float` holds it exactly.
    Constant {
        first: Node<'p>,
        is_float: bool,
    },
    Widened {
        is_float: bool,
    },
    /// `is_harmless`: one operation with a constant that a `float` holds, which compilers narrow again.
    Promoted {
        at: Node<'p>,
        constant: Node<'p>,
        has_float: bool,
        is_harmless: bool,
    },
    Deliberate,
}

struct Look<'s, 'p> {
    sema: &'s Sema<'p>,
    /// The locals that are constants of type `double`.
    constants: FxHashMap<LocalId, Cause<'p>>,
}

impl Precision {
    pub fn note_declared<'p>(&mut self, sema: &Sema<'p>, mut ty: Type<'p>) {
        while let Some(element) = ty.element() {
            ty = element;
        }
        self.has_double |= ty.unqualified() == sema.basic.double;
    }

    pub fn look_at<'p>(&mut self, sema: &Sema<'p>, function: &'p Instance<'p>, body: &'p Body<'p>) {
        let mut look = Look { sema, constants: FxHashMap::default() };
        for statement in &body.statements {
            statement.walk(&mut |inner| {
                if let Stmt::Declare(id, Some(value)) = inner
                    && body.locals[id.index()].ty.is_const
                    && look.is_double(value)
                    && let constant @ Cause::Constant { .. } = look.cause(value)
                {
                    look.constants.insert(*id, constant);
                }
            });
        }
        let variables = body.locals.iter().zip(0..).filter(|(local, id)| {
            local.name.is_some() && !look.constants.contains_key(&LocalId(*id))
        });
        variables.for_each(|(local, _)| self.note_declared(sema, local.ty));
        let mut casts = Vec::new();
        for statement in &body.statements {
            statement.walk_exprs(&mut |node| {
                let narrowed: &[Node] = match &node.kind {
                    ExprKind::Same(inner) if !node.is_place() => {
                        return casts.push(std::ptr::from_ref(*inner));
                    }
                    ExprKind::Convert(inner) if node.ty == sema.basic.float => {
                        std::slice::from_ref(inner)
                    }
                    ExprKind::LibraryCall { arguments, .. } if node.ty == sema.basic.float => {
                        arguments
                    }
                    _ => return,
                };
                for operand in narrowed.iter().filter(|it| look.is_double(it)) {
                    // Integers that are scaled in double precision and then cast are meant so.
                    if let Cause::Promoted { at, constant, has_float, is_harmless: false } =
                        look.cause(operand)
                        && (has_float || !casts.contains(&std::ptr::from_ref(node)))
                    {
                        let site = Site {
                            function: function.name().as_str().into(),
                            location: at.at.location(),
                        };
                        Hazards::extend(
                            &mut self.promotions,
                            &[Promotion { site, literal: spelling(constant) }],
                        );
                    }
                }
            });
        }
    }

    pub fn add(&mut self, other: &Self) {
        Hazards::extend(&mut self.promotions, &other.promotions);
        self.has_double |= other.has_double;
    }

    pub fn into_promotions(self) -> Vec<Promotion> {
        if self.has_double { Vec::new() } else { self.promotions }
    }
}

fn spelling(constant: Node) -> Option<String> {
    let tokens = &constant.at.part.tokens;
    let text: Arc<str> = tokens.text(constant.at.range.end as usize - 1).into();
    matches!(constant.kind, ExprKind::Real(_)).then(|| text.to_string())
}

impl<'p> Look<'_, 'p> {
    fn is_double(&self, node: Node<'p>) -> bool {
        node.ty.unqualified() == self.sema.basic.double
    }

    fn cause(&self, node: Node<'p>) -> Cause<'p> {
        match &node.kind {
            ExprKind::Real(value) if self.is_double(node) => {
                Cause::Constant { first: node, is_float: f64::from(*value as f32) == *value }
            }
            ExprKind::Real(_) | ExprKind::Integer(_) => {
                Cause::Constant { first: node, is_float: true }
            }
            ExprKind::Convert(inner) | ExprKind::Same(inner) if !node.is_place() => {
                match self.cause(inner) {
                    // A cast to `double` is a choice.
                    Cause::Widened { .. } if matches!(node.kind, ExprKind::Same(_)) => {
                        Cause::Deliberate
                    }
                    other => other,
                }
            }
            _ if node.ty.is_unknown() => Cause::Deliberate,
            _ if !self.is_double(node) => Cause::Widened { is_float: node.ty.is_float() },
            ExprKind::Load(place) => match place.kind {
                ExprKind::Local(id) => {
                    self.constants.get(&id).copied().unwrap_or(Cause::Deliberate)
                }
                ExprKind::Global(global) if place.ty.is_const => {
                    let value = self.sema.initializer(global).and_then(Body::sole_result);
                    let value = value.filter(|it| !matches!(it.kind, ExprKind::Load(_)));
                    value
                        .map(|value| self.cause(value))
                        .filter(|it| matches!(it, Cause::Constant { .. }))
                        .unwrap_or(Cause::Deliberate)
                }
                _ => Cause::Deliberate,
            },
            ExprKind::Binary(_, a, b) => self.combined(node, &[a, b]),
            ExprKind::Call(call) if call.callee.is_library() && !call.arguments.is_empty() => {
                match self.combined(node, &call.arguments) {
                    Cause::Promoted { at, constant, has_float, is_harmless } => {
                        let is_exact =
                            matches!(call.callee.name().as_str(), "fmin" | "fmax" | "copysign");
                        Cause::Promoted {
                            at,
                            constant,
                            has_float,
                            is_harmless: is_harmless && is_exact,
                        }
                    }
                    other => other,
                }
            }
            ExprKind::Conditional([_, yes, no]) => [self.cause(yes), self.cause(no)]
                .into_iter()
                .find(|it| matches!(it, Cause::Promoted { .. }))
                .unwrap_or(Cause::Deliberate),
            _ => Cause::Deliberate,
        }
    }

    fn combined(&self, node: Node<'p>, operands: &[Node<'p>]) -> Cause<'p> {
        let (mut constant, mut promoted): (Option<Node>, _) = (None, None);
        let (mut is_run, mut has_float, mut are_floats) = (false, false, true);
        for operand in operands {
            match self.cause(operand) {
                Cause::Deliberate => return Cause::Deliberate,
                Cause::Constant { first, is_float } => {
                    constant = constant.filter(|it| self.is_double(it)).or(Some(first));
                    are_floats &= is_float;
                }
                Cause::Widened { is_float } => (is_run, has_float) = (true, has_float || is_float),
                Cause::Promoted { at, constant, has_float: its_float, .. } => {
                    promoted = promoted.or(Some((at, constant)));
                    has_float |= its_float;
                }
            }
        }
        match (promoted, constant) {
            (Some((at, constant)), _) => {
                Cause::Promoted { at, constant, has_float, is_harmless: false }
            }
            (None, Some(constant)) if is_run && self.is_double(constant) => {
                Cause::Promoted { at: node, constant, has_float, is_harmless: are_floats }
            }
            (None, Some(first)) if !is_run => Cause::Constant { first, is_float: false },
            _ => Cause::Deliberate,
        }
    }
}
