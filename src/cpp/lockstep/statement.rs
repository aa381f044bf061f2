//! Statements, and the lives of locals.

use super::Run;
use super::control::State;
use super::guard::leaves;
use super::value::{Lanes, int_of};
use crate::block::Comparison;
use crate::cpp::sema::ir::{LocalId, Node, Stmt};
use crate::cpp::summary::{Effects, destructors};

/// A loop or `switch` that is open, with the threads that have jumped out of it or on in it.
#[derive(Default)]
pub struct Target<'p> {
    pub is_loop: bool,
    pub breaks: Vec<State<'p>>,
    pub continues: Vec<State<'p>>,
}

impl<'p> Run<'_, 'p> {
    pub(super) fn run_sequence(&mut self, statements: &'p [Stmt<'p>]) {
        for statement in statements {
            if let Stmt::Label(label) = statement {
                let arrived = self
                    .frame_mut()
                    .gotos
                    .extract_if(.., |it| it.0 == *label)
                    .map(|it| it.1)
                    .collect();
                self.arrive(arrived);
            } else if self.is_alive() {
                self.run(statement);
            }
        }
    }

    /// Threads that had left come back.
    pub(super) fn arrive(&mut self, states: Vec<State<'p>>) {
        self.departures -= states.len() as u32;
        self.forks += states.len() as u32;
        self.join_all(states);
    }

    fn depart(&mut self) -> Option<State<'p>> {
        self.departures += u32::from(self.is_alive());
        self.is_alive().then(|| self.leave())
    }

    pub(super) fn run(&mut self, statement: &'p Stmt<'p>) {
        match statement {
            _ if !self.step_on() => {}
            Stmt::Evaluate(node) => _ = self.evaluate(node),
            Stmt::Declare(id, value) => _ = self.make_local(*id, *value),
            Stmt::Initialize { place, value } => {
                let address = self.evaluate(place);
                self.evaluate_into(value, &address, place.at);
            }
            Stmt::Block(statements) => {
                self.run_sequence(statements);
                self.end_locals(statements);
            }
            Stmt::If { arms, otherwise } => {
                let at = arms[0].0.at;
                self.rejoining(at, |it| {
                    it.confining(at, |it| {
                        it.run_if(arms, otherwise.as_deref());
                        false
                    })
                });
            }
            Stmt::Switch { value, body } => {
                self.rejoining(value.at, |it| it.run_switch(value, body))
            }
            Stmt::Loop(repeated) => self
                .rejoining(repeated.at, |it| it.confining(repeated.at, |it| it.run_loop(repeated))),
            Stmt::Return(value, _) => {
                value.iter().for_each(|value| self.set_result(value));
                self.leave_function();
            }
            Stmt::ReturnLocal(id, at) => {
                let (object, ty) = (self.address_of_local(*id), self.frame().locals[id.index()].ty);
                if let Some(destination) = self.frame().destination.clone() {
                    self.copy(&destination, &object, self.sema.unknown_node(ty, *at), *at);
                }
                self.leave_function();
            }
            Stmt::Break | Stmt::Continue => {
                let (is_break, left) = (matches!(statement, Stmt::Break), self.depart());
                if let Some(target) =
                    self.frame_mut().targets.iter_mut().rfind(|it| is_break || it.is_loop)
                {
                    if is_break { &mut target.breaks } else { &mut target.continues }.extend(left);
                }
            }
            Stmt::Goto(label) => {
                let left = self.depart().map(|state| (*label, state));
                self.frame_mut().gotos.extend(left);
            }
            Stmt::Asm(asm) => self.run_assembly(asm),
            Stmt::InitializeOnce(..) | Stmt::Case(_) | Stmt::Label(_) => {}
        }
    }

    fn run_if(&mut self, arms: &'p [(Node<'p>, Stmt<'p>)], otherwise: Option<&'p Stmt<'p>>) {
        let mut finished = Vec::new();
        for (test, body) in arms {
            // A guard is passed.
            let wanted = match (leaves(body), otherwise) {
                (true, _) => Some(false),
                (false, None) if arms.len() == 1 => Some(true),
                (false, last) => last.is_some_and(leaves).then_some(true),
            };
            let condition = self.condition(test, wanted);
            let other = self.fork(&condition, test.at);
            self.run(body);
            if other.is_none() {
                return self.join_all(finished);
            }
            finished.push(self.switch_to(other, test.at));
        }
        otherwise.into_iter().for_each(|body| self.run(body));
        self.join_all(finished);
    }

    fn run_switch(&mut self, node: Node<'p>, body: &'p [Stmt<'p>]) {
        let key = self.evaluate(node);
        let (key, mut entries) = (self.number(&key), Vec::new());
        for statement in body {
            if let Stmt::Case(Some(label)) = statement {
                let label = self.evaluate(label);
                let differs =
                    key.compare(Comparison::NotEqual, int_of(node.ty), &self.number(&label));
                entries.push(self.fork(&differs.into(), node.at));
            }
        }
        let (mut unmatched, mut entries) = (Some(self.leave()), entries.into_iter());
        self.frame_mut().targets.push(Target::default());
        for statement in body {
            let Stmt::Case(label) = statement else {
                self.run_sequence(std::slice::from_ref(statement));
                continue;
            };
            if let Some(entry) =
                if label.is_some() { entries.next().flatten() } else { unmatched.take() }
            {
                self.join(entry);
                self.resume(node.at);
            }
        }
        let breaks = self.frame_mut().targets.pop().unwrap_or_default().breaks;
        self.join_all(Vec::from_iter(unmatched));
        self.arrive(breaks);
    }

    fn set_result(&mut self, value: Node<'p>) {
        match self.frame().destination.clone() {
            Some(destination)
                if self.frame().function.is_none()
                    || value.ty.is_aggregate() && !value.is_place() =>
            {
                self.evaluate_into(value, &destination, value.at);
            }
            _ => {
                let result = self.evaluate(value);
                self.set_slot(LocalId(self.frame().locals.len() as u32), result);
            }
        }
    }

    fn leave_function(&mut self) {
        if self.frames.len() == 2 {
            return self.exit();
        }
        let left = self.depart();
        self.frame_mut().returns.extend(left);
    }

    fn allocate(&mut self, id: LocalId) -> Lanes<'p> {
        let address = Lanes::from(
            self.objects.add(Some(&self.frames[self.frames.len() - 1].locals[id.index()])),
        );
        self.set_slot(id, address.clone());
        address
    }

    pub(super) fn address_of_local(&mut self, id: LocalId) -> Lanes<'p> {
        match &self.state.slots[id.index()] {
            Lanes::Unset => self.allocate(id),
            address => address.clone(),
        }
    }

    /// Brings a local into being, and gives its address if it has one.
    pub(super) fn make_local(&mut self, id: LocalId, value: Option<Node<'p>>) -> Lanes<'p> {
        let local = &self.frame().locals[id.index()];
        if !local.ty.is_aggregate() {
            let value = value.map(|node| self.evaluate(node)).unwrap_or_default();
            return self.hold(id, value);
        }
        // Destructors are not run.
        let waits =
            |it| self.summaries.of(self.sema, it, None).effects.contains(Effects::SYNCHRONIZES);
        if destructors(self.sema, local.ty).into_iter().any(waits) {
            self.machine.lose_count();
        }
        let address = self.renewed(id);
        value.into_iter().for_each(|node| self.evaluate_into(node, &address, local.at));
        address
    }

    /// The object that the local had the last time has ended by now.
    fn renewed(&mut self, id: LocalId) -> Lanes<'p> {
        self.end_local(id);
        self.allocate(id)
    }

    /// Gives a scalar local its first value.
    pub(super) fn hold(&mut self, id: LocalId, value: Lanes<'p>) -> Lanes<'p> {
        let local = &self.frame().locals[id.index()];
        if !local.is_in_memory {
            self.set_slot(id, value);
            return Lanes::Unset;
        }
        let address = self.renewed(id);
        self.store(&address, local.ty, value, local.at);
        address
    }

    pub(super) fn end_local(&mut self, id: LocalId) {
        match &self.state.slots[id.index()] {
            Lanes::Unset => return,
            Lanes::Own(object, _) if self.frame().locals[id.index()].is_in_memory => {
                let object = *object;
                self.state.memory.remove(&object);
            }
            _ => {}
        }
        self.set_slot(id, Lanes::Unset);
    }

    /// What has ended need not be joined.
    fn end_locals(&mut self, statements: &[Stmt]) {
        for statement in statements {
            if let (Stmt::Declare(id, _), true) = (statement, self.is_alive()) {
                self.end_local(*id);
            }
        }
    }
}
