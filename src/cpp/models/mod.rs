//! What the functions of the library do, by their exact names.
//!
//! A model turns a call into operations of the host machine and events for the checks. Every call of
//! CUDA is taken to succeed, unless whether it does depends on the GPU.

mod builtins;
mod copies;
mod launch;
mod memory;
mod powers;
mod settings;
mod streams;
mod torch;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::eval::{Evaluator, Event, Int, Invocation, Pointer, Value};
use super::library;
use super::sema::ir::Node;
use crate::host::Stream;
use crate::model::host::{Call, Fault};
use crate::symbolic::{self, Source, Term, Width};

/// Gives the result, unless that is the usual one: success, or nothing.
type Model = for<'s, 'p> fn(&mut Evaluator<'s, 'p>, &Invocation<'_, 'p>) -> Option<Value<'p>>;

/// Each model with the names that it serves, and how many arguments it reads.
type Table = &'static [(&'static [&'static str], usize, Model)];

static MODELS: LazyLock<FxHashMap<&str, (usize, Model)>> = LazyLock::new(|| {
    let rows = [
        builtins::TABLE,
        copies::TABLE,
        launch::TABLE,
        memory::TABLE,
        settings::TABLE,
        streams::TABLE,
        torch::TABLE,
    ]
    .into_iter()
    .flatten();
    rows.flat_map(|(names, arity, model)| names.iter().map(|name| (*name, (*arity, *model))))
        .collect()
});

/// `None` if the function only computes, and writes through its pointers.
pub fn call<'p>(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) -> Option<Value<'p>> {
    let is_api = library::api_name(call.name).is_some();
    if is_api {
        evaluator.note_activity();
        let collects = matches!(call.name, "cudaGetLastError" | "cudaPeekAtLastError");
        evaluator.emit(Event::ApiCall {
            name: call.name,
            is_discarded: call.is_discarded,
            collects,
        });
    }
    let model = MODELS.get(call.name).filter(|(arity, _)| call.arguments.len() >= *arity);
    let result = match model {
        // What a kernel asks of the runtime is not the host's doing.
        Some(_) if is_api && evaluator.thread.is_some() => other_api_call(evaluator, call),
        Some((_, model)) => model(evaluator, call),
        None if is_api || library::routine_name(call.name).is_some() => {
            evaluator.state.machine.forget_order();
            other_api_call(evaluator, call)
        }
        None => return None,
    };
    evaluator.state.machine.use_stream(None);
    Some(result.unwrap_or(Value::ZERO))
}

/// It may write through its pointers, and needs their memory to be live.
fn other_api_call<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
) -> Option<Value<'p>> {
    use_live_memory(evaluator, call.name, call.arguments, call.node);
    evaluator.forget_arguments(call.arguments);
    None
}

pub fn use_live_memory<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    name: &str,
    arguments: &[(Value<'p>, Node<'p>)],
    node: Node<'p>,
) {
    for argument in
        arguments.iter().filter(|it| matches!(it.0, Value::Pointer(_) | Value::Choice(_)))
    {
        let Some(pointer) = evaluator.pointer(&argument.0) else { continue };
        let has_ended = evaluator.state.machine.has_ended(pointer.block.number());
        let stale = has_ended
            .then(|| {
                evaluator
                    .state
                    .machine
                    .stale(&evaluator.describe(pointer, evaluator.quote(argument.1)))
            })
            .flatten();
        let fault = stale.map(|kind| Fault::new(&evaluator.call_named(name, node.at), kind));
        report(evaluator, &[pointer], fault);
    }
}

fn report(evaluator: &mut Evaluator, pointers: &[Pointer], fault: Option<Fault>) {
    evaluator.emit(Event::Use { pointers, fault: fault.as_ref() });
}

impl<'p> Invocation<'_, 'p> {
    fn value(&self, position: usize) -> &Value<'p> {
        &self.arguments[position].0
    }

    fn step(&self, evaluator: &Evaluator<'_, 'p>) -> Call {
        evaluator.call_named(self.name, self.node.at)
    }

    /// The argument as a number of this type.
    fn integer(&self, evaluator: &mut Evaluator<'_, 'p>, position: usize, width: Width) -> Int<'p> {
        let value = self.value(position);
        let term = match evaluator.real(value) {
            super::eval::Real::Constant(real) if value.term().is_none() => {
                evaluator.terms.constant(real as i128)
            }
            _ => evaluator.number(value),
        };
        let term = evaluator.terms.wrap(width, term);
        match value {
            Value::Int(int) => Int { term, ..*int },
            _ => Int { term, set_at: Some(self.arguments[position].1), made_at: None },
        }
    }

    fn unsigned(&self, evaluator: &Evaluator<'_, 'p>, position: usize) -> Option<u64> {
        evaluator.unsigned(&self.arguments.get(position)?.0)
    }

    /// A number of bytes. `None` if it has overflowed, which the checks are told of.
    fn bytes(&self, evaluator: &mut Evaluator<'_, 'p>, position: usize) -> Option<Term> {
        let bytes = self.integer(evaluator, position, Width::U64);
        evaluator.emit(Event::Size { bytes, call: &self.step(evaluator) });
        let mut has_wrapped = false;
        evaluator.terms.walk(bytes.term, &mut |term, node| {
            has_wrapped |=
                matches!(node, symbolic::Node::Wrap(..)) && evaluator.terms.exact(term).is_some();
            true
        });
        (!has_wrapped).then_some(bytes.term)
    }

    /// Stores through an argument such as `&pointer`.
    fn write_out(&self, evaluator: &mut Evaluator<'_, 'p>, position: usize, value: Value<'p>) {
        let (address, node) = &self.arguments[position];
        let ty =
            node.ty.pointee().filter(|to| to.is_integral()).unwrap_or(evaluator.sema.basic.size);
        evaluator.emit(Event::Access { address, place: node, stored: Some(&value) });
        evaluator.store(address, evaluator.sema.size_of(ty).bytes, value);
    }

    /// Makes the stream at this position that of the call. Without one it is the default stream.
    fn use_stream(&self, evaluator: &mut Evaluator<'_, 'p>, position: usize) {
        let stream = self.stream(evaluator, position);
        evaluator.state.machine.use_stream(Some(stream));
    }
}

/// A number that is equal for the same handle.
fn handle<'p>(evaluator: &mut Evaluator<'_, 'p>, value: &Value<'p>) -> Stream {
    let term = evaluator.number(value);
    evaluator.range(term).unsigned().unwrap_or_else(|| super::sema::identity_of(term) | 1 << 63)
}

/// A status that the program must ask the GPU for.
fn depends_on_device<'p>(evaluator: &mut Evaluator<'_, 'p>) -> Value<'p> {
    evaluator.terms.symbol(Source::Device, symbolic::Range::between(0, 999)).into()
}
