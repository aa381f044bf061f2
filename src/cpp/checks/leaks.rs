//! Allocations that are made again and again and never freed.

use rustc_hash::FxHashSet;

use super::Watch;
use crate::cpp::eval::{BlockId, Evaluator, Event, Start, Value};
use crate::cpp::sema::Loc;
use crate::model::host::{Fault, FaultKind};
use crate::source::Location;
use crate::symbolic::{Node, Op, Source, Term};

/// An allocation that is not yet known to be freed, handed on or lost.
struct Allocated<'p> {
    block: BlockId,
    /// The loop around it.
    repeat: Option<Loc<'p>>,
    /// How many frames were open.
    depth: usize,
}

#[derive(Default)]
pub struct Leaks<'p> {
    allocations: Vec<Allocated<'p>>,
    /// Where allocations were made that were then lost.
    lost_before: FxHashSet<Location>,
}

impl<'p> Leaks<'p> {
    pub fn observe(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let depth = evaluator.frames.len();
        match *event {
            // One that stands for many rounds is not followed to its free.
            Event::Allocation { block, replaced, .. }
                if evaluator.repetition.further == Some(0) =>
            {
                if replaced.is_some() && !follows_failure(evaluator) {
                    self.report_unreachable(
                        |it| Some(it.block) == replaced,
                        &[],
                        true,
                        evaluator,
                        watch,
                    );
                }
                self.allocations.push(Allocated {
                    block,
                    repeat: evaluator.repetition.innermost,
                    depth,
                });
            }
            _ if self.allocations.is_empty() || evaluator.thread.is_some() => {}
            // What `main` still holds as it ends is left to the system.
            Event::Leave if depth == 2 && watch.start != Start::Function => {
                let held = evaluator.reachable(&evaluator.roots());
                self.allocations.retain(|it| !held.contains(&it.block));
            }
            Event::Return { .. } if depth == 1 && watch.start != Start::Function => {
                self.at_end(evaluator, watch)
            }
            Event::End if evaluator.state.conditions.len() == 0 => self.at_end(evaluator, watch),
            Event::Return { function, kept } if !function.is_library() => {
                let is_own = |it: &Allocated| {
                    it.depth == depth + 1 || it.depth > depth && it.repeat.is_some()
                };
                self.report_unreachable(is_own, &kept, true, evaluator, watch);
                // What the call has kept is now its caller's to free.
                self.allocations
                    .iter_mut()
                    .filter(|it| it.depth > depth)
                    .for_each(|it| it.depth = depth);
                self.allocations.retain(|it| !evaluator.block(it.block).is_escaped);
            }
            // A path that returns a constant is taken for one that reports a failure.
            Event::Jump { result }
                if evaluator.repetition.innermost.is_some()
                    && result.term().is_none()
                    && !evaluator.state.conditions.is_same(&evaluator.frame().conditions) =>
            {
                self.report_unreachable(
                    |it| it.repeat.is_some() && it.depth == depth,
                    &[result],
                    false,
                    evaluator,
                    watch,
                );
            }
            _ => {}
        }
    }

    /// As the program or its context ends. What is allocated once may be left to the system.
    fn at_end(&mut self, evaluator: &Evaluator<'_, 'p>, watch: &mut Watch<'_, 'p>) {
        let place = |it: &Allocated| evaluator.block(it.block).origin.map(|origin| origin.1.key());
        let places: Vec<_> = self.allocations.iter().map(place).collect();
        let is_one_of_many = |it: &Allocated| {
            it.repeat.is_some() && places.iter().filter(|other| **other == place(it)).count() > 1
        };
        self.report_unreachable(is_one_of_many, &[], true, evaluator, watch);
    }

    /// `is_settled`: no other path can still free them.
    fn report_unreachable(
        &mut self,
        is_wanted: impl Fn(&Allocated<'p>) -> bool,
        kept: &[&Value<'p>],
        is_settled: bool,
        evaluator: &Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let is_outstanding = |it: &Allocated<'p>| {
            is_wanted(it)
                && evaluator.state.machine.is_live(it.block.number())
                && !evaluator.block(it.block).is_escaped
        };
        if !self.allocations.iter().any(is_outstanding) {
            return;
        }
        let roots = [evaluator.roots(), evaluator.escaped()].concat();
        let in_reach = evaluator.reachable(roots.iter().chain(kept.iter().copied()));
        for lost in self
            .allocations
            .extract_if(.., |it| is_outstanding(it) && !in_reach.contains(&it.block))
        {
            let block = evaluator.describe_block(lost.block);
            let Some(origin) = block.origin.clone() else { continue };
            let was_lost_before = is_settled && !self.lost_before.insert(origin.location.clone());
            let is_repeated = lost.repeat.is_some() || was_lost_before;
            let kind =
                FaultKind::Leak { block, repeat: lost.repeat.map(|at| at.location()), is_repeated };
            watch
                .findings
                .add_fault(Fault { is_certain: is_repeated, ..Fault::new(&origin, kind) });
        }
    }
}

/// Whether the path may be one on which a call of CUDA has failed, as a second try's is.
pub fn follows_failure(evaluator: &Evaluator) -> bool {
    let terms = &evaluator.terms;
    let is_success = |it| matches!(terms.node(it), Node::Apply(Op::Equal, _, Term::ZERO));
    evaluator
        .state
        .conditions
        .iter()
        .any(|it| terms.depends_on(it, Source::Device) && !is_success(it))
}
