//! The capture of a stream into a graph, and the calls that CUDA refuses meanwhile.

use std::rc::Rc;

use super::order::{LEGACY, canonical};
use super::{Machine, Stream, Touch};
use crate::model::host::{Call, CaptureRefusal, Fault, FaultKind, Pointer, Space};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Captures {
    open: Vec<Capture>,
    /// How many have begun.
    count: u32,
    /// The host memory of the captured copies, each with whether it has ended since.
    buffers: Vec<(Pointer, Rc<Call>, bool)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Capture {
    stream: Stream,
    began: Rc<Call>,
    may_be_relaxed: bool,
    /// The program has asked whether it is capturing, or has been refused already.
    is_settled: bool,
    events: Vec<u64>,
    /// The streams that have waited for one of its events, and so are captured too.
    joined: Vec<Stream>,
}

impl Capture {
    fn holds(&self, stream: Stream) -> bool {
        canonical(self.stream) == stream || self.joined.contains(&stream)
    }
}

impl Captures {
    pub(super) fn join(&mut self, other: &Self) {
        self.open.retain_mut(|ours| {
            let Some(theirs) = other.open.iter().find(|it| it.stream == ours.stream) else {
                return false;
            };
            ours.may_be_relaxed |= theirs.may_be_relaxed;
            ours.is_settled |= theirs.is_settled;
            ours.joined.retain(|it| theirs.joined.contains(it));
            true
        });
        self.count = self.count.max(other.count);
        self.buffers.retain(|buffer| other.buffers.contains(buffer));
    }
}

impl Machine {
    fn captures_mut(&mut self) -> &mut Captures {
        Rc::make_mut(&mut self.captures)
    }

    pub fn begin_capture(&mut self, stream: Stream, may_be_relaxed: bool, call: &Call) {
        let capture = Capture {
            stream,
            began: Rc::new(call.clone()),
            may_be_relaxed,
            is_settled: false,
            events: Vec::new(),
            joined: Vec::new(),
        };
        self.captures_mut().open.push(capture);
        self.captures_mut().count += 1;
    }

    pub fn end_capture(&mut self, stream: Stream) {
        let open = &mut self.captures_mut().open;
        let is_known = open.iter().any(|it| it.stream == stream);
        open.retain(|it| is_known && it.stream != stream);
    }

    /// Whether work that is queued now may only be recorded. Other streams can join a capture.
    pub fn is_capturing(&self) -> bool {
        !self.captures.open.is_empty()
    }

    pub fn has_captured(&self) -> bool {
        self.captures.count > 0
    }

    /// Code out of view may have changed the mode.
    pub fn doubt_capture_mode(&mut self) {
        if self.is_capturing() {
            self.captures_mut().open.iter_mut().for_each(|it| it.may_be_relaxed = true);
        }
    }

    /// The program asks whether it is capturing, and may do otherwise if it is.
    pub fn ask_about_capture(&mut self) {
        if self.is_capturing() {
            self.captures_mut().open.iter_mut().for_each(|it| it.is_settled = true);
        }
    }

    fn refusal(
        &mut self,
        call: &Call,
        reason: impl Fn(&Capture) -> Option<CaptureRefusal>,
    ) -> Option<Fault> {
        let mut open = self.captures.open.iter().enumerate().filter(|(_, it)| !it.is_settled);
        let (position, reason) = open.find_map(|(position, it)| Some((position, reason(it)?)))?;
        let capture = &mut self.captures_mut().open[position];
        capture.is_settled = true;
        let fault =
            Fault::new(call, FaultKind::InCapture { began: Call::clone(&capture.began), reason });
        // A build can give each thread a default stream of its own.
        Some(Fault { is_certain: reason != CaptureRefusal::LegacyStream, ..fault })
    }

    /// With no stream, it waits for the device.
    pub(super) fn waits_in_capture(
        &mut self,
        stream: Option<Stream>,
        call: &Call,
    ) -> Option<Fault> {
        self.refusal(call, |capture| match stream {
            Some(other) if !capture.holds(other) => {
                (!capture.may_be_relaxed).then_some(CaptureRefusal::Unsafe)
            }
            _ => Some(CaptureRefusal::Waits),
        })
    }

    pub(super) fn waits_for_captured_event(&mut self, event: u64, call: &Call) -> Option<Fault> {
        self.refusal(call, |capture| {
            capture.events.contains(&event).then_some(CaptureRefusal::CapturedEvent)
        })
    }

    pub(super) fn note_recording(&mut self, event: u64, stream: Stream) {
        if self.is_capturing() {
            for capture in &mut self.captures_mut().open {
                capture.events.retain(|it| *it != event);
                if capture.holds(stream) {
                    capture.events.push(event);
                }
            }
        }
    }

    pub(super) fn note_joining(&mut self, stream: Stream, event: u64) {
        if self.is_capturing() {
            for capture in &mut self.captures_mut().open {
                if capture.events.contains(&event) && !capture.holds(stream) {
                    capture.joined.push(stream);
                }
            }
        }
    }

    /// `cudaMalloc`, `cudaFree` and their like, which may wait for the device too.
    pub fn allocates_or_frees(&mut self, call: &Call) -> Option<Fault> {
        self.forget_order();
        self.refusal(call, |capture| (!capture.may_be_relaxed).then_some(CaptureRefusal::Unsafe))
    }

    /// Work is queued during a capture.
    pub(super) fn capture(
        &mut self,
        stream: Stream,
        touches: &[Touch],
        call: &Call,
    ) -> Option<Fault> {
        if stream == LEGACY {
            let order = self.order.clone();
            let blocks =
                |it: &Capture| it.stream != LEGACY && order.is_blocking(it.stream) == Some(true);
            return self
                .refusal(call, |capture| blocks(capture).then_some(CaptureRefusal::LegacyStream));
        }
        if self.captures.open.iter().any(|it| it.stream == stream) {
            let is_host = |space: Space| space.is_plain_host() || space == Space::Pinned;
            let buffers =
                touches.iter().filter(|it| it.pointer.is_exact && is_host(it.pointer.block.space));
            let call = Rc::new(call.clone());
            self.captures_mut()
                .buffers
                .extend(buffers.map(|it| (it.pointer.clone(), call.clone(), false)));
        }
        None
    }

    /// A variable of the host has gone out of scope, or its memory was freed.
    pub fn end_host_memory(&mut self, block: u64) {
        if self.captures.buffers.iter().any(|it| it.0.block.id == block) {
            self.captures_mut().buffers.iter_mut().for_each(|it| it.2 |= it.0.block.id == block);
        }
    }

    /// A graph's copies may have been given other memory.
    pub fn forget_captured_buffers(&mut self) {
        if !self.captures.buffers.is_empty() {
            self.captures_mut().buffers.clear();
        }
    }

    /// Graphs are not told apart, so this speaks only of a program that has captured one.
    pub fn check_graph_launch(&self, call: &Call) -> Option<Fault> {
        let mut ended = self.captures.buffers.iter().filter(|it| it.2 && self.captures.count == 1);
        let (pointer, copy, _) = ended.next()?;
        let kind =
            FaultKind::CapturedBufferEnded { pointer: pointer.clone(), copy: Call::clone(copy) };
        Some(Fault { is_certain: false, ..Fault::new(call, kind) })
    }
}
