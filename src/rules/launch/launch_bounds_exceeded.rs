use super::refusal::{
    FAILS_WITH_INVALID_VALUE, Sizes, declared_extents, least_volume, refusal, shape, thread_count,
};
use crate::model::{Diagnostic, Kernel, Launch, Severity, Status, volume};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::MAX_THREADS_PER_BLOCK;
use crate::text::grouped;

pub const RULE: Rule = Rule {
    launch: Some(check),
    launch_errors: Status::OF_BAD_LAUNCH,
    ..rule!("launch-bounds-exceeded")
};

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    // A block that no kernel can take is another rule's. For one of a single thread, a CUDA 13
    // driver puts in the required size.
    if !(2..=MAX_THREADS_PER_BLOCK).contains(&least_volume(&launch.block)) {
        return;
    }
    if let Some(found) = other_shape(kernel, launch).or_else(|| too_many_threads(kernel, launch)) {
        context.report(found.shape_set("block", &launch.block));
    }
}

fn other_shape(kernel: &Kernel, launch: &Launch) -> Option<Diagnostic> {
    let required = declared_extents(kernel.bounds.required_threads?);
    let mut axes = launch.block.iter().zip(&required);
    axes.find(|(given, required)| given.value.is_some() && given.value != required.value)?;
    let required = shape(&required);
    let message = format!(
        "`{}` requires block {required}, but is launched with {}",
        kernel.short_name(),
        shape(&launch.block),
    );
    Some(
        refusal(kernel, launch, Severity::Error, message)
            .bounds_declared(kernel, format!("requires exactly {required}"))
            .help(format!(
                "{FAILS_WITH_INVALID_VALUE} Under `.reqntid` each extent must match, not only \
                 their product: launch with block {required}."
            )),
    )
}

fn too_many_threads(kernel: &Kernel, launch: &Launch) -> Option<Diagnostic> {
    let threads = least_volume(&launch.block);
    let limit = grouped(kernel.bounds.max_threads.map(volume).filter(|&most| threads > most)?);
    let message = format!(
        "`{}` is launched with {} per block, but its launch bounds allow {limit}",
        kernel.short_name(),
        thread_count(launch),
    );
    Some(
        refusal(kernel, launch, Severity::Error, message)
            .bounds_declared(kernel, format!("at most {limit} threads"))
            .help(format!(
                "{FAILS_WITH_INVALID_VALUE} Launch at most {limit} threads per block, or raise \
                 `__launch_bounds__` (`.maxntid`) to {threads}."
            ))
            .measure(threads),
    )
}
