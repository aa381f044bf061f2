//! From the raw addresses of a running program to the machine's blocks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::Machine;
use crate::model::host::{Block, Call, Pointer, Space};

/// Holds the live blocks and the most recently ended ones, so its size stays bounded.
#[derive(Debug, Default)]
pub struct Addresses {
    blocks: BTreeMap<u64, Arc<Block>>,
    /// The start and id of each block, oldest first.
    ages: VecDeque<(u64, u64)>,
    allocations: u64,
}

impl Addresses {
    const MAX_ENDED: usize = 1 << 14;

    /// Records an allocation that succeeded. Blocks that it overlaps are forgotten.
    pub fn allocate(
        &mut self,
        machine: &mut Machine,
        start: u64,
        bytes: u64,
        space: Space,
        call: &Call,
    ) {
        let end = start.saturating_add(bytes.max(1));
        while let Some((&old, _)) =
            self.blocks.range(..end).next_back().filter(|(old, block)| end_of(**old, block) > start)
        {
            self.remove(machine, old);
        }
        self.allocations += 1;
        let origin = Some(call.clone());
        let block = Arc::new(Block { id: self.allocations, space, bytes: Some(bytes), origin });
        machine.allocate(&block);
        self.ages.push_back((start, block.id));
        self.blocks.insert(start, block);
        if self.allocations.is_multiple_of(Self::MAX_ENDED as u64) {
            self.prune(machine);
        }
    }

    /// `None` if no known block holds the address.
    pub fn find(&self, address: u64) -> Option<Pointer> {
        let (&start, block) = self.blocks.range(..=address).next_back()?;
        (address < end_of(start, block))
            .then(|| Pointer::to(block.clone(), i64::try_from(address - start).ok()))
    }

    fn prune(&mut self, machine: &mut Machine) {
        let mut ages = std::mem::take(&mut self.ages);
        let mut young = ages.split_off(ages.len().saturating_sub(Self::MAX_ENDED));
        for (start, id) in ages {
            match self.blocks.get(&start).filter(|block| block.id == id) {
                Some(block) if machine.has_ended(block.id) => self.remove(machine, start),
                Some(_) => self.ages.push_back((start, id)),
                None => {}
            }
        }
        self.ages.append(&mut young);
    }

    fn remove(&mut self, machine: &mut Machine, start: u64) {
        if let Some(block) = self.blocks.remove(&start) {
            machine.forget(&block);
        }
    }
}

fn end_of(start: u64, block: &Block) -> u64 {
    start.saturating_add(block.bytes.unwrap_or(0).max(1))
}
