//! Statements.

use super::state::State;
use super::{Evaluator, Event, Value};
use crate::cpp::sema::ir::{ExprKind, LocalId, Node, Stmt};
use crate::symbolic::{Op, Term};

/// A later case of a `switch` knows its own label, and not that the value missed all before it.
const CHAINED_CASES: usize = 64;

/// A loop or `switch` that is open, with the paths that have jumped out of it or on in it.
pub struct Target<'p> {
    pub is_loop: bool,
    /// How many locals were in scope outside it.
    pub live: usize,
    pub breaks: Vec<State<'p>>,
    pub continues: Vec<State<'p>>,
}

/// The call at the start of `f(x)` or `f(x) << "text"`.
fn leading_call<'p>(node: Node<'p>) -> Node<'p> {
    match node.kind {
        ExprKind::Binary(Op::Shl, first, _)
        | ExprKind::Sequence(first, _)
        | ExprKind::Temporary { value: first, .. } => leading_call(first),
        _ => node,
    }
}

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn run_sequence(&mut self, statements: &'p [Stmt<'p>]) {
        for statement in statements {
            if let Stmt::Label(label) = statement {
                let arrived: Vec<_> = self
                    .frame_mut()
                    .gotos
                    .extract_if(.., |it| it.0 == *label)
                    .map(|it| it.1)
                    .collect();
                self.arrive(arrived);
            } else if !self.state.is_dead {
                self.run(statement);
            }
        }
    }

    /// Paths that had left come back.
    pub(super) fn arrive(&mut self, paths: Vec<State<'p>>) {
        self.departures -= paths.len() as u32;
        self.join_all(paths);
    }

    fn depart(&mut self) -> Option<State<'p>> {
        if self.state.is_dead {
            return None;
        }
        self.departures += 1;
        Some(self.leave())
    }

    pub(super) fn full_expression<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let live = self.frame().live.len();
        let result = work(self);
        self.end_temporaries(live);
        result
    }

    pub(super) fn scoped(&mut self, work: impl FnOnce(&mut Self)) {
        let live = self.frame().live.len();
        work(self);
        self.unwind(live, None);
        self.frame_mut().live.truncate(live);
    }

    pub(super) fn run(&mut self, statement: &'p Stmt<'p>) {
        if !self.step() {
            return;
        }
        self.depth += 1;
        match statement {
            Stmt::Evaluate(node) => {
                self.discarded = Some(leading_call(node));
                self.full_expression(|it| it.evaluate(node));
            }
            Stmt::Declare(id, value) => {
                _ = self.full_expression(|it| it.make_local(*id, *value, false))
            }
            Stmt::Initialize { place, value } => self.full_expression(|it| {
                let address = it.evaluate(place);
                it.evaluate_into(value, &address);
            }),
            Stmt::InitializeOnce(global, value) => {
                self.full_expression(|it| it.initialize_once(global, value))
            }
            Stmt::Block(statements) => self.scoped(|it| it.run_sequence(statements)),
            Stmt::If { arms, otherwise } => {
                self.rejoining(|it| it.scoped(|it| it.run_if(arms, otherwise.as_deref())))
            }
            Stmt::Switch { value, body } => {
                self.rejoining(|it| it.scoped(|it| it.run_switch(value, body)))
            }
            Stmt::Loop(repeated) => self.rejoining(|it| it.run_loop(repeated)),
            Stmt::Return(value, at) => {
                self.frame_mut().at = *at;
                value.iter().for_each(|value| self.full_expression(|it| it.set_result(value)));
                self.leave_function(None);
            }
            Stmt::ReturnLocal(id, at) => {
                self.frame_mut().at = *at;
                let (object, ty) = (self.address_of_local(*id), self.frame().locals[id.index()].ty);
                if let Some(destination) = self.frame().destination.clone() {
                    self.copy(&destination, &object, Some(self.sema.size_of(ty).bytes));
                }
                self.leave_function(Some(*id));
            }
            Stmt::Break | Stmt::Continue => self.jump(matches!(statement, Stmt::Break)),
            Stmt::Goto(label) => {
                let left = self.depart().map(|state| (*label, state));
                self.frame_mut().gotos.extend(left);
            }
            Stmt::Case(_) | Stmt::Label(_) => {}
            Stmt::Asm(asm) if asm.text.trim() == "trap;" => {
                self.emit(Event::Trap);
                self.stop();
            }
            Stmt::Asm(asm) => self.full_expression(|it| {
                for input in &asm.inputs {
                    let value = it.evaluate(input);
                    it.forget_pointee(&value, input);
                }
                for output in &asm.outputs {
                    let (address, value) = (
                        it.register(output).is_none().then(|| it.evaluate(output)),
                        it.unknown(output.ty),
                    );
                    it.write_place(output, address.as_ref(), value);
                }
            }),
        }
        self.depth -= 1;
    }

    fn run_if(&mut self, arms: &'p [(Node<'p>, Stmt<'p>)], otherwise: Option<&'p Stmt<'p>>) {
        let mut finished = Vec::new();
        for (test, body) in arms {
            let condition = self.full_expression(|it| it.test(test));
            match self.decide(condition) {
                _ if self.state.is_dead => break,
                Some(false) => {}
                Some(true) => {
                    self.run(body);
                    return self.join_all(finished);
                }
                None => {
                    let other = self.fork(condition);
                    self.run_guarded(body, condition);
                    finished.push(std::mem::replace(&mut self.state, other));
                }
            }
        }
        otherwise.into_iter().for_each(|body| self.run(body));
        self.join_all(finished);
    }

    /// As in `if (n > 64) fail();`, code out of view that ends a branch may never return.
    fn run_guarded(&mut self, body: &'p Stmt<'p>, condition: Term) {
        self.last_unseen = None;
        self.run(body);
        let mut last = body;
        while let Stmt::Block(inner) = last
            && let Some(statement) = inner.last()
        {
            last = statement;
        }
        if matches!((last, self.last_unseen), (Stmt::Evaluate(node), Some(unseen)) if std::ptr::eq(leading_call(node), unseen))
            && !self.state.is_dead
        {
            self.terms.withdraw_inputs(condition);
        }
    }

    fn run_switch(&mut self, value: Node<'p>, body: &'p [Stmt<'p>]) {
        let value = self.full_expression(|it| it.evaluate(value));
        let value = self.number(&value);
        let mut entries: Vec<Option<State>> = Vec::new();
        let mut past_first_cases = None;
        for statement in body {
            let Stmt::Case(label) = statement else { continue };
            if entries.len() == CHAINED_CASES {
                past_first_cases = Some(self.state.conditions.clone());
            }
            let mut entry = label
                .filter(|_| !self.state.is_dead)
                .and_then(|label| self.enter_case(value, label));
            if let (Some(state), Some(shorter)) = (&mut entry, &past_first_cases)
                && state.conditions.len() > shorter.len() + 1
                && let Some(is_label) = { state.conditions.iter().next() }
            {
                state.conditions = shorter.clone();
                state.conditions.assume(&mut self.terms, is_label);
            }
            entries.push(entry);
        }
        let mut unmatched = Some(self.leave());
        let live = self.frame().live.len();
        self.frame_mut().targets.push(Target {
            is_loop: false,
            live,
            breaks: Vec::new(),
            continues: Vec::new(),
        });
        let mut entries = entries.into_iter();
        for statement in body {
            match statement {
                Stmt::Case(label) => {
                    let matched = entries.next().flatten();
                    if let Some(entry) = if label.is_some() { matched } else { unmatched.take() } {
                        self.join(entry);
                    }
                }
                _ => self.run_sequence(std::slice::from_ref(statement)),
            }
        }
        self.unwind(live, None);
        self.frame_mut().live.truncate(live);
        let breaks = self.frame_mut().targets.pop().map(|target| target.breaks).unwrap_or_default();
        self.join_all(Vec::from_iter(unmatched));
        self.arrive(breaks);
    }

    /// Goes on where the value is not the label's, and gives the state in which it is.
    fn enter_case(&mut self, value: Term, label: Node<'p>) -> Option<State<'p>> {
        let label = self.evaluate(label);
        let label = self.number(&label);
        let differs = self.terms.apply(Op::NotEqual, value, label);
        match self.decide(differs) {
            Some(true) => None,
            Some(false) => Some(self.leave()),
            None => Some(self.fork(differs)),
        }
    }

    fn jump(&mut self, is_break: bool) {
        let Some(position) =
            self.frame().targets.iter().rposition(|target| is_break || target.is_loop)
        else {
            return;
        };
        self.unwind(self.frame().targets[position].live, None);
        if self.frame().targets[position].is_loop {
            self.emit(Event::Jump { result: &Value::Unset });
        }
        let left = self.depart();
        let target = &mut self.frame_mut().targets[position];
        if is_break { &mut target.breaks } else { &mut target.continues }.extend(left);
    }

    fn set_result(&mut self, value: Node<'p>) {
        match self.frame().destination.clone() {
            Some(destination)
                if self.frame().is_initializer || value.ty.is_aggregate() && !value.is_place() =>
            {
                self.evaluate_into(value, &destination)
            }
            _ => {
                // Its status goes to the caller, who may drop it.
                if self.frame().is_result_discarded {
                    self.discarded = Some(leading_call(value));
                }
                let result = self.evaluate(value);
                self.set_slot(self.frame().result_slot(), result);
            }
        }
    }

    pub(super) fn leave_function(&mut self, spared: Option<LocalId>) {
        self.emit(Event::Leave);
        self.unwind(0, spared);
        let result = self.state.slots[self.frame().result_slot().index()].clone();
        self.emit(Event::Jump { result: &result });
        let left = self.depart();
        self.frame_mut().returns.extend(left);
    }
}
