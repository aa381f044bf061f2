//! Finds CUPTI, subscribes to every call, and receives them.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::path::Path;
use std::sync::OnceLock;

use super::calls::{Call, Params};
use super::order::Role;
use super::system::{Library, mapped_objects, text_at};
use super::{driver, images, kernels, parent, record};

const DRIVER_API: u32 = 1;
const RUNTIME_API: u32 = 2;
const RESOURCE: u32 = 3;
const STATE: u32 = 6;
const FATAL_ERROR: u32 = 1;
const CONTEXT_DESTROYED: u32 = 2;
const MODULE_LOADED: u32 = 6;
const MODULE_UNLOADED: u32 = 7;
const API_ENTER: u32 = 0;
/// Above every callback number; they are found by name, which outlasts CUPTI's releases.
const CALLBACK_IDS: u32 = 2048;
const MULTIPLE_SUBSCRIBERS: c_int = 39;
const NAMES: [&str; 4] = ["libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8", "libcupti.so"];

/// The start of `CUpti_CallbackData`.
#[repr(C)]
struct ApiData {
    site: u32,
    function_name: *const c_char,
    params: *const c_void,
    result: *const c_int,
    symbol_name: *const c_char,
    context: u64,
}

/// `CUpti_ResourceData`.
#[repr(C)]
struct ResourceData {
    context: u64,
    stream: u64,
    module: *const ModuleData,
}

/// `CUpti_ModuleResourceData`.
#[repr(C)]
struct ModuleData {
    id: u32,
    bytes: usize,
    cubin: *const u8,
}

/// `CUpti_StateData`.
#[repr(C)]
struct StateData {
    result: c_int,
    message: *const c_char,
}

type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
type Subscribe = unsafe extern "C" fn(*mut usize, Callback, *mut c_void) -> c_int;
type Enable = unsafe extern "C" fn(u32, usize, u32, u32) -> c_int;
type NameOf = unsafe extern "C" fn(u32, u32, *mut *const c_char) -> c_int;

type Watched = Vec<Option<(String, Call, Role)>>;

/// By callback number, for the driver and for the runtime.
static WATCHED: OnceLock<[Watched; 2]> = OnceLock::new();

