//! Copies that are too large for every input.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Watch, witness};
use crate::cpp::eval::{Evaluator, Event, Int, Pointer};
use crate::cpp::sema::ir::{ExprKind, Node};
use crate::model::host::{self, Call, Fault, FaultKind, Role};
use crate::symbolic::{self, Op, Term};

#[derive(Default)]
pub struct Sizes<'p> {
    /// The products that scale a count of bytes by an element's size again, by their address, each
    /// with the product that gave those bytes.
    scaled_twice: FxHashMap<usize, Node<'p>>,
}

fn is_element_size(node: Node) -> bool {
    let is_sizeof = node.at.part.tokens.text(node.at.range.start as usize) == "sizeof";
    is_sizeof && node.integer().is_some_and(|bytes| bytes > 1)
}

fn counts_bytes(node: Node) -> bool {
    matches!(node.kind, ExprKind::Binary(Op::Mul, a, b) if [a, b].into_iter().any(|it| is_element_size(it) || counts_bytes(it)))
}

impl<'p> Sizes<'p> {
    pub fn observe(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let fault = match *event {
            Event::Product { factors, node } => {
                let made = |test: fn(Node) -> bool| {
                    factors.iter().filter_map(|it: &Int| it.made_at).find(|it| test(it))
                };
                let bytes = made(counts_bytes).filter(|_| made(is_element_size).is_some());
                self.scaled_twice
                    .extend(bytes.map(|first| (std::ptr::from_ref(node) as usize, first)));
                None
            }
            Event::Transfer { pointer, bytes, size, role, written, call } => {
                let is_unmeasured =
                    role == Role::Source && evaluator.block(pointer.block).size.is_none();
                let twice = size
                    .filter(|_| is_unmeasured)
                    .and_then(|size| self.scaled_again(size, call, evaluator));
                twice.or_else(|| overrun(pointer, bytes, role, written, call, evaluator))
            }
            _ => None,
        };
        fault.into_iter().for_each(|fault| watch.report(fault, evaluator));
    }

    fn scaled_again(
        &self,
        size: Node<'p>,
        call: &Call,
        evaluator: &Evaluator<'_, 'p>,
    ) -> Option<Fault> {
        let first = self.scaled_twice.get(&(std::ptr::from_ref(size) as usize))?;
        let [first, second] = [first.at, size.at].map(|at| evaluator.users_code(at).location());
        Some(Fault {
            is_certain: false,
            ..Fault::new(call, FaultKind::SizeScaledTwice { first, second })
        })
    }
}

fn overrun<'p>(
    pointer: Pointer,
    bytes: Term,
    role: Role,
    written: Node<'p>,
    call: &Call,
    evaluator: &mut Evaluator<'_, 'p>,
) -> Option<Fault> {
    let size =
        evaluator.block(pointer.block).size.filter(|_| pointer.is_exact && pointer.is_measured)?;
    let end = evaluator.terms.apply(Op::Add, pointer.offset, bytes);
    let goal = evaluator.terms.apply(Op::Greater, end, size);
    let terms = &evaluator.terms;
    if evaluator.decide(goal) == Some(false)
        || !terms.depends_on(goal, symbolic::Source::Input) && terms.exact(goal).is_none()
    {
        return None;
    }
    let subjects = [end, size];
    let values = match terms.exact(goal) {
        Some(_) => witness::problem(evaluator, &subjects)?.near(|_| 256)?,
        None => witness::always(evaluator, goal, &subjects, terms.exact(size).is_some())?,
    };
    let [offset, bytes, size] = [pointer.offset, bytes, size]
        .map(|term| values.value(terms, term).and_then(|it| u64::try_from(it).ok()));
    let described = evaluator.describe(pointer, evaluator.quote(written));
    let block =
        Arc::new(host::Block { bytes: Some(size?), ..host::Block::clone(&described.block) });
    let pointer = host::Pointer { block, offset: Some(offset?.try_into().ok()?), ..described };
    Some(Fault {
        witness: Some(witness::in_words(terms, &values, &subjects)?),
        ..Fault::new(call, FaultKind::Overrun { pointer, role, bytes: bytes? })
    })
}
