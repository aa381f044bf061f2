//! What memory holds, as far as the block itself has put it there.
//!
//! Shared and local memory give back what was stored, so that an index that passes through them
//! stays known and one that thread 0 hands to all is uniform. Other memory is unknown, but the same
//! address gives the same unknown until something is stored near it.

use rustc_hash::FxHashMap;

use super::checks::Scene;
use super::event::Touch;
use super::value::{Cause, Spread};
use super::{Basis, Int, Interval, Mask, Path, RegionId, Value, identity};
use crate::model::Memory;

/// Threads that index their local arrays in more ways than this are not followed.
const MAX_LOCAL_OFFSETS: usize = 8;
/// No access is wider, but for copies and collectives, which have no value.
const MAX_BYTES: i64 = 16;
const BASE_BITS: u32 = 40;

/// What one thread stored in shared memory.
#[derive(Clone, Copy)]
struct Word {
    number: i64,
    is_known: bool,
    basis: Basis,
    cause: Option<Cause>,
    path: Path,
    /// The cell holds loaded data, whether or not the store on `path` took place.
    is_data_either_way: bool,
}

impl Word {
    fn is_data(&self) -> bool {
        !self.is_known && self.basis == Basis::Loaded && self.cause.is_none()
    }
}

/// What some threads stored, each in its own local memory.
struct Slot {
    value: Value,
    threads: Mask,
    path: Path,
}

/// Entries that do not overlap, each with its size.
struct Table<T> {
    entries: FxHashMap<i64, (u32, T)>,
    /// The sizes of all entries so far, which are powers of two.
    sizes: u32,
    /// Tells the unknowns that are loaded now from those before the last store.
    version: i64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), sizes: 0, version: 0 }
    }
}

impl<T> Table<T> {
    fn get(&self, offset: i64, bytes: u32) -> Option<&T> {
        self.entries.get(&offset).filter(|entry| entry.0 == bytes).map(|entry| &entry.1)
    }

    fn insert(&mut self, offset: i64, bytes: u32, entry: T) {
        self.sizes |= bytes;
        if self.sizes != bytes {
            for start in offset - (MAX_BYTES - 1)..offset + i64::from(bytes) {
                if self.entries.get(&start).is_some_and(|old| start + i64::from(old.0) > offset) {
                    self.entries.remove(&start);
                }
            }
        }
        self.entries.insert(offset, (bytes, entry));
    }

    /// A wider entry that holds these bytes, and how many bits up in it they lie.
    fn around(&self, offset: i64, bytes: u32) -> Option<(&T, u32)> {
        [2, 4, 8].into_iter().filter(|&size| size > bytes && self.sizes & size != 0).find_map(
            |size| {
                let inside = offset.rem_euclid(size.into());
                Some((self.get(offset - inside, size)?, 8 * inside as u32))
            },
        )
    }

    fn forget(&mut self, version: i64) {
        if !self.entries.is_empty() {
            self.entries.clear();
        }
        (self.sizes, self.version) = (0, version);
    }
}

#[derive(Default)]
pub(super) struct Contents {
    shared: FxHashMap<RegionId, Table<Word>>,
    local: FxHashMap<RegionId, Table<Slot>>,
    /// The version of each unknown base in global memory that the block has stored near, and the
    /// extent of those stores.
    stored: FxHashMap<(RegionId, Option<i64>), (i64, Interval)>,
    clock: i64,
}

fn base_of(touch: &Touch) -> Option<i64> {
    match touch.spread {
        Spread::Known(_) => Some(0),
        Spread::Shifted(hull) => Some(hull.low >> BASE_BITS),
        Spread::Scattered => None,
    }
}

impl Contents {
    /// A seed that no other unknown has.
    pub fn fresh(&mut self) -> i64 {
        self.clock += 1;
        identity(self.clock, i64::MIN)
    }

    pub fn start_block(&mut self) {
        *self = Self { clock: self.clock + 1, ..Self::default() };
    }

    pub fn forget_shared(&mut self) {
        self.shared.clear();
    }

