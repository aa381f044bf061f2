//! Statements.

use tree_sitter::Node;

use super::{Fields, Lower, child_of_kind, named_children};
use crate::cuda::ir::*;
use crate::source::Span;

fn name(name: &Name, span: Span) -> Expr {
    Expr { kind: ExprKind::Name(Box::new(Path::plain(name.clone()))), span }
}

impl Lower<'_> {
    pub(super) fn statements(&mut self, block: Node) -> Vec<Stmt> {
        let mut statements = Vec::new();
        named_children(block).into_iter().for_each(|node| self.statement(node, &mut statements));
        statements
    }

    pub(super) fn statement(&mut self, node: Node, out: &mut Vec<Stmt>) {
        if self.nested(|lower| lower.try_statement(node, out)).is_none() {
            self.is_damaged = true;
            self.opaque(node, out);
        }
    }

    fn opaque(&mut self, node: Node, out: &mut Vec<Stmt>) {
        let span = self.span(node);
        out.push(Stmt::Expr(Expr { kind: ExprKind::Opaque(self.mentions(span)), span }));
    }

    fn single(&mut self, node: Node) -> Stmt {
        let mut statements = Vec::new();
        self.statement(node, &mut statements);
        match statements.as_slice() {
            [only] if !matches!(only, Stmt::Declare(_)) => statements.remove(0),
            _ => Stmt::Block(statements),
        }
    }

    fn try_statement(&mut self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        let field = |name| node.child_named(name);
        let statement = match node.kind() {
            "ERROR" => return None,
            "expression_statement" | "declaration"
                if node.has_error() && child_of_kind(node, "ERROR").is_some() =>
            {
                self.item(node, true, &mut Vec::new());
                return None;
            }
            "expression_statement" => {
                let value = node.named_child(0).map(|value| self.expression(value));
                out.extend(value.map(|it| self.pointer_to_rows(&it).unwrap_or(Stmt::Expr(it))));
                return Some(());
            }
            "compound_statement" => Stmt::Block(self.statements(node)),
            // What is thrown ends the path, so no handler is ever reached.
            "try_statement" => self.single(field("body")?),
            "attributed_statement" | "init_statement" => {
                self.statement(*named_children(node).last()?, out);
                return Some(());
            }
            "if_statement" => self.with_condition(field("condition")?, |lower, condition| {
                let then = Box::new(lower.single(field("consequence")?));
                let otherwise = field("alternative").and_then(|clause| clause.named_child(0));
                let sides = [field("consequence"), otherwise];
                Some(Stmt::If {
                    sides: sides.map(|side| side.map_or(Span::default(), |it| lower.span(it))),
                    is_constexpr: node.child(1).is_some_and(|word| word.kind() == "constexpr"),
                    condition,
                    then,
                    otherwise: otherwise.map(|it| Box::new(lower.single(it))),
                })
            })?,
            "switch_statement" => self.with_condition(field("condition")?, |lower, value| {
                let cases = named_children(field("body")?)
                    .into_iter()
                    .filter(|it| it.kind() == "case_statement");
                Some(Stmt::Switch { value, cases: cases.map(|case| lower.case(case)).collect() })
            })?,
            "while_statement" | "do_statement" | "for_statement" => self.plain_loop(node)?,
            "for_range_loop" => self.range_loop(node)?,
            "return_statement" => {
                Stmt::Return(node.named_child(0).map(|value| self.expression(value)))
            }
            "break_statement" => Stmt::Break,
            "continue_statement" => Stmt::Continue,
            "throw_statement" => Stmt::Throw,
            "goto_statement" => Stmt::Goto(self.name(field("label")?)),
            "labeled_statement" => {
                out.push(Stmt::Label(self.name(field("label")?)));
                self.statement(*named_children(node).last()?, out);
                return Some(());
            }
            _ => match self.unpacking(node) {
                Some(statement) => statement,
                None => {
                    let mut items = Vec::new();
                    self.item(node, true, &mut items);
                    out.extend(items.into_iter().map(Stmt::Declare));
                    return Some(());
                }
            },
        };
        out.push(statement);
        Some(())
    }

    /// The grammar takes the declaration `float (*rows)[32] = p;` for an assignment.
    fn pointer_to_rows(&self, statement: &Expr) -> Option<Stmt> {
        let ExprKind::Assign(None, left, value) = &statement.kind else { return None };
        let ExprKind::Index(cast, length) = &left.kind else { return None };
        let ExprKind::Cast(element, inner) = &cast.kind else { return None };
        let ExprKind::Dereference(name) = &inner.kind else { return None };
        let (Type::Int { .. } | Type::Float { .. }, ExprKind::Name(path)) =
            (&**element, &name.kind)
        else {
            return None;
        };
        let ty = Type::Pointer(Box::new(Type::Array(element.clone(), Some(length.clone()))));
        Some(Stmt::Declare(self.variable(&path.last.name, name.span, ty, Expr::clone(value))))
    }

    fn unpacking(&mut self, node: Node) -> Option<Stmt> {
        let declarator = node.child_named("declarator")?;
        let (names, is_reference) = self.bound_names(declarator.child_named("declarator")?)?;
        Some(Stmt::Unpack { names, is_reference, value: self.field(declarator, "value")? })
    }

    /// The names of a structured binding, and whether it is by reference.
    fn bound_names(&mut self, declarator: Node) -> Option<(Vec<Name>, bool)> {
        let is_reference = declarator.kind() == "reference_declarator";
        let inner = if is_reference { declarator.named_child(0)? } else { declarator };
        (inner.kind() == "structured_binding_declarator").then(|| {
            (named_children(inner).into_iter().map(|it| self.name(it)).collect(), is_reference)
        })
    }

    fn case(&mut self, node: Node) -> (Option<Expr>, Vec<Stmt>) {
        let (value, mut body) = (self.field(node, "value"), Vec::new());
        let statements = named_children(node).into_iter().skip(value.is_some().into());
        statements.for_each(|statement| self.statement(statement, &mut body));
        (value, body)
    }

    /// Declarations in the condition get a block around the statement.
    fn with_condition(
        &mut self,
        clause: Node,
        build: impl FnOnce(&mut Self, Expr) -> Option<Stmt>,
    ) -> Option<Stmt> {
        let mut block = Vec::new();
        clause.child_named("initializer").inspect(|first| self.statement(*first, &mut block));
        let value = clause.child_named("value")?;
        let condition = if value.kind() == "declaration" {
            self.statement(value, &mut block);
            let Some(Stmt::Declare(item)) = block.last() else { return None };
            name(&item.head().name, item.head().span)
        } else {
            self.expression(value)
        };
        let statement = build(self, condition)?;
        if block.is_empty() {
            return Some(statement);
        }
        block.push(statement);
        Some(Stmt::Block(block))
    }

    fn first_line(&self, node: Node) -> Span {
        let span = self.span(node);
        let length =
            self.text(node).lines().next().unwrap_or_default().trim_end_matches([' ', '{']).len();
        Span { end: span.start + length as u32, ..span }
    }

    fn plain_loop(&mut self, node: Node) -> Option<Stmt> {
        let mut block = Vec::new();
        match node.child_named("initializer") {
            Some(first) if first.kind() == "declaration" => self.statement(first, &mut block),
            first => block.extend(first.map(|first| Stmt::Expr(self.expression(first)))),
        }
        let condition = node.child_named("condition").map(|condition| match condition.kind() {
            "condition_clause" => condition.child_named("value").unwrap_or(condition),
            _ => condition,
        });
        block.push(Stmt::Loop(Box::new(Loop {
            span: self.first_line(node),
            condition: condition.map(|condition| self.expression(condition)),
            update: self.field(node, "update"),
            body: self.single(node.child_named("body")?),
            tests_last: node.kind() == "do_statement",
        })));
        Some(Stmt::Block(block))
    }

    /// As a counted loop over `__length(range)` and `__element(range, index)`.
    fn range_loop(&mut self, node: Node) -> Option<Stmt> {
        let (range, index, span) =
            (Name::new("__range"), Name::new("__index"), self.first_line(node));
        let expr = |kind| Expr { kind, span };
        let call = |function, arguments| {
            expr(ExprKind::Call(Box::new(name(&Name::new(function), span)), arguments))
        };
        let element = call("__element", vec![name(&range, span), name(&index, span)]);
        let declarator = node.child_named("declarator")?;
        let first = match self.bound_names(declarator) {
            Some((names, is_reference)) => Stmt::Unpack { names, is_reference, value: element },
            None => {
                let base = self.base_type(node, &mut Vec::new());
                let declared = self.declarator(Some(declarator), base);
                let variable = self.name(declared.name?);
                Stmt::Declare(self.variable(&variable, span, declared.ty, element))
            }
        };
        let length = call("__length", vec![name(&range, span)]);
        let step =
            ExprKind::Step { op: Op::Add, operand: Box::new(name(&index, span)), is_prefix: true };
        let counted = Loop {
            span,
            condition: Some(expr(ExprKind::Binary(
                Op::Less,
                Box::new(name(&index, span)),
                Box::new(length),
            ))),
            update: Some(expr(step)),
            body: Stmt::Block(vec![first, self.single(node.child_named("body")?)]),
            tests_last: false,
        };
        let whole = self.field(node, "right")?;
        let zero = expr(ExprKind::Int { value: 0, bytes: 8, is_signed: true });
        let reference = Type::Reference { to: Box::new(Type::Auto), is_rvalue: true };
        Some(Stmt::Block(vec![
            Stmt::Declare(self.variable(&range, span, reference, whole)),
            Stmt::Declare(self.variable(&index, span, Type::Auto, zero)),
            Stmt::Loop(Box::new(counted)),
        ]))
    }
}
