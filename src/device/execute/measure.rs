//! Runs a kernel for what its accesses cost.

use rustc_hash::FxHashMap;

use super::addresses::Targets;
use super::frame::Frame;
use super::merging::{self, Merged};
use super::outline::{Effects, Outline};
use super::plan::Detail;
use super::program::{Program, Routine};
use super::run::Run;
use super::trial::Subject;
use super::{GivenLaunch, search};
use crate::block::search::{Inputs, blocks};
use crate::block::{Access, Machine, Operation, Step, Value, WARP};
use crate::device::code::Code;
use crate::device::values::Variation;
use crate::model::{AccessCost, AccessCosts, ThreadChecks, Traffic, volume};
use crate::ptx::{Instruction, Op, Type};

/// A survey runs every block of a grid up to this size, and as many of a larger one.
const MAX_BLOCKS: u64 = 64;
const MAX_STEPS: u64 = 1 << 25;
/// So many copies of one place in the source show a loop that was unrolled.
const UNROLLED_COPIES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The accesses that the rules may warn of, from one short run.
    Costly,
    /// All of them, over the grid.
    Survey,
}

impl Measure {
    pub(super) fn whole_rounds(self) -> u64 {
        match self {
            Self::Costly => 8,
            Self::Survey => 1024,
        }
    }

    fn wants(self, traffic: &Traffic) -> bool {
        self == Self::Survey || traffic.is_far_from_ideal()
    }
}

pub fn measure(
    code: &Code,
    outline: &Outline,
    program: &Program,
    launch: &GivenLaunch,
    measure: Measure,
) -> AccessCosts {
    let (kernel, callees) = (Routine { code, outline }, |index| program.routine(index));
    let given = launch.block.or(code.function.bounds.required_threads);
    let block = match measure {
        Measure::Costly if !may_be_costly(kernel) => None,
        Measure::Costly => given.or_else(|| one_warp(kernel)),
        Measure::Survey => given.or_else(|| {
            search::likeliest_block(Subject { kernel, callees: &callees, launch, spent: 0 })
        }),
    };
    let machine = block.and_then(|block| Machine::new(block, None, ThreadChecks::default()));
    let (Some(block), Some(machine)) = (block, machine) else { return AccessCosts::default() };
    let mut run = Run::new(machine, block, launch, &callees, Detail::Addresses, Inputs::Ample);
    run.measure = Some(measure);
    // Without its arguments, nothing says which of a grid's blocks have work.
    let grid = launch.grid.filter(|_| measure == Measure::Survey && launch.arguments.is_some());
    for index in surveyed_blocks(grid.unwrap_or([1; 3])) {
        if run.spent() < MAX_STEPS {
            run.run_block(kernel, index);
        }
    }
    let mut accesses =
        run.machine.access_costs(|traffic| measure.wants(traffic), |site| run.trace(site));
    mark_unrolled(&mut accesses);
    AccessCosts { assumed_block: given.is_none().then_some(block), accesses }
}

/// Whether an access that differs between threads may be repeated.
fn may_be_costly(Routine { code, outline }: Routine) -> bool {
    let Some(form) = code.form() else { return false };
    let is_suspect = |(index, instruction): (usize, &Instruction)| {
        let varies = |(_, address)| form.values.variation(address).has(Variation::THREAD_INDEX);
        let may_repeat = || {
            !code.body.lines.is_empty()
                || code.blocks.cfg.loop_depth(code.blocks.containing(index)) > 0
        };
        outline.effects(index) != Effects::NONE
            && form.ssa.address(code.body, instruction).is_some_and(varies)
            && may_repeat()
    };
    !code.module.is_debug && (!outline.callees.is_empty() || code.instructions().any(is_suspect))
}

/// The first warp is the same in any block that extends along x alone.
fn one_warp(kernel: Routine) -> Option<[u32; 3]> {
    let axes = kernel.outline.thread_axes;
    let (usual, _) = blocks([true, false, false], &kernel.code.function.bounds);
    usual.first().copied().filter(|_| !axes[1] && !axes[2])
}

