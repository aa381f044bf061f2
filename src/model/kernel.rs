//! The record of one kernel on one architecture, to which every reader adds its evidence.

use std::sync::Arc;

use super::{Calls, Detail, Hazards, InstructionMix, Lines, Stack, name};
use crate::figure::{Figure, Origin};
use crate::source::Location;
use crate::target::limits::MAX_THREADS_PER_BLOCK;
use crate::target::{Arch, BlockDemand, Occupancy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    Ptx,
    Cubin,
    Sass,
    Source,
    Log,
}

impl Input {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Sass => "sass",
            Self::Source => "source",
            Self::Log => "log",
        }
    }

    pub fn origin(self) -> Origin {
        match self {
            Self::Ptx => Origin::Ptx,
            Self::Cubin => Origin::Cubin,
            Self::Sass => Origin::Sass,
            Self::Source => Origin::Source,
            Self::Log => Origin::Ptxas,
        }
    }
}

/// Each figure means what it means in `ptxas -v`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    pub registers: Figure,
    /// Over the call tree.
    pub stack_bytes: Figure,
    pub spill_store_bytes: Figure,
    pub spill_load_bytes: Figure,
    /// Static, without the reserved KiB.
    pub shared_bytes: Figure,
    /// The size of the code section, padding included.
    pub sass_instructions: Figure,
    pub param_bytes: Figure,
    /// The highest named barrier used, plus one.
    pub barriers: Figure,
}

impl Resources {
    pub fn unknown(origin: Origin) -> Self {
        let unknown = Figure::unknown(origin);
        Self {
            registers: unknown,
            stack_bytes: unknown,
            spill_store_bytes: unknown,
            spill_load_bytes: unknown,
            shared_bytes: unknown,
            sass_instructions: unknown,
            param_bytes: unknown,
            barriers: unknown,
        }
    }

    /// Keeps the better evidence for each figure.
    pub fn or_better(self, other: Self) -> Self {
        Self {
            registers: self.registers.or_better(other.registers),
            stack_bytes: self.stack_bytes.or_better(other.stack_bytes),
            spill_store_bytes: self.spill_store_bytes.or_better(other.spill_store_bytes),
            spill_load_bytes: self.spill_load_bytes.or_better(other.spill_load_bytes),
            shared_bytes: self.shared_bytes.or_better(other.shared_bytes),
            sass_instructions: self.sass_instructions.or_better(other.sass_instructions),
            param_bytes: self.param_bytes.or_better(other.param_bytes),
            barriers: self.barriers.or_better(other.barriers),
        }
    }
}

/// What a kernel declares about its launches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    /// `.maxntid` or `__launch_bounds__`: only the product counts.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`: each extent counts.
    pub required_threads: Option<[u32; 3]>,
    pub min_blocks: Option<u32>,
    /// `.maxnreg`; in a cubin, the cap that ptxas worked to if it is under 255.
    pub max_registers: Option<u32>,
    /// `.reqnctapercluster` or `__cluster_dims__`.
    pub cluster: Option<[u32; 3]>,
    pub max_cluster_blocks: Option<u32>,
    /// The launch must give a cluster size.
    pub explicit_cluster: bool,
    /// `.blocksareclusters`: the launch's grid counts clusters, not blocks.
    pub grid_counts_clusters: bool,
    /// Where they are declared.
    pub location: Option<Location>,
}

