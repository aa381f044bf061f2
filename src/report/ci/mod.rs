//! The formats that CI services read, and what they share.

pub mod github;
pub mod gitlab;
pub mod junit;
pub mod sarif;

use super::place::{self, checkout_path, input_of};
use super::style::sentence;
use super::summary;
use crate::engine::{Outcome, gate};
use crate::model::{Diagnostic, Unchecked};

/// Each finding with the identity that it has in a baseline.
fn fingerprinted(outcome: &Outcome) -> Vec<(&Diagnostic, String)> {
    outcome.diagnostics.iter().zip(gate::fingerprints(&outcome.diagnostics)).collect()
}

/// The whole finding as lines of plain text, for a format that has one field for it.
fn story(found: &Diagnostic) -> String {
    let mut lines = vec![sentence(&found.message)];
    lines.extend(input_of(found).map(|input| format!("in {input}")));
    lines.extend(
        found
            .related
            .iter()
            .map(|label| format!("{}: {}", place::written(&label.location), sentence(&label.text))),
    );
    lines.extend(found.help.iter().flat_map(|help| help.lines()).map(sentence));
    lines.join("\n")
}

fn unchecked_message(entry: &Unchecked) -> String {
    let place = summary::place(&entry.file, entry.image.as_deref());
    format!("{place} was not checked: {}", sentence(&entry.reason))
}
