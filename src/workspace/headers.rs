//! Finds a project's own headers when no flag says where they are.
//!
//! After the compiler's places come the usual folders above the including file, and then the
//! nearest file in the project whose path ends in the name. None of it depends on the working folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::repository::{root_of, working_folder};
use super::walk::entries_under;
use crate::settings::paths::relative;
use crate::source::{Include, normalized};

/// Folders above a file that are tried outside a repository.
const MAX_LEVELS: usize = 4;
const USUAL_FOLDERS: [&str; 4] = ["", "include", "inc", "common"];
/// They show the top of a project that is no repository.
const PROJECT_MARKERS: [&str; 6] =
    ["CMakeLists.txt", "Makefile", "meson.build", "setup.py", "pyproject.toml", "ptxlint.toml"];
/// Of a larger tree, the rest is not searched.
const MAX_FILES: usize = 500_000;

/// The files of a project, by their last name.
type Tree = FxHashMap<OsString, Vec<PathBuf>>;

pub struct Headers {
    here: PathBuf,
    /// Each input, or the folder of one that is a file, with the way that the user spelt it.
    named: FxHashMap<PathBuf, PathBuf>,
    trees: Mutex<FxHashMap<PathBuf, Arc<OnceLock<Tree>>>>,
}

impl Headers {
    pub fn new(inputs: &[PathBuf]) -> Self {
        let (here, mut named) = (working_folder(), FxHashMap::default());
        for input in inputs {
            let folder = if input.is_dir() { input } else { input.parent().unwrap_or(input) };
            named.entry(normalized(&here.join(folder))).or_insert_with(|| normalized(folder));
        }
        Self { here, named, trees: Mutex::default() }
    }

    /// The names to try, in order.
    pub fn candidates(&self, include: Include) -> impl Iterator<Item = PathBuf> {
        let folder = normalized(&self.here.join(include.folder()));
        let is_relative = include.folder().is_relative();
        let guesses = std::iter::once(folder).flat_map(move |folder| {
            let root = self.project_of(&folder);
            let levels =
                root.as_ref().and_then(|root| folder.ancestors().position(|it| it == root));
            let above = folder.ancestors().take(levels.unwrap_or(0).max(MAX_LEVELS) + 1);
            let usual = above.flat_map(|above| USUAL_FOLDERS.map(|name| above.join(name)));
            let usual: Vec<_> = usual.map(|it| normalized(&it.join(include.name))).collect();
            let nearest =
                root.into_iter().filter_map(move |root| self.nearest(&root, &folder, include));
            usual.into_iter().chain(nearest)
        });
        let places = include.places().map(|place| normalized(&self.here.join(place)));
        places.chain(guesses).map(move |path| self.spelt(&path, is_relative))
    }

    /// As the walk of the inputs would name the file, so that it has one name.
    fn spelt(&self, path: &Path, is_relative: bool) -> PathBuf {
        let inside =
            |above: &Path| Some(self.named.get(above)?.join(path.strip_prefix(above).ok()?));
        match path.ancestors().find_map(inside) {
            Some(name) => name,
            None if is_relative => relative(path, &self.here),
            None => path.to_owned(),
        }
    }

    fn project_of(&self, folder: &Path) -> Option<PathBuf> {
        if let Some(root) = root_of(folder) {
            return Some(root.to_owned());
        }
        let is_marked =
            |above: &Path| PROJECT_MARKERS.iter().any(|name| above.join(name).is_file());
        let each = folder.ancestors().enumerate();
        let tops = each.filter(|(level, above)| {
            self.named.contains_key(*above) || *level <= MAX_LEVELS && is_marked(above)
        });
        tops.last().map(|(_, top)| top.to_owned())
    }

    /// `None` too if several are equally near.
    fn nearest(&self, root: &Path, folder: &Path, include: Include) -> Option<PathBuf> {
        let mut trees = self.trees.lock().unwrap_or_else(PoisonError::into_inner);
        let tree = trees.entry(root.to_owned()).or_default().clone();
        drop(trees);
        let name = normalized(Path::new(include.name));
        let files = tree.get_or_init(|| list(root)).get(name.file_name()?)?;
        let includer = normalized(&self.here.join(include.includer));
        let matches = files.iter().filter(|file| file.ends_with(&name) && **file != includer);
        let distance = |file: &Path| folder.ancestors().position(|above| file.starts_with(above));
        let mut matches: Vec<_> = matches.map(|file| (distance(file), file)).collect();
        matches.sort_unstable();
        match matches[..] {
            [first, second, ..] if first.0 == second.0 => None,
            _ => Some(matches.first()?.1.clone()),
        }
    }
}

fn list(root: &Path) -> Tree {
    let mut tree = Tree::default();
    let found = entries_under(WalkDir::new(root).sort_by_file_name()).flatten();
    for file in found.filter(|it| !it.file_type().is_dir()).take(MAX_FILES) {
        tree.entry(file.file_name().to_owned()).or_default().push(file.into_path());
    }
    tree
}
