//! PTX that the driver is too old to compile, or that is too old for its own target.

use super::gpu::{Gpu, Unsupported, first_ptx};
use super::program::{Bundle, Program, finding, some_kernels};
use crate::model::{Code, Diagnostic, Image, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::source::Location;
use crate::target::{Driver, PtxVersion};
use crate::text::listed;

pub const RULE: Rule = Rule {
    images: Some(check),
    load_errors: |_| &[Status::PTX_VERSION, Status::INVALID_PTX],
    ..rule!("ptx-version")
};

fn check(images: &[Image], context: &mut Context) {
    images.iter().filter_map(older_than_target).for_each(|found| context.report(found));
    let targets = &context.options.targets;
    let Some(driver) = targets.driver else { return };
    let gpus = Gpu::all(targets);
    for program in Program::all(images) {
        if let Some(found) = newer_than_driver(&program, &gpus, driver) {
            context.report(found);
        }
    }
}

fn version_of(image: &Image) -> Option<&(PtxVersion, Location)> {
    match &image.code {
        Code::Ptx(version) => version.as_ref(),
        _ => None,
    }
}

fn older_than_target(image: &Image) -> Option<Diagnostic> {
    let ((version, location), target) = version_of(image).zip(image.target)?;
    let first = first_ptx(target).filter(|first| first > version)?;
    let message = format!("PTX {version} has no target {target}, which came with PTX {first}");
    let help = format!(
        "ptxas says \"PTX .version {version} does not support .target {target}\", and loading it \
         fails with CUDA_ERROR_INVALID_PTX. Write `.version {first}`, or an older target."
    );
    let found = finding(Severity::Error, location, image.name.as_ref(), [target], message);
    Some(found.related(&image.location, format!("needs PTX {first}")).subject("target").help(help))
}

fn newer_than_driver(program: &Program, gpus: &[Gpu], driver: Driver) -> Option<Diagnostic> {
    let is_too_new = |image: &&Image| image.is_too_new_for(Some(driver));
    let too_new_on = |bundle: Bundle<'_>, gpu: &Gpu| {
        bundle.pick(gpu.arch, Some(driver)).is_some_and(|image| is_too_new(&image))
    };
    let fails = |bundle: &Bundle| {
        let has_nothing_else = bundle.0.iter().all(|image| is_too_new(&image));
        (has_nothing_else && !bundle.is_optional())
            || gpus.iter().any(|gpu| too_new_on(*bundle, gpu))
    };
    let mut failing: Vec<Bundle> = program.bundles.iter().copied().filter(fails).collect();
    let is_certain = !failing.is_empty();
    if !is_certain && gpus.is_empty() {
        let has_only_cubins = |bundle: &Bundle| {
            let (ptx, cubins): (Vec<&Image>, Vec<&Image>) =
                bundle.0.iter().partition(|i| i.is_ptx());
            ptx.iter().all(is_too_new) && cubins.iter().all(|cubin| cubin.loads_under(driver))
        };
        failing = program.loaded_on(None).into_iter().filter(has_only_cubins).collect();
    }
    let images = failing.iter().flat_map(|bundle| bundle.0).filter(is_too_new);
    let image = images.rev().max_by_key(|image| image.ptx_version())?;
    let (version, location) = version_of(image)?;
    let newest = driver.newest_ptx()?;

    let limit = format!("driver {driver} compiles PTX up to {newest}");
    let needing: Vec<&Gpu> =
        gpus.iter().filter(|gpu| failing.iter().any(|b| too_new_on(*b, gpu))).collect();
    let (name, share) = (program.name(), program.share(&failing));
    let (severity, message) = match (program.only_image(), &needing[..]) {
        _ if !is_certain => (
            Severity::Note,
            format!(
                "{name} runs only on GPUs that it has cubins for: its PTX is {version}, and {limit}"
            ),
        ),
        (_, []) if program.member.is_some() => {
            (Severity::Error, format!("{name} has PTX {version}, and {limit}"))
        }
        (Some(_), _) | (_, []) => (Severity::Error, format!("this is PTX {version}, and {limit}")),
        _ => {
            let part = share.as_ref().map_or(String::new(), |share| format!(" for {share}"));
            let (gpus, name) = (listed(&needing), if share.is_some() { "it" } else { &name });
            (Severity::Error, format!("on {gpus} {name} has only PTX {version}{part}, and {limit}"))
        }
    };
    let what = match share {
        _ if !is_certain => "On other GPUs, loading it".to_owned(),
        Some(_) => format!("Loading {}", some_kernels(&failing)),
        None => "Loading it".to_owned(),
    };
    let help = format!(
        "{what} fails with {:#}. {}",
        Status::PTX_VERSION,
        remedy(*version, driver, &needing)
    );
    let archs = needing.iter().map(|gpu| gpu.arch);
    let found = finding(severity, location, image.name.as_ref(), archs, message);
    Some(found.label(needs(*version)).help(help))
}

fn needs(version: PtxVersion) -> String {
    version
        .first_driver()
        .map_or("needs a newer driver".into(), |first| format!("needs driver {first} or later"))
}

fn remedy(version: PtxVersion, driver: Driver, gpus: &[&Gpu]) -> String {
    // A driver that is older than the GPU must be upgraded whatever is built.
    for gpu in gpus {
        if let Some(Unsupported::NotYet { first }) = gpu.unsupported_by(driver) {
            return format!("Upgrade the driver: {gpu} itself needs {first} or later.");
        }
    }
    let upgrade =
        version.first_driver().map_or(String::new(), |first| format!(" to {first} or later"));
    let release = driver.cuda_release().map_or(String::new(), |release| release.to_string());
    let flags = match gpus {
        [] => "`-gencode arch=compute_NN,code=sm_NN`".to_owned(),
        gpus => listed(gpus.iter().map(|gpu| gpu.gencode())),
    };
    format!(
        "Upgrade the driver{upgrade}, build with CUDA {release} or older, or ship a cubin for the GPU with {flags}."
    )
}
