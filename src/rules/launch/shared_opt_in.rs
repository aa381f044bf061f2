use super::refusal::{FAILS_WITH_INVALID_VALUE, Sizes, is_hypothetical, refusal};
use super::shared_memory_limit::{Capacity, demand};
use crate::figure::Verdict;
use crate::model::{Diagnostic, Kernel, Launch, Setting, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::DEFAULT_SHARED_BYTES;
use crate::text::grouped;

pub const RULE: Rule =
    Rule { launch: Some(check), launch_errors: Status::OF_BAD_LAUNCH, ..rule!("shared-opt-in") };

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let Some(dynamic) = launch.dynamic_shared.value.filter(|&bytes| bytes > 0) else { return };
    let total = kernel.resources.shared_bytes.plus(dynamic);
    // No opt-in would help.
    if total.exceeds(Capacity::of(kernel).bytes) >= Verdict::Likely {
        return;
    }
    // A kernel whose static arrays alone are over the default is opted in by the driver.
    let is_opted_in =
        kernel.resources.shared_bytes.exceeds(DEFAULT_SHARED_BYTES) >= Verdict::Likely;
    let over_default = Severity::of(total.exceeds(DEFAULT_SHARED_BYTES)).filter(|_| !is_opted_in);
    let name = kernel.short_name();
    let needs = format!("`{name}` needs {}", demand(kernel, dynamic));
    let default = grouped(DEFAULT_SHARED_BYTES);
    let (severity, message) = match (&launch.shared_opt_in, over_default) {
        (&Setting::Set(allowed), _) if dynamic > allowed => (
            Severity::Error,
            format!(
                "`{name}` is launched with {} bytes of dynamic shared memory, but its opt-in \
                 allows {}",
                grouped(dynamic),
                grouped(allowed),
            ),
        ),
        (Setting::Unset, Some(severity)) => {
            (severity, format!("{needs}, and without the opt-in the limit is {default}"))
        }
        (Setting::Unknown, Some(_)) if is_hypothetical(launch) => (
            Severity::Warning,
            format!("{needs}, so it launches only with the opt-in: the default limit is {default}"),
        ),
        _ => return,
    };
    context.report(with_fix(refusal(kernel, launch, severity, message), &name, launch, dynamic));
}

fn with_fix(found: Diagnostic, name: &str, launch: &Launch, dynamic: u64) -> Diagnostic {
    let instance =
        if name.contains('<') { " Each instance of a template needs its own." } else { "" };
    found
        .size_set("the dynamic size", &launch.dynamic_shared)
        .help(format!(
            "{FAILS_WITH_INVALID_VALUE} Before it, call `cudaFuncSetAttribute({name}, \
             cudaFuncAttributeMaxDynamicSharedMemorySize, {dynamic})`.{instance}"
        ))
        .measure(dynamic)
}
