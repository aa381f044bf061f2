use crate::model::host::{Fault, FaultKind, Mismatch};
use crate::model::{Diagnostic, Frontend};
use crate::rules::host::wording::{actor, finding, report_each};
use crate::rules::{Rule, rule};
use crate::text::counted;

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("kernel-argument-type")
};

const SILENT: &str =
    "Nothing is converted and nothing is raised: the kernel reads the bytes as its own type.";

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::Argument { parameter, mismatch, frontend } = &fault.kind else { return None };
    let (kernel, parameter) = (actor(fault), parameter.as_deref().unwrap_or_default());
    let takes = |given: &str| format!("{kernel} takes `{parameter}`, but is given {given}");
    let (message, help) = match mismatch {
        Mismatch::Count { given, wanted } => (
            format!("{kernel} takes {}, but is given {given}", counted(*wanted as u64, "argument")),
            "The driver reads as many as the kernel has, whatever was passed. Pass one for each parameter.".to_owned(),
        ),
        Mismatch::Elements { given, wanted } => (
            takes(&format!("an array of {given}")),
            format!("{SILENT} Create the array with `dtype=numpy.{wanted}`, or convert it with `astype`."),
        ),
        Mismatch::Scalar { given, wanted, is_pythons } => {
            let python = if given.starts_with("float") { "float" } else { "int" };
            let given = if *is_pythons { format!("a Python {python}, which is {given}") } else { format!("a scalar of {given}") };
            let is_refused = *is_pythons && *frontend == Frontend::PyCuda;
            let effect = if is_refused { "PyCUDA raises `TypeError: invalid type on parameter`." } else { SILENT };
            let fix = if parameter.contains('*') { "an array on the device".to_owned() } else { format!("`numpy.{wanted}(value)`") };
            (takes(&given), format!("{effect} Pass {fix}."))
        }
        Mismatch::HostArray => (
            takes("a NumPy array, which is in host memory"),
            match frontend {
                Frontend::CuPy => "CuPy raises `TypeError`. Copy it to the GPU with `cupy.asarray`.",
                _ => "Its bytes are taken for an address. Copy it to the GPU first.",
            }
            .to_owned(),
        ),
        Mismatch::ArrayForScalar => (takes("an array"), "The kernel reads the array's address as the number. Pass the number itself.".to_owned()),
    };
    Some(finding(fault, message).help(help).subject(parameter))
}
