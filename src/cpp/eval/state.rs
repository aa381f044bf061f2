//! What is known on one path, and what is left where two paths meet.
//!
//! A value that differs between the two becomes a choice on the condition that parted them, so a
//! later test of that condition tells them apart again.

use std::rc::Rc;

use super::contents::{Cell, Contents, Fill, Held};
use super::slots::Slots;
use super::value::Choice;
use super::{BlockId, Evaluator, Event, Int, Pointer, Real, Value};
use crate::host::Machine;
use crate::symbolic::{Conditions, Range, Source, Term};

/// A larger choice is given up for one value that stands for all.
const MAX_LEAVES: u32 = 24;

pub type Memory<'p> = imbl::GenericOrdMap<BlockId, Rc<Contents<'p>>, imbl::shared_ptr::RcK>;

/// A clone shares nearly everything.
#[derive(Clone)]
pub struct State<'p> {
    /// No run gets here.
    pub is_dead: bool,
    pub conditions: Conditions,
    pub machine: Machine,
    /// The blocks that have been written.
    pub(super) memory: Memory<'p>,
    /// How many of the escaped blocks were last found empty, and those of them written since.
    pub(super) swept: usize,
    pub(super) written_since: Rc<Vec<BlockId>>,
    /// The running function's locals, then its result. One that is in memory holds its address.
    pub(super) slots: Slots<'p>,
}

impl State<'_> {
    pub fn new(machine: Machine) -> Self {
        Self {
            is_dead: false,
            conditions: Conditions::default(),
            machine,
            memory: Memory::default(),
            swept: 0,
            written_since: Rc::default(),
            slots: Slots::default(),
        }
    }
}

