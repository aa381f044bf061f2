//! Each thread's own structs and arrays, and the variables whose addresses are taken.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Run;
use super::control::Chooser;
use super::value::Lanes;
use crate::block::{Basis, Value};
use crate::cpp::sema::ir::Local;

/// Past this, an object's cells are given up.
const MAX_CELLS: usize = 256;
/// Offsets that threads may differ in and still be told apart.
const MAX_GROUPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(u32);

pub type Memory<'p> = imbl::GenericOrdMap<ObjectId, Shared<'p>, imbl::shared_ptr::RcK>;

/// Equal if it is the very same.
#[derive(Clone, Default)]
pub struct Shared<'p>(Rc<Contents<'p>>);

impl PartialEq for Shared<'_> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, Default)]
struct Contents<'p> {
    /// In order, and apart.
    cells: Vec<Cell<'p>>,
}

#[derive(Clone)]
struct Cell<'p> {
    start: i64,
    end: i64,
    /// A zero may be read in any pieces.
    value: Lanes<'p>,
}

#[derive(Default)]
pub struct Objects<'p> {
    /// The variable that each is, if any, and what it holds on a path that has not written it.
    all: Vec<(Option<&'p Local<'p>>, Shared<'p>)>,
    empty: Shared<'p>,
    /// Those that a pointer which is not followed may lead to.
    lost: BTreeSet<ObjectId>,
}

impl<'p> Objects<'p> {
    pub fn add(&mut self, local: Option<&'p Local<'p>>) -> ObjectId {
        self.all.push((local, self.empty.clone()));
        ObjectId(self.all.len() as u32 - 1)
    }

    pub fn local(&self, id: ObjectId) -> Option<&'p Local<'p>> {
        self.all[id.0 as usize].0
    }
}

fn is_zero(lanes: &Lanes) -> bool {
    matches!(lanes, Lanes::Number(it) if it.value.constant() == Some(0) && it.value.origin().is_none())
}

impl<'p> Contents<'p> {
    fn overlapping(&self, start: i64, end: i64) -> std::ops::Range<usize> {
        let first = self.cells.partition_point(|cell| cell.end <= start);
        first..self.cells.partition_point(|cell| cell.start < end).max(first)
    }

    /// What is left of a value that is overwritten in part is no longer known.
    fn write(&mut self, start: i64, end: i64, new: impl IntoIterator<Item = Cell<'p>>) {
        let positions = self.overlapping(start, end);
        let zeros = |cell: Option<&Cell<'p>>| cell.filter(|it| is_zero(&it.value)).cloned();
        let covered = &self.cells[positions.clone()];
        let left = zeros(covered.first())
            .filter(|it| it.start < start)
            .map(|it| Cell { end: start, ..it });
        let right =
            zeros(covered.last()).filter(|it| it.end > end).map(|it| Cell { start: end, ..it });
        self.cells.splice(positions, left.into_iter().chain(new).chain(right));
        if self.cells.len() > MAX_CELLS {
            self.forget_numbers();
        }
    }

    /// Addresses are kept, since hardly any code that is not followed replaces one.
    fn forget_numbers(&mut self) {
        self.cells.retain(
            |cell| !matches!(&cell.value, Lanes::Number(it) if it.value.origin().is_none()),
        );
    }
}

