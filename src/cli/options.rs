//! The flags that the commands share, and a run under them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::levels::Levels;
use super::output::Output;
use super::terminal::{self, Progress};
use crate::engine::Outcome;
use crate::model::{Gravity, Unchecked};
use crate::rules::policy::{GivenLaunch, Pattern};
use crate::settings::{ConfigChoice, Exact, Layer, Overrides, Settings, paths, values};
use crate::target::Driver;
use crate::text::listed;
use crate::workspace::{Files, Plan, config};

const TARGETS: &str = "Where the code must run";
const LAUNCH: &str = "The launch to check the kernels against";
const INPUTS: &str = "Inputs";
const EXACT: &str = "Exact figures";
const GENERAL: &str = "General";

#[derive(clap::Args)]
pub struct Options {
    /// An architecture such as sm_90, 90 or 9.0; may repeat [default: each module's own]
    #[arg(long, help_heading = TARGETS)]
    arch: Vec<String>,
    /// A GPU such as A100 or "RTX 4090", or a profile from `verify --save-device`; may repeat
    #[arg(long, value_name = "GPU", value_delimiter = ',', help_heading = TARGETS)]
    device: Vec<String>,
    /// The oldest driver, such as 535, or the CUDA version that nvidia-smi shows for it
    #[arg(long, value_name = "VERSION", help_heading = TARGETS)]
    driver: Option<Driver>,

    /// Threads per block; Y and Z may be left out
    #[arg(long, value_name = "X,Y,Z", value_parser = values::extents, help_heading = LAUNCH)]
    block: Option<[u64; 3]>,
    /// Blocks in the grid
    #[arg(long, value_name = "X,Y,Z", value_parser = values::extents, help_heading = LAUNCH)]
    grid: Option<[u64; 3]>,
    /// Blocks per cluster, if the launch gives them
    #[arg(long, value_name = "X,Y,Z", value_parser = values::extents, help_heading = LAUNCH)]
    cluster: Option<[u64; 3]>,
    /// Dynamic shared memory per block, such as 49152 or 48KiB
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, help_heading = LAUNCH)]
    #[arg(allow_negative_numbers = true)]
    shared: Option<u64>,

    #[command(flatten)]
    levels: Levels,

    /// Only the kernels whose mangled or demangled name matches; may repeat
    #[arg(long, value_name = "GLOB", help_heading = INPUTS)]
    kernel: Vec<String>,
    /// Pass over the files, folders and members of wheels that match; may repeat
    #[arg(long, value_name = "GLOB", value_parser = paths::exclusion, help_heading = INPUTS)]
    exclude: Vec<globset::Glob>,
    /// Pass over excluded paths even if they are named, as a commit hook does
    #[arg(long, help_heading = INPUTS)]
    force_exclude: bool,
    /// Search this folder for the headers of source files; may repeat
    #[arg(long, short = 'I', value_name = "DIR", help_heading = INPUTS)]
    include_dir: Vec<PathBuf>,
    /// Define a macro for source files; may repeat
    #[arg(long, short = 'D', value_name = "NAME[=VALUE]", help_heading = INPUTS)]
    #[arg(value_parser = values::define)]
    define: Vec<String>,
    /// Take each source file's flags from this compile_commands.json, or the one in this folder
    #[arg(long, value_name = "PATH", help_heading = INPUTS)]
    compile_commands: Option<PathBuf>,

    /// Run the installed ptxas and nvcc for exact figures
    #[arg(long, help_heading = EXACT)]
    exact: bool,
    /// The ptxas that `--exact` runs
    #[arg(long, value_name = "PATH", help_heading = EXACT)]
    ptxas: Option<PathBuf>,
    /// The nvcc that `--exact` runs
    #[arg(long, value_name = "PATH", help_heading = EXACT)]
    nvcc: Option<PathBuf>,
    /// Give up on one compilation after this long [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = EXACT)]
    compile_timeout: Option<Duration>,
    /// Keep the compiler's results here [default: ptxlint in the user's cache folder]
    #[arg(long, value_name = "DIR", env = "PTXLINT_CACHE_DIR", help_heading = EXACT)]
    #[arg(hide_env_values = true)]
    cache_dir: Option<PathBuf>,

    /// Use this file instead of the nearest ptxlint.toml
    #[arg(long, value_name = "FILE", conflicts_with = "isolated", help_heading = GENERAL)]
    config: Option<PathBuf>,
    /// Use no ptxlint.toml
    #[arg(long, help_heading = GENERAL)]
    isolated: bool,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.trim().trim_end_matches('s').parse::<f64>().ok();
    let seconds = seconds.filter(|&seconds| seconds > 0.0).ok_or("write a number above 0")?;
    Ok(Duration::from_secs_f64(seconds.min(YEAR)))
}

/// The result of a run, with what is needed to show it.
pub struct Checked {
    pub outcome: Outcome,
    pub files: Files,
    pub plan: Plan,
}

