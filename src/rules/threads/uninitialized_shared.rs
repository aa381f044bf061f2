use super::thread_rule;
use super::wording::Witness;
use crate::model::Diagnostic;
use crate::rules::Rule;

pub const RULE: Rule = thread_rule!("uninitialized-shared", UninitializedShared, describe);

fn describe(witness: &Witness) -> Option<Diagnostic> {
    let message =
        format!("{}, which no thread has written", witness.access(witness.fault.place.as_ref()?));
    let help = "Shared memory starts with whatever an earlier block left there, and CUDA reports no error. Set every \
                cell before the barrier, with a loop if there are more cells than threads, or read only those that \
                are written.";
    let found = witness.finding(message, help).label("never written");
    Some(witness.with_other(found, "the value is used here".into()))
}
