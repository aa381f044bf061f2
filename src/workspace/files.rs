//! The files that a run can see: those on disk, under the buffers that stand in for them.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::headers::Headers;
use super::load::load;
use super::quotable::Quotable;
use super::{Entry, STDIN_NAME};
use crate::engine::{Unread, sources};
use crate::source::{Include, SourceFile, Sources, decode, extension};
use crate::toolchain::RealPath;

/// Beside those of CUDA and C++, the extensions of files that are made to be included.
const INCLUDED_EXTENSIONS: [&str; 4] = ["ptx", "inc", "def", "cuinc"];

type Opened = Option<Arc<SourceFile<'static>>>;

/// Remembers each file that was opened by name (headers, sources shown in a diagnostic), so one
/// is made for each run.
pub struct Files {
    buffers: RwLock<FxHashMap<Arc<str>, Arc<SourceFile<'static>>>>,
    opened: RwLock<FxHashMap<Arc<str>, Opened>>,
    /// The inputs that were of a known kind, and the other files that the results rest on.
    used: RwLock<FxHashSet<PathBuf>>,
    quotable: Quotable,
    headers: Headers,
    /// What each directive has been found to mean, by its hash.
    included: RwLock<FxHashMap<u128, Opened>>,
    standings: RwLock<FxHashMap<Arc<str>, Standing>>,
    pub is_abandoned: Arc<AtomicBool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Quotable,
    /// Source code elsewhere, such as a library's header: analysed, but not quoted.
    Code,
    Private,
}

impl Default for Files {
    fn default() -> Self {
        Self::new(&[], &[])
    }
}

impl Files {
    /// For a run on the paths and with the include folders that the user gave.
    pub fn new(inputs: &[PathBuf], include_dirs: &[PathBuf]) -> Self {
        Self {
            buffers: RwLock::default(),
            opened: RwLock::default(),
            used: RwLock::default(),
            quotable: Quotable::new(inputs, include_dirs),
            headers: Headers::new(inputs),
            included: RwLock::default(),
            standings: RwLock::default(),
            is_abandoned: Arc::default(),
        }
    }

    pub fn mark_used(&self, path: &Path) {
        let path = if path == Path::new(STDIN_NAME) { Path::new("/dev/stdin") } else { path };
        self.used.write().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
    }

    /// Whether the run has read the file at `path`, under any name.
    pub fn has_read(&self, path: &Path) -> bool {
        let Ok(real) = path.real_path() else { return false };
        let used = self.used.read().unwrap_or_else(PoisonError::into_inner);
        let opened = self.opened.read().unwrap_or_else(PoisonError::into_inner);
        let opened =
            opened.iter().filter(|(_, file)| file.is_some()).map(|(name, _)| on_disk(name));
        let mut read = used.iter().cloned().chain(opened);
        read.any(|read| read.real_path().is_ok_and(|read| read == real))
    }

    /// Makes `file` stand in for whatever is on disk under its name.
    pub fn overlay(&self, file: Arc<SourceFile<'static>>) {
        let mut buffers = self.buffers.write().unwrap_or_else(PoisonError::into_inner);
        buffers.insert(file.name().clone(), file);
    }

    fn buffer(&self, name: &str) -> Opened {
        let buffers = self.buffers.read().unwrap_or_else(PoisonError::into_inner);
        // An editor's buffers have canonical names, and an `#include` may come by another way.
        let canonical = || buffers.get(&*Path::new(name).real_path().ok()?.to_string_lossy());
        if buffers.is_empty() { None } else { buffers.get(name).or_else(canonical).cloned() }
    }

    fn standing(&self, name: &str) -> Standing {
        if let Some(&known) =
            self.standings.read().unwrap_or_else(PoisonError::into_inner).get(name)
        {
            return known;
        }
        let path = on_disk(name);
        let standing = if self.buffer(name).is_some() || self.quotable.allows(&path) {
            Standing::Quotable
        } else if path.real_path().is_ok_and(|real| is_code(&real)) {
            Standing::Code
        } else {
            Standing::Private
        };
        self.standings
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.into(), standing);
        standing
    }

    /// Every name that was opened, whether or not there was such a file.
    pub fn opened_names(&self) -> Vec<Arc<str>> {
        self.opened.read().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
    }

    pub fn load(&self, entry: &Entry) -> Result<Vec<u8>, Unread> {
        if let Some(buffer) = self.buffer(&entry.name) {
            return Ok(buffer.text().as_bytes().to_vec());
        }
        let bytes = load(entry)?;
        // Standard input cannot be read again when a diagnostic shows its lines.
        if &*entry.name == STDIN_NAME && !crate::engine::binaries::is_binary(&bytes) {
            self.overlay(Arc::new(SourceFile::new(STDIN_NAME, decode(&bytes).into_owned())));
        }
        Ok(bytes)
    }
}

/// The path that a name stands for, in which `�` may have replaced bytes that are not UTF-8.
fn on_disk(name: &str) -> PathBuf {
    if !name.contains(char::REPLACEMENT_CHARACTER) {
        return name.into();
    }
    Path::new(name).iter().fold(PathBuf::new(), |folder, part| {
        let listed = Path::new(".").join(&folder).read_dir().into_iter().flatten().flatten();
        let mut names = listed.map(|entry| entry.file_name());
        let real = names.find(|real| *real.to_string_lossy() == *part);
        folder.join(real.as_deref().unwrap_or(part))
    })
}

fn is_code(path: &Path) -> bool {
    sources::has_source_extension(&path.to_string_lossy())
        || extension::is_among(path, &INCLUDED_EXTENSIONS)
}

impl Sources for Files {
    fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Ordering::Relaxed)
    }

    fn open(&self, name: &str) -> Opened {
        let file = self.inspect(name)?;
        // The words of an included file come back in names and messages.
        (self.standing(name) != Standing::Private).then_some(file)
    }

    fn include(&self, include: Include) -> Opened {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        include.hash(&mut hasher);
        let key = hasher.digest128();
        if let Some(known) = self.included.read().unwrap_or_else(PoisonError::into_inner).get(&key)
        {
            return known.clone();
        }
        let found =
            self.headers.candidates(include).find_map(|name| self.open(&name.to_string_lossy()));
        self.included.write().unwrap_or_else(PoisonError::into_inner).insert(key, found.clone());
        found
    }

    fn may_quote(&self, name: &str) -> bool {
        self.standing(name) == Standing::Quotable
    }

    fn inspect(&self, name: &str) -> Opened {
        if let Some(known) = self.opened.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return known.clone();
        }
        let entry = Entry { name: name.into(), ..Entry::new(&on_disk(name), false) };
        let file = self.buffer(name).or_else(|| {
            let bytes = if name == STDIN_NAME { None } else { load(&entry).ok() };
            bytes.map(|bytes| Arc::new(SourceFile::new(name, decode(&bytes).into_owned())))
        });
        let mut opened = self.opened.write().unwrap_or_else(PoisonError::into_inner);
        opened.entry(entry.name).or_insert(file).clone()
    }
}
