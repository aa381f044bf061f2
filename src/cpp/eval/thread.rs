//! Runs a kernel as one thread that stands for all: its indices are symbols.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::call::{Arguments, Site};
use super::{BlockId, Deadlines, Evaluator, Pointer, Repetition, Sizes, Value};
use crate::cpp::effort::Work;
use crate::cpp::sema::{Global, Identity, Instance};
use crate::model::host::Space;
use crate::symbolic::{Op, Range, Source, Term};
use crate::target::Arch;
use crate::target::limits::{MAX_BLOCK, MAX_GRID};

/// Steps for one run of a kernel. They are not charged to the host code that launches it.
const KERNEL_STEPS: u64 = 1_000_000;
/// What a step is worth in the operations of a search for a witness.
const OPERATIONS_PER_STEP: u64 = 16;
const MAX_TOUCHED: usize = 32;
/// What an input is taken to be, to tell whether a thread passes its guards.
const AMPLE: i128 = 1 << 20;
const INDEX_NAMES: [&str; 4] = ["threadIdx", "blockIdx", "blockDim", "gridDim"];

pub struct Thread {
    pub arch: Option<Arch>,
    pub thread_index: [Term; 3],
    pub block_index: [Term; 3],
    /// By [`INDEX_NAMES`].
    variables: [BlockId; 4],
    /// How often each large function has been followed.
    pub(super) runs: FxHashMap<Identity, u32>,
    /// How many frames are the host's.
    pub host_frames: usize,
    /// How many of the conditions are.
    host_conditions: usize,
    touched: Vec<(BlockId, Footprint)>,
}

/// Bytes that the first or the last thread of a launch reads or writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Footprint {
    pub offset: i64,
    pub bytes: u64,
    pub is_write: bool,
}

impl Thread {
    pub(super) fn index_named(&self, global: &Global) -> Option<BlockId> {
        let position = INDEX_NAMES.iter().position(|name| global.name() == *name)?;
        global.scope.part.is_library.then(|| self.variables[position])
    }
}

impl<'p> Evaluator<'_, 'p> {
    /// Its stores take effect. Gives what it is certain to touch, unless the steps did not suffice.
    pub fn run_kernel(
        &mut self,
        kernel: &'p Instance<'p>,
        arguments: &Arguments<'p>,
        sizes: &Sizes<'p>,
        arch: Option<Arch>,
    ) -> Option<Vec<(BlockId, Footprint)>> {
        let (before, searched) = (self.state.clone(), self.terms.work());
        let saved = (self.steps, self.deadlines, self.repetition, self.departures, self.activity);
        (self.deadlines, self.repetition) =
            (Deadlines { quiet: u64::MAX, hard: self.steps + KERNEL_STEPS }, Repetition::ONCE);
        let [grid, block] = [sizes.grid, sizes.block].map(|extents| extents.map(|it| it.term));
        let (thread_index, block_index) =
            (self.indices(block, MAX_BLOCK, "threadIdx"), self.indices(grid, MAX_GRID, "blockIdx"));
        let variables = [thread_index, block_index, block, grid].map(|values| {
            let id = self.new_block(Space::Local, None, None);
            for (offset, term) in (0..).step_by(4).zip(values) {
                let place = self.at_offset(&id.into(), offset);
                self.store(&place, 4, term.into());
            }
            let contents =
                self.state.memory.remove(&id).unwrap_or_else(|| Rc::clone(&self.block(id).initial));
            (self.block_mut(id).initial, self.block_mut(id).is_constant) = (contents, true);
            id
        });
        self.thread = Some(Thread {
            arch,
            thread_index,
            block_index,
            variables,
            runs: FxHashMap::default(),
            host_frames: self.frames.len(),
            host_conditions: before.conditions.len(),
            touched: Vec::new(),
        });
        let arguments = arguments
            .iter()
            .zip(&kernel.parameters)
            .map(|((value, node), parameter)| (self.own_copy(value, parameter.ty), *node))
            .collect();
        let at = self.frame().at;
        self.invoke(kernel, Site { object: None, arguments, destination: None, at, node: None });
        let is_complete = !self.is_out_of_steps();
        let steps = self.steps - saved.0 + (self.terms.work() - searched) / OPERATIONS_PER_STEP;
        self.effort.charge(self.sema, kernel, Work::Formulas, steps);
        let touched = self.thread.take().map(|thread| thread.touched);
        // The host goes on, even if every thread traps.
        if self.state.is_dead {
            self.state = before;
        } else {
            self.state.conditions = before.conditions;
        }
        (self.steps, self.deadlines, self.repetition, self.departures, self.activity) = saved;
        touched.filter(|_| is_complete)
    }

    pub(super) fn note_footprint(&mut self, pointer: Pointer, bytes: u64, is_write: bool) {
        let Some(thread) = self.thread.as_ref().filter(|it| it.touched.len() < MAX_TOUCHED) else {
            return;
        };
        let own = self.state.conditions.len().saturating_sub(thread.host_conditions);
        for is_last in [false, true] {
            let index = |symbol| {
                let range = self.terms.range(symbol);
                (self.terms.source(symbol) == Some(Source::Index)).then_some(if is_last {
                    range.most
                } else {
                    range.least
                })
            };
            let holds = |condition| {
                self.terms
                    .evaluate(condition, &|it| index(it).or(Some(AMPLE)))
                    .is_some_and(|it| it != 0)
            };
            let offset =
                self.terms.evaluate(pointer.offset, &index).and_then(|it| i64::try_from(it).ok());
            let Some(offset) = offset.filter(|_| self.state.conditions.iter().take(own).all(holds))
            else {
                continue;
            };
            let touch = (pointer.block, Footprint { offset, bytes, is_write });
            if let Some(thread) = self.thread.as_mut().filter(|it| !it.touched.contains(&touch)) {
                thread.touched.push(touch);
            }
        }
    }

    fn indices(&mut self, extents: [Term; 3], limits: [u64; 3], name: &str) -> [Term; 3] {
        [0, 1, 2].map(|axis| {
            let most = self.range(extents[axis]).most.clamp(1, limits[axis].into());
            let index = self.terms.symbol(Source::Index, Range::between(0, most - 1));
            if most > 1 {
                self.terms.set_name(index, format!("{name}.{}", ["x", "y", "z"][axis]).into());
            }
            let is_inside = self.terms.apply(Op::Less, index, extents[axis]);
            self.assume(is_inside);
            index
        })
    }

    /// A class is passed to a kernel by value.
    fn own_copy(&mut self, value: &Value<'p>, ty: crate::cpp::sema::Type<'p>) -> Value<'p> {
        if !ty.is_aggregate() {
            return value.clone();
        }
        let copy = self.new_block(Space::Local, None, None);
        self.block_mut(copy).ty = Some(ty);
        self.copy(&copy.into(), value, Some(self.sema.size_of(ty).bytes));
        copy.into()
    }
}
