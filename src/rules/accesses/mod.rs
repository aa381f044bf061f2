//! Rules on what accesses cost. They warn only of a cost that is large, in a loop, and has a remedy.

mod bank_conflict;
mod uncoalesced_access;
pub mod wording;

use std::cmp::Reverse;

use super::threads::region_name;
use super::{Context, Options, Rule};
use crate::model::{AccessCost, AccessCosts, Diagnostic, Kernel, Severity};

pub const RULES: &[&Rule] = &[&bank_conflict::RULE, &uncoalesced_access::RULE];

impl Options {
    /// Whether the block machine has to measure accesses.
    pub fn judges_accesses(&self) -> bool {
        RULES.iter().any(|rule| self.is_enabled(rule))
    }
}

/// One finding for each array or buffer, at its most wasteful access.
fn report(costs: &AccessCosts, is_shared: bool, why: &str, kernel: &Kernel, context: &mut Context) {
    // With another shape of block, other threads would share a warp.
    if kernel.is_debug || costs.assumed_block.is_some_and(|[_, y, z]| y > 1 || z > 1) {
        return;
    }
    let is_fault = |access: &&AccessCost| {
        access.kind.is_shared() == is_shared
            && access.is_repeated
            && access.traffic.is_far_from_ideal()
    };
    let mut faults: Vec<_> = costs.accesses.iter().filter(is_fault).collect();
    faults.sort_by_key(|access| Reverse(access.traffic.waste()));
    let mut reported = Vec::new();
    for access in faults.into_iter().filter(|access| wording::is_worth_a_warning(access)) {
        let (Some(remedy), false) = (wording::remedy(access), reported.contains(&&access.region))
        else {
            continue;
        };
        reported.push(&access.region);
        let region = region_name(&access.region);
        let verb = if access.kind.direction() == "load" { "load from" } else { "store to" };
        let message = format!(
            "in `{}`, a warp's {verb} {region} takes {}",
            kernel.short_name(),
            wording::against_ideal(access.kind, &access.traffic)
        );
        let found = Diagnostic::new(Severity::Warning, &access.trace.site.location, message);
        let found = found.help(format!("{why} {remedy}")).subject(region.replace('`', ""));
        context.report(found.measure(access.traffic.cost / access.traffic.ideal.max(1)));
    }
}
