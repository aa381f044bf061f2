use super::wording::{about, actor, finish, report_each};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};
use crate::text::counted;

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("misaligned-access")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::Misaligned { pointer, alignment, remainder, accessed } = &fault.kind else {
        return None;
    };
    let accessed = accessed.as_ref().map_or(counted(*alignment, "byte"), |ty| format!("`{ty}`"));
    let message = format!(
        "{} accesses {accessed} at {} past a multiple of {alignment}, the alignment that it needs",
        actor(fault),
        counted(*remainder, "byte")
    );
    let help = format!(
        "The kernel fails with cudaErrorMisalignedAddress, \"misaligned address\". Round the \
         offset or the row length up to a multiple of {alignment} bytes, or use narrower \
         accesses."
    );
    let found = finish(about(fault, pointer, message), fault, "the misaligned access").help(help);
    // A file's notes on sizes that it does not check are shown as one.
    Some(if fault.is_remote { found.onset(*alignment) } else { found })
}
