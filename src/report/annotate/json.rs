//! `annotate --format json`.

use std::io::{self, Write};

use serde::Serialize;

use super::{Accesses, Annotation, Position, Row};
use crate::engine::Outcome;
use crate::model::AccessKind;
use crate::report::{json, wire};
use crate::rules::accesses::wording::remedy;

#[derive(Serialize)]
struct Line<'a> {
    kernel: &'a str,
    arch: Option<String>,
    file: &'a str,
    line: Option<u32>,
    offset: Option<u32>,
    instructions: Option<u32>,
    registers: Option<u32>,
    peak: bool,
    estimated: bool,
    spill_instructions: Option<u32>,
    spill_stores: Option<u32>,
    spill_loads: Option<u32>,
    loop_depth: u32,
    accesses: Vec<Access>,
}

#[derive(Serialize)]
struct Access {
    space: &'static str,
    kind: &'static str,
    cost: Option<f64>,
    ideal: Option<f64>,
    estimated: bool,
    fix: Option<String>,
}

pub fn write(out: &mut dyn Write, annotations: &[Annotation], outcome: &Outcome) -> io::Result<()> {
    let rows: Vec<_> = annotations
        .iter()
        .flat_map(|own| own.rows.iter().map(move |(at, row)| (own, at, row)))
        .collect();
    write!(out, "{{\"schema\":{},\n\"lines\":", wire::SCHEMA)?;
    json::write_list(out, &rows, |&(annotation, position, row)| line(annotation, position, row))?;
    json::finish(out, outcome)
}

fn line<'a>(annotation: &'a Annotation, position: &'a Position, row: &Row) -> Line<'a> {
    let kernel = annotation.entry.kernel;
    Line {
        kernel: &kernel.name,
        arch: kernel.arch.map(|arch| arch.to_string()),
        file: &position.file,
        line: position.line,
        offset: position.offset,
        instructions: row.instructions,
        registers: row.registers,
        peak: annotation.is_peak(position),
        estimated: annotation.is_estimate,
        spill_instructions: row.spills.map(|spills| spills.count()),
        spill_stores: row.spills.map(|spills| spills.stores),
        spill_loads: row.spills.map(|spills| spills.loads),
        loop_depth: row.loop_depth,
        accesses: row.accesses.iter().map(|(&kind, own)| access(kind, own)).collect(),
    }
}

fn access(kind: AccessKind, own: &Accesses) -> Access {
    let average = own.traffic.average();
    Access {
        space: kind.space(),
        kind: kind.direction(),
        cost: average.map(|[cost, _]| cost),
        ideal: average.map(|[_, ideal]| ideal),
        estimated: own.traffic.is_estimate,
        fix: own.most_wasteful.and_then(remedy),
    }
}
