//! What is known to hold on one path, and what is left of it where two paths meet.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Node, Op, Range, Term, Terms};

type Narrowed = imbl::GenericHashMap<Term, Range, FxBuildHasher, imbl::shared_ptr::RcK>;

type Ranges = FxHashMap<Term, Range>;

/// A list that paths share as far as they went the same way, so a clone is cheap.
#[derive(Clone, Default)]
pub struct Conditions(Option<Rc<Link>>);

struct Link {
    earlier: Conditions,
    condition: Term,
    length: usize,
    /// The terms whose ranges this and the earlier conditions have narrowed.
    narrowed: Narrowed,
    /// The ranges that have been worked out under them.
    ranges: RefCell<Ranges>,
}

impl Drop for Link {
    /// A long list is unlinked in a loop, not by recursion.
    fn drop(&mut self) {
        let mut next = self.earlier.0.take();
        while let Some(mut link) = next.and_then(Rc::into_inner) {
            next = link.earlier.0.take();
        }
    }
}

impl Conditions {
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.length)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    /// The latest first.
    pub fn iter(&self) -> impl Iterator<Item = Term> {
        std::iter::successors(self.0.as_deref(), |link| link.earlier.0.as_deref())
            .map(|link| link.condition)
    }

    pub fn range(&self, terms: &Terms, term: Term) -> Range {
        match &self.0 {
            Some(link) => range_under(&link.narrowed, terms, term, &mut link.ranges.borrow_mut()),
            None => terms.range(term),
        }
    }

    /// Whether the term is other than zero, if that is certain either way.
    pub fn decide(&self, terms: &Terms, term: Term) -> Option<bool> {
        self.range(terms, term).truth()
    }

    /// Adds a condition, and says whether it can hold beside the others.
    pub fn assume(&mut self, terms: &mut Terms, condition: Term) -> bool {
        let condition = terms.truth(condition);
        if let Some(holds) = self.decide(terms, condition) {
            return holds;
        }
        if let Node::Apply(Op::And, first, second) = terms.node(condition) {
            return self.assume(terms, first) && self.assume(terms, second);
        }
        let mut narrowed = self.0.as_ref().map(|link| link.narrowed.clone()).unwrap_or_default();
        let opposite = terms.not(condition);
        let is_possible = narrow(&mut narrowed, terms, condition, Range::of(1)).is_some();
        terms.note_narrowed(opposite);
        narrowed.insert(opposite, Range::of(0));
        let length = self.len() + 1;
        let (earlier, ranges) = (self.clone(), RefCell::default());
        *self = Self(Some(Rc::new(Link { earlier, condition, length, narrowed, ranges })));
        is_possible
    }

    /// Keeps what holds on either path, and gives a condition that holds on this one only.
    /// No run may take both. `None` if nothing tells them apart.
    pub fn join(&mut self, other: &Self, terms: &mut Terms) -> Option<Term> {
        let mut sides = [(self.clone(), Vec::new()), (other.clone(), Vec::new())];
        while !sides[0].0.is_same(&sides[1].0) {
            let longer = usize::from(sides[1].0.len() > sides[0].0.len());
            let (rest, own) = &mut sides[longer];
            let link = rest.0.clone()?;
            own.push(link.condition);
            *rest = link.earlier.clone();
        }
        let [(shared, ours), (_, theirs)] = sides;
        let parted_at =
            ours.last().copied().filter(|first| other.decide(terms, *first) == Some(false));
        let [ours, theirs] = [ours, theirs].map(|own| {
            own.into_iter().rev().fold(Term::ONE, |all, next| terms.apply(Op::And, all, next))
        });
        *self = shared;
        if terms.not(ours) != theirs {
            let either = terms.apply(Op::Or, ours, theirs);
            self.assume(terms, either);
        }
        parted_at.or((ours != Term::ONE && theirs != Term::ONE).then_some(ours))
    }
}

/// `ranges` holds those of the larger operands, which a formula often has several times.
fn range_under(narrowed: &Narrowed, terms: &Terms, term: Term, ranges: &mut Ranges) -> Range {
    const WORTH_KEEPING: u32 = 12;
    if terms.exact(term).is_some() {
        return terms.range(term);
    }
    let is_large = terms.size(term) >= WORTH_KEEPING;
    if is_large && let Some(range) = ranges.get(&term) {
        return *range;
    }
    let known = if terms.is_ever_narrowed(term) { narrowed.get(&term) } else { None };
    match (terms.node(term), known) {
        (_, Some(known)) if known.exact().is_some() => *known,
        (Node::Symbol(_), _) => known.copied().unwrap_or_else(|| terms.range(term)),
        (node, _) => {
            let computed = node.range(|child| range_under(narrowed, terms, child, ranges));
            let range = known.and_then(|known| computed.meet(known)).unwrap_or(computed);
            if is_large {
                ranges.insert(term, range);
            }
            range
        }
    }
}

/// Records that the term lies in `room`, and what follows for its operands. `None` if it cannot.
fn narrow(narrowed: &mut Narrowed, terms: &Terms, term: Term, room: Range) -> Option<()> {
    let of = |narrowed: &Narrowed, term| range_under(narrowed, terms, term, &mut Ranges::default());
    let before = of(narrowed, term);
    let now = before.meet(&room)?;
    if now == before {
        return Some(());
    }

    match terms.node(term) {
        Node::Apply(op, a, b) if let (Some(negated), Some(holds)) = (op.negated(), now.truth()) => {
            let op = if holds { op } else { negated };
            let (left, right) = (of(narrowed, a), of(narrowed, b));
            narrow(narrowed, terms, a, left.refined(op, &right)?)?;
            narrow(narrowed, terms, b, right.refined(op.swapped(), &left)?)?;
        }
        Node::Apply(Op::Add, a, b) if let Some(offset) = terms.exact(b) => {
            narrow(narrowed, terms, a, now.apply(Op::Sub, &Range::of(offset)))?;
        }
        Node::Apply(Op::Mul, a, b) if let Some(factor @ 1..) = terms.exact(b) => {
            let room =
                Range::between(-(-now.least).div_euclid(factor), now.most.div_euclid(factor));
            narrow(narrowed, terms, a, room)?;
        }
        Node::Apply(Op::Div, a, b)
            if let (Some(by @ 1..=0xffff_ffff), ..=0xffff_ffff_ffff_ffff) =
                (terms.exact(b), now.most) =>
        {
            let least = if now.least > 0 { now.least * by } else { Range::ANY.least };
            narrow(narrowed, terms, a, Range::between(least, (now.most.max(0) + 1) * by - 1))?;
        }
        Node::Apply(Op::Rem, a, b)
            if let (Some(by @ 1..), Some(0)) = (terms.exact(b), now.exact()) =>
        {
            narrow(narrowed, terms, a, Range::ANY.with_stride(by, 0))?;
        }
        Node::Wrap(width, inner) if of(narrowed, inner).is_within(&width.range()) => {
            narrow(narrowed, terms, inner, now)?;
        }
        _ => {}
    }
    terms.note_narrowed(term);
    narrowed.insert(term, now);
    Some(())
}
