use super::wording::{actor, finding, finish, report_each};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};
use crate::text::{counted, size};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("device-heap-exhausted")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::HeapExhausted { threads, each, is_mean, held, heap, is_default } = fault.kind
    else {
        return None;
    };
    let total = threads.saturating_mul(each).saturating_add(held);
    let earlier = if held > 0 {
        format!(" beside {} from earlier launches", size(held))
    } else {
        String::new()
    };
    let mean = if is_mean { " on average" } else { "" };
    let message = format!(
        "{} needs {} of the device heap ({} × {}{mean}{earlier}), and the {}heap has {}",
        actor(fault),
        size(total),
        counted(threads, "thread"),
        size(each),
        if is_default { "default " } else { "" },
        size(heap)
    );
    let help = format!(
        "`malloc` returns null, and the kernel then fails with cudaErrorLaunchFailure, \
         cudaErrorAssert or cudaErrorIllegalAddress. Before the first launch, call \
         cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes) with well over {}, or pass in a \
         buffer from cudaMalloc.",
        size(total)
    );
    Some(
        finish(finding(fault, message), fault, "each thread allocates here")
            .help(help)
            .measure(total),
    )
}
