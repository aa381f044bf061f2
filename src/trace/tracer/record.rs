//! Turns finished calls into events.
//!
//! What succeeds is recorded from the driver, which every program ends up calling. A failure is
//! recorded once, under the name that the program called: the runtime's if it went through that.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};

use super::calls::{Call, Form, NOT_FOUND, Params};
use super::order::{self, Place, Role};
use super::parent::{self, Object, Quoted};
use super::stack::{self, Site};
use super::system::{locked, text_at};
use super::{driver, graphs, images, kernels, launches, queue};

/// Calls that succeed are sent with their stack until there have been this many.
const STACKS_OF_SUCCESSES: u64 = 4096;
/// Past this, the same failure at one place is sent only when its count doubles.
const FAILURES_AT_ONE_PLACE: u64 = 64;
const MAX_PLACES: usize = 1 << 14;
/// The driver or the runtime is shutting down: destructors that run late get this.
const DEINITIALIZED: c_int = 4;
const INVALID_HANDLE: c_int = 400;
/// What a query answers while the work is still running.
const NOT_READY: c_int = 600;
/// The errors that a kernel's fault turns into.
const FAULTS: [c_int; 10] = [700, 702, 710, 714, 715, 716, 717, 718, 719, 721];
const DIRECTIONS: [&str; 5] =
    ["host-to-host", "host-to-device", "device-to-host", "device-to-device", "inferred"];

thread_local! {
    static RUNTIME_CALL: Cell<Option<&'static str>> = const { Cell::new(None) };
    /// The error that `cudaGetLastError` would return has been recorded at its own call.
    static IS_LAST_ERROR_RECORDED: Cell<bool> = const { Cell::new(false) };
    /// The driver's failure inside the runtime call in progress.
    static INNER_FAILURE: Cell<Option<Inner>> = const { Cell::new(None) };
}

/// What only the driver's call shows of a failure.
#[derive(Clone, Copy)]
enum Inner {
    Attribute { kernel: u64, attribute: u32, value: u32 },
    Launch { kernel: u64 },
    Library { library: u64 },
}

pub struct Ended<'a> {
    pub name: &'a str,
    pub call: Call,
    pub role: Role,
    pub params: Params,
    pub status: c_int,
    pub context: u64,
    /// For a launch, null or the kernel's name.
    pub symbol: *const c_char,
}

impl Ended<'_> {
    fn has_failed(&self) -> bool {
        ![0, DEINITIALIZED, NOT_READY].contains(&self.status)
            && self.call != Call::Question(self.status)
    }
}

pub fn enter_runtime(name: &'static str) {
    RUNTIME_CALL.set(Some(name));
    INNER_FAILURE.set(None);
}

pub fn enter_driver(call: Call) {
    match call {
        Call::Wait { .. } | Call::Copy(_) => queue::wait_begins(),
        Call::Load => images::load_begins(),
        _ => {}
    }
}

pub fn leave_runtime(ended: &Ended) {
    RUNTIME_CALL.set(None);
    let is_repeat = matches!(ended.call, Call::LastError(_)) && IS_LAST_ERROR_RECORDED.get();
    if ended.has_failed() && !is_repeat {
        failed(ended, INNER_FAILURE.take());
    }
    if ended.call == Call::LastError(true) {
        IS_LAST_ERROR_RECORDED.set(false);
    }
}

pub fn leave_driver(ended: &Ended) {
    if ended.call == Call::EndCapture {
        graphs::capture_ends();
    }
    if ended.status == 0 {
        follow_order(ended);
        return succeeded(ended);
    } else if !ended.has_failed() {
        return;
    }
    let params = ended.params;
    let inner = match ended.call {
        // The driver must not be asked about a handle that it has just called invalid.
        _ if ended.status == INVALID_HANDLE => None,
        Call::SetFunctionAttribute => Some(Inner::Attribute {
            kernel: params.word(0),
            attribute: params.int(8),
            value: params.int(12),
        }),
        Call::SetKernelAttribute => Some(Inner::Attribute {
            kernel: params.word(8),
            attribute: params.int(0),
            value: params.int(4),
        }),
        Call::Launch(form) => Some(Inner::Launch { kernel: launches::handle(form, params) }),
        Call::FindKernel if ended.status != NOT_FOUND => {
            Some(Inner::Library { library: params.word(8) })
        }
        _ => None,
    };
    if RUNTIME_CALL.get().is_none() {
        failed(ended, inner);
    } else if inner.is_some() {
        INNER_FAILURE.set(inner);
    }
}

pub fn context_destroyed(context: u64) {
    let name = RUNTIME_CALL.get().unwrap_or("cuCtxDestroy");
    queue::wait_begins();
    queue::wait_ends(context, None);
    send(name, 0, context, Object::operation("reset"), Some(&Site::here()));
}

