//! Joins what the PTX and the cubins of one kernel know: each has evidence that the other lacks.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::Facts;
use crate::figure::{Figure, Verdict};
use crate::model::{
    Hazards, Image, InstructionClass, Kernel, Placement, Resources, Site, ThreadCheck,
};
use crate::target::Arch;

/// A kernel's record from PTX, with the target that the PTX was written for.
type Source<'a> = (Option<Arch>, &'a Kernel);

/// Among the images of one bundle.
pub fn share(bundle: &mut [Image]) {
    let (mut ptx, mut machine) = split(bundle.iter_mut());
    exchange(&mut ptx, &mut machine);
}

/// The PTX of a program linked from relocatable code lies apart from its cubins.
pub fn share_unlinked(bundles: &mut [Facts]) {
    let (mut ptx, mut machine) = split(bundles.iter_mut().flat_map(|facts| &mut facts.images));
    ptx.retain(|image| image.packing.placement == Placement::Unlinked);
    exchange(&mut ptx, &mut machine);
}

fn split<'a>(
    images: impl Iterator<Item = &'a mut Image>,
) -> (Vec<&'a mut Image>, Vec<&'a mut Image>) {
    images.partition(|image| image.is_ptx())
}

pub fn exchange(ptx: &mut [&mut Image], machine: &mut [&mut Image]) {
    if ptx.is_empty() || machine.is_empty() {
        return;
    }
    let mut sources = FxHashMap::<&str, Vec<Source>>::default();
    for image in ptx.iter() {
        for kernel in &image.kernels {
            sources.entry(&kernel.name).or_default().push((image.target, kernel));
        }
    }
    for kernel in machine.iter_mut().flat_map(|image| &mut image.kernels) {
        if let Some((target, source)) =
            sources.get(&*kernel.name).and_then(|all| nearest(all, kernel.arch))
        {
            inform(kernel, source, target.map(|target| target.number) == chip(kernel));
        }
    }

    let compiled = machine.iter().flat_map(|image| &image.kernels);
    let archs: FxHashSet<_> = ptx.iter().flat_map(|image| &image.kernels).map(chip).collect();
    let compiled: FxHashMap<_, _> =
        compiled.filter(|k| archs.contains(&chip(k))).map(|k| ((&*k.name, chip(k)), k)).collect();
    for kernel in ptx.iter_mut().flat_map(|image| &mut image.kernels) {
        let name = kernel.name.clone();
        if let Some(exact) = compiled.get(&(&*name, chip(kernel))) {
            kernel.resources = better(kernel.resources, exact.resources);
        }
    }
}

fn chip(kernel: &Kernel) -> Option<u16> {
    kernel.arch.map(|arch| arch.number)
}

/// A recorded stack wins even where recursion makes it only a bound.
fn better(estimated: Resources, compiled: Resources) -> Resources {
    let is_stack_shown = compiled.stack_bytes.guess().is_some();
    let joined = estimated.or_better(compiled);
    Resources {
        stack_bytes: if is_stack_shown { compiled.stack_bytes } else { joined.stack_bytes },
        ..joined
    }
}

/// The PTX that a cubin was most likely compiled from: the newest that is not newer than it.
fn nearest<'a>(sources: &[Source<'a>], arch: Option<Arch>) -> Option<Source<'a>> {
    let distance = |target: Option<Arch>| {
        let [target, arch] = [target, arch].map(|arch| arch.map_or(0, |arch| arch.number));
        (target > arch, target.abs_diff(arch))
    };
    sources.iter().min_by_key(|(target, _)| distance(*target)).copied()
}

