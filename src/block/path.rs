//! The unknown conditions under which threads have come to where they are.
//!
//! Paths form a tree whose root is certainty. Two events are only held against each other if one's
//! conditions include the other's, since nothing is known of how different conditions relate.

use super::{Basis, SiteId, Value, identity};

/// A test of ancestry gives up after this many conditions.
const MAX_WALK: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(u32);

impl Path {
    pub const CERTAIN: Self = Self(0);

    /// Paths are numbered densely, so that a driver can keep a table beside them.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A branch on an unknown that differs between threads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    /// The side of it that was taken.
    pub side: Path,
    pub site: SiteId,
    pub basis: Basis,
}

#[derive(Clone)]
struct Node {
    parent: Path,
    depth: u32,
    /// The digest of its own condition; 0 if it has none.
    condition: i64,
    /// Of all its conditions that were not assumed. Equal for paths that took the same turns.
    turns: i64,
    basis: Basis,
    /// The innermost, and the innermost that rests on no guess.
    split: Option<Split>,
    plain_split: Option<Split>,
    limits_index: bool,
    is_merged: bool,
    /// Its own condition, or those of the paths that it merges.
    selector: Option<Value>,
}

impl Node {
    fn add_split(&mut self, split: Split) {
        self.split = Some(split);
        if split.basis < Basis::Guess {
            self.plain_split = self.split;
        }
    }
}

pub struct Paths {
    nodes: Vec<Node>,
    /// What the assumptions so far rest on. Values carry their effects past the end of a path.
    pub assumed: Basis,
}

impl Default for Paths {
    fn default() -> Self {
        let root = Node {
            parent: Path::CERTAIN,
            depth: 0,
            condition: 0,
            turns: 0,
            basis: Basis::Own,
            split: None,
            plain_split: None,
            limits_index: false,
            is_merged: false,
            selector: None,
        };
        Self { nodes: vec![root], assumed: Basis::Own }
    }
}

impl Paths {
    fn node(&self, path: Path) -> &Node {
        &self.nodes[path.index()]
    }

    fn child(&mut self, parent: Path, change: impl FnOnce(&mut Node, Path)) -> Path {
        let (above, path) = (self.node(parent), Path(self.nodes.len() as u32));
        let depth = above.depth + 1;
        let mut node =
            Node { parent, depth, condition: 0, is_merged: false, selector: None, ..*above };
        change(&mut node, path);
        self.nodes.push(node);
        path
    }

    /// The path on which a test was assumed to pass, or inputs were chosen so that it does.
    ///
    /// `limits_index`: the test may be what keeps an index inside its array, as `tid < count` is.
    /// An overrun on such a path would only show that the assumption is wrong.
    pub fn assume(&mut self, parent: Path, basis: Basis, limits_index: bool) -> Path {
        self.assumed = self.assumed.max(basis.clamp(Basis::Input, Basis::Loaded));
        if !limits_index || self.limits_index(parent) {
            return parent;
        }
        self.child(parent, |node, _| node.limits_index = true)
    }

    /// The side of a branch on which an unknown truth value is 1. `split` is the branch, if threads
    /// may disagree on it.
    pub(super) fn fork(
        &mut self,
        parent: Path,
        condition: &Value,
        split: Option<SiteId>,
        limits_index: bool,
    ) -> Path {
        let (digest, basis) = (condition.digest(), condition.basis.max(Basis::Input));
        self.child(parent, |node, side| {
            node.condition = digest;
            node.turns = identity(node.turns, digest);
            node.basis = node.basis.max(basis);
            if let Some(site) = split {
                node.add_split(Split { side, site, basis });
            }
            node.limits_index |= limits_index;
            node.selector = Some(condition.clone());
        })
    }

    /// The path of threads that came by either of two, when others may have gone by neither.
    pub fn merge(&mut self, first: Path, second: Path) -> Path {
        let common = self.common(first, second);
        if common == first || common == second {
            return first.max(second);
        }
        let (a, b) = (self.node(first).clone(), self.node(second).clone());
        if a.parent == b.parent
            && a.condition.wrapping_add(b.condition) == 1
            && a.selector.is_some()
        {
            return common;
        }
        let selector = self.selector(first, second);
        self.child(common, |node, side| {
            let own = |split: &Split| split.side > common;
            if a.turns != node.turns || b.turns != node.turns {
                node.turns = identity(a.turns, b.turns);
            }
            node.basis = a.basis.max(b.basis);
            for split in
                [a.plain_split, b.plain_split, a.split, b.split].into_iter().flatten().filter(own)
            {
                node.add_split(Split { side, ..split });
            }
            node.limits_index = a.limits_index || b.limits_index;
            node.is_merged = true;
            node.selector = Some(selector);
        })
    }

