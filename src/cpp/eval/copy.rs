//! Copies from one block to another.

use super::contents::{Contents, Fill, Held, Scattered};
use super::memory::TO_THE_END;
use super::{BlockId, Evaluator, Pointer, Value};
use crate::model::host::Space;
use crate::symbolic::{Op, Range, Term};
use std::rc::Rc;

impl<'p> Evaluator<'_, 'p> {
    /// Copies what is known of `bytes`; with no count, of any number of them.
    pub fn copy(&mut self, to: &Value<'p>, from: &Value<'p>, bytes: Option<u64>) {
        let (target, source) = (self.as_address(to), self.as_address(from));
        let (Value::Pointer(target), Value::Pointer(source)) = (&target, &source) else {
            if let (Value::Choice(choice), Some(bytes @ ..=256)) = (&source, bytes) {
                let to = to.clone();
                self.branch(
                    choice.condition,
                    |it| it.copied(&to, &choice.yes, bytes),
                    |it| it.copied(&to, &choice.no, bytes),
                );
                return;
            }
            let held = self
                .reachable([&source])
                .into_iter()
                .flat_map(|id| self.contents(id).values().cloned())
                .collect::<Vec<_>>();
            held.iter().for_each(|value| self.escape(value));
            return self.fill_with_unknowns(to, bytes);
        };
        let (target, source) = (*target, *source);
        self.copy_members(target, source);
        let contents = self.contents(source.block).clone();
        let is_shared = self.thread.is_some() && self.block(target.block).space != Space::Local;
        let (start, end) = (
            self.offset_of(target),
            bytes.map_or(TO_THE_END, |bytes| bytes.min(TO_THE_END as u64) as i64),
        );
        match (start, self.offset_of(source)) {
            (Some(start), Some(from))
                if bytes.is_some() && target.is_exact && source.is_exact && !is_shared =>
            {
                let torn = self.unknown_fill();
                for cell in contents.slice(from, from + end, start - from, torn) {
                    if let (Held::Value(value), true) = (
                        &cell.held,
                        self.block(target.block).is_escaped
                            || self.block(target.block).space == Space::Unknown,
                    ) {
                        self.escape(value);
                    }
                    self.put(target.block, cell.start, cell.end, cell.held);
                }
                self.copy_scattered(&contents, target, source, end);
            }
            _ => {
                self.fill_with_unknowns(to, bytes);
                self.copy_pointers(&contents, target, source, end);
            }
        }
    }

    /// Those of an object whose class is out of view, which lie in blocks of their own.
    fn copy_members(&mut self, target: Pointer, source: Pointer) {
        let members = self.blocks.members.get(&source.block).cloned().unwrap_or_default();
        for (_, name, member) in members.into_iter().filter(|it| it.0 == source.offset) {
            let copy = self.member_out_of_view(&Value::Pointer(target), name);
            if let Some(copy) = self.existing_block(&copy) {
                self.replace_contents(copy, self.contents(member).clone());
            }
        }
    }

    /// Gives a new block all that an old one held, and unknowns after that.
    pub fn move_contents(&mut self, old: Pointer, new: BlockId) {
        let mut contents = Contents::clone(self.contents(old.block));
        if !old.is_exact || old.offset != Term::ZERO {
            contents.values().for_each(|value| self.escape(value));
            contents = Contents::filled(Fill::Unset);
        }
        contents.rest = self.unknown_fill();
        if self.block(old.block).is_escaped {
            self.escape(&new.into());
        }
        self.replace_contents(new, Rc::new(contents));
    }

    fn copied(&mut self, to: &Value<'p>, from: &Value<'p>, bytes: u64) -> Value<'p> {
        self.copy(to, from, Some(bytes));
        Value::Unset
    }

    pub fn fill_with_unknowns(&mut self, address: &Value<'p>, bytes: Option<u64>) {
        match self.as_address(address) {
            Value::Pointer(pointer)
                if self.thread.is_some() && self.block(pointer.block).space != Space::Local =>
            {
                self.write(pointer, 1, Value::Unset)
            }
            _ => {
                let unknown = self.unknown_fill();
                self.fill(address, bytes, unknown);
            }
        }
    }

    /// Where the offsets or the count are formulas, only that each pointer arrives somewhere is kept.
    fn copy_pointers(
        &mut self,
        contents: &Contents<'p>,
        target: Pointer,
        source: Pointer,
        bytes: i64,
    ) {
        let window = self.range(source.offset);
        for cell in &contents.cells {
            if let Held::Value(value) = &cell.held
                && !value.is_number()
            {
                self.carry(
                    value,
                    Range::of(cell.start),
                    (cell.end - cell.start) as u64,
                    target,
                    window,
                    bytes,
                );
            }
        }
        self.copy_scattered(contents, target, source, bytes);
    }

    fn copy_scattered(
        &mut self,
        contents: &Contents<'p>,
        target: Pointer,
        source: Pointer,
        bytes: i64,
    ) {
        let window = self.range(source.offset);
        for stored in contents.scattered.iter().filter(|it| !it.value.is_number()) {
            self.carry(&stored.value, stored.range, stored.bytes, target, window, bytes);
        }
    }

    fn carry(
        &mut self,
        value: &Value<'p>,
        lies: Range,
        width: u64,
        target: Pointer,
        window: Range,
        bytes: i64,
    ) {
        let Some(inside) = lies
            .apply(Op::Sub, &window)
            .meet(&Range::between(0, i128::from(bytes) - i128::from(width)))
        else {
            return;
        };
        let range = inside.apply(Op::Add, &self.range(target.offset));
        if self.block(target.block).space == Space::Unknown || self.block(target.block).is_escaped {
            self.escape(value);
        }
        let stored = Scattered { offset: None, range, bytes: width, value: value.clone() };
        if let Some(dropped) = self.edit(target.block).scatter(stored) {
            self.escape(&dropped);
        }
    }
}
