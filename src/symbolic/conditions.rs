//! What is known to hold on one path, and what is left of it where two paths meet.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::term::Signature;
use super::{Node, Op, Range, Term, Terms};

type Narrowed = imbl::GenericHashMap<Term, Range, FxBuildHasher, imbl::shared_ptr::RcK>;

/// At most so many links are looked through one by one.
const STRETCH: usize = 16;

/// A list that paths share as far as they went the same way, so a clone is cheap.
#[derive(Clone, Default)]
pub struct Conditions(Option<Rc<Link>>);

struct Link {
    earlier: Conditions,
    condition: Term,
    length: usize,
    /// The terms whose ranges this condition has narrowed, the latest last.
    narrowed: Vec<(Term, Range)>,
    /// Those of all links up to here, once it ends a stretch that another follows.
    all_narrowed: OnceCell<Narrowed>,
    /// The signature of this condition, and of all up to here.
    own_signature: Signature,
    signature: Signature,
    /// The ranges of larger terms that have been worked out under them.
    ranges: RefCell<FxHashMap<Term, Range>>,
}

impl Link {
    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |link| link.earlier.0.as_deref())
    }

    fn end_stretch(&self) {
        self.all_narrowed.get_or_init(|| {
            let stretch: Vec<&Self> = self.chain().take(STRETCH).collect();
            let mut all = self
                .chain()
                .nth(STRETCH)
                .and_then(|it| it.all_narrowed.get())
                .cloned()
                .unwrap_or_default();
            all.extend(stretch.iter().rev().flat_map(|link| link.narrowed.iter().copied()));
            all
        });
    }

    fn narrowed(&self, term: Term, signature: Signature) -> Option<Range> {
        for link in self.chain() {
            if let Some(all) = link.all_narrowed.get() {
                return all.get(&term).copied();
            } else if link.own_signature & signature != 0
                && let Some(range) = latest(&link.narrowed, term)
            {
                return Some(range);
            }
        }
        None
    }

    fn range(&self, terms: &Terms, term: Term) -> Range {
        const WORTH_KEEPING: u32 = 12;
        let signature = terms.signature(term);
        if self.signature & signature == 0 || terms.exact(term).is_some() {
            return terms.range(term);
        }
        // Conditions on other symbols change nothing, so paths share what an earlier link has worked out.
        let link =
            self.chain().take(STRETCH).find(|it| it.own_signature & signature != 0).unwrap_or(self);
        let is_large = terms.size(term) >= WORTH_KEEPING;
        if is_large && let Some(range) = link.ranges.borrow().get(&term) {
            return *range;
        }
        let known =
            if terms.is_ever_narrowed(term) { link.narrowed(term, signature) } else { None };
        let range = match (terms.node(term), known) {
            (_, Some(known)) if known.exact().is_some() => return known,
            (Node::Symbol(_), _) => known.unwrap_or_else(|| terms.range(term)),
            (node, _) => {
                let computed = node.range(|child| link.range(terms, child));
                known.and_then(|known| computed.meet(&known)).unwrap_or(computed)
            }
        };
        if is_large {
            link.ranges.borrow_mut().insert(term, range);
        }
        range
    }
}

fn latest(narrowed: &[(Term, Range)], term: Term) -> Option<Range> {
    narrowed.iter().rfind(|it| it.0 == term).map(|it| it.1)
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
            Some(link) => link.range(terms, term),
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
        let opposite = terms.not(condition);
        let mut narrowing = Narrowing { before: self, terms, narrowed: Vec::new() };
        let is_possible = narrowing.narrow(condition, Range::of(1)).is_some();
        narrowing.record(opposite, Range::of(0));
        let narrowed = narrowing.narrowed;
        self.0.iter().filter(|link| link.length % STRETCH == 0).for_each(|link| link.end_stretch());
        let own_signature = terms.signature(condition) | terms.signature(opposite);
        let link = Link {
            condition,
            length: self.len() + 1,
            narrowed,
            all_narrowed: OnceCell::new(),
            own_signature,
            signature: own_signature | self.0.as_ref().map_or(0, |link| link.signature),
            ranges: RefCell::default(),
            earlier: std::mem::take(self),
        };
        *self = Self(Some(Rc::new(link)));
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

/// What one more condition adds to those before it.
struct Narrowing<'a> {
    before: &'a Conditions,
    terms: &'a Terms,
    narrowed: Vec<(Term, Range)>,
}

impl Narrowing<'_> {
    fn range(&self, term: Term) -> Range {
        latest(&self.narrowed, term).unwrap_or_else(|| self.before.range(self.terms, term))
    }

    fn record(&mut self, term: Term, range: Range) {
        self.terms.note_narrowed(term);
        self.narrowed.push((term, range));
    }

    /// Records that the term lies in `room`, and what follows for its operands. `None` if it cannot.
    fn narrow(&mut self, term: Term, room: Range) -> Option<()> {
        let terms = self.terms;
        let before = self.range(term);
        let now = before.meet(&room)?;
        if now == before {
            return Some(());
        }

        match terms.node(term) {
            Node::Apply(op, a, b)
                if let (Some(negated), Some(holds)) = (op.negated(), now.truth()) =>
            {
                let op = if holds { op } else { negated };
                let (left, right) = (self.range(a), self.range(b));
                self.narrow(a, left.refined(op, &right)?)?;
                self.narrow(b, right.refined(op.swapped(), &left)?)?;
            }
            Node::Apply(Op::Add, a, b) if let Some(offset) = terms.exact(b) => {
                self.narrow(a, now.apply(Op::Sub, &Range::of(offset)))?;
            }
            Node::Apply(Op::Mul, a, b) if let Some(factor @ 1..) = terms.exact(b) => {
                let room =
                    Range::between(-(-now.least).div_euclid(factor), now.most.div_euclid(factor));
                self.narrow(a, room)?;
            }
            Node::Apply(Op::Div, a, b)
                if let (Some(by @ 1..=0xffff_ffff), ..=0xffff_ffff_ffff_ffff) =
                    (terms.exact(b), now.most) =>
            {
                let least = if now.least > 0 { now.least * by } else { Range::ANY.least };
                self.narrow(a, Range::between(least, (now.most.max(0) + 1) * by - 1))?;
            }
            Node::Apply(Op::Rem, a, b)
                if let (Some(by @ 1..), Some(0)) = (terms.exact(b), now.exact()) =>
            {
                self.narrow(a, Range::ANY.with_stride(by, 0))?;
            }
            Node::Wrap(width, inner) if self.range(inner).is_within(&width.range()) => {
                self.narrow(inner, now)?;
            }
            _ => {}
        }
        self.record(term, now);
        Some(())
    }
}
