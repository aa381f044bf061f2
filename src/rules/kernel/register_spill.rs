use super::wording::{depth, spill_words};
use crate::figure::Verdict;
use crate::model::{Diagnostic, Input, Kernel, Severity, volume};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::MAX_REGISTERS_PER_THREAD;
use crate::text::counted;

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("register-spill") };

const PLACES_SHOWN: usize = 3;

/// Four registers, which ptxas spills on purpose where that buys another block.
const TRIVIAL_BYTES: u64 = 16;

fn check(kernel: &Kernel, context: &mut Context) {
    let (stores, registers) = (kernel.resources.spill_store_bytes, kernel.resources.registers);
    let (severity, spills) = match stores.exceeds(0) {
        _ if kernel.is_debug => return,
        Verdict::Yes if stores.exceeds(TRIVIAL_BYTES) == Verdict::No => (Severity::Note, "spills"),
        Verdict::Yes => (Severity::Warning, "spills"),
        Verdict::Likely if stores.likely_least() > 0 && stores.guess_or_least() > TRIVIAL_BYTES => {
            (Severity::Warning, "probably spills")
        }
        Verdict::Likely => (Severity::Note, "may spill"),
        _ => return,
    };
    let at =
        if registers.is_unknown() { String::new() } else { format!(", at {registers} registers") };
    let message = format!(
        "`{}` {spills} {} bytes of registers to local memory{at}",
        kernel.short_name(),
        stores
    );
    let confirm = if stores.is_exact() { "" } else { " `--exact` asks ptxas for the real figure." };
    let help = format!(
        "These are values that did not fit in registers, not local arrays. {} `ptxlint annotate` shows what is live where.{confirm}",
        remedy(kernel)
    );
    let mut found = Diagnostic::new(severity, &kernel.location, message)
        .help(help)
        .measure(stores.guess_or_least());
    let hazards = &kernel.hazards;
    for (spot, spills) in hazards.spill_places.iter().take(PLACES_SHOWN) {
        let label = match spot.offset {
            Some(offset) => {
                let opcode = if spills.stores > 0 { "STL" } else { "LDL" };
                let total = counted(hazards.spill_instructions.into(), "spill instruction");
                format!(
                    "`{opcode}` at {offset:#06x}, {}, is one of {total}",
                    depth(spills.loop_depth)
                )
            }
            None => spill_words(*spills, hazards.spill_instructions),
        };
        found = found.related(&spot.location, label);
    }
    if let (Some((pressure, peak)), []) = (&hazards.peak_pressure, &hazards.spill_places[..]) {
        let label = format!(
            "most is live here, {} registers' worth, {}",
            pressure.registers(),
            depth(peak.loop_depth)
        );
        found = found.related(&peak.site.location, label);
    }
    context.report(found);
}

fn remedy(kernel: &Kernel) -> String {
    let (bounds, registers) = (&kernel.bounds, kernel.resources.registers);
    // A cubin records the cap that ptxas worked to, which it may have stayed well under.
    let cap = bounds.max_registers.map_or(MAX_REGISTERS_PER_THREAD, u64::from);
    let room = bounds.thread_limit().zip(kernel.arch).map(|(threads, arch)| {
        arch.limits().register_budget(threads, bounds.min_blocks.unwrap_or(1).max(1).into())
    });
    let allowed = cap.min(room.unwrap_or(cap));
    if kernel.input == Input::Cubin && registers.exceeds(allowed.saturating_sub(16)) == Verdict::No
    {
        return format!(
            "It may use {allowed}, but ptxas chose to fit more blocks on an SM. If the spills cost \
             more, tell it that one will do: `__launch_bounds__(THREADS, 1)`."
        );
    }
    let cause = match (
        bounds.max_threads.or(bounds.required_threads).map(volume),
        bounds.min_blocks,
        bounds.max_registers,
    ) {
        _ if kernel.resources.registers.guess() == Some(MAX_REGISTERS_PER_THREAD) => None,
        (Some(threads), Some(blocks @ 2..), _) => Some(format!(
            "Its launch bounds ask for {blocks} blocks of {threads} threads on each SM"
        )),
        (Some(threads), _, None) => {
            Some(format!("Its launch bounds ask for blocks of {}", counted(threads, "thread")))
        }
        (_, _, Some(cap)) => Some(format!("It is held to {cap} registers")),
        _ => None,
    };
    match cause {
        Some(cause) => format!("{cause}: relax that, or keep fewer values live."),
        None => "Keep fewer values live: unroll less, use smaller tiles, or split the kernel."
            .to_owned(),
    }
}
