//! An H100 as far as the tests look. What a kernel does is decided by its name.

use std::ffi::{CStr, CString, c_char, c_void};
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

const MEMORY: u64 = 80 << 30;
const DRIVER: u32 = 1;
const RUNTIME: u32 = 2;
const STATE: u32 = 6;
/// By number, which the driver and the runtime share here.
const CALLBACKS: [&CStr; 11] = [
    c"cuLaunchKernel",
    c"cuMemAlloc_v2",
    c"cuMemFree_v2",
    c"cuCtxGetCurrent",
    c"cuStreamQuery",
    c"cuModuleGetFunction",
    c"cuGraphInstantiateWithParams",
    c"cuCtxPushCurrent_v2",
    c"cuPointerGetAttribute",
    c"cudaEventQuery_v3020",
    c"cudaGetLastError_v3020",
];

type Callback = unsafe extern "C" fn(usize, u32, u32, *const [u64; 6]);

static SUBSCRIBER: OnceLock<Callback> = OnceLock::new();
/// A bit for each callback, and the last for fatal errors.
static ENABLED: AtomicU64 = AtomicU64::new(0);
static TAKEN: AtomicU64 = AtomicU64::new(0);
static RESERVED: AtomicU64 = AtomicU64::new(0);
static FREED: AtomicU64 = AtomicU64::new(0);
static RUNNING: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn() -> i32>;
}

