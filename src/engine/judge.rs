//! Applies the rules to the facts.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{
    Facts, Outcome, caches, gate, libraries, mistakes, origins, repairs, selection, sources,
    unjudged, withhold,
};
use crate::model::host::HostFacts;
use crate::model::{Diagnostic, Image, Kernel, Launch};
use crate::rules::{self, Context, Options};
use crate::settings::Settings;
use crate::source::Sources;
use crate::target::Device;

pub fn judge(facts: Facts, settings: &Settings, files: &dyn Sources) -> Outcome {
    judge_adjusted(facts, settings, files, |_| {})
}

/// Calls `adjust` before suppressions apply, so that an editor can move findings with its edits.
pub fn judge_adjusted(
    mut facts: Facts,
    settings: &Settings,
    files: &dyn Sources,
    adjust: impl FnOnce(&mut Outcome),
) -> Outcome {
    caches::join(&mut facts.images);
    let mut host = sources::analyse(&mut facts, settings, files);
    host.append(std::mem::take(&mut facts.scripts.host));
    host.launches.retain(|site| settings.selects(&site.kernel));
    facts.images.par_iter_mut().for_each(|image| image.kernels.retain(|k| settings.selects(k)));
    facts.unchecked.extend(unjudged::list(&facts.images, &settings.rules));
    let missing = libraries::missing(&facts, settings);
    facts.unchecked.extend(missing.unjudged);
    facts.unchecked.sort();
    facts.unchecked.dedup();

    let mut diagnostics: Vec<Diagnostic> = facts
        .images
        .par_chunk_by(|a, b| a.bundle == b.bundle && a.location.file == b.location.file)
        .flat_map(|bundle| judge_bundle(bundle, settings))
        .collect();
    drop_occupancy_of_launched(&mut diagnostics, &host);
    diagnostics.extend(judge_host(&host, &settings.rules));
    diagnostics.extend(judge_inputs(&facts, &settings.rules));
    diagnostics.extend(missing.findings);
    facts.scripts.translate(&mut diagnostics);
    origins::keep_existing(&mut diagnostics, files);

    let mut outcome = Outcome {
        files: facts.files,
        images: facts.images,
        host,
        diagnostics: merged(diagnostics),
        unchecked: facts.unchecked,
        excluded: facts.excluded,
        ..Outcome::default()
    };
    repairs::attach(&mut outcome, files);
    adjust(&mut outcome);
    withhold::apply(&mut outcome, files);
    gate::apply(&mut outcome, &facts.suppressions, settings, files);
    mistakes::merge(&mut outcome.diagnostics);
    super::thresholds::fold(&mut outcome.diagnostics);
    outcome
}

/// Where the host's launch is in view, that is judged in place of the kernel's best block.
fn drop_occupancy_of_launched(diagnostics: &mut Vec<Diagnostic>, host: &HostFacts) {
    let sized = host.launches.iter().filter(|site| site.launch.is_sized());
    let launched: FxHashSet<_> = sized.map(|site| &site.kernel.name).collect();
    diagnostics.retain(|found| {
        found.rule != rules::LOW_OCCUPANCY
            || !found.kernel.as_ref().is_some_and(|name| launched.contains(name))
    });
}

fn judge_bundle(bundle: &[Image], settings: &Settings) -> Vec<Diagnostic> {
    let options = &settings.rules;
    let mut found = run_on_all_devices(options, |rule, context| {
        rule.bundle.inspect(|check| check(bundle, context));
    });
    let running = selection::running(bundle, &options.targets);
    found.par_extend(running.flat_map_iter(|(image, kernel, devices)| {
        judge_kernel(&kernel, Some(image), settings.launch_of(&kernel).as_ref(), &devices, options)
    }));
    found
}

/// The findings on one kernel, and on its launch if one is given.
pub fn judge_kernel(
    kernel: &Kernel,
    image: Option<&Image>,
    launch: Option<&Launch>,
    devices: &[&Device],
    options: &Options,
) -> Vec<Diagnostic> {
    Context::new(options, devices).about(kernel, image).run(|rule, context| {
        rule.kernel.inspect(|check| check(kernel, context));
        if let (Some(check), Some(launch)) = (rule.launch, launch) {
            check(kernel, launch, context);
        }
    })
}

/// The findings on what the host did, its launches included.
pub fn judge_host(host: &HostFacts, options: &Options) -> Vec<Diagnostic> {
    let mut found = run_on_all_devices(options, |rule, context| {
        rule.host.inspect(|check| check(host, context));
    });
    for site in &host.launches {
        let devices = selection::devices_for(&site.kernel, &options.targets);
        found.extend(Context::new(options, &devices).about(&site.kernel, None).run(
            |rule, context| {
                rule.launch.inspect(|check| check(&site.kernel, &site.launch, context));
            },
        ));
    }
    found
}

fn judge_inputs(facts: &Facts, options: &Options) -> Vec<Diagnostic> {
    run_on_all_devices(options, |rule, context| {
        rule.images.inspect(|check| check(&facts.images, context));
        if let Some(check) = rule.syntax {
            facts.syntax_errors.iter().for_each(|error| check(error, context));
        }
        if let Some(check) = rule.unchecked {
            facts.unchecked.iter().for_each(|entry| check(entry, context));
        }
    })
}

fn run_on_all_devices(
    options: &Options,
    apply: impl Fn(&crate::rules::Rule, &mut Context),
) -> Vec<Diagnostic> {
    let devices: Vec<&Device> = options.targets.devices.iter().collect();
    Context::new(options, &devices).run(|rule, context| apply(rule, context))
}

/// Sorts by place, and of a finding repeated for several architectures keeps the worst.
pub(super) fn merged(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    fn identity(found: &Diagnostic) -> impl Ord + '_ {
        let place = (&found.location.file, found.location.range, found.member());
        (place, &found.caller, &found.kernel, found.rule, &found.subject)
    }
    let rank = |found: &Diagnostic| {
        Reverse((found.severity, found.measure, found.location.origin.is_some()))
    };
    diagnostics.par_sort_by(|a, b| identity(a).cmp(&identity(b)).then(rank(a).cmp(&rank(b))));
    diagnostics.dedup_by(|repeat, kept| {
        let is_repeat = identity(repeat) == identity(kept);
        if is_repeat
            && kept.kernel.is_some()
            && (&kept.archs, &kept.image) != (&repeat.archs, &repeat.image)
        {
            if kept.builds.is_empty() {
                kept.builds.push(kept.clone());
            }
            kept.builds.push(repeat.clone());
        }
        if is_repeat && repeat.severity == kept.severity {
            kept.archs.append(&mut repeat.archs);
            kept.archs.sort_unstable();
            kept.archs.dedup();
        }
        is_repeat
    });
    diagnostics
}
