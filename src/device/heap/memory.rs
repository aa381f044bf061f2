//! Abstract memory: objects, pointers into them, and the pointers that they hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::Site;

/// A value may point to this many objects; further ones are dropped.
const MAX_TARGETS: usize = 8;
/// How many loads away from a parameter or variable an object is still told apart.
const MAX_DEPTH: u8 = 4;
/// A load at a computed address sees this many of an object's cells.
const MAX_CELLS: usize = 64;

pub type ObjectId = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Offset {
    /// An amount known only at run time is added.
    pub is_indexed: bool,
    pub bytes: i64,
}

impl Offset {
    pub const INDEXED: Self = Self { is_indexed: true, bytes: 0 };

    pub fn exact(bytes: i64) -> Self {
        Self { is_indexed: false, bytes }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            is_indexed: self.is_indexed || other.is_indexed,
            bytes: self.bytes.wrapping_add(other.bytes),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub object: ObjectId,
    pub offset: Offset,
}

impl Pointer {
    pub fn to(object: ObjectId) -> Self {
        Self { object, offset: Offset::default() }
    }

    pub fn moved(self, by: Offset) -> Self {
        Self { offset: self.offset.plus(by), ..self }
    }
}

/// All that a value may point to; nothing if it is not known to be a pointer.
pub type Value = SmallVec<[Pointer; 2]>;

/// Adds a target, and says whether that changed the value.
pub fn include(value: &mut Value, pointer: Pointer) -> bool {
    let Some(known) = value.iter_mut().find(|known| known.object == pointer.object) else {
        let has_room = value.len() < MAX_TARGETS;
        value.extend(has_room.then_some(pointer));
        return has_room;
    };
    let widens = !known.offset.is_indexed && known.offset != pointer.offset;
    if widens {
        known.offset =
            Offset { is_indexed: true, bytes: known.offset.bytes.min(pointer.offset.bytes) };
    }
    widens
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// One of the function's results, or after those its parameters.
    Signature(u32),
    /// Any other variable of the body.
    Private(u32),
    /// Stands in for a register that a call takes or gives: the call, and the operand.
    Argument(u32, u32),
    Global(u32),
    /// A block that this instruction allocates; for a call, which of the callee's.
    Heap(u32, ObjectId),
    /// What the pointer stored here pointed to when the function was entered.
    Behind(Pointer),
}

/// Where something happens: at an instruction, or somewhere below it if that is a call.
#[derive(Clone, Debug)]
pub struct Event {
    pub instruction: u32,
    pub below: Option<Arc<Site>>,
}

#[derive(Clone, Debug)]
pub struct Facts {
    pub object: Object,
    /// The loads that lead to it; `None` if the caller cannot see it.
    pub depth: Option<u8>,
    pub allocated: Option<Event>,
    /// The first access through a pointer to it, and whether that may come without a test for null.
    pub accessed: Option<(Event, bool)>,
    pub is_tested: bool,
    /// The instructions that free it.
    pub freed: Vec<u32>,
    pub cells: BTreeMap<Offset, SmallVec<[(Pointer, Event); 1]>>,
}

#[derive(Default)]
pub struct Memory {
    pub objects: Vec<Facts>,
    ids: FxHashMap<Object, ObjectId>,
    /// Something grew since this was last cleared.
    pub has_changed: bool,
    /// A heap pointer may have been lost for want of room or time.
    pub has_overflowed: bool,
}

impl Memory {
    pub fn id(&mut self, object: Object) -> ObjectId {
        *self.ids.entry(object).or_insert_with(|| {
            let depth = match object {
                Object::Signature(_) | Object::Global(_) => Some(0),
                Object::Behind(pointer) => {
                    self.objects[pointer.object as usize].depth.map(|depth| depth + 1)
                }
                _ => None,
            };
            let (freed, cells) = Default::default();
            self.objects.push(Facts {
                object,
                depth,
                allocated: None,
                accessed: None,
                is_tested: false,
                freed,
                cells,
            });
            self.objects.len() as u32 - 1
        })
    }

    pub fn facts(&mut self, pointer: Pointer) -> &mut Facts {
        &mut self.objects[pointer.object as usize]
    }

    pub fn is_heap(&self, pointer: Pointer) -> bool {
        matches!(self.objects[pointer.object as usize].object, Object::Heap(..))
    }

    /// Whether it is surely an address. A value from outside may as well be an integer.
    pub fn is_certain(&self, pointer: Pointer) -> bool {
        !matches!(self.objects[pointer.object as usize].object, Object::Behind(_))
    }

    pub fn store(&mut self, address: Pointer, value: Pointer, event: &Event) {
        let cell = self.objects[address.object as usize].cells.entry(address.offset).or_default();
        if cell.iter().any(|(known, _)| known.object == value.object) {
            return;
        }
        if cell.len() < MAX_TARGETS {
            cell.push((value, event.clone()));
            self.has_changed = true;
        } else {
            self.has_overflowed |= self.is_heap(value);
        }
    }

    /// Adds to `value` what this function may have stored at `address`.
    fn load_stored(&self, address: Pointer, value: &mut Value) {
        let (cells, at) = (&self.objects[address.object as usize].cells, address.offset);
        // An index is taken to move an address up, never down.
        let last = if at.is_indexed { i64::MAX } else { at.bytes };
        let exact = cells.range(Offset::exact(at.bytes)..=Offset::exact(last));
        let indexed = cells.range(
            Offset { is_indexed: true, bytes: i64::MIN }..=Offset { is_indexed: true, bytes: last },
        );
        for (_, cell) in exact.take(MAX_CELLS).chain(indexed.take(MAX_CELLS)) {
            cell.iter().for_each(|&(pointer, _)| _ = include(value, pointer));
        }
    }

    /// Also adds what was there when the function was entered.
    pub fn load(&mut self, address: Pointer, value: &mut Value) {
        self.load_stored(address, value);
        if self.facts(address).depth.is_some_and(|depth| depth < MAX_DEPTH) {
            include(value, Pointer::to(self.id(Object::Behind(address))));
        }
    }
}
