//! What the user can set about the rules.

use std::collections::BTreeMap;

use super::Rule;
use super::compatibility::support_lost::Requirement;
use super::policy::{GivenLaunch, OptIn, PatternIndex, Section};
use crate::model::{InputRanges, Kernel, Severity};
use crate::target::Targets;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Allow,
    Warn,
    Deny,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub targets: Targets,
    pub levels: BTreeMap<&'static str, Level>,
    /// What becomes of every warning.
    pub warnings: Level,
    pub sections: Vec<Section>,
    pub section_index: PatternIndex,
    /// `support-lost`: what libraries must run on.
    pub libraries: Vec<Requirement>,
    pub inputs: InputRanges,
    /// From flags: for every kernel, over its sections.
    pub launch: GivenLaunch,
    /// `budget-exceeded`: an estimate over its budget is an error too.
    pub gate_estimates: bool,
    /// `oversized-kernel`: instructions over the call tree.
    pub max_instructions: u64,
    /// `low-occupancy`: percent of an SM's warps.
    pub min_occupancy: u64,
    /// `local-memory-reservation`: percent of the GPU's memory.
    pub max_memory_share: u64,
    /// `local-array`: smaller arrays are not reported.
    pub min_array_bytes: u64,
}

impl Default for Options {
    /// Each rule's page gives the reason for its threshold.
    fn default() -> Self {
        Self {
            targets: Targets::default(),
            levels: BTreeMap::new(),
            warnings: Level::Warn,
            sections: Vec::new(),
            section_index: PatternIndex::default(),
            libraries: Vec::new(),
            inputs: InputRanges::new(),
            launch: GivenLaunch::default(),
            gate_estimates: false,
            max_instructions: 100_000,
            min_occupancy: 25,
            max_memory_share: 10,
            min_array_bytes: 64,
        }
    }
}

impl Options {
    pub fn is_enabled(&self, rule: &Rule) -> bool {
        self.levels.get(rule.name).map_or(!rule.opt_in, |&level| level != Level::Allow)
    }

    /// Whether the rule is on, and the GPU or driver that it needs was named.
    pub fn can_fire(&self, rule: &Rule) -> bool {
        let has_target = match rule.name {
            "local-memory-reservation" => !self.targets.devices.is_empty(),
            "driver-version" | "ptx-version" => self.targets.driver.is_some(),
            "support-lost" => !self.libraries.is_empty(),
            _ => rule.images.is_none() || !self.targets.all_archs().is_empty(),
        };
        has_target && self.is_enabled(rule)
    }

    /// The severity to report, for a finding that `rule` gave as `found`.
    pub fn severity(&self, rule: &Rule, found: Severity) -> Severity {
        let severity = match self.levels.get(rule.name) {
            Some(Level::Warn) => Severity::Warning,
            Some(Level::Deny) => Severity::Error,
            _ => found,
        };
        match (severity, self.warnings) {
            (Severity::Warning, Level::Deny) => Severity::Error,
            _ => severity,
        }
    }

    /// The sections that match a kernel's symbol, in the file's order.
    pub fn sections_of<'a>(&'a self, symbol: &'a str) -> impl Iterator<Item = &'a Section> {
        self.section_index.matching(symbol).into_iter().map(|position| &self.sections[position])
    }

    pub fn launch_of(&self, kernel: &Kernel) -> GivenLaunch {
        let launches = self.sections_of(&kernel.name).map(|section| section.launch.clone());
        let launches = launches.chain([self.launch.clone()]);
        let recorded = kernel.cached.as_ref().map(|cached| GivenLaunch {
            // Warp specialisation adds warps that the metadata may leave out, and the kernel then states.
            block: match kernel.bounds.required_threads {
                Some(required) => Some(required.map(u64::from)),
                None => cached.threads.map(|threads| [threads, 1, 1]),
            },
            shared: cached.shared_bytes,
            shared_opt_in: Some(OptIn::Enough),
            ..GivenLaunch::default()
        });
        launches.fold(recorded.unwrap_or_default(), |earlier, later| later.over(earlier))
    }
}
