//! Accesses of a kernel past the end of an array or a buffer whose size, or whose index, is a formula.

use rustc_hash::{FxHashMap, FxHashSet};

use super::overruns::{
    Access, before_start, beyond_array, beyond_dynamic, beyond_fixed_buffer, beyond_formula,
    report, subjects,
};
use super::surplus::{self, Rounded};
use super::{MAX_SEARCHES, Reach, Watch, witness};
use crate::cpp::eval::{Evaluator, Event};
use crate::model::host::{Fault, FaultKind, Space};
use crate::model::{Action, Grounds, Size};
use crate::symbolic::{Op, Source, Term};

/// Reads of buffers whose size is only implied get fewer searches, which leaves the rest for stores.
const MAX_IMPLIED_READS: usize = 6;

#[derive(Default)]
pub struct Bounds {
    /// The ends of the accesses that have been searched for in this run of a kernel, and whether they store.
    ends: FxHashSet<(Term, bool)>,
    /// The most that each result of `atomicAdd` on a counter in shared memory can be.
    counters: FxHashMap<Term, i128>,
    counted: FxHashMap<crate::cpp::eval::BlockId, i128>,
    tensor_goals: FxHashSet<Term>,
    rounded: Option<Vec<Rounded>>,
    implied_reads: usize,
}

