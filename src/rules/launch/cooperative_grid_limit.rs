use super::input_limit::onset;
use super::refusal::{Sizes, least_volume, refusal};
use crate::model::{Kernel, Launch, LaunchSize, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::{BlockDemand, Device};
use crate::text::grouped;

pub const RULE: Rule = Rule {
    launch: Some(check),
    launch_errors: &[Status::COOPERATIVE_TOO_LARGE],
    ..rule!("cooperative-grid-limit")
};

const TOO_LARGE: Status = Status::COOPERATIVE_TOO_LARGE;
const FIX: &str = "Launch at most the number of SMs times what `cudaOccupancyMaxActiveBlocksPerMultiprocessor` gives, \
                   and loop over the rest in the kernel.";

fn check(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let name = kernel.short_name();
    if let (Some(false), Some(barrier)) = (launch.is_cooperative, &launch.grid_barrier) {
        let message =
            format!("`{name}` waits for its whole grid, but is not launched cooperatively");
        let help = "The kernel traps at the barrier, and the launch fails with cudaErrorLaunchFailure, \"unspecified \
                    launch failure\". Launch it with `cudaLaunchCooperativeKernel`.";
        let found = refusal(kernel, launch, Severity::Error, message)
            .related(barrier, "the grid's barrier");
        return context.report(found.help(help).subject("plain"));
    } else if launch.is_cooperative != Some(true) {
        return;
    }
    let help = format!("The launch fails with {TOO_LARGE}. {FIX}");
    if let Some(threshold) = launch.thresholds.iter().find(|it| it.size == LaunchSize::Blocks) {
        let message = format!(
            "the cooperative grid of `{name}` grows with the input, and fits on no GPU {}",
            onset(threshold)
        );
        return context.report(refusal(kernel, launch, Severity::Warning, message).help(help));
    }

    // The least that the kernel needs gives the most blocks, so an error holds for any build.
    let demand = BlockDemand {
        threads: least_volume(&launch.block),
        registers: kernel.resources.registers.at_least(),
        shared_bytes: kernel.resources.shared_bytes.at_least()
            + launch.dynamic_shared.value.unwrap_or(0),
        barriers: 0,
    };
    let resident = |device: &Device| (device.arch.limits().occupancy(demand).blocks, device.sms);
    let capacity = |device: &&Device| resident(device).0 * resident(device).1;
    let named = context.devices.iter().copied().min_by_key(capacity);
    let Some(device) = named.or_else(|| Device::all().iter().max_by_key(capacity)) else { return };
    let (blocks, (each, sms)) = (least_volume(&launch.grid), resident(device));
    if each > 0 && blocks > each * sms {
        let whose = if named.is_some() {
            format!("the {} holds", device.name)
        } else {
            "no GPU holds more than".into()
        };
        let message = format!(
            "the cooperative grid of `{name}` has {} blocks, but {whose} {} at once ({sms} SMs × {each})",
            grouped(blocks),
            grouped(each * sms)
        );
        context.report(
            refusal(kernel, launch, Severity::Error, message)
                .shape_set("grid", &launch.grid)
                .help(help)
                .measure(blocks),
        );
    }
}
