//! `run --format json`. Fields may be added, never removed or changed.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::model::{Label, name};
use crate::report::{wire, write_list};
use crate::trace::{Candidate, Ending, Launched, Refusal, Report};

pub fn write(out: &mut dyn Write, report: &Report, ending: Ending) -> io::Result<()> {
    let summary = json!({
        "attached": report.attached > 0,
        "processes": report.attached,
        "launches": report.launches(),
        "failed_calls": report.failed_calls,
        "exit_code": if let Ending::Code(code) = ending { Some(code) } else { None },
        "signal": if let Ending::Signal(signal) = ending { Some(signal) } else { None },
    });
    write!(out, "{{\"schema\":{},\n\"diagnostics\":", wire::SCHEMA)?;
    write_list(out, &report.diagnostics, wire::Diagnostic::from)?;
    write!(out, ",\n\"unexplained\":")?;
    write_list(out, &report.refusals, refusal)?;
    write!(out, ",\n\"kernels\":")?;
    write_list(out, &report.kernels, kernel)?;
    write!(out, ",\n\"summary\":{summary},\n\"unchecked\":")?;
    write_list(out, &report.unchecked(), wire::Unchecked::from)?;
    writeln!(out, "}}")
}

fn refusal(refusal: &Refusal) -> Value {
    json!({
        "call": refusal.call,
        "error": refusal.status.name_from(&refusal.call),
        "code": refusal.status,
        "fatal": refusal.status.is_fatal(),
        "count": refusal.count,
        "detail": refusal.detail,
        "file": refusal.location.file,
        "line": refusal.location.start().map(|start| start.line),
        "caller": refusal.object,
        "candidates": Vec::from_iter(refusal.candidates.iter().map(candidate)),
    })
}

fn candidate(candidate: &Candidate) -> Value {
    let lead = |it: &Label| {
        let place = it.location.shown();
        json!({"file": place.file, "line": place.start().map(|start| start.line), "message": it.text})
    };
    json!({
        "kernel": candidate.kernel,
        "file": candidate.location.file,
        "line": candidate.location.start().map(|start| start.line),
        "line_is_its_own": candidate.is_location_own,
        "launches": candidate.launches,
        "remarks": candidate.remarks,
        "leads": Vec::from_iter(candidate.leads.iter().map(lead)),
        "command": candidate.command,
    })
}

fn kernel(launched: &Launched) -> Value {
    let (kernel, resources) = (&launched.kernel, launched.kernel.resources);
    json!({
        "name": kernel.name,
        "demangled": name::demangled(&kernel.name),
        "arch": kernel.arch.map(|arch| arch.to_string()),
        "launches": launched.launches,
        "grid": launched.grid,
        "block": launched.block,
        "dynamic_shared_bytes": launched.shared,
        "registers": wire::Figure::from(resources.registers),
        "stack_bytes": wire::Figure::from(resources.stack_bytes),
        "shared_bytes": wire::Figure::from(resources.shared_bytes),
        "occupancy_percent": launched.occupancy_percent(),
    })
}
