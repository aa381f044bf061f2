//! The `EIATTR_` records of `.nv.info` sections, which cubins hold and nvdisasm prints.

use std::sync::Arc;

use super::{Function, Spills, Stack};
use crate::figure::{Figure, Origin};
use crate::model::Param;
use crate::target::limits::MAX_REGISTERS_PER_THREAD;

const MAX_THREADS: u8 = 0x05;
const EXTERNS: u8 = 0x0f;
const REQUIRED_THREADS: u8 = 0x10;
const FRAME_SIZE: u8 = 0x11;
const MIN_STACK_SIZE: u8 = 0x12;
const PARAM: u8 = 0x17;
const PARAM_BYTES: u8 = 0x19;
const MAX_REGISTERS: u8 = 0x1b;
const REGISTERS: u8 = 0x2f;
const BRANCH_TARGETS: u8 = 0x34;
const CLUSTER: u8 = 0x3d;
const EXPLICIT_CLUSTER: u8 = 0x3e;
const MAX_CLUSTER_RANK: u8 = 0x3f;
const LARGE_PARAM: u8 = 0x45;
const SYSTEM_CALLS: u8 = 0x46;
const BARRIERS: u8 = 0x4c;
const ANNOTATIONS: u8 = 0x55;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5b;

const SPILL_ANNOTATION: u32 = 1;

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub attribute: u8,
    /// The value of a record without data.
    pub value: u16,
    pub data: &'a [u8],
}

/// The records of a section. One that is blank or cut off gives `None`, and is the last.
pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = Option<Record<'_>>> {
    std::iter::from_fn(move || {
        let (&[format, attribute, low, high], rest) = bytes.split_first_chunk()?;
        let value = if format == 2 { low.into() } else { u16::from_le_bytes([low, high]) };
        let split = match format {
            0 => None,
            4 => rest.split_at_checked(value.into()),
            _ => Some((&[][..], rest)),
        };
        bytes = split.map_or(&[], |(_, rest)| rest);
        Some(split.map(|(data, _)| Record { attribute, value, data }))
    })
}

impl Record<'_> {
    fn words(&self) -> impl Iterator<Item = u32> {
        self.data.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
    }

    fn word(&self, index: usize) -> Option<u32> {
        self.words().nth(index)
    }

    fn extents(&self) -> Option<[u32; 3]> {
        Some([self.word(0)?, self.word(1)?, self.word(2)?])
    }

    /// The symbol that a record of the module's own `.nv.info` is about.
    pub fn symbol(&self) -> Option<u32> {
        self.word(0).filter(|_| matches!(self.attribute, REGISTERS | FRAME_SIZE | MIN_STACK_SIZE))
    }

    /// Adds what the record says to the function that it is about.
    pub fn apply(
        &self,
        function: &mut Function,
        origin: Origin,
        name_of: impl Fn(u32) -> Option<Arc<str>>,
    ) {
        let bounds = &mut function.bounds;
        match (self.attribute, self.word(1)) {
            (REGISTERS, Some(count)) => function.registers = Figure::exact(count.into(), origin),
            (FRAME_SIZE, bytes) => function.frame_bytes = bytes,
            (MIN_STACK_SIZE, Some(u32::MAX)) => function.stack = Stack::Unbounded,
            (MIN_STACK_SIZE, Some(bytes)) => function.stack = Stack::Bytes(bytes),
            (MAX_THREADS, _) => bounds.max_threads = self.extents(),
            (REQUIRED_THREADS, _) => bounds.required_threads = self.extents(),
            (CLUSTER, _) => bounds.cluster = self.extents(),
            (EXPLICIT_CLUSTER, _) => bounds.explicit_cluster = true,
            (BLOCKS_ARE_CLUSTERS, _) => bounds.grid_counts_clusters = true,
            (MAX_CLUSTER_RANK, _) => bounds.max_cluster_blocks = self.word(0),
            (MAX_REGISTERS, _) if u64::from(self.value) < MAX_REGISTERS_PER_THREAD => {
                bounds.max_registers = Some(self.value.into());
            }
            (PARAM_BYTES, _) => function.param_bytes = Some(self.value.into()),
            (BARRIERS, _) => function.barriers = Some(self.value.into()),
            (PARAM | LARGE_PARAM, Some(place)) => {
                let packed = self.word(2).unwrap_or(0);
                let size = if self.attribute == PARAM { packed >> 18 } else { packed & 0xffff };
                function.params.push(Param { offset: place >> 16, size, ..Param::default() });
            }
            (EXTERNS, _) => function.callees.extend(self.words().filter_map(name_of)),
            (SYSTEM_CALLS, _) => {
                function.system_calls.extend(self.words());
                function.system_calls.sort();
            }
            (BRANCH_TARGETS, _) => self.add_jumps(&mut function.jumps),
            (ANNOTATIONS, _) => self.add_spills(&mut function.spills),
            _ => {}
        }
    }

    /// Each table is the branch's offset, a word of flags, a count, and the targets.
    fn add_jumps(&self, jumps: &mut Vec<(u32, u32)>) {
        let mut words = self.words();
        while let (Some(branch), Some(count)) = (words.next(), words.nth(1)) {
            jumps.extend(words.by_ref().take(count as usize).map(|target| (branch, target)));
        }
    }

    fn add_spills(&self, spills: &mut Spills) {
        let mut offsets = match std::mem::take(spills) {
            Spills::Marked(offsets) => offsets,
            Spills::Unmarked => Vec::new(),
        };
        let mut words = self.words();
        // The length of other kinds is not known, so nothing after one can be read.
        while let (Some(SPILL_ANNOTATION), Some(offset)) = (words.next(), words.next()) {
            offsets.push(offset);
        }
        offsets.sort();
        *spills = Spills::Marked(offsets);
    }
}
