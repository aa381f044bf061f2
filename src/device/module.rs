//! From a PTX module to the records of its kernels.

use std::sync::Arc;

use rayon::prelude::*;

use super::callee::Callee;
use super::calls::Calls;
use super::code::{Code, Locate};
use super::estimate::Estimator;
use super::execute::{self, Bodies, LaunchOf, Measure, Outline, Program};
use super::runtime::Runtime;
use super::summary::Summary;
use super::{heap, kernel_lines, reach};
use crate::figure::{Figure, Origin};
use crate::model::{
    Bounds, Hazards, Input, Kernel, LineScope, Param, PtxCounts, ThreadChecks, name, united,
};
use crate::ptx::{Fault, Function, Module, Op, Space};
use crate::target::Arch;
use crate::text::listed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// No estimates, for code whose exact figures are at hand.
    Hazards,
    Figures,
    /// Also each kernel's graph, pressure curve and pointer parameters.
    Detail,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Each kernel gets a record for each of these.
    pub archs: &'a [Option<Arch>],
    pub depth: Depth,
    pub locate: Locate<'a>,
    pub lines: LineScope,
    pub checks: ThreadChecks,
    pub measure: Option<Measure>,
    pub launch_of: LaunchOf<'a>,
}

impl Request<'_> {
    fn runs_threads(&self) -> bool {
        !self.checks.is_empty() || self.measure.is_some()
    }
}

pub struct Analysis {
    pub kernels: Vec<Kernel>,
    pub faults: Vec<Fault>,
    /// What could not be checked, and why.
    pub gaps: Vec<String>,
}

/// What adds up over the functions that a kernel reaches.
#[derive(Default)]
struct Totals {
    instructions: u64,
    /// Sorted lists, which kernels share.
    unseen: Vec<Arc<[Arc<str>]>>,
    uses_dynamic_shared: bool,
    barriers: u64,
    computes_barrier: bool,
}

pub fn analyse(module: &Module, request: Request) -> Analysis {
    let (summaries, faults): (Vec<Summary>, Vec<Vec<Fault>>) = {
        let bodies = Bodies::new(module, request.runs_threads());
        let program = Program::new(module, &bodies, request.locate);
        let summarise = |function| summarise(module, function, request, Some(&program));
        module.functions.par_iter().map(summarise).unzip()
    };
    let calls = Calls::new(module, &summaries);
    let is_kernel = |&index: &u32| {
        Some(&module.functions[index as usize]).is_some_and(|f| f.is_kernel && f.body.is_some())
    };
    let mut roots: Vec<u32> = (0..summaries.len() as u32).filter(is_kernel).collect();
    roots.sort_by_key(|&root| module.functions[root as usize].span);

    let own = |node| Totals::of(module, &summaries, node);
    let estimate = || Estimator::new(module, &summaries, &calls, &roots);
    let ((reaches, totals), estimator) = rayon::join(
        || {
            let reaches = reach::of_components(module, &summaries, &calls);
            (
                reaches,
                calls.graph.totals(&roots, own, Totals::add, Totals::seal).collect::<Vec<_>>(),
            )
        },
        || (request.depth != Depth::Hazards).then(estimate),
    );
    let reach = |root: u32| &reaches[calls.graph.component_of(root)];
    let followed = roots
        .iter()
        .copied()
        .filter(|&root| request.depth == Depth::Detail || reach(root).calls.malloc.is_some());
    let pointers = heap::analyse(module, &calls, followed.collect(), request.locate);

    let mut gaps =
        gaps(module, &summaries, &totals, &calls.graph.reached_from(roots.iter().copied()));
    gaps.extend(pointers.gaps());
    let archs = request.archs.len();
    let kernels = (0..roots.len() * archs).into_par_iter().map(|record| {
        let (position, arch) = (record / archs, request.archs[record % archs]);
        let root = roots[position];
        let (function, summary, reach) =
            (&module.functions[root as usize], &summaries[root as usize], reach(root));
        let mut kernel =
            Kernel::new(summary.frame.function.clone(), summary.location.clone(), Input::Ptx, arch);
        let mut hazards = Hazards::clone(&reach.hazards);
        hazards.peak_pressure =
            reach.peak.and_then(|(_, function)| summaries[function as usize].peak.clone());
        if let Some(verdict) = &summary.threads {
            hazards.thread_faults.clone_from(&verdict.faults);
            kernel.are_threads_checked = Some(verdict.is_checked);
        }
        hazards.access_costs.clone_from(&summary.access_costs);
        hazards.features.clone_from(&summary.features);
        hazards.tensor_memory_faults.clone_from(&summary.tensor_memory_faults);
        kernel.params = params(function);
        pointers.describe(root, &mut hazards, &mut kernel.params);
        kernel.hazards = Arc::new(hazards);
        kernel.bounds =
            Bounds { location: summary.bounds_location.clone(), ..function.bounds.clone() };
        (kernel.calls, kernel.stack) = (reach.calls.clone(), reach.stack.clone());
        (kernel.mix, kernel.detail, kernel.is_debug) =
            (summary.mix, summary.detail.clone(), module.is_debug);
        totals[position].describe(summary, &mut kernel);
        if let Some(estimator) = &estimator {
            estimator.estimate(position, &mut kernel);
            kernel.lines = kernel_lines::of_kernel(&summaries, root, &kernel, estimator, position);
        }
        kernel
    });
    let kernels = kernels.collect();
    rayon::join(|| drop(reaches), || summaries.into_par_iter().with_min_len(1024).for_each(drop));
    Analysis { kernels, faults: faults.concat(), gaps }
}

