//! From tree-sitter's tree to ours. The tree gives the shape, and the tokens give the text.

mod expression;
mod item;
mod statement;
mod types;

use tree_sitter::{Node, Tree};

pub use item::blank_function;

use super::ast::*;
use super::grammar;
use super::tokens::Tokens;
use super::words::{Attribute, Context, Names, NoNames, Word, Words, Writer};

/// Deeper code is not read: lowering, resolving and running it all recurse.
pub const MAX_DEPTH: usize = 200;

pub enum Declared {
    Items(Vec<Item>),
    /// Code that belongs in a function.
    Statement,
    Unparsed,
}

/// One declaration of a namespace, or of the class so named.
pub fn declaration(
    tokens: &Tokens,
    range: TokenRange,
    class: Option<Name>,
    depth: usize,
) -> Declared {
    let start = range.start as usize;
    let is_instantiation = tokens.text(start) == "template" && tokens.text(start + 1) != "<";
    if depth > MAX_DEPTH {
        return Declared::Unparsed;
    } else if matches!(
        [tokens.text(start), tokens.text(start + 1)],
        ["extern", "template"] | [";", _]
    ) {
        return Declared::Items(Vec::new());
    }
    let inner = TokenRange { start: range.start + u32::from(is_instantiation), ..range };
    let pieces = if class.is_some() { vec![inner] } else { readable_pieces(tokens, inner) };
    let is_ended = matches!(tokens.before(range.end as usize), ";" | "}");
    let (before, after) = match (class, is_ended) {
        (Some(_), true) => ("struct x {", "} ;"),
        (Some(_), false) => ("struct x {", "; } ;"),
        (None, true) => ("", ""),
        (None, false) => ("", ";"),
    };
    let words = Writer::new(tokens, Context::Declaration, &NoNames).write(before, &pieces, after);
    let Some(tree) = grammar::parse(&words.text) else { return Declared::Unparsed };
    let mut lower = Lower { tokens, words, names: &NoNames, depth, class };
    let root = tree.root_node();
    let holder = match class {
        Some(_) => root.named_child(0).and_then(|record| record.child_by_field_name("body")),
        None => Some(root),
    };
    let nodes: Vec<Node> = holder.iter().flat_map(|holder| children(*holder)).collect();
    let is_statement = |node: &Node| {
        (node.kind().ends_with("_statement") || node.kind() == "for_range_loop")
            && node.named_child_count() > 0
    };
    if class.is_none()
        && (nodes.iter().any(is_statement) || matches!(tokens.text(start), "else" | "while"))
    {
        return Declared::Statement;
    }

    if root.has_error() {
        return if class.is_none() && lower.has_call_first() {
            Declared::Statement
        } else {
            Declared::Unparsed
        };
    }
    let mut items = Vec::new();
    nodes.into_iter().for_each(|node| lower.item(node, Vec::new(), &mut items));
    if is_instantiation {
        let each = items.into_iter().filter_map(|item| match item {
            Item::Function(function) => Some(Item::FunctionInstantiation(function)),
            Item::Record(record) => Some(Item::ClassInstantiation(record.name)),
            _ => None,
        });
        items = each.collect();
    }
    Declared::Items(items)
}

/// A declaration outside any class, without what the grammar cannot take and nothing needs.
fn readable_pieces(tokens: &Tokens, range: TokenRange) -> Vec<TokenRange> {
    let (start, end) = (range.start as usize, range.end as usize);
    let around = |from, to| vec![TokenRange::new(start, from), TokenRange::new(to, end)];
    let after_call = tokens.after_parentheses(start + 1);
    if tokens.is_identifier(start) && after_call > start + 1 && tokens.text(after_call) == "{" {
        // `TEST(suite, 64x64) {`: a macro's arguments may be anything.
        around(start + 2, after_call - 1)
    } else if end > start + 3 && [3, 2].map(|back| tokens.text(end - back)) == ["=", "delete"] {
        around(end - 3, end - 1)
    } else {
        vec![range]
    }
}

