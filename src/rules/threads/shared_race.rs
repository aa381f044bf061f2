use super::thread_rule;
use super::wording::Witness;
use crate::model::{Diagnostic, Mistake};
use crate::rules::Rule;

pub const RULE: Rule = thread_rule!("shared-race", SharedRace, describe);

fn describe(witness: &Witness) -> Option<Diagnostic> {
    let (fault, between) = (witness.fault, witness.between());
    let is_one_write = |other: &crate::model::Actor| {
        other.trace == fault.actor.trace && other.round == fault.actor.round
    };
    let help = match fault.mistake {
        Mistake::Crowding { writers, cells } => return witness.crowding(writers, cells),
        Mistake::Race { is_warp_synchronous: true } => format!(
            "The two are lanes of one warp, which since Volta need not run in lockstep, and the compiler may keep \
             or reorder their accesses. Put `__syncwarp()` {between}, where all the warp's lanes reach it."
        ),
        _ if fault.other.as_ref().is_some_and(is_one_write) => {
            "They store different values, one of which is lost, and CUDA reports no error. Let one thread store, \
             give each a cell of its own, or use an atomic."
                .into()
        }
        _ => format!(
            "Nothing orders the two, so results change from run to run, and CUDA reports no error. Put \
             `__syncthreads()` {between}, where every thread reaches it; if threads update one cell, use an atomic."
        ),
    };
    witness.race(help)
}
