//! Turns the paths given into a sorted list of files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

use super::load::describe;
use crate::engine::{caches, sources};
use crate::model::{Gravity, Unchecked};
use crate::settings::Settings;
use crate::source::extension;
use crate::toolchain::RealPath;

/// The name that standard input has, as an argument and in results.
pub const STDIN_NAME: &str = "-";

const LOOP: &str = "it is a symbolic link to a folder above it";
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
/// What a virtual environment or a conda environment holds, whatever it is called.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
/// Files so named are reported when they turn out to be something else.
const DEVICE_EXTENSIONS: [&str; 6] = ["ptx", "cubin", "fatbin", "sass", "cu", "cuh"];
/// Binaries may have these names, and so may other files.
const VAGUE_EXTENSIONS: [&str; 6] = ["", "bin", "out", "elf", "node", "log"];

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
        extension::of(&self.path)
    }

    pub(super) fn promises_device_code(&self) -> bool {
        DEVICE_EXTENSIONS.contains(&self.extension().as_str())
    }

    /// Such a file may hold device code, so it is reported when its content is not there.
    pub(super) fn promises_a_binary(&self) -> bool {
        extension::is_host_binary(&self.name)
            || extension::is_among(&self.path, &extension::ZIP_FILES)
    }

    pub(super) fn may_be_a_binary(&self) -> bool {
        self.promises_a_binary() || VAGUE_EXTENSIONS.contains(&self.extension().as_str())
    }

    /// Whether its name is reason to read on past a NUL.
    pub(super) fn promises_text(&self) -> bool {
        self.promises_device_code()
            || sources::has_source_extension(&self.name)
            || self.extension() == "log"
            || caches::is_numba_entry(&self.name)
    }
}

/// A file of a run.
pub(super) struct Found {
    pub entry: Entry,
    /// Its real path.
    pub identity: PathBuf,
    is_link: bool,
}

impl Found {
    pub fn named(path: &Path) -> Self {
        Self { entry: Entry::new(path, true), identity: identity(path), is_link: false }
    }
}

#[derive(Default)]
pub(super) struct Walk {
    pub files: Vec<Found>,
    /// The places that could not be looked into.
    pub unchecked: Vec<Unchecked>,
    /// The folders that were left to another walk.
    pub nested: Vec<PathBuf>,
    pub has_excluded: bool,
}

/// The files under `paths`, each once and all under one configuration, and the places that could
/// not be looked into.
pub fn discover(paths: &[PathBuf], settings: &Settings) -> (Vec<Entry>, Vec<Unchecked>) {
    let (mut files, mut unchecked) = (Vec::new(), Vec::new());
    for path in paths {
        if path.is_dir() {
            let walk = walk(path, true, settings, &mut FxHashSet::default(), |_| false);
            files.extend(walk.files);
            unchecked.extend(walk.unchecked);
        } else {
            files.push(Found::named(path));
        }
    }
    drop_repeats(vec![&mut files]);
    (files.into_iter().map(|file| file.entry).collect(), unchecked)
}

/// `visited` holds real paths: links between folders could multiply the ways to one without end.
pub(super) fn walk(
    folder: &Path,
    is_named: bool,
    settings: &Settings,
    visited: &mut FxHashSet<PathBuf>,
    is_nested: impl Fn(&Path) -> bool,
) -> Walk {
    let (mut loops, mut nested, mut has_excluded) = (Vec::new(), Vec::new(), false);
    let wanted = |found: &DirEntry| {
        if found.depth() == 0 {
            return visited.insert(identity(found.path()));
        }
        if is_skipped(found) {
            return false;
        }
        if settings.excludes(found.path()) {
            has_excluded = true;
            return false;
        }
        if !found.file_type().is_dir() {
            return true;
        }
        let (path, target) = (reached(found.path(), folder), identity(found.path()));
        let is_above = |parent: &Path| identity(parent).starts_with(&target);
        if found.path_is_symlink() && found.path().parent().is_some_and(is_above) {
            loops.push(Unchecked::new(&Entry::new(path, false).name, Gravity::Listed, LOOP));
            return false;
        }
        if is_nested(path) {
            nested.push(path.to_owned());
            return false;
        }
        visited.insert(target)
    };
    let mut walk = Walk::default();
    let all = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    for found in all.filter_entry(wanted) {
        match found {
            Ok(found) if found.file_type().is_dir() => {}
            Ok(found) => walk.files.push(Found {
                entry: Entry::new(reached(found.path(), folder), false),
                identity: identity(found.path()),
                is_link: found.path_is_symlink(),
            }),
            Err(error)
                if error
                    .path()
                    .is_some_and(|path| error.depth() > 0 && settings.excludes(path)) => {}
            Err(error) => walk.unchecked.extend(walk_failure(&error, folder, is_named)),
        }
    }
    walk.unchecked.extend(loops);
    Walk { nested, has_excluded, ..walk }
}

/// Keeps one name of each file in all of `lists`, and sorts each list. A name that the user gave
/// wins, and `libx.so` gives way to the `libx.so.1` that it points to.
pub(super) fn drop_repeats(mut lists: Vec<&mut Vec<Found>>) {
    let mut seen = FxHashSet::default();
    for rank in [(true, false), (false, false), (false, true)] {
        for list in &mut lists {
            list.retain(|it| {
                (it.entry.is_named, it.is_link) != rank || seen.insert(it.identity.clone())
            });
        }
    }
    for list in lists {
        list.sort_by(|a, b| a.entry.name.cmp(&b.entry.name));
    }
}

/// What lies under `root`, without the folders that no check enters.
pub fn entries_under(root: WalkDir) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
    root.into_iter().filter_entry(|it| it.depth() == 0 || !is_skipped(it))
}

fn is_skipped(found: &DirEntry) -> bool {
    let name = found.file_name().to_string_lossy();
    let is_environment = || ENVIRONMENT_MARKS.iter().any(|mark| found.path().join(mark).exists());
    found.file_type().is_dir()
        && (name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name) || is_environment())
}

/// Under `.`, which is the default, paths do without the `./`.
fn reached<'a>(path: &'a Path, folder: &Path) -> &'a Path {
    match path.strip_prefix(".") {
        Ok(inside) if folder == Path::new(".") && inside != Path::new(STDIN_NAME) => inside,
        _ => path,
    }
}

fn identity(path: &Path) -> PathBuf {
    path.real_path().unwrap_or_else(|_| path.to_owned())
}

fn walk_failure(error: &walkdir::Error, folder: &Path, is_named: bool) -> Option<Unchecked> {
    let path = reached(error.path().unwrap_or(folder), folder);
    let entry = Entry::new(path, is_named && error.depth() == 0);
    let (gravity, reason) = match error.io_error() {
        None => (Gravity::Listed, LOOP.to_owned()),
        Some(cause) if entry.is_named => (Gravity::Failed, describe(cause)),
        // A link to nothing.
        Some(cause) if cause.kind() == ErrorKind::NotFound && !entry.promises_device_code() => {
            if !entry.promises_a_binary() && !sources::has_source_extension(&entry.name) {
                return None;
            }
            (Gravity::Listed, describe(cause))
        }
        Some(cause) => (Gravity::Unreadable, describe(cause)),
    };
    Some(Unchecked::new(&entry.name, gravity, reason))
}
