//! The result of a run, in an order that does not depend on threads.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::gate::baseline::Tally;
use crate::model::host::HostFacts;
use crate::model::{Code, Diagnostic, Gravity, Image, Kernel, Severity, Unchecked};
use crate::source::Location;

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub files: usize,
    pub images: Vec<Image>,
    pub host: HostFacts,
    pub diagnostics: Vec<Diagnostic>,
    pub unchecked: Vec<Unchecked>,
    /// Each container of which `exclude` left out members, with their names.
    pub excluded: Vec<(Arc<str>, Vec<String>)>,
    /// Findings left out by a comment or the configuration, and by a baseline.
    pub suppressed: usize,
    pub baselined: usize,
    pub baseline: Tally,
}

impl Outcome {
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.images.iter().flat_map(|image| &image.kernels)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics.iter().filter(|found| found.severity == severity).count()
    }

    pub fn could_not_check(&self) -> bool {
        self.unchecked.iter().any(|entry| entry.gravity == Gravity::Failed)
    }

    /// Whether it says nothing about any code, so that it must not replace an earlier result.
    pub fn is_void(&self) -> bool {
        let has_results = self.kernels().next().is_some()
            || !self.host.launches.is_empty()
            || !self.diagnostics.is_empty();
        self.files == 0 || (self.could_not_check() && !has_results)
    }

    /// For a command that shows figures, and so judges no budget or rule.
    pub fn drop_unjudged(&mut self) {
        self.unchecked.retain(|entry| entry.gravity != Gravity::Unjudged);
    }

    /// One result for projects that were judged apart. A header that several include counts once.
    pub fn joined(mut parts: Vec<Self>) -> Self {
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        let mut all = Self::default();
        for part in parts {
            all.files += part.files;
            all.images.extend(part.images);
            all.host.launches.extend(part.host.launches);
            all.host.sized.extend(part.host.sized);
            all.diagnostics.extend(part.diagnostics);
            all.unchecked.extend(part.unchecked);
            all.excluded.extend(part.excluded);
            all.suppressed += part.suppressed;
            all.baselined += part.baselined;
            all.baseline.merge(part.baseline);
        }
        all.images.sort_by(|a, b| a.location.file.cmp(&b.location.file));
        let mut seen = FxHashSet::default();
        for image in all.images.iter_mut().filter(|image| image.code == Code::Source) {
            image.kernels.retain(|it| seen.insert((it.location.clone(), it.name.clone(), it.arch)));
        }
        all.diagnostics = super::judge::merged(all.diagnostics);
        all.unchecked.sort();
        all.unchecked.dedup();
        all
    }

    /// Gives another name to each file that a finding, an image or an unchecked entry is in.
    pub fn rename_files(&mut self, new_name: impl Fn(&str) -> String) {
        let mut names = FxHashMap::<Arc<str>, Arc<str>>::default();
        let mut rename = |file: &mut Arc<str>| {
            *file = names.entry(file.clone()).or_insert_with(|| new_name(file).into()).clone();
        };
        self.unchecked.iter_mut().for_each(|entry| rename(&mut entry.file));
        let mut relocate = |location: &mut Location| {
            rename(&mut location.file);
            if let Some(origin) = &mut location.origin {
                rename(&mut Arc::make_mut(origin).file);
            }
        };
        self.images.iter_mut().for_each(|image| relocate(&mut image.location));
        for found in &mut self.diagnostics {
            found.locations_mut().for_each(&mut relocate);
            found.fix.iter_mut().for_each(|fix| relocate(&mut fix.location));
        }
    }
}
