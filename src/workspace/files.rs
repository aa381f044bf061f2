//! The files that a run can see: those on disk, under the buffers that stand in for them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::load::load;
use super::{Entry, STDIN_NAME};
use crate::engine::Unread;
use crate::source::{SourceFile, Sources, decode};

type Opened = Option<Arc<SourceFile<'static>>>;

/// Remembers each file that was opened by name (headers, sources shown in a diagnostic), so one
/// is made for each run.
#[derive(Default)]
pub struct Files {
    buffers: RwLock<FxHashMap<Arc<str>, Arc<SourceFile<'static>>>>,
    opened: RwLock<FxHashMap<Arc<str>, Opened>>,
}

impl Files {
    /// Makes `file` stand in for whatever is on disk under its name.
    pub fn overlay(&self, file: Arc<SourceFile<'static>>) {
        let mut buffers = self.buffers.write().unwrap_or_else(PoisonError::into_inner);
        buffers.insert(file.name().clone(), file);
    }

    fn buffer(&self, name: &str) -> Opened {
        let buffers = self.buffers.read().unwrap_or_else(PoisonError::into_inner);
        // An editor's buffers have canonical names, and an `#include` may come by another way.
        let canonical = || buffers.get(&*Path::new(name).canonicalize().ok()?.to_string_lossy());
        if buffers.is_empty() { None } else { buffers.get(name).or_else(canonical).cloned() }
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

impl Sources for Files {
    fn open(&self, name: &str) -> Opened {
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
