//! A kernel's figures where it is defined or launched: hovers, code lenses and inlay hints.

use std::collections::BTreeMap;

use gen_lsp_types as lsp;
use serde_json::{Value, json};

use super::analysis::Analysis;
use super::positions::Encoding;
use crate::model::{Input, Kernel};
use crate::report::Entry;
use crate::report::markdown::escaped;
use crate::report::steps::Step;
use crate::report::style::printable;
use crate::source::{Location, Range};
use crate::text::counted;

/// Of a template's instances and a kernel's architectures.
const MAX_SHOWN: usize = 4;
const MAX_HINTS: usize = 5000;

/// The kernels that each definition and launch in the document stands for, most registers first.
fn spots(analysis: &Analysis) -> BTreeMap<Range, Vec<Entry<'_>>> {
    let here = |place: &Location| place.range.filter(|_| place.file == *analysis.document.name());
    let entry = |kernel| Entry::new(kernel, None, analysis.settings.launch_of(kernel).as_ref());
    let mut spots = BTreeMap::<Range, Vec<Entry>>::new();
    for kernel in analysis.outcome.kernels() {
        if let Some(range) = here(&kernel.location).or_else(|| here(kernel.location.shown())) {
            spots.entry(range).or_default().push(entry(kernel));
        }
    }
    for site in &analysis.outcome.host.launches {
        // A launch with a witness is only what some inputs would give.
        let launch = Some(&site.launch).filter(|launch| launch.witness.is_none());
        if let Some(range) = site.launch.location.as_ref().and_then(here) {
            spots.entry(range).or_default().push(Entry::new(&site.kernel, None, launch));
        }
    }
    for entries in spots.values_mut() {
        if entries.iter().any(|entry| entry.kernel.input != Input::Source) {
            entries.retain(|entry| entry.kernel.input != Input::Source);
        }
        let registers = |entry: &Entry| entry.kernel.resources.registers.guess_or_least();
        let identity = |e: &Entry| (e.kernel.name.clone(), e.kernel.arch, e.threads);
        entries.sort_by_key(|entry| (identity(entry), !entry.kernel.has_exact_occupancy()));
        entries.dedup_by_key(|entry| identity(entry));
        entries.sort_by_key(|entry| std::cmp::Reverse(registers(entry)));
    }
    spots
}

fn build_of(kernel: &Kernel, analysis: &Analysis) -> Option<String> {
    let built = analysis.built.iter().find(|built| built.holds(&kernel.location))?;
    Some(built.describe(&analysis.document))
}

pub fn hover(analysis: &Analysis, at: lsp::Position, encoding: Encoding) -> Option<lsp::Hover> {
    let (range, entries) = (spots(analysis).into_iter())
        .map(|(range, entries)| (encoding.range(&analysis.document.file, range), entries))
        .rfind(|(range, _)| (range.start..=range.end).contains(&at))?;
    let value = hover_text(&entries, analysis);
    let content = lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value };
    Some(lsp::Hover { contents: lsp::Contents::MarkupContent(content), range: Some(range) })
}

fn hover_text(entries: &[Entry], analysis: &Analysis) -> String {
    let mut parts: Vec<_> = entries.iter().take(MAX_SHOWN).map(|e| section(e, analysis)).collect();
    if entries.len() > MAX_SHOWN {
        parts.push(format!("… and {} more.", entries.len() - MAX_SHOWN));
    }
    if entries.iter().any(|entry| entry.kernel.input == Input::Source) {
        parts.push("Build it to PTX or a cubin with `-lineinfo` for the other figures.".into());
    } else if entries.iter().any(|entry| !entry.kernel.has_exact_occupancy()) {
        parts.push("`~` marks an estimate and `≥` a lower bound.".into());
    }
    parts.join("\n\n")
}

