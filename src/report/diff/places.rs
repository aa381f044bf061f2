//! What a library is called in a way that holds for both builds.

use crate::engine::gate::release::unversioned;
use crate::report::place::{file_name, shared_folder};

/// How much of its files' paths belongs to one build alone.
pub struct Places {
    /// The length of the folder that holds them all; `None` if the build is one file.
    root: Option<usize>,
}

impl Places {
    pub fn new<'a>(files: impl Iterator<Item = &'a str> + Clone) -> Self {
        let first = files.clone().next();
        let is_one = files.clone().all(|file| Some(file) == first);
        Self { root: (!is_one).then(|| shared_folder(files).len()) }
    }

    /// Its path inside the build, and its own name, without versions.
    pub fn of(&self, file: &str, member: Option<&str>) -> [String; 2] {
        let inside = self.root.map_or("", |root| &file[root..]).replace('\\', "/");
        let path = format!("{}\0{}", unversioned(&inside), unversioned(member.unwrap_or_default()));
        [path, unversioned(file_name(member.unwrap_or(file)))]
    }
}
