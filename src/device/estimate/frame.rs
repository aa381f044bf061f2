//! Whether a function's local variables stay in memory.
//!
//! ptxas moves them to registers only if every access, in the kernel and all that it calls, is to a
//! constant offset in the local space or into a small table. Otherwise all of them stay, used or not.

use super::loops::{Count, CountedLoop, Unrolling};
use super::memory::laid_out;
use crate::device::code::Code;
use crate::ptx::{Base, Instruction, Op, Operand, RegisterId, Space, Special};

/// A loop with this many trips is never unrolled whole.
const LONG_LOOP: u32 = 8192;
/// ptxas indexes a table of up to this size with chains of selects.
const MAX_SELECTED_BYTES: u64 = 256;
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

#[derive(Clone, Copy, Default)]
struct Fact {
    /// The variable that it points into.
    variable: Option<u32>,
    known: Known,
    /// It changes from one trip of a loop to the next.
    advances: bool,
    /// Its register is also used for something else, so nothing can be proven from it.
    is_doubtful: bool,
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

struct Tracker<'a> {
    code: &'a Code<'a>,
    loops: &'a [CountedLoop],
    /// By register: over all its writes, and of its last write with the block that holds it.
    facts: Vec<Option<Fact>>,
    latest: Vec<Option<(u32, Fact)>>,
    /// By register: whether it is written, and by which instruction if by only one.
    definitions: Vec<Option<Option<usize>>>,
    block: u32,
    are_kept: bool,
    table: Table,
    is_proven: Vec<bool>,
}

impl Locals {
    pub fn of(code: &Code, loops: &[CountedLoop]) -> Self {
        let body = code.body;
        let bytes = laid_out(body.variables_in(Space::Local).map(|(_, variable)| variable.into()));
        if bytes == 0 {
            return Self::default();
        }
        let allocates = body.instructions.iter().any(|instruction| instruction.op() == Op::Alloca);
        let mut definitions = vec![None; body.registers.len()];
        for (index, instruction) in code.instructions() {
            for register in body.writes(instruction) {
                let known: &mut Option<_> = &mut definitions[register as usize];
                *known = Some(known.is_none().then_some(index));
            }
        }
        let mut tracker = Tracker {
            definitions,
            code,
            loops,
            facts: vec![None; body.registers.len()],
            latest: vec![None; body.registers.len()],
            block: 0,
            are_kept: code.module.is_debug || allocates,
            table: Table::default(),
            is_proven: vec![false; body.variables.len()],
        };
        // The second round sees what loops carry.
        tracker.walk(false);
        tracker.walk(true);
        let Tracker { are_kept, table, is_proven, .. } = tracker;
        let proven = body.variables.iter().zip(is_proven).filter(|(_, is_proven)| *is_proven);
        let fits =
            bytes <= MAX_SELECTED_BYTES && table.filled_bytes >= bytes / 2 && !table.is_irregular;
        Self {
            bytes,
            are_kept: are_kept || (table.is_indexed && !fits),
            proven_bytes: proven.map(|(variable, _)| variable.bytes).fold(0, u64::saturating_add),
        }
    }
}

