use super::wording::step_words;
use crate::model::{Diagnostic, Feature, InstructionClass, Kernel, Launch, Severity};
use crate::rules::{Context, Rule, rule};
use crate::target::{Limiter, Occupancy};
use crate::text::counted;

pub const RULE: Rule =
    Rule { kernel: Some(check_any_block), launch: Some(check_launch), ..rule!("low-occupancy") };

fn check_any_block(kernel: &Kernel, context: &mut Context) {
    let given = context.options.launch_of(kernel);
    let dynamic_shared = given.shared.unwrap_or(0);
    if given.block.is_none()
        && let Some(occupancy) = kernel.occupancy(None, dynamic_shared)
        && is_low(kernel, &occupancy, context)
    {
        let at =
            if kernel.bounds.required_threads.is_some() { "" } else { " at its best block size" };
        context.report(finding(kernel, &occupancy, dynamic_shared, at));
    }
}

fn check_launch(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let dynamic_shared = launch.dynamic_shared.value.unwrap_or(0);
    if launch.is_sized()
        && !kernel.refuses(launch)
        && let Some(occupancy) = kernel.occupancy(launch.threads_per_block(), dynamic_shared)
        && is_low(kernel, &occupancy, context)
    {
        let mut found = finding(kernel, &occupancy, dynamic_shared, " in this launch");
        // What no launch could mend is the kernel's own.
        if !kernel.occupancy(None, 0).is_some_and(|best| is_low(kernel, &best, context)) {
            found.location = launch.location.clone().unwrap_or(found.location);
        }
        context.report(found);
    }
}

/// A block that cannot launch is another rule's. Tensor-core code, and code that states how many
/// blocks it wants, trade warps for registers by design.
fn is_low(kernel: &Kernel, occupancy: &Occupancy, context: &Context) -> bool {
    let is_by_design = kernel.mix.of(InstructionClass::Tensor) > 0
        || kernel.hazards.use_of(Feature::Setmaxnreg).is_some()
        || kernel.bounds.min_blocks.is_some_and(|blocks| blocks > 1);
    occupancy.blocks > 0
        && occupancy.percent() < context.options.min_occupancy
        && !is_by_design
        && !kernel.is_debug
}

fn finding(kernel: &Kernel, occupancy: &Occupancy, dynamic_shared: u64, at: &str) -> Diagnostic {
    let resources = &kernel.resources;
    let is_guess = occupancy.limiter == Limiter::Registers && !resources.registers.is_exact();
    let cause = match occupancy.limiter {
        Limiter::Registers => format!("{} registers per thread", resources.registers),
        Limiter::SharedMemory => format!(
            "{} bytes of shared memory per block",
            resources.shared_bytes.plus(dynamic_shared)
        ),
        Limiter::Barriers => format!("{} named barriers", resources.barriers),
        Limiter::Warps | Limiter::Blocks => {
            format!("blocks of {}", counted(occupancy.threads, "thread"))
        }
    };
    let about = if is_guess { "an estimated " } else { "" };
    let message = format!(
        "`{}` reaches {about}{}% occupancy{at}, limited by {cause}",
        kernel.short_name(),
        occupancy.percent()
    );
    let help = format!(
        "An SM holds {} of {}, {} of its {} warps, which leaves little to run while memory is awaited. {}",
        counted(occupancy.blocks, "block"),
        counted(occupancy.threads, "thread"),
        occupancy.warps,
        occupancy.max_warps,
        next_step(kernel, occupancy, dynamic_shared)
    );
    let severity = if is_guess { Severity::Note } else { Severity::Warning };
    Diagnostic::new(severity, &kernel.location, message)
        .help(help)
        .measure(occupancy.max_warps - occupancy.warps)
}

fn next_step(kernel: &Kernel, occupancy: &Occupancy, dynamic_shared: u64) -> String {
    let Some(step) = kernel.occupancy_steps(*occupancy, dynamic_shared).first().copied() else {
        return "Use larger blocks.".to_owned();
    };
    let others = if step.registers.is_none() { "; larger blocks help too" } else { "" };
    format!("At {} it would hold {}{others}.", step_words(&step), step.occupancy.blocks)
}
