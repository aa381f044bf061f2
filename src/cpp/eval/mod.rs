//! Runs typed code on what is known of its values, and judges nothing.
//!
//! An integer is a formula of the inputs. Where a condition is not settled, both paths are run and
//! then joined. Calls of the library go to the models, and whatever happens is told to an observer.
//!
//! It assumes that no exception is caught, that no `goto` leads back, and that the host's threads do
//! not meddle with each other. Code that is out of view erases what it can reach, so doubt leads to
//! silence. Work is counted in steps, about one for each expression.

mod arithmetic;
mod block;
mod call;
mod contents;
mod copy;
mod event;
mod expression;
mod loops;
mod memory;
mod objects;
mod products;
mod slots;
mod start;
mod state;
mod statement;
#[cfg(test)]
mod tests;
mod thread;
mod unseen;
mod value;

use rustc_hash::{FxHashMap, FxHashSet};

pub use call::Arguments;
pub use contents::Fill;
pub use event::{Event, Launched, Observer, Sizes, TorchEvent};
pub use loops::Repetition;
pub use start::Start;
pub use thread::Footprint;
pub use value::{BlockId, Int, Pointer, Real, Value};

use super::effort::Effort;
use super::schedule::Nearness;
use super::sema::ir::{Local, LocalId, Node};
use super::sema::{Identity, Instance, Loc, Sema};
use super::summary::Summaries;
use super::survey::Surveys;
use super::syntax::ast::Name;
use crate::model::Site;
use crate::model::host::Call;
use crate::symbolic::{Conditions, Term, Terms};
use slots::Slots;
use state::State;

/// Expressions and statements that may be open at once, which bounds the stack.
const MAX_DEPTH: u32 = 20_000;
/// What a thread needs for that.
pub const STACK_BYTES: usize = 512 << 20;
/// No tensor or container has more elements.
pub const MAX_EXTENT: i128 = 1 << 40;

/// Does what a function of the library does. `None` if it has no model.
pub type Models = for<'s, 'p> fn(&mut Evaluator<'s, 'p>, &Invocation<'_, 'p>) -> Option<Value<'p>>;

pub struct Invocation<'i, 'p> {
    pub name: &'i str,
    pub arguments: &'i [(Value<'p>, Node<'p>)],
    pub node: Node<'p>,
    /// Nothing looks at its result.
    pub is_discarded: bool,
}

/// What outlives one run, and is shared by those of one file.
#[derive(Clone, Copy)]
pub struct Context<'s, 'p> {
    pub sema: &'s Sema<'p>,
    pub summaries: &'s Summaries,
    pub surveys: &'s Surveys,
    pub effort: &'s Effort<'s>,
    pub models: Models,
    pub nearness: &'s dyn Fn(&'p Instance<'p>) -> Nearness,
}

/// A function that is running.
pub struct Frame<'p> {
    pub function: Option<&'p Instance<'p>>,
    pub arguments: Arguments<'p>,
    /// The call or statement in hand.
    pub at: Loc<'p>,
    pub is_library: bool,
    /// Those that held when it was called.
    pub conditions: Conditions,
    locals: &'p [Local<'p>],
    this: Value<'p>,
    /// Where its result is made, if that is a class.
    destination: Option<Value<'p>>,
    is_initializer: bool,
    is_result_discarded: bool,
    /// Its slots, while it waits for a call.
    slots: Slots<'p>,
    live: Vec<objects::Live>,
    targets: Vec<statement::Target<'p>>,
    gotos: Vec<(Name, State<'p>)>,
    returns: Vec<State<'p>>,
}

impl<'p> Frame<'p> {
    fn new(locals: &'p [Local<'p>], at: Loc<'p>, state: &State<'p>) -> Self {
        Self {
            function: None,
            arguments: Vec::new(),
            at,
            is_library: false,
            conditions: state.conditions.clone(),
            locals,
            this: Value::Unset,
            destination: None,
            is_initializer: false,
            is_result_discarded: false,
            slots: Slots::default(),
            live: Vec::new(),
            targets: Vec::new(),
            gotos: Vec::new(),
            returns: Vec::new(),
        }
    }

    fn result_slot(&self) -> LocalId {
        LocalId(self.locals.len() as u32)
    }
}

/// The step at which the work in hand is given up.
#[derive(Clone, Copy)]
struct Deadlines {
    /// Unless it turns out to lead to CUDA.
    quiet: u64,
    hard: u64,
}

