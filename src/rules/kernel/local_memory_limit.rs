use super::wording::{amount, chain, on_stack};
use crate::model::{Kernel, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::MAX_STACK_BYTES;
use crate::text::grouped;

pub const RULE: Rule = Rule {
    kernel: Some(check),
    launch_errors: Status::OF_BAD_LAUNCH,
    ..rule!("local-memory-limit")
};

fn check(kernel: &Kernel, context: &mut Context) {
    let stack = kernel.resources.stack_bytes;
    let Some(severity) = Severity::of(stack.exceeds(MAX_STACK_BYTES)) else { return };
    let message = format!(
        "`{}` needs {} bytes of local memory per thread, and the limit is {} (512 KB)",
        kernel.short_name(),
        amount(stack, grouped),
        grouped(MAX_STACK_BYTES)
    );
    let help = format!(
        "It compiles and loads, but no GPU launches it: CUDA_ERROR_INVALID_VALUE, \"invalid argument\".{} \
         Move the large arrays to global memory, or inline the callees that take their address so that \
         slots can be reused.",
        chain(kernel)
    );
    context.report(on_stack(severity, kernel, message).help(help));
}
