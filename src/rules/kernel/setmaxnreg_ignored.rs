use super::dropped::{in_kernel, in_log};
use crate::model::{Diagnostic, Dropped, Feature, Severity};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    kernel: Some(|kernel, context| in_kernel(kernel, Feature::Setmaxnreg, describe, context)),
    bundle: Some(|images, context| in_log(images, Feature::Setmaxnreg, describe, context)),
    ..rule!("setmaxnreg-ignored")
};

/// Words of ptxas's causes, each with its fix.
const FIXES: [(&str, &str); 5] = [
    (
        "at entry",
        "Give the kernel both its launch bounds, as in `__launch_bounds__(384, 1)`, or `__maxnreg__`.",
    ),
    ("debugging", "Build without `-G`."),
    ("compilation units", "Build this file without `-rdc`."),
    ("'extern' call", "Remove the call to another module, such as a `printf` or an `assert`."),
    ("minimum register", "Ask for more registers in `setmaxnreg.dec`."),
];
const USUAL_FIX: &str = "It needs both launch bounds, as in `__launch_bounds__(384, 1)`, and no `-G`, `-rdc` or call to \
                         another module. The build log or `--exact` gives ptxas's own reason.";

fn describe(function: &str, dropped: &Dropped) -> Diagnostic {
    let cause = dropped.cause.as_deref();
    let fix = FIXES.iter().find(|(words, _)| cause.is_some_and(|cause| cause.contains(words)));
    let message = format!(
        "ptxas ignored the `setmaxnreg` of {function}{}",
        cause.map_or(String::new(), |cause| format!(" ({cause})"))
    );
    let help = format!(
        "All warps keep the same number of registers, so those that were to get more may spill. {}",
        fix.map_or(USUAL_FIX, |(_, fix)| fix)
    );
    Diagnostic::new(Severity::Warning, &dropped.location, message).help(help)
}
