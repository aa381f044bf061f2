//! Where ptxas and nvcc are installed.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::Failure;
use super::cache::Cache;
use super::installations::{
    folders_in, named_toolkits, python_environments, site_packages, usual_toolkits,
};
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

fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    folders_in("PATH").into_iter().chain(named_toolkits().map(|root| root.join("bin")))
}

/// Those of the Python installations in use, then of toolkits in the usual places.
fn package_folders() -> Vec<PathBuf> {
    let on_path = folders_in("PATH").into_iter().filter_map(|bin| bin.parent().map(Path::to_owned));
    let mut sites = folders_in("PYTHONPATH");
    sites.extend(python_environments().chain(on_path).flat_map(|prefix| site_packages(&prefix)));
    let packages = sites.iter().flat_map(|site| PACKAGE_FOLDERS.map(|folder| site.join(folder)));
    packages.chain(usual_toolkits().map(|root| root.join("bin"))).collect()
}
