//! Classes and enumerations. A class is only a name until something asks what is in it.

use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::FxHashMap;

use super::deduce::{Deduction, Match};
use super::layout::Layout;
use super::lookup::{Declared, Wanted};
use super::types::{Enumeration, Identity, identity_of, with_arguments};
use super::{Argument, Entity, OverloadSet, Scope, Sema, Template, Type, TypeKind};
use crate::cpp::syntax::ast::{self, Flags, Item, Name};

/// A value that is worked out once, and that working it out may ask for again.
pub struct Lazy<T> {
    value: OnceCell<T>,
    is_started: Cell<bool>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self { value: OnceCell::new(), is_started: Cell::new(false) }
    }
}

impl<T> Lazy<T> {
    /// `None` while it is being made.
    pub fn get_or_make(&self, make: impl FnOnce() -> T) -> Option<&T> {
        if !self.is_started.replace(true) {
            let made = make();
            return Some(self.value.get_or_init(|| made));
        }
        self.value.get()
    }
}

pub struct Class<'p> {
    pub name: Name,
    /// The scope in which it is declared.
    pub outer: &'p Scope<'p>,
    pub template: Option<&'p Template<'p>>,
    pub arguments: &'p [Argument<'p>],
    pub identity: Identity,
    /// For the type of a lambda.
    pub closure: OnceCell<super::body::Closure<'p>>,
    pub(super) members: RefCell<FxHashMap<(Name, Wanted), Option<Entity<'p>>>>,
    pub(super) layout: Lazy<Layout<'p>>,
    definition: Lazy<Option<Definition<'p>>>,
    bases: Lazy<Vec<Type<'p>>>,
    friends: RefCell<FxHashMap<Name, &'p OverloadSet<'p>>>,
    ty: OnceCell<Type<'p>>,
    qualified_name: OnceCell<String>,
}

#[derive(Clone, Copy)]
pub struct Definition<'p> {
    pub record: &'p ast::Record,
    pub members: &'p ast::Members,
    /// That of its members.
    pub scope: &'p Scope<'p>,
}

impl<'p> Class<'p> {
    pub fn ty(&self) -> Type<'p> {
        *self.ty.get().expect("a class is given its type when it is made")
    }

    pub fn qualified_name(&self) -> &str {
        self.qualified_name
            .get_or_init(|| with_arguments(self.outer.prefix() + &self.name, self.arguments))
    }

    /// Whether it is the library's class of this name, whatever its template arguments.
    pub fn is_library(&self, qualified: &str) -> bool {
        self.outer.part.is_library
            && qualified
                .strip_suffix(self.name.as_str())
                .is_some_and(|prefix| prefix == self.outer.prefix())
    }
}

