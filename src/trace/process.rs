//! One traced process, and the reasons for its failures.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::event::{self, Call, Function, Gpu, Operation, Region, Step};
use super::faults::{Footprints, MAX_SAMPLES, Suspect};
use super::images::{Access, Modules};
use super::kernels;
use super::memory::Host;
use super::order::Streams;
use crate::engine::{self, Reader};
use crate::gpu::causes::{launch_errors, load_errors, may_fault};
use crate::model::host::{self, CaptureRefusal, HostFacts};
use crate::model::{Diagnostic, Effect, Input, Kernel, Launch, Setting, Severity, Status};
use crate::rules::{Options, Rule};
use crate::settings::Settings;
use crate::source::Location;
use crate::target::limits::DEFAULT_STACK_BYTES;
use crate::target::{Arch, Device, Driver, Targets};

const MAX_KERNELS: usize = 1 << 16;
/// After a fault, this many of the kernels that were new last are searched for a likely cause.
const SUSPECTS: usize = 8;
const MAX_DYNAMIC_SHARED_ATTRIBUTE: u32 = 8;

/// A kernel's first launch in a context.
pub struct First {
    pub launch: event::Launch,
    call: host::Call,
    context: u64,
    pub device: Option<u32>,
    /// It came from a library that ships compiled.
    is_prebuilt: bool,
}

pub struct Process {
    pub pid: u32,
    pub program: Arc<str>,
    pub gpus: BTreeMap<u32, Gpu>,
    pub modules: Modules,
    pub firsts: Vec<First>,
    /// The launches that the machine has not been told of. Telling it means reading their code.
    untold: Vec<usize>,
    pub host: Host,
    pub suspects: Vec<Suspect>,
    streams: Streams,
    pub footprints: Footprints,
    /// How many launches have been replayed although they succeeded.
    samples: usize,
    /// What is wrong although no call has failed.
    unfailed: Vec<Diagnostic>,
    /// Where the last capture began, and whether the call that broke it has been explained.
    capture: Option<host::Call>,
    pub is_capture_explained: bool,
    /// The error of the last failure, if that was to load code.
    pub failed_load: Option<Status>,
    /// The error that every call has returned since it first came.
    pub fatal_error: Option<Status>,
}

impl Process {
    pub fn new(pid: u32, program: Arc<str>) -> Self {
        Self {
            pid,
            program,
            gpus: BTreeMap::new(),
            modules: Modules::default(),
            firsts: Vec::new(),
            untold: Vec::new(),
            host: Host::new(),
            suspects: Vec::new(),
            streams: Streams::new(),
            footprints: Footprints::default(),
            samples: 0,
            unfailed: Vec::new(),
            capture: None,
            is_capture_explained: false,
            failed_load: None,
            fatal_error: None,
        }
    }

    pub fn location(&self, call: &Call) -> Location {
        match &call.site.source {
            Some((file, line, column)) => Location::point(file.clone(), *line, *column),
            None => Location::whole(self.program.clone()),
        }
    }

    pub fn succeeded(&mut self, call: &Call, access: Access) {
        let location = self.location(call);
        match &call.operation {
            Operation::Launch(_) if self.firsts.len() >= MAX_KERNELS => return,
            Operation::Launch(launch) => {
                let name = launch.kernel.name.as_deref().map(crate::model::name::short);
                let (context, device) = (call.context, call.device);
                let is_prebuilt = call.site.is_in_nvidia_library() || call.site.is_in_framework();
                let call = host::Call::new(name.unwrap_or_default(), location);
                self.untold.push(self.firsts.len());
                return self.firsts.push(First {
                    launch: launch.clone(),
                    call,
                    context,
                    device,
                    is_prebuilt,
                });
            }
            Operation::Queued(queued) => {
                let launch = Suspect { queued: queued.clone(), location, device: call.device };
                if queued.is_suspect && self.suspects.len() < MAX_KERNELS {
                    self.suspects.push(launch);
                } else if self.samples < MAX_SAMPLES
                    && !call.site.is_in_nvidia_library()
                    && !call.site.is_in_framework()
                {
                    self.samples += 1;
                    let found = self.replay_sample(&launch, access);
                    self.unfailed.extend(found);
                }
                return;
            }
            Operation::Order(step) => {
                // A framework's kernels ship without PTX to replay.
                let is_launch = matches!(step, Step::Launch { .. });
                let is_foreign =
                    call.site.is_in_nvidia_library() || (is_launch && call.site.is_in_framework());
                let name = call.operation.kernel().unwrap_or(&call.name).clone();
                self.streams.add(
                    step,
                    host::Call::new(name, location),
                    call.device,
                    &self.host,
                    !is_foreign,
                );
                if self.streams.is_settled() {
                    self.find_races(access);
                }
                return;
            }
            Operation::Capture => {
                (self.capture, self.is_capture_explained) =
                    (Some(host::Call::new(call.name.clone(), location)), false);
                return;
            }
            Operation::Allocate { .. }
                if call
                    .site
                    .object
                    .as_ref()
                    .is_some_and(|it| !it.contains(".so") && !it.starts_with("python")) =>
            {
                self.host.note_own_allocation(&location)
            }
            Operation::Reset => {
                self.untold.retain(|&index| self.firsts[index].context != call.context);
                self.fatal_error = None;
            }
            _ => {}
        }
        // Limits and allocations belong to a context, which the machine knows as a device.
        self.host.machine.select_device(Some(call.context));
        self.host.succeeded(&call.operation, &host::Call::new(call.name.clone(), location));
    }

