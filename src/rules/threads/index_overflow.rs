use super::thread_rule;
use super::wording::{Witness, region, signed};
use crate::model::{Diagnostic, Mistake};
use crate::rules::Rule;

pub const RULE: Rule = thread_rule!("index-overflow", IndexOverflow, describe);

fn describe(witness: &Witness) -> Option<Diagnostic> {
    let fault = witness.fault;
    let Mistake::Overflow { exact, wrapped } = fault.mistake else { return None };
    let buffer = region(fault.place.as_ref()?);
    let message = if fault.grounds.is_threshold {
        format!("an offset into {buffer} is computed in 32 bits, and wraps")
    } else {
        format!(
            "{} computes an offset into {buffer} in 32 bits, where {} wraps to {}",
            witness.thread(&fault.actor),
            signed(exact),
            signed(wrapped)
        )
    };
    let help = "The access lands on other data, or the launch fails with `cudaErrorIllegalAddress` (\"an illegal memory \
                access was encountered\"). Widen an operand before the arithmetic, as in `(size_t)row * stride`, and \
                keep the result in 64 bits.";
    let found =
        witness.finding(message, help).label("computed in 32 bits").onset(exact.unsigned_abs());
    Some(witness.with_other(found, "that offset is used here".to_owned()))
}
