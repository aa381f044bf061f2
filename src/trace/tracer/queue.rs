//! The launches that may still be running, with their arguments. After a fault they are the suspects.

use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::calls::Params;
use super::kernels::Kernel;
use super::parent::Object;
use super::stack::Site;
use super::system::{self, locked};
use super::{driver, images};

const MAX_QUEUED: usize = 256;
const MAX_FORGOTTEN_STREAMS: usize = 1024;
/// The most code that is copied for a sample, and for a suspect.
const SAMPLE_CODE_BYTES: usize = 1 << 20;
const SUSPECT_CODE_BYTES: usize = 16 << 20;
/// A smaller number in an argument is not taken for an address of the host.
const LOWEST_ADDRESS: u64 = 1 << 32;
const MAX_PROBES: usize = 16;
const PER_THREAD_STREAM: u64 = 2;
const EXTRA_BUFFER: u64 = 1;

/// How many allocations and frees have been sent. It tells the parent what a launch found.
pub static MEMORY_EVENTS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u64,
    /// One after another, as [`Kernel::layout`] lists them.
    pub arguments: Option<Vec<u8>>,
    /// How many launches of the kernel came before it. `None` in a graph.
    pub ordinal: Option<u64>,
}

pub enum Launches {
    One(Launch),
    Graph(Arc<[Launch]>),
}

impl Launches {
    fn as_slice(&self) -> &[Launch] {
        match self {
            Self::One(launch) => std::slice::from_ref(launch),
            Self::Graph(launches) => launches,
        }
    }
}

/// One launch of a kernel or of a graph.
pub struct Work {
    pub launches: Launches,
    /// It does more than those launches.
    pub has_others: bool,
    pub site: Option<Arc<Site>>,
    /// False if the site is that of an earlier launch.
    pub is_site_own: bool,
}

/// A context, a stream, and for a stream that may be a thread's own that thread.
type Stream = (u64, u64, usize);

struct Entry {
    work: Work,
    stream: Stream,
    number: u64,
    memory_events: u64,
}

struct Queue {
    entries: VecDeque<Entry>,
    added: u64,
    /// The streams with work that no longer fits.
    forgotten: BTreeSet<Stream>,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { entries: VecDeque::new(), added: 0, forgotten: BTreeSet::new() });

