//! Drives the host machine's order of streams with a process's calls.
//!
//! What a kernel touches comes from a replay, which is costly. So the steps are kept until all work
//! has been waited for, and a launch is replayed only if another stream was given one of its buffers.

use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{Queued, Step};
use super::faults::Arguments;
use super::memory::Host;
use crate::host::{Machine, Operand, Side, Stream, Touch};
use crate::model::host::{Call, Fault, Pointer, Space};

/// As many as the tracer sends. A saved trace may hold anything.
const MAX_STEPS: usize = 1 << 15;

/// A step, with what its addresses led to at the time.
struct Entry {
    step: Step,
    call: Call,
    device: Option<u32>,
    /// The destination and source of a copy, or what is freed.
    ends: [Option<Pointer>; 2],
    arguments: Option<Arguments>,
}

/// Gives the bytes that a launch on a GPU is certain to use.
pub type Footprint<'a> = &'a mut dyn FnMut(&Queued, &Arguments, Option<u32>) -> Vec<Touch>;

pub struct Streams {
    machine: Machine,
    entries: Vec<Entry>,
    created: FxHashSet<Stream>,
    /// The blocks that a kernel or copy may have written.
    written: FxHashSet<u64>,
    /// By a pinned source and its size: what it held when it was last queued.
    digests: FxHashMap<(u64, u64), u64>,
}

impl Entry {
    fn stream(&self) -> Option<Stream> {
        match self.step {
            Step::Launch { stream, .. } | Step::Copy { stream, .. } | Step::Free { stream, .. } => {
                Some(stream)
            }
            _ => None,
        }
    }

    fn blocks(&self) -> impl Iterator<Item = u64> {
        let given = self.arguments.iter().flat_map(|it| &it.buffers).map(|it| &it.pointer);
        self.ends.iter().flatten().chain(given).map(|pointer| pointer.block.id)
    }
}

impl Streams {
    pub fn new() -> Self {
        let (entries, created, written, digests) = Default::default();
        Self { machine: Machine::new(), entries, created, written, digests }
    }

    /// `is_judged` is false for the work of a library that may order it by means of its own.
    pub fn add(
        &mut self,
        step: &Step,
        call: Call,
        device: Option<u32>,
        host: &Host,
        is_judged: bool,
    ) {
        let live = |address| host.live(address).filter(|_| is_judged);
        let (ends, arguments) = match *step {
            Step::Copy { to, from, .. } => ([live(to), from.and_then(live)], None),
            Step::Free { address, .. } => ([live(address), None], None),
            Step::Launch { ref launch, .. } => ([None, None], Arguments::of(launch, host, true)),
            _ => Default::default(),
        };
        let mut entry = Entry { step: step.clone(), call, device, ends, arguments };
        match *step {
            Step::Copy { to, .. } => self.note_written(host.live(to).as_ref()),
            _ => entry
                .arguments
                .iter()
                .flat_map(|it| &it.buffers)
                .for_each(|it| self.note_written(Some(&it.pointer))),
        }
        entry.arguments.take_if(|_| !is_judged);
        self.entries.push(entry);
    }

    fn note_written(&mut self, pointer: Option<&Pointer>) {
        self.written
            .extend(pointer.filter(|it| it.block.space == Space::Pinned).map(|it| it.block.id));
    }

    /// Whether no later step can race with those so far.
    pub fn is_settled(&self) -> bool {
        self.entries.len() >= MAX_STEPS
            || self.entries.last().is_some_and(|it| matches!(it.step, Step::Unknown))
    }

    /// The races among the steps since it was last asked.
    pub fn races(&mut self, footprint: Footprint) -> Vec<Fault> {
        let entries = std::mem::take(&mut self.entries);
        let (mut first_users, mut shared) = (FxHashMap::default(), FxHashSet::default());
        for entry in &entries {
            let stream = entry.stream();
            shared.extend(
                entry
                    .blocks()
                    .filter(|block| *first_users.entry(*block).or_insert(stream) != stream),
            );
        }
        let mut faults = Vec::new();
        for entry in &entries {
            let touches = match (&entry.step, &entry.arguments) {
                (Step::Launch { launch, .. }, Some(arguments))
                    if entry.blocks().any(|it| shared.contains(&it)) =>
                {
                    footprint(launch, arguments, entry.device)
                }
                _ => Vec::new(),
            };
            faults.extend(self.refill(entry));
            faults.extend(self.perform(entry, &touches));
        }
        self.machine.forget_order();
        self.digests.clear();
        faults
    }

    fn perform(&mut self, entry: &Entry, touches: &[Touch]) -> Option<Fault> {
        let (machine, call) = (&mut self.machine, &entry.call);
        match entry.step {
            Step::Stream { stream, is_blocking } => {
                // The work of an earlier stream with this handle would pass for the new one's.
                if !self.created.insert(stream) {
                    machine.forget_order();
                }
                machine.create_stream(stream, Some(is_blocking), call);
            }
            Step::Launch { stream, .. } | Step::Allocate { stream } => {
                return machine.enqueue(stream, touches, call);
            }
            Step::Copy { stream, is_async, from, bytes, .. } if bytes > 0 => {
                let [to, source] = entry.ends.clone().map(|pointer| Operand {
                    pointer,
                    side: Side::Either,
                    bytes: Some(bytes),
                });
                machine.use_stream(is_async.then_some(stream));
                return machine.order_copy(stream, &to, from.and(Some(&source)), call);
            }
            Step::Copy { stream, .. } => machine.drain(stream),
            Step::Free { stream, .. } => {
                let whole = entry.ends[0].clone().map(|pointer| Touch {
                    pointer,
                    bytes: u64::MAX,
                    is_write: true,
                });
                return machine.enqueue(stream, whole.as_slice(), call);
            }
            Step::Record { stream, marker } => {
                machine.create_event(marker, call);
                machine.record_event(marker, stream, call);
            }
            Step::StreamWaits { stream, marker } => machine.stream_waits(stream, marker),
            Step::WaitForStream { stream } => machine.drain(stream),
            Step::WaitForEvent { marker } => drop(machine.wait_for_event(marker, call)),
            Step::Unknown => machine.forget_order(),
        }
        None
    }

    /// The host's own accesses are not seen. But a source that only it writes, and that has changed
    /// since a copy that is still queued, shows one.
    fn refill(&mut self, entry: &Entry) -> Option<Fault> {
        let Step::Copy { from: Some(from), bytes, digest: Some(digest), .. } = entry.step else {
            return None;
        };
        let pointer = entry.ends[1].clone().filter(|it| !self.written.contains(&it.block.id))?;
        if self.digests.insert((from, bytes), digest)? == digest {
            return None;
        }
        let touch = Touch { pointer, bytes, is_write: true };
        self.machine.host_refilled(&touch, &entry.call)
    }
}
