//! Lays variables out, as ptxas does for shared memory and for frames.

use crate::device::code::Code;
use crate::figure::{Figure, Origin};
use crate::ptx::{Base, Module, Space, Variable};

/// Dynamic shared memory starts on a multiple of this at least.
const DYNAMIC_ALIGNMENT: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Extent {
    bytes: u64,
    align: u64,
}

impl From<&Variable<'_>> for Extent {
    fn from(variable: &Variable) -> Self {
        Self { bytes: variable.bytes, align: variable.align.max(1).into() }
    }
}

pub fn aligned(bytes: u64, align: u64) -> u64 {
    bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}

/// The end of the last of them.
pub fn laid_out(extents: impl IntoIterator<Item = Extent>) -> u64 {
    extents
        .into_iter()
        .fold(0, |end, extent| aligned(end, extent.align).saturating_add(extent.bytes))
}

#[derive(Clone, Copy, Debug)]
pub struct SharedVariable {
    extent: Extent,
    /// Where ptxas puts it: the module's first, then the callees', the kernel's, and unused ones.
    rank: (u8, u32),
}

const UNUSED: u8 = 3;

impl SharedVariable {
    pub fn of_module(variable: &Variable) -> Option<Self> {
        let is_static = variable.space == Space::Shared && variable.bytes > 0;
        is_static.then(|| Self { extent: variable.into(), rank: (0, variable.span.start) })
    }

    pub fn of_function(code: &Code) -> Vec<Self> {
        let body = code.body;
        if body.variables_in(Space::Shared).next().is_none() {
            return Vec::new();
        }
        let mut is_named = vec![false; body.variables.len()];
        for operand in body.instructions.iter().flat_map(|instruction| body.inputs(instruction)) {
            if let Base::Variable(variable) = operand.base {
                is_named[variable as usize] = true;
            }
        }
        let statics = body.variables_in(Space::Shared).filter(|(_, variable)| variable.bytes > 0);
        let ranked = statics.map(|(index, variable)| {
            let group = if is_named[index as usize] {
                1 + u8::from(code.function.is_kernel)
            } else {
                UNUSED
            };
            Self { extent: variable.into(), rank: (group, variable.span.start) }
        });
        ranked.collect()
    }
}

pub fn is_dynamic_shared(variable: &Variable) -> bool {
    variable.space == Space::Shared && variable.bytes == 0
}

/// What the static part is rounded up to, for the dynamic part that the module declares.
pub fn dynamic_alignment(module: &Module) -> u64 {
    let dynamic = module.globals.iter().filter(|variable| is_dynamic_shared(variable));
    dynamic.map(|variable| DYNAMIC_ALIGNMENT.max(variable.align.into())).max().unwrap_or(1)
}

/// `is_certain`: the kernel reaches these variables and no others.
pub fn shared_bytes(
    variables: &mut Vec<SharedVariable>,
    alignment: u64,
    is_certain: bool,
) -> Figure {
    variables.sort_unstable_by_key(|variable| variable.rank);
    variables.dedup_by_key(|variable| variable.rank);
    let extents = || variables.iter().map(|variable| variable.extent);
    let guess = aligned(laid_out(extents()), alignment);
    let sure = variables
        .iter()
        .filter(|variable| variable.rank.0 != UNUSED && (is_certain || variable.rank.0 == 2));
    let least = sure.map(|variable| variable.extent.bytes).fold(0, u64::saturating_add);
    // In any order, each variable takes no more than its size rounded up to the widest alignment.
    let widest = extents().map(|extent| extent.align).max().unwrap_or(1);
    let padded = extents().map(|extent| aligned(extent.bytes, widest)).fold(0, u64::saturating_add);
    let most = if variables.len() > 1 { aligned(padded, alignment) } else { guess };
    Figure::new(least, is_certain.then_some(most), Some(guess), Origin::Ptx)
}
