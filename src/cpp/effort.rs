//! What each definition has cost, over all its instances and calls.
//!
//! A library may make thousands of instances of one template, which mostly repeat each other. Once
//! a kernel has had its share of the steps, its further instances are surveyed and their launches
//! judged, but their bodies are not run. A host function that has had its share gets fewer steps
//! in each further call.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::sema::{Identity, Instance, Sema, identity_of};
use super::syntax::{Part, ast};

/// A definition, the same in each file that includes it and under any macros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionKey(u64);

impl FunctionKey {
    pub fn of(function: &ast::Function, part: &Part) -> Self {
        let (file, place) = part.place(function.name.at);
        // One call of a macro may define several functions.
        let shape = (function.name.last.name.precomputed_hash(), function.parameters.len());
        Self(identity_of((file.name(), place, shape)))
    }

    /// `None` if its definition is out of view.
    pub fn of_instance<'p>(sema: &Sema<'p>, instance: &'p Instance<'p>) -> Option<Self> {
        sema.definition(instance).map(|(function, scope)| Self::of(function, scope.part))
    }
}

/// What steps were spent on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Work {
    /// One thread of a kernel, whose indices are symbols.
    Formulas,
    /// A block, on the block machine.
    Threads,
    /// Long calls of a host function that led to CUDA.
    Busy,
    /// Calls that did not.
    Idle,
    /// Those of them that were given up.
    Wasted,
}

impl Work {
    fn share(self) -> u64 {
        match self {
            Self::Formulas => 400_000,
            Self::Threads => 24_000_000,
            Self::Busy => 3_000_000,
            Self::Idle => 200_000,
            Self::Wasted => 30_000,
        }
    }
}

#[derive(Default)]
pub struct Spent(FxHashMap<(FunctionKey, Work), u64>);

impl Spent {
    pub fn add(&mut self, other: Self) {
        for (key, steps) in other.0 {
            *self.0.entry(key).or_default() += steps;
        }
    }

    fn on(&self, key: FunctionKey, work: Work) -> u64 {
        self.0.get(&(key, work)).copied().unwrap_or(0)
    }
}

/// Whether the result is no longer wanted.
pub type IsAbandoned<'a> = &'a (dyn Fn() -> bool + Sync);

/// The account of one family of files. It leaves out those that run beside it, so that no result depends
/// on which is faster.
pub struct Effort<'e> {
    earlier: &'e Spent,
    own: RefCell<Spent>,
    keys: RefCell<FxHashMap<Identity, Option<FunctionKey>>>,
    pub is_abandoned: IsAbandoned<'e>,
}

impl<'e> Effort<'e> {
    pub fn after(earlier: &'e Spent, is_abandoned: IsAbandoned<'e>) -> Self {
        Self { earlier, own: RefCell::default(), keys: RefCell::default(), is_abandoned }
    }

    pub fn key_of<'p>(&self, sema: &Sema<'p>, function: &'p Instance<'p>) -> Option<FunctionKey> {
        let known = self.keys.borrow().get(&function.identity).copied();
        known.unwrap_or_else(|| {
            let key = FunctionKey::of_instance(sema, function);
            self.keys.borrow_mut().insert(function.identity, key);
            key
        })
    }

    pub fn allows<'p>(&self, sema: &Sema<'p>, function: &'p Instance<'p>, work: Work) -> bool {
        self.key_of(sema, function).is_some_and(|key| {
            self.earlier.on(key, work) + self.own.borrow().on(key, work) < work.share()
        })
    }

    pub fn charge<'p>(&self, sema: &Sema<'p>, function: &'p Instance<'p>, work: Work, steps: u64) {
        if let Some(key) = self.key_of(sema, function) {
            *self.own.borrow_mut().0.entry((key, work)).or_default() += steps;
        }
    }

    /// Uses up the function's share.
    pub fn exhaust<'p>(&self, sema: &Sema<'p>, function: &'p Instance<'p>, work: Work) {
        self.charge(sema, function, work, work.share());
    }

    pub fn finish(self) -> Spent {
        self.own.into_inner()
    }
}
