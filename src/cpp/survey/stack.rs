//! The arrays that cannot live in registers.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::cpp::sema::ir::{Body, ExprKind, LocalId, Node, Stmt};
use crate::cpp::sema::{Instance, Sema};
use crate::model::{Frame, LocalArray, Stack};

/// Smaller arrays may well live in registers, and threaten no limit.
const LEAST_BYTES: u64 = 2048;
/// Under recursion, an array of this size is in memory however it is indexed.
const LEAST_RECURSIVE_BYTES: u64 = 1024;

/// The frames of some calls, outermost first.
#[derive(Clone, Default)]
pub struct Chain {
    frames: Vec<Arc<Frame>>,
    pub bytes: u64,
}

impl Chain {
    pub fn keep_larger(&mut self, other: &Self) {
        if other.bytes > self.bytes {
            self.clone_from(other);
        }
    }

    pub fn below(mut self, caller: Option<Frame>) -> Self {
        if let Some(caller) = caller {
            self.bytes = self.bytes.saturating_add(caller.bytes);
            self.frames.insert(0, Arc::new(caller));
            self.frames.truncate(Stack::MAX_FRAMES);
        }
        self
    }

    pub fn into_record(self) -> Stack {
        Stack { depth: self.frames.len() as u32, frames: self.frames, alloca: None }
    }
}

fn root(node: Node) -> Option<LocalId> {
    match node.kind {
        ExprKind::Local(id) => Some(id),
        ExprKind::Field { object: inner, .. }
        | ExprKind::Same(inner)
        | ExprKind::Advance { pointer: inner, .. } => root(inner),
        _ => None,
    }
}

/// The locals that are indexed at run time, here or perhaps through a pointer to them.
fn indexed(body: &Body) -> FxHashSet<LocalId> {
    let mut found = FxHashSet::default();
    for statement in &body.statements {
        statement.walk(&mut |inner| {
            found.extend(if let Stmt::Declare(_, Some(value)) = inner { root(value) } else { None })
        });
        statement.walk_exprs(&mut |node| match &node.kind {
            ExprKind::Advance { pointer, count, .. } if count.integer().is_none() => {
                found.extend(root(pointer))
            }
            ExprKind::Call(call) => {
                found.extend(call.object.iter().chain(&call.arguments).filter_map(|it| root(it)))
            }
            _ => {}
        });
    }
    found
}

/// The largest set of large, indexed locals that are live together.
pub fn frame<'p>(sema: &Sema<'p>, function: &'p Instance<'p>, body: &Body<'p>) -> Option<Frame> {
    let bytes = |id: LocalId| {
        sema.size_of(body.locals[id.index()].ty).exact().filter(|bytes| *bytes >= LEAST_BYTES)
    };
    if !(0..body.locals.len() as u32).any(|id| bytes(LocalId(id)).is_some()) {
        return None;
    }
    let indexed = indexed(body);
    let array = |id: LocalId| {
        let local = &body.locals[id.index()];
        Some(LocalArray {
            name: local.name?.as_str().into(),
            bytes: bytes(id).filter(|_| indexed.contains(&id))?,
            declared: local.at.location(),
        })
    };
    let mut arrays = live_together(&body.statements, &array);
    arrays.sort_by_key(|array| std::cmp::Reverse(array.bytes));
    (!arrays.is_empty()).then(|| Frame {
        function: function.name().as_str().into(),
        bytes: total(&arrays),
        arrays,
    })
}

fn total(arrays: &[LocalArray]) -> u64 {
    arrays.iter().fold(0, |all, array| all.saturating_add(array.bytes))
}

fn live_together(
    statements: &[Stmt],
    array: &dyn Fn(LocalId) -> Option<LocalArray>,
) -> Vec<LocalArray> {
    let (mut own, mut largest) = (Vec::new(), Vec::new());
    for statement in statements {
        let inner = match statement {
            Stmt::Declare(id, _) => {
                own.extend(array(*id));
                continue;
            }
            Stmt::Block(inner) | Stmt::Switch { body: inner, .. } => live_together(inner, array),
            Stmt::If { arms, otherwise } => {
                let arms = arms.iter().map(|arm| &arm.1).chain(otherwise.as_deref());
                let each = arms.map(|arm| live_together(std::slice::from_ref(arm), array));
                each.max_by_key(|arrays| total(arrays)).unwrap_or_default()
            }
            Stmt::Loop(repeated) => live_together(std::slice::from_ref(&repeated.body), array),
            _ => continue,
        };
        if total(&inner) > total(&largest) {
            largest = inner;
        }
    }
    own.append(&mut largest);
    own
}

/// The least stack that each call of a recursive function takes for its arrays.
pub fn bytes_per_level<'p>(sema: &Sema<'p>, body: &Body<'p>) -> u64 {
    let indexed = indexed(body);
    let own = body
        .statements
        .iter()
        .filter_map(|it| if let Stmt::Declare(id, _) = it { Some(*id) } else { None });
    let each = own.filter(|id| body.locals[id.index()].ty.is_array()).filter_map(|id| {
        let bytes = sema.size_of(body.locals[id.index()].ty).exact()?;
        (indexed.contains(&id) || bytes >= LEAST_RECURSIVE_BYTES).then_some(bytes)
    });
    each.fold(0, u64::saturating_add)
}
