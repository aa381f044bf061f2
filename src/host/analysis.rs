//! Decides where to start the interpreter, so that all code that leads to CUDA is run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::interpret::{self, Findings, STACK_BYTES, Start};
use super::program::{Index, Program, is_main, uses_cuda};
use crate::cuda::ir::{Function, Name, Qualifier};
use crate::cuda::{MAX_DEPTH, SNIPPET, Unit};
use crate::model::host::HostFacts;
use crate::model::{Gravity, Hazards, Kernel, Unchecked};
use crate::source::Location;

#[derive(Default)]
pub struct Analysis {
    pub host: HostFacts,
    /// Each kernel, or instance of one, once; with the index of a unit that holds it.
    pub kernels: Vec<(usize, Kernel)>,
    pub unchecked: Vec<Unchecked>,
}

fn address(function: &Arc<Function>) -> usize {
    Arc::as_ptr(function) as usize
}

fn is_kernel(function: &Function) -> bool {
    function.head.qualifiers.has(Qualifier::Global)
}

pub fn analyse(units: &[&Unit]) -> Analysis {
    // The interpreter recurses as deep as the code that it runs, so it has threads of its own.
    let threads = rayon::current_num_threads().min(units.len()).clamp(1, 16);
    match rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build() {
        Ok(pool) => pool.install(|| analyse_all(units)),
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

/// Each `main` first, then what none of them reached, then the kernels that nothing launches.
fn analyse_all(units: &[&Unit]) -> Analysis {
    let program = Program::new(units);
    let mut all: Vec<Findings> = units.iter().map(|_| Findings::default()).collect();
    let mut analysis = Analysis::default();
    // A header's functions are run for the first unit that includes it.
    let mut owners = FxHashMap::default();
    for (unit, index) in program.units.iter().enumerate().rev() {
        owners.extend(index.functions.iter().map(|function| (address(function), unit)));
    }
    for stage in [run_main, run_unreached, survey_unlaunched] {
        let visited: FxHashSet<usize> =
            all.iter().flat_map(|findings| &findings.visited).copied().collect();
        let failed =
            all.par_iter_mut().with_max_len(1).enumerate().filter_map(|(unit, findings)| {
                let is_due = |function: &&Arc<Function>| {
                    !visited.contains(&address(function)) && owners[&address(function)] == unit
                };
                let due = program.units[unit].functions.iter().copied().filter(is_due).collect();
                let outcome =
                    catch_unwind(AssertUnwindSafe(|| stage(&program, unit, due, findings)));
                outcome
                    .err()
                    .map(|_| Unchecked::new(&units[unit].name, Gravity::Unreadable, Unchecked::BUG))
            });
        analysis.unchecked.par_extend(failed);
    }
    program.units[..units.len()].iter().for_each(|index| analysis.note_unread(index, &program));
    analysis.gather(&program, all);
    analysis
}

fn run_main(program: &Program, unit: usize, due: Vec<&Arc<Function>>, findings: &mut Findings) {
    for main in
        due.into_iter().filter(|function| is_main(function) && program.reaches_cuda(function))
    {
        interpret::run(program, unit, main, Start::Main, findings);
        if findings.reads_arguments {
            interpret::run(program, unit, main, Start::MainWithoutArguments, findings);
        }
    }
}

/// Callers come first, so that a helper gets their arguments rather than unknown ones.
fn run_unreached(
    program: &Program,
    unit: usize,
    mut due: Vec<&Arc<Function>>,
    findings: &mut Findings,
) {
    let is_host = |function: &Function| {
        let has = |qualifier| function.head.qualifiers.has(qualifier);
        !has(Qualifier::Global) && (has(Qualifier::Host) || !has(Qualifier::Device))
    };
    due.retain(|function| is_host(function) && program.reaches_cuda(function));
    let called: FxHashSet<&Name> = due
        .iter()
        .flat_map(|caller| caller.mentions.iter().filter(|name| **name != caller.head.name))
        .collect();
    let (helpers, roots): (Vec<_>, Vec<_>) =
        due.iter().partition(|function| called.contains(&function.head.name));
    for function in roots.into_iter().chain(helpers.into_iter().rev()) {
        if !findings.visited.contains(&address(function)) {
            interpret::run(program, unit, function, Start::Function, findings);
        }
    }
}

fn survey_unlaunched(
    program: &Program,
    unit: usize,
    due: Vec<&Arc<Function>>,
    findings: &mut Findings,
) {
    for kernel in due.into_iter().filter(|function| is_kernel(function)) {
        interpret::survey_kernel(program, unit, kernel, findings);
    }
}

impl Analysis {
    fn note(&mut self, name: &Name, location: &Location, what: &str) {
        let line = location.start().map_or(1, |start| start.line);
        let subject = if &**name == SNIPPET { "the code".to_owned() } else { format!("`{name}`") };
        self.unchecked.push(Unchecked::new(
            &location.file,
            Gravity::Listed,
            format!("{subject} at line {line} {what}"),
        ));
    }

    fn note_unread(&mut self, index: &Index, program: &Program) {
        let matters = |name: &Name| {
            let mut named = index.functions.iter().filter(|function| function.head.name == *name);
            &**name == SNIPPET || named.any(|it| is_kernel(it) || program.reaches_cuda(it))
        };
        for part in index.unit.parts() {
            for (name, location) in part.unread.iter().filter(|unread| matters(&unread.0)) {
                let cause = match part.too_deep.contains(location) {
                    true => &format!("nests deeper than the limit of {MAX_DEPTH}"),
                    false => "could not be parsed in full",
                };
                self.note(name, location, &format!("{cause}; the rest of it was checked"));
            }
        }
    }

    fn gather(&mut self, program: &Program, all: Vec<Findings>) {
        let mut divergent: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let mut surveys = Vec::new();
        for findings in all {
            for (name, location) in &findings.given_up {
                self.note(
                    name,
                    location,
                    "takes more steps than are allowed, and was checked only in part",
                );
            }
            let by_place: FxHashMap<_, _> = findings
                .surveys
                .values()
                .map(|it| (&it.kernel.name, &it.kernel.location))
                .collect();
            for (name, barriers) in &findings.divergent {
                Hazards::extend(
                    divergent.entry((by_place[name].clone(), name.clone())).or_default(),
                    barriers,
                );
            }
            let mut own: Vec<_> = findings.surveys.iter().collect();
            own.sort_by_key(|(key, survey)| (&survey.kernel.location, &key.1));
            surveys.extend(own.into_iter().map(|(_, survey)| survey.clone()));
            self.host.faults.extend(findings.faults);
            self.host.launches.extend(findings.launches);
        }
        let launched: FxHashSet<_> =
            self.host.launches.iter().map(|site| &site.kernel.location).collect();
        let mut listed = FxHashSet::default();
        for survey in surveys {
            let (mut kernel, index) = (survey.kernel.clone(), &program.units[survey.unit]);
            let key = (kernel.location.clone(), kernel.name.clone());
            let hazards = Arc::make_mut(&mut kernel.hazards);
            // With the host's code in view, what it does with the pointer decides.
            if launched.contains(&key.0)
                || index.has_main
                || index.functions.iter().any(|it| !is_kernel(it) && uses_cuda(it))
            {
                hazards.heap_escapes.clear();
            }
            // A launch's own sizes may show that all threads of a block go the same way.
            divergent.get(&key).inspect(|barriers| hazards.divergent_barriers.clone_from(barriers));
            if listed.insert(key) {
                self.kernels.push((survey.unit, kernel));
            }
        }
    }
}
