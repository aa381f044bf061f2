//! What the user asked to have judged, and the inputs do not show.
//!
//! A rule is silent where its figure is unknown, which must not read as a pass.

use super::{Budget, budget_exceeded};
use crate::figure::Verdict;
use crate::model::{Feature, Input, Kernel};
use crate::rules::{Level, Options, Rule};

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub kernel: &'a Kernel,
    /// Its file holds its PTX too, from which a cubin's record takes what only PTX shows.
    pub has_ptx: bool,
}

/// Whether a kernel's record holds what a rule looks at.
type IsShown = fn(Evidence) -> bool;

/// The rules that some inputs cannot answer.
const NEEDS: [(&str, IsShown); 24] = [
    ("register-spill", shows_spills),
    ("low-occupancy", shows_registers),
    ("registers-times-threads", shows_registers),
    ("oversized-kernel", shows_size),
    ("local-memory-limit", shows_stack),
    ("local-memory-reservation", shows_stack),
    ("local-array", shows_arrays),
    ("recursion-stack", shows_calls),
    ("device-heap-use", shows_calls),
    ("accidental-fp64", shows_values),
    ("device-heap-escape", shows_values),
    ("device-malloc-unchecked", shows_values),
    ("divergent-barrier", shows_values),
    ("shared-race", shows_threads),
    ("global-race", shows_threads),
    ("out-of-bounds", shows_threads),
    ("uninitialized-shared", shows_threads),
    ("warp-mask", shows_threads),
    ("async-hazard", shows_threads),
    ("index-overflow", shows_threads),
    ("bank-conflict", shows_values),
    ("uncoalesced-access", shows_values),
    ("tensor-memory", shows_ptx),
    ("setmaxnreg-ignored", shows_compilation),
];

/// The denied rules that could not be judged on a kernel.
pub fn rules(evidence: Evidence, options: &Options) -> Vec<&'static str> {
    let kernel = evidence.kernel;
    let is_asked = |name: &str| match options.levels.get(name) {
        Some(Level::Deny) => true,
        Some(Level::Allow) => false,
        // ptxas prints spills, so a log without them has lost lines, as to `grep ptxas`.
        _ => name == "register-spill" && kernel.input == Input::Log,
    };
    let unshown = NEEDS.iter().filter(|(name, is_shown)| is_asked(name) && !is_shown(evidence));
    unshown.map(|(name, _)| *name).filter(|name| !is_allowed(kernel, name, options)).collect()
}

/// Whether a kernel's record holds what `rule` looks at.
pub fn is_shown(rule: &Rule, evidence: Evidence) -> bool {
    NEEDS.iter().all(|(name, is_shown)| *name != rule.name || is_shown(evidence))
}

/// The keys of the budgets that could not be judged on `kernel`.
pub fn budgets(kernel: &Kernel, options: &Options) -> Vec<&'static str> {
    let rule: &Rule = &budget_exceeded::RULE;
    if !options.is_enabled(rule) || is_allowed(kernel, rule.name, options) {
        return Vec::new();
    }
    let is_unjudged = |budget: &&Budget| !budget_exceeded::can_judge(kernel, budget, options);
    let unjudged = budget_exceeded::budgets(kernel, options).filter(is_unjudged);
    unjudged.map(|budget| budget.resource.key()).collect()
}

fn is_allowed(kernel: &Kernel, rule: &str, options: &Options) -> bool {
    let mut allowed = options.sections_of(&kernel.name).flat_map(|section| &section.allow);
    allowed.any(|(name, _)| *name == rule)
}

fn shows_spills(Evidence { kernel, .. }: Evidence) -> bool {
    let stores = kernel.resources.spill_store_bytes;
    stores.guess().is_some() || stores.exceeds(0) != Verdict::Unknown
}

fn shows_registers(Evidence { kernel, .. }: Evidence) -> bool {
    kernel.arch.is_some() && kernel.resources.registers.guess().is_some()
}

fn shows_size(Evidence { kernel, has_ptx }: Evidence) -> bool {
    has_ptx || kernel.resources.sass_instructions.guess().is_some()
}

/// In source, a kernel without local arrays has no figure.
fn shows_stack(Evidence { kernel, .. }: Evidence) -> bool {
    kernel.input == Input::Source || !kernel.resources.stack_bytes.is_unknown()
}

fn shows_arrays(Evidence { kernel, has_ptx }: Evidence) -> bool {
    has_ptx || kernel.resources.stack_bytes.at_most() == Some(0)
}

fn shows_calls(evidence: Evidence) -> bool {
    shows_values(evidence) || evidence.kernel.mix.total() > 0
}

fn shows_values(Evidence { kernel, has_ptx }: Evidence) -> bool {
    kernel.input == Input::Source || has_ptx
}

fn shows_ptx(evidence: Evidence) -> bool {
    evidence.has_ptx
}

/// What ptxas left out shows in its log, or against the PTX.
fn shows_compilation(Evidence { kernel, has_ptx }: Evidence) -> bool {
    let is_asked = kernel.hazards.use_of(Feature::Setmaxnreg).is_some();
    kernel.input == Input::Log || (has_ptx && (!is_asked || kernel.resources.registers.is_exact()))
}

fn shows_threads(Evidence { kernel, .. }: Evidence) -> bool {
    kernel.are_threads_checked == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_need_is_that_of_a_rule() {
        for (name, _) in NEEDS {
            assert!(Rule::named(name).is_some(), "{name}");
        }
    }
}
