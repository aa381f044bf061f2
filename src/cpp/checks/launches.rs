//! Records each launch for the rules, with the inputs for which the code's own caps refuse it.

use std::cell::LazyCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::findings::{Gap, WITHOUT_ARGUMENTS};
use super::{Watch, thresholds, witness};
use crate::cpp::eval::{BlockId, Evaluator, Event, Int, Launched, Start, Value};
use crate::cpp::syntax::ast::Name;
use crate::host::Attribute;
use crate::model::host::{Fault, FaultKind, LaunchSite};
use crate::model::{
    Extent, Grounds, Kernel, Launch, LaunchSize, Memory, Mistake, Setting, Size, ThreadCheck,
    ThreadFault,
};
use crate::source::Location;
use crate::symbolic::{self, Conditions, Op, Source, Term};
use crate::target::limits::{
    DEFAULT_SHARED_BYTES, Limits, MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK,
};

/// For one kernel, from one place and its caller.
const MAX_SEARCHES: usize = 4;

#[derive(Default)]
pub struct Launches {
    searches: FxHashMap<(Location, Option<Location>, Arc<str>), usize>,
    /// The deepest recursion that the running kernel is certain of.
    recursion_depth: Option<u64>,
    /// Of each launch that has not ended.
    thread_faults: Vec<Vec<ThreadFault>>,
    /// Launches that the GPU has agreed to, each with the condition under which it has not.
    agreed: Vec<(LaunchSite, Vec<Term>)>,
    paths: Vec<Conditions>,
    /// The constants that code out of view was asked about, by its answer.
    answers: FxHashMap<Term, Vec<Term>>,
    undeclared: FxHashMap<BlockId, Name>,
    prepared: FxHashSet<Option<Arc<str>>>,
    launched: FxHashSet<Option<Arc<str>>>,
    /// The path on which each kernel's shared memory was opted in to; `None` if there are several.
    opt_ins: FxHashMap<Arc<str>, Option<Conditions>>,
}

