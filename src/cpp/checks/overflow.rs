//! Offsets and counts of bytes that are computed in 32 bits, with the inputs at which they wrap.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Reach, Watch, witness};
use crate::cpp::eval::{Evaluator, Event, Launched, Value};
use crate::cpp::sema::ir::{ExprKind, Node, without_conversions};
use crate::model::host::{Call, Fault, FaultKind, Space};
use crate::model::{Action, Grounds, Label, Mistake, ThreadCheck, ThreadFault};
use crate::symbolic::{self, Op, Source, Term, Terms, Width};
use crate::target::limits::MAX_GRID;

/// Searches in one run of a kernel.
const MAX_SEARCHES: usize = 12;
/// Well past any count of 32 bits.
const WIDE: i128 = 5 << 30;
/// No GPU holds a larger buffer.
const LARGEST_BUFFER: i128 = 256 << 30;

#[derive(Default)]
pub struct Overflow<'p> {
    /// The expression that computes each result that may not fit its type.
    wraps: FxHashMap<Term, Node<'p>>,
    tried: FxHashSet<Term>,
    /// What the running kernel has shown.
    found: Vec<Product>,
}

#[derive(Clone, Copy, PartialEq)]
enum Product {
    /// A row times its length.
    Row,
    /// The block's index times its size, where the count and the index have 64 bits.
    Flat,
}

impl Product {
    /// Each row has its own threshold, and the first need not be the lowest.
    fn most_in_kernel(self) -> usize {
        if self == Self::Row { 4 } else { 1 }
    }
}

/// The results of 32 bits in the term that may not fit, outermost first.
fn wrapping(terms: &Terms, term: Term) -> Vec<(Width, Term)> {
    let mut all = Vec::new();
    terms.walk(term, &mut |_, node| {
        all.extend(if let symbolic::Node::Wrap(width @ Width { bits: 32, .. }, whole) = node {
            Some((width, whole))
        } else {
            None
        });
        !matches!(
            node,
            symbolic::Node::Select(..) | symbolic::Node::Apply(Op::Rem | Op::BitAnd | Op::Min, ..)
        )
    });
    all
}

/// Whether a sum holds a product, other than one that is in another result of 32 bits.
fn has_product(terms: &Terms, whole: Term, is_factor: &impl Fn(Term, Term) -> bool) -> bool {
    match terms.node(whole) {
        symbolic::Node::Apply(Op::Mul | Op::Shl, a, b) if is_factor(a, b) => true,
        symbolic::Node::Apply(Op::Add | Op::Sub | Op::Mul, a, b) => {
            [a, b].into_iter().any(|it| has_product(terms, it, is_factor))
        }
        _ => false,
    }
}

/// How many variables its longest product has.
fn factors(terms: &Terms, term: Term) -> u32 {
    match terms.node(term) {
        symbolic::Node::Constant(_) => 0,
        symbolic::Node::Wrap(_, inner) => factors(terms, inner),
        symbolic::Node::Apply(Op::Mul, a, b) => factors(terms, a) + factors(terms, b),
        symbolic::Node::Apply(Op::Add | Op::Sub, a, b) => factors(terms, a).max(factors(terms, b)),
        _ => 1,
    }
}

/// Whether it is written with 64 bits, and not just converted to them.
fn is_written_wide(node: Node) -> bool {
    without_conversions(node).ty.width().is_some_and(|it| it.bits == 64)
}

/// Whether the path rests on no data other than the row itself, which a witness chooses.
fn is_reached_by_choice(whole: Term, evaluator: &Evaluator, watch: &Watch) -> bool {
    let terms = &evaluator.terms;
    let is_chosen = |it: &Term| match terms.source(*it) {
        Some(Source::Data | Source::Unknown) => terms.symbols_of(whole).contains(it),
        _ => true,
    };
    watch.reach(evaluator) != Reach::Data
        || terms.symbols(&watch.kernel_conditions(evaluator)).iter().all(is_chosen)
}

impl<'p> Overflow<'p> {
    pub fn observe(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        match *event {
            Event::MayWrap { whole, node } => _ = self.wraps.entry(whole).or_insert(node),
            Event::Launch(launched) if evaluator.thread.is_none() => {
                self.tried.clear();
                self.found.clear();
                self.widened_arguments(launched, evaluator, watch);
            }
            Event::Size { bytes, call } => {
                let fault =
                    self.overflowed(bytes.term, evaluator).map(|kind| Fault::new(call, kind));
                let fault = fault.or_else(|| self.size_onset(bytes.term, call, evaluator, watch));
                fault.into_iter().for_each(|fault| watch.report(fault, evaluator));
            }
            Event::Offset { pointer, count, stride, node }
                if evaluator.thread.is_some()
                    && watch.wants(ThreadCheck::IndexOverflow)
                    && stride.is_exact =>
            {
                self.offset_onset(pointer, count, stride.bytes, node, evaluator, watch);
            }
            _ => {}
        }
    }

