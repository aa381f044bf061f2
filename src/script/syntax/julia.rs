//! Lowers tree-sitter's tree of Julia.

use std::borrow::Cow;
use std::rc::Rc;

use tree_sitter::Node;

use super::ast::{Argument, Expr, Function, Kind, Parameter, Passing, Role, Segment};
use super::{Reader, all_of, at, chain, children, number, operator, span};

pub struct Julia<'r, 't>(pub &'r Reader<'t>);

/// The grammar reads `threads=32 k(x)` as the product `32k(x)`. So such a number is given to it as
/// a name of the same length, and read back from the real text.
pub fn without_false_products(text: &str) -> Cow<'_, [u8]> {
    let mut bytes = Cow::Borrowed(text.as_bytes());
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    for (space, _) in text.match_indices(' ') {
        let before = &text.as_bytes()[..space];
        let start = space - before.iter().rev().take_while(|it| is_word(it)).count();
        let word = &before[start..];
        let is_integer = word.first().is_some_and(u8::is_ascii_digit)
            && word.iter().all(|it| it.is_ascii_digit() || *it == b'_')
            && !matches!(before[..start], [.., b'.'] | [.., b'0'..=b'9', b'e' | b'f', b'-' | b'+']);
        let goes_on = |it: char| it.is_alphabetic() || "_(".contains(it);
        if is_integer && text[space..].trim_start_matches(' ').starts_with(goes_on) {
            bytes.to_mut()[start] = b'_';
        }
    }
    bytes
}

/// Julia's spelling of an operator, as Python's.
fn python_operator(symbol: &str) -> Option<&'static str> {
    match symbol {
        "÷" => Some("//"),
        "^" => Some("**"),
        "⊻" => Some("^"),
        "≤" => Some("<="),
        "≥" => Some(">="),
        "≠" => Some("!="),
        "===" => Some("is"),
        "!==" => Some("is not"),
        "∈" => Some("in"),
        "//" => None,
        _ => operator(symbol),
    }
}

fn is_comparison(symbol: &str) -> bool {
    matches!(python_operator(symbol), Some("<" | "<=" | ">" | ">=" | "==" | "!="))
}

/// The call in a signature such as `f(x)::T where {T}`.
fn signature(mut node: Node) -> Option<Node> {
    while matches!(node.kind(), "signature" | "where_expression" | "typed_expression") {
        node = node.named_child(0)?;
    }
    matches!(node.kind(), "call_expression" | "argument_list").then_some(node)
}

/// The items of an argument list, each with whether it follows the semicolon.
fn items(list: Node) -> Vec<(Node, bool)> {
    let semicolon = list.children(&mut list.walk()).find(|it| it.kind() == ";");
    let is_after = |item: Node| semicolon.is_some_and(|it| it.start_byte() < item.start_byte());
    children(list).into_iter().map(|item| (item, is_after(item))).collect()
}

impl Julia<'_, '_> {
    /// Its children but for the first `skipped`, and for the clauses that go on from it.
    pub fn block(&self, node: Node, skipped: usize) -> Expr {
        let statements = children(node).into_iter().skip(skipped);
        let statements = statements.filter(|it| !it.kind().ends_with("_clause"));
        at(node, Kind::Block(statements.map(|it| self.expr(it)).collect()))
    }

