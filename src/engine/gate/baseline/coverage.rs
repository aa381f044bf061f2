//! Whether a run could have found an accepted finding again. In doubt it could not, since an entry
//! that is kept costs a line, and one that is lost fails the next build.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::stored_code;
use crate::engine::gate::identity::{stable_name, without_parameters};
use crate::engine::gate::release::unversioned;
use crate::engine::gate::unused::is_about_launches;
use crate::engine::{Outcome, sources};
use crate::model::{Code, Gravity, Image, Kernel, Unchecked, library};
use crate::rules::policy::unjudged::{self, Evidence};
use crate::rules::policy::{budget_exceeded, unchecked};
use crate::rules::{Level, Rule};
use crate::settings::Settings;
use crate::settings::baseline::{Anchored, Entry, Grade, Presence};
use crate::source::Sources;

/// What a run had of one file.
#[derive(Default)]
struct View<'a> {
    is_compiled: bool,
    /// Those that it holds, and those that it launches.
    kernels: Vec<&'a Kernel>,
    /// The same by their names in a baseline, without parameters.
    by_name: OnceCell<FxHashMap<String, Vec<&'a Kernel>>>,
    gaps: Vec<&'a Unchecked>,
    /// `exclude` left out a part of it.
    has_excluded: bool,
    /// Then the members that were read whole, by their names in a baseline.
    whole_members: FxHashSet<String>,
}

pub struct Coverage<'a> {
    accepted: &'a Anchored,
    settings: &'a Settings,
    sources: &'a dyn Sources,
    /// By the names that the baseline has for the files.
    views: FxHashMap<String, View<'a>>,
    /// Every folder that compiled code was read in or under.
    built_folders: FxHashSet<PathBuf>,
}

impl<'a> Coverage<'a> {
    pub fn new(
        outcome: &'a Outcome,
        accepted: &'a Anchored,
        settings: &'a Settings,
        sources: &'a dyn Sources,
    ) -> Self {
        let mut by_file = FxHashMap::<&str, View>::default();
        for image in &outcome.images {
            by_file.entry(&image.location.file).or_default().is_compiled |=
                image.code != Code::Source;
        }
        for kernel in outcome.kernels() {
            by_file.entry(&kernel.location.file).or_default().kernels.push(kernel);
        }
        for site in &outcome.host.launches {
            let Some(place) = &site.launch.location else { continue };
            by_file.entry(&place.file).or_default().kernels.push(&site.kernel);
        }
        for gap in outcome.unchecked.iter().filter(|gap| gap.gravity != Gravity::Unjudged) {
            by_file.entry(&gap.file).or_default().gaps.push(gap);
        }
        for (file, parts) in &outcome.excluded {
            let view = by_file.entry(file).or_default();
            let images = outcome.images.iter().filter(|image| image.location.file == *file);
            let mut members: FxHashSet<&str> = images.filter_map(Image::member).collect();
            for member in parts.iter().filter_map(|part| library::member(file, part)) {
                members.remove(member);
            }
            view.has_excluded = true;
            view.whole_members = members.into_iter().map(unversioned).collect();
        }
        let (mut views, mut built_folders) = (FxHashMap::default(), FxHashSet::default());
        for (file, view) in by_file {
            let path = settings.absolute(file);
            if view.is_compiled {
                built_folders.extend(path.ancestors().skip(1).map(Path::to_owned));
            }
            views.insert(accepted.anchors.stored(&path), view);
        }
        Self { accepted, settings, sources, views, built_folders }
    }

    pub fn files_with_code(&self) -> impl Iterator<Item = &str> {
        let with_code =
            self.views.iter().filter(|(_, it)| it.is_compiled || !it.kernels.is_empty());
        with_code.map(|(file, _)| file.as_str())
    }

    /// For an entry that matched no finding: whether that shows it to be fixed.
    pub fn has_judged(&self, entry: &Entry) -> bool {
        let Some(rule) = Rule::named(&entry.rule) else { return false };
        let takes_all_kernels = self.settings.kernels.is_empty();
        // A file that the baseline does not name is a later release of one that it does.
        let Some(file) = self.accepted.files.get(&entry.file) else {
            return self.asks_about(entry, rule) && self.has_read(entry, rule);
        };
        match &file.presence {
            Presence::Deleted => takes_all_kernels,
            // Where nothing else is built either, it may only be waiting for the build.
            Presence::Missed => {
                takes_all_kernels
                    && file.path.parent().is_some_and(|it| self.built_folders.contains(it))
            }
            Presence::Gone => false,
            Presence::Input { config } if *config != self.settings.config => false,
            _ if !self.asks_about(entry, rule) => false,
            Presence::Input { .. } if !is_header(&entry.file) => self.has_read(entry, rule),
            // What a header's lines do depends on the files that include it.
            Presence::Input { .. } if self.accepted.is_whole => self.has_read(entry, rule),
            _ if is_header(&entry.file) => self.is_line_gone(entry),
            // The configuration, or a folder that was empty.
            _ if self.is_configuration(&file.path) => {
                takes_all_kernels && self.settings.covers_project
            }
            _ => rule.name == unchecked::RULE.name && self.built_folders.contains(&file.path),
        }
    }

