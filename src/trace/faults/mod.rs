//! Explains a fault inside a kernel, by replaying the launches that were running on the block machine.

mod arguments;
mod code;
mod replayed;

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::event::Queued;
use super::images::Access;
use super::process::Process;
use super::report::Candidate;
use crate::device::{Replay, Used};
use crate::engine;
use crate::host::Touch;
use crate::model::host::{self, Fault, FaultKind, HostFacts};
use crate::model::{Diagnostic, Kernel, Label, Severity, Status};
use crate::rules::Options;
use crate::source::Location;
pub use arguments::Arguments;
use code::Code;
use replayed::Replayed;

/// The launches of one process that are replayed: after a fault, and although they succeeded.
const MAX_SUSPECTS_REPLAYED: usize = 32;
pub const MAX_SAMPLES: usize = 256;
const MAX_LEADS: usize = 6;

/// A launch that may have caused the fault that comes next.
pub struct Suspect {
    pub queued: Queued,
    pub location: Location,
    pub device: Option<u32>,
}

/// By kernel, grid, block and arguments.
pub type Footprints =
    FxHashMap<(Option<Arc<str>>, [u32; 3], [u32; 3], Option<Vec<Vec<u8>>>), Vec<Used>>;

/// What one launch shows.
#[derive(Default)]
struct Evidence {
    proven: Vec<Diagnostic>,
    remarks: Vec<String>,
    leads: Vec<Label>,
}

impl Process {
    /// Warnings on what a launch does wrong although nothing has failed.
    pub fn replay_sample(&mut self, sample: &Suspect, access: Access) -> Vec<Diagnostic> {
        let kernel = self.bare_kernel(&sample.queued.kernel, sample.device);
        let warning = |found: Diagnostic| {
            let help = format!(
                "The GPU let it pass in this run, as it does inside an allocation's padding. {}",
                found.help.unwrap_or_default()
            );
            Diagnostic { severity: Severity::Warning, help: Some(help), ..found }
        };
        self.examine(sample, &kernel, None, access).proven.into_iter().map(warning).collect()
    }

    /// The findings that account for a fault; or if none is proven, the launches that may have caused it.
    /// `program` is the command that was run, as a shell takes it.
    pub fn explain_fault(
        &mut self,
        status: Status,
        program: &str,
        access: Access,
    ) -> (Vec<Diagnostic>, Vec<Candidate>) {
        let suspects = std::mem::take(&mut self.suspects);
        let is_alike = |a: &Suspect, b: &Suspect| {
            (&a.queued.kernel.name, &a.location) == (&b.queued.kernel.name, &b.location)
        };
        let (mut proven, mut candidates, mut replays) = (Vec::new(), Vec::new(), 0);
        for (position, first) in suspects.iter().enumerate() {
            if suspects[..position].iter().any(|earlier| is_alike(earlier, first)) {
                continue;
            }
            let group: Vec<&Suspect> =
                suspects[position..].iter().filter(|it| is_alike(it, first)).collect();
            let kernel = self.kernel(&first.queued.kernel, first.device, access);
            let mut evidence = Evidence::default();
            let mut distinct: Vec<&Suspect> = group.clone();
            distinct.dedup_by_key(|it| (it.queued.grid, it.queued.arguments.clone()));
            // The last may be the first that has gone too far.
            distinct.rotate_right(1);
            for suspect in
                distinct.into_iter().take(MAX_SUSPECTS_REPLAYED.saturating_sub(replays).max(1))
            {
                replays += 1;
                evidence = self.examine(suspect, &kernel, Some(status), access);
                if !evidence.proven.is_empty() {
                    break;
                }
            }
            proven.append(&mut evidence.proven);
            candidates.push(candidate(&group, &kernel, evidence, program));
        }
        let is_complete = suspects.iter().all(|it| !it.queued.has_others);
        match &candidates[..] {
            _ if !proven.is_empty() => (
                proven
                    .into_iter()
                    .map(|it| Diagnostic { severity: Severity::Error, ..it })
                    .collect(),
                Vec::new(),
            ),
            [only] if is_complete => (blame(only, status), Vec::new()),
            _ => (Vec::new(), candidates),
        }
    }

    fn replay(
        &mut self,
        queued: &Queued,
        arguments: &Arguments,
        device: Option<u32>,
        access: Access,
    ) -> Option<(Code, Replay)> {
        let name = queued.kernel.name.as_ref()?;
        let module = queued.module.or_else(|| self.modules.only_image(name, access));
        let arch = self.gpu(device).map(|it| crate::target::Arch::sm(it.arch));
        let code = Code::find(module, queued.code, arch, access)?;
        let replay = code.replay(name, &arguments.launch, &self.program)?;
        Some((code, replay))
    }

    /// The bytes that a launch is certain to use, as far as its replay shows.
    pub fn footprint(
        &mut self,
        queued: &Queued,
        arguments: &Arguments,
        device: Option<u32>,
        access: Access,
    ) -> Vec<Touch> {
        let key = (queued.kernel.name.clone(), queued.grid, queued.block, queued.arguments.clone());
        if !self.footprints.contains_key(&key) && self.footprints.len() < MAX_SAMPLES {
            let replay = self.replay(queued, arguments, device, access);
            self.footprints
                .insert(key.clone(), replay.map(|it| it.1.footprint).unwrap_or_default());
        }
        let each = self.footprints.get(&key).into_iter().flatten().filter_map(|used| {
            let buffer = arguments.buffers.get(used.buffer as usize)?;
            let pointer =
                host::Pointer { offset: Some(used.bytes.start), ..buffer.pointer.clone() };
            Some(Touch {
                pointer,
                bytes: used.bytes.end.abs_diff(used.bytes.start),
                is_write: used.is_write,
            })
        });
        each.collect()
    }

