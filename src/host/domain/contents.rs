//! What blocks of memory hold.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Int, Joiner, Ptr, Value};
use crate::cuda::ir::Op;

/// What is in the bytes that no cell covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    Unset,
    Zero,
    #[default]
    Unknown,
}

/// A value at one offset, or a pointer that some of several offsets hold.
#[derive(Clone, Debug, PartialEq)]
struct Cell {
    at: Int,
    width: u64,
    value: Value,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    cells: SmallVec<[Cell; 1]>,
    rest: Rest,
}

/// Without what does not tell offsets apart.
fn plain(mut at: Int) -> Int {
    (at.term, at.varies, at.is_narrowed, at.overflow) = (None, false, false, 0);
    (at.granule, at.thread_axis) = (0, None);
    at.exact().map_or(at, Int::of)
}

impl Contents {
    /// Past this, the oldest numbers are forgotten first.
    const MAX_CELLS: usize = 160;

    pub fn filled(rest: Rest) -> Self {
        Self { cells: SmallVec::new(), rest }
    }

    pub fn is_blank(&self) -> bool {
        self.cells.is_empty() && self.rest == Rest::Unknown
    }

    pub fn pointers(&self) -> impl Iterator<Item = &Ptr> {
        self.cells.iter().filter_map(|cell| cell.value.pointer())
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.cells.iter().map(|cell| &cell.value)
    }

    pub fn values_at(&self, at: &Int, bytes: u64) -> Vec<Value> {
        let inside = self.cells.iter().filter(|cell| cell.at.may_overlap(cell.width, at, bytes));
        inside.map(|cell| cell.value.clone()).collect()
    }

    pub fn read(&self, at: &Int, width: u64, joiner: &mut Joiner) -> Value {
        let offset = at.exact();
        if let Some(cell) =
            self.cells.iter().find(|cell| offset.is_some() && cell.at.exact() == offset)
        {
            return if cell.width == width { cell.value.clone() } else { Value::UNKNOWN };
        }
        let mut found = None;
        for cell in self.cells.iter().filter(|cell| cell.at.may_overlap(cell.width, at, width)) {
            let value = match &cell.value {
                Value::Pointer(pointer) if width == cell.width => {
                    joiner.lost.insert(pointer.block.id);
                    Value::Pointer(Ptr { is_blurred: true, ..pointer.clone() })
                }
                other if other.is_zero() => Value::ZERO,
                _ => Value::UNKNOWN,
            };
            found = Some(found.map_or(value.clone(), |found| joiner.values(&found, &value)));
        }
        match (found, self.rest) {
            (Some(pointer @ Value::Pointer(_)), _) => pointer,
            (None, Rest::Zero) => Value::ZERO,
            (None, Rest::Unset) => Value::Unset,
            _ => Value::UNKNOWN,
        }
    }

    pub fn write(&mut self, at: &Int, width: u64, value: Value, joiner: &mut Joiner) {
        let (at, is_exact) = (plain(*at), at.exact().is_some());
        if let Some(cell) =
            self.cells.iter_mut().find(|cell| is_exact && cell.at == at && cell.width == width)
        {
            cell.value = value;
            return;
        }
        let before = self.cells.len();
        let mut reach = at;
        self.cells.retain(|cell| {
            let is_spread = cell.at.exact().is_none();
            let stays = !cell.at.may_overlap(cell.width, &at, width) || (is_exact && is_spread);
            if let (false, Some(old)) = (stays || is_exact, cell.value.pointer()) {
                joiner.lost.insert(old.block.id);
                if is_spread
                    && value.pointer().is_some_and(|new| new.block.space == old.block.space)
                {
                    reach = reach.hull(&cell.at);
                }
            }
            stays
        });
        let is_kept = is_exact || value.pointer().is_some();
        if (!is_kept || self.cells.len() < before) && (self.rest == Rest::Zero || !is_exact) {
            self.rest = Rest::Unknown;
        }
        if self.cells.len() >= Self::MAX_CELLS {
            let oldest = self.cells.iter().position(|cell| cell.value.pointer().is_none());
            joiner.lost.extend(
                self.cells.remove(oldest.unwrap_or(0)).value.pointer().map(|it| it.block.id),
            );
            self.rest = Rest::Unknown;
        }
        if is_kept {
            self.cells.push(Cell { at: reach, width, value });
        }
    }

    /// Makes `bytes` from `at` hold `rest`, as far as that can be recorded.
    pub fn clear(&mut self, at: &Int, bytes: u64, rest: Rest, is_whole: bool, joiner: &mut Joiner) {
        self.cells.retain(|cell| {
            let is_hit = cell.at.may_overlap(cell.width, at, bytes);
            joiner.lost.extend(
                cell.value
                    .pointer()
                    .filter(|_| is_hit && rest == Rest::Unknown)
                    .map(|it| it.block.id),
            );
            !is_hit
        });
        self.rest = if is_whole || self.rest == rest { rest } else { Rest::Unknown };
    }

