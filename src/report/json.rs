//! `--format json`: one object, with each entry of a list on a line of its own.

use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;

use super::{Listing, defuse, wire};
use crate::engine::Outcome;

/// Entries are encoded in parallel, this many at a time, so a large report is never all in memory.
const BATCH: usize = 2048;

pub fn write_findings(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    write!(out, "{{\"schema\":{},\n\"diagnostics\":", wire::SCHEMA)?;
    write_list(out, &outcome.diagnostics, wire::Diagnostic::from)?;
    write!(out, ",\n\"summary\":{}", serde_json::to_string(&wire::Summary::from(outcome))?)?;
    finish(out, outcome)
}

pub fn write_kernels(out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
    write!(out, "{{\"schema\":{},\n\"kernels\":", wire::SCHEMA)?;
    write_list(out, &listing.entries, wire::Kernel::from)?;
    write!(out, ",\n\"libraries\":")?;
    write_list(out, &listing.libraries, |library| library)?;
    finish(out, listing.outcome)
}

pub(super) fn finish(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    write!(out, ",\n\"unchecked\":")?;
    write_list(out, &outcome.unchecked, wire::Unchecked::from)?;
    writeln!(out, "}}")
}

pub fn write_list<'a, T: Sync, W: Serialize>(
    out: &mut dyn Write,
    items: &'a [T],
    to_wire: impl Fn(&'a T) -> W + Sync,
) -> io::Result<()> {
    out.write_all(b"[")?;
    let mut separator: &[u8] = b"\n";
    for batch in items.chunks(BATCH) {
        let encoded: Result<Vec<_>, _> = batch
            .par_iter()
            .map(|item| serde_json::to_string(&to_wire(item)).map(defuse::json))
            .collect();
        for entry in encoded? {
            out.write_all(separator)?;
            out.write_all(entry.as_bytes())?;
            separator = b",\n";
        }
    }
    out.write_all(if items.is_empty() { b"]" } else { b"\n]" })
}
