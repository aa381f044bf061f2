//! Runs statements.

use std::mem::take;
use std::sync::Arc;

use super::Interpreter;
use super::condition::Test;
use super::state::State;
use crate::cuda::ir::*;
use crate::host::domain::*;

/// A loop or `switch`, with the paths that have left its body early.
#[derive(Default)]
pub struct Target {
    pub is_loop: bool,
    /// How many locals there were at its start.
    pub locals: usize,
    pub broken: Option<State>,
    pub continued: Option<State>,
    /// How many jumps it has taken in.
    pub arrivals: u32,
}

impl Interpreter<'_> {
    pub(super) fn block(&mut self, statements: &[Stmt]) {
        let outer = self.frame().locals.len();
        self.sequence(statements);
        self.unwind(outer, None);
        self.frame_mut().locals.truncate(outer);
    }

    pub(super) fn sequence(&mut self, statements: &[Stmt]) {
        for statement in statements {
            if self.state.is_dead && self.frame().gotos.is_empty() {
                break;
            }
            self.exec(statement);
        }
    }

    /// Ends the locals from `first` on, the last first. `kept` lives on as a result.
    pub(super) fn unwind(&mut self, first: usize, kept: Option<u64>) {
        for index in (first..self.frame().locals.len()).rev() {
            let Local { meaning: Meaning::Object(object), is_owned: true, .. } =
                &self.frame().locals[index]
            else {
                continue;
            };
            let Some(id) = object.value.pointer().map(|pointer| pointer.block.id) else { continue };
            if kept != Some(id)
                && !matches!(object.ty, Ty::Int { .. } | Ty::Float { .. } | Ty::Pointer(_))
            {
                self.destroy(&object.clone());
            }
            let held = self.state.memory.remove(id).filter(|_| self.blocks.lost.contains(&id));
            held.iter().flat_map(|contents| contents.values()).for_each(|value| self.lose(value));
        }
    }

    pub(super) fn exec(&mut self, statement: &Stmt) {
        if let Stmt::Label(label) = statement {
            let waiting = take(&mut self.frame_mut().gotos);
            let (here, elsewhere): (Vec<_>, _) =
                waiting.into_iter().partition(|(name, _)| name == label);
            self.frame_mut().gotos = elsewhere;
            here.into_iter().for_each(|(_, state)| self.merge(state));
        }
        if !self.step() {
            return;
        }
        self.depth += 1;
        let temporaries = self.blocks.temporaries.len();
        match statement {
            Stmt::Expr(expr) => self.discard(expr),
            Stmt::Declare(item) => self.declare(item),
            Stmt::Unpack { names, is_reference, value } => self.unpack(names, *is_reference, value),
            Stmt::Block(statements) => self.block(statements),
            Stmt::If { condition, then, otherwise, sides, is_constexpr } => {
                self.branch(condition, [Some(then), otherwise.as_deref()], sides, *is_constexpr)
            }
            Stmt::Loop(repeated) => self.run_loop(repeated),
            Stmt::Switch { value, cases } => self.switch(value, cases),
            Stmt::Return(value) => self.leave_function(value.as_ref()),
            Stmt::Break => self.jump(false),
            Stmt::Continue => self.jump(true),
            Stmt::Goto(label) => {
                self.history.departures += 1;
                let state = self.state.leave();
                self.frame_mut().gotos.push((label.clone(), state));
            }
            Stmt::Label(_) => {}
            Stmt::Throw => self.die(),
        }
        self.end_temporaries(temporaries);
        self.depth -= 1;
    }

    fn discard(&mut self, expr: &Expr) {
        if let ExprKind::Call(..) = expr.kind {
            self.history.discarded = expr.span;
        }
        self.eval(expr);
    }

    fn jump(&mut self, continues: bool) {
        let Some(index) =
            self.frame().targets.iter().rposition(|target| target.is_loop || !continues)
        else {
            return self.die();
        };
        self.unwind(self.frame().targets[index].locals, None);
        if self.frame().targets[index].is_loop {
            self.check_early_exit(&Value::UNKNOWN);
        }
        let mut target = take(&mut self.frame_mut().targets[index]);
        let waiting = if continues { &mut target.continued } else { &mut target.broken };
        *waiting = self.park(waiting.take());
        target.arrivals += 1;
        self.history.departures += 1;
        self.frame_mut().targets[index] = target;
    }

    pub(super) fn push_target(&mut self, is_loop: bool) {
        let locals = self.frame().locals.len();
        self.frame_mut().targets.push(Target { is_loop, locals, ..Target::default() });
    }

    /// The paths that broke out of it join the one in hand.
    pub(super) fn pop_target(&mut self) {
        let Some(target) = self.frame_mut().targets.pop() else { return };
        self.history.departures -= target.arrivals;
        self.merge(target.broken);
    }

    fn switch(&mut self, value: &Expr, cases: &[(Option<Expr>, Vec<Stmt>)]) {
        self.rejoining(|this| {
            let subject = this.eval(value);
            let mut entries: Vec<Option<State>> = Vec::new();
            for (label, _) in cases {
                let test = label.as_ref().filter(|_| !this.state.is_dead).map(|label| {
                    let label = this.eval(label);
                    this.compare(Op::Equal, subject.clone(), label, value.span)
                });
                entries.push(match test {
                    Some(Test::Known(true)) => Some(this.state.leave()),
                    Some(Test::Split(other)) => Some(std::mem::replace(&mut this.state, *other)),
                    _ => None,
                });
            }
            let mut unmatched = Some(this.state.leave());
            this.push_target(false);
            let outer = this.frame().locals.len();
            for ((label, body), entry) in cases.iter().zip(entries) {
                this.merge(if label.is_some() { entry } else { unmatched.take() });
                this.sequence(body);
            }
            this.unwind(outer, None);
            this.frame_mut().locals.truncate(outer);
            this.merge(unmatched);
            this.pop_target();
        });
    }

    fn declare(&mut self, item: &Item) {
        let head = item.head();
        self.frame_mut().at = head.span;
        let local = match item {
            Item::Function(_) => return,
            Item::Alias(alias) => Local::alias(&head.name, Meaning::Type(self.resolve(&alias.ty))),
            Item::Variable(variable) => self.local_variable(variable),
        };
        self.frame_mut().locals.push(local);
    }

    fn local_variable(&mut self, variable: &Arc<Variable>) -> Local {
        let (head, has) = (&variable.head, |qualifier| variable.head.qualifiers.has(qualifier));
        let object = if has(Qualifier::Shared) {
            self.shared_variable(variable)
        } else if has(Qualifier::Static) || has(Qualifier::Extern) {
            let frame = self.frame();
            let (unit, class, locals) = (frame.unit, frame.class.clone(), frame.locals.clone());
            self.global(variable, unit, class, locals)
        } else {
            let (object, is_owned) = self.define(variable, self.stack());
            self.note_local_array(variable, &object);
            if has(Qualifier::Cleanup) {
                self.lose(&object.value);
            }
            return Local { name: head.name.clone(), meaning: Meaning::Object(object), is_owned };
        };
        Local::alias(&head.name, Meaning::Object(object))
    }

    fn unpack(&mut self, names: &[Name], is_reference: bool, value: &Expr) {
        let whole = self.eval(value);
        // Its destructor is not run, so what it holds counts as handed on.
        if self.adopt(&whole) {
            self.lose(&whole.value);
        }
        let layout = whole.ty.class().cloned().map(|class| self.layout(&class));
        if layout.as_ref().is_none_or(|layout| layout.fields.len() < names.len()) {
            self.unknown_call(None, is_reference.then_some(&whole), &[]);
            self.lose(&whole.value);
        }
        for (index, name) in names.iter().enumerate() {
            let part = layout
                .as_ref()
                .and_then(|layout| Some(self.field(&whole, layout.fields.get(index)?, layout)));
            let local = match part {
                Some(part) if is_reference || whole.form == Form::Temporary => {
                    Local::alias(name, Meaning::Object(part))
                }
                part => self.bind(name, &Type::Auto, part.unwrap_or_else(Typed::unknown)),
            };
            self.frame_mut().locals.push(local);
        }
    }
}
