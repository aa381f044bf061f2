//! Loads and stores.

use std::rc::Rc;

use super::contents::{Contents, Fill, Held, Scattered};
use super::{BlockId, Evaluator, Event, Pointer, Real, Value};
use crate::cpp::sema::Type;
use crate::cpp::sema::ir::Node;
use crate::model::host::Space;
use crate::symbolic::{Range, Source, Term, Width};

/// No block is longer, so this stands for "to its end".
pub const TO_THE_END: i64 = 1 << 60;

impl<'p> Evaluator<'_, 'p> {
    fn may_pass_end(&self, pointer: &Pointer) -> bool {
        let size = || self.terms.exact(self.block(pointer.block).size?);
        self.terms.exact(pointer.offset).is_none()
            && size().is_some_and(|size| self.terms.range(pointer.offset).most >= size)
    }

    /// Tells the observer, unless the memory is that of the running thread's own variables and, in a
    /// kernel, certain to lie inside them.
    pub(super) fn note_access(
        &mut self,
        address: &Value<'p>,
        place: Node<'p>,
        stored: Option<&Value<'p>>,
    ) {
        let is_own = |pointer: &Pointer| {
            self.block(pointer.block).space == self.own_space()
                && !(self.thread.is_some() && self.may_pass_end(pointer))
        };
        if !matches!(address, Value::Pointer(pointer) if is_own(pointer)) {
            self.emit(Event::Access { address, place, stored });
            if let Value::Pointer(pointer) = address
                && self.thread.is_some()
                && self.block(pointer.block).space.is_cuda_allocation()
                && pointer.is_exact
                && pointer.is_measured
                && !place.ty.is_volatile
            {
                self.note_footprint(*pointer, self.sema.size_of(place.ty).bytes, stored.is_some());
            }
        }
    }

    pub(super) fn own_space(&self) -> Space {
        if self.thread.is_some() { Space::Local } else { Space::Stack }
    }

    pub(super) fn offset_of(&self, pointer: Pointer) -> Option<i64> {
        self.range(pointer.offset)
            .exact()
            .filter(|it| it.abs() < TO_THE_END.into())
            .map(|it| it as i64)
    }

    fn note_written(&mut self, id: BlockId) {
        if self.block(id).is_escaped
            && !self.state.written_since.iter().rev().take(8).any(|it| *it == id)
        {
            Rc::make_mut(&mut self.state.written_since).push(id);
        }
    }

    pub fn edit(&mut self, id: BlockId) -> &mut Contents<'p> {
        self.note_written(id);
        if !self.state.memory.contains_key(&id) {
            self.state.memory.insert(id, self.block(id).initial.clone());
        }
        Rc::make_mut(self.state.memory.get_mut(&id).expect("it was just put there"))
    }

    pub(super) fn replace_contents(&mut self, id: BlockId, contents: Rc<Contents<'p>>) {
        self.note_written(id);
        self.state.memory.insert(id, contents);
    }

    /// What stands for whatever code that is not followed has written.
    pub(super) fn unknown_fill(&mut self) -> Fill {
        self.fresh_fill(if self.thread.is_some() { Source::Data } else { Source::Unknown })
    }

    pub fn load(&mut self, address: &Value<'p>, ty: Type<'p>) -> Value<'p> {
        let bytes = self.sema.size_of(ty).bytes;
        let value = match self.as_address(address) {
            Value::Pointer(pointer) => self.read(pointer, bytes, Some(ty)),
            Value::Choice(choice) if choice.no == Value::ZERO => self.load(&choice.yes, ty),
            Value::Choice(choice) if choice.yes == Value::ZERO => self.load(&choice.no, ty),
            Value::Choice(choice) => {
                let (yes, no) = (self.load(&choice.yes, ty), self.load(&choice.no, ty));
                self.choose(choice.condition, &yes, &no)
            }
            _ => Value::Unset,
        };
        self.typed(value, ty)
    }

    /// What is in memory, as a value of the type.
    pub(super) fn typed(&mut self, value: Value<'p>, ty: Type<'p>) -> Value<'p> {
        match (value, ty.width()) {
            (Value::Int(int), Some(width)) => {
                Value::Int(super::Int { term: self.terms.wrap(width, int.term), ..int })
            }
            (Value::Int(int), None) if ty.is_float() => Value::Real(if int.term == Term::ZERO {
                Real::Constant(0.0)
            } else {
                Real::Unknown
            }),
            (Value::Unset, _) | (Value::Real(_), Some(_)) => self.unknown(ty),
            (other, _) => other,
        }
    }

    fn read(&mut self, pointer: Pointer, bytes: u64, ty: Option<Type<'p>>) -> Value<'p> {
        let contents = self.contents(pointer.block).clone();
        let range = self.range(pointer.offset);
        let held = match self.offset_of(pointer) {
            Some(start) => contents.read(start, start + bytes as i64),
            None => None,
        };
        let is_cell = matches!(held, Some(Held::Value(_)));
        let scattered = contents
            .scattered
            .iter()
            .rev()
            .filter(|it| !is_cell && it.range.may_overlap(it.bytes, &range, bytes));
        let mut candidates: Vec<Value> = Vec::new();
        for earlier in scattered.filter(|it| it.bytes == bytes) {
            if earlier.offset == Some(pointer.offset) && candidates.is_empty() {
                return earlier.value.clone();
            }
            candidates.push(earlier.value.clone());
        }
        let value = match held {
            Some(Held::Value(value)) => value,
            Some(Held::Fill(fill)) if candidates.is_empty() => {
                self.filled(fill, pointer.offset, bytes, ty)
            }
            _ => {
                let [low, high] = [range.least, range.most + i128::from(bytes)]
                    .map(|it| it.clamp((-TO_THE_END).into(), TO_THE_END.into()) as i64);
                let cells = contents.cells_in(low, high).iter().filter(|it| {
                    range.may_overlap(bytes, &Range::of(it.start), (it.end - it.start) as u64)
                });
                let mut is_untouched = candidates.is_empty();
                for cell in cells {
                    is_untouched = false;
                    candidates.extend(if let Held::Value(value) = &cell.held {
                        Some(value.clone())
                    } else {
                        None
                    });
                }
                if is_untouched {
                    self.filled(contents.rest, pointer.offset, bytes, ty)
                } else {
                    self.one_of(&candidates)
                }
            }
        };
        if pointer.is_exact { value } else { self.one_of(&[value]) }
    }

    /// A value that stands for any of these, or for another like them.
    pub(super) fn one_of(&mut self, candidates: &[Value<'p>]) -> Value<'p> {
        let mut pointers = Vec::new();
        for candidate in candidates {
            self.escape(candidate);
            candidate.for_each_leaf(&mut |leaf| {
                pointers.extend(if let Value::Pointer(it) = leaf { Some(*it) } else { None })
            });
        }
        let Some(&first) = pointers.first() else { return Value::Unset };
        let space = self.block(first.block).space;
        if pointers.iter().any(|it| self.block(it.block).space != space) {
            return Value::Unset;
        }
        let is_alike = pointers.iter().all(|it| it.offset == first.offset);
        let offset =
            if is_alike { first.offset } else { self.terms.symbol(Source::Unknown, Range::ANY) };
        Value::Pointer(Pointer { offset, is_exact: false, ..first })
    }

    /// What a fill holds at an offset.
    pub(super) fn filled(
        &mut self,
        fill: Fill,
        offset: Term,
        bytes: u64,
        ty: Option<Type<'p>>,
    ) -> Value<'p> {
        let (version, shift, source) = match fill {
            Fill::Unset => return Value::Unset,
            Fill::Zero => return Value::ZERO,
            Fill::Symbols { .. } if ty.is_some_and(Type::is_float) => {
                return Value::Real(Real::Unknown);
            }
            Fill::Symbols { version, shift, source } => (version, shift, source),
        };
        let offset = self.terms.offset(offset, shift.into());
        // An element of an array is data, even if the array is an input.
        let source = if source == Source::Input && self.terms.exact(offset).is_none() {
            Source::Data
        } else {
            source
        };
        if let Some(known) = self.blocks.symbols.get(&(version, offset)) {
            return (*known).into();
        }
        let width = ty
            .and_then(Type::width)
            .unwrap_or(Width { bits: 8 * bytes.clamp(1, 8) as u8, is_signed: true });
        let symbol = self.terms.symbol(source, width.range());
        self.blocks.symbols.insert((version, offset), symbol);
        symbol.into()
    }

    /// Whether the symbol is what some memory holds, and no result of code that is not followed.
    pub fn is_loaded(&self, symbol: Term) -> bool {
        self.blocks.symbols.values().any(|it| *it == symbol)
    }

    pub fn store(&mut self, address: &Value<'p>, bytes: u64, value: Value<'p>) {
        match self.as_address(address) {
            Value::Pointer(pointer) => self.write(pointer, bytes, value),
            Value::Choice(choice) if choice.no == Value::ZERO => {
                self.store(&choice.yes, bytes, value)
            }
            Value::Choice(choice) if choice.yes == Value::ZERO => {
                self.store(&choice.no, bytes, value)
            }
            several @ Value::Choice(_) => {
                several.for_each_leaf(&mut |leaf| self.store_perhaps(leaf, bytes, &value))
            }
            null if null == Value::ZERO => {}
            _ => {
                self.escape(&value);
                self.forget_escaped();
            }
        }
    }

    fn store_perhaps(&mut self, address: &Value<'p>, bytes: u64, value: &Value<'p>) {
        if let Value::Pointer(pointer) = self.as_address(address) {
            self.write(Pointer { is_exact: false, ..pointer }, bytes, value.clone());
        }
    }

    pub(super) fn write(&mut self, pointer: Pointer, bytes: u64, value: Value<'p>) {
        let (id, block) = (pointer.block, self.block(pointer.block));
        if block.is_escaped || block.space == Space::Unknown || !pointer.is_exact {
            self.escape(&value);
        }
        // Other threads write there too, so only a pointer is worth keeping.
        let is_shared = self.thread.is_some() && self.block(id).space != Space::Local;
        if is_shared && value.is_number() {
            let fill = self.unknown_fill();
            return self.edit(id).forget_numbers(fill);
        }
        match self.offset_of(pointer) {
            Some(start) if pointer.is_exact => {
                self.put(id, start, start + bytes as i64, Held::Value(value))
            }
            _ => {
                let range = self.range(pointer.offset);
                self.blur(id, range, bytes);
                let stored = Scattered {
                    offset: pointer.is_exact.then_some(pointer.offset),
                    range,
                    bytes,
                    value,
                };
                if let Some(dropped) = self.edit(id).scatter(stored) {
                    self.escape(&dropped);
                }
            }
        }
    }

    pub(super) fn put(&mut self, id: BlockId, start: i64, end: i64, held: Held<'p>) {
        let unknown = self.unknown_fill();
        let contents = self.edit(id);
        contents.write(start, end, held, || unknown);
        if contents.is_crowded() {
            contents.forget_numbers(unknown);
            if contents.is_crowded() {
                self.erase(id);
            }
        }
    }

    /// Any of the cells that a store in this range may hit is no longer certain.
    fn blur(&mut self, id: BlockId, range: Range, bytes: u64) {
        let unknown = self.unknown_fill();
        let contents = self.edit(id);
        let may_hit = |cell: &super::contents::Cell| {
            range.may_overlap(bytes, &Range::of(cell.start), (cell.end - cell.start) as u64)
        };
        let hit: Vec<_> = contents.cells.extract_if(.., |cell| may_hit(cell)).collect();
        // Where the store cannot reach, as in the other members of a struct, the rest still holds.
        match [range.least, range.most + i128::from(bytes)].map(i64::try_from) {
            [Ok(low), Ok(high)]
                if contents.cells_in(low, high).is_empty()
                    && contents.scattered.is_empty()
                    && high.abs_diff(low) < 1 << 20 =>
            {
                contents.write(low, high, Held::Fill(unknown), || unknown);
            }
            _ => contents.rest = unknown,
        }
        for cell in hit {
            if let Held::Value(value) = cell.held
                && !value.is_number()
            {
                let kept = Scattered {
                    offset: None,
                    range: Range::of(cell.start),
                    bytes: (cell.end - cell.start) as u64,
                    value,
                };
                if let Some(dropped) = self.edit(id).scatter(kept) {
                    self.escape(&dropped);
                }
            }
        }
    }

    /// Sets bytes from the address on; with no count, any number of them.
    pub fn fill(&mut self, address: &Value<'p>, bytes: Option<u64>, fill: Fill) {
        let address = self.as_address(address);
        address.for_each_leaf(&mut |leaf| {
            let Value::Pointer(pointer) = *leaf else { return };
            let is_certain = pointer.is_exact && !matches!(address, Value::Choice(_));
            let start = self.offset_of(pointer);
            let end = start
                .zip(bytes)
                .map(|(start, bytes)| start.saturating_add_unsigned(bytes).min(TO_THE_END));
            match (start, end) {
                (Some(start), Some(end)) if is_certain => {
                    self.put(pointer.block, start, end, Held::Fill(fill))
                }
                _ => {
                    let low = self.range(pointer.offset).least.clamp(0, TO_THE_END.into()) as i64;
                    self.forget_range(pointer.block, low, end.unwrap_or(TO_THE_END));
                }
            }
        });
    }

    /// Nothing is known of that stretch any longer, and the pointers in it are lost sight of.
    pub fn forget_range(&mut self, id: BlockId, start: i64, end: i64) {
        if self.block(id).is_constant {
            return;
        }
        if (start, end) == (0, TO_THE_END) {
            return self.erase(id);
        }
        let contents = self.contents(id).clone();
        for cell in contents.cells_in(start, end) {
            if let Held::Value(value) = &cell.held {
                self.escape(value);
            }
        }
        let unknown = self.unknown_fill();
        self.put(id, start, end, Held::Fill(unknown));
    }

    pub fn erase(&mut self, id: BlockId) {
        if self.block(id).is_constant {
            return;
        }
        self.steps += 1;
        let contents = self.contents(id).clone();
        contents.values().for_each(|value| self.escape(value));
        let unknown = Contents::filled(self.unknown_fill());
        self.state.memory.insert(id, Rc::new(unknown));
    }

    /// A write through a pointer that is not followed may hit any block that was lost sight of.
    pub fn forget_escaped(&mut self) {
        let mut suspects = self.state.written_since.to_vec();
        suspects.extend(&self.blocks.escaped[self.state.swept..]);
        self.steps += suspects.len() as u64 / 4;
        // A kernel cannot change the variables of the host that launched it.
        let is_host = self.thread.is_none();
        let (reached, mut kept): (Vec<_>, Vec<_>) = suspects
            .into_iter()
            .filter(|id| {
                self.state
                    .memory
                    .get(id)
                    .is_some_and(|it| !it.cells.is_empty() || !it.scattered.is_empty())
            })
            .partition(|id| is_host || self.block(*id).space == Space::Local);
        kept.sort_unstable();
        kept.dedup();
        self.state.swept = self.blocks.escaped.len();
        if !kept.is_empty() || !self.state.written_since.is_empty() {
            self.state.written_since = Rc::new(kept);
        }
        reached.into_iter().for_each(|id| self.erase(id));
    }
}
