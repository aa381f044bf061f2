use super::wording::{INVALID_VALUE, about, actor, finish, report_each, spelled};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("device-heap-host-access")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::HeapAccess(pointer) = &fault.kind else { return None };
    let allocator = pointer.block.origin.as_ref().map_or("malloc", |origin| &origin.name);
    let message = format!(
        "{} is given {}, which a kernel allocated with `{allocator}`: the host cannot reach the \
         device heap",
        actor(fault),
        spelled(pointer)
    );
    let fix = if fault.call.name.to_lowercase().contains("free") {
        "Release it with `free` or `delete` in a kernel, or allocate it with cudaMalloc and pass \
         it in."
    } else {
        "Allocate the buffer with cudaMalloc and pass it to the kernel, or have a kernel copy \
         the data into such a buffer."
    };
    let failure = if fault.call.name.starts_with("cu") {
        format!("The call fails with {INVALID_VALUE}")
    } else {
        "The program crashes".into()
    };
    let mut found = about(fault, pointer, message).label("a pointer into the device heap");
    found.related.extend(pointer.route.iter().cloned());
    Some(finish(found, fault, "").help(format!("{failure}. {fix}")))
}
