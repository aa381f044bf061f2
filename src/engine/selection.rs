//! Which of a bundle's kernels would run, and on which of the named GPUs.

use std::borrow::Cow;

use rayon::iter::Either;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::model::{Code, Image, Kernel, Placement, pick};
use crate::target::{Arch, Device, Targets};

/// The kernels of a bundle that the rules should judge, each with its image and its GPUs.
pub fn running<'a>(
    bundle: &'a [Image],
    targets: &'a Targets,
) -> impl ParallelIterator<Item = (&'a Image, Cow<'a, Kernel>, Vec<&'a Device>)> {
    let Some(picks) = picked(bundle, targets) else {
        let with_devices =
            |(image, kernel)| (image, Cow::Borrowed(kernel), devices_for(kernel, targets));
        return Either::Left(unsuperseded(bundle).into_par_iter().map(with_devices));
    };
    let on_gpu = |(image, kernel, gpu): (&'a Image, &'a Kernel, Arch)| {
        // An sm_80 cubin on an sm_86 GPU is held to that GPU's limits.
        let kernel = match kernel.arch {
            Some(arch) if !arch.is_same_chip(gpu) => {
                Cow::Owned(Kernel { arch: Some(gpu), ..kernel.clone() })
            }
            _ => Cow::Borrowed(kernel),
        };
        let devices = targets.devices.iter().filter(|device| device.arch.is_same_chip(gpu));
        (image, kernel, devices.collect())
    };
    Either::Right(picks.into_par_iter().map(on_gpu))
}

/// The records that a report lists: with GPUs named, those that would run on them.
pub fn listed<'a>(images: &'a [Image], targets: &Targets) -> Vec<(&'a Image, &'a Kernel)> {
    let of_bundle = |bundle: &'a [Image]| -> Vec<_> {
        let Some(picks) = picked(bundle, targets) else { return records(bundle).collect() };
        let mut picks: Vec<_> =
            picks.into_iter().map(|(image, kernel, _)| (image, kernel)).collect();
        picks.dedup_by(|a, b| std::ptr::eq(a.1, b.1));
        picks
    };
    images.chunk_by(Image::is_alternative_to).flat_map(of_bundle).collect()
}

/// The named GPUs that a kernel's record is for.
pub fn devices_for<'a>(kernel: &Kernel, targets: &'a Targets) -> Vec<&'a Device> {
    let fits = |device: &&Device| kernel.arch.is_none_or(|arch| arch.is_same_chip(device.arch));
    targets.devices.iter().filter(fits).collect()
}

fn records(bundle: &[Image]) -> impl Iterator<Item = (&Image, &Kernel)> {
    bundle.iter().flat_map(|image| image.kernels.iter().map(move |kernel| (image, kernel)))
}

fn is_loaded(image: &Image) -> bool {
    image.packing.placement != Placement::Unlinked
}

/// Each record with each named GPU that loads it. `None` if no GPU is named or none can load the
/// bundle, unless it is one that a library holds in its data for other GPUs, or relocatable code.
fn picked<'a>(
    bundle: &'a [Image],
    targets: &Targets,
) -> Option<Vec<(&'a Image, &'a Kernel, Arch)>> {
    let gpus = targets.all_archs();
    let preference = |image: &Image, gpu| image.preference(gpu, targets.driver);
    let best: Vec<_> = (gpus.iter())
        .filter_map(|&gpu| Some((gpu, preference(pick(bundle, gpu, targets.driver)?, gpu))))
        .collect();
    let is_optional = bundle.iter().all(|image| {
        matches!(image.packing.placement, Placement::Data | Placement::Linked | Placement::Unlinked)
    });
    if gpus.is_empty() || (best.is_empty() && !is_optional) {
        return None;
    }
    let mut picks = Vec::new();
    for (image, kernel) in records(bundle) {
        // PTX has a record for each GPU.
        let is_for = |gpu| !image.is_ptx() || kernel.arch.is_none_or(|arch| arch.is_same_chip(gpu));
        let loading =
            best.iter().filter(|(gpu, best)| is_for(*gpu) && preference(image, *gpu) == *best);
        picks.extend(loading.map(|(gpu, _)| (image, kernel, *gpu)));
    }
    Some(picks)
}

/// Leaves out the estimates for PTX that the bundle also holds compiled. What only that PTX shows
/// is in the cubins' records too.
fn unsuperseded(bundle: &[Image]) -> Vec<(&Image, &Kernel)> {
    let mut newest = FxHashMap::<&str, u16>::default();
    if bundle.iter().any(Image::is_ptx) {
        for (image, kernel) in records(bundle).filter(|(image, _)| image.code == Code::Machine) {
            let major = newest.entry(&kernel.name).or_default();
            *major = image.target.map_or(0, Arch::major).max(*major);
        }
    }
    let is_superseded = |image: &Image, kernel: &Kernel| {
        let major = image.target.map_or(0, Arch::major);
        image.is_ptx() && newest.get(&*kernel.name).is_some_and(|&newest| newest >= major)
    };
    records(bundle)
        .filter(|(image, kernel)| is_loaded(image) && !is_superseded(image, kernel))
        .collect()
}
