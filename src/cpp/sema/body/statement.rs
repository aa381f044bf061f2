//! Statements.

use super::initialize::Init;
use super::*;
use crate::cpp::sema::{Extent, TypeKind};
use crate::symbolic::Op;

impl<'p> Builder<'_, 'p> {
    pub(super) fn add_statements(
        &mut self,
        written: &'p [ast::Stmt],
        statements: &mut Vec<Stmt<'p>>,
    ) {
        written.iter().for_each(|statement| self.add_statement(statement, statements));
    }

    /// The statement in a scope of its own.
    fn block(&mut self, written: &'p ast::Stmt) -> Stmt<'p> {
        Stmt::Block(self.scoped(written.at, |builder| {
            let mut statements = Vec::new();
            match &written.kind {
                ast::StmtKind::Block(inner) => builder.add_statements(inner, &mut statements),
                _ => builder.add_statement(written, &mut statements),
            }
            statements
        }))
    }

    fn add_statement(&mut self, written: &'p ast::Stmt, statements: &mut Vec<Stmt<'p>>) {
        let at = written.at;
        let statement = match &written.kind {
            ast::StmtKind::Expr(value) => Stmt::Evaluate(self.discarded(value)),
            ast::StmtKind::Declare(items) => {
                return items.iter().for_each(|item| self.declare(item, statements));
            }
            ast::StmtKind::Block(_) => self.block(written),
            ast::StmtKind::If(arms, otherwise) => {
                self.scoped(at, |it| it.if_chain(arms, otherwise.as_deref()))
            }
            ast::StmtKind::Switch(condition, body) => {
                self.scoped(at, |it| it.switch(condition, body))
            }
            ast::StmtKind::Case(label) => Stmt::Case(label.as_ref().map(|label| {
                let value = self.expression(label);
                self.arithmetic_operand(value)
            })),
            ast::StmtKind::Loop(repeated) => self.scoped(at, |it| it.repetition(repeated, at)),
            ast::StmtKind::RangeFor { variable, range, body } => {
                self.scoped(at, |it| it.range_for(variable, range, body, at))
            }
            ast::StmtKind::Return(value) => self.return_statement(value.as_ref(), at),
            ast::StmtKind::Break => Stmt::Break,
            ast::StmtKind::Continue => Stmt::Continue,
            ast::StmtKind::Goto(label) => Stmt::Goto(*label),
            ast::StmtKind::Label(label) => Stmt::Label(*label),
            ast::StmtKind::Asm(asm) => {
                let outputs = self.expressions(&asm.outputs);
                let inputs = self
                    .expressions(&asm.inputs)
                    .into_iter()
                    .map(|input| self.value(input))
                    .collect();
                Stmt::Asm(Box::new(Asm { text: &asm.text, outputs, inputs, at: self.loc(at) }))
            }
            ast::StmtKind::Offloaded => Stmt::Evaluate(self.unread(at)),
            ast::StmtKind::Unparsed => Stmt::Evaluate(self.unparsed(at)),
        };
        statements.push(statement);
    }

    fn discarded(&mut self, written: &'p ast::Expr) -> Node<'p> {
        let node = self.expression(written);
        self.discard(node)
    }

    /// The test, after whatever it declares.
    fn condition(
        &mut self,
        condition: &'p ast::Condition,
        convert: fn(&mut Self, Node<'p>) -> Node<'p>,
    ) -> Node<'p> {
        let mut setup = Vec::new();
        self.add_statements(&condition.setup, &mut setup);
        let test = self.expression(&condition.test);
        let test = convert(self, test);
        if setup.is_empty() {
            test
        } else {
            self.derived(ExprKind::After(setup, test), test.ty, test)
        }
    }

    /// A branch that can never be taken is not built, for it may not be valid.
    fn if_chain(
        &mut self,
        written: &'p [ast::Arm],
        mut otherwise: Option<&'p ast::Stmt>,
    ) -> Stmt<'p> {
        let mut arms = Vec::new();
        for arm in written {
            let test = self.condition(&arm.condition, Self::truth);
            let known = match test.integer() {
                None if arm.is_constexpr
                    && let Argument::Value(value, _) =
                        self.sema.as_argument(test, &self.locals) =>
                {
                    Some(value)
                }
                known => known,
            };
            match known {
                Some(0) => {}
                Some(_) => {
                    otherwise = Some(&arm.body);
                    break;
                }
                None => arms.push((test, self.block(&arm.body))),
            }
        }
        let otherwise = otherwise.map(|last| self.block(last));
        if arms.is_empty() {
            return otherwise.unwrap_or(Stmt::Block(Vec::new()));
        }
        Stmt::If { arms, otherwise: otherwise.map(Box::new) }
    }

    fn switch(&mut self, condition: &'p ast::Condition, body: &'p ast::Stmt) -> Stmt<'p> {
        let value = self.condition(condition, Self::arithmetic_operand);
        let Stmt::Block(body) = self.block(body) else { unreachable!("it builds a block") };
        Stmt::Switch { value, body }
    }

    fn repetition(&mut self, written: &'p ast::Loop, at: TokenRange) -> Stmt<'p> {
        let (mut statements, counters) = (Vec::new(), self.counters.len());
        if let Some(start) = &written.start {
            self.add_statement(start, &mut statements);
        }
        if written.step.is_some() {
            self.counters.extend(
                statements
                    .iter()
                    .filter_map(|it| if let Stmt::Declare(id, _) = it { Some(*id) } else { None }),
            );
        }
        let outside = self.locals.len();
        let condition =
            written.condition.as_ref().map(|condition| self.condition(condition, Self::truth));
        let body = self.block(&written.body);
        let step = written.step.as_ref().map(|step| self.discarded(step));
        self.counters.truncate(counters);
        let head = written
            .step
            .as_ref()
            .map(|it| it.at)
            .or(written.condition.as_ref().map(|it| it.test.at));
        let at = match head {
            Some(head) if !written.tests_last => TokenRange { start: at.start, end: head.end + 1 },
            _ => TokenRange { start: at.start, end: at.start + 1 },
        };
        statements.push(loops::analysed(
            condition,
            body,
            step,
            written.tests_last,
            outside,
            self.loc(at),
        ));
        Stmt::Block(statements)
    }

    fn range_for(
        &mut self,
        variable: &'p ast::Variable,
        range: &'p ast::Expr,
        body: &'p ast::Stmt,
        whole: TokenRange,
    ) -> Stmt<'p> {
        let (at, mut statements) = (range.at, Vec::new());
        let range = self.expression(range);
        let range = match &range.kind {
            ExprKind::List(all) if let Some((_, first)) = all.first() => {
                let ty = self.sema.make_type(TypeKind::Array(
                    self.sema.decayed(first.ty),
                    Extent::Known(all.len() as u64),
                ));
                self.converted(range, ty)
            }
            _ => range,
        };
        let range = self.held(range, &mut statements);
        let [begin, end] = match range.ty.kind() {
            TypeKind::Array(_, Extent::Known(count)) => {
                let first = self.value(range);
                [
                    first,
                    self.binary(
                        Op::Add,
                        first,
                        self.integer(count.into(), self.sema.basic.long, at),
                        at,
                    ),
                ]
            }
            _ => ["begin", "end"].map(|name| self.call_method(range, name.into(), Vec::new(), at)),
        };
        let [position, end] = [begin, end].map(|start| {
            let ty = self.sema.decayed(start.ty);
            let (id, value) = (self.new_local(None, ty, at), self.converted(start, ty));
            statements.push(Stmt::Declare(id, Some(value)));
            self.local(id, at)
        });
        let outside = self.locals.len();
        let goes_on = self.binary(Op::NotEqual, position, end, at);
        let goes_on = self.truth(goes_on);
        let mut round = Vec::new();
        let element = self.dereference(position, at);
        let (ty, value) = self.typed_from(variable, Init::Copy(element));
        self.define_local(variable, ty, value, None, &mut round);
        round.push(self.block(body));
        let step = self.increment(position, Op::Add, true, at);
        let step = self.discard(step);
        let head = self.loc(TokenRange { start: whole.start, end: at.end + 1 });
        statements.push(loops::analysed(
            Some(goes_on),
            Stmt::Block(round),
            Some(step),
            false,
            outside,
            head,
        ));
        Stmt::Block(statements)
    }

    /// The operand, evaluated once, as a place that may be named again and again.
    pub(super) fn held(&mut self, operand: Node<'p>, statements: &mut Vec<Stmt<'p>>) -> Node<'p> {
        let at = operand.at.range;
        if matches!(operand.kind, ExprKind::Local(_)) {
            return operand;
        }
        if !operand.is_place() {
            let id = self.new_local(None, operand.ty, at);
            statements.push(Stmt::Declare(id, Some(operand)));
            return self.node(ExprKind::Local(id), operand.ty, Category::Place, operand.at);
        }
        let address = self.address_of(self.extended(operand));
        let id = self.new_local(None, address.ty, at);
        statements.push(Stmt::Declare(id, Some(address)));
        let pointer = self.derived(ExprKind::Load(self.local(id, at)), address.ty, operand);
        self.node(ExprKind::Same(pointer), operand.ty, operand.category, operand.at)
    }

    fn return_statement(&mut self, written: Option<&'p ast::Expr>, at: TokenRange) -> Stmt<'p> {
        let loc = self.loc(at);
        let (Some(written), Some((declared, known))) = (written, self.result) else {
            return Stmt::Return(None, loc);
        };
        let value = self.expression(written);
        let value = if known.is_none() && matches!(value.kind, ExprKind::Overloads { .. }) {
            self.function_named(value, None)
        } else {
            value
        };
        let ty = known.unwrap_or_else(|| self.deduce(declared, value));
        self.result = Some((declared, Some(ty)));
        if ty.is_void() {
            return Stmt::Block(vec![Stmt::Evaluate(self.discard(value)), Stmt::Return(None, loc)]);
        }
        let is_own = match &written.kind {
            ast::ExprKind::Name(path) => {
                matches!(self.sema.resolve_path(path, self.scope, Wanted::Anything), Some(Entity::Local(local)) if !local.ty.is_reference() && matches!(local.storage, LocalStorage::Own(_)))
            }
            _ => false,
        };
        let value = match value.kind {
            _ if !is_own || ty.is_reference() || value.ty.class().is_none() => value,
            ExprKind::Local(id) if value.ty.unqualified() == ty.unqualified() => {
                return Stmt::ReturnLocal(id, loc);
            }
            _ => self.moved(value),
        };
        Stmt::Return(self.initialize(ty, Init::Copy(value), written.at), loc)
    }
}