    fn all(&self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|child| self.expr(child)).collect()
    }

    fn expr(&self, node: Node) -> Expr {
        self.0.guarded(node, || self.statement(node))
    }

    fn boxed(&self, node: Node) -> Box<Expr> {
        Box::new(self.expr(node))
    }

    fn statement(&self, node: Node) -> Option<Kind> {
        let parts = children(node);
        let clauses =
            |kind: &'static str| parts.iter().copied().filter(move |it| it.kind() == kind);
        Some(match (node.kind(), &parts[..]) {
            ("assignment", [head, _, body]) if signature(*head).is_some() => {
                self.definition(node, *head, self.expr(*body))?
            }
            ("function_definition", [head, ..]) if signature(*head).is_some() => {
                self.definition(node, *head, self.block(node, 1))?
            }
            ("assignment" | "let_binding", [target, _, value]) => {
                Kind::Assign(self.boxed(*target), self.boxed(*value))
            }
            ("compound_assignment_expression", [target, symbol, value]) => {
                match self.0.text(*symbol).strip_suffix('=').filter(|it| !it.starts_with('.')) {
                    Some(symbol) => Kind::Update(
                        python_operator(symbol).unwrap_or_default(),
                        self.boxed(*target),
                        self.boxed(*value),
                    ),
                    None => Kind::Other(vec![self.expr(*value)]),
                }
            }
            ("global_statement", [inner]) => {
                let name = self.0.name(inner.named_child(0).unwrap_or(*inner));
                Kind::Block(vec![at(node, Kind::Global(vec![name])), self.expr(*inner)])
            }
            (
                "compound_statement"
                | "const_statement"
                | "local_statement"
                | "parenthesized_expression",
                _,
            ) => self.block(node, 0).kind,
            ("module_definition", _) => self.block(node, 1).kind,
            ("let_statement", _) => {
                // Its bindings are the parameters of a function that is called at once.
                let bindings = clauses("let_binding").filter_map(|it| match children(it)[..] {
                    [target, _, value] => Some(Parameter {
                        target: self.expr(target),
                        annotation: None,
                        default: Some(self.expr(value)),
                        passing: Passing::Keyword,
                    }),
                    _ => None,
                });
                let body =
                    parts.iter().filter(|it| it.kind() != "let_binding").map(|it| self.expr(*it));
                let function = self.function(
                    node,
                    None,
                    bindings.collect(),
                    at(node, Kind::Block(body.collect())),
                );
                Kind::Call(Box::new(at(node, Kind::Function(function))), Vec::new())
            }
            ("if_statement", _) => {
                let arm = |it: Node| {
                    Some((self.expr(it.child_by_field_name("condition")?), self.block(it, 1)))
                };
                let arms = [node]
                    .into_iter()
                    .chain(clauses("elseif_clause"))
                    .map(arm)
                    .collect::<Option<_>>()?;
                chain(node, arms, clauses("else_clause").next().map(|it| self.block(it, 0)))?
            }
            ("ternary_expression", [test, then, otherwise]) => {
                Kind::If(self.boxed(*test), self.boxed(*then), self.boxed(*otherwise))
            }
            ("for_statement", _) => {
                self.loops(node, self.block(node, clauses("for_binding").count()))?.kind
            }
            ("while_statement", [test, ..]) => {
                Kind::While(self.boxed(*test), Box::new(self.block(node, 1)))
            }
            ("try_statement", _) => {
                let handlers = clauses("catch_clause").map(|it| self.block(it, 0)).collect();
                let attempt = at(node, Kind::Try(Box::new(self.block(node, 0)), handlers));
                Kind::Block(
                    [attempt]
                        .into_iter()
                        .chain(clauses("finally_clause").map(|it| self.block(it, 0)))
                        .collect(),
                )
            }
            ("return_statement", [value]) => Kind::Return(self.boxed(*value)),
            ("return_statement", _) => Kind::Return(Box::new(at(node, Kind::Nothing))),
            ("break_statement", _) => Kind::Break,
            ("continue_statement", _) => Kind::Continue,
            ("using_statement" | "import_statement", _) => Kind::Block(self.aliases(node, "")),
            ("macrocall_expression", _) => self.macro_call(node)?,
            (
                "function_definition"
                | "macro_definition"
                | "struct_definition"
                | "abstract_definition"
                | "primitive_definition"
                | "quote_statement"
                | "export_statement"
                | "public_statement",
                _,
            ) => Kind::Other(Vec::new()),
            _ => return self.value(node, &parts),
        })
    }

    fn value(&self, node: Node, parts: &[Node]) -> Option<Kind> {
        let text = self.0.text(node);
        let named = |name: &str| Box::new(at(node, Kind::Name(name.into())));
        let positional =
            |nodes: &[Node]| nodes.iter().map(|it| Argument::positional(self.expr(*it))).collect();
        Some(match (node.kind(), parts) {
            ("identifier", _) if text.starts_with(|it: char| it.is_ascii_digit()) => number(text),
            ("identifier", _) if text == "nothing" => Kind::Nothing,
            ("identifier", _) => Kind::Name(text.into()),
            ("operator", _) => Kind::Name(python_operator(text).unwrap_or(text).into()),
            ("integer_literal" | "float_literal", _) => number(text),
            ("boolean_literal", _) => Kind::Bool(text == "true"),
            ("string_literal", [content]) | ("quote_expression", [content])
                if matches!(content.kind(), "content" | "identifier") =>
            {
                Kind::Text(vec![Segment::Literal(self.0.text(*content).to_owned(), span(*content))])
            }
            ("quote_expression" | "string_literal" | "prefixed_string_literal", _) => {
                Kind::Other(Vec::new())
            }
            ("typed_expression" | "where_expression", [inner, ..]) => self.expr(*inner).kind,
            ("field_expression", [value, name]) => {
                Kind::Member(self.boxed(*value), self.0.name(*name))
            }
            ("parametrized_type_expression", [base, list]) => {
                Kind::Parametric(self.boxed(*base), self.all(*list))
            }
            ("index_expression", [value, list]) => Kind::Index(self.boxed(*value), self.all(*list)),
            ("call_expression", [callee, list, rest @ ..]) => {
                let mut arguments = self.arguments(*list);
                if let [clause] = rest {
                    let list = clause.named_child(0).filter(|it| it.kind() == "argument_list");
                    let parameters = list.map(|it| self.parameters(it)).unwrap_or_default();
                    let function = self.function(
                        *clause,
                        None,
                        parameters,
                        self.block(*clause, usize::from(list.is_some())),
                    );
                    arguments
                        .insert(0, Argument::positional(at(*clause, Kind::Function(function))));
                }
                Kind::Call(self.boxed(*callee), arguments)
            }
            ("broadcast_call_expression", [callee, list, ..]) => {
                Kind::Broadcast(self.boxed(*callee), self.arguments(*list))
            }
            ("arrow_function_expression", [head, body]) => {
                let parameters = match head.kind() {
                    "argument_list" => self.parameters(*head),
                    _ => vec![self.parameter(*head, false)],
                };
                Kind::Function(self.function(node, None, parameters, self.expr(*body)))
            }
            ("tuple_expression", _)
                if items(node)
                    .iter()
                    .any(|(it, is_after)| *is_after || it.kind() == "named_field") =>
            {
                let field = |argument: Argument| {
                    let Role::Keyword(name) = argument.role else { return (None, argument.value) };
                    (
                        Some(at(
                            node,
                            Kind::Text(vec![Segment::Literal(name.to_string(), span(node))]),
                        )),
                        argument.value,
                    )
                };
                Kind::Record(self.arguments(node).into_iter().map(field).collect())
            }
            ("tuple_expression" | "open_tuple", _) => Kind::Tuple(self.all(node)),
            ("vector_expression", _) => Kind::List(self.all(node)),
            ("splat_expression", [inner]) => Kind::Splat(self.boxed(*inner)),
            ("range_expression", [start, end]) => match children(*start)[..] {
                [first, step] if start.kind() == "range_expression" => {
                    Kind::Call(named(":"), positional(&[first, *end, step]))
                }
                _ => Kind::Call(named(":"), positional(parts)),
            },
            ("juxtaposition_expression", [factor, rest]) => {
                Kind::Operator("*", self.boxed(*factor), self.boxed(*rest))
            }
            ("unary_expression", [symbol, operand]) if self.0.text(*symbol) == "!" => {
                Kind::Not(self.boxed(*operand))
            }
            ("unary_expression", [symbol, operand]) if self.0.text(*symbol) == "-" => {
                Kind::Operator("-", Box::new(at(node, Kind::Int(0))), self.boxed(*operand))
            }
            ("binary_expression", [left, symbol, right]) => match self.0.text(*symbol) {
                "&&" => Kind::And(self.boxed(*left), self.boxed(*right)),
                "||" => Kind::Or(self.boxed(*left), self.boxed(*right)),
                "|>" => Kind::Call(self.boxed(*right), positional(&[*left])),
                symbol if let Some(each) = symbol.strip_prefix('.') => Kind::Broadcast(
                    named(python_operator(each).unwrap_or(each)),
                    positional(&[*left, *right]),
                ),
                symbol => {
                    let apply = |left| {
                        Kind::Operator(
                            python_operator(symbol).unwrap_or_default(),
                            self.boxed(left),
                            self.boxed(*right),
                        )
                    };
                    match children(*left)[..] {
                        [_, earlier, middle]
                            if left.kind() == node.kind()
                                && is_comparison(symbol)
                                && is_comparison(self.0.text(earlier)) =>
                        {
                            all_of(node, vec![self.expr(*left), at(node, apply(middle))])?
                        }
                        _ => apply(*left),
                    }
                }
            },
            ("comprehension_expression", [element, clauses @ ..]) => {
                let mut body = at(node, Kind::Yield(self.boxed(*element)));
                for clause in clauses.iter().rev().take(16) {
                    body = match clause.kind() {
                        "for_clause" => self.loops(*clause, body)?,
                        _ => at(node, chain(node, vec![(self.block(*clause, 0), body)], None)?),
                    };
                }
                Kind::Comprehension(Box::new(body))
            }
            ("for_clause" | "if_clause", _) => Kind::Other(Vec::new()),
            _ => Kind::Other(self.all(node)),
        })
    }

    /// One loop for each binding of `node`.
    fn loops(&self, node: Node, mut body: Expr) -> Option<Expr> {
        for binding in
            children(node).into_iter().rev().filter(|it| it.kind() == "for_binding").take(16)
        {
            let [target, _, values] = children(binding)[..] else { return None };
            body = at(node, Kind::For(self.boxed(target), self.boxed(values), Box::new(body)));
        }
        Some(body)
    }

    /// A name that is not defined is taken for a package's, so only `as` binds anything.
    fn aliases(&self, node: Node, module: &str) -> Vec<Expr> {
        let binding = |item: Node| match (item.kind(), &children(item)[..]) {
            ("selected_import", [from, ..]) if module.is_empty() => {
                self.aliases(item, &format!("{}.", self.0.text(*from)))
            }
            ("import_alias", [path, alias]) => {
                let import = Kind::Import(format!("{module}{}", self.0.text(*path)).into());
                vec![at(item, Kind::Assign(self.boxed(*alias), Box::new(at(item, import))))]
            }
            _ => Vec::new(),
        };
        children(node).into_iter().flat_map(binding).collect()
    }

    fn macro_call(&self, node: Node) -> Option<Kind> {
        let parts = children(node);
        let position = parts.iter().position(|it| it.kind() == "macro_identifier")?;
        let name = self.0.text(parts[position]).rsplit(['@', '.']).next()?;
        let Some(list) = parts.get(position + 1) else {
            return Some(Kind::Macro(name.into(), Vec::new()));
        };
        if list.kind() == "argument_list" {
            return Some(Kind::Macro(name.into(), self.arguments(*list)));
        }
        let mut arguments = Vec::new();
        // A macro without parentheses takes the rest of its line, which the grammar may give to an outer one.
        let mut open = Vec::new();
        for item in children(*list) {
            let argument = match children(item)[..] {
                [key, _, value]
                    if item.kind() == "assignment"
                        && key.kind() == "identifier"
                        && name == "cuda" =>
                {
                    Argument { role: Role::Keyword(self.0.name(key)), value: self.expr(value) }
                }
                _ => Argument::positional(self.expr(item)),
            };
            if item.kind() == "macrocall_expression"
                && children(item).last()?.kind() == "macro_argument_list"
            {
                open.push(arguments.len());
            }
            arguments.push(argument);
        }
        for position in open.into_iter().rev() {
            let rest = arguments.split_off(position + 1);
            continue_macro(&mut arguments[position].value, rest);
        }
        Some(Kind::Macro(name.into(), arguments))
    }

    fn arguments(&self, list: Node) -> Vec<Argument> {
        let argument = |(item, is_after): (Node, bool)| match (item.kind(), &children(item)[..]) {
            ("named_argument" | "named_field", [name, .., value]) => {
                Argument { role: Role::Keyword(self.0.name(*name)), value: self.expr(*value) }
            }
            ("splat_expression", [inner]) if is_after => {
                Argument { role: Role::Keywords, value: self.expr(*inner) }
            }
            // `f(; threads)` and `f(; config.threads)` name their keyword.
            (_, parts) if is_after => Argument {
                role: Role::Keyword(self.0.name(*parts.last().unwrap_or(&item))),
                value: self.expr(item),
            },
            _ => Argument::positional(self.expr(item)),
        };
        items(list).into_iter().map(argument).collect()
    }

    fn definition(&self, node: Node, head: Node, body: Expr) -> Option<Kind> {
        let call = signature(head)?;
        let [name, list] = children(call)[..] else {
            return Some(Kind::Function(self.function(node, None, self.parameters(call), body)));
        };
        if call.kind() == "argument_list" {
            return Some(Kind::Function(self.function(node, None, self.parameters(call), body)));
        }
        let mut parameters = self.parameters(list);
        // A type variable is a parameter that no caller can pass. It may be an integer, as in `Val{N}`.
        let mut outer = call.parent();
        while let Some(clause) = outer.filter(|it| it.id() != node.id()) {
            if let ("where_expression", [_, variables]) = (clause.kind(), &children(clause)[..]) {
                let variables = if variables.kind() == "curly_expression" {
                    children(*variables)
                } else {
                    vec![*variables]
                };
                let names = variables.into_iter().map(|it| it.named_child(0).unwrap_or(it));
                parameters.splice(
                    ..0,
                    names.map(|it| Parameter {
                        passing: Passing::Variable,
                        ..self.parameter(it, true)
                    }),
                );
            }
            outer = clause.parent();
        }
        let function = self.function(node, Some(name), parameters, body);
        Some(if name.kind() == "identifier" {
            Kind::Method(function)
        } else {
            Kind::Function(function)
        })
    }

    fn function(
        &self,
        node: Node,
        name: Option<Node>,
        parameters: Vec<Parameter>,
        body: Expr,
    ) -> Rc<Function> {
        Rc::new(Function {
            name: name.map_or("anonymous".into(), |name| self.0.name(name)),
            name_span: span(name.unwrap_or(node)),
            span: span(node),
            parameters,
            body: at(node, Kind::Return(Box::new(body))),
        })
    }

    fn parameters(&self, list: Node) -> Vec<Parameter> {
        items(list).into_iter().map(|(item, is_keyword)| self.parameter(item, is_keyword)).collect()
    }

    fn parameter(&self, mut node: Node, is_keyword: bool) -> Parameter {
        let passing = if is_keyword { Passing::Keyword } else { Passing::Positional };
        let mut parameter =
            Parameter { target: at(node, Kind::Nothing), annotation: None, default: None, passing };
        loop {
            node = match (node.kind(), &children(node)[..]) {
                ("named_argument", [inner, _, default]) => {
                    parameter.default = Some(self.expr(*default));
                    *inner
                }
                ("splat_expression", [inner]) => {
                    parameter.passing = if is_keyword { Passing::Keywords } else { Passing::Rest };
                    *inner
                }
                ("typed_expression", [inner, annotation]) => {
                    parameter.annotation = Some(self.expr(*annotation));
                    *inner
                }
                ("unary_typed_expression", [annotation]) => {
                    return Parameter { annotation: Some(self.expr(*annotation)), ..parameter };
                }
                // `@Const(a)`.
                ("macrocall_expression", [.., list]) if let Some(inner) = list.named_child(0) => {
                    inner
                }
                _ => return Parameter { target: self.expr(node), ..parameter },
            };
        }
    }
}

/// Gives `rest` to the innermost macro at the end of `call`.
fn continue_macro(call: &mut Expr, rest: Vec<Argument>) {
    let Kind::Macro(name, arguments) = &mut call.kind else { return };
    call.span.end = rest.last().map_or(call.span.end, |last| last.value.span.end);
    if let Some(last) = arguments.last_mut()
        && last.role == Role::Positional
        && matches!(last.value.kind, Kind::Macro(..))
    {
        return continue_macro(&mut last.value, rest);
    }
    arguments.extend(rest.into_iter().map(|argument| match argument.value.kind {
        Kind::Assign(key, value) if &**name == "cuda" && key.name().is_some() => Argument {
            role: key.name().cloned().map_or(Role::Positional, Role::Keyword),
            value: *value,
        },
        _ => argument,
    }));
}
