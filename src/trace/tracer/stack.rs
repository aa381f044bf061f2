//! Where the program is: its return addresses, and its line of Python if it has one.

use std::collections::BTreeSet;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Mutex;

use super::parent::{self, Object};
use super::system::{Library, locked, mapped_objects};

const MAX_FRAMES: usize = 48;
const MAX_TRACEBACK_BYTES: u64 = 1 << 14;
const MFD_CLOEXEC: c_uint = 1;

unsafe extern "C" {
    fn backtrace(frames: *mut *mut c_void, count: c_int) -> c_int;
    fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
}

pub struct Site {
    pub addresses: Vec<u64>,
    pub python: Option<String>,
}

impl Site {
    pub fn here() -> Self {
        Self { addresses: return_addresses(), python: python_traceback() }
    }
}

pub fn return_addresses() -> Vec<u64> {
    let mut frames = [std::ptr::null_mut(); MAX_FRAMES];
    // SAFETY: there is room for that many.
    let count = unsafe { backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int) };
    frames.iter().take(count as usize).map(|&frame| frame as u64).collect()
}

/// Tells the parent which files hold these addresses, unless it knows.
pub fn describe_objects(addresses: &[u64]) {
    static DESCRIBED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    let mut new = addresses.to_vec();
    let described = locked(&DESCRIBED);
    new.retain(|address| !described.contains(address));
    drop(described);
    if new.is_empty() {
        return;
    }
    for object in mapped_objects() {
        if new.iter().any(|address| (object.bias..object.end).contains(address)) {
            let path = if object.path.is_empty() { "/proc/self/exe" } else { &object.path };
            let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
            parent::send(
                Object::event("object")
                    .text("path", &path.to_string_lossy())
                    .value("bias", object.bias)
                    .value("end", object.end),
            );
        }
    }
    locked(&DESCRIBED).extend(new);
}

/// This thread's Python frames as `faulthandler` prints them. That takes no interpreter lock,
/// which another thread might hold while it waits for this one.
pub fn python_traceback() -> Option<String> {
    type ThreadState = unsafe extern "C" fn() -> *mut c_void;
    type Dump = unsafe extern "C" fn(c_int, *mut c_void);
    // SAFETY: these are CPython's signatures, and a thread's frames stay put while it is in C.
    let mut file = unsafe {
        let this_thread: ThreadState =
            Library::GLOBAL.function(c"PyGILState_GetThisThreadState")?;
        let names = [c"PyUnstable_DumpTraceback", c"_Py_DumpTraceback"];
        let dump: Dump = names.into_iter().find_map(|name| Library::GLOBAL.function(name))?;
        let state = Some(this_thread()).filter(|state| !state.is_null())?;
        let descriptor = Some(memfd_create(c"traceback".as_ptr(), MFD_CLOEXEC));
        let file = File::from_raw_fd(descriptor.filter(|&descriptor| descriptor >= 0)?);
        dump(file.as_raw_fd(), state);
        file
    };
    let mut text = String::new();
    file.rewind().ok()?;
    file.take(MAX_TRACEBACK_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}
