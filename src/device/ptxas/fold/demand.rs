//! Drops what nothing uses, and the high halves that nothing uses.

use super::super::class::{Class, Cost};
use super::{Demand, Folded, Source};
use crate::ptx::Op;

/// Each pass carries demand once around the loops. It bounds the work here, and is no fact of ptxas.
const MAX_SWEEPS: usize = 4;
/// ptxas keeps only some of the values that could be there in uniform registers.
/// In a sweep, 1 and 3 are up to 0.05 worse.
const UNIFORM_QUARTERS: u32 = 2;
/// Most offsets from a shared base are computed again where they are used. In a sweep, 0 and 3 are up to
/// 0.03 worse.
const OFFSET_QUARTERS: u32 = 1;
/// Predicates that do not fit their own registers are packed into general ones. In a sweep, 0 does as
/// well and 3 is 0.1 worse.
const PREDICATE_BYTES: u32 = 1;

impl Folded {
    pub(super) fn drop_unused(&mut self) {
        (0..MAX_SWEEPS).any(|_| self.sweep());
        let Self { steps, operands, values, .. } = self;
        let mut kept = 0;
        steps.retain_mut(|step| {
            let results = &operands[step.result_slots()];
            let demand = results.iter().map(|&result| values[result as usize].demand).max();
            let is_used = step.has_effect() || demand > Some(Demand::Nothing);
            for &result in results {
                values[result as usize].step = if is_used { kept } else { super::NONE };
            }
            if demand == Some(Demand::LowHalf) && step.narrows && step.cost.class == Class::Wide {
                step.cost =
                    Cost::new(Class::Integer, step.cost.size.min((step.op != Op::Cvt).into()));
            }
            for &input in &operands[step.input_slots()] {
                let uses = &mut values[input as usize].uses;
                *uses = uses.saturating_add(is_used.into());
            }
            kept += u32::from(is_used);
            is_used
        });
        for value in values {
            let bytes = match (value.bytes, value.demand) {
                (0, _) => PREDICATE_BYTES,
                (8, Demand::LowHalf) => 4,
                (bytes, _) => bytes.into(),
            };
            let bytes = if value.is_offset { bytes * OFFSET_QUARTERS / 4 } else { bytes };
            value.bytes = match value.source {
                Source::Literal | Source::Bank => 0,
                Source::Uniform => bytes * UNIFORM_QUARTERS / 4,
                Source::Index | Source::Data => bytes,
            } as u8;
        }
    }

    /// Passes demand from results to inputs, last step first. Returns whether that settled it.
    fn sweep(&mut self) -> bool {
        let mut is_settled = true;
        for (index, step) in self.steps.iter().enumerate().rev() {
            let results = self.operands[step.result_slots()]
                .iter()
                .map(|&result| &self.values[result as usize]);
            let wanted = results.map(|value| {
                if value.bytes <= 4 { value.demand.min(Demand::LowHalf) } else { value.demand }
            });
            let wanted = wanted.max().unwrap_or(Demand::Nothing);
            if wanted == Demand::Nothing && !step.has_effect() {
                continue;
            }
            let of_inputs = if step.narrows { wanted.max(Demand::LowHalf) } else { Demand::Whole };
            let mut demand = if step.has_short_address { Demand::LowHalf } else { of_inputs };
            for &input in &self.operands[step.input_slots()] {
                let value = &mut self.values[input as usize];
                if demand > value.demand {
                    let changes_nothing = value.bytes <= 4 && value.demand > Demand::Nothing;
                    is_settled &= value.step < index as u32 || changes_nothing;
                    value.demand = demand;
                }
                demand = of_inputs;
            }
        }
        is_settled
    }
}
