//! The lines that `ptxas -v` and `nvlink -v` print, among whatever else a build printed.

use rustc_hash::FxHashMap;

use crate::figure::{Figure, Origin};
use crate::model::Resources;
use crate::source::Span;
use crate::target::Arch;

const ENTRY: &str = "Compiling entry function '";
const PROPERTIES: &str = "Function properties for ";

/// One function's own frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameLine {
    pub stack_bytes: u64,
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
}

/// What was printed about one kernel on one architecture.
#[derive(Clone, Debug, Default)]
pub struct Report<'a> {
    pub name: &'a str,
    pub span: Span,
    pub arch: Option<Arch>,
    pub is_from_linker: bool,
    pub frame: Option<FrameLine>,
    /// The functions that were listed after it.
    pub callees: Vec<(&'a str, FrameLine)>,
    /// The line that starts with "Used", unless it is missing or could be another kernel's.
    pub usage: Option<&'a str>,
}

impl Report<'_> {
    pub fn resources(&self) -> Resources {
        let exact = |value: Option<u64>| {
            value
                .map_or(Figure::unknown(Origin::Ptxas), |value| Figure::exact(value, Origin::Ptxas))
        };
        // ptxas leaves out what is zero.
        let used = |unit| self.usage.map(|usage| amount(usage, unit).unwrap_or(0));
        Resources {
            registers: exact(self.used("registers")),
            stack_bytes: self.stack(),
            spill_store_bytes: exact(self.frame.and_then(|frame| frame.spill_store_bytes)),
            spill_load_bytes: exact(self.frame.and_then(|frame| frame.spill_load_bytes)),
            shared_bytes: exact(used("bytes smem")),
            barriers: exact(self.used("barriers")),
            ..Resources::unknown(Origin::Ptxas)
        }
    }

    /// The frame of the kernel or of a function that it calls.
    pub fn frame_bytes(&self, function: &str) -> Option<u64> {
        let callee =
            || self.callees.iter().find(|(name, _)| *name == function).map(|(_, frame)| *frame);
        Some(if function == self.name { self.frame } else { callee() }?.stack_bytes)
    }

    fn used(&self, unit: &str) -> Option<u64> {
        amount(self.usage?, unit)
    }

    fn stack(&self) -> Figure {
        if let Some(total) = self.used("bytes cumulative stack size").or(self.used("stack")) {
            return Figure::exact(total, Origin::Ptxas);
        }
        let Some(own) = self.frame.map(|frame| frame.stack_bytes) else {
            return Figure::unknown(Origin::Ptxas);
        };
        // No total is printed for none at all, for recursion, for unlinked code or by an old ptxas.
        let callee = self.callees.iter().map(|(_, frame)| frame.stack_bytes).max().unwrap_or(0);
        let guess = own.saturating_add(callee);
        Figure::new(own, (guess == 0).then_some(0), Some(guess), Origin::Ptxas)
    }
}

/// The number before `unit` in a list such as `Used 8 registers, 16+8 bytes smem`.
fn amount(list: &str, unit: &str) -> Option<u64> {
    list.split(',').find_map(|item| {
        let (before, after) = item.split_once(unit)?;
        let number = before.split_whitespace().next_back()?;
        let mut terms = number.split('+').map(|term| term.parse::<u64>().ok());
        let sum = terms.try_fold(0, |sum: u64, term| sum.checked_add(term?))?;
        (!after.starts_with(" frame")).then_some(sum)
    })
}

/// What comes after `ptxas info :` or `nvlink info :`, unless the line only quotes that.
pub fn message(line: &str) -> Option<&str> {
    let (prefix, rest) = line.split_once("ptxas ").or_else(|| line.split_once("nvlink "))?;
    let is_quoted = prefix.contains(['"', '\'', '`', '*', '│']) || prefix.contains("// ");
    let rest = rest.trim_start().strip_prefix(':').map_or(rest, str::trim_start);
    let rest = rest.strip_prefix("info")?.trim_start().strip_prefix(':')?;
    (!is_quoted).then(|| rest.trim())
}

pub fn starts_report(line: &str) -> bool {
    message(line).is_some_and(|text| text.starts_with(ENTRY) || linked_name(text).is_some())
}

