//! Declarations.

use tree_sitter::Node;

use super::types::{Declarator, as_argument};
use super::{Lower, child_of_kind, children};
use crate::cpp::syntax::ast::*;
use crate::cpp::syntax::body::Deferred;
use crate::cpp::syntax::declarations;

/// A function with no parameters, result or body.
pub fn blank_function(name: Path, at: TokenRange) -> Function {
    Function {
        name,
        kind: FunctionKind::Plain,
        templates: Vec::new(),
        specifiers: Specifiers::default(),
        result: Type::Builtin(Builtin::Void),
        parameters: Vec::new(),
        is_variadic: false,
        is_const: false,
        wants_rvalue: false,
        initializers: Vec::new(),
        body: Body::None,
        at,
    }
}

impl Lower<'_> {
    pub(super) fn item(
        &mut self,
        node: Node,
        mut templates: Vec<TemplateHead>,
        items: &mut Vec<Item>,
    ) {
        match node.kind() {
            "template_declaration" => {
                templates.extend(
                    node.child_by_field_name("parameters").map(|list| self.template_head(list)),
                );
                let first = items.len();
                if let Some(inner) = children(node).pop() {
                    self.nested(|lower| lower.item(inner, templates, items));
                }
                if child_of_kind(node, "requires_clause").is_some() {
                    items[first..].iter_mut().for_each(constrain);
                }
            }
            "function_definition" | "declaration" | "field_declaration" | "type_definition" => {
                self.declaration(node, templates, items);
            }
            "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" => {
                self.define_type(node, templates, true, items);
            }
            "alias_declaration" => {
                let name = node
                    .child_by_field_name("name")
                    .map(|name| self.name(name))
                    .unwrap_or_default();
                let written = node.child_by_field_name("type");
                let ty = written.map_or(Type::Unknown, |written| self.type_descriptor(written));
                items.push(Item::Alias(Box::new(Alias { name, template: templates.pop(), ty })));
            }
            "namespace_alias_definition" => {
                let range = self.range(node);
                let names = range.indices().filter(|at| self.tokens.is_identifier(*at));
                let mut segments =
                    names.map(|at| Segment { name: self.tokens.all()[at].text, arguments: None });
                if let (Some(alias), Some(last)) = (segments.next(), segments.next_back()) {
                    let path =
                        Path { root: Root::Here, qualifiers: segments.collect(), last, at: range };
                    items.push(Item::NamespaceAlias(alias.name, path));
                }
            }
            "using_declaration" if let Some(name) = node.named_child(0) => {
                let mut path = self.path(name);
                if self.class.is_some()
                    && path.qualifiers.last().is_some_and(|it| it.name == path.last.name)
                {
                    path.last.name = special::CONSTRUCTOR.into();
                }
                let is_directive =
                    matches!(self.tokens.text(self.position(node) + 1), "namespace" | "enum");
                items.push(if is_directive {
                    Item::UsingNamespace(path)
                } else {
                    Item::Using(path)
                });
            }
            _ => {}
        }
    }

    /// `is_alone`: no declarator follows.
    fn define_type(
        &mut self,
        node: Node,
        templates: Vec<TemplateHead>,
        is_alone: bool,
        items: &mut Vec<Item>,
    ) {
        let body = node.child_by_field_name("body");
        if body.is_none() && !is_alone {
            return;
        }
        let name = self.class_name(node);
        let inside = body.and_then(|body| self.left_out(body));
        if node.kind() == "enum_specifier" {
            let base = node.child_by_field_name("base").map(|base| self.type_specifier(base));
            let is_scoped = matches!(self.tokens.text(self.position(node) + 1), "class" | "struct");
            let enumerators =
                inside.and_then(|inside| self.enumerators(inside)).unwrap_or_default();
            return items.push(Item::Enum(Box::new(Enum { name, is_scoped, base, enumerators })));
        }
        let specifiers = self.specifiers(node.start_byte(), node.end_byte());
        if specifiers.flags.contains(Flags::FRIEND) {
            return;
        }
        let clause = child_of_kind(node, "base_class_clause");
        let bases = clause
            .iter()
            .flat_map(|clause| children(*clause))
            .filter(|it| it.kind() != "access_specifier");
        let bases = bases.map(|base| {
            let (ty, at) = (Argument::Type(self.type_specifier(base)), self.range(base));
            if self.tokens.text(at.end as usize) == "..." {
                Argument::Expansion(Box::new(ty), at)
            } else {
                ty
            }
        });
        let bases = bases.collect();
        let members = inside
            .map(|it| declarations::of_class(self.tokens, it, name.last.name, self.depth + 1));
        items.push(Item::Record(Box::new(Record {
            is_anonymous: is_alone && node.child_by_field_name("name").is_none(),
            name,
            templates,
            has_virtual_base: specifiers.flags.contains(Flags::VIRTUAL),
            specifiers,
            is_union: node.kind() == "union_specifier",
            bases,
            members,
        })));
    }

    fn enumerators(&self, inside: TokenRange) -> Option<Vec<(Name, Option<Expr>)>> {
        let words = ("enum { x ,", "} ;");
        self.apart(words, inside, "enumerator_list", |lower, list| {
            let each = children(list).into_iter().skip(1).map(|node| {
                (
                    lower.name(node),
                    node.child_by_field_name("value").map(|value| lower.expression(value)),
                )
            });
            each.collect()
        })
    }

    fn declaration(&mut self, node: Node, templates: Vec<TemplateHead>, items: &mut Vec<Item>) {
        let declarators: Vec<Node> =
            node.children_by_field_name("declarator", &mut node.walk()).collect();
        let first = items.len();
        if let Some(specifier) = node.child_by_field_name("type")
            && specifier.kind().ends_with("_specifier")
            && crate::cpp::syntax::keywords::is_class_key(self.text(specifier))
        {
            let is_alone = declarators.is_empty();
            self.define_type(
                specifier,
                if is_alone { templates.clone() } else { Vec::new() },
                is_alone,
                items,
            );
        }
        let mut base = self.specified_type(node);
        // `typedef struct { ... } Name;` names the class.
        if let ("type_definition", Some(name), Some(Item::Record(record))) =
            (node.kind(), declarators.first(), items.get_mut(first))
            && name.kind() == "type_identifier"
            && record.name.last.name.starts_with('(')
        {
            record.name = self.path(*name);
            base = Type::Named(Box::new(record.name.clone()));
        }
        let leading =
            declarators.first().map(|first| self.specifiers(node.start_byte(), first.start_byte()));
        for written in declarators {
            let inner = if written.kind() == "init_declarator" {
                written.child_by_field_name("declarator")
            } else {
                Some(written)
            };
            let declarator = self.declarator(inner, base.clone());
            let Some(core) = declarator.core else { continue };
            let mut specifiers = leading.clone().unwrap_or_default();
            let end = inner.unwrap_or(written).end_byte();
            self.add_specifiers(&mut specifiers, written.start_byte(), core.start_byte());
            self.add_specifiers(&mut specifiers, end, end);
            if node.kind() == "type_definition" {
                let (name, ty) = (self.name(core), declarator.ty);
                if !matches!(&ty, Type::Named(path) | Type::Elaborated(path) if path.last.name == name && !path.is_qualified() && path.last.arguments.is_none())
                {
                    items.push(Item::Alias(Box::new(Alias { name, template: None, ty })));
                }
            } else if declarator.function.is_some() || conversion(core).is_some() {
                let function = Function {
                    templates: templates.clone(),
                    specifiers,
                    ..self.function(node, declarator)
                };
                items.extend(
                    self.as_variable(&function).map(|variable| Item::Variable(Box::new(variable))),
                );
                let mut item = Item::Function(Box::new(function));
                if child_of_kind(written, "requires_clause").is_some() {
                    constrain(&mut item);
                }
                items.push(item);
            } else {
                let initializer = self.initializer_of(node, written);
                let is_bit_field =
                    written.next_named_sibling().is_some_and(|it| it.kind() == "bitfield_clause");
                let variable = self.variable(core, declarator.ty, initializer);
                let variable = Variable {
                    templates: templates.clone(),
                    specifiers,
                    is_bit_field,
                    at: self.range(node),
                    ..variable
                };
                items.push(Item::Variable(Box::new(variable)));
            }
        }
    }

    pub(super) fn variable(&mut self, core: Node, ty: Type, initializer: Initializer) -> Variable {
        let (name, bindings) = if core.kind() == "structured_binding_declarator" {
            let bindings = children(core).into_iter().map(|name| self.name(name)).collect();
            (Path::plain("(bindings)".into(), self.range(core)), bindings)
        } else {
            (self.path(core), Vec::new())
        };
        Variable {
            name,
            bindings,
            templates: Vec::new(),
            specifiers: Specifiers::default(),
            ty,
            initializer,
            is_bit_field: false,
            may_be_function: false,
            at: self.range(core),
        }
    }

    fn initializer_of(&mut self, declaration: Node, declarator: Node) -> Initializer {
        let following = || {
            let next = declarator.next_sibling()?;
            match next.kind() {
                "=" => next.next_sibling(),
                "initializer_list" => Some(next),
                _ => None,
            }
        };
        let is_own = declarator.kind() == "init_declarator";
        let value = if is_own { declarator.child_by_field_name("value") } else { following() };
        self.initializer(value.or_else(|| declaration.child_by_field_name("value")))
    }

    pub(super) fn initializer(&mut self, value: Option<Node>) -> Initializer {
        match value {
            None => Initializer::None,
            Some(list) if list.kind() == "argument_list" => {
                Initializer::Direct(self.expressions(list))
            }
            Some(list) if list.kind() == "initializer_list" => {
                Initializer::List(self.expression(list))
            }
            Some(value) => Initializer::Copy(self.expression(value)),
        }
    }

    /// `dim3 block(width, height);` is spelt like the declaration of a function.
    fn as_variable(&self, function: &Function) -> Option<Variable> {
        let is_plain = self.class.is_none()
            && function.templates.is_empty()
            && matches!(function.body, Body::None);
        if !is_plain
            || function.parameters.is_empty()
            || matches!(function.result, Type::Builtin(Builtin::Void))
        {
            return None;
        }
        Some(Variable {
            name: function.name.clone(),
            bindings: Vec::new(),
            templates: Vec::new(),
            specifiers: function.specifiers.clone(),
            ty: function.result.clone(),
            initializer: Initializer::Direct(
                function.parameters.iter().map(as_argument).collect::<Option<_>>()?,
            ),
            is_bit_field: false,
            may_be_function: true,
            at: function.at,
        })
    }

    fn function(&mut self, node: Node, declarator: Declarator) -> Function {
        let core = declarator.core.unwrap_or(node);
        let mut name = self.path(core);
        let declarator = match conversion(core) {
            Some(cast) => {
                let to = self.specified_type(cast);
                self.declarator(cast.child_by_field_name("declarator"), to)
            }
            None => declarator,
        };
        let class = name.qualifiers.last().map(|class| class.name).or(self.class);
        let kind = match name.last.name.as_str() {
            special::DESTRUCTOR => FunctionKind::Destructor,
            special::CONVERSION => FunctionKind::Conversion,
            _ if class == Some(name.last.name)
                && (self.class.is_some() || node.child_by_field_name("type").is_none()) =>
            {
                name.last = Segment { name: special::CONSTRUCTOR.into(), arguments: None };
                FunctionKind::Constructor
            }
            _ => FunctionKind::Plain,
        };
        let mut function = Function { kind, ..blank_function(name, self.range(node)) };
        if let Type::Function(result, parameters) = declarator.ty {
            function.parameters = parameters;
            if matches!(kind, FunctionKind::Plain | FunctionKind::Conversion) {
                function.result = *result;
            }
        }
        // `TEST(suite, name) { ... }`, with a macro that is not defined.
        if kind == FunctionKind::Plain && node.child_by_field_name("type").is_none() {
            function.parameters.clear();
            function.name.last.name = format!("{}(...)", function.name.last.name).into();
        }
        if let Some(signature) = declarator.function {
            let list = signature.child_by_field_name("parameters");
            function.is_variadic = list.is_some_and(|list| super::has_token(list, "..."));
            for qualifier in children(signature) {
                function.is_const |=
                    qualifier.kind() == "type_qualifier" && self.text(qualifier) == "const";
                function.wants_rvalue |=
                    qualifier.kind() == "ref_qualifier" && self.text(qualifier) == "&&";
            }
        }
        for member in
            child_of_kind(node, "field_initializer_list").iter().flat_map(|list| children(*list))
        {
            if let [name, value] = children(member)[..] {
                function.initializers.push((self.path(name), self.initializer(Some(value))));
            }
        }
        function.body = self.function_body(node);
        function
    }

    fn function_body(&mut self, node: Node) -> Body {
        let body =
            node.child_by_field_name("body").or_else(|| child_of_kind(node, "try_statement"));
        let body = body.map(|body| body.child_by_field_name("body").unwrap_or(body));
        match body {
            Some(body) => match self.left_out(body) {
                Some(inside) => Body::Deferred(Deferred::new(vec![inside])),
                None => Body::Parsed(self.sequence(body)),
            },
            None if child_of_kind(node, "default_method_clause").is_some() => Body::Defaulted,
            None if child_of_kind(node, "delete_method_clause").is_some() => Body::Deleted,
            None => Body::None,
        }
    }
}

/// The `operator T` at the end of a name.
fn conversion(mut name: Node) -> Option<Node> {
    while name.kind() == "qualified_identifier" {
        name = children(name).pop()?;
    }
    (name.kind() == "operator_cast").then_some(name)
}

fn constrain(item: &mut Item) {
    match item {
        Item::Function(function) => function.specifiers.flags |= Flags::CONSTRAINED,
        Item::Record(record) => record.specifiers.flags |= Flags::CONSTRAINED,
        _ => {}
    }
}
