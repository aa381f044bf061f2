use crate::model::{Diagnostic, Severity, Status, SyntaxError};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule =
    Rule { syntax: Some(check), load_errors: |_| Status::OF_BAD_CODE, ..rule!("syntax-error") };

fn check(error: &SyntaxError, context: &mut Context) {
    let found = Diagnostic::new(Severity::Error, &error.location, &error.message).help(
        "The driver refuses PTX that does not parse with CUDA_ERROR_INVALID_PTX, and the figures \
         for this file may miss what could not be read. If a tool wrote the file, check that it \
         was not cut short or mixed with other output.",
    );
    // Inside a container all errors have the same place.
    let subject = error.image.as_deref().map(str::to_owned);
    context.report(Diagnostic { image: error.image.clone(), subject, ..found });
}
