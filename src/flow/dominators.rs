//! Dominators and post-dominators, by Lengauer and Tarjan's "A Fast Algorithm for Finding Dominators
//! in a Flowgraph" (1979), in its simple form. It takes O(m log n) on any graph, where the iterative
//! algorithm that petgraph has is quadratic on blocks that share an exit.

use super::Cfg;

const NONE: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct Dominators {
    parents: Vec<u32>,
    /// Where each block lies in a preorder of the tree, and how many it has below it, itself included.
    ranks: Vec<u32>,
    sizes: Vec<u32>,
}

impl Dominators {
    pub fn of(cfg: &Cfg) -> Self {
        let roots = Vec::from_iter(0..cfg.block_count().min(1));
        Self::new(
            cfg.block_count(),
            &roots,
            |block| cfg.successors(block),
            |block| cfg.predecessors(block),
        )
    }

    /// Post-dominators: the blocks that lie on every way from a block to one of `exits`. Only ways
    /// through blocks that `counts` admits are taken.
    pub fn towards(cfg: &Cfg, exits: &[u32], counts: impl Fn(u32) -> bool) -> Self {
        let before = |block| cfg.predecessors(block).filter(|&before| counts(before));
        Self::new(cfg.block_count(), exits, before, |block| cfg.successors(block))
    }

    fn new<F: Iterator<Item = u32>, B: Iterator<Item = u32>>(
        blocks: u32,
        roots: &[u32],
        forwards: impl Fn(u32) -> F,
        backwards: impl Fn(u32) -> B,
    ) -> Self {
        // Vertices are numbered in the preorder of a search from vertex 0, which leads to each root.
        let (mut block_of, mut parents) = (vec![NONE], vec![0]);
        let mut vertex_of = vec![NONE; blocks as usize];
        let mut pending: Vec<(u32, u32)> = roots.iter().map(|&root| (root, 0)).collect();
        while let Some((block, parent)) = pending.pop() {
            if vertex_of[block as usize] == NONE {
                let vertex = block_of.len() as u32;
                vertex_of[block as usize] = vertex;
                block_of.push(block);
                parents.push(parent);
                pending.extend(forwards(block).map(|next| (next, vertex)));
            }
        }
        let mut forest = Forest::new(block_of.len());
        let mut is_root = vec![false; block_of.len()];
        roots.iter().for_each(|&root| is_root[vertex_of[root as usize] as usize] = true);
        let before = |vertex: usize| {
            let blocks = backwards(block_of[vertex]).map(|block| vertex_of[block as usize]);
            blocks.filter(|&earlier| earlier != NONE).chain(is_root[vertex].then_some(0))
        };
        let dominators = forest.solve(&parents, before);

        let mut below = vec![1; block_of.len()];
        for vertex in (1..block_of.len()).rev() {
            below[dominators[vertex] as usize] += below[vertex];
        }
        let count = blocks as usize;
        let mut tree =
            Self { parents: vec![NONE; count], ranks: vec![NONE; count], sizes: vec![0; count] };
        let mut next_ranks = vec![0; block_of.len()];
        for (vertex, &block) in block_of.iter().enumerate().skip(1) {
            let (block, parent) = (block as usize, dominators[vertex] as usize);
            let rank = next_ranks[parent];
            next_ranks[parent] += below[vertex];
            next_ranks[vertex] = rank + 1;
            (tree.parents[block], tree.ranks[block]) = (block_of[parent], rank);
            tree.sizes[block] = below[vertex];
        }
        tree
    }

    /// The immediate dominator; `None` for a root, and for a block that none reaches.
    pub fn parent(&self, block: u32) -> Option<u32> {
        Some(self.parents[block as usize]).filter(|&parent| parent != NONE)
    }

    /// Every block that is reached dominates itself.
    pub fn dominates(&self, above: u32, block: u32) -> bool {
        let (rank, first) = (self.ranks[block as usize], self.ranks[above as usize]);
        rank != NONE && rank.wrapping_sub(first) < self.sizes[above as usize]
    }

    /// The blocks that are reached, each directly followed by all that it dominates.
    pub fn preorder(&self) -> Vec<u32> {
        let mut order = vec![0; self.sizes.iter().filter(|&&size| size > 0).count()];
        for (block, &rank) in (0..).zip(&self.ranks).filter(|(_, rank)| **rank != NONE) {
            order[rank as usize] = block;
        }
        order
    }
}

