//! One run of a launch's blocks, instruction by instruction.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::GivenLaunch;
use super::addresses::Addresses;
use super::frame::Frame;
use super::measure::Measure;
use super::merging;
use super::outline::{Effects, is_integral};
use super::plan::{Detail, Task};
use super::program::{Callees, Routine};
use crate::block::search::{Inputs, Leads};
use crate::block::{
    Assumptions, Basis, Int, Interval, Machine, Mask, Path, Round, SiteId, Step, Value, WARP,
};
use crate::device::code::Code;
use crate::device::values::Variation;
use crate::model::Trace;
use crate::ptx::{Base, Instruction, Op, Relation, Special, Type};
use crate::ssa::{Definition, Input, ValueId};

/// What one instruction costs, in the machine's steps, besides one for each thread if they differ.
const STEPS_PER_INSTRUCTION: u64 = 16;
/// Each block may take these steps, and as many again as it takes to run its kernel this often.
const FREE_STEPS: u64 = 1 << 23;
const FREE_PASSES: u64 = 8;

/// The run has used up its steps, or cannot go on.
pub struct Stopped;

pub struct Run<'r> {
    pub machine: Machine,
    pub launch: &'r GivenLaunch,
    pub callees: Callees<'r>,
    pub detail: Detail,
    pub inputs: Inputs,
    /// The run is for what its accesses cost.
    pub measure: Option<Measure>,
    /// It is of a real launch.
    pub replay: Option<super::replay::Notes>,
    pub merged: FxHashMap<SiteId, Option<merging::Merged>>,
    pub addresses: Addresses,
    pub assumptions: Assumptions,
    pub leads: Leads,
    /// The guard in hand can keep threads from doing something for others.
    pub guards_others: bool,
    /// Says when the machine has shown what the run is for, so that it can stop.
    pub is_answered: Option<&'r dyn Fn(&Machine) -> bool>,
    /// For each path that a branch opened, the block at which its sides have met again.
    pub path_ends: Vec<Option<u32>>,
    /// How many of the loops that it is in run a round that stands for any.
    pub general_depth: u32,
    /// Counts the arrivals at barriers whose phases must be followed.
    pub arrivals: u64,
    /// The functions that are running, outermost first.
    pub stack: Vec<&'r Code<'r>>,
    block: [u32; 3],
    block_index: [u32; 3],
    thread_indices: [Option<Value>; 3],
    lanes: Option<Value>,
    /// An unknown for each thread, of which any multiple is as good as a new one.
    unknowns: Option<Value>,
    /// Each call stack has a range of sites, one for each instruction of its function.
    site_ranges: Vec<SiteRange<'r>>,
    callers: FxHashMap<SiteId, u32>,
    own_steps: u64,
    allowance: u64,
    /// When the block that is running must stop.
    deadline: u64,
}

struct SiteRange<'r> {
    first: u32,
    code: &'r Code<'r>,
    caller: Option<SiteId>,
}

/// The integer that a PTX type's bits are taken for.
pub fn int_of(ty: Type) -> Int {
    match ty {
        Type::Pred => Int::BOOL,
        Type::Signed(bits) => Int::signed(bits),
        Type::Unsigned(bits) => Int::unsigned(bits),
        // As signed, a small negative number stays small.
        _ if ty.bytes() >= 4 => Int::signed((8 * ty.bytes()).min(64) as u8),
        _ => Int::unsigned((8 * ty.bytes()).max(8) as u8),
    }
}

impl<'r> Run<'r> {
    pub fn new(
        machine: Machine,
        block: [u32; 3],
        launch: &'r GivenLaunch,
        callees: Callees<'r>,
        detail: Detail,
        inputs: Inputs,
    ) -> Self {
        Self {
            machine,
            launch,
            callees,
            detail,
            inputs,
            measure: None,
            replay: None,
            merged: FxHashMap::default(),
            addresses: Addresses::default(),
            assumptions: Assumptions::default(),
            leads: Leads::default(),
            guards_others: false,
            path_ends: Vec::new(),
            general_depth: 0,
            arrivals: 0,
            stack: Vec::new(),
            block,
            block_index: [0; 3],
            thread_indices: Default::default(),
            lanes: None,
            unknowns: None,
            is_answered: None,
            site_ranges: Vec::new(),
            callers: FxHashMap::default(),
            own_steps: 0,
            allowance: 0,
            deadline: 0,
        }
    }

