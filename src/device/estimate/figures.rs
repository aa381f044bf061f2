//! From a kernel's peaks and work to the figures that ptxas would print.

use super::class::Class;
use super::constants::Constants;
use super::tree::Tree;
use crate::model::Bounds;
use crate::target::Arch;
use crate::target::limits::{MAX_REGISTERS_PER_THREAD, REGISTERS_PER_SM, WARP_SIZE};

/// ptxas raises a lower cap to this, and a call by the standard convention takes as many.
const LEAST_CAP: u64 = 24;
/// A function and its return.
const EMPTY_KERNEL_WORK: u64 = 2;
/// A straight run this long gives the scheduler all the choice that it can use.
const LONG_RUN: f32 = 300.0;
const EMPTY_KERNEL_REGISTERS: f32 = 4.0;
/// The most registers with which an SM holds each number of warps.
const OCCUPANCY_STEPS: [f32; 11] =
    [32.0, 40.0, 48.0, 56.0, 64.0, 72.0, 80.0, 96.0, 128.0, 168.0, 255.0];

/// A count this near a step, as a share of it, is drawn to the step.
const PULL_UP: f32 = 0.07;
const PULL_DOWN: f32 = 0.03;

/// The registers that a kernel's directives allow on one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Cap {
    pub registers: u64,
    /// The user chose it, so ptxas spends up to it rather than aim for occupancy.
    is_chosen: bool,
    /// The most that cost no occupancy.
    free: f32,
    arch: Arch,
}

impl Cap {
    pub fn of(bounds: &Bounds, arch: Arch) -> Self {
        let (limits, threads) = (arch.limits(), bounds.thread_limit());
        // A number of blocks that no SM could hold is ignored.
        let blocks = bounds.min_blocks.map(u64::from).filter(|&blocks| {
            let resident = threads
                .map(|threads| threads.div_ceil(WARP_SIZE).saturating_mul(WARP_SIZE * blocks));
            (1..=limits.blocks_per_sm).contains(&blocks)
                && resident.is_some_and(|resident| resident <= limits.threads_per_sm)
        });
        let named = bounds.max_registers.map(u64::from);
        let by_block = threads
            .filter(|_| blocks.is_some() || named.is_none())
            .map(|threads| limits.register_budget(threads, blocks.unwrap_or(1)));
        let registers = named.into_iter().chain(by_block).fold(MAX_REGISTERS_PER_THREAD, u64::min);
        Self {
            registers: registers.max(LEAST_CAP),
            is_chosen: named.is_some() || blocks.is_some(),
            free: (REGISTERS_PER_SM / limits.threads_per_sm / 8 * 8) as f32,
            arch,
        }
    }
}

fn words(bytes: u32) -> f32 {
    bytes as f32 / 4.0
}

fn between(from: u32, to: u32, share: f32) -> f32 {
    words(from) + share * (words(to) - words(from))
}

impl Constants {
    pub fn registers(&self, tree: &Tree, cap: Cap) -> f32 {
        let floor = if tree.chain.uses_convention { LEAST_CAP as f32 } else { 0.0 };
        let registers = if tree.work.total() <= EMPTY_KERNEL_WORK {
            EMPTY_KERNEL_REGISTERS
        } else if tree.is_debug {
            self.unoptimised(tree)
        } else if (tree.requested_registers.is_some() && cap.registers < MAX_REGISTERS_PER_THREAD)
            || self.excess(tree, cap) > 0.0
        {
            cap.registers as f32
        } else {
            self.scheduled(tree, cap)
        };
        registers.max(floor).min(cap.registers as f32)
    }

    fn unoptimised(&self, tree: &Tree) -> f32 {
        let c = &self.debug;
        let overhead =
            if tree.chain.uses_convention { c.calling_registers } else { c.base_registers };
        overhead + c.registers_per_value * words(tree.chain.peaks.written)
    }

    /// ptxas hides as much latency as it can without giving up a step of occupancy.
    fn scheduled(&self, tree: &Tree, cap: Cap) -> f32 {
        let c = &self.registers;
        let by_arch = if cap.arch.number < 90 { c.before_hopper } else { 0.0 };
        let wanted = self.wanted(tree, cap) + by_arch;
        let registers = if cap.is_chosen {
            wanted
        } else {
            wanted.min(cap.free.max(self.needed(tree) + by_arch))
        };
        let distance = |step: f32| (step - registers).abs();
        let nearest = OCCUPANCY_STEPS
            .into_iter()
            .fold(0.0, |best, step| if distance(step) < distance(best) { step } else { best });
        let pull = if nearest > registers { PULL_UP } else { PULL_DOWN };
        if distance(nearest) < pull * registers { nearest } else { registers }
    }

    /// What it settles for when more would cost occupancy.
    fn needed(&self, tree: &Tree) -> f32 {
        let (c, peaks, outline) = (&self.registers, tree.chain.peaks, tree.outline);
        // Most 64-bit integers are addresses, which can be computed again from an index.
        let scale = c.needed_scale + c.needed_per_wide_share * tree.work.share(&[Class::Wide]);
        c.needed_base
            + scale * between(peaks.thrifty, peaks.written, c.written_share)
            + c.needed_per_run_doubling * (outline.straight_run as f32 + 1.0).log2()
            + c.needed_per_constant * (outline.loop_constants as f32).sqrt()
    }

