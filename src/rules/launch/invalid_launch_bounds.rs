use super::refusal::{FAILS_WITH_INVALID_VALUE, declared_extents, shape};
use crate::model::{Diagnostic, Kernel, Severity, Status, volume};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::{
    MAX_BLOCK, MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, WARP_SIZE,
};
use crate::text::{counted, grouped};

pub const RULE: Rule = Rule {
    kernel: Some(check),
    launch_errors: Status::OF_BAD_LAUNCH,
    ..rule!("invalid-launch-bounds")
};

fn check(kernel: &Kernel, context: &mut Context) {
    let checks = [required_block, largest_block, resident_blocks, register_cap];
    for found in checks.into_iter().filter_map(|check| check(kernel)) {
        context.report(found);
    }
}

fn finding(kernel: &Kernel, severity: Severity, predicate: String) -> Diagnostic {
    let location = kernel.bounds.location.as_ref().unwrap_or(&kernel.location);
    Diagnostic::new(severity, location, format!("`{}` {predicate}", kernel.short_name()))
}

fn required_block(kernel: &Kernel) -> Option<Diagnostic> {
    let required = kernel.bounds.required_threads?;
    let (threads, depth) = (volume(required), u64::from(required[2]));
    let fault = if threads > MAX_THREADS_PER_BLOCK {
        format!("that is {} threads, the limit is 1,024", grouped(threads))
    } else if depth > MAX_BLOCK[2] {
        format!("z is {depth}, the limit is {}", MAX_BLOCK[2])
    } else {
        return None;
    };
    let block = shape(&declared_extents(required));
    let predicate = format!("requires block {block} and so can never launch: {fault}");
    let help = format!(
        "{FAILS_WITH_INVALID_VALUE} Require a block within (1024, 1024, 64) and of at most 1,024 threads."
    );
    Some(finding(kernel, Severity::Error, predicate).help(help).subject("required"))
}

fn largest_block(kernel: &Kernel) -> Option<Diagnostic> {
    let threads = kernel.bounds.max_threads.map(volume).filter(|&n| n > MAX_THREADS_PER_BLOCK)?;
    let predicate =
        format!("is declared for blocks of {} threads, but the limit is 1,024", grouped(threads));
    let help = "Smaller blocks launch, but one of the declared size fails with \
                cudaErrorInvalidValue (\"invalid argument\"). Declare the block size that is \
                really used.";
    Some(finding(kernel, Severity::Warning, predicate).help(help).subject("threads"))
}

fn resident_blocks(kernel: &Kernel) -> Option<Diagnostic> {
    let (arch, wanted) = (kernel.arch.filter(|arch| arch.is_known())?, kernel.bounds.min_blocks?);
    let threads = kernel.bounds.thread_limit().filter(|&n| n <= MAX_THREADS_PER_BLOCK)?;
    let limits = arch.limits();
    let by_threads = limits.threads_per_sm.checked_div(threads.next_multiple_of(WARP_SIZE))?;
    let most = by_threads.min(limits.blocks_per_sm);
    (u64::from(wanted) > most).then(|| {
        let predicate = format!(
            "asks for {} of {} per SM, but {arch} holds {most}",
            counted(wanted.into(), "block"),
            counted(threads, "thread"),
        );
        let help = format!(
            "ptxas ignores the request, so registers are not limited as intended. Ask for at most \
             {most} on this architecture."
        );
        finding(kernel, Severity::Warning, predicate).help(help).subject("blocks")
    })
}

fn register_cap(kernel: &Kernel) -> Option<Diagnostic> {
    let cap = kernel.bounds.max_registers.filter(|&n| u64::from(n) > MAX_REGISTERS_PER_THREAD)?;
    let predicate =
        format!("caps its registers at {cap}, but a thread has at most {MAX_REGISTERS_PER_THREAD}");
    let help = "ptxas ignores the cap. Remove it, or give one of at most 255.";
    Some(finding(kernel, Severity::Note, predicate).help(help).subject("registers"))
}
