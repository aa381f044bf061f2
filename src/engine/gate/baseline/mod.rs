//! Holds a run's findings against those that were accepted.
//!
//! Each accepted entry is offered to the findings (`offers`), and the two are paired (`pairing`).
//! An entry that is left over is fixed only if the run could have found it again (`coverage`).

mod coverage;
mod offers;
mod pairing;
mod tally;

use rustc_hash::FxHashSet;

pub use tally::Tally;

use self::coverage::Coverage;
use super::identity::{stable_name, stable_subject};
use super::release::unversioned;
use crate::engine::Outcome;
use crate::model::{Code, Diagnostic, Severity};
use crate::rules::Rule;
use crate::settings::Settings;
use crate::settings::baseline::{Anchored, Anchors, Entry};
use crate::source::Sources;
use crate::text::{clipped, grouped};

const MAX_CODE_CHARACTERS: usize = 80;

/// Drops the accepted findings, unless the baseline is being written, and leaves the tally.
pub fn apply(
    outcome: &mut Outcome,
    accepted: &Anchored,
    settings: &Settings,
    sources: &dyn Sources,
) {
    let current = entries(outcome, &accepted.anchors, settings, sources);
    let coverage = Coverage::new(outcome, accepted, settings, sources);
    let offers = offers::for_run(&current, accepted, &coverage);
    let (partners, left) = pairing::pair(&current, &offers);
    let mut tally = Tally::new(accepted);
    for offer in left {
        if offer.is_decisive && coverage.has_judged(&offer.entry) {
            tally.fix(offer);
        }
    }
    for (new, partner) in current.into_iter().zip(&partners) {
        let is_in_full =
            partner.is_none_or(|old| coverage.has_judged_all_of(&old.entry, &new.file));
        tally.record(new, *partner, is_in_full);
    }
    outcome.baseline = tally;
    if accepted.is_rewritten {
        return;
    }
    let mut partners = partners.into_iter();
    outcome.diagnostics.retain_mut(|found| {
        let Some(old) = partners.next().flatten() else { return true };
        let worsening = worsening(found, &old.entry, settings);
        outcome.baselined += usize::from(worsening.is_none());
        worsening.map(|change| found.message += &change).is_some()
    });
}

/// An entry for each finding, in the same order.
fn entries(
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
        let (line, file) = (place.start()?.line, sources.quote(&place.file)?);
        Some(stored_code(file.text().get(file.line_span(line).range())?))
    };
    let targets: Vec<String> =
        settings.rules.targets.all_archs().iter().map(ToString::to_string).collect();
    let entry = |found: &Diagnostic| Entry {
        file: anchors.stored(&settings.absolute(&*found.location.file)),
        member: found.member().map(unversioned),
        kernel: found.kernel.as_deref().map(stable_name),
        rule: found.rule.to_owned(),
        subject: found.subject.as_deref().map(stable_subject),
        severity: found.severity.into(),
        figure: found.measure,
        code: code(found),
        targets: if found.archs.is_empty() { Vec::new() } else { targets.clone() },
        exact: settings.exact.is_some() && !found.archs.is_empty(),
    };
    outcome.diagnostics.iter().map(entry).collect()
}

fn stored_code(line: &str) -> String {
    clipped(line.trim(), MAX_CODE_CHARACTERS).split_whitespace().collect::<Vec<_>>().join(" ")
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