thread_local! {
    /// The tracer's own questions to the driver are not the program's calls.
    static IS_IN_TRACER: Cell<bool> = const { Cell::new(false) };
    static HAS_HEARD: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Gives the calls that CUPTI refused to report.
pub fn attach() -> Result<Vec<String>, String> {
    let mut reason = String::from("CUPTI was not found");
    for name in candidates() {
        match Library::open(&name).and_then(subscribe) {
            Some(Ok(refused)) => {
                atexit(check_subscription);
                return Ok(refused);
            }
            Some(Err(MULTIPLE_SUBSCRIBERS)) => return Err("another tool is using CUPTI".into()),
            Some(Err(status)) => reason = format!("{name} refused to start (CUPTI error {status})"),
            None => {}
        }
    }
    Err(reason)
}

/// A copy that the program has loaded comes first, since a second one would not work beside it.
fn candidates() -> Vec<String> {
    let objects = mapped_objects();
    let loaded =
        |part: &'static str| objects.iter().map(|o| &o.path).filter(move |p| p.contains(part));
    let listed = |variable| std::env::var(variable).unwrap_or_default();
    let mut all: Vec<String> = loaded("libcupti.so").cloned().collect();
    all.push(listed("PTXLINT_CUPTI"));
    let runtimes = loaded("libcudart.so").chain(loaded("libnvrtc.so"));
    for folder in runtimes.filter_map(|path| Path::new(path).parent()) {
        for place in [".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64"] {
            all.extend(NAMES.map(|name| folder.join(place).join(name).display().to_string()));
        }
    }
    all.extend(NAMES.map(String::from));
    all.extend(listed("PTXLINT_TRACE_CUPTI_FOUND").split('\n').map(String::from));
    all.retain(|name| !name.is_empty());
    all
}

/// `None` if the library is not CUPTI.
fn subscribe(cupti: Library) -> Option<Result<Vec<String>, c_int>> {
    let mut refused = Vec::new();
    // SAFETY: the types are those of `cupti_callbacks.h`.
    unsafe {
        let subscribe: Subscribe = cupti.function(c"cuptiSubscribe")?;
        let enable: Enable = cupti.function(c"cuptiEnableCallback")?;
        let name_of: NameOf = cupti.function(c"cuptiGetCallbackName")?;
        let mut subscriber = 0;
        let status = subscribe(&raw mut subscriber, receive, std::ptr::null_mut());
        if status != 0 {
            return Some(Err(status));
        }
        let mut watch = |domain, id| {
            let mut name = std::ptr::null();
            name_of(domain, id, &raw mut name);
            let callback = text_at(name)?;
            let (name, call) = Call::named(&callback).filter(|(name, _)| name.starts_with("cu"))?;
            if enable(1, subscriber, domain, id) == 0 {
                return Some((name, call, Role::of(&callback)));
            }
            refused.push(name);
            None
        };
        let all = |domain| (0..CALLBACK_IDS).map(|id| watch(domain, id)).collect();
        let watched = [DRIVER_API, RUNTIME_API].map(all);
        WATCHED.get_or_init(|| watched);
        for id in [CONTEXT_DESTROYED, MODULE_LOADED, MODULE_UNLOADED] {
            enable(1, subscriber, RESOURCE, id);
        }
        // Older releases lack it.
        enable(1, subscriber, STATE, FATAL_ERROR);
    }
    Some(Ok(refused))
}

/// A profiler in the program can end the subscription, and CUPTI does not say so. A harmless call
/// shows whether it still reports.
extern "C" fn check_subscription() {
    let is_probe =
        |(name, ..): &(String, Call, Role)| name.as_bytes() == driver::HARMLESS_CALL.to_bytes();
    let is_watched = WATCHED.get().is_some_and(|[driver, _]| driver.iter().flatten().any(is_probe));
    if !is_watched || !parent::is_connected() || IS_IN_TRACER.replace(true) {
        return;
    }
    HAS_HEARD.set(false);
    if driver::make_harmless_call() && !HAS_HEARD.get() {
        parent::send_gap(
            "CUPTI was shut down before the program ended, as a profiler in it may do",
        );
    }
    IS_IN_TRACER.set(false);
}

unsafe extern "C" fn receive(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    HAS_HEARD.set(true);
    // CUPTI may give up inside one of the tracer's own questions.
    let was_in_tracer = IS_IN_TRACER.replace(true);
    if was_in_tracer && (domain == DRIVER_API || domain == RUNTIME_API) {
        return;
    }
    // A fault of the tracer's must not end the program.
    // SAFETY: CUPTI passes the structure that belongs to the domain.
    let outcome = std::panic::catch_unwind(|| unsafe {
        match domain {
            DRIVER_API | RUNTIME_API => on_call(domain, id, &*data.cast()),
            RESOURCE => on_resource(id, &*data.cast()),
            STATE if id == FATAL_ERROR => on_fatal_error(data.cast::<StateData>().as_ref()),
            _ => {}
        }
    });
    if outcome.is_err() {
        parent::send_gap("the tracer failed on a call; this is a bug, please report it");
    }
    IS_IN_TRACER.set(was_in_tracer);
}

/// CUPTI then shuts itself down.
unsafe fn on_fatal_error(data: Option<&StateData>) {
    // SAFETY: the message is null or a C string.
    let cause = data.map(|data| match unsafe { text_at(data.message) } {
        Some(message) => {
            format!(" with error {}: {}", data.result, message.trim_end_matches(['.', '\n']))
        }
        None => format!(" with error {}", data.result),
    });
    parent::send_gap(&format!("CUPTI gave up{}", cause.unwrap_or_default()));
}

unsafe fn on_call(domain: u32, id: u32, data: &ApiData) {
    let is_runtime = domain == RUNTIME_API;
    let watched = WATCHED.get().and_then(|all| all[usize::from(is_runtime)].get(id as usize));
    let Some(Some((name, call, role))) = watched else { return };
    if data.site == API_ENTER {
        if is_runtime {
            record::enter_runtime(name);
        } else {
            record::enter_driver(*call);
        }
        return;
    }
    // SAFETY: on exit, `result` points at the status and `params` at this call's arguments.
    let (status, params) = unsafe { (data.result.as_ref(), Params::new(data.params)) };
    let (status, context, symbol) = (status.copied().unwrap_or(0), data.context, data.symbol_name);
    let ended = record::Ended { name, call: *call, role: *role, params, status, context, symbol };
    if is_runtime { record::leave_runtime(&ended) } else { record::leave_driver(&ended) }
}

unsafe fn on_resource(id: u32, data: &ResourceData) {
    match id {
        // SAFETY: for this event the descriptor is a module's, and its image has that size.
        MODULE_LOADED => unsafe {
            if let Some(module) = data.module.as_ref().filter(|module| !module.cubin.is_null()) {
                images::loaded(std::slice::from_raw_parts(module.cubin, module.bytes));
            }
        },
        MODULE_UNLOADED => kernels::forget_handles(),
        CONTEXT_DESTROYED => {
            kernels::forget_handles();
            record::context_destroyed(data.context);
        }
        _ => {}
    }
}
