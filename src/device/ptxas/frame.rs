//! Whether a function's local variables stay in memory.
//!
//! ptxas moves them to registers only if every access, in the kernel and all that it calls, is to a
//! constant offset in the local space or into a small table. Otherwise all of them stay, used or not.

use super::memory::laid_out;
use super::unroll::{Count, CountedLoop, Unrolling};
use crate::device::code::{Code, Form};
use crate::ptx::{Base, Instruction, Op, Space, Special};
use crate::ssa::{Definition, Input, ValueId};

/// A loop with this many trips is never unrolled whole. Probe `longest_flattened` gives 3,591,
/// and a bound rests on this, so it is over twice that.
const LONG_LOOP: u32 = 8192;
/// ptxas indexes a table of up to this size with chains of selects, if about one word in so many is set.
/// Probe `selected_table`.
const MAX_SELECTED_BYTES: u64 = 372;
const WORDS_PER_SET_WORD: u64 = 5;
/// No such chain can serve an array that is larger than all of a thread's registers.
const REGISTER_FILE_BYTES: u64 = 1024;

#[derive(Clone, Copy, Debug, Default)]
pub struct Locals {
    /// With their padding.
    pub bytes: u64,
    /// Some access keeps them in memory.
    pub are_kept: bool,
    /// Of those that no compiler could move: indexed by what is known only at run time, or handed on.
    pub proven_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    #[default]
    Constant,
    /// It may be constant once loops are unrolled.
    Perhaps,
    AtRunTime,
}

/// When ptxas knows a value.
#[derive(Clone, Copy, Default)]
struct Foresight {
    known: Known,
    /// It changes from one trip of a loop to the next.
    advances: bool,
}

impl Foresight {
    fn join(self, other: Self) -> Self {
        Self { known: self.known.max(other.known), advances: self.advances || other.advances }
    }
}

impl From<Known> for Foresight {
    fn from(known: Known) -> Self {
        Self { known, advances: false }
    }
}

/// What decides whether variables that are indexed become a table in registers.
#[derive(Default)]
struct Table {
    is_indexed: bool,
    /// Of the first access.
    width: Option<u32>,
    /// Accesses differ in width, or a loop stores at a computed index.
    is_irregular: bool,
    /// Stored at constant offsets.
    filled_bytes: u64,
}

struct Accesses<'a> {
    code: &'a Code<'a>,
    form: &'a Form,
    loops: &'a [CountedLoop],
    /// By value.
    foresight: Vec<Foresight>,
    are_kept: bool,
    table: Table,
    is_proven: Vec<bool>,
}

impl Locals {
    pub fn of(code: &Code, loops: &[CountedLoop]) -> Self {
        let body = code.body;
        let bytes = laid_out(body.variables_in(Space::Local).map(|(_, variable)| variable.into()));
        let (1.., Some(form)) = (bytes, code.form()) else {
            return Self { bytes, are_kept: bytes > 0, proven_bytes: 0 };
        };
        let allocates = body.instructions.iter().any(|instruction| instruction.op() == Op::Alloca);
        let mut accesses = Accesses {
            code,
            form,
            loops,
            foresight: vec![Foresight::default(); form.ssa.values.len()],
            are_kept: code.module.is_debug || allocates,
            table: Table::default(),
            is_proven: vec![false; body.variables.len()],
        };
        // The second round sees what loops carry.
        (0..2).for_each(|_| accesses.foresee());
        for &block in &form.structure.order.blocks {
            code.blocks.instructions(block).for_each(|index| accesses.judge(index));
        }
        let Accesses { are_kept, table, is_proven, .. } = accesses;
        let proven = body.variables.iter().zip(is_proven).filter(|(_, is_proven)| *is_proven);
        let fits = bytes <= MAX_SELECTED_BYTES
            && table.filled_bytes >= bytes / WORDS_PER_SET_WORD
            && !table.is_irregular;
        Self {
            bytes,
            are_kept: are_kept || (table.is_indexed && !fits),
            proven_bytes: proven.map(|(variable, _)| variable.bytes).fold(0, u64::saturating_add),
        }
    }
}

