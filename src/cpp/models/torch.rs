//! The primitives of the model of PyTorch.

use super::Table;
use crate::cpp::eval::{Evaluator, Event, Invocation, TorchEvent, Value};
use crate::model::host::Space;

pub const TABLE: Table = &[
    (&["__data_taken"], 1, |it, call| tell(it, call, TorchEvent::DataTaken)),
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

fn tell<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    event: fn(crate::cpp::eval::BlockId) -> TorchEvent,
) -> Option<Value<'p>> {
    let tensor = evaluator.pointer(call.value(0))?;
    evaluator.emit(Event::Torch(event(tensor.block)));
    None
}