pub struct Evaluator<'s, 'p> {
    pub sema: &'s Sema<'p>,
    pub summaries: &'s Summaries,
    pub surveys: &'s Surveys,
    pub effort: &'s Effort<'s>,
    pub terms: Terms,
    pub state: State<'p>,
    /// Never empty.
    pub frames: Vec<Frame<'p>>,
    /// `Some` in device code.
    pub thread: Option<thread::Thread>,
    pub repetition: Repetition<'p>,
    /// For the models: the kernels that each place has launched, as far as they were run.
    pub launched: FxHashMap<Identity, Vec<Identity>>,
    /// What each of those runs was certain to touch, by the position of the argument that leads there.
    pub footprints: FxHashMap<Identity, Vec<(usize, Footprint)>>,
    /// The program is run without arguments or environment.
    pub has_no_arguments: bool,
    models: Models,
    nearness: &'s dyn Fn(&'p Instance<'p>) -> Nearness,
    observer: Option<&'s mut dyn Observer<'p>>,

    blocks: block::Blocks<'p>,
    /// The global variables that are not constant.
    variables: Vec<BlockId>,
    /// Code out of view has run, so they no longer have their first values.
    are_globals_stale: bool,
    opaques: FxHashMap<u64, Term>,
    named_by_variable: FxHashSet<Term>,
    open_calls: FxHashMap<Identity, u32>,

    /// What the place of the innermost `Update` held.
    current: Value<'p>,
    /// The call that stands as a statement, and the last such that was out of view.
    discarded: Option<Node<'p>>,
    last_unseen: Option<Node<'p>>,
    /// Paths that have left the statements around them and not arrived anywhere.
    departures: u32,
    /// Counts the calls of CUDA.
    activity: u32,
    steps: u64,
    deadlines: Deadlines,
    depth: u32,
}

impl<'p> Evaluator<'_, 'p> {
    pub fn frame(&self) -> &Frame<'p> {
        &self.frames[self.frames.len() - 1]
    }

    fn frame_mut(&mut self) -> &mut Frame<'p> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    pub fn may_reach_cuda(&self, function: &'p Instance<'p>) -> bool {
        (self.nearness)(function) != Nearness::Apart
    }

    pub fn is_out_of_steps(&self) -> bool {
        self.steps > self.deadlines.quiet.min(self.deadlines.hard)
    }

    /// Spends one step, and says whether the path goes on.
    fn step(&mut self) -> bool {
        self.steps = if self.depth > MAX_DEPTH {
            self.steps.max(self.deadlines.hard) + 1
        } else {
            self.steps + 1
        };
        self.state.is_dead |= self.is_out_of_steps();
        !self.state.is_dead
    }

    /// The code in hand has to do with CUDA, and so is worth its steps.
    pub fn note_activity(&mut self) {
        self.activity += 1;
        self.deadlines.quiet = u64::MAX;
    }

    pub fn emit(&mut self, event: Event<'_, 'p>) {
        if !self.state.is_dead {
            self.tell_observer(event);
        }
    }

    /// Even on a path that has ended.
    fn tell_observer(&mut self, event: Event<'_, 'p>) {
        if let Some(observer) = self.observer.take() {
            observer.observe(&event, self);
            self.observer = Some(observer);
        }
    }

    /// The frames of the user's own code, innermost first.
    pub fn own_frames(&self) -> impl Iterator<Item = &Frame<'p>> {
        self.frames.iter().rev().filter(|frame| !frame.is_library)
    }

    /// The place, or for one in the library the user's call that led there.
    pub fn users_code(&self, at: Loc<'p>) -> Loc<'p> {
        if at.is_library() { self.own_frames().next().map_or(at, |frame| frame.at) } else { at }
    }

    /// The expression on one line, if it is the user's own and short enough to quote.
    pub fn quote(&self, node: Node<'p>) -> Option<std::sync::Arc<str>> {
        if node.at.is_library() { None } else { node.at.quote() }
    }

    pub fn site(&self, at: Loc<'p>) -> Site {
        let function = self.own_frames().find_map(|frame| frame.function);
        Site {
            function: function.map_or("", |it| it.name().as_str()).into(),
            location: self.users_code(at).location(),
        }
    }

    /// The step that the user's code is making, under this name.
    pub fn call_named(&self, name: &str, at: Loc<'p>) -> Call {
        let caller = self.own_frames().filter(|frame| frame.function.is_some()).nth(1);
        Call {
            caller: caller.map(|frame| frame.at.location()),
            ..Call::new(name, self.users_code(at).location())
        }
    }

    /// Every value that the running functions and the global variables hold.
    pub fn roots(&self) -> Vec<Value<'p>> {
        let waiting = self.frames.iter().flat_map(|frame| {
            let arguments = frame.arguments.iter().filter(|it| it.1.is_place()).map(|it| &it.0);
            frame.slots.iter().chain([&frame.this]).chain(&frame.destination).chain(arguments)
        });
        let globals = self
            .blocks
            .globals
            .values()
            .flat_map(|id| [Some(*id), self.block(*id).on_device])
            .flatten();
        waiting.chain(self.state.slots.iter()).cloned().chain(globals.map(Value::from)).collect()
    }
}
