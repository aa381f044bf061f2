//! The threads that a grid has to spare when it is rounded up from a count.
//!
//! Such a grid implies that many elements, rows or planes, so a spare thread that goes on to its own
//! is out of bounds, unless the buffer may be padded.

use super::{Watch, witness};
use crate::cpp::eval::{Evaluator, Pointer};
use crate::symbolic::{Assignment, Node, Op, Problem, Source, Term, Terms};

/// Counts that leave the last block partly filled. The second is past any cap on the block's size.
const ODD_COUNTS: [i128; 2] = [1001, 2501];
/// A thread with several elements may rely on a count that they divide.
pub const ROUND_COUNTS: [i128; 2] = [1056, 2592];
/// Any other input differs from the count, since it may be a pitch.
const OTHER_SIZE: i128 = 1013;
/// For the other inputs of a count that is a product.
const OTHER_FACTOR: i128 = 3;
const USUAL_BLOCK: i128 = 256;

/// An axis whose blocks are rounded up from `count`, at `span` elements for each.
#[derive(Clone, Copy)]
pub struct Rounded {
    axis: usize,
    count: Term,
    span: Term,
}

/// A spare thread that makes an access.
pub struct Surplus {
    pub values: Assignment,
    /// The size of the buffer, if the access shows it to have no padding.
    pub implied_bytes: Option<u64>,
}

pub fn rounded_axes(evaluator: &Evaluator, watch: &Watch) -> Vec<Rounded> {
    let (terms, Some(launch)) = (&evaluator.terms, &watch.launch) else { return Vec::new() };
    let along = |axis: usize| {
        let (grid, block) = (launch.sizes.grid[axis].term, launch.sizes.block[axis].term);
        let mut spans = vec![block];
        terms.walk(grid, &mut |_, node| {
            if let Node::Apply(Op::Div, _, by) = node
                && terms.exact(by).zip(terms.exact(block)).is_some_and(|(by, it)| by > it && it > 1)
            {
                spans.push(by);
            }
            true
        });
        spans.retain(|it| evaluator.range(*it).most > 1);
        spans
            .into_iter()
            .find_map(|span| Some(Rounded { axis, count: count_of(grid, span, evaluator)?, span }))
    };
    (0..3).filter_map(along).collect()
}

/// The part of the grid's formula that it covers with whole blocks, whatever the inputs.
fn count_of(grid: Term, span: Term, evaluator: &Evaluator) -> Option<Term> {
    const TRIALS: u32 = 12;
    let (terms, mut found) = (&evaluator.terms, None);
    let (symbols, fixed) = (terms.symbols(&[grid]), evaluator.range(span).exact());
    let covers = |count: Term| {
        let counted = terms.symbols(&[count]);
        let holds = |trial: u32, large: Option<Term>| {
            let size = 7 + 37 * (fixed.unwrap_or(USUAL_BLOCK) / 8 + 1) * ((1 << trial) - 1);
            let value = |symbol| {
                let position = symbols.iter().position(|it| *it == symbol)? as i128;
                Some(if large.is_some_and(|it| it != symbol && counted.contains(&symbol)) {
                    3
                } else if counted.contains(&symbol) {
                    // A product of several must still fit 32 bits.
                    let share = if large.is_some() { size } else { root(size, counted.len()) };
                    share / (1 + position * 3) + 1
                } else {
                    USUAL_BLOCK
                })
            };
            let span = fixed.or_else(|| terms.evaluate(span, &value)).filter(|it| *it > 0)?;
            let (grid, count) = (terms.evaluate(grid, &value)?, terms.evaluate(count, &value)?);
            Some(grid == (count + span - 1) / span || grid == count / span + 1)
        };
        (0..TRIALS).all(|trial| holds(trial, None) == Some(true))
            && counted.iter().all(|it| holds(TRIALS / 2, Some(*it)) == Some(true))
    };
    terms.walk(grid, &mut |term, node| {
        // `n + 255` is covered by some blocks too, so a sum with a constant is passed over.
        let is_plain = terms.split_offset(term).1 == 0 && !matches!(node, Node::Wrap(..));
        if found.is_none() && is_plain && is_size(terms, term) && covers(term) {
            found = Some(term);
        }
        found.is_none()
    });
    found
}

fn root(value: i128, degree: usize) -> i128 {
    (value as f64).powf(1.0 / degree as f64).round() as i128
}

/// One access, as the spare threads of one axis make it.
struct Search<'a, 'e, 'p> {
    evaluator: &'a Evaluator<'e, 'p>,
    rounded: Rounded,
    offset: Term,
    /// The buffer's, if it is in view.
    size: Option<Term>,
    grid: Term,
    block: Term,
    thread_index: Term,
    block_index: Term,
    /// The kernel's conditions on the block's index along the axis.
    guards: Vec<Term>,
}

