//! Finds loops in near-linear time, by collapsing each into its header, innermost first.

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

const NONE: u32 = u32::MAX;

pub(super) fn number(node: NodeIndex) -> u32 {
    node.index() as u32
}

/// A depth-first search from the entry. petgraph's own recurses, or gives only one of the orders.
#[derive(Clone, Debug)]
pub(super) struct Search {
    pub preorder: Vec<u32>,
    started: Vec<u32>,
    pub finished: Vec<u32>,
}

impl Search {
    pub fn of(graph: &DiGraph<(), ()>) -> Self {
        let blocks = graph.node_count();
        let mut search = Self {
            preorder: Vec::with_capacity(blocks),
            started: vec![NONE; blocks],
            finished: vec![NONE; blocks],
        };
        let (mut stack, mut finished) = (Vec::new(), 0);
        let mut next = (blocks > 0).then_some(0);
        loop {
            if let Some(block) = next {
                search.started[block as usize] = search.preorder.len() as u32;
                search.preorder.push(block);
                stack.push((block, graph.neighbors(block.into())));
            }
            let Some((block, successors)) = stack.last_mut() else { return search };
            next = successors.map(number).find(|&successor| !search.reached(successor));
            if next.is_none() {
                search.finished[*block as usize] = finished;
                finished += 1;
                stack.pop();
            }
        }
    }

    pub fn reached(&self, block: u32) -> bool {
        self.started[block as usize] != NONE
    }

    fn is_below(&self, block: u32, ancestor: u32) -> bool {
        let (block, ancestor) = (block as usize, ancestor as usize);
        self.started[ancestor] <= self.started[block]
            && self.finished[block] <= self.finished[ancestor]
    }
}

/// The loop forest. A loop is named by its header, and a cycle with several entries is one loop.
#[derive(Clone, Debug)]
pub struct Loops {
    depths: Vec<u32>,
    /// For each block, the header of the innermost loop around it, but for the loop that it heads.
    outer: Vec<u32>,
    is_header: Vec<bool>,
}

impl Loops {
    pub(super) fn of(graph: &DiGraph<(), ()>, search: &Search) -> Self {
        let mut is_header = vec![false; graph.node_count()];
        let mut outer = vec![NONE; graph.node_count()];
        let mut collapsed = outer.clone();
        let mut pending = Vec::new();
        for &header in search.preorder.iter().rev() {
            let inside = |block: u32| {
                let predecessors = graph.neighbors_directed(block.into(), Direction::Incoming);
                predecessors.map(number).filter(move |&from| search.is_below(from, header))
            };
            pending.extend(inside(header));
            is_header[header as usize] = !pending.is_empty();
            while let Some(block) = pending.pop() {
                let member = outermost(&mut collapsed, block);
                if member != header {
                    (outer[member as usize], collapsed[member as usize]) = (header, header);
                    pending.extend(inside(member));
                }
            }
        }
        let mut depths = vec![0; graph.node_count()];
        for &block in &search.preorder {
            let around = depths.get(outer[block as usize] as usize).copied().unwrap_or(0);
            depths[block as usize] = around + u32::from(is_header[block as usize]);
        }
        Self { depths, outer, is_header }
    }

    pub fn depth(&self, block: u32) -> u32 {
        self.depths[block as usize]
    }

    pub fn is_header(&self, block: u32) -> bool {
        self.is_header[block as usize]
    }

    /// The innermost loop that holds a block.
    pub fn around(&self, block: u32) -> Option<u32> {
        if self.is_header(block) { Some(block) } else { self.parent(block) }
    }

    /// The innermost loop that holds a block and is not headed by it.
    pub fn parent(&self, block: u32) -> Option<u32> {
        Some(self.outer[block as usize]).filter(|&header| header != NONE)
    }
}

/// The header that `block` has been collapsed into so far, shortening the way for the next time.
fn outermost(collapsed: &mut [u32], mut block: u32) -> u32 {
    while collapsed[block as usize] != NONE {
        let above = collapsed[block as usize];
        if collapsed[above as usize] != NONE {
            collapsed[block as usize] = collapsed[above as usize];
        }
        block = above;
    }
    block
}

#[cfg(test)]
mod tests {
    use crate::flow::Cfg;

    fn depths(blocks: usize, edges: &[(u32, u32)]) -> Vec<u32> {
        let cfg = Cfg::new(blocks, edges.iter().copied());
        (0..cfg.block_count()).map(|block| cfg.loop_depth(block)).collect()
    }

    #[test]
    fn nested_loops_add_up() {
        let edges = [(0, 1), (1, 2), (2, 2), (2, 3), (3, 1), (3, 4), (5, 5)];
        assert_eq!(depths(6, &edges), [0, 1, 2, 1, 0, 0]);
    }

    #[test]
    fn a_cycle_with_two_entries_is_one_loop() {
        assert_eq!(depths(4, &[(0, 1), (0, 2), (1, 2), (2, 1), (2, 3)]), [0, 1, 1, 0]);
    }

    #[test]
    fn a_long_chain_does_not_overflow_the_stack() {
        let edges: Vec<_> = (0..200_000).map(|block| (block, (block + 1) % 200_000)).collect();
        assert!(depths(200_000, &edges).iter().all(|&depth| depth == 1));
    }
}
