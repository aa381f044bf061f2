//! Mechanical fixes: one name in a faulty call gives way to another.

use super::Outcome;
use crate::model::Fix;
use crate::model::host::{Deallocator, Fault, FaultKind, Pointer, Role, Space};
use crate::source::{Sources, Span};

const DEALLOCATORS: [&str; 3] = ["cudaFree", "cudaFreeHost", "free"];
const COPY_KINDS: [&str; 3] =
    ["cudaMemcpyHostToDevice", "cudaMemcpyDeviceToHost", "cudaMemcpyDeviceToDevice"];

/// Gives each finding on a wrong deallocator or copy kind its fix.
pub fn attach(outcome: &mut Outcome, sources: &dyn Sources) {
    for fault in &outcome.host.faults {
        let Some((rule, fix)) = repair(fault, sources) else { continue };
        let findings = outcome.diagnostics.iter_mut().filter(|found| found.rule == rule);
        for found in findings.filter(|found| found.location == fault.call.location) {
            found.fix.get_or_insert_with(|| fix.clone());
        }
    }
}

/// `None` unless the wrong name is written in the call itself, once, rather than in a macro.
fn repair(fault: &Fault, sources: &dyn Sources) -> Option<(&'static str, Fix)> {
    let (rule, wrong, right) = match &fault.kind {
        FaultKind::WrongDeallocator(_, Deallocator::Kernel) => return None,
        FaultKind::WrongDeallocator(pointer, _) => {
            ("invalid-free", DEALLOCATORS, deallocator(pointer)?)
        }
        FaultKind::Direction { pointer, role, other } => {
            ("memcpy-direction", COPY_KINDS, copy_kind(pointer, *role == Role::Source, *other)?)
        }
        _ => return None,
    };
    let (file, range) = (sources.open(&fault.call.location.file)?, fault.call.location.range?);
    let (start, end) = (file.offset(range.start), file.offset(range.end));
    let call = file.text().get(start..end)?;
    let words = call.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let written: Vec<&str> = words.filter(|word| wrong.contains(word)).collect();
    let [name] = written[..] else { return None };
    let at = start + (name.as_ptr().addr() - call.as_ptr().addr());
    let fix = Fix {
        title: format!("Replace {name} with {right}"),
        location: file.locate(Span::new(at, at + name.len())),
        replacement: right.to_owned(),
    };
    (name != right).then_some((rule, fix))
}

fn deallocator(pointer: &Pointer) -> Option<&'static str> {
    let allocator = &*pointer.block.origin.as_ref()?.name;
    match pointer.block.space {
        Space::Pinned => Some("cudaFreeHost"),
        Space::Device | Space::Managed => Some("cudaFree"),
        Space::Pageable if allocator.ends_with("alloc") => Some("free"),
        _ => None,
    }
}

/// For a copy that takes the host memory at `pointer` for device memory.
fn copy_kind(pointer: &Pointer, is_source: bool, other: Option<Space>) -> Option<&'static str> {
    // In `&device_pointer` the fault is the `&`, and another kind would only hide it.
    let is_address = pointer.written.as_ref().is_some_and(|written| written.starts_with('&'));
    match other? {
        _ if is_address => None,
        Space::Device | Space::Managed if is_source => Some("cudaMemcpyHostToDevice"),
        Space::Device | Space::Managed => Some("cudaMemcpyDeviceToHost"),
        _ => None,
    }
}
