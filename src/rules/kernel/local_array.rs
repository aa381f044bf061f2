use super::wording::{inside, is_merged};
use crate::model::{Diagnostic, Kernel, LocalArray, Severity, name};
use crate::rules::{Context, Rule, rule};
use crate::text::grouped;

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("local-array") };

fn check(kernel: &Kernel, context: &mut Context) {
    // A debug build keeps every array in memory, and a stack too small for one shows that it is gone.
    let room = kernel.resources.stack_bytes.at_most().unwrap_or(u64::MAX);
    let sizes = context.options.min_array_bytes..=room;
    for indexed in kernel
        .hazards
        .indexed_arrays
        .iter()
        .filter(|found| !kernel.is_debug && sizes.contains(&found.array.bytes))
    {
        let (array, function) = (&indexed.array, inside(&indexed.access, kernel));
        let which = source_name(array, kernel).map_or(String::new(), |name| format!("`{name}`"));
        let message = format!(
            "`{}` keeps an array of {} bytes in local memory, as it is indexed at run time{}{which}{function}",
            kernel.short_name(),
            grouped(array.bytes),
            if which.is_empty() { "" } else { ": " }
        );
        let help = "Registers cannot be indexed, so each access is a load or store. This is no spill, and more registers \
                    do not help. Make the indices constant (`#pragma unroll`, a template parameter), or move the array to \
                    shared memory.";
        let mut found = Diagnostic::new(Severity::Warning, &indexed.access.location, message)
            .label("accessed here");
        if let Some((index, computed)) = &indexed.index {
            found = found.related(
                computed,
                format!("the index, `{}`, is known only at run time", name::short(index)),
            );
        }
        // A depot's number changes when a function is added before it.
        let subject = if is_merged(array) {
            format!("frame+{}{function}", indexed.offset)
        } else {
            format!("{which}{function}")
        };
        context.report(found.help(help).subject(subject).measure(array.bytes));
    }
}

/// PTX merges a function's arrays under one name. Source tells them apart, if their sizes do.
fn source_name(array: &LocalArray, kernel: &Kernel) -> Option<String> {
    if !is_merged(array) {
        return Some(name::short(&array.name));
    }
    let declared = kernel.stack.frames.iter().flat_map(|frame| &frame.arrays);
    let mut alike = declared.filter(|other| !is_merged(other) && other.bytes == array.bytes);
    let only = alike.next()?;
    alike.next().is_none().then(|| name::short(&only.name))
}
