//! Conditions. A bounds test on an unknown input is better passed than taken both ways, so inputs
//! are assumed to be ample unless the run is asked to leave them open.

use super::Run;
use super::control::State;
use super::value::{Lanes, int_of};
use crate::block::search::{Choice, Inputs, first_left_out};
use crate::block::{Basis, Comparison, Int, Mask, Path, Paths, Test, Value, WARP};
use crate::cpp::sema::Loc;
use crate::cpp::sema::ir::{ExprKind, Node, Stmt};
use crate::cpp::syntax::ast::Flags;
use crate::symbolic::Op;

const MAX_PARTIAL_BLOCKS: usize = 2;
/// An input is still recognised with a constant of this size added.
const MAX_EXCESS: u64 = 1 << 12;

#[derive(Default)]
pub struct Guards<'p> {
    /// The outcome that the condition in hand should have, if it has any choice.
    pub wanted: Option<bool>,
    /// Counts the tests that were answered by an assumption.
    pub assumed: u32,
    /// One of them bounded a thread's index in the grid.
    pub has_bounded_grid: bool,
    /// The identities of the numbers among the inputs, in the order of the launch's symbols.
    pub inputs: Vec<Option<i64>>,
    /// A test that was assumed may be what keeps an index inside its array. Values carry that past
    /// the end of the branch.
    limit: Option<Limit<'p>>,
}

/// Where the first such test was assumed.
struct Limit<'p> {
    frames: usize,
    state: State<'p>,
}

impl Guards<'_> {
    pub fn kept_on(&self, path: Path, paths: &mut Paths) -> Path {
        if self.limit.is_some() { paths.assume(path, Basis::Input, true) } else { path }
    }
}

/// Whether it does no more than trap, perhaps after a message.
pub fn traps(node: Node) -> bool {
    match &node.kind {
        ExprKind::Call(call) => call.callee.has(Flags::NO_RETURN),
        ExprKind::Sequence(first, second) => traps(first) || traps(second),
        ExprKind::Throw => true,
        _ => false,
    }
}

/// Whether the statement ends by leaving the code around it.
pub fn leaves(statement: &Stmt) -> bool {
    match statement {
        Stmt::Block(inner) => inner.last().is_some_and(leaves),
        Stmt::Evaluate(node) => traps(node),
        Stmt::Return(..) | Stmt::Break | Stmt::Continue | Stmt::Goto(..) => true,
        _ => false,
    }
}

/// Whether all threads agree on `tid < 256 * n` or the like. The identity of an unknown multiple of a
/// power of two is such a multiple too.
fn lies_in_one_window(comparison: Comparison, left: &Value, right: &Value, threads: &Mask) -> bool {
    let gap = match comparison {
        Comparison::Less | Comparison::GreaterOrEqual => left.minus(right),
        Comparison::Greater | Comparison::LessOrEqual => right.minus(left),
        Comparison::Equal | Comparison::NotEqual => return false,
    };
    let first = gap.identity_of(0);
    let window = 1_i64 << first.trailing_zeros().min(16);
    window >= WARP as i64
        && threads
            .iter()
            .all(|thread| (0..window).contains(&gap.identity_of(thread).wrapping_sub(first)))
}

