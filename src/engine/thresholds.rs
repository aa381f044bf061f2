//! Almost any `int` index wraps at some size, so a file gets one note for each rule: the threshold
//! that is reached first, with the others as its related places.

use rustc_hash::FxHashMap;

use crate::model::{Diagnostic, Label};
use crate::text::counted;

pub fn fold(diagnostics: &mut Vec<Diagnostic>) {
    let mut notes: Vec<Diagnostic> = diagnostics.extract_if(.., |it| it.onset.is_some()).collect();
    if notes.is_empty() {
        return;
    }
    notes.sort_by_key(|note| note.onset);
    let mut by_file: FxHashMap<_, (Diagnostic, Vec<Label>)> = FxHashMap::default();
    for note in notes {
        let key = (note.location.shown().file.clone(), note.rule);
        match by_file.get_mut(&key) {
            Some((_, others)) => others.push(Label { location: note.location, text: note.message }),
            None => _ = by_file.insert(key, (note, Vec::new())),
        }
    }
    diagnostics.extend(by_file.into_values().map(|(mut nearest, others)| {
        if !others.is_empty() {
            nearest.message +=
                &format!(" ({} in this file)", counted(others.len() as u64, "more threshold"));
        }
        nearest.related.extend(others);
        nearest
    }));
    diagnostics
        .sort_by_key(|found| (found.location.file.clone(), found.location.range, found.rule));
}
