//! Which threads go where at a branch, and what their variables hold when they meet again.

use std::rc::Rc;

use super::Run;
use super::objects::Memory;
use super::value::{Lanes, Number};
use crate::block::{Basis, Comparison, Int, Mask, Path, Value};
use crate::cpp::sema::Loc;

/// Some of the block's threads, with values that hold for those alone.
#[derive(Clone)]
pub struct State<'p> {
    /// Empty if none gets here.
    pub threads: Mask,
    pub path: Path,
    /// The running function's locals, then its result. One that is in memory holds its address.
    pub slots: Rc<Vec<Lanes<'p>>>,
    pub memory: Memory<'p>,
}

/// Tells the threads of two states apart.
pub struct Chooser {
    sides: [(Mask, Path); 2],
    /// 1 for the threads of the second, made when it is first needed.
    truth: Option<Value>,
}

impl<'p> Run<'_, 'p> {
    /// 1 where the value is other than zero.
    pub(super) fn truth(&mut self, lanes: &Lanes<'p>, ty: Int) -> Value {
        match lanes {
            Lanes::Own(..) | Lanes::Function(_) => 1.into(),
            Lanes::Number(Number { value, .. }) => match value.origin() {
                Some(region) => self.regions.is_set(region),
                None if ty == Int::BOOL => value.clone(),
                None => value.compare(Comparison::NotEqual, ty, &0.into()),
            },
            Lanes::Unset => self.guess(),
        }
    }

    /// Goes on with the threads for which a `bool` may be true, and gives the state of those for
    /// which it may be false.
    pub(super) fn fork(&mut self, condition: &Lanes<'p>, at: Loc<'p>) -> Option<State<'p>> {
        if !self.is_alive() {
            return None;
        }
        let mut truth = self.truth(condition, Int::BOOL);
        match truth.constant() {
            Some(0) if truth.basis() != Basis::Input => return Some(self.leave()),
            Some(_) if truth.basis() != Basis::Input => return None,
            _ => {}
        }
        let is_unknown = !truth.truth(&self.state.threads).1.is_empty();
        if is_unknown {
            self.unknown_forks += 1;
            self.leads.has_unknown_branch |= truth.basis() < Basis::Guess;
            // Nothing says which of a loop's rounds a condition holds in.
            if self.general_depth > 0 {
                truth = truth.resting_on(Basis::Guess);
            }
        }
        let step = self.step(at);
        let [yes, no] = self.machine.branch(&step, &truth, is_unknown && !condition.is_of_grid());
        let other = no.map(|no| State { threads: no.threads, path: no.path, ..self.state.clone() });
        (self.state.threads, self.state.path) =
            yes.map_or((Mask::EMPTY, step.path), |it| (it.threads, it.path));
        if yes.is_some() && other.is_some() {
            self.forks += 1;
            self.resume(at);
        }
        other
    }

    pub(super) fn resume(&mut self, at: Loc<'p>) {
        if self.is_alive() {
            let step = self.step(at);
            self.machine.resume(&step);
        }
    }

    /// Sets the threads in hand aside and takes up others.
    pub(super) fn switch_to(&mut self, other: Option<State<'p>>, at: Loc<'p>) -> State<'p> {
        let left = self.leave();
        if let Some(other) = other {
            self.state = other;
            self.resume(at);
        }
        left
    }

    pub(super) fn leave(&mut self) -> State<'p> {
        let left = self.state.clone();
        self.state.threads = Mask::EMPTY;
        left
    }

    /// Runs `work`. If all threads come out of it again, they are on the path that they were on.
    pub(super) fn rejoining<T>(&mut self, at: Loc<'p>, work: impl FnOnce(&mut Self) -> T) -> T {
        let (path, departures, forks) = (self.state.path, self.departures, self.forks);
        let result = work(self);
        if departures == self.departures {
            self.state.path = self.guards.kept_on(path, self.machine.paths_mut());
        }
        if forks != self.forks {
            self.resume(at);
        }
        result
    }

    /// Runs each side that some thread takes, and joins them.
    pub(super) fn branch(
        &mut self,
        condition: &Lanes<'p>,
        at: Loc<'p>,
        yes: impl FnOnce(&mut Self) -> Lanes<'p>,
        no: impl FnOnce(&mut Self) -> Lanes<'p>,
    ) -> Lanes<'p> {
        self.rejoining(at, |it| {
            let other = it.fork(condition, at);
            if other.is_none() {
                return yes(it);
            }
            let first = if it.is_alive() { yes(it) } else { Lanes::Unset };
            let taken = it.switch_to(other, at);
            let second = no(it);
            let Some(mut chooser) = it.join(taken) else {
                return if it.is_alive() && matches!(first, Lanes::Unset) { second } else { first };
            };
            match it.choose(&mut chooser, &second, &first) {
                Lanes::Number(number) => Lanes::Number(Number {
                    grid_axes: number.grid_axes | condition.grid_axes(),
                    ..number
                }),
                other => other,
            }
        })
    }

    /// Joins the states that were set aside, the latest first, so that each pair parted last.
    pub(super) fn join_all(&mut self, parked: Vec<State<'p>>) {
        parked.into_iter().rev().for_each(|state| _ = self.join(state));
    }

    /// Gives what tells the two apart, if both have threads.
    pub(super) fn join(&mut self, other: State<'p>) -> Option<Chooser> {
        if other.threads.is_empty() {
            return None;
        } else if self.state.threads.is_empty() {
            self.state = other;
            return None;
        }
        let sides = [(self.state.threads, self.state.path), (other.threads, other.path)];
        let mut chooser = Chooser { sides, truth: None };
        if !Rc::ptr_eq(&self.state.slots, &other.slots) {
            let ours = self.state.slots.clone();
            self.steps += 4 * ours.len() as u64;
            for (position, (ours, theirs)) in ours.iter().zip(other.slots.iter()).enumerate() {
                if !ours.is_same(theirs) {
                    Rc::make_mut(&mut self.state.slots)[position] =
                        self.choose(&mut chooser, ours, theirs);
                }
            }
        }
        self.join_objects(&mut chooser, &other.memory);
        self.state.threads |= other.threads;
        if self.state.path != other.path {
            self.state.path = self.machine.paths_mut().merge(self.state.path, other.path);
        }
        Some(chooser)
    }

    pub(super) fn choose(
        &mut self,
        chooser: &mut Chooser,
        first: &Lanes<'p>,
        second: &Lanes<'p>,
    ) -> Lanes<'p> {
        match (first, second) {
            (Lanes::Unset, only) | (only, Lanes::Unset) => only.clone(),
            _ if first.is_same(second) => first.clone(),
            (Lanes::Number(a), Lanes::Number(b)) => {
                let mut chosen = self.select(chooser, &a.value, &b.value);
                // An offset without its region would pass for a small number.
                if a.value.origin() != b.value.origin() {
                    chosen = Value::opaque(0, &[&chosen]).resting_on(Basis::Guess);
                }
                Lanes::derived(chosen, &[first, second])
            }
            (Lanes::Own(a, ours), Lanes::Own(b, theirs)) if a == b => {
                Lanes::Own(*a, self.select(chooser, ours, theirs))
            }
            _ => {
                [first, second].into_iter().for_each(|it| self.lose_sight(it));
                self.guess().into()
            }
        }
    }

    fn select(&mut self, chooser: &mut Chooser, first: &Value, second: &Value) -> Value {
        let (count, [(ours, our_path), (theirs, their_path)]) =
            (self.machine.threads(), chooser.sides);
        let both = ours & theirs;
        if both.is_empty() {
            return self.charged(Value::blend(count, &theirs, second, first));
        }
        let truth = chooser.truth.get_or_insert_with(|| {
            let unknown = self.machine.paths().selector(our_path, their_path);
            let known = || Value::from_fn(count, |thread| theirs.contains(thread).into());
            if ours == theirs { unknown } else { Value::blend(count, &both, &unknown, &known()) }
        });
        let chosen = truth.select(second, first);
        self.charged(chosen)
    }

    /// The threads trap. That ends the launch, so a run in which it is certain shows nothing more.
    pub(super) fn trap(&mut self) {
        if self.is_alive() && self.state.path == Path::CERTAIN && self.general_depth == 0 {
            (self.leads.has_aborted, self.is_stopped) = (true, true);
        }
        // No launch goes on without them, so the others have not parted from anyone.
        let departures = self.departures;
        self.exit();
        self.departures = departures;
    }

    pub(super) fn exit(&mut self) {
        if self.is_alive() {
            self.departures += 1;
            let left = self.leave();
            self.machine.exit(&left.threads);
        }
    }
}
