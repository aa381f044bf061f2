//! Drops the findings that the user has suppressed.

use super::Outcome;
use crate::settings::Settings;
use crate::source::{SourceFile, Sources};

/// A `ptxlint: allow(rule)` comment.
#[derive(Clone, Debug)]
pub struct Suppression {}

pub fn suppressions(_file: &SourceFile) -> Vec<Suppression> {
    Vec::new()
}

/// Runs last, on merged and sorted findings whose origins exist.
pub fn apply(
    _outcome: &mut Outcome,
    _suppressions: &[Suppression],
    _settings: &Settings,
    _sources: &dyn Sources,
) {
}
