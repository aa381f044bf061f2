use super::thread_rule;
use super::wording::Witness;
use crate::model::{Diagnostic, Memory, Size};
use crate::rules::Rule;
use crate::text::counted;

pub const RULE: Rule = thread_rule!("out-of-bounds", OutOfBounds, describe);

fn describe(witness: &Witness) -> Option<Diagnostic> {
    let place = witness.fault.place.as_ref()?;
    let (offset, memory) = (place.offset?, place.region.memory);
    let end = offset.saturating_add(place.bytes.into()).unsigned_abs();
    let (beyond, label) = match place.region.size {
        _ if offset < 0 => (
            "before its start".into(),
            format!("{} too low", counted(offset.unsigned_abs(), "byte")),
        ),
        Size::Known(size) | Size::Implied(size) | Size::Rest(size) => {
            let whose = match (place.region.size, memory) {
                (Size::Implied(_), _) => "that the grid implies",
                (Size::Rest(_), _) => "from its start to the end of the allocation that it lies in",
                (_, Memory::DynamicShared) => "that the launch gives it",
                _ => "that it has",
            };
            let how = if offset.unsigned_abs() < size { "running past" } else { "past" };
            (
                format!("{how} the {} {whose}", counted(size, "byte")),
                format!("ends {} too far", counted(end.saturating_sub(size), "byte")),
            )
        }
        Size::Unknown => return None,
    };
    let fix = match memory {
        _ if offset < 0 => "Clamp the index, or guard the access for the threads at the border.",
        Memory::Global => {
            "Guard the access with `index < count`, for a vector its last element, or pad the buffer."
        }
        Memory::DynamicShared => "Pass more dynamic shared memory, in bytes, or guard the access.",
        _ => "Make the array larger, or guard the access.",
    };
    let help = format!(
        "It touches other data, or the launch fails with `cudaErrorIllegalAddress` (\"an illegal memory access was \
         encountered\"). {fix}"
    );
    Some(witness.finding(format!("{}, {beyond}", witness.access(place)), help).label(label))
}
