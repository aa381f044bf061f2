use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::host::wording::{actor, finding, finish, report_each};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("autotune-side-effect")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::TuningUpdates { parameter } = &fault.kind else { return None };
    let message = format!(
        "{} updates `{parameter}` in place, and the autotuner does not restore it",
        actor(fault)
    );
    let help = format!(
        "The autotuner times each configuration on the caller's own tensors, so the first call for each key \
         applies the update hundreds of times, and nothing is raised. Add `restore_value=[\"{parameter}\"]`, or \
         `reset_to_zero` for a sum that starts at zero."
    );
    Some(finish(finding(fault, message), fault, "updated here").help(help).subject(parameter))
}
