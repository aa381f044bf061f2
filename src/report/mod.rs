//! Output formats, one file each.

use std::io::{self, Write};

use serde_json::json;

use crate::engine::Outcome;
use crate::figure::Figure;
use crate::model::name;
use crate::source::Sources;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum CheckFormat {
    #[default]
    Human,
    Concise,
    Json,
}

/// Where output is going.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub color: bool,
    /// The terminal's columns; `None` for a file or pipe.
    pub width: Option<usize>,
    pub sources: &'a dyn Sources,
}

pub fn write_check(
    out: &mut dyn Write,
    outcome: &Outcome,
    format: CheckFormat,
    _view: View,
) -> io::Result<()> {
    if format == CheckFormat::Json {
        let diagnostics: Vec<_> = outcome.diagnostics.iter().map(|d| json!({
            "rule": d.rule, "severity": d.severity.name(), "message": d.message, "help": d.help,
            "file": d.location.file, "line": d.location.start().map(|p| p.line),
            "column": d.location.start().map(|p| p.column), "kernel": d.kernel,
        })).collect();
        return writeln!(
            out,
            "{}",
            json!({"schema": 1, "diagnostics": diagnostics, "unchecked": unchecked(outcome)})
        );
    }
    for d in &outcome.diagnostics {
        writeln!(out, "{}: {}[{}]: {}", d.location.shown(), d.severity.name(), d.rule, d.message)?;
    }
    outcome
        .unchecked
        .iter()
        .try_for_each(|u| writeln!(out, "{}: not checked: {}", u.file, u.reason))
}

fn unchecked(outcome: &Outcome) -> Vec<serde_json::Value> {
    outcome
        .unchecked
        .iter()
        .map(|u| json!({"file": u.file, "image": u.image, "reason": u.reason}))
        .collect()
}

pub fn write_kernels(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let figure = |f: Figure| json!({"value": f.guess(), "min": f.at_least(), "max": f.at_most(), "origin": f.origin().name()});
    let kernels: Vec<_> = outcome.kernels().map(|k| json!({
        "file": k.location.file, "image": k.image, "name": k.name, "demangled": name::demangled(&k.name),
        "arch": k.arch.map(|arch| arch.to_string()), "input": k.input.name(),
        "ptx_instructions": k.ptx.map(|p| p.instructions), "declared_local_bytes": k.ptx.map(|p| p.declared_local_bytes),
        "uses_malloc": k.calls.malloc.is_some(), "recursive": k.calls.recursion.is_some(), "unseen_callees": k.calls.unseen,
        "registers": figure(k.resources.registers), "stack_bytes": figure(k.resources.stack_bytes),
        "spill_store_bytes": figure(k.resources.spill_store_bytes), "spill_load_bytes": figure(k.resources.spill_load_bytes),
        "shared_bytes": figure(k.resources.shared_bytes), "sass_instructions": figure(k.resources.sass_instructions),
    })).collect();
    writeln!(out, "{}", json!({"schema": 1, "kernels": kernels, "unchecked": unchecked(outcome)}))
}
