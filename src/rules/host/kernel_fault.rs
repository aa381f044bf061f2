use super::wording::{actor, finding, report_each};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("kernel-fault")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::Faulted { status, cause, leads } = &fault.kind else { return None };
    let message = match cause {
        Some(cause) => format!("{} faults: {cause}", actor(fault)),
        None => format!("{} faults, for a reason that is not proven", actor(fault)),
    };
    let found = leads
        .iter()
        .fold(finding(fault, message), |found, lead| found.related(&lead.location, &lead.text));
    Some(found.help(format!("A later call returns {status}, and so does every call after it.")))
}
