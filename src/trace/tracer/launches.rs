//! Launches: the first of each kernel and those that fail are sent, and the rest only counted.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::calls::{Form, Params};
use super::driver;
use super::parent::{self, COUNTERS, Object, Quoted};
use super::system::locked;

const ATTRIBUTE_BYTES: usize = 72;
const ATTRIBUTE_CLUSTER: u32 = 4;
const MAX_ATTRIBUTES: u32 = 64;

struct Seen {
    /// By context and handle. A handle can be used again once its module is unloaded.
    by_handle: BTreeMap<(u64, u64), usize>,
    counters_used: usize,
}

static SEEN: Mutex<Seen> = Mutex::new(Seen { by_handle: BTreeMap::new(), counters_used: 0 });

pub fn forget_handles() {
    locked(&SEEN).by_handle.clear();
}

pub fn handle(form: Form, params: Params) -> u64 {
    params.word(if matches!(form, Form::Driver | Form::Runtime) { 0 } else { 8 })
}

/// Counts a launch that succeeded, and gives the kernel's counter if this was its first.
pub fn count(context: u64, handle: u64) -> Option<usize> {
    let mut seen = locked(&SEEN);
    if let Some(&counter) = seen.by_handle.get(&(context, handle)) {
        parent::count(counter);
        return None;
    }
    seen.counters_used = (seen.counters_used + 1).min(COUNTERS);
    let counter = seen.counters_used;
    seen.by_handle.insert((context, handle), counter);
    parent::count(counter);
    Some(counter)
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

/// From `CUlaunchConfig` or `cudaLaunchConfig_t`, which are alike from here on.
fn cluster(config: Params) -> Option<[u32; 3]> {
    let attributes = config.follow(40);
    (0..config.int(48).min(MAX_ATTRIBUTES) as usize)
        .map(|index| index * ATTRIBUTE_BYTES)
        .find(|&offset| attributes.int(offset) == ATTRIBUTE_CLUSTER)
        .map(|offset| attributes.extents(offset + 8))
}
