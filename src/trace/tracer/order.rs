//! The calls that queue work, order it or wait for it. The parent finds races among them.
//!
//! Each costs a message and most a stack, so only so many are followed: the first of the process,
//! and those after a stream is created. Where one is left out, the parent is told that anything may
//! have been waited for.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::calls::{Form, Params};
use super::parent::Object;
use super::{driver, graphs, launches};

const FIRST_STEPS: u64 = 1024;
const STEPS_AFTER_A_NEW_STREAM: u64 = 4096;
const MAX_STEPS: u64 = 16_384;
const PER_THREAD_STREAM: u64 = 2;
const NON_BLOCKING: u32 = 1;
/// So much of a copy's pinned source shows whether the host has refilled it.
const DIGEST_BYTES: u64 = 256;

static STEPS: AtomicU64 = AtomicU64::new(0);
static LAST_STEP: AtomicU64 = AtomicU64::new(FIRST_STEPS);
/// The parent has been told of work since it was last told to forget all.
static HAS_WORK: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_OWN_STREAM_TOLD: Cell<bool> = const { Cell::new(false) };
}

/// What a call of the driver does to the order of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    effect: Effect,
    /// To it the null stream is the thread's own.
    is_per_thread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    /// `(stream out, flags, ...)`.
    CreateStream,
    Launch(Form),
    /// `(to, from, bytes, stream)`, the last only if it is asynchronous.
    Copy {
        is_async: bool,
    },
    /// `(pointer, value, count, stream)`, likewise.
    Fill {
        is_async: bool,
        width: u64,
    },
    /// With the offset of its stream.
    Allocate(usize),
    /// `(pointer, stream)`.
    Free,
    /// `(event, stream, ...)`.
    Record,
    /// `(stream, event, ...)`.
    StreamWaits,
    WaitForStream,
    WaitForEvent,
    None,
    /// It may wait for anything.
    Unknown,
}

impl Role {
    pub fn of(callback: &str) -> Self {
        let name = callback.split('_').next().unwrap_or_default();
        let is_async = name.ends_with("Async");
        let fill = |width| Effect::Fill { is_async, width };
        let effect = match name.trim_end_matches("Async") {
            "cuStreamCreate" | "cuStreamCreateWithPriority" => Effect::CreateStream,
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => Effect::Launch(Form::Driver),
            "cuLaunchKernelEx" => Effect::Launch(Form::DriverConfig),
            "cuMemcpy" => Effect::Copy { is_async },
            "cuMemAlloc" if is_async => Effect::Allocate(16),
            "cuMemAllocFromPool" => Effect::Allocate(24),
            "cuMemFree" if is_async => Effect::Free,
            // The first versions took 32-bit arguments.
            "cuMemcpyHtoD" | "cuMemcpyDtoH" | "cuMemcpyDtoD" if callback.contains("_v2") => {
                Effect::Copy { is_async }
            }
            "cuMemsetD8" | "cuMemsetD16" | "cuMemsetD32"
                if !is_async && !callback.contains("_v2") =>
            {
                Effect::Unknown
            }
            "cuMemsetD8" => fill(1),
            "cuMemsetD16" => fill(2),
            "cuMemsetD32" => fill(4),
            "cuEventRecord" | "cuEventRecordWithFlags" => Effect::Record,
            "cuStreamWaitEvent" => Effect::StreamWaits,
            "cuStreamSynchronize" | "cuStreamQuery" => Effect::WaitForStream,
            "cuEventSynchronize" | "cuEventQuery" => Effect::WaitForEvent,
            "cuCtxSetCurrent"
            | "cuCtxPushCurrent"
            | "cuCtxPopCurrent"
            | "cuEventCreate"
            | "cuEventDestroy"
            | "cuStreamDestroy"
            | "cuStreamIsCapturing"
            | "cuThreadExchangeStreamCaptureMode"
            | "cuFuncSetAttribute"
            | "cuKernelSetAttribute"
            | "cuTensorMapEncodeTiled"
            | "cuLibraryLoadData"
            | "cuModuleLoadData"
            | "cuModuleLoadDataEx" => Effect::None,
            question if question.contains("Get") || question.starts_with("cuOccupancy") => {
                Effect::None
            }
            _ => Effect::Unknown,
        };
        Self { effect, is_per_thread: callback.ends_with("_ptsz") || callback.ends_with("_ptds") }
    }
}

/// How a step leaves. Only work needs its stack.
pub type Send<'a> = &'a dyn Fn(Object, Place);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Wanted,
    Unwanted,
}

fn step(name: &str) -> Object {
    Object::operation("order").text("step", name)
}

