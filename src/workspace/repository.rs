//! Finds the repository that a path is in, and names files from its root.

use std::path::{Path, PathBuf};

use super::STDIN_NAME;
use crate::settings::paths;
use crate::toolchain::RealPath;

/// In a Git worktree or submodule, `.git` is a file.
const MARKERS: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
/// Where GitHub Actions and GitLab put the checkout.
const CHECKOUT_VARIABLES: [&str; 2] = ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"];

pub fn is_root(folder: &Path) -> bool {
    MARKERS.iter().any(|marker| folder.join(marker).exists())
}

/// The innermost repository that holds `absolute`.
pub fn root_of(absolute: &Path) -> Option<&Path> {
    absolute.ancestors().find(|folder| is_root(folder))
}

pub fn working_folder() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

/// Names files as a CI service knows them, from whichever folder ptxlint runs in.
pub struct Checkout {
    here: PathBuf,
    /// The folder that the service checked out. One that came as an archive is no repository.
    declared: Option<PathBuf>,
    /// The roots to try before a file's own, which may be a submodule's.
    outer_roots: Vec<PathBuf>,
}

impl Checkout {
    pub fn find() -> Self {
        let here = working_folder();
        let declared = CHECKOUT_VARIABLES.into_iter().find_map(std::env::var_os);
        let declared = declared.and_then(|folder| Path::new(&folder).real_path().ok());
        let mut outer_roots = Vec::from_iter(declared.clone().filter(|folder| is_root(folder)));
        outer_roots.extend(root_of(&here).map(Path::to_owned));
        Self { here, declared, outer_roots }
    }

    /// The way from the root to `file`; its whole path if it is outside the checkout.
    pub fn path_of(&self, file: &str) -> String {
        if file == STDIN_NAME {
            return file.to_owned();
        }
        let spelt = crate::source::normalized(&self.here.join(file));
        // The roots are real paths, and a compiler may have reached the checkout through a link.
        let ways = [Some(spelt.clone()), spelt.real_path().ok()];
        let within = |root: &Path| {
            let inside = ways.iter().flatten().find_map(|path| path.strip_prefix(root).ok())?;
            Some(if inside.as_os_str().is_empty() {
                ".".to_owned()
            } else {
                paths::portable(inside)
            })
        };
        let roots = self.outer_roots.iter().map(PathBuf::as_path);
        let mut roots = roots.chain(root_of(&spelt)).chain(self.declared.as_deref());
        let inside = roots.find_map(within).or_else(|| within(&self.here));
        inside.unwrap_or_else(|| paths::portable(&spelt))
    }
}
