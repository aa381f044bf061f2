//! The kernel caches of Python libraries: Triton and TorchInductor, CuPy, Numba and Warp.
//!
//! A cache holds one kernel in several forms, and its launch beside it. Each file is read on its
//! own, and [`join`] then leaves one record for each kernel.

mod metadata;
mod wrapped;

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use metadata::{attach, is_generated_source};
pub use wrapped::{is_numba_entry, read};

use super::binaries::evidence;
use crate::model::{Cached, Code, Image, Kernel};

/// How much of a Triton folder's name tells two builds apart.
const KEY_CHARACTERS: usize = 6;

pub fn join(images: &mut Vec<Image>) {
    if !images.iter().any(|image| image.packing.is_cached) {
        return;
    }
    drop_compiled_ptx(images);
    // TorchInductor keeps a copy for each GPU, and Triton one for each key, whatever it compiled to.
    let mut seen = FxHashSet::default();
    images.retain(|image| match &image.kernels[..] {
        [kernel @ Kernel { cached: Some(cached), code_hash: Some(hash), .. }] => {
            seen.insert((kernel.name.clone(), kernel.arch, *hash, cached.clone()))
        }
        _ => true,
    });
    tell_apart(images);
}

/// PTX that lies beside its cubin gives it what only PTX shows, and is no kernel of its own.
fn drop_compiled_ptx(images: &mut Vec<Image>) {
    let stem = |image: &Image| Path::new(&*image.location.file).with_extension("");
    let is_cubin = |image: &&Image| image.packing.is_cached && image.code == Code::Machine;
    let compiled: FxHashSet<_> = images.iter().filter(is_cubin).map(stem).collect();
    let is_compiled = |image: &mut Image| {
        image.packing.is_cached && image.is_ptx() && compiled.contains(&stem(image))
    };
    let mut ptx: FxHashMap<_, _> =
        images.extract_if(.., is_compiled).map(|it| (stem(&it), it)).collect();
    for cubin in images.iter_mut().filter(|image| image.code == Code::Machine) {
        if let Some(ptx) = ptx.get_mut(&stem(cubin)) {
            evidence::exchange(&mut [ptx], &mut [cubin]);
        }
    }
}

/// Triton records no `constexpr`, so builds that differ only in one go by their folders.
fn tell_apart(images: &mut [Image]) {
    let key =
        |kernel: &Kernel| Some((kernel.name.clone(), kernel.arch, kernel.options()?.to_owned()));
    let mut counts = FxHashMap::<_, usize>::default();
    for key in images.iter().flat_map(|image| &image.kernels).filter_map(key) {
        *counts.entry(key).or_default() += 1;
    }
    for kernel in images.iter_mut().flat_map(|image| &mut image.kernels) {
        if key(kernel).is_some_and(|key| counts[&key] > 1)
            && let Some(folder) = Path::new(&*kernel.location.file).iter().nth_back(1)
            && let Some(Cached { options: Some(options), .. }) =
                kernel.cached.as_mut().map(Arc::make_mut)
        {
            options.push_str(", #");
            options.extend(folder.to_string_lossy().chars().take(KEY_CHARACTERS));
        }
    }
}
