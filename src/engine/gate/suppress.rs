//! Drops the findings that a comment or a `[[kernel]]` section allows.

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::comments::{MAX_COVERED_LINES, Suppression, suppressions};
use super::definitions::Definitions;
use crate::engine::Outcome;
use crate::engine::mistakes::block_of;
use crate::model::{Code, Diagnostic, Image};
use crate::settings::Settings;
use crate::source::{Location, Sources};

/// The places of the rule names, in comments and in the configuration, that dropped a finding.
pub type Used = FxHashSet<Location>;

/// One file's comments, by the rule and line that they cover.
type Coverage = FxHashMap<(&'static str, u32), Vec<Location>>;

pub fn apply(
    outcome: &mut Outcome,
    comments: &[Suppression],
    settings: &Settings,
    sources: &dyn Sources,
) -> Used {
    let mut used = Used::default();
    if outcome.diagnostics.is_empty() {
        return used;
    }
    let mut comments = Comments::new(comments, &outcome.images, settings, sources);
    let definitions = Definitions::new(&outcome.images, &outcome.host);
    let mut allowed_blocks = FxHashSet::default();
    let before = outcome.diagnostics.len();
    outcome.diagnostics.retain(|found| {
        let mut places = definitions.of(found, sources);
        places.extend([found.location.clone(), found.location.shown().clone()]);
        places.extend(found.caller.clone());
        let mut reasons = allowing_sections(found, settings);
        places.iter().for_each(|place| reasons.extend(comments.covering(place, found.rule)));
        let is_kept = reasons.is_empty();
        used.extend(reasons);
        allowed_blocks.extend(block_of(found).filter(|_| !is_kept));
        is_kept
    });
    outcome.suppressed += before - outcome.diagnostics.len();
    // The other rules would only tell of the same mistake.
    outcome
        .diagnostics
        .retain(|found| block_of(found).is_none_or(|block| !allowed_blocks.contains(&block)));
    used
}

fn allowing_sections(found: &Diagnostic, settings: &Settings) -> Vec<Location> {
    let sections = found.kernel.iter().flat_map(|symbol| settings.rules.sections_of(symbol));
    let allowed = sections.flat_map(|section| &section.allow);
    allowed.filter(|(rule, _)| *rule == found.rule).map(|(_, place)| place.clone()).collect()
}

/// The comments of the inputs, and of the headers and sources that findings lead to.
struct Comments<'a> {
    by_path: FxHashMap<PathBuf, Coverage>,
    settings: &'a Settings,
    sources: &'a dyn Sources,
}

impl<'a> Comments<'a> {
    fn new(
        known: &[Suppression],
        images: &[Image],
        settings: &'a Settings,
        sources: &'a dyn Sources,
    ) -> Self {
        // These were searched when they were read, and may be too large to open again.
        let compiled = images.iter().filter(|image| image.code != Code::Source);
        let files: FxHashSet<&Arc<str>> = compiled.map(|image| &image.location.file).collect();
        let mut by_path: FxHashMap<_, _> = files
            .into_iter()
            .map(|file| (settings.absolute(&**file), Coverage::default()))
            .collect();
        for comments in known.chunk_by(|a, b| a.location.file == b.location.file) {
            cover(
                by_path.entry(settings.absolute(&*comments[0].location.file)).or_default(),
                comments,
            );
        }
        Self { by_path, settings, sources }
    }

    fn covering(&mut self, place: &Location, rule: &'static str) -> Vec<Location> {
        let Some(range) = place.range else { return Vec::new() };
        let coverage =
            self.by_path.entry(self.settings.absolute(&*place.file)).or_insert_with(|| {
                let mut coverage = Coverage::default();
                self.sources
                    .inspect(&place.file)
                    .inspect(|file| cover(&mut coverage, &suppressions(file)));
                coverage
            });
        let lines = (range.start.line..=range.end.line).take(MAX_COVERED_LINES);
        lines.filter_map(|line| coverage.get(&(rule, line))).flatten().cloned().collect()
    }
}

fn cover(coverage: &mut Coverage, comments: &[Suppression]) {
    for comment in comments {
        let Some(rule) = comment.rule() else { continue };
        for line in comment.lines.clone() {
            coverage.entry((rule.name, line)).or_default().push(comment.location.clone());
        }
    }
}
