use super::wording::{INVALID_VALUE, about, actor, finding, finish, report_each, spelled};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind, Role};
use crate::rules::{Rule, rule};
use crate::text::{counted, grouped};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("memcpy-size")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    if let FaultKind::SizeScaledTwice { first, second } = &fault.kind {
        let message = format!(
            "{} is given a count of bytes that is multiplied by the element's size again",
            actor(fault)
        );
        let help = format!(
            "It copies several times what the source holds, and fails with {INVALID_VALUE} or reads other data. Pass the number of elements."
        );
        let found = finding(fault, message)
            .related(first, "this is in bytes already")
            .related(second, "it is scaled again here");
        return Some(finish(found, fault, "").help(help));
    }
    let FaultKind::Overrun { pointer, role, bytes } = &fault.kind else { return None };
    let (whole, offset) = (pointer.block.bytes?, pointer.offset.unwrap_or(0).unsigned_abs());
    let verb = if *role == Role::Destination { "writes" } else { "reads" };
    let room = match offset {
        0 => format!("which has {}", grouped(whole)),
        _ => format!("which is {} into a block of {}", counted(offset, "byte"), grouped(whole)),
    };
    let message = format!(
        "{} {verb} {} at {}, {room}",
        actor(fault),
        counted(*bytes, "byte"),
        spelled(pointer)
    );
    let failure = match pointer.block.space.is_plain_host() {
        true => {
            "CUDA cannot know the size of host memory, so the copy runs past it, and corrupts or \
         crashes the program."
                .into()
        }
        false => format!("The call fails with {INVALID_VALUE}."),
    };
    let factor =
        [2, 4, 8, 16].into_iter().find(|factor| whole.checked_mul(*factor) == Some(*bytes));
    let fix = factor.map_or("Give the allocation and the copy the same size, in bytes.".into(), |factor| {
        format!("The copy is {factor} times the block: is a `sizeof` missing from the allocation, or of \
         the wrong type?")
    });
    Some(
        finish(about(fault, pointer, message), fault, "")
            .help(format!("{failure} {fix}"))
            .measure(*bytes),
    )
}
