//! Innermost loops that count, and what ptxas does with them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::class::Class;
use super::fold::{Folded, Memory, Motion, Step};
use super::predicate::Regions;

use crate::device::code::{Code, Form};
use crate::ptx::Op;
use crate::ssa::{Input, ValueId};

/// It bounds the work here. A loop of more blocks is too large to be unrolled.
const MAX_BLOCKS: usize = 24;
/// A loop that waits for global memory is unrolled up to this size, with each such load counted
/// twice, and any other up to the second. Probe `unrolled_size`.
const MAX_UNROLLED_SIZE: u32 = 50;
const MAX_UNROLLED_ARITHMETIC: u32 = 21;
/// A loop with a constant count is unrolled whole up to this size in all. Probe `branching_copies` puts
/// it between 430 and 860. `flattened_size` gives 1,360 for one load, which a sweep finds 0.35 worse.
const MAX_FLATTENED_SIZE: u32 = 700;
/// Probe `flattened_size`.
const MAX_FLATTENED_WITHOUT_LOADS: u32 = 1380;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Constant(u32),
    /// It depends on this value.
    Of(ValueId),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unrolling {
    None,
    /// Four at a time, and then copies for the trips that are left.
    Partial,

    Whole(u32),
}

/// Why ptxas leaves some such loops as they are. The fit weighs each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Its stores may hit what it loads, so the copies cannot overlap.
    Aliased,
    Guarded,
    /// It waits for no load.
    Arithmetic,
}

impl Doubt {
    fn of(steps: &[Step]) -> Option<Self> {
        let has = |motion| steps.iter().any(|step| step.motion == motion);
        if !has(Motion::Load(Memory::Global)) && !has(Motion::Load(Memory::ReadOnly)) {
            Some(Self::Arithmetic)
        } else if has(Motion::Store(Memory::Global)) && !has(Motion::Load(Memory::ReadOnly)) {
            Some(Self::Aliased)
        } else {
            steps.iter().any(|step| step.cost.class == Class::Guard).then_some(Self::Guarded)
        }
    }
}

#[derive(Clone, Debug)]
pub struct CountedLoop {
    /// Among those of [`Regions`].
    pub blocks: Range<u32>,
    pub instructions: Range<usize>,
    pub steps: Range<usize>,
    pub count: Count,
    pub unrolling: Unrolling,
    pub doubt: Option<Doubt>,
}

/// In code order.
pub fn counted_loops(code: &Code, regions: &Regions, folded: &Folded) -> Vec<CountedLoop> {
    let (cfg, Some(form)) = (&code.blocks.cfg, code.form()) else { return Vec::new() };
    let mut members: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
    for block in 0..cfg.block_count() {
        let outer = cfg.loops.parent(block).filter(|_| cfg.loops.is_header(block));
        for header in cfg.loops.around(block).into_iter().chain(outer) {
            members.entry(header).or_default().push(block);
        }
    }
    let each = members.into_iter().filter_map(|(header, members)| {
        let blocks = members[0]..members[members.len() - 1] + 1;
        let is_innermost = members.iter().all(|&block| cfg.loops.around(block) == Some(header));
        if !is_innermost || blocks.len() != members.len() || members.len() > MAX_BLOCKS {
            return None;
        }
        Innermost { code, form, header, blocks }.counted(regions, folded)
    });
    let mut loops: Vec<CountedLoop> = each.collect();
    loops.sort_by_key(|counted| counted.blocks.start);
    loops
}

fn unrolling(steps: &[Step], size: u32, count: Count) -> Unrolling {
    let loads = steps
        .iter()
        .any(|step| step.cost.class == Class::Atomic || matches!(step.motion, Motion::Load(_)));
    if let Count::Constant(trips) = count
        && trips.saturating_mul(size)
            <= if loads { MAX_FLATTENED_SIZE } else { MAX_FLATTENED_WITHOUT_LOADS }
    {
        return Unrolling::Whole(trips.max(1));
    }
    let waits = |step: &&Step| {
        step.cost.class == Class::AsyncCopy
            || matches!(step.motion, Motion::Load(memory) if memory.is_far())
    };
    let fits = match steps.iter().filter(waits).count() as u32 {
        0 => size <= MAX_UNROLLED_ARITHMETIC,
        loads => size + loads <= MAX_UNROLLED_SIZE,
    };
    let calls = steps.iter().any(|step| step.op == Op::Call || step.cost.routine.is_some());
    if fits && !calls { Unrolling::Partial } else { Unrolling::None }
}

struct Innermost<'a> {
    code: &'a Code<'a>,
    form: &'a Form,
    header: u32,
    blocks: Range<u32>,
}

