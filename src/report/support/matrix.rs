//! Libraries against GPU generations.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::Judged;
use crate::model::Cpu;
use crate::report::style::Tone;
use crate::report::table::{Cell, Column, Table};
use crate::report::{View, markdown, place};
use crate::rules::compatibility::support::Runs;
use crate::target::Arch;
use crate::text::grouped;

/// With more libraries than this, as in a folder of cubins, those that run alike share a row.
const MAX_OWN_ROWS: usize = 24;
/// A pipe has no width, but its reader's screen has.
const PIPE_COLUMNS: usize = 130;
const NARROWEST_NAME: usize = 24;
const JETSON: &str = "Jetson";

/// Each generation's name, and its chips from the first on.
const GENERATIONS: [(&str, &[u16]); 14] = [
    ("Maxwell", &[50, 52]),
    ("Pascal", &[60, 61]),
    ("Volta", &[70]),
    ("Turing", &[75]),
    ("Ampere", &[80, 86, 88]),
    ("Ada", &[89]),
    ("Hopper", &[90]),
    ("Blackwell", &[100, 103, 107]),
    ("Blackwell", &[120, 121]),
    (JETSON, &[53]),
    (JETSON, &[62]),
    (JETSON, &[72]),
    (JETSON, &[87]),
    (JETSON, &[110]),
];

pub struct Row<'a> {
    pub judged: &'a Judged<'a>,
    pub name: String,
}

pub struct Matrix<'a> {
    pub rows: Vec<Row<'a>>,
    /// A generation's name, and the chip that the column is for.
    pub columns: Vec<(&'static str, Arch)>,
    /// The wheel that holds all the libraries.
    wheel: Option<&'a str>,
    /// A column stands for more chips than its own.
    is_abridged: bool,
    omits_jetsons: bool,
}

impl<'a> Matrix<'a> {
    /// There is at least one library.
    pub fn new(libraries: &'a [Judged<'a>], asked: &[Arch]) -> Self {
        let file = libraries[0].library.file;
        let is_member = |it: &Judged| it.library.file == file && it.library.member.is_some();
        let wheel = libraries.iter().all(is_member).then_some(&**file);
        let is_for_jetson = |it: &Judged| it.library.host().is_none_or(|cpu| cpu == Cpu::Aarch64);
        let omits_jetsons = asked.is_empty() && !libraries.iter().any(is_for_jetson);
        let mut columns = match asked {
            [] => generations(libraries),
            _ => asked.iter().map(|&arch| (generation_of(arch), arch)).collect(),
        };
        columns.retain(|&(generation, _)| !(omits_jetsons && generation == JETSON));
        let rows = rows(libraries, wheel.is_some());
        Self { rows, columns, wheel, is_abridged: asked.is_empty(), omits_jetsons }
    }

    /// In as many bands as the terminal needs, each with an empty line after it.
    pub fn write(&self, out: &mut dyn Write, view: View) -> io::Result<()> {
        if let Some(wheel) = self.wheel {
            writeln!(out, "{}", view.paint(Tone::Accent, &place::leading(wheel)))?;
        }
        for band in self.bands(view.width.unwrap_or(PIPE_COLUMNS)) {
            let name = Column::left("").shrinks_to(NARROWEST_NAME).keeping_end();
            let generations = band.iter().map(|&(generation, _)| Column::left(generation));
            let mut table = Table::new([name, Column::left("")].into_iter().chain(generations));
            let titles = ["library", "CUDA"].map(str::to_owned).into_iter();
            let titles = titles.chain(band.iter().map(|(_, arch)| arch.to_string()));
            table.row(titles.map(|title| Cell::new(title, Tone::Strong)));
            for row in &self.rows {
                let cells = band.iter().map(|&(_, arch)| row.cell(arch));
                let named = [place::leading(&row.name), row.toolkit()].map(Cell::from);
                table.row(named.into_iter().chain(cells.map(|(text, tone)| Cell::new(text, tone))));
            }
            table.write(out, view)?;
            writeln!(out)?;
        }
        Ok(())
    }

    /// The fewest runs of columns, of about equal length, that each fit into `room`.
    fn bands(&self, room: usize) -> std::slice::Chunks<'_, (&'static str, Arch)> {
        const GAP: usize = 2;
        let names = self.rows.iter().map(|row| row.name.width()).max().unwrap_or(0);
        let fixed = names.min(room / 2).max("library".len()) + GAP + "CUDA".len();
        let width = |&(generation, arch): &(&str, Arch)| {
            let cells = self.rows.iter().map(|row| row.cell(arch).0.width());
            GAP + cells.chain([generation.len(), arch.to_string().len()]).max().unwrap_or(0)
        };
        let widths: Vec<usize> = self.columns.iter().map(width).collect();
        let fits = |&length: &usize| {
            widths.chunks(length).all(|band| fixed + band.iter().sum::<usize>() <= room)
        };
        let mut lengths = (1..=widths.len()).map(|bands| widths.len().div_ceil(bands));
        self.columns.chunks(lengths.find(fits).unwrap_or(1))
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let titles =
            self.columns.iter().map(|(generation, arch)| format!(" {generation} `{arch}` |"));
        writeln!(out, "| Library | CUDA |{}", titles.collect::<String>())?;
        writeln!(out, "|---|---|{}", "---|".repeat(self.columns.len()))?;
        for row in &self.rows {
            let cells = self.columns.iter().map(|&(_, arch)| row.cell(arch).0);
            let cells = [row.name.clone(), row.toolkit()].into_iter().chain(cells);
            let cells: Vec<String> = cells.map(|cell| markdown::escaped(&cell)).collect();
            writeln!(out, "| {} |", cells.join(" | "))?;
        }
        Ok(())
    }

    /// What the words in its cells mean.
    pub fn legend(&self) -> String {
        let cells = || {
            self.rows
                .iter()
                .flat_map(|row| self.columns.iter().map(|&(_, arch)| (row.judged, arch)))
        };
        let has = |runs| cells().any(|(it, arch)| it.on(arch).is_some_and(|on| on.runs == runs));
        let parts = [
            (true, "The number is the lowest driver."),
            (has(Runs::Cubin), "native: it has machine code."),
            (has(Runs::Ptx), "PTX: the driver compiles it at start-up."),
            (has(Runs::Partly), "partly: some kernels have no code."),
            (has(Runs::Unsure), "unsure: it is not promised to run."),
            (cells().any(|(it, arch)| it.stubs_on(arch) > 0), "*: some kernels are empty stubs."),
            (
                self.is_abridged,
                "A column holds for the later chips of its generation too, which may need a newer driver.",
            ),
            (self.omits_jetsons, "No library is built for the Arm CPU of a Jetson."),
        ];
        let shown: Vec<&str> = parts.into_iter().filter(|part| part.0).map(|part| part.1).collect();
        shown.join(" ")
    }
}

