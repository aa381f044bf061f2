//! Rules on what a kernel's threads do. They word the faults of the block machine, whichever driver
//! ran it: those of the kernel's record, and those of a launch.

mod async_hazard;
mod divergent_barrier;
mod global_race;
mod index_overflow;
mod out_of_bounds;
mod shared_race;
mod uninitialized_shared;
mod warp_mask;
mod wording;

pub(super) use wording::region_name;

use super::{Context, Options, Rule};
use crate::model::{Diagnostic, Kernel, ThreadCheck, ThreadChecks, ThreadFault};

/// In the order of [`CHECKS`].
pub const RULES: &[&Rule] = &[
    &shared_race::RULE,
    &global_race::RULE,
    &out_of_bounds::RULE,
    &uninitialized_shared::RULE,
    &warp_mask::RULE,
    &async_hazard::RULE,
    &index_overflow::RULE,
    &divergent_barrier::RULE,
];

const CHECKS: [ThreadCheck; 8] = [
    ThreadCheck::SharedRace,
    ThreadCheck::GlobalRace,
    ThreadCheck::OutOfBounds,
    ThreadCheck::UninitializedShared,
    ThreadCheck::WarpMask,
    ThreadCheck::AsyncHazard,
    ThreadCheck::IndexOverflow,
    ThreadCheck::DivergentBarrier,
];

/// A rule that words the faults of one check.
macro_rules! thread_rule {
    ($name:literal, $check:ident, $describe:path) => {
        $crate::rules::Rule {
            kernel: Some(|kernel, context| {
                let check = $crate::model::ThreadCheck::$check;
                super::report(&kernel.hazards.thread_faults, check, $describe, kernel, context);
            }),
            launch: Some(|kernel, launch, context| {
                let check = $crate::model::ThreadCheck::$check;
                super::report(&launch.thread_faults, check, $describe, kernel, context);
            }),
            ..$crate::rules::rule!($name)
        }
    };
}
use thread_rule;

impl Rule {
    pub fn is_about_threads(&self) -> bool {
        RULES.iter().any(|rule| rule.name == self.name)
    }
}

impl Options {
    /// What the block machine has to look for.
    pub fn thread_checks(&self) -> ThreadChecks {
        let enabled = CHECKS.into_iter().zip(RULES).filter(|(_, rule)| self.is_enabled(rule));
        enabled.map(|(check, _)| check).collect()
    }
}

fn report(
    faults: &[ThreadFault],
    check: ThreadCheck,
    describe: fn(&wording::Witness) -> Option<Diagnostic>,
    kernel: &Kernel,
    context: &mut Context,
) {
    for fault in faults.iter().filter(|fault| fault.check == check) {
        if let Some(found) = describe(&wording::Witness { fault, kernel }) {
            context.report(found.about_code());
        }
    }
}
