use super::wording::{ILLEGAL_ADDRESS, INVALID_VALUE, actor, finding, finish, report_each};
use crate::model::host::{Fault, FaultKind, SymbolMisuse};
use crate::model::{Diagnostic, Severity};
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    host: Some(|host, context| report_each(host, context, describe)),
    ..rule!("symbol-misuse")
};

fn describe(fault: &Fault) -> Option<Diagnostic> {
    let FaultKind::Symbol { misuse, written } = &fault.kind else { return None };
    let call = actor(fault);
    let refused = |fix| {
        format!("The call fails with cudaErrorInvalidSymbol, \"invalid device symbol\". {fix}")
    };
    let (message, help) = match misuse {
        SymbolMisuse::AddressAsSymbol => (
            format!("{call} is given the pointer `{written}` rather than the variable itself"),
            refused("It takes the variable by reference: name it without `&`, and give any offset in the \
         argument for that."),
        ),
        SymbolMisuse::NameAsSymbol => (
            format!("{call} is given the string {written} rather than the variable itself"),
            refused("Names in quotes have not been accepted since CUDA 5: remove the quotes."),
        ),
        SymbolMisuse::NotASymbol => (
            format!("{call} is given `{written}`, which is no `__device__` or `__constant__` variable"),
            refused("Name such a variable, without `&`; for memory from cudaMalloc, use cudaMemcpy."),
        ),
        SymbolMisuse::SymbolAsPointer => (
            format!("{call} is given the host's address of `{written}`, which lives on the device"),
            format!(
                "A call fails with {INVALID_VALUE}, and a kernel with {ILLEGAL_ADDRESS}. Copy with \
         cudaMemcpyToSymbol or cudaMemcpyFromSymbol, or get the device's address from \
         cudaGetSymbolAddress."
            ),
        ),
        SymbolMisuse::HostAccess => (
            format!("host code {}s `{written}`, which lives on the device", fault.call.name),
            "No call fails, but the host sees only a placeholder of its own. Use cudaMemcpyToSymbol \
         or cudaMemcpyFromSymbol, or declare the variable `__managed__`.".into(),
        ),
    };
    let mut found = finding(fault, message).subject(&**written).help(help);
    if *misuse == SymbolMisuse::HostAccess {
        found.severity = Severity::Warning;
    }
    Some(finish(found, fault, "the kernel uses it here"))
}
