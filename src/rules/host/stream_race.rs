use super::wording::{about, actor, finish, report_each, spelled};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind, Pointer};
use crate::model::name;
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("stream-race")
};

const UNAWAITED: &str = "this is queued, and nothing waits for it";

fn buffer(pointer: &Pointer) -> String {
    if pointer.written.is_some() { spelled(pointer) } else { "a buffer".into() }
}

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let verb = |is_write: &bool| if *is_write { "write" } else { "read" };
    let found = match &fault.kind {
        FaultKind::Race { pointer, is_write, is_host, queued, is_queued_write } => {
            let other = format!("`{}`", name::short(&queued.name));
            let (place, fix) = match is_host {
                true => (
                    "",
                    "Wait for that work first, with `cudaStreamSynchronize` or an event, or use a second buffer.",
                ),
                false => (
                    " on another stream",
                    "Record an event after that work, and make this stream wait for it with `cudaStreamWaitEvent`.",
                ),
            };
            let message = format!(
                "{} {}s {} while {other}{place} may still {} it",
                actor(fault),
                verb(is_write),
                buffer(pointer),
                verb(is_queued_write)
            );
            let help = format!("The result depends on timing, and CUDA reports no error. {fix}");
            about(fault, pointer, message).related(&queued.location, UNAWAITED).help(help)
        }
        FaultKind::Refilled { pointer, queued } => {
            let message = format!(
                "the host has refilled {} while an earlier `{}` may still read it",
                buffer(pointer),
                queued.name
            );
            let help = "The result depends on timing, and CUDA reports no error. Wait for that copy before the buffer is \
                filled again, with `cudaStreamSynchronize` or an event, or use a second buffer.";
            let found = about(fault, pointer, message).help(help);
            match queued.location == fault.call.location {
                true => found
                    .label("its source has changed since the last time, and nothing has waited"),
                false => found
                    .label("its source has changed by now")
                    .related(&queued.location, UNAWAITED),
            }
        }
        FaultKind::CapturedBufferEnded { pointer, copy } => {
            let message = format!(
                "the graph copies {}, whose memory has ended since the capture",
                spelled(pointer)
            );
            let help = "A captured copy keeps the address, not the data, so it uses whatever lies there when the graph \
                        runs. Keep the buffer alive for as long as the graph.";
            about(fault, pointer, message)
                .related(&copy.location, "the copy is captured here")
                .help(help)
        }
        _ => return None,
    };
    Some(finish(found, fault, ""))
}
