//! Makes one finding of one mistake, however many kernels or rules meet it, and moves it to the line
//! that the user must change.
//!
//! It comes after suppressions and the baseline, which so go on covering each part by itself.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Diagnostic, Label};
use crate::source::Location;

/// Rules that one block which is too large breaks together. Of those that it does, the first is shown.
const BLOCK_RULES: [&str; 4] =
    ["block-thread-limit", "block-dim-limit", "launch-bounds-exceeded", "registers-times-threads"];

/// Equal for the findings of several rules on one launch's block.
pub fn block_of(found: &Diagnostic) -> Option<impl std::hash::Hash + Eq + use<>> {
    let is_on_block = found.is_about_code && BLOCK_RULES.contains(&found.rule);
    is_on_block.then(|| (found.location.clone(), found.caller.clone(), found.kernel.clone()))
}

pub fn merge(diagnostics: &mut Vec<Diagnostic>) {
    if !diagnostics.iter().any(|found| found.is_about_code) {
        return;
    }
    merge_rules(diagnostics);
    merge_instances(diagnostics);
    diagnostics.iter_mut().for_each(move_to_caller);
    diagnostics.sort_by_key(|found| (found.location.file.clone(), found.location.range));
}

fn merge_rules(diagnostics: &mut Vec<Diagnostic>) {
    // The limit of z is the one that surprises, and fewer threads would not mend it.
    let rank = |found: &Diagnostic| {
        let position = BLOCK_RULES.iter().position(|rule| *rule == found.rule);
        (Reverse(found.severity), found.subject.as_deref() != Some("z"), position)
    };
    let mut best = FxHashMap::default();
    for found in diagnostics.iter() {
        if let Some(block) = block_of(found) {
            best.entry(block)
                .and_modify(|known| *known = rank(found).min(*known))
                .or_insert(rank(found));
        }
    }
    let mut shown = FxHashSet::default();
    diagnostics.retain(|found| {
        let Some(block) = block_of(found) else { return true };
        best[&block] == rank(found) && shown.insert(block)
    });
}

fn merge_instances(diagnostics: &mut Vec<Diagnostic>) {
    let mut merged: Vec<Diagnostic> = Vec::with_capacity(diagnostics.len());
    let mut positions = FxHashMap::default();
    for mut found in diagnostics.drain(..) {
        if !found.is_about_code {
            merged.push(found);
            continue;
        }
        let input = (found.location.file.clone(), found.member().map(str::to_owned));
        let shown = found.location.shown();
        let key = (
            input,
            // The instances may differ in how much of an expression is at fault.
            (shown.file.clone(), shown.range.map(|it| it.start)),
            found.caller.clone(),
            found.rule,
            found.subject.clone(),
        );
        let position = *positions.entry(key).or_insert(merged.len());
        let Some(kept) = merged.get_mut(position) else {
            merged.push(found);
            continue;
        };
        let mut instances = std::mem::take(&mut kept.instances);
        instances.extend(
            kept.kernel
                .iter()
                .filter(|_| instances.is_empty())
                .chain(&found.kernel)
                .cloned()
                .collect::<Vec<_>>(),
        );
        if (found.severity, found.measure) > (kept.severity, kept.measure) {
            std::mem::swap(kept, &mut found);
        }
        kept.instances = instances;
    }
    for found in &mut merged {
        found.instances.sort();
        found.instances.dedup();
        if found.instances.len() < 2 {
            found.instances.clear();
        }
    }
    *diagnostics = merged;
}

fn move_to_caller(found: &mut Diagnostic) {
    let Some(caller): Option<Location> = found.caller.take() else { return };
    let launch = std::mem::replace(&mut found.location, caller);
    found.related.retain(|label| label.location != found.location);
    found.related.push(Label { location: launch, text: "the kernel is launched here".into() });
}