impl Row<'_> {
    fn toolkit(&self) -> String {
        self.judged.library.toolkit().map_or("?".to_owned(), |toolkit| toolkit.to_string())
    }

    fn cell(&self, arch: Arch) -> (String, Tone) {
        let Some(support) = self.judged.on(arch) else { return ("?".to_owned(), Tone::Faint) };
        let (word, tone) = match support.runs {
            Runs::No => return ("no".to_owned(), Tone::Bad),
            Runs::Partly => ("partly", Tone::Caution),
            Runs::Unsure => ("unsure", Tone::Caution),
            Runs::Ptx => ("PTX", Tone::Accent),
            Runs::Cubin => ("native", Tone::Good),
        };
        let mark = if self.judged.stubs_on(arch) > 0 { "*" } else { "" };
        let driver = support.min_driver.map_or(String::new(), |branch| format!(" {branch}"));
        (format!("{word}{mark}{driver}"), tone)
    }
}

fn generation_of(arch: Arch) -> &'static str {
    let is_it = |chips: &[u16]| chips.iter().any(|&chip| Arch::sm(chip).is_same_chip(arch));
    GENERATIONS.iter().find(|(_, chips)| is_it(chips)).map_or("", |(name, _)| name)
}

/// The first chip of each generation, and any that some library runs on otherwise than on the one before.
fn generations(libraries: &[Judged]) -> Vec<(&'static str, Arch)> {
    let outcomes = |chip: u16| -> Vec<_> {
        let arch = Arch::sm(chip);
        libraries.iter().map(|it| (it.on(arch).map(|on| on.runs), it.stubs_on(arch))).collect()
    };
    let mut columns = Vec::new();
    for (name, chips) in GENERATIONS {
        let alike = chips.chunk_by(|&a, &b| outcomes(a) == outcomes(b));
        columns.extend(alike.map(|chips| (name, Arch::sm(chips[0]))));
    }
    columns
}

fn rows<'a>(libraries: &'a [Judged<'a>], is_one_wheel: bool) -> Vec<Row<'a>> {
    let mut groups: Vec<(&Judged, u64)> = Vec::new();
    let mut places = FxHashMap::default();
    for (index, judged) in libraries.iter().enumerate() {
        let cells: Vec<_> = judged.archs.iter().map(|it| (it.runs, it.min_driver)).collect();
        let has_own_row = libraries.len() <= MAX_OWN_ROWS || !judged.stubs.is_empty();
        let key = (has_own_row.then_some(index), judged.library.toolkit(), cells);
        let place = *places.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some((_, others)) => *others += 1,
            None => groups.push((judged, 0)),
        }
    }
    // Within one wheel, the folder that holds them all says nothing.
    let folder = place::shared_folder(libraries.iter().filter_map(|it| it.library.member)).len();
    let row = |(judged, others): (&'a Judged, u64)| {
        let mut name = match judged.library.member {
            Some(member) if is_one_wheel => member[folder..].to_owned(),
            _ => judged.place(),
        };
        if others > 0 {
            name += &format!(" and {} more", grouped(others));
        }
        Row { judged, name }
    };
    groups.into_iter().map(row).collect()
}
