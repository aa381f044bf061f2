//! Finds what a name means.
//!
//! Every declaration that a file has counts, wherever in the file it stands.

use super::index::{NamespaceId, ViewId};
use super::scope::ScopeKind;
use super::{Argument, Class, Entity, Scope, Sema, Type, TypeKind};
use crate::cpp::syntax::ast::{self, Flags, Item, Name, Path, Root, Segment};
use crate::cpp::syntax::{NameKind, Names};

/// A declaration, with the scope in which it stands.
pub type Declared<'p> = (&'p Item, &'p Scope<'p>);

/// Which declarations of a name count.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Wanted {
    Anything,
    /// Before `::` or after `struct`, where a function or variable hides nothing.
    Types,
}

impl<'p> Sema<'p> {
    /// `None` if it is declared nowhere in view.
    pub fn resolve_path(
        &self,
        path: &'p Path,
        scope: &'p Scope<'p>,
        wanted: Wanted,
    ) -> Option<Entity<'p>> {
        let entity = self.resolve_name(path, scope, wanted)?;
        Some(self.with_arguments(entity, &path.last, scope))
    }

    /// The same without the last segment's template arguments.
    pub fn resolve_name(
        &self,
        path: &'p Path,
        scope: &'p Scope<'p>,
        wanted: Wanted,
    ) -> Option<Entity<'p>> {
        match self.resolve_qualifiers(path, scope)? {
            Some(holder) => self.member_of(holder, path.last.name, scope.view, wanted),
            None => self.look_up(path.last.name, scope, wanted),
        }
    }

    /// What the name is a member of; `Some(None)` if it has no qualifier.
    pub fn resolve_qualifiers(
        &self,
        path: &'p Path,
        scope: &'p Scope<'p>,
    ) -> Option<Option<Entity<'p>>> {
        let mut holder = match &path.root {
            Root::Here => None,
            Root::Global => Some(Entity::Namespace(NamespaceId::GLOBAL)),
            Root::Type(ty) => Some(Entity::Type(self.resolve_type(ty, scope).without_reference())),
        };
        for segment in &path.qualifiers {
            let found = match holder {
                Some(holder) => self.member_of(holder, segment.name, scope.view, Wanted::Types),
                None => self.look_up(segment.name, scope, Wanted::Types),
            };
            holder = Some(self.with_arguments(found?, segment, scope));
        }
        Some(holder)
    }

    pub(super) fn with_arguments(
        &self,
        entity: Entity<'p>,
        segment: &'p Segment,
        scope: &'p Scope<'p>,
    ) -> Entity<'p> {
        let Some(written) = &segment.arguments else { return entity };
        let template = match entity {
            Entity::Template(template) => Argument::Template(template),
            // Inside a class template, its own name is both the class and the template.
            Entity::Type(ty)
                if let Some(template) = ty.class().and_then(|class| class.template) =>
            {
                Argument::Template(template)
            }
            Entity::Argument(parameter @ Argument::Parameter(_)) => parameter,
            Entity::Argument(_) => return Entity::Unknown,
            _ => return entity,
        };
        self.specialize(template, self.resolve_arguments(written, scope))
    }

    pub fn look_up(&self, name: Name, scope: &'p Scope<'p>, wanted: Wanted) -> Option<Entity<'p>> {
        for scope in scope.chain() {
            let found = match scope.kind {
                ScopeKind::Local => scope.own(name).or_else(|| {
                    let Some(Entity::Pack { elements, .. }) = scope.own(self.names.directives)
                    else {
                        return None;
                    };
                    elements.iter().find_map(|used| self.member_of(*used, name, scope.view, wanted))
                }),
                ScopeKind::Class(class) => self.look_up_in_class(class, name, wanted),
                ScopeKind::Namespace(id) => self
                    .index
                    .enclosing(id)
                    .find_map(|id| self.look_up_in_namespace(id, name, scope.view, wanted)),
            };
            match found {
                Some(Entity::Pack { elements, chosen: Some(position) }) => {
                    return elements.get(position as usize).copied();
                }
                Some(Entity::Local(_) | Entity::Global(_)) if wanted == Wanted::Types => {}
                Some(_) => return found,
                None => {}
            }
        }
        None
    }

    /// The whole pack of this name, even inside its expansion.
    pub fn look_up_pack(&self, name: Name, scope: &'p Scope<'p>) -> Option<&'p [Entity<'p>]> {
        match scope.chain().find_map(|scope| scope.own(name))? {
            Entity::Pack { elements, .. } => Some(elements),
            _ => None,
        }
    }

    pub fn member_of(
        &self,
        holder: Entity<'p>,
        name: Name,
        view: ViewId,
        wanted: Wanted,
    ) -> Option<Entity<'p>> {
        let ty = match holder {
            Entity::Namespace(id) => return self.look_up_in_namespace(id, name, view, wanted),
            Entity::Type(ty) => ty,
            _ => return Some(Entity::Unknown),
        };
        Some(match ty.kind() {
            _ if ty.is_pattern() => Entity::Type(self.basic.dependent),
            TypeKind::Class(class) => match self.look_up_in_class(class, name, wanted) {
                Some(found) => found,
                None if self.is_wholly_in_view(class) => Entity::Type(self.basic.invalid),
                None => Entity::Unknown,
            },
            TypeKind::Enum(declared) => {
                self.enumerator(ty, declared, name).unwrap_or(Entity::Unknown)
            }
            TypeKind::Unknown | TypeKind::Opaque(_) => Entity::Unknown,
            _ => Entity::Type(self.basic.invalid),
        })
    }

    pub fn look_up_in_namespace(
        &self,
        id: NamespaceId,
        name: Name,
        view: ViewId,
        wanted: Wanted,
    ) -> Option<Entity<'p>> {
        let key = (id, name, view, wanted);
        if let Some(known) = self.caches.names.borrow().get(&key) {
            return *known;
        }
        // A declaration that leads back to its own name finds nothing there.
        self.caches.names.borrow_mut().insert(key, None);
        let mut declared = Vec::new();
        let mut namespace = None;
        for id in self.nominated(id, view) {
            let holder = self.index.namespace(id);
            let members = holder.members.get(&name).into_iter().flatten();
            let visible = members.filter(|it| self.index.sees(view, it.placement));
            declared.extend(visible.map(|it| (it.item, self.scope_of(it, view))));
            let child =
                holder.children.get(&name).filter(|child| self.index.sees_namespace(view, **child));
            namespace = namespace.or(child.map(|child| Entity::Namespace(*child)));
        }
        let is_own = |declared: &Declared| !declared.1.part.is_library;
        let found = match namespace {
            Some(namespace) if !declared.iter().any(is_own) => Some(namespace),
            _ => self.entity_of(name, declared, wanted).or(namespace),
        };
        self.caches.names.borrow_mut().insert(key, found);
        found
    }

    /// The namespace with those whose members count as its own: inline ones, and those that it uses.
    fn nominated(&self, id: NamespaceId, view: ViewId) -> Vec<NamespaceId> {
        if let Some(known) = self.caches.nominated.borrow().get(&(id, view)) {
            return known.clone();
        }
        let (mut all, mut next) = (vec![id], 0);
        while let Some(&current) = all.get(next) {
            next += 1;
            let namespace = self.index.namespace(current);
            let directives =
                namespace.directives.iter().filter(|it| self.index.sees(view, it.placement));
            let mut found = namespace.inline_children.clone();
            for directive in directives {
                let Item::UsingNamespace(path) = directive.item else { continue };
                let outward =
                    self.index.enclosing(current).chain(all.iter().copied()).chain(found.clone());
                found.extend(
                    outward.into_iter().find_map(|from| self.namespace_named(path, from, view)),
                );
            }
            for other in found {
                if !all.contains(&other) {
                    all.push(other);
                }
            }
        }
        self.caches.nominated.borrow_mut().insert((id, view), all.clone());
        all
    }

    /// Goes by namespaces and their aliases alone, so that it needs no other lookup.
    fn namespace_named(&self, path: &Path, from: NamespaceId, view: ViewId) -> Option<NamespaceId> {
        path.qualifiers.iter().chain([&path.last]).try_fold(from, |outer, segment| {
            let holder = self.index.namespace(outer);
            let holders = [outer].into_iter().chain(holder.inline_children.iter().copied());
            let mut children = holders
                .filter_map(|id| self.index.namespace(id).children.get(&segment.name).copied());
            children.find(|child| self.index.sees_namespace(view, *child)).or_else(|| {
                let aliases = holder.members.get(&segment.name)?;
                let alias = aliases.iter().find(|it| self.index.sees(view, it.placement))?;
                let Item::NamespaceAlias(_, target) = alias.item else { return None };
                self.nested(|| {
                    self.index
                        .enclosing(outer)
                        .filter(|_| target.last.name != segment.name || target.is_qualified())
                        .find_map(|from| self.namespace_named(target, from, view))
                })?
            })
        })
    }

    /// In the class or its bases. `None` if none that is in view has it.
    pub fn look_up_in_class(
        &self,
        class: &'p Class<'p>,
        name: Name,
        wanted: Wanted,
    ) -> Option<Entity<'p>> {
        if let Some(own) = self.own_member(class, name, wanted) {
            return Some(own);
        }
        if name == class.name {
            return Some(Entity::Type(class.ty()));
        }
        let bases = self.bases(class).iter().filter_map(|base| base.class());
        self.nested(|| {
            bases.into_iter().find_map(|base| self.look_up_in_class(base, name, wanted))
        })?
    }

    pub fn own_member(
        &self,
        class: &'p Class<'p>,
        name: Name,
        wanted: Wanted,
    ) -> Option<Entity<'p>> {
        if let Some(closure) = class.closure.get() {
            return (name == closure.call.name).then_some(Entity::Functions(closure.call));
        }
        let definition = self.definition_of(class)?;
        let members = definition.members;
        let Some(positions) = members.by_name.get(&name) else {
            let anonymous = self.anonymous_members(class);
            return anonymous.into_iter().find_map(|inner| self.own_member(inner, name, wanted));
        };
        if let Some(known) = class.members.borrow().get(&(name, wanted)) {
            return *known;
        }
        class.members.borrow_mut().insert((name, wanted), None);
        let is_field = |position: &&u32| matches!(&members.items[**position as usize], Item::Variable(it) if !it.specifiers.flags.contains(Flags::STATIC));
        let found = match positions.iter().find(is_field) {
            Some(position) if wanted == Wanted::Anything => Some(Entity::Field(class, *position)),
            _ => {
                let items = positions.iter().map(|position| &members.items[*position as usize]);
                let own = items
                    .filter(|item| !matches!(item, Item::Function(it) if it.has(Flags::FRIEND)));
                let mut declared: Vec<Declared> =
                    own.map(|item| (item, definition.scope)).collect();
                declared.extend(
                    self.defined_outside(class, name)
                        .into_iter()
                        .filter(|it| !matches!(it.0, Item::Function(_))),
                );
                self.entity_of(name, declared, wanted)
            }
        };
        class.members.borrow_mut().insert((name, wanted), found);
        found
    }

    /// What the declarations of one name in one scope amount to.
    pub(super) fn entity_of(
        &self,
        name: Name,
        mut declared: Vec<Declared<'p>>,
        wanted: Wanted,
    ) -> Option<Entity<'p>> {
        let is_type = |item: &Item| match item {
            Item::Enum(it) => it.name.last.name == name,
            Item::Function(_) | Item::Variable(_) => false,
            _ => true,
        };
        declared.retain(|(item, scope)| match item {
            Item::Variable(it) if it.may_be_function => {
                wanted == Wanted::Anything && self.is_variable(it, scope)
            }
            _ => wanted == Wanted::Anything || is_type(item),
        });
        // A project's own declaration replaces a model's, except that functions overload each other.
        let is_function = |item: &Item| matches!(item, Item::Function(_) | Item::Using(_));
        let only_renames = |item: &Item| match item {
            Item::Alias(it) => {
                matches!(&it.ty, ast::Type::Named(path) if path.last.name == name && path.last.arguments.is_none())
            }
            _ => matches!(item, Item::Using(_)),
        };
        if declared.iter().any(|it| !it.1.part.is_library && !only_renames(it.0)) {
            let has_function = declared.iter().any(|it| !it.1.part.is_library && is_function(it.0));
            let is_whole = |item: &Item| !matches!(item, Item::Record(it) if it.members.is_none());
            if declared.iter().any(|it| !it.1.part.is_library && is_whole(it.0)) {
                declared.retain(|it| !it.1.part.is_library || has_function && is_function(it.0));
            }
        }
        let find = |test: &dyn Fn(&Item) -> bool| declared.iter().find(|it| test(it.0)).copied();
        if find(&|item| matches!(item, Item::Variable(_))).is_some() {
            return Some(self.variable_entity(name, declared));
        }
        if let Some((Item::Enum(it), scope)) =
            find(&|item| matches!(item, Item::Enum(_)) && !is_type(item))
        {
            let ty = self.enumeration(it, scope);
            let TypeKind::Enum(enumeration) = ty.kind() else { return None };
            return self.enumerator(ty, enumeration, name);
        }
        let mut used = Vec::new();
        for (item, scope) in &declared {
            if let Item::Using(path) = item {
                used.extend(self.nested(|| self.resolve_name(path, scope, wanted)).flatten());
            }
        }
        if find(&|item| matches!(item, Item::Function(_))).is_some()
            || matches!(used[..], [Entity::Functions(_), ..])
        {
            return Some(Entity::Functions(self.overload_set(name, &declared, &used)));
        }
        let is_defined = |item: &Item| matches!(item, Item::Enum(it) if !it.enumerators.is_empty());
        let (item, scope) = find(&|item| matches!(item, Item::Record(_)))
            .or_else(|| find(&is_defined))
            .or_else(|| find(&|item| !matches!(item, Item::Using(_))))
            .or_else(|| declared.first().copied())?;
        match item {
            Item::Record(_) => Some(self.record_entity(name, declared)),
            Item::Enum(it) => Some(Entity::Type(self.enumeration(it, scope))),
            Item::Alias(alias) if alias.template.is_some() => {
                Some(Entity::Template(self.template(name, declared)))
            }
            Item::Alias(alias) => {
                let ty = self.nested(|| self.resolve_type(&alias.ty, scope));
                Some(Entity::Type(ty.unwrap_or(self.basic.unknown)))
            }
            Item::NamespaceAlias(_, path) => {
                self.nested(|| self.resolve_name(path, scope, Wanted::Types))?
            }
            _ => used.first().copied(),
        }
    }

    /// The functions of this name that belong with the types: argument-dependent lookup.
    pub fn associated_functions(
        &self,
        name: Name,
        types: &[Type<'p>],
        view: ViewId,
    ) -> Vec<&'p super::OverloadSet<'p>> {
        const MAX_ASSOCIATED: usize = 24;
        let (mut pending, mut seen, mut sets) = (types.to_vec(), Vec::new(), Vec::new());
        while let Some(ty) = pending.pop() {
            let scope = match ty.kind() {
                _ if seen.contains(&ty) || seen.len() >= MAX_ASSOCIATED => continue,
                TypeKind::Pointer(inner) | TypeKind::Array(inner, _) => {
                    pending.push(inner);
                    continue;
                }
                TypeKind::Enum(declared) => declared.scope,
                TypeKind::Class(class) => {
                    pending
                        .extend(super::types::flattened(class.arguments).filter_map(Argument::ty));
                    pending.extend(self.bases(class));
                    sets.extend(self.friends(class, name));
                    class.outer
                }
                _ => continue,
            };
            seen.push(ty);
            let namespace = scope.namespace();
            let holder = self.index.namespace(namespace);
            let namespace = holder.parent.filter(|_| holder.is_inline).unwrap_or(namespace);
            if let Some(Entity::Functions(set)) =
                self.look_up_in_namespace(namespace, name, view, Wanted::Anything)
            {
                sets.push(set);
            }
        }
        sets
    }
}

/// Answers the parser's questions about a body in this scope.
pub struct NamesIn<'s, 'p>(pub &'s Sema<'p>, pub &'p Scope<'p>);

impl Names for NamesIn<'_, '_> {
    fn kind(&self, path: &[Name]) -> NameKind {
        let Self(sema, scope) = *self;
        let mut found = None;
        for (position, name) in path.iter().enumerate() {
            let wanted = if position + 1 == path.len() { Wanted::Anything } else { Wanted::Types };
            found = match found {
                Some(holder) => sema.member_of(holder, *name, scope.view, wanted),
                None if position == 0 => sema.look_up(*name, scope, wanted),
                None => None,
            };
        }
        match found {
            Some(Entity::Type(ty)) if !ty.is_invalid() => NameKind::Type,
            Some(Entity::Template(_) | Entity::Functions(_)) => NameKind::Template,
            Some(
                Entity::Global(_) | Entity::Argument(_) | Entity::Field(..) | Entity::Local(_),
            ) => NameKind::Value,
            _ => NameKind::Undeclared,
        }
    }
}
