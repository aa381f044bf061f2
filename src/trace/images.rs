//! The device code that a process loaded, read only when a finding needs it.

use std::sync::Arc;

use memchr::memmem;
use rustc_hash::FxHashMap;

use crate::engine::{Facts, Reader};
use crate::model::Kernel;

/// Where the images of the traced processes are kept.
pub trait Store {
    fn read(&self, pid: u32, image: u64) -> Option<Vec<u8>>;

    /// Notes that a finding may rest on the image.
    fn keep(&self, _pid: u32, _image: u64) {}
}

/// How to get at one process's images.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub store: &'a dyn Store,
    pub pid: u32,
    pub reader: Reader<'a>,
}

impl Access<'_> {
    pub fn facts(self, image: u64, name: &Arc<str>) -> Option<Facts> {
        let bytes = self.store.read(self.pid, image)?;
        self.store.keep(self.pid, image);
        self.reader.read(name, &bytes).ok()
    }
}

#[derive(Default)]
pub struct Modules {
    unindexed: Vec<u64>,
    /// The latest module with code for each function.
    homes: FxHashMap<String, Home>,
    kernels: FxHashMap<u64, Vec<Kernel>>,
}

#[derive(Clone, Copy)]
struct Home {
    image: u64,
    calls_runtime: bool,
    /// No earlier module has a function of that name.
    is_only: bool,
}

impl Modules {
    pub fn add(&mut self, image: u64) {
        self.unindexed.push(image);
    }

    /// Whether the kernel's module names `malloc`, `free` or `printf`; `None` if it is not in view.
    pub fn may_call_runtime(&mut self, name: &str, access: Access) -> Option<bool> {
        self.home(name, access).map(|home| home.calls_runtime)
    }

    /// The image of the kernel's module, unless several have a function of that name.
    pub fn only_image(&mut self, name: &str, access: Access) -> Option<u64> {
        self.home(name, access).filter(|home| home.is_only).map(|home| home.image)
    }

    /// The kernel as `check` reads it from its cubin.
    pub fn kernel(&mut self, name: &str, program: &Arc<str>, access: Access) -> Option<Kernel> {
        let image = self.home(name, access)?.image;
        let kernels = self.kernels.entry(image).or_insert_with(|| {
            let images = access.facts(image, program).unwrap_or_default().images;
            images.into_iter().flat_map(|image| image.kernels).collect()
        });
        kernels.iter().find(|kernel| &*kernel.name == name).cloned()
    }

    fn home(&mut self, name: &str, access: Access) -> Option<Home> {
        for image in std::mem::take(&mut self.unindexed) {
            let bytes = access.store.read(access.pid, image).unwrap_or_default();
            let names = [&b"\0malloc\0"[..], b"\0free\0", b"\0vprintf\0"];
            let calls_runtime = names.iter().any(|name| memmem::find(&bytes, name).is_some());
            for name in function_names(&bytes) {
                let is_only =
                    self.homes.get(&name).is_none_or(|home| home.image == image && home.is_only);
                self.homes.insert(name, Home { image, calls_runtime, is_only });
            }
        }
        self.homes.get(name).copied()
    }
}

/// Each function of a cubin has a section named for it.
fn function_names(cubin: &[u8]) -> impl Iterator<Item = String> {
    const PREFIX: &[u8] = b"\0.text.";
    memmem::find_iter(cubin, PREFIX).filter_map(|start| {
        let rest = &cubin[start + PREFIX.len()..];
        String::from_utf8(rest[..memchr::memchr(0, rest)?].to_vec()).ok()
    })
}
