//! Types, declarators and qualified names.

use std::sync::Arc;

use tree_sitter::Node;

use super::{Fields, Lower, child_of_kind, named_children};
use crate::cuda::ir::*;

/// What a declarator says.
pub struct Declared<'t> {
    /// For a function, its result.
    pub ty: Type,
    pub name: Option<Node<'t>>,
    /// The declarator with the parameters, if it declares a function.
    pub function: Option<Node<'t>>,
    pub is_pack: bool,
}

/// The sizes are those of 64-bit Linux.
fn primitive(spelling: &str) -> Option<Type> {
    let int = |bytes, is_signed| Some(Type::Int { bytes, is_signed });
    let has = |word| spelling.split_whitespace().any(|part| part == word);
    let fixed = spelling
        .trim_start_matches('u')
        .strip_prefix("int")
        .and_then(|rest| rest.strip_suffix("_t"));
    match spelling {
        "void" => Some(Type::Void),
        "bool" => Some(Type::Bool),
        "float" => Some(Type::Float { bytes: 4 }),
        "size_t" | "uintptr_t" => int(8, false),
        "ssize_t" | "ptrdiff_t" | "intptr_t" => int(8, true),
        _ if fixed.is_some() => int(fixed?.parse::<u8>().ok()? / 8, !spelling.starts_with('u')),
        _ if has("double") => Some(Type::Float { bytes: if has("long") { 16 } else { 8 } }),
        _ if has("char") => int(1, !has("unsigned")),
        _ if has("short") => int(2, !has("unsigned")),
        _ if has("long") => int(8, !has("unsigned")),
        _ if has("int") || has("unsigned") || has("signed") => int(4, !has("unsigned")),
        _ => None,
    }
}

