//! `ptxlint annotate`: each kernel line by line, as the terminal, JSON, HTML and editors show it.

pub mod advice;
mod human;
mod json;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{Entry, Listing, View, html, place};
use crate::engine::origins;
use crate::model::{AccessCost, AccessKind, Input, Spills, Spot, Traffic};
use crate::rules::accesses::wording::average;
use crate::source::{Location, Sources};

/// Lines that cost nothing are shown between two that do, if there are no more than this.
const MAX_GAP: u32 = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum AnnotateFormat {
    /// The few lines that matter, and then the source with a gutter
    #[default]
    Human,
    /// One object, for scripts
    Json,
    /// One page with charts, which works offline
    Html,
}

pub fn write(
    out: &mut dyn Write,
    listing: &Listing,
    format: AnnotateFormat,
    view: View,
) -> io::Result<()> {
    let annotations = || -> Vec<_> {
        let entries = without_superseded(&listing.entries).into_par_iter();
        entries.map(|entry| Annotation::new(entry, view.sources)).collect()
    };
    match format {
        AnnotateFormat::Human => human::write(out, &annotations(), listing, view),
        AnnotateFormat::Json => json::write(out, &annotations(), listing.outcome),
        AnnotateFormat::Html => html::write(out, listing, view),
    }
}

/// Leaves out the PTX of a kernel whose machine code is in the same file.
fn without_superseded<'a>(entries: &[Entry<'a>]) -> Vec<Entry<'a>> {
    let identity = |entry: &Entry<'a>| (&*entry.kernel.name, &*entry.kernel.location.file);
    let is_ptx = |entry: &Entry| entry.kernel.input == Input::Ptx;
    let compiled: FxHashSet<_> =
        entries.iter().filter(|entry| !is_ptx(entry)).map(identity).collect();
    entries
        .iter()
        .filter(|entry| !is_ptx(entry) || !compiled.contains(&identity(entry)))
        .copied()
        .collect()
}

/// A line of a file, or an instruction of a binary.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub file: Arc<str>,
    pub line: Option<u32>,
    pub offset: Option<u32>,
}

/// What is not known is `None`.
#[derive(Clone, Default)]
pub struct Row<'a> {
    /// What the instruction is, if there is no file to quote.
    pub text: Option<Arc<str>>,
    pub instructions: Option<u32>,
    pub registers: Option<u32>,
    pub spills: Option<Spills>,
    pub loop_depth: u32,
    pub accesses: BTreeMap<AccessKind, Accesses<'a>>,
}

/// All of one kind on one line.
#[derive(Clone, Default)]
pub struct Accesses<'a> {
    pub traffic: Traffic,
    pub most_wasteful: Option<&'a AccessCost>,
}

pub struct Peak {
    pub position: Position,
    pub registers: u32,
    pub values: Vec<(Position, u32)>,
}

pub struct Annotation<'a> {
    pub entry: Entry<'a>,
    pub rows: BTreeMap<Position, Row<'a>>,
    pub peak: Option<Peak>,
    /// The file that the kernel is defined in.
    pub home: Arc<str>,
    /// Instructions and registers were counted in PTX.
    pub is_estimate: bool,
}

/// A line as it is shown: one that costs something, or one between such lines.
pub struct Shown<'r, 'a> {
    pub position: Position,
    pub text: String,
    pub row: Option<&'r Row<'a>>,
    /// Lines were left out before it, or it starts a file.
    pub follows_gap: bool,
}

/// Finds the files that line tables name, each once.
struct Placer<'s> {
    sources: &'s dyn Sources,
    names: BTreeMap<Arc<str>, Arc<str>>,
}

impl Placer<'_> {
    /// A file that is not found keeps the name that was recorded.
    fn position(&mut self, location: &Location, offset: Option<u32>) -> Position {
        let (shown, sources) = (location.shown(), self.sources);
        let name = || {
            let mut found = location.clone();
            origins::resolve([&mut found].into_iter(), sources);
            place::shown(if found.origin.is_some() { &found } else { location }).file
        };
        let file = self.names.entry(shown.file.clone()).or_insert_with(name).clone();
        Position { file, line: shown.start().map(|start| start.line), offset }
    }

    fn of_spot(&mut self, spot: &Spot) -> Position {
        self.position(&spot.location, spot.offset)
    }
}

