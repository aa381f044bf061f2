//! The files whose text may be shown or stored.
//!
//! An input can name any path, by `.file`, a line table, `#include` or a link, and its author need
//! not be the user. So only the user's own choices count: where they stand and what they named.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::repository::{root_of, working_folder};

use crate::toolchain::RealPath;

/// Real paths of files and folders.
pub struct Quotable(FxHashSet<PathBuf>);

impl Quotable {
    /// The working folder and the inputs, each with its repository, and the include folders.
    pub fn new(inputs: &[PathBuf], include_dirs: &[PathBuf]) -> Self {
        let here = working_folder();
        let mut roots: FxHashSet<PathBuf> = include_dirs.iter().cloned().collect();
        for input in inputs.iter().chain([&here]) {
            roots
                .extend(root_of(&crate::source::normalized(&here.join(input))).map(Path::to_owned));
            roots.insert(input.clone());
        }
        Self(roots.iter().filter_map(|root| root.real_path().ok()).collect())
    }

    /// Hidden files and folders are left out, as `.git` and `.env` hold credentials.
    pub fn allows(&self, path: &Path) -> bool {
        // What is not on disk came from the user's own memory or pipe.
        let Ok(real) = path.real_path() else { return true };
        for above in real.ancestors() {
            if self.0.contains(above) {
                return true;
            }
            if above.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
                break;
            }
        }
        false
    }
}
