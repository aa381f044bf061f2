//! Variables that outlive a call: those of namespaces, static ones, and shared memory.

use super::body::Builder;
use super::class::Lazy;
use super::ir::Body;
use super::lookup::Declared;
use super::types::{Extent, Identity, identity_of};
use super::{Argument, Entity, Loc, Scope, Sema, Type, TypeKind};
use crate::cpp::syntax::ast::{self, Flags, Item, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Host,
    /// `__device__` or `__constant__`.
    Device,
    Managed,
    Shared,
    /// `extern __shared__`.
    DynamicShared,
}

pub struct Global<'p> {
    pub declaration: &'p ast::Variable,
    pub scope: &'p Scope<'p>,
    pub storage: Storage,
    /// Equal in every file that declares it, unless it is the file's own.
    pub identity: Identity,
    /// It is declared in a function, which gives it its first value.
    pub is_local: bool,
    /// For a constant that took long to compute: its integers, by the bytes that they fill.
    pub table: std::cell::OnceCell<Vec<(std::ops::Range<i64>, i128)>>,
    contents: Lazy<(Type<'p>, Option<Body<'p>>)>,
    written_type: Lazy<Type<'p>>,
    constant: Lazy<Option<i128>>,
}

impl<'p> Global<'p> {
    pub fn name(&self) -> Name {
        self.declaration.name.last.name
    }

    pub fn loc(&self) -> Loc<'p> {
        self.scope.loc(self.declaration.name.at)
    }

    /// Its definition, and so its first value, is in another file.
    pub fn is_external(&self) -> bool {
        let (flags, is_member) = (self.declaration.specifiers.flags, self.scope.class().is_some());
        let is_declaration = flags.contains(Flags::EXTERN)
            || is_member
                && !flags.intersects(Flags::INLINE | Flags::CONSTEXPR)
                && self.declaration.name.qualifiers.is_empty();
        is_declaration && matches!(self.declaration.initializer, ast::Initializer::None)
    }
}

impl<'p> Sema<'p> {
    pub(super) fn variable_entity(&self, name: Name, declared: Vec<Declared<'p>>) -> Entity<'p> {
        let variables: Vec<_> =
            declared
                .iter()
                .filter_map(|(item, scope)| {
                    if let Item::Variable(it) = item { Some((&**it, *scope)) } else { None }
                })
                .collect();
        if variables.iter().any(|it| !it.0.templates.is_empty() && it.0.name.qualifiers.is_empty())
        {
            return Entity::Template(self.template(name, declared));
        }
        let rank = |(variable, _): &&(&ast::Variable, _)| {
            let flags = variable.specifiers.flags;
            (
                !matches!(variable.initializer, ast::Initializer::None),
                !flags.contains(Flags::EXTERN),
                variable.name.is_qualified(),
            )
        };
        match variables.iter().max_by_key(rank) {
            Some((variable, scope)) => {
                Entity::Global(self.new_global(variable, scope, variables[0].1))
            }
            None => Entity::Unknown,
        }
    }

    /// `home` is the scope whose member it is, which a definition may stand outside of.
    pub(super) fn new_global(
        &self,
        declaration: &'p ast::Variable,
        scope: &'p Scope<'p>,
        home: &'p Scope<'p>,
    ) -> &'p Global<'p> {
        self.make_global(declaration, scope, home, false)
    }

    pub(super) fn make_global(
        &self,
        declaration: &'p ast::Variable,
        scope: &'p Scope<'p>,
        home: &'p Scope<'p>,
        is_local: bool,
    ) -> &'p Global<'p> {
        let flags = declaration.specifiers.flags;
        let storage = match () {
            () if flags.contains(Flags::SHARED | Flags::EXTERN) => Storage::DynamicShared,
            () if flags.contains(Flags::SHARED) => Storage::Shared,
            () if flags.contains(Flags::MANAGED) => Storage::Managed,
            () if flags.intersects(Flags::DEVICE | Flags::CONSTANT) => Storage::Device,
            () => Storage::Host,
        };
        // Two files may each have a variable of one name, but only one may define a shared one.
        let is_own = home.parent.is_none()
            && (flags.contains(Flags::STATIC)
                || matches!(declaration.ty, ast::Type::Const(_)) && !flags.contains(Flags::EXTERN)
                || flags.contains(Flags::CONSTEXPR)
                || home.is_internal);
        let file = is_own.then(|| self.index.file(scope.view));
        self.arenas.globals.alloc(Global {
            declaration,
            scope,
            storage,
            identity: identity_of((home.identity, declaration.name.last.name, file)),
            is_local,
            contents: Lazy::default(),
            table: Default::default(),
            written_type: Lazy::default(),
            constant: Lazy::default(),
        })
    }

    fn contents(&self, global: &'p Global<'p>) -> Option<&'p (Type<'p>, Option<Body<'p>>)> {
        let build = || {
            self.nested(|| Builder::new(self, global.scope).initializer_of(global))
                .unwrap_or((self.basic.unknown, None))
        };
        global.contents.get_or_make(build)
    }

    pub fn type_of_global(&self, global: &'p Global<'p>) -> Type<'p> {
        let declaration = global.declaration;
        if !declaration.ty.is_deduced() {
            // Its type may name the variable itself.
            let written = global
                .written_type
                .get_or_make(|| self.resolve_type(&declaration.ty, global.scope));
            let Some(&ty) = written else { return self.basic.unknown };
            let is_open =
                matches!(ty.kind(), TypeKind::Array(_, Extent::Unknown)) || ty.is_unknown();
            if !is_open || matches!(declaration.initializer, ast::Initializer::None) {
                return ty
                    .qualified(declaration.specifiers.flags.contains(Flags::CONSTEXPR), false);
            }
        }
        self.contents(global).map_or(self.basic.unknown, |contents| contents.0)
    }

    /// Code that returns its first value. `None` if it starts as zeros, or as something out of view.
    pub fn initializer(&self, global: &'p Global<'p>) -> Option<&'p Body<'p>> {
        self.contents(global)?.1.as_ref()
    }

    /// Its value, if it is a constant integer.
    pub fn constant_of(&self, global: &'p Global<'p>, ty: Type<'p>) -> Option<i128> {
        if !ty.is_const || !ty.is_integral() && !ty.is_unknown() || global.is_local {
            return None;
        }
        // A `const` in constant memory is not written by the host either.
        let evaluate = || {
            let body = self.initializer(global)?;
            match self.as_argument(body.sole_result()?, &body.locals) {
                Argument::Value(value, _) => Some(value),
                _ => None,
            }
        };
        *global.constant.get_or_make(evaluate)?
    }
}