    pub fn forget_local(&mut self) {
        self.local.clear();
    }

    pub fn forget(&mut self, region: RegionId) {
        self.shared.remove(&region);
        self.local.remove(&region);
    }

    /// An unknown for each address.
    pub fn unknown_at(touch: &Touch, version: i64, basis: Basis) -> Value {
        let name =
            identity(version, (touch.access.region.0 as i64) << 8 | i64::from(touch.access.bytes));
        let offset = &touch.access.offset;
        let offset = match touch.step.threads.lowest() {
            Some(first) if offset.is_uniform_over(&touch.step.threads) => {
                &Value::known(offset.identity_of(first))
            }
            _ => offset,
        };
        let mut loaded = Value::opaque(name, &[offset]);
        (loaded.basis, loaded.has_index, loaded.marks) =
            (basis.max(touch.access.offset.basis), false, None);
        loaded
    }

    /// Gives the threads whose store to shared memory changes nothing.
    pub fn store(&mut self, scene: &mut Scene, touch: &Touch) -> Mask {
        let (region, version) = (touch.access.region, self.fresh());
        let is_followed = touch.is_known() && i64::from(touch.access.bytes) <= MAX_BYTES;
        let value = touch.value.as_ref().filter(|_| is_followed);
        match (scene.region(region).memory, value) {
            (Memory::Global | Memory::Constant, _) => {
                let stored = self.stored.entry((region, base_of(touch)));
                let stored = stored.or_insert((version, Interval::EMPTY));
                *stored = (version, stored.1.hull(touch.extent()));
            }
            (Memory::Local, Some(value)) => {
                let table = self.local.entry(region).or_default();
                table.version = version;
                store_local(table, scene, touch, value);
            }
            (_, Some(value)) => {
                let table = self.shared.entry(region).or_default();
                table.version = version;
                scene.work += 4 * scene.threads as u64;
                return store_shared(table, scene, touch, value);
            }
            (_, None) => self.forget(region),
        }
        Mask::EMPTY
    }

    /// A write that leaves a guess, as an atomic does.
    pub fn store_unknown(&mut self, scene: &mut Scene, touch: &Touch) {
        if self.shared.contains_key(&touch.access.region) {
            let value = Some(Self::unknown_at(touch, self.fresh(), Basis::Guess));
            self.store(scene, &Touch { value, ..touch.clone() });
        }
    }

    pub fn load(&mut self, scene: &mut Scene, touch: &Touch) -> Value {
        let (region, fresh) = (touch.access.region, self.fresh());
        match scene.region(region).memory {
            Memory::Global | Memory::Constant => match self.stored.get(&(region, base_of(touch))) {
                Some(&(version, extent)) if extent.overlaps(touch.extent()) => {
                    Self::unknown_at(touch, version, Basis::Guess)
                }
                _ => Self::unknown_at(touch, 0, Basis::Loaded),
            },
            Memory::Local => (self.local.get(&region))
                .and_then(|table| load_local(table, scene, touch))
                .unwrap_or_else(|| Value::unknown_each(scene.threads, fresh, Basis::Guess)),
            Memory::Shared | Memory::DynamicShared => {
                let new = || Table { version: fresh, ..Table::default() };
                let table = self.shared.entry(region).or_insert_with(new);
                if !touch.is_known() || table.entries.is_empty() {
                    return Self::unknown_at(touch, table.version, Basis::Guess);
                }
                scene.work += 4 * scene.threads as u64;
                load_shared(table, scene, touch)
            }
        }
    }
}

