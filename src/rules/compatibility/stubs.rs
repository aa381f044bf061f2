//! Kernels whose body is under `#if __CUDA_ARCH__`: they launch everywhere, and on some GPUs
//! return or trap at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::program::{Bundle, Program};
use crate::model::{Image, InstructionClass, Kernel};
use crate::target::Arch;

/// An empty kernel sets its stack pointer and exits, which before Volta is padded to 5 instructions.
const MAX_EMPTY_INSTRUCTIONS: u64 = 6;
/// Enough to pass a message to `printf` or `assert`.
const MAX_COMPLAINING_INSTRUCTIONS: u64 = 64;
/// The classes that a kernel needs one of to give a result.
const WORK: [InstructionClass; 4] = [
    InstructionClass::GlobalMemory,
    InstructionClass::SharedMemory,
    InstructionClass::Atomic,
    InstructionClass::Tensor,
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stub {
    pub kernel: Arc<str>,
    /// The GPUs on which the driver loads the empty build.
    pub archs: BTreeSet<Arch>,
}

pub fn find(program: &Program, gpus: &[Arch]) -> Vec<Stub> {
    let stubs: Vec<(&Image, &Kernel)> =
        program.bundles.iter().flat_map(|&bundle| idle_in(bundle)).collect();
    if stubs.is_empty() {
        return Vec::new();
    }
    // Relocatable code has its PTX and its cubins in different bundles, so the whole library is searched.
    let mut largest: FxHashMap<&str, u64> = stubs.iter().map(|(_, it)| (&*it.name, 0)).collect();
    let images = program.bundles.iter().flat_map(|bundle| bundle.0);
    for kernel in images.flat_map(|image| &image.kernels).filter(|kernel| does_work(kernel)) {
        if let Some(size) = largest.get_mut(&*kernel.name) {
            *size = kernel.mix.total().max(*size);
        }
    }
    let mut by_image = FxHashMap::<*const Image, Vec<&Kernel>>::default();
    for (image, kernel) in stubs {
        if largest[&*kernel.name] >= 2 * kernel.mix.total() {
            by_image.entry(image).or_default().push(kernel);
        }
    }
    let mut found = BTreeMap::<&Arc<str>, BTreeSet<Arch>>::new();
    for &gpu in gpus {
        let loaded = program.loaded_on(Some(gpu)).into_iter().filter_map(|it| it.pick(gpu, None));
        for kernel in loaded.filter_map(|image| by_image.get(&std::ptr::from_ref(image))).flatten()
        {
            found.entry(&kernel.name).or_default().insert(gpu);
        }
    }
    found.into_iter().map(|(kernel, archs)| Stub { kernel: kernel.clone(), archs }).collect()
}

fn idle_in(bundle: Bundle<'_>) -> impl Iterator<Item = (&Image, &Kernel)> {
    let records = bundle.0.iter().flat_map(|image| image.kernels.iter().map(move |it| (image, it)));
    records.filter(|(_, kernel)| is_idle(kernel))
}

fn does_work(kernel: &Kernel) -> bool {
    WORK.into_iter().any(|class| kernel.mix.of(class) > 0)
}

fn is_idle(kernel: &Kernel) -> bool {
    let (mix, calls) = (&kernel.mix, &kernel.calls);
    if mix.total() == 0 || does_work(kernel) || calls.indirect || !calls.unseen.is_empty() {
        return false;
    }
    if mix.of(InstructionClass::Call) == 0 {
        // From Hopper on, the stack pointer is loaded from a constant. More may be a generic store.
        let loads =
            u32::from(kernel.ptx.is_none() && kernel.arch.is_some_and(|it| it.number >= 90));
        return mix.total() <= MAX_EMPTY_INSTRUCTIONS
            && mix.of(InstructionClass::OtherMemory) <= loads;
    }
    // Any other callee may do the work.
    let complains = calls.printf.is_some() || is_asserting(kernel);
    complains && !kernel.is_debug && mix.total() <= MAX_COMPLAINING_INSTRUCTIONS
}

/// `assert(false)` is one call, and no branch but the exit after it.
fn is_asserting(kernel: &Kernel) -> bool {
    let has_callee_code = kernel.ptx.is_some_and(|it| it.reachable_instructions > it.instructions);
    kernel.mix.of(InstructionClass::Call) == 1
        && kernel.mix.of(InstructionClass::Branch) <= 1
        && !has_callee_code
}
