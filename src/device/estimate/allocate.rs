//! From a kernel's peaks and work to the registers, spills and size that ptxas would print.

use super::cap::{Cap, LEAST_CAP};
use super::features;
use super::model::{Guess, MODEL};
use super::tree::Tree;
use crate::target::limits::MAX_REGISTERS_PER_THREAD;

/// A function and its return, and what ptxas gives a kernel of nothing more.
const EMPTY_KERNEL_WORK: u64 = 2;
const EMPTY_KERNEL_REGISTERS: f32 = 4.0;
/// The most registers with which an SM holds each number of warps.
const OCCUPANCY_STEPS: [f32; 11] =
    [32.0, 40.0, 48.0, 56.0, 64.0, 72.0, 80.0, 96.0, 128.0, 168.0, 255.0];

/// ptxas ends on a step far more often than beside one, so a guess this near is moved there. On
/// left-out producers the mean error falls up to 0.06, and the median rises beyond 0.03.
const PULL: f32 = 0.03;
/// The chances from which a spill is within the likely range, is guessed, and is all of that range.
/// On left-out kernels under a cap, precision and recall meet between 0.4 and 0.5. The range then
/// holds 95% of the real spills, and 86% of those that are all of it are real.
const SPILL_CHANCES: [f32; 3] = [0.1, 0.4, 0.75];
/// Before the fitted part, the odds of a spill go with this power of the pressure over the cap, up to
/// twice the cap and down to half. Left-out producers fare alike from 0 to 8; it is there for pressures
/// that the fit has not seen.
const SPILL_POWER: f32 = 4.0;
/// A code section is padded to a multiple of this.
const SECTION_INSTRUCTIONS: f32 = 8.0;

pub struct Allocation {
    pub registers: Guess,
    pub spill_stores: Guess,
    pub instructions: Guess,
}

impl Allocation {
    pub fn of(tree: &Tree, cap: Cap) -> Self {
        let mut features = Vec::with_capacity(192);
        features::each(tree, cap, |_, value| features.push(value));
        let (needed, wanted) = (MODEL.needed.of(&features), MODEL.wanted.of(&features));

        // ptxas hides as much latency as it can without giving up a step of occupancy.
        let settled = match (tree.is_debug, cap.is_chosen) {
            (true, _) => MODEL.debug_registers.of(&features),
            (_, true) => wanted,
            _ => wanted.min(needed.max(cap.free)),
        };
        let settled = settled.clamp(EMPTY_KERNEL_REGISTERS, cap.registers as f32);
        let size =
            if tree.is_debug { &MODEL.debug_size } else { &MODEL.size }.of(&features).max(1.0);
        let step_below = OCCUPANCY_STEPS.into_iter().rfind(|step| *step <= needed).unwrap_or(0.0);
        features.extend([needed, wanted, settled, wanted / needed.max(1.0), needed - step_below]);

        let section =
            |size: f32| (size / SECTION_INSTRUCTIONS).round().max(2.0) * SECTION_INSTRUCTIONS;
        let spill_stores =
            if tree.is_debug { Guess::default() } else { spill_stores(tree, cap, &features) };
        let mut fitted = MODEL.registers.of(settled, &features);
        // ptxas uses all of a cap before it spills what does not fit.
        if spill_stores.value > 0.0 && features::excess(tree, cap) > 0.0 {
            (fitted.value, fitted.likely[1]) = (cap.registers as f32, cap.registers as f32);
        }
        Self {
            registers: registers(tree, cap, fitted),
            spill_stores,
            instructions: MODEL.instructions.of(size, &features).map(section),
        }
    }
}

fn registers(tree: &Tree, cap: Cap, fitted: Guess) -> Guess {
    let most = cap.registers as f32;
    if tree.work.total() <= EMPTY_KERNEL_WORK {
        return Guess::sure(EMPTY_KERNEL_REGISTERS);
    } else if tree.requested_registers.is_some() && cap.registers < MAX_REGISTERS_PER_THREAD {
        return Guess::sure(most);
    }
    let mut steps = OCCUPANCY_STEPS.into_iter().chain([most]);
    let value = steps.find(|step| (step / fitted.value - 1.0).abs() < PULL).unwrap_or(fitted.value);
    let least = if tree.chain.uses_convention { LEAST_CAP as f32 } else { EMPTY_KERNEL_REGISTERS };
    Guess { value, ..fitted }.map(|registers| registers.round().clamp(least, most))
}

fn spill_stores(tree: &Tree, cap: Cap, features: &[f32]) -> Guess {
    let odds = features::load(tree, cap).clamp(0.5, 2.0).powf(SPILL_POWER)
        * MODEL.spill_odds.of(features).exp();
    let chance = odds / (1.0 + odds);
    if chance < SPILL_CHANCES[0] {
        return Guess::default();
    }
    let plain = 4.0 * (features::excess(tree, cap).max(0.0) + 2.0);
    let bytes = plain * MODEL.spill_stores.of(features).exp();
    let from =
        |least: f32, bytes: f32| if chance >= least { (bytes / 4.0).ceil() * 4.0 } else { 0.0 };
    let [low, high] = MODEL.spill_margins.map(|margin| bytes * margin);
    Guess {
        value: from(SPILL_CHANCES[1], bytes),
        likely: [from(SPILL_CHANCES[2], low), from(0.0, high)],
    }
}
