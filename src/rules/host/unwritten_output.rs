use super::wording::{about, actor, finish, report_each, spelled};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind, Unwritten};
use crate::rules::{Rule, rule};
use crate::text::counted;

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("unwritten-output")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::UnwrittenOutput { pointer, part, used } = &fault.kind else { return None };
    let (kernel, buffer) = (actor(fault), spelled(pointer));
    let (message, fix) = match part {
        Unwritten::Sum => (
            format!("{kernel} updates {buffer}, which nothing has written"),
            "Clear it first, with `cudaMemset` or `torch::zeros`.",
        ),
        Unwritten::Tail(bytes) => (
            format!(
                "no thread of {kernel} writes the last {} of {buffer}",
                counted(*bytes, "byte")
            ),
            "Round the grid up, as in `(n + block - 1) / block`, and guard the surplus threads.",
        ),
        Unwritten::Exit => (
            format!("a thread of {kernel} can leave without writing its part of {buffer}"),
            "Write it before this exit too, as the kernel's other exit does, or clear the buffer first.",
        ),
    };
    let label = if *part == Unwritten::Sum { "updated here" } else { "it leaves here" };
    let found =
        finish(about(fault, pointer, message), fault, label).related(&used.location, &used.text);
    Some(found.help(format!(
        "That part holds whatever was there before, and CUDA reports no error. {fix}"
    )))
}
