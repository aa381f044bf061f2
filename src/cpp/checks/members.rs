//! A member that is allocated, and that nothing frees although the destructor or another function
//! frees others; or one that the same method allocates again.
//!
//! The methods of a class are often run apart, so this goes by which member each call is given.

use std::collections::{BTreeMap, BTreeSet};

use super::leaks::follows_failure;
use crate::cpp::eval::{Evaluator, Event};
use crate::cpp::sema::ir::{ExprKind, Node};
use crate::cpp::syntax::ast::{FunctionKind, Name};
use crate::model::host::{Call, Deallocator, Fault, FaultKind};
use crate::source::Location;
use crate::symbolic::Term;

/// The names of a class and of one of its members. The instances of a template are alike in this.
pub type Member = (Name, Name);

#[derive(Default)]
pub struct Members {
    /// Each with the function that does it.
    allocated: BTreeMap<Member, (Call, Option<Name>)>,
    /// What is freed anywhere, and all that a destructor looks at.
    tended: BTreeSet<Member>,
    freed_by_destructor: BTreeMap<Member, Location>,
    /// The other functions that free members, and the members that each function reads.
    freed_by_function: BTreeMap<Member, (Name, Location)>,
    read: BTreeSet<(Name, Member)>,
    /// The classes whose destructors call a method that is out of view.
    doubtful: BTreeSet<Name>,
    /// The allocations of the running methods that nothing has looked at since.
    latest: BTreeMap<Member, Latest>,
    overwritten: Vec<Fault>,
}

struct Latest {
    call: Call,
    conditions: Vec<Term>,
    depth: usize,
}

/// The member in `x.m`, `&x.m`, `x.m[i]` or a cast of one, and the object that has it.
pub fn member_in(node: Node) -> Option<(Member, Node)> {
    match node.kind {
        ExprKind::Field { object, name: Some(name), .. } => {
            Some(((object.ty.class()?.name, name), object))
        }
        ExprKind::Same(inner)
        | ExprKind::Load(inner)
        | ExprKind::Convert(inner)
        | ExprKind::Advance { pointer: inner, .. } => member_in(inner),
        _ => None,
    }
}

fn has_index(node: Node) -> bool {
    let mut found = false;
    node.walk(&mut |inner| found |= matches!(inner.kind, ExprKind::Advance { .. }));
    found
}

fn is_this(node: Node) -> bool {
    match node.kind {
        ExprKind::Same(inner) => is_this(inner),
        _ => matches!(node.kind, ExprKind::This),
    }
}

/// The class of the innermost destructor of the user's that is running.
fn ending(evaluator: &Evaluator) -> Option<Name> {
    let mut running = evaluator.own_frames().filter_map(|frame| frame.function);
    Some(running.find(|it| it.kind() == FunctionKind::Destructor)?.overload.class?.name)
}

fn running(evaluator: &Evaluator) -> Option<Name> {
    Some(evaluator.own_frames().next()?.function?.name())
}

