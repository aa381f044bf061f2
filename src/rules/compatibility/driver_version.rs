//! A driver that does not support a named GPU, or is too old to load a file's code.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::gpu::{Gpu, Unsupported};
use super::program::{Bundle, Program, finding, some_kernels};
use crate::model::{Diagnostic, Image, Placement, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::{Arch, CudaRelease, Driver};

pub const RULE: Rule = Rule {
    images: Some(check),
    load_errors: |_| &[Status::INVALID_IMAGE, Status::NO_BINARY],
    ..rule!("driver-version")
};

fn check(images: &[Image], context: &mut Context) {
    let targets = &context.options.targets;
    let Some(driver) = targets.driver else { return };
    let (named, programs) = (Gpu::all(targets), Program::all(images));
    let mut supported = Vec::new();
    for gpu in &named {
        let Some(reason) = gpu.unsupported_by(driver) else {
            supported.push(gpu);
            continue;
        };
        if let Some(image) = place_for(gpu, reason, driver, &programs, images) {
            context.report(unsupported_gpu(gpu, reason, driver, image));
        }
    }
    if supported.is_empty() && !named.is_empty() {
        return;
    }
    for of_file in Program::by_file(&programs) {
        let loads: Vec<Loads> =
            of_file.iter().map(|it| Loads::of(it, &supported, driver)).collect();
        if loads.iter().all(|it| it.failing.is_empty()) {
            continue;
        }
        let mut loaded = Loaded::default();
        for &bundle in loads.iter().flat_map(|it| &it.loading) {
            for kernel in bundle.kernels() {
                loaded.entry(kernel).or_default().insert(bundle.holder());
            }
        }
        for (program, loads) in of_file.iter().zip(loads) {
            if let Some(found) = too_new(program, loads, &loaded, driver) {
                context.report(program.place(found));
            }
        }
    }
}

/// The kernels of a file that the driver loads, each with the members that hold such a build.
type Loaded<'a> = FxHashMap<&'a str, BTreeSet<Option<&'a str>>>;

/// The fault is no file's, so it is reported once. A file that `ptx-version` already tells to
/// upgrade the driver is passed over.
fn place_for<'a>(
    gpu: &Gpu,
    reason: Unsupported,
    driver: Driver,
    programs: &[Program<'a>],
    images: &'a [Image],
) -> Option<&'a Image> {
    if programs.is_empty() || matches!(reason, Unsupported::Dropped { .. }) {
        return images.first();
    }
    let has_new_ptx = |bundle: &Bundle| {
        bundle.pick(gpu.arch, Some(driver)).is_some_and(|image| image.is_too_new_for(Some(driver)))
    };
    let program = programs.iter().find(|program| !program.bundles.iter().any(has_new_ptx))?;
    Some(program.bundles[0].first())
}

fn unsupported_gpu(gpu: &Gpu, reason: Unsupported, driver: Driver, image: &Image) -> Diagnostic {
    let (message, fix) = match reason {
        Unsupported::NotYet { first } => (
            format!("driver {driver} is older than {gpu}, which needs {first} or later"),
            format!("Upgrade the driver to {first} or later."),
        ),
        Unsupported::Dropped { last } => (
            format!(
                "driver {driver} no longer supports {gpu}; {last} is the last branch that does"
            ),
            format!("Keep those machines on driver {last}."),
        ),
    };
    let help = format!(
        "No code runs there, however it was built: CUDA fails with {:#}. {fix}",
        Status::NO_DEVICE
    );
    let found = finding(Severity::Error, &image.location, None, [gpu.arch], message);
    found.help(help).subject(gpu.arch.to_string())
}

/// The image that `driver` takes of `bundle` and cannot load, if it has no other to turn to.
/// PTX that is too new is left to `ptx-version`.
fn refused<'a>(bundle: Bundle<'a>, gpu: Option<&Gpu>, driver: Driver) -> Option<&'a Image> {
    let could_run =
        |image: &&Image| gpu.is_none_or(|gpu| image.preference(gpu.arch, None).is_some());
    let mut usable =
        bundle.0.iter().filter(could_run).filter(|image| !image.is_too_new_for(Some(driver)));
    if usable.clone().any(|image| image.packing.is_readable_by(driver)) {
        return None;
    }
    usable.next_back()
}

