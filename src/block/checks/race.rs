//! `shared-race` and `global-race`: two threads touch one address, one writes, and nothing orders them.
//!
//! Accesses are kept as whole vectors for as long as their extents show that they cannot conflict.
//! Only those that may are entered into cells, each of which remembers its last write and two reads.
//! That misses a race now and then, and invents none.

use std::cell::Cell as Flag;

use rustc_hash::FxHashMap;

use super::Scene;
use super::loaded::ends;
use crate::block::event::Touch;
use crate::block::findings::{Finding, Moment, Spot};
use crate::block::order::Time;
use crate::block::value::Spread;
use crate::block::{Basis, Interval, Mask, Path, RegionId, SiteId, Value, WARP};
use crate::model::{Action, Mistake, ThreadCheck};

/// Offsets that agree above this bit share a history, so that each unknown base has its own.
const BASE_BITS: u32 = 40;
const SCATTERED: i64 = i64::MAX;
/// With more accesses than this set aside, looking through them would cost more than their cells.
const MAX_ASIDE: usize = 256;
const LARGEST_CELL_BITS: u32 = 8;

/// One access of some threads.
struct Record {
    site: SiteId,
    round: Option<u64>,
    action: Action,
    block: [u32; 3],
    time: Time,
    path: Path,
    basis: Basis,
    /// It is meant to meet other threads' accesses.
    is_strong: bool,
    is_volatile: bool,
    threads: Mask,
    offset: Value,
    bytes: u32,
    value: Option<Value>,
    /// The threads that store what was there before.
    unchanged: Mask,
    /// If it stands for one end of what a loaded index can reach, the record of the other end.
    other_end: Option<u32>,
    has_raced: Flag<bool>,
}

impl Record {
    fn writes(&self) -> bool {
        !matches!(self.action, Action::Read | Action::CopyOut)
    }

    fn moment(&self, thread: usize) -> Moment {
        Moment {
            site: self.site,
            thread,
            block: self.block,
            action: self.action,
            round: self.round,
        }
    }
}

/// One thread's part in a record.
#[derive(Clone, Copy)]
struct Use {
    record: u32,
    thread: u16,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Option<Use>,
    /// If that is an atomic, the plain write before it.
    plain_write: Option<Use>,
    /// The latest, and an earlier one by a thread that is as far from it as any.
    reads: [Option<Use>; 2],
    /// The write changed nothing, or several threads made it.
    is_repeated: bool,
    /// A thread read it before its own atomic, which is how contention is avoided.
    is_peeked: bool,
}

struct Aside {
    record: u32,
    extent: Interval,
    writes: bool,
}

struct History {
    /// The floor of the order when it was last used.
    floor: Time,
    aside: Vec<Aside>,
    /// A cell has `1 << cell_bits` bytes, which divides the size of every access in it.
    cell_bits: u32,
    cells: FxHashMap<i64, Cell>,
    /// The extents of the reads and the writes in the cells, and of the writes that are aside.
    read: Interval,
    written: Interval,
    written_aside: Interval,
}

impl History {
    fn new(floor: Time) -> Self {
        Self {
            floor,
            aside: Vec::new(),
            cell_bits: LARGEST_CELL_BITS,
            cells: FxHashMap::default(),
            read: Interval::EMPTY,
            written: Interval::EMPTY,
            written_aside: Interval::EMPTY,
        }
    }

    fn clear(&mut self, floor: Time) {
        self.aside.clear();
        self.cells.clear();
        (self.floor, self.cell_bits) = (floor, LARGEST_CELL_BITS);
        [self.read, self.written, self.written_aside] = [Interval::EMPTY; 3];
    }

    fn refine_for(&mut self, bytes: u32) {
        let finer = self.cell_bits.saturating_sub(bytes.trailing_zeros());
        if finer > 0 {
            self.cell_bits -= finer;
            let parts =
                |(index, cell)| (0..1 << finer).map(move |part| (index << finer | part, cell));
            self.cells = self.cells.drain().flat_map(parts).collect();
        }
    }
}

#[derive(Default)]
pub struct Races {
    records: Vec<Record>,
    histories: FxHashMap<(RegionId, i64), History>,
}