    /// How many there are. A later path has a higher index.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub fn parent(&self, path: Path) -> Path {
        self.node(path).parent
    }

    /// The longest path that both start with.
    pub fn common(&self, mut first: Path, mut second: Path) -> Path {
        while first != second {
            if self.node(first).depth > self.node(second).depth {
                first = self.parent(first);
            } else {
                second = self.parent(second);
            }
        }
        first
    }

    pub fn basis(&self, path: Path) -> Basis {
        self.node(path).basis
    }

    /// An unknown truth value that stands for taking one path and not the other. Threads agree on
    /// it if they agree on the conditions in which the paths differ.
    pub fn selector(&self, first: Path, second: Path) -> Value {
        let depth = self.node(self.common(first, second)).depth;
        let tail = |path| self.ancestors(path).take_while(move |node| node.depth > depth);
        let conditions = tail(first).chain(tail(second)).filter_map(|node| node.selector.as_ref());
        Value::opaque(0, &conditions.collect::<Vec<_>>())
    }

    /// Whether some threads of a step may be on this path while others are not.
    pub fn is_per_thread(&self, path: Path) -> bool {
        self.node(path).split.is_some()
    }

    pub(super) fn split(&self, path: Path) -> Option<Split> {
        self.node(path).split
    }

    pub(super) fn plain_split(&self, path: Path) -> Option<Split> {
        self.node(path).plain_split
    }

    pub(super) fn limits_index(&self, path: Path) -> bool {
        self.node(path).limits_index
    }

    fn ancestors(&self, path: Path) -> impl Iterator<Item = &Node> {
        let above = |node: &&Node| (node.depth > 0).then(|| self.node(node.parent));
        std::iter::successors(Some(self.node(path)), above).take(MAX_WALK)
    }

    /// The truth of a condition that has already been branched on.
    pub(super) fn answer(&self, path: Path, condition: &Value) -> Option<bool> {
        const RECENT: usize = 16;
        let digest = condition.digest();
        let tested = |node: &&Node| [digest, 1_i64.wrapping_sub(digest)].contains(&node.condition);
        self.ancestors(path).take(RECENT).find(tested).map(|node| node.condition == digest)
    }

    /// The digest of its latest condition, if all threads agree on its conditions and none is a guess.
    pub(super) fn uniform_condition(&self, path: Path) -> Option<i64> {
        let is_plain = self.basis(path) < Basis::Guess && !self.is_per_thread(path);
        let latest = self.ancestors(path).find(|node| node.condition != 0 || node.is_merged)?;
        (is_plain && !latest.is_merged).then_some(latest.condition)
    }

    /// Whether the conditions of `outer` all hold on `path`.
    pub(super) fn implies(&self, path: Path, outer: Path) -> bool {
        let turns = self.node(outer).turns;
        turns == 0 || self.ancestors(path).any(|node| node.turns == turns)
    }

    pub(super) fn are_nested(&self, first: Path, second: Path) -> bool {
        self.implies(first, second) || self.implies(second, first)
    }

    /// Whether one thread can be on `first` while another is on `second`. A guard on each thread's
    /// own data may admit one thread alone.
    pub(super) fn can_coincide(&self, first: Path, second: Path) -> bool {
        !(self.is_per_thread(first) && self.is_per_thread(second)) && self.are_nested(first, second)
    }

    /// Whether on `path` the threads that took `side` have met those that did not.
    pub(super) fn has_rejoined(&self, path: Path, side: Path) -> bool {
        let common = self.common(path, side);
        let mut below =
            self.ancestors(path).take_while(|node| node.depth > self.node(common).depth);
        let is_after_merge =
            path > side && below.by_ref().last().is_some_and(|node| node.is_merged);
        common != side && (common == path || is_after_merge)
    }
}
