//! What the replay of one launch proves.

use std::sync::Arc;

use super::arguments::{Arguments, Buffer};
use super::code::{self, Code};
use crate::device::Replay;
use crate::engine::{self, Reader};
use crate::model::host::{Call, Fault, FaultKind, HostFacts, Pointer, Space};
use crate::model::{
    Diagnostic, Grounds, Kernel, Label, Launch, Memory, Mistake, Place, Shape, Size, Status,
    ThreadFault,
};
use crate::rules::Options;
use crate::source::Location;
use crate::trace::memory::{Host, Target};
use crate::trace::wording::placed;

/// The zeros among the arguments that are tried as the null pointer.
const MAX_NULLS: usize = 8;

pub struct Replayed<'a> {
    pub kernel: &'a Kernel,
    /// The launch, under its kernel's name.
    pub call: &'a Call,
    pub arguments: &'a Arguments,
    pub code: &'a Code,
    pub replay: &'a Replay,
    pub host: &'a Host,
    pub memory_events: u64,
    pub reader: Reader<'a>,
}

impl Replayed<'_> {
    /// Under the rules' default levels. `status` is the error that the GPU gave, if it did.
    pub fn findings(&self, status: Option<Status>) -> Vec<Diagnostic> {
        let mut proven =
            self.replay.faults.iter().filter(|it| it.grounds == Grounds::default()).peekable();
        let misaligned =
            self.replay.misaligned.as_ref().filter(|_| status == Some(Status::MISALIGNED_ADDRESS));
        if proven.peek().is_none() && misaligned.is_none() {
            return Vec::new();
        }
        let count = self.arguments.launch.arguments.as_ref().map_or(0, Vec::len);
        let inside = self
            .replay
            .faults
            .iter()
            .map(|it| &it.actor.trace)
            .map(|it| it.calls.last().unwrap_or(&it.site.location));
        let names = code::parameter_names(
            &self.kernel.name,
            count,
            inside.chain([&self.call.location]),
            self.reader,
        );
        if let Some(it) = misaligned {
            let buffer = it.buffer.and_then(|number| self.arguments.buffers.get(number as usize));
            let pointer =
                buffer.map_or(Pointer::somewhere_in(Space::Unknown), |it| it.pointer.clone());
            let kind = FaultKind::Misaligned {
                pointer,
                alignment: it.bytes.into(),
                remainder: it.remainder.into(),
                accessed: None,
            };
            return self.at_launch(kind, &it.access.site.location);
        }
        proven.flat_map(|fault| self.finding(fault, &names, status)).collect()
    }

    fn finding(
        &self,
        fault: &ThreadFault,
        names: &[Option<Arc<str>>],
        status: Option<Status>,
    ) -> Vec<Diagnostic> {
        let Some(place) = &fault.place else { return Vec::new() };
        let access = &fault.actor.trace.site.location;
        let buffer =
            place.region.parameter.and_then(|number| self.arguments.buffers.get(number as usize));
        let spelled = |parameter: usize| {
            names[parameter]
                .clone()
                .unwrap_or_else(|| format!("parameter {}", parameter + 1).into())
        };
        match (buffer, place.region.memory, place.region.size, status) {
            (Some(Buffer { fault: Some(kind), parameter, .. }), ..) => {
                let mut kind = kind.clone();
                if let FaultKind::HostPointerInKernel(pointer)
                | FaultKind::UseAfterFree { pointer, .. }
                | FaultKind::UseAfterReset { pointer, .. } = &mut kind
                {
                    pointer.written = Some(spelled(*parameter));
                }
                self.at_launch(kind, access)
            }
            (Some(buffer), ..) if self.may_mean_neighbour(buffer, place) => Vec::new(),
            (Some(buffer), ..) => self.in_buffer(fault, buffer, names[buffer.parameter].clone()),
            (None, Memory::Global, Size::Known(0), Some(status)) => {
                let pointer = self.null_parameter(fault).map_or("a null pointer".into(), |it| {
                    format!("`{}`, which is null", spelled(it))
                });
                let leads =
                    vec![Label { location: access.clone(), text: "it is followed here".into() }];
                self.judge_host(Fault::new(
                    self.call,
                    FaultKind::Faulted {
                        status,
                        cause: Some(format!("it follows {pointer}")),
                        leads,
                    },
                ))
            }
            (None, Memory::Global, Size::Known(0), None) => Vec::new(),
            (None, Memory::DynamicShared, Size::Known(given), _)
                if let Some(offset @ 0..) = place.offset =>
            {
                self.at_launch(
                    FaultKind::SharedTooSmall {
                        needed: offset.unsigned_abs() + u64::from(place.bytes),
                        given,
                    },
                    access,
                )
            }
            _ => self.in_kernel(fault.clone()),
        }
    }

    /// A pointer that is biased, or that marks an end, lies in one allocation and is meant for the next.
    fn may_mean_neighbour(&self, buffer: &Buffer, place: &Place) -> bool {
        let (Some(own), Some(offset)) = (buffer.pointer.offset, place.offset) else { return false };
        let reached =
            self.host.target(buffer.address.wrapping_add_signed(offset - own), self.memory_events);
        (own > 0 || offset < 0) && matches!(reached, Target::Live(_))
    }

    fn in_buffer(
        &self,
        fault: &ThreadFault,
        buffer: &Buffer,
        name: Option<Arc<str>>,
    ) -> Vec<Diagnostic> {
        let mut fault = fault.clone();
        let (block, start) = (&buffer.pointer.block, buffer.pointer.offset.unwrap_or(0));
        // A framework serves many buffers from one allocation, so that says little of this one's size.
        let is_whole = start == 0 && self.host.is_programs_own(block);
        if let Some(Place { region, offset, .. }) = &mut fault.place {
            let shape = code::element_bytes(&self.kernel.name, buffer.parameter)
                .map(|element_bytes| Shape { element_bytes, extents: vec![0] });
            (region.name, region.parameter, region.shape) =
                (name, Some(buffer.parameter as u32), shape);
            if !is_whole {
                region.size =
                    Size::Rest(block.bytes.unwrap_or(0).saturating_sub(start.unsigned_abs()));
            }
            *offset = offset.map(|offset| offset - start);
        }
        let origin =
            block.origin.as_ref().filter(|_| is_whole && fault.mistake == Mistake::Overrun);
        let with_origin = |found: Diagnostic| {
            origin.iter().fold(found, |found, it| {
                found.related(&it.location, format!("allocated by `{}`", it.name))
            })
        };
        self.in_kernel(fault).into_iter().map(with_origin).collect()
    }

    /// The one that the access follows if it is not null but empty.
    fn null_parameter(&self, fault: &ThreadFault) -> Option<usize> {
        let is_followed = |other: &ThreadFault| {
            let number = other.place.as_ref().and_then(|it| it.region.parameter);
            number == Some(self.arguments.buffers.len() as u32)
                && (other.actor.thread, other.actor.action)
                    == (fault.actor.thread, fault.actor.action)
        };
        self.arguments.with_each_null().take(MAX_NULLS).find_map(|(parameter, launch)| {
            let replay =
                self.code.replay(&self.kernel.name, &launch, &self.kernel.location.file)?;
            let region = |it: &ThreadFault| it.place.as_ref().map(|it| it.region.clone());
            let is_still_null = replay.faults.iter().any(|it| region(it) == region(fault));
            (replay.faults.iter().any(is_followed) && !is_still_null).then_some(parameter)
        })
    }

    fn in_kernel(&self, fault: ThreadFault) -> Vec<Diagnostic> {
        let launch = Launch { thread_faults: vec![fault], ..Launch::default() };
        let mut found =
            engine::judge_kernel(self.kernel, None, Some(&launch), &[], &Options::default());
        found.retain(|it| {
            crate::rules::Rule::named(it.rule).is_some_and(crate::rules::Rule::is_about_threads)
        });
        found
            .into_iter()
            .map(|it| placed(it.related(&self.call.location, "launched here")))
            .collect()
    }

    fn at_launch(&self, kind: FaultKind, access: &Location) -> Vec<Diagnostic> {
        self.judge_host(Fault { access: Some(access.clone()), ..Fault::new(self.call, kind) })
    }

    fn judge_host(&self, fault: Fault) -> Vec<Diagnostic> {
        let faults = vec![Fault { kernel: Some(self.kernel.name.clone()), ..fault }];
        engine::judge_host(&HostFacts { faults, ..HostFacts::default() }, &Options::default())
    }
}
