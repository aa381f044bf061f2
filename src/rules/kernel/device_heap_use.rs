use super::wording::inside;
use crate::model::{Diagnostic, Kernel, Severity};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("device-heap-use") };

fn check(kernel: &Kernel, context: &mut Context) {
    let (site, does) = match (&kernel.calls.malloc, &kernel.calls.free) {
        (Some(site), _) => (site, "allocates on"),
        (_, Some(site)) => (site, "frees memory of"),
        _ => return,
    };
    let message = format!(
        "`{}` {does} the device heap{}; the heap is 8 MiB by default",
        kernel.short_name(),
        inside(site, kernel)
    );
    let help = "For more, call cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes) before the first launch of any kernel \
                that contains `malloc` or `free`. Later the call fails with cudaErrorInvalidValue.";
    context
        .report(Diagnostic::new(Severity::Note, &site.location, message).help(help).about_code());
}
