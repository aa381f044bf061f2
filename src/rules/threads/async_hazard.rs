use super::thread_rule;
use super::wording::{Witness, verb};
use crate::model::{Action, Diagnostic, Mistake};
use crate::rules::Rule;

pub const RULE: Rule = thread_rule!("async-hazard", AsyncHazard, describe);

fn describe(witness: &Witness) -> Option<Diagnostic> {
    let fault = witness.fault;
    let (place, other) = (fault.place.as_ref()?, fault.other.as_ref()?);
    if fault.mistake != Mistake::InFlight {
        let fix = match fault.actor.action {
            Action::CopyIn => format!(
                "A copy can land as soon as it is started. Put `__syncthreads()` {}, or add a stage.",
                witness.between()
            ),
            _ => {
                "A wait covers only the thread's own copies. Put `__syncthreads()` after the wait."
                    .into()
            }
        };
        return witness
            .race(format!("The data can be old or new, and CUDA reports no error. {fix}"));
    }
    let direction = if other.action == Action::CopyOut { "out of" } else { "into" };
    let copier = if other.thread == fault.actor.thread {
        "its own".into()
    } else {
        format!("{}'s", witness.thread(other))
    };
    let message =
        format!("{} while {copier} copy {direction} it is still in flight", witness.access(place));
    let help = "The data can be old or new, and CUDA reports no error. A barrier does not complete a copy: commit it \
                and wait for it first, as with `__pipeline_wait_prior(N)`, which leaves the newest N groups in flight.";
    let found = witness
        .finding(message, help)
        .label(format!("{} it before the wait", verb(fault.actor.action)[0]));
    Some(witness.with_other(found, "the copy starts here".into()))
}
