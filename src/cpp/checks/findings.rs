//! What the runs from one file have found, and what they could not check.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cpp::effort::FunctionKey;
use crate::cpp::eval::{Evaluator, Event, Sizes, Value};
use crate::cpp::sema::ir::Node;
use crate::cpp::sema::{Identity, Instance, Sema};
use crate::cpp::survey::Survey;
use crate::cpp::syntax::ast::{FunctionKind, Name};
use crate::model::host::{Fault, FaultKind, LaunchSite};
use crate::model::{Hazards, InputRanges, Kernel, LaunchSize, Setting, ThreadFault};
use crate::source::Location;
use crate::target::Arch;

pub const WITHOUT_ARGUMENTS: &str = "when it is run without arguments";
/// Different launches that are kept of one kernel at one place.
const MAX_LAUNCHES_PER_SITE: usize = 80;

/// Something that was checked only in part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Unparsed {
        function: Name,
    },
    OutOfSteps {
        function: Name,
    },
    /// A launch's size rests on a name that is declared nowhere in view.
    Undeclared {
        name: Name,
    },
}

#[derive(Default)]
pub struct Findings {
    pub faults: Vec<Fault>,
    /// Each with whether it was run from `main`.
    pub launches: Vec<(LaunchSite, bool)>,
    /// Each kernel, or instance of one, with the architectures that its record is for if not all.
    pub kernels: BTreeMap<(Location, Arc<str>, Vec<Arch>), Kernel>,
    /// What running a kernel has added to its record.
    pub hazards: FxHashMap<(Location, Arc<str>), Hazards>,
    /// Each launch in the source, with whether its block and grid were ever known.
    pub sized: BTreeMap<Location, bool>,
    /// The kernels whose attributes a function sets without launching them; `None` for any.
    pub prepared: BTreeSet<Option<Arc<str>>>,
    /// The functions that were run.
    pub visited: FxHashSet<FunctionKey>,
    pub gaps: BTreeSet<(Location, Gap)>,
    pub calls: Calls,
    pub is_exhausted: bool,
    pub stated: InputRanges,
    pub conduct: Vec<super::extension::Conduct>,
    pub members: super::Members,
    pub deallocators: super::Deallocators,
    pub threads: super::threads::Threads,
    /// Whether a block of each kernel has run to its end and been understood.
    pub checked: FxHashMap<(Location, Arc<str>), bool>,
    /// Whether a path has parted since this was last cleared.
    pub has_branched: bool,
    /// How often a witness has been searched for at each place.
    pub(super) searches: FxHashMap<(usize, crate::cpp::syntax::ast::TokenRange), u8>,
    /// The functions that were run to their end, or as a start.
    finished: FxHashSet<FunctionKey>,
    entered: FxHashSet<Identity>,
    known_faults: FxHashMap<Location, Vec<usize>>,
    known_launches: FxHashMap<(Option<Location>, Arc<str>), Vec<usize>>,
}

/// How the calls of host functions have ended.
#[derive(Default)]
pub struct Calls {
    cut_short: FxHashMap<Identity, (FunctionKey, Location, Name)>,
    whole: FxHashSet<Identity>,
    /// The definitions that were run to their end as a start.
    started: FxHashSet<FunctionKey>,
}

/// Lists each instance that was cut short, unless some file has run it, or its template, to the end.
pub fn list_unfinished_calls(all: &mut [Findings]) {
    let whole: FxHashSet<Identity> = all.iter().flat_map(|it| &it.calls.whole).copied().collect();
    let started: FxHashSet<FunctionKey> =
        all.iter().flat_map(|it| &it.calls.started).copied().collect();
    for findings in all {
        for (instance, (key, at, function)) in std::mem::take(&mut findings.calls.cut_short) {
            if !whole.contains(&instance) && !started.contains(&key) {
                findings.gaps.insert((at, Gap::OutOfSteps { function }));
            }
        }
    }
}

/// What a kernel's record is kept under.
pub fn key_of<'p>(sema: &Sema<'p>, kernel: &'p Instance<'p>) -> (Location, Arc<str>) {
    (sema.loc_of(sema.on_device(kernel, None)).location(), kernel.qualified_name().into())
}