fn follow_order(ended: &Ended) {
    let launch = |form| {
        let kernel =
            kernels::of(ended.context, launches::handle(form, ended.params), || symbol(ended));
        launches::read(kernel, form, ended.params, None).as_sample()
    };
    order::follow(ended.role, ended.params, launch, &|step, place| {
        let site = (place == Place::Wanted).then(Site::here);
        send(RUNTIME_CALL.get().unwrap_or(ended.name), 0, ended.context, step, site.as_ref());
    });
}

fn succeeded(ended: &Ended) {
    let params = ended.params;
    let allocation = |memory, bytes| {
        let operation = Object::operation("allocate").text("memory", memory).value("bytes", bytes);
        operation.value("address", params.follow(0).word(0))
    };
    let operation = match ended.call {
        Call::Allocate(memory) => allocation(memory, params.word(8)),
        Call::AllocatePitched => {
            allocation("device", params.follow(8).word(0).saturating_mul(params.word(24)))
        }
        Call::Free(memory) => {
            let pointer = Object::default().value("address", params.word(0));
            Object::operation("free").text("memory", memory).value("pointer", pointer)
        }
        Call::SetLimit => limit(params),
        Call::Launch(form) => return launched(ended, form),
        Call::BeginCapture => {
            graphs::capture_begins();
            Object::operation("capture")
        }
        Call::Wait { has_stream } => {
            return queue::wait_ends(ended.context, has_stream.then(|| params.word(0)));
        }
        Call::Copy(_) if ended.name == "cuMemcpyDtoH" => {
            return queue::wait_ends(ended.context, Some(0));
        }
        Call::Instantiate => {
            return graphs::instantiated(ended.context, params.follow(0).word(0), params.word(8));
        }
        Call::ChangeGraph => return graphs::forget(params.word(0)),
        Call::LaunchGraph if !graphs::is_captured(params.word(8)) => {
            graphs::launched(ended.context, params.word(0), params.word(8));
            return wait_if_asked(ended);
        }
        Call::Register => return driver::note_registered(params.word(0), params.word(8)),
        Call::Load => return images::remember(params.follow(0).word(0), params.word(8)),
        _ => return,
    };
    send_success(ended, operation);
    if matches!(ended.call, Call::Allocate(_) | Call::AllocatePitched | Call::Free(_)) {
        queue::MEMORY_EVENTS.fetch_add(1, Ordering::Relaxed);
    }
}

fn send_success(ended: &Ended, operation: Object) {
    static SENT: AtomicU64 = AtomicU64::new(0);
    let site = (SENT.fetch_add(1, Ordering::Relaxed) < STACKS_OF_SUCCESSES).then(Site::here);
    send(RUNTIME_CALL.get().unwrap_or(ended.name), 0, ended.context, operation, site.as_ref());
}

static WAITS: LazyLock<bool> = LazyLock::new(|| std::env::var_os("PTXLINT_TRACE_WAIT").is_some());

fn launched(ended: &Ended, form: Form) {
    let (params, handle) = (ended.params, launches::handle(form, ended.params));
    let kernel = kernels::of(ended.context, handle, || symbol(ended));
    if let Some(counter) = launches::count(&kernel) {
        send_success(
            ended,
            launches::describe(form, params, Some(handle), symbol(ended)).value("counter", counter),
        );
    }
    if !graphs::is_captured(launches::stream(form, params)) {
        launches::enqueue(ended.context, kernel, form, params, *WAITS)
            .into_iter()
            .for_each(|sample| send_success(ended, sample));
        wait_if_asked(ended);
    }
}

/// The program still gets a fault from its own next call.
fn wait_if_asked(ended: &Ended) {
    // A wait would break the capture of another stream.
    if *WAITS && !graphs::is_any_captured() {
        queue::wait_begins();
        match driver::synchronize() {
            0 => queue::wait_ends(ended.context, None),
            _ => send_suspects(),
        }
    }
}

fn send_suspects() {
    for (context, operation, site) in queue::take_suspects() {
        send("cuLaunchKernel", 0, context, operation, site.as_deref());
    }
}

