//! Names, types and declarators.

use tree_sitter::Node;

use super::{Lower, child_of_kind, children};
use crate::cpp::syntax::ast::*;
use crate::cpp::syntax::keywords::{is_class_key, is_type_keyword};
use crate::preprocess::spell;
use crate::symbolic::Op;

/// What a declarator makes of the type before it.
pub struct Declarator<'t> {
    pub ty: Type,
    /// The name, or a structured binding.
    pub core: Option<Node<'t>>,
    /// The declarator that holds the parameters, if it is a function that is declared.
    pub function: Option<Node<'t>>,
    pub is_pack: bool,
}

fn builtin(words: &[&str]) -> Builtin {
    let has = |word| words.contains(&word);
    let rank = match words.iter().filter(|word| **word == "long").count() {
        _ if has("char") || has("char8_t") => Rank::Char,
        _ if has("short") || has("char16_t") => Rank::Short,
        0 => Rank::Int,
        1 => Rank::Long,
        _ => Rank::LongLong,
    };
    match words {
        ["void"] => Builtin::Void,
        ["bool" | "_Bool"] => Builtin::Bool,
        ["char"] => Builtin::Char,
        ["float"] => Builtin::Float,
        ["double"] => Builtin::Double,
        _ if has("double") => Builtin::LongDouble,
        _ => Builtin::Integer { rank, is_signed: !has("unsigned") },
    }
}