pub(super) fn summarise<'a>(
    module: &Module<'a>,
    function: &Function<'a>,
    request: Request,
    program: Option<&Program>,
) -> (Summary<'a>, Vec<Fault>) {
    let (body, faults) = module.body(function);
    let calls = body
        .instructions
        .iter()
        .enumerate()
        .filter(|(_, instruction)| instruction.op() == Op::Call);
    let calls =
        calls.map(|(index, instruction)| (index, Callee::of(module, &body, instruction))).collect();
    let code = Code::new(module, function, &body, request.locate);
    let mut summary = Summary::of(&code, calls);
    if request.depth != Depth::Hazards {
        summary.measure(&code, request.depth == Depth::Detail, request.lines);
    }
    if let Some(program) = program
        && function.is_kernel
        && function.body.is_some()
        && request.runs_threads()
    {
        summary.threads = (!request.checks.is_empty()).then(crate::block::search::Verdict::default);
        // A statement that could not be read may have been a barrier.
        if let Some(launch) = (request.launch_of)(function).filter(|_| faults.is_empty())
            && let Some(outline) = Outline::of(&code)
        {
            if let Some(verdict) = &mut summary.threads {
                *verdict = execute::check(&code, &outline, program, &launch, request.checks);
            }
            if let Some(measure) = request.measure {
                summary.access_costs = execute::measure(&code, &outline, program, &launch, measure);
            }
        }
    }
    (summary, faults)
}

impl Totals {
    fn of(module: &Module, summaries: &[Summary], node: u32) -> Self {
        let Some(summary) = summaries.get(node as usize) else { return Self::default() };
        let function = &module.functions[node as usize];
        let called = summary.calls.iter().filter_map(|call| call.callee.unseen_name(module));
        let unseen = called.chain(function.body.is_none().then_some(function.name));
        let mut globals = summary.globals.iter().map(|&global| &module.globals[global as usize]);
        Self {
            instructions: summary.instructions,
            unseen: unseen
                .filter(|name| !Runtime::is_driver_call(name))
                .map(|name| [Arc::from(name)].into())
                .collect(),
            uses_dynamic_shared: globals
                .any(|variable| variable.space == Space::Shared && variable.bytes == 0),
            barriers: summary.barriers.unwrap_or(1),
            computes_barrier: summary.barriers.is_none(),
        }
    }

    fn add(&mut self, other: &Self) {
        self.instructions += other.instructions;
        self.unseen.extend_from_slice(&other.unseen);
        self.uses_dynamic_shared |= other.uses_dynamic_shared;
        self.barriers = self.barriers.max(other.barriers);
        self.computes_barrier |= other.computes_barrier;
    }

    fn seal(&mut self) {
        if self.unseen.len() > 1 {
            self.unseen = vec![united(&self.unseen)];
        }
    }

    fn describe(&self, summary: &Summary, kernel: &mut Kernel) {
        const NAMED_BARRIERS: u64 = 16;
        kernel.calls.unseen = united(&self.unseen);
        kernel.uses_dynamic_shared = self.uses_dynamic_shared;
        kernel.ptx = Some(PtxCounts {
            instructions: summary.instructions,
            reachable_instructions: self.instructions,
            declared_local_bytes: summary.frame.bytes,
        });
        let barriers = if self.computes_barrier { NAMED_BARRIERS } else { self.barriers };
        kernel.resources.barriers =
            Figure::new(0, Some(NAMED_BARRIERS), Some(barriers), Origin::Ptx);
        let end =
            kernel.params.last().map_or(0, |last| u64::from(last.offset) + u64::from(last.size));
        kernel.resources.param_bytes = Figure::exact(end, Origin::Ptx);
    }
}

fn params(function: &Function) -> Vec<Param> {
    let mut end = 0_u32;
    let laid_out = function.params.iter().map(|param| {
        let offset = end.checked_next_multiple_of(param.align.max(1)).unwrap_or(u32::MAX);
        let size = u32::try_from(param.bytes).unwrap_or(u32::MAX);
        end = offset.saturating_add(size);
        Param { offset, size, pointers: Vec::from_iter(param.is_pointer.then_some(0)) }
    });
    laid_out.collect()
}

fn gaps(
    module: &Module,
    summaries: &[Summary],
    totals: &[Totals],
    reached: &[bool],
) -> Vec<String> {
    const NAMED: usize = 3;
    let mut gaps = Vec::new();
    let unseen = united(totals.iter().flat_map(|total| &total.unseen));
    if !unseen.is_empty() {
        let names = unseen.iter().take(NAMED).map(|callee| format!("`{}`", name::short(callee)));
        let more = (unseen.len() > NAMED).then(|| format!("{} more", unseen.len() - NAMED));
        gaps.push(format!(
            "stack and heap use leave out {}, whose code is not in this module",
            listed(names.chain(more))
        ));
    }
    for ((function, summary), _) in
        module.functions.iter().zip(summaries).zip(reached).filter(|(_, reached)| **reached)
    {
        if summary.lacks_form {
            let name = name::short(function.name);
            gaps.push(format!("`{name}` has too many branches to follow its values"));
        }
    }
    gaps
}
