use super::refusal::{AXES, FAILS_WITH_BAD_CLUSTER, Sizes, cluster_of, refusal, shape};
use crate::model::{Kernel, Launch, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::text::grouped;

pub const RULE: Rule = Rule {
    launch: Some(check),
    launch_errors: &[Status::CLUSTER_SIZE],
    ..rule!("cluster-grid-mismatch")
};

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    if kernel.bounds.grid_counts_clusters {
        return;
    }
    let Some(cluster) = cluster_of(kernel, launch) else { return };
    for ((axis, extent), side) in AXES.into_iter().zip(&launch.grid).zip(&cluster) {
        let (Some(blocks), Some(step @ 1..)) = (extent.value, side.value) else { continue };
        if blocks.is_multiple_of(step) {
            continue;
        }
        let message = format!(
            "`{}` runs in clusters of {}, but grid {axis} is {}, which is not a multiple of {step}",
            kernel.short_name(),
            shape(&cluster),
            grouped(blocks),
        );
        let mut found = refusal(kernel, launch, Severity::Error, message);
        if launch.cluster.is_none() {
            found = found.bounds_declared(kernel, format!("clusters of {}", shape(&cluster)));
        }
        context.report(
            found
                .size_set(&format!("cluster {axis}"), side)
                .size_set(&format!("grid {axis}"), extent)
                .help(format!(
                    "{FAILS_WITH_BAD_CLUSTER} The grid counts blocks, not clusters: round {axis} \
                     up to {} and let the kernel skip the work past the end.",
                    grouped(blocks.div_ceil(step).saturating_mul(step)),
                ))
                .subject(axis),
        );
    }
}