/// Tries the code as it stands, then without its inner blocks, then with its slips mended.
pub fn statements(
    tokens: &Tokens,
    ranges: &[TokenRange],
    names: &dyn Names,
    depth: usize,
) -> Vec<Stmt> {
    let attempts = [
        Writer::new(tokens, Context::Code, names),
        Writer::new(tokens, Context::OuterCode, names),
        Writer::new(tokens, Context::OuterCode, names).mending(),
    ];
    let mut best: Option<(usize, Tree, Words)> = None;
    for (attempt, writer) in attempts.into_iter().enumerate() {
        let words = writer.write("int x ( ) {", ranges, "}");
        let Some(tree) = grammar::parse(&words.text) else { continue };
        let damage = damage(tree.root_node());

        if damage == 0 || attempt > 0 && best.as_ref().is_none_or(|best| damage < best.0) {
            best = Some((damage, tree, words));
        }
        if damage == 0 {
            break;
        }
    }
    let whole = match ranges {
        [first, .., last] => TokenRange { start: first.start, end: last.end },
        _ => ranges.first().copied().unwrap_or_default(),
    };
    let unparsed = || vec![Stmt { kind: StmtKind::Unparsed, at: whole }];
    let Some((_, tree, words)) = best else { return unparsed() };
    let mut lower = Lower { tokens, words, names, depth, class: None };
    let root = tree.root_node();
    match root.named_child(0).and_then(|function| function.child_by_field_name("body")) {
        Some(body) if root.named_child_count() == 1 => lower.sequence(body),
        _ => unparsed(),
    }
}

/// How many bytes lie in what the grammar could not read.
fn damage(root: Node) -> usize {
    let (mut pending, mut bytes) = (vec![root], 0);
    while let Some(node) = pending.pop() {
        if node.is_error() || node.is_missing() {
            bytes += node.byte_range().len().max(1);
        } else if node.has_error() {
            pending.extend(node.children(&mut node.walk()));
        }
    }
    bytes
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn child_of_kind<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.named_children(&mut node.walk()).find(|child| child.kind() == kind)
}

fn has_token(node: Node, token: &str) -> bool {
    node.children(&mut node.walk()).any(|child| child.kind() == token)
}

struct Lower<'a> {
    tokens: &'a Tokens,
    words: Words,
    names: &'a dyn Names,
    depth: usize,
    /// The class whose member is being read.
    class: Option<Name>,
}

