//! From types and template arguments as they are written to what they mean.

use super::body::Builder;
use super::lookup::Wanted;
use super::scope::{LocalName, LocalStorage};
use super::types::{Extent, Traits};
use super::{Argument, Entity, Scope, Sema, Type, TypeKind};
use crate::cpp::syntax::ast::{self, Name, TokenRange};

impl<'p> Sema<'p> {
    pub fn resolve_type(&self, written: &'p ast::Type, scope: &'p Scope<'p>) -> Type<'p> {
        self.resolve_deduced(written, scope, self.basic.unknown)
    }

    /// `auto` stands for `placeholder`.
    pub fn resolve_deduced(
        &self,
        written: &'p ast::Type,
        scope: &'p Scope<'p>,
        placeholder: Type<'p>,
    ) -> Type<'p> {
        let inner = |written| self.resolve_deduced(written, scope, placeholder);
        match written {
            ast::Type::Builtin(builtin) => self.basic.builtin(*builtin),
            ast::Type::Named(path) => self.named_type(path, scope, Wanted::Anything),
            ast::Type::Elaborated(path) => self.named_type(path, scope, Wanted::Types),
            ast::Type::Auto | ast::Type::DecltypeAuto => placeholder,
            ast::Type::Decltype(_) if self.is_in_pattern(scope) => self.basic.dependent,
            ast::Type::Decltype(operand) => Builder::new(self, scope).declared_type(operand),
            ast::Type::Const(ty) => inner(ty).qualified(true, false),
            ast::Type::Volatile(ty) => inner(ty).qualified(false, true),
            ast::Type::Pointer(to) => self.pointer_to(inner(to)),
            ast::Type::Reference { to, is_rvalue } => self.reference_to(inner(to), *is_rvalue),
            ast::Type::Array(element, count) => {
                let extent = match count.as_ref().map(|count| self.value_argument(count, scope)) {
                    Some(Argument::Value(count, _)) => {
                        u64::try_from(count).map_or(Extent::Unknown, Extent::Known)
                    }
                    Some(Argument::Parameter(position)) => Extent::Parameter(position),
                    _ => Extent::Unknown,
                };
                // The qualifiers of an array and of its elements are one and the same.
                let element = inner(element);
                self.make_type(TypeKind::Array(element.unqualified(), extent))
                    .qualified_like(element)
            }
            ast::Type::Function(result, parameters) => {
                let each = parameters
                    .iter()
                    .flat_map(|parameter| self.parameter_types(parameter, scope, None));
                self.make_type(TypeKind::Function(inner(result), self.list(each)))
            }
            ast::Type::Unknown => self.basic.unknown,
        }
    }

    fn named_type(&self, path: &'p ast::Path, scope: &'p Scope<'p>, wanted: Wanted) -> Type<'p> {
        match self.resolve_path(path, scope, wanted) {
            Some(Entity::Type(ty)) => ty,
            None => self.opaque_type(path, scope),
            // `float half; half h;` is no C++, but `struct stat` beside `stat()` is.
            Some(Entity::Functions(_) | Entity::Field(..) | Entity::Local(_))
                if wanted == Wanted::Anything =>
            {
                self.named_type(path, scope, Wanted::Types)
            }
            Some(_) => self.basic.unknown,
        }
    }

    fn opaque_type(&self, path: &'p ast::Path, scope: &'p Scope<'p>) -> Type<'p> {
        let segments = || path.qualifiers.iter().chain([&path.last]);
        if segments().any(|segment| segment.arguments.is_some()) {
            return if self.is_in_pattern(scope) {
                self.basic.dependent
            } else {
                self.basic.unknown
            };
        }
        let names: Vec<&str> = segments().map(|segment| segment.name.as_str()).collect();
        self.make_type(TypeKind::Opaque(names.join("::").into()))
    }

    /// The types that a parameter has inside its function: one, or for a pack any number.
    /// `placeholder` is what `auto` stands for.
    pub fn parameter_types(
        &self,
        parameter: &'p ast::Parameter,
        scope: &'p Scope<'p>,
        placeholder: Option<Argument<'p>>,
    ) -> Vec<Argument<'p>> {
        let adjusted = |scope, placeholder: &Argument<'p>| {
            let ty = self.resolve_deduced(
                &parameter.ty,
                scope,
                placeholder.ty().unwrap_or(self.basic.unknown),
            );
            Argument::Type(if ty.is_reference() { ty } else { self.decayed(ty) })
        };
        match placeholder {
            Some(Argument::Pack(all)) if super::types::traits_of(all).contains(Traits::PATTERN) => {
                vec![Argument::Expansion(&self.list([adjusted(scope, &all[0])])[0])]
            }
            Some(Argument::Pack(all)) => all.iter().map(|each| adjusted(scope, each)).collect(),
            _ if parameter.is_pack => self.expand_argument(parameter.whole, scope, |scope| {
                adjusted(scope, &Argument::Unknown)
            }),
            _ => vec![adjusted(scope, &placeholder.unwrap_or(Argument::Unknown))],
        }
    }