impl<'p> Evaluator<'_, 'p> {
    pub fn range(&self, term: Term) -> Range {
        self.state.conditions.range(&self.terms, term)
    }

    pub fn decide(&self, condition: Term) -> Option<bool> {
        self.state.conditions.decide(&self.terms, condition)
    }

    pub fn assume(&mut self, condition: Term) {
        self.state.is_dead |= !self.state.conditions.assume(&mut self.terms, condition);
    }

    /// Ends the path in hand, and gives its state to be taken up elsewhere.
    pub(super) fn leave(&mut self) -> State<'p> {
        let left = self.state.clone();
        self.state.is_dead = true;
        left
    }

    /// `exit`, `throw` or a trap.
    pub fn stop(&mut self) {
        self.departures += 1;
        self.state.is_dead = true;
    }

    /// Goes on where the condition holds, and gives the state in which it does not.
    pub(super) fn fork(&mut self, condition: Term) -> State<'p> {
        self.emit(Event::Branch { condition });
        let opposite = self.terms.not(condition);
        let before = self.state.clone();
        self.assume(opposite);
        let other = std::mem::replace(&mut self.state, before);
        self.assume(condition);
        other
    }

    /// Runs each side that the condition may take, and joins them.
    pub fn branch(
        &mut self,
        condition: Term,
        yes: impl FnOnce(&mut Self) -> Value<'p>,
        no: impl FnOnce(&mut Self) -> Value<'p>,
    ) -> Value<'p> {
        match self.decide(condition) {
            Some(true) => return yes(self),
            Some(false) => return no(self),
            None => {}
        }
        let other = self.fork(condition);
        let first = yes(self);
        let taken = std::mem::replace(&mut self.state, other);
        let second = no(self);
        let (is_second_dead, other) =
            (self.state.is_dead, std::mem::replace(&mut self.state, taken));
        let is_first_dead = self.state.is_dead;
        self.join(other);
        match (is_first_dead, is_second_dead) {
            (true, _) => second,
            (_, true) => first,
            _ => self.choose(condition, &first, &second),
        }
    }

    /// Runs work that may or may not happen.
    pub fn perhaps(&mut self, work: impl FnOnce(&mut Self)) {
        let happens = self.terms.symbol(Source::Unknown, Range::BOOLEAN);
        let run = |evaluator: &mut Self| {
            work(evaluator);
            Value::Unset
        };
        self.rejoining(|evaluator| evaluator.branch(happens, run, |_| Value::Unset));
    }

    /// Runs `work`. If every path through it comes out again, its conditions are dropped.
    pub(super) fn rejoining<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (conditions, departures) = (self.state.conditions.clone(), self.departures);
        let result = work(self);
        if departures == self.departures {
            self.state.conditions = conditions;
        }
        result
    }

    /// Joins the paths that were parked, the latest first, so that each pair parted last.
    pub(super) fn join_all(&mut self, parked: Vec<State<'p>>) {
        parked.into_iter().rev().for_each(|state| self.join(state));
    }

    pub(super) fn join(&mut self, other: State<'p>) {
        if other.is_dead {
            return;
        } else if self.state.is_dead {
            self.state = other;
            return;
        }
        let parted = self.state.conditions.join(&other.conditions, &mut self.terms);
        let condition =
            parted.unwrap_or_else(|| self.terms.symbol(Source::Unknown, Range::BOOLEAN));
        for position in self.state.slots.differences(&other.slots) {
            let ours = self.state.slots[position].clone();
            let chosen = self.choose(condition, &ours, &other.slots[position]);
            self.state.slots.set(position, chosen);
        }
        self.steps += self.frame().locals.len() as u64 / 256;
        for id in changed_blocks(&self.state.memory, &other.memory) {
            let ours = self.contents(id).clone();
            let theirs = other.memory.get(&id).unwrap_or(&self.block(id).initial).clone();
            let joined = self.join_contents(condition, &ours, &theirs);
            self.replace_contents(id, joined);
        }
        self.state.machine.join(&other.machine);
    }

    fn join_contents(
        &mut self,
        condition: Term,
        ours: &Rc<Contents<'p>>,
        theirs: &Rc<Contents<'p>>,
    ) -> Rc<Contents<'p>> {
        let is_blank = |it: &Contents| {
            it.rest == Fill::Unset && it.cells.is_empty() && it.scattered.is_empty()
        };
        if is_blank(ours) || is_blank(theirs) {
            return if is_blank(ours) { theirs } else { ours }.clone();
        }
        self.steps += (ours.cells.len() + theirs.cells.len()) as u64 / 4;
        let unknown = self.unknown_fill();
        let either = |a: Fill, b: Fill| {
            if a == b || b == Fill::Unset {
                a
            } else if a == Fill::Unset {
                b
            } else {
                unknown
            }
        };
        let mut joined = Contents::filled(either(ours.rest, theirs.rest));
        let sides = [(ours, theirs, true), (theirs, ours, false)];
        for (own, other, _) in sides {
            for cell @ Cell { start, end, .. } in &own.cells {
                if let Held::Fill(fill) = cell.held {
                    let theirs = if let Some(Held::Fill(theirs)) = other.read(*start, *end) {
                        theirs
                    } else {
                        unknown
                    };
                    joined.write(*start, *end, Held::Fill(either(fill, theirs)), || unknown);
                }
            }
        }
        for (own, other, is_first) in sides {
            for Cell { start, end, held } in &own.cells {
                let Held::Value(value) = held else { continue };
                let (offset, bytes) = (self.terms.constant(*start), (end - start) as u64);
                let counterpart = match other.read(*start, *end) {
                    Some(Held::Value(_)) if !is_first => continue,
                    Some(Held::Value(theirs)) => theirs,
                    Some(Held::Fill(fill)) if other.scattered.is_empty() => {
                        self.filled(fill, offset, bytes, None)
                    }
                    _ => self.filled(unknown, offset, bytes, None),
                };
                let chosen = if is_first {
                    self.choose(condition, value, &counterpart)
                } else {
                    self.choose(condition, &counterpart, value)
                };
                joined.write(*start, *end, Held::Value(chosen), || unknown);
            }
        }
        for (own, other, is_first) in sides {
            for stored in &own.scattered {
                let is_on_both = other.scattered.contains(stored);
                if is_on_both && is_first {
                    joined.scattered.push(stored.clone());
                } else if !is_on_both && !stored.value.is_number() {
                    let dropped = joined
                        .scatter(super::contents::Scattered { offset: None, ..stored.clone() });
                    dropped.iter().for_each(|value| self.escape(value));
                }
            }
        }
        Rc::new(joined)
    }

    /// `condition ? yes : no`.
    pub fn choose(&mut self, condition: Term, yes: &Value<'p>, no: &Value<'p>) -> Value<'p> {
        match (yes, no) {
            _ if yes == no => yes.clone(),
            (Value::Unset, only) | (only, Value::Unset) => only.clone(),
            (Value::Int(a), Value::Int(b)) => Value::Int(Int {
                term: self.terms.select(condition, a.term, b.term),
                set_at: a.set_at.or(b.set_at),
                made_at: None,
            }),
            (Value::Real(_), _) | (_, Value::Real(_)) => Value::Real(Real::Unknown),
            (Value::Pointer(a), Value::Pointer(b)) if a.block == b.block => {
                Value::Pointer(Pointer {
                    block: a.block,
                    offset: self.terms.select(condition, a.offset, b.offset),
                    is_measured: a.is_measured && b.is_measured,
                    is_exact: a.is_exact && b.is_exact,
                })
            }
            _ if yes.leaves() + no.leaves() > MAX_LEAVES => {
                match self.one_of(&[yes.clone(), no.clone()]) {
                    Value::Unset => self.unknown(self.sema.basic.unknown),
                    stand_in => stand_in,
                }
            }
            _ => Value::Choice(Rc::new(Choice {
                condition,
                yes: yes.clone(),
                no: no.clone(),
                leaves: yes.leaves() + no.leaves(),
            })),
        }
    }

    /// Applies `change` to each value that this may be.
    pub(super) fn map_choice(
        &mut self,
        value: &Value<'p>,
        change: &mut dyn FnMut(&mut Self, &Value<'p>) -> Value<'p>,
    ) -> Value<'p> {
        let Value::Choice(choice) = self.settled(value) else {
            let settled = self.settled(value);
            return change(self, &settled);
        };
        let (yes, no) = (self.map_choice(&choice.yes, change), self.map_choice(&choice.no, change));
        self.choose(choice.condition, &yes, &no)
    }
}

pub(super) fn changed_blocks<'p>(before: &Memory<'p>, after: &Memory<'p>) -> Vec<BlockId> {
    use imbl::ordmap::DiffItem;
    if before.ptr_eq(after) {
        return Vec::new();
    }
    let each = before.diff(after).map(|item| match item {
        DiffItem::Add(id, _) | DiffItem::Remove(id, _) | DiffItem::Update { new: (id, _), .. } => {
            *id
        }
    });
    each.collect()
}
