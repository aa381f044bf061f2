//! What a function comes to with all that it calls.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::precision::Precision;
use super::stack::Chain;
use crate::cpp::sema::Identity;
use crate::cpp::syntax::ast::Name;
use crate::model::{Calls, Frame, Hazards, united};
use crate::source::Location;

#[derive(Clone, Default)]
pub struct Reach {
    pub calls: Calls,
    /// Lists of callees that are out of view, until they are united in `calls`.
    pub unseen: Vec<Arc<[Arc<str>]>>,
    pub shared: FxHashMap<Identity, u64>,
    pub has_dynamic_shared: bool,
    pub precision: Precision,
    pub unparsed: Vec<(Name, Location)>,
    /// The calls that need the most.
    pub stack: Chain,
    /// It leaves out a function that was still open, or lay too deep.
    pub is_partial: bool,
}

impl Reach {
    pub fn add(&mut self, callee: &Self) {
        let (ours, theirs) = (&mut self.calls, &callee.calls);
        ours.malloc = ours.malloc.take().or_else(|| theirs.malloc.clone());
        ours.free = ours.free.take().or_else(|| theirs.free.clone());
        ours.printf = ours.printf.take().or_else(|| theirs.printf.clone());
        ours.recursion = ours.recursion.take().or_else(|| theirs.recursion.clone());
        ours.indirect |= theirs.indirect;
        self.unseen.extend((!theirs.unseen.is_empty()).then(|| theirs.unseen.clone()));
        self.shared.extend(&callee.shared);
        self.has_dynamic_shared |= callee.has_dynamic_shared;
        self.precision.add(&callee.precision);
        Hazards::extend(&mut self.unparsed, &callee.unparsed);
        self.stack.keep_larger(&callee.stack);
        self.is_partial |= callee.is_partial;
    }

    pub fn finish(mut self, frame: Option<Frame>) -> Self {
        self.calls.unseen = united(&std::mem::take(&mut self.unseen));
        Self { stack: self.stack.below(frame), ..self }
    }
}
