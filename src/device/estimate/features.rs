//! What the passes found of a kernel, as the numbers that the fitted model reads.

use super::cap::Cap;
use super::tree::Tree;
use crate::device::ptxas::class::Class;

/// `setmaxnreg` gives some warps more than the cap.
fn room(tree: &Tree, cap: Cap) -> f32 {
    cap.registers.max(tree.requested_registers.unwrap_or(0).into()) as f32
}

/// The pressure of the thriftiest order, as a share of the registers that there are.
pub fn load(tree: &Tree, cap: Cap) -> f32 {
    tree.chain.own_peaks.least as f32 / 4.0 / room(tree, cap)
}

/// By how many registers even the thriftiest order misses; negative if it fits.
pub fn excess(tree: &Tree, cap: Cap) -> f32 {
    tree.chain.own_peaks.least as f32 / 4.0 - room(tree, cap)
}

/// Gives `add` each feature's name and value, always in the same order.
pub fn each(tree: &Tree, cap: Cap, mut add: impl FnMut(&dyn std::fmt::Display, f32)) {
    let Tree { chain, work, outline, .. } = tree;
    let (peaks, own, kinds) = (chain.peaks, chain.own_peaks, outline.kinds);
    let (words, flag) = (|bytes: u32| bytes as f32 / 4.0, |it: bool| f32::from(u8::from(it)));
    let room = room(tree, cap);
    let (total, (routines, double_routines)) = (work.total().max(1) as f32, work.routine_sizes());
    let count = |class| work.of(class) as f32;
    let slow_doubles = flag(cap.arch.number > 100 && tree.pads_doubles);
    let named = [
        ("arch", cap.arch.number.into()),
        ("is_debug", flag(tree.is_debug)),
        ("cap", cap.registers as f32),
        ("is_cap_chosen", flag(cap.is_chosen)),
        ("free_registers", cap.free),
        ("threads", cap.threads.unwrap_or(0) as f32),
        ("shared_bytes", tree.shared_bytes.guess_or_least() as f32),
        ("stack_bytes", chain.stack_bytes() as f32),
        ("uses_convention", flag(chain.uses_convention)),
        ("peak_least", words(peaks.least)),
        ("peak_written", words(peaks.written)),
        ("peak_latency_hiding", words(peaks.latency_hiding)),
        ("peak_unrolled", words(peaks.unrolled)),
        ("peak_carried", words(peaks.carried)),
        ("peak_data", kinds.data as f32),
        ("peak_uniform", kinds.uniform as f32),
        ("peak_wide", kinds.wide as f32),
        ("peak_predicates", kinds.predicates as f32),
        ("in_loops", words(peaks.in_loops)),
        ("loaded", words(peaks.loaded)),
        ("gain_of_latency_hiding", words(peaks.latency_hiding + 16) / words(peaks.least + 16)),
        ("gain_of_unrolling", words(peaks.unrolled + 16) / words(peaks.latency_hiding + 16)),
        ("gain_of_written", words(peaks.written + 16) / words(peaks.least + 16)),
        ("carried_share", words(peaks.carried + 4) / words(peaks.least + 4)),
        ("wide_share", kinds.wide as f32 / words(peaks.written + 4)),
        ("data_share", kinds.data as f32 / words(peaks.written + 4)),
        ("load_least", load(tree, cap)),
        ("load_written", words(own.written) / room),
        ("load_carried", words(own.carried) / room),
        ("load_data", kinds.data as f32 / room),
        ("excess", excess(tree, cap)),
        ("straight_run", outline.straight_run as f32),
        ("loop_constants", outline.loop_constants as f32),
        ("loop_depth", outline.loop_depth as f32),
        ("unrolled_loops", outline.unrolled_loops as f32),
        ("looped_share", outline.looped_steps as f32 / total),
        ("block_length", total / outline.blocks.max(1) as f32),
        ("far_loads", outline.far_loads as f32),
        ("far_stores", outline.far_stores as f32),
        ("widest_load", outline.widest_load as f32),
        ("work", total),
        ("log_work", total.log2()),
        ("log_straight_run", (outline.straight_run as f32 + 1.0).log2()),
        ("root_of_loop_constants", (outline.loop_constants as f32).sqrt()),
        ("loop_depth_to_two", outline.loop_depth.min(2) as f32),
        ("wide_work", words(peaks.least) * count(Class::Wide) / total),
        ("is_before_hopper", flag(cap.arch.number < 90)),
        ("is_blackwell", flag(cap.arch.number >= 100)),
        ("size_excess", excess(tree, cap).max(0.0)),
        ("size_routines", routines as f32),
        ("size_routine_waits", slow_doubles * double_routines as f32),
        ("size_double_waits", slow_doubles * (count(Class::Double) + count(Class::WideLiteral))),
        ("size_split_wide", flag(cap.arch.number < 120) * count(Class::Wide)),
        ("size_loaded_bank", flag(cap.arch.number >= 90) * count(Class::Bank)),
    ];
    named.iter().for_each(|(name, value)| add(name, *value));
    for (class, size) in work.classes() {
        add(&format_args!("size_{class:?}"), size as f32);
        add(&format_args!("share_{class:?}"), size as f32 / total);
    }
}
