use super::wording::{about, actor, fails_when_gone, finish, report_each, spelled};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("use-after-free")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::UseAfterFree { pointer, freed } = &fault.kind else { return None };
    let message =
        format!("{} uses {} after `{}` has freed it", actor(fault), spelled(pointer), freed.name);
    let found = about(fault, pointer, message).related(&freed.location, "freed here");
    let help =
        format!("{} Free it after its last use, or allocate it again.", fails_when_gone(fault));
    Some(finish(found, fault, "the kernel uses it here").help(help))
}
