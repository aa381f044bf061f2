//! Runs source on what is known of its values.
//!
//! Where a condition is unknown both paths are run and then joined, and only what holds on both is
//! kept. Code that is not understood erases what it could reach, so doubt leads to silence.

mod access;
mod api;
mod builtins;
mod call;
mod closure;
mod condition;
mod construction;
mod copies;
mod device;
mod dispatch;
mod entry;
mod expression;
mod kernel_access;
mod launch;
mod layout;
mod leaks;
mod loops;
mod math;
mod methods;
mod names;
mod objects;
mod operators;
mod overload;
mod probe;
mod state;
mod statement;
mod survey;
mod types;
mod unknown;
mod witness;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use entry::{Findings, Start, run, survey_kernel};

use super::domain::*;
use super::program::Program;
use crate::cuda::ir::{Function, Head, Name, Text};
use crate::model::host::{Call, Fault, FaultKind};
use crate::model::{Label, Site};
use crate::preprocess::Expanded;
use crate::source::{Location, Span};
use state::State;

/// Expressions and statements that may be open at once, which bounds the stack.
const MAX_DEPTH: u32 = 12_000;
/// What a thread needs for that.
pub const STACK_BYTES: usize = 256 << 20;

/// A function being run, or a declaration whose names are being resolved.
struct Frame {
    source: Arc<Expanded>,
    unit: usize,
    scope: Vec<Name>,
    class: Option<Rc<Class>>,
    this: Option<Value>,
    locals: Vec<Local>,
    function: Option<Arc<Function>>,
    /// The call or statement in hand.
    at: Span,
    /// The paths that have returned, joined, with their result.
    exit: Option<(State, Typed)>,
    /// Where a result of class type is built.
    result_slot: Option<Typed>,
    targets: Vec<statement::Target>,
    gotos: Vec<(Name, State)>,
    /// How many conditions were open when it was called.
    guards: usize,
}

impl Frame {
    fn new(head: &Head, unit: usize, class: Option<Rc<Class>>, locals: Vec<Local>) -> Self {
        Self {
            source: head.source.clone(),
            unit,
            scope: head.scope.clone(),
            class,
            this: None,
            locals,
            function: None,
            at: head.span,
            exit: None,
            result_slot: None,
            targets: Vec::new(),
            gotos: Vec::new(),
            guards: 0,
        }
    }
}

/// What is known of blocks on every path alike.
#[derive(Default)]
struct Blocks {
    count: u64,
    /// Those that a pointer out of sight may lead to.
    lost: FxHashSet<u64>,
    /// Those of unknown origin that host code has written to.
    foreign: FxHashSet<u64>,
    /// What global variables hold until they are written.
    initial: FxHashMap<u64, Rc<Contents>>,
    /// By the address of the declaration, the class that it belongs to, and template arguments.
    globals: FxHashMap<(usize, usize, String), Typed>,
    undeclared: FxHashMap<Name, Typed>,
    /// The global variables that are not constant.
    mutable: Vec<u64>,
    /// Unseen code has run, so global variables no longer have their first values.
    are_globals_stale: bool,
    /// The device's copy of each `__device__` variable, by the id of the host's.
    on_device: FxHashMap<u64, Ptr>,
    texts: FxHashMap<u64, Arc<Text>>,
    /// The class that each object was made as, for virtual calls.
    classes: FxHashMap<u64, Rc<Class>>,
    /// The blocks in which an object of a derived class was made, at any offset.
    derived: FxHashSet<u64>,
    /// How pointers to each block of the device heap reached the host.
    routes: FxHashMap<u64, Vec<Label>>,
    temporaries: Vec<objects::Temporary>,
}

struct Interpreter<'a> {
    program: &'a Program<'a>,
    findings: &'a mut Findings,
    start: Start,
    state: State,
    /// Never empty.
    frames: Vec<Frame>,
    terms: Terms,
    blocks: Blocks,
    types: types::Table,
    /// `Some` in device code.
    device: Option<Box<device::Run>>,
    history: entry::History,
    /// Steps left for the work in hand. Below zero, every path ends.
    fuel: i64,
    depth: u32,
    /// Above zero, code is run only for its type.
    muted: u32,
    /// Above zero, code is run that the program may never reach in this state.
    speculating: u32,
    repetition: loops::Repetition,
    /// For each open `if` whose condition is not understood, the text of the side not being run.
    other_sides: Vec<(Arc<Expanded>, Span)>,
}

