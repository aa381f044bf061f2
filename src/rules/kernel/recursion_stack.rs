use crate::model::{Diagnostic, Input, Kernel, Launch, Recursion, Setting, Severity, name};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::DEFAULT_STACK_BYTES;
use crate::text::{counted, grouped};

pub const RULE: Rule = Rule {
    kernel: Some(check_kernel),
    launch: Some(check_launch),
    may_fault: true,
    ..rule!("recursion-stack")
};

/// A level saves at least its return address.
const LEAST_BYTES_PER_LEVEL: u64 = 8;
const HELP: &str = "ptxas cannot size the stack of a recursive call, and reports it as 0 or leaves it out. An overflow \
                    fails with cudaErrorIllegalAddress, \"an illegal memory access was encountered\". Use a loop, or raise \
                    the stack with cudaDeviceSetLimit(cudaLimitStackSize, bytes).";

fn check_kernel(kernel: &Kernel, context: &mut Context) {
    let Some(recursion) = &kernel.calls.recursion else { return };
    // With the host code in view, its launches decide.
    let is_from_source =
        kernel.input == Input::Source || kernel.location.file.to_ascii_lowercase().ends_with(".cu");
    let levels =
        recursion.bytes_per_level.filter(|&bytes| bytes > 0).map_or(String::new(), |bytes| {
            format!(", enough for {} at most", counted(DEFAULT_STACK_BYTES / bytes, "level"))
        });
    let message = format!(
        "`{}` recurses through `{}`, and the default stack is {} bytes per thread{levels}",
        kernel.short_name(),
        name::short(&recursion.call.function),
        grouped(DEFAULT_STACK_BYTES)
    );
    let severity = if is_from_source { Severity::Note } else { Severity::Warning };
    context.report(
        Diagnostic::new(severity, &recursion.call.location, message)
            .about_code()
            .label(label(recursion))
            .help(HELP),
    );
}

fn check_launch(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let (Some(recursion), Some(depth)) = (&kernel.calls.recursion, launch.recursion_depth) else {
        return;
    };
    let limit = match launch.stack_limit {
        Setting::Unknown => return,
        Setting::Unset => DEFAULT_STACK_BYTES,
        Setting::Set(bytes) => bytes,
    };
    let needed =
        depth.saturating_mul(recursion.bytes_per_level.unwrap_or(0).max(LEAST_BYTES_PER_LEVEL));
    if needed > limit.max(kernel.resources.stack_bytes.guess_or_least()) {
        let message = format!(
            "`{}` recurses {} deep or more here, which takes at least {} bytes of a stack of {}",
            kernel.short_name(),
            grouped(depth),
            grouped(needed),
            grouped(limit)
        );
        let location = launch.location.as_ref().unwrap_or(&kernel.location);
        let found = Diagnostic::new(Severity::Warning, location, message)
            .related(&recursion.call.location, label(recursion));
        context.report(found.help(HELP).measure(needed));
    }
}

fn label(recursion: &Recursion) -> String {
    let size = recursion
        .bytes_per_level
        .map(|bytes| format!(", with at least {} for each level", counted(bytes, "byte")));
    format!("the recursive call{}", size.unwrap_or_default())
}
