//! Calls: which are followed, and what stands for those that are not.

use std::rc::Rc;

use super::value::Lanes;
use super::{Frame, Run};
use crate::cpp::sema::ir::{Body, ExprKind, LocalId, Node};
use crate::cpp::sema::{Instance, Loc};
use crate::cpp::summary::{Effects, is_writable_pointer};
use crate::cpp::syntax::ast::{Flags, FunctionKind};

const MAX_DEPTH: usize = 96;
/// A larger function is followed only if it can wait or reach shared memory.
const SMALL_FUNCTION: u64 = 1_500;

/// A call that is about to be made.
pub struct Site<'p> {
    pub object: Option<Lanes<'p>>,
    pub values: Vec<Lanes<'p>>,
    pub arguments: &'p [Node<'p>],
    /// Where a class or array is to be made.
    pub destination: Option<Lanes<'p>>,
    pub node: Node<'p>,
}

impl<'p> Frame<'p> {
    pub(super) fn new(body: Option<&'p Body<'p>>) -> Self {
        Self {
            function: None,
            locals: body.map_or(&[], |it| &it.locals),
            this: Lanes::Unset,
            destination: None,
            site: None,
            targets: Vec::new(),
            gotos: Vec::new(),
            returns: Vec::new(),
        }
    }
}

