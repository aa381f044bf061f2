use super::wording::{actor, finding, finish, report_each};
use crate::model::Diagnostic;
use crate::model::Status;
use crate::model::host::{CaptureRefusal, Fault, FaultKind};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("illegal-in-capture")
};

const INVALIDATED: Status = Status::CAPTURE_INVALIDATED;

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::InCapture { began, reason } = &fault.kind else { return None };
    let (does, status, fix) = match reason {
        CaptureRefusal::Waits => (
            "waits for work that is only being captured",
            Status::CAPTURE_UNSUPPORTED,
            "Move the wait after `cudaGraphLaunch`, or skip it when `cudaStreamIsCapturing` says so.",
        ),
        CaptureRefusal::CapturedEvent => (
            "waits for an event that is only being captured",
            Status::CAPTURED_EVENT,
            "Order the streams with `cudaStreamWaitEvent`, and wait after `cudaGraphLaunch`.",
        ),
        CaptureRefusal::Unsafe => (
            "is not allowed during a capture in this mode",
            Status::CAPTURE_UNSUPPORTED,
            "Call it before or after the capture, allocate with `cudaMallocAsync`, or capture with `cudaStreamCaptureModeRelaxed`.",
        ),
        CaptureRefusal::LegacyStream => (
            "uses the legacy stream while a blocking stream is being captured",
            Status::CAPTURE_IMPLICIT,
            "Give the work the captured stream, with the `Async` form of a copy or fill.",
        ),
    };
    let help = format!(
        "The call fails with {}, and `cudaStreamEndCapture` then with {INVALIDATED}. {fix}",
        status
    );
    let found = finding(fault, format!("{} {does}", actor(fault)))
        .related(&began.location, "the capture begins here");
    Some(finish(found, fault, "").help(help))
}
