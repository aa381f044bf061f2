//! Whether a function's local variables stay in memory.
//!
//! ptxas moves them to registers only if every access, in the kernel and all that it calls, is to a
//! constant offset in the local space or into a small table. Otherwise all of them stay, used or not.

use super::loops::{Count, CountedLoop, Unrolling};
use super::memory::laid_out;
use crate::device::code::Code;
use crate::ptx::{Base, Instruction, Op, Operand, Space};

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
}

struct Tracker<'a> {
    code: &'a Code<'a>,
    loops: &'a [CountedLoop],
    facts: Vec<Fact>,
    are_kept: bool,
    is_indexed: bool,
    /// Stored at constant offsets.
    filled_bytes: u64,
    is_proven: Vec<bool>,
}

impl Locals {
    pub fn of(code: &Code, loops: &[CountedLoop]) -> Self {
        let body = code.body;
        let allocates =
            || body.instructions.iter().any(|instruction| instruction.op() == Op::Alloca);
        let bytes = laid_out(body.variables_in(Space::Local).map(|(_, variable)| variable.into()));
        if bytes == 0 {
            return Self::default();
        }
        let mut tracker = Tracker {
            code,
            loops,
            facts: vec![Fact::default(); body.registers.len()],
            are_kept: code.module.is_debug || allocates(),
            is_indexed: false,
            filled_bytes: 0,
            is_proven: vec![false; body.variables.len()],
        };
        // The second round sees what loops carry.
        for round in 0..2 {
            for (_, instructions) in
                code.blocks.all().filter(|(block, _)| code.blocks.cfg.is_reachable(*block))
            {
                for index in instructions {
                    if round > 0 {
                        tracker.judge(index, &body.instructions[index]);
                    }
                    tracker.follow(&body.instructions[index]);
                }
            }
        }
        let proven =
            body.variables.iter().zip(tracker.is_proven).filter(|(_, is_proven)| *is_proven);
        let proven_bytes = proven.map(|(variable, _)| variable.bytes).fold(0, u64::saturating_add);
        let is_table = bytes <= MAX_SELECTED_BYTES && tracker.filled_bytes >= bytes / 2;
        Self {
            bytes,
            are_kept: tracker.are_kept || (tracker.is_indexed && !is_table),
            proven_bytes,
        }
    }
}

impl Tracker<'_> {
    fn fact(&self, operand: &Operand) -> Fact {
        match operand.base {
            Base::Register(register) => self.facts[register as usize],
            Base::Variable(variable)
                if self.code.body.variables[variable as usize].space == Space::Local =>
            {
                Fact { variable: Some(variable), ..Fact::default() }
            }
            // The size of a block can be declared, and its index then be known too.
            Base::Special(_) if self.code.function.bounds.thread_limit() == Some(1) => {
                Fact { known: Known::Perhaps, ..Fact::default() }
            }
            Base::Special(crate::ptx::Special::BlockSize(_)) => {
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
            let is_rewritten = self.code.definition(register).is_none();
            let known = &mut self.facts[register as usize];
            let advances = matches!(mnemonic.op, Op::Add | Op::Sub)
                && inputs.iter().any(|input| input.register() == Some(register));
            *known = if is_rewritten {
                join(join(*known, fact), Fact { advances, ..unknown(Known::Perhaps) })
            } else {
                fact
            };
        }
    }

    /// `x * 0`, `x - x` and the like.
    fn cancels(&self, op: Op, inputs: &[Operand]) -> bool {
        let is_zero = |input: &Operand| match input
            .register()
            .and_then(|register| self.code.definition(register))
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
        if !matches!(
            instruction.op(),
            Op::Load | Op::Store | Op::Atom | Op::Red | Op::Call | Op::MatrixMove | Op::Copy
        ) {
            return;
        }
        let inputs = self.code.body.inputs(instruction);
        let address = inputs
            .iter()
            .filter(|input| input.is_address)
            .map(|input| self.fact(input))
            .fold(Fact::default(), join);
        if let Some(variable) = address.variable {
            let around = self.loop_around(index);
            let is_flattened =
                around.is_some_and(|around| matches!(around.unrolling, Unrolling::Whole(_)));
            let is_long = around.is_some_and(|around| self.is_long(around));
            let is_constant = address.known == Known::Constant
                || (address.known == Known::Perhaps && address.advances && is_flattened);
            let bytes = self.code.body.variables[variable as usize].bytes;
            let is_store = instruction.op() != Op::Load;
            let in_loop =
                || self.code.blocks.cfg.loop_depth(self.code.blocks.containing(index)) > 0;
            self.are_kept |= instruction.mnemonic.space != Space::Local
                || (!is_constant && is_store && in_loop());
            self.is_indexed |= !is_constant;
            if is_constant && is_store {
                let copies = if address.advances { bytes } else { 1 };
                self.filled_bytes = self.filled_bytes.saturating_add(
                    copies.saturating_mul(
                        (instruction.mnemonic.ty.bytes() * u32::from(instruction.mnemonic.lanes))
                            .into(),
                    ),
                );
            }
            let is_indexed = address.known == Known::AtRunTime || (address.advances && is_long);
            self.is_proven[variable as usize] |=
                self.code.module.is_debug || (is_indexed && bytes > REGISTER_FILE_BYTES);
        }
        // An address that is stored in a local variable could still be followed there.
        let leaves = address.variable.is_none() && instruction.mnemonic.space != Space::Local;
        for input in inputs.iter().filter(|input| !input.is_address) {
            if let Some(variable) = self.fact(input).variable {
                self.are_kept = true;
                self.is_proven[variable as usize] |= leaves;
            }
        }
    }

    fn loop_around(&self, instruction: usize) -> Option<&CountedLoop> {
        let next = self.loops.partition_point(|counted| counted.instructions.end <= instruction);
        self.loops.get(next).filter(|counted| counted.instructions.contains(&instruction))
    }

    fn is_long(&self, counted: &CountedLoop) -> bool {
        match counted.count {
            Count::Constant(trips) => trips >= LONG_LOOP,
            Count::Of(register) => self.facts[register as usize].known == Known::AtRunTime,
            Count::Unknown => false,
        }
    }
}

fn join(a: Fact, b: Fact) -> Fact {
    Fact {
        variable: a.variable.or(b.variable),
        known: a.known.max(b.known),
        advances: a.advances || b.advances,
    }
}
