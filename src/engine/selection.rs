//! Which of a bundle's kernels would run, and on which of the named GPUs.

use crate::model::{Image, Kernel};
use crate::target::{Device, Targets};

/// The kernels of a bundle that the rules should judge, each with its image and its GPUs.
pub fn running<'a>(
    bundle: &'a [Image],
    targets: &'a Targets,
) -> Vec<(&'a Image, &'a Kernel, Vec<&'a Device>)> {
    let kernels = bundle.iter().flat_map(|image| image.kernels.iter().map(move |k| (image, k)));
    kernels.map(|(image, kernel)| (image, kernel, devices_for(kernel, targets))).collect()
}

/// The named GPUs that a kernel's record is for.
pub fn devices_for<'a>(kernel: &Kernel, targets: &'a Targets) -> Vec<&'a Device> {
    let fits = |device: &&Device| kernel.arch.is_none_or(|arch| arch.is_same_chip(device.arch));
    targets.devices.iter().filter(fits).collect()
}
