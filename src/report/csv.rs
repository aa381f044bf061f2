//! `--format csv`: a row for each kernel, for spreadsheets.

use std::io::{self, Write};

use rayon::prelude::*;

use super::style::printable;
use super::{Entry, Listing, defuse, place};
use crate::figure::Figure;
use crate::model::name;

const NAMES: [&str; 6] = ["file", "image", "name", "demangled", "arch", "input"];
/// Each is followed by a column that says how sure it is.
const FIGURES: [&str; 8] = [
    "registers",
    "stack_bytes",
    "spill_store_bytes",
    "spill_load_bytes",
    "shared_bytes",
    "sass_instructions",
    "param_bytes",
    "largest_block",
];
const OCCUPANCY: [&str; 4] =
    ["occupancy_percent", "occupancy_percent_is", "threads_per_block", "limiter"];

pub fn write(out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
    let figures = FIGURES.iter().flat_map(|name| [name.to_string(), format!("{name}_is")]);
    let titles = NAMES.map(String::from).into_iter().chain(figures);
    let rows: Vec<_> = listing.entries.par_iter().map(row).collect();
    write_rows(out, titles.chain(OCCUPANCY.map(String::from)), rows)
}

pub(super) fn write_rows(
    out: &mut dyn Write,
    titles: impl IntoIterator<Item = String>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    // The rows are gathered first because the csv crate's error would hide a closed pipe.
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(titles)?;
    rows.into_iter().try_for_each(|row| table.write_record(row))?;
    out.write_all(&table.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

fn row(entry: &Entry) -> Vec<String> {
    let (kernel, resources) = (entry.kernel, entry.kernel.resources);
    let names = [
        &*place::leading(&kernel.location.file),
        kernel.image.as_deref().unwrap_or_default(),
        &kernel.name,
        &name::demangled(&kernel.name),
        &entry.arch(),
        kernel.input.name(),
    ];
    let figures = [
        resources.registers,
        resources.stack_bytes,
        resources.spill_store_bytes,
        resources.spill_load_bytes,
        resources.shared_bytes,
        resources.sass_instructions,
        resources.param_bytes,
        kernel.largest_block(),
    ];
    let sureness = if kernel.has_exact_occupancy() { "exact" } else { "estimate" };
    let occupancy = match entry.occupancy {
        Some(found) => [
            found.percent().to_string(),
            sureness.to_owned(),
            found.threads.to_string(),
            found.limiter.name().replace(' ', "_"),
        ],
        None => ["", "unknown", "", ""].map(String::from),
    };
    names
        .into_iter()
        .map(text)
        .chain(figures.into_iter().flat_map(figure))
        .chain(occupancy)
        .collect()
}

fn figure(figure: Figure) -> [String; 2] {
    let sureness = match figure.guess() {
        _ if figure.is_unknown() => return [String::new(), "unknown".to_owned()],
        Some(_) if figure.is_exact() => "exact",
        Some(guess) if guess > figure.at_least() || guess == 0 => "estimate",
        _ => "minimum",
    };
    [figure.guess_or_least().to_string(), sureness.to_owned()]
}

/// A spreadsheet would run a cell that starts like a formula, and CI a row that starts like a command.
pub(super) fn text(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.len() > 1 && text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula || defuse::starts_command(&text) { "'" } else { "" })
}
