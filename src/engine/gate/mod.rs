//! Drops the findings that the user has suppressed or accepted, and reports stale suppressions.

pub mod baseline;
mod comments;
mod definitions;
pub mod identity;
pub mod release;
mod suppress;
mod unused;

pub use comments::{Suppression, script_suppressions, suppressions};
pub use definitions::source_name;
pub use identity::fingerprints;

use super::Outcome;
use crate::model::Severity;
use crate::rules::Level;
use crate::settings::Settings;
use crate::source::Sources;

/// Runs last, on merged and sorted findings whose origins exist.
pub fn apply(
    outcome: &mut Outcome,
    suppressions: &[Suppression],
    settings: &Settings,
    sources: &dyn Sources,
) {
    let used = suppress::apply(outcome, suppressions, settings, sources);
    let unused = unused::find(outcome, suppressions, &used, settings);
    outcome.unchecked.extend(unused.unjudged);
    outcome.unchecked.sort();
    if !unused.findings.is_empty() {
        outcome.diagnostics.extend(unused.findings);
        let place =
            |found: &crate::model::Diagnostic| (found.location.file.clone(), found.location.range);
        outcome.diagnostics.sort_by_key(place);
    }
    if settings.rules.warnings == Level::Allow {
        outcome.diagnostics.retain(|found| found.severity != Severity::Warning);
    }
    if let Some(accepted) = &settings.baseline {
        baseline::apply(outcome, accepted, settings, sources);
    }
}
