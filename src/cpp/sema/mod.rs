//! Names, types, overloads and layout: from syntax to [`ir`], in which nothing is left to look up.
//!
//! Everything is worked out when it is first asked for, and once. The code is assumed to compile,
//! so nothing is diagnosed here. What is out of view has an unknown type, and a call that could mean
//! several functions is an unknown call, never a guess.

mod body;
mod class;
mod constant;
mod conversion;
mod deduce;
mod entry;
mod function;
mod global;
mod index;
pub mod ir;
mod layout;
mod link;
mod lookup;
mod overload;
#[cfg(test)]
mod print;
mod resolve;
mod scope;
mod template;
#[cfg(test)]
mod tests;
mod types;

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use typed_arena::Arena;

pub use class::Class;
pub use constant::Evaluate;
pub use function::{Instance, OverloadSet};
pub use global::{Global, Storage};
pub use index::{Declaration, Index, ViewId};
pub use layout::{FieldKind, POINTER_BYTES, Size};
pub use scope::{Entity, Loc, Scope};
pub use template::Template;
pub use types::{Argument, Extent, Identity, Type, TypeKind, flattened, identity_of};

use crate::cpp::syntax::ast::{Name, special};
use index::NamespaceId;

/// Templates, classes and functions that may be worked out inside one another.
pub const MAX_NESTING: u32 = 400;
/// How many of them may be worked out for one file.
pub const MAX_INSTANTIATIONS: u32 = 1_000_000;

/// Holds all that a [`Sema`] makes, which may point to each other freely.
#[derive(Default)]
pub struct Arenas<'p> {
    types: Arena<types::TypeData<'p>>,
    arguments: Arena<Argument<'p>>,
    scopes: Arena<Scope<'p>>,
    entities: Arena<Entity<'p>>,
    locals: Arena<scope::LocalName<'p>>,
    templates: Arena<Template<'p>>,
    classes: Arena<Class<'p>>,
    layouts: Arena<layout::Layout<'p>>,
    enumerations: Arena<types::Enumeration<'p>>,
    globals: Arena<Global<'p>>,
    sets: Arena<OverloadSet<'p>>,
    overloads: Arena<function::Overload<'p>>,
    instances: Arena<Instance<'p>>,
    constant_locals: Arena<ir::Local<'p>>,
    expressions: Arena<ir::Expr<'p>>,
}

type Cache<K, V> = RefCell<FxHashMap<K, V>>;

#[derive(Default)]
struct Caches<'p> {
    names: Cache<(NamespaceId, Name, ViewId, lookup::Wanted), Option<Entity<'p>>>,
    nominated: Cache<(NamespaceId, ViewId), Vec<NamespaceId>>,
    /// These two by the address of the declaration, and the scope in which it stands.
    classes: Cache<(usize, Identity, ViewId), &'p Class<'p>>,
    enumerations: Cache<(usize, Identity, ViewId), Type<'p>>,
    transferred: Cache<(Identity, ViewId), &'p Class<'p>>,
    /// By the instance's address.
    transferred_functions: Cache<(usize, ViewId), &'p Instance<'p>>,
}

/// Names that are often needed. Those in parentheses can be no one else's.
struct Names {
    constructor: Name,
    destructor: Name,
    conversion: Name,
    assign: Name,
    main: Name,
    /// A model that has a member of this name has more members than it shows.
    more: Name,
    /// Declared in a scope whose template parameters are still to be deduced.
    pattern: Name,
    /// Declared in a block that has `using namespace`, as a pack of the namespaces.
    directives: Name,
    /// Declared in a lambda that has captured `this`.
    this: Name,
}

pub struct Sema<'p> {
    pub index: &'p Index<'p>,
    pub basic: types::Basics<'p>,
    arenas: &'p Arenas<'p>,
    caches: Caches<'p>,
    names: Names,
    evaluate: Evaluate,
    nesting: Cell<u32>,
    instantiations: Cell<u32>,
    bodies: Cell<u32>,
}

impl<'p> Sema<'p> {
    pub fn new(index: &'p Index<'p>, arenas: &'p Arenas<'p>, evaluate: Evaluate) -> Self {
        Self {
            index,
            basic: types::Basics::new(&arenas.types),
            arenas,
            caches: Caches::default(),
            names: Names {
                constructor: special::CONSTRUCTOR.into(),
                destructor: special::DESTRUCTOR.into(),
                conversion: special::CONVERSION.into(),
                assign: "operator=".into(),
                main: "main".into(),
                more: "__more".into(),
                pattern: "(pattern)".into(),
                directives: "(directives)".into(),
                this: "(this)".into(),
            },
            evaluate,
            nesting: Cell::new(0),
            instantiations: Cell::new(0),
            bodies: Cell::new(0),
        }
    }

    /// Runs work that may lead to more of its kind. `None` past the limits.
    fn nested<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if self.nesting.get() >= MAX_NESTING || self.is_exhausted() {
            return None;
        }
        self.instantiations.update(|count| count + 1);
        self.nesting.update(|depth| depth + 1);
        let result = work();
        self.nesting.update(|depth| depth - 1);
        Some(result)
    }

    /// The next file may cause as much work again, unless that of an earlier one was cut short.
    pub fn start_file(&self) {
        if !self.is_exhausted() {
            self.instantiations.set(0);
        }
    }

    /// Whether it has done all the work that one file may cause, so that all else is unknown.
    pub fn is_exhausted(&self) -> bool {
        self.instantiations.get() >= MAX_INSTANTIATIONS
    }
}
