//! From machine code to kernel records.

mod blocks;
mod calls;
mod features;
mod lines;
mod registers;
mod routines;
mod spills;

use std::sync::Arc;

use self::blocks::Blocks;
use self::calls::Reach;
use self::routines::Routines;
use crate::figure::{Figure, Origin};
use crate::model::{Bounds, Hazards, Input, InstructionClass, Kernel, LineScope, Resources};
use crate::sass::decode::Encoding;
use crate::sass::{Function, Module, Stack};
use crate::target::limits::MAX_REGISTERS_PER_THREAD;
use crate::text::KIB;

/// With `detail`, each kernel keeps its control-flow graph.
pub fn kernels(module: &Module, detail: bool, scope: LineScope) -> Vec<Kernel> {
    let routines = Routines::new(module);
    let reaches = calls::summarise(module, &routines);
    // Most kernels have nothing to say here, and a library has tens of thousands.
    let no_hazards = Arc::<Hazards>::default();
    let encoding = Encoding::of(module.arch);
    let functions = module.functions.iter().enumerate().filter(|(_, function)| function.is_kernel);
    let kernel = |(index, function): (usize, &Function)| {
        let own = routines.of(index);
        let reach = &reaches[own.start];
        let own = &routines.all[own];
        let mut params = function.params.clone();
        params.sort_unstable_by_key(|param| param.offset);
        let has_bounds = function.bounds != Bounds::default();
        let resources =
            resources(module, function, reach, spills::bytes(function, &own[0], module));
        let mut hazards = spills::hazards(function, own, encoding);
        features::add(function, &own[0], &mut hazards);
        Kernel {
            resources,
            uses_dynamic_shared: uses_dynamic_shared(function, resources.shared_bytes),
            lines: lines::of(module, function, own, &resources, scope).map(Arc::new),
            bounds: Bounds {
                location: has_bounds.then(|| function.location.clone()),
                ..function.bounds.clone()
            },
            params,
            is_debug: module.is_debug,
            mix: function.body.as_ref().map(|body| body.mix).unwrap_or_default(),
            calls: reach.calls.clone(),
            stack: reach.stack.clone(),
            hazards: hazards.map_or(no_hazards.clone(), Arc::new),
            detail: (detail && function.body.is_some())
                .then(|| Arc::new(Blocks::new(function, &own[0], encoding).detail())),
            code_hash: function.code_hash,
            ..Kernel::new(
                function.name.clone(),
                function.location.clone(),
                module.input,
                module.arch,
            )
        }
    };
    functions.map(kernel).collect()
}

fn resources(
    module: &Module,
    function: &Function,
    reach: &Reach,
    spills: [Figure; 2],
) -> Resources {
    let origin = module.input.origin();
    let shown =
        |value: Option<u64>| value.map_or(Figure::unknown(origin), |v| Figure::exact(v, origin));
    // The linker gives a kernel the most that any of its callees needs.
    let may_grow = module.is_relocatable && (reach.leaves_section || reach.calls.indirect);
    let until_linked = |figure: Figure, most| match may_grow {
        true => Figure::new(figure.at_least(), most, figure.guess(), origin),
        false => figure,
    };
    Resources {
        registers: until_linked(function.registers, Some(MAX_REGISTERS_PER_THREAD)),
        stack_bytes: stack_bytes(module, function, reach, origin),
        spill_store_bytes: spills[0],
        spill_load_bytes: spills[1],
        shared_bytes: until_linked(shared_bytes(module, function, origin), None),
        sass_instructions: shown(function.instructions),
        param_bytes: shown(function.param_bytes.map(u64::from)),
        barriers: until_linked(shown(function.barriers.map(u64::from)), None),
    }
}

/// Under recursion or `alloca` the compiler records a figure that leaves those frames out.
fn stack_bytes(module: &Module, function: &Function, reach: &Reach, origin: Origin) -> Figure {
    let grows = reach.calls.recursion.is_some() || reach.stack.alloca.is_some();
    let is_all_in_view =
        function.body.is_some() && reach.calls.unseen.is_empty() && !reach.calls.indirect;
    // For relocatable code, which a listing does not mark, cuobjdump prints 0.
    let is_contradicted = module.input == Input::Sass
        && function.stack == Stack::Bytes(0)
        && !grows
        && reach.stack_bytes > 0;
    match function.stack {
        Stack::Bytes(bytes) if !module.is_relocatable && !is_contradicted => {
            let bytes = u64::from(bytes);
            Figure::new(
                bytes,
                (!grows && function.body.is_some()).then_some(bytes),
                Some(bytes),
                origin,
            )
        }
        Stack::Unbounded => Figure::no_less_than(reach.stack_bytes, origin),
        _ if is_all_in_view && !grows => Figure::exact(reach.stack_bytes, origin),
        _ => Figure::no_less_than(reach.stack_bytes, origin),
    }
}

/// A cubin does not record it, so it shows only where the code reaches past the static arrays.
fn uses_dynamic_shared(function: &Function, static_bytes: Figure) -> bool {
    /// Dynamic shared memory starts at a multiple of this, to which the static size is rounded up.
    const ALIGNMENT: u64 = 16;
    let (Some(body), Some(bytes)) = (&function.body, static_bytes.at_most()) else { return false };
    body.mix.of(InstructionClass::SharedMemory) > 0
        && (bytes == 0 || function.shared_alignment >= ALIGNMENT)
        && bytes.is_multiple_of(ALIGNMENT)
        && u64::from(body.highest_shared_offset) >= bytes
}

/// From sm_90 on, a linked cubin's shared section includes the reserved KiB.
fn shared_bytes(module: &Module, function: &Function, origin: Origin) -> Figure {
    let Some(bytes) = function.shared_section_bytes else { return Figure::unknown(origin) };
    let without_reserve = bytes.checked_sub(KIB).unwrap_or(bytes);
    match module.arch {
        None => Figure::new(without_reserve, Some(bytes), Some(bytes), origin),
        Some(arch) if arch.number >= 90 && !module.is_relocatable => {
            Figure::exact(without_reserve, origin)
        }
        Some(_) => Figure::exact(bytes, origin),
    }
}
