//! Launches, in every spelling.

use std::sync::Arc;

use super::{Table, handle, report};
use crate::cpp::effort::Work;
use crate::cpp::eval::{Arguments, Evaluator, Event, Int, Invocation, Launched, Sizes, Value};
use crate::cpp::library;
use crate::cpp::sema::ir::{ExprKind, Node};
use crate::cpp::sema::{Instance, POINTER_BYTES, identity_of};
use crate::cpp::summary::Effects;
use crate::host::{Attribute, Touch};
use crate::model::host::{self, Call, Space};
use crate::model::{Extent, Input, Kernel, Launch, Setting};
use crate::symbolic::{Term, Width};

/// How often one place's kernel is run in one run of the host: in all, and with the same values.
const MAX_RUNS: usize = 8;
const MAX_RUNS_ALIKE: usize = 1;
const MAX_ATTRIBUTES: u64 = 16;

pub const TABLE: Table = &[
    (&["<<<>>>"], 5, |it, call| {
        let request = Request {
            arguments: Given::Each(call.arguments[5..].to_vec()),
            ..Request::new(it, call)
        };
        it.emit(Event::ApiCall { name: "<<<>>>", is_discarded: true, collects: false });
        launch_each(it, call, call.value(0), &request)
    }),
    (&["__launch", "__launch_cooperative"], 6, |it, call| {
        let mut request =
            Request { arguments: Given::Packed(call.value(5).clone()), ..Request::new(it, call) };
        request.is_cooperative = Some(call.name == "__launch_cooperative");
        if call.arguments.len() > 7 {
            request.read_attributes(it, call);
        }
        launch_each(it, call, call.value(0), &request)
    }),
    (&["__add_kernel_node"], 4, |it, call| {
        let request = Request { is_deferred: true, is_cooperative: None, ..Request::new(it, call) };
        launch_each(it, call, call.value(0), &request)
    }),
];

/// What a pointer to a kernel leads to.
#[derive(Clone)]
pub enum Target<'p> {
    InView(&'p Instance<'p>),
    Declared(&'p Instance<'p>),
    /// From a module: by its name, and a number that tells the modules apart.
    Loaded(Arc<str>, u64),
    /// Only the same value is the same kernel.
    Unknown,
}

impl<'p> Target<'p> {
    pub fn of(evaluator: &mut Evaluator<'_, 'p>, value: &Value<'p>) -> Self {
        match evaluator.settled(value) {
            Value::Function(kernel) if evaluator.sema.definition(kernel).is_some() => {
                Self::InView(kernel)
            }
            Value::Function(kernel) => Self::Declared(kernel),
            Value::Pointer(handle)
                if let block = evaluator.block(handle.block)
                    && let Some(name) = &block.text =>
            {
                Self::Loaded(name.clone(), identity_of(block.size))
            }
            _ => Self::Unknown,
        }
    }

    /// `None` if it could be any kernel, or any instance of a template.
    pub fn name(&self) -> Option<Arc<str>> {
        match self {
            Self::InView(kernel) | Self::Declared(kernel) => {
                Some(kernel.qualified_name()).filter(|name| !name.contains('?')).map(Arc::from)
            }
            Self::Loaded(name, _) => Some(name.clone()),
            Self::Unknown => None,
        }
    }

    /// What the host machine knows it by.
    pub fn key(&self) -> Option<Arc<str>> {
        match self {
            Self::Loaded(name, module) => Some(format!("{name} {module}").into()),
            _ => self.name(),
        }
    }
}

