//! A source file's builds, and where their findings belong in the buffer as it is now.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::builds::Build;
use super::document::{Document, canonical};
use super::stamp::Stamp;
use crate::engine::gate::source_name;
use crate::engine::{self, Facts, Outcome};
use crate::model::{Diagnostic, Kernel};
use crate::settings::Settings;
use crate::source::{Location, SourceFile, Sources, Span};
use crate::workspace::{self, Entry, Files};

const MAX_HEAD_BYTES: usize = 4096;

/// A build that has been read. It is kept from one check to the next.
#[derive(Clone)]
pub struct Built {
    pub build: Arc<Build>,
    pub facts: Arc<Facts>,
    name: Arc<str>,
    /// What it was read for.
    targets: String,
    /// The source as it was on disk when the build appeared, which its lines refer to.
    source: Option<Arc<SourceFile<'static>>>,
    /// Even then, the source was newer.
    was_stale: bool,
}

impl Built {
    pub fn load(build: &Arc<Build>, of: &Document, settings: &Settings, known: &[Self]) -> Self {
        let targets = format!("{:?}", settings.rules.targets);
        let known = known.iter().find(|known| known.build == *build);
        if let Some(known) = known.filter(|known| known.targets == targets) {
            return known.clone();
        }
        let (entry, disk) = (Entry::new(&build.path, false), Files::default());
        let mut facts = workspace::read(&entry, settings, &disk);
        // A build that is half written, or broken, is no fault of the source.
        facts.syntax_errors.clear();
        facts.unchecked.clear();
        let facts = Arc::new(facts);
        if let Some(known) = known {
            return Self { facts, targets, ..known.clone() };
        }
        let saved = Stamp::of(Path::new(&**of.name()));
        let was_stale = saved.is_some_and(|saved| saved.modified > build.stamp.modified);
        let source = disk.open(of.name());
        Self { build: build.clone(), facts, name: entry.name, targets, source, was_stale }
    }

    pub fn holds(&self, place: &Location) -> bool {
        place.file == self.name
    }

    /// `k.ptx`, with a warning if the source has been edited since.
    pub fn describe(&self, document: &Document) -> String {
        let name = self.build.path.file_name().unwrap_or_default().to_string_lossy();
        let is_same = |then: &Arc<SourceFile>| then.text().lines().eq(document.file.text().lines());
        let is_fresh = !self.was_stale && self.source.as_ref().is_some_and(is_same);
        format!("{name}{}", if is_fresh { "" } else { ", built before the last edit" })
    }
}

/// Points what came from a build at the buffer's lines. A finding whose line has been edited is
/// dropped until the next build, and one without a line there goes to its kernel's definition.
pub fn relocate(outcome: &mut Outcome, built: &[Built], document: &Document, files: &Files) {
    let declared = declared_kernels(&document.file);
    for build in built {
        let then = build.source.as_ref().unwrap_or(&document.file);
        let mut mover = Mover::new(then.text(), document);
        let mut definitions = FxHashMap::default();
        let kernels = outcome.images.iter_mut().flat_map(|image| &mut image.kernels);
        let mut kernels: Vec<_> = kernels.filter(|kernel| build.holds(&kernel.location)).collect();
        engine::origins::resolve(kernels.iter_mut().map(|kernel| &mut kernel.location), files);
        for kernel in kernels {
            move_lines(kernel, &mut mover, files);
            let shift = mover.shift(&mut kernel.location);
            if shift != Shift::Elsewhere || kernel.location.origin.is_none() {
                let named = definition(kernel, &declared).map(Arc::new);
                kernel.location.origin = named.or(kernel.location.origin.take());
                definitions
                    .extend(kernel.location.origin.clone().map(|at| (kernel.name.clone(), at)));
            }
        }
        outcome.diagnostics.retain_mut(|found| {
            let related = found.related.iter_mut().map(|label| &mut label.location);
            let gone = related.filter(|place| build.holds(place)).map(|place| mover.shift(place));
            let is_whole = gone.filter(|shift| *shift == Shift::Gone).count() == 0;
            if !build.holds(&found.location) {
                return true;
            }
            match mover.shift(&mut found.location) {
                Shift::Moved => is_whole,
                Shift::Gone => false,
                Shift::Elsewhere => is_whole && to_definition(found, &definitions),
            }
        });
    }
}

/// What a line cost follows that line, and is lost with it.
fn move_lines(kernel: &mut Kernel, mover: &mut Mover, files: &Files) {
    let lines = kernel.lines.iter_mut().flat_map(|lines| Arc::make_mut(lines).locations_mut());
    let accesses = Arc::make_mut(&mut kernel.hazards).access_costs.accesses.iter_mut();
    let mut places: Vec<_> =
        lines.chain(accesses.map(|access| &mut access.trace.site.location)).collect();
    engine::origins::resolve(places.iter_mut().map(|place| &mut **place), files);
    for place in places {
        mover.shift(place);
    }
}

