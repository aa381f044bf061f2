//! An order of the blocks in which edges lead forwards and each loop is one stretch.
//!
//! Threads that always run the earliest block they are waiting at come together again as soon as
//! they can, and finish a loop before they go past it.

use std::ops::Range;

use super::Cfg;

const NONE: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct NestedOrder {
    /// The reachable ones.
    pub blocks: Vec<u32>,
    positions: Vec<u32>,
    /// For a header the number of blocks in its loop, and for any other block 1.
    sizes: Vec<u32>,
}

impl NestedOrder {
    pub fn of(cfg: &Cfg) -> Self {
        let (order, count) = (cfg.reverse_postorder(), cfg.block_count() as usize);
        let mut sizes = vec![1; count];
        for &block in order.iter().rev() {
            if let Some(header) = cfg.loops.parent(block) {
                sizes[header as usize] += sizes[block as usize];
            }
        }
        // Each loop hands out the places of its stretch, and the last entry those of the function.
        let (mut free, mut positions) = (vec![0; count + 1], vec![NONE; count]);
        let mut blocks = vec![0; order.len()];
        for block in order {
            let owner = cfg.loops.parent(block).map_or(count, |header| header as usize);
            let position = free[owner];
            free[owner] += sizes[block as usize];
            free[block as usize] = position + 1;
            (positions[block as usize], blocks[position as usize]) = (position, block);
        }
        Self { blocks, positions, sizes }
    }

    /// Of a reachable block.
    pub fn position(&self, block: u32) -> u32 {
        self.positions[block as usize]
    }

    /// The positions of a loop's blocks.
    pub fn stretch(&self, header: u32) -> Range<u32> {
        self.position(header)..self.position(header) + self.sizes[header as usize]
    }

    pub fn holds(&self, header: u32, block: u32) -> bool {
        self.stretch(header).contains(&self.position(block))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_finished_before_its_exit() {
        for exit_first in [false, true] {
            let mut edges = vec![(0, 1), (1, 2), (1, 3), (3, 4), (4, 4), (4, 5), (5, 1)];
            if exit_first {
                edges.swap(1, 2);
            }
            let order = NestedOrder::of(&Cfg::new(6, edges));
            assert_eq!(order.blocks, [0, 1, 3, 4, 5, 2]);
            assert_eq!((order.stretch(1), order.stretch(4)), (1..5, 3..4));
        }
    }
}