    pub fn run_block(&mut self, kernel: Routine<'r>, index: [u32; 3]) {
        if self.has_answer() {
            return;
        }
        let threads = self.machine.threads();
        let pass =
            kernel.code.body.instructions.len() as u64 * (STEPS_PER_INSTRUCTION + threads as u64);
        self.allowance = FREE_STEPS + FREE_PASSES * pass;
        (self.block_index, self.deadline) = (index, self.spent() + self.allowance);
        (self.general_depth, self.assumptions) = Default::default();
        self.stack.clear();
        self.machine.start_block(index);
        let step = Step {
            site: SiteId(0),
            threads: Mask::first(threads),
            path: Path::CERTAIN,
            round: Round::None,
        };
        let ran =
            self.enter(kernel, None).and_then(|mut frame| self.run_function(&mut frame, step));
        self.machine.end_block(ran.is_ok());
    }

    pub fn has_answer(&self) -> bool {
        self.is_answered.is_some_and(|is_answered| is_answered(&self.machine))
    }

    pub fn spent(&self) -> u64 {
        self.own_steps + self.machine.work()
    }

    pub fn steps_left(&self) -> u64 {
        self.deadline.saturating_sub(self.spent())
    }

    /// Whether loops should be cut short, so that the block can still reach its end.
    pub fn is_short_of_steps(&self) -> bool {
        self.steps_left() < self.allowance / 2
    }

    pub fn charge(&mut self, instructions: usize) -> Result<(), Stopped> {
        self.own_steps += STEPS_PER_INSTRUCTION * instructions as u64;
        if self.spent() > self.deadline || self.has_answer() { Err(Stopped) } else { Ok(()) }
    }