impl Lower<'_> {
    pub(super) fn path(&mut self, node: Node) -> Path {
        let at = self.range(node);
        let (mut root, mut qualifiers, mut rest) = (Root::Here, Vec::new(), node);
        while rest.kind() == "qualified_identifier" {
            match rest.child_by_field_name("scope") {
                None if qualifiers.is_empty() => root = Root::Global,
                None => {}
                Some(scope) if scope.kind() == "decltype" => {
                    root = Root::Type(Box::new(self.type_specifier(scope)));
                }
                Some(scope) => qualifiers.push(self.segment(scope)),
            }
            let Some(name) = children(rest).pop() else { break };
            rest = name;
        }
        Path { root, qualifiers, last: self.segment(rest), at }
    }

    fn segment(&mut self, node: Node) -> Segment {
        let name = match node.kind() {
            "destructor_name" => special::DESTRUCTOR.into(),
            "operator_cast" => special::CONVERSION.into(),
            "operator_name" => {
                spell(&self.tokens.all()[self.range(node).indices()]).replace(' ', "").into()
            }
            "template_type" | "template_function" | "template_method" => {
                let name = node.child_by_field_name("name").map(|name| self.segment(name).name);
                let arguments =
                    node.child_by_field_name("arguments").map(|list| self.arguments(list));
                return Segment { name: name.unwrap_or_default(), arguments };
            }
            _ => self.name(node),
        };
        Segment { name, arguments: None }
    }

    pub(super) fn arguments(&mut self, list: Node) -> Vec<Argument> {
        let each =
            |lower: &mut Self| children(list).into_iter().map(|it| lower.argument(it)).collect();
        self.nested(each).unwrap_or_else(|| vec![Argument::Type(Type::Unknown)])
    }

    pub(super) fn argument(&mut self, node: Node) -> Argument {
        match node.kind() {
            "parameter_pack_expansion"
                if let Some(pattern) = node.child_by_field_name("pattern") =>
            {
                Argument::Expansion(Box::new(self.argument(pattern)), self.range(pattern))
            }
            "type_descriptor" => {
                let (ty, at) = (self.type_descriptor(node), self.range(node));
                match as_expression(&ty, at) {
                    Some(value) if !matches!(ty, Type::Named(_)) => Argument::Either(ty, value),
                    _ => Argument::Type(ty),
                }
            }
            _ => match self.expression(node) {
                Expr { kind: ExprKind::Name(path), .. } => Argument::Type(Type::Named(path)),
                Expr { kind: ExprKind::Expansion(pattern), .. } => {
                    let at = pattern.at;
                    Argument::Expansion(Box::new(Argument::Value(*pattern)), at)
                }
                value => Argument::Value(value),
            },
        }
    }

    pub(super) fn type_descriptor(&mut self, node: Node) -> Type {
        let base = self.specified_type(node);
        self.declarator(node.child_by_field_name("declarator"), base).ty
    }

    /// The node's `type`, with the qualifiers that stand beside it.
    pub(super) fn specified_type(&mut self, node: Node) -> Type {
        let Some(specifier) = node.child_by_field_name("type") else { return Type::Unknown };
        let ty = self.type_specifier(specifier);
        let ty = self.qualified(ty, node);
        if specifier.kind() == "sized_type_specifier" { self.qualified(ty, specifier) } else { ty }
    }

    pub(super) fn qualified(&self, ty: Type, node: Node) -> Type {
        let mut cursor = node.walk();
        let qualifiers =
            node.named_children(&mut cursor).filter(|it| it.kind() == "type_qualifier");
        qualifiers.filter(|it| !self.is_made(*it)).fold(ty, |ty, qualifier| {
            match self.text(qualifier) {
                "const" => Type::Const(Box::new(ty)),
                _ => Type::Volatile(Box::new(ty)),
            }
        })
    }

    pub(super) fn type_specifier(&mut self, node: Node) -> Type {
        match node.kind() {
            "placeholder_type_specifier" if child_of_kind(node, "decltype").is_some() => {
                Type::DecltypeAuto
            }
            "placeholder_type_specifier" => Type::Auto,
            "decltype" => match node.named_child(0) {
                Some(inner) if inner.kind() != "auto" => {
                    Type::Decltype(Box::new(self.expression(inner)))
                }
                _ => Type::DecltypeAuto,
            },
            "dependent_type" => {
                node.named_child(0).map_or(Type::Unknown, |it| self.type_specifier(it))
            }
            _ if is_class_key(self.text(node)) => {
                let path = Box::new(self.class_name(node));
                if node.child_by_field_name("body").is_some() {
                    Type::Named(path)
                } else {
                    Type::Elaborated(path)
                }
            }
            _ if is_type_keyword(self.text(node)) => {
                let words = self.range(node).indices().map(|at| self.tokens.text(at));
                Type::Builtin(builtin(
                    &words.filter(|word| is_type_keyword(word)).collect::<Vec<_>>(),
                ))
            }
            _ => Type::Named(Box::new(self.path(node))),
        }
    }

    /// An unnamed class is called after its place.
    pub(super) fn class_name(&mut self, node: Node) -> Path {
        if let Some(name) = node.child_by_field_name("name") {
            return self.path(name);
        }
        let at = self.position(node);
        let name = format!("(unnamed {at} {})", self.tokens.all()[at].place.start);
        Path::plain(name.into(), TokenRange::new(at, at + 1))
    }

    pub(super) fn declarator<'t>(
        &mut self,
        mut next: Option<Node<'t>>,
        mut ty: Type,
    ) -> Declarator<'t> {
        let (mut function, mut is_pack, mut levels) = (None, false, 0);
        while let Some(node) = next {
            let kind = node.kind().trim_start_matches("abstract_");
            let inner = node.child_by_field_name("declarator");
            levels += 1;
            if levels > super::MAX_DEPTH {
                ty = Type::Unknown;
            }
            (ty, next) = match kind {
                "pointer_declarator" | "pointer_type_declarator" => {
                    function = None;
                    (self.qualified(Type::Pointer(Box::new(ty)), node), inner)
                }
                "reference_declarator" => {
                    function = None;
                    let is_rvalue = matches!(self.text(node), "&&" | "and");
                    (Type::Reference { to: Box::new(ty), is_rvalue }, node.named_child(0))
                }
                "array_declarator" => {
                    let size = node
                        .child_by_field_name("size")
                        .map(|size| Box::new(self.expression(size)));
                    (Type::Array(Box::new(ty), size), inner)
                }
                "function_declarator" => {
                    function = Some(node);
                    let trailing = child_of_kind(node, "trailing_return_type")
                        .and_then(|it| it.named_child(0));
                    let result = trailing.map_or(ty, |written| self.type_descriptor(written));
                    (Type::Function(Box::new(result), self.parameters(node)), inner)
                }
                "parenthesized_declarator" | "attributed_declarator" => (ty, node.named_child(0)),
                "variadic_declarator" => {
                    is_pack = true;
                    (ty, node.named_child(0))
                }
                _ => break,
            };
        }
        Declarator { ty, core: next, function, is_pack }
    }

    /// Those of the node's `parameters`.
    pub(super) fn parameters(&mut self, holder: Node) -> Vec<Parameter> {
        let Some(list) = holder.child_by_field_name("parameters") else { return Vec::new() };
        let each =
            |lower: &mut Self| children(list).into_iter().map(|it| lower.parameter(it)).collect();
        let all: Vec<Parameter> = self.nested(each).unwrap_or_default();
        match all[..] {
            [Parameter { ty: Type::Builtin(Builtin::Void), .. }] => Vec::new(),
            _ => all,
        }
    }

    pub(super) fn parameter(&mut self, node: Node) -> Parameter {
        let base = self.specified_type(node);
        let Declarator { ty, core, is_pack, .. } =
            self.declarator(node.child_by_field_name("declarator"), base);
        Parameter {
            name: core.map(|name| self.name(name)),
            ty,
            default: node.child_by_field_name("default_value").map(|value| self.expression(value)),
            is_pack,
            at: self.range(core.unwrap_or(node)),
            whole: self.range(node),
        }
    }

    pub(super) fn template_head(&mut self, list: Node) -> TemplateHead {
        children(list).into_iter().map(|node| self.template_parameter(node)).collect()
    }

    fn template_parameter(&mut self, node: Node) -> TemplateParameter {
        let (node, kind) = match node.kind() {
            "template_template_parameter_declaration" => {
                (children(node).pop().unwrap_or(node), ParameterKind::Template)
            }
            kind if kind.contains("type_parameter") => (node, ParameterKind::Type),
            _ => {
                let Parameter { name, ty, default, is_pack, .. } = self.parameter(node);
                let default = default.map(Argument::Value);
                return TemplateParameter {
                    name,
                    kind: ParameterKind::Value(ty),
                    default,
                    is_pack,
                };
            }
        };
        let default = node.child_by_field_name("default_type");
        let name =
            if default.is_some() { node.child_by_field_name("name") } else { node.named_child(0) };
        TemplateParameter {
            name: name.map(|name| self.name(name)),
            kind,
            default: default.map(|ty| Argument::Type(self.type_specifier(ty))),
            is_pack: node.kind().starts_with("variadic"),
        }
    }
}