#[derive(Clone)]
enum Given<'p> {
    Each(Arguments<'p>),
    /// An array of pointers to the arguments.
    Packed(Value<'p>),
    None,
}

struct Request<'p> {
    sizes: Sizes<'p>,
    stream: u64,
    arguments: Given<'p>,
    cluster: Option<[Int<'p>; 3]>,
    /// An attribute of the launch stands in for the kernel's opt-in.
    allows_large_cluster: bool,
    shared_mode: Option<u64>,
    is_cooperative: Option<bool>,
    is_deferred: bool,
}

impl<'p> Request<'p> {
    fn new(evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) -> Self {
        let [grid, block] = [1, 2].map(|position| extents(evaluator, call.value(position)));
        Self {
            sizes: Sizes { grid, block, shared: call.integer(evaluator, 3, Width::U64) },
            stream: call.arguments.get(4).map_or(0, |stream| handle(evaluator, &stream.0)),
            arguments: Given::None,
            cluster: None,
            allows_large_cluster: false,
            shared_mode: Some(0),
            is_cooperative: Some(false),
            is_deferred: evaluator.thread.is_some() || evaluator.state.machine.is_capturing(),
        }
    }

    fn read_attributes(&mut self, evaluator: &mut Evaluator<'_, 'p>, call: &Invocation<'_, 'p>) {
        let (sema, int) = (evaluator.sema, evaluator.sema.basic.int);
        let class = call.arguments[6].1.ty.pointee().and_then(|ty| ty.class());
        let layout = class.and_then(|class| {
            Some((sema.layout(class).size.bytes, sema.field_named(class, "val")?.offset))
        });
        let (Some((stride, value_offset)), Some(count @ ..=MAX_ATTRIBUTES)) =
            (layout, call.unsigned(evaluator, 7))
        else {
            (self.allows_large_cluster, self.shared_mode, self.is_cooperative) = (true, None, None);
            return;
        };
        for position in 0..count {
            let [id, value] = [0, value_offset]
                .map(|offset| evaluator.at_offset(call.value(6), position * stride + offset));
            let (id, number) = (evaluator.load(&id, int), evaluator.load(&value, int));
            let (id, number) =
                (evaluator.unsigned(&id).map(i128::from), evaluator.unsigned(&number));
            let is = |name| id.is_none() || id == library::constant(name);
            if id.is_some() && is("cudaLaunchAttributeClusterDimension") {
                self.cluster = Some(extents(evaluator, &value));
            }
            if is("cudaLaunchAttributePortableClusterSizeMode") {
                self.allows_large_cluster |= id.is_none()
                    || number.is_none_or(|mode| {
                        Some(mode.into())
                            == library::constant("cudaLaunchPortableClusterModeAllowNonPortable")
                    });
            }
            if is("cudaLaunchAttributeCooperative") {
                self.is_cooperative = id.and(number).map(|it| it != 0);
            }
            if is("cudaLaunchAttributeSharedMemoryMode") {
                self.shared_mode = id.and(number);
            }
        }
    }
}

/// From the place of a `dim3`.
fn extents<'p>(evaluator: &mut Evaluator<'_, 'p>, place: &Value<'p>) -> [Int<'p>; 3] {
    [0, 4, 8].map(|offset| {
        let place = evaluator.at_offset(place, offset);
        match evaluator.load(&place, evaluator.sema.basic.unsigned) {
            Value::Int(int) => int,
            other => Int { term: evaluator.number(&other), set_at: None, made_at: None },
        }
    })
}

/// A pointer that may lead to several kernels launches each under its own condition.
fn launch_each<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    kernel: &Value<'p>,
    request: &Request<'p>,
) -> Option<Value<'p>> {
    evaluator.note_activity();
    match evaluator.settled(kernel) {
        Value::Choice(choice) if choice.no == Value::ZERO => {
            _ = launch_each(evaluator, call, &choice.yes, request)
        }
        Value::Choice(choice) if choice.yes == Value::ZERO => {
            _ = launch_each(evaluator, call, &choice.no, request)
        }
        Value::Choice(choice) => {
            let side = |kernel| {
                move |it: &mut Evaluator<'_, 'p>| {
                    launch_each(it, call, kernel, request).unwrap_or_default()
                }
            };
            evaluator.branch(choice.condition, side(&choice.yes), side(&choice.no));
        }
        only => {
            let target = Target::of(evaluator, &only);
            launch(evaluator, call, &target, request);
        }
    }
    None
}

fn launch<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    call: &Invocation<'_, 'p>,
    target: &Target<'p>,
    request: &Request<'p>,
) {
    let kernel = if let Target::InView(kernel) = target { Some(*kernel) } else { None };
    let arguments = arguments_of(evaluator, &request.arguments, target, call.node);
    let survey = kernel.map(|kernel| evaluator.surveys.of(evaluator.sema, kernel, None));
    let unseen = survey.is_none().then(|| record_of_unseen(evaluator, target, call));
    let Some(record) = survey.as_ref().map(|it| &it.kernel).or(unseen.as_ref()) else { return };
    let step = evaluator.call_named(&record.name, call.node.at);
    let launch = launch_record(evaluator, target, request, &step.location);
    let heap_held = evaluator.state.machine.heap_held();
    if !request.is_deferred {
        evaluator.state.machine.run(record, kernel.is_some(), &step);
    }
    evaluator.state.machine.use_stream(Some(request.stream));
    let is_empty = request.sizes.all().take(6).any(|size| evaluator.range(size.term).most < 1);
    let may_run =
        evaluator.thread.is_none() && !is_empty && !matches!(request.arguments, Given::None);
    let run = kernel.map(|kernel| identity_of_run(kernel, request, &arguments));
    let is_run = may_run
        && kernel
            .zip(run)
            .is_some_and(|(kernel, run)| is_due(evaluator, kernel, run, &arguments, call));
    let launched = Launched {
        kernel,
        record,
        launch: &launch,
        sizes: &request.sizes,
        arguments: &arguments,
        call: &step,
        heap_held,
        is_deferred: request.is_deferred,
        is_run,
    };
    evaluator.emit(Event::Launch(&launched));
    match kernel {
        Some(kernel) if is_run => {
            match evaluator.run_kernel(kernel, &arguments, &request.sizes, None) {
                Some(touched) => {
                    let position = |block| {
                        arguments
                            .iter()
                            .position(|it| evaluator.existing_block(&it.0) == Some(block))
                    };
                    let footprint = touched
                        .into_iter()
                        .filter_map(|(block, it)| Some((position(block)?, it)))
                        .collect();
                    evaluator.footprints.extend(run.map(|run| (run, footprint)));
                }
                None => evaluator.emit(Event::OutOfSteps { function: kernel }),
            }
        }
        _ => skip(evaluator, &arguments, kernel.is_some()),
    }
    evaluator.emit(Event::KernelEnd(&launched));
    if evaluator.thread.is_none() && !matches!(request.arguments, Given::None) {
        enqueue(evaluator, request.stream, run, &arguments, &step);
    }
}