impl Options {
    pub fn overrides(&self) -> Result<Overrides, String> {
        let config = match &self.config {
            Some(path) => ConfigChoice::File(path.clone()),
            None if self.isolated => ConfigChoice::Isolated,
            None => ConfigChoice::Nearest,
        };
        let (grid, block, cluster, shared) = (self.grid, self.block, self.cluster, self.shared);
        Ok(Overrides {
            config,
            layer: self.layer()?,
            launch: GivenLaunch { grid, block, cluster, shared, ..GivenLaunch::default() },
            kernels: self.kernel.iter().map(|text| Pattern::new(text)).collect(),
            exact: self.exact.then(|| Exact {
                ptxas: self.ptxas.clone(),
                nvcc: self.nvcc.clone(),
                timeout: self.compile_timeout,
                cache: self.cache_dir.clone(),
            }),
            force_exclude: self.force_exclude,
            ..Overrides::default()
        })
    }

    fn layer(&self) -> Result<Layer, String> {
        let archs = self.arch.iter().flat_map(|list| list.split([',', ';'])).map(values::arch);
        let mut layer = Layer {
            archs: archs.collect::<Result<_, _>>().map_err(|fault| format!("--arch: {fault}"))?,
            driver: self.driver,
            levels: self.levels.0.clone(),
            exclude: self.exclude.clone(),
            include_dirs: self.include_dir.clone(),
            defines: self.define.clone(),
            compile_commands: self.compile_commands.clone(),
            ..Layer::default()
        };
        for name in &self.device {
            match layer.add_device(name, Path::new("")) {
                Err(_) if Path::new(name).is_file() => layer.device_files.push(name.into()),
                added => added.map_err(|fault| format!("--device: {fault}"))?,
            }
        }
        Ok(layer)
    }

    /// The files of a run on `paths`.
    pub fn files(&self, paths: &[PathBuf]) -> Files {
        let given = self.config.iter().chain(&self.compile_commands);
        Files::new(paths, &self.include_dir.iter().chain(given).cloned().collect::<Vec<_>>())
    }

    /// The flags over the configuration of `paths`, or with none of the working folder, for a
    /// command that can work under only one.
    pub fn settings(&self, paths: &[PathBuf]) -> Result<Settings, String> {
        let overrides = self.overrides()?;
        if paths.is_empty() {
            return Ok(config::settings_for(Path::new("."), &overrides)?);
        }
        let plan = Plan::new(paths, &overrides)?;
        let mut used = plan.projects.iter().filter(|project| project.has_files());
        let first = used.next().unwrap_or(&plan.projects[0]);
        if let Some(second) = used.next() {
            let configs = [first, second].map(|project| match &project.settings.config {
                Some(path) => format!("`{}`", path.display()),
                None => "none".to_owned(),
            });
            return Err(format!(
                "the inputs have different configurations, {}; choose one with `--config`",
                listed(configs)
            ));
        }
        Ok(first.settings.clone())
    }

    /// Checks `paths`, each file under its own configuration, and says which could not be checked.
    pub fn check(
        &self,
        paths: &[PathBuf],
        output: &Output,
        adjust: impl FnOnce(&mut Overrides),
    ) -> Result<Checked, String> {
        let mut overrides = self.overrides()?;
        adjust(&mut overrides);
        output.spare(paths.iter().chain(&self.compile_commands))?;
        let plan = Plan::new(paths, &overrides)?;
        let (files, progress) = (self.files(paths), Progress::new("files"));
        let mut outcome = plan.check(&files, &|done, total| progress.set(done, total));
        drop(progress);
        output.spare_read(&files)?;
        if !overrides.kernels.is_empty() {
            self.require_a_kernel(&mut outcome, paths);
        }
        report_failures(&outcome);
        Ok(Checked { outcome, files, plan })
    }

    /// A misspelt `--kernel` would otherwise pass as a clean run.
    fn require_a_kernel(&self, outcome: &mut Outcome, paths: &[PathBuf]) {
        let is_found = outcome.kernels().next().is_some() || !outcome.host.launches.is_empty();
        if is_found || outcome.files == 0 {
            return;
        }
        let patterns = listed(self.kernel.iter().map(|pattern| format!("`--kernel {pattern}`")));
        let reason = format!("no kernel matches {patterns}; `ptxlint report` lists the kernels");
        let files = paths.iter().map(|path| path.to_string_lossy().into());
        outcome.unchecked.extend(files.map(|file| Unchecked::new(&file, Gravity::Failed, &reason)));
    }
}

/// Tells the user of the named paths that could not be checked, whatever the output's format.
pub fn report_failures(outcome: &Outcome) {
    for entry in outcome.unchecked.iter().filter(|entry| entry.gravity == Gravity::Failed) {
        let image = entry.image.as_ref().map_or(String::new(), |image| format!(" ({image})"));
        terminal::error(format!("{}{image}: {}", entry.file, entry.reason));
        let is_missing_word = !entry.file.contains(['.', '/']) && !Path::new(&*entry.file).exists();
        if let Some(command) = is_missing_word.then(|| super::command_like(&entry.file)).flatten() {
            terminal::hint(format!("did you mean `ptxlint {command}`? The command comes first"));
        }
    }
}