fn linked_name(message: &str) -> Option<&str> {
    message.strip_prefix(PROPERTIES)?.strip_prefix('\'')?.split('\'').next()
}

/// The state of one job's output.
#[derive(Default)]
struct Stream<'a> {
    latest: Option<usize>,
    /// The kernels whose "Used" line has not come.
    awaiting_usage: usize,
    /// The functions whose frame line has not come.
    awaiting_frame: Vec<&'a str>,
    /// Parallel jobs overlap here, so a line that names no function could belong to any.
    is_mixed: bool,
}

pub fn reports(text: &str) -> Vec<Report<'_>> {
    let mut reports = Vec::new();
    let mut streams: FxHashMap<&str, Stream> = FxHashMap::default();
    for line in text.split(['\n', '\r']) {
        if let Some(message) = message(line) {
            streams.entry(job(line)).or_default().take_message(message, text, &mut reports);
        } else if let Some(stack_bytes) = amount(line, "bytes stack frame") {
            let frame = FrameLine {
                stack_bytes,
                spill_store_bytes: amount(line, "bytes spill stores"),
                spill_load_bytes: amount(line, "bytes spill loads"),
            };
            streams.entry(job(line)).or_default().take_frame(frame, &mut reports);
        }
    }
    reports
}

/// MSBuild starts each line with its job's number, as `3>`.
fn job(line: &str) -> &str {
    let line = line.trim_start();
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    if line[digits..].starts_with('>') { &line[..digits] } else { "" }
}

impl<'a> Stream<'a> {
    fn take_message(&mut self, message: &'a str, text: &'a str, reports: &mut Vec<Report<'a>>) {
        let named = |name: &'a str| {
            let start = name.as_ptr().addr() - text.as_ptr().addr();
            Report { name, span: Span::new(start, start + name.len()), ..Report::default() }
        };
        if let Some(rest) = message.strip_prefix(ENTRY) {
            let mut quoted = rest.split('\'').step_by(2);
            let report = named(quoted.next().unwrap_or(rest));
            self.open(Report { arch: quoted.next().and_then(arch_in), ..report }, reports);
        } else if let Some(name) = linked_name(message) {
            let arch = message.split_once("(target: ").and_then(|(_, rest)| arch_in(rest));
            self.open(Report { arch, is_from_linker: true, ..named(name) }, reports);
        } else if let Some(name) = message.strip_prefix(PROPERTIES) {
            self.awaiting_frame.push(name.split('\u{1b}').next().unwrap_or(name));
        } else if amount(message, "registers").is_some() && self.awaiting_usage > 0 {
            self.awaiting_usage -= 1;
            if let Some(latest) = self.latest.filter(|_| !self.is_mixed) {
                reports[latest].usage = Some(message);
            }
            self.is_mixed &= self.awaiting_usage > 0;
        } else if amount(message, "bytes gmem").is_some() && self.awaiting_usage == 0 {
            self.latest = None;
        }
    }

    fn open(&mut self, report: Report<'a>, reports: &mut Vec<Report<'a>>) {
        self.is_mixed |= self.awaiting_usage > 0;
        self.awaiting_usage += 1;
        self.latest = Some(reports.len());
        reports.push(report);
    }

    fn take_frame(&mut self, frame: FrameLine, reports: &mut [Report<'a>]) {
        if let ([name], Some(latest)) = (&self.awaiting_frame[..], self.latest) {
            let report = &mut reports[latest];
            if report.name == *name {
                report.frame = Some(frame);
            } else {
                report.callees.push((name, frame));
            }
        }
        self.awaiting_frame.clear();
    }
}

fn arch_in(text: &str) -> Option<Arch> {
    text.split(')').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_found_by_their_unit() {
        let line = "used 24 registers, 0 stack, 8+16 bytes smem, 368 bytes cmem[0] (target: sm_80)";
        let found = ["registers", "stack", "bytes smem", "barriers"].map(|unit| amount(line, unit));
        assert_eq!(found, [Some(24), Some(0), Some(24), None]);
        assert_eq!(amount("Used 99999999999999999999 registers", "registers"), None);
    }
}