impl<'p> Run<'_, 'p> {
    pub(super) fn call(&mut self, node: Node<'p>, destination: Option<Lanes<'p>>) -> Lanes<'p> {
        let (object, arguments) = match &node.kind {
            ExprKind::Call(call) => (call.object, &call.arguments[..]),
            ExprKind::UnknownCall { arguments, .. } => {
                return self.call_undeclared(node, arguments, destination);
            }
            ExprKind::IndirectCall { arguments, .. } | ExprKind::LibraryCall { arguments, .. } => {
                (None, &arguments[..])
            }
            _ => return Lanes::Unset,
        };
        let object = object.map(|object| self.evaluate(object));
        let values = arguments.iter().map(|argument| self.evaluate(argument)).collect();
        let site = Site { object, values, arguments, destination, node };
        match &node.kind {
            _ if !self.is_alive() => Lanes::Unset,
            ExprKind::Call(call) if !call.is_virtual => self.invoke(call.callee, site),
            ExprKind::LibraryCall { name, .. } => self.call_builtin(name, &site),
            ExprKind::IndirectCall { function, .. }
                if let Lanes::Function(callee) = self.evaluate(function) =>
            {
                self.invoke(callee, site)
            }
            _ => self.call_unseen(&site),
        }
    }

    pub(super) fn invoke(&mut self, callee: &'p Instance<'p>, site: Site<'p>) -> Lanes<'p> {
        let callee = self.sema.on_device(callee, None);
        let Some(body) = self.sema.body(callee) else {
            if callee.has(Flags::NO_RETURN) {
                self.trap();
                return Lanes::Unset;
            }
            return if callee.is_library() {
                self.call_builtin(&callee.name(), &site)
            } else {
                self.call_unseen(&site)
            };
        };
        let summary = self.summaries.of(self.sema, callee, None);
        let given: Vec<Lanes> = site.values.iter().chain(&site.object).cloned().collect();
        let is_open = summary.effects.contains(Effects::RECURSES)
            && self
                .frames
                .iter()
                .any(|it| it.function.is_some_and(|it| it.identity == callee.identity));
        let is_skipped = is_open || self.frames.len() > MAX_DEPTH;
        if is_skipped || summary.size > SMALL_FUNCTION && self.frames.len() > 1 {
            let matters = summary.effects.intersects(Effects::WAITS | Effects::NAMES_SHARED)
                || self.leads_to_shared(&given);
            if !matters && !summary.effects.contains(Effects::SYNCHRONIZES) {
                return self.call_unfollowed(callee, summary.effects, &site);
            } else if !matters || is_skipped {
                return self.call_unseen(&site);
            }
        }
        let this = if callee.kind() == FunctionKind::Constructor {
            site.destination.clone()
        } else {
            site.object
        };
        let frame = Frame {
            function: Some(callee),
            this: this.unwrap_or_default(),
            destination: site.destination,
            site: Some(self.site(site.node.at)),
            ..Frame::new(Some(body))
        };
        self.within(frame, site.node.at, |it| {
            body.parameters.iter().zip(site.values).for_each(|(id, value)| _ = it.hold(*id, value));
            it.run_sequence(&body.statements);
        })
    }

    pub(super) fn run_initializer(&mut self, body: &'p Body<'p>, object: Lanes<'p>) {
        if let Some(value) = body.sole_result() {
            let frame = Frame { site: self.frame().site, ..Frame::new(Some(body)) };
            self.within(frame, value.at, |it| it.evaluate_into(value, &object, value.at));
        }
    }

    /// Runs `work` in a frame of its own, joins the threads that return, and gives their result.
    fn within(&mut self, frame: Frame<'p>, at: Loc<'p>, work: impl FnOnce(&mut Self)) -> Lanes<'p> {
        self.rejoining(at, |it| {
            let count = frame.locals.len();
            it.steps += 4 * count as u64;
            let outer =
                std::mem::replace(&mut it.state.slots, Rc::new(vec![Lanes::Unset; count + 1]));
            it.frames.push(frame);
            work(it);
            let returns = std::mem::take(&mut it.frame_mut().returns);
            it.is_stopped |= !it.frame().gotos.is_empty();
            it.arrive(returns);
            let result = it.state.slots[count].clone();
            (0..count as u32).for_each(|id| it.end_local(LocalId(id)));
            it.frames.pop();
            it.state.slots = outer;
            result
        })
    }

    pub(super) fn leads_to_shared(&self, values: &[Lanes<'p>]) -> bool {
        let is_shared = |lanes: &Lanes| match lanes {
            Lanes::Number(it) => {
                it.value.origin().is_some_and(|it| self.machine.describe(it).memory.is_shared())
            }
            _ => false,
        };
        self.regions.has_shared
            && (values.iter().any(is_shared)
                || self
                    .reachable(values)
                    .into_iter()
                    .any(|id| self.held_by(id).iter().any(is_shared)))
    }

    /// A function that only computes, and writes to global memory or its arguments.
    fn call_unfollowed(
        &mut self,
        callee: &'p Instance<'p>,
        effects: Effects,
        site: &Site<'p>,
    ) -> Lanes<'p> {
        if effects.contains(Effects::WRITES) {
            let written = site.values.iter().zip(&callee.parameters).filter(|(_, parameter)| {
                is_writable_pointer(parameter.ty) || parameter.ty.without_reference().is_aggregate()
            });
            self.forget_reachable(
                &written.map(|it| it.0).chain(&site.object).cloned().collect::<Vec<_>>(),
            );
            let step = self.step(site.node.at);
            self.machine.act(&step);
        }
        self.unknown_result(site)
    }

    /// It may take any variable by reference.
    fn call_undeclared(
        &mut self,
        node: Node<'p>,
        arguments: &'p [Node<'p>],
        destination: Option<Lanes<'p>>,
    ) -> Lanes<'p> {
        let is_conversion = matches!(node.kind, ExprKind::UnknownCall { name: None, .. })
            && arguments.iter().all(|it| it.ty.is_arithmetic());

        let mut values = Vec::new();
        for argument in arguments {
            let is_variable = argument.is_place() && !argument.ty.is_aggregate();
            let (value, address) = match argument.kind {
                ExprKind::Local(_) if is_variable => self.read_place(argument),
                _ => (self.evaluate(argument), None),
            };
            if is_variable
                && !is_conversion
                && matches!(argument.kind, ExprKind::Local(_))
                && argument.ty.pointee().is_none()
            {
                self.write_to(argument, Lanes::Unset);
            }
            values.extend(address.into_iter().chain([value]));
        }
        let site = Site { object: None, values, arguments, destination, node };
        let only_computes = match node.kind {
            ExprKind::UnknownCall { name: Some(name), .. } => {
                crate::cpp::library::only_computes(&name)
            }
            // An operator on vectors, from a header that is out of view.
            _ => arguments
                .iter()
                .chain([&node])
                .any(|it| it.ty.class().is_some_and(|class| class.outer.part.is_library)),
        };
        if is_conversion {
            return self.unknown_result(&site);
        }
        if !only_computes || self.leads_to_shared(&site.values) {
            return self.call_unseen(&site);
        }
        self.forget_reachable(&site.values);
        self.unknown_result(&site)
    }

    pub(super) fn call_unseen(&mut self, site: &Site<'p>) -> Lanes<'p> {
        self.forget_reachable(&site.values.iter().chain(&site.object).cloned().collect::<Vec<_>>());
        self.do_anything(site.node.at);
        self.unknown_result(site)
    }

    /// Code that is not understood may wait for anything, and write any shared memory.
    pub(super) fn do_anything(&mut self, at: Loc<'p>) {
        if self.is_alive() {
            let step = self.step(at);
            self.shared_writes += 1;
            self.machine.write_anywhere(&step, None);
            self.wait_somehow(at);
        }
    }

    pub(super) fn wait_somehow(&mut self, at: Loc<'p>) {
        if self.is_alive() {
            let step = self.step(at);
            self.waits += 1;
            self.machine.synchronise_somehow(&step);
        }
    }

    fn unknown_result(&mut self, site: &Site<'p>) -> Lanes<'p> {
        let unknown = self.guess().into();
        self.give(site, unknown)
    }

    /// Makes a value the call's result, whatever its type.
    pub(super) fn give(&mut self, site: &Site<'p>, value: Lanes<'p>) -> Lanes<'p> {
        match &site.destination {
            Some(destination) => {
                self.fill(destination, self.sema.size_of(site.node.ty).bytes, value, site.node.at);
                Lanes::Unset
            }
            None => value,
        }
    }
}
