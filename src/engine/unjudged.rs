//! Lists the budgets and denied rules that the inputs could not answer, once for each file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::selection;
use crate::model::{Gravity, Image, Input, Kernel, Unchecked, name};
use crate::rules::policy::unjudged::{self, Evidence};
use crate::rules::{Level, Options};
use crate::text::{counted, listed};

const MAX_NAMED_KERNELS: usize = 3;

/// What could not be judged on some of a file's kernels.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    file: Arc<str>,
    input: Input,
    rules: Vec<&'static str>,
    budgets: Vec<&'static str>,
}

pub fn list(images: &[Image], options: &Options) -> Vec<Unchecked> {
    let kernels = || images.iter().flat_map(|image| &image.kernels);
    let has_log = kernels().any(|kernel| kernel.input == Input::Log);
    let has_denial = options.levels.values().any(|&level| level == Level::Deny);
    if !has_log && !has_denial && options.sections.is_empty() {
        return Vec::new();
    }
    let in_ptx: FxHashSet<_> = kernels().filter(|it| it.ptx.is_some()).map(identity).collect();
    let gap = |kernel: &Kernel| {
        let evidence = Evidence { kernel, has_ptx: in_ptx.contains(&identity(kernel)) };
        Some((Gap::of(evidence, options)?, kernel.name.clone()))
    };
    let bundles = images.par_chunk_by(Image::is_alternative_to);
    let running = bundles.flat_map(|bundle| selection::running(bundle, &options.targets));
    let found: Vec<(Gap, Arc<str>)> = running.filter_map(|(_, kernel, _)| gap(&kernel)).collect();
    let mut gaps = BTreeMap::<Gap, BTreeSet<Arc<str>>>::new();
    for (gap, kernel) in found {
        gaps.entry(gap).or_default().insert(kernel);
    }
    gaps.iter().map(|(gap, kernels)| gap.entry(kernels)).collect()
}

fn identity(kernel: &Kernel) -> (&str, &str) {
    (&kernel.location.file, &kernel.name)
}

impl Gap {
    fn of(evidence: Evidence, options: &Options) -> Option<Self> {
        let kernel = evidence.kernel;
        let rules = unjudged::rules(evidence, options);
        let budgets = unjudged::budgets(kernel, options);
        if rules.is_empty() && budgets.is_empty() {
            return None;
        }
        Some(Self { file: kernel.location.file.clone(), input: kernel.input, rules, budgets })
    }

    fn entry(&self, kernels: &BTreeSet<Arc<str>>) -> Unchecked {
        let rules = self.rules.iter().map(|rule| format!("`{rule}`"));
        let asked =
            listed(rules.chain(self.budgets.iter().map(|key| format!("the `{key}` budget"))));
        let cause = match self.input {
            Input::Source => "source does not show it; check what is built, or pass `--exact`",
            Input::Log => "the log does not show it; check a whole log, or what is built",
            Input::Sass => "the listing does not show it; check the binary, or its PTX",
            Input::Cubin => "the machine code does not show it; check its PTX",
            Input::Ptx => "the PTX does not show it; pass `--exact` and `--arch`",
        };
        let reason = format!("{asked} could not be judged on {}, as {cause}", some_of(kernels));
        Unchecked::new(&self.file, Gravity::Unjudged, reason)
    }
}

fn some_of(kernels: &BTreeSet<Arc<str>>) -> String {
    let named = kernels.iter().take(MAX_NAMED_KERNELS);
    let mut names: Vec<String> = named.map(|kernel| format!("`{}`", name::short(kernel))).collect();
    if kernels.len() > MAX_NAMED_KERNELS {
        names.push(counted((kernels.len() - MAX_NAMED_KERNELS) as u64, "more kernel"));
    }
    listed(names)
}
