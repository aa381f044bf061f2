//! `cudaMemcpy`, `cudaMemset` and their relatives, symbols included.

use super::{Table, report};
use crate::cpp::eval::{Evaluator, Event, Fill, Invocation, Pointer, Value};
use crate::cpp::sema::ir::{Category, ExprKind, Node};
use crate::host::Side::{self, Device, Either, Host};
use crate::host::{LEGACY, Operand};
use crate::model::host::{Call, Fault, FaultKind, Role, Space, SymbolMisuse};
use crate::symbolic::{Op, Term, Width};

pub const TABLE: Table = &[
    (&["cudaMemcpy", "cudaMemcpyAsync"], 3, |it, call| {
        let sides = sides(it, call, 3);
        copy_plainly(it, call, [0, 1, 2, 4], sides)
    }),
    (&["cuMemcpy", "cuMemcpyAsync"], 3, |it, call| {
        copy_plainly(it, call, [0, 1, 2, 3], [Either, Either])
    }),
    (&["cuMemcpyHtoD", "cuMemcpyHtoDAsync"], 3, |it, call| {
        copy_plainly(it, call, [0, 1, 2, 3], [Device, Host])
    }),
    (&["cuMemcpyDtoH", "cuMemcpyDtoHAsync"], 3, |it, call| {
        copy_plainly(it, call, [0, 1, 2, 3], [Host, Device])
    }),
    (&["cuMemcpyDtoD", "cuMemcpyDtoDAsync"], 3, |it, call| {
        copy_plainly(it, call, [0, 1, 2, 3], [Device, Device])
    }),
    (&["cudaMemcpyPeer", "cudaMemcpyPeerAsync"], 5, |it, call| {
        copy_plainly(it, call, [0, 2, 4, 5], [Device, Device])
    }),
    (&["cudaMemcpy2D", "cudaMemcpy2DAsync"], 7, |it, call| {
        queue(it, call, 7);
        let [to, from] = sides(it, call, 6);
        let [to, from] = [(0, to), (2, from)].map(|(position, side)| {
            let bytes = span_of_rows(it, call, [position + 1, 4, 5]);
            End::of(call, position, side, bytes)
        });
        copy(it, call, to, from)
    }),
    (&["cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync"], 3, |it, call| {
        let (variable, other) = symbol_ends(it, call, 0, 1);
        copy(it, call, variable, other)
    }),
    (&["cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync"], 3, |it, call| {
        let (variable, other) = symbol_ends(it, call, 1, 0);
        copy(it, call, other, variable)
    }),
    (&["cudaGetSymbolAddress"], 2, |it, call| {
        let address = symbol(it, call, 1);
        call.write_out(it, 0, address);
        None
    }),
    (&["cudaGetSymbolSize"], 2, |it, call| {
        symbol(it, call, 1);
        it.forget_arguments(&call.arguments[..1]);
        None
    }),
    (&["cudaMemset", "cudaMemsetAsync", "cuMemsetD8", "cuMemsetD8Async"], 3, |it, call| {
        fill_items(it, call, 1)
    }),
    (&["cuMemsetD16", "cuMemsetD16Async"], 3, |it, call| fill_items(it, call, 2)),
    (&["cuMemsetD32", "cuMemsetD32Async"], 3, |it, call| fill_items(it, call, 4)),
    (&["cudaMemset2D", "cudaMemset2DAsync"], 5, |it, call| {
        queue(it, call, 5);
        let bytes = span_of_rows(it, call, [1, 3, 4]);
        fill(it, call, bytes)
    }),
];

/// One end of a copy, as written.
struct End<'p> {
    address: Value<'p>,
    node: Node<'p>,
    side: Side,
    /// From the pointer to the end of the last byte.
    bytes: Option<Term>,
}

impl<'p> End<'p> {
    fn of(call: &Invocation<'_, 'p>, position: usize, side: Side, bytes: Option<Term>) -> Self {
        let (address, node) = call.arguments[position].clone();
        Self { address, node, side, bytes }
    }

    fn count(&self, evaluator: &Evaluator) -> Option<u64> {
        evaluator.range(self.bytes?).unsigned()
    }

    fn operand(&self, evaluator: &mut Evaluator<'_, 'p>) -> (Option<Pointer>, Operand) {
        let pointer = evaluator.pointer(&self.address);
        // An offset that is not known may be negative, and one that rests on a guess says nothing.
        let is_measurable =
            pointer.is_some_and(|it| it.is_measured && evaluator.range(it.offset).least >= 0);
        let described =
            pointer.map(|pointer| evaluator.describe(pointer, evaluator.quote(self.node)));
        let bytes = self.count(evaluator).filter(|bytes| is_measurable || *bytes == 0);
        (pointer, Operand { pointer: described, side: self.side, bytes })
    }
}