impl<'p> Run<'_, 'p> {
    pub(super) fn condition(&mut self, node: Node<'p>, wanted: Option<bool>) -> Lanes<'p> {
        self.guards.wanted = wanted;
        self.evaluate(node)
    }

    /// Runs a branch or loop at `at`. The limits that were assumed in it end with it, if no variable
    /// holds a number that they decided. `work` says whether it has made all such variables unknown.
    pub(super) fn confining(&mut self, at: Loc<'p>, work: impl FnOnce(&mut Self) -> bool) {
        let (was_limited, had_undefined) =
            (self.guards.limit.is_some(), self.machine.has_undefined());
        let departures = self.departures;
        let has_forgotten = work(self);
        if was_limited || had_undefined || departures != self.departures {
            return;
        }
        if let Some(limit) = self.guards.limit.take()
            && !has_forgotten
            && (self.machine.has_undefined() || self.keeps_effect(&limit, at))
        {
            self.guards.limit = Some(limit);
        }
    }

    fn keeps_effect(&self, limit: &Limit<'p>, at: Loc<'p>) -> bool {
        let is_decided = |now: &Lanes<'p>| match now {
            Lanes::Number(it) => it.value.is_known() || it.value.origin().is_some(),
            other => !matches!(other, Lanes::Unset),
        };
        let slots = limit.state.slots.iter().zip(self.state.slots.iter());
        limit.frames != self.frames.len()
            || slots.zip(self.frame().locals).any(|((before, now), local)| {
                local.at.range.start < at.range.start && !before.is_same(now) && is_decided(now)
            })
            || self.has_new_cell(&limit.state.memory, is_decided)
    }

    /// `node` is the comparison, and `operand` its first operand.
    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        [left, right]: [&Lanes<'p>; 2],
        operand: Node<'p>,
        wanted: Option<bool>,
    ) -> Lanes<'p> {
        let (ty, a, b) = (int_of(operand.ty), self.number(left), self.number(right));
        let mut truth = self.charged(a.compare(comparison, ty, &b));
        if !truth.is_known()
            && !truth.is_uniform()
            && self.inputs == Inputs::Open
            && lies_in_one_window(comparison, &a, &b, &self.state.threads)
        {
            let [a, b] = [&a, &b].map(|side| Value::unknown(side.identity_of(0), side.basis()));
            truth = a.compare(comparison, ty, &b).resting_on(truth.basis());
        }
        if truth.is_known() && a.is_uniform() && b.is_uniform() {
            let axes = left.grid_axes() | right.grid_axes();
            (0..3).for_each(|axis| self.leads.block_tests[axis] |= axes == 1 << axis);
        }
        if truth.is_known() || truth.basis() >= Basis::Guess {
            return Lanes::derived(truth, &[left, right]);
        }
        self.leads.has_unknown_branch = true;
        let is_of_grid = left.is_of_grid() || right.is_of_grid();
        let test = Test { comparison, ty, left: &a, right: &b };
        let Some(answer) = self.settle(test, wanted, is_of_grid) else {
            return Lanes::derived(truth, &[left, right]);
        };
        let is_sign = |value: &Value, other: &Value| {
            other.is_uniform() && value.constant().is_some_and(|it| it.unsigned_abs() <= 1)
        };
        let limits_index = !is_of_grid && !is_sign(&a, &b) && !is_sign(&b, &a);
        self.guards.assumed += 1;
        if limits_index && self.guards.limit.is_none() {
            self.guards.limit =
                Some(Limit { frames: self.frames.len(), state: self.state.clone() });
        }
        self.state.path = self.machine.paths_mut().assume(
            self.state.path,
            a.basis().max(b.basis()),
            limits_index,
        );
        Lanes::derived(Value::known(answer.into()), &[left, right])
    }

    fn settle(&mut self, test: Test, wanted: Option<bool>, is_of_grid: bool) -> Option<bool> {
        if self.inputs == Inputs::Open || self.general_depth > 0 {
            return None;
        }
        let threads = self.state.threads;
        if let Some(answer) = self.assumptions.decide(test, &threads) {
            return Some(answer);
        }
        // With nothing else to go by, an index lies below what it is compared with.
        let is_less = matches!(test.comparison, Comparison::Less | Comparison::LessOrEqual);
        let is_index = |value: &Value| value.is_known() && (is_of_grid || !value.is_uniform());
        let wanted = match wanted {
            _ if is_index(test.left) && wanted.is_none() => is_less,
            _ if is_index(test.right) && wanted.is_none() => !is_less,
            _ => wanted?,
        };
        let comparison = if wanted { test.comparison } else { test.comparison.negated() };
        if !self.assumptions.assume(Test { comparison, ..test }, &threads) {
            return None;
        }
        self.note_partial_block(test.left, test.right, !is_of_grid);
        self.note_partial_block(test.right, test.left, !is_of_grid);
        Some(wanted)
    }

    /// Threads divide an index of their own by it.
    pub(super) fn note_divisor(&mut self, op: Op, by: &Value) {
        self.leads.counts_warps |=
            matches!((op, by.constant()), (Op::Div, Some(32)) | (Op::Shr, Some(5)));
        if self.leads.divisor.is_none() && op != Op::Shr && !by.is_known() {
            let identity = Some(by.wrapped(Int::I64).identity_of(0));
            self.leads.divisor =
                self.guards.inputs.iter().position(|it| *it == identity).map(|it| it as u32);
        }
    }

    /// Finds the value of an input for which a bounds test would cut a block short.
    fn note_partial_block(&mut self, index: &Value, bound: &Value, is_remote: bool) {
        let last = first_left_out(index, &self.state.threads, self.machine.threads());
        self.guards.has_bounded_grid |= last.is_some() && !is_remote;
        let choices = &mut self.leads.partial_blocks;
        let has_room =
            choices.iter().filter(|it| it.is_remote == is_remote).count() < MAX_PARTIAL_BLOCKS;
        let Some(last) = last.filter(|_| has_room) else { return };
        let excess = |input: i64| bound.wrapped(Int::I64).identity_of(0).wrapping_sub(input);
        let near = self.guards.inputs.iter().zip(0..).find_map(|(input, position)| {
            Some((position, excess((*input)?))).filter(|it| it.1.unsigned_abs() < MAX_EXCESS)
        });
        if let Some((parameter, excess)) = near
            && choices.iter().all(|known| known.parameter != parameter)
        {
            choices.push(Choice {
                parameter,
                offset: 0,
                value: index.identity_of(last) - excess,
                is_remote,
            });
        }
    }
}