/// Tells of a call that has succeeded. `launch` describes it if it is one.
pub fn follow(role: Role, params: Params, launch: impl FnOnce(Form) -> Object, send: Send) {
    match role.effect {
        Effect::None => return,
        Effect::CreateStream => {
            LAST_STEP.store(MAX_STEPS.min(STEPS.load(Relaxed) + STEPS_AFTER_A_NEW_STREAM), Relaxed);
        }
        Effect::Unknown => return forget(send),
        // What is captured does not run now.
        _ if graphs::is_any_captured() => return forget(send),
        _ => {}
    }
    if STEPS.load(Relaxed) >= LAST_STEP.load(Relaxed) {
        return forget(send);
    }
    STEPS.fetch_add(1, Relaxed);
    let on = |name, handle| step(name).value("stream", stream(handle, role, send));
    let transfer = |name, is_async: bool, bytes: u64| {
        on(name, if is_async { params.word(24) } else { 0 })
            .value("is_async", is_async)
            .value("to", params.word(0))
            .value("bytes", bytes)
    };
    let tell = |step| send(step, Place::Unwanted);
    let tell_work = |step| {
        send(step, Place::Wanted);
        HAS_WORK.store(true, Relaxed);
    };
    match role.effect {
        Effect::CreateStream => {
            tell(created(params.follow(0).word(0), params.int(8) & NON_BLOCKING == 0))
        }
        Effect::Launch(form) if launches::records_event(form, params) => forget(send),
        Effect::Launch(form) => {
            tell_work(on("launch", launches::stream(form, params)).value("launch", launch(form)));
        }
        Effect::Copy { is_async } => {
            let (from, bytes) = (params.word(8), params.word(16));
            let digest = if is_async { digest(from, bytes) } else { None };
            tell_work(
                transfer("copy", is_async, bytes).value("from", from).optional("digest", digest),
            );
        }
        Effect::Fill { is_async, width } => {
            tell_work(transfer("copy", is_async, params.word(16).saturating_mul(width)));
        }
        Effect::Allocate(offset) => tell(on("allocate", params.word(offset))),
        Effect::Free => tell_work(on("free", params.word(8)).value("address", params.word(0))),
        Effect::Record => tell(on("record", params.word(8)).value("marker", params.word(0))),
        Effect::StreamWaits => {
            tell(on("stream-waits", params.word(0)).value("marker", params.word(8)))
        }
        Effect::WaitForStream => tell(on("wait-for-stream", params.word(0))),
        Effect::WaitForEvent => tell(step("wait-for-event").value("marker", params.word(0))),
        Effect::None | Effect::Unknown => {}
    }
}

fn forget(send: Send) {
    if HAS_WORK.load(Relaxed) {
        HAS_WORK.store(false, Relaxed);
        send(step("unknown"), Place::Unwanted);
    }
}

fn created(stream: u64, is_blocking: bool) -> Object {
    step("stream").value("stream", stream).value("is_blocking", is_blocking)
}

/// A thread's own stream is told as a blocking one, under the address of one of its variables.
fn stream(handle: u64, role: Role, send: Send) -> u64 {
    let is_own = handle == PER_THREAD_STREAM || (handle == 0 && role.is_per_thread);
    if !is_own {
        return handle;
    }
    let own = IS_OWN_STREAM_TOLD.with(|it| std::ptr::from_ref(it).addr()) as u64;
    if !IS_OWN_STREAM_TOLD.replace(true) {
        send(created(own, true), Place::Unwanted);
    }
    own
}

fn digest(address: u64, bytes: u64) -> Option<u64> {
    if bytes == 0 || !driver::is_pinned(address) {
        return None;
    }
    let mut hasher = DefaultHasher::new();
    for offset in 0..bytes.min(DIGEST_BYTES) {
        // SAFETY: it is pinned memory of the host, which the driver has just taken as a copy's source.
        unsafe { ((address + offset) as *const u8).read_volatile() }.hash(&mut hasher);
    }
    Some(hasher.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_is_not_known_may_wait_for_anything() {
        for (callback, effect, is_per_thread) in [
            ("cuMemcpyHtoDAsync_v2_ptsz", Effect::Copy { is_async: true }, true),
            ("cuMemsetD16_v2_ptds", Effect::Fill { is_async: false, width: 2 }, true),
            ("cuMemFreeAsync", Effect::Free, false),
            ("cuMemFree_v2", Effect::Unknown, false),
            ("cuStreamWaitValue32_v2", Effect::Unknown, false),
            ("cuLibraryGetKernel", Effect::None, false),
        ] {
            assert_eq!(Role::of(callback), Role { effect, is_per_thread });
        }
    }
}
