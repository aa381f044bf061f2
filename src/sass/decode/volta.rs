//! The 128-bit encoding of sm_70 and later, whose low 12 bits are the opcode.

use super::{access_bytes, target};
use crate::model::InstructionClass as Class;
use crate::sass::{Body, Callee, Op};
use crate::target::Arch;
use crate::text::KIB;

const BYTES: usize = 16;
const STACK_POINTER: u64 = 1;
const ALWAYS: u64 = 7;
const NOP: u64 = 0x918;
const BRANCH: u64 = 0x947;

const fn class_of(opcode: u16) -> Class {
    match opcode {
        0x983 | 0x387 | 0x987 => Class::LocalMemory,
        0x381 | 0x981 | 0x386 | 0x986 | 0xdae | 0xfae => Class::GlobalMemory,
        0x984 | 0x388 | 0x988 | 0x83b | 0x844 => Class::SharedMemory,
        0x980 | 0x385 | 0x985 | 0xb82 | 0xab9 | 0xabb | 0x7ac => Class::OtherMemory,
        0x38a | 0x38b | 0x98a | 0x3a8 | 0x3a9 | 0x9a2 | 0x9a3 | 0x9a6 | 0x9a8 => Class::Atomic,
        0x38c | 0x38d | 0x98c | 0xf8c | 0x98e => Class::Atomic,
        0x31d | 0x51d | 0x91d | 0xb1d | 0x9c7 | 0xdc7 => Class::Barrier,
        0x947 | 0x547 | 0x949 | 0x958 | 0x950 | 0x94d => Class::Branch,
        0x943 | 0x944 | 0x343 | 0x344 => Class::Call,
        0x236 | 0x237 | 0x23c | 0x23d | 0x23f | 0x27a | 0x47a | 0x47f => Class::Tensor,
        0x9f0..=0x9f3 | 0xdf0..=0xdf3 | 0x5ea | 0x9ea => Class::Tensor,
        // Bits 9 to 11 of arithmetic select the operands' form.
        _ if matches!(opcode & 0x1ff, 0x028..=0x02b) => Class::Fp64,
        _ => Class::Other,
    }
}

/// For each opcode its class, and whether it can be an event whatever its destination.
static CLASSES: [(Class, bool); 1 << 12] = {
    let mut classes = [(Class::Other, false); 1 << 12];
    let mut opcode = 0;
    while opcode < classes.len() {
        let class = class_of(opcode as u16);
        let is_event = matches!(class, Class::LocalMemory | Class::Branch | Class::Call)
            || matches!(opcode, 0x9c5 | 0x9c8 | 0x9f0..=0x9f3 | 0xdf0..=0xdf3);
        classes[opcode] = (class, is_event);
        opcode += 1;
    }
    classes
};

#[derive(Clone, Copy)]
pub(super) struct Word(pub u128);

impl Word {
    pub fn bits(self, low: u32, count: u32) -> u64 {
        (self.0 >> low) as u64 & ((1 << count) - 1)
    }

    pub fn opcode(self) -> u64 {
        self.bits(0, 12)
    }

    pub fn is_guarded(self) -> bool {
        self.bits(12, 4) != ALWAYS
    }

    /// Of a branch or call, in bytes from the next instruction.
    fn distance(self, arch: Arch) -> i64 {
        let high = (self.bits(34, 48) as i64) << 16 >> 16;
        4 * if arch.number >= 90 { high * 256 + self.bits(16, 8) as i64 } else { high }
    }

    /// Besides the guard, control flow has a second predicate, and a branch may test divergence.
    fn is_conditional(self, class: Class) -> bool {
        self.is_guarded()
            || (matches!(class, Class::Branch | Class::Call) && self.bits(87, 4) != ALWAYS)
            || (self.opcode() == BRANCH && self.bits(33, 1) == 1)
            || self.opcode() == 0x547
    }

    fn op(self, offset: u32, arch: Arch) -> Option<Op> {
        let target = || target(offset + BYTES as u32, self.distance(arch));
        let is_stack_pointer = |low| self.bits(low, 8) == STACK_POINTER;
        Some(match self.opcode() {
            0x983 => Op::LocalLoad(access_bytes(self.bits(73, 3))),
            0x387 | 0x987 => Op::LocalStore(access_bytes(self.bits(73, 3))),
            0x947 | 0x547 => Op::Branch(target()),
            0x949 | 0x958 => Op::Jump,
            0x950 => Op::Return,
            0x94d => Op::Exit,
            0x944 => Op::Call(Callee::At(target())),
            0x943 => Op::Call(Callee::Unresolved),
            0x343 | 0x344 => Op::Call(Callee::Pointer),
            0x9f0..=0x9f3 | 0xdf0..=0xdf3 => Op::Wgmma,
            0x9c5 if self.bits(47, 1) == 1 && self.bits(72, 3) == 0 => Op::AwaitWgmmas,
            0x9c8 => Op::TradeRegisters,
            // IADD3, IADD and VIADD with a constant.
            0x810 | 0x835 | 0x836 if is_stack_pointer(24) && self.bits(63, 1) == 1 => {
                Op::Reserve((self.bits(32, 32) as i32).unsigned_abs())
            }
            // The same with a register, and IMAD.IADD.
            0x210 | 0x235 if is_stack_pointer(24) || is_stack_pointer(32) => Op::Alloca,
            0xc10 | 0xc35 | 0xc36 if is_stack_pointer(24) => Op::Alloca,
            0x824 if is_stack_pointer(24) || is_stack_pointer(64) => Op::Alloca,
            _ => return None,
        })
    }
}

pub(super) fn decode(code: &[u8], arch: Arch) -> Body {
    let word = |bytes: &[u8; BYTES]| Word(u128::from_le_bytes(*bytes));
    let is_padding = |word: Word| {
        word.opcode() == NOP || (word.opcode() == BRANCH && word.distance(arch) == -(BYTES as i64))
    };
    let words = code.as_chunks::<BYTES>().0;
    let length = words.iter().rposition(|bytes| !is_padding(word(bytes))).map_or(0, |i| i + 1);
    let mut body = Body { end: (length * BYTES) as u32, ..Body::default() };
    let mut shared_base = None;
    for (index, word) in words[..length].iter().map(word).enumerate() {
        // From sm_90 on, an array's address is a constant added to the end of the reserved KiB.
        let shared_offset = match word.opcode() {
            0x984 | 0x388 | 0x988 if word.bits(63, 1) == 0 => word.bits(40, 23),
            0x890 if Some(word.bits(24, 8)) == shared_base && word.bits(63, 1) == 0 => {
                word.bits(32, 31)
            }
            _ => 0,
        };
        body.highest_shared_offset = body.highest_shared_offset.max(shared_offset as u32);
        if word.opcode() == 0x882 && word.bits(32, 32) == KIB && arch.number >= 90 {
            shared_base = Some(word.bits(16, 8));
        } else if (0x80..0x100).contains(&(word.opcode() & 0x1ff))
            && Some(word.bits(16, 8)) == shared_base
        {
            shared_base = None;
        }
        let (class, is_event) = match word.opcode() {
            // HMMA's number went to VIADD.
            0x236 if arch.number >= 80 => (Class::Other, false),
            opcode => CLASSES[opcode as usize],
        };
        if is_event || word.bits(16, 8) == STACK_POINTER {
            let offset = (index * BYTES) as u32;
            body.push(class, offset, word.op(offset, arch).zip(Some(word.is_conditional(class))));
        } else {
            body.mix.count(class);
        }
    }
    body
}
