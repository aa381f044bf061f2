//! No image can run on a named GPU.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::gpu::{Gpu, first_ptx};
use super::program::{Bundle, Program, finding, kernel_names, some_kernels, some_of};
use super::relink::Loss;
use crate::model::{Diagnostic, Fit, Image, Placement, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::{Arch, Driver, Variant};

pub const RULE: Rule = Rule {
    images: Some(check),
    load_errors: |_| &[Status::INVALID_PTX, Status::NO_BINARY, Status::INVALID_IMAGE],
    ..rule!("arch-mismatch")
};

const NO_IMAGE: Status = Status::NO_BINARY;
/// CUDA 13 builds for nothing older.
const OLDEST_OF_CUDA_13: u16 = 75;
/// How many of a wheel's libraries are searched for another build of the same kernels.
const MAX_ALTERNATIVES: usize = 32;

fn check(images: &[Image], context: &mut Context) {
    let gpus = Gpu::all(&context.options.targets);
    if gpus.is_empty() {
        return;
    }
    let programs = Program::all(images);
    for gpu in &gpus {
        let lone = programs.iter().filter_map(Program::only_image);
        let running = lone.filter(|image| fit(image, gpu) >= Some(Fit::Ptx));
        let siblings: FxHashMap<_, _> = running.map(|image| (family(image), image)).collect();
        for of_file in Program::by_file(&programs) {
            let wheel = Wheel::new(of_file, gpu);
            for program in of_file {
                let found = match program.only_image() {
                    Some(image) => check_image(image, gpu, &siblings),
                    None => check_library(program, &wheel, gpu, context.options.targets.driver),
                };
                if let Some(found) = found {
                    context.report(program.place(found).subject(gpu.arch.to_string()));
                }
            }
        }
    }
}

/// What the libraries of one file have for a GPU, which bears on each of them.
struct Wheel<'p, 'a> {
    /// Those that have code for it.
    running: Vec<&'p Program<'a>>,
    /// One is built for the GPU's own CPU.
    has_host: bool,
}

impl<'p, 'a> Wheel<'p, 'a> {
    fn new(programs: &'p [Program<'a>], gpu: &Gpu) -> Self {
        let runs = |program: &&Program| {
            bundles_for(program, gpu).iter().any(|bundle| bundle.fit(gpu.arch).is_some())
        };
        let is_at_home =
            |bundle: &Bundle| bundle.first().packing.host.is_some() && !bundle.is_foreign_to(gpu);
        Self {
            running: programs.iter().filter(runs).collect(),
            has_host: programs.iter().flat_map(|program| &program.bundles).any(is_at_home),
        }
    }

    /// A sentence on the libraries that hold the same kernels as `program`, and run.
    fn alternatives(&self, program: &Program) -> String {
        let own = kernel_names(&program.bundles);
        let is_alike = |other: &&&Program| {
            let kernels = kernel_names(&other.bundles);
            2 * own.intersection(&kernels).count() > own.len().max(kernels.len())
        };
        let others = self.running.iter().filter(|other| other.member != program.member);
        let others = others.take(MAX_ALTERNATIVES).filter(is_alike);
        let names: Vec<_> = others.filter_map(|other| other.member).collect();
        let [first, rest @ ..] = &names[..] else { return String::new() };
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        format!(
            " The same kernels have code for it in `{first}`{more}; if the program chooses among \
             them, leave this one out with `--exclude`."
        )
    }
}

fn check_library(
    program: &Program,
    wheel: &Wheel,
    gpu: &Gpu,
    driver: Option<Driver>,
) -> Option<Diagnostic> {
    if program.bundles.iter().all(|bundle| bundle.is_foreign_to(gpu)) {
        // A wheel may hold a library for each CPU.
        return if wheel.has_host { None } else { foreign_host(program, gpu) };
    }
    let has_other = wheel.running.iter().any(|other| !std::ptr::eq(*other, program));
    if has_other && program.bundles.iter().all(|bundle| bundle.is_optional()) {
        return None;
    }
    check_container(program, wheel, gpu)
        .or_else(|| check_relink(program, gpu))
        .or_else(|| check_promise(program, gpu, driver))
}

fn fit(image: &Image, gpu: &Gpu) -> Option<Fit> {
    image.preference(gpu.arch, None).map(|(fit, _)| fit)
}

