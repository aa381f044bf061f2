//! A Jupyter notebook's code cells as one script, whose places are those in the notebook's file.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::ast::Segment;
use super::strings::unescape;
use crate::script::Language;
use crate::source::{Assembly, Location, SourceFile, Span};

/// The cell magics whose body is still Python.
const TRANSPARENT_MAGICS: [&str; 5] = ["%%time", "%%timeit", "%%capture", "%%prun", "%%px"];

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
    #[serde(default)]
    metadata: serde_json::Value,
}

#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: Option<&'a RawValue>,
}

pub struct Notebook {
    pub code: SourceFile<'static>,
    pub language: Language,
    /// Where each code cell's source stands, and its number among all cells, from 1.
    pub cells: Vec<(Location, usize)>,
}

pub fn read(file: &Arc<SourceFile<'static>>) -> Result<Notebook, String> {
    let json = file.text();
    let damaged = |error| format!("it is a damaged notebook: {error}");
    let document: Document = serde_json::from_str(json).map_err(damaged)?;
    let names =
        [&document.metadata["kernelspec"]["language"], &document.metadata["language_info"]["name"]];
    let language =
        if names.iter().any(|it| *it == "julia") { Language::Julia } else { Language::Python };
    let offset = |part: &str| part.as_ptr().addr() - json.as_ptr().addr();
    let (mut code, mut cells) = (Assembly::default(), Vec::new());
    for (index, cell) in document.cells.iter().enumerate() {
        let (Some(source), "code") = (cell.source, &*cell.cell_type) else { continue };
        let lines: Vec<&RawValue> = serde_json::from_str(source.get()).unwrap_or(vec![source]);
        let mut segments = Vec::new();
        for line in lines {
            if let Some(text) = line.get().strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
                unescape(text, offset(text), &['\\'], &mut segments);
            }
        }
        let mut own = Assembly::default();
        for segment in segments {
            if let Segment::Literal(text, span) = segment {
                own.push(&text, file, span);
            }
        }
        let end = offset(source.get()) + source.get().len();
        own.push("\n", file, Span::new(end - 1, end));
        match language {
            Language::Python => append_python(&own, &mut code),
            Language::Julia => code.append(&own),
        }
        cells.push((file.locate(Span::new(offset(source.get()), end)), index + 1));
    }
    Ok(Notebook { code: code.into_file(file.name().clone()), language, cells })
}

/// Leaves out IPython's commands, but for the statement after `%time`.
fn append_python(cell: &Assembly, code: &mut Assembly) {
    let first = cell.text().split_whitespace().next().unwrap_or_default();
    if first.starts_with("%%") && !TRANSPARENT_MAGICS.contains(&first) {
        return;
    }
    let (mut start, mut is_in_string) = (0, false);
    for line in cell.text().split_inclusive('\n') {
        let (statement, end) = (line.trim_start(), start + line.len());
        let indent = start..end - statement.len();
        let is_magic = statement.strip_prefix('%').is_some_and(|rest| {
            rest.starts_with(|first: char| first.is_alphabetic() || first == '%')
        });
        if is_in_string || !(is_magic || statement.starts_with('!')) {
            is_in_string ^= (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
            code.append_part(cell, start..end);
        } else {
            code.append_part(cell, indent.clone());
            let timed = statement.strip_prefix("%timeit ").or(statement.strip_prefix("%time "));
            match timed.map(str::trim_start).filter(|timed| !timed.starts_with('-')) {
                Some(timed) if !timed.is_empty() => code.append_part(cell, end - timed.len()..end),
                _ => code.push_like("pass\n", cell, indent.end..end),
            }
        }
        start = end;
    }
}
