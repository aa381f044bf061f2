//! What each kernel's definition has cost, over all its instances and launches.
//!
//! A library may make thousands of instances of one template, which mostly repeat each other. Once
//! a definition has had its share of the steps, its further instances are surveyed and their launches
//! judged, but their bodies are not run.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::sema::{Instance, Sema, identity_of};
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

/// A way to run a kernel. Each counts its own kind of step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Work {
    /// One thread whose indices are symbols.
    Formulas,
    /// A block, on the block machine.
    Threads,
}

impl Work {
    fn share(self) -> u64 {
        match self {
            Self::Formulas => 400_000,
            Self::Threads => 24_000_000,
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

/// The account of one file. It leaves out the files that run beside it, so that no result depends
/// on which is faster.
pub struct Effort<'e> {
    earlier: &'e Spent,
    own: RefCell<Spent>,
    pub is_abandoned: IsAbandoned<'e>,
}

impl<'e> Effort<'e> {
    pub fn after(earlier: &'e Spent, is_abandoned: IsAbandoned<'e>) -> Self {
        Self { earlier, own: RefCell::default(), is_abandoned }
    }

    pub fn allows<'p>(&self, sema: &Sema<'p>, kernel: &'p Instance<'p>, work: Work) -> bool {
        FunctionKey::of_instance(sema, kernel).is_some_and(|key| {
            self.earlier.on(key, work) + self.own.borrow().on(key, work) < work.share()
        })
    }

    pub fn charge<'p>(&self, sema: &Sema<'p>, kernel: &'p Instance<'p>, work: Work, steps: u64) {
        if let Some(key) = FunctionKey::of_instance(sema, kernel) {
            *self.own.borrow_mut().0.entry((key, work)).or_default() += steps;
        }
    }

    pub fn finish(self) -> Spent {
        self.own.into_inner()
    }
}
