//! Runs the stages over all files: each `main` and each explicit instantiation first, then what none
//! of those reached, then the kernels that nothing launches.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::checks::{Checks, Findings, Retry};
use super::effort::{Effort, FunctionKey, Spent};
use super::eval::{Context, Evaluator, STACK_BYTES, Start};
use super::outcome::Analysis;
use super::schedule::{Candidate, Nearness, Schedule, callers_first};
use super::sema::ir::{Local, Node};
use super::sema::{Arenas, Declaration, Index, Instance, Sema, ViewId};
use super::summary::Summaries;
use super::survey::Surveys;
use super::syntax::ast::{Flags, Item};
use super::{Request, Unit, families, models, unlaunched};
use crate::host::Machine;
use crate::model::{Gravity, Unchecked};

/// After so many rounds of callers, all that is left is run in one more.
const MAX_ROUNDS: usize = 3;
/// Files run side by side in waves, each of which knows what the earlier ones have spent. The first
/// has this many, and each further one twice as many as the last, up to a limit.
const FIRST_WAVE: usize = 4;
const LARGEST_WAVE: usize = 64;

pub fn analyse(units: &[&Unit], request: Request) -> Analysis {
    // The stages recurse as deep as the code that they work on, so they have threads of their own.
    let threads = rayon::current_num_threads().min(units.len()).clamp(1, 16);
    match rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build() {
        Ok(pool) => pool.install(|| analyse_all(units, request)),
        Err(error) => {
            let refused = |unit: &&Unit| {
                Unchecked::new(
                    &unit.name,
                    Gravity::Failed,
                    format!("no thread could be started for it: {error}"),
                )
            };
            Analysis { unchecked: units.iter().map(refused).collect(), ..Analysis::default() }
        }
    }
}

enum Task<'c, 'u> {
    Run(&'c Candidate<'u>),
    Instantiate(&'c Declaration<'u>),
}

/// One file of a family, with what is to be run in it.
struct Member<'f, 'c, 'u> {
    unit: usize,
    tasks: Vec<Task<'c, 'u>>,
    findings: &'f mut Findings,
}

struct Program<'u> {
    index: Index<'u>,
    schedule: Schedule<'u>,
    /// The position of each view's unit, and the host's view of each unit.
    owners: FxHashMap<ViewId, usize>,
    hosts: Vec<ViewId>,
    /// For each unit, the first of those with which it shares its types and instances.
    heads: Vec<usize>,
    request: Request<'u>,
}

fn analyse_all(units: &[&Unit], request: Request) -> Analysis {
    let mut index = Index::default();
    let hosts: Vec<ViewId> =
        units.iter().map(|unit| index.add_view(&unit.name, &unit.host)).collect();
    let mut owners: FxHashMap<ViewId, usize> = hosts.iter().copied().zip(0..).collect();
    for (position, unit) in units.iter().enumerate() {
        owners.extend(unit.device.iter().map(|pass| {
            (index.add_device_view(hosts[position], &pass.archs, &pass.parts), position)
        }));
    }
    let program = Program {
        schedule: Schedule::new(&index),
        index,
        owners,
        hosts,
        heads: families::heads(units),
        request,
    };

    let mut all: Vec<Findings> = units.iter().map(|_| Findings::default()).collect();
    all.iter_mut().for_each(|findings| {
        (findings.threads.checks, findings.stated) = (request.checks, request.inputs.clone())
    });
    let (mut failed, mut spent) = (FxHashSet::default(), Spent::default());
    let visited = |all: &[Findings]| -> FxHashSet<FunctionKey> {
        all.iter().flat_map(|it| &it.visited).copied().collect()
    };

    let may_start = |candidate: &&Candidate| {
        let file = candidate.declaration.part.file(candidate.function.name.at.start);
        !request.starts_in_own_code || units.iter().any(|unit| unit.name == *file.name())
    };

    let mains = program
        .schedule
        .candidates
        .iter()
        .filter(|it| it.is_main() && program.schedule.reaches_cuda(it.key))
        .map(Task::Run);
    let is_instantiation = |it: &&Declaration| {
        matches!(it.item, Item::FunctionInstantiation(_) | Item::ClassInstantiation(_))
    };
    failed.extend(program.perform(mains.collect(), &mut all, &mut spent));
    let mut instantiations = program
        .index
        .declarations()
        .iter()
        .filter(is_instantiation)
        .map(Task::Instantiate)
        .collect::<Vec<_>>();
    for round in 0..=MAX_ROUNDS {
        let mut pending = program.schedule.pending(&visited(&all));
        pending.retain(may_start);
        let mut tasks = std::mem::take(&mut instantiations);
        let is_first = round == 0 && !tasks.is_empty();
        let is_template = |it: &&Candidate| {
            !it.function.templates.is_empty()
                || it
                    .holders
                    .iter()
                    .any(|holder| matches!(holder, Item::Record(it) if !it.templates.is_empty()))
        };
        // A template waits for the instances that other files may have.
        let ready = callers_first(&pending, round == MAX_ROUNDS)
            .into_iter()
            .filter(|it| !(is_first && is_template(it)));
        tasks.extend(ready.map(Task::Run));
        failed.extend(program.perform(tasks, &mut all, &mut spent));
    }
    let done = visited(&all);
    let kernels =
        program.schedule.candidates.iter().filter(|it| it.is_kernel() && !done.contains(&it.key));
    failed.extend(program.perform(
        kernels.filter(may_start).map(Task::Run).collect(),
        &mut all,
        &mut spent,
    ));

    let hosted = program
        .schedule
        .candidates
        .iter()
        .filter(|it| it.is_main() || program.schedule.reaches_cuda(it.key));
    let hosted = hosted.map(|it| program.owners[&it.view]).collect();
    let mut analysis = Analysis::gather(units, all, &hosted);
    analysis.note_unparsed(units, &program.schedule);
    analysis.unchecked.extend(
        failed
            .into_iter()
            .map(|unit| Unchecked::new(&units[unit].name, Gravity::Unreadable, Unchecked::BUG)),
    );
    analysis
}

