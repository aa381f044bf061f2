//! What the rules on features that ptxas leaves out have in common.

use crate::model::{Diagnostic, Dropped, Feature, Image, Kernel, name};
use crate::rules::Context;

/// Words a finding, given how to name the function.
type Describe = fn(&str, &Dropped) -> Diagnostic;

pub fn in_kernel(kernel: &Kernel, feature: Feature, describe: Describe, context: &mut Context) {
    for dropped in kernel.hazards.dropped.iter().filter(|dropped| dropped.feature == feature) {
        context.report(describe(&format!("`{}`", kernel.short_name()), dropped));
    }
}

pub fn in_log(images: &[Image], feature: Feature, describe: Describe, context: &mut Context) {
    for dropped in
        images.iter().flat_map(|image| &image.dropped).filter(|dropped| dropped.feature == feature)
    {
        let named =
            dropped.function.as_ref().map(|function| format!("`{}`", name::short(function)));
        let found = describe(named.as_deref().unwrap_or("a kernel of this build"), dropped);
        context.report(Diagnostic { kernel: dropped.function.clone(), ..found });
    }
}