    /// A count of 64 bits or a pointer's offset that the host has computed in 32.
    fn widened_arguments(
        &mut self,
        launched: &Launched<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        for (value, node) in launched.arguments {
            // Offsets with fewer factors are everywhere, and need sizes that few programs have.
            let (term, least) = match value {
                Value::Pointer(pointer) => (Some(pointer.offset), 3),
                _ => (value.term().filter(|_| is_written_wide(node)), 2),
            };
            let terms = &evaluator.terms;
            if let Some(term) = term.filter(|it| terms.depends_on(*it, Source::Input))
                && wrapping(terms, term).iter().any(|it| factors(terms, it.1) >= least)
                && watch.may_search(node)
                && let Some(fault) = self.size_onset(term, launched.call, evaluator, watch)
            {
                watch.report(fault, evaluator);
            }
        }
    }

    fn label(&self, whole: Term, evaluator: &Evaluator<'_, 'p>) -> Option<Label> {
        let node = self.wraps.get(&whole).filter(|it| !it.at.is_library())?;
        Some(Label {
            location: node.at.location(),
            text: evaluator.quote(node).unwrap_or_default().to_string(),
        })
    }

    fn overflowed(&self, bytes: Term, evaluator: &Evaluator<'_, 'p>) -> Option<FaultKind> {
        let terms = &evaluator.terms;
        let mut found = None;
        // The innermost comes last, and is where it began.
        terms.walk(bytes, &mut |term, node| {
            if let (symbolic::Node::Wrap(width, whole), Some(wrapped)) = (node, terms.exact(term))
                && let (Some(exact), Some(expression)) =
                    (terms.exact(whole), self.label(whole, evaluator))
            {
                found = Some(FaultKind::SizeOverflow {
                    expression,
                    exact,
                    wrapped,
                    bits: width.bits.into(),
                });
            }
            !matches!(node, symbolic::Node::Select(..))
        });
        let negative = terms
            .exact(bytes)
            .and_then(|it| u64::try_from(it).ok())
            .filter(|bytes| bytes.cast_signed() < 0);
        found.or(negative.map(|bytes| FaultKind::NegativeSize { bytes }))
    }

    /// The inputs at which one result passes its type and nothing else has.
    fn onset(
        (width, whole): (Width, Term),
        others: &[Term],
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &Watch,
    ) -> Option<witness::Onset> {
        let most = evaluator.terms.constant(width.range().most);
        let goal = evaluator.terms.apply(Op::Greater, whole, most);
        if evaluator.decide(goal).is_some() {
            return None;
        }
        let onset = witness::onset_with_rows(evaluator, goal, &[whole], &watch.findings.stated)?;
        let subjects: Vec<Term> =
            others.iter().chain(&onset.conditions).copied().chain([whole]).collect();
        (!onset.values.wraps(&evaluator.terms, &subjects, Some(whole))).then_some(onset)
    }

    fn size_onset(
        &mut self,
        bytes: Term,
        call: &Call,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) -> Option<Fault> {
        let mut products = wrapping(&evaluator.terms, bytes);
        products.retain(|it| has_product(&evaluator.terms, it.1, &|_, _| true));
        if products.iter().any(|it| evaluator.terms.depends_on(it.1, Source::Unknown)) {
            watch.note_unknown_size(None, evaluator);
        }
        if !self.tried.insert(products.last()?.1) {
            return None;
        }
        // An outer one counts only if it wraps before those inside it.
        let (width, whole, expression, onset) =
            products.into_iter().find_map(|(width, whole)| {
                let expression = self
                    .label(whole, evaluator)
                    .filter(|_| evaluator.terms.depends_on(whole, Source::Input))?;
                Some((
                    width,
                    whole,
                    expression,
                    Self::onset((width, whole), &[], evaluator, watch)?,
                ))
            })?;
        let exact = onset.values.value(&evaluator.terms, whole)?;
        let kind =
            FaultKind::SizeOverflow { expression, exact, wrapped: width.wrap(exact), bits: 32 };
        let witness = Some(witness::in_words(&evaluator.terms, &onset.values, &[whole])?);
        Some(Fault { witness, is_remote: !onset.is_stated, ..Fault::new(call, kind) })
    }