impl Bounds {
    pub fn observe<'p>(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        match *event {
            Event::Launch(_) if evaluator.thread.is_none() => *self = Self::default(),
            Event::Counted { result, address, step } => {
                _ = self.count(result, address, step, evaluator, watch)
            }
            Event::Access { address, place, stored }
                if let Some((pointer, size)) = watch.kernel_access(address, place, evaluator) =>
            {
                let (bytes, action) = (
                    size.exact().unwrap_or(1),
                    if stored.is_some() { Action::Write } else { Action::Read },
                );
                let end = evaluator.terms.offset(pointer.offset, bytes.into());
                self.accessed(&Access { pointer, end, bytes, place, action }, evaluator, watch);
            }
            _ => {}
        }
    }

    fn count<'p>(
        &mut self,
        result: Term,
        address: &crate::cpp::eval::Value<'p>,
        step: u64,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &Watch<'_, 'p>,
    ) -> Option<()> {
        let counter = evaluator.pointer(address).filter(|it| {
            evaluator.block(it.block).space == Space::Shared && it.offset == Term::ZERO
        })?;
        let extents = watch.launch.as_ref()?.sizes.block.map(|it| evaluator.range(it.term).exact());
        let threads: i128 = extents.into_iter().product::<Option<_>>()?;
        let total = self.counted.entry(counter.block).or_default();
        *total += threads * i128::from(step) * i128::from(evaluator.repetition.further? + 1);
        self.counters.insert(result, *total - i128::from(step));
        Some(())
    }

    fn is_new(&mut self, access: &Access) -> bool {
        self.ends.len() < MAX_SEARCHES
            && self.ends.insert((access.end, access.action == Action::Write))
    }

    fn accessed<'p>(
        &mut self,
        access: &Access<'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) -> Option<()> {
        let block = evaluator.block(access.pointer.block);
        let (space, tensor_bytes) = (block.space, block.tensor_bytes);
        let size = if space == Space::DynamicShared {
            Some(watch.launch.as_ref()?.sizes.shared.term)
        } else {
            block.size
        };
        if tensor_bytes.is_some()
            || space.is_cuda_allocation()
                && size.is_some_and(|it| evaluator.terms.exact(it).is_none())
        {
            before_start(access, evaluator, watch);
        }
        if tensor_bytes
            .and_then(|size| self.beyond_tensor(access, size, evaluator, watch))
            .is_some()
        {
            return Some(());
        }
        let goal = size.map(|size| evaluator.terms.apply(Op::Greater, access.end, size));
        if goal.is_some_and(|goal| evaluator.decide(goal) == Some(false)) {
            return None;
        } else if let (Space::DynamicShared, Some(fault)) =
            (space, size.and_then(|size| self.crowded(access, size, evaluator, watch)))
        {
            watch.report(fault, evaluator);
            return None;
        }
        let is_buffer = space.is_cuda_allocation() || space == Space::Unknown;
        let axes =
            self.rounded.get_or_insert_with(|| surplus::rounded_axes(evaluator, watch)).clone();
        if goal.is_none()
            && access.action == Action::Read
            && is_buffer
            && !self.ends.contains(&(access.end, false))
        {
            self.implied_reads += 1;
            (self.implied_reads <= MAX_IMPLIED_READS).then_some(())?;
        }
        if goal.is_none() && (!is_buffer || axes.is_empty())
            || watch.reach(evaluator) == Reach::Data
            || !self.is_new(access)
            || space != Space::DynamicShared && !watch.may_search(access.place)
        {
            return None;
        }
        match (space, size.zip(goal)) {
            (Space::DynamicShared, Some((size, goal))) => {
                let fault = beyond_dynamic(access, size, goal, evaluator, watch)?;
                watch.report(fault, evaluator);
            }
            (Space::Shared, Some((size, goal))) => {
                beyond_array(access, size, goal, evaluator, watch)?
            }
            // An input that is itself the index selects a case, and its caller knows which there are.
            (Space::Local | Space::Variable, Some((size, goal)))
                if evaluator.block(access.pointer.block).ty.is_some_and(|it| it.is_array())
                    && evaluator.terms.depends_on(access.end, Source::Index) =>
            {
                beyond_array(access, size, goal, evaluator, watch)?
            }
            (_, Some((size, goal)))
                if space.is_cuda_allocation()
                    && evaluator.terms.depends_on(goal, Source::Input) =>
            {
                let always = witness::always(
                    evaluator,
                    goal,
                    &subjects(access, size, evaluator, watch),
                    evaluator.terms.exact(size).is_some(),
                );
                let values = always.or_else(|| {
                    Some(surplus::find(access.pointer, &axes, evaluator, watch)?.values)
                });
                let values = values.filter(|it| it.holds(&evaluator.terms, goal));
                beyond_formula(access, size, goal, values, &axes, evaluator, watch)?;
            }
            (_, Some((size, goal))) if space.is_cuda_allocation() => {
                beyond_fixed_buffer(access, size, goal, evaluator, watch)?
            }
            (_, None) => {
                let surplus = surplus::find(access.pointer, &axes, evaluator, watch)?;
                let size = Size::Implied(surplus.implied_bytes?);
                report(access, size, &surplus.values, Grounds::default(), evaluator, watch)?;
            }
            _ => {}
        }
        Some(())
    }

    /// An access that passes the end of a tensor, whatever its sizes are.
    fn beyond_tensor<'p>(
        &mut self,
        access: &Access<'p>,
        size: Term,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) -> Option<()> {
        let goal = evaluator.terms.apply(Op::Greater, access.end, size);
        if evaluator.decide(goal) == Some(false)
            || self.tensor_goals.len() >= MAX_SEARCHES
            || !self.tensor_goals.insert(goal)
            || watch.reach(evaluator) == Reach::Data
        {
            return None;
        }
        // A size that nothing ties to the access may be as large as is needed.
        let tied: Vec<Term> = witness::problem(evaluator, &[access.end])?.symbols().collect();
        let is_tied = evaluator.terms.symbols_of(size).iter().all(|it| tied.contains(it));
        (is_tied && watch.may_search(access.place)).then_some(())?;
        if !evaluator.terms.depends_on(goal, Source::Input) {
            return beyond_fixed_buffer(access, size, goal, evaluator, watch);
        }
        let (subjects, is_fixed) =
            (subjects(access, size, evaluator, watch), evaluator.terms.exact(size).is_some());
        let axes = self.rounded.get_or_insert_with(|| surplus::rounded_axes(evaluator, watch));
        let values = witness::always(evaluator, goal, &subjects, is_fixed);
        beyond_formula(access, size, goal, values, axes, evaluator, watch)
    }

    /// An index that a counter hands out, if every thread that can take one does.
    fn crowded<'p>(
        &self,
        access: &Access<'p>,
        size: Term,
        evaluator: &Evaluator<'_, 'p>,
        watch: &Watch<'_, 'p>,
    ) -> Option<Fault> {
        let (terms, most) = (&evaluator.terms, |symbol| self.counters.get(&symbol).copied());
        if self.counters.is_empty() || terms.exact(access.end).is_some() {
            return None;
        }
        let (needed, given) = (terms.evaluate(access.end, &most)?, terms.exact(size)?);
        let is_tested = terms
            .symbols(&watch.kernel_conditions(evaluator))
            .into_iter()
            .any(|it| most(it).is_some());
        let kind = FaultKind::SharedTooSmall {
            needed: needed.try_into().ok()?,
            given: given.try_into().ok()?,
        };
        let fault = watch
            .in_kernel(kind, access.place, evaluator)
            .filter(|_| needed > given && !is_tested)?;
        Some(Fault {
            witness: Some("when every thread takes a place from the counter".into()),
            is_remote: true,
            ..fault
        })
    }
}
