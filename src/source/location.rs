//! Places that outlive the text they were found in.

use std::fmt;
use std::sync::Arc;

/// Lines and columns start at 1, and a column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const fn new(line: u32, column: u32) -> Self {
        Self { line, column }
    }
}

/// From `start` up to, not including, `end`. An empty range is a point that a line table gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: Arc<str>,
    /// `None` in a binary, or for a file as a whole.
    pub range: Option<Range>,
    /// The user's own line that this code was compiled from, by `.loc` or a line table.
    /// Readers give the path as recorded; it stays on a diagnostic only if that file exists.
    pub origin: Option<Arc<Location>>,
}

impl Location {
    pub fn whole(file: Arc<str>) -> Self {
        Self { file, range: None, origin: None }
    }

    pub fn at(file: Arc<str>, range: Range) -> Self {
        Self { file, range: Some(range), origin: None }
    }

    /// A point from a line table, where column 0 means that none was recorded.
    pub fn point(file: Arc<str>, line: u32, column: u32) -> Self {
        let start = Position::new(line, column.max(1));
        Self::at(file, Range { start, end: start })
    }

    pub fn compiled_from(self, origin: Option<Location>) -> Self {
        Self { origin: origin.map(Arc::new), ..self }
    }

    /// The place to show a person: their own source if it is known.
    pub fn shown(&self) -> &Location {
        self.origin.as_deref().unwrap_or(self)
    }

    pub fn contains(&self, other: &Self) -> bool {
        let holds =
            |(outer, inner): (Range, Range)| outer.start <= inner.start && inner.end <= outer.end;
        self.file == other.file && self.range.zip(other.range).is_some_and(holds)
    }

    pub fn start(&self) -> Option<Position> {
        self.range.map(|range| range.start)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.start() {
            Some(Position { line, column }) => write!(f, "{}:{line}:{column}", self.file),
            None => f.write_str(&self.file),
        }
    }
}