impl Lower<'_> {
    /// The position of the first word that starts at or after `offset`.
    fn word_from(&self, offset: usize) -> usize {
        self.words.words.partition_point(|word| (word.offset as usize) < offset)
    }

    fn first_word(&self, node: Node) -> Word {
        self.words.words[self.word_from(node.start_byte()).min(self.words.words.len() - 1)]
    }

    fn range(&self, node: Node) -> TokenRange {
        let start = self.first_word(node).token;
        let last = self.words.words[self.word_from(node.end_byte()).saturating_sub(1)];
        TokenRange { start, end: (last.token + u32::from(!last.is_made)).max(start) }
    }

    /// The position of the node's first token.
    fn position(&self, node: Node) -> usize {
        self.first_word(node).token as usize
    }

    /// The text of the node's first token.
    fn text(&self, node: Node) -> &'static str {
        self.tokens.text(self.position(node))
    }

    fn name(&self, node: Node) -> Name {
        self.tokens.all().get(self.position(node)).map_or_else(Name::default, |token| token.text)
    }

    /// Whether the node is no more than words that were put in for the grammar's sake.
    fn is_made(&self, node: Node) -> bool {
        let range = self.range(node);
        self.first_word(node).is_made && range.start == range.end
    }

    /// What stood inside the node's braces, if it was left out.
    fn left_out(&self, braces: Node) -> Option<TokenRange> {
        let TokenRange { start, end } = self.range(braces);
        let is_empty = braces.named_child_count() == 0 && !self.first_word(braces).is_made;
        (is_empty && start + 2 <= end).then(|| TokenRange { start: start + 1, end: end - 1 })
    }

    /// `name(...)` with no type before it, which declares nothing.
    fn has_call_first(&self) -> bool {
        let mut words =
            self.words.text.split_whitespace().skip_while(|word| matches!(*word, "x" | "::"));
        self.words.text.starts_with(" x")
            && !self.words.text.starts_with(" x x")
            && matches!(words.next(), Some("(" | "<<<"))
            && !self.words.text.ends_with('}')
    }

    /// Runs `work` one level down, unless that is too deep.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        Some(result)
    }

    /// The attributes that stand in the gaps between the words from `start` to `end`, which are
    /// offsets in the text, and in the gaps before and after those.
    fn specifiers(&mut self, start: usize, end: usize) -> Specifiers {
        let mut specifiers = Specifiers::default();
        self.add_specifiers(&mut specifiers, start, end);
        specifiers
    }

    fn add_specifiers(&mut self, specifiers: &mut Specifiers, start: usize, end: usize) {
        let words = &self.words.words;
        let before = self.word_from(start).checked_sub(1).map_or(0, |word| words[word].token);
        let after = words.get(self.word_from(end)).map_or(u32::MAX, |word| word.token);
        let first = self.words.attributes.partition_point(|(at, _)| *at < before);
        let found = self.words.attributes[first..].iter().take_while(|(at, _)| *at < after);
        for (at, attribute) in found.copied().collect::<Vec<_>>() {
            let numbers = |inside: TokenRange| {
                let at = TokenRange { start: at, end: inside.end + 1 };
                Some(Box::new(Numbers { values: self.expressions_in(inside), at }))
            };
            match attribute {
                Attribute::Flags(flags) => specifiers.flags |= flags,
                Attribute::LaunchBounds(inside) => specifiers.launch_bounds = numbers(inside),
                Attribute::ClusterDims(inside) => specifiers.cluster_dims = numbers(inside),
                Attribute::Alignment(inside) => {
                    specifiers.alignment = Some(Box::new(self.type_or_value_in(inside)));
                }
            }
        }
    }

    /// Parses tokens that were left out, between made words, and lowers the first node of `kind`.
    fn apart<T>(
        &self,
        (before, after): (&'static str, &'static str),
        range: TokenRange,
        kind: &str,
        work: impl FnOnce(&mut Lower, Node) -> T,
    ) -> Option<T> {
        let words =
            Writer::new(self.tokens, Context::Code, self.names).write(before, &[range], after);
        let tree = grammar::parse(&words.text).filter(|tree| !tree.root_node().has_error())?;
        let mut cursor = tree.walk();
        while cursor.node().kind() != kind {
            // It is the last named child at each level.
            let node = cursor.node();
            cursor.reset(node.named_child(node.named_child_count().checked_sub(1)? as _)?);
        }
        let mut lower = Lower { words, class: None, ..*self };
        lower.nested(|lower| work(lower, cursor.node()))
    }

    /// The elements of a list that was left out.
    fn list_in(&self, range: TokenRange) -> Option<ExprKind> {
        self.apart(("int x = {", "} ;"), range, "initializer_list", |lower, list| {
            lower.elements(list)
        })
    }

    fn expressions_in(&self, range: TokenRange) -> Vec<Expr> {
        match self.list_in(range) {
            Some(ExprKind::List(elements)) => elements.into_iter().map(|it| it.1).collect(),
            _ => vec![Expr { kind: ExprKind::Unknown, at: range }],
        }
    }

    fn type_or_value_in(&self, range: TokenRange) -> Argument {
        let wrapper = ("using x = x <", "> ;");
        let found =
            self.apart(wrapper, range, "template_argument_list", |it, list| it.arguments(list));
        found.and_then(|mut all| all.pop()).unwrap_or(Argument::Type(Type::Unknown))
    }
}
