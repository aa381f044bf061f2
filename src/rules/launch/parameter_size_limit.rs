use crate::model::{Diagnostic, Kernel, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::PtxVersion;
use crate::target::limits::{MAX_PARAM_BYTES, MAX_SMALL_PARAM_BYTES};
use crate::text::grouped;

pub const RULE: Rule = Rule {
    kernel: Some(check),
    load_errors: |_| Status::OF_BAD_CODE,
    ..rule!("parameter-size-limit")
};

const FIRST_LARGE_PTX: PtxVersion = PtxVersion::new(8, 1);
const FIRST_LARGE_ARCH: u16 = 70;

fn check(kernel: &Kernel, context: &mut Context) {
    let bytes = kernel.resources.param_bytes;
    let old_ptx = context.ptx_version().filter(|&version| version < FIRST_LARGE_PTX);
    let target = context.image.and_then(|image| image.target).or(kernel.arch);
    let old_arch = target.filter(|arch| arch.number < FIRST_LARGE_ARCH);
    let (limit, scope) = match (old_ptx, old_arch) {
        (Some(version), _) => (MAX_SMALL_PARAM_BYTES, format!(" in PTX {version}")),
        (_, Some(arch)) => (MAX_SMALL_PARAM_BYTES, format!(" for {arch}")),
        _ => (MAX_PARAM_BYTES, String::new()),
    };
    let Some(severity) = Severity::of(bytes.exceeds(limit)) else { return };
    let message = format!(
        "`{}` takes {bytes} bytes of parameters, the limit{scope} is {}",
        kernel.short_name(),
        grouped(limit),
    );
    let upgrade = if bytes.guess_or_least() <= MAX_PARAM_BYTES {
        ", or build with CUDA 12.1 or later for sm_70 or later, where the limit is 32,764"
    } else {
        ""
    };
    context.report(
        Diagnostic::new(severity, &kernel.location, message)
            .help(format!(
                "The compiler refuses it, and loading the PTX fails with CUDA_ERROR_INVALID_PTX. \
                 Copy the large argument to device memory and pass a pointer{upgrade}."
            ))
            .measure(bytes.guess_or_least()),
    );
}
