use super::wording::inside;
use crate::model::{Diagnostic, Input, Kernel, Severity};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("divergent-barrier") };

fn check(kernel: &Kernel, context: &mut Context) {
    let mut reported = Vec::new();
    for divergent in &kernel.hazards.divergent_barriers {
        // One branch around several barriers is one mistake, and so are the copies that unrolling
        // makes. Without source lines those cannot be told from others, so only the first is shown.
        let branch = &divergent.branch.location;
        let source =
            (kernel.input == Input::Source || branch.origin.is_some()).then(|| branch.shown());
        if reported.contains(&source) {
            continue;
        }
        reported.push(source);
        let message = format!(
            "some threads of `{}` can skip a barrier that the whole block must reach",
            kernel.short_name()
        );
        let help = "The result is undefined: the block can hang, or run on with data that is not ready, and CUDA reports \
                    no error. Move `__syncthreads()` out of the branch, or branch on a value that all the block's threads share.";
        let found = Diagnostic::new(Severity::Warning, &divergent.barrier.location, message)
            .label(format!("the barrier{}", inside(&divergent.barrier, kernel)))
            .related(&divergent.branch.location, "this depends on the thread's index");
        context.report(found.help(help));
    }
}
