use super::wording::{actor, report_each};
use crate::model::host::{Fault, FaultKind};
use crate::model::{Diagnostic, Severity};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    opt_in: true,
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("unchecked-cuda-call")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::ResultIgnored { is_launch } = fault.kind else { return None };
    let (message, help) = match is_launch {
        true => (
            format!("nothing checks the launch of {}", actor(fault)),
            "A refused launch does nothing and says nothing. Test the result of cudaGetLastError \
         after it.",
        ),
        false => (
            format!("the result of {} is not checked", actor(fault)),
            "If it fails, the error is lost or is blamed on a later call. Test the result, or cast \
         it to `void` to say that it does not matter.",
        ),
    };
    Some(
        Diagnostic::new(Severity::Warning, &fault.call.location, message)
            .subject(&*fault.call.name)
            .help(help),
    )
}