impl Tracker<'_> {
    fn walk(&mut self, judges: bool) {
        let code = self.code;
        self.latest.fill(None);
        for (block, instructions) in
            code.blocks.all().filter(|(block, _)| code.blocks.cfg.is_reachable(*block))
        {
            self.block = block;
            for (index, instruction) in
                instructions.clone().zip(&code.body.instructions[instructions])
            {
                if judges {
                    self.judge(index, instruction);
                }
                self.follow(instruction);
            }
        }
    }

    /// The instruction that writes `register`, if only one does.
    fn definition(&self, register: RegisterId) -> Option<usize> {
        self.definitions[register as usize].flatten()
    }

    fn of_register(&self, register: RegisterId) -> Fact {
        let in_block = self.latest[register as usize].filter(|(block, _)| *block == self.block);
        in_block.map(|(_, fact)| fact).or(self.facts[register as usize]).unwrap_or_default()
    }
    fn fact(&self, operand: &Operand) -> Fact {
        match operand.base {
            Base::Register(register) => self.of_register(register),
            Base::Variable(variable)
                if self.code.body.variables[variable as usize].space == Space::Local =>
            {
                Fact { variable: Some(variable), ..Fact::default() }
            }
            // The size of a block can be declared, and its index then be known too.
            Base::Special(_) if self.code.function.bounds.thread_limit() == Some(1) => {
                Fact { known: Known::Perhaps, ..Fact::default() }
            }
            Base::Special(Special::BlockSize(_)) => {
                Fact { known: Known::Perhaps, ..Fact::default() }
            }
            Base::Special(_) => Fact { known: Known::AtRunTime, ..Fact::default() },
            _ => Fact::default(),
        }
    }

    fn follow(&mut self, instruction: &Instruction) {
        let (body, mnemonic) = (self.code.body, instruction.mnemonic);
        let inputs = body.inputs(instruction);
        let joined = inputs.iter().map(|input| self.fact(input)).fold(Fact::default(), join);
        let unknown = |known| Fact { known, ..Fact::default() };
        let fact = match mnemonic.op {
            Op::Load if mnemonic.space == Space::Param && !self.code.function.is_kernel => {
                unknown(Known::Perhaps)
            }
            Op::Load if joined.variable.is_some() || mnemonic.space == Space::Const => {
                unknown(Known::Perhaps)
            }
            Op::Load | Op::Atom | Op::Texture => unknown(Known::AtRunTime),
            _ if self.cancels(instruction.op(), inputs) => unknown(Known::Constant),
            Op::Mov | Op::Cvt | Op::Cvta | Op::Add | Op::Or | Op::Mad | Op::Selp => joined,
            Op::Sub if inputs.last().is_some_and(|last| self.fact(last).variable.is_none()) => {
                joined
            }
            _ => Fact { variable: None, ..joined },
        };
        for register in body.writes(instruction) {
            let is_rewritten = self.definition(register).is_none();
            let of_all = &mut self.facts[register as usize];
            let merged = match *of_all {
                Some(earlier) if is_rewritten => Fact {
                    variable: earlier.variable.or(fact.variable),
                    known: earlier.known.max(fact.known).max(Known::Perhaps),
                    advances: earlier.advances
                        || fact.advances
                        || matches!(mnemonic.op, Op::Add | Op::Sub),
                    is_doubtful: earlier.is_doubtful
                        || fact.is_doubtful
                        || earlier.variable != fact.variable,
                },
                _ => fact,
            };
            *of_all = Some(merged);
            let latest = if instruction.guard.is_some() { merged } else { fact };
            self.latest[register as usize] = Some((self.block, latest));
        }
    }

    /// `x * 0`, `x - x` and the like.
    fn cancels(&self, op: Op, inputs: &[Operand]) -> bool {
        let is_zero =
            |input: &Operand| match input.register().and_then(|register| self.definition(register))
            {
                Some(index) => {
                    let definition = &self.code.body.instructions[index];
                    definition.op() == Op::Mov
                        && self
                            .code
                            .body
                            .inputs(definition)
                            .iter()
                            .all(|from| from.integer() == Some(0))
                }
                None => input.integer() == Some(0),
            };
        match (op, inputs) {
            (Op::Mul | Op::And, _) => inputs.iter().any(is_zero),
            (Op::Sub | Op::Xor, [a, b]) => a.register().is_some() && a.base == b.base,
            (Op::Rem, [_, by]) => by.integer() == Some(1),
            _ => false,
        }
    }

    fn judge(&mut self, index: usize, instruction: &Instruction) {
        use Op::*;
        if !matches!(instruction.op(), Load | Store | Atom | Red | Call | MatrixMove | Copy) {
            return;
        }
        let (inputs, space) = (self.code.body.inputs(instruction), instruction.mnemonic.space);
        let parts = inputs.iter().filter(|input| input.is_address).map(|input| self.fact(input));
        let address = parts.fold(Fact::default(), join);
        let accessed = address.variable.filter(|_| matches!(space, Space::Local | Space::Generic));
        if let Some(variable) = accessed {
            self.judge_access(index, instruction, variable as usize, address);
        }
        // An address that is stored in a local variable could still be followed there.
        let leaves = accessed.is_none() && space != Space::Local;
        for input in inputs.iter().filter(|input| !input.is_address) {
            if let Fact { variable: Some(variable), is_doubtful, .. } = self.fact(input) {
                self.are_kept = true;
                self.is_proven[variable as usize] |= leaves && !is_doubtful;
            }
        }
    }

    fn judge_access(&mut self, index: usize, access: &Instruction, variable: usize, address: Fact) {
        let (mnemonic, bytes) = (access.mnemonic, self.code.body.variables[variable].bytes);
        let around = self.loop_around(index).filter(|_| address.advances);
        let is_flattened =
            around.is_some_and(|around| matches!(around.unrolling, Unrolling::Whole(_)));
        let is_constant =
            address.known == Known::Constant || (address.known == Known::Perhaps && is_flattened);
        let at_run_time =
            address.known == Known::AtRunTime || around.is_some_and(|around| self.is_long(around));
        let must_stay = self.code.module.is_debug || (at_run_time && bytes > REGISTER_FILE_BYTES);
        self.is_proven[variable] |= must_stay && !address.is_doubtful;
        self.are_kept |= mnemonic.space != Space::Local;

        let (table, width) = (&mut self.table, mnemonic.ty.bytes());
        table.is_indexed |= !is_constant;
        table.is_irregular |= mnemonic.lanes > 1 || *table.width.get_or_insert(width) != width;
        if mnemonic.op != Op::Load && is_constant {
            let filled = if is_flattened { bytes } else { width.into() };
            table.filled_bytes = table.filled_bytes.saturating_add(filled);
        } else if mnemonic.op != Op::Load {
            table.is_irregular |= self.code.blocks.cfg.loop_depth(self.block) > 0;
        }
    }

    fn loop_around(&self, instruction: usize) -> Option<&CountedLoop> {
        let next = self.loops.partition_point(|counted| counted.instructions.end <= instruction);
        self.loops.get(next).filter(|counted| counted.instructions.contains(&instruction))
    }

    fn is_long(&self, counted: &CountedLoop) -> bool {
        match counted.count {
            Count::Constant(trips) => trips >= LONG_LOOP,
            Count::Of(register) => self.of_register(register).known == Known::AtRunTime,
            Count::Unknown => false,
        }
    }
}

fn join(a: Fact, b: Fact) -> Fact {
    Fact {
        variable: a.variable.or(b.variable),
        known: a.known.max(b.known),
        advances: a.advances || b.advances,
        is_doubtful: a.is_doubtful || b.is_doubtful,
    }
}
