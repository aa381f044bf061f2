//! No image can run on a named GPU.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::gpu::{Gpu, first_ptx, virtual_name};
use super::program::{Bundle, Program, finding, kernel_names, some_kernels};
use crate::model::{Diagnostic, Image, Placement, Severity};
use crate::rules::{Context, Rule, rule};
use crate::target::{Arch, Variant};
use crate::text::listed;

pub const RULE: Rule = Rule { images: Some(check), ..rule!("arch-mismatch") };

const NO_IMAGE: &str = "\"no kernel image is available for execution on the device\" \
     (cudaErrorNoKernelImageForDevice, CUDA_ERROR_NO_BINARY_FOR_GPU)";
/// CUDA 13 builds for nothing older.
const OLDEST_OF_CUDA_13: u16 = 75;

fn check(images: &[Image], context: &mut Context) {
    let gpus = Gpu::all(&context.options.targets);
    if gpus.is_empty() {
        return;
    }
    let programs = Program::all(images);
    for gpu in &gpus {
        let lone = programs.iter().filter_map(Program::only_image);
        let running = lone.filter(|image| image.preference(gpu.arch, None).is_some());
        let siblings: FxHashMap<_, _> = running.map(|image| (family(image), image)).collect();
        for program in &programs {
            let found = match program.only_image() {
                Some(image) => check_image(image, gpu, &siblings),
                None => check_container(program, gpu),
            };
            if let Some(found) = found {
                context.report(found.subject(gpu.arch.to_string()));
            }
        }
    }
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
    let target = image.target.filter(|_| image.preference(gpu.arch, None).is_none())?;
    let kind = if image.is_ptx() { "PTX" } else { "a cubin" };
    let message = format!("{kind} for {target} cannot run on {gpu}");
    let at = |severity, message| {
        finding(severity, &image.location, image.name.as_ref(), [gpu.arch], message)
    };
    if let Some(sibling) = siblings.get(&family(image)) {
        return Some(at(Severity::Note, format!("{message}, but {} can", sibling.location)));
    }
    let rebuild =
        format!("Build it with `-arch=sm_{}`{}", gpu.arch.number, toolkit_needed(gpu.arch));
    let help = if image.is_ptx() {
        format!(
            "Loading it fails with CUDA_ERROR_INVALID_PTX (\"a PTX JIT compilation failed\"), and a \
             program that embeds it with {NO_IMAGE}. {rebuild}, or add {} to the program's build.",
            gpu.gencode()
        )
    } else {
        format!(
            "Loading it fails with {NO_IMAGE}. {rebuild}, or build a fatbin with {}.",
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
        _ => format!("runs on {base} and later GPUs of compute capability {}.x", target.major()),
    }
}

fn toolkit_needed(gpu: Arch) -> String {
    match first_ptx(gpu).and_then(|version| version.first_driver()) {
        _ if gpu.number < OLDEST_OF_CUDA_13 => " (CUDA 12 or older)".into(),
        Some(driver) if gpu.major() >= 10 => format!(" (CUDA {} or later)", driver.cuda_release()),
        _ => String::new(),
    }
}

fn check_container(program: &Program, gpu: &Gpu) -> Option<Diagnostic> {
    let (running, mut missing): (Vec<Bundle>, Vec<Bundle>) =
        program.bundles.iter().partition(|bundle| bundle.pick(gpu.arch, None).is_some());
    if !running.is_empty() {
        missing.retain(|bundle| !bundle.is_optional());
    }
    // A library may hold kernels for newer or particular GPUs, and test for one before launching.
    let running_members: BTreeSet<_> = running.iter().map(|bundle| bundle.member()).collect();
    let may_be_guarded = |bundle: &Bundle| {
        let is_special = |target: Arch| target.variant != Variant::Portable || target > gpu.arch;
        running_members.contains(&bundle.member())
            && bundle.0.iter().all(|i| i.target.is_none_or(is_special))
    };
    missing.sort_by_key(may_be_guarded);
    let first = *missing.first()?;
    let is_listing = first.placement() == Placement::Listing;
    let severity =
        if is_listing || may_be_guarded(&first) { Severity::Warning } else { Severity::Error };

    let contents = contents(&missing);
    let (message, fails) = if running.is_empty() {
        let verb = if is_listing { "shows" } else { "has" };
        (format!("it {verb} no code for {gpu}, only {contents}"), "Every launch fails".to_owned())
    } else {
        let share = program.share(&missing).unwrap_or_else(|| "some builds of its kernels".into());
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
        "{fails} with {NO_IMAGE}. Add {}{} to the build; `code=compute_{}` adds PTX, which also runs \
         on later GPUs.",
        gpu.gencode(),
        toolkit_needed(gpu.arch),
        gpu.arch.number,
    );
    let image = first.first();
    let name = image.name.as_ref().filter(|_| !running.is_empty());
    let found = finding(severity, &image.location, name, [gpu.arch], message);
    Some(found.help(help).measure(kernel_names(&missing).len() as u64))
}

/// "cubins for sm_80 and sm_90, and PTX for compute_90a".
fn contents(bundles: &[Bundle]) -> String {
    let targets = |is_ptx| -> BTreeSet<Arch> {
        let images = bundles.iter().flat_map(|bundle| bundle.0);
        images.filter(|image| image.is_ptx() == is_ptx).filter_map(|image| image.target).collect()
    };
    let (cubins, ptx) = (targets(false), targets(true));
    let cubins_text = format!("cubins for {}", listed(&cubins));
    let ptx_text = format!("PTX for {}", listed(ptx.iter().copied().map(virtual_name)));
    match (cubins.is_empty(), ptx.is_empty()) {
        (true, _) => ptx_text,
        (_, true) => format!("{cubins_text}, and no PTX"),
        _ => format!("{cubins_text}, and {ptx_text}"),
    }
}
