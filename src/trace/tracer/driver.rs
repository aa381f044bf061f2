//! Questions to the driver, none of which changes what the program will see.

use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use super::calls::INVALID_VALUE;
use super::parent::{self, Object, Quoted};
use super::system::{self, Library, locked, text_at};

const SM_COUNT: u64 = 16;
const PAGEABLE_ACCESS: u64 = 88;
const MAX_PARAMETERS: u64 = 4096;
const MAX_REGISTERED: usize = 4096;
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

/// Integers and pointers travel in the same registers, and a callee ignores those that it does not
/// take. `None` if the driver lacks the function.
///
/// # Safety
/// Each pointer among the arguments must lead to what the function writes there.
unsafe fn call(name: &CStr, [a, b, c, d]: [u64; 4]) -> Option<c_int> {
    static DRIVER: OnceLock<Option<Library>> = OnceLock::new();
    let driver = (*DRIVER.get_or_init(|| Library::open("libcuda.so.1")))?;
    unsafe {
        let function: unsafe extern "C" fn(u64, u64, u64, u64) -> c_int = driver.function(name)?;
        Some(function(a, b, c, d))
    }
}

/// Calls `name(&mut answer, first, second)`, which is the shape of most questions.
fn ask<T>(name: &CStr, mut answer: T, first: u64, second: u64) -> Option<T> {
    // SAFETY: each caller gives the type that its function writes.
    (unsafe { call(name, [(&raw mut answer) as u64, first, second, 0]) }? == 0).then_some(answer)
}

/// Calls `name(handle, &mut answer)`.
fn ask_of<T>(name: &CStr, handle: u64, mut answer: T) -> Option<T> {
    // SAFETY: as for `ask`.
    (unsafe { call(name, [handle, (&raw mut answer) as u64, 0, 0]) }? == 0).then_some(answer)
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
            .value("reaches_pageable", attribute(PAGEABLE_ACCESS)? != 0)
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

/// The `CUfunction` itself, or that of the `CUkernel` that a runtime passes for one.
fn function(handle: u64) -> Option<u64> {
    match ask(c"cuFuncGetAttribute", 0_u32, FUNCTION_REGISTERS, handle) {
        Some(_) => Some(handle),
        None => ask(c"cuKernelGetFunction", 0_u64, handle, 0),
    }
}

/// The offset and size of each. Drivers before CUDA 12.4 do not tell.
pub fn parameters(handle: u64) -> Option<Vec<(usize, usize)>> {
    let (function, mut all) = (function(handle)?, Vec::new());
    for index in 0..MAX_PARAMETERS {
        let (mut offset, mut size) = (0_usize, 0_usize);
        // SAFETY: it writes two sizes.
        match unsafe {
            call(
                c"cuFuncGetParamInfo",
                [function, index, (&raw mut offset) as u64, (&raw mut size) as u64],
            )
        }? {
            0 => all.push((offset, size)),
            INVALID_VALUE => return Some(all),
            _ => break,
        }
    }
    None
}

/// The handle of a kernel's module or library.
pub fn owner(handle: u64) -> Option<u64> {
    let name = if function(handle)? == handle { c"cuFuncGetModule" } else { c"cuKernelGetLibrary" };
    ask(name, 0_u64, handle, 0)
}

pub fn is_capturing(stream: u64) -> bool {
    // A null stream may stand for the thread's own.
    ask_of(c"cuStreamIsCapturing_ptsz", stream, 0_u32).is_some_and(|status| status != 0)
}

/// Each node of a graph with its type, unless it has more than `most`.
pub fn nodes(graph: u64, most: usize) -> Option<Vec<(u64, u32)>> {
    let (mut nodes, mut count) = (vec![0_u64; most + 1], most + 1);
    // SAFETY: it writes at most `count` handles, and then how many it wrote.
    let status = unsafe {
        call(c"cuGraphGetNodes", [graph, nodes.as_mut_ptr() as u64, (&raw mut count) as u64, 0])
    }?;
    if status != 0 || count > most {
        return None;
    }
    nodes[..count]
        .iter()
        .map(|&node| Some((node, ask_of(c"cuGraphNodeGetType", node, 0_u32)?)))
        .collect()
}

/// Its `CUDA_KERNEL_NODE_PARAMS`, with room to spare.
pub fn kernel_node(node: u64) -> Option<[u64; 16]> {
    ask_of(c"cuGraphKernelNodeGetParams_v2", node, [0_u64; 16])
}

/// Waits for all of the context's work, and gives the status.
pub fn synchronize() -> c_int {
    // SAFETY: it takes no argument.
    unsafe { call(c"cuCtxSynchronize", [0; 4]) }.unwrap_or(0)
}

static REGISTERED: Mutex<Vec<Range<u64>>> = Mutex::new(Vec::new());

pub fn note_registered(start: u64, bytes: u64) {
    let mut all = locked(&REGISTERED);
    let is_full = all.len() >= MAX_REGISTERED;
    if is_full {
        all.clear();
    }
    all.push(if is_full { 0..u64::MAX } else { start..start.saturating_add(bytes) });
}

/// The host memory that has ever been registered with the driver.
pub fn registered() -> Vec<Range<u64>> {
    locked(&REGISTERED).clone()
}

/// A kernel's name and attributes.
pub fn kernel(handle: u64, symbol: Option<String>) -> Object {
    let attribute = |function, which| ask(c"cuFuncGetAttribute", 0_u32, which, function);
    let function = function(handle);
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

pub fn is_pinned(address: u64) -> bool {
    let attribute = |which| ask(c"cuPointerGetAttribute", 0_u32, which, address);
    attribute(POINTER_MEMORY_TYPE) == Some(MEMORY_TYPE_HOST)
        && attribute(POINTER_IS_MANAGED) == Some(0)
}

/// What lies at an address: one of CUDA's allocations, or else what the system has there.
pub fn pointer(address: u64) -> Object {
    let object = Object::default().value("address", address);
    let narrow = |which| ask(c"cuPointerGetAttribute", 0_u32, which, address);
    let wide = |which| ask(c"cuPointerGetAttribute", 0_u64, which, address);
    let region = match (narrow(POINTER_MEMORY_TYPE), narrow(POINTER_IS_MANAGED)) {
        (None, _) => return object.text("region", system::Regions::read().at(address)),
        (_, Some(1..)) => "managed",
        (Some(MEMORY_TYPE_HOST), _) => "pinned",
        _ => "device",
    };
    object
        .text("region", region)
        .optional("start", wide(POINTER_RANGE_START))
        .optional("bytes", wide(POINTER_RANGE_SIZE))
}
