//! The record of a kernel that is written in the script's language: its arrays, and its use of the heap.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::eval::Evaluator;
use super::library::arrays;
use super::value::{Arguments, Home, Kernel, Place, Value};
use super::{Language, threads, tiles};
use crate::figure::{Figure, Origin};
use crate::model::host::{FaultKind, Limit};
use crate::model::{
    self, Frame, Frontend, Input, Launch, LocalArray, Setting, Site, known_extents,
};
use crate::symbolic::{Conditions, Range, Source, Term};
use crate::target::limits::DEFAULT_HEAP_BYTES;
use crate::text::KIB;

/// The compiler may unroll the loops over a smaller array, and keep it in registers.
const SURELY_IN_MEMORY: u64 = 4 * KIB;

#[derive(Default)]
pub struct Survey {
    /// The launch's block, as a tuple.
    pub block: Value,
    /// The local arrays that are indexed at run time.
    pub indexed: FxHashSet<Place>,
    local: Vec<(Place, Option<u64>)>,
    shared: Vec<(Place, Option<u64>)>,
    /// The end of the furthest array in dynamic shared memory that every thread declares.
    pub dynamic: Option<(u64, Place)>,
    uses: Vec<(Limit, Place)>,
    /// `threadIdx().x` and `blockIdx().x`, once they are asked for.
    indices: [Option<Term>; 2],
    /// The bytes that a thread takes from the heap, with the conditions under which it does.
    allocation: Option<(u64, Place, Conditions)>,
    pub frees: bool,
}