impl Interpreter<'_> {
    fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    fn frame_mut(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    fn within<T>(&mut self, frame: Frame, work: impl FnOnce(&mut Self) -> T) -> T {
        self.frames.push(frame);
        let result = work(self);
        self.frames.pop();
        result
    }

    /// Spends one step, and says whether the path goes on.
    fn step(&mut self) -> bool {
        self.fuel = if self.depth > MAX_DEPTH { -1 } else { self.fuel - 1 };
        self.state.is_dead |= self.fuel < 0;
        !self.state.is_dead
    }

    /// Runs `work` on at most `steps`. If they do not suffice, the state is put back.
    /// If they were all that was left, the work around it runs out too.
    fn bounded<T>(&mut self, steps: i64, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let (before, granted) = (self.state.clone(), steps.min(self.fuel));
        let reserve = self.fuel - granted;
        self.fuel = granted;
        let result = work(self);
        let left = self.fuel;
        self.fuel = reserve + left.max(-i64::from(reserve == 0));
        if left < 0 {
            self.state = before;
        }
        (left >= 0).then_some(result)
    }

    /// Runs `work` and undoes its effects.
    fn aside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.state.clone();
        let result = work(self);
        self.state = before;
        result
    }

    fn in_library(&self) -> bool {
        self.frame().unit == self.program.library()
    }

    /// The frames of the user's own code, innermost first.
    fn own_frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter().rev().filter(|frame| frame.unit != self.program.library())
    }

    /// In the library, that is where the user's code called it.
    fn locate(&self, span: Span) -> Location {
        match self.own_frames().next().filter(|_| self.in_library()) {
            Some(caller) => caller.source.locate(caller.at),
            None => self.frame().source.locate(span),
        }
    }

    /// The expression on one line, if it is the user's own and short enough to quote.
    fn written(&self, span: Span) -> Option<Arc<str>> {
        quoted(&self.frame().source, span).filter(|_| !self.in_library())
    }

    fn site(&self, span: Span) -> Site {
        let function = self.own_frames().find_map(|frame| frame.function.as_ref());
        let function =
            function.map_or_else(|| "".into(), |function| function.head.name.text.clone());
        Site { function, location: self.locate(span) }
    }

    fn call_named(&self, name: &str, span: Span) -> Call {
        let caller = self.own_frames().filter(|frame| frame.function.is_some()).nth(1);
        Call {
            caller: caller.map(|frame| frame.source.locate(frame.at)),
            ..Call::new(name, self.locate(span))
        }
    }

    fn report(&mut self, fault: impl Into<Option<Fault>>) {
        let Some(mut fault) = fault.into().filter(|_| self.muted == 0 && !self.state.is_dead)
        else {
            return;
        };
        if self.is_provided_for(&fault.kind) {
            return;
        }
        fault.is_certain &= self.speculating == 0;
        if let FaultKind::HeapAccess(pointer) = &fault.kind {
            fault.is_certain &= !self.history.doubtful.contains(&pointer.block.id);
        }
        self.findings.add_fault(fault, self.start);
    }

    fn joiner(&mut self) -> Joiner<'_> {
        Joiner {
            terms: &mut self.terms,
            lost: &mut self.blocks.lost,
            condition: None,
            varies: false,
            widens: false,
        }
    }
}

fn quoted(source: &Expanded, span: Span) -> Option<Arc<str>> {
    let expanded = source.text.get(span.range()).filter(|text| !text.is_empty())?;
    // Inside a macro's body, what stands in the file is the whole call of the macro.
    let is_whole_call = |text: &&str| text.contains('(') && text.len() > expanded.len() + 8;
    let text = Some(source.written(span)).filter(|text| !is_whole_call(text)).unwrap_or(expanded);
    (text.len() <= 80).then(|| text.split_whitespace().collect::<Vec<_>>().join(" ").into())
}
