//! Chooses inputs for which something goes wrong, and puts them in words.

use super::eval::Evaluator;
use crate::symbolic::{Assignment, Conditions, Node, Op, Problem, Source, Term, Terms};
use crate::text::{grouped, listed};

/// An input that a check keeps below this was meant to be small.
const CAP: i128 = 1 << 24;

/// Whether the code's own constants and checks bound it, whatever the inputs.
pub fn is_capped(run: &Evaluator, term: Term) -> bool {
    let capped = |term| is_capped(run, term);
    match run.terms.node(term) {
        Node::Constant(_) => true,
        Node::Symbol(source) => {
            source == Source::Query || run.range(term).most < run.terms.range(term).most.min(CAP)
        }
        Node::Wrap(_, inner) | Node::Apply(Op::Div | Op::Shr, inner, _) => capped(inner),
        Node::Apply(Op::Rem | Op::BitAnd, ..) => false,
        Node::Apply(op, ..) if op.is_comparison() || op.is_logical() => true,
        Node::Apply(Op::Min, a, b) => capped(a) || capped(b),
        // A choice among constants is as large as the input that makes it.
        Node::Select(_, a, b) => run.range(term).most < CAP && capped(a) && capped(b),
        Node::Apply(_, a, b) => capped(a) && capped(b),
    }
}

/// The smallest inputs that pass the conditions and reach the goal, if a witness is free to choose them.
pub fn smallest(terms: &Terms, conditions: &Conditions, goal: Term) -> Option<Assignment> {
    if conditions.decide(terms, goal) == Some(false) {
        return None;
    }
    let problem = Problem::for_witness(terms, conditions, &[goal])?;
    // The occupancy API answers as high as it may for a kernel that needs few registers.
    let answer = |symbol| {
        (terms.source(symbol) == Some(Source::Query)).then(|| conditions.range(terms, symbol).most)
    };
    problem.with_fixed(answer).smallest(goal)
}

/// "when `n` is 65", or nothing if the term has no input.
pub fn in_words(terms: &Terms, values: &Assignment, term: Term) -> Option<String> {
    let each = terms.symbols(&[term]).into_iter().filter_map(|symbol| {
        let (name, value) = (terms.name(symbol)?, grouped(values.get(symbol)?.try_into().ok()?));
        Some(if terms.source(symbol) == Some(Source::Query) {
            format!("{name} is {value}")
        } else {
            format!("`{name}` is {value}")
        })
    });
    let each: Vec<String> = each.collect();
    (!each.is_empty()).then(|| format!("when {}", listed(each)))
}