fn queue<'p>(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>, stream: usize) {
    if call.name.ends_with("Async") {
        call.use_stream(evaluator, stream);
    }
}

/// What a `cudaMemcpyKind` says of the destination and the source.
fn sides<'p>(
    evaluator: &Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    position: usize,
) -> [Side; 2] {
    let side = |is_device| if is_device { Device } else { Host };
    match call.unsigned(evaluator, position) {
        Some(kind @ 0..4) => [side(kind & 1 != 0), side(kind & 2 != 0)],
        _ => [Either; 2],
    }
}

/// The positions are those of the destination, the source, the size and the stream.
fn copy_plainly<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    positions: [usize; 4],
    sides: [Side; 2],
) -> Option<Value<'p>> {
    queue(evaluator, call, positions[3]);
    let bytes = call.bytes(evaluator, positions[2]);
    let [to, from] = [0, 1].map(|end| End::of(call, positions[end], sides[end], bytes));
    copy(evaluator, call, to, from)
}

/// From the first byte of the first row to the end of the last.
fn span_of_rows<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    positions: [usize; 3],
) -> Option<Term> {
    let [pitch, width, height] = positions.map(|position| call.bytes(evaluator, position));
    let (pitch, width, height) = (pitch?, width?, height?);
    if [width, height].iter().any(|it| evaluator.range(*it).exact() == Some(0)) {
        return Some(Term::ZERO);
    }
    let rows = evaluator.terms.offset(height, -1);
    let before = evaluator.terms.apply(Op::Mul, pitch, rows);
    Some(evaluator.terms.apply(Op::Add, before, width))
}

fn copy<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    to: End<'p>,
    from: End<'p>,
) -> Option<Value<'p>> {
    let step = call.step(evaluator);
    let ((target, written), (source, read)) = (to.operand(evaluator), from.operand(evaluator));
    let fault = evaluator.state.machine.copy(&written, &read, &step);
    let is_refused = fault.is_some();
    // A buffer that is too small is one finding, and not another in each kernel that gets it.
    if let Some(FaultKind::Overrun { role: Role::Destination, .. }) =
        fault.as_ref().map(|it| &it.kind)
        && let Some(target) = target
    {
        evaluator.block_mut(target.block).size = None;
    }
    report(evaluator, &Vec::from_iter(target.into_iter().chain(source)), fault);
    // The rows of a 2D copy lie apart, so only its first byte is certain to be used.
    let [first, second] = [&written, &read].map(|end| Operand {
        bytes: end.bytes.filter(|_| call.arguments.len() < 7),
        ..end.clone()
    });
    order(evaluator, &step, &first, Some(&second));
    if is_refused {
        // What it would have held is unknown, so that one mistake is one finding.
        evaluator.fill_with_unknowns(&to.address, to.count(evaluator));
        return None;
    }
    let made_at = |it: &(Value<'p>, Node<'p>)| {
        if let Value::Int(int) = it.0 {
            int.made_at.filter(|_| Some(int.term) == to.bytes)
        } else {
            None
        }
    };
    let size = call.arguments.iter().find_map(made_at);
    for (pointer, end, role) in [(target, &to, Role::Destination), (source, &from, Role::Source)] {
        if let (Some(pointer), Some(bytes)) = (pointer, end.bytes) {
            evaluator.emit(Event::Transfer {
                pointer,
                bytes,
                size,
                role,
                written: end.node,
                call: &step,
            });
        }
    }
    let bytes = to.count(evaluator).filter(|_| to.bytes == from.bytes);
    evaluator.copy(&to.address, &from.address, bytes);
    None
}

/// Puts a copy on its stream, or with no source a fill.
fn order(evaluator: &mut Evaluator, step: &Call, to: &Operand, from: Option<&Operand>) {
    let given = evaluator.state.machine.stream();
    let stream = given.unwrap_or(LEGACY);
    if given.is_some() || from.is_none() {
        evaluator.emit(Event::Queued { stream, call: step });
    }
    let fault = evaluator.state.machine.order_copy(stream, to, from, step);
    report(evaluator, &[], fault);
}

fn fill_items<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    each: i128,
) -> Option<Value<'p>> {
    queue(evaluator, call, 3);
    let bytes = call.bytes(evaluator, 2).map(|count| evaluator.terms.scale(count, each));
    fill(evaluator, call, bytes)
}