/// What the builds of one module for several architectures have in common: their kernels, and
/// their paths but for the architecture and the extension.
type Family<'a> = (String, BTreeSet<&'a str>);

fn family(image: &Image) -> Family<'_> {
    let path = &*image.location.file;
    let mut stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem).to_ascii_lowercase();
    if let Some(Arch { number, .. }) = image.target {
        for suffix in ["a", "f", ""] {
            stem = stem.replace(&format!("{number}{suffix}"), "");
        }
    }
    (stem.replace("compute", "sm"), kernel_names(&[Bundle(std::slice::from_ref(image))]))
}

fn check_image(
    image: &Image,
    gpu: &Gpu,
    siblings: &FxHashMap<Family, &Image>,
) -> Option<Diagnostic> {
    let (target, fit) = (image.target?, fit(image, gpu));
    if fit >= Some(Fit::Ptx) {
        return None;
    }
    let kind = if image.is_ptx() { "PTX" } else { "a cubin" };
    let verb = if fit.is_some() { "may not run" } else { "cannot run" };
    let message = format!("{kind} for {target} {verb} on {gpu}");
    let at = |severity, message| {
        finding(severity, &image.location, image.name.as_ref(), [gpu.arch], message)
    };
    if let Some(sibling) = siblings.get(&family(image)) {
        return Some(at(Severity::Note, format!("{message}, but {} can", sibling.location)));
    }
    if fit.is_some() {
        return Some(at(Severity::Warning, message).help(unpromised(gpu)));
    }
    let rebuild =
        format!("Build it with `-arch=sm_{}`{}", gpu.arch.number, toolkit_needed(gpu.arch));
    let help = if image.is_ptx() {
        format!(
            "Loading it fails with CUDA_ERROR_INVALID_PTX (\"a PTX JIT compilation failed\"), and a \
             program that embeds it with {NO_IMAGE:#}. {rebuild}, or add {} to the program's build.",
            gpu.gencode()
        )
    } else {
        format!(
            "Loading it fails with {NO_IMAGE:#}. {rebuild}, or build a fatbin with {}.",
            gpu.gencode()
        )
    };
    Some(at(Severity::Error, message).label(reach(target, image.is_ptx())).help(help))
}

fn reach(target: Arch, is_ptx: bool) -> String {
    let base = Arch::sm(target.number);
    match target.variant {
        Variant::Specific => format!("runs on {base} only"),
        Variant::Portable if is_ptx => format!("runs on {base} and later"),
        _ if target.is_tegra() => format!("runs on {base} only"),
        _ => format!("runs on {base} and later GPUs of compute capability {}.x", target.major()),
    }
}

fn toolkit_needed(gpu: Arch) -> String {
    let first_driver = first_ptx(gpu).and_then(|version| version.first_driver());
    match first_driver.and_then(Driver::cuda_release) {
        _ if gpu.number < OLDEST_OF_CUDA_13 => " (CUDA 12 or older)".into(),
        Some(release) if gpu.major() >= 10 => format!(" (CUDA {release} or later)"),
        _ => String::new(),
    }
}

fn foreign_host(program: &Program, gpu: &Gpu) -> Option<Diagnostic> {
    let image = program.bundles[0].first();
    let (name, cpu) = (program.name(), image.packing.host?.name());
    let message = format!("{name} is built for {cpu}, and {gpu} comes only with an Arm CPU");
    let help = format!(
        "The system refuses it before CUDA starts, with \"Exec format error\" or \"cannot open \
         shared object file\". Build it for aarch64, with {}.",
        gpu.gencode()
    );
    Some(finding(Severity::Error, &image.location, None, [gpu.arch], message).help(help))
}

/// A program of which only some relocatable modules have code for the GPU.
fn check_relink(program: &Program, gpu: &Gpu) -> Option<Diagnostic> {
    let (image, loss) = program.relink_loss(gpu.arch)?;
    let (severity, fails) = match loss {
        Loss::Kernels(names) => (Severity::Error, format!("Launches of {} fail", some_of(&names))),
        Loss::Possible => (Severity::Warning, "A kernel that needs one fails to launch".to_owned()),
    };
    let message = format!("{} has relocatable modules with no code for {gpu}", program.name());
    let help = format!("{fails} with {NO_IMAGE:#}. Build every module with {}.", gpu.gencode());
    Some(finding(severity, &image.location, image.name.as_ref(), [gpu.arch], message).help(help))
}

