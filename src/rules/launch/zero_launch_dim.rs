use super::refusal::{AXES, FAILS_WITH_BAD_DIMENSIONS, Sizes, refusal, shape};
use crate::model::{Kernel, Launch, Severity, Status};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule =
    Rule { launch: Some(check), launch_errors: Status::OF_BAD_LAUNCH, ..rule!("zero-launch-dim") };

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    for (what, extents) in [("grid", &launch.grid), ("block", &launch.block)] {
        let Some((axis, extent)) = AXES.iter().zip(extents).find(|(_, e)| e.value == Some(0))
        else {
            continue;
        };
        let message = format!(
            "`{}` cannot launch with {what} {}: {axis} is 0, and each extent must be at least 1",
            kernel.short_name(),
            shape(extents),
        );
        let fix = if extent.formula.as_ref().is_some_and(|formula| formula.contains('/')) {
            "Integer division rounds down: write `(n + block - 1) / block`."
        } else {
            "Give an unused axis the extent 1, round a block count up, and skip the launch when \
             there is no work."
        };
        context.report(
            refusal(kernel, launch, Severity::Error, message)
                .size_set(&format!("{what} {axis}"), extent)
                .help(format!("{FAILS_WITH_BAD_DIMENSIONS} {fix}"))
                .subject(what),
        );
    }
}
