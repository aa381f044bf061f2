//! Finds and reads the inputs, in parallel.

mod commands;
pub mod config;
mod exact;
mod files;
mod load;
mod walk;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use rayon::prelude::*;

pub use files::Files;
pub use walk::{Entry, STDIN_NAME, discover};

use crate::engine::{self, Facts, Outcome, Reader, Unread};
use crate::model::{Gravity, Unchecked};
use crate::settings::Settings;

/// Told how many files are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Lints files and folders; `-` is standard input.
pub fn check(paths: &[PathBuf], settings: &Settings, files: &Files, progress: Progress) -> Outcome {
    engine::judge(gather(paths, settings, files, progress), settings, files)
}

pub fn gather(paths: &[PathBuf], settings: &Settings, files: &Files, progress: Progress) -> Facts {
    let (entries, unchecked) = discover(paths, settings);
    let done = std::sync::atomic::AtomicUsize::new(0);
    let parts: Vec<Facts> = entries
        .par_iter()
        .with_max_len(1)
        .map(|entry| {
            let facts = read(entry, settings, files);
            progress(done.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1, entries.len());
            facts
        })
        .collect();
    let mut facts: Facts = parts.into_iter().collect();
    facts.unchecked.extend(unchecked);
    if facts.files == 0 && facts.unchecked.iter().all(|entry| entry.gravity != Gravity::Failed) {
        facts.unchecked.extend(paths.iter().map(|path| {
            let reason = "no PTX, CUDA source or binary with device code could be read in it";
            Unchecked::new(&path.to_string_lossy().into(), Gravity::Failed, reason)
        }));
    }
    facts
}

/// Reads one file. Whatever goes wrong, a panic included, becomes an entry in `unchecked`.
pub fn read(entry: &Entry, settings: &Settings, files: &Files) -> Facts {
    contain(entry, || {
        commands::read(Reader { settings, sources: files }, entry, &files.load(entry)?)
    })
}

fn contain(entry: &Entry, attempt: impl FnOnce() -> Result<Facts, Unread>) -> Facts {
    let result = catch_unwind(AssertUnwindSafe(attempt))
        .unwrap_or_else(|_| Err(Unread::Broken(Unchecked::BUG.into())));
    let (gravity, reason) = match result {
        Ok(mut facts) => {
            let unreadable =
                facts.unchecked.iter_mut().filter(|part| part.gravity == Gravity::Unreadable);
            unreadable.filter(|_| entry.is_named).for_each(|part| part.gravity = Gravity::Failed);
            return facts;
        }
        Err(Unread::Foreign(reason) | Unread::Broken(reason)) if entry.is_named => {
            (Gravity::Failed, reason)
        }
        Err(Unread::Foreign(_)) if !entry.promises_device_code() => return Facts::default(),
        Err(Unread::Foreign(reason) | Unread::Broken(reason)) => (Gravity::Unreadable, reason),
    };
    Facts { unchecked: vec![Unchecked::new(&entry.name, gravity, reason)], ..Facts::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_leaves_its_file_unchecked() {
        let path = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
        let (entries, _) = discover(&[path], &Settings::default());
        let facts = contain(&entries[0], || panic!("on purpose"));
        let expected = Unchecked::new(&entries[0].name, Gravity::Failed, Unchecked::BUG);
        assert_eq!(facts.unchecked, [expected]);
    }
}