impl Innermost<'_> {
    fn counted(&self, regions: &Regions, folded: &Folded) -> Option<CountedLoop> {
        let (code, blocks) = (self.code, self.blocks.clone());
        let (cfg, [first, last]) = (&code.blocks.cfg, [blocks.start, blocks.end - 1]);
        let mut exits =
            blocks.clone().filter(|&block| cfg.successors(block).any(|to| !blocks.contains(&to)));
        let (Some(exit), None) = (exits.next(), exits.next()) else { return None };
        let count = self.count(code.blocks.instructions(exit).end - 1)?;
        let instructions =
            code.blocks.instructions(first).start..code.blocks.instructions(last).end;
        let step_at = |index| folded.steps.partition_point(|it| (it.instruction as usize) < index);
        let steps = step_at(instructions.start)..step_at(instructions.end);
        let region = |block| regions.blocks.containing(code.blocks.instructions(block).start);

        // Clang ends a loop with a branch out of it, and a block that only jumps back.
        let jumps_back = |block: u32| {
            cfg.successors(block).eq([self.header]) && code.blocks.instructions(block).len() == 1
        };
        let tests_last = cfg.successors(exit).any(|to| to == self.header || jumps_back(to));
        let is_straight =
            blocks.clone().all(|block| region(block) == region(self.header) || jumps_back(block));
        let pragmas = &code.body.no_unroll;
        let pragma = pragmas.get(pragmas.partition_point(|&at| (at as usize) < instructions.start));
        let is_forbidden =
            code.module.is_debug || pragma.is_some_and(|&at| (at as usize) < instructions.end);
        let size = instructions.clone().filter(|&it| {
            !(regions.is_guarded[it] && code.body.instructions[it].op() == Op::Branch)
        });
        let unrolling = match unrolling(&folded.steps[steps.clone()], size.count() as u32, count) {
            _ if is_forbidden || !tests_last => Unrolling::None,
            Unrolling::Partial if !is_straight => Unrolling::None,
            possible => possible,
        };
        let doubt =
            Doubt::of(&folded.steps[steps.clone()]).filter(|_| unrolling == Unrolling::Partial);
        Some(CountedLoop {
            blocks: region(first)..region(last) + 1,
            instructions,
            steps,
            count,
            unrolling,
            doubt,
        })
    }

    /// `None` unless the branch tests a counter with a constant stride against a fixed bound.
    fn count(&self, branch: usize) -> Option<Count> {
        let (ssa, values) = (&self.form.ssa, &self.form.values);
        let (Op::Setp, [Some(a), Some(b)]) = self.operation(ssa.guard(branch))? else {
            return None;
        };
        let (counter, bound) = match [a, b].map(|it| self.changes(it.1)) {
            [true, false] => (a.1, b),
            [false, true] => (b.1, a),
            _ => return None,
        };
        let counter = self.advance(counter).map_or(self.uncopied(counter), |(before, _)| before);
        let phi = ssa.phis_of(self.header).iter().find(|phi| phi.value == counter)?;
        let from =
            |is_inside| phi.inputs.iter().find(|it| self.blocks.contains(&it.0) == is_inside);
        let (first, next) = (from(false)?.1, from(true)?.1);
        let (_, stride) = self.advance(next).filter(|(before, _)| *before == counter)?;
        Some(match (values.constant(bound), values.constant_of(first)) {
            (None, _) => Count::Of(bound.1),
            (_, None) => Count::Of(first),
            (Some(bound), Some(first)) => {
                let trips = bound.abs_diff(first).checked_div(stride.unsigned_abs());
                trips.and_then(|it| it.try_into().ok()).map_or(Count::Unknown, Count::Constant)
            }
        })
    }

    fn changes(&self, value: ValueId) -> bool {
        value != ValueId::UNDEFINED && self.blocks.contains(&self.form.ssa.value(value).block)
    }

    /// The instruction in the loop that gives a value, with its first inputs.
    fn operation(&self, value: ValueId) -> Option<(Op, [Option<Input<'_>>; 2])> {
        let index = self.form.ssa.instruction_of(value).filter(|_| self.changes(value))?;
        let instruction = &self.code.body.instructions[index];
        let mut inputs = self.form.ssa.inputs(self.code.body, instruction);
        Some((instruction.op(), [inputs.next(), inputs.next()]))
    }

    fn uncopied(&self, mut value: ValueId) -> ValueId {
        while let Some((Op::Mov | Op::Cvt, [Some(from), None])) = self.operation(value) {
            value = from.1;
        }
        value
    }

    /// The value that it adds a constant to, and that constant.
    fn advance(&self, value: ValueId) -> Option<(ValueId, i64)> {
        let (Op::Add | Op::Sub, [Some(from), Some(by)]) = self.operation(self.uncopied(value))?
        else {
            return None;
        };
        Some((self.uncopied(from.1), self.form.values.constant(by)?))
    }
}
