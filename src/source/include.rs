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
        folders.map(move |folder| normalized(&folder.join(self.name)))
    }
}

/// Without `.` and, as far as it goes, `..`, so that one file has one name.
pub fn normalized(path: &Path) -> PathBuf {
    let mut kept = PathBuf::new();
    for component in path.components() {
        match (component, kept.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(kept.pop()),
            _ => kept.push(component),
        }
    }
    kept
}
