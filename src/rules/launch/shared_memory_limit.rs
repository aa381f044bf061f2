use super::refusal::{FAILS_WITH_INVALID_VALUE, Sizes, refusal};
use crate::figure::{Figure, Verdict};
use crate::model::{Diagnostic, Input, Kernel, Launch, Setting, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::DEFAULT_SHARED_BYTES;
use crate::target::{Arch, Limits};
use crate::text::{grouped, size};

pub const RULE: Rule = Rule {
    kernel: Some(check_static),
    launch: Some(check_launch),
    load_errors: |found| {
        if found.subject.as_deref() == Some("static") { Status::OF_BAD_CODE } else { &[] }
    },
    launch_errors: Status::OF_BAD_LAUNCH,
    ..rule!("shared-memory-limit")
};

/// The architecture that has an oversized mode, and what a block gets in it.
const OVERSIZED_ARCH: u16 = 107;
const OVERSIZED_SHARED_BYTES: u64 = 327 << 10;

/// The most shared memory that a block of a kernel can have, with the opt-in.
pub struct Capacity {
    pub bytes: u64,
    arch: Option<Arch>,
}

impl Capacity {
    pub fn of(kernel: &Kernel) -> Self {
        let limit = |arch: Arch| arch.limits().shared_per_block;
        let bytes = kernel.arch.map_or_else(Limits::largest_shared_per_block, limit);
        Self { bytes, arch: kernel.arch }
    }

    pub fn at(kernel: &Kernel, launch: &Launch) -> Self {
        let usual = Self::of(kernel);
        let has_mode = kernel.arch.is_none_or(|arch| arch.number == OVERSIZED_ARCH);
        if launch.allows_oversized_shared && has_mode {
            Self { bytes: OVERSIZED_SHARED_BYTES, ..usual }
        } else {
            usual
        }
    }

    fn broken_by(&self, bytes: Figure) -> Option<Severity> {
        let is_certain = self.arch.is_none_or(Arch::is_known);
        let most = if is_certain { Severity::Error } else { Severity::Warning };
        Severity::of(bytes.exceeds(self.bytes)).map(|severity| severity.min(most))
    }

    fn stated(&self) -> String {
        let bytes = format!("{} ({})", grouped(self.bytes), size(self.bytes));
        match self.arch {
            Some(arch) => format!("{arch} gives a block at most {bytes}"),
            None => format!("no GPU gives a block more than {bytes}"),
        }
    }
}

/// `49,153 bytes of shared memory (16,384 static and 32,769 dynamic)`.
pub fn demand(kernel: &Kernel, dynamic: u64) -> String {
    let fixed = kernel.resources.shared_bytes;
    if fixed.guess_or_least() == 0 {
        return format!("{} bytes of dynamic shared memory", grouped(dynamic));
    }
    let (total, dynamic) = (fixed.plus(dynamic), grouped(dynamic));
    format!("{total} bytes of shared memory ({fixed} static and {dynamic} dynamic)")
}

fn check_static(kernel: &Kernel, context: &mut Context) {
    let (bytes, capacity) = (kernel.resources.shared_bytes, Capacity::of(kernel));
    // `sm_90a` and its like lift the limit, also when the GPU was named as plain `sm_90`.
    let targets = [kernel.arch, context.image.and_then(|image| image.target)];
    let compiled = targets.into_iter().flatten().map(Arch::static_shared_limit).max();
    let compiled = compiled.unwrap_or(DEFAULT_SHARED_BYTES);
    let is_uncompiled = matches!(kernel.input, Input::Ptx | Input::Source);
    let (severity, limit, help) = if let Some(severity) = capacity.broken_by(bytes) {
        let help = "ptxas refuses it with \"uses too much shared data\", and loading the PTX fails \
                    with CUDA_ERROR_INVALID_PTX. Use smaller tiles, or keep part of the data in \
                    global memory.";
        (severity, capacity.stated(), help)
    } else if is_uncompiled && bytes.exceeds(compiled) >= Verdict::Likely {
        let help = "ptxas refuses it with \"uses too much shared data\", although a driver that \
                    compiles the PTX may take it. Declare the array `extern __shared__`, give its \
                    size at the launch, and opt in with \
                    `cudaFuncAttributeMaxDynamicSharedMemorySize`.";
        (Severity::Warning, format!("ptxas accepts at most {}", grouped(compiled)), help)
    } else {
        return;
    };
    let name = kernel.short_name();
    let message = format!("`{name}` declares {bytes} bytes of static shared memory, but {limit}");
    context.report(
        Diagnostic::new(severity, &kernel.location, message)
            .help(help)
            .subject("static")
            .measure(bytes.guess_or_least()),
    );
}

fn check_launch(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let (fixed, capacity) = (kernel.resources.shared_bytes, Capacity::at(kernel, launch));
    if capacity.broken_by(fixed).is_some() {
        return;
    }
    let over = |bytes: u64| Some((bytes, capacity.broken_by(fixed.plus(bytes))?));
    let (name, limit) = (kernel.short_name(), capacity.stated());
    let room = grouped(capacity.bytes.saturating_sub(fixed.guess_or_least()));
    if let Some((dynamic, severity)) = launch.dynamic_shared.value.and_then(over) {
        let message = format!("`{name}` needs {}, but {limit}", demand(kernel, dynamic));
        context.report(
            refusal(kernel, launch, severity, message)
                .size_set("the dynamic size", &launch.dynamic_shared)
                .help(format!(
                    "{FAILS_WITH_INVALID_VALUE} No opt-in goes higher: use smaller tiles or fewer \
                     stages, so that the dynamic size is at most {room} bytes."
                ))
                .subject("dynamic")
                .measure(dynamic),
        );
    } else if let Setting::Set(asked) = launch.shared_opt_in
        && let Some((asked, severity)) = over(asked)
    {
        let message = format!("`{name}` opts in to {}, but {limit}", demand(kernel, asked));
        context.report(
            refusal(kernel, launch, severity, message)
                .help(format!(
                    "`cudaFuncSetAttribute` fails with cudaErrorInvalidValue (\"invalid \
                     argument\") and the kernel keeps its earlier limit. Ask for at most {room} \
                     bytes: `cudaDevAttrMaxSharedMemoryPerBlockOptin` less the static size."
                ))
                .subject("opt-in")
                .measure(asked),
        );
    }
}