    fn find_races(&mut self, access: Access) {
        let mut streams = std::mem::replace(&mut self.streams, Streams::new());
        let faults = streams.races(&mut |queued, arguments, device| {
            self.footprint(queued, arguments, device, access)
        });
        self.streams = streams;
        if !faults.is_empty() {
            self.unfailed.extend(engine::judge_host(
                &HostFacts { faults, ..HostFacts::default() },
                &Options::default(),
            ));
        }
    }

    /// The findings that account for a failure, under the rules' default levels.
    pub fn explain(&mut self, call: &Call, access: Access) -> Vec<Diagnostic> {
        let location = self.location(call);
        let mut options = Options { targets: self.targets(call.device), ..Options::default() };
        if let Some(kind) = self.capture_refusal(call) {
            self.is_capture_explained = true;
            let faults =
                vec![host::Fault::new(&host::Call::new(call.name.clone(), location), kind)];
            return engine::judge_host(&HostFacts { faults, ..HostFacts::default() }, &options);
        }
        match &call.operation {
            Operation::Launch(traced) => {
                options
                    .targets
                    .devices
                    .iter_mut()
                    .for_each(|gpu| gpu.free_bytes = traced.free_bytes);
                let kernel = self.kernel(&traced.kernel, call.device, access);
                let is_cooperative = (call.status == Status::COOPERATIVE_TOO_LARGE).then_some(true);
                let mut found = judge(
                    &kernel,
                    &Launch { is_cooperative, ..kernels::launch(traced, &location) },
                    &options,
                );
                let is_explained =
                    found.iter().any(|found| launch_errors(found).contains(&call.status));
                found.retain(|found| is_explained && !launch_errors(found).is_empty());
                found
            }
            Operation::Attribute { kernel, attribute: MAX_DYNAMIC_SHARED_ATTRIBUTE, value } => {
                let launch = Launch {
                    shared_opt_in: Setting::Set(*value),
                    location: Some(location),
                    ..Launch::default()
                };
                let mut found = judge(&self.kernel(kernel, call.device, access), &launch, &options);
                found.retain(|found| found.subject.as_deref() == Some("opt-in"));
                found
            }
            Operation::Load { image: Some(image), path, .. } => {
                let name = path.clone().unwrap_or_else(|| "the loaded image".into());
                explain_load(*image, &name, options, access)
            }
            operation => {
                if may_involve_kernels(operation) {
                    self.tell_launches(access);
                }
                self.host.machine.select_device(Some(call.context));
                let step = host::Call::new(call.name.clone(), location);
                let faults = self.host.fault(operation, call.status, &step).into_iter().collect();
                engine::judge_host(&HostFacts { faults, ..HostFacts::default() }, &options)
            }
        }
    }

    fn capture_refusal(&self, call: &Call) -> Option<host::FaultKind> {
        let is_wait = call.name.ends_with("Synchronize") || call.name.ends_with("Query");
        let reason = match call.status {
            Status::CAPTURE_UNSUPPORTED if is_wait => CaptureRefusal::Waits,
            Status::CAPTURE_UNSUPPORTED => CaptureRefusal::Unsafe,
            Status::CAPTURE_IMPLICIT => CaptureRefusal::LegacyStream,
            Status::CAPTURED_EVENT => CaptureRefusal::CapturedEvent,
            _ => return None,
        };
        // Asking whether the legacy stream is captured gives one of these, and breaks nothing.
        let is_question = call.name.contains("Capture") || call.name.contains("Capturing");
        Some(host::FaultKind::InCapture {
            began: self.capture.clone().filter(|_| !is_question)?,
            reason,
        })
    }