pub fn find<'p>(
    pointer: Pointer,
    axes: &[Rounded],
    evaluator: &Evaluator<'_, 'p>,
    watch: &Watch<'_, 'p>,
) -> Option<Surplus> {
    let (terms, sizes) = (&evaluator.terms, watch.launch.as_ref()?.sizes);
    let (thread, size) = (evaluator.thread.as_ref()?, evaluator.block(pointer.block).size);
    let own = terms.symbols(&[pointer.offset]);
    let extents = sizes.grid.iter().chain(&sizes.block).map(|it| it.term);
    let counted = terms.symbols(&extents.chain(size).collect::<Vec<_>>());
    axes.iter().find_map(|&rounded| {
        let axis = rounded.axis;
        let (thread_index, block_index) = (thread.thread_index[axis], thread.block_index[axis]);
        let mut guards = watch.kernel_conditions(evaluator);
        guards.retain(|it| terms.symbols_of(*it).contains(&block_index));
        // A guard on another input may be one on the same size, which its caller has passed twice.
        let is_foreign = |it: &Term| !is_index(terms, *it) && !counted.contains(it);
        if !own.contains(&thread_index)
            || !own.contains(&block_index)
            || terms.symbols(&guards).iter().any(is_foreign)
        {
            return None;
        }
        let (grid, block) = (sizes.grid[axis].term, sizes.block[axis].term);
        let offset = pointer.offset;
        Search { evaluator, rounded, offset, size, grid, block, thread_index, block_index, guards }
            .run()
    })
}

/// What unseen code gives will do too, since the host would not round it up if it had no need to.
fn is_size(terms: &Terms, term: Term) -> bool {
    terms.depends_on(term, Source::Input) || terms.depends_on(term, Source::Unknown)
}

fn is_index(terms: &Terms, symbol: Term) -> bool {
    terms.source(symbol) == Some(Source::Index)
}

/// A count of `n / 4` is meant for multiples of four.
fn divides_evenly(terms: &Terms, count: Term, inputs: &Assignment) -> bool {
    let mut is_even = true;
    terms.walk(count, &mut |_, node| {
        if let Node::Apply(op @ (Op::Div | Op::Shr), whole, by) = node
            && terms.split_offset(whole).1 == 0
            && let Some((whole, by)) = inputs.value(terms, whole).zip(terms.exact(by))
        {
            let divisor = if op == Op::Div { by } else { 1 << by.clamp(0, 64) };
            is_even &= divisor != 0 && whole % divisor == 0;
        }
        is_even
    });
    is_even
}