impl Lower<'_> {
    pub(super) fn type_field(&mut self, node: Node) -> Option<Box<Type>> {
        Some(Box::new(self.ty(node.child_named("type")?, &mut Vec::new())))
    }

    /// The type that a declaration starts with. What it defines on the way goes to `items`.
    pub(super) fn base_type(&mut self, node: Node, items: &mut Vec<Item>) -> Type {
        let ty = node.child_named("type").map_or(Type::Void, |ty| self.ty(ty, items));
        self.qualified(node, ty, "const")
    }

    pub(super) fn qualified(&self, node: Node, ty: Type, word: &str) -> Type {
        let mut cursor = node.walk();
        let mut words = node.children(&mut cursor).filter(|child| child.kind() == "type_qualifier");
        if words.any(|child| self.text(child) == word) { Type::Const(Box::new(ty)) } else { ty }
    }

    pub(super) fn ty(&mut self, node: Node, items: &mut Vec<Item>) -> Type {
        self.nested(|lower| lower.try_type(node, items)).unwrap_or(Type::Unknown)
    }

    fn try_type(&mut self, node: Node, items: &mut Vec<Item>) -> Option<Type> {
        let has_body = node.child_named("body").is_some();
        Some(match node.kind() {
            "primitive_type" | "sized_type_specifier" => primitive(self.text(node))?,
            "placeholder_type_specifier" if self.text(node).starts_with("decltype") => {
                Type::Reference { to: Box::new(Type::Auto), is_rvalue: false }
            }
            "placeholder_type_specifier" | "auto" => Type::Auto,
            "dependent_type" => self.ty(node.named_child(0)?, items),
            "decltype" => Type::Of(Box::new(self.expression(node.named_child(0)?))),
            "type_descriptor" => {
                let base = self.base_type(node, items);
                let declared = self.declarator(node.child_named("declarator"), base);
                if declared.function.is_some() { Type::Function } else { declared.ty }
            }
            "enum_specifier" if has_body => self.enumeration(node, items),
            "struct_specifier" | "class_specifier" | "union_specifier" if has_body => {
                let record = Arc::new(self.record(node)?);
                let ty = Type::Record(record.clone());
                if !record.head.name.is_empty() {
                    items.push(Item::Alias(Arc::new(Alias {
                        head: record.head.clone(),
                        ty: ty.clone(),
                    })));
                }
                ty
            }
            "enum_specifier" | "struct_specifier" | "class_specifier" | "union_specifier" => {
                self.ty(node.child_named("name")?, items)
            }
            _ => {
                let path = self.path(node)?;
                let built_in = path.last.name.ends_with("_t").then(|| primitive(&path.last.name));
                let is_reference = self.references.contains(&path.last.name)
                    || matches!(&*path.last.name, "reference" | "const_reference");
                let ty = built_in.flatten().unwrap_or_else(|| Type::Named(Box::new(path)));
                if is_reference {
                    Type::Reference { to: Box::new(ty), is_rvalue: false }
                } else {
                    ty
                }
            }
        })
    }

    pub(super) fn declarator<'t>(
        &mut self,
        mut next: Option<Node<'t>>,
        base: Type,
    ) -> Declared<'t> {
        let mut declared = Declared { ty: base, name: None, function: None, is_pack: false };
        for _ in 0..super::MAX_DEPTH {
            let Some(node) = next else { break };
            next = node.child_named("declarator");
            let kind = node.kind().trim_start_matches("abstract_");
            let is_indirect = matches!(kind, "pointer_declarator" | "reference_declarator");
            if is_indirect && declared.function.take().is_some() {
                declared.ty = Type::Function;
            }
            let inner = declared.ty;
            declared.ty = match kind {
                "pointer_declarator" => {
                    self.qualified(node, Type::Pointer(Box::new(inner)), "const")
                }
                "reference_declarator" => {
                    next = node.named_child(0);
                    Type::Reference {
                        to: Box::new(inner),
                        is_rvalue: self.text(node).starts_with("&&"),
                    }
                }
                "array_declarator" => {
                    Type::Array(Box::new(inner), self.field(node, "size").map(Box::new))
                }
                "function_declarator" => {
                    declared.function = Some(node);
                    inner
                }
                "init_declarator" => inner,
                "parenthesized_declarator" | "attributed_declarator" | "variadic_declarator" => {
                    declared.is_pack |= kind == "variadic_declarator";
                    next = node.named_child(0);
                    inner
                }
                _ => {
                    (declared.name, next) = (Some(node), None);
                    inner
                }
            };
        }
        declared
    }

    pub(super) fn path(&mut self, mut node: Node) -> Option<Path> {
        let mut qualifiers = Vec::new();
        while node.kind() == "qualified_identifier" {
            qualifiers.push(match node.child_named("scope") {
                Some(scope) => self.segment(scope)?,
                None => Segment { name: Name::new(""), arguments: None },
            });
            node = node.child_named("name")?;
        }
        Some(Path { qualifiers, last: self.segment(node)? })
    }

    fn segment(&mut self, node: Node) -> Option<Segment> {
        let name = match node.kind() {
            "dependent_name" => return self.segment(node.named_child(0)?),
            "template_type" | "template_function" | "template_method" => {
                let list = named_children(node.child_named("arguments")?);
                let arguments = list.into_iter().map(|node| self.template_argument(node)).collect();
                let name = self.name(node.child_named("name")?);
                return Some(Segment { name, arguments: Some(arguments) });
            }
            "operator_name" | "destructor_name" => Name::new(&self.text(node).replace(' ', "")),
            "operator_cast" => Name::new("operator"),
            kind if kind.ends_with("identifier") || kind == "primitive_type" => self.name(node),
            _ => return None,
        };
        Some(Segment { name, arguments: None })
    }

    fn template_argument(&mut self, node: Node) -> Argument {
        match node.kind() {
            "type_descriptor" => Argument::Type(self.ty(node, &mut Vec::new())),
            _ => Argument::Value(self.expression(node)),
        }
    }

    pub(super) fn template_parameters(&mut self, list: Node) -> Vec<TemplateParameter> {
        let each = named_children(list).into_iter().map(|node| {
            if node.kind().contains("type_parameter") || node.kind().starts_with("template") {
                let name = child_of_kind(node, "type_identifier").map(|name| self.name(name));
                let default = node.child_named("default_type");
                let default = default.map(|ty| Argument::Type(self.ty(ty, &mut Vec::new())));
                TemplateParameter { name: name.unwrap_or_default(), ty: None, default }
            } else {
                let Parameter { name, ty, default, .. } = self.parameter(node);
                TemplateParameter { name, ty: Some(ty), default: default.map(Argument::Value) }
            }
        });
        each.collect()
    }

    pub(super) fn parameter(&mut self, node: Node) -> Parameter {
        let base = self.base_type(node, &mut Vec::new());
        let declared = self.declarator(node.child_named("declarator"), base);
        let ty = match declared.ty {
            _ if declared.function.is_some() => Type::Pointer(Box::new(Type::Function)),
            Type::Array(element, _) => Type::Pointer(element),
            other => other,
        };
        Parameter {
            name: declared.name.map(|name| self.name(name)).unwrap_or_default(),
            ty,
            default: self.field(node, "default_value"),
            is_pack: declared.is_pack,
        }
    }
}