    /// Warnings on the kernels that ran: those that are costly, and those that may have faulted.
    pub fn warnings(&mut self, options: &Options, access: Access) -> Vec<Diagnostic> {
        self.find_races(access);
        let mut warnings = std::mem::take(&mut self.unfailed);
        warnings.retain_mut(|found| {
            let rule = Rule::named(found.rule).filter(|rule| options.is_enabled(rule));
            rule.inspect(|rule| found.severity = options.severity(rule, found.severity)).is_some()
        });
        let has_faulted = self.fatal_error.map(Status::effect) == Some(Effect::KernelFault);
        for index in 0..self.firsts.len() {
            let First { ref launch, ref call, device, is_prebuilt, .. } = self.firsts[index];
            let is_suspect = has_faulted && self.firsts.len() - index <= SUSPECTS;
            // A library's spills are not the user's to fix, but what it reserves is their loss.
            let harmless = if is_prebuilt { DEFAULT_STACK_BYTES } else { 0 };
            if !is_suspect && launch.kernel.attributes.local_bytes.unwrap_or(0) <= harmless {
                continue;
            }
            let (traced, location) = (launch.clone(), call.location.clone());
            let options = Options { targets: self.targets(device), ..options.clone() };
            let kernel = self.kernel(&traced.kernel, device, access);
            let mut found = judge(&kernel, &kernels::launch(&traced, &location), &options);
            found.retain(|found| {
                let is_costly = found.rule == "local-memory-reservation"
                    || (found.rule == "register-spill" && !is_prebuilt);
                (is_costly && found.severity > Severity::Note) || (is_suspect && may_fault(found))
            });
            warnings.extend(
                found.into_iter().map(|found| found.related(&location, "first launched here")),
            );
        }
        warnings
    }

    pub fn arch(&self, device: Option<u32>) -> Option<Arch> {
        self.gpus.get(&device?).map(|gpu| Arch::sm(gpu.arch))
    }

    /// With no current context, the process's only GPU is meant.
    pub fn gpu(&self, device: Option<u32>) -> Option<&Gpu> {
        let only = self.gpus.values().next().filter(|_| self.gpus.len() == 1);
        device.and_then(|index| self.gpus.get(&index)).or(only)
    }

    fn targets(&self, device: Option<u32>) -> Targets {
        let Some(gpu) = self.gpu(device) else {
            return Targets::default();
        };
        let (name, arch) = (gpu.name.clone().into(), Arch::sm(gpu.arch));
        let device =
            Device { name, arch, sms: gpu.sms, memory_bytes: gpu.memory_bytes, free_bytes: None };
        let driver = Driver::of_cuda(&format!("{}.{}", gpu.cuda / 1000, gpu.cuda % 1000 / 10));
        Targets { archs: Vec::new(), devices: vec![device], driver }
    }

    /// With no evidence but the driver's.
    pub fn bare_kernel(&self, function: &Function, device: Option<u32>) -> Kernel {
        let name = function.name.clone().unwrap_or_else(|| "a kernel".into());
        let kernel = Kernel::new(name, Location::whole(self.program.clone()), Input::Cubin, None);
        kernels::completed(kernel, function, self.arch(device))
    }

    pub fn kernel(&mut self, function: &Function, device: Option<u32>, access: Access) -> Kernel {
        match function
            .name
            .as_ref()
            .and_then(|name| self.modules.kernel(name, &self.program, access))
        {
            Some(kernel) => kernels::completed(kernel, function, self.arch(device)),
            None => self.bare_kernel(function, device),
        }
    }

    fn tell_launches(&mut self, access: Access) {
        for index in std::mem::take(&mut self.untold) {
            let First { launch, call, context, device, .. } = &self.firsts[index];
            let (function, call, context, device) =
                (launch.kernel.clone(), call.clone(), *context, *device);
            let calls =
                function.name.as_ref().and_then(|name| self.modules.may_call_runtime(name, access));
            let kernel = match calls {
                Some(true) => self.kernel(&function, device, access),
                _ => self.bare_kernel(&function, device),
            };
            if let Some(site) = &kernel.calls.malloc {
                self.host.heap_origin = Some(host::Call::new("malloc", site.location.clone()));
            }
            self.host.machine.select_device(Some(context));
            self.host.machine.launch(&kernel, calls.is_some(), &mut Launch::default(), &call);
        }
    }
}

fn judge(kernel: &Kernel, launch: &Launch, options: &Options) -> Vec<Diagnostic> {
    let devices: Vec<&Device> = options.targets.devices.iter().collect();
    engine::judge_kernel(kernel, None, Some(launch), &devices, options)
}

/// Whether the reason may be that a kernel uses the device heap or `printf`.
fn may_involve_kernels(operation: &Operation) -> bool {
    match operation {
        Operation::Limit { .. } => true,
        Operation::Free { pointer, .. } => pointer.region == Region::Reserved,
        Operation::Copy { to, from, .. } => [to.region, from.region].contains(&Region::Reserved),
        _ => false,
    }
}

fn explain_load(image: u64, name: &Arc<str>, options: Options, access: Access) -> Vec<Diagnostic> {
    let mut settings = Settings::default();
    settings.rules = options;
    let reader = Reader { settings: &settings, ..access.reader };
    let Some(facts) = Access { reader, ..access }.facts(image, name) else { return Vec::new() };
    let mut found = engine::judge(facts, &settings, reader.sources).diagnostics;
    found.retain(|found| !load_errors(found).is_empty());
    found
}
