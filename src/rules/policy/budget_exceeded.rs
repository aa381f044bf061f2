use std::collections::BTreeMap;

use super::{Budget, Resource};
use crate::figure::{Figure, Verdict};
use crate::model::{Diagnostic, Input, Kernel, Severity};
use crate::rules::{Context, Options, Rule, rule};
use crate::text::grouped;

pub const RULE: Rule = Rule { kernel: Some(check), ..rule!("budget-exceeded") };

const FULL_OCCUPANCY: u64 = 100;

fn check(kernel: &Kernel, context: &mut Context) {
    let options = context.options;
    for budget in budgets(kernel, options) {
        if let Some(found) = judge(kernel, budget, options) {
            let key = budget.resource.key();
            context.report(found.subject(key).related(&budget.location, "the budget"));
        }
    }
}

/// The kernel's last budget on each resource.
pub fn budgets<'a>(kernel: &'a Kernel, options: &'a Options) -> impl Iterator<Item = &'a Budget> {
    let budgets = options.sections_of(&kernel.name).flat_map(|section| &section.budgets);
    let latest: BTreeMap<_, _> = budgets.map(|budget| (budget.resource, budget)).collect();
    latest.into_values()
}

/// Whether a bound or an estimate tells which side of the budget the kernel is on.
pub fn can_judge(kernel: &Kernel, budget: &Budget, options: &Options) -> bool {
    let cost = cost(kernel, budget.resource, options);
    cost.guess().is_some() || cost.exceeds(limit(budget)) != Verdict::Unknown
}

/// The most that [`cost`] may be.
fn limit(budget: &Budget) -> u64 {
    match budget.resource {
        Resource::Occupancy => FULL_OCCUPANCY.saturating_sub(budget.limit),
        _ => budget.limit,
    }
}

fn judge(kernel: &Kernel, budget: &Budget, options: &Options) -> Option<Diagnostic> {
    let cost = cost(kernel, budget.resource, options);
    let (severity, help) = match cost.exceeds(limit(budget)) {
        Verdict::Yes => (Severity::Error, remedy(budget.resource).to_owned()),
        Verdict::Likely if options.gate_estimates => (Severity::Error, estimated(budget.resource)),
        Verdict::Likely => (Severity::Warning, estimated(budget.resource)),
        Verdict::Unknown if cost.guess().is_none() && kernel.input != Input::Source => {
            return Some(undecided(kernel, budget));
        }
        Verdict::Unknown | Verdict::No => return None,
    };
    let found = Diagnostic::new(severity, &kernel.location, message(kernel, budget, cost));
    Some(found.help(help).measure(cost.guess_or_least()))
}

/// The figure in the direction in which more is worse: for occupancy, the percent left idle.
fn cost(kernel: &Kernel, resource: Resource, options: &Options) -> Figure {
    let resources = &kernel.resources;
    match resource {
        Resource::Registers => resources.registers,
        Resource::SpillBytes => resources.spill_store_bytes,
        Resource::StackBytes => resources.stack_bytes,
        Resource::SharedBytes => resources.shared_bytes,
        Resource::Instructions => resources.sass_instructions,
        Resource::Occupancy => {
            let launch = options.launch_of(kernel);
            let threads = launch.block.map(|block| block.into_iter().fold(1, u64::saturating_mul));
            let occupancy = kernel.occupancy(threads, launch.shared.unwrap_or(0));
            let idle = occupancy.map(|found| FULL_OCCUPANCY.saturating_sub(found.percent()));
            let is_exact =
                kernel.has_exact_occupancy() && kernel.arch.is_some_and(|arch| arch.is_known());
            let proven = idle.filter(|_| is_exact);
            let at_most = proven.unwrap_or(FULL_OCCUPANCY);
            Figure::new(proven.unwrap_or(0), Some(at_most), idle, resources.registers.origin())
        }
    }
}

fn message(kernel: &Kernel, budget: &Budget, cost: Figure) -> String {
    let (name, limit) = (kernel.short_name(), grouped(budget.limit));
    let usage = match budget.resource {
        Resource::Registers => format!("uses {cost} registers"),
        Resource::SpillBytes => format!("has {cost} bytes of spill stores"),
        Resource::StackBytes => format!("needs {cost} bytes of stack"),
        Resource::SharedBytes => format!("uses {cost} bytes of static shared memory"),
        Resource::Instructions => format!("has {cost} machine instructions"),
        Resource::Occupancy => {
            let percent = cost.written(|idle| FULL_OCCUPANCY.saturating_sub(idle).to_string());
            return format!("`{name}` reaches {percent}% occupancy, under its budget of {limit}%");
        }
    };
    format!("`{name}` {usage}, over its budget of {limit}")
}

fn remedy(resource: Resource) -> &'static str {
    match resource {
        Resource::Registers => "Keep fewer values live at once, or raise the budget.",
        Resource::SpillBytes => {
            "Keep fewer values live at once, loosen the launch bounds, or raise the budget."
        }
        Resource::StackBytes => "Shrink the local arrays on its call chain, or raise the budget.",
        Resource::SharedBytes => "Shrink its `__shared__` arrays, or raise the budget.",
        Resource::Instructions => "Unroll or inline less, or raise the budget.",
        Resource::Occupancy => {
            "`ptxlint report` shows what limits it. Use less of that, or lower the budget."
        }
    }
}

fn estimated(resource: Resource) -> String {
    format!(
        "This is an estimate: check the cubin or pass `--exact` to be sure. {}",
        remedy(resource)
    )
}

fn undecided(kernel: &Kernel, budget: &Budget) -> Diagnostic {
    let (key, name) = (budget.resource.key(), kernel.short_name());
    let message =
        format!("the `{key}` budget of `{name}` was not checked: the figure is not known");
    Diagnostic::new(Severity::Note, &kernel.location, message)
        .help("This input does not show it. Check the cubin, or the PTX with `--exact`.")
}