    pub fn resolve_arguments(
        &self,
        written: &'p [ast::Argument],
        scope: &'p Scope<'p>,
    ) -> Vec<Argument<'p>> {
        let mut arguments = Vec::with_capacity(written.len());
        for argument in written {
            match argument {
                ast::Argument::Expansion(pattern, at) => {
                    arguments.extend(self.expand_argument(*at, scope, |scope| {
                        self.resolve_argument(pattern, scope)
                    }));
                }
                _ => arguments.push(self.resolve_argument(argument, scope)),
            }
        }
        arguments
    }

    pub fn resolve_argument(
        &self,
        written: &'p ast::Argument,
        scope: &'p Scope<'p>,
    ) -> Argument<'p> {
        match written {
            ast::Argument::Type(ast::Type::Named(path)) => {
                match self.resolve_path(path, scope, Wanted::Anything) {
                    Some(Entity::Type(ty)) => Argument::Type(ty),
                    Some(Entity::Template(template)) => Argument::Template(template),
                    Some(Entity::Argument(argument)) => argument,
                    Some(Entity::Unknown) => Argument::Type(self.basic.unknown),
                    Some(entity) => {
                        let mut builder = Builder::new(self, scope);
                        let value = builder.entity(entity, path);
                        builder.as_argument(value)
                    }
                    None => Argument::Type(self.opaque_type(path, scope)),
                }
            }
            ast::Argument::Type(ty) => Argument::Type(self.resolve_type(ty, scope)),
            ast::Argument::Value(value) => self.value_argument(value, scope),
            ast::Argument::Either(ty, value) if self.names_values(ty, scope) => {
                self.value_argument(value, scope)
            }
            ast::Argument::Either(ty, _) => Argument::Type(self.resolve_type(ty, scope)),
            ast::Argument::Expansion(..) => Argument::Unknown,
        }
    }

    /// Whether something that is spelt like a type has a value's name where a type's would be.
    pub(super) fn names_values(&self, ty: &'p ast::Type, scope: &'p Scope<'p>) -> bool {
        match ty {
            ast::Type::Named(path) => !matches!(
                self.resolve_path(path, scope, Wanted::Anything),
                Some(Entity::Type(_) | Entity::Template(_) | Entity::Pack { .. } | Entity::Unknown)
                    | None
            ),
            ast::Type::Array(inner, _)
            | ast::Type::Pointer(inner)
            | ast::Type::Reference { to: inner, .. } => self.names_values(inner, scope),
            ast::Type::Function(result, parameters) => {
                self.names_values(result, scope)
                    || parameters.iter().any(|it| self.names_values(&it.ty, scope))
            }
            _ => false,
        }
    }

    /// Whether `T name(a, b);` declares a variable.
    pub(super) fn is_variable(&self, variable: &'p ast::Variable, scope: &'p Scope<'p>) -> bool {
        let ast::Initializer::Direct(arguments) = &variable.initializer else { return true };
        let mut first = &arguments[0];
        while let ast::ExprKind::Binary(_, inner, _)
        | ast::ExprKind::Call(inner, _)
        | ast::ExprKind::Index(inner, _) = &first.kind
        {
            first = inner;
        }
        let ast::ExprKind::Name(path) = &first.kind else { return false };
        let found = self.nested(|| self.resolve_name(path, scope, Wanted::Anything)).flatten();
        matches!(found, Some(Entity::Global(_) | Entity::Argument(_) | Entity::Functions(_)))
    }

    pub fn value_argument(&self, value: &'p ast::Expr, scope: &'p Scope<'p>) -> Argument<'p> {
        match &value.kind {
            ast::ExprKind::Integer(value, ty) => {
                return Argument::Value((*value).into(), self.basic.builtin(*ty));
            }
            ast::ExprKind::Name(path)
                if let Some(Entity::Argument(argument)) =
                    self.resolve_path(path, scope, Wanted::Anything) =>
            {
                return argument;
            }
            _ if self.is_in_pattern(scope) && self.names_pattern(value.at, scope) => {
                return Argument::Type(self.basic.dependent);
            }
            _ => {}
        }
        let mut builder = Builder::new(self, scope);
        let value = builder.expression(value);
        builder.as_argument(value)
    }

    /// Whether template parameters around the scope are still to be deduced.
    fn is_in_pattern(&self, scope: &'p Scope<'p>) -> bool {
        scope.chain().any(|scope| scope.own(self.names.pattern).is_some())
    }

    fn names_pattern(&self, at: TokenRange, scope: &'p Scope<'p>) -> bool {
        let Some(holder) = scope.chain().find(|scope| scope.own(self.names.pattern).is_some())
        else {
            return false;
        };
        scope.part.tokens.all()[at.indices()].iter().any(|token| holder.own(token.text).is_some())
    }

    /// A scope for each element of the packs that are named in the code. `None` if none is.
    pub fn expansions(&self, at: TokenRange, scope: &'p Scope<'p>) -> Option<Vec<&'p Scope<'p>>> {
        let tokens = &scope.part.tokens;
        let mut packs: Vec<(Name, &[Entity])> = Vec::new();
        for position in at.indices().filter(|position| tokens.is_identifier(*position)) {
            // These belong to an inner expansion.
            let is_expanded = tokens.text(position + 1) == "..."
                && position + 2 < at.end as usize
                && !tokens.is_identifier(position + 2);
            let is_counted = tokens.text(position.wrapping_sub(2)) == "..."
                && tokens.text(position.wrapping_sub(3)) == "sizeof";
            let name = tokens.all()[position].text;
            if !is_expanded && !is_counted && tokens.before(position) != "..." {
                packs.extend(self.look_up_pack(name, scope).map(|elements| (name, elements)));
            }
        }
        let count = packs.iter().map(|pack| pack.1.len()).min()?;
        let each = (0..count as u32).map(|position| {
            let inner = self.inner_scope(scope, position);
            for &(name, elements) in &packs {
                inner.declare(name, Entity::Pack { elements, chosen: Some(position) });
            }
            inner
        });
        Some(each.collect())
    }

    fn expand_argument(
        &self,
        at: TokenRange,
        scope: &'p Scope<'p>,
        resolve: impl Fn(&'p Scope<'p>) -> Argument<'p>,
    ) -> Vec<Argument<'p>> {
        let Some(scopes) = self.expansions(at, scope) else { return vec![resolve(scope)] };
        let each = scopes.into_iter().map(resolve).map(|argument| {
            let is_pattern = argument.traits().contains(Traits::PATTERN);
            if is_pattern { Argument::Expansion(&self.list([argument])[0]) } else { argument }
        });
        each.collect()
    }

    /// A name that has a type but no storage.
    pub fn unevaluated_name(&self, ty: Type<'p>) -> Entity<'p> {
        let name = LocalName {
            owner: 0,
            storage: LocalStorage::None,
            ty,
            is_indirect: false,
            constant: None,
        };
        Entity::Local(self.arenas.locals.alloc(name))
    }
}
