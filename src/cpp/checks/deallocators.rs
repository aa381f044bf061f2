//! A member or global variable that is only ever allocated in one way, and only freed in another.
//!
//! The function that allocates and the one that frees are often run apart, as a library's
//! constructor and destructor are, so this goes by which variable each call is given.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::members::{Member, member_in};
use crate::cpp::eval::{Evaluator, Event, Value};
use crate::cpp::sema::Identity;
use crate::cpp::sema::ir::{ExprKind, Node};
use crate::host::Machine;
use crate::model::host::{Block, Call, Deallocator, Fault, Pointer, Space};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Member(Member),
    Global(Identity),
}

#[derive(Default)]
pub struct Deallocators(BTreeMap<Holder, History>);

#[derive(Default)]
struct History {
    /// One for each space.
    allocated: Vec<Arc<Block>>,
    /// One for each deallocator.
    freed: Vec<Free>,
    /// It is set in some other way too, or its free was judged where it was allocated.
    is_open: bool,
}

struct Free {
    by: Deallocator,
    call: Call,
    written: Option<Arc<str>>,
}

fn holder_in(node: Node) -> Option<Holder> {
    match node.kind {
        ExprKind::Global(global) => Some(Holder::Global(global.identity)),
        ExprKind::Same(inner)
        | ExprKind::Load(inner)
        | ExprKind::Convert(inner)
        | ExprKind::Advance { pointer: inner, .. } => holder_in(inner),
        _ => member_in(node).map(|it| Holder::Member(it.0)),
    }
}

/// The subscripts and stars in it. `p` and `p[i]` may be different kinds of memory.
fn indirections(node: Node) -> usize {
    match node.kind {
        ExprKind::Load(inner) => 1 + indirections(inner),
        ExprKind::Same(inner)
        | ExprKind::Convert(inner)
        | ExprKind::Advance { pointer: inner, .. } => indirections(inner),
        _ => 0,
    }
}

impl History {
    fn add_allocation(&mut self, block: Arc<Block>) {
        if self.allocated.iter().all(|known| known.space != block.space) {
            self.allocated.push(block);
        }
    }

    fn add_free(&mut self, free: Free) {
        if self.freed.iter().all(|known| known.by != free.by) {
            self.freed.push(free);
        }
    }

    fn fault(&self) -> Option<Fault> {
        let ([block], [free], false) = (&self.allocated[..], &self.freed[..], self.is_open) else {
            return None;
        };
        let pointer =
            Pointer { written: free.written.clone(), ..Pointer::to(block.clone(), Some(0)) };
        let fault = Machine::running().free(&pointer, free.by, &free.call)?;
        Some(Fault { is_certain: false, ..fault })
    }
}

impl Deallocators {
    pub fn observe<'p>(&mut self, event: &Event<'_, 'p>, evaluator: &Evaluator<'_, 'p>) {
        match *event {
            _ if evaluator.thread.is_some() => {}
            Event::Allocation { block, target, .. } if !target.at.is_library() => {
                if let Some(history) = self.history_of(target) {
                    history.is_open |= indirections(target) > 0;
                    history.add_allocation(evaluator.describe_block(block));
                }
            }
            Event::Release { pointer, address, by, call } => {
                // A wrapper may have been given it, and may free it as it should.
                let given = evaluator.own_frames().flat_map(|frame| frame.arguments.iter());
                given.for_each(|argument| self.leave_open(argument.1));
                let block = evaluator.existing_block(address);
                let is_judged = block.is_some_and(|it| evaluator.block(it).space != Space::Unknown);
                if let Some(history) = self.history_of(pointer) {
                    history.is_open |= is_judged || indirections(pointer) > 1;
                    history.add_free(Free {
                        by,
                        call: call.clone(),
                        written: evaluator.quote(pointer),
                    });
                }
            }
            Event::Access { place, stored: Some(value), .. }
                if place.is_place() && place.ty.pointee().is_some() && *value != Value::ZERO =>
            {
                self.leave_open(place)
            }
            Event::Unseen { arguments, .. } => {
                let addresses = arguments.iter().filter(|it| indirections(it.1) == 0);
                addresses.for_each(|argument| self.leave_open(argument.1));
            }
            _ => {}
        }
    }

    fn history_of(&mut self, node: Node) -> Option<&mut History> {
        Some(self.0.entry(holder_in(node)?).or_default())
    }

    fn leave_open(&mut self, node: Node) {
        if let Some(history) = self.history_of(node) {
            history.is_open = true;
        }
    }

    pub fn append(&mut self, other: Self) {
        for (holder, theirs) in other.0 {
            let ours = self.0.entry(holder).or_default();
            ours.is_open |= theirs.is_open;
            theirs.allocated.into_iter().for_each(|block| ours.add_allocation(block));
            theirs.freed.into_iter().for_each(|free| ours.add_free(free));
        }
    }

    /// For the variables of all files together.
    pub fn faults(&self) -> impl Iterator<Item = Fault> {
        self.0.values().filter_map(History::fault)
    }
}
