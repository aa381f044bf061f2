//! Accesses of a kernel past the end of an array or a buffer whose size, or whose index, is a formula.

use rustc_hash::{FxHashMap, FxHashSet};

use super::surplus::{self, Rounded};
use super::{MAX_SEARCHES, Reach, Watch, witness};
use crate::cpp::eval::{Evaluator, Event, Pointer};
use crate::cpp::sema::ir::Node;
use crate::model::host::{Fault, FaultKind, Space};
use crate::model::{Action, Grounds, Mistake, Size, ThreadCheck};
use crate::symbolic::{self, Assignment, Op, Source, Term};

/// Shared memory is granted in large units, so a GPU lets a small excess pass.
const SLACK_BYTES: i128 = 1024;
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

struct Access<'p> {
    pointer: Pointer,
    end: Term,
    bytes: u64,
    place: Node<'p>,
    action: Action,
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
                let values = values
                    .filter(|it| it.holds(&evaluator.terms, goal))
                    .or_else(|| at_ragged_sizes(access, size, goal, &axes, evaluator, watch));
                let Some(values) = values else {
                    return beyond_oblong(access, size, goal, evaluator, watch);
                };
                let size = Size::Known(values.value(&evaluator.terms, size)?.try_into().ok()?);
                report(access, size, &values, Grounds::default(), evaluator, watch)?;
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
        let values = witness::always(evaluator, goal, &subjects, is_fixed)
            .or_else(|| at_ragged_sizes(access, size, goal, axes, evaluator, watch));
        let Some(values) = values else {
            return beyond_oblong(access, size, goal, evaluator, watch);
        };
        let size = Size::Known(values.value(&evaluator.terms, size)?.try_into().ok()?);
        report(access, size, &values, Grounds::default(), evaluator, watch)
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

/// Where the size is an input, a guard on another input may be one on the same size.
fn subjects(access: &Access, size: Term, evaluator: &Evaluator, watch: &Watch) -> Vec<Term> {
    let (terms, mut all) = (&evaluator.terms, vec![access.end, size]);
    if terms.depends_on(size, Source::Input) {
        let mut guarded = terms.symbols(&watch.kernel_conditions(evaluator));
        guarded.retain(|it| terms.source(*it) == Some(Source::Input));
        all.extend(guarded);
    }
    all
}

/// A grid that is rounded up is meant for sizes that it does not divide.
fn at_ragged_sizes(
    access: &Access,
    size: Term,
    goal: Term,
    axes: &[Rounded],
    evaluator: &Evaluator,
    watch: &Watch,
) -> Option<Assignment> {
    let (terms, subjects) = (&evaluator.terms, subjects(access, size, evaluator, watch));
    let inputs =
        terms.symbols(&subjects).into_iter().filter(|it| terms.source(*it) == Some(Source::Input));
    (!axes.is_empty() && inputs.count() == 1 && terms.exact(size).is_none())
        .then(|| witness::at_sizes(evaluator, goal, &subjects, &surplus::ROUND_COUNTS))?
}

/// Rows and columns that are mixed up, which a square hides. No other input may have a say.
fn beyond_oblong<'p>(
    access: &Access<'p>,
    size: Term,
    goal: Term,
    evaluator: &mut Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) -> Option<()> {
    let (terms, subjects) = (&evaluator.terms, subjects(access, size, evaluator, watch));
    let (sides, problem) = (terms.symbols_of(size), witness::problem(evaluator, &subjects)?);
    let is_side = |it: Term| terms.source(it) == Some(Source::Index) || sides.contains(&it);
    (sides.len() > 1 && problem.symbols().all(is_side)).then_some(())?;
    let values = witness::at_unequal_sizes(evaluator, goal, &subjects)?;
    let condition = witness::in_words(terms, &values, &[size]).map(Into::into);
    let size = Size::Known(values.value(terms, size)?.try_into().ok()?);
    report(
        access,
        size,
        &values,
        Grounds { is_threshold: true, condition, ..Grounds::default() },
        evaluator,
        watch,
    )
}

