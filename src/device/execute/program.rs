//! The functions that kernels call, each prepared once and only if a run comes to it.

use std::sync::OnceLock;

use super::outline::Outline;
use crate::device::code::{Code, Locate};
use crate::ptx::{Body, Module};

/// Holds the bodies that a [`Program`] borrows.
pub struct Bodies<'a>(Vec<OnceLock<Option<Box<Body<'a>>>>>);

impl Bodies<'_> {
    pub fn new(module: &Module, runs_threads: bool) -> Self {
        let count = if runs_threads { module.functions.len() } else { 0 };
        Self(std::iter::repeat_with(OnceLock::new).take(count).collect())
    }
}

struct Prepared<'a> {
    code: Code<'a>,
    outline: Outline,
}

pub struct Program<'a, 'm> {
    module: &'a Module<'m>,
    bodies: &'a Bodies<'m>,
    locate: Locate<'a>,
    functions: Vec<OnceLock<Option<Box<Prepared<'a>>>>>,
}

/// A function that can be run.
#[derive(Clone, Copy)]
pub struct Routine<'r> {
    pub code: &'r Code<'r>,
    pub outline: &'r Outline,
}

/// Finds a callee by its index in the module.
pub type Callees<'r> = &'r dyn Fn(u32) -> Option<Routine<'r>>;

impl<'a, 'm> Program<'a, 'm> {
    pub fn new(module: &'a Module<'m>, bodies: &'a Bodies<'m>, locate: Locate<'a>) -> Self {
        let functions = std::iter::repeat_with(OnceLock::new).take(bodies.0.len()).collect();
        Self { module, bodies, locate, functions }
    }

    /// `None` if its body is out of view, or cannot be followed.
    pub(super) fn routine(&self, index: u32) -> Option<Routine<'_>> {
        let (module, bodies) = (self.module, self.bodies);
        let function = &module.functions[index as usize];
        let parse = || {
            let (body, faults) = module.body(function);
            (function.body.is_some() && faults.is_empty()).then(|| Box::new(body))
        };
        let prepare = || {
            let body = bodies.0[index as usize].get_or_init(parse).as_deref()?;
            let code = Code::new(module, function, body, self.locate);
            Some(Box::new(Prepared { outline: Outline::of(&code)?, code }))
        };
        let prepared = self.functions[index as usize].get_or_init(prepare).as_deref()?;
        Some(Routine { code: &prepared.code, outline: &prepared.outline })
    }
}
