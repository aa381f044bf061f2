use super::wording::{about, finish, memory, report_each, spelled};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("device-pointer-on-host")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::DevicePointerOnHost(pointer) = &fault.kind else { return None };
    let message =
        format!("host code {}s {} through {}", fault.call.name, memory(pointer), spelled(pointer));
    let help = "The program ends in a segmentation fault, with no CUDA error. Work on a host copy and \
         move it with cudaMemcpy, or allocate with cudaMallocManaged.";
    Some(finish(about(fault, pointer, message), fault, "").help(help))
}