/// Adds what only PTX shows to a cubin's record, but for what the cubin disproves.
fn inform(kernel: &mut Kernel, source: &Kernel, is_own: bool) {
    kernel.uses_dynamic_shared = source.uses_dynamic_shared;
    kernel.is_debug |= source.is_debug;
    kernel.are_threads_checked = source.are_threads_checked.map(|is_checked| is_checked && is_own);
    if kernel.location.origin.is_none() {
        kernel.location.origin.clone_from(&source.location.origin);
    }
    // Launch bounds are often set for each architecture.
    if is_own && kernel.bounds.thread_limit() == source.bounds.thread_limit() {
        kernel.bounds.min_blocks = source.bounds.min_blocks;
    }
    for (own, known) in kernel.params.iter_mut().zip(&source.params) {
        if (own.offset, own.size) == (known.offset, known.size) {
            own.pointers.clone_from(&known.pointers);
        }
    }
    inform_calls(kernel, source);
    // The arrays of the PTX explain the stack only if they all still fit in it.
    let declared = source.stack.frames.iter().map(|frame| frame.bytes).fold(0, u64::saturating_add);
    if declared > 0 && declared <= kernel.resources.stack_bytes.at_least() {
        kernel.stack.frames.clone_from(&source.stack.frames);
        kernel.stack.depth = source.stack.depth;
    }
    inform_hazards(kernel, &source.hazards, is_own);
}

/// PTX knows which function makes a call, where a cubin knows only that the kernel does.
fn inform_calls(kernel: &mut Kernel, source: &Kernel) {
    let sharpen = |own: &mut Option<Arc<Site>>, known: &Option<Arc<Site>>| {
        if own.is_some() && known.is_some() {
            own.clone_from(known);
        }
    };
    sharpen(&mut kernel.calls.malloc, &source.calls.malloc);
    sharpen(&mut kernel.calls.free, &source.calls.free);
    sharpen(&mut kernel.calls.printf, &source.calls.printf);
    sharpen(&mut kernel.stack.alloca, &source.stack.alloca);
    if kernel.calls.indirect && kernel.calls.recursion.is_none() && source.calls.recursion.is_some()
    {
        kernel.calls.recursion.clone_from(&source.calls.recursion);
        let stack = kernel.resources.stack_bytes;
        kernel.resources.stack_bytes =
            Figure::new(stack.at_least(), None, stack.guess(), stack.origin());
    }
}

fn inform_hazards(kernel: &mut Kernel, known: &Hazards, is_own: bool) {
    fn kept<T: Clone>(list: &[T], may_hold: bool) -> Vec<T> {
        if may_hold { list.to_vec() } else { Vec::new() }
    }
    let is_open = !kernel.calls.unseen.is_empty() || kernel.calls.indirect;
    let allocates = kernel.calls.malloc.is_some() || is_open;
    let is_whole = !is_open && !kernel.is_debug && kernel.mix.total() > 0;
    let has_fp64 = !is_whole || kernel.mix.of(InstructionClass::Fp64) > 0;
    let has_barrier = kernel.resources.barriers.exceeds(0) != Verdict::No;
    let stack = kernel.resources.stack_bytes;
    let mut indexed_arrays = known.indexed_arrays.clone();
    indexed_arrays.retain(|found| stack.at_most().is_none_or(|most| found.array.bytes <= most));
    // Code for another architecture may synchronise in another way.
    let mut thread_faults = known.thread_faults.clone();
    thread_faults.retain(|fault| match fault.check {
        ThreadCheck::DivergentBarrier => has_barrier,
        _ => is_own,
    });
    let joined = Hazards {
        access_costs: known.access_costs.clone(),
        dropped: if is_own {
            known.dropped_from(&kernel.hazards)
        } else {
            kernel.hazards.dropped.clone()
        },
        tensor_memory_faults: kept(&known.tensor_memory_faults, is_own),
        heap_escapes: kept(&known.heap_escapes, allocates),
        unchecked_allocations: kept(&known.unchecked_allocations, allocates),
        indexed_arrays,
        thread_faults,
        promotions: kept(&known.promotions, has_fp64),
        ..Hazards::clone(&kernel.hazards)
    };
    let adds_nothing = joined.heap_escapes.is_empty()
        && joined.unchecked_allocations.is_empty()
        && joined.indexed_arrays.is_empty()
        && joined.thread_faults.is_empty()
        && joined.promotions.is_empty()
        && joined.access_costs.accesses.is_empty()
        && joined.dropped == kernel.hazards.dropped
        && joined.tensor_memory_faults.is_empty();
    if !adds_nothing {
        kernel.hazards = Arc::new(joined);
    }
}
