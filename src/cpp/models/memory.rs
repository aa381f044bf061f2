//! Allocating and freeing.

use super::{Table, other_api_call, report};
use crate::cpp::eval::{Evaluator, Event, Invocation, Pointer, Value};
use crate::cpp::library;
use crate::host::Touch;
use crate::model::host::{Deallocator, Fault, FaultKind, Space};
use crate::symbolic::{Range, Source, Term};

/// The pitch of a row is a multiple of this on every GPU.
const PITCH_ALIGNMENT: i128 = 128;

pub const TABLE: Table = &[
    (&["cudaMalloc", "cuMemAlloc"], 2, |it, call| allocate(it, call, Space::Device)),
    (&["cudaMallocManaged", "cuMemAllocManaged"], 2, |it, call| allocate(it, call, Space::Managed)),
    (&["cudaMallocHost", "cudaHostAlloc", "cuMemAllocHost", "cuMemHostAlloc"], 2, |it, call| {
        allocate(it, call, Space::Pinned)
    }),
    (
        &[
            "cudaMallocAsync",
            "cuMemAllocAsync",
            "cudaMallocFromPoolAsync",
            "cuMemAllocFromPoolAsync",
        ],
        2,
        allocate_in_order,
    ),
    (&["cudaMallocPitch", "cuMemAllocPitch"], 4, |it, call| {
        let [width, _] = [2, 3].map(|position| call.bytes(it, position));
        let least = width.map_or(0, |width| it.range(width).least.clamp(0, 1 << 40));
        let pitch = it
            .terms
            .symbol(Source::Device, Range::between(least, 1 << 48).with_stride(PITCH_ALIGNMENT, 0));
        call.write_out(it, 1, pitch.into());
        make_block(it, call, Space::Device, None)
    }),
    (&["cudaMemPoolCreate"], 2, create_pool),
    (&["cudaFree", "cuMemFree"], 1, |it, call| free(it, call, Deallocator::Device)),
    (&["cudaFreeAsync", "cuMemFreeAsync"], 1, |it, call| {
        call.use_stream(it, 1);
        free(it, call, Deallocator::Device)
    }),
    (&["cudaFreeHost", "cuMemFreeHost"], 1, |it, call| free(it, call, Deallocator::Pinned)),
    (&["free", "delete"], 1, |it, call| {
        if it.thread.is_none() {
            return free(it, call, Deallocator::Host);
        }
        it.emit(Event::HeapFree { address: call.value(0) });
        free(it, call, Deallocator::Kernel)
    }),
    (&["cudaHostRegister", "cuMemHostRegister"], 1, |it, call| {
        for block in it
            .reachable([call.value(0)])
            .into_iter()
            .filter(|id| it.pointer(call.value(0)).is_none_or(|it| !it.is_exact || it.block == *id))
            .collect::<Vec<_>>()
        {
            let block = it.describe_block(block);
            it.state.machine.register(&block);
        }
        None
    }),
    (
        &["cudaPointerGetAttributes", "cuPointerGetAttribute", "cuPointerGetAttributes"],
        2,
        |it, call| {
            let (last, others) = call.arguments.split_last()?;
            last.0.for_each_leaf(&mut |leaf| {
                if let Some(block) = it.existing_block(leaf).map(|id| it.describe_block(id)) {
                    it.state.machine.exempt(&block);
                }
            });
            it.forget_arguments(others);
            Some(it.unknown(call.node.ty))
        },
    ),
    (&["cudaHostGetDevicePointer", "cuMemHostGetDevicePointer"], 2, |it, call| {
        let is_pinned = it
            .pointer(call.value(1))
            .is_some_and(|pointer| it.block(pointer.block).space == Space::Pinned);
        it.escape(call.value(1));
        let mapped =
            if is_pinned { call.value(1).clone() } else { it.unknown(it.sema.basic.unknown) };
        call.write_out(it, 0, mapped);
        None
    }),
    // These keep a pointer, or free it in a way that is not followed.
    (
        &[
            "cudaIpcGetMemHandle",
            "cuIpcGetMemHandle",
            "cudaIpcCloseMemHandle",
            "cuIpcCloseMemHandle",
            "cudaGraphAddMemFreeNode",
            "cuGraphAddMemFreeNode",
            "cudaGraphAddMemcpyNode",
            "cudaGraphAddMemcpyNode1D",
            "cudaGraphAddMemsetNode",
            "cudaGraphAddNode",
            "cudaGraphAddHostNode",
            "cudaGraphKernelNodeSetParams",
            "cudaGraphExecKernelNodeSetParams",
            "cudaMemPoolExportPointer",
            "cudaCreateTextureObject",
            "cuTexObjectCreate",
            "cudaBindTexture",
            "cudaBindTexture2D",
            "cudaUserObjectCreate",
        ],
        0,
        |it, call| {
            call.arguments.iter().for_each(|argument| it.escape(&argument.0));
            it.forget_arguments(call.arguments);
            None
        },
    ),
    (
        &["cudaLaunchHostFunc", "cuLaunchHostFunc", "cudaStreamAddCallback", "cuStreamAddCallback"],
        3,
        |it, call| {
            it.hand_over(call.value(2));
            it.forget_variables();
            other_api_call(it, call)
        },
    ),
];

fn allocate<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    space: Space,
) -> Option<Value<'p>> {
    let bytes = call.bytes(evaluator, 1);
    make_block(evaluator, call, space, bytes)
}

