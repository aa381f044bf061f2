//! The kernels of each graph that can be launched, and whether a stream is being captured.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::calls::Params;
use super::queue::{self, Launch, Launches, Work};
use super::stack::Site;
use super::system::locked;
use super::{driver, kernels};

const MAX_GRAPHS: usize = 256;
const MAX_NODES: usize = 1024;
const KERNEL_NODE: u32 = 0;
/// A child graph, and a conditional node.
const NESTING_NODES: [u32; 2] = [4, 13];

#[derive(Clone)]
struct Graph {
    launches: Arc<[Launch]>,
    has_others: bool,
    /// Of its first launch.
    site: Option<Arc<Site>>,
}

static GRAPHS: Mutex<BTreeMap<u64, Graph>> = Mutex::new(BTreeMap::new());
static CAPTURES: AtomicU64 = AtomicU64::new(0);

pub fn capture_begins() {
    CAPTURES.fetch_add(1, Ordering::Relaxed);
}

pub fn capture_ends() {
    CAPTURES.try_update(Ordering::Relaxed, Ordering::Relaxed, |open| open.checked_sub(1)).ok();
}

pub fn is_any_captured() -> bool {
    CAPTURES.load(Ordering::Relaxed) > 0
}

pub fn is_captured(stream: u64) -> bool {
    is_any_captured() && driver::is_capturing(stream)
}

pub fn instantiated(context: u64, executable: u64, graph: u64) {
    if locked(&GRAPHS).len() == MAX_GRAPHS {
        return;
    }
    let Some(nodes) = driver::nodes(graph, MAX_NODES) else { return };
    let (mut launches, mut has_others) = (Vec::new(), false);
    for (node, kind) in nodes {
        let launch = if kind == KERNEL_NODE { kernel_node(context, node) } else { None };
        has_others |= NESTING_NODES.contains(&kind) || kind == KERNEL_NODE && launch.is_none();
        launches.extend(launch);
    }
    locked(&GRAPHS).insert(executable, Graph { launches: launches.into(), has_others, site: None });
}

fn kernel_node(context: u64, node: u64) -> Option<Launch> {
    let words = driver::kernel_node(node)?;
    // SAFETY: they are a `CUDA_KERNEL_NODE_PARAMS`, whose pointers the graph keeps alive.
    let params = unsafe { Params::new(words.as_ptr().cast()) };
    let handle = [params.word(0), params.word(56)].into_iter().find(|it| *it != 0)?;
    let kernel = kernels::of(context, handle, || None);
    let arguments = queue::arguments(&kernel, params.at(40));
    Some(Launch {
        kernel,
        grid: params.extents(8),
        block: params.extents(20),
        shared: params.int(32).into(),
        arguments,
        ordinal: None,
    })
}

/// It has been changed or destroyed.
pub fn forget(executable: u64) {
    locked(&GRAPHS).remove(&executable);
}

pub fn launched(context: u64, executable: u64, stream: u64) {
    let known = locked(&GRAPHS).get(&executable).cloned();
    let Some(Graph { launches, has_others, site }) = known else {
        return queue::add(
            context,
            stream,
            Work {
                launches: Launches::Graph(Arc::new([])),
                has_others: true,
                site: None,
                is_site_own: false,
            },
        );
    };
    let is_site_own = site.is_none();
    let site = site.or_else(|| Some(Arc::new(Site::here())));
    locked(&GRAPHS).entry(executable).and_modify(|graph| graph.site.clone_from(&site));
    let launches = Launches::Graph(launches);
    queue::add(context, stream, Work { launches, has_others, site, is_site_own });
}
