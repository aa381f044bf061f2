//! Runs the checks for a program that embeds them.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Config, Report};
use crate::engine::{self, Reader, Unread};
use crate::settings::Overrides;
use crate::workspace::{Files, Plan, config};

/// Room for the deepest nesting that the readers accept. Untouched pages cost nothing.
pub const STACK_BYTES: usize = 32 << 20;

/// Checks PTX, CUDA source and binaries, on threads of its own. It runs no other program.
///
/// ```
/// use ptxlint::{Config, Linter, Severity};
///
/// let ptx = "
///     .version 8.0
///     .target sm_80
///     .address_size 64
///     .visible .entry idle() { ret; }
/// ";
/// let linter = Linter::new(Config::new().isolated().device("A100").block([1, 1, 100]))?;
/// let report = linter.check_bytes("idle.ptx", ptx.as_bytes())?;
///
/// let finding = &report.diagnostics()[0];
/// assert_eq!((finding.rule(), finding.severity()), ("block-dim-limit", Severity::Error));
/// assert_eq!(report.kernels()[0].shared_bytes().exact(), Some(0));
/// # Ok::<(), ptxlint::Error>(())
/// ```
pub struct Linter {
    overrides: Overrides,
    threads: rayon::ThreadPool,
}

impl Linter {
    /// # Errors
    ///
    /// If a value in `config` is wrong, or threads cannot be started.
    pub fn new(config: Config) -> Result<Self, Error> {
        let overrides = config.into_overrides()?;
        let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
        Ok(Self { overrides, threads: threads.map_err(Error::new)? })
    }

    /// Checks files and folders together, as `ptxlint check` does.
    ///
    /// # Errors
    ///
    /// If a configuration is wrong. A path that cannot be read does not stop the others: see
    /// [`Report::unchecked`].
    pub fn check_paths(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Report, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        let plan = Plan::new(&paths, &self.overrides).map_err(Error::new)?;
        let files = Files::new(&paths, &self.overrides.layer.include_dirs);
        let check = || Report::new(&plan.check(&files, &|_, _| {}));
        Ok(self.threads.install(check))
    }

    /// Checks what is in memory, such as PTX from NVRTC, as if it were the file `name`.
    ///
    /// # Errors
    ///
    /// If the configuration is wrong, or `bytes` are damaged or of no known format.
    pub fn check_bytes(&self, name: &str, bytes: &[u8]) -> Result<Report, Error> {
        let settings =
            &config::settings_for(Path::new(name), &self.overrides).map_err(Error::new)?;
        let sources = &Files::new(&[name.into()], &self.overrides.layer.include_dirs);
        self.threads.install(|| match (Reader { settings, sources }).read(&name.into(), bytes) {
            Ok(facts) => Ok(Report::new(&engine::judge(facts, settings, sources))),
            Err(Unread::Foreign(reason) | Unread::Broken(reason)) => {
                Err(Error::new(format!("{name}: {reason}")))
            }
        })
    }
}

impl fmt::Debug for Linter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Linter").finish_non_exhaustive()
    }
}

/// Why nothing could be checked. Its text is for people, and may change.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
}

impl Error {
    pub(super) fn new(cause: impl fmt::Display) -> Self {
        Self { message: cause.to_string() }
    }
}
