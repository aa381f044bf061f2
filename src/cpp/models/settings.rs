//! Devices, contexts, limits, the attributes of kernels, and capture.

use super::launch::Target;
use super::{Table, depends_on_device, handle, other_api_call, report};
use crate::cpp::eval::{Evaluator, Event, Invocation, TorchEvent, Value};
use crate::cpp::library;
use crate::host::{Attribute, Device};
use crate::model::Setting;
use crate::model::host::Limit;
use crate::symbolic::{Range, Source};
use crate::target::limits::{DEFAULT_HEAP_BYTES, DEFAULT_SHARED_BYTES, MAX_THREADS_PER_BLOCK};

/// By their numbers in both APIs.
const LIMITS: [Limit; 3] = [Limit::Stack, Limit::PrintfBuffer, Limit::Heap];

/// Each with its name in the runtime API and in the driver API.
const ATTRIBUTES: [(Attribute, [&str; 2]); 3] = [
    (
        Attribute::SharedOptIn,
        [
            "cudaFuncAttributeMaxDynamicSharedMemorySize",
            "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
        ],
    ),
    (
        Attribute::LargeCluster,
        [
            "cudaFuncAttributeNonPortableClusterSizeAllowed",
            "CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED",
        ],
    ),
    (
        Attribute::SharedMode,
        ["cudaFuncAttributeSharedMemoryMode", "CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE"],
    ),
];

pub const TABLE: Table = &[
    (&["cudaSetDevice"], 1, |it, call| {
        let device = call
            .unsigned(it, 0)
            .map_or_else(|| Device::Named(handle(it, call.value(0))), Device::Number);
        it.state.machine.select(device);
        it.emit(Event::Torch(TorchEvent::DeviceSelected));
        None
    }),
    (&["cudaDeviceReset", "cudaThreadExit", "cuDevicePrimaryCtxReset"], 0, |it, call| {
        it.emit(Event::End);
        let (step, device) = (call.step(it), it.state.machine.device());
        // With a context of the program's own current, only the runtime's state ends.
        let is_primary = !matches!(device, Device::OwnContext(_))
            && call
                .arguments
                .first()
                .is_none_or(|_| call.unsigned(it, 0).map(Device::Number) == Some(device));
        if is_primary {
            it.state.machine.reset(&step)
        } else {
            it.state.machine.end_context(Device::Unknown, &step)
        }
        None
    }),
    (&["cuCtxCreate"], 1, |it, call| {
        let context = it.symbol(Source::Unknown, it.sema.basic.size);
        let device = Device::OwnContext(handle(it, &context));
        it.state.machine.select(device);
        call.write_out(it, 0, context);
        None
    }),
    (&["cuCtxDestroy"], 1, |it, call| {
        it.emit(Event::End);
        let (ended, step) = (Device::OwnContext(handle(it, call.value(0))), call.step(it));
        it.state.machine.end_context(ended, &step);
        it.state.machine.select(Device::Unknown);
        None
    }),
    (&["cuCtxSetCurrent", "cuCtxPushCurrent"], 1, |it, call| {
        let named = Device::OwnContext(handle(it, call.value(0)));
        let device = if it.state.machine.device() == named { named } else { Device::Unknown };
        it.state.machine.select(device);
        None
    }),
    (&["cuCtxPopCurrent"], 0, |it, call| {
        it.state.machine.select(Device::Unknown);
        other_api_call(it, call)
    }),
    (&["cudaDeviceSetLimit", "cudaThreadSetLimit", "cuCtxSetLimit"], 2, |it, call| {
        let bytes = call.bytes(it, 1).and_then(|bytes| it.range(bytes).unsigned());
        match call.unsigned(it, 0) {
            Some(number) if let Some(limit) = LIMITS.get(number as usize) => {
                let step = call.step(it);
                let fault = it.state.machine.set_limit(*limit, bytes, &step);
                report(it, &[], fault);
            }
            Some(_) => {}
            None => it.state.machine.forget_limits(),
        }
        None
    }),
    (&["cudaDeviceGetLimit", "cudaThreadGetLimit", "cuCtxGetLimit"], 2, |it, call| {
        let limit = call.unsigned(it, 1).and_then(|number| LIMITS.get(number as usize));
        let bytes = match limit.map(|limit| (limit, it.state.machine.limit(*limit))) {
            // The driver may round it up.
            Some((_, &Setting::Set(bytes))) => Range::between(bytes.into(), u64::MAX.into()),
            Some((Limit::Heap, Setting::Unset)) => Range::of(DEFAULT_HEAP_BYTES),
            _ => return other_api_call(it, call),
        };
        let bytes = it.terms.symbol(Source::Device, bytes);
        call.write_out(it, 0, bytes.into());
        None
    }),
    (
        &["cudaFuncSetAttribute", "cuFuncSetAttribute", "cudaKernelSetAttributeForDevice"],
        3,
        |it, call| set_attribute(it, call, [0, 1, 2]),
    ),
    (&["cuKernelSetAttribute"], 3, |it, call| set_attribute(it, call, [2, 0, 1])),
    (&["cuModuleGetFunction", "cuLibraryGetKernel", "cudaLibraryGetKernel"], 3, |it, call| {
        let name = it.pointer(call.value(2)).and_then(|text| it.block(text.block).text.clone());
        let module = it.number(call.value(1));
        let kernel = it.foreign_block(Source::Unknown);
        // Asking one module for one name twice gives one kernel.
        (it.block_mut(kernel).text, it.block_mut(kernel).size) = (name, Some(module));
        call.write_out(it, 0, kernel.into());
        None
    }),
    (&["cuKernelGetFunction", "cudaGetKernel", "cudaGetFuncBySymbol"], 2, |it, call| {
        call.write_out(it, 0, call.value(1).clone());
        None
    }),
    (&["__block_size"], 2, best_block_size),
];

