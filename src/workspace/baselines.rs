//! Reads baselines, and looks up what has become of the files that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::config::{faulty, read};
use super::plan::Project;
use crate::engine::sources;
use crate::settings::baseline::{self, Anchored, Anchors, Entry, Presence, StoredFile};
use crate::settings::{Invalid, Overrides, Settings};

/// Gives each project the baseline that it names. Several may share one.
pub fn attach(
    projects: &mut [Project],
    inputs: &[PathBuf],
    overrides: &Overrides,
) -> Result<(), Invalid> {
    let mut loaded = BTreeMap::<PathBuf, Arc<Anchored>>::new();
    for index in 0..projects.len() {
        let settings = &projects[index].settings;
        let Some(path) = settings.baseline_path.clone() else { continue };
        let absolute = settings.absolute(&path);
        if !loaded.contains_key(&absolute) {
            let run = Run::new(projects, inputs, settings);
            loaded
                .insert(absolute.clone(), Arc::new(run.load(&path, overrides.rewrites_baseline)?));
        }
        let settings = &mut projects[index].settings;
        settings.baseline = loaded.get(&absolute).cloned();
        settings.read_from.push(path);
    }
    Ok(())
}

/// What a run takes in, by absolute paths.
struct Run<'a> {
    settings: &'a Settings,
    inputs: Vec<PathBuf>,
    /// Each file with the settings that it is checked under.
    files: FxHashMap<PathBuf, &'a Settings>,
}

impl<'a> Run<'a> {
    fn new(projects: &'a [Project], inputs: &[PathBuf], settings: &'a Settings) -> Self {
        let mut files = FxHashMap::default();
        for project in projects {
            let paths = project.files.iter().map(|file| settings.absolute(&*file.entry.name));
            files.extend(paths.map(|path| (path, &project.settings)));
        }
        let inputs = inputs.iter().map(|input| settings.absolute(input)).collect();
        Self { settings, inputs, files }
    }

    fn load(&self, path: &Path, is_rewritten: bool) -> Result<Anchored, Invalid> {
        let entries = entries(path, is_rewritten)?;
        let anchors = self.anchors(path);
        let names: BTreeSet<&String> = entries.iter().map(|entry| &entry.file).collect();
        let files = names.into_iter().map(|name| (name.clone(), self.look_up(name, &anchors)));
        // The first two anchors are the baseline's folder and the working folder.
        let is_whole = anchors.0[..2].iter().any(|anchor| self.walks(anchor));
        let path = self.settings.absolute(path).into();
        Ok(Anchored { path, files: files.collect(), entries, anchors, is_whole, is_rewritten })
    }

    fn anchors(&self, baseline: &Path) -> Anchors {
        let folder_of = |path: &Path| {
            if path.is_dir() {
                path.to_owned()
            } else {
                crate::source::normalized(&path.join(".."))
            }
        };
        let mut of_inputs: Vec<PathBuf> = self.inputs.iter().map(|it| folder_of(it)).collect();
        of_inputs.dedup();
        let own = folder_of(&self.settings.absolute(baseline));
        Anchors([own, self.settings.working_folder.clone()].into_iter().chain(of_inputs).collect())
    }

    fn walks(&self, path: &Path) -> bool {
        self.inputs.iter().any(|input| path.starts_with(input))
    }

    fn look_up(&self, name: &str, anchors: &Anchors) -> StoredFile {
        let places: Vec<PathBuf> = anchors.0.iter().map(|anchor| anchor.join(name)).collect();
        let own_places = || places.iter().filter(|path| anchors.stored(path) == name);
        let stored = |path: &PathBuf, presence| StoredFile { path: path.clone(), presence };
        for path in own_places() {
            if let Some(settings) = self.files.get(path) {
                return stored(path, Presence::Input { config: settings.config.clone() });
            }
        }
        if let Some(path) = places.iter().find(|path| path.symlink_metadata().is_ok()) {
            return stored(path, Presence::Present);
        }
        let is_due =
            |path: &&PathBuf| self.walks(path) && !self.settings.excludes_with_folders(path);
        match own_places().find(is_due) {
            Some(path) if !sources::has_source_extension(name) => stored(path, Presence::Missed),
            Some(path) if self.has_source_around(path) => stored(path, Presence::Deleted),
            _ => stored(&places[0], Presence::Gone),
        }
    }

    /// A folder with no source at all may be a submodule that is not checked out.
    fn has_source_around(&self, gone: &Path) -> bool {
        let Some(folder) = gone.ancestors().find(|above| above.is_dir()) else { return false };
        let mut inside = self.files.keys().filter(|file| file.starts_with(folder));
        inside.any(|file| sources::has_source_extension(&file.to_string_lossy()))
    }
}

fn entries(path: &Path, is_rewritten: bool) -> Result<Vec<Entry>, Invalid> {
    if is_rewritten && !path.is_file() {
        return Ok(Vec::new());
    }
    let parse = if is_rewritten { baseline::salvage } else { baseline::parse };
    parse(read(path)?.text()).map_err(|reason| faulty(path, &reason))
}
