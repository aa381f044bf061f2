use super::wording::inside;
use crate::model::{Diagnostic, Kernel, Severity};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule =
    Rule { kernel: Some(check), may_fault: true, ..rule!("device-malloc-unchecked") };

fn check(kernel: &Kernel, context: &mut Context) {
    for unchecked in &kernel.hazards.unchecked_allocations {
        let message = format!(
            "`{}` uses memory from the device heap without a test for null",
            kernel.short_name()
        );
        let help = "In a kernel, `malloc` and `new` return null once the heap, 8 MiB by default, is used up. The access \
                    then fails with cudaErrorIllegalAddress, \"an illegal memory access was encountered\". Test the \
                    pointer first.";
        let found = Diagnostic::new(Severity::Warning, &unchecked.allocation.location, message)
            .about_code()
            .label(format!("this may return null{}", inside(&unchecked.allocation, kernel)))
            .related(
                &unchecked.access.location,
                format!("used here{}", inside(&unchecked.access, kernel)),
            );
        context.report(found.help(help));
    }
}
