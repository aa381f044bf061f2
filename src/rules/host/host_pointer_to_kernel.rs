use super::wording::{ILLEGAL_ADDRESS, about, actor, finish, memory, report_each, spelled};
use crate::model::host::{Fault, FaultKind};
use crate::model::{Diagnostic, Severity};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("host-pointer-to-kernel")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::HostPointerInKernel(pointer) = &fault.kind else { return None };
    let message = format!(
        "{} is given {}, which leads to {}",
        actor(fault),
        spelled(pointer),
        memory(pointer)
    );
    let help = format!(
        "The kernel fails with {ILLEGAL_ADDRESS}, unless the system lets the GPU reach all host \
         memory (HMM or ATS). Pass a copy from cudaMalloc, or use cudaMallocManaged. Copying a \
         struct does not copy what its pointers lead to."
    );
    let found = Diagnostic { severity: Severity::Warning, ..about(fault, pointer, message) };
    Some(finish(found, fault, "the kernel uses it here").help(help))
}
