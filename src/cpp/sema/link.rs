//! Finds a function's definition, in its own file or in another, and the same function or type as
//! another pass of the compiler sees it.

use std::path::Path;

use super::deduce::{Deduction, Match};
use super::function::{Overload, Site, is_specialization, signature_key, template_head};
use super::index::{Declaration, NamespaceId, ViewId};
use super::layout::FieldKind;
use super::lookup::Wanted;
use super::scope::ScopeKind;
use super::types::{Traits, traits_of};
use super::{Argument, Class, Entity, Instance, Scope, Sema, Type, TypeKind};
use crate::cpp::syntax::ast::{self, Flags, FunctionKind, Item, Name};
use crate::target::Arch;

impl<'p> Sema<'p> {
    /// Its definition, in a scope that binds the template parameters as that names them.
    pub fn definition(&self, instance: &'p Instance<'p>) -> Option<Site<'p>> {
        *instance
            .definition
            .get_or_make(|| self.nested(|| self.find_definition(instance)).flatten())?
    }

    fn find_definition(&self, instance: &'p Instance<'p>) -> Option<Site<'p>> {
        let overload = instance.overload;
        let (function, scope) = overload.declarations[0];
        let (name, view) = (function.name.last.name, scope.view);
        let outside =
            overload.class.map(|class| self.defined_outside(class, name)).unwrap_or_default();
        let outside: Vec<Site> = outside
            .into_iter()
            .filter_map(|(item, scope)| Some((as_function(item)?, scope)))
            .collect();
        let special = overload
            .specializations
            .iter()
            .chain(outside.iter().filter(|it| is_specialization(it.0)));
        for site in special.filter(|_| overload.arity > 0) {
            match self.is_specialized_as(instance, *site) {
                Match::Yes if site.0.has_body() => return Some(*site),
                Match::Maybe if site.0.has_body() => return None,
                _ => {}
            }
        }
        // A member of one instance of a class template may have a definition of its own.
        let is_special = |site: &&Site| site.0.templates.first().is_some_and(Vec::is_empty);
        if let Some(found) = outside
            .iter()
            .filter(is_special)
            .find_map(|site| self.as_definition_of(instance, *site))
        {
            return Some(found);
        }
        if !matches!(function.body, ast::Body::None) {
            return Some((function, instance.scope));
        }
        let own = outside.iter().find_map(|site| self.as_definition_of(instance, *site));
        own.or_else(|| self.defined_elsewhere(instance, name, view))
    }

    fn is_specialized_as(&self, instance: &'p Instance<'p>, site: Site<'p>) -> Match {
        let written = site.0.name.last.arguments.as_deref().unwrap_or_default();
        let explicit = self.resolve_arguments(written, site.1);
        let actual: Vec<_> =
            super::types::flattened(instance.arguments).take(explicit.len()).copied().collect();
        let parameters: Vec<_> =
            instance.parameters.iter().map(|it| Argument::Type(it.ty)).collect();
        Deduction::compare(self, &explicit, &actual).min(Deduction::compare(
            self,
            self.lone_overload(site).pattern,
            &parameters,
        ))
    }

    fn as_definition_of(&self, instance: &'p Instance<'p>, site: Site<'p>) -> Option<Site<'p>> {
        let (function, outer) = site;
        if matches!(function.body, ast::Body::None)
            || is_specialization(function)
            || function.parameters.len() != instance.declaration().parameters.len()
        {
            return None;
        }
        let (ours, theirs) = (instance.overload, self.lone_overload(site));
        let is_vague =
            (traits_of(ours.pattern) | traits_of(theirs.pattern)).contains(Traits::VAGUE);
        let is_like = || {
            (ours.arity, ours.declaration().is_const) == (theirs.arity, function.is_const)
                && Deduction::new(self, ours.arity).lists(ours.pattern, theirs.pattern) != Match::No
        };
        if signature_key(ours) != signature_key(&theirs)
            && !(is_vague && is_like())
            && !(function.kind == FunctionKind::Conversion && is_like())
        {
            return None;
        }
        let arguments: Vec<_> = instance
            .arguments
            .iter()
            .map(|it| Some(self.transfer_argument(*it, outer.view)))
            .collect();
        Some((function, self.bind(template_head(function), &arguments, outer, &[])?.scope))
    }

    /// The definition in the nearest folder, if there is only one.
    fn defined_elsewhere(
        &self,
        instance: &'p Instance<'p>,
        name: Name,
        view: ViewId,
    ) -> Option<Site<'p>> {
        let overload = instance.overload;
        let all = match overload.class {
            Some(class) => self.index.out_of_line(class.name, name),
            None if instance.has(Flags::STATIC) || instance.is_library() => return None,
            None => self.index.namespace(instance.scope.namespace()).members.get(&name)?,
        };
        let is_exported = |it: &&Declaration| {
            let is_own = |function: &ast::Function| function.has(Flags::STATIC) || it.is_internal;
            as_function(it.item).is_some_and(|function| function.has_body() && !is_own(function))
                && !self.index.sees(view, it.placement)
                && !(self.has_main(view) && self.has_main(self.index.home(it)))
        };
        let here = Path::new(&**self.index.file(view)).parent()?;
        let distance = |it: &Declaration| {
            let there = Path::new(&**self.index.file(self.index.home(it))).parent().unwrap_or(here);
            let shared =
                here.components().zip(there.components()).take_while(|(a, b)| a == b).count();
            (std::cmp::Reverse(shared), there.components().count() > shared)
        };
        let mut candidates: Vec<_> =
            all.iter().filter(is_exported).map(|it| (distance(it), it)).collect();
        candidates.sort_by_key(|it| it.0);
        for equally_near in candidates.chunk_by(|a, b| a.0 == b.0) {
            let mut found = equally_near.iter().filter_map(|(_, declaration)| {
                let outer = self.scope_of(declaration, self.index.home(declaration));
                let scope = match overload.class {
                    Some(class) => self.scope_as_member(class, declaration.item, outer)?,
                    None => outer,
                };
                let site = (as_function(declaration.item)?, scope);
                let is_special = is_specialization(site.0)
                    && self.is_specialized_as(instance, site) == Match::Yes;
                if is_special { Some(site) } else { self.as_definition_of(instance, site) }
            });
            // The host's pass and the device's each have the definition, at the same place.
            if let Some(first) = found.next() {
                let place = |site: &Site<'p>| site.1.loc(site.0.name.at).location();
                return found.all(|other| place(&other) == place(&first)).then_some(first);
            }
        }
        None
    }

    pub fn has_main(&self, view: ViewId) -> bool {
        matches!(
            self.look_up_in_namespace(NamespaceId::GLOBAL, self.names.main, view, Wanted::Anything),
            Some(Entity::Functions(_))
        )
    }

    /// What a member of the scope is called in another view.
    fn counterpart(
        &self,
        scope: &'p Scope<'p>,
        name: Name,
        view: ViewId,
        wanted: Wanted,
    ) -> Option<Entity<'p>> {
        match scope.kind {
            ScopeKind::Namespace(id) => self.look_up_in_namespace(id, name, view, wanted),
            ScopeKind::Class(class) => {
                self.own_member(self.transfer_class(class, view), name, wanted)
            }
            ScopeKind::Local => None,
        }
    }

    /// The class as the view has it, or the same one if the view has none such.
    pub(super) fn transfer_class(&self, class: &'p Class<'p>, view: ViewId) -> &'p Class<'p> {
        if class.outer.view == view {
            return class;
        }
        let key = (class.identity, view);
        if let Some(known) = self.caches.transferred.borrow().get(&key) {
            return known;
        }
        let found = match self.counterpart(class.outer, class.name, view, Wanted::Types) {
            Some(Entity::Template(template)) => {
                let arguments = class.arguments.iter().map(|it| self.transfer_argument(*it, view));
                Some(self.specialize(Argument::Template(template), arguments.collect()))
            }
            other => other,
        };
        let found =
            found.and_then(|entity| if let Entity::Type(ty) = entity { ty.class() } else { None });
        let found = found.filter(|found| {
            found.identity == class.identity
                && (found.template.is_some() || self.definition_of(found).is_some())
        });
        self.caches.transferred.borrow_mut().insert(key, found.unwrap_or(class));
        found.unwrap_or(class)
    }

    fn transfer_type(&self, ty: Type<'p>, view: ViewId) -> Type<'p> {
        let moved = match ty.kind() {
            TypeKind::Class(class) => self.transfer_class(class, view).ty(),
            TypeKind::Pointer(to) => self.pointer_to(self.transfer_type(to, view)),
            TypeKind::Reference { to, is_rvalue } => {
                self.reference_to(self.transfer_type(to, view), is_rvalue)
            }
            _ => ty,
        };
        moved.qualified_like(ty)
    }

    fn transfer_argument(&self, argument: Argument<'p>, view: ViewId) -> Argument<'p> {
        match argument {
            Argument::Type(ty) => Argument::Type(self.transfer_type(ty, view)),
            Argument::Function(instance) => Argument::Function(self.transfer(instance, view)),
            Argument::Pack(all) => {
                Argument::Pack(self.list(all.iter().map(|it| self.transfer_argument(*it, view))))
            }
            _ => argument,
        }
    }

    /// The function as it is compiled for the GPU; with no architecture, for the first asked for.
    pub fn on_device(&self, instance: &'p Instance<'p>, arch: Option<Arch>) -> &'p Instance<'p> {
        if instance.is_library() && instance.arguments.is_empty() {
            return instance;
        }
        let home = self.definition(instance).map_or(instance.scope.view, |site| site.1.view);
        let passes = self.index.device_views(home);
        match passes
            .iter()
            .find(|pass| arch.is_some_and(|arch| pass.0.contains(&arch)))
            .or(passes.first())
        {
            Some((_, view)) => self.transfer(instance, *view),
            None => instance,
        }
    }

    /// The function as the view has it, or the same one if the view has none such.
    fn transfer(&self, instance: &'p Instance<'p>, view: ViewId) -> &'p Instance<'p> {
        if instance.scope.view == view {
            return instance;
        }
        let key = (std::ptr::from_ref(instance) as usize, view);
        if let Some(known) = self.caches.transferred_functions.borrow().get(&key) {
            return known;
        }
        let found =
            self.nested(|| self.find_counterpart(instance, view)).flatten().unwrap_or(instance);
        self.caches.transferred_functions.borrow_mut().insert(key, found);
        found
    }

    fn find_counterpart(
        &self,
        instance: &'p Instance<'p>,
        view: ViewId,
    ) -> Option<&'p Instance<'p>> {
        let home = instance.overload.declarations[0].1;
        let Entity::Functions(set) =
            self.counterpart(home, instance.name(), view, Wanted::Anything)?
        else {
            return None;
        };
        let place = |site: &Site<'p>| {
            let (file, span) = site.1.part.place(site.0.name.at);
            (file.name().clone(), span)
        };
        let ours: Vec<_> = instance.overload.declarations.iter().map(place).collect();
        let is_here =
            |it: &&&'p Overload<'p>| it.declarations.iter().any(|site| ours.contains(&place(site)));
        let is_alike =
            |it: &&&'p Overload<'p>| signature_key(it) == signature_key(instance.overload);
        let all = || self.overloads(set).iter();
        let overload = all()
            .filter(is_here)
            .find(is_alike)
            .or_else(|| all().find(is_here))
            .or_else(|| all().find(is_alike))?;
        let arguments: Vec<_> =
            instance.arguments.iter().map(|it| Some(self.transfer_argument(*it, view))).collect();
        self.instance(overload, &arguments)
    }

    /// What a virtual call of `declared` runs, on the part at `offset` of an object made as `class`;
    /// with the offset of the part that it runs on.
    pub fn overrider(
        &self,
        class: &'p Class<'p>,
        declared: &'p Instance<'p>,
        offset: u64,
    ) -> Option<(&'p Instance<'p>, u64)> {
        let is_alike =
            |it: &&&'p Overload<'p>| signature_key(it) == signature_key(declared.overload);
        if let Some(Entity::Functions(set)) =
            self.own_member(class, declared.name(), Wanted::Anything)
            && let Some(own) = self
                .overloads(set)
                .iter()
                .filter(|it| it.class.is_some_and(|it| it.identity == class.identity))
                .find(is_alike)
        {
            return Some((self.instance(own, &[])?, 0));
        }
        let mut bases =
            self.layout(class).fields.iter().filter(|it| matches!(it.kind, FieldKind::Base));
        let holder = bases.rfind(|it| {
            it.offset <= offset && !it.ty.class().is_some_and(|base| self.layout(base).is_empty)
        })?;
        let (found, inner) =
            self.overrider(holder.ty.class()?, declared, offset - holder.offset)?;
        Some((found, holder.offset + inner))
    }

    /// Whether it is declared virtual, or overrides a function that is.
    pub fn is_virtual(&self, instance: &'p Instance<'p>) -> bool {
        let Some(class) = instance.overload.class.filter(|class| self.layout(class).is_polymorphic)
        else {
            return false;
        };
        let overridden = |base: Type<'p>| match self.own_member(
            base.class()?,
            instance.name(),
            Wanted::Anything,
        )? {
            Entity::Functions(set) => Some(self.overloads(set)),
            _ => None,
        };
        let mut inherited = self.ancestors(class).into_iter().filter_map(overridden).flatten();
        instance.has(Flags::VIRTUAL)
            || inherited.any(|it| {
                it.flags.contains(Flags::VIRTUAL)
                    && signature_key(it) == signature_key(instance.overload)
            })
    }

    /// The class's own destructor, if it has written one.
    pub fn destructor(&self, class: &'p Class<'p>) -> Option<&'p Instance<'p>> {
        let Entity::Functions(set) =
            self.own_member(class, self.names.destructor, Wanted::Anything)?
        else {
            return None;
        };
        self.instance(self.overloads(set).first()?, &[])
    }
}

fn as_function(item: &Item) -> Option<&ast::Function> {
    if let Item::Function(function) = item { Some(function) } else { None }
}
