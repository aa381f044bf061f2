use super::wording::{ILLEGAL_ADDRESS, actor, finding, finish, report_each};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};
use crate::text::{counted, grouped};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    may_fault: true,
    ..rule!("shared-size-too-small")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::SharedTooSmall { needed, given } = fault.kind else { return None };
    let granted = if given == 0 { "none".into() } else { grouped(given) };
    let message = format!(
        "{} uses at least {} of dynamic shared memory, and the launch gives it {granted}",
        actor(fault),
        counted(needed, "byte")
    );
    let help = format!(
        "The kernel fails with {ILLEGAL_ADDRESS}, or silently computes with the wrong data. Give \
         the size of the `extern __shared__` array, in bytes, as the third argument of the \
         launch."
    );
    Some(finish(finding(fault, message), fault, "this access is past the end").help(help))
}
