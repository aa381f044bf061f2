use super::refusal::{AXES, FAILS_WITH_BAD_DIMENSIONS, Sizes, negative_hint, refusal, shape};
use crate::model::{Kernel, Launch, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::{MAX_BLOCK, MAX_THREADS_PER_BLOCK};
use crate::text::grouped;

pub const RULE: Rule =
    Rule { launch: Some(check), launch_errors: Status::OF_BAD_LAUNCH, ..rule!("block-dim-limit") };

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    for ((axis, extent), limit) in AXES.into_iter().zip(&launch.block).zip(MAX_BLOCK) {
        let Some(value) = extent.value.filter(|&value| value > limit) else { continue };
        let message = format!(
            "`{}` cannot launch with block {}: {axis} is {}, the limit is {}",
            kernel.short_name(),
            shape(&launch.block),
            grouped(value),
            grouped(limit),
        );
        let fix = if limit < MAX_THREADS_PER_BLOCK {
            "Each axis has a limit of its own, whatever the total. Put the long extent on x or y, \
             or cap z at 64 and cover the rest with the grid."
        } else {
            "Use a smaller block and cover the rest with the grid."
        };
        context.report(
            refusal(kernel, launch, Severity::Error, message)
                .size_set(&format!("block {axis}"), extent)
                .help(format!("{FAILS_WITH_BAD_DIMENSIONS}{} {fix}", negative_hint(value)))
                .subject(axis)
                .measure(value),
        );
    }
}
