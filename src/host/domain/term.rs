//! Values as formulas of the program's inputs, so that concrete inputs can be tried on them.

use std::num::NonZeroU32;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Int;
use super::int::exactly;
use crate::cuda::ir::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(NonZeroU32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Node {
    Constant(i128),
    Input(u32),
    Apply(Op, Term, Term),
    Least(Term, Term),
    /// A condition, and the values when it holds and when it does not.
    Select(Term, Term, Term),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// An argument, or something read at run time.
    Free,
    /// The result of a query with known bounds, such as the occupancy API's block size.
    Bounded,
    /// A property of the GPU.
    Device,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: Option<Arc<str>>,
    pub least: i128,
    pub most: i128,
    pub kind: InputKind,
}

#[derive(Default)]
pub struct Terms {
    /// Each with the size that it would have as a tree.
    nodes: Vec<(Node, u32)>,
    known: FxHashMap<Node, Term>,
    inputs: Vec<Input>,
}

impl Terms {
    /// Larger formulas are dropped, which bounds every walk over one.
    const MAX_SIZE: u32 = 600;

    fn node(&self, term: Term) -> Node {
        self.nodes[term.0.get() as usize - 1].0
    }

    fn children(node: Node) -> impl Iterator<Item = Term> {
        let all = match node {
            Node::Constant(_) | Node::Input(_) => [None; 3],
            Node::Apply(_, a, b) | Node::Least(a, b) => [Some(a), Some(b), None],
            Node::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        all.into_iter().flatten()
    }

    fn add(&mut self, node: Node) -> Option<Term> {
        if let Some(term) = self.known.get(&node) {
            return Some(*term);
        }
        let size =
            1 + Self::children(node).map(|it| self.nodes[it.0.get() as usize - 1].1).sum::<u32>();
        let term =
            Term(NonZeroU32::new(self.nodes.len() as u32 + 1).filter(|_| size <= Self::MAX_SIZE)?);
        self.nodes.push((node, size));
        self.known.insert(node, term);
        Some(term)
    }

    pub fn input(&mut self, range: Int, kind: InputKind) -> Int {
        self.inputs.push(Input { name: None, least: range.least, most: range.most, kind });
        let mut value = range;
        value.term = self.add(Node::Input(self.inputs.len() as u32 - 1));
        value
    }

    pub fn is_nameless(&self, term: Term) -> bool {
        matches!(self.node(term), Node::Input(index) if self.inputs[index as usize].name.is_none())
    }

    /// An input is called after the first variable that holds it.
    pub fn name(&mut self, term: Option<Term>, name: impl FnOnce() -> Arc<str>) {
        if let Some(Node::Input(index)) = term.map(|term| self.node(term)) {
            self.inputs[index as usize].name.get_or_insert_with(name);
        }
    }

    pub fn of(&mut self, value: &Int) -> Option<Term> {
        match value.exact() {
            Some(value) => self.add(Node::Constant(value)),
            None => value.term,
        }
    }

    pub fn apply(&mut self, op: Op, a: Option<Term>, b: Option<Term>) -> Option<Term> {
        self.add(Node::Apply(op, a?, b?))
    }

    pub fn not(&mut self, term: Option<Term>) -> Option<Term> {
        if let Node::Apply(op, a, b) = self.node(term?)
            && let Some(negated) = op.negated()
        {
            return self.add(Node::Apply(negated, a, b));
        }
        let zero = self.add(Node::Constant(0));
        self.apply(Op::Equal, term, zero)
    }

    /// A choice of the smaller of two values is a cap, however it is written.
    pub fn select(
        &mut self,
        condition: Option<Term>,
        yes: Option<Term>,
        no: Option<Term>,
    ) -> Option<Term> {
        let (condition, yes, no) = (condition?, yes?, no?);
        self.add(match self.node(condition) {
            Node::Apply(Op::Less | Op::LessEqual, a, b) if (a, b) == (yes, no) => Node::Least(a, b),
            Node::Apply(Op::Greater | Op::GreaterEqual, a, b) if (a, b) == (no, yes) => {
                Node::Least(a, b)
            }
            _ => Node::Select(condition, yes, no),
        })
    }

    pub fn evaluate(&self, term: Term, input: &impl Fn(Term) -> i128) -> Option<i128> {
        let value = |term| self.evaluate(term, input);
        match self.node(term) {
            Node::Constant(value) => Some(value),
            Node::Input(_) => Some(input(term)),
            Node::Apply(op, a, b) => exactly(op, value(a)?, value(b)?),
            Node::Least(a, b) => Some(value(a)?.min(value(b)?)),
            Node::Select(condition, yes, no) => {
                value(if value(condition)? != 0 { yes } else { no })
            }
        }
    }

    /// Whether the code's own constants bound it, whatever the inputs.
    pub fn is_capped(&self, term: Term) -> bool {
        match self.node(term) {
            Node::Constant(_) => true,
            Node::Input(index) => self.inputs[index as usize].kind == InputKind::Bounded,
            Node::Apply(Op::Div | Op::Shr, a, _) => self.is_capped(a),
            Node::Apply(Op::Rem | Op::BitAnd, ..) => false,
            Node::Apply(op, ..) if op.is_comparison() => true,
            Node::Apply(_, a, b) | Node::Select(_, a, b) => self.is_capped(a) && self.is_capped(b),
            Node::Least(a, b) => self.is_capped(a) || self.is_capped(b),
        }
    }

    fn walk(&self, term: Term, visit: &mut impl FnMut(Term, Node)) {
        visit(term, self.node(term));
        Self::children(self.node(term)).for_each(|child| self.walk(child, visit));
    }

    /// The inputs in these terms, each once, oldest first.
    pub fn inputs(&self, terms: &[Term]) -> Vec<(Term, &Input)> {
        let mut found = std::collections::BTreeMap::new();
        for term in terms {
            self.walk(*term, &mut |term, node| {
                if let Node::Input(index) = node {
                    found.insert(term, &self.inputs[index as usize]);
                }
            });
        }
        found.into_iter().collect()
    }

    pub fn constants(&self, term: Term) -> Vec<i128> {
        let mut found = Vec::new();
        self.walk(term, &mut |_, node| {
            if let Node::Constant(value) = node {
                found.push(value);
            }
        });
        found
    }
}
