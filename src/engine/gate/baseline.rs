//! Holds a run's findings against those that were accepted.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::identity::{stable_name, stable_subject, without_parameters};
use crate::engine::Outcome;
use crate::model::{Code, Diagnostic, Severity};
use crate::rules::Rule;
use crate::settings::Settings;
use crate::settings::baseline::{Anchored, Anchors, Entry};
use crate::source::Sources;
use crate::text::{clipped, grouped};

const MAX_CODE_CHARACTERS: usize = 80;

/// An entry for each finding, in the same order.
pub fn entries(
    outcome: &Outcome,
    anchors: &Anchors,
    settings: &Settings,
    sources: &dyn Sources,
) -> Vec<Entry> {
    let compiled = outcome.images.iter().filter(|image| image.code != Code::Source);
    let generated: FxHashSet<_> = compiled.map(|image| &image.location.file).collect();
    let code = |found: &Diagnostic| {
        let place =
            Some(found.location.shown()).filter(|place| !generated.contains(&place.file))?;
        let (line, file) = (place.start()?.line, sources.open(&place.file)?);
        let text =
            clipped(file.text().get(file.line_span(line).range())?.trim(), MAX_CODE_CHARACTERS);
        Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let entry = |found: &Diagnostic| Entry {
        file: anchors.stored(&settings.absolute(&*found.location.file)),
        kernel: found.kernel.as_deref().map(stable_name),
        rule: found.rule.to_owned(),
        subject: found.subject.as_deref().map(stable_subject),
        severity: found.severity.into(),
        figure: found.measure,
        code: code(found),
    };
    outcome.diagnostics.iter().map(entry).collect()
}

/// How near an accepted finding's file must be to the new one's.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Same,
    /// It has the same name, in a folder that the run did not see.
    Moved,
    /// It exists no more.
    Renamed,
}

/// What must agree for two findings to be one. Passes go from strict to loose, and each entry
/// answers for one finding only, so a second finding of the same kind is new.
#[derive(Clone, Copy)]
struct Pass {
    place: Place,
    parameters: bool,
    code: bool,
    figure: bool,
}

impl Pass {
    fn all() -> impl Iterator<Item = Self> {
        [Place::Same, Place::Moved, Place::Renamed].into_iter().flat_map(|place| {
            let strictness = [[true; 3], [true, true, false], [true, false, false], [false; 3]];
            strictness.map(|[parameters, code, figure]| Self { place, parameters, code, figure })
        })
    }

    fn key(self, entry: &Entry) -> Option<([&str; 5], Option<u64>)> {
        let kernel = entry.kernel.as_deref().unwrap_or_default();
        let code = entry.code.as_deref().filter(|_| self.code).unwrap_or_default();
        let file = match self.place {
            Place::Same => &entry.file,
            Place::Moved => entry.file.rsplit('/').next().unwrap_or_default(),
            // Without its file, a rule's name alone identifies nothing.
            Place::Renamed if kernel.is_empty() && code.is_empty() => return None,
            Place::Renamed => "",
        };
        let kernel = if self.parameters { kernel } else { without_parameters(kernel) };
        let subject = entry.subject.as_deref().unwrap_or_default();
        Some(([&entry.rule, file, kernel, subject, code], entry.figure.filter(|_| self.figure)))
    }
}

pub fn apply(
    outcome: &mut Outcome,
    accepted: &Anchored,
    settings: &Settings,
    sources: &dyn Sources,
) {
    let current = entries(outcome, &accepted.anchors, settings, sources);
    let files: FxHashSet<_> = outcome.images.iter().map(|image| &*image.location.file).collect();
    let mut seen: FxHashSet<String> =
        files.into_iter().map(|file| accepted.anchors.stored(&settings.absolute(file))).collect();
    seen.extend(current.iter().map(|entry| entry.file.clone()));

    let (partners, left) = pair(&current, accepted, &seen);
    let is_fixed = |old: &&Entry| {
        let is_checked = Rule::named(&old.rule).is_some_and(|rule| settings.rules.is_enabled(rule));
        is_checked && seen.contains(&old.file) && settings.kernels.is_empty()
    };
    outcome.fixed += left.into_iter().filter(is_fixed).count();
    let mut partners = partners.into_iter();
    outcome.diagnostics.retain_mut(|found| {
        let Some(old) = partners.next().flatten() else { return true };
        let worsening = worsening(found, old, settings);
        outcome.baselined += usize::from(worsening.is_none());
        worsening.map(|change| found.message += &change).is_some()
    });
}

/// The accepted entry of each current one, and the accepted entries that are left over.
fn pair<'a>(
    current: &[Entry],
    accepted: &'a Anchored,
    seen: &FxHashSet<String>,
) -> (Vec<Option<&'a Entry>>, Vec<&'a Entry>) {
    // Like is paired with like: the worst of each side first.
    let worst_first = |entries: &[Entry]| {
        let mut order: Vec<usize> = (0..entries.len()).collect();
        order.sort_by_key(|&index| Reverse((entries[index].figure, entries[index].severity)));
        order
    };
    let (mut new, mut old) = (worst_first(current), worst_first(&accepted.entries));
    let mut partners = vec![None; current.len()];
    for pass in Pass::all() {
        let is_offered = |entry: &Entry| match pass.place {
            Place::Same => true,
            Place::Moved => !seen.contains(&entry.file),
            Place::Renamed => accepted.gone.contains(&entry.file),
        };
        let mut offers = FxHashMap::<_, VecDeque<usize>>::default();
        for &index in old.iter().filter(|&&index| is_offered(&accepted.entries[index])) {
            if let Some(key) = pass.key(&accepted.entries[index]) {
                offers.entry(key).or_default().push_back(index);
            }
        }
        let mut taken = FxHashSet::default();
        new.retain(|&index| {
            let offer = pass.key(&current[index]).and_then(|key| offers.get_mut(&key)?.pop_front());
            partners[index] = offer.map(|offer| &accepted.entries[offer]);
            taken.extend(offer);
            offer.is_none()
        });
        old.retain(|index| !taken.contains(index));
    }
    (partners, old.into_iter().map(|index| &accepted.entries[index]).collect())
}

/// What to add to the message of a finding that is worse than it was.
fn worsening(found: &Diagnostic, old: &Entry, settings: &Settings) -> Option<String> {
    if let Some((before, now)) = old.figure.zip(found.measure).filter(|(before, now)| now > before)
    {
        return Some(format!(
            " (worse than in the baseline: {} → {})",
            grouped(before),
            grouped(now)
        ));
    }
    // A stricter level than the baseline was written under does not make a finding worse.
    let before = Severity::from(old.severity);
    let levelled = settings.rules.severity(Rule::named(found.rule)?, before);
    (found.severity > before.max(levelled))
        .then(|| format!(" (a {} in the baseline)", before.name()))
}
