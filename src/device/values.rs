//! What holds for each value on every run: whether it is a constant, which threads can disagree on
//! it, and which variable it points into.
//!
//! Values are visited in an order in which definitions come first, and again when a loop or a branch
//! changes what they depend on. Each fact only ever grows, and can do so a fixed number of times.
//!
//! - A *constant* is a literal, or a copy of one.
//! - *Variation* is the union over the operands. A phi also varies where the sides of a varying
//!   branch meet. It may say that a value varies when it does not, as in `(n + tid) - tid`.
//! - An *address* follows copies and sums. Of two variables that a phi chooses between, it keeps one;
//!   of the parameters that it may come from, all.

use std::ops::BitOr;

use super::parsed::Parsed;
use super::structure::Structure;
use crate::ptx::{Base, Instruction, Op, Space, Special};
use crate::ssa::{Definition, Input, Ssa, User, Uses, ValueId};

/// The ways in which a value can differ within a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variation(u8);

impl Variation {
    /// It is computed from the thread's index, or from the block's.
    pub const THREAD_INDEX: Self = Self(1);
    pub const BLOCK_INDEX: Self = Self(1 << 1);
    /// Threads can differ in it for another reason, such as what they load.
    const THREAD_DATA: Self = Self(1 << 2);
    /// The same, for a reason that is too unsure for a finding: an atomic, or an unknown instruction.
    const THREAD_GUESS: Self = Self(1 << 6);
    pub const PLAINLY_THREADS: Self = Self(Self::THREAD_INDEX.0 | Self::THREAD_DATA.0);
    pub const THREADS: Self = Self(Self::PLAINLY_THREADS.0 | Self::THREAD_GUESS.0);
    const BLOCKS: Self = Self(0b111 << 3);
    const ANY_DATA: Self = Self(Self::THREAD_DATA.0 | Self::BLOCKS.0);

    /// Blocks that are neighbours along an axis can differ in it.
    pub const fn along(axis: u8) -> Self {
        Self(1 << (3 + axis))
    }

    pub fn has(self, any_of: Self) -> bool {
        self.0 & any_of.0 != 0
    }

    /// Of what is loaded from an address that varies like this.
    fn loaded(self) -> Self {
        let threads = if self.has(Self::PLAINLY_THREADS) { Self::THREAD_DATA } else { Self(0) };
        Self(self.0 & (Self::BLOCKS.0 | Self::THREAD_GUESS.0)) | threads
    }
}

impl BitOr for Variation {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A place inside a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// One of the body's or of the module's.
    pub variable: Base,
    /// Where the array starts. LLVM merges a function's local arrays into one variable.
    pub start: Option<i64>,
    pub offset: i64,
    /// The value that moves it at run time.
    pub index: Option<ValueId>,
}

/// The pointer parameters that an address may come from, a bit for each. Several may share a bit.
pub type Buffers = u32;

/// Any pointer that is loaded from memory.
const LOADED_POINTER: Buffers = 1 << 31;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Fact {
    constant: Option<i64>,
    variation: Variation,
    address: Option<Address>,
    buffers: Buffers,
}

pub struct Values {
    facts: Vec<Fact>,
    /// For each block, whether it stands under a branch on which threads can plainly disagree, and
    /// that has work on both its sides.
    pub is_parted: Vec<bool>,
}

impl Values {
    pub fn of(code: &Parsed, ssa: &Ssa, structure: &Structure) -> Self {
        let facts = vec![Fact::default(); ssa.values.len()];
        let is_parted = vec![false; code.blocks.cfg.block_count() as usize];
        let mut solver = Solver {
            code,
            ssa,
            structure,
            values: Self { facts, is_parted: is_parted.clone() },
            is_parting: is_parted,
            changed: Vec::new(),
            is_first_pass: true,
            has_generic_pointers: code.has_generic_pointers(),
        };
        solver.solve();
        solver.values
    }

    pub fn constant(&self, (operand, value): Input) -> Option<i64> {
        operand.integer().or(self.constant_of(value))
    }

    pub fn constant_of(&self, value: ValueId) -> Option<i64> {
        self.facts[value.index()].constant
    }

