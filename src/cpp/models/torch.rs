//! The primitives of the model of PyTorch.

use super::Table;
use crate::cpp::eval::{Evaluator, Event, Invocation, MAX_EXTENT, TorchEvent, Value};
use crate::model::host::Space;
use crate::symbolic::{Op, Range, Source, Term};

/// As in the model's header.
const MAX_RANK: u64 = 8;

pub const TABLE: Table = &[
    (&["__data_taken"], 1, |it, call| tell(it, call, TorchEvent::DataTaken)),
    (&["__data_spans"], 5, |it, call| {
        let data = it.pointer(call.value(0)).filter(|data| data.is_exact)?;
        it.block_mut(data.block).tensor_bytes = tensor_bytes(it, call);
        None
    }),
    (&["__rank"], 1, |it, call| {
        // PyTorch's own limit.
        it.terms.restrict(call.value(0).term()?, Range::between(0, 64));
        Some(call.value(0).clone())
    }),
    (&["__free_size"], 0, |it, _| {
        Some(it.terms.symbol(Source::Input, Range::between(0, MAX_EXTENT)).into())
    }),
    (&["__layout_looked_at"], 1, |it, call| tell(it, call, TorchEvent::LayoutLookedAt)),
    (&["__current_stream"], 0, |it, call| {
        it.emit(Event::Torch(TorchEvent::CurrentStream));
        Some(it.unknown(call.node.ty))
    }),
    (&["__select_device"], 0, |it, _| {
        it.emit(Event::Torch(TorchEvent::DeviceSelected));
        it.state.machine.select_device(None);
        None
    }),
    // A tensor may be on either side.
    (&["__fresh_memory"], 0, |it, call| {
        let origin = Some(("empty".into(), it.users_code(call.node.at)));
        Some(it.new_block(Space::Unknown, None, origin).into())
    }),
];

/// It reads the sizes itself, or they would be named after the call of `data_ptr`.
fn tensor_bytes<'p>(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) -> Option<Term> {
    let element = call.unsigned(evaluator, 1).filter(|bytes| *bytes > 0)?;
    let long = call.arguments[2].1.ty.pointee()?;
    let read = |evaluator: &mut Evaluator<'_, 'p>, argument, position: u64| {
        let place = evaluator.at_offset(call.value(argument), 8 * position);
        evaluator.load(&place, long).term()
    };
    let rank = read(evaluator, 2, 0)?;
    let count = match evaluator.range(rank).unsigned() {
        Some(rank) => (0..rank.min(MAX_RANK)).try_fold(Term::ONE, |count, axis| {
            let size = read(evaluator, 4, axis)?;
            Some(evaluator.terms.apply(Op::Mul, count, size))
        })?,
        None => read(evaluator, 3, 0)?,
    };
    Some(evaluator.terms.scale(count, element.into()))
}

fn tell<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    event: fn(crate::cpp::eval::BlockId) -> TorchEvent,
) -> Option<Value<'p>> {
    let tensor = evaluator.pointer(call.value(0))?;
    evaluator.emit(Event::Torch(event(tensor.block)));
    None
}
