//! Which findings stand for which of CUDA's refusals, and the driver's evidence on a kernel.

use serde::{Deserialize, Serialize};

use crate::figure::{Figure, Origin};
use crate::model::{Diagnostic, Kernel, Resources, Severity, Status};

/// The errors with which the driver refuses to load a module that has this finding.
pub fn load_errors(found: &Diagnostic) -> &'static [Status] {
    match found.rule {
        _ if found.severity != Severity::Error => &[],
        "ptx-version" => &[Status::PTX_VERSION, Status::INVALID_PTX],
        "driver-version" => &[Status::INVALID_IMAGE, Status::NO_BINARY],
        "arch-mismatch" => &[Status::INVALID_PTX, Status::NO_BINARY, Status::INVALID_IMAGE],
        "shared-memory-limit" if found.subject.as_deref() != Some("static") => &[],
        "syntax-error"
        | "parameter-size-limit"
        | "constant-memory-limit"
        | "shared-memory-limit" => &[Status::INVALID_PTX, Status::INVALID_IMAGE],
        _ => &[],
    }
}

/// The errors with which a launch that has this finding is refused.
pub fn launch_errors(found: &Diagnostic) -> &'static [Status] {
    match found.rule {
        _ if found.severity != Severity::Error => &[],
        "block-dim-limit"
        | "block-thread-limit"
        | "grid-dim-limit"
        | "zero-launch-dim"
        | "launch-bounds-exceeded"
        | "invalid-launch-bounds"
        | "shared-opt-in"
        | "shared-memory-limit"
        | "local-memory-limit" => &[Status::INVALID_VALUE, Status::INVALID_CONFIGURATION],
        "registers-times-threads" => &[Status::OUT_OF_RESOURCES],
        "cluster-grid-mismatch" | "cluster-size-limit" => &[Status::CLUSTER_SIZE],
        "local-memory-reservation" => &[Status::OUT_OF_MEMORY],
        "cooperative-grid-limit" => &[Status::COOPERATIVE_TOO_LARGE],
        _ => &[],
    }
}

/// Whether a kernel with this finding may fault while it runs.
pub fn may_fault(found: &Diagnostic) -> bool {
    let rules = ["recursion-stack", "device-malloc-unchecked", "shared-size-too-small"];
    found.severity > Severity::Note && rules.contains(&found.rule)
}

/// What `cuFuncGetAttribute` says of a loaded kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub registers: Option<u64>,
    pub local_bytes: Option<u64>,
    pub shared_bytes: Option<u64>,
    pub max_threads: Option<u64>,
}

impl Attributes {
    /// Puts the driver's figures in place of the estimates.
    pub fn apply(&self, kernel: &mut Kernel) {
        let exact = |value: Option<u64>| {
            value.map_or(Figure::unknown(Origin::Driver), |value| {
                Figure::exact(value, Origin::Driver)
            })
        };
        // Under recursion the driver leaves out the frames that it cannot count.
        let is_whole = kernel.calls.recursion.is_none()
            || self.local_bytes > Some(kernel.resources.stack_bytes.at_least());
        kernel.resources = kernel.resources.or_better(Resources {
            registers: exact(self.registers),
            stack_bytes: exact(self.local_bytes.filter(|_| is_whole)),
            shared_bytes: exact(self.shared_bytes),
            ..Resources::unknown(Origin::Driver)
        });
    }
}