    /// A frame for a function that is called from a site, or for the kernel.
    pub fn enter(
        &mut self,
        routine: Routine<'r>,
        caller: Option<SiteId>,
    ) -> Result<Frame<'r>, Stopped> {
        let (code, outline) = (routine.code, routine.outline);
        let form = code.form().ok_or(Stopped)?;
        let plan = outline.plan(code, form, self.detail);
        self.charge(1 + plan.slot_count / 4)?;
        for axis in 0..3 {
            self.leads.block_axes[axis] |= outline.block_axes[axis];
        }
        let known = caller
            .map_or(self.site_ranges.first().map(|_| 0), |site| self.callers.get(&site).copied());
        let first_site = match known {
            Some(first) => first,
            None => self.add_sites(code, caller)?,
        };
        Ok(Frame {
            routine,
            code,
            form,
            plan,
            slots: vec![self.guess(); plan.slot_count],
            first_site,
            signature: Vec::new(),
            pending: BTreeMap::new(),
            loops: Vec::new(),
            returned: None,
            results: vec![None; code.function.results.len()],
            first_path: self.machine.paths().count(),
            has_lost_threads: false,
            block: 0,
        })
    }

    fn add_sites(&mut self, code: &'r Code<'r>, caller: Option<SiteId>) -> Result<u32, Stopped> {
        let sites = |code: &Code| code.body.instructions.len() as u32 + 1;
        let first = self.site_ranges.last().map_or(0, |last| last.first + sites(last.code));
        first.checked_add(sites(code)).ok_or(Stopped)?;
        self.site_ranges.push(SiteRange { first, code, caller });
        self.callers.extend(caller.map(|site| (site, first)));
        Ok(first)
    }

    pub fn trace(&self, site: SiteId) -> Trace {
        let place = |site: SiteId| {
            let range = &self.site_ranges
                [self.site_ranges.partition_point(|range| range.first <= site.0) - 1];
            (range, (site.0 - range.first) as usize)
        };
        let (own, instruction) = place(site);
        let mut calls: Vec<_> = own.code.inlined_calls(instruction).collect();
        for (range, call) in
            std::iter::successors(own.caller.map(place), |(range, _)| range.caller.map(place))
        {
            calls.push(range.code.location(call));
            calls.extend(range.code.inlined_calls(call));
        }
        Trace { site: own.code.site(instruction), calls }
    }

    /// An unknown that all threads share, on which no finding may rest.
    pub fn guess(&mut self) -> Value {
        Value::unknown(self.machine.fresh(), Basis::Guess)
    }

    pub fn guess_each(&mut self) -> Value {
        let threads = self.machine.threads();
        let each =
            self.unknowns.get_or_insert_with(|| Value::unknown_each(threads, 0, Basis::Guess));
        each.times(&Value::unknown(self.machine.fresh(), Basis::Guess))
    }

    pub fn guess_like(&mut self, frame: &Frame, value: ValueId) -> Value {
        if frame.form.values.variation(value).has(Variation::THREADS) {
            self.guess_each()
        } else {
            self.guess()
        }
    }

    /// Gives an instruction results that are not followed.
    pub fn give_unknown(&mut self, frame: &mut Frame, instruction: &Instruction, basis: Basis) {
        for &result in frame.results(instruction) {
            if frame.plan.needs(result) {
                let unknown = self.guess_like(frame, result).with_basis(basis);
                let is_truth = frame.form.ssa.value(result).ty == Type::Pred;
                frame.set(
                    result,
                    if is_truth { unknown.within(Int::BOOL.range()) } else { unknown },
                );
            }
        }
    }

    /// An operand's value, which for an address includes its offset. `ty` is that of a literal.
    #[inline]
    pub fn read(&mut self, frame: &Frame, (operand, value): Input, ty: Type) -> Value {
        let base = match operand.base {
            Base::Register(_) if !operand.is_partial => {
                let value = frame.get(value);
                match (operand.number, operand.is_negated) {
                    (0, false) => return value.clone(),
                    (_, false) => return value.plus(&operand.number.into()),
                    (_, true) => return value.negated(),
                }
            }
            Base::Integer if ty == Type::Pred => return Value::known((operand.number != 0).into()),
            Base::Integer if ty.bytes() == 4 => return Int::I32.wrap(operand.number).into(),
            Base::Integer => return operand.number.into(),
            Base::Float if ty.bytes() == 8 => return operand.number.into(),
            Base::Float => {
                return super::floats::single(f64::from_bits(operand.number as u64) as f32).into();
            }
            Base::Special(special) => self.special(special),
            Base::Variable(_) | Base::Global(_) => self.address_of(frame, operand.base),
            Base::Function(function) => Value::unknown(function.into(), Basis::Guess),
            _ => self.guess_each(),
        };
        if operand.number == 0 { base } else { base.plus(&operand.number.into()) }
    }

    pub fn lanes(&mut self) -> Value {
        let threads = self.machine.threads();
        self.lanes
            .get_or_insert_with(|| Value::from_fn(threads, |thread| (thread % WARP) as i64))
            .clone()
    }

    fn special(&mut self, special: Special) -> Value {
        let threads = self.machine.threads();
        match special {
            Special::ThreadIndex(axis) => {
                let index = &mut self.thread_indices[usize::from(axis)];
                index.get_or_insert_with(|| self.machine.thread_index(axis.into())).clone()
            }
            Special::BlockSize(axis) => Value::known(self.block[usize::from(axis)].into()),
            Special::BlockIndex(axis) => Value::known(self.block_index[usize::from(axis)].into()),
            Special::GridSize(axis) => match self.launch.grid {
                Some(grid) => Value::known(grid[usize::from(axis)].into()),
                None => {
                    let least = i64::from(self.block_index[usize::from(axis)]) + 1;
                    Value::unknown(!i64::from(axis), Basis::Own)
                        .within(Interval::new(least, i32::MAX.into()))
                }
            },
            Special::Lane => self.lanes(),
            // The hardware's number for a warp need not be its place in the block.
            Special::Warp => {
                Value::from_fn(threads, |thread| (thread / WARP) as i64).resting_on(Basis::Guess)
            }
            Special::LaneMask(relation) => Value::from_fn(threads, |thread| {
                let own = 1_u32 << (thread % WARP);
                let lanes = match relation {
                    Relation::Equal => own,
                    Relation::NotEqual => !own,
                    Relation::Less => own - 1,
                    Relation::LessOrEqual => own | (own - 1),
                    Relation::Greater => !(own | (own - 1)),
                    Relation::GreaterOrEqual => !(own - 1),
                };
                lanes.cast_signed().into()
            }),
            Special::Volatile | Special::Uniform => self.guess(),
        }
    }

    /// Runs one instruction. A call can leave fewer threads in the step, or none.
    pub fn execute(
        &mut self,
        frame: &mut Frame<'r>,
        step: &mut Step,
        task: Task,
    ) -> Result<(), Stopped> {
        let index = task.instruction as usize;
        let instruction = &frame.code.body.instructions[index];
        let effects = frame.routine.outline.effects(index);
        step.site = frame.site(index);
        let mut guard = None;
        if effects == Effects::NONE {
            self.compute(frame, step, instruction);
        } else if instruction.guard.is_none() {
            self.perform(frame, step, instruction, task)?;
        } else {
            let (truth, inner) = self.pass_guard(frame, step, index);
            match inner {
                Some(mut inner) => self.perform(frame, &mut inner, instruction, task)?,
                None => self.give_unknown(frame, instruction, Basis::Guess),
            }
            self.machine.resume(step);
            guard = Some(truth);
        }
        for &result in frame.results(instruction) {
            if !frame.get(result).is_uniform() {
                self.own_steps += self.machine.threads() as u64;
            }
            let Some(select) =
                frame.form.ssa.select_after(result).filter(|&it| frame.plan.needs(it))
            else {
                continue;
            };
            let Definition::Select { new, old, .. } = frame.form.ssa.value(select).definition
            else {
                continue;
            };
            let selected = match instruction.guard {
                None => self.guess_each(),
                Some(_) if old == ValueId::UNDEFINED => frame.get(new).clone(),
                Some(_) => {
                    let truth =
                        guard.get_or_insert_with(|| self.guard_of(frame, step, index, None).truth);
                    truth.select(frame.get(new), frame.get(old))
                }
            };
            frame.set(select, selected);
        }
        Ok(())
    }

    fn compute(&mut self, frame: &mut Frame<'r>, step: &Step, instruction: &Instruction) {
        match instruction.op() {
            Op::Load => self.load(frame, step, instruction),
            Op::Mma | Op::MatrixMove | Op::Alloca | Op::Other => {
                self.give_unknown(frame, instruction, Basis::Guess)
            }
            _ if is_integral(instruction) && instruction.op() != Op::Texture => {
                self.compute_integer(frame, step, instruction)
            }
            _ => self.compute_float(frame, instruction),
        }
    }

    fn perform(
        &mut self,
        frame: &mut Frame<'r>,
        step: &mut Step,
        instruction: &Instruction,
        task: Task,
    ) -> Result<(), Stopped> {
        if instruction.op() == Op::Call {
            return self.call(frame, step, instruction);
        }
        self.leads.has_worked |=
            frame.routine.outline.effects(task.instruction as usize) != Effects::NONE;
        match instruction.op() {
            Op::Load => self.load(frame, step, instruction),
            Op::Store => self.store(frame, step, instruction, task.has_data),
            Op::Atom | Op::Red => self.atomic(frame, step, instruction, task.has_data),
            Op::MatrixMove => self.move_matrix(frame, step, instruction),
            Op::Copy => self.copy(frame, step, instruction),
            Op::Mbarrier => self.mbarrier(frame, step, instruction),
            Op::Barrier => self.barrier(frame, step, instruction),
            Op::Shfl => self.shuffle(frame, step, instruction),
            Op::Vote => self.vote(frame, step, instruction),
            Op::Texture => self.machine.act(step),
            _ => self.perform_unmodelled(frame, step, instruction),
        }
        Ok(())
    }
}
