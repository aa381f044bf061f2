//! Where ptxas and nvcc are installed.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::Failure;
use super::cache::Cache;
use super::process::{self, Finished};
use crate::settings::Exact;
use crate::toolchain::RealPath;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const VERSION_TIMEOUT: Duration = Duration::from_secs(30);
/// Under `site-packages`: NVIDIA's wheels, newest first, then Triton's copies.
const PACKAGE_FOLDERS: [&str; 5] = [
    "nvidia/cu13/bin",
    "nvidia/cuda_nvcc/bin",
    "triton/backends/nvidia/bin",
    "triton/third_party/cuda/bin",
    "jaxlib/cuda/bin",
];

#[derive(Clone, Debug)]
pub struct Tool {
    name: &'static str,
    path: PathBuf,
    /// All that `--version` prints.
    pub(super) version: String,
    timeout: Duration,
    pub(super) cache: Cache,
}

impl Tool {
    pub fn nvcc(options: &Exact) -> Result<Self, Failure> {
        Self::find("nvcc", options.nvcc.as_deref(), options.ptxas.as_deref(), options)
    }

    /// With `nvcc`, the one that it would run.
    pub fn ptxas(options: &Exact, nvcc: Option<&Self>) -> Result<Self, Failure> {
        let sibling = nvcc.map(|nvcc| &*nvcc.path).or(options.nvcc.as_deref());
        Self::find("ptxas", options.ptxas.as_deref(), sibling, options)
    }

    fn find(
        name: &'static str,
        given: Option<&Path>,
        sibling: Option<&Path>,
        options: &Exact,
    ) -> Result<Self, Failure> {
        let file = format!("{name}{}", env::consts::EXE_SUFFIX);
        let path = match given {
            Some(folder) if folder.is_dir() => folder.join(file),
            Some(path) => path.to_owned(),
            None => (sibling.and_then(Path::parent).map(Path::to_owned).into_iter())
                .chain(toolkit_folders())
                .chain(std::iter::once_with(package_folders).flatten())
                .map(|folder| folder.join(&file))
                .find(|path| path.is_file())
                .ok_or(Failure::Missing(name))?,
        };
        // The tools run in another folder. A bare name that is no file here is left to PATH.
        let path = if path.exists() { std::path::absolute(&path).unwrap_or(path) } else { path };
        let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let cache = Cache::new(options.cache.as_deref());
        Ok(Self { name, version: version(name, &path)?, path, timeout, cache })
    }

    /// What tells it from another installation: its place, and the host compiler that it finds.
    pub(super) fn installation(&self) -> [Option<PathBuf>; 2] {
        let name = if cfg!(windows) { "cl.exe" } else { "gcc" };
        let host = folders_in("PATH").iter().find_map(|folder| folder.join(name).real_path().ok());
        [self.path.real_path().ok(), host]
    }

    /// Whether a file came with this tool's toolkit.
    pub fn ships(&self, file: &Path) -> bool {
        let real = |path: &Path| path.real_path().unwrap_or_else(|_| path.to_owned());
        let (tool, file) = (real(&self.path), real(file));
        let root = tool.ancestors().nth(2).unwrap_or(&tool);
        ["include", "targets"].iter().any(|folder| file.starts_with(root.join(folder)))
    }

    pub(super) fn command(&self, scratch: &Path) -> Command {
        let mut command = Command::new(&self.path);
        command.current_dir(scratch).env("TMPDIR", scratch);
        command
    }

    pub(super) fn run(&self, command: &mut Command) -> Result<Finished, Failure> {
        process::run(self.name, command, self.timeout)
    }

    pub(super) fn refusal(&self, output: &str) -> Failure {
        let release = self.version.split_once("release ").map_or("", |(_, rest)| rest);
        Failure::Refused {
            tool: self.name,
            release: release.split([',', '\n']).next().unwrap_or_default().to_owned(),
            complaint: super::failure::complaint(output),
        }
    }
}

/// Asks each program once.
fn version(name: &'static str, path: &Path) -> Result<String, Failure> {
    static KNOWN: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(version) = known.get(path) {
        return Ok(version.clone());
    }
    let finished = process::run(name, Command::new(path).arg("--version"), VERSION_TIMEOUT)?;
    if !finished.succeeded() {
        let cause = format!("`--version` failed: {}", super::failure::complaint(&finished.output));
        return Err(Failure::Unusable { tool: name, path: path.to_owned(), cause });
    }
    known.insert(path.to_owned(), finished.output.clone());
    Ok(finished.output)
}

/// Relative entries are left out, so that the folder being checked cannot supply a program.
fn folders_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| folder.is_absolute()).collect()
}

fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let roots = ["CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(folders_in);
    folders_in("PATH").into_iter().chain(roots.map(|root| root.join("bin")))
}

/// Those of the Python installations in use, found without running any.
fn package_folders() -> Vec<PathBuf> {
    let mut prefixes = [folders_in("VIRTUAL_ENV"), folders_in("CONDA_PREFIX")].concat();
    prefixes.extend(folders_in("HOME").iter().map(|home| home.join(".local")));
    prefixes.extend(folders_in("PATH").iter().filter_map(|bin| bin.parent().map(Path::to_owned)));
    let mut sites = folders_in("PYTHONPATH");
    for prefix in prefixes {
        let libraries = std::fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
        let mut pythons: Vec<PathBuf> = libraries
            .filter(|found| found.file_name().to_string_lossy().starts_with("python3"))
            .map(|found| found.path())
            .collect();
        pythons.sort();
        pythons.push(prefix.join("Lib"));
        let kinds = ["site-packages", "dist-packages"];
        sites.extend(pythons.iter().flat_map(|python| kinds.map(|kind| python.join(kind))));
    }
    let packages = sites.iter().flat_map(|site| PACKAGE_FOLDERS.map(|folder| site.join(folder)));
    packages.chain([PathBuf::from("/usr/local/cuda/bin")]).collect()
}