fn store_shared(table: &mut Table<Word>, scene: &Scene, touch: &Touch, value: &Value) -> Mask {
    let (offset, bytes) = (&touch.access.offset, touch.access.bytes);
    let unchanged = touch.step.threads.filter(|thread| {
        let old = table.get(offset.identity_of(thread), bytes);
        old.is_some_and(|old| old.number == value.identity_of(thread))
    });
    // As when a sort swaps two elements, or a reduction keeps the larger.
    let is_chosen_by_data =
        scene.paths.basis(touch.step.path) == Basis::Loaded && !value.is_uniform();
    let holds_data =
        |old: &Word| old.is_data_either_way || (old.is_data() && old.path == Path::CERTAIN);
    for thread in touch.step.threads.iter() {
        let mut word = Word {
            number: value.identity_of(thread),
            is_known: value.get(thread).is_some(),
            basis: value.basis().max(offset.basis()),
            cause: value.cause(thread),
            path: touch.step.path,
            is_data_either_way: false,
        };
        word.is_data_either_way = is_chosen_by_data
            && word.is_data()
            && table.get(offset.identity_of(thread), bytes).is_some_and(holds_data);
        table.insert(offset.identity_of(thread), bytes, word);
    }
    unchanged
}

fn load_shared(table: &Table<Word>, scene: &Scene, touch: &Touch) -> Value {
    let (offsets, bytes) = (&touch.access.offset, touch.access.bytes);
    let word_at = |offset: i64| {
        let unknown = |basis| Word {
            number: identity(table.version, offset),
            is_known: false,
            basis,
            cause: None,
            path: Path::CERTAIN,
            is_data_either_way: false,
        };
        let word = match (table.get(offset, bytes), table.around(offset, bytes)) {
            (Some(&word), _) => word,
            (_, Some((&word, shift))) if word.is_known => {
                Word { number: Int::unsigned(8 * bytes as u8).wrap(word.number >> shift), ..word }
            }
            _ => return unknown(Basis::Guess),
        };
        if scene.paths.implies(touch.step.path, word.path) {
            word
        } else if word.is_data_either_way {
            unknown(Basis::Loaded)
        } else if offsets.is_uniform() {
            // A flag that some thread may have set is as good as loaded data.
            unknown(word.basis.max(scene.paths.basis(word.path)).max(Basis::Loaded))
        } else {
            unknown(Basis::Guess)
        }
    };
    let (mut numbers, mut causes) = (Vec::new(), Vec::new());
    let (mut is_known, mut basis) = (true, offsets.basis());
    for thread in touch.step.threads.iter() {
        let word = word_at(offsets.identity_of(thread));
        // Threads that take no part get the first one's, so that the value can be uniform.
        numbers.resize(scene.threads, word.number);
        numbers[thread] = word.number;
        (is_known, basis) = (is_known && word.is_known, basis.max(word.basis));
        if word.cause.is_some() {
            causes.resize(scene.threads, None);
            causes[thread] = word.cause;
        }
    }
    Value::from_numbers(numbers, is_known).resting_on(basis).with_causes(causes)
}

fn store_local(table: &mut Table<Slot>, scene: &Scene, touch: &Touch, value: &Value) {
    let (bytes, path) = (touch.access.bytes, touch.step.path);
    let Some(groups) = touch.access.offset.groups(&touch.step.threads, MAX_LOCAL_OFFSETS) else {
        return table.forget(table.version);
    };
    for (offset, threads) in groups {
        let slot = match table.get(offset, bytes) {
            Some(old)
                if !old.threads.is_subset(&threads) && scene.paths.implies(path, old.path) =>
            {
                let value = Value::blend(scene.threads, &threads, value, &old.value);
                Slot { value, threads: threads | old.threads, path }
            }
            _ => Slot { value: value.clone(), threads, path },
        };
        table.insert(offset, bytes, slot);
    }
}

fn load_local(table: &Table<Slot>, scene: &Scene, touch: &Touch) -> Option<Value> {
    let mut loaded: Option<Value> = None;
    for (offset, threads) in touch.access.offset.groups(&touch.step.threads, MAX_LOCAL_OFFSETS)? {
        let slot = table.get(offset, touch.access.bytes)?;
        if !threads.is_subset(&slot.threads) || !scene.paths.implies(touch.step.path, slot.path) {
            return None;
        }
        loaded = Some(match loaded {
            Some(others) => Value::blend(scene.threads, &threads, &slot.value, &others),
            None => slot.value.clone(),
        });
    }
    Some(loaded?.resting_on(touch.access.offset.basis()))
}