    /// Copies from `source`. With no `bytes`, only pointers are carried over.
    pub fn paste(
        &mut self,
        at: &Int,
        source: &Self,
        from: &Int,
        bytes: Option<u64>,
        is_whole: bool,
        joiner: &mut Joiner,
    ) {
        let reach = bytes.unwrap_or(1 << 62);
        let is_precise = bytes.is_some() && from.exact().is_some() && at.exact().is_some();
        let is_unset =
            source.rest == Rest::Unset && source.cells.iter().all(|cell| cell.at.exact().is_some());
        let rest = if is_precise && (is_unset || source.rest == Rest::Zero) {
            source.rest
        } else {
            Rest::Unknown
        };
        self.clear(at, reach, rest, is_whole, joiner);
        let mut carried: Vec<_> = source
            .cells
            .iter()
            .filter(|cell| cell.at.may_overlap(cell.width, from, reach))
            .collect();
        carried.sort_by_key(|cell| cell.at.exact().is_some());
        for cell in carried {
            let inside = cell.at.apply(Op::Sub, from);
            let room = Int::between(0, i128::from(reach) - i128::from(cell.width));
            let value = match &cell.value {
                value if is_precise => value.clone(),
                Value::Pointer(pointer) if from.exact().is_some() => {
                    Value::Pointer(pointer.clone())
                }
                Value::Pointer(pointer) => {
                    Value::Pointer(Ptr { is_blurred: true, ..pointer.clone() })
                }
                _ => continue,
            };
            match inside.snapped_into(&room) {
                Some(inside) => self.write(&at.apply(Op::Add, &inside), cell.width, value, joiner),
                None => self.rest = Rest::Unknown,
            }
        }
    }

    /// After a write of numbers to places unknown.
    pub fn forget_numbers(&mut self) {
        self.cells.retain(|cell| cell.value.pointer().is_some());
        self.rest = Rest::Unknown;
    }

    fn join(&self, other: &Self, joiner: &mut Joiner) -> Self {
        let mut cells = SmallVec::new();
        let value_in = |contents: &Self, index: usize, cell: &Cell, joiner: &mut Joiner| {
            let is_same = |it: &&Cell| it.at == cell.at && it.width == cell.width;
            match contents
                .cells
                .get(index)
                .filter(is_same)
                .or_else(|| contents.cells.iter().find(is_same))
            {
                Some(same) => (same.value.clone(), true),
                // It never claimed to cover every offset that it spans.
                None if cell.at.exact().is_none() => (Value::Unset, false),
                None => (contents.read(&cell.at, cell.width, joiner), false),
            }
        };
        for (index, cell) in self.cells.iter().enumerate() {
            let theirs = value_in(other, index, cell, joiner).0;
            cells.push(Cell { value: joiner.values(&cell.value, &theirs), ..*cell });
        }
        for (index, cell) in other.cells.iter().enumerate() {
            if let (ours, false) = value_in(self, index, cell, joiner) {
                cells.push(Cell { value: joiner.values(&ours, &cell.value), ..*cell });
            }
        }
        Self { cells, rest: if self.rest == other.rest { self.rest } else { Rest::Unknown } }
    }
}

/// The contents of each block, by its id. A clone shares them until one is written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory(Vec<(u64, Rc<Contents>)>);

impl Memory {
    fn position(&self, id: u64) -> Result<usize, usize> {
        self.0.binary_search_by_key(&id, |entry| entry.0)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|entry| entry.0)
    }

    /// Those of which something is known.
    pub fn known_ids(&self) -> impl Iterator<Item = u64> {
        self.0.iter().filter(|entry| !entry.1.is_blank()).map(|entry| entry.0)
    }

    pub fn get(&self, id: u64) -> Option<&Rc<Contents>> {
        self.position(id).ok().map(|index| &self.0[index].1)
    }

    pub fn get_or_insert(
        &mut self,
        id: u64,
        absent: impl FnOnce() -> Rc<Contents>,
    ) -> &mut Rc<Contents> {
        let index = self.position(id).unwrap_or_else(|index| {
            self.0.insert(index, (id, absent()));
            index
        });
        &mut self.0[index].1
    }

    pub fn remove(&mut self, id: u64) -> Option<Rc<Contents>> {
        self.position(id).ok().map(|index| self.0.remove(index).1)
    }

    /// A block on one path only was made there, unless `initial` says what it held before.
    pub fn join(
        &mut self,
        mut other: Self,
        initial: &FxHashMap<u64, Rc<Contents>>,
        joiner: &mut Joiner,
    ) {
        // Blocks are numbered as they are made, so the paths differ in which they have only at the end.
        let common = self.0.iter().zip(&other.0).take_while(|(a, b)| a.0 == b.0).count();
        for ((_, a), (_, b)) in self.0[..common].iter_mut().zip(&other.0) {
            if !Rc::ptr_eq(a, b) {
                *a = Rc::new(a.join(b, joiner));
            }
        }
        let mut ours = self.0.split_off(common).into_iter().peekable();
        let mut theirs = other.0.split_off(common).into_iter().peekable();
        while let Some(id) =
            [ours.peek(), theirs.peek()].into_iter().flatten().map(|entry| entry.0).min()
        {
            let [a, b] = [&mut ours, &mut theirs].map(|side| {
                side.next_if(|entry| entry.0 == id)
                    .map(|entry| entry.1)
                    .or_else(|| initial.get(&id).cloned())
            });
            let joined = match (a, b) {
                (Some(a), Some(b)) if !Rc::ptr_eq(&a, &b) => Some(Rc::new(a.join(&b, joiner))),
                (a, b) => a.or(b),
            };
            self.0.extend(joined.map(|contents| (id, contents)));
        }
    }

    /// Whether every block of `earlier` still holds the same.
    pub fn agrees_with(&self, earlier: &Self) -> bool {
        earlier.0.iter().enumerate().all(|(index, (id, old))| {
            let in_place = self.0.get(index).filter(|new| new.0 == *id).map(|new| &new.1);
            in_place.or_else(|| self.get(*id)).is_none_or(|new| Rc::ptr_eq(old, new) || old == new)
        })
    }
}
