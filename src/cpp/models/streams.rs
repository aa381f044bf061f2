//! Streams, events, waits and capture.

use super::{Table, handle, other_api_call, report};
use crate::cpp::eval::{Evaluator, Event, Invocation, Value};
use crate::cpp::library;
use crate::host::{LEGACY, Stream};
use crate::model::host::{Call, Fault};
use crate::symbolic::{Range, Source};

pub const TABLE: Table = &[
    (&["cudaStreamCreate"], 1, |it, call| create_stream(it, call, Some(0))),
    (
        &[
            "cudaStreamCreateWithFlags",
            "cudaStreamCreateWithPriority",
            "cuStreamCreate",
            "cuStreamCreateWithPriority",
        ],
        2,
        |it, call| create_stream(it, call, call.unsigned(it, 1)),
    ),
    (&["cudaEventCreate", "cudaEventCreateWithFlags", "cuEventCreate"], 1, |it, call| {
        let (event, step) = (new_handle(it, call), call.step(it));
        it.state.machine.create_event(event, &step);
        None
    }),
    (&["cudaEventRecord", "cuEventRecord"], 1, |it, call| {
        let stream = call.stream(it, 1);
        on_handle(it, call, |machine, event, step| machine.record_event(event, stream, step));
        None
    }),
    (&["cudaStreamWaitEvent", "cuStreamWaitEvent"], 2, |it, call| {
        let [stream, event] = [0, 1].map(|position| handle(it, call.value(position)));
        it.state.machine.stream_waits(stream, event);
        None
    }),
    (&["cudaStreamSynchronize", "cuStreamSynchronize"], 1, |it, call| {
        it.emit(Event::Waited);
        on_handle(it, call, |machine, stream, step| machine.wait_for_stream(stream, step));
        None
    }),
    (&["cudaEventSynchronize", "cuEventSynchronize"], 1, |it, call| {
        on_handle(it, call, |machine, event, step| machine.wait_for_event(event, step));
        None
    }),
    // A program that asks is taken to act on the answer.
    (&["cudaStreamQuery", "cuStreamQuery"], 1, |it, call| {
        on_handle(it, call, |machine, stream, step| machine.wait_for_stream(stream, step));
        Some(it.unknown(call.node.ty))
    }),
    (&["cudaEventQuery", "cuEventQuery"], 1, |it, call| {
        on_handle(it, call, |machine, event, step| machine.wait_for_event(event, step));
        Some(it.unknown(call.node.ty))
    }),
    (&["cudaDeviceSynchronize", "cudaThreadSynchronize", "cuCtxSynchronize"], 0, |it, call| {
        it.emit(Event::Waited);
        let step = call.step(it);
        let fault = it.state.machine.wait_for_device(&step);
        report(it, &[], fault);
        None
    }),
    (
        &["cudaStreamBeginCapture", "cuStreamBeginCapture", "cudaStreamBeginCaptureToGraph"],
        1,
        |it, call| {
            let mode = call.unsigned(it, call.arguments.len() - 1).map(i128::from);
            let is_relaxed =
                mode.is_none() || mode == library::constant("cudaStreamCaptureModeRelaxed");
            let (stream, step) = (handle(it, call.value(0)), call.step(it));
            it.state.machine.begin_capture(stream, is_relaxed, &step);
            None
        },
    ),
    (&["cudaStreamEndCapture", "cuStreamEndCapture"], 1, |it, call| {
        let stream = handle(it, call.value(0));
        it.state.machine.end_capture(stream);
        it.state.machine.launch_graph();
        other_api_call(it, call)
    }),
    (
        &[
            "cudaStreamIsCapturing",
            "cudaStreamGetCaptureInfo",
            "cuStreamIsCapturing",
            "cuStreamGetCaptureInfo",
        ],
        0,
        |it, call| {
            it.state.machine.ask_about_capture();
            other_api_call(it, call)
        },
    ),
    (
        &["cudaThreadExchangeStreamCaptureMode", "cuThreadExchangeStreamCaptureMode"],
        0,
        |it, call| {
            it.state.machine.doubt_capture_mode();
            other_api_call(it, call)
        },
    ),
    (&["cudaGraphLaunch", "cuGraphLaunch"], 0, |it, call| {
        let fault = it.state.machine.check_graph_launch(&call.step(it));
        report(it, &[], fault);
        it.state.machine.launch_graph();
        it.state.machine.forget_order();
        None
    }),
    (
        &[
            "cudaGraphExecUpdate",
            "cudaGraphExecMemcpyNodeSetParams",
            "cudaGraphExecMemcpyNodeSetParams1D",
            "cudaGraphMemcpyNodeSetParams",
            "cudaGraphMemcpyNodeSetParams1D",
            "cudaGraphExecDestroy",
        ],
        0,
        |it, call| {
            it.state.machine.forget_captured_buffers();
            other_api_call(it, call)
        },
    ),
    // These neither wait nor order anything.
    (
        &[
            "cudaGetLastError",
            "cudaPeekAtLastError",
            "cudaGetErrorString",
            "cudaGetErrorName",
            "cudaGetDevice",
            "cudaGetDeviceCount",
            "cudaEventElapsedTime",
            "cudaEventDestroy",
            "cudaMemPrefetchAsync",
            "cudaMemAdvise",
        ],
        0,
        |it, call| {
            super::use_live_memory(it, call.name, call.arguments, call.node);
            it.forget_arguments(&call.arguments[..usize::from(!call.arguments.is_empty())]);
            None
        },
    ),
];

impl<'p> Invocation<'_, 'p> {
    /// The stream at this position. Without one it is the default stream.
    pub(super) fn stream(&self, evaluator: &mut Evaluator<'_, 'p>, position: usize) -> Stream {
        self.arguments.get(position).map_or(LEGACY, |it| handle(evaluator, &it.0))
    }
}

fn on_handle<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    operation: impl FnOnce(&mut crate::host::Machine, u64, &Call) -> Option<Fault>,
) {
    let (first, step) = (handle(evaluator, call.value(0)), call.step(evaluator));
    let fault = operation(&mut evaluator.state.machine, first, &step);
    report(evaluator, &[], fault);
}

/// Writes a handle that is like no other through the first argument.
fn new_handle<'p>(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) -> u64 {
    let made =
        Value::from(evaluator.terms.symbol(Source::Unknown, Range::between(1 << 12, 1 << 47)));
    call.write_out(evaluator, 0, made.clone());
    handle(evaluator, &made)
}

fn create_stream<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    flags: Option<u64>,
) -> Option<Value<'p>> {
    let (stream, step) = (new_handle(evaluator, call), call.step(evaluator));
    evaluator.state.machine.create_stream(stream, flags.map(|flags| flags & 1 == 0), &step);
    None
}