/// The paper's forest of the vertices that have been processed.
struct Forest {
    semi: Vec<u32>,
    ancestors: Vec<u32>,
    /// The vertex with the lowest semidominator on the way up to the ancestor.
    labels: Vec<u32>,
    way: Vec<u32>,
}

impl Forest {
    fn new(vertices: usize) -> Self {
        let own = Vec::from_iter(0..vertices as u32);
        Self { semi: own.clone(), ancestors: vec![NONE; vertices], labels: own, way: Vec::new() }
    }

    /// Gives the immediate dominator of each vertex.
    fn solve<B: Iterator<Item = u32>>(
        &mut self,
        parents: &[u32],
        before: impl Fn(usize) -> B,
    ) -> Vec<u32> {
        let mut dominators = vec![0; parents.len()];
        // The vertices that each one semidominates, as linked lists.
        let (mut buckets, mut next) = (vec![NONE; parents.len()], vec![NONE; parents.len()]);
        for vertex in (1..parents.len()).rev() {
            for earlier in before(vertex) {
                let lowest = self.evaluate(earlier);
                self.semi[vertex] = self.semi[vertex].min(self.semi[lowest as usize]);
            }
            next[vertex] =
                std::mem::replace(&mut buckets[self.semi[vertex] as usize], vertex as u32);
            let parent = parents[vertex];
            self.ancestors[vertex] = parent;
            let mut waiting = std::mem::replace(&mut buckets[parent as usize], NONE);
            while waiting != NONE {
                let lowest = self.evaluate(waiting);
                let is_bypassed = self.semi[lowest as usize] < self.semi[waiting as usize];
                dominators[waiting as usize] = if is_bypassed { lowest } else { parent };
                waiting = next[waiting as usize];
            }
        }
        for vertex in 1..parents.len() {
            if dominators[vertex] != self.semi[vertex] {
                dominators[vertex] = dominators[dominators[vertex] as usize];
            }
        }
        dominators
    }

    fn evaluate(&mut self, vertex: u32) -> u32 {
        let mut at = vertex as usize;
        while self.ancestors[at] != NONE && self.ancestors[self.ancestors[at] as usize] != NONE {
            self.way.push(at as u32);
            at = self.ancestors[at] as usize;
        }
        while let Some(below) = self.way.pop() {
            let (below, above) = (below as usize, self.ancestors[below as usize] as usize);
            if self.semi[self.labels[above] as usize] < self.semi[self.labels[below] as usize] {
                self.labels[below] = self.labels[above];
            }
            self.ancestors[below] = self.ancestors[above];
        }
        self.labels[vertex as usize]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The blocks that can be reached from `roots` without passing `avoided`.
    fn reached(edges: &[(u32, u32)], roots: &[u32], avoided: u32) -> Vec<u32> {
        let (mut reached, mut pending) = (Vec::new(), roots.to_vec());
        while let Some(block) = pending.pop() {
            if block != avoided && !reached.contains(&block) {
                reached.push(block);
                pending.extend(edges.iter().filter(|edge| edge.0 == block).map(|edge| edge.1));
            }
        }
        reached
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_block_dominates_what_cannot_be_reached_without_it(
            edges in prop::collection::vec((0..12_u32, 0..12_u32), 0..30),
        ) {
            let cfg = Cfg::new(12, edges.iter().copied());
            let reversed: Vec<_> = edges.iter().map(|&(from, to)| (to, from)).collect();
            let trees = [Dominators::of(&cfg), Dominators::towards(&cfg, &[10, 11], |_| true)];
            for (tree, (edges, roots)) in trees.iter().zip([(&edges, &[0][..]), (&reversed, &[10, 11])]) {
                let all = reached(edges, roots, NONE);
                for above in 0..12 {
                    let without = reached(edges, roots, above);
                    for block in 0..12 {
                        let expected = all.contains(&block) && !without.contains(&block);
                        prop_assert_eq!(tree.dominates(above, block), expected);
                    }
                }
            }
        }
    }

    #[test]
    fn a_long_chain_whose_blocks_share_an_exit_does_not_overflow_the_stack() {
        const EXIT: u32 = 200_000;
        let edges = (0..EXIT).flat_map(|block| [(block, EXIT), (block, block + 1)]);
        let cfg = Cfg::new(EXIT as usize + 1, edges);
        assert_eq!(Dominators::of(&cfg).parent(EXIT), Some(0));
        assert_eq!(Dominators::towards(&cfg, &[EXIT], |_| true).parent(0), Some(EXIT));
    }
}
