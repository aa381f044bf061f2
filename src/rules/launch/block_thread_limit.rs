use super::refusal::{
    FAILS_WITH_BAD_DIMENSIONS, Sizes, least_volume, refusal, shape, thread_count,
};
use crate::model::{Kernel, Launch, Severity, Status, known_extents};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::{MAX_THREADS_PER_BLOCK, WARP_SIZE};
use crate::text::grouped;

pub const RULE: Rule = Rule {
    launch: Some(check),
    launch_errors: Status::OF_BAD_LAUNCH,
    ..rule!("block-thread-limit")
};

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let threads = least_volume(&launch.block);
    if threads <= MAX_THREADS_PER_BLOCK {
        return;
    }
    let message = format!(
        "`{}` cannot launch with block {}: that is {}, the limit is {}",
        kernel.short_name(),
        shape(&launch.block),
        thread_count(launch),
        grouped(MAX_THREADS_PER_BLOCK),
    );
    let fix = if looks_swapped(launch) {
        format!(
            "The grid, {}, looks like a block size: are the two swapped? The grid comes first.",
            shape(&launch.grid)
        )
    } else {
        "Use a fixed block, such as 256 threads, and cover the rest with the grid.".into()
    };
    context.report(
        refusal(kernel, launch, Severity::Error, message)
            .shape_set("block", &launch.block)
            .help(format!("{FAILS_WITH_BAD_DIMENSIONS} {fix}"))
            .measure(threads),
    );
}

fn looks_swapped(launch: &Launch) -> bool {
    let blocks = least_volume(&launch.grid);
    known_extents(&launch.grid).is_some()
        && (WARP_SIZE..=MAX_THREADS_PER_BLOCK).contains(&blocks)
        && blocks.is_multiple_of(WARP_SIZE)
}
