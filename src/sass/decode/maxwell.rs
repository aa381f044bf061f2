//! The 64-bit encoding of sm_50 to sm_62, whose top bits are the opcode.

use super::{Encoding, access_bytes, target};
use crate::model::InstructionClass as Class;
use crate::sass::{Body, Callee, Op};

const BYTES: usize = 8;
const STACK_POINTER: u64 = 1;
const NOP: u64 = 0x50b0;
const BRANCH: u64 = 0xe240;

#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    fn bits(self, low: u32, count: u32) -> u64 {
        (self.0 >> low) & ((1 << count) - 1)
    }

    fn opcode(self) -> u64 {
        self.bits(48, 16) & 0xfff8
    }

    /// Of a branch or call, in bytes from the next instruction.
    fn distance(self) -> i64 {
        (self.bits(20, 24) as i64) << 40 >> 40
    }

    fn class(self) -> Class {
        match self.opcode() {
            0xef40 | 0xef50 => Class::LocalMemory,
            0xeed0 | 0xeed8 | 0xeec8 => Class::GlobalMemory,
            0xef48 | 0xef58 => Class::SharedMemory,
            0xef90 | 0x8000..=0xbff8 => Class::OtherMemory,
            0xebf8..=0xee78 | 0xeef0 => Class::Atomic,
            0xf0a8 => Class::Barrier,
            0xe240 | 0xe250 | 0xe300 | 0xe320 | 0xe340 | 0xe350 | 0xf0f8 => Class::Branch,
            0xe220 | 0xe260 => Class::Call,
            // DADD, DMUL, DFMA and DSETP, each with a register, a constant or an immediate.
            opcode => match opcode >> 4 {
                0x5c7 | 0x4c7 | 0x387 | 0x397 | 0x5c8 | 0x4c8 | 0x388 | 0x398 => Class::Fp64,
                0x5b7 | 0x4b7 | 0x367 | 0x377 | 0x537 => Class::Fp64,
                0x5b8 | 0x4b8 | 0x368 | 0x378 => Class::Fp64,
                _ => Class::Other,
            },
        }
    }

    /// A call has no guard, and a branch may also test the condition code.
    fn is_conditional(self, class: Class) -> bool {
        class != Class::Call
            && (self.bits(16, 4) != 7 || (class == Class::Branch && self.bits(0, 5) != 0xf))
    }

    fn op(self, offset: u32) -> Option<Op> {
        let target = || Encoding::Maxwell.entry(target(offset + BYTES as u32, self.distance()));
        let moves_stack = self.bits(0, 8) == STACK_POINTER && self.bits(8, 8) == STACK_POINTER;
        Some(match self.opcode() {
            0xef40 => Op::LocalLoad(access_bytes(self.bits(48, 3))),
            0xef50 => Op::LocalStore(access_bytes(self.bits(48, 3))),
            BRANCH => Op::Branch(target()),
            // BRX; and BRK, CONT and SYNC, which go where an earlier instruction said.
            0xe250 | 0xe340 | 0xe350 | 0xf0f8 => Op::Jump,
            0xe260 => Op::Call(Callee::At(target())),
            0xe220 => Op::Call(Callee::Unresolved),
            0xe300 => Op::Exit,
            0xe320 => Op::Return,
            0x1c08 if moves_stack => Op::Reserve((self.bits(20, 32) as i32).unsigned_abs()),
            0x5c10 if moves_stack => Op::Alloca,
            _ => return None,
        })
    }
}

pub(super) fn decode(code: &[u8]) -> Body {
    let words = code.as_chunks::<BYTES>().0.iter().enumerate().filter(|(index, _)| index % 4 != 0);
    let words =
        words.map(|(index, bytes)| ((index * BYTES) as u32, Word(u64::from_le_bytes(*bytes))));
    let is_padding = |&(offset, word): &(u32, Word)| {
        word.opcode() == NOP || word.op(offset) == Some(Op::Branch(offset))
    };
    let last = words.clone().rfind(|instruction| !is_padding(instruction));
    let end = last.map_or(0, |(offset, _)| offset + BYTES as u32);
    let mut body = Body { end, ..Body::default() };
    for (offset, word) in words.take_while(|(offset, _)| *offset < end) {
        let class = word.class();
        body.push(class, offset, word.op(offset).zip(Some(word.is_conditional(class))));
    }
    body
}