fn section(entry: &Entry, analysis: &Analysis) -> String {
    let (kernel, resources) = (entry.kernel, entry.kernel.resources);
    let arch = kernel.arch.map(|arch| format!(" on {arch}")).unwrap_or_default();
    let build = build_of(kernel, analysis).map(|build| format!(" (in {})", escaped(&build)));
    let title = format!("**{}**{arch}{}", escaped(&kernel.short_name()), build.unwrap_or_default());
    let (stores, loads) = (resources.spill_store_bytes, resources.spill_load_bytes);
    let dynamic = match entry.dynamic_shared {
        0 if kernel.uses_dynamic_shared => ", plus dynamic".to_owned(),
        0 => String::new(),
        bytes => format!(", plus {} dynamic", counted(bytes, "byte")),
    };
    let occupancy = entry.occupancy.map(|found| {
        let limiter = Some(entry.limiter()).filter(|limiter| !limiter.is_empty());
        let limiter = limiter.map(|limiter| format!(", limited by {limiter}"));
        format!(" at {} threads per block{}", found.threads, limiter.unwrap_or_default())
    });
    let rows = [
        ("Registers", resources.registers.to_string()),
        ("Spills", format!("{stores} bytes stored, {loads} loaded")),
        ("Stack", format!("{} bytes", resources.stack_bytes)),
        ("Shared memory", format!("{} bytes{dynamic}", resources.shared_bytes)),
        ("Occupancy", entry.occupancy_text() + &occupancy.unwrap_or_default()),
        ("Largest block", format!("{} threads", entry.largest_block_text())),
    ];
    let row = |(name, value): (&str, String)| {
        let value = if value.starts_with('?') { "unknown".into() } else { marked_as_code(&value) };
        format!("- {name}: {value}")
    };
    let step = Step::next(entry).map(|step| format!("\n\n{}", step.sentence()));
    format!("{title}\n\n{}{}", rows.map(row).join("\n"), step.unwrap_or_default())
}

/// Sets each estimate as code, since some editors strike out the text between two tildes.
fn marked_as_code(text: &str) -> String {
    let word = |word: &str| if word.starts_with('~') { format!("`{word}`") } else { word.into() };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// The lenses have no command, so editors show them as plain text.
pub fn lenses(analysis: &Analysis, encoding: Encoding) -> Vec<lsp::CodeLens> {
    let lens = |(range, entries): (Range, Vec<Entry>)| {
        let worst = entries.first()?;
        let among = (entries.len() > 1).then(|| format!(" (most registers of {})", entries.len()));
        let arch = worst.kernel.arch.map(|arch| format!("{arch}: ")).unwrap_or_default();
        let title = format!("{arch}{}{}", worst.in_brief(), among.unwrap_or_default());
        let command = lsp::Command { title: printable(&title).into(), ..lsp::Command::default() };
        let range = encoding.range(&analysis.document.file, range);
        Some(lsp::CodeLens { range, command: Some(command), data: None })
    };
    spots(analysis).into_iter().filter_map(lens).collect()
}

/// The live registers, at the end of each line where their number changes.
pub fn hints(analysis: &Analysis, range: lsp::Range, encoding: Encoding) -> Vec<Value> {
    let file = &analysis.document.file;
    let shown = range.start.line.saturating_add(1)..=range.end.line.saturating_add(1);
    let mut labels = BTreeMap::new();
    for kernel in analysis.outcome.kernels().filter(|kernel| kernel.location.file == *file.name()) {
        let pressure = kernel.detail.as_ref().map_or(&[][..], |detail| &detail.pressure);
        let peak = pressure.iter().map(|&(_, live)| live).max();
        for run in pressure.chunk_by(|a, b| a.1 == b.1).filter(|run| shown.contains(&run[0].0)) {
            let (line, live) = run[0];
            labels.insert(
                line,
                format!("{live} live{}", if Some(live) == peak { ", peak" } else { "" }),
            );
        }
    }
    let hint = |(line, label): (u32, String)| {
        json!({
            "position": encoding.position(file, file.line_span(line).end as usize),
            "label": label,
            "paddingLeft": true,
            "tooltip": "32-bit values live in the PTX here; ptxas may need more or fewer registers",
        })
    };
    labels.into_iter().take(MAX_HINTS).map(hint).collect()
}
