//! What the host rules say alike.

use crate::model::host::{Fault, FaultKind, HostFacts, Pointer, Precaution, Space};
use crate::model::{Diagnostic, Severity, Status, name};
use crate::rules::Context;

pub const INVALID_VALUE: Status = Status::INVALID_VALUE;
pub const ILLEGAL_ADDRESS: Status = Status::ILLEGAL_ADDRESS;
pub const SURFACES_LATER: &str = "Unless its result is checked, the error surfaces at a later call, such as the next cudaGetLastError.";

/// Reports what `describe` makes of each fault.
pub fn report_each(
    host: &HostFacts,
    context: &mut Context,
    describe: impl Fn(&Fault) -> Option<Diagnostic>,
) {
    host.faults.iter().filter_map(describe).for_each(|found| context.report(found));
}

/// An error, unless the fault takes particular inputs or rests on something that may not hold.
pub fn finding(fault: &Fault, message: String) -> Diagnostic {
    let is_proven = fault.is_certain && fault.witness.is_none();
    let message =
        fault.witness.iter().fold(message, |message, witness| format!("{message} ({witness})"));
    let severity = if fault.is_remote {
        Severity::Note
    } else if is_proven {
        Severity::Error
    } else {
        Severity::Warning
    };
    let mut found = Diagnostic::new(severity, &fault.call.location, message).about_code();
    found.kernel.clone_from(&fault.kernel);
    found
}

/// Adds the places that come last in the story.
pub fn finish(mut found: Diagnostic, fault: &Fault, access: &str) -> Diagnostic {
    if let Some(caller) = &fault.call.caller {
        found = found.related(caller, "called from here");
    }
    found = fault
        .through
        .iter()
        .fold(found, |found, call| found.related(call, "reached through this call"));
    fault.access.iter().fold(found, |found, location| found.related(location, access))
}

/// A finding that starts with where the pointer's memory came from.
pub fn about(fault: &Fault, pointer: &Pointer, message: String) -> Diagnostic {
    let mut found = finding(fault, message);
    found.subject =
        pointer.written.as_deref().filter(|it| !it.starts_with("0x")).map(str::to_owned);
    if let Some(origin) =
        pointer.block.origin.as_ref().filter(|it| it.location != fault.call.location)
    {
        let text = match pointer.block.space {
            Space::Stack | Space::Static | Space::Variable | Space::Symbol => {
                format!("`{}` is declared here", origin.name)
            }
            Space::DeviceHeap => "allocated on the device heap".to_owned(),
            _ => format!("allocated by `{}`", origin.name),
        };
        found = found.related(&origin.location, text);
    }
    found
}

pub fn spelled(pointer: &Pointer) -> String {
    pointer.written.as_ref().map_or("a pointer".into(), |written| format!("`{written}`"))
}

/// The call, or the kernel that a launch runs.
pub fn actor(fault: &Fault) -> String {
    match &*fault.call.name {
        "read" | "write" => "host code".into(),
        other => format!("`{}`", name::short(other.trim_end_matches('?'))),
    }
}

/// What a pointer leads to: "pinned memory from `cudaHostAlloc`".
pub fn memory(pointer: &Pointer) -> String {
    let (kind, is_allocated) = match pointer.block.space {
        Space::Stack => ("memory on the host's stack", false),
        Space::Static => ("a static variable of the host", false),
        Space::Pageable => ("host memory", true),
        Space::Pinned => ("pinned memory", true),
        Space::Device => ("device memory", true),
        Space::Managed => ("managed memory", true),
        Space::DeviceHeap => ("memory of the device heap", false),
        Space::Variable | Space::Symbol => ("a `__device__` or `__constant__` variable", false),
        Space::Shared | Space::DynamicShared => ("shared memory", false),
        Space::Local => ("a thread's local memory", false),
        Space::Unknown => ("memory", false),
    };
    let origin = pointer.block.origin.as_ref().filter(|_| is_allocated);
    origin.map_or(kind.into(), |origin| format!("{kind} from `{}`", origin.name))
}

/// The error for memory that is gone: a call refuses it, but an access may even seem to work.
pub fn fails_when_gone(fault: &Fault) -> String {
    match &*fault.call.name {
        "read" | "write" => "The access ends in a segmentation fault, or hits other data.".into(),
        _ if fault.kernel.is_some() => format!(
            "The kernel fails with {ILLEGAL_ADDRESS}, or overwrites whatever was allocated there since."
        ),
        _ => format!(
            "The call fails with {INVALID_VALUE}, or hits whatever was allocated there since."
        ),
    }
}

/// The finding on entry points that lack this precaution. `example` labels one that has it.
pub fn lacking(
    fault: &Fault,
    wanted: Precaution,
    mut message: String,
    example: &str,
) -> Option<Diagnostic> {
    let FaultKind::Unguarded { precaution, sibling, others, .. } = &fault.kind else { return None };
    if *precaution != wanted {
        return None;
    } else if !others.is_empty() {
        message += "; so it is in other places";
    }
    let found =
        sibling.iter().fold(finding(fault, message), |found, at| found.related(at, example));
    Some(others.iter().fold(found, |found, at| found.related(at, "here too")))
}