impl Launches {
    pub fn observe<'p>(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        match *event {
            Event::Recursion { depth, is_certain: true, .. } if evaluator.thread.is_some() => {
                self.recursion_depth = self.recursion_depth.max(Some(depth))
            }
            Event::Undeclared { name, block } => _ = self.undeclared.insert(block, name),
            Event::AttributeSet { kernel, attribute } => {
                self.prepared.insert(kernel.cloned());
                if let (Some(kernel), Attribute::SharedOptIn) = (kernel, attribute) {
                    let path = Some(evaluator.state.conditions.clone());
                    self.opt_ins.entry(kernel.clone()).and_modify(|it| *it = None).or_insert(path);
                }
            }
            Event::Answer { result, arguments } => {
                let numbers: Vec<Term> = arguments
                    .iter()
                    .flat_map(|it| numbers_in(&it.0, it.1, evaluator))
                    .map(|it| it.term)
                    .collect();
                self.answers.extend((!numbers.is_empty()).then_some((result, numbers)));
            }
            Event::Launch(launched) => {
                let faults = launched.kernel.map(|kernel| {
                    watch.findings.run_threads(
                        evaluator,
                        kernel,
                        launched.arguments,
                        launched.sizes,
                    )
                });
                self.thread_faults.push(faults.unwrap_or_default());
            }
            Event::GridBarrier
                if watch
                    .kernel_conditions(evaluator)
                    .iter()
                    .all(|it| evaluator.terms.depends_on(*it, Source::Index)) =>
            {
                let at = evaluator.users_code(evaluator.frame().at).location();
                watch
                    .launch
                    .iter_mut()
                    .for_each(|launch| _ = launch.grid_barrier.get_or_insert(at.clone()));
            }
            Event::KernelEnd(launched) => self.record(launched, evaluator, watch),
            _ => {}
        }
    }

    fn record<'p>(
        &mut self,
        launched: &Launched<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let mut launch = launched.launch.clone();
        if evaluator.thread.is_none() {
            launch.recursion_depth = self.recursion_depth.take();
        }
        if evaluator.repetition.is_speculative {
            launch.witness = Some("if the loop around it goes on".into());
        }
        launch.thread_faults = self.thread_faults.pop().unwrap_or_default();
        if evaluator.thread.is_none() {
            add_kernel_faults(&mut launch, launched, evaluator, watch);
        }
        // The count of rounds that is not known is most often what the buffer was sized by.
        if evaluator.repetition.is_speculative {
            launch.thread_faults.retain(|fault| !overruns_buffer(fault));
        }
        if evaluator.repetition.is_speculative || watch.start == Start::MainWithoutArguments {
            launch.thread_faults.iter_mut().for_each(|fault| fault.grounds.inputs = true);
        }
        self.note_coverage(launched, evaluator, watch);

        let conditions: Vec<Term> = evaluator.state.conditions.iter().collect();
        let tested = evaluator.terms.symbols(&conditions);
        let extents =
            launch.grid.iter_mut().chain(&mut launch.block).chain([&mut launch.dynamic_shared]);
        for (extent, size) in extents.zip(launched.sizes.all()) {
            extent.passed_at = passed_at(size, evaluator);
            // Code out of view has been asked whether this size will do.
            if extent.value > Some(1)
                && tested
                    .iter()
                    .filter_map(|it| self.answers.get(it))
                    .flatten()
                    .any(|asked| *asked == size.term)
            {
                extent.value = None;
            }
        }
        let is_status = |symbol: &Term| evaluator.terms.range(*symbol).most == 999;
        let (statuses, properties): (Vec<Term>, Vec<Term>) = tested
            .iter()
            .filter(|it| evaluator.terms.source(**it) == Some(Source::Device))
            .partition(|it| is_status(it));
        if !properties.is_empty() {
            relax(&mut launch);
        }
        // The size was chosen after the GPU's answer to the opt-in.
        if evaluator
            .terms
            .symbols(&[launched.sizes.shared.term])
            .iter()
            .any(|it| is_status(it) && evaluator.terms.source(*it) == Some(Source::Device))
        {
            launch.shared_opt_in = Setting::Unknown;
        }
        let refusals = conditions
            .iter()
            .filter(|it| evaluator.terms.symbols_of(**it).iter().any(|it| statuses.contains(it)))
            .copied()
            .collect::<Vec<_>>();
        let refusals: Vec<Term> = refusals.into_iter().map(|it| evaluator.terms.not(it)).collect();
        if !statuses.is_empty() {
            self.paths.push(evaluator.state.conditions.clone());
        }
        self.launched.insert(Some(launched.record.name.clone()));
        if watch.findings.has_all_launches(&launched.call.location, &launched.record.name) {
            return;
        }
        // The rounds of a loop around it mostly repeat each other's searches.
        let searches = self
            .searches
            .entry((
                launched.call.location.clone(),
                launched.call.caller.clone(),
                launched.record.name.clone(),
            ))
            .or_default();
        *searches += 1;
        let may_search = *searches <= MAX_SEARCHES;
        let is_worth_it =
            launched.is_run || launched.kernel.is_none() || watch.findings.launches.len() < 2_000;
        let witnessed =
            (may_search && is_worth_it).then(|| witnessed(&launch, launched, evaluator)).flatten();
        if may_search && witnessed.is_none() && watch.start != Start::MainWithoutArguments {
            launch.thresholds =
                thresholds::find(&launch, launched, evaluator, &watch.findings.stated);
        }
        if let Some(Some(path)) = self.opt_ins.get(&launched.record.name)
            && !self.prepared.contains(&None)
        {
            let stated = &watch.findings.stated;
            launch.thresholds.extend(thresholds::before_opt_in(path, launched, evaluator, stated));
        }
        // Code that has asked the GPU is taken to keep within what it said.
        launch
            .thresholds
            .retain(|it| it.size != LaunchSize::DynamicShared || properties.is_empty());
        for kernel in records(launched, evaluator, watch) {
            for launch in [&launch].into_iter().chain(&witnessed) {
                let site = LaunchSite { launch: launch.clone(), kernel: kernel.clone() };
                if refusals.is_empty() {
                    add(site, watch)
                } else {
                    self.agreed.push((site, refusals.clone()))
                }
            }
        }
    }

    fn note_coverage<'p>(
        &self,
        launched: &Launched<'_, 'p>,
        evaluator: &Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let terms: Vec<Term> = launched.sizes.all().map(|size| size.term).collect();
        let is_chosen = |symbol: &Term| {
            !matches!(evaluator.terms.source(*symbol), Some(Source::Unknown | Source::Data))
        };
        let is_sized = evaluator.terms.symbols(&terms[..6]).iter().all(is_chosen);
        *watch.findings.sized.entry(launched.call.location.clone()).or_default() |= is_sized;
        if !is_sized {
            watch.note_unknown_size(Some(&launched.call.location), evaluator);
        }
        let symbols = evaluator.terms.symbols(&terms);
        for (block, name) in &self.undeclared {
            if evaluator.first_symbol(*block).is_some_and(|symbol| symbols.contains(&symbol)) {
                watch
                    .findings
                    .gaps
                    .insert((launched.call.location.clone(), Gap::Undeclared { name: *name }));
            }
        }
    }

    /// Where the program launches otherwise if the GPU refuses, the refusal is no fault.
    pub fn finish(self, watch: &mut Watch) {
        let taken: LazyCell<FxHashSet<Term>, _> =
            LazyCell::new(|| self.paths.iter().flat_map(|path| path.iter()).collect());
        for (mut site, refusals) in self.agreed {
            if refusals.iter().any(|condition| taken.contains(condition)) {
                (
                    site.launch.shared_opt_in,
                    site.launch.dynamic_shared.value,
                    site.launch.cluster,
                ) = (Setting::Unknown, None, None);
            }
            add(site, watch);
        }
        watch.findings.prepared.extend(self.prepared.difference(&self.launched).cloned());
    }
}

