//! The ways to `ptxlint run`: a socket for events, and its folder for images and counters.
//! All three keep what was written if the program crashes.

use std::ffi::{c_int, c_void};
use std::fmt::{self, Display, Write};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use super::system::locked;

/// Counter 0 is of failures that were not sent; each of the others counts a kernel's launches.
pub const COUNTERS: usize = 1 << 17;

const MSG_NOSIGNAL: c_int = 0x4000;
const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;

unsafe extern "C" {
    #[link_name = "send"]
    fn send_bytes(socket: c_int, bytes: *const c_void, count: usize, flags: c_int) -> isize;
    fn mmap(
        at: *mut c_void,
        len: usize,
        rights: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> *mut c_void;
}

struct Parent {
    socket: Mutex<UnixStream>,
    folder: PathBuf,
    pid: u32,
    counters: &'static [AtomicU64],
}

static PARENT: OnceLock<Parent> = OnceLock::new();

pub fn connect() -> Option<()> {
    let folder = PathBuf::from(std::env::var_os("PTXLINT_TRACE_FOLDER")?);
    let socket = Mutex::new(UnixStream::connect(folder.join("socket")).ok()?);
    let pid = std::process::id();
    let counters = map_counters(folder.join(format!("{pid}.counters"))).unwrap_or_default();
    PARENT.set(Parent { socket, folder, pid, counters }).ok()
}

fn map_counters(path: PathBuf) -> Option<&'static [AtomicU64]> {
    let file =
        File::options().read(true).write(true).create(true).truncate(true).open(path).ok()?;
    let bytes = COUNTERS * size_of::<AtomicU64>();
    file.set_len(bytes as u64).ok()?;
    // SAFETY: the file has that size, and the mapping is never taken away.
    unsafe {
        let start =
            mmap(std::ptr::null_mut(), bytes, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0);
        (start as isize != -1).then(|| std::slice::from_raw_parts(start.cast(), COUNTERS))
    }
}

pub fn count(counter: usize) {
    if let Some(counter) = PARENT.get().and_then(|parent| parent.counters.get(counter)) {
        counter.fetch_add(1, Ordering::Relaxed);
    }
}

pub fn store_image(id: u64, bytes: &[u8]) -> Option<()> {
    let parent = PARENT.get()?;
    std::fs::write(parent.folder.join(format!("{}-{id}.image", parent.pid)), bytes).ok()
}

/// A forked child shares the socket, and cannot use CUDA.
pub fn is_connected() -> bool {
    PARENT.get().is_some_and(|parent| parent.pid == std::process::id())
}

/// Says that some calls went unseen. Only the first reason is sent.
pub fn send_gap(reason: &str) {
    static IS_SENT: AtomicBool = AtomicBool::new(false);
    if !IS_SENT.swap(true, Ordering::Relaxed) {
        send(Object::event("gap").text("reason", reason));
    }
}

/// A parent that has gone is no reason to disturb the program.
pub fn send(event: Object) {
    let Some(parent) = PARENT.get() else { return };
    if !is_connected() {
        return;
    }
    let line = format!("{event}\n");
    let mut rest = line.as_bytes();
    let socket = locked(&parent.socket);
    while !rest.is_empty() {
        // SAFETY: `rest` is that many bytes.
        let sent = unsafe {
            send_bytes(socket.as_raw_fd(), rest.as_ptr().cast(), rest.len(), MSG_NOSIGNAL)
        };
        match usize::try_from(sent) {
            Ok(sent) => rest = &rest[sent..],
            Err(_) if std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted => {
            }
            Err(_) => return,
        }
    }
}

/// A JSON object that is being written.
#[derive(Default)]
pub struct Object(String);

impl Object {
    pub fn event(name: &str) -> Self {
        Self::default().text("event", name)
    }

    pub fn operation(name: &str) -> Self {
        Self::default().text("kind", name)
    }

    /// Adds a number, a Boolean or another object.
    pub fn value(mut self, key: &str, value: impl Display) -> Self {
        let comma = if self.0.is_empty() { "" } else { "," };
        let _ = write!(self.0, "{comma}\"{key}\":{value}");
        self
    }

    pub fn optional(self, key: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.value(key, value),
            None => self,
        }
    }

    pub fn numbers(self, key: &str, numbers: &[impl fmt::Debug]) -> Self {
        self.value(key, format_args!("{numbers:?}"))
    }

    pub fn text(self, key: &str, text: &str) -> Self {
        self.value(key, Quoted(text))
    }
}

impl Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", self.0)
    }
}

pub struct Quoted<T>(pub T);

impl<T: AsRef<str>> Display for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for character in self.0.as_ref().chars() {
            match character {
                '"' | '\\' | ..' ' => write!(f, "\\u{:04x}", u32::from(character))?,
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_as_json() {
        let text = "a \"b\"\\\n\u{1b}é";
        let object =
            Object::event("e").text("t", text).numbers("n", &[1, 2]).optional("o", None::<u8>);
        let read: serde_json::Value = serde_json::from_str(&object.to_string()).unwrap();
        assert_eq!(read, serde_json::json!({"event": "e", "t": text, "n": [1, 2]}));
    }
}
