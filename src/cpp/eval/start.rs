//! Starts a run: of a function with unknown arguments, or of a constant expression.

use rustc_hash::{FxHashMap, FxHashSet};

use super::call::{Arguments, Site};
use super::state::State;
use super::{Context, Deadlines, Evaluator, Frame, Observer, Repetition, Value};
use crate::cpp::sema::ir::{Local, Node};
use crate::cpp::sema::{Global, Instance, Loc};
use crate::cpp::syntax::ast::FunctionKind;
use crate::host::Machine;
use crate::symbolic::{Range, Source, Terms};

/// Steps of host code from one start, and for one constant.
const RUN_STEPS: u64 = 2_000_000;
const CONSTANT_STEPS: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Main,
    /// `main` with an `argc` of 1, which makes the program's defaults concrete.
    MainWithoutArguments,
    /// Any other function, at any moment of the program.
    Function,
}

impl<'p> Repetition<'p> {
    pub const ONCE: Self = Self { innermost: None, further: Some(0), is_speculative: false };
}

impl<'s, 'p> Evaluator<'s, 'p> {
    pub fn new(
        context: Context<'s, 'p>,
        machine: Machine,
        observer: Option<&'s mut dyn Observer<'p>>,
        at: Loc<'p>,
    ) -> Self {
        let state = State::new(machine);
        Self {
            sema: context.sema,
            summaries: context.summaries,
            surveys: context.surveys,
            effort: context.effort,
            terms: Terms::default(),
            frames: vec![Frame::new(&[], at, &state)],
            state,
            thread: None,
            repetition: Repetition::ONCE,
            launched: FxHashMap::default(),
            footprints: FxHashMap::default(),
            has_no_arguments: false,
            models: context.models,
            nearness: context.nearness,
            observer,
            blocks: super::block::Blocks::default(),
            variables: Vec::new(),
            are_globals_stale: false,
            opaques: FxHashMap::default(),
            named_by_variable: FxHashSet::default(),
            open_calls: FxHashMap::default(),
            current: Value::Unset,
            discarded: None,
            last_unseen: None,
            departures: 0,
            activity: 0,
            steps: 0,
            deadlines: Deadlines { quiet: u64::MAX, hard: RUN_STEPS },
            depth: 0,
        }
    }

    /// `globals` are made first. Says whether the steps sufficed.
    pub fn run_entry(
        &mut self,
        function: &'p Instance<'p>,
        start: Start,
        globals: &[&'p Global<'p>],
    ) -> bool {
        (self.are_globals_stale, self.has_no_arguments) =
            (start == Start::Function, start == Start::MainWithoutArguments);
        globals.iter().for_each(|global| _ = self.global(global));
        let mut arguments = self.inputs_for(function);
        if let (Some(count), Start::Main | Start::MainWithoutArguments) =
            (arguments.first_mut(), start)
        {
            let most = if start == Start::Main { i32::MAX } else { 1 };
            count.0 = self.terms.symbol(Source::Unknown, Range::between(1, most.into())).into();
        }
        let object =
            function.overload.is_method().then(|| Value::from(self.foreign_block(Source::Input)));
        let result = self.sema.result(function);
        let destination = match function.kind() {
            FunctionKind::Constructor => object.clone(),
            _ => result.is_aggregate().then(|| self.foreign_block(Source::Unknown).into()),
        };
        let Some(body) = self.sema.body(function) else { return true };
        self.frame_mut().arguments.clone_from(&arguments);
        let site = Site { object, arguments, destination, at: self.frame().at, node: None };
        self.run_function(function, body, site);
        !self.is_out_of_steps()
    }

    /// Arguments that the function's caller is free to choose.
    pub fn inputs_for(&mut self, function: &'p Instance<'p>) -> Arguments<'p> {
        let Some(body) = self.sema.body(function) else { return Vec::new() };
        let each = body.parameters.iter().map(|id| {
            let local = &body.locals[id.index()];
            let value = self.symbol(Source::Input, local.ty);
            if let (Some(term), Some(name)) = (value.term(), local.name) {
                self.terms.set_name(term, name.as_str().into());
                self.named_by_variable.insert(term);
            }
            (value, self.sema.unknown_node(local.ty, local.at))
        });
        each.collect()
    }

    /// The value of an expression whose temporaries are among these locals.
    pub fn constant_value(
        context: Context<'s, 'p>,
        node: Node<'p>,
        locals: &[Local<'p>],
    ) -> Option<i128> {
        let mut evaluator = Self::new(context, Machine::new(), None, node.at);
        evaluator.deadlines.hard = CONSTANT_STEPS;
        evaluator.are_globals_stale = true;
        // The body that holds it is still being built, so it is not known which need no memory.
        let locals = context.sema.in_memory(node, locals);
        let mut value = Value::Unset;
        evaluator
            .within(Frame::new(locals, node.at, &evaluator.state), |it| value = it.evaluate(node));
        evaluator.terms.exact(value.term()?).filter(|_| !evaluator.state.is_dead)
    }
}
