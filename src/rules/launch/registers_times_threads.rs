use super::refusal::{Sizes, least_volume, refusal, thread_count};
use crate::model::{Kernel, Launch, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::MAX_THREADS_PER_BLOCK;
use crate::text::grouped;

pub const RULE: Rule = Rule {
    launch: Some(check),
    launch_errors: &[Status::OUT_OF_RESOURCES],
    ..rule!("registers-times-threads")
};

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let Some(arch) = kernel.arch else { return };
    let threads = least_volume(&launch.block);
    // The driver tests these limits first, and they have rules of their own.
    let allowed = kernel.bounds.thread_limit().unwrap_or(u64::MAX).min(MAX_THREADS_PER_BLOCK);
    if !(1..=allowed).contains(&threads) {
        return;
    }
    let (limits, registers) = (arch.limits(), kernel.resources.registers);
    let budget = limits.register_budget(threads, 1);
    let Some(severity) = Severity::of(registers.exceeds(budget)) else { return };
    let is_proven = severity == Severity::Error;
    let is_likely = registers.likely_least() > budget;
    let severity = if is_likely { severity } else { Severity::Note };
    let message = format!(
        "`{}` {} launch with {} per block: it uses {registers} registers per thread, and such a \
         block leaves {budget} for each",
        kernel.short_name(),
        match (is_proven, is_likely) {
            (true, _) => "cannot",
            (_, true) => "probably cannot",
            _ => "may fail to",
        },
        thread_count(launch),
    );
    let mut help = format!(
        "A block has {} registers, handed out to groups of four warps. The launch fails with \
         cudaErrorLaunchOutOfResources (\"too many resources requested for launch\"). Launch at \
         most {} threads, or declare `__launch_bounds__({threads})` so that the compiler fits the \
         kernel to the block.",
        grouped(limits.registers_per_block),
        limits.largest_block(registers.guess_or_least()),
    );
    if !is_proven {
        help += " The register count is an estimate; `--exact` asks ptxas.";
    }
    let mut found = refusal(kernel, launch, severity, message).shape_set("block", &launch.block);
    if launch.location.is_some() && kernel.location.range.is_some() {
        found = found.related(&kernel.location, format!("{registers} registers per thread"));
    }
    context.report(found.help(help).measure(registers.guess_or_least()));
}