impl<'u> Program<'u> {
    /// Each family's tasks in order, and the families side by side. Gives those that panicked.
    fn perform(
        &self,
        tasks: Vec<Task<'_, 'u>>,
        all: &mut [Findings],
        spent: &mut Spent,
    ) -> Vec<usize> {
        let mut by_unit: BTreeMap<usize, Vec<Task>> = BTreeMap::new();
        for task in tasks {
            let view = match &task {
                Task::Run(candidate) => candidate.view,
                Task::Instantiate(declaration) => self.index.home(declaration),
            };
            by_unit.entry(self.owners[&view]).or_default().push(task);
        }
        let mut families: BTreeMap<usize, Vec<Member>> = BTreeMap::new();
        for (unit, findings) in all.iter_mut().enumerate() {
            if let Some(tasks) = by_unit.remove(&unit) {
                families.entry(self.heads[unit]).or_default().push(Member {
                    unit,
                    tasks,
                    findings,
                });
            }
        }
        let mut waiting: Vec<_> = families.into_values().collect();
        // Those that may take longest start first.
        waiting.sort_by_key(|family| {
            std::cmp::Reverse(family.iter().map(|it| it.tasks.len()).sum::<usize>())
        });
        let (mut failed, mut size) = (Vec::new(), FIRST_WAVE);
        while !waiting.is_empty() {
            let wave: Vec<_> = waiting.drain(..size.min(waiting.len())).collect();
            let results: Vec<_> = wave
                .into_par_iter()
                .with_max_len(1)
                .map(|mut family| {
                    let effort = Effort::after(spent, self.request.is_abandoned);
                    let work = || self.perform_in_family(&mut family, &effort);
                    let outcome = catch_unwind(AssertUnwindSafe(work));
                    outcome
                        .map(|()| effort.finish())
                        .map_err(|_| Vec::from_iter(family.iter().map(|it| it.unit)))
                })
                .collect();
            for result in results {
                match result {
                    Ok(own) => spent.add(own),
                    Err(units) => failed.extend(units),
                }
            }
            size = LARGEST_WAVE.min(size * 2);
        }
        failed
    }

