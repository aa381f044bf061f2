//! Options from flags and `ptxlint.toml`, resolved.

mod arguments;
pub mod baseline;
pub mod config;
mod field;
mod invalid;
mod layer;
mod library;
pub mod paths;
mod section;
pub mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use arguments::*;
pub use invalid::{Invalid, unknown};
pub use layer::{ConfigChoice, Layer, Overrides, Selector};

use crate::model::{Compilation, Kernel, Launch, LineScope, MacroOption};
use crate::rules;
use crate::rules::policy::{Names, Pattern, PatternIndex};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub rules: rules::Options,
    pub include_dirs: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// A `compile_commands.json` or its folder; `None` to search for one.
    pub compile_commands: Option<PathBuf>,
    /// What the build's command says about the file that is being read.
    command: Compilation,
    /// `Some` under `--exact`.
    pub exact: Option<Exact>,
    /// Keep each kernel's graph and pressure curve.
    pub detail: bool,
    /// Which kernels keep what each line costs.
    pub lines: LineScope,
    /// Included code is run only as far as the files' own code leads to it, as in an editor.
    pub starts_in_own_code: bool,
    /// From `--kernel`; with none, every kernel is checked.
    pub kernels: Vec<Pattern>,
    /// The `ptxlint.toml` that these are under.
    pub config: Option<PathBuf>,
    pub baseline_path: Option<PathBuf>,
    /// That file, once it has been read.
    pub baseline: Option<Arc<baseline::Anchored>>,
    /// The configuration, baseline and GPU profiles that these came from.
    pub read_from: Vec<PathBuf>,
    /// What relative paths are relative to.
    pub working_folder: PathBuf,
    /// The run takes in the configuration's whole folder, so what it names must be in view.
    pub covers_project: bool,
    excluded: Vec<paths::Excludes>,
    trials: Vec<Trial>,
    trial_index: PatternIndex,
}

/// How to compile for exact figures. It comes from flags only: a configuration names no program.
#[derive(Clone, Debug, Default)]
pub struct Exact {
    pub ptxas: Option<PathBuf>,
    pub nvcc: Option<PathBuf>,
    /// For one compilation.
    pub timeout: Option<std::time::Duration>,
    /// Where results are kept; `None` for the user's cache folder.
    pub cache: Option<PathBuf>,
}

impl Settings {
    /// The settings for a file that the build compiles with `command`.
    pub fn with_command(&self, command: Compilation) -> Self {
        Self { command, ..self.clone() }
    }

    /// How to preprocess the file. The user's folders come first and their macros last, so both
    /// win over the build's.
    pub fn compilation(&self) -> Compilation {
        let mut compilation = self.command.clone();
        compilation.include_dirs.splice(..0, self.include_dirs.iter().cloned());
        compilation.macros.extend(self.defines.iter().map(|define| MacroOption::define(define)));
        compilation
    }

    /// Whether `--kernel` lets this kernel through.
    pub fn selects(&self, kernel: &Kernel) -> bool {
        let names = Names::of(&kernel.name);
        self.kernels.is_empty() || self.kernels.iter().any(|pattern| pattern.matches(&names))
    }

    /// Whether `exclude` keeps a path that was found in a folder out of the run.
    pub fn excludes(&self, path: &Path) -> bool {
        self.excluded.iter().any(|excludes| excludes.matches(&self.absolute(path)))
    }

    /// Whether `exclude` matches a path or a folder above it.
    pub fn excludes_with_folders(&self, path: &Path) -> bool {
        let path = self.absolute(path);
        self.excluded.iter().any(|excludes| excludes.matches_with_folders(&path))
    }

    /// Whether `exclude` matches a member of a wheel or archive, by its path in there.
    pub fn excludes_member(&self, member: &str) -> bool {
        self.excluded.iter().any(|excludes| excludes.matches_member(member))
    }

    /// The launch to check a kernel against.
    pub fn launch_of(&self, kernel: &Kernel) -> Option<Launch> {
        self.rules.launch_of(kernel).launch()
    }

    /// What the configuration says for a real launch of a kernel, beyond its sizes.
    pub fn trial_of(&self, kernel: &Kernel) -> Trial {
        let matching =
            self.trial_index.matching(&kernel.name).into_iter().map(|it| &self.trials[it]);
        matching.fold(Trial::default(), |earlier, later| Trial {
            args: later.args.clone().or(earlier.args),
            heap_limit: later.heap_limit.or(earlier.heap_limit),
        })
    }

    /// One spelling for each way to reach a file, symbolic links apart.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        crate::source::normalized(&self.working_folder.join(path))
    }
}
