//! Formulas of symbols. Each is stored once, so two are equal if their numbers are.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Op, Range, Width};

/// A larger formula becomes an unknown value, which bounds every walk over one.
const MAX_SIZE: u32 = 400;
/// Most constants are offsets and counts below this, which are found without hashing.
const SMALL_CONSTANTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

impl Term {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(i128),
    Symbol(Source),
    /// A comparison is never `>` or `>=`, and a constant stands on the right if it may.
    Apply(Op, Term, Term),
    /// A condition, and the values when it holds and when it does not.
    Select(Term, Term, Term),
    /// The value as a type stores it, where it may not fit.
    Wrap(Width, Term),
}

/// Where the value of a symbol comes from, which decides whether a witness may choose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The caller chooses it.
    Input,
    /// An answer that may be as large as its range allows, such as the occupancy API's block size.
    Query,
    /// It takes every value that the conditions on it allow: a thread's index, or a loop's round.
    Index,
    /// A property of the GPU, or a result that depends on one.
    Device,
    /// Read from memory that is not followed.
    Data,
    /// The result of code that is out of view.
    Unknown,
}

/// A bit for each symbol that can change a term, which several share. Terms with no bit in common
/// have no such symbol in common.
pub(super) type Signature = u64;

struct Entry {
    node: Node,
    range: Range,
    /// The size that it would have as a tree.
    size: u32,
    signature: Signature,
    /// Oldest first.
    symbols: OnceCell<Rc<[Term]>>,
    /// Some path has narrowed its range. For most terms none has, which saves looking.
    is_narrowed: Cell<bool>,
}

pub struct Terms {
    entries: Vec<Entry>,
    known: FxHashMap<Node, Term>,
    small: Vec<Option<Term>>,
    names: FxHashMap<Term, Arc<str>>,
    symbols: u32,
    work: Cell<u64>,
}

impl Default for Terms {
    fn default() -> Self {
        let mut terms = Self {
            entries: Vec::new(),
            known: FxHashMap::default(),
            small: vec![None; SMALL_CONSTANTS],
            names: FxHashMap::default(),
            symbols: 0,
            work: 0.into(),
        };
        for value in [0, 1] {
            terms.constant(value);
        }
        terms
    }
}

