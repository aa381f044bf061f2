use super::wording::{amount, chain, on_stack};
use crate::figure::{Figure, Verdict};
use crate::model::{Diagnostic, Kernel, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::Device;
use crate::target::limits::{DEFAULT_STACK_BYTES, MAX_STACK_BYTES};
use crate::text::{KIB, grouped, listed, size};

pub const RULE: Rule = Rule {
    kernel: Some(check),
    launch_errors: &[Status::OUT_OF_MEMORY],
    ..rule!("local-memory-reservation")
};

/// Examples for when no GPU is named.
const COMMON: [&str; 4] = ["RTX 4090", "A100 40GB", "H100 SXM", "B200"];
/// Of a card's nominal memory, about this many thousandths are left to a new context.
const USABLE_PER_MILLE: u64 = 970;
const FIX: &str = "inline the callees that take its address, or move the array to global memory.";

fn check(kernel: &Kernel, context: &mut Context) {
    let stack = kernel.resources.stack_bytes;
    // Over the limit the launch is refused before anything is reserved.
    if stack.exceeds(DEFAULT_STACK_BYTES) < Verdict::Likely
        || stack.exceeds(MAX_STACK_BYTES) == Verdict::Yes
    {
        return;
    }
    let share = context.options.max_memory_share;
    let found: Vec<Diagnostic> = match context.devices {
        _ if stack.exceeds(MAX_STACK_BYTES) == Verdict::Likely && stack.at_least() == 0 => return,
        [] => on_common_gpus(kernel, share).into_iter().collect(),
        devices => devices.iter().filter_map(|device| on_device(kernel, device, share)).collect(),
    };
    found.into_iter().for_each(|found| context.report(found));
}

fn reserved(kernel: &Kernel, device: &Device) -> Figure {
    kernel.resources.stack_bytes.times(device.resident_threads())
}

fn takes_share(kernel: &Kernel, device: &Device, percent: u64) -> bool {
    reserved(kernel, device).exceeds((device.memory_bytes / 100).saturating_mul(percent))
        >= Verdict::Likely
}

fn on_device(kernel: &Kernel, device: &Device, share: u64) -> Option<Diagnostic> {
    let (threads, needed) = (device.resident_threads().max(1), reserved(kernel, device));
    // What a measured GPU has free comes on top of the default stack that its context holds.
    let measured = device
        .free_bytes
        .map(|free| free.saturating_add(DEFAULT_STACK_BYTES.saturating_mul(threads)));
    let usable = measured.unwrap_or(device.memory_bytes / 1000 * USABLE_PER_MILLE);
    let has = device
        .free_bytes
        .map_or_else(|| size(device.memory_bytes), |free| format!("{} free", size(free)));
    let start = format!(
        "`{}` needs {} of local memory on the {}",
        kernel.short_name(),
        amount(needed, size),
        device.name
    );
    let reason = format!(
        "The driver reserves the frame for every thread that the GPU can hold ({} SMs × {}), even for a launch of one block",
        device.sms,
        grouped(device.arch.limits().threads_per_sm)
    );
    let (severity, message, help) = if needed.exceeds(usable) >= Verdict::Likely {
        let is_sure = needed.exceeds(measured.unwrap_or(device.memory_bytes)) == Verdict::Yes;
        let fails = if is_sure { "fails" } else { "will probably fail" };
        let fitting = size(usable / threads / KIB * KIB);
        let help = format!(
            "{reason}, and {fails} with CUDA_ERROR_OUT_OF_MEMORY.{} Keep the frame under about {fitting}: {FIX}",
            chain(kernel)
        );
        (
            if is_sure { Severity::Error } else { Severity::Warning },
            format!("{start}, which has {has}"),
            help,
        )
    } else if takes_share(kernel, device, share) {
        let percent = needed.guess_or_least().saturating_mul(100) / device.memory_bytes.max(1);
        let help = format!(
            "{reason}. It runs while that much is free, and otherwise fails with CUDA_ERROR_OUT_OF_MEMORY.{} To need less, {FIX}",
            chain(kernel)
        );
        (
            Severity::Warning,
            format!("{start}, {percent}% of its {}", size(device.memory_bytes)),
            help,
        )
    } else {
        return None;
    };
    Some(on_stack(severity, kernel, message).help(help).subject(&*device.name))
}

fn on_common_gpus(kernel: &Kernel, share: u64) -> Option<Diagnostic> {
    let common = Device::all().iter().filter(|device| COMMON.contains(&&*device.name));
    if !common.clone().any(|device| takes_share(kernel, device, share)) {
        return None;
    }
    let cost = |device: &Device| {
        format!(
            "{} of {} on the {}",
            size(reserved(kernel, device).guess_or_least()),
            size(device.memory_bytes),
            device.name
        )
    };
    let message = format!(
        "`{}` has {} bytes of local memory per thread, which reserves {}",
        kernel.short_name(),
        amount(kernel.resources.stack_bytes, grouped),
        listed(common.clone().take(2).map(cost))
    );
    let help = format!(
        "The driver reserves the frame for every thread that the GPU can hold, even for a launch of one block: also {}. \
         Where that much is not free the launch fails with CUDA_ERROR_OUT_OF_MEMORY; `--device` checks your own GPU.{} \
         To need less, {FIX}",
        listed(common.skip(2).map(cost)),
        chain(kernel)
    );
    Some(on_stack(Severity::Warning, kernel, message).help(help))
}