/// The positions are those of the kernel, the attribute and the value.
fn set_attribute<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    [kernel, which, value]: [usize; 3],
) -> Option<Value<'p>> {
    let Some(number) = call.unsigned(evaluator, which) else {
        evaluator.state.machine.forget_attributes();
        return None;
    };
    let api = usize::from(!call.name.starts_with("cuda"));
    let attribute =
        ATTRIBUTES.iter().find(|it| library::constant(it.1[api]) == Some(number.into()))?.0;
    let setting = call.unsigned(evaluator, value);
    let chosen = evaluator.settled(call.value(kernel));
    chosen.for_each_leaf(&mut |leaf| {
        let target = Target::of(evaluator, leaf);
        evaluator.state.machine.set_attribute(target.key().as_ref(), attribute, setting);
        evaluator.emit(Event::AttributeSet { kernel: target.name().as_ref(), attribute });
    });
    // A GPU may refuse it, and the program may then do otherwise.
    let may_fail = attribute != Attribute::SharedOptIn
        || setting.is_none_or(|bytes| bytes > DEFAULT_SHARED_BYTES);
    may_fail.then(|| depends_on_device(evaluator))
}

/// What the occupancy API may answer.
fn best_block_size<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
) -> Option<Value<'p>> {
    let any = Range::between(1, MAX_THREADS_PER_BLOCK.into());
    let (Target::InView(kernel), Some(limit)) =
        (Target::of(evaluator, call.value(0)), call.unsigned(evaluator, 1))
    else {
        return Some(evaluator.terms.symbol(Source::Device, any).into());
    };
    let declared = evaluator.sema.bounds(kernel).thread_limit();
    let most = declared
        .into_iter()
        .chain((limit > 0).then_some(limit))
        .fold(MAX_THREADS_PER_BLOCK, u64::min);
    let size = evaluator.terms.symbol(Source::Query, Range::between(1, most.max(2).into()));
    evaluator.terms.set_name(size, "the occupancy API's block size".into());
    Some(size.into())
}
