use super::thread_rule;
use super::wording::Witness;
use crate::model::{Absence, Action, Diagnostic, Mistake};
use crate::rules::Rule;

pub const RULE: Rule = thread_rule!("warp-mask", WarpMask, describe);

fn describe(witness: &Witness) -> Option<Diagnostic> {
    let fault = witness.fault;
    let operation = match fault.actor.action {
        Action::Shuffle => "a shuffle",
        Action::WarpBarrier => "`__syncwarp`",
        _ => "a vote",
    };
    let keep_lanes = "Keep every lane in the shuffle, and give those without data a neutral value.";
    let (story, fix, other) = match fault.mistake {
        Mistake::CallerOutsideMask { mask } => (
            format!("calls {operation} with the mask {mask:#010x}, which leaves out its own lane"),
            "Shift the mask to the caller's own group of lanes, or take it from `__ballot_sync` before the branch.",
            "",
        ),
        Mistake::MemberAbsent { mask, member } => (
            format!(
                "calls {operation} with the mask {mask:#010x}, but lane {member} skips it and waits at a barrier"
            ),
            "Move the call out of the branch, or take the mask from `__ballot_sync` before the branch.",
            "the lane waits here",
        ),
        Mistake::SourceOutsideMask { mask, source } => (
            format!("shuffles a value from lane {source}, which is not in the mask {mask:#010x}"),
            "Read from a lane of the mask, such as `__ffs(mask) - 1`, or leave out what the other lanes give.",
            "the value is used here",
        ),
        Mistake::SourceAbsent { source, absence } => {
            let (state, fix) = match absence {
                Absence::Exited => ("has exited", keep_lanes),
                Absence::Elsewhere => ("does not run the shuffle", keep_lanes),
                Absence::NoSuchThread => {
                    ("lies past the block's end", "Round the block up to a multiple of 32.")
                }
            };
            (
                format!("shuffles a value from lane {source}, which {state}"),
                fix,
                "the value is used here",
            )
        }
        _ => return None,
    };
    let help = format!(
        "The result is undefined: it can be wrong or the warp can hang, and CUDA reports no error. {fix}"
    );
    let found = witness.finding(format!("{} {story}", witness.thread(&fault.actor)), help);
    Some(witness.with_other(found.label(operation), other.into()))
}
