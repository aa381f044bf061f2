use super::refusal::{
    FAILS_WITH_BAD_CLUSTER, Sizes, cluster_of, declared_extents, is_hypothetical, least_volume,
    refusal, shape,
};
use crate::model::{Diagnostic, Extent, Input, Kernel, Launch, Setting, Severity, Status, volume};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::{MAX_CLUSTER, MAX_PORTABLE_CLUSTER};

pub const RULE: Rule = Rule {
    kernel: Some(check_declared),
    launch: Some(check_launch),
    launch_errors: &[Status::CLUSTER_SIZE],
    ..rule!("cluster-size-limit")
};

struct Fault {
    severity: Severity,
    /// What follows "runs in clusters of N blocks, ".
    limit: String,
    fix: &'static str,
}

fn check_declared(kernel: &Kernel, context: &mut Context) {
    let Some(blocks) = kernel.bounds.cluster.map(volume) else { return };
    let fault = impossible(kernel, blocks).or_else(|| not_portable(blocks, Severity::Note));
    if let Some(fault) = fault {
        let found =
            Diagnostic::new(fault.severity, &kernel.location, fault.message(kernel, blocks));
        context.report(fault.explain(found, kernel, blocks));
    }
}

fn check_launch(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let Some(cluster) = cluster_of(kernel, launch) else { return };
    let blocks = least_volume(&cluster);
    let fault = match impossible(kernel, blocks) {
        // The declaration has been reported, unless a program shows the launch that it breaks.
        Some(_) if launch.cluster.is_none() && is_hypothetical(launch) => None,
        Some(fault) => Some(fault),
        None => {
            against_declaration(kernel, &cluster).or_else(|| match launch.large_cluster_opt_in {
                Setting::Unset | Setting::Set(0) => not_portable(blocks, Severity::Error),
                Setting::Unknown if is_hypothetical(launch) => {
                    not_portable(blocks, Severity::Warning)
                }
                _ => None,
            })
        }
    };
    if let Some(fault) = fault {
        let found = refusal(kernel, launch, fault.severity, fault.message(kernel, blocks));
        context.report(fault.explain(found.shape_set("cluster", &cluster), kernel, blocks));
    }
}

/// A size that no setting makes legal.
fn impossible(kernel: &Kernel, blocks: u64) -> Option<Fault> {
    let error_if = |is_sure| if is_sure { Severity::Error } else { Severity::Warning };
    match kernel.arch {
        Some(arch) if blocks > 1 && !arch.limits().has_clusters() => Some(Fault {
            // Source may be built for other architectures than the one in hand.
            severity: error_if(kernel.input != Input::Source),
            limit: format!("but {arch} has no clusters"),
            fix: "Clusters need sm_90 or later: keep a version without them for older GPUs.",
        }),
        arch if blocks > MAX_CLUSTER => Some(Fault {
            severity: error_if(arch.is_none_or(|arch| arch.is_known())),
            limit: format!("but the limit is {MAX_CLUSTER}, even with the opt-in"),
            fix: "Use clusters of at most 8 blocks, which every GPU with clusters takes.",
        }),
        _ => None,
    }
}

fn against_declaration(kernel: &Kernel, cluster: &[Extent; 3]) -> Option<Fault> {
    let differs = |required: &[Extent; 3]| {
        cluster.iter().zip(required).any(|(a, b)| a.value.is_some() && a.value != b.value)
    };
    let bounds = &kernel.bounds;
    let limit = match bounds.cluster.map(declared_extents).filter(differs) {
        Some(required) => {
            format!("shaped {}, but it requires {}", shape(cluster), shape(&required))
        }
        None => {
            let is_over = |&most: &u32| most > 0 && least_volume(cluster) > most.into();
            format!("but it declares at most {}", bounds.max_cluster_blocks.filter(is_over)?)
        }
    };
    let fix = "Launch with the cluster size that the kernel declares, or change the declaration.";
    Some(Fault { severity: Severity::Error, limit, fix })
}

fn not_portable(blocks: u64, severity: Severity) -> Option<Fault> {
    (blocks > MAX_PORTABLE_CLUSTER).then(|| Fault {
        severity,
        limit: format!("and without the opt-in the limit is {MAX_PORTABLE_CLUSTER}"),
        fix: "Use at most 8 blocks, or first set `cudaFuncAttributeNonPortableClusterSizeAllowed` \
              to 1, which allows 16 on an H100 or B200.",
    })
}

impl Fault {
    fn message(&self, kernel: &Kernel, blocks: u64) -> String {
        format!("`{}` runs in clusters of {blocks} blocks, {}", kernel.short_name(), self.limit)
    }

    fn explain(&self, mut found: Diagnostic, kernel: &Kernel, blocks: u64) -> Diagnostic {
        if kernel.bounds.cluster.is_some() || kernel.bounds.max_cluster_blocks.is_some() {
            found = found.bounds_declared(kernel, "declared here".into());
        }
        found.help(format!("{FAILS_WITH_BAD_CLUSTER} {}", self.fix)).measure(blocks)
    }
}
