//! What a loop may change from one round to the next, so that rounds can be skipped.

use super::*;
use crate::cpp::sema::ir::without_conversions;
use crate::symbolic::Op;

#[derive(Default)]
struct Changes {
    /// Once for each place that may change it.
    assigned: Vec<LocalId>,
    written_through: Vec<LocalId>,
    writes_this: bool,
}

/// `outside` counts the locals that were declared before the first round.
pub fn analysed<'p>(
    condition: Option<Node<'p>>,
    body: Stmt<'p>,
    step: Option<Node<'p>>,
    tests_last: bool,
    outside: usize,
    at: Loc<'p>,
) -> Stmt<'p> {
    let mut changes = Changes::default();
    condition.iter().chain(&step).for_each(|node| changes.visit(node, false));
    body.for_each_expr(&mut |node| changes.visit(node, false));

    let mut updates = Vec::new();
    step.into_iter().for_each(|step| flatten(step, &mut updates));
    let mut may_skip = false;
    body.walk(&mut |inner| may_skip |= matches!(inner, Stmt::Continue | Stmt::Goto(..)));
    let statements =
        if let Stmt::Block(inner) = &body { inner } else { std::slice::from_ref(&body) };
    for statement in statements.iter().filter(|_| !may_skip) {
        if let Stmt::Evaluate(node) = statement {
            flatten(node, &mut updates);
        }
    }
    let inductions = updates
        .into_iter()
        .filter_map(|update| Some((changes.induction(update, outside)?, update)))
        .collect();

    let Changes { mut assigned, mut written_through, writes_this } = changes;
    for list in [&mut assigned, &mut written_through] {
        list.retain(|id| id.index() < outside);
        list.sort_unstable();
        list.dedup();
    }
    Stmt::Loop(Box::new(Loop {
        may_leave_early: may_leave_early(&body),
        condition,
        body,
        step,
        tests_last,
        at,
        assigned,
        written_through,
        writes_this,
        inductions,
    }))
}

/// The assignments that it is certain to make, as in `a[k++] = x`.
fn flatten<'p>(node: Node<'p>, all: &mut Vec<Node<'p>>) {
    match node.kind {
        ExprKind::Assign { .. } | ExprKind::Update { .. } => all.push(node),
        ExprKind::Sequence(..)
        | ExprKind::Advance { .. }
        | ExprKind::Same(_)
        | ExprKind::Convert(_)
        | ExprKind::Load(_) => {}
        _ => return,
    }
    node.for_each_operand(&mut |it| flatten(it, all));
}

fn is_jump(statement: &Stmt) -> bool {
    match statement {
        Stmt::Block(inner) => matches!(&inner[..], [only] if is_jump(only)),
        _ => matches!(statement, Stmt::Break | Stmt::Return(None, _)),
    }
}

fn is_arithmetic(node: Node) -> bool {
    let mut is_plain = true;
    node.walk(&mut |it| {
        is_plain &= !it.ty.is_float()
            && matches!(
                it.kind,
                ExprKind::Integer(_)
                    | ExprKind::Local(_)
                    | ExprKind::Global(_)
                    | ExprKind::Field { .. }
                    | ExprKind::Load(_)
                    | ExprKind::Convert(_)
                    | ExprKind::Binary(..)
            )
    });
    is_plain
}

/// Whether a round may end the loop, other than by `if (index >= bound) break;` at its start. That is
/// only a further condition of the loop.
fn may_leave_early(body: &Stmt) -> bool {
    let is_condition = |statement: &&Stmt| match statement {
        Stmt::Declare(_, Some(value)) => is_arithmetic(value),
        Stmt::If { arms, otherwise: None } => arms.iter().all(|(test, then)| {
            matches!(test.kind, ExprKind::Binary(Op::Greater | Op::GreaterEqual, ..))
                && is_arithmetic(test)
                && is_jump(then)
        }),
        _ => false,
    };
    let statements = if let Stmt::Block(inner) = body { inner } else { std::slice::from_ref(body) };
    let mut may_leave = false;
    for statement in statements.iter().skip_while(is_condition) {
        statement.walk(&mut |it| {
            may_leave |= matches!(it, Stmt::Break | Stmt::Return(..) | Stmt::Goto(_))
        });
    }
    may_leave
}

impl Changes {
    /// `is_read`: the node is an address that is only read from.
    fn visit(&mut self, node: Node, is_read: bool) {
        let leads_to_const = if node.is_place() {
            node.ty.is_const
        } else {
            node.ty.pointee().is_some_and(|to| to.is_const)
        };
        // A `const` class may hold pointers and references, through which a method writes.
        let is_read = is_read || leads_to_const && !node.ty.is_aggregate();
        match &node.kind {
            ExprKind::Local(id) if !is_read && node.ty.is_const => self.written_through.push(*id),
            ExprKind::Local(id) if !is_read => self.assigned.push(*id),
            ExprKind::This => self.writes_this |= !is_read,
            ExprKind::Load(place) => {
                if !is_read && (node.ty.pointee().is_some() || node.ty.is_unknown()) {
                    self.follow(place);
                }
                self.visit(place, true);
            }
            ExprKind::Field { object: inner, .. }
            | ExprKind::Same(inner)
            | ExprKind::Convert(inner) => self.visit(inner, is_read),
            ExprKind::Advance { pointer, count, .. } => {
                self.visit(pointer, is_read);
                self.visit(count, false);
            }
            ExprKind::Binary(..) | ExprKind::Distance { .. } => {
                node.for_each_operand(&mut |it| self.visit(it, true))
            }
            _ => node.for_each_operand(&mut |it| self.visit(it, false)),
        }
    }

    /// Something may be written through a pointer that is read from this place.
    fn follow(&mut self, place: Node) {
        match place.kind {
            ExprKind::Local(id) => self.written_through.push(id),
            ExprKind::This => self.writes_this = true,
            ExprKind::Field { object: inner, .. }
            | ExprKind::Same(inner)
            | ExprKind::Load(inner)
            | ExprKind::Advance { pointer: inner, .. } => {
                self.follow(inner);
            }
            _ => {}
        }
    }

    /// The local that the update moves by the same amount in each round, and that nothing else changes.
    fn induction(&self, update: Node, outside: usize) -> Option<LocalId> {
        let (ExprKind::Update { place, value, .. } | ExprKind::Assign { place, value }) =
            update.kind
        else {
            return None;
        };
        let ExprKind::Local(id) = place.kind else { return None };
        let (ExprKind::Binary(Op::Add | Op::Sub, old, amount)
        | ExprKind::Advance { pointer: old, count: amount, .. }) = without_conversions(value).kind
        else {
            return None;
        };
        let mut is_steady = match without_conversions(old).kind {
            ExprKind::Current => true,
            ExprKind::Load(from) => matches!(from.kind, ExprKind::Local(same) if same == id),
            _ => false,
        };
        amount.walk(&mut |inner| {
            is_steady &= match &inner.kind {
                ExprKind::Local(other) => other.index() < outside && !self.assigned.contains(other),
                ExprKind::Call(call) => {
                    call.callee.is_library() || call.callee.has(ast::Flags::CONSTEXPR)
                }
                ExprKind::Advance { .. }
                | ExprKind::UnknownCall { .. }
                | ExprKind::Assign { .. }
                | ExprKind::Update { .. } => false,
                _ => true,
            };
        });
        let is_alone = self.assigned.iter().filter(|other| **other == id).count() == 1;
        (is_steady && is_alone && id.index() < outside && !place.ty.is_float()).then_some(id)
    }
}