    fn offset_onset(
        &mut self,
        pointer: &Value<'p>,
        count: Term,
        stride: u64,
        node: Node<'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) -> Option<()> {
        let launch = watch.launch.as_ref()?;
        let terms = &evaluator.terms;
        // A flat index that is taken apart and put together again stays within the count of 32 bits
        // that bounds it, so only a row times a length counts.
        let is_row = |a: Term, b: Term| {
            terms.exact(a).is_none()
                && terms.exact(b).is_none()
                && [a, b].iter().any(|it| terms.depends_on(*it, Source::Input))
        };
        let block_index = evaluator.thread.as_ref()?.block_index;
        let is_flat = |index| {
            terms
                .symbols_of(index)
                .iter()
                .any(|it| terms.source(*it) == Some(Source::Index) && !block_index.contains(it))
        };
        let is_taken_apart = |whole| {
            let mut found = false;
            terms.walk(whole, &mut |_, node| {
                found |= matches!(node, symbolic::Node::Apply(Op::Div | Op::Rem, index, by) if is_flat(index) && terms.exact(by).is_none());
                !found
            });
            found
        };
        let (grid, given) = (launch.sizes.grid.map(|it| it.term), launch.numbers.clone());
        let block = block_index[0];
        let is_wide =
            |it: &Term| terms.range(*it).most > WIDE && terms.depends_on(*it, Source::Input);
        let has_wide_count = matches!(node.kind, ExprKind::Advance { count, .. } if is_written_wide(count))
            && given.iter().any(is_wide);
        let results = wrapping(terms, count);
        let kind_of = |whole| match () {
            () if has_product(terms, whole, &is_row) && !is_taken_apart(whole) => {
                Some(Product::Row)
            }
            () if has_wide_count && has_product(terms, whole, &|a, b| [a, b].contains(&block)) => {
                Some(Product::Flat)
            }
            () => None,
        };
        // What the host has computed is passed over, since a launch that it spoils does not get here.
        let is_hosts = |whole| {
            let mut found = false;
            for term in grid.iter().chain(&given) {
                terms.walk(*term, &mut |it, _| {
                    found |= it == whole;
                    !found
                });
            }
            found && results.len() > 1
        };
        let innermost = |kind| {
            let found =
                results.iter().rfind(|it| kind_of(it.1) == Some(kind) && !is_hosts(it.1))?;
            Some((kind, *found))
        };
        let (kind, (width, whole)) =
            innermost(Product::Row).or_else(|| innermost(Product::Flat)).filter(|it| {
                self.found.iter().filter(|found| **found == it.0).count() < it.0.most_in_kernel()
            })?;
        if self.tried.len() >= MAX_SEARCHES
            || !self.tried.insert(whole)
            || !is_reached_by_choice(whole, evaluator, watch)
            || !watch.may_search(node)
        {
            return None;
        }
        let base = evaluator.pointer(pointer).filter(|it| {
            matches!(
                evaluator.block(it.block).space,
                Space::Unknown | Space::Device | Space::Managed | Space::Pinned
            )
        })?;
        let others = [&grid[..], &given].concat();
        let onset = Self::onset((width, whole), &others, evaluator, watch)?;
        if kind == Product::Flat {
            // With a count of 32 bits only the last block can pass them.
            let (most, terms) = (evaluator.terms.constant(WIDE), &mut evaluator.terms);
            let goal = terms.apply(Op::Greater, whole, most);
            let far = witness::onset(evaluator, goal, &[whole], &watch.findings.stated)?;
            (!far.values.wraps(&evaluator.terms, &others, None)).then_some(())?;
        }
        let (terms, values) = (&evaluator.terms, &onset.values);
        let exact =
            values.value(terms, whole).filter(|it| it * i128::from(stride) <= LARGEST_BUFFER)?;
        let is_launched = grid
            .into_iter()
            .zip(MAX_GRID)
            .all(|(it, most)| values.value(terms, it).is_none_or(|it| it <= most.into()));
        let actor = watch
            .actor(Action::Compute, self.wraps.get(&whole)?, values, evaluator)
            .filter(|_| is_launched)?;
        let other = watch.actor(Action::Read, node, values, evaluator);
        let mut place =
            watch.place(crate::cpp::eval::Pointer::to(base.block), values, stride, evaluator)?;
        place.offset = None;
        let mistake = Mistake::Overflow {
            exact: exact.try_into().ok()?,
            wrapped: width.wrap(exact).try_into().ok()?,
        };
        let fault = watch.thread_fault(
            ThreadCheck::IndexOverflow,
            mistake,
            actor,
            place,
            values,
            evaluator,
        )?;
        let limits =
            witness::conditions_on(evaluator, whole, |it| terms.source(it) == Some(Source::Index));
        let condition = Some(
            witness::in_words(terms, values, &[&[whole][..], &grid, &limits].concat())?.into(),
        );
        let grounds = Grounds {
            inputs: true,
            condition,
            is_threshold: !onset.is_stated,
            ..Grounds::default()
        };
        self.found.push(kind);
        watch.add_thread_fault(ThreadFault { other, grounds, ..fault });
        Some(())
    }
}
