//! Which findings stand for which of CUDA's refusals, and the driver's evidence on a kernel.

use serde::{Deserialize, Serialize};

use crate::figure::{Figure, Origin};
use crate::model::{Diagnostic, Kernel, Resources, Severity, Status};
use crate::rules::Rule;

fn refusing(found: &Diagnostic) -> Option<&'static Rule> {
    if found.severity == Severity::Error { Rule::named(found.rule) } else { None }
}

/// The errors with which the driver refuses to load a module that has this finding.
pub fn load_errors(found: &Diagnostic) -> &'static [Status] {
    refusing(found).map_or(&[], |rule| (rule.load_errors)(found))
}

/// The errors with which a launch that has this finding is refused.
pub fn launch_errors(found: &Diagnostic) -> &'static [Status] {
    refusing(found).map_or(&[], |rule| rule.launch_errors)
}

/// Whether a kernel with this finding may fault while it runs.
pub fn may_fault(found: &Diagnostic) -> bool {
    found.severity > Severity::Note && Rule::named(found.rule).is_some_and(|rule| rule.may_fault)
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
