use super::thread_rule;
use super::wording::Witness;
use crate::model::{Diagnostic, Input, Kernel, Site, ThreadCheck};
use crate::rules::kernel::inside;
use crate::rules::{Context, Rule};

pub const RULE: Rule =
    Rule { kernel: Some(check), ..thread_rule!("divergent-barrier", DivergentBarrier, describe) };

const HELP: &str = "The result is undefined: the block can hang, or run on with data that is not ready, and CUDA reports \
                    no error. Move `__syncthreads()` out of the branch, or branch on a value that all the block's threads share.";

fn check(kernel: &Kernel, context: &mut Context) {
    // The copies that unrolling makes of a branch are one mistake. Without source lines those cannot
    // be told from others, so only the first is shown.
    let mut reported = Vec::new();
    let mut is_new = |Site { location, .. }: &Site| {
        let source = (kernel.input == Input::Source || location.origin.is_some())
            .then(|| location.shown().clone());
        let is_new = !reported.contains(&source);
        reported.push(source);
        is_new
    };
    for fault in kernel
        .hazards
        .thread_faults
        .iter()
        .filter(|fault| fault.check == ThreadCheck::DivergentBarrier)
    {
        if fault.other.as_ref().is_some_and(|branch| is_new(&branch.trace.site))
            && let Some(found) = describe(&Witness { fault, kernel })
        {
            context.report(found.about_code());
        }
    }
}

fn message(kernel: &Kernel) -> String {
    format!(
        "some threads of `{}` can skip a barrier that the whole block must reach",
        kernel.short_name()
    )
}

fn describe(witness: &Witness) -> Option<Diagnostic> {
    let (actor, branch) = (&witness.fault.actor, witness.fault.other.as_ref()?);
    let parting = match actor.thread == branch.thread {
        true => "threads can disagree on this".into(),
        false => format!("{} and {} part here", witness.thread(actor), witness.thread(branch)),
    };
    let mut found = witness
        .finding(String::new(), HELP)
        .label(format!("the barrier{}", inside(&actor.trace.site, witness.kernel)));
    found.message = message(witness.kernel);
    if let Some(condition) = &witness.fault.grounds.condition {
        found.message += &format!(", {condition}");
    }
    Some(found.related(&branch.trace.site.location, parting))
}