/// A buffer of a constant size, such as one for each block's result, under a grid that follows an input.
fn beyond_fixed_buffer<'p>(
    access: &Access<'p>,
    size: Term,
    goal: Term,
    evaluator: &mut Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) -> Option<()> {
    let (terms, grid) = (&evaluator.terms, watch.launch.as_ref()?.sizes.grid.map(|it| it.term));
    grid.iter().any(|it| terms.depends_on(*it, Source::Input)).then_some(())?;
    let onset = witness::onset(evaluator, goal, &[access.end], &watch.findings.stated)?;
    let condition = witness::in_words(terms, &onset.values, &grid)?;
    if onset.values.wraps(terms, &[&onset.conditions[..], &[access.end]].concat(), None) {
        return None;
    }
    let size = Size::Known(terms.exact(size)?.try_into().ok()?);
    let grounds = Grounds {
        is_threshold: !onset.is_stated,
        condition: Some(condition.into()),
        ..Grounds::default()
    };
    report(access, size, &onset.values, grounds, evaluator, watch)
}

fn beyond_dynamic<'p>(
    access: &Access<'p>,
    given: Term,
    goal: Term,
    evaluator: &mut Evaluator<'_, 'p>,
    watch: &Watch<'_, 'p>,
) -> Option<Fault> {
    let (end, slack) = (access.end, evaluator.terms.offset(given, SLACK_BYTES));
    let is_far = evaluator.terms.apply(Op::Greater, end, slack);
    let (terms, has_none) = (&evaluator.terms, evaluator.range(given).exact() == Some(0));
    let mut trips = witness::conditions_on(evaluator, end, |it| witness::is_round(evaluator, it));
    trips.retain(|it| terms.depends_on(*it, Source::Input));
    if !trips.is_empty() && !has_none && terms.exact(given).is_some() {
        return beyond_fixed_dynamic(access, given, goal, &trips, evaluator, watch);
    }
    let (needed, given, witness) =
        match witness::always(evaluator, goal, &[end, given], terms.exact(given).is_some()) {
            Some(values) => {
                let is_input = |symbol| terms.source(symbol) != Some(Source::Index);
                let problem = witness::problem(evaluator, &[end, given])?
                    .with_fixed(|it| values.get(it).filter(|_| is_input(it)));
                let further =
                    [problem.near(|symbol| evaluator.range(symbol).most), problem.smallest(is_far)];
                // An unsigned index may have gone below zero, under a test that could not be decided.
                let sane = |values: &Assignment| {
                    values.value(terms, end).filter(|needed| *needed < 1 << 32)
                };
                let needed =
                    further.iter().flatten().filter_map(sane).fold(sane(&values)?, i128::max);
                (
                    needed,
                    values.value(terms, given)?,
                    witness::in_words(terms, &values, &[goal]).filter(|_| !has_none),
                )
            }
            None if has_none => (access.bytes.into(), 0, None),
            None => return None,
        };
    let kind = FaultKind::SharedTooSmall {
        needed: needed.try_into().ok()?,
        given: given.try_into().ok()?,
    };
    let fault = watch.in_kernel(kind, access.place, evaluator)?;
    Some(Fault {
        witness,
        is_certain: fault.is_certain && (given == 0 || needed > given + SLACK_BYTES),
        ..fault
    })
}

/// A loop that passes a constant size once its input is large enough. `trips` are its conditions.
fn beyond_fixed_dynamic<'p>(
    access: &Access<'p>,
    given: Term,
    goal: Term,
    trips: &[Term],
    evaluator: &Evaluator<'_, 'p>,
    watch: &Watch<'_, 'p>,
) -> Option<Fault> {
    let (terms, onset) =
        (&evaluator.terms, witness::onset(evaluator, goal, &[access.end], &watch.findings.stated)?);
    if onset.values.wraps(terms, &[trips, &[access.end]].concat(), None) {
        return None;
    }
    let [needed, given] =
        [access.end, given].map(|it| u64::try_from(onset.values.value(terms, it)?).ok());
    let kind = FaultKind::SharedTooSmall { needed: needed?, given: given? };
    let mut inputs = terms.symbols(trips);
    inputs.retain(|it| terms.source(*it) == Some(Source::Input));
    Some(Fault {
        witness: witness::in_words(terms, &onset.values, &inputs),
        is_certain: false,
        is_remote: !onset.is_stated && !inputs.iter().all(|it| witness::is_capped(evaluator, *it)),
        ..watch.in_kernel(kind, access.place, evaluator)?
    })
}

