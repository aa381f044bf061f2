//! Statements.

use tree_sitter::Node;

use super::{Lower, children};
use crate::cpp::syntax::ast::*;
use crate::preprocess::Kind;

impl Lower<'_> {
    /// The statements in braces.
    pub(super) fn sequence(&mut self, block: Node) -> Vec<Stmt> {
        if let Some(inside) = self.left_out(block) {
            if inside.start == inside.end {
                return Vec::new();
            }
            return super::statements(self.tokens, &[inside], self.names, self.depth + 1);
        }
        let mut statements = Vec::new();
        children(block).into_iter().for_each(|node| self.add_statement(node, &mut statements));
        statements
    }

    /// Labels become statements of their own, beside those that they label.
    fn add_statement(&mut self, node: Node, statements: &mut Vec<Stmt>) {
        let at = self.range(node);
        let label = node.child_by_field_name(if node.kind() == "case_statement" {
            "value"
        } else {
            "label"
        });
        let kind = match node.kind() {
            "case_statement" => StmtKind::Case(label.map(|value| self.expression(value))),
            "labeled_statement" => StmtKind::Label(self.name(node)),
            _ => return statements.push(self.statement(node)),
        };
        statements.push(Stmt { kind, at });
        for inner in children(node).into_iter().filter(|inner| Some(*inner) != label) {
            self.nested(|lower| lower.add_statement(inner, statements));
        }
    }

    fn statement(&mut self, node: Node) -> Stmt {
        let kind = self.nested(|lower| lower.statement_kind(node)).flatten();
        Stmt { kind: kind.unwrap_or(StmtKind::Unparsed), at: self.range(node) }
    }

    /// The statement in a field of the node.
    fn body(&mut self, node: Node, field: &str) -> Option<Stmt> {
        Some(self.statement(node.child_by_field_name(field)?))
    }

    fn statement_kind(&mut self, node: Node) -> Option<StmtKind> {
        if self.is_offloaded(node) {
            return Some(StmtKind::Offloaded);
        }
        let field = |name| node.child_by_field_name(name);
        Some(match node.kind() {
            "compound_statement" => StmtKind::Block(self.sequence(node)),
            // Handlers of exceptions are not followed.
            "try_statement" => self.body(node, "body")?.kind,
            "if_statement" => self.if_chain(node)?,
            "switch_statement" => StmtKind::Switch(
                Box::new(self.condition(field("condition")?)?),
                Box::new(self.body(node, "body")?),
            ),
            "while_statement" | "do_statement" | "for_statement" => {
                StmtKind::Loop(Box::new(self.repetition(node)?))
            }
            "for_range_loop" => {
                let base = self.specified_type(node);
                let declarator = self.declarator(field("declarator"), base);
                let variable =
                    Box::new(self.variable(declarator.core?, declarator.ty, Initializer::None));
                let range = self.expression(field("right")?);
                StmtKind::RangeFor { variable, range, body: Box::new(self.body(node, "body")?) }
            }
            "labeled_statement" | "case_statement" => {
                let mut statements = Vec::new();
                self.add_statement(node, &mut statements);
                StmtKind::Block(statements)
            }
            _ if node.has_error() => return None,
            "expression_statement" => match node.named_child(0) {
                Some(asm) if asm.kind() == "gnu_asm_expression" => {
                    StmtKind::Asm(Box::new(self.asm(asm)))
                }
                Some(value) => StmtKind::Expr(self.expression(value)),
                None => StmtKind::Block(Vec::new()),
            },
            "return_statement" => {
                StmtKind::Return(node.named_child(0).map(|value| self.expression(value)))
            }
            "throw_statement" => {
                let thrown = node.named_child(0).map(|value| Box::new(self.expression(value)));
                StmtKind::Expr(Expr { kind: ExprKind::Throw(thrown), at: self.range(node) })
            }
            "break_statement" => StmtKind::Break,
            "continue_statement" => StmtKind::Continue,
            "goto_statement" => StmtKind::Goto(self.name(field("label")?)),
            "init_statement" => self.statement_kind(node.named_child(0)?)?,
            _ => {
                let mut items = Vec::new();
                self.item(node, Vec::new(), &mut items);
                StmtKind::Declare(items)
            }
        })
    }

    fn is_offloaded(&self, node: Node) -> bool {
        let before = (0..self.position(node)).rev();
        let mut pragmas = before.take_while(|at| self.tokens.kind(*at) == Some(Kind::Pragma));
        pragmas.any(|at| {
            let words: Vec<&str> = self.tokens.text(at).split([' ', '(']).take(3).collect();
            match words[..] {
                ["omp", "target", "data" | "enter" | "exit" | "update"] => false,
                ["omp", "target", ..]
                | ["acc", "parallel" | "kernels" | "serial" | "host_data", ..] => true,
                _ => false,
            }
        })
    }

    fn if_chain(&mut self, mut node: Node) -> Option<StmtKind> {
        let mut arms = Vec::new();
        loop {
            arms.push(Arm {
                is_constexpr: self.tokens.text(self.position(node) + 1) == "constexpr",
                condition: self.condition(node.child_by_field_name("condition")?)?,
                body: self.body(node, "consequence")?,
            });
            match node.child_by_field_name("alternative").and_then(|clause| clause.named_child(0)) {
                Some(next) if next.kind() == "if_statement" => node = next,
                last => {
                    return Some(StmtKind::If(
                        arms,
                        last.map(|last| Box::new(self.statement(last))),
                    ));
                }
            }
        }
    }

    fn condition(&mut self, node: Node) -> Option<Condition> {
        if node.kind() != "condition_clause" || node.has_error() {
            return Some(Condition { setup: Vec::new(), test: self.expression(node) });
        }
        let mut setup: Vec<Stmt> = self.body(node, "initializer").into_iter().collect();
        let value = node.child_by_field_name("value")?;
        if value.kind() != "declaration" {
            return Some(Condition { setup, test: self.expression(value) });
        }
        let declaration = self.statement(value);
        let StmtKind::Declare(items) = &declaration.kind else { return None };
        let Some(Item::Variable(variable)) = items.last() else { return None };
        let test =
            Expr { kind: ExprKind::Name(Box::new(variable.name.clone())), at: variable.name.at };
        setup.push(declaration);
        Some(Condition { setup, test })
    }

    fn repetition(&mut self, node: Node) -> Option<Loop> {
        if children(node).iter().any(Node::is_error) {
            return None;
        }
        let start = node.child_by_field_name("initializer").map(|start| match start.kind() {
            "declaration" => self.statement(start),
            _ => Stmt { kind: StmtKind::Expr(self.expression(start)), at: self.range(start) },
        });
        let condition = match node.child_by_field_name("condition") {
            Some(condition) => Some(self.condition(condition)?),
            None => None,
        };
        let step = node.child_by_field_name("update").map(|step| self.expression(step));
        Some(Loop {
            start,
            condition,
            step,
            body: self.body(node, "body")?,
            tests_last: node.kind() == "do_statement",
        })
    }

    fn asm(&mut self, node: Node) -> Asm {
        let text = node
            .child_by_field_name("assembly_code")
            .map(|code| self.string(code))
            .unwrap_or_default();
        let mut operands = |field| {
            let each = node.child_by_field_name(field).into_iter().flat_map(children);
            let values = each.filter_map(|operand| operand.child_by_field_name("value"));
            values.map(|value| self.expression(value)).collect()
        };
        Asm { text, outputs: operands("output_operands"), inputs: operands("input_operands") }
    }
}
