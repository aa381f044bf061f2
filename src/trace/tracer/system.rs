//! The C library, and this process's own memory.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

const RTLD_LAZY: c_int = 1;
const PT_LOAD: u32 = 1;

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    physical_address: u64,
    file_bytes: u64,
    memory_bytes: u64,
    alignment: u64,
}

#[repr(C)]
struct LoadedObject {
    bias: u64,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

type Visitor = unsafe extern "C" fn(*const LoadedObject, usize, *mut c_void) -> c_int;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dl_iterate_phdr(visit: Visitor, data: *mut c_void) -> c_int;
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy)]
pub struct Library(usize);

impl Library {
    /// Whatever the program has loaded for all to see.
    pub const GLOBAL: Self = Self(0);

    pub fn open(name: &str) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name is a C string.
        let handle = unsafe { dlopen(name.as_ptr(), RTLD_LAZY) };
        (!handle.is_null()).then_some(Self(handle as usize))
    }

    /// # Safety
    /// `F` must be the function pointer type of the symbol.
    pub unsafe fn function<F>(self, name: &CStr) -> Option<F> {
        unsafe {
            let address = dlsym(self.0 as *mut c_void, name.as_ptr());
            (!address.is_null()).then(|| std::mem::transmute_copy(&address))
        }
    }
}

/// An executable or shared library in memory.
pub struct Mapped {
    /// Empty for the executable.
    pub path: String,
    /// What was added to the addresses in its file.
    pub bias: u64,
    pub end: u64,
}

pub fn mapped_objects() -> Vec<Mapped> {
    unsafe extern "C" fn visit(object: *const LoadedObject, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader describes one object, and `all` is the vector below.
        unsafe {
            let object = &*object;
            let segments = std::slice::from_raw_parts(object.segments, object.segment_count.into());
            let loaded = segments.iter().filter(|segment| segment.kind == PT_LOAD);
            let size = loaded.map(|segment| segment.address + segment.memory_bytes).max();
            (*all.cast::<Vec<Mapped>>()).push(Mapped {
                path: text_at(object.name).unwrap_or_default(),
                bias: object.bias,
                end: object.bias.wrapping_add(size.unwrap_or(0)),
            });
        }
        0
    }
    let mut all = Vec::new();
    // SAFETY: `visit` only pushes to `all`.
    unsafe { dl_iterate_phdr(visit, (&raw mut all).cast()) };
    all
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn text_at(text: *const c_char) -> Option<String> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Up to `count` bytes at an address that need not be valid.
pub fn peek(address: u64, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    let read = File::open("/proc/self/mem").and_then(|memory| memory.read_at(&mut bytes, address));
    bytes.truncate(read.unwrap_or(0));
    bytes
}

/// What the operating system has at each address, for those that CUDA does not know.
pub struct Regions(Vec<(Range<u64>, &'static str)>);

impl Regions {
    pub fn read() -> Self {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let marker = 0_u8;
        let this_stack = (&raw const marker) as u64;
        let region = |line: &str| {
            let mut fields =
                line.split(['-', ' ']).map(|field| u64::from_str_radix(field, 16).ok());
            let range = fields.next()??..fields.next()??;
            let kind = if line.contains(" ---") {
                "reserved"
            } else if line.ends_with("[stack]") || range.contains(&this_stack) {
                "stack"
            } else {
                "host"
            };
            Some((range, kind))
        };
        Self(String::from_utf8_lossy(&maps).lines().filter_map(region).collect())
    }

    /// A GPU can reach these.
    pub fn exempt(&mut self, ranges: Vec<Range<u64>>) {
        self.0.splice(..0, ranges.into_iter().map(|range| (range, "pinned")));
    }

    pub fn at(&self, address: u64) -> &'static str {
        let other = if self.0.is_empty() { "unknown" } else { "unmapped" };
        self.0.iter().find(|it| it.0.contains(&address)).map_or(other, |it| it.1)
    }
}