    /// What it takes when they cost nothing.
    fn wanted(&self, tree: &Tree, cap: Cap) -> f32 {
        let (c, peaks, outline) = (&self.registers, tree.chain.peaks, tree.outline);
        let wanted = c.wanted_base
            + c.wanted_scale * between(peaks.hasty, peaks.unrolled, c.unrolled_share)
            + c.wanted_per_size_doubling * (tree.work.total() as f32).log2()
            + c.wanted_per_constant * (outline.loop_constants as f32).sqrt()
            + c.wanted_per_loop_depth * outline.loop_depth.min(2) as f32;
        let choice = (outline.straight_run as f32 / LONG_RUN).min(1.0);
        wanted + c.filled_share * choice * (cap.free - wanted).max(0.0)
    }

    /// By how many registers the kernel misses its cap; negative if it fits.
    pub fn excess(&self, tree: &Tree, cap: Cap) -> f32 {
        let (c, peaks) = (&self.spills, tree.chain.own_peaks);
        let room = cap.registers.max(tree.requested_registers.unwrap_or(0).into()) as f32;
        let by_arch = if cap.arch.number >= 100 { c.from_blackwell } else { 0.0 };
        // Pairs must be aligned, which leaves gaps.
        let scale =
            c.scale + c.per_double_share * tree.work.share(&[Class::Double, Class::WideLiteral]);
        c.base + by_arch + scale * between(peaks.thrifty, peaks.written, c.written_share) - room
    }

    /// The bytes of spill stores, of spill loads, and of stack that they take.
    pub fn spill_bytes(&self, tree: &Tree, cap: Cap) -> [f32; 3] {
        let (c, excess) = (&self.spill_sizes, self.excess(tree, cap));
        if excess <= 0.0 || tree.is_debug {
            return [0.0; 3];
        }
        // A longer kernel evicts the same registers more often.
        let length = tree.work.total() as f32 / cap.registers as f32;
        let stores =
            c.store_bytes * (excess + 1.0).powf(c.excess_power) * length.powf(c.length_power);
        [stores, stores * c.loads_per_store, stores.min((excess + 1.0) * c.stack_bytes)]
    }

    pub fn instructions(&self, tree: &Tree, cap: Cap) -> f32 {
        let work = &tree.work;
        let weight = |class| {
            if tree.is_debug { self.debug_weight(class) } else { self.weight(class, cap.arch) }
        };
        let body: f32 = work.classes().map(|(class, size)| size as f32 * weight(class)).sum();
        if tree.is_debug {
            return body + self.debug.padding;
        }
        let [stores, loads, _] = self.spill_bytes(tree, cap);
        let (routines, of_doubles) = work.routine_sizes();
        let waits = if has_slow_doubles(cap.arch) {
            self.sizes.routine_waits * of_doubles as f32
        } else {
            0.0
        };
        self.sizes.padding
            + body
            + routines as f32
            + waits
            + self.sizes.per_spilled_word * (stores + loads) / 4.0
    }

    fn weight(&self, class: Class, arch: Arch) -> f32 {
        let c = &self.sizes;
        let waits = if has_slow_doubles(arch) { c.double_waits } else { 0.0 };
        match class {
            Class::Float | Class::Convert | Class::Global | Class::Generic | Class::Atomic => 1.0,
            Class::SlowPath | Class::Warp | Class::Other => 1.0,
            Class::Argument => c.argument,
            Class::Double => 1.0 + waits,
            Class::WideLiteral => c.wide_literal + waits,
            Class::Integer => c.integer,
            Class::Wide if arch.number >= 120 => c.native_wide,
            Class::Wide => c.wide,
            Class::Narrow => c.narrow,
            Class::Pack => c.pack,
            Class::Compare => c.compare,
            Class::Logic => c.logic,
            Class::Copy => c.copy,
            Class::Initial => c.initial,
            Class::Literal => c.literal,
            Class::Bank if arch.number < 90 => c.direct_bank,
            Class::Bank => c.bank,
            Class::Special => c.special,
            Class::Fused => c.fused,
            Class::Adjacent => c.adjacent,
            Class::Shared => c.shared,
            Class::Tensor => c.tensor,
            Class::MaskedWarp => c.masked_warp,
            Class::DivergentWarp => c.divergent_warp,
            Class::Barrier => c.barrier,
            Class::Async => c.asynchronous,
            Class::AsyncCopy => c.async_copy,
            Class::Texture => c.texture,
            Class::Division => c.division,
            Class::Branch => c.branch,
            Class::ShortBranch => c.short_branch,
            Class::DivergentBranch => c.divergent_branch,
            Class::Jump => c.jump,
            Class::Join => c.join,
            Class::Call => c.call,
            Class::Function => c.function,
            Class::Unrolled => c.unrolled_loop,
        }
    }

    fn debug_weight(&self, class: Class) -> f32 {
        let c = &self.debug;
        match class {
            Class::Generic | Class::Global | Class::Bank | Class::Special => c.access,
            Class::Wide | Class::Double | Class::Narrow | Class::SlowPath | Class::Division => {
                c.wide
            }
            Class::Branch | Class::Jump | Class::Join | Class::Call | Class::Barrier => c.control,
            _ => c.other,
        }
    }
}

/// Consumer Blackwell pads each double-precision instruction with waits.
fn has_slow_doubles(arch: Arch) -> bool {
    arch.number > 100
}
