//! Declarations.

use std::mem::take;
use std::sync::Arc;

use tree_sitter::Node;

use super::types::Declared;
use super::{Fields, Lower, SNIPPET, child_of_kind, fields, named_children};
use crate::cuda::ir::*;
use crate::source::Span;

impl Lower<'_> {
    /// Statements outside any function, as in a forum post, become a function of their own.
    pub(super) fn file(&mut self, root: Node) {
        let (mut items, mut loose) = (Vec::new(), Vec::new());
        let mut first_statement = None;
        for node in if root.is_error() { vec![root] } else { named_children(root) } {
            if node.kind().ends_with("_statement") || node.kind() == "for_range_loop" {
                first_statement = first_statement.or(node.named_child(0).map(|it| self.span(it)));
                self.statement(node, &mut loose);
                continue;
            }
            let known = items.len();
            self.item(node, false, &mut items);
            let is_host_variable = |item: &&Item| {
                let on_device = [Qualifier::Device, Qualifier::Constant, Qualifier::Managed];
                matches!(item, Item::Variable(_))
                    && !on_device.iter().any(|it| item.head().qualifiers.has(*it))
            };
            loose
                .extend(items[known..].iter().filter(is_host_variable).cloned().map(Stmt::Declare));
        }
        // Where the parser lost its way, loose statements are pieces of some function.
        if let Some(span) = first_statement.filter(|_| !root.is_error()) {
            items.push(Item::Function(Arc::new(Function {
                head: self.head(Name::new(SNIPPET), span, Qualifiers::default()),
                result: Type::Void,
                parameters: Vec::new(),
                takes_more: false,
                initializers: Vec::new(),
                body: Some(loose),
                mentions: self.mentions(self.span(root)),
                has_launch: self.has_launch,
            })));
        }
        self.part.items.append(&mut items);
    }

    pub(super) fn item(&mut self, node: Node, is_local: bool, items: &mut Vec<Item>) {
        self.nested(|lower| lower.try_item(node, is_local, items));
    }

    fn try_item(&mut self, node: Node, is_local: bool, items: &mut Vec<Item>) -> Option<()> {
        match node.kind() {
            "function_definition" | "declaration" | "field_declaration" | "type_definition" => {
                self.declaration(node, is_local, items);
            }
            "template_declaration" => {
                let list = node.child_named("parameters")?;
                let parameters = self.template_parameters(list);
                self.template.extend(parameters);
                self.item(*named_children(node).last()?, is_local, items);
                self.template.clear();
            }
            "alias_declaration" => {
                let (name, template) = (node.child_named("name")?, take(&mut self.template));
                let text = self.name(name);
                let head =
                    Head { template, ..self.head(text, self.span(name), Qualifiers::default()) };
                let ty = self.ty(node.child_named("type")?, items);
                items.push(self.alias(head, ty));
            }
            "namespace_definition" => {
                let outer = self.scope.len();
                let name = node.child_named("name").map_or("", |name| self.text(name));
                self.scope.extend(name.split("::").map(|part| Name::new(part.trim())));
                node.child_named("body").inspect(|body| self.item(*body, false, items));
                self.scope.truncate(outer);
            }
            "namespace_alias_definition" => {
                let name = self.name(node.child_named("name")?);
                let target = self.text(node).rsplit([':', '=']).next()?.trim_matches([' ', ';']);
                let ty = Type::Named(Box::new(Path::plain(Name::new(target))));
                let head = self.head(name, self.span(node), Qualifiers::default());
                self.part.items.push(Item::Alias(Arc::new(Alias { head, ty })));
            }
            "linkage_specification" => {
                let (body, known) = (node.child_named("body")?, items.len());
                self.item(body, is_local, items);
                for item in items[known..].iter_mut().filter(|_| body.kind() == "declaration") {
                    if let Item::Variable(variable) = item {
                        Arc::get_mut(variable)?.head.qualifiers.add(Qualifier::Extern);
                    }
                }
            }
            "ERROR" | "declaration_list" => {
                let (span, text) = (self.span(node), self.text(node));
                if node.is_error()
                    && (text.contains("<<<") || text.contains("cudaM") || text.contains("cudaF"))
                {
                    self.part.unread.push((Name::new(SNIPPET), self.source.locate(span)));
                }
                let is_whole = |child: &Node| !node.is_error() || child.kind() != "declaration";
                named_children(node)
                    .into_iter()
                    .filter(is_whole)
                    .for_each(|it| self.item(it, false, items));
            }
            kind if kind.ends_with("_specifier") => drop(self.ty(node, items)),
            _ => {}
        }
        Some(())
    }

    fn declaration(&mut self, node: Node, is_local: bool, items: &mut Vec<Item>) {
        let base = self.base_type(node, items);
        let template = take(&mut self.template);
        let declarators = fields(node, "declarator");
        let first = declarators.first().map(|it| match it.kind() {
            "init_declarator" => {
                it.child_named("value").map_or(self.span(*it).end, |value| self.span(value).start)
            }
            _ => self.span(*it).end,
        });
        let qualifiers = self.qualifiers(node, first.unwrap_or(self.span(node).end));
        if let (Type::Record(record), None) = (&base, first)
            && record.head.name.is_empty()
        {
            let head = record.head.clone();
            let member = Variable {
                head,
                ty: base.clone(),
                initializer: Initializer::None,
                is_bit_field: false,
            };
            items.push(Item::Variable(Arc::new(member)));
        }
        for declarator in declarators {
            let declared = self.declarator(Some(declarator), base.clone());
            let Some(name) = declared.name else { continue };
            let Some(path) = self.path(name) else { continue };
            let mut head = self.head(path.last.name, self.span(name), qualifiers.clone());
            head.is_qualified = !path.qualifiers.is_empty();
            let outer = path.qualifiers.into_iter().map(|segment| segment.name);
            head.scope.extend(outer.filter(|name| !name.is_empty()));
            (head.template, head.specializes) = (template.clone(), path.last.arguments);
            items.extend(self.entity(node, declarator, declared, head, is_local));
        }
    }

    fn entity(
        &mut self,
        node: Node,
        declarator: Node,
        declared: Declared,
        head: Head,
        is_local: bool,
    ) -> Option<Item> {
        let Declared { ty, name, function, .. } = declared;
        if node.kind() == "type_definition" {
            let ty = if function.is_some() { Type::Function } else { ty };
            return Some(self.alias(head, ty));
        }
        if let Some(cast) = name.filter(|name| name.kind() == "operator_cast") {
            let base = self.base_type(cast, &mut Vec::new());
            let declared = self.declarator(cast.child_named("declarator"), base);
            return Some(Item::Function(self.function(head, declared.ty, declared.function, node)));
        }
        let initializer = if let Some(function) = function {
            // The grammar cannot tell `dim3 grid(rows, columns)` from a function's declaration.
            let is_dim3 =
                matches!(ty.unqualified(), Type::Named(path) if &*path.last.name == "dim3");
            let may_be_object =
                node.kind() == "declaration" && (is_local || is_dim3) && !matches!(ty, Type::Void);
            let list = self.span(function.child_named("parameters")?);
            match may_be_object
                .then(|| self.arguments_at(list))
                .flatten()
                .filter(|list| !list.is_empty())
            {
                Some(arguments) => Initializer::Arguments(arguments),
                None if child_of_kind(node, "delete_method_clause").is_some() => return None,
                None => return Some(Item::Function(self.function(head, ty, Some(function), node))),
            }
        } else {
            let follows = declarator
                .next_named_sibling()
                .filter(|next| fields(node, "default_value").contains(next));
            match declarator.child_named("value").or(follows).or(node.child_named("value")) {
                Some(list) if list.kind() == "argument_list" => {
                    Initializer::Arguments(self.expressions(list))
                }
                Some(value) => Initializer::Value(self.expression(value)),
                None => Initializer::None,
            }
        };
        let ty = self.qualified(node, ty, "constexpr");
        let is_bit_field = child_of_kind(node, "bitfield_clause").is_some();
        Some(Item::Variable(Arc::new(Variable { head, ty, initializer, is_bit_field })))
    }

    /// `node` holds the body, if there is one.
    pub(super) fn function(
        &mut self,
        mut head: Head,
        result: Type,
        declarator: Option<Node>,
        node: Node,
    ) -> Arc<Function> {
        let outer = (take(&mut self.has_launch), take(&mut self.is_damaged));
        if declarator.is_some_and(|it| child_of_kind(it, "virtual_specifier").is_some()) {
            head.qualifiers.add(Qualifier::Virtual);
        }
        let list = declarator.and_then(|declarator| declarator.child_named("parameters"));
        let nodes = list.map(named_children).unwrap_or_default();
        let mut parameters: Vec<_> =
            nodes.into_iter().filter(|it| !it.is_error()).map(|it| self.parameter(it)).collect();
        parameters.retain(|parameter| !matches!(parameter.ty, Type::Void));
        let trailing =
            declarator.and_then(|it| child_of_kind(it, "trailing_return_type")?.named_child(0));
        let initializers =
            child_of_kind(node, "field_initializer_list").map(named_children).unwrap_or_default();
        let initializers = initializers.into_iter().filter_map(|it| {
            Some((self.path(it.named_child(0)?)?.last.name, self.expressions(it.named_child(1)?)))
        });
        let initializers = initializers.collect();
        let body = node.child_named("body").map(|body| body.child_named("body").unwrap_or(body));
        let function = Function {
            result: trailing.map_or(result, |ty| self.ty(ty, &mut Vec::new())),
            parameters,
            takes_more: list.is_some_and(|list| child_of_kind(list, "...").is_some()),
            initializers,
            mentions: if body.is_some() { self.mentions(self.span(node)) } else { Vec::new() },
            body: body.map(|body| self.statements(body)),
            has_launch: self.has_launch || (self.is_damaged && self.text(node).contains("<<<")),
            head,
        };
        if self.is_damaged {
            let location = self.source.locate(function.head.span);
            self.part.too_deep.extend(take(&mut self.is_too_deep).then(|| location.clone()));
            self.part.unread.push((function.head.name.clone(), location));
        }
        (self.has_launch, self.is_damaged) = (outer.0 || self.has_launch, outer.1);
        Arc::new(function)
    }

    pub(super) fn record(&mut self, node: Node) -> Option<Record> {
        let (body, template) = (node.child_named("body")?, take(&mut self.template));
        let name = node.child_named("name");
        let last = name.and_then(|name| self.path(name)).unwrap_or(Path::plain(Name::new(""))).last;
        // What stands before the keyword belongs to the variable that is being declared.
        let mut qualifiers = self.qualifiers(name.unwrap_or(body), self.span(body).start);
        let after = self.text.get(self.span(body).end as usize..).unwrap_or_default();
        if let Some(close) = body.child(body.child_count().saturating_sub(1)) {
            let end = self.span(body).end + (after.len() - after.trim_start().len()) as u32;
            let is_laid_out = self.marks.range(self.span(close).end..end).next().is_some();
            if is_laid_out || body.has_error() || self.text(body).contains("no_unique_address") {
                qualifiers.add(Qualifier::Packed);
            }
        }
        let head = self.head(last.name, self.span(name.unwrap_or(body)), qualifiers);
        let bases =
            child_of_kind(node, "base_class_clause").map(named_children).unwrap_or_default();
        let bases = bases.into_iter().filter(|base| base.kind() != "access_specifier");
        let bases = bases.map(|base| self.ty(base, &mut Vec::new())).collect();
        let mut members = Vec::new();
        self.scope.push(head.name.clone());
        named_children(body).into_iter().for_each(|member| self.item(member, false, &mut members));
        self.scope.pop();
        let head = Head { template, specializes: last.arguments, ..head };
        Some(Record { head, is_union: node.kind() == "union_specifier", bases, members })
    }

    /// Its values become constants.
    pub(super) fn enumeration(&mut self, node: Node, items: &mut Vec<Item>) -> Type {
        let base = node.child_named("base").map(|base| self.ty(base, items));
        let name = node.child_named("name").map(|name| (self.name(name), self.span(name)));
        if let Some((name, span)) = name.clone() {
            let head = self.head(name, span, Qualifiers::default());
            items
                .push(Item::Alias(Arc::new(Alias { head, ty: base.clone().unwrap_or(Type::INT) })));
        }
        let int = |value, span: Span| Expr {
            kind: ExprKind::Int { value, bytes: 4, is_signed: true },
            span,
        };
        let (mut anchor, mut distance): (Option<Name>, u64) = (None, 0);
        for value in node.child_named("body").map(named_children).unwrap_or_default() {
            let Some(word) = value.child_named("name") else { continue };
            let (text, span) = (self.name(word), self.span(word));
            let given = self.field(value, "value");
            if given.is_some() {
                (anchor, distance) = (Some(text.clone()), 0);
            }
            let counted = || match &anchor {
                None => int(distance, span),
                Some(anchor) => {
                    let anchor =
                        Expr { kind: ExprKind::Name(Box::new(Path::plain(anchor.clone()))), span };
                    Expr {
                        kind: ExprKind::Binary(
                            Op::Add,
                            Box::new(anchor),
                            Box::new(int(distance, span)),
                        ),
                        span,
                    }
                }
            };
            let mut head = self.head(text, span, Qualifiers::default());
            head.qualifiers.add(Qualifier::Static);
            head.scope.extend(name.as_ref().map(|name| name.0.clone()));
            let ty = Type::Const(Box::new(base.clone().unwrap_or(Type::Auto)));
            let initializer = Initializer::Value(given.unwrap_or_else(counted));
            items.push(Item::Variable(Arc::new(Variable {
                head,
                ty,
                initializer,
                is_bit_field: false,
            })));
            distance += 1;
        }
        base.unwrap_or(Type::INT)
    }
}
