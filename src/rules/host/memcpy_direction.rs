use super::wording::{INVALID_VALUE, about, actor, finish, memory, report_each, spelled};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind, Role, Space};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("memcpy-direction")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::Direction { pointer, role, other } = &fault.kind else { return None };
    let side = if *role == Role::Destination { "destination" } else { "source" };
    let message = format!(
        "{} takes its {side} for device memory, but {} is {}",
        actor(fault),
        spelled(pointer),
        memory(pointer)
    );
    let is_address = pointer.written.as_ref().is_some_and(|written| written.starts_with('&'));
    let fix = match (role, other) {
        _ if is_address && pointer.block.bytes.is_some_and(|bytes| bytes <= 64) => {
            "If that variable holds a device pointer, pass the pointer itself, without `&`."
        }
        (Role::Source, Some(Space::Device | Space::Managed)) => {
            "Use cudaMemcpyHostToDevice, or exchange the pointers: the destination comes first."
        }
        (Role::Destination, Some(Space::Device | Space::Managed)) => {
            "Use cudaMemcpyDeviceToHost, or exchange the pointers: the destination comes first."
        }
        _ => {
            "Pass a pointer from cudaMalloc, or correct the kind; cudaMemcpyDefault goes by the pointers."
        }
    };
    Some(
        finish(about(fault, pointer, message), fault, "")
            .help(format!("The call fails with {INVALID_VALUE}. {fix}")),
    )
}
