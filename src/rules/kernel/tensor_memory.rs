use crate::model::{Diagnostic, Kernel, Misuse, Severity};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("tensor-memory") };

const RELEASE: &str = "A block must release all its tensor memory before it exits. Have the warp that allocated it \
                       run `tcgen05.dealloc` with the same number of columns.";

fn check(kernel: &Kernel, context: &mut Context) {
    for fault in &kernel.hazards.tensor_memory_faults {
        let (subject, what, help, other) = match fault.misuse {
            Misuse::BadSize(columns) => (
                "size",
                format!("names {columns} columns of tensor memory"),
                "The number must be a power of two from 32 to 512. Round it up.",
                "",
            ),
            Misuse::Grows { from, to } => (
                "order",
                format!("allocates {to} columns of tensor memory after allocating {from}"),
                "No allocation may be larger than one before it. Make the largest first.",
                "the smaller allocation",
            ),
            Misuse::Exhausts { held, asked } => (
                "total",
                format!(
                    "asks for {asked} columns of tensor memory while it holds {held}; an SM has 512"
                ),
                "The allocation waits for ever. Release the earlier one first, or use fewer columns.",
                "still held",
            ),
            Misuse::AfterRelinquish => (
                "permit",
                "allocates tensor memory after giving up its permit to do so".into(),
                "That is illegal. Move `tcgen05.relinquish_alloc_permit` after the last allocation.",
                "the permit is given up here",
            ),
            Misuse::NotReleased => (
                "release",
                "never releases the tensor memory that it allocates".into(),
                RELEASE,
                "",
            ),
            Misuse::PartlyReleased { taken, released } => (
                "release",
                format!("allocates {taken} columns of tensor memory and releases {released}"),
                RELEASE,
                "released here",
            ),
            Misuse::MixedGroups => (
                "group",
                "uses both `.cta_group::1` and `.cta_group::2`".into(),
                "All `tcgen05` instructions of a kernel must name the same group.",
                "the other group",
            ),
        };
        let severity = if fault.is_certain { Severity::Error } else { Severity::Warning };
        let mut found =
            Diagnostic::new(severity, &fault.location, format!("`{}` {what}", kernel.short_name()));
        if let Some(location) = &fault.other {
            found = found.related(location, other);
        }
        context.report(found.help(help).subject(subject));
    }
}
