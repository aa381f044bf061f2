//! What orders work: streams, events and the host's waits, and the races where nothing does.
//!
//! Each use of a buffer stays pending until the host has waited for it, and knows the streams and
//! events that come after it. A stream that was not created in view may be any other.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Device, Machine, Operand, Side, Stream};
use crate::model::host::{Call, Fault, FaultKind, Pointer, Space};

pub const LEGACY: Stream = 0;
/// `cudaStreamLegacy` and `cudaStreamPerThread`.
const NAMED_LEGACY: Stream = 1;
const PER_THREAD: Stream = 2;
/// Older uses are forgotten.
const MAX_PENDING: usize = 64;

/// Bytes that some work, or the host, is certain to use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    pub pointer: Pointer,
    pub bytes: u64,
    pub is_write: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Order {
    streams: BTreeMap<Stream, Handle>,
    events: BTreeMap<u64, Handle>,
    pending: Vec<Work>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Handle {
    created: Rc<Call>,
    device: Device,
    /// For a stream: it waits for the legacy stream, and that for it. `None` if that is not known.
    is_blocking: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Work {
    touch: Touch,
    call: Rc<Call>,
    /// Its own stream first.
    followers: Vec<Stream>,
    events: Vec<u64>,
    /// A stream that is not known follows it, so any may.
    is_open: bool,
}

impl Touch {
    fn conflicts(&self, other: &Self) -> bool {
        let extent = |it: &Self| {
            Some(it.pointer.offset?)
                .filter(|_| it.pointer.is_exact)
                .map(|at| (at, at.saturating_add_unsigned(it.bytes)))
        };
        let overlaps = extent(self).zip(extent(other)).is_some_and(|(a, b)| a.0 < b.1 && b.0 < a.1);
        self.pointer.block.id == other.pointer.block.id
            && (self.is_write || other.is_write)
            && overlaps
    }
}

pub(super) fn canonical(stream: Stream) -> Stream {
    if stream == NAMED_LEGACY { LEGACY } else { stream }
}

fn add<T: PartialEq>(all: &mut Vec<T>, item: T) {
    if !all.contains(&item) {
        all.push(item);
    }
}

impl Order {
    fn is_known(&self, stream: Stream) -> bool {
        stream <= PER_THREAD || self.streams.contains_key(&stream)
    }

    pub(super) fn is_blocking(&self, stream: Stream) -> Option<bool> {
        if stream <= PER_THREAD { Some(true) } else { self.streams.get(&stream)?.is_blocking }
    }

    /// Notes what the next thing on this stream comes after without being told to.
    fn follow_implicitly(&mut self, stream: Stream) {
        let mut pending = std::mem::take(&mut self.pending);
        let may_block = |stream| self.is_blocking(stream) != Some(false);
        for work in &mut pending {
            let follows = match stream {
                LEGACY => work.followers.iter().any(|it| may_block(*it)),
                _ => may_block(stream) && work.followers.contains(&LEGACY),
            };
            work.is_open |= !self.is_known(stream);
            if follows || work.is_open {
                add(&mut work.followers, stream);
            }
        }
        self.pending = pending;
    }

    /// Keeps the work that is pending on both paths, after all that either puts after it.
    pub(super) fn join(&mut self, other: &Self) {
        self.streams.extend(other.streams.clone());
        self.events.extend(other.events.clone());
        self.pending.retain_mut(|ours| {
            let is_same = |it: &&Work| it.touch == ours.touch && it.call == ours.call;
            let Some(theirs) = other.pending.iter().find(is_same) else { return false };
            theirs.followers.iter().for_each(|it| add(&mut ours.followers, *it));
            theirs.events.iter().for_each(|it| add(&mut ours.events, *it));
            ours.is_open |= theirs.is_open;
            true
        });
    }
}

impl Machine {
    fn order_mut(&mut self) -> &mut Order {
        Rc::make_mut(&mut self.order)
    }

    pub fn create_stream(&mut self, stream: Stream, is_blocking: Option<bool>, call: &Call) {
        let handle = Handle { created: Rc::new(call.clone()), device: self.device, is_blocking };
        self.order_mut().streams.insert(stream, handle);
    }

    pub fn create_event(&mut self, event: u64, call: &Call) {
        let handle =
            Handle { created: Rc::new(call.clone()), device: self.device, is_blocking: None };
        self.order_mut().events.insert(event, handle);
    }

    /// Puts work on a stream that uses these bytes.
    pub fn enqueue(&mut self, stream: Stream, touches: &[Touch], call: &Call) -> Option<Fault> {
        let stream = canonical(stream);
        if self.is_capturing() {
            return self.capture(stream, touches, call);
        } else if touches.is_empty() && self.order.pending.is_empty() {
            return None;
        }
        let order = self.order_mut();
        order.follow_implicitly(stream);
        let unordered = order.pending.iter().filter(|work| !work.followers.contains(&stream));
        let fault = touches.iter().find_map(|touch| race(unordered.clone(), touch, false, call));
        // The further uses of that buffer would repeat the same mistake.
        if let Some(Fault { kind: FaultKind::Race { pointer, .. }, .. }) = &fault {
            order.pending.retain(|work| work.touch.pointer.block.id != pointer.block.id);
        }
        let (call, is_open) = (Rc::new(call.clone()), !order.is_known(stream));
        for touch in touches.iter().filter(|it| it.pointer.is_exact && it.pointer.offset.is_some())
        {
            order
                .pending
                .retain(|earlier| earlier.touch != *touch || earlier.followers[0] != stream);
            let work = Work {
                touch: touch.clone(),
                call: call.clone(),
                followers: vec![stream],
                events: Vec::new(),
                is_open,
            };
            order.pending.push(work);
        }
        order.pending.drain(..order.pending.len().saturating_sub(MAX_PENDING));
        fault
    }

    /// Puts a copy on a stream, or with no source a fill. It is asynchronous if the machine uses a stream.
    pub fn order_copy(
        &mut self,
        stream: Stream,
        to: &Operand,
        from: Option<&Operand>,
        call: &Call,
    ) -> Option<Fault> {
        let is_on_device = |end: &Operand| {
            end.pointer
                .as_ref()
                .is_some_and(|it| matches!(it.block.space, Space::Device | Space::Variable))
        };
        let may_be_pageable = |end: &Operand| {
            let is_cudas = |it: &Pointer| {
                it.block.space.is_cuda_allocation() || self.is_open_to_all(&it.block)
            };
            end.side != Side::Device
                && !is_on_device(end)
                && !end.pointer.as_ref().is_some_and(is_cudas)
        };
        // A copy to pageable memory returns when it is done, and one from there has staged its data.
        let waits = match self.stream {
            Some(_) => may_be_pageable(to),
            None => !(is_on_device(to) && from.is_none_or(is_on_device)),
        };
        let ends = [(to, true)].into_iter().chain(from.map(|from| (from, false)));
        let touches: Vec<Touch> = ends
            .filter(|(end, _)| self.is_capturing() || !may_be_pageable(end))
            .filter_map(|(end, is_write)| {
                Some(Touch {
                    pointer: end.pointer.clone()?,
                    bytes: end.bytes.unwrap_or(1),
                    is_write,
                })
            })
            .collect();
        let fault = self.enqueue(stream, &touches, call);
        if waits {
            self.drain(stream);
        }
        fault
    }

    /// A kernel runs only on a stream of the current device.
    pub fn check_launch_stream(&self, stream: Stream, call: &Call) -> Option<Fault> {
        wrong_device("stream", self.order.streams.get(&stream)?, self.device, call)
    }

    pub fn has_pending_work(&self) -> bool {
        !self.order.pending.is_empty()
    }

    /// Whether host code races with queued work.
    pub fn host_touches(&self, touch: &Touch, call: impl FnOnce() -> Call) -> Option<Fault> {
        let work = self.order.pending.iter().find(|work| work.touch.conflicts(touch))?;
        race([work].into_iter(), touch, true, &call())
    }

    /// The host has written the source of an earlier copy, at some time before this call. The copy
    /// of just those bytes must still be pending, since then nothing has waited for it in between.
    pub fn host_refilled(&self, touch: &Touch, call: &Call) -> Option<Fault> {
        let is_copy = |work: &&Work| work.touch == Touch { is_write: false, ..touch.clone() };
        let work = self.order.pending.iter().rfind(is_copy)?;
        let kind =
            FaultKind::Refilled { pointer: touch.pointer.clone(), queued: Call::clone(&work.call) };
        Some(Fault { is_certain: false, ..Fault::new(call, kind) })
    }

    pub fn record_event(&mut self, event: u64, stream: Stream, call: &Call) -> Option<Fault> {
        let stream = canonical(stream);
        self.note_recording(event, stream);
        let order = self.order_mut();
        order.follow_implicitly(stream);
        let is_known = order.events.contains_key(&event);
        for work in &mut order.pending {
            work.events.retain(|it| *it != event);
            if work.followers.contains(&stream) {
                work.events.push(event);
            }
        }
        // It may be the same as any other event.
        if !is_known {
            order.pending.retain(|work| !work.events.contains(&event));
        }
        let device = self.order.streams.get(&stream).map_or(self.device, |it| it.device);
        wrong_device("event", self.order.events.get(&event)?, device, call)
    }

    /// `cudaStreamWaitEvent`.
    pub fn stream_waits(&mut self, stream: Stream, event: u64) {
        self.note_joining(canonical(stream), event);
        if !self.order.events.contains_key(&event) {
            return self.forget_order();
        }
        let order = self.order_mut();
        let is_known = order.is_known(stream);
        for work in order.pending.iter_mut().filter(|work| work.events.contains(&event)) {
            add(&mut work.followers, canonical(stream));
            work.is_open |= !is_known;
        }
    }

    /// The host waits for a stream, or asks whether it has finished.
    pub fn wait_for_stream(&mut self, stream: Stream, call: &Call) -> Option<Fault> {
        self.drain(stream);
        self.waits_in_capture(Some(canonical(stream)), call)
    }

    /// A copy that returns only when it is done has waited for its stream.
    pub fn drain(&mut self, stream: Stream) {
        if self.has_pending_work() {
            let (stream, order) = (canonical(stream), self.order_mut());
            order.follow_implicitly(stream);
            order.pending.retain(|work| !work.followers.contains(&stream));
        }
    }

    pub fn wait_for_event(&mut self, event: u64, call: &Call) -> Option<Fault> {
        let is_known = self.order.events.contains_key(&event);
        self.order_mut().pending.retain(|work| is_known && !work.events.contains(&event));
        self.waits_for_captured_event(event, call)
    }

    pub fn wait_for_device(&mut self, call: &Call) -> Option<Fault> {
        self.forget_order();
        self.waits_in_capture(None, call)
    }

    /// Something may have waited for anything.
    pub fn forget_order(&mut self) {
        if self.has_pending_work() {
            self.order_mut().pending.clear();
        }
    }
}

fn race<'w>(
    mut pending: impl Iterator<Item = &'w Work>,
    touch: &Touch,
    is_host: bool,
    call: &Call,
) -> Option<Fault> {
    let work = pending.find(|work| work.touch.conflicts(touch))?;
    let kind = FaultKind::Race {
        pointer: Pointer {
            written: touch.pointer.written.clone().or(work.touch.pointer.written.clone()),
            ..touch.pointer.clone()
        },
        is_write: touch.is_write,
        is_host,
        queued: Call::clone(&work.call),
        is_queued_write: work.touch.is_write,
    };
    // Whether it shows depends on timing.
    Some(Fault { is_certain: false, ..Fault::new(call, kind) })
}

fn wrong_device(
    what: &'static str,
    handle: &Handle,
    current: Device,
    call: &Call,
) -> Option<Fault> {
    match (handle.device, current) {
        (Device::Number(its), Device::Number(current)) if its != current => Some(Fault::new(
            call,
            FaultKind::WrongDevice { what, created: Call::clone(&handle.created), its, current },
        )),
        _ => None,
    }
}