fn fill<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    bytes: Option<Term>,
) -> Option<Value<'p>> {
    let (end, step) = (End::of(call, 0, Device, bytes), call.step(evaluator));
    let (pointer, operand) = end.operand(evaluator);
    let bytes_in_a_row = operand.bytes.filter(|_| call.arguments.len() < 5);
    order(evaluator, &step, &Operand { bytes: bytes_in_a_row, ..operand.clone() }, None);
    let fault = operand
        .pointer
        .and_then(|pointer| evaluator.state.machine.fill(&pointer, operand.bytes, &step));
    if let (None, Some(pointer), Some(bytes)) = (&fault, pointer, bytes) {
        evaluator.emit(Event::Transfer {
            pointer,
            bytes,
            size: None,
            role: Role::Destination,
            written: end.node,
            call: &step,
        });
    }
    report(evaluator, pointer.as_slice(), fault);
    match end.count(evaluator) {
        Some(bytes) if call.arguments.len() < 5 && *call.value(1) == Value::ZERO => {
            evaluator.fill(&end.address, Some(bytes), Fill::Zero)
        }
        bytes => evaluator.fill_with_unknowns(&end.address, bytes),
    }
    None
}

/// The variable's end of a copy, and the other.
fn symbol_ends<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    variable: usize,
    other: usize,
) -> (End<'p>, End<'p>) {
    queue(evaluator, call, 5);
    let bytes = call.bytes(evaluator, 2);
    let offset = if call.arguments.len() > 3 {
        call.integer(evaluator, 3, Width::U64).term
    } else {
        Term::ZERO
    };
    let start = symbol(evaluator, call, variable);
    let address = evaluator.advance(&start, offset, true);
    let side = if call.arguments.len() > 4 { sides(evaluator, call, 4)[other] } else { Host };
    (End { address, ..End::of(call, variable, Device, bytes) }, End::of(call, other, side, bytes))
}

/// The device's address of a symbol. The C++ API takes the variable itself, by reference; the C API
/// takes its address as a `const void *`.
fn symbol<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    position: usize,
) -> Value<'p> {
    let (given, node) = &call.arguments[position];
    let on_device = |evaluator: &mut Evaluator<'_, 'p>, address: &Value<'p>| {
        let named = evaluator.pointer(address)?;
        let block = evaluator.block(named.block);
        let variable = block
            .on_device
            .or((block.space == Space::Managed && block.ty.is_some()).then_some(named.block))?;
        Some(Value::Pointer(Pointer { block: variable, ..named }))
    };
    if let Some(address) = on_device(evaluator, given) {
        return address;
    }
    let is_pointer = node.ty.pointee().is_some() || node.ty.is_unknown();
    let held =
        if is_pointer && node.is_place() { evaluator.load(given, node.ty) } else { given.clone() };
    let is_c_api = node.ty.is_unknown()
        || node.ty.pointee().is_some_and(|to| to.is_void() && to.is_const)
        || !node.is_place();
    let is_address = node.category == Category::Expiring && is_taken_address(node);
    let target = evaluator.pointer(&held).map(|pointer| evaluator.block(pointer.block));
    let misuse = match target.map(|block| (block.space, block.text.is_some())) {
        Some((Space::Symbol, _)) if is_address && !is_c_api => Some(SymbolMisuse::AddressAsSymbol),
        Some((Space::Symbol, _)) => return on_device(evaluator, &held).unwrap_or_default(),
        Some((_, true)) => Some(SymbolMisuse::NameAsSymbol),
        Some((space, _)) if space.is_plain_host() || space.is_cuda_allocation() => {
            Some(SymbolMisuse::NotASymbol)
        }
        _ if node.category == Category::Place
            && !is_c_api
            && evaluator
                .pointer(given)
                .is_some_and(|it| evaluator.block(it.block).space.is_plain_host()) =>
        {
            Some(SymbolMisuse::NotASymbol)
        }
        _ => None,
    };
    // A constant has become its value, whatever its variable was.
    let is_folded =
        matches!(node.kind, ExprKind::Temporary { value, .. } if value.integer().is_some());
    if let Some(misuse) = misuse.filter(|_| !is_folded) {
        let written = evaluator.quote(node).unwrap_or_else(|| "the argument".into());
        let fault = Fault::new(&call.step(evaluator), FaultKind::Symbol { misuse, written });
        report(evaluator, &[], Some(fault));
    }
    evaluator.unknown(evaluator.sema.basic.unknown)
}

/// `&symbol` or `symbol + n`, and not a pointer that came from elsewhere.
fn is_taken_address(node: Node) -> bool {
    match node.kind {
        ExprKind::Temporary { value: inner, .. } | ExprKind::Same(inner) => is_taken_address(inner),
        ExprKind::Global(_) | ExprKind::Advance { .. } | ExprKind::Field { .. } => true,
        _ => false,
    }
}
