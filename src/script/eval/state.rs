//! What is known on one path through a script, and what is left of it where two paths meet.
//!
//! At a meeting, two integers become a choice by the condition that parted the paths, and any other
//! two values that differ become unknown. A variable that one path lacks takes the other's value,
//! since using it on the first would raise.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::host::Machine;
use crate::script::syntax::ast::Name;
use crate::script::value::{Array, Home, Int, ScopeId, Type, Value};
use crate::symbolic::{Conditions, Term, Terms};

#[derive(Clone, Default, PartialEq)]
pub struct Scope {
    pub variables: FxHashMap<Name, Value>,
    /// The enclosing scope, or the class of an object.
    pub parent: Option<ScopeId>,
}

#[derive(Clone)]
pub struct State {
    pub scopes: FxHashMap<ScopeId, Rc<Scope>>,
    pub conditions: Conditions,
    pub machine: Machine,
}

impl State {
    pub fn get(&self, scope: ScopeId, name: &str) -> Option<&Value> {
        self.scopes.get(&scope)?.variables.get(name)
    }

    pub fn set(&mut self, scope: ScopeId, name: Name, value: Value) {
        Rc::make_mut(self.scopes.entry(scope).or_default()).variables.insert(name, value);
    }

    /// The innermost scope, from `scope` outwards, that has the name.
    pub fn owner(&self, scope: ScopeId, name: &str) -> Option<ScopeId> {
        let mut outwards = std::iter::successors(Some(scope), |id| self.scopes.get(id)?.parent);
        outwards.find(|id| self.get(*id, name).is_some())
    }

    pub fn find(&self, scope: ScopeId, name: &str) -> Option<&Value> {
        self.get(self.owner(scope, name)?, name)
    }

    /// Gives a condition that holds on this path only, if there is one.
    pub fn join(&mut self, other: &Self, terms: &mut Terms) -> Option<Term> {
        let choice = self.conditions.join(&other.conditions, terms);
        self.machine.join(&other.machine);
        for (id, theirs) in &other.scopes {
            let ours = self.scopes.entry(*id).or_insert_with(|| theirs.clone());
            if Rc::ptr_eq(ours, theirs) {
                continue;
            }
            let variables = &mut Rc::make_mut(ours).variables;
            for (name, value) in &theirs.variables {
                let own = variables.entry(name.clone()).or_insert_with(|| value.clone());
                *own = joined(own, value, choice, terms);
            }
        }
        choice
    }

    /// Takes the variables that `later` has changed as unknown, and says whether any was not yet.
    pub fn widen(&mut self, later: &Self, terms: &mut Terms) -> bool {
        let mut has_changed = false;
        for (id, theirs) in &later.scopes {
            let ours = self.scopes.entry(*id).or_insert_with(|| theirs.clone());
            if Rc::ptr_eq(ours, theirs) {
                continue;
            }
            let variables = &mut Rc::make_mut(ours).variables;
            for (name, value) in &theirs.variables {
                let own = variables.entry(name.clone()).or_insert_with(|| value.clone());
                let wider = joined(own, value, None, terms);
                has_changed |= wider != *own;
                *own = wider;
            }
        }
        self.machine.join(&later.machine);
        has_changed
    }
}

/// `ours` where `choice` holds, and `theirs` elsewhere.
pub fn joined(ours: &Value, theirs: &Value, choice: Option<Term>, terms: &mut Terms) -> Value {
    match (ours, theirs) {
        _ if ours == theirs => ours.clone(),
        (Value::Int(a), Value::Int(b)) if let Some(choice) = choice => {
            let ty = if a.ty == b.ty { a.ty } else { Type::Unsure };
            Value::Int(Int { term: terms.select(choice, a.term, b.term), ty, made_at: None })
        }
        (Value::Tuple(a), Value::Tuple(b)) if a.len() == b.len() => {
            Value::Tuple(a.iter().zip(b.iter()).map(|(a, b)| joined(a, b, choice, terms)).collect())
        }
        (Value::Array(a), Value::Array(b)) => Value::Array(Rc::new(Array {
            id: a.id,
            shape: if a.shape == b.shape { a.shape.clone() } else { None },
            dtype: if a.dtype == b.dtype { a.dtype } else { None },
            home: if a.home == b.home { a.home } else { Home::Unknown },
        })),
        // An optional import, or a kernel that is compiled on first use.
        (Value::Nothing, it @ (Value::Library(_) | Value::Kernel(_) | Value::Compiled(_)))
        | (it @ (Value::Library(_) | Value::Kernel(_) | Value::Compiled(_)), Value::Nothing) => {
            it.clone()
        }
        _ => Value::Unknown,
    }
}
