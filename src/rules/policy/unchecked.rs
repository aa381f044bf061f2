use crate::model::{Diagnostic, Gravity, Severity, Unchecked};
use crate::rules::{Context, Rule, rule};
use crate::source::Location;

pub const RULE: Rule = Rule { unchecked: Some(check), ..rule!("unchecked") };

fn check(entry: &Unchecked, context: &mut Context) {
    if entry.gravity != Gravity::Unreadable {
        return;
    }
    let repair = "Repair or rebuild it, or leave it out with `exclude` in ptxlint.toml.";
    let (what, help) = match &entry.image {
        Some(image) => (format!("`{image}`"), repair),
        None if entry.reason == Unchecked::NO_INPUT => {
            ("this folder".to_owned(), "Build it first, or do not name it.")
        }
        None => ("this file".to_owned(), repair),
    };
    let message = format!("{what} was not checked: {}", entry.reason);
    let place = Location::whole(entry.file.clone());
    let found = Diagnostic::new(Severity::Warning, &place, message).help(help);
    let subject = entry.image.as_deref().map(str::to_owned);
    context.report(Diagnostic { image: entry.image.clone(), subject, ..found });
}
