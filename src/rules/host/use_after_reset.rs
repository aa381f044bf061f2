use super::wording::{about, actor, fails_when_gone, finish, report_each, spelled};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("use-after-reset")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::UseAfterReset { pointer, reset } = &fault.kind else { return None };
    let message = format!(
        "{} uses {}, which was allocated before `{}`",
        actor(fault),
        spelled(pointer),
        reset.name
    );
    let found = about(fault, pointer, message)
        .related(&reset.location, "this frees all that the process has on the device");
    let help = format!(
        "{} Reset the device last, after every use, free and destructor, or not at all.",
        fails_when_gone(fault)
    );
    Some(finish(found, fault, "the kernel uses it here").help(help))
}