impl Search<'_, '_, '_> {
    fn run(&self) -> Option<Surplus> {
        let (terms, Rounded { count, span, .. }) = (&self.evaluator.terms, self.rounded);
        let subjects: Vec<Term> = [self.offset, count, span].into_iter().chain(self.size).collect();
        let problem = witness::problem(self.evaluator, &subjects).or_else(|| {
            let counted = terms.symbols(&[count]);
            let is_free = |it: &Term| {
                is_index(terms, *it)
                    || terms.source(*it) == Some(Source::Input)
                    || counted.contains(it)
            };
            Problem::new(terms, &self.evaluator.state.conditions, &subjects)
                .filter(|it| it.symbols().all(|it| is_free(&it)))
        })?;
        let (inputs, elements, span) = self.inputs(&problem)?;
        let offset = |thread, block| {
            terms.evaluate(self.offset, &|symbol| self.chosen(symbol, &inputs, thread, block))
        };
        let stride = offset(0, 1)? - offset(0, 0)?;
        let each = Some(stride / span).filter(|each| *each > 0 && each * span == stride);
        let (last, threads) = (elements / span, inputs.value(terms, self.block)?);
        let first = if threads == span {
            elements % span
        } else {
            // A guard covers a thread's first element, and perhaps a loop that strides by the grid.
            let is_first = offset(0, 0)? < offset(1, 0)? - offset(0, 0)?;
            (!is_first || !self.is_guarded()).then_some(())?;
            let end = elements * each?;
            (0..threads).find(|thread| offset(*thread, last).is_some_and(|it| it >= end))?
        };
        let reach = |thread: i128| {
            let (thread, block) = (thread % threads, last + thread / threads);
            problem.clone().with_fixed(|it| self.chosen(it, &inputs, thread, block)).near(|_| 0)
        };
        let (values, spare) = (reach(first)?, first + i128::from(self.may_be_one_more(span)));
        reach(spare)?;
        // A guard that is not just off by one is for some other size than the count.
        if self.size.is_none() && threads == span && self.is_guarded() && reach(spare + 1).is_some()
        {
            return None;
        }
        let implied_bytes =
            each.and_then(|each| self.implied_bytes(&values, elements * each, each));
        (implied_bytes.is_some() || self.size.is_some())
            .then_some(Surplus { values, implied_bytes })
    }

    /// Inputs that leave the last block partly filled, with the count and the span that they give.
    fn inputs(&self, problem: &Problem) -> Option<(Assignment, i128, i128)> {
        let (terms, Rounded { count, span, .. }) = (&self.evaluator.terms, self.rounded);
        let (counted, spanned) = (terms.symbols(&[count]), terms.symbols(&[span]));
        let odd = ODD_COUNTS.into_iter().filter(|_| span == self.block);
        odd.chain(ROUND_COUNTS).find_map(|wanted| {
            let with_others = |other| {
                problem.near(|symbol| match () {
                    () if is_index(terms, symbol) => 0,
                    () if counted.last() == Some(&symbol) => wanted,
                    () if counted.contains(&symbol) => OTHER_FACTOR,
                    () if spanned.contains(&symbol) => USUAL_BLOCK,
                    () => other,
                })
            };
            // The host may check that another input is the same size.
            let inputs = with_others(OTHER_SIZE)
                .filter(|it| counted.iter().all(|symbol| it.get(*symbol) != Some(OTHER_SIZE)))
                .or_else(|| with_others(wanted))?;
            let (elements, span) = (inputs.value(terms, count)?, inputs.value(terms, span)?);
            let is_partial = elements > 0 && span > 0 && elements % span != 0;
            (is_partial && divides_evenly(terms, count, &inputs))
                .then_some((inputs, elements, span))
        })
    }

    fn chosen(&self, symbol: Term, inputs: &Assignment, thread: i128, block: i128) -> Option<i128> {
        match symbol {
            _ if symbol == self.thread_index => Some(thread),
            _ if symbol == self.block_index => Some(block),
            _ => inputs.get(symbol),
        }
    }

    /// A grid of `n / block + 1` is also that for `n + 1` elements.
    fn may_be_one_more(&self, span: i128) -> bool {
        let on_whole_blocks = |term| self.evaluator.terms.evaluate(term, &|_| Some(span * span));
        let both = on_whole_blocks(self.grid).zip(on_whole_blocks(self.rounded.count));
        self.size.is_none()
            && both.is_some_and(|(grid, count)| grid * span > count && count % span == 0)
    }

    /// Whether a test bounds this axis on its own.
    fn is_guarded(&self) -> bool {
        let terms = &self.evaluator.terms;
        let is_other_axis = |it: &Term| {
            let thread = self.evaluator.thread.as_ref();
            *it != self.block_index && thread.is_some_and(|thread| thread.block_index.contains(it))
        };
        self.guards.iter().map(|it| terms.symbols(&[*it])).any(|symbols| {
            symbols.contains(&self.thread_index) && !symbols.iter().any(is_other_axis)
        })
    }

    /// `bytes`, if the access lies in the element after them and no other index leaves room there.
    fn implied_bytes(&self, values: &Assignment, bytes: i128, each: i128) -> Option<u64> {
        let terms = &self.evaluator.terms;
        let (offset, span) =
            (values.value(terms, self.offset)?, values.value(terms, self.rounded.span)?);
        let reach = if self.rounded.span == self.block { each } else { each * span };
        let leaves_no_room = |index: &Term| {
            let next = |symbol| Some(values.get(symbol)? + i128::from(symbol == *index));
            let is_guarded = self.guards.iter().any(|it| terms.symbols_of(*it).contains(index));
            terms.evaluate(self.offset, &next).map(|it| it - offset).is_some_and(|stride| {
                let is_grid_stride =
                    values.value(terms, self.grid).is_some_and(|grid| stride == grid * span * each);
                // Rows that are as long as the count leave none, unless a guard knows of them.
                is_grid_stride || (0..reach).contains(&stride) || stride % bytes == 0 && !is_guarded
            })
        };
        let is_other = |it: &Term| {
            is_index(terms, *it)
                && ![self.thread_index, self.block_index].contains(it)
                && self.evaluator.range(*it).exact().is_none()
        };
        let others = terms.symbols(&[self.offset]).into_iter().filter(is_other);
        let is_unpadded = others.into_iter().all(|it| leaves_no_room(&it));
        (is_unpadded && (bytes..bytes + reach).contains(&offset)).then(|| bytes.try_into().ok())?
    }
}
