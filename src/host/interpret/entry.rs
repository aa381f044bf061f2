//! Starts a run of the interpreter, and collects what it finds.

use std::mem::discriminant;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::leaks::Allocated;
use super::loops::Repetition;
use super::operators::Overflow;
use super::overload::Instance;
use super::state::State;
use super::survey::Survey;
use super::{Blocks, Frame, Interpreter};
use crate::cuda::ir::{Function, Head, Item, Name, Segment};
use crate::host::domain::*;
use crate::host::machine::{Attribute, Machine};
use crate::host::program::Program;
use crate::model::host::{Fault, LaunchSite};
use crate::model::{DivergentBarrier, Launch};
use crate::preprocess::Expanded;
use crate::source::{Location, Span};

/// Steps of host code for one start, and of device code beside that.
const HOST_STEPS: i64 = 1_000_000;
pub const DEVICE_STEPS: i64 = 3_000_000;
/// Different launches that are kept of one kernel at one place.
const MAX_LAUNCHES_PER_SITE: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Main,
    /// `main` with an `argc` of 1, which makes the program's defaults concrete.
    MainWithoutArguments,
    /// Any other function, at any moment of the program.
    Function,
}

/// What the runs from one unit have found.
#[derive(Default)]
pub struct Findings {
    pub faults: Vec<Fault>,
    pub launches: Vec<LaunchSite>,
    /// By the address of the function and the instance's name.
    pub surveys: FxHashMap<(usize, String), Arc<Survey>>,
    /// The kernels that were run with a launch's own sizes, and the barriers that diverged then.
    pub divergent: FxHashMap<Arc<str>, Vec<DivergentBarrier>>,
    /// The addresses of the functions that were run.
    pub visited: FxHashSet<usize>,
    /// Functions that took too many steps.
    pub given_up: Vec<(Name, Location)>,
    /// Whether `main` tested how many arguments it has.
    pub reads_arguments: bool,
    known_faults: FxHashMap<Location, Vec<usize>>,
    known_launches: FxHashMap<(Option<Location>, Arc<str>), Vec<usize>>,
}

const WITHOUT_ARGUMENTS: &str = "when it is run without arguments";

impl Findings {
    pub fn visit(&mut self, function: &Arc<Function>) {
        self.visited.insert(Arc::as_ptr(function) as usize);
    }

    pub fn give_up(&mut self, head: &Head) {
        let entry = (head.name.clone(), head.source.locate(head.span));
        if !self.given_up.contains(&entry) {
            self.given_up.push(entry);
        }
    }

    /// Of one kind of fault at one place, the first is kept unless a later one is surer.
    pub fn add_fault(&mut self, mut fault: Fault, start: Start) {
        if start == Start::MainWithoutArguments {
            fault.witness.get_or_insert(WITHOUT_ARGUMENTS.into());
        }
        let sureness = |fault: &Fault| fault.is_certain && fault.witness.is_none();
        let here = self.known_faults.entry(fault.call.location.clone()).or_default();
        match here
            .iter()
            .find(|index| discriminant(&self.faults[**index].kind) == discriminant(&fault.kind))
        {
            Some(&index) if sureness(&fault) && !sureness(&self.faults[index]) => {
                self.faults[index] = fault
            }
            Some(_) => {}
            None => {
                here.push(self.faults.len());
                self.faults.push(fault);
            }
        }
    }

    pub fn add_launch(&mut self, mut site: LaunchSite, start: Start) {
        let here = self
            .known_launches
            .entry((site.launch.location.clone(), site.kernel.name.clone()))
            .or_default();
        if here.len() < MAX_LAUNCHES_PER_SITE
            && !here.iter().any(|index| self.launches[*index].launch == site.launch)
        {
            if start == Start::MainWithoutArguments {
                site.launch.witness.get_or_insert(WITHOUT_ARGUMENTS.into());
            }
            here.push(self.launches.len());
            self.launches.push(site);
        }
    }
}

/// What one run has met, on whichever path.
#[derive(Default)]
pub struct History {
    forks: u32,
    /// Paths that have left the statements around them and not yet arrived; `returns` of them.
    pub departures: u32,
    pub returns: u32,
    /// CUDA calls, launches and uses of the device heap.
    pub calls: u32,
    pub device_steps: i64,
    /// `argc`.
    pub argument_count: Option<Term>,
    pub overflows: Vec<Overflow>,
    pub allocations: Vec<Allocated>,
    /// Where allocations were made that were then lost.
    pub leaked: FxHashSet<Location>,
    /// The sizes of blocks that depend on inputs.
    pub sizes: FxHashMap<u64, Int>,
    /// The expression that last set each size of a launch, by block and offset.
    pub definitions: FxHashMap<(u64, i128), (Arc<Expanded>, Span)>,
    /// Those that a launch has used, by the address of their source and their span.
    pub formulas: FxHashMap<(usize, Span), super::launch::Formula>,
    /// Inputs that unseen code has looked at.
    pub vetted: FxHashSet<Term>,
    /// Blocks of the device heap that a pointer only may lead to.
    pub doubtful: FxHashSet<u64>,
    /// Objects that were passed as rvalues.
    pub forwarded: FxHashSet<u64>,
    /// The different launches that were run at each place.
    pub launched: FxHashMap<(Location, Arc<str>), Vec<Launch>>,
    /// Calls and launches whose errors nothing has collected yet.
    pub ignored: Vec<Fault>,
    /// The last CUDA call, the last call that stood as a statement, and the last result returned.
    pub last_call: Span,
    pub discarded: Span,
    pub tail_call: Option<Span>,
}

