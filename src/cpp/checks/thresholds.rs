//! The inputs from which CUDA refuses a launch, where nothing in the code bounds them.

use super::witness::{self, Onset};
use crate::cpp::eval::{Evaluator, Launched, MAX_EXTENT};
use crate::model::{InputRanges, Launch, LaunchSize, Setting, Threshold};
use crate::symbolic::{Conditions, Node, Op, Source, Term};
use crate::target::limits::{DEFAULT_SHARED_BYTES, MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK};
use crate::target::{BlockDemand, Device, Limits};

/// No GPU holds a buffer of more elements.
const LARGEST_INPUT: u64 = 1 << 36;

/// At most one for the grid, the block and the shared memory each.
pub fn find<'p>(
    launch: &Launch,
    launched: &Launched<'_, 'p>,
    evaluator: &mut Evaluator<'_, 'p>,
    stated: &InputRanges,
) -> Vec<Threshold> {
    let [grid, block] =
        [launched.sizes.grid, launched.sizes.block].map(|all| all.map(|it| it.term));
    let mut search = Search { launched, evaluator, stated };
    let threads =
        launched.record.bounds.thread_limit().unwrap_or(u64::MAX).min(MAX_THREADS_PER_BLOCK);
    let of_block = (search.over(LaunchSize::Block(2), &block[2..], MAX_BLOCK[2]))
        .or_else(|| search.over(LaunchSize::Threads, &block, threads))
        .or_else(|| search.swapped(launch));
    let of_grid = (search
        .resident_blocks(launch)
        .and_then(|most| search.over(LaunchSize::Blocks, &grid, most)))
    .or_else(|| {
        (1..3).find_map(|axis| {
            search.over(LaunchSize::Grid(axis), &grid[axis..=axis], MAX_GRID[axis])
        })
    })
    .or_else(|| (0..3).find_map(|axis| search.empty(axis, grid[axis])));
    let fixed = launched.record.resources.shared_bytes.guess_or_least();
    let shared = match launch.shared_opt_in {
        Setting::Unset => DEFAULT_SHARED_BYTES.saturating_sub(fixed),
        Setting::Set(bytes) => bytes,
        Setting::Unknown => Limits::largest_shared_per_block().saturating_sub(fixed),
    };
    let of_shared = search.over(LaunchSize::DynamicShared, &[launched.sizes.shared.term], shared);
    [of_block, of_grid, of_shared].into_iter().flatten().collect()
}

/// The opt-in is made on `path`, after a test of the size that leaves out the static shared memory or
/// has too high a bound.
pub fn before_opt_in<'p>(
    path: &Conditions,
    launched: &Launched<'_, 'p>,
    evaluator: &mut Evaluator<'_, 'p>,
    stated: &InputRanges,
) -> Option<Threshold> {
    let shared = launched.sizes.shared.term;
    let limit = DEFAULT_SHARED_BYTES
        .saturating_sub(launched.record.resources.shared_bytes.guess_or_least());
    let most = evaluator.terms.constant(limit);
    let goal = evaluator.terms.apply(Op::Greater, shared, most);
    let terms = &evaluator.terms;
    let tests: Vec<Term> = path.iter().filter(|it| evaluator.decide(*it).is_none()).collect();
    if tests.is_empty() || terms.symbols(&tests) != terms.symbols(&[shared]) {
        return None;
    }
    let Onset { values, is_stated, .. } = witness::onset(evaluator, goal, &[shared], stated)?;
    let is_skipped = tests.iter().any(|it| values.value(terms, *it) == Some(0))
        && !values.wraps(terms, &[shared], None);
    let inputs = witness::named(terms, &values, &[shared]).filter(|_| is_skipped)?;
    Some(Threshold { size: LaunchSize::BeforeOptIn, limit, inputs, is_stated })
}

struct Search<'a, 'e, 's, 'p> {
    launched: &'a Launched<'e, 'p>,
    evaluator: &'a mut Evaluator<'s, 'p>,
    stated: &'a InputRanges,
}

impl Search<'_, '_, '_, '_> {
    /// The most blocks of a cooperative launch that any GPU holds.
    fn resident_blocks(&self, launch: &Launch) -> Option<u64> {
        let threads = launch.threads_per_block().filter(|_| launch.is_cooperative == Some(true))?;
        let demand = BlockDemand { threads, ..BlockDemand::default() };
        Device::all().iter().map(|it| it.sms * it.arch.limits().occupancy(demand).blocks).max()
    }

    fn over(&mut self, size: LaunchSize, factors: &[Term], limit: u64) -> Option<Threshold> {
        let terms = &mut self.evaluator.terms;
        if !factors.iter().any(|it| terms.depends_on(*it, Source::Input)) {
            return None;
        }
        let product = factors.iter().fold(Term::ONE, |all, next| terms.apply(Op::Mul, all, *next));
        let most = terms.constant(limit);
        let goal = terms.apply(Op::Greater, product, most);
        let is_left_to_caps =
            size != LaunchSize::Blocks && witness::is_capped(self.evaluator, product);
        let is_chosen = match size {
            LaunchSize::Block(_) | LaunchSize::Threads => self.is_tile(),
            LaunchSize::Blocks => !factors.iter().any(|it| self.is_count_of_blocks(*it)),
            _ => false,
        };
        if self.evaluator.decide(goal).is_some()
            || is_left_to_caps
            || is_chosen
            || !factors.iter().any(|it| self.follows_data(*it))
        {
            return None;
        }
        self.threshold(size, limit, goal, product)
    }

