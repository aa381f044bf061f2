//! A launch, whether from a flag, the configuration, source or a trace.

use std::sync::Arc;

use super::{AccessCosts, ThreadFault};
use crate::source::Location;

/// The library through which a script launches a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frontend {
    Numba,
    CuPy,
    PyCuda,
    CudaPython,
    Triton,
    Julia,
}

impl Frontend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Numba => "Numba",
            Self::CuPy => "CuPy",
            Self::PyCuda => "PyCUDA",
            Self::CudaPython => "cuda-python",
            Self::Triton => "Triton",
            Self::Julia => "CUDA.jl",
        }
    }
}

/// One size of a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// `None`: not known before the program runs.
    pub value: Option<u64>,
    /// How source computes it, such as `batch * heads`.
    pub formula: Option<Arc<str>>,
    pub set_at: Option<Location>,
    /// The call that gives it to a function which only hands it on to the launch.
    pub passed_at: Option<Location>,
}

impl Extent {
    pub fn known(value: u64) -> Self {
        Self { value: Some(value), ..Self::default() }
    }
}

/// Something that the program may have set before the launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Setting {
    /// It may have been set, to any value.
    #[default]
    Unknown,
    /// It is certain to have its default.
    Unset,
    Set(u64),
}

/// The default is a launch of which nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub grid: [Extent; 3],
    pub block: [Extent; 3],
    pub dynamic_shared: Extent,
    /// A cluster size given at the launch rather than on the kernel.
    pub cluster: Option<[Extent; 3]>,
    /// `cudaFuncAttributeMaxDynamicSharedMemorySize`.
    pub shared_opt_in: Setting,
    /// `cudaFuncAttributeNonPortableClusterSizeAllowed`.
    pub large_cluster_opt_in: Setting,
    /// `cudaSharedMemoryModeAllowOversizedSharedMemory`, which lifts the limit of the newest GPUs.
    pub allows_oversized_shared: bool,
    /// `cudaLimitStackSize`.
    pub stack_limit: Setting,
    /// How deep the kernel's recursion goes with these arguments, at least.
    pub recursion_depth: Option<u64>,
    /// `None` for a launch from flags or the configuration: findings then point at the kernel.
    pub location: Option<Location>,
    /// The run-time inputs that give these sizes, as in "when `channels` is 65". A launch with a
    /// witness is one that may happen, so its faults are warnings.
    pub witness: Option<String>,
    /// The inputs from which CUDA refuses it, where nothing bounds them.
    pub thresholds: Vec<Threshold>,
    /// `None` if that is not known.
    pub is_cooperative: Option<bool>,
    /// Where its threads wait for the whole grid.
    pub grid_barrier: Option<Location>,
    /// What went wrong when the kernel's threads were run with this launch.
    pub thread_faults: Vec<ThreadFault>,
    /// What its accesses cost in that run.
    pub access_costs: AccessCosts,
}

/// A size of a launch that has a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchSize {
    /// Along one axis.
    Grid(usize),
    Block(usize),
    /// An axis of the grid, which may not be 0.
    EmptyGrid(usize),
    Threads,
    DynamicShared,
    /// The same, where a test of the size skips the opt-in although it is needed.
    BeforeOptIn,
    /// Those of a cooperative grid, which must all be resident.
    Blocks,
}

/// The smallest inputs for which a size passes its limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Threshold {
    pub size: LaunchSize,
    pub limit: u64,
    /// By the user's names. For an empty grid, the smallest that do give a block.
    pub inputs: Vec<(Arc<str>, u64)>,
    /// The configuration says that the program gets such inputs.
    pub is_stated: bool,
}

/// The values that the configuration states for inputs, by name.
pub type InputRanges = std::collections::BTreeMap<String, std::ops::RangeInclusive<u64>>;

/// All three extents, if all are known.
pub fn known_extents(extents: &[Extent; 3]) -> Option<[u64; 3]> {
    Some([extents[0].value?, extents[1].value?, extents[2].value?])
}

impl Launch {
    /// Whether its block is known, and not only what some inputs would give.
    pub fn is_sized(&self) -> bool {
        self.threads_per_block().is_some() && self.witness.is_none()
    }

    pub fn threads_per_block(&self) -> Option<u64> {
        known_extents(&self.block).map(|block| block.into_iter().fold(1, u64::saturating_mul))
    }
}