impl<'a> Annotation<'a> {
    pub fn new(entry: Entry<'a>, sources: &dyn Sources) -> Self {
        let (mut placer, lines) =
            (Placer { sources, names: BTreeMap::new() }, entry.kernel.lines.as_deref());
        let mut rows = BTreeMap::<Position, Row>::new();
        for line in lines.iter().flat_map(|lines| &lines.lines) {
            let row = rows.entry(placer.of_spot(&line.spot)).or_default();
            row.text.clone_from(&line.text);
            *row.instructions.get_or_insert(0) += line.instructions;
            row.registers = row.registers.max(line.registers);
            row.loop_depth = row.loop_depth.max(line.loop_depth);
            if let Some(spills) = line.spills {
                row.spills.get_or_insert_default().add(spills);
            }
            row.accesses.extend(line.accesses.iter().map(|&kind| (kind, Accesses::default())));
        }
        for access in &entry.access_costs.accesses {
            let row = rows.entry(placer.position(&access.trace.site.location, None)).or_default();
            let own = row.accesses.entry(access.kind).or_default();
            own.traffic.add(access.traffic);
            if own.most_wasteful.is_none_or(|known| known.traffic.waste() < access.traffic.waste())
            {
                own.most_wasteful = Some(access);
            }
        }
        let peak = lines.and_then(|lines| lines.peak.as_ref()).map(|peak| Peak {
            position: placer.of_spot(&peak.spot),
            registers: peak.registers,
            values: peak
                .values
                .iter()
                .map(|(spot, count)| (placer.of_spot(spot), *count))
                .collect(),
        });
        let home = placer.position(&entry.kernel.location, None).file;
        Self {
            entry,
            rows,
            peak,
            home,
            is_estimate: lines.is_some_and(|lines| lines.are_estimates),
        }
    }

    /// `40`, or `~40` if it was counted in PTX.
    pub fn count(&self, count: u32) -> String {
        format!("{}{count}", if self.is_estimate { "~" } else { "" })
    }

    pub fn is_peak(&self, position: &Position) -> bool {
        self.peak.as_ref().is_some_and(|peak| peak.position == *position)
    }

    /// `line 19`, `tile.cuh:19` or `0x01a0`.
    pub fn name_of(&self, position: &Position) -> String {
        match (position.line, position.offset) {
            (Some(line), _) if position.file == self.home => format!("line {line}"),
            (Some(line), _) => {
                format!("{}:{line}", position.file.rsplit(['/', '\\']).next().unwrap_or_default())
            }
            (None, Some(index)) if self.is_estimate => format!("instruction {index}"),
            (None, Some(offset)) => format!("{offset:#06x}"),
            (None, None) => "the kernel".to_owned(),
        }
    }

    /// The lines to show, those of the kernel's own file first.
    pub fn shown(&self, sources: &dyn Sources) -> Vec<Shown<'_, 'a>> {
        let mut rows: Vec<_> =
            self.rows.iter().filter(|(at, _)| at.line.or(at.offset).is_some()).collect();
        rows.sort_by_key(|(position, _)| position.file != self.home);
        let mut shown = Vec::new();
        for of_file in rows.chunk_by(|a, b| a.0.file == b.0.file) {
            let first = of_file[0].0;
            let file = first.line.and_then(|_| sources.quote(&first.file));
            let quote = |line| {
                Some(
                    file.as_ref()
                        .map(|file| &file.text()[file.line_span(line).range()])?
                        .to_owned(),
                )
            };
            let mut last: Option<&Position> = None;
            for &(position, row) in of_file {
                let between =
                    last.and_then(|last| Some(last.line?.saturating_add(1)..position.line?));
                let is_near =
                    between.as_ref().is_none_or(|between| between.len() as u32 <= MAX_GAP);
                for line in between.filter(|_| is_near && file.is_some()).into_iter().flatten() {
                    let position = Position { line: Some(line), ..position.clone() };
                    shown.push(Shown {
                        position,
                        text: quote(line).unwrap_or_default(),
                        row: None,
                        follows_gap: false,
                    });
                }
                let text = row.text.as_deref().map(str::to_owned).or_else(|| quote(position.line?));
                shown.push(Shown {
                    position: position.clone(),
                    text: text.unwrap_or_default(),
                    row: Some(row),
                    follows_gap: last.is_none() || !is_near,
                });
                last = Some(position);
            }
        }
        shown
    }
}

impl Row<'_> {
    /// For each kind of access `shared load 32/1`, and whether that is costly.
    pub fn access_words(&self) -> Vec<(String, bool)> {
        let words = |(kind, own): (&AccessKind, &Accesses)| {
            let mark = if own.traffic.is_estimate { "~" } else { "" };
            let both = own.traffic.average().map(|both| both.map(average));
            let cost = both.map_or("?".to_owned(), |[cost, ideal]| format!("{mark}{cost}/{ideal}"));
            (format!("{} {} {cost}", kind.space(), kind.direction()), own.is_costly())
        };
        self.accesses.iter().map(words).collect()
    }
}

impl Accesses<'_> {
    pub fn is_costly(&self) -> bool {
        self.traffic.exceeds_ideal(2)
    }
}
