//! The formats that CI services read, and what they share.

pub mod github;
pub mod gitlab;
pub mod junit;
pub mod sarif;

use std::path::Path;

use super::diagnostic::input_of;
use super::style::{printable, sentence};
use super::summary;
use crate::engine::{Outcome, gate};
use crate::model::{Diagnostic, Unchecked};

/// Each finding with the identity that it has in a baseline.
fn fingerprinted(outcome: &Outcome) -> Vec<(&Diagnostic, String)> {
    outcome.diagnostics.iter().zip(gate::fingerprints(&outcome.diagnostics)).collect()
}

/// Services match paths against the checkout, so one under the current folder is made relative.
fn checkout_path(file: &str) -> String {
    let path = Path::new(file);
    let here = path.is_absolute().then(|| std::path::absolute(".").ok()).flatten();
    let inside = here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
    let inside = inside.strip_prefix(".").unwrap_or(inside);
    let inside = if inside.as_os_str().is_empty() { path } else { inside };
    inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The whole finding as lines of plain text, for a format that has one field for it.
fn story(found: &Diagnostic) -> String {
    let mut lines = vec![sentence(&found.message)];
    lines.extend(input_of(found).map(|input| format!("in {input}")));
    lines.extend(found.related.iter().map(|label| {
        format!("{}: {}", printable(&label.location.shown().to_string()), sentence(&label.text))
    }));
    lines.extend(found.help.iter().flat_map(|help| help.lines()).map(sentence));
    lines.join("\n")
}

fn unchecked_message(entry: &Unchecked) -> String {
    let place = summary::place(&entry.file, entry.image.as_deref());
    format!("{place} was not checked: {}", sentence(&entry.reason))
}