/// Each word before a `(` in the head of a `__global__` function that has a body. A compiled
/// kernel takes the place of its source in the model, and a line table gives no more than a line.
fn declared_kernels<'a>(file: &'a SourceFile) -> Vec<(&'a str, Location)> {
    let text = file.text();
    let mut words = Vec::new();
    for (start, _) in text.match_indices("__global__") {
        let rest = &text[start..text.floor_char_boundary(start + MAX_HEAD_BYTES)];
        let Some(end) = rest.find(['{', ';']).filter(|&end| rest[end..].starts_with('{')) else {
            continue;
        };
        for (open, _) in rest[..end].match_indices('(') {
            let before = rest[..open].trim_end();
            let from = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
            words.push((
                &before[from..],
                file.locate(Span::new(start + from, start + before.len())),
            ));
        }
    }
    words
}

/// Of overloads, the one nearest to the kernel's first line.
fn definition(kernel: &Kernel, declared: &[(&str, Location)]) -> Option<Location> {
    let name = source_name(&kernel.name);
    let line = |place: &Location| place.start().map_or(0, |start| start.line);
    let namesakes = declared.iter().filter(|(word, _)| name.rsplit("::").next() == Some(word));
    let distance = |place: &&Location| line(place).abs_diff(line(kernel.location.shown()));
    namesakes.map(|(_, place)| place).min_by_key(distance).cloned()
}

fn to_definition(found: &mut Diagnostic, definitions: &FxHashMap<Arc<str>, Arc<Location>>) -> bool {
    let definition = found.kernel.as_ref().and_then(|name| definitions.get(name));
    let Some(definition) = definition else { return false };
    if found.location.origin.is_some() {
        let (location, text) = (found.location.clone(), "compiled from here".to_owned());
        found.related.push(crate::model::Label { location, text });
    }
    found.location.origin = Some(definition.clone());
    true
}

#[derive(PartialEq)]
enum Shift {
    Moved,
    /// Its line has been edited or deleted.
    Gone,
    /// It was not compiled from this document.
    Elsewhere,
}

struct Mover<'a> {
    lines: LineMap<'a>,
    name: &'a Arc<str>,
    is_document: FxHashMap<Arc<str>, bool>,
}

impl<'a> Mover<'a> {
    fn new(then: &'a str, document: &'a Document) -> Self {
        let lines = LineMap::new(then, document.file.text());
        Self { lines, name: document.name(), is_document: FxHashMap::default() }
    }

    fn shift(&mut self, place: &mut Location) -> Shift {
        let Some(origin) = place.origin.clone() else { return Shift::Elsewhere };
        let is_document = *(self.is_document.entry(origin.file.clone()))
            .or_insert_with(|| canonical(Path::new(&*origin.file)) == Path::new(&**self.name));
        let Some(start) = origin.start().filter(|_| is_document) else { return Shift::Elsewhere };
        let moved = |line| Arc::new(Location::point(self.name.clone(), line, start.column));
        place.origin = self.lines.now(start.line).map(moved);
        if place.origin.is_some() { Shift::Moved } else { Shift::Gone }
    }
}

/// Follows lines through edits. Lines are the same if their code is, whatever comment ends them.
struct LineMap<'a> {
    then: Vec<&'a str>,
    now: Vec<&'a str>,
    /// How many lines are the same at the start, and at the end.
    head: usize,
    tail: usize,
}

impl<'a> LineMap<'a> {
    fn new(then: &'a str, now: &'a str) -> Self {
        let code = |text: &'a str| -> Vec<_> {
            text.lines().map(|line| line.split("//").next().unwrap_or(line).trim()).collect()
        };
        let (then, now) = (code(then), code(now));
        let head = then.iter().zip(&now).take_while(|(a, b)| a == b).count();
        let from_end = then[head..].iter().rev().zip(now[head..].iter().rev());
        let tail = from_end.take_while(|(a, b)| a == b).count();
        Self { then, now, head, tail }
    }

    fn now(&self, line: u32) -> Option<u32> {
        let index = (line as usize).checked_sub(1).filter(|&index| index < self.then.len())?;
        let moved = if index < self.head {
            index
        } else if index >= self.then.len() - self.tail {
            index + self.now.len() - self.then.len()
        } else {
            // Between edits, the nth line with this code stays the nth, if none came or went.
            let alike = |lines: &[&str]| -> Vec<usize> {
                let between = self.head..lines.len() - self.tail;
                between.filter(|&other| lines[other] == self.then[index]).collect()
            };
            let (before, after) = (alike(&self.then), alike(&self.now));
            let rank = before.binary_search(&index).ok().filter(|_| before.len() == after.len())?;
            after[rank]
        };
        Some(moved as u32 + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::LineMap;

    #[test]
    fn lines_are_followed_through_several_edits() {
        let map = LineMap::new("a\nb\nc\nd\ne", "a\nnew\n  b // why\nC\nd\nnew\ne");
        let moved = [1, 2, 3, 4, 5, 6].map(|line| map.now(line));
        assert_eq!(moved, [Some(1), Some(3), None, Some(5), Some(7), None]);
    }
}
