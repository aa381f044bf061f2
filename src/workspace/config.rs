//! Finds and reads the configuration of each input, and checks the inputs under it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Entry, Files, Progress, STDIN_NAME};
use crate::engine::{Outcome, Unread};
use crate::model::{Gravity, Unchecked};
use crate::settings::baseline::{self, Anchored, Anchors};
use crate::settings::{ConfigChoice, Invalid, Layer, Overrides, Settings, config, paths};
use crate::source::{SourceFile, decode};
use crate::target::Device;
use crate::text;

const MAX_CONFIG_BYTES: u64 = 4 * text::MIB;

/// Inputs that share a configuration, and are checked together.
pub struct Project {
    pub config: Option<PathBuf>,
    pub settings: Settings,
    pub paths: Vec<PathBuf>,
}

/// The inputs by their configuration, in the order given.
pub fn projects(inputs: &[PathBuf], overrides: &Overrides) -> Result<Vec<Project>, Invalid> {
    let mut projects: Vec<Project> = Vec::new();
    for path in inputs {
        let config = config_of(path, overrides);
        let index = match projects.iter().position(|project| project.config == config) {
            Some(index) => index,
            None => {
                let settings = resolve(config.as_deref(), overrides, inputs)?;
                projects.push(Project { config, settings, paths: Vec::new() });
                projects.len() - 1
            }
        };
        projects[index].add(path, overrides);
    }
    Ok(projects)
}

/// The settings for one file or folder.
pub fn settings_for(path: &Path, overrides: &Overrides) -> Result<Settings, Invalid> {
    let config = config_of(path, overrides);
    resolve(config.as_deref(), overrides, &[path.to_owned()])
}

impl Project {
    fn add(&mut self, path: &Path, overrides: &Overrides) {
        let settings = &mut self.settings;
        if overrides.force_exclude && settings.excludes_with_folders(path) {
            return;
        }
        let holds =
            |config: &PathBuf| settings.absolute(config).starts_with(settings.absolute(path));
        settings.covers_project |= self.config.as_ref().is_some_and(holds);
        self.paths.push(path.to_owned());
    }
}

/// Checks each project under its own settings, and joins the results.
pub fn check(projects: &[Project], files: &Files, progress: Progress) -> Outcome {
    let mut parts = (projects.iter())
        .map(|project| super::check(&project.paths, &project.settings, files, progress));
    let mut all = parts.next().unwrap_or_default();
    parts.for_each(|part| append(&mut all, part));
    if projects.len() > 1 {
        all.diagnostics.sort_by(|a, b| a.location.file.cmp(&b.location.file));
        all.unchecked.sort();
        // A folder with nothing to check is a failure only if all of them are so.
        let is_bare_folder = |entry: &Unchecked| {
            entry.gravity == Gravity::Failed && Path::new(&*entry.file).read_dir().is_ok()
        };
        all.unchecked.retain(|entry| all.files == 0 || !is_bare_folder(entry));
    }
    all
}

fn append(all: &mut Outcome, part: Outcome) {
    all.files += part.files;
    all.images.extend(part.images);
    all.host.launches.extend(part.host.launches);
    all.diagnostics.extend(part.diagnostics);
    all.unchecked.extend(part.unchecked);
    all.suppressed += part.suppressed;
    all.baselined += part.baselined;
    all.fixed += part.fixed;
}

fn working_folder() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

/// An input's configuration, as reached from the working folder.
pub fn config_of(input: &Path, overrides: &Overrides) -> Option<PathBuf> {
    match &overrides.config {
        ConfigChoice::Isolated => None,
        ConfigChoice::File(path) => Some(path.clone()),
        ConfigChoice::Nearest => {
            let here = &working_folder();
            let is_stream = input == Path::new(STDIN_NAME) || input.starts_with("/dev/fd");
            let start =
                if is_stream { here.to_owned() } else { paths::normalized(&here.join(input)) };
            let mut candidates = start.ancestors().map(|folder| folder.join(config::FILE_NAME));
            // A link to nothing is found too, and then refused: it was meant as a configuration.
            let found = candidates.find(|path| path.symlink_metadata().is_ok())?;
            Some(paths::relative(&found, here))
        }
    }
}

fn resolve(
    config: Option<&Path>,
    overrides: &Overrides,
    inputs: &[PathBuf],
) -> Result<Settings, Invalid> {
    let mut settings = Settings::new(overrides, working_folder());
    let mut baseline = overrides.layer.baseline.clone();
    if let Some(path) = config {
        let folder = path.parent().unwrap_or(Path::new(""));
        let file = read(path)?;
        if file.text().len() as u64 > MAX_CONFIG_BYTES {
            let limit = text::size(MAX_CONFIG_BYTES);
            return Err(faulty(
                path,
                &format!("it is over the limit of {limit} for a configuration"),
            ));
        }
        let layer = config::parse(&file, folder)?;
        settings.read_from.push(path.to_owned());
        baseline = baseline.or(layer.baseline.clone());
        settings.apply(with_profiles(layer)?, &settings.absolute(folder))?;
    }
    settings.apply(with_profiles(overrides.layer.clone())?, &working_folder())?;
    if let Some(path) = baseline.filter(|_| !overrides.ignore_baseline) {
        settings.baseline = Some(Arc::new(read_baseline(&path, inputs, &settings)?));
        settings.read_from.push(path);
    }
    Ok(settings)
}

fn with_profiles(mut layer: Layer) -> Result<Layer, Invalid> {
    for path in &layer.device_files {
        let device = Device::from_profile(read(path)?.text());
        layer.devices.push(device.map_err(|reason| faulty(path, &reason))?);
    }
    Ok(layer)
}

/// What the paths in the baseline at `path` are relative to, for a run on `inputs`.
pub fn anchors(path: &Path, inputs: &[PathBuf], settings: &Settings) -> Anchors {
    let folder_of = |path: &Path| {
        let path = settings.absolute(path);
        if path.is_dir() { path } else { paths::normalized(&path.join("..")) }
    };
    let mut folders = vec![folder_of(path), settings.working_folder.clone()];
    folders.extend(inputs.iter().map(|input| folder_of(input)));
    folders.dedup();
    Anchors(folders)
}

fn read_baseline(
    path: &Path,
    inputs: &[PathBuf],
    settings: &Settings,
) -> Result<Anchored, Invalid> {
    let entries = baseline::parse(read(path)?.text()).map_err(|reason| faulty(path, &reason))?;
    let anchors = anchors(path, inputs, settings);
    let files: BTreeSet<&String> = entries.iter().map(|entry| &entry.file).collect();
    let is_gone = |file: &&String| !anchors.0.iter().any(|anchor| anchor.join(file).exists());
    let gone = files.into_iter().filter(is_gone).cloned().collect();
    Ok(Anchored { entries, anchors, gone })
}

fn read(path: &Path) -> Result<SourceFile<'static>, Invalid> {
    if path.is_dir() {
        return Err(faulty(path, "it is a folder, not a file"));
    }
    let entry = Entry::new(path, true);
    match Files::default().load(&entry) {
        Ok(bytes) => Ok(SourceFile::new(entry.name, decode(&bytes).into_owned())),
        Err(Unread::Foreign(reason) | Unread::Broken(reason)) => Err(faulty(path, &reason)),
    }
}

fn faulty(path: &Path, reason: &str) -> Invalid {
    Invalid::new(format!("{}: {reason}", path.display()))
}
