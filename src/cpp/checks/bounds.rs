//! Accesses of a kernel past the end of an array or a buffer whose size, or whose index, is a formula.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{MAX_SEARCHES, Reach, Watch, witness};
use crate::cpp::eval::{Evaluator, Event, Pointer};
use crate::cpp::sema::ir::Node;
use crate::model::host::{Fault, FaultKind, Space};
use crate::model::{Action, Grounds, Mistake, Size, ThreadCheck};
use crate::symbolic::{self, Assignment, Op, Source, Term};

/// Shared memory is granted in large units, so a GPU lets a small excess pass.
const SLACK_BYTES: i128 = 1024;
/// An input that leaves the last block partly filled.
const ODD_SIZE: i128 = 1001;

#[derive(Default)]
pub struct Bounds {
    /// The ends of the accesses that have been searched for in this run of a kernel.
    ends: FxHashSet<Term>,
    /// The most that each result of `atomicAdd` on a counter in shared memory can be.
    counters: FxHashMap<Term, i128>,
    counted: FxHashMap<crate::cpp::eval::BlockId, i128>,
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

    fn is_new(&mut self, end: Term) -> bool {
        self.ends.len() < MAX_SEARCHES && self.ends.insert(end)
    }

    fn accessed<'p>(
        &mut self,
        access: &Access<'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) -> Option<()> {
        let block = evaluator.block(access.pointer.block);
        let space = block.space;
        let size = if space == Space::DynamicShared {
            Some(watch.launch.as_ref()?.sizes.shared.term)
        } else {
            block.size
        };
        let goal = size.map(|size| evaluator.terms.apply(Op::Greater, access.end, size));
        if goal.is_some_and(|goal| evaluator.decide(goal) == Some(false)) {
            return None;
        } else if let (Space::DynamicShared, Some(fault)) =
            (space, size.and_then(|size| self.crowded(access, size, evaluator, watch)))
        {
            watch.report(fault, evaluator);
            return None;
        }
        let is_surplus_store = access.action == Action::Write
            && (space.is_cuda_allocation() || space == Space::Unknown);
        if goal.is_none() && !is_surplus_store
            || watch.reach(evaluator) == Reach::Data
            || !self.is_new(access.end)
            || space != Space::DynamicShared && !watch.may_search(access.place)
        {
            return None;
        }
        match (space, size.zip(goal)) {
            (Space::DynamicShared, Some((size, goal))) => {
                let fault = beyond_dynamic(access, size, goal, evaluator, watch)?;
                watch.report(fault, evaluator);
            }
            (Space::Shared | Space::Local, Some((size, goal))) => {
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
                let values =
                    always.or_else(|| surplus_thread(access, evaluator, watch).map(|it| it.0));
                let values = values.filter(|it| it.holds(&evaluator.terms, goal))?;
                let size = Size::Known(values.value(&evaluator.terms, size)?.try_into().ok()?);
                report(access, size, &values, Grounds::default(), evaluator, watch)?;
            }
            (_, None) => {
                let (values, count) = surplus_thread(access, evaluator, watch)?;
                let size = Size::Implied(implied_bytes(access, &values, count, evaluator)?);
                report(access, size, &values, Grounds::default(), evaluator, watch)?;
            }
            _ => {}
        }
        Some(())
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
    if limits.is_empty() || witness::wraps(terms, &onset.values, &[access.end], None) {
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

/// If the grid is rounded up from a count, values for which the first thread past it gets here,
/// and that count.
fn surplus_thread<'p>(
    access: &Access<'p>,
    evaluator: &Evaluator<'_, 'p>,
    watch: &Watch<'_, 'p>,
) -> Option<(Assignment, Term)> {
    let (terms, launch, thread) =
        (&evaluator.terms, watch.launch.as_ref()?, evaluator.thread.as_ref()?);
    let (grid, block) =
        (launch.sizes.grid[0].term, evaluator.range(launch.sizes.block[0].term).exact()?);
    let indices = [thread.thread_index[0], thread.block_index[0]];
    let own = terms.symbols(&[access.end]);
    if block < 2 || !indices.iter().all(|it| own.contains(it)) {
        return None;
    }
    let count = rounded_up_from(grid, block, evaluator)?;
    let size = evaluator.block(access.pointer.block).size.unwrap_or(Term::ZERO);
    // A guard on another input may be one on the same size, which its caller has passed twice.
    let (counted, guards) = (terms.symbols(&[count, size]), watch.kernel_conditions(evaluator));
    let guards: Vec<Term> =
        guards.into_iter().filter(|it| terms.symbols(&[*it]).contains(&indices[1])).collect();
    if terms
        .symbols(&guards)
        .iter()
        .any(|it| terms.source(*it) != Some(Source::Index) && !counted.contains(it))
    {
        return None;
    }
    let subjects = [access.end, count, size];
    let is_index = |symbol| terms.source(symbol) == Some(Source::Index);
    let problem = witness::problem(evaluator, &subjects)?;
    let inputs = problem.near(|symbol| if is_index(symbol) { 0 } else { ODD_SIZE })?;
    let elements = inputs.value(terms, count).filter(|it| *it > 0 && it % block != 0)?;
    let wanted = |symbol, thread: i128| match indices.iter().position(|it| *it == symbol) {
        Some(axis) => Some([thread % block, thread / block][axis]),
        None => inputs.get(symbol),
    };
    // A grid of `n / block + 1` is also that for `n + 1` elements, so the thread after that counts.
    let on_whole_blocks = |term| terms.evaluate(term, &|_| Some(block * block));
    let may_be_one_more = size == Term::ZERO
        && on_whole_blocks(grid)
            .zip(on_whole_blocks(count))
            .is_some_and(|(grid, count)| grid * block > count && count % block == 0);
    let reaches =
        |thread| problem.clone().with_fixed(|symbol| wanted(symbol, thread)).near(|_| 0).is_some();
    let first = elements + i128::from(may_be_one_more);
    // A guard that is not just off by one is for some other size than the count.
    let is_guarded = guards.iter().any(|it| terms.symbols_of(*it).contains(&indices[0]));
    if !reaches(first) || size == Term::ZERO && is_guarded && reaches(first + 1) {
        return None;
    }
    Some((problem.with_fixed(|symbol| wanted(symbol, elements)).near(|_| 0)?, count))
}

/// The part of the grid's formula that it covers with whole blocks, whatever the inputs.
fn rounded_up_from(grid: Term, block: i128, evaluator: &Evaluator) -> Option<Term> {
    let (terms, mut found) = (&evaluator.terms, None);
    let covers = |count: Term| {
        let each = (0..12).map(|trial| {
            let symbols = terms.symbols(&[grid]);
            let size = 7 + 37 * (block / 8 + 1) * ((1 << trial) - 1);
            let value = |symbol| {
                Some(size / (1 + symbols.iter().position(|it| *it == symbol)? as i128 * 3) + 1)
            };
            Some((terms.evaluate(grid, &value)?, terms.evaluate(count, &value)?))
        });
        each.into_iter().all(|it| {
            it.is_some_and(|(grid, count)| {
                grid == (count + block - 1) / block || grid == count / block + 1
            })
        })
    };
    terms.walk(grid, &mut |term, node| {
        // `n + 255` is covered by some blocks too, so a sum with a constant is passed over.
        let is_plain = terms.split_offset(term).1 == 0 && !matches!(node, symbolic::Node::Wrap(..));
        if found.is_none() && is_plain && terms.depends_on(term, Source::Input) && covers(term) {
            found = Some(term);
        }
        found.is_none()
    });
    found
}

/// The size of the buffer, if each thread stores the element after that of the thread before it.
fn implied_bytes(
    access: &Access,
    values: &Assignment,
    count: Term,
    evaluator: &Evaluator,
) -> Option<u64> {
    let terms = &evaluator.terms;
    let bytes = values.value(terms, count)? * i128::from(access.bytes);
    // Any other input may be a pitch that leaves room.
    let inputs = terms.symbols(&[count]);
    let thread = evaluator.thread.as_ref()?;
    let is_along_x = |it: &Term| {
        [thread.thread_index[0], thread.block_index[0]].contains(it)
            || evaluator.range(*it).exact().is_some()
    };
    // Rows that are as long as the count leave no room either, unless a guard knows of them.
    let counts_rows = |index: &Term| {
        let next = |symbol| Some(values.get(symbol)? + i128::from(symbol == *index));
        let is_guarded = evaluator.state.conditions.iter().any(|condition| {
            [*index, thread.block_index[0]]
                .iter()
                .all(|it| terms.symbols_of(condition).contains(it))
        });
        !is_guarded
            && terms.source(*index) == Some(Source::Index)
            && terms.evaluate(access.pointer.offset, &next) == Some(2 * bytes)
    };
    let is_unpadded = terms
        .symbols(&[access.end])
        .iter()
        .all(|it| is_along_x(it) || inputs.contains(it) || counts_rows(it));
    (is_unpadded && values.value(terms, access.pointer.offset)? == bytes)
        .then(|| bytes.try_into().ok())?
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
    let grid = watch.launch.as_ref()?.sizes.grid[0].term;
    let condition = grounds
        .condition
        .or_else(|| witness::in_words(terms, values, &[access.end, grid]).map(Into::into));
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
