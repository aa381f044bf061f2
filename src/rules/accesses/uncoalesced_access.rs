use super::report;
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    kernel: Some(|kernel, context| {
        report(&kernel.hazards.access_costs, false, WHY, kernel, context)
    }),
    launch: Some(|kernel, launch, context| {
        report(&launch.access_costs, false, WHY, kernel, context)
    }),
    ..rule!("uncoalesced-access")
};

const WHY: &str = "Memory moves in sectors of 32 bytes, and these lanes use only a little of each.";