impl Races {
    /// Checks an access against those before it, and remembers it.
    pub fn observe(&mut self, scene: &mut Scene, touch: &Touch, unchanged: Mask) {
        let Some([low, high]) = ends(scene, touch) else {
            return self.add(scene, touch, unchanged, None, true);
        };
        let first = self.records.len() as u32;
        self.add(scene, &low, unchanged, Some(first + 1), true);
        self.add(scene, &high, unchanged, Some(first), true);
    }

    /// Remembers a write that was checked when it was started.
    pub fn complete(&mut self, scene: &mut Scene, touch: &Touch) {
        self.add(scene, touch, Mask::EMPTY, None, false);
    }

    fn add(
        &mut self,
        scene: &mut Scene,
        touch: &Touch,
        unchanged: Mask,
        other_end: Option<u32>,
        is_checked: bool,
    ) {
        let (region, writes) = (touch.access.region, touch.writes());
        let is_shared = scene.region(region).memory.is_shared();
        let base = match touch.spread {
            _ if touch.basis >= Basis::Guess => return,
            Spread::Known(_) => 0,
            Spread::Shifted(hull) => hull.low >> BASE_BITS,
            // Loaded indices may all differ.
            Spread::Scattered if touch.access.offset.basis() > Basis::Input => return,
            Spread::Scattered if is_shared || writes => SCATTERED,
            Spread::Scattered => return,
        };
        let index = self.records.len() as u32;
        self.records.push(Record {
            site: touch.step.site,
            round: touch.step.round_number(),
            action: touch.action,
            block: scene.block,
            time: scene.order.now(),
            path: touch.step.path,
            basis: touch.basis,
            is_strong: touch.action == Action::Atomic || (touch.access.is_volatile && !is_shared),
            is_volatile: touch.access.is_volatile,
            threads: touch.step.threads,
            offset: touch.access.offset.clone(),
            bytes: touch.access.bytes,
            value: touch.value.clone(),
            unchanged,
            other_end,
            has_raced: Flag::new(false),
        });
        let floor = scene.order.floor();
        let history = self.histories.entry((region, base)).or_insert_with(|| History::new(floor));
        // Global memory is remembered past barriers, for the blocks that are still to come.
        if is_shared && history.floor != floor {
            history.clear(floor);
        }
        let extent = touch.extent();
        let mut cells = Cells { history, records: &self.records, region, scene };
        if !cells.may_conflict(index, extent) {
            if writes {
                cells.history.written_aside = cells.history.written_aside.hull(extent);
            }
            return cells.history.aside.push(Aside { record: index, extent, writes });
        }
        let is_full = cells.history.aside.len() > MAX_ASIDE;
        let is_needed = |aside: &mut Aside| {
            (writes || aside.writes) && (is_full || aside.extent.overlaps(extent))
        };
        for aside in cells.history.aside.extract_if(.., is_needed).collect::<Vec<_>>() {
            cells.enter(aside.record, aside.extent, false);
        }
        cells.enter(index, extent, is_checked);
    }
}

/// One history at work.
struct Cells<'a> {
    history: &'a mut History,
    records: &'a [Record],
    region: RegionId,
    scene: &'a mut Scene,
}

/// A race, with the one who came first here.
struct Conflict {
    earlier: Use,
    thread: usize,
    basis: Basis,
    is_warp_synchronous: bool,
}