impl Accesses<'_> {
    fn foresee(&mut self) {
        let (code, ssa) = (self.code, &self.form.ssa);
        for &block in &self.form.structure.order.blocks {
            let merged = Foresight {
                known: Known::Perhaps,
                advances: code.blocks.cfg.loops.is_header(block),
            };
            for phi in ssa.phis_of(block) {
                let inputs = phi.inputs.iter().map(|input| self.foresight[input.1.index()]);
                self.foresight[phi.value.index()] = inputs.fold(merged, Foresight::join);
            }
            for instruction in &code.body.instructions[code.blocks.instructions(block)] {
                let made = self.of_result(instruction);
                for &result in ssa
                    .results(code.body, instruction)
                    .iter()
                    .filter(|it| **it != ValueId::UNDEFINED)
                {
                    self.foresight[result.index()] = made;
                    if let Some(select) = ssa.select_after(result)
                        && let Definition::Select { old, .. } = ssa.value(select).definition
                    {
                        self.foresight[select.index()] =
                            made.join(self.foresight[old.index()]).join(Known::Perhaps.into());
                    }
                }
            }
        }
    }

    fn of_input(&self, (operand, value): Input) -> Foresight {
        match operand.base {
            // The size of a block can be declared, and its index then be known too.
            Base::Special(Special::BlockSize(_)) => Known::Perhaps.into(),
            Base::Special(_) if self.code.function.bounds.thread_limit() == Some(1) => {
                Known::Perhaps.into()
            }
            Base::Special(_) => Known::AtRunTime.into(),
            _ => self.foresight[value.index()],
        }
    }

    fn of_result(&self, instruction: &Instruction) -> Foresight {
        let (mnemonic, inputs) =
            (instruction.mnemonic, self.form.ssa.inputs(self.code.body, instruction));
        let is_local = || inputs.clone().any(|input| self.local_variable(input).is_some());
        match mnemonic.op {
            Op::Load if mnemonic.space == Space::Param && !self.code.function.is_kernel => {
                Known::Perhaps.into()
            }
            Op::Load if is_local() || matches!(mnemonic.space, Space::Const | Space::Local) => {
                Known::Perhaps.into()
            }
            Op::Load | Op::Atom | Op::Texture => Known::AtRunTime.into(),
            _ if self.cancels(instruction) => Known::Constant.into(),
            _ => {
                inputs.map(|input| self.of_input(input)).fold(Foresight::default(), Foresight::join)
            }
        }
    }

    /// `x * 0`, `x - x` and the like.
    fn cancels(&self, instruction: &Instruction) -> bool {
        let mut inputs = self.form.ssa.inputs(self.code.body, instruction);
        let (Some(a), Some(b)) = (inputs.next(), inputs.next()) else { return false };
        let constants = [a, b].map(|input| self.form.values.constant(input));
        match instruction.op() {
            Op::Mul | Op::And => constants.contains(&Some(0)),
            Op::Sub | Op::Xor => a.1 != ValueId::UNDEFINED && a.1 == b.1,
            Op::Rem => constants[1] == Some(1),
            _ => false,
        }
    }

    /// The one that it points into.
    fn local_variable(&self, input: Input) -> Option<usize> {
        let Base::Variable(variable) = self.form.values.address(input)?.variable else {
            return None;
        };
        (self.code.body.variables[variable as usize].space == Space::Local)
            .then_some(variable as usize)
    }

    fn judge(&mut self, index: usize) {
        use Op::*;
        let instruction = &self.code.body.instructions[index];
        let (inputs, space) =
            (self.form.ssa.inputs(self.code.body, instruction), instruction.mnemonic.space);
        if !matches!(instruction.op(), Load | Store | Atom | Red | Call | MatrixMove | Copy) {
            // Where an address is chosen or masked, ptxas no longer knows its offset.
            let hides = matches!(instruction.op(), Selp | And)
                && inputs.clone().any(|it| self.local_variable(it).is_some());
            self.are_kept |= hides;
            return;
        }
        let parts = inputs.clone().filter(|input| input.0.is_address);
        let pointed = parts.clone().find_map(|input| self.local_variable(input));
        let accessed = pointed.filter(|_| matches!(space, Space::Local | Space::Generic));
        match accessed {
            Some(variable) => {
                let address =
                    parts.map(|it| self.of_input(it)).fold(Foresight::default(), Foresight::join);
                self.judge_access(index, instruction, variable, address);
            }
            None => self.are_kept |= space == Space::Local,
        }
        // An address that is stored in a local variable could still be followed there.
        let leaves = accessed.is_none() && space != Space::Local;
        for input in inputs.filter(|input| !input.0.is_address) {
            if let Some(variable) = self.local_variable(input) {
                self.are_kept = true;
                self.is_proven[variable] |= leaves;
            }
        }
    }

    fn judge_access(
        &mut self,
        index: usize,
        access: &Instruction,
        variable: usize,
        address: Foresight,
    ) {
        let (mnemonic, bytes) = (access.mnemonic, self.code.body.variables[variable].bytes);
        let around = self.loop_around(index).filter(|_| address.advances);
        let is_flattened =
            around.is_some_and(|around| matches!(around.unrolling, Unrolling::Whole(_)));
        let is_constant =
            address.known == Known::Constant || (address.known == Known::Perhaps && is_flattened);
        let at_run_time =
            address.known == Known::AtRunTime || around.is_some_and(|around| self.is_long(around));
        let must_stay = self.code.module.is_debug || (at_run_time && bytes > REGISTER_FILE_BYTES);
        self.is_proven[variable] |= must_stay;
        self.are_kept |= mnemonic.space != Space::Local;

        let (table, width) = (&mut self.table, mnemonic.ty.bytes());
        table.is_indexed |= !is_constant;
        table.is_irregular |= mnemonic.lanes > 1 || *table.width.get_or_insert(width) != width;
        if mnemonic.op != Op::Load && is_constant {
            let filled = if is_flattened { bytes } else { width.into() };
            table.filled_bytes = table.filled_bytes.saturating_add(filled);
        } else if mnemonic.op != Op::Load {
            table.is_irregular |=
                self.code.blocks.cfg.loop_depth(self.code.blocks.containing(index)) > 0;
        }
    }

    fn loop_around(&self, instruction: usize) -> Option<&CountedLoop> {
        let next = self.loops.partition_point(|counted| counted.instructions.end <= instruction);
        self.loops.get(next).filter(|counted| counted.instructions.contains(&instruction))
    }

    fn is_long(&self, counted: &CountedLoop) -> bool {
        match counted.count {
            Count::Constant(trips) => trips >= LONG_LOOP,
            Count::Of(value) => self.foresight[value.index()].known == Known::AtRunTime,
            Count::Unknown => false,
        }
    }
}
