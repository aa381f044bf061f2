//! Finds and reads the inputs, in parallel.

mod baselines;
mod check;
mod commands;
pub mod config;
mod exact;
mod files;
mod headers;
mod load;
mod plan;
mod quotable;
mod repository;
mod walk;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use files::Files;
pub use plan::Plan;
pub use repository::Checkout;
pub use walk::{Entry, STDIN_NAME, discover, entries_under};

use crate::binary::{self, Format};
use crate::engine::{Facts, Unread};
use crate::model::{Gravity, Unchecked};
use crate::script::NO_GPU_CODE;
use crate::settings::Settings;

/// Told how many files are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Reads one file. Whatever goes wrong, a panic included, becomes an entry in `unchecked`.
pub fn read(entry: &Entry, settings: &Settings, files: &Files) -> Facts {
    let facts = contain(entry, || {
        let bytes = files.load(entry)?;
        if let Some(stand_in) = stand_in(entry, &bytes) {
            return Ok(Facts { unchecked: vec![stand_in], ..Facts::default() });
        }
        commands::read(entry, &bytes, settings, files)
    });
    // A report from an earlier run is loaded too, and passed over.
    if facts.files > 0 || !facts.unchecked.is_empty() {
        files.mark_used(&entry.path);
    }
    facts
}

/// A file in a folder that stands where a binary should be, and would pass for one of another kind.
fn stand_in(entry: &Entry, bytes: &[u8]) -> Option<Unchecked> {
    let (gravity, reason) = match bytes {
        _ if entry.is_named => return None,
        // Its members are files of their own, and most often lie in the same folder.
        _ if Format::is_thin_archive(bytes) => (Gravity::Listed, binary::THIN_ARCHIVE),
        [] if entry.promises_a_binary() => (Gravity::Listed, "it is empty"),
        _ if !binary::is_lfs_pointer(bytes) => return None,
        _ if entry.promises_a_binary() => (Gravity::Unreadable, binary::LFS_POINTER),
        _ if entry.may_be_a_binary() => (Gravity::Listed, binary::LFS_POINTER),
        _ => return None,
    };
    Some(Unchecked::new(&entry.name, gravity, reason))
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
        // A commit hook names every script that changed, and few of them hold a kernel.
        Err(Unread::Foreign(reason)) if entry.is_named && reason == NO_GPU_CODE => {
            return Facts { files: 1, ..Facts::default() };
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
        let path = std::path::PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
        let (entries, _) = discover(&[path], &Settings::default());
        let facts = contain(&entries[0], || panic!("on purpose"));
        let expected = Unchecked::new(&entries[0].name, Gravity::Failed, Unchecked::BUG);
        assert_eq!(facts.unchecked, [expected]);
    }
}
