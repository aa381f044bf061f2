//! The blocks that a launch is run with, when its formulas leave them open.

use rustc_hash::FxHashMap;

use super::given::{AMPLE, Argument, Given};
use crate::block::{WARP, search};
use crate::cpp::eval::Evaluator;
use crate::cpp::sema::Instance;
use crate::cpp::summary::Effects;
use crate::model::volume;
use crate::symbolic::{Assignment, Node, Source, Term, Terms};
use crate::target::limits::MAX_THREADS_PER_BLOCK;

/// The operations that may be spent on finding inputs for the blocks to try.
const MAX_SEARCH_WORK: u64 = 400_000;
const MAX_CASES: usize = 4;
pub const SPARE_THREADS: u32 = 11;
/// It ends inside a warp, and is no power of two.
pub const ODD_BLOCK: Block = [128 - SPARE_THREADS, 1, 1];

type Block = [u32; 3];

#[derive(Default)]
pub struct Blocks {
    /// The only one, or the few that the host chooses among. The faults of each stand.
    pub cases: Vec<Block>,
    pub usual: Vec<Block>,
    pub rare: Vec<Block>,
    /// The one that all large inputs get, as from `min(n, 1024)`.
    pub capped: Option<Block>,
    /// The inputs that give each, and [`ODD_BLOCK`] if the host makes the block as wide as a size.
    pub inputs: FxHashMap<Block, Assignment>,
}

impl Blocks {
    pub fn of<'p>(
        evaluator: &mut Evaluator<'_, 'p>,
        kernel: &'p Instance<'p>,
        given: &Given<'p>,
        effects: Effects,
    ) -> Self {
        let terms = &mut evaluator.terms;
        let extents =
            given.block.map(|it| u32::try_from(given.conditions.range(terms, it).exact()?).ok());
        let mut blocks = Self::default();
        if let [Some(x), Some(y), Some(z)] = extents {
            blocks.cases.push([x, y, z]);
            return blocks;
        }
        let deadline = terms.work() + MAX_SEARCH_WORK;
        let mut admitted = |terms: &mut Terms, mut all: Vec<Block>| {
            all.retain_mut(|block| {
                *block = std::array::from_fn(|axis| extents[axis].unwrap_or(block[axis]));
                !blocks.inputs.contains_key(block)
                    && terms.work() < deadline
                    && given
                        .inputs_for(terms, *block)
                        .is_some_and(|it| blocks.inputs.insert(*block, it).is_none())
            });
            all
        };
        let cooperates = effects.intersects(Effects::SYNCHRONIZES | Effects::NAMES_SHARED);
        if let (true, [None, Some(_), Some(_)]) = (cooperates, extents)
            && let Some(widths) = cases_of(terms, given.block[0]).filter(|it| it.len() <= MAX_CASES)
        {
            let cases = admitted(terms, widths.into_iter().map(|x| [x, 1, 1]).collect());
            if !cases.is_empty() {
                return Self { cases, ..blocks };
            }
        }
        let read = [Effects::THREAD_X, Effects::THREAD_Y, Effects::THREAD_Z];
        let axes =
            std::array::from_fn(|axis| effects.contains(read[axis]) && extents[axis] != Some(1));
        let (usual, rare) = search::blocks(axes, &evaluator.sema.bounds(kernel));
        let [mut usual, mut rare] = [usual, rare].map(|all| admitted(terms, all));
        let capped = cap_of(given, terms).filter(|_| cooperates);
        admitted(terms, Vec::from_iter(capped));
        let follows_size = follows_size(given, terms);
        if cooperates && follows_size {
            admitted(terms, vec![ODD_BLOCK]);
        }
        // One warp shows no race between warps, and so would clear the kernel of all.
        let has_warps = |block: &Block| volume(*block) > WARP as u64;
        if (follows_size || given.block.iter().any(|it| is_formula(terms, *it)))
            && usual.iter().any(has_warps)
        {
            usual.retain(has_warps);
            rare.retain(has_warps);
        }
        Self { usual, rare, capped: capped.filter(|it| blocks.inputs.contains_key(it)), ..blocks }
    }
}

/// The constants that it chooses among, if it is nothing else.
fn cases_of(terms: &Terms, extent: Term) -> Option<Vec<u32>> {
    let (mut pending, mut found) = (vec![extent], Vec::new());
    while let Some(term) = pending.pop().filter(|_| found.len() <= MAX_CASES) {
        match terms.node(term) {
            Node::Select(_, yes, no) => pending.extend([no, yes]),
            Node::Wrap(_, inner) => pending.push(inner),
            _ => found.push(terms.exact(term)?.try_into().ok()?),
        }
    }
    Some(found)
}

fn cap_of(given: &Given, terms: &Terms) -> Option<Block> {
    let for_inputs = |size| {
        let value = |symbol| (terms.source(symbol) == Some(Source::Input)).then_some(size);
        let [x, y, z] = given.block.map(|it| u32::try_from(terms.evaluate(it, &value)?).ok());
        Some([x?, y?, z?])
    };
    for_inputs(AMPLE).filter(|it| {
        for_inputs(4 * AMPLE) == Some(*it) && (1..=MAX_THREADS_PER_BLOCK).contains(&volume(*it))
    })
}

/// Whether the host works it out, and does not just pass on what it is given.
fn is_formula(terms: &Terms, extent: Term) -> bool {
    match terms.node(extent) {
        Node::Wrap(_, inner) => is_formula(terms, inner),
        node => !matches!(node, Node::Symbol(_) | Node::Constant(_)),
    }
}

/// Whether the kernel is also given an input that its block rests on.
fn follows_size(given: &Given, terms: &Terms) -> bool {
    let mut inputs = terms.symbols(&given.block);
    inputs.retain(|it| terms.source(*it) == Some(Source::Input));
    let rests_on_one = |number| terms.symbols_of(number).iter().any(|it| inputs.contains(it));
    given.arguments.iter().any(|it| matches!(it, Argument::Number(it) if rests_on_one(*it)))
}