    /// Whether the block is a setting rather than a size of the data: the grid is divided by what it
    /// rests on, or it is a square and the grid follows the data. A tensor's extent is no setting.
    fn is_tile(&self) -> bool {
        let (terms, sizes) = (&self.evaluator.terms, self.launched.sizes);
        let (grid, block) = (sizes.grid.map(|it| it.term), sizes.block.map(|it| it.term));
        let own = terms.symbols(&block);
        if own.iter().all(|it| terms.range(*it).most == MAX_EXTENT) && block[0] != block[1] {
            return false;
        }
        let mut divides = false;
        for extent in grid {
            terms.walk(extent, &mut |_, node| {
                divides |=
                    matches!(node, Node::Apply(Op::Div, _, by) if terms.symbols(&[by]) == own);
                !divides
            });
        }
        let is_square = block[0] == block[1] && terms.exact(block[0]).is_none();
        divides || is_square && terms.symbols(&grid).iter().any(|it| !own.contains(it))
    }

    /// Whether it is an input, or one divided by the work of a block, and no multiple of a setting.
    fn is_count_of_blocks(&self, extent: Term) -> bool {
        let terms = &self.evaluator.terms;
        let (mut divides, mut multiplies) = (false, false);
        terms.walk(extent, &mut |_, node| {
            divides |= matches!(node, Node::Apply(Op::Div | Op::Shr, ..));
            multiplies |= matches!(node, Node::Apply(Op::Mul, ..));
            true
        });
        terms.exact(extent).is_none() && (divides || !multiplies)
    }

    /// A block of `n / 64 + 1` in a grid of 64, where `n` comes from code out of view.
    fn swapped(&self, launch: &Launch) -> Option<Threshold> {
        let (terms, block) = (&self.evaluator.terms, self.launched.sizes.block[0].term);
        let blocks = i128::from(launch.grid[0].value.filter(|it| it.is_multiple_of(32))?);
        let mut quotient = block;
        while let Node::Wrap(_, inner) = terms.node(quotient) {
            quotient = inner;
        }
        quotient = terms.split_offset(quotient).0;
        let Node::Apply(Op::Div, _, by) = terms.node(quotient) else { return None };
        let is_open = self.evaluator.range(block).most > MAX_THREADS_PER_BLOCK.into()
            && terms.depends_on(block, Source::Unknown);
        let inputs = vec![(launch.block[0].formula.clone()?, MAX_THREADS_PER_BLOCK + 1)];
        (is_open && terms.exact(by) == Some(blocks)).then_some(Threshold {
            size: LaunchSize::Threads,
            limit: MAX_THREADS_PER_BLOCK,
            inputs,
            is_stated: false,
        })
    }

    /// Only a division that rounds down counts: nearly every grid is empty for an empty input.
    fn empty(&mut self, axis: usize, extent: Term) -> Option<Threshold> {
        let terms = &mut self.evaluator.terms;
        let has_block = terms.apply(Op::Greater, extent, Term::ZERO);
        let mut whole = extent;
        while let Node::Wrap(_, inner) = terms.node(whole) {
            whole = inner;
        }
        let Node::Apply(Op::Div | Op::Shr, _, divisor) = terms.node(whole) else { return None };
        terms.exact(divisor)?;
        let is_empty = terms.not(has_block);
        let least = witness::onset(self.evaluator, is_empty, &[extent], self.stated)?;
        if witness::named(&self.evaluator.terms, &least.values, &[extent])?
            .iter()
            .any(|it| it.1 != 1)
        {
            return None;
        }
        let onset = witness::onset(self.evaluator, has_block, &[extent], &InputRanges::new())?;
        let inputs = witness::named(&self.evaluator.terms, &onset.values, &[extent])?;
        Some(Threshold {
            size: LaunchSize::EmptyGrid(axis),
            limit: 1,
            inputs,
            is_stated: least.is_stated,
        })
    }

    fn threshold(
        &self,
        size: LaunchSize,
        limit: u64,
        goal: Term,
        subject: Term,
    ) -> Option<Threshold> {
        let Onset { values, is_stated, .. } =
            witness::onset(self.evaluator, goal, &[subject], self.stated)?;
        let inputs = witness::named(&self.evaluator.terms, &values, &[subject])?;
        let is_real = !values.wraps(&self.evaluator.terms, &[subject], None)
            && inputs.iter().all(|it| (1..=LARGEST_INPUT).contains(&it.1))
            && inputs.iter().any(|it| it.1 > 1);
        is_real.then_some(Threshold { size, limit, inputs, is_stated })
    }

    /// A size that the caller gives outright, and that the kernel is not told of, is the caller's
    /// choice of a launch and no size of its data.
    fn follows_data(&self, size: Term) -> bool {
        let (terms, mut bare) = (&self.evaluator.terms, size);
        while let Node::Wrap(_, inner) = terms.node(bare) {
            bare = inner;
        }
        if terms.source(bare).is_none() {
            return terms.depends_on(size, Source::Input);
        }
        let passed: Vec<Term> =
            self.launched.arguments.iter().filter_map(|it| it.0.term()).collect();
        let is_extent = terms.range(bare).most == MAX_EXTENT;
        let mut divides = false;
        for extent in self.launched.sizes.grid {
            terms.walk(extent.term, &mut |_, node| {
                divides |=
                    matches!(node, Node::Apply(Op::Div, _, by) if terms.symbols(&[by]) == [bare]);
                true
            });
        }
        // The members of a `dim3` and the parameters that stand for them have 32 bits.
        let is_wide = terms.range(bare).most > u32::MAX.into();
        is_extent || !divides && (is_wide && size != bare || terms.symbols(&passed).contains(&bare))
    }
}
