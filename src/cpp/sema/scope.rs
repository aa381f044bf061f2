//! Scopes, and what a name can stand for.

use std::cell::RefCell;
use std::sync::Arc;

use super::index::{Declaration, Index, NamespaceId, ViewId};
use super::ir::LocalId;
use super::types::{Identity, identity_of};
use super::{Argument, Class, Global, OverloadSet, Sema, Template, Type};
use crate::cpp::syntax::Part;
use crate::cpp::syntax::ast::{Name, TokenRange};
use crate::source::Location;

/// Some code, as a place to point at or to quote.
#[derive(Clone, Copy)]
pub struct Loc<'p> {
    pub part: &'p Part,
    pub range: TokenRange,
}

impl Loc<'_> {
    pub fn location(&self) -> Location {
        self.part.locate(self.range)
    }

    pub fn quote(&self) -> Option<Arc<str>> {
        self.part.quote(self.range)
    }

    /// Whether it is in one of the headers that model CUDA and its libraries.
    pub fn is_library(&self) -> bool {
        self.part.is_library
    }

    /// Equal for the same code in one run.
    pub fn key(&self) -> (usize, TokenRange) {
        (std::ptr::from_ref(self.part) as usize, self.range)
    }
}

pub struct Scope<'p> {
    /// `None` for a namespace, whose surroundings the index knows.
    pub parent: Option<&'p Scope<'p>>,
    pub kind: ScopeKind<'p>,
    /// The part that holds the code in it.
    pub part: &'p Part,
    pub view: ViewId,
    pub identity: Identity,
    /// It is an unnamed namespace, so that what is declared in it is its file's own.
    pub is_internal: bool,
    index: &'p Index<'p>,
    /// Template parameters or local declarations, the latest last.
    names: RefCell<Vec<(Name, Entity<'p>)>>,
}

#[derive(Clone, Copy)]
pub enum ScopeKind<'p> {
    Namespace(NamespaceId),
    Class(&'p Class<'p>),
    Local,
}

#[derive(Clone, Copy)]
pub enum Entity<'p> {
    Namespace(NamespaceId),
    Type(Type<'p>),
    Template(&'p Template<'p>),
    Functions(&'p OverloadSet<'p>),
    Global(&'p Global<'p>),
    /// An enumerator, or a template parameter that is no type.
    Argument(Argument<'p>),
    /// A data member of the class, by its position among the class's items.
    Field(&'p Class<'p>, u32),
    Local(&'p LocalName<'p>),
    /// Inside an expansion, `chosen` is the element in hand.
    Pack {
        elements: &'p [Entity<'p>],
        chosen: Option<u32>,
    },
    /// It may be declared, but out of view.
    Unknown,
}

/// A local variable, or a lambda's copy of one.
#[derive(Clone, Copy)]
pub struct LocalName<'p> {
    /// Tells apart the bodies of a function and of its lambdas.
    pub owner: u32,
    pub storage: LocalStorage,
    /// As declared.
    pub ty: Type<'p>,
    /// The storage holds its address.
    pub is_indirect: bool,
    pub constant: Option<i128>,
}

#[derive(Clone, Copy)]
pub enum LocalStorage {
    Own(LocalId),
    /// At this offset in the closure.
    Captured(u64),
    /// A parameter that is named in its function's declaration, as under `decltype`.
    None,
}

impl<'p> Entity<'p> {
    pub fn of(argument: Argument<'p>, sema: &Sema<'p>) -> Self {
        match argument {
            Argument::Type(ty) => Self::Type(ty),
            Argument::Template(template) => Self::Template(template),
            Argument::Pack(all) => {
                sema.pack(all.iter().map(|element| Self::of(*element, sema)).collect())
            }
            other => Self::Argument(other),
        }
    }
}

impl<'p> Scope<'p> {
    pub fn declare(&self, name: Name, entity: Entity<'p>) {
        self.names.borrow_mut().push((name, entity));
    }

    /// What is declared in this very scope, if it is a local one.
    pub fn own(&self, name: Name) -> Option<Entity<'p>> {
        self.names.borrow().iter().rev().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    /// Itself and those around it, up to the innermost namespace.
    pub fn chain(&'p self) -> impl Iterator<Item = &'p Scope<'p>> {
        std::iter::successors(Some(self), |scope| scope.parent)
    }

    pub fn namespace(&'p self) -> NamespaceId {
        match self.chain().last().map(|scope| scope.kind) {
            Some(ScopeKind::Namespace(id)) => id,
            _ => NamespaceId::GLOBAL,
        }
    }

    pub fn class(&self) -> Option<&'p Class<'p>> {
        if let ScopeKind::Class(class) = self.kind { Some(class) } else { None }
    }

    /// The qualifiers of what is declared in it, as in `ns::Class<int>::`.
    pub fn prefix(&self) -> String {
        match (self.kind, self.parent) {
            (ScopeKind::Class(class), _) => format!("{}::", class.qualified_name()),
            (ScopeKind::Namespace(id), _) => {
                let named = self.index.enclosing(id).filter(|id| *id != NamespaceId::GLOBAL);
                named.fold(String::new(), |inner, id| {
                    format!("{}::{inner}", self.index.namespace(id).name)
                })
            }
            (ScopeKind::Local, parent) => parent.map(Scope::prefix).unwrap_or_default(),
        }
    }

    pub fn loc(&self, range: TokenRange) -> Loc<'p> {
        Loc { part: self.part, range }
    }
}

impl<'p> Sema<'p> {
    fn new_scope(
        &self,
        parent: Option<&'p Scope<'p>>,
        kind: ScopeKind<'p>,
        part: &'p Part,
        view: ViewId,
        identity: Identity,
    ) -> &'p mut Scope<'p> {
        self.arenas.scopes.alloc(Scope {
            parent,
            kind,
            part,
            view,
            identity,
            is_internal: false,
            index: self.index,
            names: RefCell::default(),
        })
    }

    /// The scope in which a declaration of the index stands, as a view sees it.
    pub fn scope_of(&self, declaration: &Declaration<'p>, view: ViewId) -> &'p Scope<'p> {
        let Declaration { namespace, part, is_internal, .. } = *declaration;
        let scope = self.new_scope(
            None,
            ScopeKind::Namespace(namespace),
            part,
            view,
            identity_of(namespace),
        );
        scope.is_internal = is_internal;
        scope
    }

    pub fn namespace_scope(&self, id: NamespaceId, part: &'p Part, view: ViewId) -> &'p Scope<'p> {
        self.new_scope(None, ScopeKind::Namespace(id), part, view, identity_of(id))
    }

    /// `outer` has the class's template parameters, and the part that holds its definition.
    pub fn class_scope(&self, class: &'p Class<'p>, outer: &'p Scope<'p>) -> &'p Scope<'p> {
        self.new_scope(Some(outer), ScopeKind::Class(class), outer.part, outer.view, class.identity)
    }

    /// `what` tells it apart from other scopes in the same one.
    pub fn inner_scope(&self, outer: &'p Scope<'p>, what: impl std::hash::Hash) -> &'p Scope<'p> {
        let identity = identity_of((outer.identity, what));
        self.new_scope(Some(outer), ScopeKind::Local, outer.part, outer.view, identity)
    }

    pub fn pack(&self, elements: Vec<Entity<'p>>) -> Entity<'p> {
        Entity::Pack { elements: self.arenas.entities.alloc_extend(elements), chosen: None }
    }
}