/// All of a small grid, and an even scatter over a large one, in an order in which any start is fair.
pub fn surveyed_blocks(grid: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    /// A prime above any extent, so that its multiples visit every block once.
    const STRIDE: u128 = 11_400_714_819_323_198_549;
    let (count, [x, y, _]) = (volume(grid), grid.map(u64::from));
    (0..count.min(MAX_BLOCKS)).map(move |position| {
        let index = (u128::from(position) * STRIDE % u128::from(count)) as u64;
        [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
    })
}

fn mark_unrolled(accesses: &mut [AccessCost]) {
    let place =
        |access: &AccessCost| Some((access.trace.site.location.origin.clone()?, access.kind));
    let mut copies = FxHashMap::<_, usize>::default();
    for place in accesses.iter().filter_map(place) {
        *copies.entry(place).or_default() += 1;
    }
    for access in accesses {
        access.is_repeated |= place(access).is_some_and(|place| copies[&place] >= UNROLLED_COPIES);
    }
}

impl<'r> Run<'r> {
    fn request(&mut self, targets: &Targets, operation: Operation) {
        for (step, access) in targets.iter().filter(|_| self.measure.is_some()) {
            self.machine.request(step, access, operation);
        }
    }

    /// A load, a store or an atomic.
    pub fn request_own(&mut self, frame: &Frame<'r>, targets: &Targets, instruction: &Instruction) {
        let Some((Step { site, .. }, _)) = targets.first().filter(|_| self.measure.is_some())
        else {
            return;
        };
        // The lanes of an increment whose result is unused are counted and added at once.
        let is_count = || {
            let is_one = |input| frame.form.values.constant(input) == Some(1);
            instruction.has("add")
                && instruction.mnemonic.ty.bytes() == 4
                && frame.inputs(instruction).last().is_some_and(is_one)
                && !frame.results(instruction).iter().any(|&old| frame.plan.is_read(old))
        };
        let operation = match instruction.op() {
            Op::Load => Operation::Load,
            Op::Atom | Op::Red if !is_count() => Operation::Atomic,
            _ => Operation::Store,
        };
        let find = || merging::merged(frame.routine, frame.instruction_at(*site));
        let Some(Merged { skew, bytes }) = *self.merged.entry(*site).or_insert_with(find) else {
            return self.request(targets, operation);
        };
        for (step, access) in targets {
            let whole = Access::new(access.region, access.offset.minus(&skew.into()), bytes);
            self.machine.request(step, &whole, operation);
        }
    }

    /// The rows of a matrix, of which each of the first lanes names one.
    pub fn request_matrix(
        &mut self,
        step: &Step,
        rows: &Targets,
        instruction: &Instruction,
        writes: bool,
    ) {
        /// A fragment gives two elements of each of eight rows to each of four lanes.
        const LANES_PER_ROW: usize = 4;
        const MATRIX_ROW_BYTES: u32 = 16;
        let operation = if writes { Operation::Store } else { Operation::MatrixLoad };
        if instruction.opcode() != "wmma" {
            return self.request(rows, operation);
        }
        let ([(row_step, access)], Some(_)) = (rows.as_slice(), self.measure) else { return };
        let ty = instruction.mnemonic.ty;
        let is_operand = instruction.has("a") || instruction.has("b");
        if is_operand && self.machine.describe(access.region).memory.is_shared() {
            // It becomes `ldmatrix`.
            let part = Access { bytes: MATRIX_ROW_BYTES, ..access.clone() };
            return self.machine.request(row_step, &part, operation);
        }
        let is_by_rows = instruction.has("col") == instruction.has("b");
        if is_by_rows && access.offset.is_known() && matches!(ty, Type::Half | Type::F32) {
            let bytes = 2 * ty.bytes();
            let offset = Value::from_fn(self.machine.threads(), |thread| {
                let (first, lane) = (thread / WARP * WARP, thread % WARP);
                let within = (lane % LANES_PER_ROW) as i64 * i64::from(bytes);
                access.offset.identity_of(first + lane / LANES_PER_ROW).wrapping_add(within)
            });
            let operation = if writes { Operation::Store } else { Operation::Load };
            self.machine.request(step, &Access::new(access.region, offset, bytes), operation);
        }
    }
}