/// The expression that is spelt like this type, if there is one: `f(x)`, `a[i]`.
pub fn as_expression(ty: &Type, at: TokenRange) -> Option<Expr> {
    let kind = match ty {
        Type::Named(path) => return Some(Expr { kind: ExprKind::Name(path.clone()), at: path.at }),
        Type::Array(array, Some(index)) => {
            ExprKind::Index(Box::new(as_expression(array, at)?), index.clone())
        }
        Type::Function(callee, parameters) => {
            let arguments = parameters.iter().map(as_argument).collect::<Option<_>>()?;
            match &**callee {
                Type::Builtin(_) => {
                    ExprKind::Construct(callee.clone(), Box::new(Initializer::Direct(arguments)))
                }
                _ => ExprKind::Call(Box::new(as_expression(callee, at)?), arguments),
            }
        }
        _ => return None,
    };
    Some(Expr { kind, at })
}

/// The argument that is spelt like this parameter, if there is one: `n`, `w * h`.
pub fn as_argument(parameter: &Parameter) -> Option<Expr> {
    let (op, left) = match (&parameter.ty, parameter.name) {
        _ if parameter.default.is_some() || parameter.is_pack => return None,
        (ty, None) => return as_expression(ty, parameter.at),
        (Type::Pointer(left), _) => (Op::Mul, left),
        (Type::Reference { to, is_rvalue }, _) => {
            (if *is_rvalue { Op::And } else { Op::BitAnd }, to)
        }
        _ => return None,
    };
    let left = as_expression(left, parameter.at)?;
    let at = TokenRange { start: left.at.start, end: parameter.at.end };
    let name = ExprKind::Name(Box::new(Path::plain(parameter.name?, parameter.at)));
    let right = Expr { kind: name, at: parameter.at };
    Some(Expr { kind: ExprKind::Binary(op, Box::new(left), Box::new(right)), at })
}
