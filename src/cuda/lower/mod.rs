//! From tree-sitter's tree to the IR.

mod expression;
mod item;
mod literal;
mod statement;
mod types;

use std::sync::{Arc, LazyLock};

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::{Language, Node};

use super::ir::*;
use super::repair;
use super::scrub::{Mark, Marks, scrub};
use crate::preprocess::{Expanded, words};
use crate::source::Span;

/// Deeper code is not read: lowering, running and dropping it all recurse.
pub const MAX_DEPTH: usize = 200;

/// The name of the function that holds statements found outside any function.
pub const SNIPPET: &str = "(snippet)";

pub fn part(source: Arc<Expanded>) -> Part {
    let (mut text, marks) = scrub(&source.text);
    let tree = repair::parse_mended(&mut text);
    let text = String::from_utf8_lossy(&text);
    let mut lower = Lower {
        source: &source,
        text: &text,
        shift: 0,
        marks,
        names: FxHashMap::default(),
        references: FxHashSet::default(),
        scope: Vec::new(),
        template: Vec::new(),
        depth: 0,
        has_launch: false,
        is_damaged: false,
        is_too_deep: false,
        part: Part::default(),
    };
    match &tree {
        Some(tree) => lower.file(tree.root_node()),
        None => lower.part.unread.push((Name::new(SNIPPET), source.locate(Span::new(0, 1)))),
    }
    lower.part
}

struct Lower<'a> {
    source: &'a Arc<Expanded>,
    text: &'a str,
    /// Added to the offsets of nodes, for a stretch that was parsed again on its own.
    shift: isize,
    marks: Marks,
    names: FxHashMap<&'a str, Name>,
    /// Aliases of reference types, which resolving a type would lose.
    references: FxHashSet<Name>,
    scope: Vec<Name>,
    /// The parameters of the `template` that the next declaration belongs to.
    template: Vec<TemplateParameter>,
    depth: usize,
    /// These three are about the function in hand.
    has_launch: bool,
    is_damaged: bool,
    is_too_deep: bool,
    part: Part,
}

trait Fields: Sized {
    fn child_named(&self, field: &str) -> Option<Self>;
}

impl Fields for Node<'_> {
    /// tree-sitter's own method compares the name with each of the grammar's in turn.
    fn child_named(&self, field: &str) -> Option<Self> {
        static IDS: LazyLock<FxHashMap<String, u16>> = LazyLock::new(|| {
            let grammar = Language::new(tree_sitter_cuda::LANGUAGE);
            let ids = 1..=grammar.field_count() as u16;
            ids.filter_map(|id| Some((grammar.field_name_for_id(id)?.to_owned(), id))).collect()
        });
        self.child_by_field_id(*IDS.get(field)?)
    }
}

fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn fields<'t>(node: Node<'t>, field: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(field, &mut node.walk()).collect()
}

fn child_of_kind<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.children(&mut node.walk()).find(|child| child.kind() == kind)
}

impl<'a> Lower<'a> {
    fn span(&self, node: Node) -> Span {
        let shifted = |offset: usize| offset.saturating_add_signed(self.shift);
        Span::new(shifted(node.start_byte()), shifted(node.end_byte()))
    }

    fn text(&self, node: Node) -> &'a str {
        self.text.get(self.span(node).range()).unwrap_or_default()
    }

    fn intern(&mut self, text: &'a str) -> Name {
        self.names.entry(text).or_insert_with(|| Name::new(text)).clone()
    }

    fn name(&mut self, node: Node) -> Name {
        self.intern(self.text(node))
    }

    fn mentions(&mut self, span: Span) -> Vec<Name> {
        let text = self.text.get(span.range()).unwrap_or_default();
        let mut seen = FxHashSet::default();
        words(text)
            .map(|word| &text[word.range()])
            .filter(|word| word.starts_with(|first: char| first.is_alphabetic() || first == '_'))
            .filter(|word| seen.insert(*word))
            .map(|word| self.intern(word))
            .collect()
    }

    /// Runs `lower` one level deeper, unless that is too deep.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth >= MAX_DEPTH {
            (self.is_damaged, self.is_too_deep) = (true, true);
            return None;
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    /// Parses `(a, b)` or `<a, b>` anew, as the arguments of a call.
    fn arguments_at(&mut self, span: Span) -> Option<Vec<Expr>> {
        const START: &str = "int _=_";
        let written = self.source.text.get(span.range())?;
        let scrubbed = self.text.get(span.range()).filter(|text| !text.trim().is_empty());
        let inside = scrubbed.unwrap_or(written).get(1..written.len().checked_sub(1)?)?;
        let tree = repair::parse(format!("{START}({inside});").as_bytes())?;
        let declarator = tree.root_node().child(0)?.child_named("declarator")?;
        let list = declarator.child_named("value")?.child_named("arguments")?;
        let outer = (self.shift, self.text);
        self.shift = span.start as isize - START.len() as isize;
        if scrubbed.is_none() {
            self.text = &self.source.text;
        }
        let arguments = (!tree.root_node().has_error()).then(|| self.expressions(list));
        (self.shift, self.text) = outer;
        arguments
    }

    /// Takes what was blanked from just before `node` up to `end`, and reads its keywords.
    fn qualifiers(&mut self, node: Node, end: u32) -> Qualifiers {
        let before = self.text.get(..self.span(node).start as usize).unwrap_or_default();
        let start = (before.trim_end().len() as u32).min(end);
        let mut qualifiers = Qualifiers::default();
        let marks: Vec<_> = self.marks.extract_if(start..end, |_, _| true).collect();
        for (start, mark) in marks {
            let mut listed =
                |span: Span| Some(Box::new((Span { start, ..span }, self.arguments_at(span)?)));
            match mark {
                Mark::Flag(flag) => qualifiers.add(flag),
                Mark::LaunchBounds(span) => qualifiers.launch_bounds = listed(span),
                Mark::Cluster(span) => qualifiers.cluster = listed(span),
                Mark::Alignment(span) => {
                    let value = listed(span).and_then(|mut list| list.1.pop());
                    let unknown = Expr { kind: ExprKind::Opaque(Vec::new()), span };
                    qualifiers.alignment = Some(Box::new(value.unwrap_or(unknown)));
                }
            }
        }
        for child in node.children(&mut node.walk()) {
            match (child.kind(), self.text(child)) {
                ("storage_class_specifier", "static") => qualifiers.add(Qualifier::Static),
                ("storage_class_specifier", "extern") => qualifiers.add(Qualifier::Extern),
                ("virtual", _) => qualifiers.add(Qualifier::Virtual),
                ("default_method_clause", _) => qualifiers.add(Qualifier::Defaulted),
                _ => {}
            }
        }
        qualifiers
    }

    fn head(&self, name: Name, span: Span, qualifiers: Qualifiers) -> Head {
        Head {
            name,
            span,
            source: self.source.clone(),
            scope: self.scope.clone(),
            is_qualified: false,
            template: Vec::new(),
            specializes: None,
            qualifiers,
        }
    }

    fn alias(&mut self, head: Head, ty: Type) -> Item {
        self.references.extend(matches!(ty, Type::Reference { .. }).then(|| head.name.clone()));
        Item::Alias(Arc::new(Alias { head, ty }))
    }

    fn variable(&self, name: &Name, span: Span, ty: Type, value: Expr) -> Item {
        let head = self.head(name.clone(), span, Qualifiers::default());
        Item::Variable(Arc::new(Variable {
            head,
            ty,
            initializer: Initializer::Value(value),
            is_bit_field: false,
        }))
    }
}