/// Code that has nothing for the GPU but a cubin that NVIDIA does not promise to run there.
fn check_promise(program: &Program, gpu: &Gpu, driver: Option<Driver>) -> Option<Diagnostic> {
    let is_unsure = |bundle: &Bundle| {
        bundle.pick(gpu.arch, driver).and_then(|image| fit(image, gpu))
            == Some(Fit::UnpromisedCubin)
    };
    let (mut unsure, others): (Vec<Bundle>, Vec<Bundle>) =
        bundles_for(program, gpu).into_iter().partition(is_unsure);
    if others.iter().any(|bundle| bundle.fit(gpu.arch).is_some()) {
        unsure.retain(|bundle| !bundle.is_optional());
    }
    let image = unsure.first()?.pick(gpu.arch, driver)?;
    let part = program.share(&unsure).map_or(String::new(), |share| format!(" for {share}"));
    let message = format!(
        "on {gpu} {} has only a cubin for {}{part}, which may not run there",
        if part.is_empty() { program.name() } else { "it".to_owned() },
        image.target?
    );
    let found = finding(Severity::Warning, &image.location, None, [gpu.arch], message);
    Some(found.help(unpromised(gpu)).measure(kernel_names(&unsure).len() as u64))
}

fn unpromised(gpu: &Gpu) -> String {
    format!(
        "NVIDIA does not promise that a cubin runs between a Tegra (Jetson) GPU and any other, and \
         under some drivers launches fail with {NO_IMAGE:#}. Add {} to the build.",
        gpu.gencode()
    )
}

fn bundles_for<'a>(program: &Program<'a>, gpu: &Gpu) -> Vec<Bundle<'a>> {
    let mut bundles = program.loaded_on(Some(gpu.arch));
    bundles.retain(|bundle| !bundle.is_foreign_to(gpu));
    bundles
}

fn check_container(program: &Program, wheel: &Wheel, gpu: &Gpu) -> Option<Diagnostic> {
    let (running, mut missing): (Vec<Bundle>, Vec<Bundle>) =
        bundles_for(program, gpu).iter().partition(|bundle| bundle.pick(gpu.arch, None).is_some());
    if !running.is_empty() {
        missing.retain(|bundle| !bundle.is_optional());
    }
    // A library may hold kernels for newer or particular GPUs, and test for one before launching.
    let running_holders: BTreeSet<_> = running.iter().map(|bundle| bundle.holder()).collect();
    let may_be_guarded = |bundle: &Bundle| {
        let is_special = |target: Arch| target.variant != Variant::Portable || target > gpu.arch;
        running_holders.contains(&bundle.holder())
            && bundle.0.iter().all(|i| i.target.is_none_or(is_special))
    };
    missing.sort_by_key(may_be_guarded);
    let first = *missing.first()?;
    let is_listing = first.placement() == Placement::Listing;
    let severity =
        if is_listing || may_be_guarded(&first) { Severity::Warning } else { Severity::Error };

    let contents = program.contents(&missing);
    let (message, fails) = if running.is_empty() {
        let verb = if is_listing { "shows" } else { "has" };
        let name = program.name();
        (
            format!("{name} {verb} no code for {gpu}, only {contents}"),
            "Every launch fails".to_owned(),
        )
    } else {
        let share = program
            .share(&missing)
            .unwrap_or_else(|| format!("some builds of the kernels in {}", program.name()));
        let message = format!("for {share} there is no code for {gpu}, only {contents}");
        (
            message,
            format!(
                "Unless the program avoids them there, launches of {} fail",
                some_kernels(&missing)
            ),
        )
    };
    let help = format!(
        "{fails} with {NO_IMAGE:#}. Add {}{} to the build; `code=compute_{}` adds PTX, which also runs \
         on later GPUs.{}",
        gpu.gencode(),
        toolkit_needed(gpu.arch),
        gpu.arch.number,
        wheel.alternatives(program),
    );
    let image = first.first();
    let name = image.name.as_ref().filter(|_| !running.is_empty());
    let found = finding(severity, &image.location, name, [gpu.arch], message);
    Some(found.help(help).measure(kernel_names(&missing).len() as u64))
}
