//! Compiler output on disk, by a hash of all that went into it.
//!
//! An entry is one file, which a rename puts in place, so concurrent runs see all of it or none.
//! It starts with a hash of the rest. Whatever goes wrong here only costs a compilation.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

/// A new layout gets a new folder.
const LAYOUT: &str = "exact-1";
const HASH_CHARACTERS: usize = 64;
/// What the name of an entry starts with while it is written.
const UNFINISHED: &str = "unfinished-";
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub fn hash(parts: &[&[u8]]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// Where ptxlint keeps what it can make again.
pub fn users_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("ptxlint"))
}

#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn new(given: Option<&Path>) -> Self {
        let root = given.map(Path::to_owned).or_else(users_folder);
        Self { folder: root.map(|root| root.join(LAYOUT)) }
    }

    /// The text and the bytes that were stored under `key`.
    pub fn load(&self, key: &str) -> Option<(String, Vec<u8>)> {
        let path = self.folder.as_ref()?.join(key);
        let entry = fs::read(&path).ok()?;
        let (check, rest) = entry.split_at_checked(HASH_CHARACTERS)?;
        let (length, rest) = rest.split_first_chunk()?;
        let (text, bytes) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        if check != hash(&[text, bytes]).as_bytes() {
            return None;
        }
        let file = fs::File::options().append(true).open(path);
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        Some((String::from_utf8(text.to_vec()).ok()?, bytes.to_vec()))
    }

    pub fn store(&self, key: &str, text: &str, bytes: &[u8]) {
        static PRUNED: Once = Once::new();
        let Some(folder) = &self.folder else { return };
        PRUNED.call_once(|| prune(folder));
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED, folder)?;
            file.write_all(hash(&[text.as_bytes(), bytes]).as_bytes())?;
            file.write_all(&(text.len() as u64).to_le_bytes())?;
            file.write_all(text.as_bytes())?;
            file.write_all(bytes)?;
            file.persist(folder.join(key))?;
            Ok(())
        };
        let _ = write();
    }
}

fn prune(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let used = entry.metadata().and_then(|metadata| metadata.modified());
        let is_stale = used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > KEPT_UNUSED));
        let name = entry.file_name();
        if is_stale
            && (name.len() == HASH_CHARACTERS || name.to_string_lossy().starts_with(UNFINISHED))
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::new(Some(folder.path())), hash(&[b"input"]));
        cache.store(&key, "log", b"cubin");
        assert_eq!(cache.load(&key), Some(("log".into(), b"cubin".to_vec())));
        let path = folder.path().join(LAYOUT).join(&key);
        let whole = fs::read(&path).unwrap();
        for length in 0..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            assert_eq!(cache.load(&key), None);
        }
    }
}
