//! The private folder of a run: the tracer, its socket, and what the processes leave there.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::trace::event::Event;
use crate::trace::images::Store;

pub const TRACER_NAME: &str = "libptxlint_tracer.so";
const TRACER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libptxlint_tracer.so"));

pub struct Folder {
    folder: TempDir,
    kept: RefCell<BTreeSet<(u32, u64)>>,
}

impl Folder {
    /// Tries other places if the usual one forbids code, or is too long a path for a socket.
    pub fn create() -> Result<(Self, UnixListener), String> {
        let usual = std::env::temp_dir();
        let others =
            ["XDG_RUNTIME_DIR", "HOME"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
        let mut others = ["/tmp".into(), "/var/tmp".into()].into_iter().chain(others);
        Self::create_in(&usual).or_else(|error| {
            others.find_map(|place| Self::create_in(&place).ok()).ok_or(format!(
                "cannot unpack the tracer in `{}`: {error}; set TMPDIR to a folder that allows code",
                usual.display()
            ))
        })
    }

    fn create_in(place: &Path) -> io::Result<(Self, UnixListener)> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("ptxlint-").permissions(private).tempdir_in(place)?;
        let tracer = folder.path().join(TRACER_NAME);
        fs::write(&tracer, TRACER)?;
        #[allow(unsafe_code, reason = "mapping is the test of whether it can be loaded")]
        // SAFETY: the file is private, and the mapping is dropped unread.
        unsafe {
            memmap2::MmapOptions::new().map_exec(&fs::File::open(tracer)?)?
        };
        let listener = UnixListener::bind(folder.path().join("socket"))?;
        listener.set_nonblocking(true)?;
        Ok((Self { folder, kept: RefCell::default() }, listener))
    }

    pub fn variables(&self) -> [(&str, PathBuf); 2] {
        let path = self.folder.path();
        [("CUDA_INJECTION64_PATH", path.join(TRACER_NAME)), ("PTXLINT_TRACE_FOLDER", path.into())]
    }

    pub fn counters(&self, pid: u32) -> Event {
        let bytes =
            fs::read(self.folder.path().join(format!("{pid}.counters"))).unwrap_or_default();
        let mut counts = bytes.as_chunks().0.iter().map(|&count| u64::from_ne_bytes(count));
        let unsent_failures = counts.next().unwrap_or(0);
        Event::End {
            launches: (1..).zip(counts).filter(|&(_, count)| count > 0).collect(),
            unsent_failures,
        }
    }

    /// The process's images that findings may rest on.
    pub fn take_kept(&self, pid: u32) -> Vec<u64> {
        let mut kept = self.kept.borrow_mut();
        kept.extract_if(.., |&(owner, _)| owner == pid).map(|(_, image)| image).collect()
    }

    /// Removes what a process left, so that a run of many does not fill the disk.
    pub fn clear(&self, pid: u32) {
        let pid = pid.to_string();
        for entry in fs::read_dir(self.folder.path()).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().split(['-', '.']).next() == Some(&pid) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }
}

impl Store for Folder {
    fn read(&self, pid: u32, image: u64) -> Option<Vec<u8>> {
        fs::read(self.folder.path().join(format!("{pid}-{image}.image"))).ok()
    }

    fn keep(&self, pid: u32, image: u64) {
        self.kept.borrow_mut().insert((pid, image));
    }
}