impl Members {
    pub fn observe<'p>(&mut self, event: &Event<'_, 'p>, evaluator: &Evaluator<'_, 'p>) {
        match *event {
            _ if evaluator.thread.is_some() => {}
            Event::Allocation { block, target, .. } if !target.at.is_library() => {
                if let Some(((member, object), call)) =
                    member_in(target).zip(evaluator.describe_block(block).origin.clone())
                {
                    let is_one_pointer =
                        matches!(target.kind, ExprKind::Same(_)) && !has_index(target);
                    if is_one_pointer && is_this(object) {
                        self.note_allocation(member, &call, evaluator);
                    }
                    self.allocated.entry(member).or_insert((call, running(evaluator)));
                }
            }
            Event::Release { pointer, by: Deallocator::Device | Deallocator::Pinned, .. } => {
                // A wrapper may have been given the member.
                let given =
                    evaluator.own_frames().flat_map(|frame| frame.arguments.iter().map(|it| it.1));
                self.tended.extend(given.chain([pointer]).filter_map(member_in).map(|it| it.0));
                let Some((member, _)) = member_in(pointer) else { return };
                if ending(evaluator) == Some(member.0) {
                    self.freed_by_destructor.entry(member).or_insert_with(|| pointer.at.location());
                } else if let Some(function) = running(evaluator) {
                    self.freed_by_function
                        .entry(member)
                        .or_insert_with(|| (function, pointer.at.location()));
                }
            }
            Event::Return { .. } if !self.latest.is_empty() => {
                self.latest.retain(|_, it| it.depth <= evaluator.frames.len())
            }
            Event::Access { place, stored, .. } if place.is_place() => {
                let Some((member, _)) = member_in(place) else { return };
                self.latest.remove(&member);
                if place.ty.pointee().is_some() {
                    self.read.extend(running(evaluator).map(|function| (function, member)));
                }
                // A member that is copied or set anew may have changed hands.
                if stored.is_some() && self.allocated.contains_key(&member)
                    || ending(evaluator).is_some()
                {
                    self.tended.insert(member);
                }
            }
            Event::Unseen { arguments, node } => {
                let is_method =
                    matches!(&node.kind, ExprKind::Call(call) if call.object.is_some_and(is_this));
                if is_method || arguments.iter().any(|it| is_this(it.1)) {
                    self.latest.clear();
                    self.doubtful.extend(ending(evaluator));
                }
                if ending(evaluator).is_some() {
                    self.tended
                        .extend(arguments.iter().filter_map(|it| member_in(it.1)).map(|it| it.0));
                }
            }
            _ => {}
        }
    }

    fn note_allocation(&mut self, member: Member, call: &Call, evaluator: &Evaluator) {
        let (conditions, depth) =
            (evaluator.state.conditions.iter().collect(), evaluator.frames.len());
        let Some(first) =
            self.latest.insert(member, Latest { call: call.clone(), conditions, depth })
        else {
            return;
        };
        let follows = first.depth == depth
            && first.conditions.iter().all(|it| evaluator.decide(*it) == Some(true));
        if follows && first.call.location != call.location && !follows_failure(evaluator) {
            let kind = FaultKind::Overwritten {
                member: member.1.as_str().into(),
                again: call.location.clone(),
            };
            self.overwritten.push(Fault { is_certain: false, ..Fault::new(&first.call, kind) });
        }
    }

    pub fn append(&mut self, mut other: Self) {
        self.overwritten.append(&mut other.overwritten);
        self.allocated.append(&mut other.allocated);
        self.tended.append(&mut other.tended);
        self.freed_by_destructor.append(&mut other.freed_by_destructor);
        self.doubtful.append(&mut other.doubtful);
        self.freed_by_function.append(&mut other.freed_by_function);
        self.read.append(&mut other.read);
    }

    /// For the members of all files together.
    pub fn leaks(&self) -> impl Iterator<Item = Fault> {
        let untended = self
            .allocated
            .iter()
            .filter(|(it, _)| !self.tended.contains(it) && !self.doubtful.contains(&it.0));
        let leaks = untended.filter_map(|(member, (call, _))| {
            let (function, sibling) = self
                .left_by_destructor(*member, call)
                .or_else(|| self.left_by_function(*member))?;
            let (member, function) =
                (member.1.as_str().into(), function.map(|it| it.as_str().into()));
            let kind = FaultKind::MemberLeak { member, function, sibling: sibling.clone() };
            Some(Fault { is_certain: false, ..Fault::new(call, kind) })
        });
        self.overwritten.iter().cloned().chain(leaks)
    }

    fn left_by_destructor(&self, member: Member, call: &Call) -> Option<(Option<Name>, &Location)> {
        let is_sibling = |it: &Member| {
            it.0 == member.0
                && self
                    .allocated
                    .get(it)
                    .is_some_and(|its| its.0.location.file == call.location.file)
        };
        self.freed_by_destructor.iter().find(|it| is_sibling(it.0)).map(|it| (None, it.1))
    }

    /// A function that frees what was allocated along with the member, and never looks at it.
    fn left_by_function(&self, member: Member) -> Option<(Option<Name>, &Location)> {
        let (call, maker) = self.allocated.get(&member)?;
        let is_sibling = |it: &Member| {
            it.0 == member.0
                && self
                    .allocated
                    .get(it)
                    .is_some_and(|its| its.1 == *maker && its.0.location.file == call.location.file)
        };
        let mut others = self.freed_by_function.iter().filter(|it| is_sibling(it.0)).map(|it| it.1);
        let (function, at) =
            others.find(|it| Some(it.0) != *maker && !self.read.contains(&(it.0, member)))?;
        Some((Some(*function), at))
    }
}