/// Puts what the checks on formulas found beside what the block machine did, without repeats.
fn add_kernel_faults<'p>(
    launch: &mut Launch,
    launched: &Launched<'_, 'p>,
    evaluator: &Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) {
    let Some(running) = &mut watch.launch else { return };
    launch.grid_barrier = running.grid_barrier.take();
    let mut found = std::mem::take(&mut running.faults);
    // Where the block machine has found a mistake, what the formulas show may only follow from it.
    found.retain(|fault| {
        launch
            .thread_faults
            .iter()
            .all(|it| fault.check == ThreadCheck::IndexOverflow && it.check != fault.check)
    });
    launch.thread_faults.extend(found);
    // That the launch gives too little is told at the launch.
    for fault in launch.thread_faults.extract_if(.., |fault| beyond_dynamic(fault).is_some()) {
        let Some((needed, given)) = beyond_dynamic(&fault) else { continue };
        let too_small = Fault {
            kernel: Some(launched.call.name.clone()),
            access: Some(fault.actor.trace.site.location),
            is_certain: given == 0 && fault.grounds == Grounds::default(),
            is_remote: fault.grounds.is_threshold,
            witness: fault.grounds.condition.as_deref().map(Into::into),
            ..Fault::new(launched.call, FaultKind::SharedTooSmall { needed, given })
        };
        watch.report(too_small, evaluator);
    }
}

fn overruns_buffer(fault: &ThreadFault) -> bool {
    fault.mistake == Mistake::Overrun
        && fault.place.as_ref().is_some_and(|it| it.region.memory == Memory::Global)
}

/// The bytes of dynamic shared memory that a fault needs, and those that there are.
fn beyond_dynamic(fault: &ThreadFault) -> Option<(u64, u64)> {
    let place = fault.place.as_ref().filter(|it| {
        fault.mistake == Mistake::Overrun && it.region.memory == Memory::DynamicShared
    })?;
    let Size::Known(given) = place.region.size else { return None };
    Some((
        u64::try_from(place.offset?).ok().filter(|it| *it < 1 << 31)? + u64::from(place.bytes),
        given,
    ))
}

fn add(site: LaunchSite, watch: &mut Watch) {
    let witness = (watch.start == Start::MainWithoutArguments).then_some(WITHOUT_ARGUMENTS);
    watch.findings.add_launch(site, watch.start != Start::Function, witness);
}

/// The kernel's record; one for each architecture if they see its code differently.
fn records<'p>(
    launched: &Launched<'_, 'p>,
    evaluator: &Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) -> Vec<Kernel> {
    let Some(kernel) = launched.kernel else { return vec![launched.record.clone()] };
    watch.findings.visit(evaluator.sema, kernel);
    let mut all = Vec::new();
    for (survey, archs) in evaluator.surveys.for_each_pass(evaluator.sema, kernel) {
        watch.findings.add_kernel(&survey, archs);
        let each = archs.iter().copied().map(Some).chain(archs.is_empty().then_some(None));
        all.extend(each.map(|arch| Kernel { arch, ..survey.kernel.clone() }));
    }
    all
}

/// The code has asked the GPU, so a size that fits some GPU is taken to fit this one.
fn relax(launch: &mut Launch) {
    let fits_some_gpu = |bytes: u64| bytes <= Limits::largest_shared_per_block();
    let is_provided_for = match launch.shared_opt_in {
        Setting::Set(bytes) => {
            fits_some_gpu(bytes) && launch.dynamic_shared.value.is_none_or(|asked| asked <= bytes)
        }
        Setting::Unknown => launch.dynamic_shared.value.is_none_or(fits_some_gpu),
        Setting::Unset => false,
    };
    if is_provided_for {
        (launch.shared_opt_in, launch.dynamic_shared.value) = (Setting::Unknown, None);
    }
}

