//! `--format dot`: each kernel's control-flow graph, for Graphviz.

use std::io::{self, Write};

use super::style::printable;
use super::{Entry, Listing};
use crate::model::{BlockDetail, Detail};
use crate::text::{clipped, counted};

/// By loop depth.
const FILLS: [&str; 4] = ["#ffffff", "#e3eefc", "#c2dafa", "#9cc2f5"];
const MAX_NAME_CHARACTERS: usize = 80;

pub fn write(out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
    writeln!(out, "digraph kernels {{")?;
    writeln!(out, "  graph [fontname=\"sans-serif\", labeljust=l];")?;
    writeln!(out, "  node [shape=box, style=filled, fontname=\"monospace\", fontsize=10];")?;
    for (index, entry) in listing.entries.iter().enumerate() {
        if let Some(detail) = &entry.kernel.detail {
            write_kernel(out, index, entry, detail)?;
        }
    }
    writeln!(out, "}}")
}

fn write_kernel(out: &mut dyn Write, id: usize, entry: &Entry, detail: &Detail) -> io::Result<()> {
    let title = format!("{} {}", entry.kernel.short_name(), entry.arch());
    writeln!(out, "  subgraph cluster_{id} {{")?;
    writeln!(out, "    label={};", label(&[title, entry.place(), entry.in_brief()]))?;
    for (from, block) in detail.blocks.iter().enumerate() {
        let fill = FILLS[(block.loop_depth as usize).min(FILLS.len() - 1)];
        writeln!(out, "    k{id}b{from} [label={}, fillcolor=\"{fill}\"];", label(&lines(block)))?;
        for &to in &block.successors {
            let style = if to as usize <= from { " [style=dashed]" } else { "" };
            writeln!(out, "    k{id}b{from} -> k{id}b{to}{style};")?;
        }
    }
    writeln!(out, "  }}")
}

fn lines(block: &BlockDetail) -> Vec<String> {
    let mut lines = vec![clipped(&block.name, MAX_NAME_CHARACTERS).into_owned()];
    lines.extend(block.line.map(|line| format!("line {line}")));
    lines.push(counted(block.instructions.into(), "instruction"));
    lines.extend(block.peak_pressure.map(|live| counted(live.into(), "live register")));
    lines.extend((block.loop_depth > 0).then(|| format!("loop depth {}", block.loop_depth)));
    lines
}

/// A quoted label of left-aligned lines. Graphviz reads entities even in plain strings.
fn label(lines: &[String]) -> String {
    let escaped = |line: &String| {
        printable(line).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;") + "\\l"
    };
    format!("\"{}\"", lines.iter().filter(|line| !line.is_empty()).map(escaped).collect::<String>())
}
