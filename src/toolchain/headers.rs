//! Tells, without running the compiler, whether a compilation would still read the same text.
//!
//! That depends on the files that it read, and on those that it looked for in vain: a new header
//! can shadow another, or change the answer of `__has_include`. So every name that a file asks for,
//! in any branch of an `#if`, is tried in every folder where the compiler might look.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The step of the clock on a file system whose times have no fraction.
const COARSE_TIME: Duration = Duration::from_secs(2);

#[derive(Default, Serialize, Deserialize)]
pub struct Headers {
    /// The hash of each file that was read.
    read: BTreeMap<PathBuf, String>,
    /// Each name may be looked for in each folder.
    folders: BTreeSet<PathBuf>,
    names: BTreeSet<PathBuf>,
    /// Quoted names, beside the file that asks for them.
    beside: BTreeSet<PathBuf>,
    /// Of all those places, the ones that hold a file.
    found: BTreeSet<PathBuf>,
}

/// What a compilation read.
pub struct Inputs<'a> {
    pub included: Vec<PathBuf>,
    /// The source and the definitions, which are part of the key, and the source's folder.
    pub own_texts: [&'a str; 2],
    pub own_folder: &'a Path,
    /// The search path. `system_folders` are the toolkit's and the host compiler's part of it.
    pub folders: Vec<PathBuf>,
    pub system_folders: Vec<PathBuf>,
    /// By the file system's clock.
    pub started: SystemTime,
}

impl Headers {
    /// `None` if no later run could rely on it: a file changed while the compiler ran, or a macro
    /// hides what `__has_include` asks for.
    pub fn record(inputs: Inputs) -> Option<Self> {
        let folders = inputs.folders.iter().chain(&inputs.system_folders).cloned().collect();
        let mut headers = Self { folders, ..Self::default() };
        let mut is_known = true;
        for text in inputs.own_texts {
            is_known &= headers.add_requests(text, inputs.own_folder);
        }
        for path in &inputs.included {
            let content = fs::read(path).ok()?;
            let is_plain = headers.add_requests(&String::from_utf8_lossy(&content), path.parent()?);
            is_known &= is_plain || inputs.system_folders.iter().any(|it| path.starts_with(it));
            headers.read.insert(path.clone(), hash(&content));
        }
        // These stand for the names that a macro or an option gave.
        for path in &inputs.included {
            let names = headers.folders.iter().filter_map(|folder| path.strip_prefix(folder).ok());
            headers.names.extend(names.map(Path::to_owned));
        }
        headers.found = headers.search();
        // Only now, so that no change can slip in between a file's time and its hash.
        let mut all = headers.read.keys().chain(&headers.found);
        (is_known && all.all(|path| is_older(path, inputs.started))).then_some(headers)
    }

    pub fn are_unchanged(&self) -> bool {
        let is_same = |(path, known): (&PathBuf, &String)| {
            path.is_file() && fs::read(path).is_ok_and(|content| hash(&content) == *known)
        };
        self.read.iter().all(is_same) && self.search() == self.found
    }

    fn search(&self) -> BTreeSet<PathBuf> {
        let folders = self.folders.iter().filter(|folder| folder.is_dir());
        let places = folders.flat_map(|folder| self.names.iter().map(|name| folder.join(name)));
        places.chain(self.beside.iter().cloned()).filter(|place| place.is_file()).collect()
    }

    /// Notes the headers that a file in `folder` asks for. `false` if it tests for one that it
    /// does not name.
    fn add_requests(&mut self, text: &str, folder: &Path) -> bool {
        let mut is_plain = true;
        let joined = text.replace("\\\r\n", "").replace("\\\n", "");
        for line in joined.lines() {
            let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
            let keywords = ["include_next", "include", "import"];
            if let Some(operand) = keywords.iter().find_map(|word| directive.strip_prefix(word))
                && !self.add_name(operand, folder)
            {
                self.folders.insert(folder.to_owned());
            }
            // Libraries wrap it in macros of a like name, whose uses are then what counts.
            let defined =
                directive.strip_prefix("define").and_then(|it| it.trim().split('(').next());
            let is_wrapper =
                defined.is_some_and(|name| !name.contains(' ') && tests(name).count() > 0);
            for rest in tests(line) {
                let Some(operand) = rest.trim_start_matches("_next").trim_start().strip_prefix('(')
                else {
                    continue;
                };
                is_plain &= self.add_name(operand, folder) || is_wrapper;
            }
        }
        is_plain
    }

    /// `false` unless `operand` starts with `"name"` or `<name>`.
    fn add_name(&mut self, operand: &str, folder: &Path) -> bool {
        let operand = operand.trim_start();
        let between = |open, close| Some(operand.strip_prefix(open)?.split_once(close)?.0);
        if let Some(name) = between('"', '"') {
            self.beside.insert(folder.join(name));
        }
        let Some(name) = between('"', '"').or(between('<', '>')) else { return false };
        self.names.insert(name.into());
        true
    }
}

/// What follows each `has_include` in a line.
fn tests(line: &str) -> impl Iterator<Item = &str> {
    let after = |word| line.match_indices(word).map(|(at, word)| &line[at + word.len()..]);
    after("has_include").chain(after("HAS_INCLUDE"))
}

fn hash(content: &[u8]) -> String {
    format!("{:x}", xxhash_rust::xxh3::xxh3_128(content))
}

/// Whether neither the file nor a link to it has changed since `time`.
fn is_older(path: &Path, time: SystemTime) -> bool {
    let is_older = |metadata: Metadata| {
        let Some(changed) = last_change(&metadata) else { return false };
        let slack = if changed.subsec_nanos() == 0 { COARSE_TIME } else { Duration::ZERO };
        SystemTime::UNIX_EPOCH + changed + slack < time
    };
    path.metadata().is_ok_and(is_older) && path.symlink_metadata().is_ok_and(is_older)
}

/// Unlike the time of modification, it moves when an older file is renamed or copied into place.
#[cfg(unix)]
fn last_change(metadata: &Metadata) -> Option<Duration> {
    use std::os::unix::fs::MetadataExt;
    Some(Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
}

#[cfg(not(unix))]
fn last_change(metadata: &Metadata) -> Option<Duration> {
    metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requests(text: &str) -> Option<Vec<String>> {
        let mut headers = Headers::default();
        let is_plain = headers.add_requests(text, Path::new("/src"));
        is_plain.then(|| headers.names.iter().map(|name| name.display().to_string()).collect())
    }

    #[test]
    fn every_name_that_is_asked_for_is_noted() {
        let text = "# include \"a.h\"\n#include_next <b/b.h>\n#include MACRO\n\
            #define MY_HAS_INCLUDE(x) __has_include(x)\n\
            #if defined(__has_include) && __has_include \\\n(<c.h>) || MY_HAS_INCLUDE(\"d.h\")\n";
        assert_eq!(requests(text).unwrap(), ["a.h", "b/b.h", "c.h", "d.h"]);
    }

    #[test]
    fn a_test_for_a_hidden_name_is_noticed() {
        assert_eq!(requests("#if __has_include(CONFIG)\n"), None);
        assert_eq!(requests("#define HAVE(x) __has_include(x)\n"), None);
    }
}
