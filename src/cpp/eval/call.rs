//! Calls of functions whose bodies are in view, and the choice of what runs for those that are not.

use super::slots::Slots;
use super::state::State;
use super::{Evaluator, Event, Frame, Invocation, Value};
use crate::cpp::effort::Work;
use crate::cpp::schedule::Nearness;
use crate::cpp::sema::ir::{Body, Call, ExprKind, Node};
use crate::cpp::sema::{Class, Instance, Loc};
use crate::cpp::summary::Effects;
use crate::cpp::syntax::ast::{Flags, FunctionKind};
use crate::symbolic::Op;

/// Steps in one call: of a function that cannot lead to CUDA, and of any.
const QUIET_STEPS: u64 = 3_000;
const CALL_STEPS: u64 = 400_000;
/// The same, for a function whose earlier calls have used up its share.
const FEWER_QUIET_STEPS: u64 = 300;
const FEWER_CALL_STEPS: u64 = 20_000;
/// Levels of recursion that are followed, while each is certain to happen.
const MAX_RECURSION: usize = 2_500;
/// In one run of a kernel, a function larger than this is followed only so often.
const SMALL_FUNCTION: u64 = 200;
const MAX_RUNS: u32 = 6;

/// The values of a call, each with its expression.
pub type Arguments<'p> = Vec<(Value<'p>, Node<'p>)>;

/// A call that is about to be made.
pub struct Site<'p> {
    pub object: Option<Value<'p>>,
    pub arguments: Arguments<'p>,
    /// Where a class or array is to be made.
    pub destination: Option<Value<'p>>,
    pub at: Loc<'p>,
    /// `None` for a destructor.
    pub node: Option<Node<'p>>,
}