impl Cells<'_> {
    fn may_conflict(&mut self, index: u32, extent: Interval) -> bool {
        let (history, record) = (&*self.history, &self.records[index as usize]);
        let writes = record.writes();
        if history.written.overlaps(extent) || (writes && history.read.overlaps(extent)) {
            return true;
        }
        if !writes && !history.written_aside.overlaps(extent) {
            return false;
        }
        let is_spread_out = record.offset.rises_by(record.bytes);
        let meets_itself =
            writes && !record.is_strong && !is_spread_out && record.threads.count() > 1;
        // When each thread comes back to its own cell, it meets no other.
        let meets = |aside: &Aside| {
            let earlier = &self.records[aside.record as usize];
            let is_own = is_spread_out
                && (earlier.bytes, earlier.block) == (record.bytes, record.block)
                && earlier.offset.is_same(&record.offset);
            !(is_own || (earlier.is_strong && record.is_strong))
        };
        self.scene.work += history.aside.len() as u64 / 8;
        let mut near = (history.aside.iter())
            .filter(|aside| (writes || aside.writes) && aside.extent.overlaps(extent));
        meets_itself || history.aside.len() > MAX_ASIDE || near.any(meets)
    }

    fn enter(&mut self, index: u32, extent: Interval, is_checked: bool) {
        let record = &self.records[index as usize];
        // A copy of bytes need not be aligned to its size.
        let starts = record.threads.iter().filter_map(|thread| record.offset.get(thread));
        let is_wide = record.bytes > 4;
        self.history.refine_for(if is_wide {
            starts.fold(record.bytes, |all, start| all | start as u32)
        } else {
            record.bytes
        });
        let hull = if record.writes() { &mut self.history.written } else { &mut self.history.read };
        *hull = hull.hull(extent);
        let (bits, judge) =
            (self.history.cell_bits, Judge { records: self.records, scene: self.scene });
        let mut worst: Option<Conflict> = None;
        let mut work = 0;
        for thread in record.threads.iter() {
            let own = Use { record: index, thread: thread as u16 };
            let first = record.offset.identity_of(thread) >> bits;
            for part in 0..i64::from(record.bytes >> bits) {
                work += 4;
                let cell = self.history.cells.entry(first.wrapping_add(part)).or_default();
                let is_settled = worst.as_ref().is_some_and(|known| !known.is_warp_synchronous);
                let conflict = if record.writes() {
                    judge.write(cell, own, is_checked && !is_settled)
                } else {
                    judge.read(cell, own, is_checked && !is_settled)
                };
                if let Some(conflict) = conflict
                    && (worst.is_none() || !conflict.is_warp_synchronous)
                {
                    worst = Some(conflict);
                }
            }
        }
        self.scene.work += work;
        if let Some(conflict) = worst {
            self.report(record, conflict);
        }
    }

    fn report(&mut self, record: &Record, conflict: Conflict) {
        let Conflict { earlier, thread, basis, is_warp_synchronous } = conflict;
        let other = self.records[earlier.record as usize].moment(earlier.thread.into());
        let is_copy = |action| matches!(action, Action::CopyIn | Action::CopyOut);
        let check = if is_copy(record.action) || is_copy(other.action) {
            ThreadCheck::AsyncHazard
        } else {
            self.scene.race_check(self.region)
        };
        let spot =
            Spot { region: self.region, offset: record.offset.get(thread), bytes: record.bytes };
        self.scene.report(Finding {
            check,
            mistake: Mistake::Race { is_warp_synchronous },
            basis,
            actor: record.moment(thread),
            other: Some(other),
            spot: Some(spot),
        });
        // Going on as if the missing barrier stood here keeps one mistake from being found in each
        // array that it touches.
        if !is_warp_synchronous && other.block == record.block && basis < Basis::Guess {
            self.scene.order.order_all();
        }
    }
}

struct Judge<'a> {
    records: &'a [Record],
    scene: &'a Scene,
}

