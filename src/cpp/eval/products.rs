//! A product that a loop builds from inputs, which counts as an input itself.

use super::{Evaluator, MAX_EXTENT};
use crate::cpp::sema::ir::{ExprKind, LocalId, Loop, Node, without_conversions};
use crate::symbolic::{Op, Range, Source};

/// The variable that `x *= y` or `x = x * y` changes.
fn multiplied(node: Node) -> Option<LocalId> {
    let (ExprKind::Update { place, value, .. } | ExprKind::Assign { place, value }) = node.kind
    else {
        return None;
    };
    match (&place.kind, &without_conversions(value).kind) {
        (ExprKind::Local(id), ExprKind::Binary(Op::Mul, old, factor))
            if factor.integer().is_none() =>
        {
            let mut is_own = false;
            old.walk(&mut |it| {
                is_own |= matches!(it.kind, ExprKind::Current)
                    || matches!(it.kind, ExprKind::Local(same) if same == *id)
            });
            is_own.then_some(*id)
        }
        _ => None,
    }
}

impl<'p> Evaluator<'_, 'p> {
    /// The variable of `for (...) rows *= size(axis);`, which is as free as the sizes are.
    pub(super) fn products_of_inputs(&mut self, repeated: &'p Loop<'p>) -> Vec<LocalId> {
        let mut all = Vec::new();
        if self.thread.is_none() && !repeated.assigned.is_empty() {
            repeated.body.for_each_expr(&mut |node| all.extend(multiplied(node)));
        }
        all.retain(|id| {
            let symbols = self.value_of(*id).term().map(|it| self.terms.symbols_of(it));
            repeated.assigned.contains(id)
                && symbols.is_some_and(|all| {
                    !all.is_empty()
                        && all.iter().all(|it| self.terms.source(*it) == Some(Source::Input))
                })
        });
        all
    }

    pub(super) fn make_input(&mut self, id: LocalId) {
        let local = &self.frame().locals[id.index()];
        let (Some(name), Some(width)) = (local.name, local.ty.width()) else { return };
        let input =
            self.terms.symbol(Source::Input, Range::between(0, MAX_EXTENT.min(width.range().most)));
        self.terms.set_name(input, name.as_str().into());
        self.set_value(id, input.into());
    }
}
