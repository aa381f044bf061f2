//! `--format gitlab`: a Code Quality report.

use std::io::{self, Write};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{checkout_path, fingerprinted, story, unchecked_message};
use crate::engine::Outcome;
use crate::model::{Diagnostic, Gravity, Severity, Unchecked};
use crate::report::style::sentence;
use crate::report::{json, summary};

pub fn write(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let findings = fingerprinted(outcome).into_iter().map(finding);
    let issues: Vec<Value> =
        findings.chain(summary::without_finding(outcome).map(unchecked)).collect();
    json::write_list(out, &issues, |issue| issue)?;
    writeln!(out)
}

fn finding((found, fingerprint): (&Diagnostic, String)) -> Value {
    let place = found.location.shown();
    let line = place.start().map_or(1, |start| start.line);
    json!({
        "check_name": found.rule,
        "description": sentence(&found.message),
        "content": {"body": story(found)},
        "severity": match found.severity {
            Severity::Error => "critical",
            Severity::Warning => "minor",
            Severity::Note => "info",
        },
        "fingerprint": fingerprint,
        "location": {"path": checkout_path(&place.file), "lines": {"begin": line}},
    })
}

fn unchecked(entry: &Unchecked) -> Value {
    let path = checkout_path(&entry.file);
    let identity = [&path, entry.image.as_deref().unwrap_or_default(), &entry.reason].join("\0");
    let digest = Sha256::digest(identity);
    json!({
        "check_name": "unchecked",
        "description": unchecked_message(entry),
        "severity": if entry.gravity == Gravity::Failed { "critical" } else { "info" },
        "fingerprint": hex::encode(digest),
        "location": {"path": path, "lines": {"begin": 1}},
    })
}
