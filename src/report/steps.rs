//! The least change to a kernel that would raise its occupancy.

use super::Entry;
use crate::figure::Figure;
use crate::model::{Kernel, Resources};
use crate::rules::step_words;
use crate::target::Occupancy;
use crate::text::grouped;

/// Registers are handed out in multiples of this for each thread.
const REGISTER_STEP: u64 = 8;

pub struct Step {
    /// The kernel as it would be.
    pub kernel: Kernel,
    pub occupancy: Occupancy,
    change: String,
}

impl Step {
    /// `None` if fewer registers and less shared memory would not be enough.
    pub fn next(entry: &Entry) -> Option<Self> {
        entry.occupancy.filter(|now| now.warps < now.max_warps)?;
        by_registers(entry).or_else(|| by_shared_memory(entry)).or_else(|| by_both(entry))
    }

    pub fn sentence(&self) -> String {
        let (percent, threads) = (self.occupancy.percent(), self.occupancy.threads);
        format!(
            "With {}, occupancy would be {percent}% at {threads} threads per block.",
            self.change
        )
    }

    fn if_better(entry: &Entry, resources: Resources, change: String) -> Option<Self> {
        let kernel = Kernel { resources, ..entry.kernel.clone() };
        let occupancy = kernel.occupancy(entry.threads, entry.dynamic_shared)?;
        (occupancy.warps > entry.occupancy?.warps).then_some(Self { kernel, occupancy, change })
    }
}

fn by_registers(entry: &Entry) -> Option<Step> {
    let now = entry.kernel.resources;
    (1..now.registers.guess()?.min(256).div_ceil(REGISTER_STEP)).rev().find_map(|steps| {
        let registers = Figure::exact(steps * REGISTER_STEP, now.registers.origin());
        let change = format!("{registers} registers or fewer");
        Step::if_better(entry, Resources { registers, ..now }, change)
    })
}

fn by_both(entry: &Entry) -> Option<Step> {
    let now = entry.kernel.resources;
    let step = *entry.kernel.occupancy_steps(entry.occupancy?, entry.dynamic_shared).first()?;
    let static_bytes = step.shared_bytes?.checked_sub(entry.dynamic_shared)?;
    let resources = Resources {
        registers: Figure::exact(step.registers?, now.registers.origin()),
        shared_bytes: Figure::exact(static_bytes, now.shared_bytes.origin()),
        ..now
    };
    Step::if_better(entry, resources, step_words(&step))
}

fn by_shared_memory(entry: &Entry) -> Option<Step> {
    let now = entry.kernel.resources;
    let with = |bytes: u64| {
        let shared_bytes = Figure::exact(bytes, now.shared_bytes.origin());
        let change = format!("{} bytes of static shared memory or less", grouped(bytes));
        Step::if_better(entry, Resources { shared_bytes, ..now }, change)
    };
    with(0)?;
    let (mut enough, mut too_much) = (0, now.shared_bytes.guess_or_least());
    while too_much - enough > 1 {
        let middle = enough.midpoint(too_much);
        *(if with(middle).is_some() { &mut enough } else { &mut too_much }) = middle;
    }
    with(enough)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figure::Origin;
    use crate::model::Input;
    use crate::source::Location;
    use crate::target::Arch;

    fn step(registers: u64, shared_bytes: u64) -> Option<String> {
        let place = Location::whole("k.cubin".into());
        let mut kernel = Kernel::new("k".into(), place, Input::Cubin, Some(Arch::sm(90)));
        kernel.resources.registers = Figure::exact(registers, Origin::Cubin);
        kernel.resources.shared_bytes = Figure::exact(shared_bytes, Origin::Cubin);
        kernel.bounds.required_threads = Some([256, 1, 1]);
        Step::next(&Entry::new(&kernel, None, None)).map(|step| step.sentence())
    }

    #[test]
    fn the_step_is_the_least_that_fits_another_block() {
        assert_eq!(
            step(70, 0).unwrap(),
            "With 64 registers or fewer, occupancy would be 50% at 256 threads per block."
        );
        assert!(step(32, 49_152).unwrap().starts_with("With 45,568 bytes of static shared memory"));
        assert!(step(128, 102_400).unwrap().starts_with("With 80 registers and 76,800 bytes"));
        assert_eq!(step(32, 0), None);
    }
}