impl History {
    pub fn next_fork(&mut self) -> u32 {
        self.forks += 1;
        self.forks
    }
}

impl<'a> Interpreter<'a> {
    fn new(
        program: &'a Program,
        unit: usize,
        head: &Head,
        start: Start,
        findings: &'a mut Findings,
    ) -> Self {
        let mut machine = Machine::new();
        if start == Start::Function {
            machine.forget_limits();
            if program.sets_attributes {
                machine.set_attribute(None, Attribute::SharedOptIn, None);
            }
        }
        Self {
            program,
            findings,
            start,
            state: State::new(machine),
            frames: vec![Frame::new(head, unit, None, Vec::new())],
            terms: Terms::default(),
            blocks: Blocks { are_globals_stale: start == Start::Function, ..Blocks::default() },
            types: super::types::Table::default(),
            device: None,
            history: History::default(),
            fuel: HOST_STEPS,
            depth: 0,
            muted: 0,
            speculating: 0,
            repetition: Repetition::once(),
            other_sides: Vec::new(),
        }
    }

    /// The function with nothing known of its template arguments.
    fn open_instance(&mut self, function: &Arc<Function>, unit: usize) -> Instance {
        let head = &function.head;
        let scope: Vec<_> =
            head.scope.iter().map(|name| Segment { name: name.clone(), arguments: None }).collect();
        let holder = scope.split_last().filter(|_| self.program.units[unit].is_member(&head.scope));
        let class = match holder.and_then(|(last, outer)| self.find(outer, last, true)) {
            Some(Meaning::Type(Ty::Class(class))) => Some(class),
            _ => None,
        };
        let bindings = self.bind_template(head, unit, class.as_ref(), &[], Vec::new());
        Instance {
            function: function.clone(),
            unit,
            prototype: None,
            bindings,
            class,
            arguments: Vec::new(),
        }
    }

    /// Global variables get their values when they are first named, but calls to CUDA cannot wait.
    fn construct_globals(&mut self, unit: usize) {
        for item in self.program.units[unit].unit.parts().flat_map(|part| &part.items) {
            if let Item::Variable(variable) = item
                && self.program.is_made_with_cuda(variable)
            {
                self.global(variable, unit, None, Vec::new());
            }
        }
    }

    /// After a call that was given up on.
    pub(super) fn forget_everything(&mut self) {
        self.state.machine.forget_limits();
        self.state.machine.set_attribute(None, Attribute::SharedOptIn, None);
    }
}

/// Runs host code from `function`, with unknown arguments.
pub fn run(
    program: &Program,
    unit: usize,
    function: &Arc<Function>,
    start: Start,
    findings: &mut Findings,
) {
    findings.visit(function);
    let mut it = Interpreter::new(program, unit, &function.head, start, findings);
    let instance = it.open_instance(function, unit);
    let mut arguments = it.unknown_arguments(&instance);
    if let (Some(count), Start::Main | Start::MainWithoutArguments) = (arguments.first_mut(), start)
    {
        let any = it.terms.input(Int::between(1, i32::MAX.into()), InputKind::Free);
        it.history.argument_count = any.term;
        count.value = Value::Int(if start == Start::Main { any } else { Int::of(1) });
    }
    let this = instance.class.is_some().then(|| {
        Value::Pointer(it.new_block(crate::model::host::Space::Unknown, None, None, Rest::Unknown))
    });
    it.frame_mut().this.clone_from(&this);
    for argument in &arguments {
        it.frame_mut()
            .locals
            .push(Local::alias(&Name::default(), Meaning::Object(argument.clone())));
    }
    if start != Start::Function {
        it.construct_globals(unit);
    }
    it.invoke(&instance, this, arguments);
    if it.fuel < 0 {
        it.findings.give_up(&function.head);
    }
    for ignored in std::mem::take(&mut it.history.ignored) {
        it.findings.add_fault(ignored, start);
    }
}

/// Looks over a kernel that no launch was found for.
pub fn survey_kernel(
    program: &Program,
    unit: usize,
    function: &Arc<Function>,
    findings: &mut Findings,
) {
    let mut it = Interpreter::new(program, unit, &function.head, Start::Function, findings);
    let instance = it.open_instance(function, unit);
    it.survey(&instance, &[]);
}
