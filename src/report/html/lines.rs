//! A kernel's source line by line, as the page shows it.

use serde::Serialize;

use crate::report::annotate::{Annotation, Shown};
use crate::report::style::{printable, sentence};
use crate::report::{Entry, View};
use crate::text::clipped;

const MAX_ROWS: usize = 2000;
const MAX_CHARACTERS: usize = 200;

#[derive(Serialize)]
pub struct Lines {
    advice: Vec<String>,
    caveats: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    /// The file that it starts, or an ellipsis if lines were left out before it.
    heading: Option<String>,
    name: String,
    text: String,
    /// Instructions, registers and spills, as written.
    figures: [String; 3],
    registers: Option<u32>,
    is_peak: bool,
    /// Each with whether it is costly.
    accesses: Vec<(String, bool)>,
}

impl Lines {
    pub fn of(entry: &Entry, view: View) -> Option<Self> {
        let annotation = Annotation::new(*entry, view.sources);
        let shown = annotation.shown(view.sources);
        let mut caveats = annotation.caveats();
        if shown.is_empty() || (entry.kernel.lines.is_none() && entry.kernel.ptx.is_some()) {
            return None;
        } else if shown.len() > MAX_ROWS {
            caveats.push(format!("Only the first {MAX_ROWS} lines are shown."));
        }
        let mut file = None;
        let rows = shown.iter().take(MAX_ROWS).map(|shown| {
            let starts_file = file.replace(&shown.position.file) != Some(&shown.position.file);
            let heading = if starts_file { &*shown.position.file } else { "…" };
            Row {
                heading: shown.follows_gap.then(|| sentence(heading)),
                ..Row::new(&annotation, shown)
            }
        });
        let highlights = annotation.highlights().into_iter();
        let highlights =
            highlights.map(|it| format!("{}: {}", annotation.name_of(it.position), it.text));
        let steps = annotation.what_if().into_iter().map(|step| format!("what if: {step}"));
        let advice = highlights.chain(steps).map(|text| sentence(&text)).collect();
        Some(Self { advice, caveats, rows: rows.collect() })
    }
}

impl Row {
    fn new(annotation: &Annotation, shown: &Shown) -> Self {
        let (row, position) = (shown.row, &shown.position);
        let registers = row.and_then(|row| row.registers);
        let spills =
            row.and_then(|row| row.spills).map(|spills| spills.count()).filter(|&count| count > 0);
        let counts = [row.and_then(|row| row.instructions), registers, spills];
        Self {
            heading: None,
            name: position
                .line
                .map_or_else(|| annotation.name_of(position), |line| line.to_string()),
            text: printable(&clipped(&shown.text.trim_end().replace('\t', "    "), MAX_CHARACTERS))
                .into_owned(),
            figures: counts
                .map(|count| count.map(|count| annotation.count(count)).unwrap_or_default()),
            registers,
            is_peak: annotation.is_peak(position),
            accesses: row.map(|row| row.access_words()).unwrap_or_default(),
        }
    }
}