fn enqueue<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    stream: u64,
    run: Option<u64>,
    arguments: &Arguments<'p>,
    step: &Call,
) {
    let footprint = run.and_then(|run| evaluator.footprints.get(&run)).cloned().unwrap_or_default();
    let each = footprint.into_iter().filter_map(|(position, it)| {
        let (value, node) = &arguments[position];
        let pointer = evaluator.pointer(value)?;
        let pointer = host::Pointer {
            offset: Some(it.offset),
            ..evaluator.describe(pointer, evaluator.quote(node))
        };
        Some(Touch { pointer, bytes: it.bytes, is_write: it.is_write })
    });
    let touches: Vec<Touch> = each.collect();
    evaluator.emit(Event::Queued { stream, call: step });
    let machine = &mut evaluator.state.machine;
    let fault = machine
        .check_launch_stream(stream, step)
        .or_else(|| machine.enqueue(stream, &touches, step));
    report(evaluator, &[], fault);
}

/// Equal for launches with the same sizes, numbers and offsets.
fn identity_of_run<'p>(
    kernel: &'p Instance<'p>,
    request: &Request<'p>,
    arguments: &Arguments<'p>,
) -> u64 {
    let offset = |value: &Value<'p>| {
        if let Value::Pointer(pointer) = value { Some(pointer.offset) } else { value.term() }
    };
    let sizes = request.sizes.all().map(|size| Some(size.term));
    let values: Vec<Option<Term>> = sizes.chain(arguments.iter().map(|it| offset(&it.0))).collect();
    identity_of((kernel.identity, values))
}

fn record_of_unseen<'p>(
    evaluator: &Evaluator<'_, 'p>,
    target: &Target<'p>,
    call: &Invocation<'_, 'p>,
) -> Kernel {
    let written = call.arguments[0].1;
    let name = match (target, &written.kind) {
        (Target::Declared(kernel), _) => kernel.qualified_name().into(),
        (Target::Loaded(name, _), _) => name.clone(),
        (_, ExprKind::Load(place)) if let ExprKind::Undeclared(name) = place.kind => {
            name.as_str().into()
        }
        _ => format!("{}?", evaluator.quote(written).unwrap_or_default()).into(),
    };
    let mut record =
        Kernel::new(name, evaluator.users_code(call.node.at).location(), Input::Source, None);
    if let Target::Declared(kernel) = target {
        record.bounds = evaluator.sema.bounds(kernel);
    }
    record
}

fn launch_record<'p>(
    evaluator: &Evaluator<'_, 'p>,
    target: &Target<'p>,
    request: &Request<'p>,
    at: &crate::source::Location,
) -> Launch {
    let extent = |size: Int<'p>| Extent {
        value: evaluator.range(size.term).unsigned(),
        formula: size.set_at.and_then(|node| evaluator.quote(node)),
        set_at: size.set_at.map(|node| node.at.location()),
        passed_at: None,
    };
    let mut launch = Launch {
        grid: request.sizes.grid.map(extent),
        block: request.sizes.block.map(extent),
        dynamic_shared: extent(request.sizes.shared),
        cluster: request.cluster.map(|sizes| sizes.map(extent)),
        location: Some(at.clone()),
        is_cooperative: request.is_cooperative,
        ..Launch::default()
    };
    let machine = &evaluator.state.machine;
    let key = target.key().unwrap_or_default();
    machine.complete(&key, &mut launch);
    if request.allows_large_cluster {
        launch.large_cluster_opt_in = Setting::Set(1);
    }
    let own_mode = if let Setting::Set(mode) = machine.attribute(&key, Attribute::SharedMode) {
        mode
    } else {
        0
    };
    let allows = |name| {
        request.shared_mode.map(|mode| Some(mode.max(own_mode).into()) >= library::constant(name))
    };
    if allows("cudaSharedMemoryModeAllowNonPortable") != Some(false)
        || target.key().is_none() && machine.has_attributes()
        || evaluator.thread.is_some()
    {
        launch.shared_opt_in = Setting::Unknown;
    }
    if target.key().is_none() && machine.has_attributes() {
        launch.large_cluster_opt_in = Setting::Unknown;
    }
    launch.allows_oversized_shared =
        allows("cudaSharedMemoryModeAllowOversizedSharedMemory") == Some(true);
    launch
}

