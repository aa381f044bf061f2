//! `ptxlint diff --format json`.

use std::io::{self, Write};

use serde::Serialize;

use super::change::{Change, Direction};
use super::libraries::{Cause, Compared};
use super::{Diff, Row};
use crate::report::json::write_list;
use crate::report::wire;
use crate::rules::policy::Resource;

#[derive(Serialize)]
struct Kernel<'a> {
    status: &'static str,
    name: &'a str,
    demangled: &'a str,
    arch: Option<&'a str>,
    file: &'a str,
    image: Option<&'a str>,
    /// For a kernel on one side only: `kernel`, or the `arch` or `library` that it came or went with.
    cause: Option<&'static str>,
    changes: Vec<Moved>,
    /// The items of `--fail-on` that it trips.
    fails: &'a [&'static str],
    old: Option<&'a wire::Kernel>,
    new: Option<&'a wire::Kernel>,
}

#[derive(Serialize)]
struct Moved {
    /// The field of `old` and `new`.
    figure: &'static str,
    old: wire::Figure,
    new: wire::Figure,
    /// Null if the two cannot be compared.
    direction: Option<&'static str>,
    proven: bool,
}

#[derive(Serialize)]
struct Library<'a> {
    status: &'static str,
    file: &'a str,
    member: Option<&'a str>,
    old: Option<&'a wire::Library>,
    new: Option<&'a wire::Library>,
}

pub fn write(out: &mut dyn Write, diff: &Diff) -> io::Result<()> {
    write!(out, "{{\"schema\":{}", wire::SCHEMA)?;
    for (key, sides) in
        [("changed", (true, true)), ("added", (false, true)), ("removed", (true, false))]
    {
        let rows = diff.rows.iter().filter(|row| (row.old.is_some(), row.new.is_some()) == sides);
        write!(out, ",\n\"{key}\":")?;
        write_list(out, &rows.collect::<Vec<_>>(), |row| kernel(row))?;
    }
    write!(out, ",\n\"libraries\":")?;
    write_list(out, &diff.libraries.all.iter().filter_map(library).collect::<Vec<_>>(), |it| it)?;
    let added = diff.rows.iter().filter(|row| row.old.is_none() && !row.failures.is_empty());
    write!(
        out,
        ",\n\"unchanged\":{},\"failed\":{},\"failed_added\":{},\n\"unchecked\":",
        diff.unchanged,
        diff.failures(),
        added.count(),
    )?;
    write_list(out, &diff.unchecked, |entry| entry)?;
    writeln!(out, "}}")
}

fn library<'a>(Compared { old, new }: &Compared<'a>) -> Option<Library<'a>> {
    let (file, member) = new.as_ref().or(old.as_ref())?.key?;
    let status = match (old, new) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "kept",
    };
    let [old, new] = [old, new].map(|side| side.as_ref()?.support);
    Some(Library { status, file, member, old, new })
}

fn kernel<'a>(row: &'a Row) -> Kernel<'a> {
    Kernel {
        status: row.status().name(),
        name: &row.kernel.name,
        demangled: &row.kernel.demangled,
        arch: row.kernel.arch.as_deref(),
        file: &row.kernel.file,
        image: row.kernel.image.as_deref(),
        cause: row.cause.map(|cause| match cause {
            Cause::Kernel => "kernel",
            Cause::Arch => "arch",
            Cause::Library => "library",
        }),
        changes: row.changes.iter().map(moved).collect(),
        fails: &row.failures,
        old: row.old,
        new: row.new,
    }
}

fn moved(change: &Change) -> Moved {
    Moved {
        figure: match change.resource {
            Resource::Registers => "registers",
            Resource::SpillBytes => "spill_store_bytes",
            Resource::StackBytes => "stack_bytes",
            Resource::SharedBytes => "shared_bytes",
            Resource::Instructions => "sass_instructions",
            Resource::Occupancy => "occupancy",
        },
        old: change.old.into(),
        new: change.new.into(),
        direction: change.direction().map(|direction| match direction {
            Direction::Worse => "worse",
            Direction::Better => "better",
        }),
        proven: change.is_proven(),
    }
}
