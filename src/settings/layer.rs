//! What one source of options says, and how the flags go over the configuration.

use std::path::{Path, PathBuf};

use globset::Glob;

use super::paths::Excludes;
use super::{Exact, Invalid, Settings, Trial, values};
use crate::model::LineScope;
use crate::rules::compatibility::support_lost::Requirement;
use crate::rules::policy::{GivenLaunch, Pattern, Section};
use crate::rules::{self, Level, Rule};
use crate::target::{Arch, Device, Driver};

/// What a level is given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selector {
    Rule(&'static str),
    Warnings,
    All,
}

impl std::str::FromStr for Selector {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match values::canonical(name).as_str() {
            "warnings" | "warning" => Ok(Self::Warnings),
            "all" => Ok(Self::All),
            _ => values::rule(name).map(|rule| Self::Rule(rule.name)),
        }
    }
}

/// Sets one of the rules' thresholds.
pub type Threshold = fn(&mut rules::Options, u64);

/// The options from the flags or from one file. Its paths are as reached from the working folder.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub archs: Vec<Arch>,
    pub devices: Vec<Device>,
    /// Profiles from `verify --save-device`, which are added to `devices` when they are read.
    pub device_files: Vec<PathBuf>,
    pub driver: Option<Driver>,
    /// In the order given: the last wins.
    pub levels: Vec<(Selector, Level)>,
    pub thresholds: Vec<(Threshold, u64)>,
    pub sections: Vec<Section>,
    pub libraries: Vec<Requirement>,
    pub inputs: crate::model::InputRanges,
    pub trials: Vec<(Pattern, Trial)>,
    pub exclude: Vec<Glob>,
    pub include_dirs: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub compile_commands: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ConfigChoice {
    /// The nearest `ptxlint.toml` in or above each file's folder, within its repository.
    #[default]
    Nearest,
    File(PathBuf),
    Isolated,
}

/// All that a front end can set over the configuration.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub config: ConfigChoice,
    /// For the files that have no nearest configuration.
    pub fallback_config: Option<PathBuf>,
    pub layer: Layer,
    pub launch: GivenLaunch,
    pub kernels: Vec<Pattern>,
    pub exact: Option<Exact>,
    pub detail: bool,
    pub lines: LineScope,
    pub starts_in_own_code: bool,
    /// Apply `exclude` to the paths that are named too.
    pub force_exclude: bool,
    /// Use no baseline, though the configuration names one.
    pub ignore_baseline: bool,
    /// The layer's baseline is about to be written, so it hides nothing and need not exist.
    pub rewrites_baseline: bool,
}

impl Layer {
    /// Takes a model's name, or the path of a profile relative to `folder`.
    pub fn add_device(&mut self, name: &str, folder: &Path) -> Result<(), String> {
        if name.contains(['/', '\\']) || name.to_ascii_lowercase().ends_with(".json") {
            self.device_files.push(folder.join(name));
        } else {
            self.devices.push(name.parse()?);
        }
        Ok(())
    }
}

impl Settings {
    /// The settings that only a front end gives, before any layer.
    pub fn new(overrides: &Overrides, working_folder: PathBuf) -> Self {
        Self {
            rules: rules::Options { launch: overrides.launch.clone(), ..rules::Options::default() },
            kernels: overrides.kernels.clone(),
            exact: overrides.exact.clone(),
            detail: overrides.detail,
            lines: overrides.lines,
            starts_in_own_code: overrides.starts_in_own_code,
            working_folder,
            ..Self::default()
        }
    }

    /// Puts `layer`, whose patterns are relative to `root`, over what is set.
    pub fn apply(&mut self, layer: Layer, root: &Path) -> Result<(), Invalid> {
        self.read_from.extend(layer.device_files);
        let targets = &mut self.rules.targets;
        // Both answer where the code must run, so a new answer replaces the whole of the old.
        if !(layer.archs.is_empty() && layer.devices.is_empty()) {
            targets.archs = distinct(layer.archs);
            targets.devices = distinct(layer.devices);
        }
        targets.driver = layer.driver.or(targets.driver);
        for (selector, level) in layer.levels {
            match selector {
                Selector::Rule(name) => self.rules.levels.extend([(name, level)]),
                Selector::All => self.rules.levels.extend(Rule::all().map(|r| (r.name, level))),
                Selector::Warnings => self.rules.warnings = level,
            }
        }
        layer.thresholds.into_iter().for_each(|(set, value)| set(&mut self.rules, value));
        layer.sections.iter().for_each(|section| self.rules.section_index.push(&section.pattern));
        self.rules.sections.extend(layer.sections);
        self.rules.libraries.extend(layer.libraries);
        self.rules.inputs.extend(layer.inputs);
        for (pattern, trial) in layer.trials {
            self.trial_index.push(&pattern);
            self.trials.push(trial);
        }
        if !layer.exclude.is_empty() {
            self.excluded.push(Excludes::new(root, &layer.exclude).map_err(Invalid::new)?);
        }
        // The first folder that has a header wins, and the last definition of a macro.
        self.include_dirs.splice(0..0, layer.include_dirs);
        self.defines.extend(layer.defines);
        self.compile_commands = layer.compile_commands.or(self.compile_commands.take());
        self.baseline_path = layer.baseline.or(self.baseline_path.take());
        Ok(())
    }
}

fn distinct<T: PartialEq>(items: Vec<T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}