fn arguments_of<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    given: &Given<'p>,
    target: &Target<'p>,
    node: Node<'p>,
) -> Arguments<'p> {
    let sema = evaluator.sema;
    let array = match given {
        Given::Each(arguments) => return arguments.clone(),
        Given::None => return Vec::new(),
        Given::Packed(array) => array,
    };
    let (Target::InView(kernel) | Target::Declared(kernel)) = target else {
        // Each points to an argument, which the kernel gets by value.
        let held = |evaluator: &Evaluator<'_, 'p>, value: &Value<'p>| -> Vec<Value<'p>> {
            evaluator
                .existing_block(value)
                .map(|id| evaluator.contents(id).values().cloned().collect())
                .unwrap_or_default()
        };
        let each = held(evaluator, array).into_iter().flat_map(|slot| held(evaluator, &slot));
        return each.map(|value| (value, sema.unknown_node(sema.basic.unknown, node.at))).collect();
    };
    let each = kernel.parameters.iter().zip(0..).map(|(parameter, position)| {
        let slot = evaluator.at_offset(array, position * POINTER_BYTES);
        let place = evaluator.load(&slot, sema.basic.unknown);
        let value =
            if parameter.ty.is_aggregate() { place } else { evaluator.load(&place, parameter.ty) };
        (value, sema.unknown_node(parameter.ty, node.at))
    });
    each.collect()
}

/// Whether running the kernel again could show something new.
fn is_due<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    kernel: &'p Instance<'p>,
    run: u64,
    arguments: &Arguments<'p>,
    call: &Invocation<'_, 'p>,
) -> bool {
    let mut blocks: Vec<_> =
        evaluator.reachable(arguments.iter().map(|it| &it.0)).into_iter().collect();
    blocks.sort_unstable();
    let is_odd = |id: &&crate::cpp::eval::BlockId| {
        evaluator.state.machine.has_ended(id.number())
            || matches!(
                evaluator.block(**id).space,
                Space::Pageable | Space::Static | Space::Symbol
            )
    };
    let odd: Vec<_> =
        blocks.iter().filter(is_odd).map(|id| evaluator.block(*id).space as u8).collect();
    let place = identity_of((evaluator.users_code(call.node.at).key(), odd));
    let uses_heap = evaluator
        .summaries
        .of(evaluator.sema, evaluator.sema.on_device(kernel, None), None)
        .effects
        .contains(Effects::USES_HEAP);
    let is_allowed = evaluator.effort.allows(evaluator.sema, kernel, Work::Formulas);
    let runs = evaluator.launched.entry(place).or_default();
    let is_due = is_allowed
        && runs.len() < MAX_RUNS
        && runs.iter().filter(|earlier| **earlier == run).count() < MAX_RUNS_ALIKE;
    runs.extend(is_due.then_some(run));
    is_due || uses_heap
}

/// A kernel that is not run may write to all that it gets. One in view frees none of it.
fn skip<'p>(evaluator: &mut Evaluator<'_, 'p>, arguments: &Arguments<'p>, is_in_view: bool) {
    let mut roots: Vec<Value> = arguments.iter().map(|it| it.0.clone()).collect();
    roots.extend(evaluator.device_variables().into_iter().map(Value::from));
    let mut reached: Vec<_> = evaluator
        .reachable(&roots)
        .into_iter()
        .filter(|id| !evaluator.block(*id).space.is_plain_host())
        .collect();
    reached.sort_unstable();
    let is_argument = |evaluator: &Evaluator<'_, 'p>, id| {
        arguments
            .iter()
            .any(|it| it.1.ty.is_aggregate() && evaluator.existing_block(&it.0) == Some(id))
    };
    for id in reached {
        match () {
            () if is_argument(evaluator, id) => {}
            () if is_in_view => evaluator.forget_numbers(id),
            () => evaluator.erase(id),
        }
    }
}
