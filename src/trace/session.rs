//! Takes the events of all traced processes, announces findings, and sums up.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{Call, Counts, Event, Operation};
use super::images::{Access, Store};
use super::process::Process;
use super::report::{Candidate, Launched, Refusal, Report};
use super::wording::{blamed, detail, placed};
use crate::engine::{self, Reader};
use crate::model::Diagnostic;
use crate::model::{Effect, Status};
use crate::rules::Rule;
use crate::source::Location;

const MAX_FINDINGS: usize = 1000;
const MAX_REFUSALS: usize = 1000;
const MAX_KERNELS: usize = 1 << 16;

type Identity = (&'static str, Location, Option<Arc<str>>, Option<String>);

pub struct Session<'a> {
    reader: Reader<'a>,
    announce: &'a dyn Fn(&Diagnostic),
    processes: BTreeMap<u32, Process>,
    report: Report,
    warnings: Vec<Diagnostic>,
    seen: FxHashSet<Identity>,
    kernels: FxHashMap<Arc<str>, Launched>,
    /// As a shell takes it. A saved trace does not hold it.
    command: Option<String>,
}

impl<'a> Session<'a> {
    /// `announce` is told each new reason for a failure at once.
    pub fn new(reader: Reader<'a>, announce: &'a dyn Fn(&Diagnostic)) -> Self {
        let (processes, report, warnings, seen, kernels) = Default::default();
        Self { reader, announce, processes, report, warnings, seen, kernels, command: None }
    }

    pub fn set_command(&mut self, words: &[std::ffi::OsString]) {
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        self.command =
            shlex::try_join(words.iter().map(|word| &**word)).ok().filter(|it| !it.is_empty());
    }

    /// `number` tells the processes apart; ids can repeat.
    pub(super) fn take(&mut self, number: u32, event: Event, store: &dyn Store) {
        let Some(mut process) = self.processes.remove(&number) else {
            return self.start(number, event);
        };
        let access = Access { store, pid: process.pid, reader: self.reader };
        match event {
            Event::Device(gpu) => drop(process.gpus.insert(gpu.index, gpu)),
            Event::Module { image } => process.modules.add(image),
            Event::Call(call) if call.status == Status::SUCCESS => process.succeeded(&call, access),
            Event::Call(call) => self.failed(&mut process, &call, access),
            Event::Gap { reason } => {
                let gap = (process.program.clone(), reason);
                if self.report.gaps.len() < MAX_REFUSALS && !self.report.gaps.contains(&gap) {
                    self.report.gaps.push(gap);
                }
            }
            Event::End { launches, unsent_failures } => {
                self.report.failed_calls = self.report.failed_calls.saturating_add(unsent_failures);
                return self.end(process, &launches.into_iter().collect(), access);
            }
            Event::Start { .. } | Event::Object { .. } => {}
        }
        self.processes.insert(number, process);
    }

    pub fn finish(mut self) -> Report {
        self.report.announced = self.report.diagnostics.len();
        self.report.diagnostics.append(&mut self.warnings);
        self.report.kernels = self.kernels.into_values().collect();
        self.report
            .kernels
            .sort_by(|a, b| b.launches.cmp(&a.launches).then(a.kernel.name.cmp(&b.kernel.name)));
        self.report
    }

    fn start(&mut self, number: u32, event: Event) {
        let Event::Start { pid, program, detached } = event else { return };
        match detached.map(|reason| (program.clone(), reason)) {
            Some(entry) if self.report.detached.contains(&entry) => {}
            Some(entry) => self.report.detached.push(entry),
            None => {
                self.report.attached += 1;
                self.processes.insert(number, Process::new(pid, program));
            }
        }
    }

