use super::wording::{INVALID_VALUE, SURFACES_LATER, finding, finish, report_each};
use crate::model::host::{Fault, FaultKind, Limit};
use crate::model::{Diagnostic, Severity, name};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("heap-limit-too-late")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::LateLimit { limit, launch, usage } = &fault.kind else { return None };
    let (what, constant) = match limit {
        Limit::PrintfBuffer => ("printf buffer", "cudaLimitPrintfFifoSize"),
        Limit::Heap | Limit::Stack => ("device heap", "cudaLimitMallocHeapSize"),
    };
    let kernel = name::short(launch.name.trim_end_matches('?'));
    let reason = usage.as_ref().map_or("whose body is out of view".into(), |usage| {
        format!("which calls `{}`", usage.name)
    });
    let mut found = finding(
        fault,
        format!("the size of the {what} is set after the launch of `{kernel}`, {reason}"),
    );
    match usage {
        Some(usage) => {
            found = found.related(&usage.location, format!("`{kernel}` uses the {what} here"))
        }
        None => found.severity = Severity::Note,
    }
    let help = format!(
        "Once a kernel that uses the {what} has been launched, even if it never ran that line, \
         the call fails with {INVALID_VALUE}, and the size stays as it was. {SURFACES_LATER} Set \
         {constant} before the first launch."
    );
    let found = found
        .related(&launch.location, "this launch fixes the size")
        .label("too late")
        .subject(constant);
    Some(finish(found, fault, "").help(help))
}
