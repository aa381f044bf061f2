//! The engine's gate makes this finding, along with those on unused suppressions.

use super::Section;
use crate::model::{Diagnostic, Severity};
use crate::rules::{Rule, rule};

pub const RULE: Rule = rule!("unmatched-kernel");

pub fn finding(section: &Section) -> Diagnostic {
    let pattern = &section.pattern.text;
    let message =
        format!("no kernel matches `{pattern}`, so its budget and launch were not checked");
    let found = Diagnostic::new(Severity::Note, &section.location, message)
        .help("Correct the name or remove the section. `ptxlint report` lists the kernels.");
    Diagnostic { rule: RULE.name, ..found.subject(pattern) }
}