impl Evaluator<'_> {
    fn bytes_of(&mut self, array: &Value) -> Option<u64> {
        let Value::Array(array) = array else { return None };
        let bytes = arrays::bytes(self, array)?;
        self.range(bytes).unsigned()
    }

    /// A local or static shared array of the kernel in hand.
    pub fn declare(&mut self, array: &Value, at: Place) {
        let is_local = matches!(array, Value::Array(array) if matches!(array.home, Home::Local(_)));
        // Julia removes a branch on a type, which is not followed.
        let is_kept = self.language == Language::Python || self.is_certain();
        let bytes = self.bytes_of(array).filter(|_| is_kept);
        let Some(survey) = &mut self.survey else { return };
        let list = if is_local { &mut survey.local } else { &mut survey.shared };
        if list.iter().all(|(known, _)| *known != at) {
            list.push((at, bytes));
        }
    }

    pub fn declare_dynamic(&mut self, array: &Value, offset: Option<&Value>, at: Place) {
        let offset = offset.map_or(Some(0), |offset| self.exact(offset)?.try_into().ok());
        let end =
            self.bytes_of(array).zip(offset).map(|(bytes, offset)| bytes.saturating_add(offset));
        if let (Some(end), true, Some(survey)) = (end, self.is_certain(), &mut self.survey)
            && survey.dynamic.is_none_or(|(known, _)| end > known)
        {
            survey.dynamic = Some((end, at));
        }
    }

    /// The thread's index, or with `is_block` its block's, from 1.
    pub fn index_of(&mut self, is_block: bool) -> Option<Value> {
        let index = &mut self.survey.as_mut()?.indices[usize::from(is_block)];
        let x = *index.get_or_insert_with(|| {
            self.terms.symbol(Source::Index, Range::between(1, i32::MAX.into()))
        });
        Some(Value::tuple([Value::int(x), Value::Unknown, Value::Unknown]))
    }

    pub fn allocate(&mut self, bytes: &Value, at: Place) {
        self.note_use(Limit::Heap, at);
        let bytes = self.exact(bytes).and_then(|bytes| bytes.try_into().ok());
        if let (Some(bytes), Some(survey)) = (bytes, &mut self.survey) {
            survey.allocation.get_or_insert((bytes, at, self.state.conditions.clone()));
        }
    }

    /// The fault of a launch along x whose threads take more than the heap holds, and give nothing back.
    pub fn heap_exhaustion(&self, survey: &Survey, launch: &Launch) -> Option<(FaultKind, Place)> {
        let (each, place, conditions) =
            survey.allocation.as_ref().filter(|it| it.0 > 0 && !survey.frees)?;
        let (heap, is_default) = match self.state.machine.limit(Limit::Heap) {
            Setting::Unset => (DEFAULT_HEAP_BYTES, true),
            Setting::Set(bytes) => (*bytes, false),
            Setting::Unknown => return None,
        };
        let ([blocks, 1, 1], [threads @ (1..), 1, 1]) =
            (known_extents(&launch.grid)?, known_extents(&launch.block)?)
        else {
            return None;
        };
        let own = conditions.len().saturating_sub(self.state.conditions.len());
        let allocates = |thread: u64, block: u64| {
            let value = |symbol| {
                [thread, block]
                    .into_iter()
                    .zip(survey.indices)
                    .find(|it| it.1 == Some(symbol))
                    .map(|it| it.0.into())
            };
            conditions
                .iter()
                .take(own)
                .all(|it| self.terms.evaluate(it, &value).is_some_and(|holds| holds != 0))
        };
        // A guard on the index leaves out the last threads, so the last whole block that passes is sought.
        let is_whole = |block: &u64| {
            [1, threads.min(2), threads].into_iter().all(|thread| allocates(thread, *block))
        };
        let whole = [blocks, blocks.saturating_sub(1)]
            .into_iter()
            .find(is_whole)
            .filter(|_| is_whole(&1))?;
        let threads = threads.checked_mul(whole)?;
        (threads.checked_mul(*each)? > heap).then_some((
            FaultKind::HeapExhausted {
                threads,
                is_mean: false,
                each: *each,
                held: 0,
                heap,
                is_default,
            },
            *place,
        ))
    }

    pub fn note_use(&mut self, limit: Limit, at: Place) {
        self.survey.iter_mut().for_each(|survey| survey.uses.push((limit, at)));
    }

    /// Reads the kernel's body for one launch. A kernel out of view stands at `at`.
    pub fn survey(
        &mut self,
        kernel: &Kernel,
        arguments: &Arguments,
        block: Value,
        at: Place,
    ) -> (model::Kernel, Survey) {
        let place = kernel.closure().map_or(at, |closure| closure.place());
        let mut record =
            model::Kernel::new((*kernel.name).into(), self.locate(place), Input::Source, None);
        record.bounds.max_threads = kernel.max_threads.map(|threads| [threads, 1, 1]);
        let Some(closure) = kernel.closure() else { return (record, Survey::default()) };
        let mut survey = Survey { block, ..Survey::default() };
        if kernel.frontend != Frontend::Triton {
            let outer = self.survey.replace(survey);
            self.apart(at, |run| run.run(closure, arguments));
            survey = std::mem::replace(&mut self.survey, outer).unwrap_or_default();
            self.describe(&survey, &mut record);
        }
        let whole = Place { span: closure.function.span, ..place };
        let known =
            self.findings.records.entry(place).or_insert((record.clone(), kernel.frontend, whole));
        let demand = |it: &model::Kernel| {
            [it.resources.stack_bytes, it.resources.shared_bytes].map(Figure::guess_or_least)
        };
        if demand(&record) > demand(&known.0) {
            known.0 = record.clone();
        }
        (record, survey)
    }

    fn describe(&self, survey: &Survey, record: &mut model::Kernel) {
        let total = |arrays: &[(Place, Option<u64>)]| {
            arrays.iter().filter_map(|it| it.1).fold(0, u64::saturating_add)
        };
        let shared = total(&survey.shared);
        let is_whole = survey.shared.iter().all(|it| it.1.is_some());
        record.resources.shared_bytes =
            if is_whole { Figure::exact } else { Figure::no_less_than }(shared, Origin::Source);

        let local = survey.local.iter().filter_map(|&(place, bytes)| Some((place, bytes?)));
        let proven = local
            .clone()
            .filter(|(place, bytes)| *bytes >= SURELY_IN_MEMORY && survey.indexed.contains(place));
        if let bytes @ 1.. = total(&survey.local) {
            // Arrays that are never live together may share their place, so only the largest is proven.
            let least = proven.map(|(_, bytes)| bytes).max().unwrap_or(0);
            record.resources.stack_bytes = Figure::new(least, None, Some(bytes), Origin::Source);
            let array = |(place, bytes)| LocalArray {
                name: "cuda.local.array".into(),
                bytes,
                declared: self.locate(place),
            };
            let mut arrays: Vec<LocalArray> = local.map(array).collect();
            arrays.sort_by_key(|array| std::cmp::Reverse(array.bytes));
            record.stack.frames =
                vec![Arc::new(Frame { function: record.name.clone(), bytes, arrays })];
            record.stack.depth = 1;
        }
        for &(limit, place) in &survey.uses {
            let call = if limit == Limit::Heap {
                &mut record.calls.malloc
            } else {
                &mut record.calls.printf
            };
            call.get_or_insert(Arc::new(Site {
                function: record.name.clone(),
                location: self.locate(place),
            }));
        }
    }

    /// The kernels that no run has launched.
    pub fn survey_the_rest(&mut self) {
        let unknown = Arguments {
            has_more_positional: true,
            has_more_keywords: true,
            ..Arguments::default()
        };
        for (kernel, is_entry) in self.findings.defined.clone() {
            let Some(place) = kernel.closure().map(|closure| closure.place()) else { continue };
            // The variables around a nested kernel are gone with the run that defined it.
            let is_in_view =
                kernel.closure().is_some_and(|it| self.state.scopes.contains_key(&it.scope));
            if is_entry && place.file == 0 && !self.findings.records.contains_key(&place) {
                self.survey(&kernel, &unknown, Value::Unknown, place);
                match kernel.frontend {
                    Frontend::Triton if is_in_view => {
                        _ = tiles::check(self, &kernel, None, &unknown)
                    }
                    Frontend::Numba if is_in_view => self.run_unlaunched(&kernel, &unknown, place),
                    _ => {}
                }
            }
        }
    }

    fn run_unlaunched(&mut self, kernel: &Kernel, arguments: &Arguments, place: Place) {
        let outcome = threads::check(self, kernel, &Launch::default(), arguments);
        if let Some((record, ..)) = self.findings.records.get_mut(&place) {
            Arc::make_mut(&mut record.hazards).thread_faults = outcome.faults;
            self.findings.understood.extend(outcome.is_understood.then(|| record.location.clone()));
        }
    }
}