/// The block machine finds what needs no input. This finds what the code's own caps admit.
fn beyond_array<'p>(
    access: &Access<'p>,
    size: Term,
    goal: Term,
    evaluator: &mut Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) -> Option<()> {
    let onset = witness::onset(evaluator, goal, &[access.end], &watch.findings.stated)?;
    let terms = &evaluator.terms;
    let own = terms.symbols(&[access.end]);
    let mut limits = vec![access.end];
    for condition in watch.kernel_conditions(evaluator) {
        if let symbolic::Node::Apply(Op::Less | Op::LessEqual, index, limit) = terms.node(condition)
            && terms.symbols(&[index]).iter().any(|it| own.contains(it))
        {
            limits.push(limit);
        }
    }
    limits.retain(|it| terms.depends_on(*it, Source::Input));
    let subjects = [&onset.conditions[..], &[access.end]].concat();
    if limits.is_empty() || onset.values.wraps(terms, &subjects, None) {
        return None;
    }
    let is_capped = limits.iter().all(|it| *it != access.end && witness::is_capped(evaluator, *it));
    let condition = witness::in_words(terms, &onset.values, &limits).map(Into::into);
    let grounds =
        Grounds { is_threshold: !is_capped && !onset.is_stated, condition, ..Grounds::default() };
    report(
        access,
        Size::Known(terms.exact(size)?.try_into().ok()?),
        &onset.values,
        grounds,
        evaluator,
        watch,
    )
}

/// The first thread, if it goes before the start of an allocation at any size.
fn before_start<'p>(
    access: &Access<'p>,
    evaluator: &mut Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) -> Option<()> {
    const ORDINARY: i128 = 256;
    let (terms, offset) = (&evaluator.terms, access.pointer.offset);
    let first =
        |symbol| Some(if terms.source(symbol) == Some(Source::Input) { ORDINARY } else { 0 });
    terms.evaluate(offset, &first).filter(|it| *it < 0)?;
    let goal = evaluator.terms.apply(Op::Less, offset, Term::ZERO);
    if evaluator.decide(goal) == Some(false)
        || watch.reach(evaluator) == Reach::Data
        || !watch.may_search(access.place)
    {
        return None;
    }
    let values =
        witness::always(evaluator, goal, &subjects(access, offset, evaluator, watch), true)?;
    report(access, Size::Unknown, &values, Grounds::default(), evaluator, watch)
}

fn report<'p>(
    access: &Access<'p>,
    size: Size,
    values: &Assignment,
    grounds: Grounds,
    evaluator: &Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) -> Option<()> {
    let terms = &evaluator.terms;
    let mut place = watch.place(access.pointer, values, access.bytes, evaluator)?;
    place.region.size = size;
    let grid = watch.launch.as_ref()?.sizes.grid.map(|it| it.term);
    let is_of_inputs = grid.iter().all(|it| !terms.depends_on(*it, Source::Unknown));
    let inputs = witness::in_words(terms, values, &[&[access.end][..], &grid].concat());
    let condition = grounds.condition.or(inputs.filter(|_| is_of_inputs).map(Into::into));
    let actor = watch.actor(access.action, access.place, values, evaluator)?;
    let fault = watch.thread_fault(
        ThreadCheck::OutOfBounds,
        Mistake::Overrun,
        actor,
        place,
        values,
        evaluator,
    )?;
    watch.add_thread_fault(crate::model::ThreadFault {
        grounds: Grounds { inputs: true, condition, ..grounds },
        ..fault
    });
    Some(())
}
