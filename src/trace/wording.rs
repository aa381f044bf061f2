//! Ties a rule's finding to the call that was seen to fail.

use super::event::{Call, Operation};
use crate::model::{Diagnostic, Effect, Label, Severity, name};
use crate::source::Location;
use crate::text::{counted, size};

fn has_line(location: &Location) -> bool {
    location.shown().range.is_some()
}

/// Moves a finding to the call that failed, and says what CUDA answered.
pub fn blamed(mut found: Diagnostic, call: &Call, location: &Location) -> Diagnostic {
    let own = std::mem::replace(&mut found.location, location.clone());
    let label = found.label.take();
    let is_in_memory = matches!(call.operation, Operation::Load { path: None, .. });
    if own != *location && !is_in_memory {
        found.related.insert(
            0,
            Label { location: own, text: label.unwrap_or_else(|| "declared here".into()) },
        );
    }
    found.related.retain(|label| has_line(&label.location) && !is_in_memory);
    let answer = format!("{} returned {}", call.name, call.status.name_from(&call.name));
    if has_line(location) {
        found.label = Some(answer);
    } else {
        let caller =
            call.site.function.as_ref().map(|symbol| format!(" to `{}`", name::short(symbol)));
        let help = found.help.take().unwrap_or_default();
        let caller = caller.unwrap_or_default();
        found.help = Some(format!("{help} Here {answer}{caller}; build with -g to see the line."));
    }
    // The refusal has happened, whatever doubt the rule had.
    Diagnostic { severity: Severity::Error, image: None, fix: None, ..found }
}

/// A warning on code without a line table is shown at its launch.
pub fn placed(mut warning: Diagnostic) -> Diagnostic {
    warning.related.retain(|label| has_line(&label.location));
    if !has_line(&warning.location)
        && let Some(launch) = warning.related.pop()
    {
        (warning.location, warning.label) = (launch.location, Some(launch.text));
    }
    warning
}

/// The arguments that may tell a person what no rule could.
pub fn detail(call: &Call) -> String {
    let kernel = call.operation.kernel().map(|kernel| format!("`{}`", name::short(kernel)));
    match &call.operation {
        _ if call.status.effect() == Effect::ContextLost => {
            call.status.error().map_or("", |error| error.message).into()
        }
        _ if call.status.effect() == Effect::KernelFault => "an earlier kernel faulted".into(),
        Operation::Allocate { bytes, free_bytes: Some(free), .. } => {
            format!("{} with {} free on the GPU", size(*bytes), size(*free))
        }
        Operation::Allocate { bytes, .. } | Operation::Limit { value: bytes, .. } => size(*bytes),
        Operation::Free { pointer, .. } => format!("{:#x}", pointer.address),
        Operation::Fill { pointer, bytes } => {
            format!("{} at {:#x}", counted(*bytes, "byte"), pointer.address)
        }
        Operation::Copy { to, from, bytes, .. } => {
            format!("{} from {:#x} to {:#x}", counted(*bytes, "byte"), from.address, to.address)
        }
        Operation::Symbol { bytes, offset, .. } => {
            format!("{} at offset {offset}", counted(*bytes, "byte"))
        }
        Operation::Launch(launch) => {
            format!(
                "{} with grid {:?}, block {:?}",
                kernel.unwrap_or("a kernel".into()),
                launch.grid,
                launch.block
            )
        }
        Operation::Load { path: Some(path), .. } => path.to_string(),
        _ => kernel.unwrap_or_default(),
    }
}
