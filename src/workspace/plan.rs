//! Sorts the files of a run by their nearest configuration.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::walk::{self, Found};
use super::{baselines, config, repository};
use crate::model::{Gravity, Unchecked};
use crate::settings::{ConfigChoice, Invalid, Overrides, Settings};

/// Files that share a configuration, and are checked together.
pub struct Project {
    pub settings: Settings,
    pub(super) files: Vec<Found>,
    pub(super) unchecked: Vec<Unchecked>,
}

impl Project {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, files: Vec::new(), unchecked: Vec::new() }
    }

    pub fn has_files(&self) -> bool {
        !self.files.is_empty()
    }
}

/// A path that the user gave.
pub(super) struct Named {
    pub path: PathBuf,
    /// The index of its own project.
    pub project: usize,
    /// The real paths of a folder's files; `None` if some could not be listed, or all are excluded.
    pub contents: Option<Vec<PathBuf>>,
}

pub struct Plan {
    /// In the order in which they were met.
    pub projects: Vec<Project>,
    pub(super) named: Vec<Named>,
    /// The index of each file's project, by its name.
    owners: FxHashMap<Arc<str>, usize>,
}

impl Plan {
    pub fn new(inputs: &[PathBuf], overrides: &Overrides) -> Result<Self, Invalid> {
        let mut plan =
            Self { projects: Vec::new(), named: Vec::new(), owners: FxHashMap::default() };
        for path in inputs {
            let project = plan.project(config::config_of(path, overrides), overrides)?;
            if overrides.force_exclude
                && plan.projects[project].settings.excludes_with_folders(path)
            {
                continue;
            }
            let mut named = Named { path: path.clone(), project, contents: None };
            if path.is_dir() {
                named.contents = plan.walk(path, project, overrides);
            } else {
                plan.projects[project].files.push(Found::named(path));
            }
            plan.named.push(named);
        }
        walk::drop_repeats(plan.projects.iter_mut().map(|project| &mut project.files).collect());
        for (index, project) in plan.projects.iter().enumerate() {
            plan.owners.extend(project.files.iter().map(|file| (file.entry.name.clone(), index)));
        }
        baselines::attach(&mut plan.projects, inputs, overrides)?;
        Ok(plan)
    }

    /// The settings that an input is checked under; for any other file, the first input's.
    pub fn settings_of(&self, file: &str) -> &Settings {
        &self.projects[self.owners.get(file).copied().unwrap_or(0)].settings
    }

    /// The index of the project under `config`, which is added if it is new.
    fn project(
        &mut self,
        config: Option<PathBuf>,
        overrides: &Overrides,
    ) -> Result<usize, Invalid> {
        if let Some(known) = self.projects.iter().position(|it| it.settings.config == config) {
            return Ok(known);
        }
        self.projects.push(Project::new(config::resolve(config, overrides)?));
        Ok(self.projects.len() - 1)
    }

    /// Adds the files under a named folder. Gives what [`Named::contents`] is to be.
    fn walk(
        &mut self,
        named: &Path,
        project: usize,
        overrides: &Overrides,
    ) -> Option<Vec<PathBuf>> {
        let follows_nearest = overrides.config == ConfigChoice::Nearest;
        // A clone inside a repository is a dependency, which the project answers for.
        let holds_repositories =
            repository::root_of(&self.projects[project].settings.absolute(named)).is_none();
        let (mut contents, mut is_whole, mut has_excluded) = (Vec::new(), true, false);
        let mut visited = FxHashSet::default();
        let mut pending = VecDeque::from([(named.to_owned(), project, holds_repositories)]);
        while let Some((folder, index, holds_repositories)) = pending.pop_front() {
            let starts_project = |inner: &Path| {
                follows_nearest
                    && (config::is_in(inner) || (holds_repositories && repository::is_root(inner)))
            };
            let project = &mut self.projects[index];
            let settings = &mut project.settings;
            let config = settings.config.as_ref().map(|config| settings.absolute(config));
            settings.covers_project |=
                config.is_some_and(|config| config.starts_with(settings.absolute(&folder)));
            let walk = walk::walk(&folder, folder == named, settings, &mut visited, starts_project);
            contents.extend(walk.files.iter().map(|file| file.identity.clone()));
            is_whole &= walk.unchecked.iter().all(|entry| entry.gravity == Gravity::Listed);
            has_excluded |= walk.has_excluded;
            project.files.extend(walk.files);
            project.unchecked.extend(walk.unchecked);
            for inner in walk.nested {
                match self.nested_project(&inner, index, overrides) {
                    Ok(nested) => {
                        let is_outside = holds_repositories && !repository::is_root(&inner);
                        pending.push_back((inner, nested, is_outside));
                    }
                    Err(refusal) => {
                        is_whole = false;
                        self.projects[index].unchecked.push(refusal);
                    }
                }
            }
        }
        let is_all_excluded = has_excluded && contents.is_empty();
        (is_whole && !is_all_excluded).then_some(contents)
    }

    /// A fault in this configuration fails the run, but spares the files of the others.
    fn nested_project(
        &mut self,
        folder: &Path,
        outer: usize,
        overrides: &Overrides,
    ) -> Result<usize, Unchecked> {
        let nested = self.project(config::config_of(folder, overrides), overrides);
        let nested = nested.map_err(|invalid| {
            let reason = format!("its configuration cannot be used: {}", invalid.in_one_line());
            Unchecked::new(&folder.to_string_lossy().into(), Gravity::Failed, reason)
        })?;
        // `--write-baseline` on the outer folder records the inner one's findings too.
        let inherited = self.projects[outer].settings.baseline_path.clone();
        let own = &mut self.projects[nested].settings.baseline_path;
        *own = own.take().or(inherited);
        Ok(nested)
    }
}