    pub fn variation(&self, value: ValueId) -> Variation {
        self.facts[value.index()].variation
    }

    pub fn address(&self, (operand, value): Input) -> Option<Address> {
        match operand.base {
            variable @ (Base::Variable(_) | Base::Global(_)) => {
                Some(Address { variable, start: None, offset: operand.number, index: None })
            }
            _ => self.facts[value.index()].address,
        }
    }

    pub fn buffers(&self, value: ValueId) -> Buffers {
        self.facts[value.index()].buffers
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.facts.iter().filter_map(|fact| fact.address)
    }
}

struct Solver<'a> {
    code: &'a Parsed<'a>,
    ssa: &'a Ssa,
    structure: &'a Structure,
    values: Values,
    /// For each block, whether threads that have parted may leave it.
    is_parting: Vec<bool>,
    /// Values whose users have to be visited again.
    changed: Vec<ValueId>,
    is_first_pass: bool,
    has_generic_pointers: bool,
}

impl Solver<'_> {
    fn solve(&mut self) {
        let (code, ssa) = (self.code, self.ssa);
        for &(_, parameter) in &ssa.parameters {
            self.grow(parameter, Fact { variation: Variation::ANY_DATA, ..Fact::default() });
        }
        for &block in &self.structure.order.blocks {
            ssa.phis_of(block).iter().for_each(|phi| self.visit_merge(phi.value));
            code.blocks.instructions(block).for_each(|index| self.visit(index));
        }
        self.is_first_pass = false;
        ssa.phis.iter().for_each(|phi| self.visit_merge(phi.value));
        if self.changed.is_empty() {
            return;
        }
        let uses = Uses::new(ssa, code.body);
        while let Some(value) = self.changed.pop() {
            for &user in uses.of(value) {
                match user {
                    User::Instruction(index) => self.visit(index as usize),
                    User::Value(merge) => self.take_input(merge, value),
                }
            }
        }
    }

    fn grow(&mut self, value: ValueId, more: Fact) {
        let fact = &mut self.values.facts[value.index()];
        let before = *fact;
        fact.variation = fact.variation | more.variation;
        fact.buffers |= more.buffers;
        fact.address = match (fact.address, more.address) {
            (Some(old), Some(new)) if (old.variable, old.start) == (new.variable, new.start) => {
                let moves = (old.offset != new.offset).then_some(value);
                Some(Address { index: old.index.or(new.index).or(moves), ..old })
            }
            (old, new) => old.or(new),
        };
        if self.is_first_pass {
            fact.constant = more.constant;
        } else if *fact != before {
            self.changed.push(value);
        }
    }

    fn take_input(&mut self, merge: ValueId, input: ValueId) {
        self.grow(merge, Fact { constant: None, ..self.values.facts[input.index()] });
    }

    fn visit_merge(&mut self, merge: ValueId) {
        let ssa = self.ssa;
        match ssa.value(merge).definition {
            Definition::Phi(phi) => {
                ssa.phis[phi as usize]
                    .inputs
                    .iter()
                    .for_each(|input| self.take_input(merge, input.1));
            }
            Definition::Select { instruction, new, old } => {
                let guard = ssa.guard(instruction as usize);
                [old, new, guard].into_iter().for_each(|input| self.take_input(merge, input));
            }
            _ => {}
        }
    }

    fn visit(&mut self, index: usize) {
        let (ssa, body) = (self.ssa, self.code.body);
        let instruction = &body.instructions[index];
        let results = ssa.results(body, instruction);
        if matches!(instruction.op(), Op::Branch | Op::BranchTable | Op::Ret | Op::Exit) {
            let variation = self.variation(instruction) | self.values.variation(ssa.guard(index));
            if variation.has(Variation::PLAINLY_THREADS) {
                self.part(self.code.blocks.containing(index));
            }
        } else if !results.is_empty() {
            let fact = self.fact(instruction);
            for &result in results.iter().filter(|&&result| result != ValueId::UNDEFINED) {
                self.grow(result, fact);
                if let Some(select) = ssa.select_after(result) {
                    self.visit_merge(select);
                }
            }
        }
    }

    fn part(&mut self, block: u32) {
        let (cfg, structure) = (&self.code.blocks.cfg, self.structure);
        // Threads that leave a kernel with nothing left to do meet nobody.
        let matters = |&side: &u32| match self.code.function.is_kernel {
            true => structure.has_work_ahead(side),
            false => !structure.is_doomed(side),
        };
        if !cfg.is_reachable(block) || cfg.successors(block).filter(matters).nth(1).is_none() {
            return;
        }
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.is_parting[block as usize], true) {
                continue;
            }
            for &dependent in &structure.dependents[block as usize] {
                self.values.is_parted[dependent as usize] = true;
                pending.push(dependent);
            }
            for phi in cfg.successors(block).flat_map(|join| self.ssa.phis_of(join)) {
                if !self.values.variation(phi.value).has(Variation::THREAD_DATA) {
                    self.grow(
                        phi.value,
                        Fact { variation: Variation::THREAD_DATA, ..Fact::default() },
                    );
                    self.changed.push(phi.value);
                }
            }
        }
    }

    /// The union over an instruction's inputs.
    fn variation(&self, instruction: &Instruction) -> Variation {
        let required = self.code.function.bounds.required_threads;
        let of_input = |(operand, value): Input| match operand.base {
            Base::Special(Special::ThreadIndex(axis)) => match required {
                Some(block) if block[usize::from(axis)] == 1 => Variation::default(),
                _ => Variation::THREAD_INDEX,
            },
            Base::Special(Special::Lane | Special::Warp | Special::LaneMask(_)) => {
                Variation::THREAD_INDEX
            }
            Base::Special(Special::BlockIndex(axis)) => {
                Variation::BLOCK_INDEX | Variation::along(axis)
            }
            _ => self.values.variation(value),
        };
        self.ssa
            .inputs(self.code.body, instruction)
            .map(of_input)
            .fold(Variation::default(), BitOr::bitor)
    }

    fn fact(&self, instruction: &Instruction) -> Fact {
        let (mnemonic, operands) = (instruction.mnemonic, self.variation(instruction));
        let mut inputs = self.ssa.inputs(self.code.body, instruction);
        let inputs = [inputs.next(), inputs.next(), inputs.next()];
        let is_own_parameter = |(operand, _): Input| match operand.base {
            Base::Variable(index) => (index as usize) < self.code.body.signature_registers.len(),
            _ => true,
        };
        let variation = match (mnemonic.op, mnemonic.space) {
            (Op::Load, Space::Param)
                if self.code.function.is_kernel && inputs[0].is_some_and(is_own_parameter) =>
            {
                operands.loaded()
            }
            (Op::Load, Space::Global | Space::Const) | (Op::Texture, _) => operands.loaded(),
            (Op::Load, Space::Shared) => operands.loaded() | Variation::BLOCKS,
            (Op::Barrier, _) => Variation::BLOCKS,
            (Op::Load, Space::Generic) if !self.has_generic_pointers => operands.loaded(),
            (Op::Load | Op::Call, _) => Variation::ANY_DATA,
            (Op::Shfl | Op::Vote, _) => operands.loaded() | Variation::THREAD_GUESS,
            (Op::Atom | Op::Other | Op::MatrixMove | Op::Mma | Op::Wgmma | Op::Tcgen05, _) => {
                Variation::THREAD_GUESS | Variation::BLOCKS
            }
            _ => operands,
        };
        let (constant, address) = match (mnemonic.op, inputs) {
            (Op::Mov, [Some(from), None, _]) => {
                (self.values.constant(from), self.values.address(from))
            }
            (Op::Cvta | Op::Cvt, [Some(from), None, _]) => (None, self.values.address(from)),
            (Op::Add | Op::Or, [Some(a), Some(b), None]) => {
                (None, self.moved(a, b).or_else(|| self.moved(b, a)))
            }
            (Op::Mad, [Some(a), Some(b), Some(base)]) => {
                (None, self.moved(base, if a.0.register().is_some() { a } else { b }))
            }
            _ => (None, None),
        };
        Fact { constant, variation, address, buffers: self.buffers(instruction, inputs) }
    }

    fn buffers(&self, instruction: &Instruction, inputs: [Option<Input>; 3]) -> Buffers {
        let (mnemonic, of) = (instruction.mnemonic, |input: Option<Input>| {
            input.map_or(0, |input| self.values.buffers(input.1))
        });
        match (mnemonic.op, inputs[0]) {
            (Op::Load, Some(address))
                if mnemonic.ty.bytes() == 8 && mnemonic.space == Space::Param =>
            {
                let parameter = match self.values.address(address).map(|address| address.variable) {
                    Some(Base::Variable(index)) => i64::from(index),
                    _ => 0,
                };
                1 << parameter
                    .wrapping_add(address.0.number / 8)
                    .rem_euclid(LOADED_POINTER.ilog2().into())
            }
            (Op::Load, _) if mnemonic.ty.bytes() == 8 => LOADED_POINTER,
            (Op::Mov | Op::Cvta | Op::Add | Op::Selp, _) => of(inputs[0]) | of(inputs[1]),
            (Op::Sub | Op::And | Op::Or, _) => of(inputs[0]),
            (Op::Mad, _) => of(inputs[2]),
            _ => 0,
        }
    }

    fn moved(&self, base: Input, by: Input) -> Option<Address> {
        let address = self.values.address(base)?;
        let Some(amount) = self.values.constant(by) else {
            let index = address.index.or(by.0.register().map(|_| by.1));
            return Some(Address { index, ..address });
        };
        let offset = address.offset.wrapping_add(amount);
        let is_merged = || {
            self.code
                .variable(address.variable)
                .is_some_and(|it| it.name.starts_with("__local_depot"))
        };
        let start = address
            .start
            .unwrap_or_else(|| if address.index.is_none() && is_merged() { offset } else { 0 });
        Some(Address { start: Some(start), offset, ..address })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::code::Code;
    use crate::ptx;
    use crate::source::Location;

    /// The facts of the value that each `st.u32` stores.
    fn stored(code: &str) -> Vec<Fact> {
        let text = format!(
            ".version 8.0\n.target sm_80\n.entry k(.param .u32 n) {{ .reg .b32 %r<9>; .reg .pred %p;\n\
             .local .b32 a[8]; ld.param.u32 %r0, [n]; mov.u32 %r1, %tid.x;\n{code} }}"
        );
        let (modules, _) = ptx::parse(&text);
        let (module, locate) = (&modules[0], |_| Location::whole("k.ptx".into()));
        let (body, _) = module.body(&module.functions[0]);
        let code = Code::new(module, &module.functions[0], &body, &locate);
        let form = code.form().unwrap();
        let stores = body.instructions.iter().filter(|it| it.op() == Op::Store);
        stores.map(|it| form.values.facts[form.ssa.operands(it)[1].index()]).collect()
    }

    #[test]
    fn a_flag_that_is_set_under_a_varying_branch_varies() {
        let varies = |tested: &str| {
            let code = format!(
                "mov.u32 %r2, 0; setp.lt.u32 %p, {tested}, 16; @%p bra A; mov.u32 %r2, 1; A: st.u32 [0], %r2;"
            );
            stored(&code)[0].variation.has(Variation::THREADS)
        };
        assert!(varies("%r1") && !varies("%r0"));
    }

    #[test]
    fn a_register_that_is_written_again_has_a_constant_each_time() {
        let facts = stored(
            "mov.u32 %r2, 3; st.u32 [0], %r2; mov.u32 %r2, 4; mov.u32 %r3, %r2; st.u32 [0], %r3;",
        );
        assert_eq!([facts[0].constant, facts[1].constant], [Some(3), Some(4)]);
    }

    #[test]
    fn a_pointer_that_a_loop_advances_is_indexed() {
        let facts = stored(
            "mov.u32 %r2, a; add.u32 %r2, %r2, 4; st.u32 [0], %r2;
             L: st.u32 [0], %r2; add.u32 %r2, %r2, 4; setp.lt.u32 %p, %r2, %r0; @%p bra L;",
        );
        let is_indexed = |fact: &Fact| fact.address.unwrap().index.is_some();
        assert!(!is_indexed(&facts[0]) && is_indexed(&facts[1]));
    }
}
