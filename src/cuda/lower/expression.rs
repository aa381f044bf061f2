//! Expressions.

use tree_sitter::Node;

use super::{Fields, Lower, child_of_kind, named_children};
use crate::cuda::ir::*;
use crate::cuda::scrub::DISGUISED_DIGIT;

fn operator(spelling: &str) -> Option<Op> {
    let spelling = match spelling {
        "and" => "&&",
        "or" => "||",
        other => other,
    };
    Op::ALL.iter().find(|known| known.0 == spelling).map(|known| known.1)
}

impl Lower<'_> {
    pub(super) fn expression(&mut self, node: Node) -> Expr {
        let span = self.span(node);
        let is_broken = node.has_error() && child_of_kind(node, "ERROR").is_some();
        self.is_damaged |= is_broken || node.is_error();
        let kind = if is_broken { None } else { self.nested(|lower| lower.expression_kind(node)) };
        Expr { kind: kind.unwrap_or_else(|| ExprKind::Opaque(self.mentions(span))), span }
    }

    pub(super) fn expressions(&mut self, list: Node) -> Vec<Expr> {
        named_children(list).into_iter().map(|node| self.expression(node)).collect()
    }

    pub(super) fn field(&mut self, node: Node, field: &str) -> Option<Expr> {
        node.child_named(field).map(|child| self.expression(child))
    }

    fn boxed(&mut self, node: Node, field: &str) -> Option<Box<Expr>> {
        self.field(node, field).map(Box::new)
    }

    fn expression_kind(&mut self, node: Node) -> Option<ExprKind> {
        let sign = || node.child_named("operator").map(|sign| sign.kind());
        Some(match node.kind() {
            "identifier"
                if self.text(node).starts_with(char::from(DISGUISED_DIGIT))
                    && let Some(number) = self.number(node) =>
            {
                number
            }
            "identifier" | "qualified_identifier" | "template_function" | "type_identifier" => {
                ExprKind::Name(Box::new(self.path(node)?))
            }
            "number_literal" => self.number(node)?,
            "char_literal" => self.character(node)?,
            "string_literal" | "raw_string_literal" | "concatenated_string" => self.string(node),
            kind @ ("true" | "false") => {
                let one =
                    ExprKind::Int { value: (kind == "true").into(), bytes: 4, is_signed: true };
                ExprKind::Cast(
                    Box::new(Type::Bool),
                    Box::new(Expr { kind: one, span: self.span(node) }),
                )
            }
            "gnu_asm_expression" if self.text(node).contains("\"trap;") => {
                let trap = ExprKind::Name(Box::new(Path::plain(Name::new("__trap"))));
                ExprKind::Call(Box::new(Expr { kind: trap, span: self.span(node) }), Vec::new())
            }
            "null" => ExprKind::Null,
            "this" => ExprKind::This,
            "parenthesized_expression" => self.expression(node.named_child(0)?).kind,
            "compound_statement" => ExprKind::Block(self.statements(node)),
            "call_expression" => self.call(node)?,
            "field_expression" => {
                let (of, path) =
                    (self.boxed(node, "argument")?, self.path(node.child_named("field")?)?);
                match (&of.kind, &path.qualifiers[..]) {
                    (_, []) => ExprKind::Member {
                        of,
                        member: Box::new(path.last),
                        is_arrow: sign()? == "->",
                    },
                    (ExprKind::This, _) => ExprKind::Name(Box::new(path)),
                    _ => return None,
                }
            }
            "subscript_expression" => {
                let index = node.child_named("indices")?.named_child(0)?;
                ExprKind::Index(self.boxed(node, "argument")?, Box::new(self.expression(index)))
            }
            "binary_expression" => ExprKind::Binary(
                operator(sign()?)?,
                self.boxed(node, "left")?,
                self.boxed(node, "right")?,
            ),
            "assignment_expression" => {
                let op = operator(sign()?.strip_suffix('=')?);
                ExprKind::Assign(op, self.boxed(node, "left")?, self.boxed(node, "right")?)
            }
            "unary_expression" | "pointer_expression" => {
                let operand = self.boxed(node, "argument")?;
                match sign()? {
                    "!" | "not" => ExprKind::Not(operand),
                    "-" => ExprKind::Negate(operand),
                    "+" => operand.kind,
                    "*" => ExprKind::Dereference(operand),
                    "&" => ExprKind::AddressOf(operand),
                    _ => ExprKind::Complement(operand),
                }
            }
            "update_expression" => ExprKind::Step {
                op: if sign()? == "++" { Op::Add } else { Op::Sub },
                operand: self.boxed(node, "argument")?,
                is_prefix: !node.child(0)?.is_named(),
            },
            "conditional_expression" => ExprKind::Conditional(Box::new([
                self.field(node, "condition")?,
                self.field(node, "consequence")?,
                self.field(node, "alternative")?,
            ])),
            "comma_expression" => ExprKind::Sequence(self.expressions(node)),
            "cast_expression" => ExprKind::Cast(self.type_field(node)?, self.boxed(node, "value")?),
            "sizeof_expression" if child_of_kind(node, "...").is_some() => {
                ExprKind::Opaque(Vec::new())
            }
            "sizeof_expression" => ExprKind::SizeOf(match self.boxed(node, "value") {
                Some(value) => Box::new(Type::Of(value)),
                None => self.type_field(node)?,
            }),
            "alignof_expression" => ExprKind::AlignOf(self.type_field(node)?),
            "new_expression" => ExprKind::New(Box::new(self.allocation(node)?)),
            "delete_expression" => ExprKind::Delete {
                pointer: Box::new(self.expression(node.named_child(0)?)),
                is_array: child_of_kind(node, "[").is_some(),
            },
            "initializer_list" => ExprKind::List(self.expressions(node)),
            "initializer_pair" => {
                let field = node.child_named("designator")?.named_child(0)?;
                ExprKind::Designated(self.name(field), self.boxed(node, "value")?)
            }
            "compound_literal_expression" => {
                ExprKind::Construct(self.type_field(node)?, self.boxed(node, "value")?)
            }
            "lambda_expression" => ExprKind::Lambda(Box::new(self.lambda(node)?)),
            "parameter_pack_expansion" => ExprKind::Expand(self.boxed(node, "pattern")?),
            "fold_expression" if sign()? == "," => {
                let pattern = Box::new(self.expression(node.named_child(0)?));
                ExprKind::Sequence(vec![Expr {
                    span: pattern.span,
                    kind: ExprKind::Expand(pattern),
                }])
            }
            _ => return None,
        })
    }

    fn call(&mut self, node: Node) -> Option<ExprKind> {
        let callee = node.child_named("function")?;
        let mut arguments = self.expressions(node.child_named("arguments")?);
        if callee.kind() == "primitive_type" {
            let zero = Expr { kind: ExprKind::List(Vec::new()), span: self.span(node) };
            let operand = Box::new(arguments.pop().unwrap_or(zero));
            return Some(ExprKind::Cast(Box::new(self.ty(callee, &mut Vec::new())), operand));
        }
        let callee = Box::new(self.expression(callee));
        if let Some(configuration) = child_of_kind(node, "kernel_call_syntax") {
            self.has_launch = true;
            let configuration = if configuration.has_error() {
                // The grammar has no braces here, as in `<<<1, {8, 8}>>>`.
                let crate::source::Span { start, end } = self.span(configuration);
                self.arguments_at(crate::source::Span {
                    start: start + 2,
                    end: end.saturating_sub(2),
                })?
            } else {
                self.expressions(configuration)
            };
            return Some(ExprKind::Launch { kernel: callee, configuration, arguments });
        }
        if let ExprKind::Name(path) = &callee.kind
            && matches!(
                &*path.last.name,
                "static_cast" | "reinterpret_cast" | "const_cast" | "dynamic_cast"
            )
            && let Some([Argument::Type(ty)]) = path.last.arguments.as_deref()
        {
            let (ty, operand) = (Box::new(ty.clone()), Box::new(arguments.pop()?));
            return Some(match (&*path.last.name, ty.unqualified()) {
                ("dynamic_cast", Type::Pointer(_)) => ExprKind::DynamicCast(ty, operand),
                _ => ExprKind::Cast(ty, operand),
            });
        }
        Some(ExprKind::Call(callee, arguments))
    }

    fn allocation(&mut self, node: Node) -> Option<New> {
        let mut ty = *self.type_field(node)?;
        let declarator = node.child_named("declarator");
        if let Some(inner) = declarator.and_then(|outer| child_of_kind(outer, "new_declarator")) {
            ty = Type::Array(Box::new(ty), self.boxed(inner, "length"));
        }
        let placement = node.child_named("placement");
        let placement = placement.filter(|list| !self.text(*list).contains("nothrow"));
        // `new T *[n]` has its stars blanked, because the grammar has no place for them.
        let written = &self.source.text[self.span(node.child_named("type")?).end as usize..];
        for _ in written
            .bytes()
            .take_while(|byte| b" *".contains(byte))
            .filter(|&byte| byte == b'*' && declarator.is_some())
        {
            ty = Type::Pointer(Box::new(ty));
        }
        Some(New {
            ty,
            count: declarator.and_then(|declarator| self.field(declarator, "length")),
            arguments: node.child_named("arguments").map(|list| self.expressions(list)),
            placement: placement.and_then(|list| self.expressions(list).pop()),
        })
    }

    fn lambda(&mut self, node: Node) -> Option<Lambda> {
        let (mut copies_by_default, mut captures, mut is_reference) = (false, Vec::new(), false);
        let list = node.child_named("captures")?;
        for capture in list.children(&mut list.walk()) {
            match capture.kind() {
                "lambda_default_capture" => copies_by_default = self.text(capture) == "=",
                "identifier" => captures.push((self.name(capture), is_reference, None)),
                "lambda_capture_initializer" => {
                    let name = self.name(capture.child_named("left")?);
                    captures.push((
                        name,
                        self.text(capture).starts_with('&'),
                        self.field(capture, "right"),
                    ));
                }
                _ => {}
            }
            is_reference = capture.kind() == "&";
        }
        let body = node.child_named("body")?;
        let qualifiers = self.qualifiers(node, self.span(body).start);
        let head = self.head(Name::new("lambda"), self.span(list), qualifiers);
        let function = self.function(head, Type::Auto, node.child_named("declarator"), node);
        let copies_this = self.text(list).replace(' ', "").contains("*this");
        Some(Lambda { function, copies_by_default, copies_this, captures })
    }
}
