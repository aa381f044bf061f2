//! `--format sarif`: a SARIF 2.1.0 log with one run.

use std::io::{self, Write};

use serde_json::{Value, json};
use url::Url;

use super::{checkout_path, fingerprinted, unchecked_message};
use crate::engine::Outcome;
use crate::model::{Diagnostic, Fix, Gravity, Unchecked, name};
use crate::report::place::input_of;
use crate::report::style::sentence;
use crate::report::{defuse, json};
use crate::rules::Rule;
use crate::source::{Location, Range};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn write(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let mut rules: Vec<&Rule> = Rule::all().collect();
    rules.sort_by_key(|rule| rule.name);
    let tool = json!({"driver": {
        "name": "ptxlint",
        "semanticVersion": env!("CARGO_PKG_VERSION"),
        "rules": rules.iter().copied().map(descriptor).collect::<Vec<_>>(),
    }});
    let invocation = json!({
        "executionSuccessful": !outcome.could_not_check(),
        "toolExecutionNotifications": outcome.unchecked.iter().map(notification).collect::<Vec<_>>(),
    });
    let invocation = defuse::json(invocation.to_string());
    writeln!(out, r#"{{"$schema":"{SCHEMA}","version":"2.1.0","runs":[{{"#)?;
    writeln!(out, r#""tool":{tool},"#)?;
    writeln!(out, r#""invocations":[{invocation}],"#)?;
    write!(out, r#""columnKind":"unicodeCodePoints","results":"#)?;
    json::write_list(out, &fingerprinted(outcome), |(found, id)| result(found, id, &rules))?;
    writeln!(out, "}}]}}")
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": {"text": rule.summary()},
        "fullDescription": {"text": rule.summary()},
        "help": {"text": rule.page, "markdown": rule.page},
        "defaultConfiguration": {"enabled": !rule.opt_in},
    })
}

fn notification(entry: &Unchecked) -> Value {
    json!({
        "level": if entry.gravity == Gravity::Failed { "error" } else { "warning" },
        "message": message(&unchecked_message(entry)),
        "locations": [location(&Location::whole(entry.file.clone()))],
    })
}

fn result(found: &Diagnostic, fingerprint: &str, rules: &[&Rule]) -> Value {
    let help = found.help.as_ref().map(|help| format!(" {help}")).unwrap_or_default();
    let mut place = location(found.location.shown());
    if let Some(kernel) = &found.kernel {
        place["logicalLocations"] = json!([{
            "kind": "function",
            "fullyQualifiedName": name::demangled(kernel),
            "decoratedName": kernel,
        }]);
    }
    let mut result = json!({
        "ruleId": found.rule,
        "ruleIndex": rules.iter().position(|rule| rule.name == found.rule).map_or(-1, |i| i as i64),
        "level": found.severity.name(),
        "message": message(&format!("{}.{help}", sentence(&found.message))),
        "locations": [place],
        "relatedLocations": related(found),
        "partialFingerprints": {"ptxlint/v1": fingerprint},
        "properties": {
            "image": found.image,
            "archs": found.archs.iter().map(ToString::to_string).collect::<Vec<_>>(),
        },
    });
    if let Some(fix) = found.fix.as_ref().and_then(fix) {
        result["fixes"] = json!([fix]);
    }
    result
}

fn related(found: &Diagnostic) -> Vec<Value> {
    let story = found.related.iter().map(|label| (label.location.shown(), sentence(&label.text)));
    let compiled = found.location.origin.as_ref().and(input_of(found));
    let compiled = compiled.map(|input| (&found.location, format!("compiled into {input}")));
    (1..)
        .zip(story.chain(compiled))
        .map(|(id, (place, text))| {
            let mut related = location(place);
            related["id"] = json!(id);
            related["message"] = message(&text);
            related
        })
        .collect()
}

fn fix(fix: &Fix) -> Option<Value> {
    let replacement = json!({
        "deletedRegion": region(fix.location.range?),
        "insertedContent": {"text": fix.replacement},
    });
    Some(json!({
        "description": message(&fix.title),
        "artifactChanges": [{
            "artifactLocation": {"uri": uri(&fix.location.file)},
            "replacements": [replacement],
        }],
    }))
}

/// In SARIF's plain text, braces make a placeholder and square brackets a link.
fn message(text: &str) -> Value {
    let mut text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    }
    json!({"text": text})
}

fn location(place: &Location) -> Value {
    let mut physical = json!({"artifactLocation": {"uri": uri(&place.file)}});
    match place.range {
        // Without an end, a region runs to the end of the line.
        Some(Range { start, end }) if start == end => {
            physical["region"] = json!({"startLine": start.line, "startColumn": start.column});
        }
        Some(range) => physical["region"] = region(range),
        None => {}
    }
    json!({"physicalLocation": physical})
}

fn region(Range { start, end }: Range) -> Value {
    json!({
        "startLine": start.line,
        "startColumn": start.column,
        "endLine": end.line,
        "endColumn": end.column,
    })
}

/// A relative reference for a file in the checkout; otherwise a `file:` URI.
fn uri(file: &str) -> String {
    let path = checkout_path(file);
    let encoded = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let encode = |text: &str| text.bytes().map(encoded).collect::<String>();
    match Url::from_file_path(&path) {
        Ok(_) if path.starts_with('/') => format!("file://{}", encode(&path)),
        Ok(with_drive) => with_drive.into(),
        Err(()) => encode(&path),
    }
}
