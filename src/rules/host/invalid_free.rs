use super::wording::{
    INVALID_VALUE, SURFACES_LATER, about, actor, finish, memory, report_each, spelled,
};
use crate::model::Diagnostic;
use crate::model::host::{Deallocator, Fault, FaultKind, Pointer, Space};
use crate::rules::{Rule, rule};
use crate::text::counted;

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("invalid-free")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let call = actor(fault);
    let (found, fix) = match &fault.kind {
        FaultKind::WrongDeallocator(pointer, _) => {
            let message =
                format!("{call} is given {}, which is {}", spelled(pointer), memory(pointer));
            (about(fault, pointer, message), right_way(pointer))
        }
        FaultKind::InteriorFree(pointer) => {
            let place = pointer.offset.map_or("past".into(), |offset| {
                let side = if offset < 0 { "before" } else { "past" };
                format!("{} {side}", counted(offset.unsigned_abs(), "byte"))
            });
            let message = format!(
                "{call} is given {}, which is {place} the start of its block",
                spelled(pointer)
            );
            (
                about(fault, pointer, message),
                "Keep the pointer that the allocator returned, and free that.",
            )
        }
        FaultKind::DoubleFree { pointer, first } => {
            let message = format!("{call} is given {}, which was freed already", spelled(pointer));
            let first_place = first
                .caller
                .as_ref()
                .filter(|_| first.location == fault.call.location)
                .unwrap_or(&first.location);
            let found = about(fault, pointer, message).related(first_place, "first freed here");
            (
                found,
                "Free each block once. An object that frees in its destructor must not be copied, as it \
         is when passed by value.",
            )
        }
        _ => return None,
    };
    let failure = match &fault.kind {
        FaultKind::WrongDeallocator(_, Deallocator::Host) => {
            "The program crashes, or corrupts its heap.".into()
        }
        FaultKind::WrongDeallocator(_, Deallocator::Kernel) => {
            "The kernel fails, or corrupts the device heap.".into()
        }
        _ => format!("The call fails with {INVALID_VALUE}, and frees nothing. {SURFACES_LATER}"),
    };
    Some(finish(found, fault, "").help(format!("{failure} {fix}")))
}

fn right_way(pointer: &Pointer) -> &'static str {
    let allocator = pointer.block.origin.as_ref().map_or("", |origin| &origin.name);
    match pointer.block.space {
        Space::Pinned => "Free it with cudaFreeHost.",
        Space::Device | Space::Managed => "Free it with cudaFree, on the host.",
        Space::Pageable if allocator == "new" => "Release it with `delete`.",
        Space::Pageable if allocator.starts_with("std::") => "Leave it to its container.",
        Space::Pageable => "Release it with `free`.",
        Space::Stack | Space::Static => {
            "A variable is never freed: if it holds pointers, free each of those instead."
        }
        _ => "It was never allocated, so remove the call.",
    }
}