pub fn volume(extents: [u32; 3]) -> u64 {
    extents.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

impl Bounds {
    /// The most threads per block that the kernel declares.
    pub fn thread_limit(&self) -> Option<u64> {
        self.required_threads.or(self.max_threads).map(volume)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Param {
    pub offset: u32,
    pub size: u32,
    /// The offsets inside it of values that the kernel uses as addresses. Known from PTX only.
    pub pointers: Vec<u32>,
}

/// What only PTX shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PtxCounts {
    /// In the kernel's own body.
    pub instructions: u64,
    /// In its body and every function that it reaches, each counted once.
    pub reachable_instructions: u64,
    /// In the kernel's own body, used or not.
    pub declared_local_bytes: u64,
}

/// What a library's cache records of a kernel's launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cached {
    pub threads: Option<u64>,
    /// Dynamic. The library opts in to as much.
    pub shared_bytes: Option<u64>,
    /// What tells it from the kernel's other tuned configurations.
    pub options: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The symbol; from source, the qualified name with its template arguments.
    pub name: Arc<str>,
    /// Its name in the definition.
    pub location: Location,
    pub image: Option<Arc<str>>,
    pub input: Input,
    /// `None` for source, or PTX without a target, when no architecture was named.
    pub arch: Option<Arch>,
    pub resources: Resources,
    pub bounds: Bounds,
    pub params: Vec<Param>,
    pub ptx: Option<PtxCounts>,
    pub uses_dynamic_shared: bool,
    /// Built with `-G`, where spills and local arrays are no news.
    pub is_debug: bool,
    /// Of its machine code, to find duplicates.
    pub code_hash: Option<u64>,
    pub cached: Option<Arc<Cached>>,
    pub mix: InstructionMix,
    pub calls: Calls,
    pub stack: Stack,
    pub hazards: Arc<Hazards>,
    /// Whether a block ran to its end, with every barrier and shared access understood. `None` if
    /// its threads were not run.
    pub are_threads_checked: Option<bool>,
    /// Kept only when a report or an editor asks for it.
    pub detail: Option<Arc<Detail>>,
    pub lines: Option<Arc<Lines>>,
}

impl Kernel {
    /// A kernel of which nothing is known yet.
    pub fn new(name: Arc<str>, location: Location, input: Input, arch: Option<Arch>) -> Self {
        Self {
            name,
            location,
            image: None,
            input,
            arch,
            resources: Resources::unknown(input.origin()),
            bounds: Bounds::default(),
            params: Vec::new(),
            ptx: None,
            uses_dynamic_shared: false,
            is_debug: false,
            code_hash: None,
            cached: None,
            mix: InstructionMix::default(),
            calls: Calls::default(),
            stack: Stack::default(),
            hazards: Arc::default(),
            are_threads_checked: None,
            detail: None,
            lines: None,
        }
    }

    pub fn short_name(&self) -> String {
        name::with_options(name::short(&self.name), self.options())
    }

    pub fn options(&self) -> Option<&str> {
        self.cached.as_ref()?.options.as_deref()
    }

    /// What a block of `threads` asks of an SM, by the best guesses; `None` without registers.
    pub fn demand(&self, threads: u64, dynamic_shared: u64) -> Option<BlockDemand> {
        Some(BlockDemand {
            threads,
            registers: self.resources.registers.guess()?,
            shared_bytes: self
                .resources
                .shared_bytes
                .guess_or_least()
                .saturating_add(dynamic_shared),
            barriers: self.resources.barriers.guess_or_least(),
        })
    }

    /// At `threads` per block; with none given, at the required size or else the best allowed.
    /// It is an estimate unless [`Self::has_exact_occupancy`].
    pub fn occupancy(&self, threads: Option<u64>, dynamic_shared: u64) -> Option<Occupancy> {
        let limits = self.arch?.limits();
        match threads.or(self.bounds.required_threads.map(volume)) {
            Some(threads) => Some(limits.occupancy(self.demand(threads, dynamic_shared)?)),
            None => {
                let largest = self.bounds.thread_limit().unwrap_or(MAX_THREADS_PER_BLOCK);
                Some(limits.best_occupancy(self.demand(largest, dynamic_shared)?))
            }
        }
    }

    pub fn has_exact_occupancy(&self) -> bool {
        self.resources.registers.is_exact() && self.resources.shared_bytes.is_exact()
    }

    /// The most threads per block that its registers and bounds allow.
    pub fn largest_block(&self) -> Figure {
        let registers = self.resources.registers;
        let declared = self.bounds.thread_limit().unwrap_or(u64::MAX).min(MAX_THREADS_PER_BLOCK);
        let Some(arch) = self.arch else {
            return Figure::new(0, Some(declared), None, registers.origin());
        };
        let allowed = |registers| arch.limits().largest_block(registers).min(declared);
        Figure::new(
            registers.at_most().map_or(0, allowed),
            Some(allowed(registers.at_least())),
            registers.guess().map(allowed),
            registers.origin(),
        )
    }
}