impl Node {
    pub fn children(self) -> impl Iterator<Item = Term> {
        let all = match self {
            Self::Constant(_) | Self::Symbol(_) => [None; 3],
            Self::Wrap(_, a) => [Some(a), None, None],
            Self::Apply(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        all.into_iter().flatten()
    }

    /// Its range, given those of its operands. A symbol's is not for it to say.
    pub(super) fn range(self, mut of: impl FnMut(Term) -> Range) -> Range {
        match self {
            Self::Constant(value) => Range::of(value),
            Self::Symbol(_) => Range::ANY,
            Self::Apply(op, a, b) => of(a).apply(op, &of(b)),
            Self::Wrap(width, inner) => of(inner).wrapped(width),
            Self::Select(condition, yes, no) => match of(condition).truth() {
                Some(true) => of(yes),
                Some(false) => of(no),
                None => of(yes).hull(&of(no)),
            },
        }
    }
}

impl Terms {
    fn entry(&self, term: Term) -> &Entry {
        &self.entries[term.0 as usize]
    }

    pub fn node(&self, term: Term) -> Node {
        self.entry(term).node
    }

    /// What it can be on any path.
    pub fn range(&self, term: Term) -> Range {
        self.entry(term).range
    }

    pub fn exact(&self, term: Term) -> Option<i128> {
        self.entry(term).range.exact()
    }

    pub(super) fn size(&self, term: Term) -> u32 {
        self.entry(term).size
    }

    pub(super) fn signature(&self, term: Term) -> Signature {
        self.entry(term).signature
    }

    pub(super) fn note_narrowed(&self, term: Term) {
        self.entry(term).is_narrowed.set(true);
    }

    pub(super) fn is_ever_narrowed(&self, term: Term) -> bool {
        self.entry(term).is_narrowed.get()
    }

    fn push(&mut self, node: Node, range: Range, size: u32) -> Term {
        let (symbols, is_narrowed) = (OnceCell::new(), Cell::new(false));
        let signature = match node {
            _ if range.exact().is_some() => 0,
            Node::Symbol(_) => {
                self.symbols += 1;
                1 << (self.symbols % Signature::BITS)
            }
            _ => node.children().fold(0, |all, child| all | self.signature(child)),
        };
        self.entries.push(Entry { node, range, size, signature, symbols, is_narrowed });
        Term(self.entries.len() as u32 - 1)
    }

    fn add(&mut self, node: Node) -> Term {
        if let Some(term) = self.known.get(&node) {
            return *term;
        }
        let range = node.range(|child| self.range(child));
        let size = 1 + node.children().map(|child| self.entry(child).size).sum::<u32>();
        // A constant that has wrapped stays a formula while it is only scaled, to show where it wrapped.
        let keeps_wrap = match node {
            Node::Apply(op, ..) => op.is_modular() || matches!(op, Op::Div | Op::Shl),
            _ => true,
        };
        let is_foldable =
            !keeps_wrap || size > MAX_SIZE || range.exact() == Some(0) && !self.has_wrapped(node);
        let term = match range.exact() {
            Some(value) if is_foldable && !matches!(node, Node::Constant(_)) => {
                self.constant(value)
            }
            _ if size > MAX_SIZE => self.symbol(Source::Unknown, range),
            _ => self.push(node, range, size),
        };
        self.known.insert(node, term);
        term
    }

    fn has_wrapped(&self, node: Node) -> bool {
        let is_wrapped =
            |term| self.exact(term).is_some() && !matches!(self.node(term), Node::Constant(_));
        matches!(node, Node::Wrap(..)) || node.children().any(is_wrapped)
    }

    pub fn constant(&mut self, value: impl Into<i128>) -> Term {
        let value = value.into();
        let Some(position) = usize::try_from(value).ok().filter(|it| *it < SMALL_CONSTANTS) else {
            return self.add(Node::Constant(value));
        };
        let term = self.small[position]
            .unwrap_or_else(|| self.push(Node::Constant(value), Range::of(value), 1));
        self.small[position] = Some(term);
        term
    }

    /// A new value, equal to no other.
    pub fn symbol(&mut self, source: Source, range: Range) -> Term {
        match range.exact() {
            Some(value) => self.constant(value),
            None => self.push(Node::Symbol(source), range, 1),
        }
    }

    pub fn source(&self, term: Term) -> Option<Source> {
        if let Node::Symbol(source) = self.node(term) { Some(source) } else { None }
    }

    /// Code out of view has had a say in the inputs of this term, so no witness may choose them.
    pub fn withdraw_inputs(&mut self, term: Term) {
        for symbol in self.symbols(&[term]) {
            if self.source(symbol) == Some(Source::Input) {
                self.withdraw(symbol);
            }
        }
    }

    /// No witness may choose this symbol.
    pub fn withdraw(&mut self, symbol: Term) {
        if self.source(symbol).is_some() {
            self.entries[symbol.0 as usize].node = Node::Symbol(Source::Unknown);
        }
    }

    /// A witness may choose this symbol, as it does an input.
    pub fn admit(&mut self, symbol: Term) {
        if self.source(symbol).is_some() {
            self.entries[symbol.0 as usize].node = Node::Symbol(Source::Input);
        }
    }

    /// Narrows a symbol that no formula has used yet.
    pub fn restrict(&mut self, symbol: Term, room: Range) {
        let entry = &mut self.entries[symbol.0 as usize];
        if let (Node::Symbol(_), Some(range)) = (entry.node, entry.range.meet(&room)) {
            entry.range = range;
        }
    }

    pub fn name(&self, symbol: Term) -> Option<&Arc<str>> {
        self.names.get(&symbol)
    }

    pub fn set_name(&mut self, symbol: Term, name: Arc<str>) {
        self.names.insert(symbol, name);
    }

    fn as_constant(&self, term: Term) -> Option<i128> {
        if let Node::Constant(value) = self.node(term) { Some(value) } else { None }
    }

    /// The term as another plus a constant.
    pub fn split_offset(&self, term: Term) -> (Term, i128) {
        match self.node(term) {
            Node::Constant(value) => (Term::ZERO, value),
            Node::Apply(Op::Add, base, last) if let Some(offset) = self.as_constant(last) => {
                (base, offset)
            }
            _ => (term, 0),
        }
    }

    pub fn apply(&mut self, op: Op, a: Term, b: Term) -> Term {
        let (left, right) = (self.as_constant(a), self.as_constant(b));
        match (op, left, right) {
            (_, Some(a), Some(b)) => match op.apply(a, b) {
                Some(value) => self.constant(value),
                None => self.symbol(Source::Unknown, Range::ANY),
            },
            (Op::Greater | Op::GreaterEqual, ..) => self.apply(op.swapped(), b, a),
            (_, Some(_), None) if op.is_commutative() => self.apply(op, b, a),
            (Op::Add | Op::Sub | Op::Shl | Op::Shr | Op::BitOr | Op::BitXor, _, Some(0)) => a,
            (Op::Mul | Op::Div, _, Some(1)) => a,
            (Op::Sub, _, Some(offset)) => self.offset(a, -offset),
            (Op::Add, _, Some(offset)) => {
                let (base, earlier) = self.split_offset(a);
                match earlier + offset {
                    0 => base,
                    total => {
                        let total = self.constant(total);
                        self.add(Node::Apply(op, base, total))
                    }
                }
            }
            (Op::Sub, ..) => self.difference(a, b),
            (Op::And | Op::Or, ..) => self.connect(op, a, b),
            (Op::Min | Op::Max, ..) => match self.range(a).compare(Op::LessEqual, &self.range(b)) {
                _ if a == b => a,
                Some(is_smaller) if is_smaller == (op == Op::Min) => a,
                Some(_) => b,
                None => self.add(Node::Apply(op, a, b)),
            },
            _ if op.is_comparison() => self.compare(op, a, b),
            _ => self.add(Node::Apply(op, a, b)),
        }
    }

    pub fn offset(&mut self, term: Term, by: i128) -> Term {
        let by = self.constant(by);
        self.apply(Op::Add, term, by)
    }

    pub fn scale(&mut self, term: Term, by: i128) -> Term {
        let by = self.constant(by);
        self.apply(Op::Mul, term, by)
    }

    pub fn log2(&mut self, term: Term) -> Term {
        let two = self.constant(2);
        self.apply(Op::Log, term, two)
    }

    fn difference(&mut self, a: Term, b: Term) -> Term {
        let ((ours, first), (theirs, second)) = (self.split_offset(a), self.split_offset(b));
        let rest = match self.node(ours) {
            _ if ours == theirs => Term::ZERO,
            Node::Apply(Op::Add, x, y) if x == theirs => y,
            Node::Apply(Op::Add, x, y) if y == theirs => x,
            _ => return self.add(Node::Apply(Op::Sub, a, b)),
        };
        self.offset(rest, first - second)
    }

    fn compare(&mut self, op: Op, a: Term, b: Term) -> Term {
        let ((ours, first), (theirs, second)) = (self.split_offset(a), self.split_offset(b));
        if ours == theirs {
            return self.constant(op.apply(first, second).unwrap_or(0));
        }
        let is_boolean = self.range(a).is_within(&Range::BOOLEAN) && self.source(a).is_none();
        match (self.node(a), op, self.as_constant(b)) {
            (_, Op::NotEqual, Some(0)) | (_, Op::Equal, Some(1))
                if is_boolean && self.is_condition(a) =>
            {
                a
            }
            (_, Op::Equal, Some(0)) | (_, Op::NotEqual, Some(1))
                if is_boolean && self.is_condition(a) =>
            {
                self.not(a)
            }
            // A flag that a branch has set tells which way that branch went.
            (Node::Select(condition, yes, no), _, Some(_))
                if self.exact(yes).or(self.exact(no)).is_some() =>
            {
                let [yes, no] = [yes, no].map(|arm| self.apply(op, arm, b));
                self.select(condition, yes, no)
            }
            _ if op.is_commutative() && self.as_constant(b).is_none() && b < a => {
                self.add(Node::Apply(op, b, a))
            }
            _ => self.add(Node::Apply(op, a, b)),
        }
    }

    fn is_condition(&self, term: Term) -> bool {
        match self.node(term) {
            Node::Apply(op, ..) => op.is_comparison() || op.is_logical(),
            Node::Constant(value) => value == 0 || value == 1,
            _ => false,
        }
    }

    /// Whether it is other than zero.
    pub fn truth(&mut self, term: Term) -> Term {
        if self.is_condition(term) { term } else { self.apply(Op::NotEqual, term, Term::ZERO) }
    }

    pub fn not(&mut self, term: Term) -> Term {
        match self.node(term) {
            Node::Apply(op, a, b) if let Some(negated) = op.negated() => self.apply(negated, a, b),
            Node::Apply(op @ (Op::And | Op::Or), a, b) => {
                let [a, b] = [a, b].map(|side| self.not(side));
                self.connect(if op == Op::And { Op::Or } else { Op::And }, a, b)
            }
            _ => self.apply(Op::Equal, term, Term::ZERO),
        }
    }

    fn connect(&mut self, op: Op, a: Term, b: Term) -> Term {
        let (a, b) = (self.truth(a), self.truth(b));
        let (neutral, decisive) =
            if op == Op::And { (Term::ONE, Term::ZERO) } else { (Term::ZERO, Term::ONE) };
        let is_comparison = matches!(self.node(a), Node::Apply(op, ..) if op.is_comparison());
        if a == neutral || a == b {
            b
        } else if b == neutral {
            a
        } else if is_comparison && self.not(a) == b {
            decisive
        } else {
            self.add(Node::Apply(op, a, b))
        }
    }

    pub fn select(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        let condition = self.truth(condition);
        match self.node(condition) {
            _ if yes == no || condition == Term::ONE => yes,
            _ if condition == Term::ZERO => no,
            // A choice of the smaller of two values is a cap, however it is written.
            Node::Apply(Op::Less | Op::LessEqual, a, b) if (a, b) == (yes, no) => {
                self.apply(Op::Min, a, b)
            }
            Node::Apply(Op::Less | Op::LessEqual, a, b) if (a, b) == (no, yes) => {
                self.apply(Op::Max, a, b)
            }
            _ if self.is_condition(yes) && self.is_condition(no) => {
                let otherwise = self.not(condition);
                match (yes, no) {
                    (Term::ONE, _) => self.connect(Op::Or, condition, no),
                    (Term::ZERO, _) => self.connect(Op::And, otherwise, no),
                    (_, Term::ONE) => self.connect(Op::Or, otherwise, yes),
                    (_, Term::ZERO) => self.connect(Op::And, condition, yes),
                    _ => self.add(Node::Select(condition, yes, no)),
                }
            }
            _ => self.add(Node::Select(condition, yes, no)),
        }
    }

    /// The value as a type of this width stores it.
    pub fn wrap(&mut self, width: Width, term: Term) -> Term {
        match self.node(term) {
            _ if self.range(term).is_within(&width.range()) => term,
            Node::Wrap(inner, value) if inner.bits >= width.bits => self.wrap(width, value),
            _ => self.add(Node::Wrap(width, term)),
        }
    }

    /// `a op b` in a type of this width. Sums and products are wrapped once, as a whole.
    pub fn apply_in(&mut self, width: Width, op: Op, a: Term, b: Term) -> Term {
        let [a, b] = [a, b].map(|term| match self.node(term) {
            Node::Wrap(own, whole) if own == width && op.is_modular() => whole,
            _ => term,
        });
        let whole = self.apply(op, a, b);
        self.wrap(width, whole)
    }

    /// How many operations have been evaluated.
    pub fn work(&self) -> u64 {
        self.work.get()
    }

    pub fn evaluate(&self, term: Term, symbol: &impl Fn(Term) -> Option<i128>) -> Option<i128> {
        self.work.update(|work| work + 1);
        let value = |term| self.evaluate(term, symbol);
        match self.node(term) {
            Node::Constant(value) => Some(value),
            Node::Symbol(_) => symbol(term),
            // Either side alone may settle it.
            Node::Apply(op @ (Op::And | Op::Or), a, b) => {
                let decisive = Some(i128::from(op == Op::Or));
                let first = value(a);
                if first == decisive {
                    return decisive;
                }
                let second = value(b);
                if second == decisive { decisive } else { first.and(second) }
            }
            Node::Apply(op, a, b) => op.apply(value(a)?, value(b)?),
            Node::Select(condition, yes, no) => {
                value(if value(condition)? != 0 { yes } else { no })
            }
            Node::Wrap(width, inner) => Some(width.wrap(value(inner)?)),
        }
    }

    /// Visits the term and, wherever `visit` says so, its operands.
    pub fn walk(&self, term: Term, visit: &mut impl FnMut(Term, Node) -> bool) {
        if visit(term, self.node(term)) {
            self.node(term).children().for_each(|child| self.walk(child, visit));
        }
    }

    /// The symbols in it, each once, oldest first.
    pub fn symbols_of(&self, term: Term) -> &Rc<[Term]> {
        self.entry(term).symbols.get_or_init(|| {
            if self.source(term).is_some() {
                return Rc::new([term]);
            }
            let operands: SmallVec<[Term; 3]> = self.node(term).children().collect();
            let all = self.symbols(&operands);
            let mut lists = operands.iter().map(|it| self.symbols_of(*it));
            lists.find(|it| it.len() == all.len()).cloned().unwrap_or_else(|| all.into())
        })
    }

    /// The same for several terms.
    pub fn symbols(&self, terms: &[Term]) -> Vec<Term> {
        let mut found = Vec::new();
        for term in terms {
            found.extend_from_slice(self.symbols_of(*term));
        }
        if terms.len() > 1 {
            found.sort_unstable();
            found.dedup();
        }
        found
    }

    pub fn depends_on(&self, term: Term, source: Source) -> bool {
        self.symbols_of(term).iter().any(|it| self.source(*it) == Some(source))
    }
}
