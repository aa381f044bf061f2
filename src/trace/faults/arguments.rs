//! A real launch's arguments, with each pointer traced to its allocation.

use crate::device::{Field, FieldValue, GivenLaunch};
use crate::model::host::{FaultKind, Pointer, Space};
use crate::trace::event::Queued;
use crate::trace::memory::{Host, Target};

/// Where systems put mappings. Such a number that no allocation holds may be any kind of memory.
const ADDRESSES: std::ops::Range<u64> = 1 << 46..1 << 48;
const WORD: usize = 8;

/// What a pointer among the arguments leads to.
pub struct Buffer {
    pub parameter: usize,
    pub address: u64,
    pub pointer: Pointer,
    /// Why a kernel cannot use it.
    pub fault: Option<FaultKind>,
}

pub struct Arguments {
    pub launch: GivenLaunch,
    /// By the numbers that the launch gives them.
    pub buffers: Vec<Buffer>,
}

impl Arguments {
    pub fn of(queued: &Queued, host: &Host, reaches_pageable: bool) -> Option<Self> {
        let (mut arguments, mut buffers) = (Vec::new(), Vec::new());
        for (parameter, bytes) in queued.arguments.as_ref()?.iter().enumerate() {
            let mut fields = Vec::new();
            for (chunk, offset) in bytes.chunks(WORD).zip((0..).step_by(WORD)) {
                let word = chunk.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
                let may_point = bytes.len().is_multiple_of(WORD);
                let buffer = if may_point {
                    buffer(parameter, word, queued, host, reaches_pageable)
                } else {
                    None
                };
                let value = match &buffer {
                    Some(Buffer { pointer, fault: None, .. }) => FieldValue::Inside {
                        buffer: buffers.len() as u32,
                        bytes: pointer.block.bytes?,
                        offset: pointer.offset?,
                    },
                    Some(_) => {
                        FieldValue::Inside { buffer: buffers.len() as u32, bytes: 0, offset: 0 }
                    }
                    None if may_point && ADDRESSES.contains(&word) => FieldValue::Unknown,
                    // The machine keeps a number of 32 bits with its sign.
                    None if chunk.len() == 4 => FieldValue::Bits((word as i32).into()),
                    None => FieldValue::Bits(word.cast_signed()),
                };
                buffers.extend(buffer);
                fields.push(Field { offset, bytes: chunk.len() as u32, value });
            }
            arguments.push(fields);
        }
        let launch = GivenLaunch {
            grid: Some(queued.grid),
            block: Some(queued.block),
            dynamic_shared: Some(queued.shared),
            arguments: Some(arguments),
        };
        Some(Self { launch, buffers })
    }

    /// For each word that is zero: its parameter, and the launch in which it is an empty buffer
    /// with a number that no other has.
    pub fn with_each_null(&self) -> impl Iterator<Item = (usize, GivenLaunch)> {
        let fields =
            self.launch.arguments.iter().flatten().enumerate().flat_map(|(parameter, fields)| {
                fields.iter().enumerate().map(move |(position, field)| (parameter, position, field))
            });
        let zeros = fields.filter(|(.., field)| {
            field.bytes as usize == WORD && matches!(field.value, FieldValue::Bits(0))
        });
        zeros.filter_map(|(parameter, position, _)| {
            let mut launch = self.launch.clone();
            launch.arguments.as_mut()?[parameter][position].value =
                FieldValue::Inside { buffer: self.buffers.len() as u32, bytes: 0, offset: 0 };
            Some((parameter, launch))
        })
    }
}

fn buffer(
    parameter: usize,
    address: u64,
    queued: &Queued,
    host: &Host,
    reaches_pageable: bool,
) -> Option<Buffer> {
    let target = |address| host.target(address, queued.memory_events);
    let is_end_of_live = || matches!(target(address.wrapping_sub(1)), Target::Live(_));
    let (pointer, fault) = match target(address) {
        Target::Live(pointer) => (pointer, None),
        _ if is_end_of_live() => return None,
        // The host may have been given the addresses of a freed block since.
        _ if queued.host_addresses.contains(&address) && !reaches_pageable => {
            let pointer = Pointer::somewhere_in(Space::Pageable);
            (pointer.clone(), Some(FaultKind::HostPointerInKernel(pointer)))
        }
        // A mapping that is not traced may have taken them too, so only a fault shows it.
        Target::Ended(pointer, fault) if queued.is_suspect => (pointer, Some(*fault)),
        _ => return None,
    };
    Some(Buffer { parameter, address, pointer, fault })
}
