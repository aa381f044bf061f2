//! Reads the files of a plan in parallel, and judges each project under its own settings.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::plan::{Named, Plan, Project};
use super::walk::Found;
use super::{Files, Progress};
use crate::engine::{self, Facts, Outcome, sources};
use crate::model::{Gravity, Unchecked};
use crate::script::has_script_extension;

impl Plan {
    pub fn check(&self, files: &Files, progress: Progress) -> Outcome {
        for settings in self.projects.iter().map(|project| &project.settings) {
            settings.read_from.iter().for_each(|path| files.mark_used(path));
        }
        let read = self.read(files, progress);
        let found = self.projects.iter().flat_map(|project| &project.files);
        let fruitful: FxHashSet<&Path> = (found.zip(read.iter().flatten()))
            .filter(|(_, facts)| facts.files > 0 || !facts.unchecked.is_empty())
            .map(|(file, _)| file.identity.as_path())
            .collect();
        let mut all: Vec<Facts> = read.into_iter().map(Facts::from_iter).collect();
        for (facts, project) in all.iter_mut().zip(&self.projects) {
            facts.unchecked.extend_from_slice(&project.unchecked);
            facts.unchecked.extend(missing_include_dirs(project));
        }
        let has_failed =
            |facts: &Facts| facts.unchecked.iter().any(|it| it.gravity == Gravity::Failed);
        let is_all_bare = all.iter().all(|facts| facts.files == 0 && !has_failed(facts));
        for named in &self.named {
            let gravity = if is_all_bare { Some(Gravity::Failed) } else { named.gap(&fruitful) };
            let name = named.path.to_string_lossy().into();
            all[named.project]
                .unchecked
                .extend(gravity.map(|it| Unchecked::new(&name, it, Unchecked::NO_INPUT)));
        }
        let judged = all.into_iter().zip(&self.projects);
        Outcome::joined(
            judged.map(|(facts, it)| engine::judge(facts, &it.settings, files)).collect(),
        )
    }

    /// The facts of each file of each project.
    fn read(&self, files: &Files, progress: Progress) -> Vec<Vec<Facts>> {
        let total = self.projects.iter().map(|project| project.files.len()).sum();
        let done = AtomicUsize::new(0);
        let read_project = |project: &Project| {
            let read_file = |file: &Found| {
                let facts = super::read(&file.entry, &project.settings, files);
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, total);
                facts
            };
            project.files.par_iter().with_max_len(1).map(read_file).collect()
        };
        self.projects.par_iter().map(read_project).collect()
    }
}

impl Named {
    /// How grave it is that a folder gave nothing; `None` if it gave something.
    fn gap(&self, fruitful: &FxHashSet<&Path>) -> Option<Gravity> {
        let contents = self.contents.as_ref()?;
        if contents.iter().any(|file| fruitful.contains(file.as_path())) {
            return None;
        }
        // Plain C++ beside the kernels is ordinary. A folder without even that was not built.
        let has_source = contents
            .iter()
            .map(|it| it.to_string_lossy())
            .any(|it| sources::has_source_extension(&it) || has_script_extension(&it));
        Some(if has_source { Gravity::Listed } else { Gravity::Unreadable })
    }
}

fn missing_include_dirs(project: &Project) -> impl Iterator<Item = Unchecked> {
    let missing =
        project.settings.include_dirs.iter().filter(|it| !Path::new(".").join(it).is_dir());
    missing.map(|folder| {
        let reason = "it is given as an include folder, but there is no such folder";
        Unchecked::new(&folder.to_string_lossy().into(), Gravity::Listed, reason)
    })
}
