//! What each line of a kernel costs: inlay hints, and a hover with the advice on that line.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use gen_lsp_types as lsp;
use serde_json::{Value, json};

use super::analysis::Analysis;
use super::positions::Encoding;
use crate::report::annotate::{Annotation, Position, Row};
use crate::report::markdown::escaped;
use crate::report::{Entry, Listing, SortKey};
use crate::source::{SourceFile, Sources};
use crate::text::counted;

const MAX_HINTS: usize = 5000;

/// The check has found the files already.
struct NoFiles;

impl Sources for NoFiles {
    fn open(&self, _name: &str) -> Option<Arc<SourceFile<'static>>> {
        None
    }
}

/// Those with exact figures first, and of them those with the most registers.
fn annotations(analysis: &Analysis) -> Vec<Annotation<'_>> {
    let mut entries =
        Listing::new(&analysis.outcome, |_| &analysis.settings, SortKey::Registers).entries;
    entries.sort_by_key(|entry| !entry.kernel.has_exact_occupancy());
    entries.into_iter().map(|entry: Entry| Annotation::new(entry, &NoFiles)).collect()
}

fn line_here(position: &Position, analysis: &Analysis) -> Option<u32> {
    let absolute = |name: &str| analysis.settings.absolute(Path::new(name));
    position.line.filter(|_| absolute(&position.file) == absolute(analysis.document.name()))
}

fn figures(annotation: &Annotation, position: &Position, row: &Row) -> Vec<String> {
    let peak = if annotation.is_peak(position) { ", peak" } else { "" };
    let registers = row.registers.map(|live| format!("{} live{peak}", annotation.count(live)));
    let spills = row.spills.map(|spills| spills.count()).filter(|&count| count > 0);
    registers.into_iter().chain(spills.map(|count| counted(count.into(), "spill"))).collect()
}

/// Registers and spills, and the accesses that are costly. PTX has hints of its own.
pub fn hints(analysis: &Analysis, range: lsp::Range, encoding: Encoding) -> Vec<Value> {
    let file = &analysis.document.file;
    let shown = range.start.line.saturating_add(1)..=range.end.line.saturating_add(1);
    let mut labels = BTreeMap::new();
    for annotation in annotations(analysis) {
        for (position, row) in &annotation.rows {
            let Some(line) = line_here(position, analysis).filter(|line| shown.contains(line))
            else {
                continue;
            };
            let costly = row.access_words().into_iter().filter(|(_, is_costly)| *is_costly);
            let (own, accesses): &mut (Vec<String>, Vec<String>) = labels.entry(line).or_default();
            // Of a line's instances, one that spills has more to say.
            let figures = figures(&annotation, position, row);
            if figures.len() > own.len() {
                *own = figures;
            }
            if accesses.is_empty() {
                *accesses = costly.map(|(words, _)| words).collect();
            }
        }
    }
    let hint = |(line, (own, accesses)): (u32, (Vec<String>, Vec<String>))| {
        let label = [own, accesses].concat().join(" · ");
        let position = encoding.position(file, file.line_span(line).end as usize);
        (!label.is_empty())
            .then(|| json!({"position": position, "label": label, "paddingLeft": true}))
    };
    labels.into_iter().filter_map(hint).take(MAX_HINTS).collect()
}

/// Only on a line that matters, so that it does not crowd out other servers' hovers.
pub fn hover(analysis: &Analysis, at: lsp::Position) -> Option<lsp::Hover> {
    const MAX_KERNELS: usize = 4;
    let section = |annotation: Annotation| {
        let mut highlights = annotation.highlights_up_to(usize::MAX);
        highlights.retain(|it| line_here(it.position, analysis) == Some(at.line.saturating_add(1)));
        let row = annotation.rows.get(highlights.first()?.position)?;
        let instructions = row
            .instructions
            .map(|count| format!(": {} instructions on this line", annotation.count(count)));
        let title = format!(
            "**{}**{}",
            escaped(&annotation.entry.kernel.short_name()),
            escaped(&instructions.unwrap_or_default())
        );
        let items = highlights.iter().map(|it| format!("- {}", escaped(&it.text.replace('`', ""))));
        Some(format!("{title}\n\n{}", items.collect::<Vec<_>>().join("\n")))
    };
    let sections: Vec<_> =
        annotations(analysis).into_iter().filter_map(section).take(MAX_KERNELS).collect();
    let content =
        lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value: sections.join("\n\n") };
    (!sections.is_empty())
        .then_some(lsp::Hover { contents: lsp::Contents::MarkupContent(content), range: None })
}
