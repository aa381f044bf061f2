//! The engine's gate makes these findings, since only it knows what was suppressed.

use super::Section;
use crate::model::{Diagnostic, Severity};
use crate::rules::{Rule, rule};
use crate::source::Location;

pub const RULE: Rule = rule!("unused-suppression");

/// What the run knew of the code that a suppression covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    Full,
    /// The rule could still fire on exact figures.
    Estimates,
}

fn finding(location: &Location, subject: &str, message: String) -> Diagnostic {
    let found = Diagnostic::new(Severity::Warning, location, message).subject(subject);
    Diagnostic { rule: RULE.name, ..found }
}

/// `pattern` is the name of the `[[kernel]]` section; `None` for a comment.
pub fn stale(
    place: &Location,
    rule: &Rule,
    pattern: Option<&str>,
    evidence: Evidence,
) -> Diagnostic {
    let name = rule.name;
    let (subject, scope) = match pattern {
        Some(pattern) => (format!("{name} for {pattern}"), format!("for `{pattern}`")),
        None => (name.to_owned(), "here".to_owned()),
    };
    let found = finding(place, &subject, format!("`{name}` is allowed {scope}, but finds nothing"));
    match evidence {
        Evidence::Full => {
            found.label("unused").help("Remove it, so that it cannot hide a later fault.")
        }
        Evidence::Estimates => Diagnostic { severity: Severity::Note, ..found }
            .help("This run had only estimates. Remove it if a run on exact figures agrees."),
    }
}

pub fn unknown(place: &Location, name: &str, fault: String) -> Diagnostic {
    finding(place, name, format!("this comment suppresses nothing: {fault}"))
}

pub fn malformed(place: &Location) -> Diagnostic {
    finding(place, "form", "this comment suppresses nothing: it is not understood".to_owned())
        .help("Write it as `// ptxlint: allow(rule-name)`, with commas between several rules.")
}

pub fn unmatched(section: &Section) -> Diagnostic {
    let pattern = &section.pattern.text;
    finding(
        &section.location,
        pattern,
        format!("rules are allowed for `{pattern}`, but no kernel has that name"),
    )
    .help("Correct the name or remove the section. `ptxlint report` lists the kernels.")
}