/// The integers that an argument is, or holds if it is a `dim3`.
fn numbers_in<'p>(
    value: &Value<'p>,
    node: crate::cpp::sema::ir::Node<'p>,
    evaluator: &Evaluator<'_, 'p>,
) -> SmallVec<[Int<'p>; 3]> {
    let as_int = |value: &Value<'p>| if let Value::Int(int) = value { Some(*int) } else { None };
    match evaluator.existing_block(value) {
        Some(block)
            if node.is_place()
                && (node.ty.is_integral()
                    || node.ty.class().is_some_and(|class| class.is_library("dim3"))) =>
        {
            evaluator.contents(block).values().filter_map(as_int).collect()
        }
        _ => as_int(value).into_iter().collect(),
    }
}

/// The outermost call that gave this very value to functions which only handed it on.
fn passed_at<'p>(size: Int<'p>, evaluator: &Evaluator<'_, 'p>) -> Option<Location> {
    let made_at = size.made_at?;
    let is_it = |int: &Int<'p>| {
        int.term == size.term && int.made_at.is_some_and(|other| std::ptr::eq(other, made_at))
    };
    let mut blamed = None;
    for pair in evaluator.frames.windows(2).rev().filter(|pair| !pair[1].is_library) {
        if !pair[1].arguments.iter().any(|it| numbers_in(&it.0, it.1, evaluator).iter().any(is_it))
        {
            break;
        }
        blamed =
            Some(pair[0].at).filter(|at| !at.is_library() && pair[0].function.is_some()).or(blamed);
    }
    blamed.map(|at| at.location())
}

/// The launch under inputs for which the code's own caps give sizes that CUDA refuses.
fn witnessed<'p>(
    launch: &Launch,
    launched: &Launched<'_, 'p>,
    evaluator: &mut Evaluator<'_, 'p>,
) -> Option<Launch> {
    let [grid, block] =
        [launched.sizes.grid, launched.sizes.block].map(|sizes| sizes.map(|size| size.term));
    let block = block.map(|it| witness::known_cases(&mut evaluator.terms, it));
    let shared = launched.sizes.shared.term;
    let threads =
        launched.record.bounds.thread_limit().unwrap_or(u64::MAX).min(MAX_THREADS_PER_BLOCK);
    let shared_limit = match launch.shared_opt_in {
        Setting::Unset => DEFAULT_SHARED_BYTES,
        Setting::Set(bytes) => bytes,
        Setting::Unknown => u64::MAX,
    };
    let each = block
        .into_iter()
        .zip(MAX_BLOCK)
        .chain(grid.into_iter().zip(MAX_GRID).skip(1))
        .chain([(shared, shared_limit)]);
    let mut limits =
        each.map(|(size, limit)| (vec![size], limit)).chain([(block.to_vec(), threads)]);
    let (factors, values) = limits.find_map(|(factors, limit)| {
        let product =
            factors.iter().fold(Term::ONE, |all, next| evaluator.terms.apply(Op::Mul, all, *next));
        let limit = evaluator.terms.constant(limit);
        let goal = evaluator.terms.apply(Op::Greater, product, limit);
        let is_open =
            evaluator.range(product).exact().is_none() && evaluator.decide(goal) != Some(false);
        if !is_open || !witness::is_capped(evaluator, product) {
            return None;
        }
        let values: symbolic::Assignment =
            witness::problem(evaluator, &[product])?.smallest(goal)?;
        factors
            .iter()
            .all(|it| {
                values.value(&evaluator.terms, *it).is_some_and(|it| (1..1 << 31).contains(&it))
            })
            .then_some((factors, values))
    })?;
    let under = |extent: &Extent, size: Term| {
        let value = values.value(&evaluator.terms, size).filter(|_| factors.contains(&size));
        Extent {
            value: extent.value.or(value.and_then(|value| value.try_into().ok())),
            ..extent.clone()
        }
    };
    Some(Launch {
        grid: [0, 1, 2].map(|axis| under(&launch.grid[axis], grid[axis])),
        block: [0, 1, 2].map(|axis| under(&launch.block[axis], block[axis])),
        dynamic_shared: under(&launch.dynamic_shared, shared),
        witness: Some(witness::in_words(&evaluator.terms, &values, &factors)?),
        thread_faults: Vec::new(),
        ..launch.clone()
    })
}
