use super::report;
use crate::rules::{Rule, rule};

pub const RULE: Rule = Rule {
    kernel: Some(|kernel, context| {
        report(&kernel.hazards.access_costs, true, WHY, kernel, context)
    }),
    launch: Some(|kernel, launch, context| {
        report(&launch.access_costs, true, WHY, kernel, context)
    }),
    ..rule!("bank-conflict")
};

const WHY: &str = "Lanes that need different words of one bank are served one after another.";
