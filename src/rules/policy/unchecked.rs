use crate::model::{Diagnostic, Gravity, Severity, Unchecked};
use crate::rules::{Context, Rule, rule};
use crate::source::Location;

pub const RULE: Rule = Rule { unchecked: Some(check), ..rule!("unchecked") };

fn check(entry: &Unchecked, context: &mut Context) {
    if entry.gravity != Gravity::Unreadable {
        return;
    }
    let what = entry.image.as_ref().map_or("this file".to_owned(), |image| format!("`{image}`"));
    let message = format!("{what} was not checked: {}", entry.reason);
    let found = Diagnostic::new(Severity::Warning, &Location::whole(entry.file.clone()), message)
        .help("Repair or rebuild it, or leave it out with `exclude` in ptxlint.toml.");
    let subject = entry.image.as_deref().map(str::to_owned);
    context.report(Diagnostic { image: entry.image.clone(), subject, ..found });
}
