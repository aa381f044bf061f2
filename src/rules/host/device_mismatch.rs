use super::wording::{actor, finding, finish, lacking, report_each};
use crate::model::Diagnostic;
use crate::model::Status;
use crate::model::host::{Fault, FaultKind, Precaution};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("device-mismatch")
};

const INVALID_HANDLE: Status = Status(400);

fn describe(fault: &Fault) -> Option<Diagnostic> {
    if let FaultKind::WrongDevice { what, created, its, current } = &fault.kind {
        let message = format!(
            "{} is for device {current}, but its {what} belongs to device {its}",
            actor(fault)
        );
        let help = format!(
            "It fails with {INVALID_HANDLE}. Call `cudaSetDevice` first, or create one {what} for each device."
        );
        let found = finding(fault, message)
            .related(&created.location, format!("the {what} is created here"));
        return Some(finish(found, fault, "").help(help));
    }
    let message =
        format!("{} is launched with no guard for the device of its tensors", actor(fault));
    let help = "With a tensor of another device than the current one, the kernel runs on the wrong GPU, and fails with an \
                illegal memory access or races with other work. Start with `const at::cuda::OptionalCUDAGuard guard(device_of(tensor));`.";
    Some(lacking(fault, Precaution::DeviceGuard, message, "this one has a guard")?.help(help))
}