thread_local! {
    /// How much work had been added when this thread began to wait.
    static WAITS_FOR: Cell<u64> = const { Cell::new(0) };
    /// The arguments of a launch that has left the queue. Allocating costs more than the rest.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

fn stream(context: u64, handle: u64) -> Stream {
    let thread = WAITS_FOR.with(|own| std::ptr::from_ref(own).addr());
    (context, handle, if matches!(handle, 0 | PER_THREAD_STREAM) { thread } else { 0 })
}

/// From `kernelParams`, or else `extra`, which `pair` points at.
pub fn arguments(kernel: &Kernel, pair: Params) -> Option<Vec<u8>> {
    let layout = kernel.layout.as_ref()?;
    let mut bytes = SPARE.try_with(Cell::take).unwrap_or_default();
    bytes.clear();
    bytes.reserve(layout.last().map_or(0, |(offset, size)| offset + size));
    for (position, &(offset, size)) in layout.iter().enumerate() {
        bytes.extend_from_slice(match pair.word(0) {
            0 if pair.follow(8).word(0) == EXTRA_BUFFER => {
                pair.follow(8).follow(8).bytes(offset, size)?
            }
            _ => pair.follow(0).follow(8 * position).bytes(0, size)?,
        });
    }
    Some(bytes)
}

pub fn add(context: u64, handle: u64, work: Work) {
    let mut queue = locked(&QUEUE);
    if queue.entries.len() == MAX_QUEUED
        && let Some(oldest) = queue.entries.pop_front()
    {
        if queue.forgotten.len() < MAX_FORGOTTEN_STREAMS {
            queue.forgotten.insert(oldest.stream);
        }
        if let Launches::One(Launch { arguments: Some(bytes), .. }) = oldest.work.launches {
            SPARE.try_with(|spare| spare.set(bytes)).ok();
        }
    }
    let (number, memory_events) = (queue.added, MEMORY_EVENTS.load(Ordering::Relaxed));
    queue.entries.push_back(Entry { work, stream: stream(context, handle), number, memory_events });
    queue.added += 1;
}

pub fn wait_begins() {
    WAITS_FOR.set(locked(&QUEUE).added);
}

/// The wait has succeeded: for one stream, or with `None` for the whole context.
pub fn wait_ends(context: u64, handle: Option<u64>) {
    let awaited = handle.map(|handle| stream(context, handle));
    let is_done = |its: &Stream| awaited.map_or(its.0 == context, |awaited| *its == awaited);
    let mut queue = locked(&QUEUE);
    queue.entries.retain(|entry| entry.number >= WAITS_FOR.get() || !is_done(&entry.stream));
    queue.forgotten.retain(|its| !is_done(its));
}

/// Empties the queue, and gives an operation with its site for each launch, oldest first.
pub fn take_suspects() -> Vec<(u64, Object, Option<Arc<Site>>)> {
    let mut queue = locked(&QUEUE);
    let (entries, forgotten) =
        (std::mem::take(&mut queue.entries), std::mem::take(&mut queue.forgotten));
    drop(queue);
    let launches: Vec<_> = entries
        .iter()
        .flat_map(|entry| entry.work.launches.as_slice().iter().map(move |it| (entry, it)))
        .collect();
    let has_others = !forgotten.is_empty()
        || launches.len() > MAX_QUEUED
        || entries.iter().any(|it| it.work.has_others);
    let mut regions = system::Regions::read();
    regions.exempt(driver::registered());
    let each = launches.into_iter().take(MAX_QUEUED).map(|(entry, launch)| {
        let words =
            launch.each_argument().into_iter().flatten().flat_map(|bytes| bytes.as_chunks().0);
        let numbers =
            words.map(|word| u64::from_ne_bytes(*word)).filter(|it| *it >= LOWEST_ADDRESS);
        let of_host: Vec<u64> = numbers
            .filter(|it| matches!(regions.at(*it), "host" | "stack"))
            .take(MAX_PROBES)
            .collect();
        let operation = launch
            .describe(entry.memory_events, launch.code(SUSPECT_CODE_BYTES))
            .value("is_suspect", true)
            .value("has_others", has_others)
            .value("is_site_own", entry.work.is_site_own)
            .numbers("host_addresses", &of_host);
        (entry.stream.0, operation, entry.work.site.clone())
    });
    each.collect()
}

impl Launch {
    fn each_argument(&self) -> Option<Vec<&[u8]>> {
        let mut rest = self.arguments.as_deref()?;
        self.kernel.layout.as_ref()?.iter().map(|&(_, size)| rest.split_off(..size)).collect()
    }

    /// For the parent to replay although it has not failed.
    pub fn as_sample(&self) -> Object {
        let code = *self.kernel.sample_code.get_or_init(|| self.code(SAMPLE_CODE_BYTES));
        self.describe(MEMORY_EVENTS.load(Ordering::Relaxed), code).value("is_site_own", true)
    }

    fn code(&self, most_bytes: usize) -> Option<u64> {
        images::code_of(self.kernel.owner?, most_bytes)
    }

    fn describe(&self, memory_events: u64, code: Option<u64>) -> Object {
        Object::operation("queued")
            .value("kernel", &self.kernel.description)
            .numbers("grid", &self.grid)
            .numbers("block", &self.block)
            .value("shared", self.shared)
            .optional("arguments", self.each_argument().map(|all| format!("{all:?}")))
            .optional("ordinal", self.ordinal)
            .value("memory_events", memory_events)
            .optional("module", self.kernel.owner.and_then(images::compiled_for))
            .optional("code", code)
    }
}
