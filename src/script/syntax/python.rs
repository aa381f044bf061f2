//! Lowers tree-sitter's tree of Python.

use std::rc::Rc;

use tree_sitter::Node;

use super::ast::{Argument, Expr, Function, Kind, Parameter, Passing, Role, Segment};
use super::strings::unescape;
use super::{Reader, all_of, at, chain, children, number, operator, span};

pub struct Python<'r, 't>(pub &'r Reader<'t>);

impl Python<'_, '_> {
    pub fn block(&self, node: Node) -> Expr {
        at(node, Kind::Block(self.all(node)))
    }

    fn all(&self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|child| self.expr(child)).collect()
    }

    fn expr(&self, node: Node) -> Expr {
        self.0.guarded(node, || self.statement(node))
    }

    fn field(&self, node: Node, name: &str) -> Option<Box<Expr>> {
        Some(Box::new(self.expr(node.child_by_field_name(name)?)))
    }

    fn first(&self, node: Node) -> Option<Box<Expr>> {
        Some(Box::new(self.expr(*children(node).first()?)))
    }

    fn statement(&self, node: Node) -> Option<Kind> {
        let field = |name| self.field(node, name);
        Some(match node.kind() {
            "block" | "expression_statement" | "finally_clause" | "else_clause" => {
                Kind::Block(self.all(node))
            }
            "pass_statement" | "future_import_statement" | "type_alias_statement" => Kind::Nothing,
            "assignment" if node.child_by_field_name("right").is_none() => Kind::Nothing,
            "assignment" => Kind::Assign(field("left")?, field("right")?),
            "named_expression" => Kind::Assign(field("name")?, field("value")?),
            "augmented_assignment" => {
                let symbol =
                    self.0.text(node.child_by_field_name("operator")?).strip_suffix('=')?;
                Kind::Update(operator(symbol).unwrap_or_default(), field("left")?, field("right")?)
            }
            "if_statement" => {
                let (mut arms, mut otherwise) =
                    (vec![(*field("condition")?, *field("consequence")?)], None);
                for clause in node.children_by_field_name("alternative", &mut node.walk()) {
                    match self.field(clause, "condition") {
                        Some(test) => arms.push((*test, *self.field(clause, "consequence")?)),
                        None => otherwise = Some(self.expr(clause)),
                    }
                }
                chain(node, arms, otherwise)?
            }
            "match_statement" => {
                let cases = children(node.child_by_field_name("body")?).into_iter();
                let arm = |case| {
                    Some((at(case, Kind::Other(Vec::new())), *self.field(case, "consequence")?))
                };
                chain(node, cases.filter_map(arm).collect(), None)?
            }
            "for_statement" | "while_statement" => {
                let repeat = match field("condition") {
                    Some(test) => Kind::While(test, field("body")?),
                    None => Kind::For(field("left")?, field("right")?, field("body")?),
                };
                // Whether the loop ended by `break` is not followed.
                let otherwise =
                    field("alternative").map(|it| (at(node, Kind::Other(Vec::new())), *it));
                Kind::Block(vec![
                    at(node, repeat),
                    at(node, chain(node, Vec::from_iter(otherwise), None)?),
                ])
            }
            "try_statement" => {
                let (handlers, rest): (Vec<Node>, Vec<Node>) = children(node)
                    .into_iter()
                    .skip(1)
                    .partition(|it| it.kind().starts_with("except"));
                let handlers =
                    handlers.into_iter().filter_map(|it| Some(self.expr(*children(it).last()?)));
                let attempt = at(node, Kind::Try(field("body")?, handlers.collect()));
                Kind::Block(
                    [attempt].into_iter().chain(rest.into_iter().map(|it| self.expr(it))).collect(),
                )
            }
            "with_statement" => {
                let items = children(*children(node).first()?).into_iter();
                Kind::With(
                    items.filter_map(|item| Some(*self.field(item, "value")?)).collect(),
                    field("body")?,
                )
            }
            "as_pattern" => {
                Kind::Assign(self.first(node.child_by_field_name("alias")?)?, self.first(node)?)
            }
            "return_statement" => {
                Kind::Return(self.first(node).unwrap_or(Box::new(at(node, Kind::Nothing))))
            }
            "raise_statement" => Kind::Throw,
            "break_statement" => Kind::Break,
            "continue_statement" => Kind::Continue,
            "assert_statement" => Kind::Assert(self.first(node)?),
            "global_statement" | "nonlocal_statement" => {
                Kind::Global(children(node).into_iter().map(|it| self.0.name(it)).collect())
            }
            "import_statement" | "import_from_statement" => self.import(node)?,
            "decorated_definition" => {
                let Kind::Assign(name, mut value) = field("definition")?.kind else { return None };
                let decorators =
                    children(node).into_iter().rev().filter(|it| it.kind() == "decorator");
                for decorator in decorators.take(32) {
                    *value = at(
                        decorator,
                        Kind::Call(self.first(decorator)?, vec![Argument::positional(*value)]),
                    );
                }
                Kind::Assign(name, value)
            }
            "function_definition" => Kind::Assign(
                field("name")?,
                Box::new(at(node, self.function(node, *field("body")?))),
            ),
            "class_definition" => {
                let bases = node.child_by_field_name("superclasses").map(|it| self.all(it));
                let class = Kind::Class(bases.unwrap_or_default(), field("body")?);
                Kind::Assign(field("name")?, Box::new(at(node, class)))
            }
            _ => return self.value(node),
        })
    }

    fn value(&self, node: Node) -> Option<Kind> {
        let field = |name| self.field(node, name);
        let symbol = || node.child_by_field_name("operator").map_or("", |it| self.0.text(it));
        Some(match node.kind() {
            "identifier" => Kind::Name(self.0.name(node)),
            "integer" | "float" => number(self.0.text(node)),
            "true" | "false" => Kind::Bool(node.kind() == "true"),
            "none" => Kind::Nothing,
            "string" => Kind::Text(self.string(node)),
            "concatenated_string" => {
                Kind::Text(children(node).into_iter().flat_map(|it| self.string(it)).collect())
            }
            "parenthesized_expression" | "type" | "await" => self.first(node)?.kind,
            "attribute" => {
                Kind::Member(field("object")?, self.0.name(node.child_by_field_name("attribute")?))
            }
            "call" => Kind::Call(
                field("function")?,
                self.arguments(node.child_by_field_name("arguments")?)?,
            ),
            "subscript" => {
                let indices = children(node).into_iter().skip(1).map(|it| self.expr(it));
                Kind::Index(field("value")?, indices.collect())
            }
            "slice" => {
                let parts: Vec<Node> = node.children(&mut node.walk()).collect();
                let bound = |nodes: &[Node]| nodes.first().map(|it| Box::new(self.expr(*it)));
                match parts.split(|part| part.kind() == ":").collect::<Vec<_>>()[..] {
                    [start, end] => Kind::Slice(bound(start), bound(end)),
                    _ => Kind::Other(self.all(node)),
                }
            }
            "tuple" | "expression_list" | "pattern_list" | "tuple_pattern" | "list_pattern" => {
                Kind::Tuple(self.all(node))
            }
            "list" => Kind::List(self.all(node)),
            "list_splat" | "list_splat_pattern" => Kind::Splat(self.first(node)?),
            "dictionary" => {
                let entry = |it: Node| match self.field(it, "key") {
                    Some(key) => Some((Some(*key), *self.field(it, "value")?)),
                    None => Some((None, *self.first(it)?)),
                };
                Kind::Record(children(node).into_iter().map(entry).collect::<Option<_>>()?)
            }
            "binary_operator" => Kind::Operator(
                operator(symbol()).unwrap_or_default(),
                field("left")?,
                field("right")?,
            ),
            "unary_operator" => {
                let base = Box::new(at(node, Kind::Int(if symbol() == "~" { -1 } else { 0 })));
                Kind::Operator(if symbol() == "+" { "+" } else { "-" }, base, field("argument")?)
            }
            "boolean_operator" if symbol() == "and" => Kind::And(field("left")?, field("right")?),
            "boolean_operator" => Kind::Or(field("left")?, field("right")?),
            "not_operator" => Kind::Not(field("argument")?),
            "comparison_operator" => {
                let (operands, mut cursor) = (children(node), node.walk());
                let symbols = node.children_by_field_name("operators", &mut cursor);
                let comparisons = operands.windows(2).zip(symbols).map(|(pair, symbol)| {
                    let [a, b] = [pair[0], pair[1]].map(|it| Box::new(self.expr(it)));
                    at(node, Kind::Operator(operator(symbol.kind()).unwrap_or_default(), a, b))
                });
                all_of(node, comparisons.collect())?
            }
            "conditional_expression" => {
                let [then, test, otherwise] =
                    <[Expr; 3]>::try_from(self.all(node)).ok()?.map(Box::new);
                Kind::If(test, then, otherwise)
            }
            "lambda" => self.function(node, at(node, Kind::Return(field("body")?))),
            "list_comprehension" | "generator_expression" => {
                let mut body = at(node, Kind::Yield(field("body")?));
                for clause in children(node).into_iter().skip(1).rev().take(16) {
                    let nested = match self.field(clause, "left") {
                        Some(target) => {
                            Kind::For(target, self.field(clause, "right")?, Box::new(body))
                        }
                        None => chain(clause, vec![(*self.first(clause)?, body)], None)?,
                    };
                    body = at(clause, nested);
                }
                Kind::Comprehension(Box::new(body))
            }
            // Their variables are their own.
            "dictionary_comprehension" | "set_comprehension" => Kind::Other(Vec::new()),
            _ => Kind::Other(self.all(node)),
        })
    }

    fn import(&self, node: Node) -> Option<Kind> {
        let module = node.child_by_field_name("module_name").map(|it| self.0.text(it));
        let mut bindings = Vec::new();
        for item in children(node).into_iter().skip(usize::from(module.is_some())) {
            let path = self.0.text(item.child_by_field_name("name").unwrap_or(item));
            let alias = item.child_by_field_name("alias").map(|it| self.0.text(it));
            let import = |path: &str| Box::new(at(item, Kind::Import(path.into())));
            let (name, value) = match (module, alias) {
                (Some(module), _) if path == "*" => return Some(Kind::ImportAll(module.into())),
                (Some(module), _) => (
                    alias.unwrap_or(path),
                    Box::new(at(item, Kind::Member(import(module), path.into()))),
                ),
                (None, Some(alias)) => (alias, import(path)),
                (None, None) => {
                    let package = path.split('.').next()?;
                    (package, import(package))
                }
            };
            bindings
                .push(at(item, Kind::Assign(Box::new(at(item, Kind::Name(name.into()))), value)));
        }
        Some(Kind::Block(bindings))
    }

    fn arguments(&self, node: Node) -> Option<Vec<Argument>> {
        if node.kind() != "argument_list" {
            return Some(vec![Argument::positional(self.expr(node))]);
        }
        let argument = |it: Node| {
            Some(match it.kind() {
                "keyword_argument" => Argument {
                    role: Role::Keyword(self.0.name(it.child_by_field_name("name")?)),
                    value: *self.field(it, "value")?,
                },
                "dictionary_splat" => Argument { role: Role::Keywords, value: *self.first(it)? },
                _ => Argument::positional(self.expr(it)),
            })
        };
        children(node).into_iter().map(argument).collect()
    }

    fn function(&self, node: Node, body: Expr) -> Kind {
        let mut parameters = Vec::new();
        let mut passing = Passing::Positional;
        for item in node.child_by_field_name("parameters").map(children).unwrap_or_default() {
            let inner = match item.kind() {
                "positional_separator" => continue,
                "keyword_separator" => {
                    passing = Passing::Keyword;
                    continue;
                }
                "typed_parameter" => item.named_child(0).unwrap_or(item),
                _ => item.child_by_field_name("name").unwrap_or(item),
            };
            let own = match inner.kind() {
                "list_splat_pattern" => Passing::Rest,
                "dictionary_splat_pattern" => Passing::Keywords,
                _ => passing,
            };
            if own == Passing::Rest {
                passing = Passing::Keyword;
            }
            parameters.push(Parameter {
                target: self.expr(inner.named_child(0).unwrap_or(inner)),
                annotation: self.field(item, "type").map(|it| *it),
                default: self.field(item, "value").map(|it| *it),
                passing: own,
            });
        }
        let name = node.child_by_field_name("name");
        Kind::Function(Rc::new(Function {
            name: name.map_or("lambda".into(), |name| self.0.name(name)),
            name_span: span(name.unwrap_or(node)),
            span: span(node),
            parameters,
            body,
        }))
    }

    fn string(&self, node: Node) -> Vec<Segment> {
        let prefix = node.child(0).map_or("", |start| self.0.text(start)).to_ascii_lowercase();
        let marks: &[char] = match (prefix.contains('r'), prefix.contains('f')) {
            (true, true) => &['{', '}'],
            (true, false) => &[],
            (false, true) => &['\\', '{', '}'],
            (false, false) => &['\\'],
        };
        let mut segments = Vec::new();
        for part in children(node) {
            if part.kind() == "string_content" {
                unescape(self.0.text(part), part.start_byte(), marks, &mut segments);
            } else if let Some(value) = self.field(part, "expression") {
                let format =
                    part.child_by_field_name("format_specifier").map_or("", |it| self.0.text(it));
                segments.push(Segment::Field(*value, format.trim_start_matches(':').to_owned()));
            }
        }
        segments
    }
}
