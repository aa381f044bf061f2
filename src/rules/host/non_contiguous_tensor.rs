use super::wording::{lacking, report_each};
use crate::model::Diagnostic;
use crate::model::host::{Fault, FaultKind, Precaution};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("non-contiguous-tensor")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::Unguarded { tensor, .. } = &fault.kind else { return None };
    let tensor = tensor.as_ref().map_or("a tensor".into(), |name| format!("`{name}`"));
    let message = format!("{tensor} is read as if it were dense, and nothing checks that it is");
    let help = "A transposed or sliced tensor gives wrong results, and no error. Check `is_contiguous()`, call \
                `contiguous()`, or pass the strides to the kernel.";
    Some(lacking(fault, Precaution::Contiguity, message, "this one checks its tensors")?.help(help))
}
