use super::wording::{actor, finding, finish, lacking, report_each};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind, Precaution};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("stream-mismatch")
};

const SYMPTOM: &str = "Nothing orders it with a non-blocking stream's work, so it can run too early or too late, and a capture leaves it out or fails.";

fn describe(fault: &Fault) -> Option<Diagnostic> {
    if let FaultKind::DefaultStream { given } = &fault.kind {
        let message = format!(
            "{} goes to the default stream, although the code was given `{}`",
            actor(fault),
            given.text
        );
        let found =
            finding(fault, message).related(&given.location, "the stream that it was given");
        return Some(
            finish(found, fault, "").help(format!("{SYMPTOM} Pass `{}` to it.", given.text)),
        );
    }
    let message =
        format!("{} is launched on the default stream, not on PyTorch's current one", actor(fault));
    let found = lacking(fault, Precaution::CurrentStream, message, "this uses the current stream")?;
    Some(found.help(format!("{SYMPTOM} Launch it on `at::cuda::getCurrentCUDAStream()`.")))
}
