use super::refusal::{AXES, FAILS_WITH_BAD_DIMENSIONS, Sizes, negative_hint, refusal, shape};
use crate::model::{Kernel, Launch, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::MAX_GRID;
use crate::text::grouped;

pub const RULE: Rule =
    Rule { launch: Some(check), launch_errors: Status::OF_BAD_LAUNCH, ..rule!("grid-dim-limit") };

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    for ((axis, extent), limit) in AXES.into_iter().zip(&launch.grid).zip(MAX_GRID) {
        let Some(value) = extent.value.filter(|&value| value > limit) else { continue };
        let message = format!(
            "`{}` cannot launch with grid {}: {axis} is {}, the limit is {}",
            kernel.short_name(),
            shape(&launch.grid),
            grouped(value),
            grouped(limit),
        );
        let fix = if value <= MAX_GRID[0] {
            "Put the long extent on x, which takes up to 2,147,483,647 blocks, or cap the grid \
             and loop over the rest in the kernel."
        } else {
            "Cap the grid and loop over the rest in the kernel."
        };
        context.report(
            refusal(kernel, launch, Severity::Error, message)
                .size_set(&format!("grid {axis}"), extent)
                .help(format!("{FAILS_WITH_BAD_DIMENSIONS}{} {fix}", negative_hint(value)))
                .subject(axis)
                .measure(value),
        );
    }
}