macro_rules! export {
    ($(fn $name:ident($($parameter:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 { unsafe { $body } }
    )*};
}

unsafe fn answer<T>(out: *mut T, value: T) -> u32 {
    unsafe { out.write(value) };
    0
}

/// A function's handle is the address of its name.
fn name_of(function: u64) -> &'static str {
    if function == 0 {
        ""
    } else {
        unsafe { CStr::from_ptr(function as *const c_char) }.to_str().unwrap()
    }
}

fn frame_of(function: u64) -> u64 {
    name_of(function).split('_').find_map(|part| part.parse().ok()).unwrap_or(0)
}

fn free_bytes() -> u64 {
    MEMORY - TAKEN.load(SeqCst) - RESERVED.load(SeqCst)
}

fn domain_of(id: u32) -> u32 {
    if CALLBACKS[id as usize].to_bytes().starts_with(b"cuda") { RUNTIME } else { DRIVER }
}

fn bit(domain: u32, id: u32) -> u64 {
    match domain {
        DRIVER | RUNTIME => 1 << id,
        STATE => 1 << 63,
        _ => 0,
    }
}

fn notify(domain: u32, id: u32, data: [u64; 6]) {
    if ENABLED.load(SeqCst) & bit(domain, id) != 0 {
        SUBSCRIBER.get().inspect(|callback| unsafe { callback(0, domain, id, &data) });
    }
}

/// Tells the subscriber that a call has ended.
fn ended(id: u32, params: &[u64], status: u32, symbol: u64) -> u32 {
    notify(
        domain_of(id),
        id,
        [1, 0, params.as_ptr() as u64, (&raw const status) as u64, symbol, 1],
    );
    status
}

/// Acts as if the call whose callback starts with `name` had returned `status`.
fn pretend(name: &CStr, status: u32) -> u32 {
    let is_meant = |callback: &&CStr| callback.to_bytes().starts_with(name.to_bytes());
    let id = CALLBACKS.iter().position(is_meant).unwrap() as u32;
    notify(domain_of(id), id, [0; 6]);
    if name == c"cudaEventQuery" {
        pretend(c"cuStreamQuery", status);
    }
    ended(id, &[0, 0, c"absent".as_ptr() as u64], status, 0)
}

fn launch(function: u64, depth: u32) -> u32 {
    let reservation = frame_of(function).saturating_sub(1024) * 132 * 2048;
    let more = reservation.saturating_sub(RESERVED.load(SeqCst));
    match name_of(function) {
        _ if depth > 64 => 1,
        _ if more > free_bytes() => 2,
        "unsupported" => 801,
        _ => {
            RESERVED.fetch_add(more, SeqCst);
            RUNNING.store(function, SeqCst);
            0
        }
    }
}

fn start() -> u32 {
    let log = std::env::var("MOCK_CUDA_LOG").unwrap();
    let mut log = std::fs::File::options().create(true).append(true).open(log).unwrap();
    log.write_all(format!("{}\n", std::process::id()).as_bytes()).unwrap();
    if let Ok(path) = std::env::var("CUDA_INJECTION64_PATH") {
        let path = CString::new(path).unwrap();
        unsafe { dlsym(dlopen(path.as_ptr(), 1), c"InitializeInjection".as_ptr()).unwrap()() };
    }
    if std::env::var_os("MOCK_CUDA_NO_GPU").is_some() { 100 } else { 0 }
}

fn finish() -> u32 {
    match name_of(RUNNING.load(SeqCst)) {
        "faults" => return 700,
        "crashes" => std::process::abort(),
        "prints" => print!("a kernel's own output, with no end of line"),
        "hangs" => {
            std::fs::write("hanging", "").unwrap();
            std::thread::sleep(std::time::Duration::from_secs(100));
        }
        _ => {}
    }
    0
}

export! {
    fn cuInit(_: u32) { start() }
    fn cuDriverGetVersion(out: *mut u32) { answer(out, 13_000) }
    fn cuDeviceGetCount(out: *mut u32) { answer(out, 1) }
    fn cuDeviceGet(out: *mut u32) { answer(out, 0) }
    fn cuCtxGetDevice(out: *mut u32) { answer(out, 0) }
    fn cuDevicePrimaryCtxRetain(out: *mut u64) { answer(out, 1) }
    fn cuCtxSetCurrent() { 0 }
    fn cuCtxGetCurrent(out: *mut u64) { ended(3, &[], answer(out, 1), 0) }
    fn cuPointerGetAttribute() { ended(8, &[], 201, 0) }
    fn cuCtxSynchronize() { finish() }
    fn cuDeviceGetName(out: *mut [u8; 9]) { answer(out, *b"Mock GPU\0") }
    fn cuDeviceTotalMem_v2(out: *mut u64) { answer(out, MEMORY) }
    fn cuDeviceGetAttribute(out: *mut u32, which: u32) {
        answer(out, match which { 12 => 65_536, 16 => 132, 39 => 2048, 75 => 9, 97 => 232_448, _ => 0 })
    }
    fn cuMemGetInfo_v2(free: *mut u64, total: *mut u64) {
        answer(free, free_bytes()) | answer(total, MEMORY)
    }
    fn cuCtxSetLimit() {
        RESERVED.store(0, SeqCst);
        0
    }
    fn cuMemAlloc_v2(out: *mut u64, bytes: u64) {
        let status = if bytes > free_bytes() { 2 } else { answer(out, (1 << 40) + TAKEN.fetch_add(bytes, SeqCst)) };
        ended(1, &[out as u64, bytes], status, 0)
    }
    fn cuMemFree_v2(address: u64) {
        ended(2, &[address], u32::from(FREED.swap(address, SeqCst) == address), 0)
    }
    fn cuMemsetD32_v2() { 0 }
    fn cuModuleLoadDataEx(out: *mut u64, image: *const c_char, _: u32, _: u64, values: *const *mut [u8; 9]) {
        let is_foreign = CStr::from_ptr(image).to_string_lossy().contains(".target sm_100");
        if is_foreign { answer(*values, *b"the log.\0") + 218 } else { answer(out, 1) }
    }
    fn cuModuleUnload() { 0 }
    fn cuModuleGetFunction(out: *mut *mut c_char, _: u64, name: *const c_char) {
        answer(out, CStr::from_ptr(name).to_owned().into_raw())
    }
    fn cuFuncGetAttribute(out: *mut u32, which: u32, function: u64) {
        let registers = if name_of(function) == "hungry" { 200 } else { 16 };
        answer(out, match which { 0 => 1024, 3 => frame_of(function) as u32, 4 => registers, 8 => 49_152, _ => 0 })
    }
    fn cuLaunchKernel(function: u64, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32) {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let status = if name_of(function) == "hungry" && bx > 256 { 701 } else { launch(function, bz) };
        ended(0, &[function, pair(gx, gy), pair(gz, bx), pair(by, bz), 0, 0, 0, 0], status, function)
    }
    fn cuptiSubscribe(_: u64, callback: Callback) {
        if std::env::var_os("MOCK_CUDA_PROFILER").is_some() { 39 } else { u32::from(SUBSCRIBER.set(callback).is_err()) }
    }
    fn cuptiEnableCallback(_: u32, _: u64, domain: u32, id: u32) {
        if domain == RUNTIME && std::env::var_os("MOCK_CUDA_DRIVER_CALLS_ONLY").is_some() { return 1 }
        ENABLED.fetch_or(bit(domain, id), SeqCst);
        0
    }
    fn cuptiGetCallbackName(domain: u32, id: u32, out: *mut *const c_char) {
        match CALLBACKS.get(id as usize) {
            Some(name) if domain == domain_of(id) => answer(out, name.as_ptr()),
            _ => 1,
        }
    }
    fn cuptiFinalize() {
        ENABLED.store(0, SeqCst);
        0
    }
    fn mock_give_up() {
        notify(STATE, 1, [8, c"out of memory".as_ptr() as u64, 0, 0, 0, 0]);
        cuptiFinalize()
    }
    fn mock_pretend(name: *const c_char, status: u32) { pretend(CStr::from_ptr(name), status) }
}