impl<'p> Sema<'p> {
    pub(super) fn new_class(
        &self,
        name: Name,
        outer: &'p Scope<'p>,
        template: Option<&'p Template<'p>>,
        arguments: &'p [Argument<'p>],
    ) -> &'p Class<'p> {
        let class: &Class = self.arenas.classes.alloc(Class {
            name,
            outer,
            template,
            arguments,
            identity: identity_of((outer.identity, name, arguments)),
            closure: OnceCell::new(),
            members: RefCell::default(),
            layout: Lazy::default(),
            definition: Lazy::default(),
            bases: Lazy::default(),
            friends: RefCell::default(),
            ty: OnceCell::new(),
            qualified_name: OnceCell::new(),
        });
        class.ty.get_or_init(|| self.make_type(TypeKind::Class(class)));
        class
    }

    /// The class or class template that these declarations of one name make.
    pub(super) fn record_entity(&self, name: Name, declared: Vec<Declared<'p>>) -> Entity<'p> {
        let records = || {
            declared.iter().filter_map(|(item, scope)| {
                if let Item::Record(it) = item { Some((&**it, *scope)) } else { None }
            })
        };
        if records().any(|(record, _)| {
            !record.templates.is_empty() && record.name.qualifiers.is_empty()
                || record.name.last.arguments.is_some()
        }) {
            return Entity::Template(self.template(name, declared));
        }
        let Some((record, scope)) =
            records().find(|it| it.0.members.is_some()).or_else(|| records().next())
        else {
            return Entity::Unknown;
        };
        // One class has one name in each scope, so the other ways to it must find the same.
        let key = (std::ptr::from_ref(record) as usize, scope.identity, scope.view);
        let known = self.caches.classes.borrow().get(&key).copied();
        let class = known.unwrap_or_else(|| {
            let class = self.new_class(name, scope, None, &[]);
            self.define_as(class, record, scope);
            self.caches.classes.borrow_mut().insert(key, class);
            class
        });
        Entity::Type(class.ty())
    }

    /// Settles which definition the class has.
    pub(super) fn define_as(
        &self,
        class: &'p Class<'p>,
        record: &'p ast::Record,
        outer: &'p Scope<'p>,
    ) -> Option<Definition<'p>> {
        *class.definition.get_or_make(|| self.define(class, record, outer))?
    }

    fn define(
        &self,
        class: &'p Class<'p>,
        record: &'p ast::Record,
        outer: &'p Scope<'p>,
    ) -> Option<Definition<'p>> {
        Some(Definition {
            record,
            members: record.members.as_ref()?,
            scope: self.class_scope(class, outer),
        })
    }

    /// `None` if it is out of view, or if it cannot be told which specialisation applies.
    pub fn definition_of(&self, class: &'p Class<'p>) -> Option<Definition<'p>> {
        let select = || match self.nested(|| self.select(class.template?, class.arguments))?? {
            (Item::Record(record), outer) => self.define(class, record, outer),
            _ => None,
        };
        *class.definition.get_or_make(select)?
    }

    pub fn bases(&self, class: &'p Class<'p>) -> &'p [Type<'p>] {
        let resolve = || {
            let Some(Definition { record, scope, .. }) = self.definition_of(class) else {
                return Vec::new();
            };
            let written = self
                .nested(|| self.resolve_arguments(&record.bases, scope.parent.unwrap_or(scope)));
            let each = written.unwrap_or_else(|| vec![Argument::Unknown]).into_iter();
            each.map(|base| base.ty().filter(|ty| *ty != class.ty()).unwrap_or(self.basic.unknown))
                .collect()
        };
        class.bases.get_or_make(resolve).map_or(&[], Vec::as_slice)
    }

    /// Its bases, their bases and so on, nearest first.
    pub fn ancestors(&self, class: &'p Class<'p>) -> Vec<Type<'p>> {
        const MAX_ANCESTORS: usize = 256;
        let (mut all, mut next) = (self.bases(class).to_vec(), 0);
        while let Some(base) = all.get(next).filter(|_| all.len() < MAX_ANCESTORS) {
            next += 1;
            all.extend(base.class().map_or(&[][..], |base| self.bases(base)));
        }
        all
    }

    pub fn has_operator_delete(&self, class: &'p Class<'p>) -> bool {
        self.look_up_in_class(class, "operatordelete".into(), Wanted::Anything).is_some()
    }

    /// Whether a member that is not found is certain not to exist.
    pub fn is_wholly_in_view(&self, class: &'p Class<'p>) -> bool {
        let is_whole = |class: &'p Class<'p>| {
            self.definition_of(class).is_some_and(|it| {
                !it.members.is_damaged && !it.members.by_name.contains_key(&self.names.more)
            })
        };
        is_whole(class)
            && self.ancestors(class).iter().all(|base| base.class().is_some_and(is_whole))
    }

    /// Its unnamed unions and structs, whose members are its own.
    pub(super) fn anonymous_members(&self, class: &'p Class<'p>) -> Vec<&'p Class<'p>> {
        let Some(definition) = self.definition_of(class) else { return Vec::new() };
        let each = definition
            .members
            .anonymous
            .iter()
            .map(|position| &definition.members.items[*position as usize]);
        each.filter_map(|item| self.anonymous_class(item, definition.scope)).collect()
    }

    pub(super) fn anonymous_class(
        &self,
        item: &'p Item,
        scope: &'p Scope<'p>,
    ) -> Option<&'p Class<'p>> {
        match self.record_entity(*item.names().first()?, vec![(item, scope)]) {
            Entity::Type(ty) => ty.class(),
            _ => None,
        }
    }

    /// The friends of this name that are defined inside it.
    pub(super) fn friends(&self, class: &'p Class<'p>, name: Name) -> Option<&'p OverloadSet<'p>> {
        let Definition { members, scope, .. } = self.definition_of(class)?;
        let items =
            members.by_name.get(&name)?.iter().map(|position| &members.items[*position as usize]);
        if let Some(known) = class.friends.borrow().get(&name) {
            return Some(known);
        }
        let friends = items.filter(
            |item| matches!(item, Item::Function(it) if it.has(Flags::FRIEND) && it.has_body()),
        );
        let set =
            self.overload_set(name, &friends.map(|item| (item, scope)).collect::<Vec<_>>(), &[]);
        class.friends.borrow_mut().insert(name, set);
        Some(set)
    }

    /// The definitions of a member that stand outside the class, in the same file.
    pub(super) fn defined_outside(&self, class: &'p Class<'p>, member: Name) -> Vec<Declared<'p>> {
        let view = class.outer.view;
        let visible = self
            .index
            .out_of_line(class.name, member)
            .iter()
            .filter(|it| self.index.sees(view, it.placement));
        visible
            .filter_map(|it| {
                Some((it.item, self.scope_as_member(class, it.item, self.scope_of(it, view))?))
            })
            .collect()
    }

    /// The scope of a definition outside any class, if it defines a member of this one.
    pub(super) fn scope_as_member(
        &self,
        class: &'p Class<'p>,
        item: &'p Item,
        outer: &'p Scope<'p>,
    ) -> Option<&'p Scope<'p>> {
        let (path, templates) = match item {
            Item::Function(it) => (&it.name, &it.templates),
            Item::Variable(it) => (&it.name, &it.templates),
            Item::Record(it) => (&it.name, &it.templates),
            _ => return None,
        };
        let named = |scope| match self.nested(|| self.resolve_qualifiers(path, scope))??? {
            Entity::Type(ty) => Some(ty),
            _ => None,
        };
        let Some(position) = path
            .qualifiers
            .iter()
            .position(|it| it.arguments.is_some())
            .filter(|_| !templates.is_empty())
        else {
            let owner = named(outer)?.class().filter(|owner| owner.identity == class.identity)?;
            return Some(self.member_scope(owner, outer));
        };
        // The class's template parameters may be named otherwise here, so they are deduced.
        let steps = path.qualifiers.len() - 1 - position;
        let holder =
            (0..steps).try_fold(class, |inner, _| inner.outer.chain().find_map(Scope::class))?;
        let head = &templates[0];
        let placeholders = self.bind(head, &self.placeholders(head), outer, &[])?.scope;
        let pattern =
            self.resolve_arguments(path.qualifiers[position].arguments.as_ref()?, placeholders);
        let mut deduction = Deduction::new(self, head.len());
        let actual: Vec<_> = super::types::flattened(holder.arguments).copied().collect();
        let actual = if pattern.iter().any(|it| matches!(it, Argument::Expansion(_))) {
            &actual[..]
        } else {
            actual.get(..pattern.len())?
        };
        let is_same =
            holder.outer.namespace() == outer.namespace() || path.qualifiers.len() > 1 + steps;
        if !is_same
            || deduction.lists(&pattern, actual)
                < if head.is_empty() { Match::Yes } else { Match::Maybe }
        {
            return None;
        }
        let scope = self.member_scope(self.transfer_class(class, outer.view), outer);
        Some(self.bind(head, &deduction.found, scope, &[])?.scope)
    }

    /// The inside of the class, for code that stands in the part of `outer`.
    fn member_scope(&self, class: &'p Class<'p>, outer: &'p Scope<'p>) -> &'p Scope<'p> {
        let around = match class.outer.chain().find_map(Scope::class) {
            Some(holder) => self.member_scope(holder, outer),
            None => self.namespace_scope(class.outer.namespace(), outer.part, outer.view),
        };
        self.class_scope(class, around)
    }

    pub(super) fn enumeration(&self, declaration: &'p ast::Enum, scope: &'p Scope<'p>) -> Type<'p> {
        let key = (std::ptr::from_ref(declaration) as usize, scope.identity, scope.view);
        if let Some(known) = self.caches.enumerations.borrow().get(&key) {
            return *known;
        }
        let base = declaration.base.as_ref().map(|base| self.resolve_type(base, scope));
        let ty = self.make_type(TypeKind::Enum(self.arenas.enumerations.alloc(Enumeration {
            name: declaration.name.last.name,
            scope,
            declaration,
            underlying: base.filter(|base| base.is_integral()).unwrap_or(self.basic.int),
            values: RefCell::default(),
        })));
        self.caches.enumerations.borrow_mut().insert(key, ty);
        ty
    }

    pub(super) fn enumerator(
        &self,
        ty: Type<'p>,
        declared: &'p Enumeration<'p>,
        name: Name,
    ) -> Option<Entity<'p>> {
        let enumerators = &declared.declaration.enumerators;
        let position = enumerators.iter().position(|it| it.0 == name)?;
        let entity = |value: Option<i128>| {
            // Without a fixed type, one that does not fit in an `int` makes the type wider.
            let fits = |value| declared.declaration.base.is_some() || i32::try_from(value).is_ok();
            let typed = |value| {
                Argument::Value(value, if fits(value) { ty.unqualified() } else { self.basic.long })
            };
            Entity::Argument(value.map_or(Argument::Unknown, typed))
        };
        let count = || declared.values.borrow().len();
        while count() <= position {
            let next = count();
            let last = declared.values.borrow().last().copied();
            // It is unknown while it is worked out, in case it leads back to itself.
            declared.values.borrow_mut().push(None);
            let value = match &enumerators[next].1 {
                None => last.map_or(Some(0), |last| last.map(|last| last + 1)),
                Some(written) => {
                    let scope = self.inner_scope(declared.scope, next);
                    for token in &scope.part.tokens.all()[written.at.indices()] {
                        if let Some(earlier) =
                            enumerators[..next].iter().position(|it| it.0 == token.text)
                        {
                            scope.declare(token.text, entity(declared.values.borrow()[earlier]));
                        }
                    }
                    match self.nested(|| self.value_argument(written, scope)) {
                        Some(Argument::Value(value, _)) => Some(value),
                        _ => None,
                    }
                }
            };
            declared.values.borrow_mut()[next] = value;
        }
        let value = declared.values.borrow()[position];
        Some(entity(value))
    }
}

impl<'p> Sema<'p> {
    /// It is a model that only leads to an object, so that code out of view leaves it as it is.
    pub fn is_handle(&self, class: &'p Class<'p>) -> bool {
        class.outer.part.is_library
            && self.own_member(class, "__is_handle".into(), super::lookup::Wanted::Types).is_some()
    }
}
