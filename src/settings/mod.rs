//! Options from flags and `ptxlint.toml`, resolved.

use std::path::PathBuf;

use crate::model::{Kernel, Launch};
use crate::rules;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub rules: rules::Options,
    /// From `--block`, `--grid` and `--shared`.
    pub launch: Option<Launch>,
    pub include_dirs: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// `Some` under `--exact`.
    pub exact: Option<Exact>,
    /// Keep each kernel's graph and pressure curve.
    pub detail: bool,
}

/// How to compile for exact figures. It comes from flags only: a configuration names no program.
#[derive(Clone, Debug, Default)]
pub struct Exact {
    pub ptxas: Option<PathBuf>,
    pub nvcc: Option<PathBuf>,
    /// For one compilation.
    pub timeout: Option<std::time::Duration>,
}

impl Settings {
    /// Whether `--kernel` lets this kernel through.
    pub fn selects(&self, _kernel: &Kernel) -> bool {
        true
    }

    /// Whether `exclude` keeps a path that was found in a folder out of the run.
    pub fn excludes(&self, _path: &std::path::Path) -> bool {
        false
    }

    /// The launch to check a kernel against.
    pub fn launch_of(&self, _kernel: &Kernel) -> Option<Launch> {
        self.launch.clone()
    }
}
