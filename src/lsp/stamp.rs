//! Notices that a file has changed. Polling needs nothing from the editor or the file system.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// File systems round the times that they record down to their clock's last tick.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub modified: SystemTime,
    pub bytes: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self { modified: metadata.modified().ok()?, bytes: metadata.len() })
    }
}

/// The files that a check read, or looked for in vain.
#[derive(Default)]
pub struct Watched(Vec<(PathBuf, Option<Stamp>)>);

impl Watched {
    /// A file written since the check `began` may have been read too early, so it counts as changed.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>, began: SystemTime) -> Self {
        let meanwhile = began - CLOCK_TICK..=SystemTime::now();
        let stamped = paths.into_iter().map(|path| {
            let stamp = Stamp::of(&path).filter(|stamp| !meanwhile.contains(&stamp.modified));
            (path, stamp)
        });
        Self(stamped.collect())
    }

    pub fn has_changed(&self) -> bool {
        self.0.iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}