impl Findings {
    pub(super) fn observe<'p>(&mut self, event: &Event<'_, 'p>, evaluator: &Evaluator<'_, 'p>) {
        match event {
            Event::Enter { function, body }
                if !function.is_library() && self.entered.insert(function.identity) =>
            {
                self.visit(evaluator.sema, function);
                let matters = evaluator.thread.is_some()
                    || function.kind() == FunctionKind::Lambda
                    || evaluator.may_reach_cuda(function);
                if let Some(at) = body.unparsed.filter(|_| matters) {
                    self.gaps.insert((at.location(), Gap::Unparsed { function: function.name() }));
                }
            }
            Event::Return { function, .. }
                if evaluator.thread.is_none() && !function.is_library() =>
            {
                let key = evaluator.effort.key_of(evaluator.sema, function);
                self.finished.extend(key);
                self.calls.whole.insert(function.identity);
                if evaluator.frames.len() == 1 {
                    self.calls.started.extend(key);
                }
            }
            // It is run again as a start, or those that it calls would be run without its checks.
            Event::Unfinished { function } if evaluator.thread.is_none() => {
                let Some(key) = evaluator.effort.key_of(evaluator.sema, function) else { return };
                if evaluator.frames.len() == 1 {
                    self.finished.insert(key);
                } else if !self.finished.contains(&key) {
                    self.visited.remove(&key);
                    self.entered.remove(&function.identity);
                }
            }
            Event::OutOfSteps { function } => self.give_up(evaluator.sema, function),
            Event::CutShort { function }
                if let Some(key) = evaluator.effort.key_of(evaluator.sema, function) =>
            {
                let at = evaluator.sema.loc_of(function).location();
                self.calls.cut_short.insert(function.identity, (key, at, function.name()));
            }
            Event::Branch { .. } => self.has_branched = true,
            _ => {}
        }
    }

    pub fn visit<'p>(&mut self, sema: &Sema<'p>, function: &'p Instance<'p>) {
        self.visited.extend(FunctionKey::of_instance(sema, function));
    }

    /// Runs the kernel's threads, and gives their faults.
    pub fn run_threads<'p>(
        &mut self,
        evaluator: &mut Evaluator<'_, 'p>,
        kernel: &'p Instance<'p>,
        arguments: &[(Value<'p>, Node<'p>)],
        sizes: &Sizes<'p>,
    ) -> Vec<ThreadFault> {
        let Some(verdict) = self.threads.check(evaluator, kernel, arguments, sizes) else {
            return Vec::new();
        };
        *self.checked.entry(key_of(evaluator.sema, kernel)).or_default() |= verdict.is_checked;
        verdict.faults
    }

    pub fn give_up<'p>(&mut self, sema: &Sema<'p>, function: &'p Instance<'p>) {
        self.gaps.insert((
            sema.loc_of(function).location(),
            Gap::OutOfSteps { function: function.name() },
        ));
    }

    pub fn add_kernel(&mut self, survey: &Survey, archs: &[Arch]) {
        let Kernel { location, name, .. } = &survey.kernel;
        self.kernels
            .entry((location.clone(), name.clone(), archs.to_vec()))
            .or_insert_with(|| survey.kernel.clone());
        self.gaps.extend(
            survey
                .unparsed
                .iter()
                .map(|(function, at)| (at.clone(), Gap::Unparsed { function: *function })),
        );
    }

    /// Of one kind of fault at one place, the first is kept unless a later one is surer.
    pub fn add_fault(&mut self, fault: Fault) {
        // The cases of one dispatch all give one access too little.
        let is_repeat = |known: &Fault| {
            matches!(known.kind, FaultKind::SharedTooSmall { .. })
                && (&known.access, &known.call.caller) == (&fault.access, &fault.call.caller)
                && known.kernel != fault.kernel
        };
        if matches!(fault.kind, FaultKind::SharedTooSmall { .. })
            && self.faults.iter().any(is_repeat)
        {
            return;
        }
        let sureness =
            |fault: &Fault| (!fault.is_remote, fault.is_certain && fault.witness.is_none());
        let here = self.known_faults.entry(fault.call.location.clone()).or_default();
        match here
            .iter()
            .find(|index| discriminant(&self.faults[**index].kind) == discriminant(&fault.kind))
        {
            Some(&index) if sureness(&fault) > sureness(&self.faults[index]) => {
                self.faults[index] = fault
            }
            Some(_) => {}
            None => {
                here.push(self.faults.len());
                self.faults.push(fault);
            }
        }
    }

    /// Takes what a function showed when its arguments were inputs: the sizes at which it fails.
    /// All else that it found may be ruled out by its callers.
    pub fn adopt_thresholds(&mut self, other: Self) {
        let overflows = other
            .faults
            .into_iter()
            .filter(|it| matches!(it.kind, FaultKind::SizeOverflow { .. }) && it.witness.is_some());
        overflows.for_each(|fault| self.add_fault(fault));
        for (LaunchSite { launch, kernel }, _) in other.launches {
            let is_open =
                launch.location.as_ref().is_some_and(|at| self.sized.get(at) == Some(&false));
            let first = self
                .known_launches
                .get(&(launch.location, kernel.name))
                .and_then(|all| all.first());
            let Some(known) =
                first.filter(|_| is_open).map(|index| &mut self.launches[*index].0.launch)
            else {
                continue;
            };
            let is_opted_in = known.shared_opt_in != Setting::Unset;
            if known.thresholds.is_empty() {
                known.thresholds.extend(
                    launch
                        .thresholds
                        .into_iter()
                        .filter(|it| it.size != LaunchSize::DynamicShared || !is_opted_in),
                );
            }
            if known.thread_faults.is_empty() {
                known.thread_faults.extend(
                    launch.thread_faults.into_iter().filter(|it| it.grounds.condition.is_some()),
                );
            }
        }
        for (at, is_sized) in other.sized {
            self.sized.entry(at).and_modify(|known| *known |= is_sized);
        }
    }

    /// Whether no further launch of the kernel at this place would be kept.
    pub(super) fn has_all_launches(&self, at: &Location, kernel: &Arc<str>) -> bool {
        self.known_launches
            .get(&(Some(at.clone()), kernel.clone()))
            .is_some_and(|here| here.len() >= MAX_LAUNCHES_PER_SITE)
    }

    /// `witness` is given to one that no earlier run has made.
    pub(super) fn add_launch(
        &mut self,
        mut site: LaunchSite,
        is_from_main: bool,
        witness: Option<&str>,
    ) {
        let here = self
            .known_launches
            .entry((site.launch.location.clone(), site.kernel.name.clone()))
            .or_default();
        let is_same = |index: &usize| {
            self.launches[*index].0.launch == site.launch
                && self.launches[*index].0.kernel.arch == site.kernel.arch
        };
        if here.len() < MAX_LAUNCHES_PER_SITE && !here.iter().any(is_same) {
            site.launch.witness = site.launch.witness.or(witness.map(str::to_owned));
            here.push(self.launches.len());
            self.launches.push((site, is_from_main));
        }
    }
}
