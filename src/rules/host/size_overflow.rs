use super::wording::{actor, finding, finish, report_each};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind};
use crate::rules::{Rule, rule};
use crate::text::grouped;

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("size-overflow")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let signed = |value: i128| {
        format!("{}{}", if value < 0 { "-" } else { "" }, grouped(value.unsigned_abs() as u64))
    };
    let found = match &fault.kind {
        FaultKind::SizeOverflow { expression, exact, wrapped, bits } => {
            let formula = if expression.text.is_empty() {
                "a part of it".into()
            } else {
                format!("`{}`", expression.text)
            };
            let message = format!(
                "the size given to {} {}: {formula} is {}, which becomes {} in {bits} bits",
                actor(fault),
                if fault.witness.is_some() { "can overflow" } else { "has overflowed" },
                signed(*exact),
                signed(*wrapped)
            );
            finding(fault, message)
                .onset(exact.unsigned_abs() as u64)
                .related(&expression.location, format!("this has only {bits} bits"))
        }
        FaultKind::NegativeSize { bytes } => {
            let message = format!(
                "{} is asked for {} bytes, which is {} converted to size_t",
                actor(fault),
                grouped(*bytes),
                signed(bytes.cast_signed().into())
            );
            finding(fault, message)
        }
        _ => return None,
    };
    let help = "A negative size becomes a huge one, and fails with cudaErrorMemoryAllocation, \"out of \
         memory\"; a small one gives a buffer that is too short. Compute in size_t from the first \
         factor on, as in `(size_t)rows * columns`, and keep the result in a size_t.";
    Some(finish(found, fault, "").help(help))
}
