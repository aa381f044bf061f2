//! Launches: the first of each kernel and those that fail are sent, and the rest only counted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::calls::{Form, Params};
use super::driver;
use super::kernels::Kernel;
use super::parent::{self, COUNTERS, Object, Quoted};
use super::queue::{self, Launch, Launches, Work};
use super::stack::Site;
use super::system::locked;

const ATTRIBUTE_BYTES: usize = 72;
const ATTRIBUTE_CLUSTER: u32 = 4;
/// A programmatic event, and one for the completion of the launch.
const EVENT_ATTRIBUTES: [u32; 2] = [7, 12];
const MAX_ATTRIBUTES: u32 = 64;

/// A stack costs more than a launch, so it is taken for the first of each kernel and of the process.
const STACKS_OF_KERNEL: u64 = 4;
const STACKS_OF_PROCESS: u64 = 256;

pub fn handle(form: Form, params: Params) -> u64 {
    params.word(if matches!(form, Form::Driver | Form::Runtime) { 0 } else { 8 })
}

/// Counts a launch that succeeded, and gives the kernel's counter if this was its first.
pub fn count(kernel: &Kernel) -> Option<usize> {
    static USED: AtomicUsize = AtomicUsize::new(0);
    let mut is_first = false;
    let counter = *kernel.counter.get_or_init(|| {
        is_first = true;
        (USED.fetch_add(1, Ordering::Relaxed) + 1).min(COUNTERS)
    });
    parent::count(counter);
    is_first.then_some(counter)
}

/// Of a call of the driver.
pub fn stream(form: Form, params: Params) -> u64 {
    if form == Form::Driver { params.word(40) } else { params.follow(0).word(32) }
}

/// A launch of the driver's, with its arguments.
pub fn read(kernel: Arc<Kernel>, form: Form, params: Params, ordinal: Option<u64>) -> Launch {
    let (sizes, pair) = if form == Form::Driver {
        (params.at(8), params.at(48))
    } else {
        (params.follow(0), params.at(16))
    };
    let (grid, block, shared) = (sizes.extents(0), sizes.extents(12), sizes.int(24).into());
    Launch { arguments: queue::arguments(&kernel, pair), kernel, grid, block, shared, ordinal }
}

/// Puts a launch of the driver's in the queue, and gives it as a sample if its shape is new.
pub fn enqueue(
    context: u64,
    kernel: Arc<Kernel>,
    form: Form,
    params: Params,
    needs_site: bool,
) -> Option<Object> {
    static LAUNCHES: AtomicU64 = AtomicU64::new(0);
    let ordinal = kernel.launches.fetch_add(1, Ordering::Relaxed);
    let launch = read(kernel, form, params, Some(ordinal));
    let Launch { ref kernel, grid, block, .. } = launch;
    let is_site_own = LAUNCHES.fetch_add(1, Ordering::Relaxed) < STACKS_OF_PROCESS
        || ordinal < STACKS_OF_KERNEL
        || needs_site;
    let here = is_site_own.then(|| Arc::new(Site::here()));
    let mut history = locked(&kernel.history);
    if here.is_some() {
        history.site = here;
    }
    let site = history.site.clone();
    let slot = history.shapes.iter_mut().find(|it| it.is_none_or(|shape| shape == [grid, block]));
    let is_sample = slot.is_some_and(|slot| slot.replace([grid, block]).is_none());
    drop(history);
    let sample = (is_sample && launch.arguments.is_some()).then(|| launch.as_sample());
    queue::add(
        context,
        stream(form, params),
        Work { launches: Launches::One(launch), has_others: false, site, is_site_own },
    );
    sample
}

/// `handle` is what the driver was given, if the launch got that far.
pub fn describe(form: Form, params: Params, handle: Option<u64>, symbol: Option<String>) -> Object {
    let config = params.follow(0);
    let (sizes, start, shared, cluster) = match form {
        Form::Driver => (params, 8, params.int(32).into(), None),
        Form::Runtime => (params, 8, params.word(40), None),
        Form::DriverConfig => (config, 0, config.int(24).into(), cluster(config)),
        Form::RuntimeConfig => (config, 0, config.word(24), cluster(config)),
    };
    let kernel = match handle {
        Some(handle) => driver::kernel(handle, symbol),
        None => Object::default().optional("name", symbol.map(Quoted)),
    };
    let launch = Object::operation("launch")
        .value("kernel", kernel)
        .numbers("grid", &sizes.extents(start))
        .numbers("block", &sizes.extents(start + 12))
        .value("shared", shared)
        .optional("stack_limit", driver::stack_limit());
    match cluster {
        Some(cluster) => launch.numbers("cluster", &cluster),
        None => launch,
    }
}

fn cluster(config: Params) -> Option<[u32; 3]> {
    Some(attribute(config, ATTRIBUTE_CLUSTER)?.extents(0))
}

pub fn records_event(form: Form, params: Params) -> bool {
    form == Form::DriverConfig
        && EVENT_ATTRIBUTES.iter().any(|id| attribute(params.follow(0), *id).is_some())
}

/// Its value, from `CUlaunchConfig` or `cudaLaunchConfig_t`, which are alike from here on.
fn attribute(config: Params, id: u32) -> Option<Params> {
    let mut each = (0..config.int(48).min(MAX_ATTRIBUTES) as usize)
        .map(|index| config.follow(40).at(index * ATTRIBUTE_BYTES));
    each.find(|it| it.int(0) == id).map(|it| it.at(8))
}
