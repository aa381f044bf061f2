use super::dropped::{in_kernel, in_log};
use crate::model::{Diagnostic, Dropped, Feature, Severity};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    kernel: Some(|kernel, context| in_kernel(kernel, Feature::WgmmaPipeline, describe, context)),
    bundle: Some(|images, context| in_log(images, Feature::WgmmaPipeline, describe, context)),
    ..rule!("wgmma-serialized")
};

/// Words of ptxas's causes, each with its fix. The first that matches counts.
const FIXES: [(&str, &str); 7] = [
    (
        "Extern calls",
        "Remove the call, such as a `printf` or an `assert`, or build without `-rdc`.",
    ),
    ("function boundary", "Inline the function that is called between the `wgmma` and its wait."),
    (
        "register resources",
        "Keep fewer values live or raise the register cap, and leave the accumulators alone until the wait.",
    ),
    ("input registers", "Write the inputs before `wgmma.fence`, and not again until the wait."),
    (
        "accumulator registers",
        "Touch the accumulators only before `wgmma.fence` and after `wgmma.wait_group`.",
    ),
    (
        "ill formed",
        "Put `wgmma.fence` before each batch, and `wgmma.commit_group` and a wait after it, on every path.",
    ),
    (
        "divergent path",
        "Fence and wait in the source, and branch only on values that ptxas can see to be the same for a warp.",
    ),
];
const USUAL_FIX: &str = "The usual causes are accumulators that are touched between `wgmma.fence` and the wait, a call \
                         such as `printf`, and too few registers. The build log or `--exact` gives ptxas's own reason.";

fn describe(function: &str, dropped: &Dropped) -> Diagnostic {
    let cause = dropped.cause.as_deref();
    let fix = FIXES.iter().find(|(words, _)| cause.is_some_and(|cause| cause.contains(words)));
    let message = format!(
        "{function} waits for each `wgmma` before it starts the next{}",
        cause.map_or(String::new(), |cause| format!(", {cause}"))
    );
    let help = format!(
        "The tensor cores idle in between, and ptxas mentions it only as information. {}",
        fix.map_or(USUAL_FIX, |(_, fix)| fix)
    );
    Diagnostic::new(Severity::Warning, &dropped.location, message).help(help)
}
