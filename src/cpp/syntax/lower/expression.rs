//! Expressions.

use std::sync::Arc;

use tree_sitter::Node;

use super::item::blank_function;
use super::{Lower, child_of_kind, children, has_token};
use crate::cpp::syntax::ast::*;
use crate::cpp::syntax::keywords::{is_cast, is_type_keyword};
use crate::cpp::syntax::literal;
use crate::preprocess::{Kind, alternative_token};
use crate::symbolic::Op;

/// Operands of one chain such as `a + b + c`, which nests without counting as depth.
const MAX_CHAIN: usize = 2_000;

impl Lower<'_> {
    pub(super) fn expression(&mut self, node: Node) -> Expr {
        let kind = if node.has_error() {
            None
        } else {
            self.nested(|it| it.expression_kind(node)).flatten()
        };
        Expr { kind: kind.unwrap_or(ExprKind::Unparsed), at: self.range(node) }
    }

    pub(super) fn expressions(&mut self, list: Node) -> Vec<Expr> {
        let written: Vec<Node> =
            children(list).into_iter().filter(|node| !self.is_made(*node)).collect();
        written.into_iter().map(|node| self.expression(node)).collect()
    }

    fn operand(&mut self, node: Node, field: &str) -> Option<Box<Expr>> {
        Some(Box::new(self.expression(node.child_by_field_name(field)?)))
    }

    /// The operator as the tokens have it, for the grammar may have been given another.
    fn operator(&self, node: Node) -> Option<&'static str> {
        let operator = node.child_by_field_name("operator")?;
        let word = self.text(operator);
        Some(if word == ">" {
            ustr::ustr(operator.kind()).as_str()
        } else {
            alternative_token(word).unwrap_or(word)
        })
    }

    fn expression_kind(&mut self, node: Node) -> Option<ExprKind> {
        let field = |name| node.child_by_field_name(name);
        Some(match node.kind() {
            "identifier" | "qualified_identifier" | "template_function" | "operator_name" => {
                ExprKind::Name(Box::new(self.path(node)))
            }
            "number_literal" if self.is_made(node) => ExprKind::Unknown,
            "number_literal" => self.constant(self.position(node)),
            "string_literal" | "concatenated_string" => ExprKind::Text(self.string(node).into()),
            "true" | "false" => ExprKind::Integer((node.kind() == "true").into(), Builtin::Bool),
            "null" => ExprKind::Null,
            "this" => ExprKind::This,
            "parenthesized_expression" => match node.named_child(0)? {
                block if block.kind() == "compound_statement" => {
                    ExprKind::Statements(self.sequence(block).into())
                }
                inner if self.first_word(node).is_made => self.expression_kind(inner)?,
                inner => ExprKind::Parenthesized(Box::new(self.expression(inner))),
            },
            "binary_expression" | "comma_expression" => self.chain(node)?,
            "unary_expression" | "pointer_expression" => {
                let operand = self.operand(node, "argument")?;
                let op = match self.operator(node)? {
                    "+" => UnaryOp::Plus,
                    "-" => UnaryOp::Minus,
                    "!" => UnaryOp::Not,
                    "~" => UnaryOp::Complement,
                    "&" => UnaryOp::AddressOf,
                    "*" => UnaryOp::Dereference,
                    _ => return Some(ExprKind::Throw(Some(operand))),
                };
                ExprKind::Unary(op, operand)
            }
            "assignment_expression" => {
                let op = Op::from_symbol(field("operator")?.kind().strip_suffix('=')?);
                ExprKind::Assign(op, self.operand(node, "left")?, self.operand(node, "right")?)
            }
            "update_expression" => ExprKind::Increment {
                operand: self.operand(node, "argument")?,
                op: if self.operator(node)? == "++" { Op::Add } else { Op::Sub },
                is_prefix: field("operator")?.start_byte() == node.start_byte(),
            },
            "conditional_expression" => {
                let test = *self.operand(node, "condition")?;
                let chosen =
                    self.operand(node, "consequence").map_or_else(|| test.clone(), |it| *it);
                ExprKind::Conditional(Box::new([test, chosen, *self.operand(node, "alternative")?]))
            }
            "call_expression" => self.call(node)?,
            "field_expression" => ExprKind::Member {
                object: self.operand(node, "argument")?,
                name: Box::new(self.path(field("field")?)),
                is_arrow: self.operator(node)? == "->",
            },
            "subscript_expression" => {
                let index = self.expressions(field("indices")?).pop()?;
                ExprKind::Index(self.operand(node, "argument")?, Box::new(index))
            }
            "cast_expression" => self.cast(node)?,
            "compound_literal_expression" if self.is_made(field("type")?) => {
                self.expression_kind(field("value")?)?
            }
            "compound_literal_expression" => {
                let written = field("type")?;
                let is_descriptor = written.kind() == "type_descriptor";
                let ty = if is_descriptor {
                    self.type_descriptor(written)
                } else {
                    self.type_specifier(written)
                };
                ExprKind::Construct(Box::new(ty), Box::new(self.initializer(field("value"))))
            }
            "initializer_list" => match self.left_out(node) {
                Some(inside) => self.numbers_in(inside).or_else(|| self.list_in(inside))?,
                None => self.elements(node),
            },
            "sizeof_expression" => self.size_of(node)?,
            "new_expression" => self.new_expression(node)?,
            "delete_expression" => ExprKind::Delete(Box::new(Delete {
                is_global: has_token(node, "::"),
                is_array: self
                    .tokens
                    .text(self.position(node) + 1 + usize::from(has_token(node, "::")))
                    == "[",
                operand: self.expression(node.named_child(0)?),
            })),
            "lambda_expression" => ExprKind::Lambda(Arc::new(self.lambda(node)?)),
            "parameter_pack_expansion" => ExprKind::Expansion(self.operand(node, "pattern")?),
            "fold_expression" => ExprKind::Fold {
                op: Op::from_symbol(self.operator(node)?),
                is_left: self.tokens.text(self.position(node) + 1) == "..."
                    || node.named_child_count() == 2,
                operands: self.expressions(node),
            },
            "requires_expression" | "requires_clause" | "user_defined_literal" => ExprKind::Unknown,
            _ => return None,
        })
    }

    fn constant(&self, at: usize) -> ExprKind {
        match self.tokens.kind(at) {
            Some(Kind::Number) => literal::number(self.tokens.text(at)),
            Some(Kind::Literal) => literal::character(self.tokens.text(at)),
            _ => ExprKind::Unknown,
        }
    }

    pub(super) fn string(&self, node: Node) -> String {
        let pieces =
            (self.position(node)..).take_while(|at| self.tokens.kind(*at) == Some(Kind::Literal));
        pieces.flat_map(|at| literal::unescaped(self.tokens.text(at))).map(|(_, it)| it).collect()
    }

    /// A table of plain numbers, which may be long and needs no grammar.
    fn numbers_in(&self, range: TokenRange) -> Option<ExprKind> {
        let each = range.indices().step_by(2).map(|at| {
            let is_plain = self.tokens.kind(at) == Some(Kind::Number)
                && matches!(self.tokens.text(at + 1), "," | "}");
            is_plain
                .then(|| (None, Expr { kind: self.constant(at), at: TokenRange::new(at, at + 1) }))
        });
        each.collect::<Option<_>>().map(ExprKind::List)
    }

    pub(super) fn elements(&mut self, list: Node) -> ExprKind {
        let each =
            children(list).into_iter().map(|node| match node.child_by_field_name("designator") {
                Some(designator) => {
                    let name = designator.named_child(0).map(|name| self.name(name));
                    (name, self.expression(node.child_by_field_name("value").unwrap_or(node)))
                }
                None => (None, self.expression(node)),
            });
        ExprKind::List(each.collect())
    }

    fn chain(&mut self, node: Node) -> Option<ExprKind> {
        let mut links = vec![node];
        let mut first = node.child_by_field_name("left")?;
        while first.kind() == "binary_expression" && links.len() < MAX_CHAIN {
            links.push(first);
            first = first.child_by_field_name("left")?;
        }
        let mut left = self.expression(first);
        for link in links.into_iter().rev() {
            let (first, second) = (Box::new(left), self.operand(link, "right")?);
            let kind = match self.operator(link).map(Op::from_symbol) {
                None => ExprKind::Comma(first, second),
                Some(Some(op)) => ExprKind::Binary(op, first, second),
                // `<=>`, or a pointer to a member.
                Some(None) => {
                    let callee = Expr { kind: ExprKind::Unknown, at: first.at };
                    ExprKind::Call(Box::new(callee), vec![*first, *second])
                }
            };
            left = Expr { kind, at: self.range(link) };
        }
        Some(left.kind)
    }

    fn call(&mut self, node: Node) -> Option<ExprKind> {
        let callee = node.children_by_field_name("function", &mut node.walk()).last()?;
        let mut arguments = self.expressions(node.child_by_field_name("arguments")?);
        if let Some(sizes) = child_of_kind(node, "kernel_call_syntax") {
            let kernel = Box::new(self.expression(callee));
            return Some(ExprKind::Launch {
                kernel,
                configuration: self.expressions(sizes),
                arguments,
            });
        }
        let word = self.text(callee);
        Some(match callee.kind() {
            "template_function" if is_cast(word) => {
                let kind = match word {
                    "reinterpret_cast" => CastKind::Reinterpret,
                    "dynamic_cast" => CastKind::Dynamic,
                    _ => CastKind::Plain,
                };
                let (Argument::Type(ty) | Argument::Either(ty, _)) =
                    self.path(callee).last.arguments?.pop()?
                else {
                    return None;
                };
                ExprKind::Cast(kind, Box::new(ty), Box::new(arguments.pop()?))
            }
            "primitive_type" if is_type_keyword(word) => {
                let ty = self.type_specifier(callee);
                ExprKind::Construct(Box::new(ty), Box::new(Initializer::Direct(arguments)))
            }
            "primitive_type" => {
                let at = self.range(callee);
                ExprKind::Call(
                    Box::new(Expr { kind: ExprKind::Name(Box::new(self.path(callee))), at }),
                    arguments,
                )
            }
            _ => ExprKind::Call(Box::new(self.expression(callee)), arguments),
        })
    }

    fn size_of(&mut self, node: Node) -> Option<ExprKind> {
        let mut operand = node.named_child(0)?;
        if self.tokens.text(self.position(node) + 1) == "..." {
            return Some(ExprKind::PackSize(self.name(operand)));
        }
        while operand.kind() == "parenthesized_expression" {
            operand = operand.named_child(0)?;
        }
        let operand = Box::new(self.argument(operand));
        Some(if self.text(node) == "sizeof" {
            ExprKind::SizeOf(operand)
        } else {
            ExprKind::AlignOf(operand)
        })
    }

    /// The grammar reads `(T &)a = b` as a cast of the assignment.
    fn cast(&mut self, node: Node) -> Option<ExprKind> {
        let ty = Box::new(self.type_descriptor(node.child_by_field_name("type")?));
        let operand = self.operand(node, "value")?;
        let ExprKind::Assign(op, place, value) = operand.kind else {
            return Some(ExprKind::Cast(CastKind::Plain, ty, operand));
        };
        let at = TokenRange { start: self.range(node).start, end: place.at.end };
        let place = Expr { kind: ExprKind::Cast(CastKind::Plain, ty, place), at };
        Some(ExprKind::Assign(op, Box::new(place), value))
    }

    fn new_expression(&mut self, node: Node) -> Option<ExprKind> {
        let written = node.child_by_field_name("type")?;
        let mut ty = self.type_specifier(written);
        let after = (self.range(written).end as usize..).map(|at| self.tokens.text(at));
        for _ in after.take_while(|word| matches!(*word, "*" | "const")).filter(|word| *word == "*")
        {
            ty = Type::Pointer(Box::new(ty));
        }
        let extents = std::iter::successors(node.child_by_field_name("declarator"), |it| {
            child_of_kind(*it, "new_declarator")
        });
        let mut extents: Vec<Box<Expr>> =
            extents.filter_map(|extent| self.operand(extent, "length")).collect();
        while extents.len() > 1 {
            ty = Type::Array(Box::new(ty), extents.pop());
        }
        let placement = node.child_by_field_name("placement").map(|list| self.expressions(list));
        let initializer = self.initializer(node.child_by_field_name("arguments"));
        Some(ExprKind::New(Box::new(New {
            is_global: has_token(node, "::"),
            placement: placement.unwrap_or_default(),
            ty,
            count: extents.pop().map(|it| *it),
            initializer,
        })))
    }

    fn lambda(&mut self, node: Node) -> Option<Lambda> {
        let (list, body) =
            (node.child_by_field_name("captures")?, node.child_by_field_name("body")?);
        let mut function =
            blank_function(Path::plain(special::CALL.into(), self.range(list)), self.range(node));
        function.kind = FunctionKind::Lambda;
        function.specifiers = self.specifiers(list.end_byte(), body.start_byte());
        function.templates.extend(
            node.child_by_field_name("template_parameters").map(|it| self.template_head(it)),
        );
        function.result = Type::Auto;
        if let Some(signature) = node.child_by_field_name("declarator") {
            function.parameters = self.parameters(signature);
            if let Some(result) = child_of_kind(signature, "trailing_return_type") {
                function.result = self.type_descriptor(result.named_child(0)?);
            }
        }
        function.body = Body::Parsed(self.sequence(body));
        let mut lambda =
            Lambda { default: None, captures: Vec::new(), copies_this: false, function };
        for capture in children(list) {
            let at = self.position(capture);
            let is_reference = self.tokens.text(at) == "&" || self.tokens.before(at) == "&";
            let mode = if is_reference { CaptureMode::ByReference } else { CaptureMode::ByValue };
            match capture.kind() {
                "lambda_default_capture" => lambda.default = Some(mode),
                "this" => lambda.copies_this = self.tokens.before(at) == "*",
                _ => lambda.captures.push(Capture {
                    name: self.name(capture.named_child(0).unwrap_or(capture)),
                    mode,
                    initializer: self.operand(capture, "right").map(|value| *value),
                }),
            }
        }
        Some(lambda)
    }
}
