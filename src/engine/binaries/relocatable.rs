//! Programs linked from relocatable device code.
//!
//! Such a program holds the linker's cubins, and apart from them each module as it was before
//! linking. On a GPU that no linked cubin runs on, the driver links the modules again, from their
//! cubins or their PTX, and leaves out those that have neither.

use rustc_hash::FxHashSet;

use super::evidence;
use crate::binary::Bundle;
use crate::engine::Facts;
use crate::model::{Code, Image, Packing, Placement};
use crate::source::Location;

/// `facts` are those of `bundles`, which are one member's.
pub fn connect(bundles: &[Bundle], facts: &mut [Facts]) {
    let is_module = |index: &usize| bundles[*index].placement == Placement::Unlinked;
    let modules: Vec<usize> = (0..bundles.len()).filter(is_module).collect();
    if modules.is_empty() {
        return;
    }
    let linked = linked_bundles(bundles, facts, &modules);
    evidence::share_unlinked(facts);

    let images_of = |bundles: &[usize]| -> Vec<&Image> {
        bundles.iter().flat_map(|&bundle| &facts[bundle].images).collect()
    };
    let linked_archs: Vec<_> = images_of(&linked).iter().filter_map(|image| image.target).collect();
    let Some(&any) = images_of(&[&linked[..], &modules].concat()).first() else { return };
    let stand_in = Image {
        name: any.name.clone(),
        code: Code::Machine,
        packing: Packing { placement: Placement::Unlinked, ..Packing::default() },
        ..Image::unread(Location::whole(any.location.file.clone()))
    };
    let adds_a_gpu = |&module: &usize| {
        !facts[module].images.is_empty()
            || bundles[module].superseded.iter().any(|arch| !linked_archs.contains(arch))
    };
    if !modules.iter().any(adds_a_gpu) {
        return;
    }
    linked.iter().for_each(|&bundle| place(&mut facts[bundle], Placement::Linked));
    for module in modules {
        let mut archs = [&linked_archs[..], &bundles[module].superseded].concat();
        archs.sort_unstable();
        archs.dedup();
        if archs.is_empty() {
            // Only PTX was built, so the driver always starts from that.
            place(&mut facts[module], Placement::Fatbin);
        }
        let for_arch = |arch| Image { target: Some(arch), ..stand_in.clone() };
        facts[module].images.extend(archs.into_iter().map(for_arch));
    }
}

/// Nothing marks the linker's output, but it has no PTX, and it has the modules' kernels.
fn linked_bundles(bundles: &[Bundle], facts: &[Facts], modules: &[usize]) -> Vec<usize> {
    let kernels = |index: usize| facts[index].images.iter().flat_map(|image| &image.kernels);
    let may_be_linked = |index: &usize| {
        bundles[*index].placement == Placement::Fatbin
            && !facts[*index].images.iter().any(Image::is_ptx)
            && kernels(*index).next().is_some()
    };
    let mut candidates: Vec<usize> = (0..bundles.len()).filter(may_be_linked).collect();
    // The kernels of a module without PTX are not known.
    if candidates.len() == 1 && modules.iter().any(|&module| facts[module].images.is_empty()) {
        return candidates;
    }
    let known: FxHashSet<&str> =
        modules.iter().flat_map(|&module| kernels(module)).map(|kernel| &*kernel.name).collect();
    candidates.retain(|&index| kernels(index).any(|kernel| known.contains(&*kernel.name)));
    candidates
}

fn place(bundle: &mut Facts, placement: Placement) {
    bundle.images.iter_mut().for_each(|image| image.packing.placement = placement);
}
