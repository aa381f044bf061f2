use crate::model::{Diagnostic, InstructionClass, Kernel, Launch, Severity};
use crate::rules::{Context, Rule, rule};
use crate::target::{BlockDemand, Limiter, Limits, Occupancy};
use crate::text::{counted, grouped};

pub const RULE: Rule =
    Rule { kernel: Some(check_any_block), launch: Some(check_launch), ..rule!("low-occupancy") };

fn check_any_block(kernel: &Kernel, context: &mut Context) {
    if let Some(occupancy) =
        kernel.occupancy(None, 0).filter(|occupancy| is_low(kernel, occupancy, context))
    {
        let at =
            if kernel.bounds.required_threads.is_some() { "" } else { " at its best block size" };
        context.report(finding(kernel, &occupancy, 0, at));
    }
}

fn check_launch(kernel: &Kernel, launch: &Launch, context: &mut Context) {
    let (Some(threads), None) = (launch.threads_per_block(), &launch.witness) else { return };
    let dynamic_shared = launch.dynamic_shared.value.unwrap_or(0);
    let is_low_anyway =
        kernel.occupancy(None, 0).is_some_and(|best| is_low(kernel, &best, context));
    let occupancy = kernel.occupancy(Some(threads), dynamic_shared);
    if let Some(occupancy) =
        occupancy.filter(|occupancy| !is_low_anyway && is_low(kernel, occupancy, context))
    {
        let mut found = finding(kernel, &occupancy, dynamic_shared, " in this launch");
        found.location = launch.location.clone().unwrap_or(found.location);
        context.report(found);
    }
}

/// A block that cannot launch is another rule's. Tensor-core code, and code that states how many
/// blocks it wants, trade warps for registers by design.
fn is_low(kernel: &Kernel, occupancy: &Occupancy, context: &Context) -> bool {
    let is_by_design = kernel.mix.of(InstructionClass::Tensor) > 0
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
    let step = kernel.arch.zip(kernel.demand(occupancy.threads, dynamic_shared));
    let help = format!(
        "An SM holds {} of {}, {} of its {} warps, which leaves little to run while memory is awaited. {}",
        counted(occupancy.blocks, "block"),
        counted(occupancy.threads, "thread"),
        occupancy.warps,
        occupancy.max_warps,
        step.map_or(String::new(), |(arch, demand)| next_step(arch.limits(), demand, occupancy))
    );
    let severity = if is_guess { Severity::Note } else { Severity::Warning };
    Diagnostic::new(severity, &kernel.location, message)
        .help(help.trim_end())
        .measure(occupancy.max_warps - occupancy.warps)
}

fn next_step(limits: &Limits, demand: BlockDemand, occupancy: &Occupancy) -> String {
    let blocks = occupancy.blocks + 1;
    match occupancy.limiter {
        Limiter::Registers => format!(
            "At {} registers it would hold {blocks}.",
            limits.register_budget(demand.threads, blocks)
        ),
        Limiter::SharedMemory => {
            let bytes = (limits.shared_per_sm / blocks).saturating_sub(limits.reserved_shared())
                / 256
                * 256;
            format!("At {} bytes it would hold {blocks}; larger blocks help too.", grouped(bytes))
        }
        _ => "Use larger blocks.".to_owned(),
    }
}