impl<'p> Evaluator<'_, 'p> {
    pub fn evaluate_all(&mut self, nodes: &[Node<'p>]) -> Arguments<'p> {
        let each = nodes.iter().map(|node| {
            let value = self.evaluate(node);
            (self.stored_from(value, node), *node)
        });
        each.collect()
    }

    pub(super) fn call(&mut self, node: Node<'p>, destination: Option<Value<'p>>) -> Value<'p> {
        let is_discarded = self.discarded.is_some_and(|it| std::ptr::eq(it, node));
        let mut site = Site {
            object: None,
            arguments: Vec::new(),
            destination,
            at: node.at,
            node: Some(node),
        };
        match &node.kind {
            ExprKind::UnknownCall { name, arguments } => {
                return self.unknown_call(*name, arguments, site, is_discarded);
            }
            ExprKind::Launch(launch) => {
                let sizes = [
                    Some(launch.kernel),
                    Some(launch.grid),
                    Some(launch.block),
                    launch.shared,
                    launch.stream,
                ];
                let zero = (Value::ZERO, node);
                site.arguments = sizes
                    .iter()
                    .map(|size| {
                        size.map_or(zero.clone(), |size| self.evaluate_all(&[size]).remove(0))
                    })
                    .collect();
                site.arguments.extend(self.evaluate_all(&launch.arguments));
            }
            ExprKind::Call(call) => {
                site.object = call.object.map(|object| self.evaluate(object));
                site.arguments = self.evaluate_all(&call.arguments);
            }
            ExprKind::IndirectCall { arguments, .. } | ExprKind::LibraryCall { arguments, .. } => {
                site.arguments = self.evaluate_all(arguments)
            }
            _ => {}
        }
        self.discarded = is_discarded.then_some(node);
        match &node.kind {
            _ if self.state.is_dead => Value::Unset,
            ExprKind::Call(call @ Call { is_virtual: true, .. }) => {
                self.dispatch(call.callee, site)
            }
            ExprKind::Call(call) => self.invoke(call.callee, site),
            ExprKind::IndirectCall { function, .. } => {
                let function = self.evaluate(function);
                self.call_value(&function, &site)
            }
            ExprKind::LibraryCall { name, .. } => self.call_library(name, site),
            _ => self.call_library("<<<>>>", site),
        }
    }

    fn call_value(&mut self, function: &Value<'p>, site: &Site<'p>) -> Value<'p> {
        match self.settled(function) {
            Value::Function(instance) => self.invoke(instance, site.again()),
            Value::Choice(choice) => self.rejoining(|it| {
                it.branch(
                    choice.condition,
                    |it| it.call_value(&choice.yes, site),
                    |it| it.call_value(&choice.no, site),
                )
            }),
            _ => self.unseen_call(None, site.again()),
        }
    }

    /// What the object was made as, and the address of the whole of it.
    pub(super) fn class_of(&mut self, object: &Value<'p>) -> Option<(&'p Class<'p>, Value<'p>)> {
        let tag = self.load(object, self.sema.basic.unknown);
        let Value::Class(class, offset) = self.settled(&tag) else { return None };
        let back = self.terms.constant(-i128::from(offset));
        Some((class, self.advance(object, back, true)))
    }

    fn dispatch(&mut self, declared: &'p Instance<'p>, site: Site<'p>) -> Value<'p> {
        let object = site.object.clone().unwrap_or_default();
        if let Value::Choice(choice) = self.settled(&object) {
            let on = |object: &Value<'p>| Site { object: Some(object.clone()), ..site.again() };
            return self.rejoining(|it| {
                it.branch(
                    choice.condition,
                    |it| it.dispatch(declared, on(&choice.yes)),
                    |it| it.dispatch(declared, on(&choice.no)),
                )
            });
        }
        let found = self.class_of(&object).and_then(|(class, whole)| {
            let (part, all) = (self.pointer(&object)?.offset, self.pointer(&whole)?.offset);
            let offset = self.terms.apply(Op::Sub, part, all);
            let (instance, offset) =
                self.sema.overrider(class, declared, self.range(offset).unsigned()?)?;
            Some((instance, self.at_offset(&whole, offset)))
        });
        match found {
            Some((instance, object)) => {
                self.invoke(instance, Site { object: Some(object), ..site })
            }
            None => self.unseen_call(Some(declared), site),
        }
    }

    pub(super) fn call_method(&mut self, instance: &'p Instance<'p>, object: Value<'p>) {
        self.invoke(
            instance,
            Site {
                object: Some(object),
                arguments: Vec::new(),
                destination: None,
                at: self.frame().at,
                node: None,
            },
        );
    }

    pub fn call_model(
        &mut self,
        name: &str,
        arguments: Arguments<'p>,
        node: Node<'p>,
    ) -> Value<'p> {
        self.call_library(
            name,
            Site { object: None, arguments, destination: None, at: node.at, node: Some(node) },
        )
    }

    fn call_library(&mut self, name: &str, site: Site<'p>) -> Value<'p> {
        self.frame_mut().at = site.at;
        let is_discarded = self.discarded.take().is_some();
        let Some(node) = site.node else { return Value::Unset };
        let invocation = Invocation { name, arguments: &site.arguments, node, is_discarded };
        match (self.models)(self, &invocation) {
            Some(result) => result,
            None => self.harmless_call(&site),
        }
    }

    pub fn invoke(&mut self, callee: &'p Instance<'p>, site: Site<'p>) -> Value<'p> {
        let callee =
            self.thread.as_ref().map_or(callee, |thread| self.sema.on_device(callee, thread.arch));
        let Some(body) = self.sema.body(callee) else {
            let name = callee.name();
            return match crate::cpp::library::known_function(&name)
                .filter(|_| callee.scope.prefix().is_empty())
            {
                Some(known) => self.call_library(known.name, site),
                None if callee.is_library() => {
                    let result = self.call_library(&name, site);
                    self.state.is_dead |= callee.has(Flags::NO_RETURN) && self.thread.is_some();
                    if callee.has(Flags::NO_RETURN) && self.thread.is_none() {
                        self.stop();
                    }
                    result
                }
                None => self.unseen_call(Some(callee), site),
            };
        };
        if !self.should_follow(callee) {
            return self.unfollowed_call(callee, site);
        }
        let is_open =
            callee.is_library() || callee.kind() == FunctionKind::Lambda || self.thread.is_some();
        if is_open {
            return self.run_function(callee, body, site);
        }
        self.run_within_steps(callee, body, site)
    }

    /// A call that takes too many steps is undone, and counts as out of view.
    fn run_within_steps(
        &mut self,
        callee: &'p Instance<'p>,
        body: &'p Body<'p>,
        site: Site<'p>,
    ) -> Value<'p> {
        self.state.is_dead |= (self.effort.is_abandoned)();
        let (sema, effort) = (self.sema, self.effort);
        let allows = |work| effort.allows(sema, callee, work);
        let is_quiet = match (self.nearness)(callee) {
            Nearness::Apart => true,
            Nearness::Indirect => !allows(Work::Idle),
            Nearness::Direct => false,
        };
        let (before, activity, departures) = (self.state.clone(), self.activity, self.departures);
        let (outer, start) = (self.deadlines, self.steps);
        let most = if allows(Work::Busy) { CALL_STEPS } else { FEWER_CALL_STEPS };
        self.deadlines.hard = outer.hard.min(start + most);
        if is_quiet {
            let most = if allows(Work::Wasted) { QUIET_STEPS } else { FEWER_QUIET_STEPS };
            self.deadlines.quiet = outer.quiet.min(start + most);
        }
        let result = self.run_function(callee, body, site.again());
        let (is_cut_short, steps) = (self.is_out_of_steps(), self.steps - start);
        let is_idle = activity == self.activity;
        if is_idle && steps > QUIET_STEPS {
            effort.charge(sema, callee, if is_quiet { Work::Wasted } else { Work::Idle }, steps);
        } else if steps > CALL_STEPS {
            // A further call would mostly be undone like this one, and it is run as a start in any case.
            effort.exhaust(sema, callee, Work::Busy);
        } else if steps > FEWER_CALL_STEPS {
            effort.charge(sema, callee, Work::Busy, steps);
        }
        self.deadlines =
            super::Deadlines { quiet: if is_idle { outer.quiet } else { u64::MAX }, ..outer };
        if !is_cut_short {
            return result;
        }

        (self.state, self.departures) = (before, departures);
        self.state.is_dead |= self.is_out_of_steps();
        if !is_quiet || !is_idle {
            self.emit(Event::CutShort { function: callee });
        }
        if !is_idle || self.may_reach_cuda(callee) {
            self.state.machine.doubt_everything();
        }
        self.unseen_call(Some(callee), site)
    }

    fn should_follow(&mut self, callee: &'p Instance<'p>) -> bool {
        let is_same =
            |frame: &&Frame<'p>| frame.function.is_some_and(|it| std::ptr::eq(it, callee));
        if self.open_calls.get(&callee.identity).is_some_and(|count| *count > 0)
            && let Some(first) = self.frames.iter().find(is_same)
        {
            let is_certain = first.conditions.is_same(&self.state.conditions);
            let depth =
                self.frames.len() + 1 - self.frames.iter().position(|it| is_same(&it)).unwrap_or(0);
            self.emit(Event::Recursion { depth: depth as u64, is_certain });
            return is_certain && depth < MAX_RECURSION;
        }
        let Some(arch) = self.thread.as_ref().map(|thread| thread.arch) else { return true };
        let summary = self.summaries.of(self.sema, callee, arch);
        let Some(thread) = self.thread.as_mut().filter(|_| summary.size > SMALL_FUNCTION) else {
            return true;
        };
        let runs = thread.runs.entry(callee.identity).or_default();
        *runs += 1;
        *runs <= MAX_RUNS || summary.effects.intersects(Effects::USES_HEAP | Effects::RECURSES)
    }

    pub(super) fn run_function(
        &mut self,
        callee: &'p Instance<'p>,
        body: &'p Body<'p>,
        site: Site<'p>,
    ) -> Value<'p> {
        self.frame_mut().at = site.at;
        let is_result_discarded = self.discarded.take().is_some();
        let this = if callee.kind() == FunctionKind::Constructor {
            site.destination.clone()
        } else {
            site.object
        };
        let kept = [this.clone(), site.destination.clone()].map(Option::unwrap_or_default);
        let frame = Frame {
            function: Some(callee),
            is_library: callee.is_library(),
            this: this.unwrap_or_default(),
            destination: site.destination,
            is_result_discarded,
            arguments: site.arguments,
            ..Frame::new(&body.locals, self.sema.loc_of(callee), &self.state)
        };
        *self.open_calls.entry(callee.identity).or_default() += 1;
        let result = self.within(frame, |it| {
            it.emit(Event::Enter { function: callee, body });
            for (position, id) in body.parameters.iter().enumerate() {
                let local = &body.locals[id.index()];
                let value = match it.frame().arguments.get(position).cloned() {
                    Some((value, _)) => value,
                    None => it.unknown(local.ty),
                };
                it.hold(*id, value);
                it.keep_alive(*id);
            }
            it.run_sequence(&body.statements);
            it.emit(Event::Leave);
        });
        self.open_calls.entry(callee.identity).and_modify(|count| *count -= 1);
        if self.is_out_of_steps() {
            self.tell_observer(Event::Unfinished { function: callee });
        }
        self.emit(Event::Return { function: callee, kept: [&result, &kept[0], &kept[1]] });
        if matches!(result, Value::Unset) && !body.result.is_aggregate() && !body.result.is_void() {
            self.unknown(body.result)
        } else {
            result
        }
    }

    pub(super) fn run_initializer(&mut self, body: &'p Body<'p>, object: Value<'p>, at: Loc<'p>) {
        let frame = Frame {
            destination: Some(object),
            is_initializer: true,
            is_library: at.is_library(),
            ..Frame::new(&body.locals, at, &self.state)
        };
        let (repetition, was_dead) =
            (std::mem::replace(&mut self.repetition, super::Repetition::ONCE), self.state.is_dead);
        self.within(frame, |it| it.run_sequence(&body.statements));
        (self.repetition, self.state.is_dead) = (repetition, was_dead || self.is_out_of_steps());
    }

    /// Runs `work` in a frame of its own, joins the paths that return, and gives their result.
    pub(super) fn within(&mut self, frame: Frame<'p>, work: impl FnOnce(&mut Self)) -> Value<'p> {
        let (slots, result) = (Slots::new(frame.locals.len() + 1), frame.result_slot());
        self.steps += frame.locals.len() as u64 / 16;
        self.frame_mut().slots = std::mem::replace(&mut self.state.slots, slots);
        self.frames.push(frame);
        self.rejoining(|it| {
            work(it);
            it.unwind(0, None);
            let returns: Vec<State> = std::mem::take(&mut it.frame_mut().returns);
            it.arrive(returns);
        });
        let result = self.state.slots[result.index()].clone();
        self.frames.pop();
        self.state.slots = std::mem::take(&mut self.frame_mut().slots);
        result
    }
}

impl<'p> Site<'p> {
    pub fn again(&self) -> Self {
        Self {
            object: self.object.clone(),
            arguments: self.arguments.clone(),
            destination: self.destination.clone(),
            ..*self
        }
    }
}
