//! Declarations inside a function.

use super::initialize::Init;
use super::*;
use crate::cpp::sema::deduce::{Deduction, Match};
use crate::cpp::sema::{Extent, TypeKind};
use crate::cpp::syntax::ast::{Flags, Item};

impl<'p> Builder<'_, 'p> {
    pub(super) fn declare(&mut self, item: &'p Item, statements: &mut Vec<Stmt<'p>>) {
        let (sema, scope) = (self.sema, self.scope);
        match item {
            Item::Variable(variable)
                if variable.may_be_function && !sema.is_variable(variable, scope) => {}
            Item::Variable(variable) => self.declare_variable(variable, statements),
            Item::UsingNamespace(path) => {
                let earlier = sema.look_up_pack(sema.names.directives, scope).unwrap_or_default();
                let used = sema.resolve_path(path, scope, Wanted::Types);
                scope.declare(
                    sema.names.directives,
                    sema.pack(earlier.iter().copied().chain(used).collect()),
                );
            }
            Item::Record(record) if record.is_anonymous => self.declare_anonymous(item, statements),
            // A function that is declared here is one of the namespace.
            Item::Function(_) => {}
            _ => {
                for name in item.names() {
                    let entity = sema.entity_of(name, vec![(item, scope)], Wanted::Anything);
                    scope.declare(name, entity.unwrap_or(Entity::Unknown));
                }
            }
        }
    }

    /// `union { int i; float f; };`, whose members are named like variables.
    fn declare_anonymous(&mut self, item: &'p Item, statements: &mut Vec<Stmt<'p>>) {
        let (Some(class), Item::Record(record)) =
            (self.sema.anonymous_class(item, self.scope), item)
        else {
            return;
        };
        let id = self.new_local(None, class.ty(), record.name.at);
        statements.push(Stmt::Declare(id, None));
        for field in &self.sema.layout(class).fields {
            let member = self.field(self.local(id, record.name.at), field, record.name.at);
            field.name().into_iter().for_each(|name| self.declare_alias(name, member, statements));
        }
    }

    /// A name for a place.
    pub(super) fn declare_alias(
        &mut self,
        name: Name,
        place: Node<'p>,
        statements: &mut Vec<Stmt<'p>>,
    ) {
        let id = self.new_local(Some(name), self.sema.pointer_to(place.ty), place.at.range);
        statements.push(Stmt::Declare(id, Some(self.address_of(place))));
        self.scope.declare(name, self.name_of(id, place.ty, true, None));
    }

    fn declare_variable(&mut self, variable: &'p ast::Variable, statements: &mut Vec<Stmt<'p>>) {
        let (sema, name, flags) = (self.sema, variable.name.last.name, variable.specifiers.flags);
        if flags.contains(Flags::EXTERN) && !flags.contains(Flags::SHARED) {
            return;
        }
        if flags.contains(Flags::SHARED) {
            let global = sema.make_global(variable, self.scope, self.scope, true);
            return self.scope.declare(name, Entity::Global(global));
        }
        // It may be named in its own initialiser, as in `T *p = malloc(sizeof *p)`.
        if !variable.ty.is_deduced() && self.names_itself(variable) {
            self.scope
                .declare(name, sema.unevaluated_name(sema.resolve_type(&variable.ty, self.scope)));
        }
        let (ty, value) = self.type_and_value(variable);
        let is_table = flags.contains(Flags::CONSTEXPR)
            && !ty.is_integral()
            && !ty.is_unknown()
            && !ty.is_reference();
        let constant = self.constant_value(ty, value);
        if constant.is_none() && (is_table || flags.contains(Flags::STATIC)) {
            let global = sema.make_global(variable, self.scope, self.scope, !is_table);
            self.scope.declare(name, Entity::Global(global));
            return statements.extend(
                value.filter(|_| !is_table).map(|value| Stmt::InitializeOnce(global, value)),
            );
        }
        self.define_local(variable, ty, value, constant, statements);
    }

    fn names_itself(&self, variable: &ast::Variable) -> bool {
        let (ast::Initializer::Copy(value) | ast::Initializer::List(value)) = &variable.initializer
        else {
            return false;
        };
        self.scope.part.tokens.all()[value.at.indices()]
            .iter()
            .any(|token| token.text == variable.name.last.name)
    }

    fn constant_value(&self, ty: Type<'p>, value: Option<Node<'p>>) -> Option<i128> {
        if !ty.is_const || !ty.is_integral() && !ty.is_unknown() {
            return None;
        }
        // One that has overflowed is left to be computed again, where the overflow can be seen.
        let mut is_plain = true;
        value?.walk(&mut |inner| is_plain &= !matches!(inner.kind, ExprKind::Binary(_, a, b) if a.integer().and(b.integer()).is_some() && inner.ty.width().is_some_and(|it| it.bits == 32) && operator::overflows(inner)));
        match self.sema.as_argument(value?, &self.locals) {
            Argument::Value(constant, _) if is_plain => Some(constant),
            _ => None,
        }
    }

    pub(super) fn define_local(
        &mut self,
        variable: &'p ast::Variable,
        ty: Type<'p>,
        value: Option<Node<'p>>,
        constant: Option<i128>,
        statements: &mut Vec<Stmt<'p>>,
    ) {
        let (name, at) = (variable.name.last.name, variable.name.at);
        let id = self.new_local(
            Some(name),
            if ty.is_reference() { self.sema.pointer_to(ty) } else { ty },
            at,
        );
        let alignment = self.sema.stated_alignment(&variable.specifiers, self.scope).unwrap_or(1);
        let local = &mut self.locals[id.index()];
        (local.has_cleanup, local.alignment) =
            (variable.specifiers.flags.contains(Flags::CLEANUP), alignment);
        let value = match (constant, value) {
            (Some(constant), Some(value)) => {
                Some(self.derived(ExprKind::Integer(constant), ty.unqualified(), value))
            }
            (_, Some(value)) if ty.is_reference() => Some(self.address_of(self.extended(value))),
            _ => value,
        };
        statements.push(Stmt::Declare(id, value));
        self.constants.extend(constant.map(|constant| (id, constant)));
        let entity = self.name_of(id, ty, ty.is_reference(), constant);
        self.scope.declare(name, entity);
        if !variable.bindings.is_empty() {
            let whole = self.local_named(entity, at);
            self.bind_parts(whole, &variable.bindings, statements);
        }
    }

    /// A temporary that a reference is bound to lives as long as the reference.
    pub(super) fn extended(&self, place: Node<'p>) -> Node<'p> {
        let kind = match place.kind {
            ExprKind::Temporary { local, value, .. } => {
                ExprKind::Temporary { local, value, is_extended: true }
            }
            ExprKind::Field { object, offset, is_exact, name } => {
                ExprKind::Field { object: self.extended(object), offset, is_exact, name }
            }
            ExprKind::Same(inner) if inner.is_place() => ExprKind::Same(self.extended(inner)),
            _ => return place,
        };
        self.node(kind, place.ty, place.category, place.at)
    }

    fn bind_parts(&mut self, whole: Node<'p>, names: &[Name], statements: &mut Vec<Stmt<'p>>) {
        let at = whole.at.range;
        let fields = whole.ty.class().map_or(&[][..], |class| &self.sema.layout(class).fields);
        let fields: Vec<_> = fields
            .iter()
            .filter(|it| it.name().is_some_and(|name| name != self.sema.names.more))
            .collect();
        let array = match fields[..] {
            [only] if names.len() > 1 => self.field(whole, only, at),
            _ => whole,
        };
        for (position, name) in names.iter().enumerate() {
            let part = if array.ty.is_array() {
                self.subscript(array, self.integer(position as i128, self.sema.basic.long, at), at)
            } else if fields.len() == names.len() {
                self.field(whole, fields[position], at)
            } else {
                self.unknown_member(whole, *name, at)
            };
            self.declare_alias(*name, part, statements);
        }
    }

    /// The variable's type, with `auto` and an array's length worked out, and its first value.
    pub(super) fn type_and_value(
        &mut self,
        variable: &'p ast::Variable,
    ) -> (Type<'p>, Option<Node<'p>>) {
        let arguments = self.initializer_arguments(&variable.initializer);
        self.typed_from(variable, Init::of(&variable.initializer, &arguments))
    }

    pub(super) fn typed_from(
        &mut self,
        variable: &'p ast::Variable,
        init: Init<'_, 'p>,
    ) -> (Type<'p>, Option<Node<'p>>) {
        let sole = match init {
            Init::Copy(only) | Init::Direct(&[only]) => Some(only),
            _ => None,
        };
        let (ty, init) = match sole {
            Some(only) if variable.ty.is_deduced() => {
                let only = match &only.kind {
                    ExprKind::List(elements) if let [(_, only)] = elements[..] => only,
                    ExprKind::Overloads { .. } => self.function_named(only, None),
                    _ => only,
                };
                (self.deduce(&variable.ty, only), Init::Copy(only))
            }
            _ => (self.sema.resolve_type(&variable.ty, self.scope), init),
        };
        let ty = match (ty.kind(), sole.map(|only| (&only.kind, only.ty.kind()))) {
            (TypeKind::Array(element, Extent::Unknown), Some(source))
                if matches!(variable.ty, ast::Type::Array(_, None)) =>
            {
                let extent = match source {
                    (ExprKind::Text(_), TypeKind::Array(_, extent)) => extent,
                    (ExprKind::List(all), _)
                        if !element.is_aggregate()
                            || all.iter().all(|it| self.fills_alone(it.1, element)) =>
                    {
                        Extent::Known(all.len() as u64)
                    }
                    _ => Extent::Unknown,
                };
                self.sema.make_type(TypeKind::Array(element, extent)).qualified_like(ty)
            }
            _ => ty,
        };
        let ty = ty.qualified(variable.specifiers.flags.contains(Flags::CONSTEXPR), false);
        (ty, self.initialize(ty, init, variable.name.at))
    }

    /// What a type that holds `auto` becomes for this value.
    pub(super) fn deduce(&mut self, written: &'p ast::Type, value: Node<'p>) -> Type<'p> {
        let sema = self.sema;
        if matches!(written, ast::Type::DecltypeAuto) {
            let is_variable = matches!(value.kind, ExprKind::Local(_));
            return if value.is_place() && !is_variable {
                sema.reference_to(value.ty, value.category == Category::Expiring)
            } else {
                value.ty
            };
        }
        let pattern =
            sema.resolve_deduced(written, self.scope, sema.make_type(TypeKind::Parameter(0)));
        let mut deduction = Deduction::new(sema, 1);
        // As for a parameter, the `const` of `const auto` takes no part.
        let is_found = deduction.call_argument(
            pattern.unqualified(),
            value.ty,
            value.category == Category::Place,
        ) != Match::No;
        let found = deduction.found[0].and_then(|it| it.ty()).filter(|_| is_found);
        sema.resolve_deduced(written, self.scope, found.unwrap_or(sema.basic.unknown))
    }
}
