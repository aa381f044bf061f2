use super::wording::{actor, finding, finish, report_each};
use crate::model::host::{Fault, FaultKind, Space};
use crate::model::{Diagnostic, Severity};
use crate::rules::{Rule, rule};
use crate::text::size;

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("device-leak")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    if let FaultKind::MemberLeak { member, function, sibling } = &fault.kind {
        let function =
            function.as_ref().map_or("the destructor".into(), |name| format!("`{name}`"));
        let message = format!(
            "{} allocates the member `{member}`, and {function} does not free it",
            actor(fault)
        );
        let help = format!(
            "Each object that ends leaves it behind, until a call fails with cudaErrorMemoryAllocation, \"out of memory\". Free it in {function}."
        );
        return Some(
            finding(fault, message).related(sibling, "another member is freed here").help(help),
        );
    }
    if let FaultKind::Overwritten { member, again } = &fault.kind {
        let message = format!(
            "{} allocates the member `{member}`, which is allocated again before it is freed",
            actor(fault)
        );
        let help = "The first buffer is lost each time, until a call fails with cudaErrorMemoryAllocation, \"out of memory\". Remove one of the two, or free the first.";
        return Some(finding(fault, message).related(again, "allocated again here").help(help));
    }
    let FaultKind::Leak { block, repeat, is_repeated } = &fault.kind else { return None };
    let amount = block.bytes.map_or("memory".into(), size);
    let when = if *is_repeated { " each time it runs" } else { "" };
    let mut found =
        finding(fault, format!("{} allocates {amount}{when}, and nothing frees it", actor(fault)));
    found.severity = if *is_repeated { Severity::Warning } else { Severity::Note };
    let free = if block.space == Space::Pinned { "cudaFreeHost" } else { "cudaFree" };
    let help = format!(
        "No call fails until memory runs out, with cudaErrorMemoryAllocation, \"out of memory\". \
         Call {free} on every path before the pointer is lost, or allocate once and reuse the \
         buffer."
    );
    let found = repeat
        .iter()
        .fold(found, |found, place| found.related(place, "it runs again in this loop"));
    Some(finish(found, fault, "").help(help))
}
