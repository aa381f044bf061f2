use super::wording::inside;
use crate::model::{Diagnostic, Kernel, Severity};
use crate::rules::{Context, Rule, rule};

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("divergent-barrier") };

fn check(kernel: &Kernel, context: &mut Context) {
    let all = &kernel.hazards.divergent_barriers;
    // One branch around several barriers is one mistake.
    let firsts = all.iter().enumerate().filter(|&(index, found)| {
        all[..index].iter().all(|earlier| earlier.branch != found.branch)
    });
    for (_, divergent) in firsts {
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
