//! Maps the paths of a database that was written elsewhere, such as in a container, to this tree.
//!
//! The database is taken to have moved with the tree, so the new root is a folder above it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// How many of the listed files have a say in where the tree went.
const SAMPLED_FILES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    from: PathBuf,
    to: PathBuf,
}

impl Move {
    /// The move that accounts for the most of `files`, which the database in `folder` lists.
    pub fn find(folder: &Path, files: &[&Path]) -> Option<Self> {
        let is_in_place = |root: &Path| files.iter().any(|it| it.starts_with(root) && it.is_file());
        let mut votes: BTreeMap<Self, usize> = BTreeMap::new();
        // The database lies in the tree's root or in a build folder a little below it.
        for root in folder.ancestors().take_while(|root| !is_in_place(root)) {
            for file in files.iter().step_by(files.len().div_ceil(SAMPLED_FILES).max(1)) {
                for from in file.ancestors().skip(1) {
                    let candidate = Self { from: from.to_owned(), to: root.to_owned() };
                    if candidate.apply(file).is_some() {
                        *votes.entry(candidate).or_default() += 1;
                    }
                }
            }
            if root.join(".git").exists() {
                break;
            }
        }
        // Of equals, the one that keeps the most of each path.
        let best =
            votes.into_iter().max_by_key(|(it, votes)| (*votes, Reverse(it.from.iter().count())));
        best.map(|(found, _)| found)
    }

    /// Where `path` is now, if it moved with the tree.
    pub fn apply(&self, path: &Path) -> Option<PathBuf> {
        let moved = self.to.join(path.strip_prefix(&self.from).ok()?);
        moved.exists().then_some(moved)
    }
}
