//! Finds and reads the configuration of an input.

use std::path::{Path, PathBuf};

use super::plan::Project;
use super::quotable::Quotable;
use super::repository::{self, working_folder};
use super::{Entry, Files, STDIN_NAME, baselines};
use crate::engine::Unread;
use crate::settings::{ConfigChoice, Invalid, Layer, Overrides, Settings, config, paths};
use crate::source::{SourceFile, decode};
use crate::target::Device;
use crate::text;

const MAX_CONFIG_BYTES: u64 = 4 * text::MIB;

/// The settings for one file or folder, without looking inside it.
pub fn settings_for(path: &Path, overrides: &Overrides) -> Result<Settings, Invalid> {
    let mut project = [Project::new(resolve(config_of(path, overrides), overrides)?)];
    baselines::attach(&mut project, &[path.to_owned()], overrides)?;
    let [Project { settings, .. }] = project;
    Ok(settings)
}

/// An input's configuration, as reached from the working folder.
pub fn config_of(input: &Path, overrides: &Overrides) -> Option<PathBuf> {
    match &overrides.config {
        ConfigChoice::Isolated => None,
        ConfigChoice::File(path) => Some(path.clone()),
        ConfigChoice::Nearest => nearest(input).or_else(|| overrides.fallback_config.clone()),
    }
}

/// In or above `input`, as far up as the root of its repository.
fn nearest(input: &Path) -> Option<PathBuf> {
    let here = &working_folder();
    let is_stream = input == Path::new(STDIN_NAME) || input.starts_with("/dev/fd");
    let start =
        if is_stream { here.to_owned() } else { crate::source::normalized(&here.join(input)) };
    let last = start.ancestors().find(|folder| is_in(folder) || repository::is_root(folder))?;
    is_in(last).then(|| paths::relative(&last.join(config::FILE_NAME), here))
}

/// Whether `folder` has a configuration. A link to nothing counts, and is then refused.
pub(super) fn is_in(folder: &Path) -> bool {
    folder.join(config::FILE_NAME).symlink_metadata().is_ok()
}

/// The flags over `config`. The baseline is only named.
pub(super) fn resolve(config: Option<PathBuf>, overrides: &Overrides) -> Result<Settings, Invalid> {
    let mut settings = Settings::new(overrides, working_folder());
    if let Some(path) = &config {
        let folder = path.parent().unwrap_or(Path::new(""));
        let is_named = overrides.config != ConfigChoice::Nearest;
        let quotable =
            Quotable::new(&[if is_named { path.clone() } else { settings.absolute(folder) }], &[]);
        let layer = parse(path, folder).map_err(|fault| unless_private(fault, path, &quotable))?;
        settings.read_from.push(path.clone());
        settings.apply(with_profiles(layer, &quotable)?, &settings.absolute(folder))?;
    }
    let flags = overrides.layer.clone();
    let quotable = Quotable::new(&flags.device_files, &[]);
    settings.apply(with_profiles(flags, &quotable)?, &working_folder())?;
    settings.config = config;
    if overrides.ignore_baseline {
        settings.baseline_path = None;
    }
    Ok(settings)
}

fn parse(path: &Path, folder: &Path) -> Result<Layer, Invalid> {
    let file = read(path)?;
    if file.text().len() as u64 > MAX_CONFIG_BYTES {
        let limit = text::size(MAX_CONFIG_BYTES);
        return Err(faulty(path, &format!("it is over the limit of {limit} for a configuration")));
    }
    config::parse(&file, folder)
}

fn with_profiles(mut layer: Layer, quotable: &Quotable) -> Result<Layer, Invalid> {
    for path in &layer.device_files {
        let device = Device::from_profile(read(path)?.text());
        let refused = |reason: String| unless_private(faulty(path, &reason), path, quotable);
        layer.devices.push(device.map_err(refused)?);
    }
    Ok(layer)
}

/// A fault quotes its file, and a link or a configuration can lead to any file on the machine.
fn unless_private(fault: Invalid, path: &Path, quotable: &Quotable) -> Invalid {
    if quotable.allows(path) {
        return fault;
    }
    let reason = "it is not valid, and lies outside the project; name it with a flag to see why";
    Invalid::new(match fault.location {
        Some(location) => format!("{location}: {reason}"),
        None => format!("{}: {reason}", path.display()),
    })
}

pub(super) fn read(path: &Path) -> Result<SourceFile<'static>, Invalid> {
    if path.is_dir() {
        return Err(faulty(path, "it is a folder, not a file"));
    }
    let entry = Entry::new(path, true);
    match Files::default().load(&entry) {
        Ok(bytes) => Ok(SourceFile::new(entry.name, decode(&bytes).into_owned())),
        Err(Unread::Foreign(reason) | Unread::Broken(reason)) => Err(faulty(path, &reason)),
    }
}

pub(super) fn faulty(path: &Path, reason: &str) -> Invalid {
    Invalid::new(format!("{}: {reason}", path.display()))
}
