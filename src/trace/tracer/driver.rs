//! Questions to the driver, none of which changes what the program will see.

use std::ffi::{CStr, c_char, c_int};
use std::sync::{Mutex, OnceLock};

use super::parent::{self, Object, Quoted};
use super::system::{self, Library, locked, text_at};

const SM_COUNT: u64 = 16;
const CAPABILITY_MAJOR: u64 = 75;
const CAPABILITY_MINOR: u64 = 76;
const POINTER_MEMORY_TYPE: u64 = 2;
const POINTER_IS_MANAGED: u64 = 8;
const POINTER_RANGE_START: u64 = 11;
const POINTER_RANGE_SIZE: u64 = 12;
const MEMORY_TYPE_HOST: u32 = 1;
const LIMIT_STACK: u64 = 0;
const FUNCTION_REGISTERS: u64 = 4;

/// `CUfunction_attribute`, under the names that the parent reads.
const FUNCTION_ATTRIBUTES: [(&str, u64); 9] = [
    ("max_threads", 0),
    ("shared_bytes", 1),
    ("local_bytes", 3),
    ("registers", FUNCTION_REGISTERS),
    ("max_dynamic_shared", 8),
    ("cluster_x", 11),
    ("cluster_y", 12),
    ("cluster_z", 13),
    ("large_cluster", 14),
];

/// Calls `name(&mut answer, first, second)`, which is the shape of all these questions. Integers
/// and pointers travel in the same registers, and a callee ignores those that it does not take.
fn ask<T>(name: &CStr, mut answer: T, first: u64, second: u64) -> Option<T> {
    static DRIVER: OnceLock<Option<Library>> = OnceLock::new();
    let driver = (*DRIVER.get_or_init(|| Library::open("libcuda.so.1")))?;
    // SAFETY: each caller gives the type that its function writes.
    unsafe {
        let function: unsafe extern "C" fn(*mut T, u64, u64) -> c_int = driver.function(name)?;
        (function(&raw mut answer, first, second) == 0).then_some(answer)
    }
}

/// The current GPU, which is described to the parent the first time.
pub fn device() -> Option<u32> {
    static DESCRIBED: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    let device = ask(c"cuCtxGetDevice", 0_u32, 0, 0)?;
    if locked(&DESCRIBED).contains(&device) {
        return Some(device);
    }
    let attribute = |which| ask(c"cuDeviceGetAttribute", 0_u32, which, device.into());
    let name = ask(c"cuDeviceGetName", [0_u8; 256], 255, device.into())?;
    parent::send(
        Object::event("device")
            .value("index", device)
            .text("name", &CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy())
            .value("arch", attribute(CAPABILITY_MAJOR)? * 10 + attribute(CAPABILITY_MINOR)?)
            .value("sms", attribute(SM_COUNT)?)
            .value("memory_bytes", ask(c"cuDeviceTotalMem_v2", 0_u64, device.into(), 0)?)
            .value("cuda", ask(c"cuDriverGetVersion", 0_u32, 0, 0)?),
    );
    locked(&DESCRIBED).push(device);
    Some(device)
}

/// It only reads a variable of the thread.
pub const HARMLESS_CALL: &CStr = c"cuCtxGetCurrent";

/// `false` once the driver has shut down.
pub fn make_harmless_call() -> bool {
    ask(HARMLESS_CALL, 0_u64, 0, 0).is_some()
}

pub fn free_bytes() -> Option<u64> {
    let mut total = 0_u64;
    ask(c"cuMemGetInfo_v2", 0_u64, (&raw mut total) as u64, 0)
}

pub fn stack_limit() -> Option<u64> {
    ask(c"cuCtxGetLimit", 0_u64, LIMIT_STACK, 0)
}

/// The name and attributes of a `CUfunction`, or of the `CUkernel` that a runtime passes for one.
pub fn kernel(handle: u64, symbol: Option<String>) -> Object {
    let attribute = |function, which| ask(c"cuFuncGetAttribute", 0_u32, which, function);
    let function = match attribute(handle, FUNCTION_REGISTERS) {
        Some(_) => Some(handle),
        None => ask(c"cuKernelGetFunction", 0_u64, handle, 0),
    };
    let name = symbol.or_else(|| {
        let name = ask(c"cuFuncGetName", std::ptr::null::<c_char>(), function?, 0)?;
        // SAFETY: the driver gave a C string.
        unsafe { text_at(name) }
    });
    let named = Object::default().optional("name", name.map(Quoted));
    FUNCTION_ATTRIBUTES.into_iter().fold(named, |object, (key, which)| {
        object.optional(key, function.and_then(|function| attribute(function, which)))
    })
}

/// What lies at an address: one of CUDA's allocations, or else what the system has there.
pub fn pointer(address: u64) -> Object {
    let object = Object::default().value("address", address);
    let narrow = |which| ask(c"cuPointerGetAttribute", 0_u32, which, address);
    let wide = |which| ask(c"cuPointerGetAttribute", 0_u64, which, address);
    let region = match (narrow(POINTER_MEMORY_TYPE), narrow(POINTER_IS_MANAGED)) {
        (None, _) => return object.text("region", system::region(address)),
        (_, Some(1..)) => "managed",
        (Some(MEMORY_TYPE_HOST), _) => "pinned",
        _ => "device",
    };
    object
        .text("region", region)
        .optional("start", wide(POINTER_RANGE_START))
        .optional("bytes", wide(POINTER_RANGE_SIZE))
}
