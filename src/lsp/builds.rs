//! Finds the compiler output in the workspace, and which source each piece came from.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use walkdir::{DirEntry, WalkDir};

use super::document::canonical;
use super::stamp::Stamp;
use crate::api::STACK_BYTES;
use crate::settings::Settings;
use crate::source::{self, Location, extension};
use crate::text::MIB;
use crate::workspace::{self, Entry, Files};
use crate::{engine, ptx};

const MAX_ENTRIES: usize = 200_000;
const MAX_BUILD_BYTES: u64 = 64 * MIB;
/// For one source file, the newest.
const MAX_BUILDS: usize = 8;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// The pause between searches is this many times as long as a search.
const REST_FACTOR: u32 = 30;

const DEVICE_EXTENSIONS: [&str; 3] = ["ptx", "cubin", "fatbin"];

#[derive(Debug, PartialEq, Eq)]
pub struct Build {
    pub path: PathBuf,
    pub stamp: Stamp,
    /// The files that its line information names.
    sources: BTreeSet<PathBuf>,
}

/// Folders to search, each to a depth.
pub type Roots = BTreeMap<PathBuf, usize>;

#[derive(Clone, Default, PartialEq)]
pub struct Index(BTreeMap<PathBuf, Arc<Build>>);

impl Index {
    pub fn builds_of(&self, source: &Path) -> Vec<Arc<Build>> {
        let mut builds: Vec<_> = self.0.values().filter(|b| b.is_of(source)).cloned().collect();
        builds.sort_by_key(|build| std::cmp::Reverse(build.stamp));
        builds.truncate(MAX_BUILDS);
        builds
    }
}

impl Build {
    fn is_of(&self, source: &Path) -> bool {
        if self.sources.iter().any(|known| known.file_name() == source.file_name()) {
            return self.sources.contains(source);
        }
        self.path.file_prefix() == source.file_prefix()
            && (self.is_near(source) || self.cmake_source().is_some_and(|s| source.ends_with(s)))
    }

    /// Beside the source, or one folder away: `build/k.ptx` for `k.cu` or `src/k.cu`.
    fn is_near(&self, source: &Path) -> bool {
        let shared = self.path.components().zip(source.components()).take_while(|(a, b)| a == b);
        let shared = shared.count();
        let folder = self.path.parent().unwrap_or(&self.path);
        let has_own_source = || source.file_name().is_some_and(|name| folder.join(name).exists());
        Some(folder) == source.parent()
            || ([&self.path, source].iter().all(|path| path.components().count() <= shared + 2)
                && !has_own_source())
    }

    /// CMake builds `src/k.cu` into `CMakeFiles/TARGET.dir/src/k.cu.o`.
    fn cmake_source(&self) -> Option<PathBuf> {
        let target = self.path.ancestors().find(|above| extension::is_among(above, &["dir"]))?;
        Some(self.path.strip_prefix(target).ok()?.with_extension(""))
    }
}

/// Searches the folders last sent, at once and then from time to time, and reports each change.
pub fn watch() -> (Sender<Roots>, Receiver<Index>) {
    let ((requests, requested), (report, reports)) = (unbounded::<Roots>(), unbounded());
    let work = move || {
        let (mut roots, mut index, mut pause) = (Roots::new(), Index::default(), SHORTEST_PAUSE);
        loop {
            match requested.recv_timeout(pause) {
                Ok(first) => roots = requested.try_iter().last().unwrap_or(first),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            let began = Instant::now();
            let found = search(&roots);
            pause = SHORTEST_PAUSE.max(began.elapsed() * REST_FACTOR);
            let updated = updated(&index, found);
            if updated != index && report.send(updated.clone()).is_err() {
                return;
            }
            index = updated;
        }
    };
    // A pool of its own keeps a large build tree from holding up the checks of what is typed.
    match rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES).build() {
        Ok(pool) => drop(std::thread::spawn(move || pool.install(work))),
        Err(_) => rayon::spawn(work),
    }
    (requests, reports)
}

fn search(roots: &Roots) -> Vec<(PathBuf, Stamp)> {
    let walk = |(root, depth): (&PathBuf, &usize)| {
        workspace::entries_under(WalkDir::new(root).max_depth(*depth).follow_links(true))
            .take(MAX_ENTRIES)
            .flatten()
    };
    (roots.iter().flat_map(walk))
        .filter(|found| found.file_type().is_file())
        .map(DirEntry::into_path)
        .filter(|path| {
            extension::is_among(path, &DEVICE_EXTENSIONS)
                || extension::is_among(path, &extension::OBJECTS)
        })
        .filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp)))
        .filter(|(_, stamp)| stamp.bytes <= MAX_BUILD_BYTES)
        .collect()
}

fn updated(index: &Index, found: Vec<(PathBuf, Stamp)>) -> Index {
    let builds = found.into_iter().map(|(path, stamp)| {
        let known = index.0.get(&path).filter(|build| build.stamp == stamp).cloned();
        let build = known.unwrap_or_else(|| {
            let sources = catch_unwind(|| sources_of(&path)).unwrap_or_default();
            Arc::new(Build { path: path.clone(), stamp, sources })
        });
        (path, build)
    });
    Index(builds.collect())
}

fn sources_of(path: &Path) -> BTreeSet<PathBuf> {
    let (entry, files) = (Entry::new(path, false), Files::default());
    let mut places = if extension::is_among(path, &["ptx"]) {
        places_in_ptx(&entry, &files)
    } else if extension::is_among(path, &DEVICE_EXTENSIONS) {
        places_in_binary(&entry, &files)
    } else {
        // Most objects hold no device code, so they are matched by name and not read ahead.
        Vec::new()
    };
    engine::origins::resolve(places.iter_mut(), &files);
    let names: BTreeSet<_> = places.iter().filter_map(|p| Some(&p.origin.as_ref()?.file)).collect();
    names.into_iter().map(|name| canonical(Path::new(&**name))).collect()
}

/// One for each `.file`, which takes no analysis.
fn places_in_ptx(entry: &Entry, files: &Files) -> Vec<Location> {
    let bytes = files.load(entry).unwrap_or_default();
    let text = source::decode(&bytes);
    let place = |recorded: &std::borrow::Cow<str>| {
        let origin = Location::point((**recorded).into(), 1, 1);
        Location::whole(entry.name.clone()).compiled_from(Some(origin))
    };
    ptx::parse(&text).0.iter().flat_map(|module| module.files.values()).map(place).collect()
}

/// Those of its kernels and findings.
fn places_in_binary(entry: &Entry, files: &Files) -> Vec<Location> {
    let settings = Settings::default();
    let outcome = engine::judge(workspace::read(entry, &settings, files), &settings, files);
    let findings = outcome.diagnostics.iter().map(|found| &found.location);
    outcome.kernels().map(|kernel| &kernel.location).chain(findings).cloned().collect()
}
