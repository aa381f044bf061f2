//! What one block of memory holds.

use super::Value;
use crate::symbolic::{Range, Source, Term};

/// Past these, the oldest and the plain numbers are given up.
const MAX_CELLS: usize = 1024;
const MAX_SCATTERED: usize = 8;

/// What a stretch holds that was not written value by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Unset,
    Zero,
    /// The value at `offset` is the symbol named by `version` and `offset + shift`, so that a copy
    /// holds the same unknowns.
    Symbols {
        version: u32,
        shift: i64,
        source: Source,
    },
}

impl Fill {
    /// As it reads from `by` bytes further on.
    fn moved(self, by: i64) -> Self {
        match self {
            Self::Symbols { version, shift, source } => {
                Self::Symbols { version, shift: shift - by, source }
            }
            other => other,
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Held<'p> {
    Value(Value<'p>),
    Fill(Fill),
}

#[derive(Clone, PartialEq)]
pub struct Cell<'p> {
    pub start: i64,
    pub end: i64,
    pub held: Held<'p>,
}

/// A value that was stored at an offset that is a formula.
#[derive(Clone, PartialEq)]
pub struct Scattered<'p> {
    /// `None` once another store may have replaced it.
    pub offset: Option<Term>,
    pub range: Range,
    pub bytes: u64,
    pub value: Value<'p>,
}

#[derive(Clone, PartialEq)]
pub struct Contents<'p> {
    /// In order, and apart.
    pub cells: Vec<Cell<'p>>,
    /// They lie under the cells and over `rest`, the latest last.
    pub scattered: Vec<Scattered<'p>>,
    pub rest: Fill,
}

impl<'p> Contents<'p> {
    pub fn filled(rest: Fill) -> Self {
        Self { cells: Vec::new(), scattered: Vec::new(), rest }
    }

    fn overlapping(&self, start: i64, end: i64) -> std::ops::Range<usize> {
        self.cells.partition_point(|cell| cell.end <= start)
            ..self.cells.partition_point(|cell| cell.start < end)
    }

    pub fn cells_in(&self, start: i64, end: i64) -> &[Cell<'p>] {
        self.cells.get(self.overlapping(start, end)).unwrap_or_default()
    }

    /// What the cells or the rest hold there. `None` if it is parts of several things.
    pub fn read(&self, start: i64, end: i64) -> Option<Held<'p>> {
        match self.cells_in(start, end) {
            [] => Some(Held::Fill(self.rest)),
            [only] if (only.start, only.end) == (start, end) => Some(only.held.clone()),
            [only @ Cell { held: Held::Fill(_), .. }] if only.start <= start && end <= only.end => {
                Some(only.held.clone())
            }
            _ => None,
        }
    }

    /// `torn` takes the place of what is left of a value that is overwritten in part.
    pub fn write(&mut self, start: i64, end: i64, held: Held<'p>, torn: impl FnOnce() -> Fill) {
        if start >= end {
            return;
        }
        let positions = self.overlapping(start, end);
        self.scattered.iter_mut().for_each(|earlier| earlier.offset = None);
        match &mut self.cells[positions.clone()] {
            [] => return self.cells.insert(positions.start, Cell { start, end, held }),
            [only] if (only.start, only.end) == (start, end) => return only.held = held,
            _ => {}
        }
        let covered = &self.cells[positions.clone()];
        let left = covered
            .first()
            .filter(|cell| cell.start < start)
            .map(|cell| Cell { end: start, ..cell.clone() });
        let right = covered
            .last()
            .filter(|cell| cell.end > end)
            .map(|cell| Cell { start: end, ..cell.clone() });
        let is_torn =
            [&left, &right].into_iter().flatten().any(|cell| matches!(cell.held, Held::Value(_)));
        let torn = is_torn.then(torn);
        let mend = |cell: Cell<'p>| match (&cell.held, torn) {
            (Held::Value(_), Some(torn)) => Cell { held: Held::Fill(torn), ..cell },
            _ => cell,
        };
        let replacement = [left.map(mend), Some(Cell { start, end, held }), right.map(mend)];
        self.cells.splice(positions, replacement.into_iter().flatten());
    }

    pub fn is_crowded(&self) -> bool {
        self.cells.len() > MAX_CELLS
    }

    /// All that lies from `start` to `end`, as it would lie `by` bytes further on.
    pub fn slice(&self, start: i64, end: i64, by: i64, torn: Fill) -> Vec<Cell<'p>> {
        let rest = if self.scattered.is_empty() { self.rest.moved(by) } else { torn };
        let inside = self.cells_in(start, end).iter().map(|cell| {
            let held = match &cell.held {
                Held::Fill(fill) => Held::Fill(fill.moved(by)),
                whole if start <= cell.start && cell.end <= end => whole.clone(),
                _ => Held::Fill(torn),
            };
            Cell { start: cell.start.max(start) + by, end: cell.end.min(end) + by, held }
        });
        [Cell { start: start + by, end: end + by, held: Held::Fill(rest) }]
            .into_iter()
            .chain(inside)
            .collect()
    }

    /// Gives back the value that no longer fits, if there is one.
    pub fn scatter(&mut self, stored: Scattered<'p>) -> Option<Value<'p>> {
        self.scattered.retain(|earlier| {
            earlier.offset != stored.offset
                || stored.offset.is_none() && earlier.value != stored.value
        });
        for earlier in &mut self.scattered {
            if earlier.range.may_overlap(earlier.bytes, &stored.range, stored.bytes) {
                earlier.offset = None;
            }
        }
        // A number is of use only to a read at the very same offset.
        self.scattered.retain(|earlier| earlier.offset.is_some() || !earlier.value.is_number());
        self.scattered.push(stored);
        (self.scattered.len() > MAX_SCATTERED).then(|| self.scattered.remove(0).value)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value<'p>> {
        let cells = self.cells.iter().filter_map(|cell| {
            if let Held::Value(value) = &cell.held { Some(value) } else { None }
        });
        cells.chain(self.scattered.iter().map(|it| &it.value))
    }

    /// Keeps only pointers and functions.
    pub fn forget_numbers(&mut self, unknown: Fill) {
        self.cells.retain(|cell| matches!(&cell.held, Held::Value(value) if !value.is_number()));
        self.scattered.retain(|it| !it.value.is_number());
        self.rest = unknown;
    }
}

impl Value<'_> {
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Real(_) | Self::Unset)
    }
}

impl Contents<'_> {
    pub fn is_unwritten(&self) -> bool {
        self.cells.is_empty() && self.scattered.is_empty() && self.rest == Fill::Unset
    }

    /// Whether erasing it would lose nothing.
    pub fn is_forgotten(&self) -> bool {
        self.cells.is_empty()
            && self.scattered.is_empty()
            && matches!(self.rest, Fill::Symbols { .. })
    }
}
