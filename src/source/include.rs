//! Where a compiler looks for a header.

use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, Debug, Hash)]
pub struct Include<'a> {
    pub name: &'a str,
    pub is_quoted: bool,
    /// The name of the file that holds the directive.
    pub includer: &'a str,
    /// Those of the command line, in order.
    pub folders: &'a [&'a Path],
}

impl<'a> Include<'a> {
    pub fn folder(self) -> &'a Path {
        Path::new(self.includer).parent().unwrap_or(Path::new(""))
    }

    /// The paths that a compiler tries, in order.
    pub fn places(self) -> impl Iterator<Item = PathBuf> {
        let folders =
            self.is_quoted.then(|| self.folder()).into_iter().chain(self.folders.iter().copied());
        folders.map(move |folder| tidy(&folder.join(self.name)))
    }
}

/// Without `.` and `folder/..`, so that one file has one name.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidy.file_name().is_some() {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}