    fn perform_in_family(&self, family: &mut [Member<'_, '_, 'u>], effort: &Effort) {
        let arenas = Arenas::default();
        let sema = Sema::new(&self.index, &arenas, constant_value);
        let (summaries, surveys) = (Summaries::default(), Surveys::default());
        let nearness = |function| {
            effort
                .key_of(&sema, function)
                .map_or(Nearness::Apart, |key| self.schedule.nearness(key))
        };
        let context = Context {
            sema: &sema,
            summaries: &summaries,
            surveys: &surveys,
            effort,
            models: models::call,
            nearness: &nearness,
        };
        family.iter_mut().for_each(|member| self.perform_in_unit(context, member));
    }

    fn perform_in_unit<'p>(&self, context: Context<'_, 'p>, member: &mut Member<'_, '_, 'u>)
    where
        'u: 'p,
    {
        let Member { unit, ref tasks, ref mut findings } = *member;
        let Context { sema, nearness, .. } = context;
        let shared =
            |view| self.index.same_pass(view, self.hosts[unit], self.hosts[self.heads[unit]]);
        sema.start_file();
        let mut retries = Vec::new();
        for task in tasks.iter().take_while(|_| !(self.request.is_abandoned)()) {
            match task {
                Task::Instantiate(declaration) => {
                    for instance in
                        sema.instantiated_by(declaration, shared(self.index.home(declaration)))
                    {
                        if instance.has(Flags::GLOBAL) {
                            unlaunched::run(context, instance, self.request, findings);
                        } else if nearness(instance) != Nearness::Apart {
                            retries.extend(run_host(
                                context,
                                instance,
                                Start::Function,
                                &[],
                                findings,
                            ));
                        }
                    }
                }
                Task::Run(candidate) if findings.visited.insert(candidate.key) => {
                    let Candidate { declaration, holders, function, view, .. } = candidate;
                    let Some(instance) =
                        sema.open_function(declaration, holders, function, shared(*view))
                    else {
                        continue;
                    };
                    if candidate.is_kernel() {
                        unlaunched::run(context, instance, self.request, findings);
                    } else if candidate.is_main() {
                        retries.extend(self.run_main(context, instance, unit, findings));
                    } else {
                        retries.extend(run_host(context, instance, Start::Function, &[], findings));
                    }
                }
                Task::Run(_) => {}
            }
        }
        run_again(context, retries, findings);
        findings.is_exhausted |= sema.is_exhausted();
    }

    fn run_main<'p>(
        &self,
        context: Context<'_, 'p>,
        main: &'p Instance<'p>,
        unit: usize,
        findings: &mut Findings,
    ) -> Vec<Retry<'p>>
    where
        'u: 'p,
    {
        // Global variables get their values when they are first named, but calls to CUDA cannot wait.
        let view = self.hosts[unit];
        let index: &'p Index<'p> = context.sema.index;
        let made_with_cuda = index.variables_of(view).filter(|it| match it.item {
            Item::Variable(variable) => self.schedule.mentions_cuda(variable.at, it.part),
            _ => false,
        });
        let globals: Vec<_> =
            made_with_cuda.filter_map(|it| context.sema.global_declared_by(it, view)).collect();
        findings.has_branched = false;
        let retries = run_host(context, main, Start::Main, &globals, findings);
        if findings.has_branched {
            run_host(context, main, Start::MainWithoutArguments, &globals, findings);
        }
        retries
    }
}

fn run_host<'p>(
    context: Context<'_, 'p>,
    function: &'p Instance<'p>,
    start: Start,
    globals: &[&'p super::sema::Global<'p>],
    findings: &mut Findings,
) -> Vec<Retry<'p>> {
    let machine = if start == Start::Function { Machine::running() } else { Machine::new() };
    let mut checks = Checks::new(findings, start);
    let is_complete =
        Evaluator::new(context, machine, Some(&mut checks), context.sema.loc_of(function))
            .run_entry(function, start, globals);
    let retries = checks.finish();
    if !is_complete {
        findings.give_up(context.sema, function);
    }
    retries
}

/// Each definition once, for the thresholds that its callers' unknown sizes hid.
fn run_again<'p>(context: Context<'_, 'p>, retries: Vec<Retry<'p>>, findings: &mut Findings) {
    let mut done = FxHashSet::default();
    for Retry { function, launch } in retries {
        let is_open = launch.is_none_or(|at| findings.sized.get(&at) == Some(&false));
        if is_open && done.insert(FunctionKey::of_instance(context.sema, function)) {
            let mut apart = Findings::default();
            (apart.threads.checks, apart.threads.skips_blocks) = (findings.threads.checks, true);
            apart.stated.clone_from(&findings.stated);
            run_host(context, function, Start::Function, &[], &mut apart);
            findings.adopt_thresholds(apart);
        }
    }
}

pub(super) fn constant_value<'p>(
    sema: &Sema<'p>,
    node: Node<'p>,
    locals: &[Local<'p>],
) -> Option<i128> {
    let (summaries, surveys) = (Summaries::default(), Surveys::default());
    let nothing = Spent::default();
    let effort = Effort::after(&nothing, &|| false);
    let context = Context {
        sema,
        summaries: &summaries,
        surveys: &surveys,
        effort: &effort,
        models: models::call,
        nearness: &|_| Nearness::Direct,
    };
    Evaluator::constant_value(context, node, locals)
}
