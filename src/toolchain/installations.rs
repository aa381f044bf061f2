//! Where CUDA toolkits and Python environments are installed, found without running anything.

use std::env;
use std::path::{Path, PathBuf};

/// Relative entries are left out, so that the folder being checked cannot supply a program.
pub fn folders_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| folder.is_absolute()).collect()
}

pub fn named_toolkits() -> impl Iterator<Item = PathBuf> {
    ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().flat_map(folders_in)
}

pub fn usual_toolkits() -> impl Iterator<Item = PathBuf> {
    ["/usr/local/cuda", "/opt/cuda"].into_iter().map(PathBuf::from)
}

/// The active virtual or conda environment, then the user's own packages.
pub fn python_environments() -> impl Iterator<Item = PathBuf> {
    let own = folders_in("HOME").into_iter().map(|home| home.join(".local"));
    ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(folders_in).chain(own)
}

pub fn site_packages(prefix: &Path) -> Vec<PathBuf> {
    let pythons = children(&prefix.join("lib"), "python3").into_iter().chain([prefix.join("Lib")]);
    pythons.flat_map(|it| ["site-packages", "dist-packages"].map(|kind| it.join(kind))).collect()
}

/// Those whose names start so, in order.
pub fn children(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
    let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