impl<'p> Run<'_, 'p> {
    fn contents(&self, id: ObjectId) -> Rc<Contents<'p>> {
        self.state.memory.get(&id).unwrap_or(&self.objects.all[id.0 as usize].1).0.clone()
    }

    fn edit(&mut self, id: ObjectId) -> &mut Contents<'p> {
        let initial = &self.objects.all[id.0 as usize].1;
        Rc::make_mut(&mut self.state.memory.entry(id).or_insert_with(|| initial.clone()).0)
    }

    /// It has held what it now holds from the start, on every path.
    pub(super) fn make_constant(&mut self, id: ObjectId) {
        if let Some(contents) = self.state.memory.remove(&id) {
            self.objects.all[id.0 as usize].1 = contents;
        }
    }

    /// All that the object holds.
    pub(super) fn held_by(&self, id: ObjectId) -> Vec<Lanes<'p>> {
        self.contents(id).cells.iter().map(|cell| cell.value.clone()).collect()
    }

    pub(super) fn read_own(&mut self, id: ObjectId, offset: &Value, bytes: u64) -> Lanes<'p> {
        let contents = self.contents(id);
        let Some(groups) = offset.groups(&self.state.threads, MAX_GROUPS) else {
            return self.mixed(&contents.cells, offset);
        };
        let mut each = groups
            .into_iter()
            .map(|(start, threads)| {
                (self.read_cells(&contents, start, start.saturating_add_unsigned(bytes)), threads)
            })
            .collect::<Vec<_>>()
            .into_iter();
        let first = each.next().map(|it| it.0).unwrap_or_default();
        each.fold(first, |others, (own, threads)| {
            let (own, others) = (self.number(&own), self.number(&others));
            Value::blend(self.machine.threads(), &threads, &own, &others).into()
        })
    }

    fn read_cells(&mut self, contents: &Contents<'p>, start: i64, end: i64) -> Lanes<'p> {
        match &contents.cells[contents.overlapping(start, end)] {
            [only] if (only.start, only.end) == (start, end) => only.value.clone(),
            [only] if is_zero(&only.value) && only.start <= start && end <= only.end => {
                only.value.clone()
            }
            [] => Lanes::Unset,
            several => self.mixed(several, &start.into()),
        }
    }

    /// A value that is made from parts of these cells.
    fn mixed(&mut self, cells: &[Cell<'p>], offset: &Value) -> Lanes<'p> {
        if cells.is_empty() || cells.len() > MAX_GROUPS {
            return self.guess().into();
        }
        let values: Vec<Value> = cells.iter().map(|cell| self.number(&cell.value)).collect();
        let mixed = Value::opaque(0, &values.iter().chain([offset]).collect::<Vec<_>>());
        // A choice among known numbers has one true result.
        let is_data = values.iter().all(|it| it.basis() >= Basis::Loaded);
        self.charged(if is_data { mixed } else { mixed.resting_on(Basis::Guess) }).into()
    }

    pub(super) fn write_own(&mut self, id: ObjectId, offset: &Value, bytes: u64, value: Lanes<'p>) {
        let Some(&[(start, _)]) = offset.groups(&self.state.threads, 1).as_deref() else {
            self.lose_sight(&value);
            return self.edit(id).forget_numbers();
        };
        let end = start.saturating_add_unsigned(bytes);
        let cell = (!matches!(value, Lanes::Unset)).then_some(Cell { start, end, value });
        self.edit(id).write(start, end, cell);
    }

    pub(super) fn copy_own(&mut self, to: (ObjectId, i64), from: (ObjectId, i64), bytes: u64) {
        let (source, end, by) =
            (self.contents(from.0), from.1.saturating_add_unsigned(bytes), to.1 - from.1);
        let cells = source.cells[source.overlapping(from.1, end)].iter();
        let whole = cells.filter(|it| is_zero(&it.value) || from.1 <= it.start && it.end <= end);
        let moved: Vec<Cell> = whole
            .map(|it| Cell {
                start: it.start.max(from.1) + by,
                end: it.end.min(end) + by,
                value: it.value.clone(),
            })
            .collect();
        self.steps += 8 * moved.len() as u64;
        self.edit(to.0).write(to.1, end.saturating_add(by), moved);
    }

    /// The objects that the values lead to.
    pub(super) fn reachable(&self, roots: &[Lanes<'p>]) -> Vec<ObjectId> {
        let object = |lanes: &Lanes| if let Lanes::Own(id, _) = lanes { Some(*id) } else { None };
        let (mut all, mut seen, mut next) = (Vec::new(), FxHashSet::default(), 0);
        let mut found: Vec<ObjectId> = roots.iter().filter_map(object).collect();
        loop {
            all.extend(found.into_iter().filter(|id| seen.insert(*id)));
            let Some(&id) = all.get(next) else { return all };
            next += 1;
            found = self.contents(id).cells.iter().filter_map(|cell| object(&cell.value)).collect();
        }
    }

    /// Code that is not followed may have written to all that these lead to.
    pub(super) fn forget_reachable(&mut self, roots: &[Lanes<'p>]) {
        for id in self.reachable(roots) {
            self.steps += 16;
            if self.objects.local(id).is_none_or(|local| !local.ty.is_const)
                && self.state.memory.contains_key(&id)
            {
                self.edit(id).forget_numbers();
            }
        }
    }

    pub(super) fn lose_sight(&mut self, pointer: &Lanes<'p>) {
        if let Lanes::Own(id, _) = pointer {
            self.objects.lost.insert(*id);
        }
    }

    pub(super) fn forget_lost(&mut self) {
        let lost: Vec<Lanes> = self.objects.lost.iter().map(|id| Lanes::from(*id)).collect();
        self.forget_reachable(&lost);
    }

    /// Whether any cell that has changed since `before` now holds such a value.
    pub(super) fn has_new_cell(
        &self,
        before: &Memory<'p>,
        is_wanted: impl Fn(&Lanes<'p>) -> bool,
    ) -> bool {
        use imbl::ordmap::DiffItem;
        let is_in = |cell: &Cell<'p>, old: &Shared<'p>| {
            old.0.cells.iter().any(|it| it.start == cell.start && it.value.is_same(&cell.value))
        };
        before.diff(&self.state.memory).any(|item| match item {
            DiffItem::Update { old: (_, old), new: (_, new) } => {
                new.0.cells.iter().any(|it| is_wanted(&it.value) && !is_in(it, old))
            }
            DiffItem::Add(_, new) => new.0.cells.iter().any(|it| is_wanted(&it.value)),
            DiffItem::Remove(..) => false,
        })
    }

    /// The cells that have changed since `before` become what `change` makes of the old and the new.
    pub(super) fn revise_objects(
        &mut self,
        before: &Memory<'p>,
        change: &mut dyn FnMut(&mut Self, &Lanes<'p>, &Lanes<'p>) -> Lanes<'p>,
    ) {
        use imbl::ordmap::DiffItem;
        let now = self.state.memory.clone();
        for item in before.diff(&now) {
            let (id, old, new) = match item {
                DiffItem::Update { old: (_, old), new: (id, new) } => {
                    (*id, old.clone(), new.clone())
                }
                DiffItem::Add(id, new) => (*id, Shared::default(), new.clone()),
                DiffItem::Remove(id, old) => {
                    self.state.memory.insert(*id, old.clone());
                    continue;
                }
            };
            // Where either has a value in smaller pieces, those pieces count.
            let (old, new) = (old.0, new.0);
            let mut joined = Contents::default();
            let mut cells: Vec<&Cell> = old.cells.iter().chain(&new.cells).collect();
            cells.sort_by_key(|cell| (std::cmp::Reverse(cell.end - cell.start), cell.start));
            cells.dedup_by_key(|cell| (cell.start, cell.end));
            self.steps += 16 * cells.len() as u64;
            for &Cell { start, end, .. } in cells {
                let [old, new] = [&old, &new].map(|side| self.read_cells(side, start, end));
                let value = match (&old, &new) {
                    _ if old.is_same(&new) => new,
                    // An absent cell may be one that was forgotten.
                    (Lanes::Unset, Lanes::Number(it)) | (Lanes::Number(it), Lanes::Unset)
                        if it.value.origin().is_none() =>
                    {
                        it.value.clone().resting_on(Basis::Guess).into()
                    }
                    _ => change(self, &old, &new),
                };
                joined.write(start, end, [Cell { start, end, value }]);
            }
            self.state.memory.insert(id, Shared(Rc::new(joined)));
        }
    }

    pub(super) fn join_objects(&mut self, chooser: &mut Chooser, theirs: &Memory<'p>) {
        if !self.state.memory.ptr_eq(theirs) {
            self.revise_objects(theirs, &mut |it, theirs, ours| it.choose(chooser, ours, theirs));
        }
    }
}
