//! A control-flow graph over numbered blocks, for PTX and machine code alike.

use petgraph::Direction;
use petgraph::graph::DiGraph;

use super::loops::{Loops, Search, number};

/// Block 0 is the entry.
#[derive(Clone, Debug)]
pub struct Cfg {
    graph: DiGraph<(), ()>,
    search: Search,
    pub loops: Loops,
}

impl Cfg {
    /// Edges to or from blocks that do not exist are left out.
    pub fn new(blocks: usize, edges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut graph = DiGraph::with_capacity(blocks, 2 * blocks);
        (0..blocks).for_each(|_| _ = graph.add_node(()));
        for (from, to) in edges.into_iter().filter(|&(from, to)| (from.max(to) as usize) < blocks) {
            graph.add_edge(from.into(), to.into(), ());
        }
        let search = Search::of(&graph);
        let loops = Loops::of(&graph, &search);
        Self { graph, search, loops }
    }

    pub fn block_count(&self) -> u32 {
        self.graph.node_count() as u32
    }

    pub fn successors(&self, block: u32) -> impl Iterator<Item = u32> {
        self.graph.neighbors(block.into()).map(number)
    }

    pub fn predecessors(&self, block: u32) -> impl Iterator<Item = u32> {
        self.graph.neighbors_directed(block.into(), Direction::Incoming).map(number)
    }

    pub fn is_reachable(&self, block: u32) -> bool {
        self.search.reached(block)
    }

    /// Falls along every edge but those that close a loop.
    pub fn postorder(&self, block: u32) -> u32 {
        self.search.finished[block as usize]
    }

    /// The reachable blocks, each after all that lead to it but for the edges that close a loop.
    pub fn reverse_postorder(&self) -> Vec<u32> {
        let mut order = vec![0; self.search.preorder.len()];
        let last = order.len().saturating_sub(1);
        for &block in &self.search.preorder {
            order[last - self.postorder(block) as usize] = block;
        }
        order
    }

    /// The number of loops around a block. A cycle with several entries counts as one loop.
    pub fn loop_depth(&self, block: u32) -> u32 {
        self.loops.depth(block)
    }
}
