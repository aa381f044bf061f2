use super::thread_rule;
use super::wording::Witness;
use crate::model::{Diagnostic, Mistake};
use crate::rules::Rule;

pub const RULE: Rule = thread_rule!("global-race", GlobalRace, describe);

fn describe(witness: &Witness) -> Option<Diagnostic> {
    let fault = witness.fault;
    let help = match fault.mistake {
        Mistake::Crowding { writers, cells } => return witness.crowding(writers, cells),
        _ if fault.other.as_ref()?.block != fault.actor.block => {
            "Nothing orders the blocks of one launch, so results change from run to run, and CUDA reports no error. \
             Use an atomic for an update, write to a second buffer, or move the earlier step into a launch or \
             `cudaMemset` of its own."
                .into()
        }
        _ => format!(
            "Nothing orders the two, so results change from run to run, and CUDA reports no error. Use an atomic for \
             an update, write to a second buffer, or put `__syncthreads()` {}.",
            witness.between()
        ),
    };
    witness.race(help)
}