impl Judge<'_> {
    fn record(&self, of: Use) -> &Record {
        &self.records[of.record as usize]
    }

    fn read(&self, cell: &mut Cell, own: Use, is_checked: bool) -> Option<Conflict> {
        let [latest, farthest] = cell.reads;
        let keeps_latest = self.distance(latest, own) >= self.distance(farthest, own);
        cell.reads = [Some(own), if keeps_latest { latest } else { farthest }];
        let write = cell.write?;
        let is_peek = cell.is_peeked && self.record(write).action == Action::Atomic;
        if !is_checked || cell.is_repeated || is_peek {
            return None;
        }
        self.conflict(write, own)
    }

    fn write(&self, cell: &mut Cell, own: Use, is_checked: bool) -> Option<Conflict> {
        let (record, earlier) = (self.record(own), cell.write.replace(own));
        let earlier = match earlier {
            Some(atomic) if record.is_strong && self.record(atomic).is_strong => cell.plain_write,
            earlier => earlier,
        };
        cell.plain_write = if record.is_strong { earlier } else { None };
        let difference = earlier.map(|earlier| self.difference(earlier, own));
        let is_unchanged = record.unchanged.contains(own.thread.into());
        let was_repeated = std::mem::replace(&mut cell.is_repeated, is_unchanged);
        if difference == Some(None) {
            // Whoever reads it next may be one of the writers, and so be sure of its value.
            cell.is_repeated = was_repeated || is_unchanged || self.distance(earlier, own) > 0;
            return None;
        }
        if record.action == Action::Atomic {
            let is_own = |read: &Use| {
                self.record(*read).block == record.block
                    && self.record(*read).time == record.time
                    && record.threads.contains(read.thread.into())
            };
            cell.is_peeked |= cell.reads.iter().flatten().any(is_own);
        }
        if !is_checked {
            return None;
        }
        if let (Some(earlier), Some(Some(basis))) = (earlier, difference)
            && basis < Basis::Guess
            && let Some(conflict) = self.conflict(earlier, own)
        {
            return Some(Conflict { basis: conflict.basis.max(basis), ..conflict });
        }
        // Values that cannot be told apart may well be equal.
        cell.is_repeated |= difference >= Some(Some(Basis::Guess))
            && earlier.is_some_and(|earlier| earlier.record == own.record);
        if is_unchanged || (cell.is_peeked && record.action == Action::Atomic) {
            return None;
        }
        cell.reads.iter().rev().flatten().find_map(|&read| self.conflict(read, own))
    }

    /// What it rests on that two writes store different values; `None` if they store the same.
    fn difference(&self, earlier: Use, later: Use) -> Option<Basis> {
        let (first, second) = (self.record(earlier), self.record(later));
        let is_update = first.action == Action::Atomic || second.action == Action::Atomic;
        let (Some(a), Some(b), false) = (&first.value, &second.value, is_update) else {
            return Some(Basis::Own);
        };
        let (x, y) = (usize::from(earlier.thread), usize::from(later.thread));
        if let (Some(x), Some(y)) = (a.get(x), b.get(y)) {
            let spare = 64 - 8 * first.bytes.min(second.bytes).min(8);
            return ((x ^ y) << spare != 0).then(|| a.basis().max(b.basis()));
        }
        (a.identity_of(x) != b.identity_of(y)).then(|| a.basis().max(b.basis()).max(Basis::Input))
    }

    /// How little can order an earlier access before this one, from 0 if it is ordered.
    fn distance(&self, earlier: Option<Use>, later: Use) -> u8 {
        let Some(earlier) = earlier else { return 0 };
        let record = self.record(earlier);
        if record.block != self.scene.block {
            3
        } else if record.time < self.scene.order.floor() || earlier.thread == later.thread {
            0
        } else if usize::from(earlier.thread) / WARP == usize::from(later.thread) / WARP {
            1
        } else {
            2
        }
    }

    fn conflict(&self, earlier: Use, later: Use) -> Option<Conflict> {
        let distance = self.distance(Some(earlier), later);
        let (first, second) = (self.record(earlier), self.record(later));
        let are_meant = (first.is_strong && (second.is_strong || second.is_volatile))
            || (second.is_strong && first.is_volatile);
        if distance == 0 || are_meant {
            return None;
        }
        let thread = usize::from(later.thread);
        let is_ordered =
            distance < 3 && self.scene.order.is_ordered(earlier.thread.into(), first.time, thread);
        if is_ordered || !self.scene.paths.can_coincide(first.path, second.path) {
            return None;
        }
        match (first.other_end, second.other_end) {
            (None, None) => {}
            (Some(_), Some(_)) => return None,
            (Some(other), _) | (_, Some(other)) => {
                if first.other_end.is_some() { first } else { second }.has_raced.set(true);
                if !self.records.get(other as usize).is_some_and(|other| other.has_raced.get()) {
                    return None;
                }
            }
        }
        // Lockstep does not help lanes that write at once, or that all update what they all read.
        let is_update = !first.writes() && first.offset.is_same(&second.offset);
        let is_warp_synchronous = distance == 1 && earlier.record != later.record && !is_update;
        Some(Conflict {
            earlier,
            thread,
            basis: first.basis.max(second.basis),
            is_warp_synchronous,
        })
    }
}