    fn examine(
        &mut self,
        suspect: &Suspect,
        kernel: &Kernel,
        status: Option<Status>,
        access: Access,
    ) -> Evidence {
        let queued = &suspect.queued;
        let reaches_pageable = self.gpu(suspect.device).is_none_or(|it| it.reaches_pageable);
        let Some(arguments) = Arguments::of(queued, &self.host, reaches_pageable) else {
            return Evidence::default();
        };
        let mut evidence = Evidence { remarks: remarks_on(&arguments), ..Evidence::default() };
        let Some((code, mut replay)) = self.replay(queued, &arguments, suspect.device, access)
        else {
            evidence
                .remarks
                .push("it has no PTX to replay; building it with `-lineinfo` adds that".into());
            return evidence;
        };
        for location in replay.locations_mut() {
            localise(location, &suspect.location.file);
        }
        engine::origins::resolve(replay.locations_mut(), access.reader.sources);
        let call = host::Call::new(kernel.name.clone(), suspect.location.clone());
        let replayed = Replayed {
            kernel,
            call: &call,
            arguments: &arguments,
            code: &code,
            replay: &replay,
            host: &self.host,
            memory_events: queued.memory_events,
            reader: access.reader,
        };
        evidence.proven = replayed.findings(status);
        for label in evidence
            .proven
            .iter_mut()
            .filter(|_| !queued.is_site_own)
            .flat_map(|it| &mut it.related)
        {
            if label.location == suspect.location {
                label.text = EARLIER_LAUNCH.into();
            }
        }
        evidence.leads = leads_of(&replay);
        evidence
    }
}

/// Line tables hold whole paths, and a trace may be replayed in another folder or on another machine.
fn localise(location: &mut Location, launching_file: &Arc<str>) {
    if let Some(origin) = &mut location.origin
        && Path::new(&*origin.file).ends_with(&**launching_file)
    {
        Arc::make_mut(origin).file = launching_file.clone();
    }
}

const EARLIER_LAUNCH: &str = "an earlier launch of it is here";

fn remarks_on(arguments: &Arguments) -> Vec<String> {
    let odd = arguments.buffers.iter().filter_map(|buffer| {
        let memory = match buffer.fault.as_ref()? {
            FaultKind::HostPointerInKernel(_) => "memory of the host",
            FaultKind::UseAfterReset { .. } => "memory from before a reset",
            _ => "memory that was freed",
        };
        Some(format!("parameter {} leads to {memory}", buffer.parameter + 1))
    });
    odd.collect()
}

fn leads_of(replay: &Replay) -> Vec<Label> {
    let label =
        |location: &Location, text: &str| Label { location: location.clone(), text: text.into() };
    let possible = replay.faults.iter().map(|it| {
        label(&it.actor.trace.site.location, "this access is out of bounds for some data")
    });
    let unclear = replay.unclear.iter().flat_map(|(access, load)| {
        [
            label(&access.site.location, "this address depends on loaded data"),
            label(&load.site.location, "an address comes from here"),
        ]
    });
    let mut leads: Vec<Label> = Vec::new();
    for lead in possible.chain(unclear).filter(|it| it.location.origin.is_some()) {
        if leads.len() < MAX_LEADS
            && leads.iter().all(|known| known.location.shown() != lead.location.shown())
        {
            leads.push(lead);
        }
    }
    leads
}

fn candidate(group: &[&Suspect], kernel: &Kernel, evidence: Evidence, program: &str) -> Candidate {
    let Evidence { mut remarks, mut leads, .. } = evidence;
    if let Some(recursion) = &kernel.calls.recursion {
        remarks.push("it recurses, so its stack may have overflowed".into());
        let mut location = recursion.call.location.clone();
        localise(&mut location, &group[0].location.file);
        leads.insert(0, Label { location, text: "it recurses here".into() });
    }
    if kernel.calls.malloc.is_some() {
        remarks.push("it allocates, and a full device heap gives a null pointer".into());
    }
    let ordinals = group[0].queued.ordinal.zip(group[group.len() - 1].queued.ordinal);
    let launches = ordinals.map(|(first, last)| {
        format!(
            " --launch-skip {first} --launch-count {}",
            last.saturating_sub(first).saturating_add(1)
        )
    });
    let filter = shlex::try_quote(&kernel.name).unwrap_or_default();
    Candidate {
        kernel: kernel.name.clone(),
        location: group[0].location.clone(),
        is_location_own: group.iter().all(|it| it.queued.is_site_own),
        launches: group.len() as u64,
        remarks,
        leads,
        command: format!(
            "compute-sanitizer --kernel-name kne={filter}{} {program}",
            launches.unwrap_or_default()
        ),
    }
}

/// No other kernel was running.
fn blame(only: &Candidate, status: Status) -> Vec<Diagnostic> {
    let call = host::Call::new(only.kernel.clone(), only.location.clone());
    let fault =
        Fault::new(&call, FaultKind::Faulted { status, cause: None, leads: only.leads.clone() });
    let faults = vec![Fault { kernel: Some(only.kernel.clone()), ..fault }];
    let mut found =
        engine::judge_host(&HostFacts { faults, ..HostFacts::default() }, &Options::default());
    for found in &mut found {
        let remarks: String = only.remarks.iter().map(|it| format!(" Note that {it}.")).collect();
        let help = found.help.take().unwrap_or_default();
        found.help = Some(format!(
            "{help} No other kernel was running.{remarks} To find the instruction: `{}`",
            only.command
        ));
        found.label =
            Some(if only.is_location_own { "launched here" } else { EARLIER_LAUNCH }.into());
    }
    found
}
