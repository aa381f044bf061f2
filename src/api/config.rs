//! The options of a [`Linter`](super::Linter).

use std::path::{Path, PathBuf};

use super::Error;
use crate::rules::{self, policy::Pattern};
use crate::settings::{ConfigChoice, Overrides, values};

/// What to do with a rule's findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Level {
    /// Turn the rule off.
    Allow,
    /// Report them as warnings.
    Warn,
    /// Report them as errors.
    Deny,
}

/// What the command's flags would say. As there, it goes over each input's nearest `ptxlint.toml`.
///
/// Values are spelt as on the command line. [`Linter::new`](super::Linter::new) reports the first
/// that is wrong.
#[derive(Clone, Default)]
#[must_use]
pub struct Config {
    overrides: Overrides,
    fault: Option<String>,
}

impl Config {
    /// No options, so that each input is checked under its nearest `ptxlint.toml`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this file instead of the nearest `ptxlint.toml`.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.overrides.config = ConfigChoice::File(path.into());
        self
    }

    /// Uses no `ptxlint.toml`.
    pub fn isolated(mut self) -> Self {
        self.overrides.config = ConfigChoice::Isolated;
        self
    }

    /// Adds an architecture that the code must run on, such as `sm_90`.
    pub fn arch(self, arch: &str) -> Self {
        self.trying(|set| values::arch(arch).map(|arch| set.layer.archs.push(arch)))
    }

    /// Adds a GPU that the code must run on: a model such as `A100`, or a saved profile's path.
    pub fn device(self, device: &str) -> Self {
        self.trying(|set| set.layer.add_device(device, Path::new("")))
    }

    /// Sets the oldest driver that the code must run on, such as `535`.
    pub fn driver(self, driver: &str) -> Self {
        self.trying(|set| driver.parse().map(|driver| set.layer.driver = Some(driver)))
    }

    /// Sets the level of a rule, of `all` rules or of `warnings`. The last one set wins.
    pub fn level(self, rule: &str, level: Level) -> Self {
        let level = match level {
            Level::Allow => rules::Level::Allow,
            Level::Warn => rules::Level::Warn,
            Level::Deny => rules::Level::Deny,
        };
        self.trying(|set| rule.parse().map(|selector| set.layer.levels.push((selector, level))))
    }

    /// Adds a glob over mangled and demangled names. Once there is one, other kernels are left out.
    pub fn kernel(mut self, glob: &str) -> Self {
        self.overrides.kernels.push(Pattern::new(glob));
        self
    }

    /// Checks the kernels against a launch with blocks of this size.
    pub fn block(mut self, extents: [u64; 3]) -> Self {
        self.overrides.launch.block = Some(extents);
        self
    }

    /// Checks the kernels against a launch with a grid of this size.
    pub fn grid(mut self, extents: [u64; 3]) -> Self {
        self.overrides.launch.grid = Some(extents);
        self
    }

    /// Checks the kernels against a launch with this much dynamic shared memory per block.
    pub fn shared_bytes(mut self, bytes: u64) -> Self {
        self.overrides.launch.shared = Some(bytes);
        self
    }

    /// Adds a folder in which to look for the headers of source files.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.overrides.layer.include_dirs.push(folder.into());
        self
    }

    /// Defines a macro for source files, as `NAME` or `NAME=VALUE`.
    pub fn define(self, definition: &str) -> Self {
        self.trying(|set| values::define(definition).map(|text| set.layer.defines.push(text)))
    }

    fn trying(mut self, change: impl FnOnce(&mut Overrides) -> Result<(), String>) -> Self {
        self.fault = self.fault.or(change(&mut self.overrides).err());
        self
    }

    pub(super) fn into_overrides(self) -> Result<Overrides, Error> {
        self.fault.map_or(Ok(self.overrides), |fault| Err(Error::new(fault)))
    }
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Config").finish_non_exhaustive()
    }
}