    /// For an entry that matched a finding in `file`: whether that finding is all that it stood for.
    pub fn has_judged_all_of(&self, entry: &Entry, file: &str) -> bool {
        let mut gaps = self.views.get(file).into_iter().flat_map(|view| &view.gaps);
        self.has_options_of(entry) && gaps.all(|gap| gap.gravity <= Gravity::Listed)
    }

    /// Whether the options let the entry's finding be reported.
    fn asks_about(&self, entry: &Entry, rule: &Rule) -> bool {
        let options = &self.settings.rules;
        let is_hidden = entry.severity == Grade::Warning && options.warnings == Level::Allow;
        options.can_fire(rule) && !is_hidden && self.has_options_of(entry)
    }

    fn has_options_of(&self, entry: &Entry) -> bool {
        let named = self.settings.rules.targets.all_archs();
        let is_named = |target: &String| named.iter().any(|arch| arch.to_string() == *target);
        entry.targets.iter().all(is_named) && (!entry.exact || self.settings.exact.is_some())
    }

    /// Whether the run read as much of the entry's file as its rule needs.
    fn has_read(&self, entry: &Entry, rule: &Rule) -> bool {
        let Some(view) = self.views.get(&entry.file) else {
            return self.settings.kernels.is_empty();
        };
        // An entry without a member may stand for any, and one in an archive for any object.
        if view.has_excluded
            && !view.whole_members.contains(entry.member.as_deref().unwrap_or_default())
        {
            return false;
        }
        let namesakes = entry.kernel.as_deref().and_then(|kernel| view.named(kernel));
        if namesakes.is_none() && !self.settings.kernels.is_empty() {
            return false;
        }
        // An image of a kind that ptxlint never reads gave no finding last time either.
        let is_harmless = |gap: &&Unchecked| gap.gravity == Gravity::Listed && gap.image.is_some();
        if !view.gaps.iter().all(is_harmless) && !self.is_line_gone(entry) {
            return false;
        }
        let kernels = namesakes.unwrap_or(&view.kernels);
        let has_ptx = kernels.iter().any(|kernel| kernel.ptx.is_some());
        let shows = |kernel: &&Kernel| self.shows(Evidence { kernel, has_ptx }, entry, rule, view);
        kernels.is_empty() || kernels.iter().any(shows)
    }

    fn shows(&self, evidence: Evidence, entry: &Entry, rule: &Rule, view: &View) -> bool {
        let kernel = evidence.kernel;
        if rule.name == budget_exceeded::RULE.name {
            let unjudged = unjudged::budgets(kernel, &self.settings.rules);
            return !unjudged.iter().any(|key| entry.subject.as_deref() == Some(key));
        }
        // Source brings its own launches. Compiled code is given one by the options, and without
        // one its threads give no error.
        let took_launch = rule.is_about_threads() && entry.severity == Grade::Error;
        let lacks_launch = (is_about_launches(rule) || took_launch)
            && view.is_compiled
            && !sources::has_source_extension(&entry.file)
            && self.settings.launch_of(kernel).is_none();
        unjudged::is_shown(rule, evidence) && !lacks_launch
    }

    /// Whether the entry's own line of source is in its file no more.
    fn is_line_gone(&self, entry: &Entry) -> bool {
        let (Some(code), Some(file)) = (&entry.code, self.accepted.files.get(&entry.file)) else {
            return false;
        };
        let mut gaps = self.views.get(&entry.file).into_iter().flat_map(|view| &view.gaps);
        if !sources::has_source_extension(&entry.file)
            || gaps.any(|it| it.gravity > Gravity::Listed)
        {
            return false;
        }
        let Some(file) = self.sources.inspect(&file.path.to_string_lossy()) else { return false };
        let text = file.text();
        !text.trim().is_empty() && text.lines().all(|line| stored_code(line) != *code)
    }

    fn is_configuration(&self, path: &Path) -> bool {
        self.settings.config.as_ref().is_some_and(|config| self.settings.absolute(config) == path)
    }
}

impl<'a> View<'a> {
    fn named(&self, stored: &str) -> Option<&Vec<&'a Kernel>> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = FxHashMap::<_, Vec<_>>::default();
            for &kernel in &self.kernels {
                let name = without_parameters(&stable_name(&kernel.name)).to_owned();
                by_name.entry(name).or_default().push(kernel);
            }
            by_name
        });
        by_name.get(without_parameters(stored))
    }
}

fn is_header(file: &str) -> bool {
    sources::has_source_extension(file) && sources::is_header(file)
}
