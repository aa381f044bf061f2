//! The totals as a table, JSON, CSV and Markdown.

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::{Row, SizeKey, Sizes};
use crate::model::name;
use crate::report::table::{Column, Table};
use crate::report::{ReportFormat, View, csv, json, markdown, summary, wire};
use crate::text::{counted, grouped, size};

type Writer<'a> = fn(&Sizes<'a>, &mut dyn Write, View) -> io::Result<()>;

impl<'a> Sizes<'a> {
    pub fn writer(format: ReportFormat) -> Result<Writer<'a>, String> {
        match format {
            ReportFormat::Human | ReportFormat::Concise => Ok(Self::write_table),
            ReportFormat::Json => Ok(|sizes, out, _| sizes.write_json(out)),
            ReportFormat::Csv => Ok(|sizes, out, _| sizes.write_csv(out)),
            ReportFormat::Markdown => Ok(|sizes, out, _| sizes.write_markdown(out)),
            _ => {
                Err("--sizes is written as `human`, `concise`, `json`, `csv` or `markdown`".into())
            }
        }
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{{\"schema\":{},\n\"sizes\":", wire::SCHEMA)?;
        json::write_list(out, &self.shown(), |row| row)?;
        write!(out, ",\n\"unchecked\":")?;
        json::write_list(out, &self.outcome.unchecked, wire::Unchecked::from)?;
        writeln!(out, "}}")
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let titles = [
            "name",
            "kernels",
            "code_bytes",
            "estimated",
            "image_bytes",
            "stored_bytes",
            "release",
        ];
        let known = |bytes: Option<u64>| bytes.map(|bytes| bytes.to_string()).unwrap_or_default();
        let rows = self.shown().into_iter().map(|row| {
            vec![
                csv::text(&row.name),
                row.kernels.to_string(),
                row.code_bytes.to_string(),
                row.estimated.to_string(),
                known(row.image_bytes),
                known(row.stored_bytes),
                csv::text(row.release.as_deref().unwrap_or_default()),
            ]
        });
        csv::write_rows(out, titles.map(String::from), rows)
    }

    fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let (title, kernels, code) = self.titles();
        for (index, rows) in self.releases().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            if let Some(release) = &rows[0].release {
                writeln!(out, "**{}**\n", markdown::escaped(release))?;
            }
            writeln!(out, "| {title} | {kernels} | {code} | unpacked | in file | copies |")?;
            writeln!(out, "|---|--:|--:|--:|--:|---|")?;
            for row in rows.iter().take(self.top).chain([&total(rows)]) {
                let cells = self.cells(row).map(|cell| markdown::escaped(&cell));
                writeln!(out, "| {} |", cells.join(" | "))?;
            }
        }
        markdown::write_unchecked(out, self.outcome)
    }

    fn titles(&self) -> (&'static str, &'static str, &'static str) {
        match self.key {
            SizeKey::Arch => ("architecture", "kernels", "code"),
            SizeKey::File => ("file", "kernels", "code"),
            SizeKey::Template => ("template", "kernels", "code"),
            SizeKey::Duplicates => ("kernel", "extra copies", "extra code"),
        }
    }

    fn write_table(&self, out: &mut dyn Write, view: View) -> io::Result<()> {
        let (title, kernels, code) = self.titles();
        let name = Column::left(title).shrinks_to(20);
        let mut table = Table::new([
            if self.key == SizeKey::File { name.keeping_end() } else { name },
            Column::right(kernels),
            Column::right(code),
            Column::right("unpacked").optional(1),
            Column::right("in file"),
            Column::left("copies").shrinks_to(16).optional(2),
        ]);
        for rows in self.releases() {
            if let Some(release) = &rows[0].release {
                table.heading(&summary::place(release, None));
            }
            let total = total(rows);
            rows.iter().take(self.top).chain([&total]).for_each(|row| table.row(self.cells(row)));
        }
        if self.rows.is_empty() && self.key == SizeKey::Duplicates {
            writeln!(out, "No kernel is there twice for one architecture.")?;
        } else {
            table.write(out, view)?;
        }
        summary::write_unchecked(out, self.outcome, view)
    }

    fn cells(&self, row: &Row) -> [String; 6] {
        let shown =
            |bytes: Option<u64>| bytes.filter(|&bytes| bytes > 0).map(size).unwrap_or_default();
        let mark = if row.estimated && row.code_bytes > 0 { "~" } else { "" };
        let copies = match row.same_code_as.first() {
            Some(other) => {
                let others = counted(row.same_code_as.len() as u64, "other kernel");
                format!("same code as {others}: {}", name::short(other))
            }
            None => some_of(&row.places),
        };
        [
            if self.key == SizeKey::Duplicates { name::short(&row.name) } else { row.name.clone() },
            if row.kernels > 0 { grouped(row.kernels) } else { String::new() },
            format!("{mark}{}", shown(Some(row.code_bytes))),
            shown(row.image_bytes),
            shown(row.stored_bytes),
            copies,
        ]
    }
}

fn total(rows: &[Row]) -> Row {
    let sum = |figure: fn(&Row) -> Option<u64>| {
        rows.iter().filter_map(figure).reduce(u64::saturating_add)
    };
    Row {
        name: format!("total of {}", grouped(rows.len() as u64)),
        kernels: sum(|row| Some(row.kernels)).unwrap_or(0),
        code_bytes: sum(|row| Some(row.code_bytes)).unwrap_or(0),
        estimated: rows.iter().any(|row| row.estimated),
        image_bytes: sum(|row| row.image_bytes),
        stored_bytes: sum(|row| row.stored_bytes),
        ..Row::default()
    }
}

fn some_of(places: &BTreeSet<String>) -> String {
    const SHOWN: usize = 2;
    let first: Vec<&str> = places.iter().take(SHOWN).map(String::as_str).collect();
    first.join(", ") + if places.len() > SHOWN { ", …" } else { "" }
}
