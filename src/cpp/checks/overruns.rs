//! The witness of an overrun, for each kind of memory that `bounds` watches.

use super::surplus::{self, Rounded};
use super::{Reach, Watch, witness};
use crate::cpp::eval::{Evaluator, Pointer};
use crate::cpp::sema::ir::Node;
use crate::model::host::{Fault, FaultKind};
use crate::model::{Action, Grounds, Mistake, Size, ThreadCheck};
use crate::symbolic::{self, Assignment, Op, Source, Term};

/// Shared memory is granted in large units, so a GPU lets a small excess pass.
const SLACK_BYTES: i128 = 1024;

pub struct Access<'p> {
    pub pointer: Pointer,
    pub end: Term,
    pub bytes: u64,
    pub place: Node<'p>,
    pub action: Action,
}

/// Where the size is an input, a guard on another input may be one on the same size.
pub fn subjects(access: &Access, size: Term, evaluator: &Evaluator, watch: &Watch) -> Vec<Term> {
    let (terms, mut all) = (&evaluator.terms, vec![access.end, size]);
    if terms.depends_on(size, Source::Input) {
        let mut guarded = terms.symbols(&watch.kernel_conditions(evaluator));
        guarded.retain(|it| terms.source(*it) == Some(Source::Input));
        all.extend(guarded);
    }
    all
}

/// A buffer whose size is a formula. With no witness `found` yet, ragged and oblong sizes are tried.
pub fn beyond_formula<'p>(
    access: &Access<'p>,
    size: Term,
    goal: Term,
    found: Option<Assignment>,
    axes: &[Rounded],
    evaluator: &mut Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) -> Option<()> {
    let Some(values) =
        found.or_else(|| at_ragged_sizes(access, size, goal, axes, evaluator, watch))
    else {
        return beyond_oblong(access, size, goal, evaluator, watch);
    };
    let size = Size::Known(values.value(&evaluator.terms, size)?.try_into().ok()?);
    report(access, size, &values, Grounds::default(), evaluator, watch)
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
pub fn beyond_fixed_buffer<'p>(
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

pub fn beyond_dynamic<'p>(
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
pub fn beyond_array<'p>(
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
pub fn before_start<'p>(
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

pub fn report<'p>(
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
