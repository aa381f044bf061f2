use super::wording::inside;
use crate::model::{Diagnostic, Kernel, Severity, Sink, name};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("device-heap-escape") };

fn check(kernel: &Kernel, context: &mut Context) {
    for escape in &kernel.hazards.heap_escapes {
        let sink = match &escape.sink {
            Sink::Param(index) => format!("through its parameter {}", index + 1),
            Sink::Variable(variable) => format!("through `{}`", name::short(variable)),
            Sink::Global => "in global memory".to_owned(),
        };
        let message = format!(
            "`{}` stores a pointer from the device heap {sink}, where the host can read it",
            kernel.short_name()
        );
        let help = "The host can neither copy nor free memory from in-kernel `malloc` or `new`: cudaMemcpy and cudaFree \
                    fail with cudaErrorInvalidValue, \"invalid argument\". If the host needs the data, allocate it with \
                    cudaMalloc and pass it in, or have a kernel copy it out. If only kernels use the pointer, all is well.";
        let found = Diagnostic::new(Severity::Warning, &escape.store.location, message)
            .about_code()
            .label(format!("stored here{}", inside(&escape.store, kernel)))
            .related(
                &escape.allocation.location,
                format!("allocated on the device heap{}", inside(&escape.allocation, kernel)),
            );
        context.report(found.help(help).subject(sink));
    }
}