fn failed(ended: &Ended, inner: Option<Inner>) {
    IS_LAST_ERROR_RECORDED.set(true);
    if FAULTS.contains(&ended.status) {
        send_suspects();
    }
    let addresses = stack::return_addresses();
    if is_worn_out(ended, inner, &addresses) {
        return parent::count(0);
    }
    let operation = match (ended.call, inner) {
        (_, Some(Inner::Library { library })) => {
            load(images::of_library(library)).optional("kernel", wanted_kernel(ended))
        }
        (Call::FindKernel | Call::FindFunction, _) if ended.status == NOT_FOUND => {
            load(None).optional("kernel", wanted_kernel(ended))
        }
        (Call::FindFunction, _) => {
            load(images::of_library(ended.params.word(8))).optional("kernel", wanted_kernel(ended))
        }
        (_, Some(Inner::Attribute { kernel, attribute, value })) => Object::operation("attribute")
            .value("kernel", driver::kernel(kernel, None))
            .value("attribute", attribute)
            .value("value", value),
        (Call::Launch(form), inner) => {
            let handle =
                if let Some(Inner::Launch { kernel }) = inner { Some(kernel) } else { None };
            launches::describe(form, ended.params, handle, symbol(ended))
                .optional("free_bytes", driver::free_bytes())
        }
        (call, _) => failed_operation(call, ended.params),
    };
    let site = Site { addresses, python: stack::python_traceback() };
    send(ended.name, ended.status, ended.context, operation, Some(&site));
}

fn failed_operation(call: Call, params: Params) -> Object {
    let pointer = |offset| driver::pointer(params.word(offset));
    let symbol = |symbol| {
        let operation = Object::operation("symbol").value("symbol", pointer(symbol));
        operation.value("bytes", params.word(16)).value("offset", params.word(24))
    };
    match call {
        Call::Allocate(memory) => Object::operation("allocate")
            .text("memory", memory)
            .value("bytes", params.word(8))
            .optional("free_bytes", driver::free_bytes()),
        Call::Free(memory) => {
            Object::operation("free").text("memory", memory).value("pointer", pointer(0))
        }
        Call::Copy(direction) => {
            let given = || DIRECTIONS.get(params.int(24) as usize).copied();
            Object::operation("copy")
                .value("to", pointer(0))
                .value("from", pointer(8))
                .value("bytes", params.word(16))
                .optional("direction", direction.or_else(given).map(Quoted))
        }
        Call::Fill(width) => Object::operation("fill")
            .value("pointer", pointer(0))
            .value("bytes", params.word(16).saturating_mul(width)),
        Call::CopyToSymbol => symbol(0),
        Call::CopyFromSymbol => symbol(8),
        Call::SetLimit => limit(params).optional("free_bytes", driver::free_bytes()),
        Call::Load => load(Some(params.word(8))),
        Call::LoadFile => match images::read_file(params.word(8)) {
            Some((path, bytes)) => Object::operation("load")
                .optional("image", images::store(&bytes))
                .text("path", &path),
            None => load(None),
        },
        _ => Object::operation("other"),
    }
}

fn limit(params: Params) -> Object {
    Object::operation("limit").value("limit", params.int(0)).value("value", params.word(8))
}

fn load(address: Option<u64>) -> Object {
    let image = address.and_then(images::read).and_then(|bytes| images::store(&bytes));
    Object::operation("load").optional("image", image)
}

/// The name that the program asked a library or module for.
fn wanted_kernel(ended: &Ended) -> Option<Quoted<String>> {
    if !matches!(ended.call, Call::FindKernel | Call::FindFunction) {
        return None;
    }
    String::from_utf8(images::text(ended.params.word(16), 1 << 16)?).ok().map(Quoted)
}

fn symbol(ended: &Ended) -> Option<String> {
    // SAFETY: it is asked of launches only.
    unsafe { text_at(ended.symbol) }.filter(|name| !name.is_empty())
}

/// Keeps a loop that fails a million times from slowing to the pace of its diagnosis.
fn is_worn_out(ended: &Ended, inner: Option<Inner>, addresses: &[u64]) -> bool {
    static COUNTS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());
    let kernel = if let Some(Inner::Launch { kernel }) = inner { kernel } else { 0 };
    let mut place = DefaultHasher::new();
    (ended.name, ended.status, kernel, addresses).hash(&mut place);
    let mut counts = locked(&COUNTS);
    // However many places there are, the first of each error is sent.
    let key = if counts.len() < MAX_PLACES { place.finish() } else { ended.status as u64 };
    let count = counts.entry(key).or_default();
    *count += 1;
    *count > FAILURES_AT_ONE_PLACE && !count.is_power_of_two()
}

fn send(name: &str, status: c_int, context: u64, operation: Object, site: Option<&Site>) {
    let mut event = Object::event("call")
        .text("name", name)
        .value("status", status)
        .value("context", context)
        .optional("device", driver::device())
        .value("operation", operation);
    if let Some(Site { addresses, python }) = site {
        stack::describe_objects(addresses);
        event = event.numbers("stack", addresses).optional("python", python.as_ref().map(Quoted));
    }
    parent::send(event);
}
