//! Work that goes to the default stream although the code was given another, and the host's races
//! with queued work.

use super::Watch;
use crate::cpp::eval::{Evaluator, Event, Value};
use crate::cpp::sema::{Type, TypeKind};
use crate::host::{LEGACY, Touch};
use crate::model::Label;
use crate::model::host::{Fault, FaultKind};

#[derive(Default)]
pub struct Streams {
    /// Each with how many frames are open in the function that has the stream.
    pending: Vec<(usize, Fault)>,
    /// The same for a function that waits, and so may use the default stream on purpose.
    waiting: Option<usize>,
}

fn is_stream(ty: Type) -> bool {
    let ty = ty.without_reference();
    matches!(ty.pointee().map(Type::kind), Some(TypeKind::Opaque(name)) if name == "CUstream_st")
}

/// The innermost running function that was given a stream other than the default one.
fn given_stream(evaluator: &Evaluator) -> Option<(usize, Label)> {
    evaluator.frames.iter().enumerate().rev().filter(|it| !it.1.is_library).find_map(
        |(position, frame)| {
            let (function, body) = (frame.function?, evaluator.sema.body(frame.function?)?);
            let mut given = function.parameters.iter().zip(&frame.arguments).zip(&body.parameters);
            let ((_, _), id) = given.find(|((parameter, argument), _)| {
                is_stream(parameter.ty) && argument.0 != Value::ZERO
            })?;
            let local = &body.locals[id.index()];
            Some((
                position + 1,
                Label { location: local.at.location(), text: local.name?.to_string() },
            ))
        },
    )
}

impl Streams {
    pub fn observe<'p>(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        match *event {
            _ if evaluator.thread.is_some() => {}
            Event::Queued { stream: LEGACY, call }
                if self.waiting.is_none() && !evaluator.frame().is_library =>
            {
                // On a path that has tested the stream, the default one may be what it was given.
                let is_tested = |depth: usize| {
                    let streams = evaluator.frames[depth - 1]
                        .arguments
                        .iter()
                        .filter(|it| is_stream(it.1.ty));
                    let tested =
                        evaluator.terms.symbols(&Vec::from_iter(evaluator.state.conditions.iter()));
                    streams.filter_map(|it| it.0.term()).any(|it| tested.contains(&it))
                };
                if let Some((depth, given)) = given_stream(evaluator).filter(|it| !is_tested(it.0))
                {
                    let fault = Fault {
                        is_certain: false,
                        ..Fault::new(call, FaultKind::DefaultStream { given })
                    };
                    self.pending.push((depth, fault));
                }
            }
            Event::Waited => {
                self.waiting = self.waiting.or(given_stream(evaluator).map(|it| it.0));
                self.pending.clear();
            }
            Event::Return { .. } => {
                let depth = evaluator.frames.len();
                self.waiting = self.waiting.filter(|waiting| *waiting <= depth);
                self.pending
                    .extract_if(.., |it| it.0 > depth)
                    .for_each(|it| watch.findings.add_fault(it.1));
            }
            Event::Access { address, place, stored }
                if evaluator.state.machine.has_pending_work() && !place.ty.is_volatile =>
            {
                let Some(pointer) = evaluator.pointer(address) else { return };
                let ty = if place.is_place() {
                    place.ty
                } else {
                    place.ty.pointee().unwrap_or(place.ty)
                };
                // An object of a class that is out of view may be an atomic, which is meant to be shared.
                if ty.is_volatile || ty.is_unknown() {
                    return;
                }
                let (bytes, is_write) = (evaluator.sema.size_of(ty).bytes, stored.is_some());
                let touch = Touch { pointer: evaluator.describe(pointer, None), bytes, is_write };
                let call =
                    || evaluator.call_named(if is_write { "write" } else { "read" }, place.at);
                if let Some(fault) = evaluator.state.machine.host_touches(&touch, call) {
                    watch.report(fault, evaluator);
                }
            }
            _ => {}
        }
    }
}