/// What a driver makes of a program's bundles.
#[derive(Default)]
struct Loads<'a> {
    failing: Vec<(Bundle<'a>, &'a Image)>,
    loading: Vec<Bundle<'a>>,
    /// The GPUs on which some fail.
    archs: BTreeSet<Arch>,
}

impl<'a> Loads<'a> {
    fn of(program: &Program<'a>, gpus: &[&Gpu], driver: Driver) -> Self {
        let mut loads = Self::default();
        let each_gpu = gpus.iter().copied().map(Some).chain(gpus.is_empty().then_some(None));
        for gpu in each_gpu {
            for bundle in program.loaded_on(gpu.map(|gpu| gpu.arch)) {
                if let Some(image) = refused(bundle, gpu, driver) {
                    loads.failing.push((bundle, image));
                    loads.archs.extend(gpu.map(|gpu| gpu.arch));
                } else if bundle.0.iter().any(|image| image.loads_under(driver)) {
                    loads.loading.push(bundle);
                }
            }
        }
        loads
    }
}

fn too_new(program: &Program, loads: Loads, loaded: &Loaded, driver: Driver) -> Option<Diagnostic> {
    let Loads { mut failing, loading, archs } = loads;
    if !loaded.is_empty() {
        failing.retain(|(bundle, _)| !bundle.is_optional());
    }
    let (first, image) = *failing.iter().rev().max_by_key(|(_, image)| image.packing.needs())?;
    let failing: Vec<Bundle> = failing.into_iter().map(|(bundle, _)| bundle).collect();

    // A wheel may hold a library once for each CUDA release, and load the one that fits.
    let is_rebuilt = |bundle: &Bundle| {
        let mut holders = bundle.kernels().filter_map(|kernel| loaded.get(kernel)).flatten();
        holders.any(|holder| *holder != bundle.holder())
    };
    let holders: BTreeSet<_> = failing.iter().map(|bundle| bundle.holder()).collect();
    let has_other_builds = holders
        .iter()
        .all(|holder| failing.iter().filter(|bundle| bundle.holder() == *holder).any(is_rebuilt));
    let severity = match first.placement() {
        _ if has_other_builds => Severity::Note,
        Placement::Listing => Severity::Warning,
        _ => Severity::Error,
    };

    let needed = image.packing.needs()?;
    let needs = match needed.first_driver() {
        Some(first) => format!("driver {first} or later"),
        None => format!("a driver for CUDA {needed}"),
    };
    let own =
        driver.cuda_release().map_or(String::new(), |release| format!(" with CUDA {release}"));
    let (cause, error, rebuild) = if needed == CudaRelease::FIRST_WITH_ZSTD {
        (
            "compressed with zstd".to_owned(),
            Status::INVALID_IMAGE,
            "without `--compress-mode`".to_owned(),
        )
    } else {
        let cause = format!("built with CUDA {}", needed.major);
        // A program's runtime refuses to start before any module is loaded.
        let error = match image.packing.host {
            Some(_) => Status::INSUFFICIENT_DRIVER,
            None => Status::INVALID_IMAGE,
        };
        (cause, error, format!("{} or older", own.trim_start()))
    };
    let (subject, what) = match program.share(&failing) {
        Some(share) => (format!("the code of {share}"), some_kernels(&failing)),
        None if loading.is_empty() => (program.name(), "it".to_owned()),
        None => {
            (format!("one build of the kernels in {}", program.name()), "that build".to_owned())
        }
    };
    let message = format!("{subject} was {cause}, which needs {needs}, not {driver}");
    let help =
        format!("Loading {what} fails with {error:#}. Upgrade the driver, or build {rebuild}.");
    let name = image.name.as_ref().filter(|_| !loading.is_empty());
    Some(finding(severity, &image.location, name, archs, message).help(help))
}