    fn failed(&mut self, process: &mut Process, call: &Call, access: Access) {
        self.report.failed_calls = self.report.failed_calls.saturating_add(1);
        let is_launch = matches!(call.operation, Operation::Launch(_));
        let is_load = matches!(call.operation, Operation::Load { .. });
        let failed_load =
            std::mem::replace(&mut process.failed_load, is_load.then_some(call.status));
        // Blame only the first call: a fault fails all later ones, and a failed load its launch.
        let is_fatal = call.status.is_fatal();
        // A broken capture is reported again when it ends.
        let is_aftermath =
            call.status == Status::CAPTURE_INVALIDATED && process.is_capture_explained;
        if (is_fatal && process.fatal_error.is_some())
            || is_aftermath
            || (is_launch && failed_load == Some(call.status))
        {
            return;
        }
        if is_fatal {
            process.fatal_error = Some(call.status);
        }
        let location = process.location(call);
        if call.status.effect() == Effect::KernelFault {
            return self.faulted(process, call, access);
        }
        let is_explainable = !is_fatal && !is_probe(call);
        let mut found = if is_explainable { process.explain(call, access) } else { Vec::new() };
        if found.is_empty() {
            return self.refused(call, location, Vec::new());
        }
        engine::origins::keep_existing(&mut found, self.reader.sources);
        found.into_iter().for_each(|found| self.add(blamed(found, call, &location)));
    }

    fn faulted(&mut self, process: &mut Process, call: &Call, access: Access) {
        let program = self.command.clone().unwrap_or_else(|| process.program.to_string());
        let (mut found, mut candidates) = process.explain_fault(call.status, &program, access);
        engine::origins::keep_existing(&mut found, self.reader.sources);
        let leads = candidates.iter_mut().flat_map(|it| &mut it.leads);
        engine::origins::resolve(leads.map(|it| &mut it.location), self.reader.sources);
        found.into_iter().for_each(|found| self.add(placed(found)));
        self.refused(call, process.location(call), candidates);
    }

    fn add(&mut self, found: Diagnostic) {
        if let Some(found) = self.at_users_level(found)
            && self.is_new(&found)
        {
            (self.announce)(&found);
            self.report.diagnostics.push(found);
        }
    }

    fn at_users_level(&self, found: Diagnostic) -> Option<Diagnostic> {
        let options = &self.reader.settings.rules;
        let rule = Rule::named(found.rule).filter(|rule| options.is_enabled(rule))?;
        Some(Diagnostic { severity: options.severity(rule, found.severity), ..found })
    }

    fn is_new(&mut self, found: &Diagnostic) -> bool {
        let identity =
            (found.rule, found.location.clone(), found.kernel.clone(), found.subject.clone());
        self.seen.len() < MAX_FINDINGS && self.seen.insert(identity)
    }

    fn refused(&mut self, call: &Call, location: Location, candidates: Vec<Candidate>) {
        let (refusals, object) = (&mut self.report.refusals, &call.site.object);
        let is_same = |old: &&mut Refusal| {
            (&old.call, old.status, &old.object) == (&call.name, call.status, object)
        };
        if let Some(old) = refusals.iter_mut().find(is_same) {
            old.count += 1;
        } else if refusals.len() < MAX_REFUSALS || call.status.is_fatal() {
            let (call, status, object, detail) =
                (call.name.clone(), call.status, object.clone(), detail(call));
            refusals.push(Refusal { call, status, count: 1, location, object, detail, candidates });
        }
    }

    fn end(&mut self, mut process: Process, counts: &Counts, access: Access) {
        let mut warnings = process.warnings(&self.reader.settings.rules, access);
        engine::origins::keep_existing(&mut warnings, self.reader.sources);
        for warning in warnings.into_iter().map(placed) {
            if self.is_new(&warning) {
                self.warnings.push(warning);
            }
        }
        for first in &process.firsts {
            let (launch, kernel) =
                (&first.launch, process.bare_kernel(&first.launch.kernel, first.device));
            if self.kernels.len() < MAX_KERNELS || self.kernels.contains_key(&kernel.name) {
                let (grid, block, shared) = (launch.grid, launch.block, launch.shared);
                let entry = self.kernels.entry(kernel.name.clone());
                let entry = entry.or_insert(Launched { kernel, launches: 0, grid, block, shared });
                let count = launch.counter.and_then(|counter| counts.get(&counter)).unwrap_or(&1);
                entry.launches = entry.launches.saturating_add(*count);
            }
        }
    }
}

/// Whether one of NVIDIA's libraries may have made the call only to see if it works.
fn is_probe(call: &Call) -> bool {
    call.site.is_in_nvidia_library()
        && !matches!(call.operation, Operation::Launch(_) | Operation::Copy { .. })
}
