//! Turns the paths given into a sorted list of files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

use super::load::describe;
use crate::engine::sources;
use crate::model::{Gravity, Unchecked};
use crate::settings::Settings;

/// The name that standard input has, as an argument and in results.
pub const STDIN_NAME: &str = "-";

const LOOP: &str = "it is a symbolic link to a folder above it";
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
/// Files so named are reported when they turn out to be something else.
const DEVICE_EXTENSIONS: [&str; 6] = ["ptx", "cubin", "fatbin", "sass", "cu", "cuh"];

#[derive(Clone, Debug)]
pub struct Entry {
    pub path: PathBuf,
    /// The path as reached from the argument given.
    pub name: Arc<str>,
    /// The user named it, rather than a folder above it.
    pub is_named: bool,
}

impl Entry {
    pub fn new(path: &Path, is_named: bool) -> Self {
        Self { path: path.to_owned(), name: path.to_string_lossy().into(), is_named }
    }

    pub fn extension(&self) -> String {
        self.path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
    }

    pub(super) fn promises_device_code(&self) -> bool {
        DEVICE_EXTENSIONS.contains(&self.extension().as_str())
    }

    /// Whether its name is reason to read on past a NUL.
    pub(super) fn promises_text(&self) -> bool {
        self.promises_device_code()
            || sources::has_source_extension(&self.name)
            || self.extension() == "log"
    }
}

/// The files under `paths`, each once, and the places that could not be looked into.
pub fn discover(paths: &[PathBuf], settings: &Settings) -> (Vec<Entry>, Vec<Unchecked>) {
    let (folders, named): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
    let mut entries: Vec<Entry> = named.into_iter().map(|path| Entry::new(path, true)).collect();
    let mut unchecked = Vec::new();
    let (mut links, mut loops) = (Vec::new(), Vec::new());
    for folder in folders {
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        let mut visited = FxHashSet::default();
        let wanted = |found: &DirEntry| {
            let is_wanted =
                found.depth() == 0 || !(is_skipped(found) || settings.excludes(found.path()));
            if !is_wanted || !found.file_type().is_dir() {
                return is_wanted;
            }
            let target = identity(found.path());
            let is_link = found.depth() > 0 && found.path_is_symlink();
            if is_link
                && found.path().parent().is_some_and(|above| identity(above).starts_with(&target))
            {
                loops.push(Entry::new(reached(found.path(), folder), false));
                return false;
            }
            // Links between folders could otherwise multiply the paths to one folder without end.
            visited.insert(target)
        };
        for found in walk.filter_entry(wanted) {
            match found {
                Ok(found) if found.file_type().is_dir() => {}
                Ok(found) if found.path_is_symlink() => {
                    links.push(Entry::new(reached(found.path(), folder), false))
                }
                Ok(found) => entries.push(Entry::new(reached(found.path(), folder), false)),
                Err(error) => unchecked.extend(walk_failure(&error, folder)),
            }
        }
    }
    unchecked.extend(loops.iter().map(|link| Unchecked::new(&link.name, Gravity::Listed, LOOP)));
    // Links come last, so that `libx.so` gives way to the `libx.so.1` that it points to.
    entries.append(&mut links);
    let mut seen = FxHashSet::default();
    entries.retain(|entry| seen.insert(identity(&entry.path)));
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    (entries, unchecked)
}

fn is_skipped(found: &DirEntry) -> bool {
    let name = found.file_name().to_string_lossy();
    found.file_type().is_dir() && (name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name))
}

/// Under `.`, which is the default, paths do without the `./`.
fn reached<'a>(path: &'a Path, folder: &Path) -> &'a Path {
    match path.strip_prefix(".") {
        Ok(inside) if folder == Path::new(".") && inside != Path::new(STDIN_NAME) => inside,
        _ => path,
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn walk_failure(error: &walkdir::Error, folder: &Path) -> Option<Unchecked> {
    let entry = Entry::new(reached(error.path().unwrap_or(folder), folder), error.depth() == 0);
    let gravity = if entry.is_named { Gravity::Failed } else { Gravity::Unreadable };
    let (gravity, reason) = match error.io_error() {
        None => (Gravity::Listed, LOOP.to_owned()),
        Some(cause)
            if cause.kind() == std::io::ErrorKind::NotFound && !entry.promises_device_code() =>
        {
            return None;
        }
        Some(cause) => (gravity, describe(cause)),
    };
    Some(Unchecked::new(&entry.name, gravity, reason))
}