fn make_block<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    space: Space,
    bytes: Option<Term>,
) -> Option<Value<'p>> {
    if evaluator.state.machine.stream().is_none() {
        let step = call.step(evaluator);
        let fault = evaluator.state.machine.allocates_or_frees(&step);
        report(evaluator, &[], fault);
    }
    // For no bytes it gives a null pointer, which must not pass for an allocation left out.
    if bytes.is_some_and(|bytes| evaluator.range(bytes).exact() == Some(0)) {
        let unknown = evaluator.unknown(evaluator.sema.basic.unknown);
        call.write_out(evaluator, 0, unknown);
        return None;
    }
    let name = if call.node.at.is_library() { "thrust::device_vector" } else { call.name };
    let block =
        evaluator.new_block(space, bytes, Some((name.into(), evaluator.users_code(call.node.at))));
    let described = evaluator.describe_block(block);
    evaluator.state.machine.allocate(&described);
    let old = evaluator.load(call.value(0), evaluator.sema.basic.unknown);
    let replaced = evaluator.existing_block(&evaluator.settled(&old));
    call.write_out(evaluator, 0, block.into());
    evaluator.emit(Event::Allocation { block, target: call.arguments[0].1, replaced });
    None
}

/// A pool's memory is where the pool says. One that is out of view may be anywhere.
fn allocate_in_order<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
) -> Option<Value<'p>> {
    let has_pool = call.arguments.len() > 3;
    call.use_stream(evaluator, if has_pool { 3 } else { 2 });
    let pool = has_pool.then(|| evaluator.pointer(call.value(2))).flatten();
    let is_on_device =
        !has_pool || pool.is_some_and(|pool| evaluator.block(pool.block).text.is_some());
    allocate(evaluator, call, if is_on_device { Space::Device } else { Space::Managed })
}

/// The handle of a pool of device memory has a name.
fn create_pool<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
) -> Option<Value<'p>> {
    let sema = evaluator.sema;
    let properties = call.arguments[1].1.ty.pointee().and_then(|ty| ty.class());
    let location = properties.and_then(|class| sema.field_named(class, "location")).map(|field| {
        let place = evaluator.at_offset(call.value(1), field.offset);
        evaluator.load(&place, sema.basic.int)
    });
    let is_on_device = location.and_then(|it| evaluator.unsigned(&it)).map(i128::from)
        == library::constant("cudaMemLocationTypeDevice");
    let pool = evaluator.foreign_block(Source::Unknown);
    evaluator.block_mut(pool).text = is_on_device.then(|| "device".into());
    call.write_out(evaluator, 0, pool.into());
    None
}

/// What a free has to do with queued and captured work.
fn order_free<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    address: &Value<'p>,
    by: Deallocator,
) {
    let machine = &evaluator.state.machine;
    if *address == Value::ZERO
        || by == Deallocator::Kernel
        || !machine.has_pending_work() && !machine.has_captured()
    {
        return;
    }
    let (step, pointer) = (call.step(evaluator), evaluator.pointer(address));
    let whole = pointer.map(|it| Touch {
        pointer: evaluator.describe(it, evaluator.quote(call.arguments[0].1)),
        bytes: u64::MAX,
        is_write: true,
    });
    let machine = &mut evaluator.state.machine;
    pointer
        .iter()
        .filter(|it| it.is_exact)
        .for_each(|it| machine.end_host_memory(it.block.number()));
    let fault = match (by, machine.stream()) {
        (Deallocator::Host, _) => whole.and_then(|touch| machine.host_touches(&touch, || step)),
        (_, Some(stream)) => machine.enqueue(stream, whole.as_slice(), &step),
        (_, None) => machine.allocates_or_frees(&step),
    };
    report(evaluator, &[], fault);
}

fn free<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    by: Deallocator,
) -> Option<Value<'p>> {
    let (value, node) = &call.arguments[0];
    let (address, step) = (evaluator.as_address(value), call.step(evaluator));
    evaluator.emit(Event::Release { pointer: node, address: &address, by, call: &step });
    order_free(evaluator, call, &address, by);
    let mut blocks = Vec::new();
    address.for_each_leaf(&mut |leaf| blocks.extend(evaluator.existing_block(leaf)));
    let pointer = evaluator.pointer(&address);
    if blocks.len() > 1 || pointer.is_none() {
        for block in blocks {
            let block = evaluator.describe_block(block);
            evaluator.state.machine.doubt(&block);
        }
    }
    let pointer = pointer?;
    let space = evaluator.block(pointer.block).space;
    if by == Deallocator::Host && space.is_plain_host() {
        report(evaluator, &[pointer], None);
        return None;
    }
    let described = evaluator.describe(pointer, evaluator.quote(node));
    let has_moved = evaluator.range(pointer.offset).least > 0
        && pointer == Pointer { offset: pointer.offset, ..Pointer::to(pointer.block) };
    let fault = evaluator.state.machine.free(&described, by, &step);
    let fault = fault.or_else(|| {
        (has_moved && space.is_cuda_allocation())
            .then(|| Fault::new(&step, FaultKind::InteriorFree(described)))
    });
    if fault.is_some() {
        // What it holds was meant to be freed with it, so the one finding covers that too.
        evaluator.escape(&address);
    }
    report(evaluator, &[pointer], fault);
    None
}
