//! The engine's gate makes this finding, along with those on unused suppressions.

use super::Section;
use crate::model::{Diagnostic, Severity};
use crate::rules::{Rule, rule};
use crate::text::listed;

pub const RULE: Rule = rule!("unmatched-kernel");

pub fn finding(section: &Section) -> Diagnostic {
    let pattern = &section.pattern.text;
    let message =
        format!("no kernel matches `{pattern}`, so its budget and launch were not checked");
    let found = Diagnostic::new(Severity::Note, &section.location, message)
        .help("Correct the name or remove the section. `ptxlint report` lists the kernels.");
    Diagnostic { rule: RULE.name, ..found.subject(pattern) }
}

/// For a run that saw only a part of the project, in which these sections matched nothing.
pub fn reason(sections: &[&Section]) -> String {
    let patterns = listed(sections.iter().map(|section| format!("`{}`", section.pattern.text)));
    format!("no kernel of the inputs is held to the budget or launch for {patterns}")
}
