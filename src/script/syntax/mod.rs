//! Reads Python, notebooks and Julia into one tree.

pub mod ast;
mod julia;
pub mod notebook;
mod python;
mod strings;

use std::cell::Cell;

use tree_sitter::{Node, Parser};

use self::ast::{Expr, Kind, Name};
use super::Language;
use crate::source::Span;

/// Deeper syntax is not read.
const MAX_DEPTH: u32 = 200;
const OPERATORS: [&str; 22] = [
    "+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "<", "<=", ">", ">=", "==",
    "!=", "is", "is not", "in", "not in",
];

pub struct Parsed {
    pub body: Expr,
    /// The first place that could not be read.
    pub gap: Option<Span>,
}

pub fn parse(text: &str, language: Language) -> Parsed {
    let mut parser = Parser::new();
    let (grammar, prepared) = match language {
        Language::Python => (tree_sitter_python::LANGUAGE, text.as_bytes().into()),
        Language::Julia => (tree_sitter_julia::LANGUAGE, julia::without_false_products(text)),
    };
    parser.set_language(&grammar.into()).expect("the grammar suits tree-sitter");
    let tree = parser.parse(&*prepared, None).expect("nothing cancels the parser");
    let reader = Reader { text, depth: Cell::new(0), gap: Cell::new(None) };
    let body = match language {
        Language::Python => python::Python(&reader).block(tree.root_node()),
        Language::Julia => julia::Julia(&reader).block(tree.root_node(), 0),
    };
    Parsed { body, gap: reader.gap.get() }
}

/// What both languages need to walk tree-sitter's tree.
struct Reader<'t> {
    text: &'t str,
    depth: Cell<u32>,
    gap: Cell<Option<Span>>,
}

impl<'t> Reader<'t> {
    fn text(&self, node: Node) -> &'t str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn name(&self, node: Node) -> Name {
        self.text(node).into()
    }

    /// Lowers a node, unless it is faulty or too deep.
    fn guarded(&self, node: Node, lower: impl FnOnce() -> Option<Kind>) -> Expr {
        self.depth.set(self.depth.get() + 1);
        let is_readable = !node.is_error() && !node.is_missing() && self.depth.get() <= MAX_DEPTH;
        let kind = if is_readable { lower() } else { None };
        self.depth.set(self.depth.get() - 1);
        if kind.is_none() && self.gap.get().is_none() {
            self.gap.set(Some(span(node)));
        }
        at(node, kind.unwrap_or(Kind::Other(Vec::new())))
    }
}

fn span(node: Node) -> Span {
    Span::new(node.start_byte(), node.end_byte())
}

fn at(node: Node, kind: Kind) -> Expr {
    Expr { kind, span: span(node) }
}

/// Its named children, without comments.
fn children(node: Node) -> Vec<Node> {
    let all = node.named_children(&mut node.walk()).collect::<Vec<_>>();
    all.into_iter().filter(|child| !child.is_extra() || child.is_error()).collect()
}

fn operator(symbol: &str) -> Option<&'static str> {
    OPERATORS.into_iter().find(|known| *known == symbol)
}

fn integer(text: &str) -> Option<i128> {
    let digits = text.replace('_', "").to_ascii_lowercase();
    match digits.split_at_checked(2) {
        Some(("0x", rest)) => i128::from_str_radix(rest, 16),
        Some(("0o", rest)) => i128::from_str_radix(rest, 8),
        Some(("0b", rest)) => i128::from_str_radix(rest, 2),
        _ => digits.parse(),
    }
    .ok()
    .filter(|value| *value <= u64::MAX.into())
}

/// A number, or an unknown if it is imaginary or too large.
fn number(text: &str) -> Kind {
    let float = || text.replace('_', "").replace('f', "e").parse().ok().map(Kind::Float);
    integer(text).map(Kind::Int).or_else(float).unwrap_or(Kind::Other(Vec::new()))
}

/// `a < b <= c`, from its comparisons.
fn all_of(node: Node, comparisons: Vec<Expr>) -> Option<Kind> {
    let both = |a, b| at(node, Kind::And(Box::new(a), Box::new(b)));
    let is_short = comparisons.len() <= MAX_DEPTH as usize;
    if is_short { Some(comparisons.into_iter().reduce(both)?.kind) } else { None }
}

/// `if`, `elif` and `else`, from each test with its body.
fn chain(node: Node, arms: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Option<Kind> {
    if arms.len() > 4 * MAX_DEPTH as usize {
        return None;
    }
    let nest =
        |rest, (test, body)| at(node, Kind::If(Box::new(test), Box::new(body), Box::new(rest)));
    Some(arms.into_iter().rev().fold(otherwise.unwrap_or(at(node, Kind::Nothing)), nest).kind)
}
